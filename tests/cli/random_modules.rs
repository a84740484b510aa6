//! Random WebAssembly functions with much control flow and more live values than registers, natively against the
//! interpreter. The official tests have few such, and they are what a register allocator gets wrong.

use std::fmt::Write;

use crate::modules::{best_cpu, has_compiler};
use crate::sandbox::Sandbox;

const TYPES: [&str; 5] = ["i32", "i64", "f32", "f64", "v128"];
const PARAMETERS: usize = 12;
const FUNCTIONS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Construct {
    Block,
    Loop,
    /// Only the clause of a `try_table` branches there.
    BlockWithResults,
}

struct Generator {
    random: fastrand::Rng,
    /// Local n has the type `TYPES[n % 5]`, or `i32` from `mixed` on.
    mixed: usize,
    locals: usize,
    open: Vec<Construct>,
    /// The places in `open` of the clauses that are being made.
    clauses: Vec<usize>,
    /// Whether it uses exceptions, atomics and tail calls.
    has_proposals: bool,
    /// The functions before this one, which it may call.
    earlier: usize,
}

impl Generator {
    fn pick(&mut self, choices: &'static str) -> &'static str {
        self.random.choice(Vec::from_iter(choices.split(' '))).unwrap()
    }

    fn type_of(&self, local: usize) -> &'static str {
        TYPES[if local < self.mixed { local % 5 } else { 0 }]
    }

    fn local(&mut self, ty: &str) -> usize {
        loop {
            let local = self.random.usize(..self.locals);
            if self.type_of(local) == ty {
                return local;
            }
        }
    }

    fn address(&mut self) -> String {
        let offset = self.random.u32(..40);
        let index = self.value("i32", 1);
        match self.random.u8(..3) {
            0 => format!("offset={offset} (i32.and {index} (i32.const 63))"),
            1 => format!("(i32.add (i32.shl (i32.and {index} (i32.const 15)) (i32.const 2)) (i32.const {offset}))"),
            _ => format!("(i32.const {offset})"),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = self.pick("i32 i32 i32 i64 f32 f64");
        let inner = depth.saturating_sub(1);
        let op = self.pick(if ty.starts_with('i') {
            "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u"
        } else {
            "eq ne lt gt le ge"
        });
        match self.random.u8(..8) {
            0 if depth > 0 => {
                format!("(i32.{} {} {})", self.pick("and or"), self.condition(inner), self.condition(inner))
            }
            1 if depth > 0 => format!("(i32.eqz {})", self.condition(inner)),
            2 => format!("(i32.and {} (i32.const {}))", self.value("i32", inner), 1 << self.random.u8(..4)),
            _ => format!("({ty}.{op} {} {})", self.value(ty, inner), self.value(ty, inner)),
        }
    }

    /// No float is NaN or infinite, and nothing traps.
    fn value(&mut self, ty: &'static str, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match (ty, if depth == 0 { self.random.u8(..4) } else { self.random.u8(..16) }) {
            (_, 0..3) => format!("(local.get {})", self.local(ty)),
            ("v128", 3) => format!("(v128.const i64x2 {} {})", self.random.i64(..), self.random.u8(..2)),
            ("i32" | "i64", 3) => {
                format!(
                    "({ty}.const {})",
                    self.random.i64(..)
                        >> self.random.u8(if ty == "i32" { 32 } else { 0 }..64).max(self.random.u8(..62))
                )
            }
            (_, 3) => format!("({ty}.const {})", f64::from(self.random.i8(..)) / 4.0),
            (_, 4) => format!("(select {} {} {})", self.value(ty, inner), self.value(ty, inner), self.condition(inner)),
            (_, 5) => format!("(local.tee {} {})", self.local(ty), self.value(ty, inner)),
            ("i32" | "i64", 6) => {
                format!("({ty}.{} {})", self.pick("load load load8_u load8_s load16_u load16_s"), self.address())
            }
            ("i32" | "i64", 7) => {
                let divisor = match self.random.bool() {
                    true => format!("({ty}.const {})", self.pick("2 3 7 10 16 -5 -8 641 1000000007")),
                    false => format!("({ty}.or ({ty}.shl {} ({ty}.const 2)) ({ty}.const 1))", self.value(ty, inner)),
                };
                format!("({ty}.{} {} {divisor})", self.pick("div_s div_u rem_s rem_u"), self.value(ty, inner))
            }
            ("i32" | "i64", 8) => {
                format!("({ty}.{} {})", self.pick("clz ctz popcnt extend8_s extend16_s"), self.value(ty, inner))
            }
            ("i32", 9) => match self.random.u8(..4) {
                0 => format!("(i32.wrap_i64 {})", self.value("i64", inner)),
                1 => format!("(i32.trunc_sat_f64_{} {})", self.pick("s u"), self.value("f64", inner)),
                2 => format!(
                    "({} {})",
                    self.pick("i8x16.bitmask i32x4.all_true i8x16.extract_lane_s(;;)5"),
                    self.value("v128", inner)
                ),
                _ => self.condition(inner),
            },
            ("i64", 9) => match self.random.bool() {
                true => format!("(i64.extend_i32_{} {})", self.pick("s u"), self.value("i32", inner)),
                false => format!("(i64.reinterpret_f64 {})", self.value("f64", inner)),
            },
            ("i32" | "i64", _) => {
                let op = self.pick("add add add sub mul and or xor shl shr_s shr_u rotl rotr");
                format!("({ty}.{op} {} {})", self.value(ty, inner), self.value(ty, inner))
            }
            ("v128", 6) => format!("(v128.load {})", self.address()),
            ("v128", 7) => format!("(i16x8.replace_lane 3 {} {})", self.value(ty, inner), self.value("i32", inner)),
            ("v128", 8) => format!("(i64x2.shr_s {} {})", self.value(ty, inner), self.value("i32", inner)),
            ("v128", _) => {
                let op =
                    self.pick("i32x4.add i16x8.sub v128.xor v128.andnot i32x4.mul i64x2.mul i8x16.min_s i8x16.swizzle");
                format!("({op} {} {})", self.value(ty, inner), self.value(ty, inner))
            }
            (_, 6..9) => {
                let from = self.pick("i32 i64");
                format!("({ty}.convert_{from}_{} {})", self.pick("s u"), self.value(from, inner))
            }
            (_, 9) => format!("({ty}.{} {})", self.pick("neg abs floor nearest"), self.value(ty, inner)),
            _ => {
                let sum = format!(
                    "({ty}.{} {} {})",
                    self.pick("add sub min max copysign"),
                    self.value(ty, inner),
                    self.value(ty, inner)
                );
                format!("({ty}.mul {sum} ({ty}.const 0.5))")
            }
        }
    }

    fn nested(&mut self, construct: Construct, depth: u32) -> String {
        self.open.push(construct);
        let body = (0..self.random.usize(1..5)).map(|_| self.statement(depth - 1)).collect();
        self.open.pop();
        body
    }

    fn forward_label(&mut self) -> usize {
        let blocks = (0..self.open.len()).filter(|&depth| self.open[self.open.len() - 1 - depth] == Construct::Block);
        self.random.choice(Vec::from_iter(blocks)).unwrap()
    }

    fn arguments(&mut self) -> String {
        String::from_iter((0..PARAMETERS).map(|at| self.value(TYPES[at % 5], 0)))
    }

    /// Takes what the tag of this number carries from the stack.
    fn take_payload(&mut self, tag: usize) -> String {
        String::from_iter(TYPES[..2 * tag + 1].iter().rev().map(|ty| format!("(local.set {})", self.local(ty))))
    }

    fn atomic(&mut self) -> String {
        let (ty, size) = [("i32", "8"), ("i32", "16"), ("i32", ""), ("i64", "16"), ("i64", "32"), ("i64", "")]
            [self.random.usize(..6)];
        let extension = if size.is_empty() { "" } else { "_u" };
        let place = format!("offset=8 (i32.and {} (i32.const 56))", self.value("i32", 1));
        let old = format!("({ty}.atomic.load{size}{extension} {place})");
        let data = self.value(ty, 1);
        let access = match self.pick("load store add sub and or xor xchg cmpxchg") {
            "store" => return format!("({ty}.atomic.store{size} {place} {data}) (atomic.fence)"),
            "load" => old,
            "cmpxchg" => {
                let expected = if self.random.bool() { old } else { self.value(ty, 0) };
                format!("({ty}.atomic.rmw{size}.cmpxchg{extension} {place} {expected} {data})")
            }
            op => format!("({ty}.atomic.rmw{size}.{op}{extension} {place} {data})"),
        };
        format!("(local.set {} {access})", self.local(ty))
    }

    fn clause(&mut self, head: String, depth: u32) -> String {
        self.clauses.push(self.open.len());
        let body = self.nested(Construct::Block, depth);
        self.clauses.pop();
        format!(" {head} {body}")
    }

    fn statement_of_a_proposal(&mut self, depth: u32) -> String {
        let tag = self.random.usize(..3);
        let when = self.condition(0);
        match self.random.u8(..if depth == 0 { 8 } else { 20 }) {
            0 | 1 => {
                let payload = String::from_iter(TYPES[..2 * tag + 1].iter().map(|ty| self.value(ty, 1)));
                format!("(if {when} (then (throw {tag} {payload})))")
            }
            2 if let Some(&clause) = self.clauses.last() => {
                format!("(if {when} (then (rethrow {})))", self.open.len() - clause)
            }
            3 if self.earlier > 0 && self.random.u8(..4) == 0 => {
                let callee = self.random.usize(..self.earlier);
                format!("(if {when} (then (return_call_indirect (type 0) {} (i32.const {callee}))))", self.arguments())
            }
            2..6 if self.earlier > 0 => self.call(),
            2..8 => self.atomic(),
            8 | 9 => format!(
                " try {} delegate {} ",
                self.nested(Construct::Block, depth),
                self.random.usize(..=self.open.len())
            ),
            10..14 => {
                let outer = self.forward_label() + 2;
                self.open.extend([Construct::Block, Construct::BlockWithResults]);
                let body = self.nested(Construct::Block, depth);
                self.open.truncate(self.open.len() - 2);
                let rest = if self.random.bool() { format!("(catch_all {outer})") } else { String::new() };
                let results = TYPES[..2 * tag + 1].join(" ");
                let again = format!("(if {when} (then (throw_ref (local.get $exception))))");
                let taken = format!("(local.set $exception) {} {again}", self.take_payload(tag));
                format!(
                    "(block (block (result {results} exnref) (try_table (catch_ref {tag} 0) {rest} {body}) (br 1)) {taken})"
                )
            }
            _ => {
                let mut text = format!(" try {}", self.nested(Construct::Block, depth));
                for tag in (0..3).filter(|&other| other != tag) {
                    let head = format!("catch {tag} {}", self.take_payload(tag));
                    text += &self.clause(head, depth.div_ceil(2));
                }
                if self.random.u8(..4) > 0 {
                    text += &self.clause("catch_all".to_owned(), depth.div_ceil(2));
                }
                text + " end "
            }
        }
    }

    fn call(&mut self) -> String {
        let callee = self.random.usize(..self.earlier);
        let arguments = self.arguments();
        let call = if self.random.bool() {
            format!("(call {callee} {arguments})")
        } else {
            format!("(call_indirect (type 0) {arguments} (i32.const {callee}))")
        };
        call + &self.take_payload(2)
    }

    /// Each branch back uses up some of `$fuel`.
    fn statement(&mut self, depth: u32) -> String {
        if self.has_proposals && self.random.u8(..3) == 0 {
            return self.statement_of_a_proposal(depth);
        }
        let repeats = "(i32.gt_s (local.tee $fuel (i32.sub (local.get $fuel) (i32.const 1))) (i32.const 0))";
        let local = self.random.usize(..self.locals);
        match self.random.u8(..if depth == 0 { 10 } else { 22 }) {
            0..5 => format!("(local.set {local} {})", self.value(self.type_of(local), 2)),
            5 => format!("(local.set {local} (local.get {}))", self.local(self.type_of(local))),
            6 => {
                let ty = self.pick("i32 i64");
                format!("({ty}.{} {} {})", self.pick("store store8 store16"), self.address(), self.value(ty, 2))
            }
            7 => {
                let place = format!("(i32.and (local.get {}) (i32.const 63))", self.local("i32"));
                let (load, store) = [("", ""), ("8_u", "8"), ("16_s", "16")][local % 3];
                let ty = self.pick("i32 i64");
                let op = self.pick("add sub and or xor");
                format!("({ty}.store{store} {place} ({ty}.{op} ({ty}.load{load} {place}) {}))", self.value(ty, 0))
            }
            8 => format!("(br_if {} {})", self.forward_label(), self.condition(2)),
            9 if self.earlier > 0 && self.random.u8(..3) == 0 => self.call(),
            9 => match self.open.iter().rev().position(|&open| open == Construct::Loop) {
                Some(label) => format!("(br_if {label} (i32.and {repeats} {}))", self.condition(0)),
                None => format!("(local.set {} (memory.size))", self.local("i32")),
            },
            10..13 => format!("(block {})", self.nested(Construct::Block, depth)),
            13..15 => format!("(if {} (then {}))", self.condition(2), self.nested(Construct::Block, depth)),
            15..17 => format!(
                "(if {} (then {}) (else {}))",
                self.condition(1),
                self.nested(Construct::Block, depth),
                self.nested(Construct::Block, depth)
            ),
            17 | 18 => format!(
                "(loop {} (br_if 0 (i32.and {repeats} (i32.and (local.get $fuel) (i32.const 1)))))",
                self.nested(Construct::Loop, depth)
            ),
            19 => {
                let counter = format!("$count{depth}");
                let next = format!("(local.tee {counter} (i32.add (local.get {counter}) (i32.const 1)))");
                format!(
                    "(local.set {counter} (i32.const 0)) (loop {} (br_if 0 (i32.lt_u {next} (i32.const 3))))",
                    self.nested(Construct::Loop, 1)
                )
            }
            _ => {
                self.open.extend([Construct::Block; 3]);
                let labels = String::from_iter((0..6).map(|_| format!("{} ", self.forward_label())));
                let mut text = format!("(br_table {labels} (i32.and {} (i32.const 7)))", self.value("i32", 1));
                for _ in 0..3 {
                    self.open.pop();
                    text = format!("(block {text}) {}", self.statement(depth - 1));
                }
                text
            }
        }
    }
}

fn module(seed: u64) -> String {
    let parameters = Vec::from_iter(TYPES.into_iter().cycle().take(PARAMETERS)).join(" ");
    let mut text = format!("(module (type (func (param {parameters}) (result {})))\n", TYPES.join(" "));
    text += "(memory (export \"memory\") 1) (table funcref (elem 0 1 2 3 4))\n";
    let mut generator = Generator {
        random: fastrand::Rng::with_seed(seed),
        mixed: 0,
        locals: 0,
        open: Vec::new(),
        clauses: Vec::new(),
        has_proposals: seed % 2 == 1,
        earlier: 0,
    };
    text += "(tag (param i32)) (tag (param i32 i64 f32)) (tag (param i32 i64 f32 f64 v128))\n";
    for function in 0..FUNCTIONS {
        // Some have more locals than the front end, and more live values than the allocator, can number.
        let locals = if seed.is_multiple_of(8) && function == 2 { 400 } else { generator.random.usize(PARAMETERS..40) };
        generator.locals = locals;
        generator.earlier = function;
        generator.mixed = generator.random.usize(PARAMETERS..=locals);
        let declared = Vec::from_iter((PARAMETERS..locals).map(|local| generator.type_of(local))).join(" ");
        write!(
            text,
            "(func (export \"f{function}\") (type 0) (local {declared}) (local $fuel i32) (local $exception exnref)"
        )
        .unwrap();
        (1..=4).for_each(|depth| write!(text, " (local $count{depth} i32)").unwrap());
        text += "\n(local.set $fuel (i32.const 20))\n";
        for local in (0..locals).filter(|&local| local >= PARAMETERS || TYPES[local % 5].starts_with('f')) {
            let ty = generator.type_of(local);
            let first = match ty {
                "f32" | "f64" => format!("({ty}.convert_i32_s (i32.load8_s (i32.const {local})))"),
                _ => format!("({ty}.load (i32.const {local}))"),
            };
            writeln!(text, "(local.set {local} {first})").unwrap();
        }
        for _ in 0..5 {
            let body = generator.nested(Construct::Block, 5);
            let is_caught = generator.has_proposals && generator.random.u8(..4) > 0;
            writeln!(text, "try {body} {} end", if is_caught { "catch_all" } else { "" }).unwrap();
        }
        for local in (0..locals).filter(|_| generator.random.bool() || locals > 256).collect::<Vec<_>>() {
            writeln!(
                text,
                "({}.store (i32.const {}) (local.get {local}))",
                generator.type_of(local),
                1024 + 16 * local
            )
            .unwrap();
        }
        TYPES.iter().for_each(|ty| write!(text, "(local.get {})", generator.local(ty)).unwrap());
        text += ")\n";
    }
    text + ")"
}

/// `SEEDS=1000` runs more of them.
#[test]
fn machine_code_equals_the_interpreter() {
    if !has_compiler() {
        return;
    }
    let sandbox = Sandbox::new();
    let count = std::env::var("SEEDS").map_or(36, |text| text.parse().unwrap());
    for (level, options) in (0..).zip(["--cpu sse2", best_cpu(), "-O0"]) {
        let seeds = Vec::from_iter((level..count).step_by(3));
        seeds.iter().for_each(|&seed| _ = sandbox.write(&format!("{level}/{seed}.wat"), module(seed)));
        let outcome = sandbox.run(&format!("verify {level} -t x86-64,x86-32 --effort 1 {options}")).exits(0);
        assert!(
            outcome.stdout.contains(&format!("{} passed, 0 failed, 0 skipped", 2 * seeds.len())),
            "{}",
            outcome.stdout
        );
    }
}
