//! States in SMT-LIB that one instance of a rule is false. Every value is a bit vector.

use std::fmt::Write;

use super::constants::Function;
use super::instance::Instance;
use super::rule::{NodeId, Predicate, Term};
use super::trial::Openness;
use crate::ir::{Flags, Op, Type, float};

fn literal(value: u64, bits: u8) -> String {
    format!("(_ bv{} {bits})", value & Type::scalar(bits).mask())
}

fn resize(term: &str, from: u8, to: u8, is_signed: bool) -> String {
    match to.checked_sub(from) {
        Some(added) => format!("((_ {}_extend {added}) {term})", if is_signed { "sign" } else { "zero" }),
        None => format!("((_ extract {} 0) {term})", to - 1),
    }
}

fn bit(condition: String) -> String {
    format!("(ite {condition} #b1 #b0)")
}

/// The exponent and significand sizes of a float.
fn format(bits: u8) -> &'static str {
    ["5 11", "8 24", "11 53"][usize::from(bits / 32)]
}

fn as_float(term: &str, bits: u8) -> String {
    format!("((_ to_fp {}) {term})", format(bits))
}

fn flushed(term: &str, bits: u8) -> String {
    let exponent = literal(float::infinity(bits), bits);
    let sign = literal(float::sign_bit(bits), bits);
    let zero = literal(0, bits);
    format!("(let ((x {term})) (ite (and flush{bits} (= (bvand x {exponent}) {zero})) (bvand x {sign}) x))")
}

/// The position of the highest one, in `to` bits, or all ones.
fn highest_one(term: &str, bits: u8, to: u8) -> String {
    (0..bits).fold(literal(u64::MAX, to), |lower, at| {
        format!("(ite (= ((_ extract {at} {at}) {term}) #b1) {} {lower})", literal(at.into(), to))
    })
}

/// `2^(bits + log2 divisor)` and the divisor, in twice the bits.
fn reciprocal_parts(divisor: &str, bits: u8) -> [String; 2] {
    let exponent = format!(
        "(bvadd (_ bv{bits} {0}) {1})",
        2 * bits,
        resize(&highest_one(divisor, bits, bits), bits, 2 * bits, false)
    );
    [format!("(bvshl (_ bv1 {}) {exponent})", 2 * bits), resize(divisor, bits, 2 * bits, false)]
}

fn function(function: Function, a: &str, from: u8, to: u8) -> String {
    let [power, divisor] = reciprocal_parts(a, from);
    let one = format!("(_ bv1 {})", 2 * from);
    match function {
        Function::Width => literal(from.into(), to),
        Function::Log2 => highest_one(a, from, to),
        Function::ShortMagic | Function::SignedMagic => {
            resize(&format!("(bvadd (bvudiv (bvsub {power} {one}) {divisor}) {one})"), 2 * from, to, false)
        }
        Function::LongMagic => {
            let excess = format!("(bvsub (bvshl {power} {one}) (bvshl {divisor} (_ bv{from} {})))", 2 * from);
            resize(&format!("(bvadd (bvudiv {excess} {divisor}) {one})"), 2 * from, to, false)
        }
    }
}

fn integer_op(op: Op, [a, b, c]: &[String; 3], from: u8, to: u8) -> Option<String> {
    let call = |name: &str| format!("({name} {a} {b})");
    let pick = |order: &str| format!("(ite ({order} {a} {b}) {a} {b})");
    let count = || resize(&format!("(bvand {b} {})", literal(u64::from(from) - 1, 32)), 32, from, false);
    let high = |is_signed| {
        format!(
            "((_ extract {} {from}) (bvmul {} {}))",
            2 * from - 1,
            resize(a, from, 2 * from, is_signed),
            resize(b, from, 2 * from, is_signed)
        )
    };
    let bits = || (0..from).map(|at| format!("((_ extract {at} {at}) {a})"));
    let dot = |is_signed| {
        let byte = |term: &str, at: u8| resize(&format!("((_ extract {} {at}) {term})", at + 7), 8, 32, is_signed);
        [0, 8, 16, 24]
            .iter()
            .fold(c.clone(), |sum, &at| format!("(bvadd {sum} (bvmul {} {}))", byte(a, at), byte(b, at)))
    };
    let field = |shift: &str| {
        let spare = format!("(bvsub #x00000020 (bvand {c} #x0000001f))");
        format!("({shift} (bvshl ({shift} {a} {}) {spare}) {spare})", count())
    };
    Some(match op {
        Op::Iadd => call("bvadd"),
        Op::Isub => call("bvsub"),
        Op::Imul => call("bvmul"),
        Op::Udiv => call("bvudiv"),
        Op::Umod => call("bvurem"),
        Op::Idiv => call("bvsdiv"),
        Op::Irem => call("bvsrem"),
        Op::Imod => call("bvsmod"),
        Op::Iand => call("bvand"),
        Op::Ior => call("bvor"),
        Op::Ixor => call("bvxor"),
        Op::UmulHigh => high(false),
        Op::ImulHigh => high(true),
        Op::Umul24 => format!("(bvmul (bvand {a} #x00ffffff) (bvand {b} #x00ffffff))"),
        Op::Ineg => format!("(bvneg {a})"),
        Op::Inot => format!("(bvnot {a})"),
        Op::Iabs => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", literal(0, from)),
        Op::Imin => pick("bvslt"),
        Op::Imax => pick("bvsgt"),
        Op::Umin => pick("bvult"),
        Op::Umax => pick("bvugt"),
        Op::Sdot4 => dot(true),
        Op::Udot4 => dot(false),
        Op::Ishl => format!("(bvshl {a} {})", count()),
        Op::Ishr => format!("(bvashr {a} {})", count()),
        Op::Ushr => format!("(bvlshr {a} {})", count()),
        Op::Ubfe => field("bvlshr"),
        Op::Ibfe => field("bvashr"),
        Op::BitSelect => format!("(bvor (bvand {a} {b}) (bvand (bvnot {a}) {c}))"),
        Op::BitCount => bits().fold(literal(0, 32), |sum, one| format!("(bvadd {sum} ((_ zero_extend 31) {one}))")),
        Op::BitReverse => format!("(concat {})", Vec::from_iter(bits()).join(" ")),
        Op::FindLsb => highest_one(&format!("(bvand {a} (bvneg {a}))"), from, 32),
        Op::UfindMsb => highest_one(a, from, 32),
        Op::IfindMsb => highest_one(&format!("(bvxor {a} (bvashr {a} {}))", literal(from.into(), from)), from, 32),
        Op::RotateLeft => format!("(ext_rotate_left {a} {})", count()),
        Op::LeadingZeros => format!("(bvsub {} {})", literal(u64::from(from) - 1, 32), highest_one(a, from, 32)),
        Op::TrailingZeros => {
            let lowest = highest_one(&format!("(bvand {a} (bvneg {a}))"), from, 32);
            format!("(ite (= {a} {}) {} {lowest})", literal(0, from), literal(from.into(), 32))
        }
        Op::Pack => format!("(concat {b} {a})"),
        Op::HighHalf => format!("((_ extract {} {to}) {a})", from - 1),
        Op::Ieq => bit(call("=")),
        Op::Ine => bit(call("distinct")),
        Op::Ilt => bit(call("bvslt")),
        Op::Ige => bit(call("bvsge")),
        Op::Ult => bit(call("bvult")),
        Op::Uge => bit(call("bvuge")),
        Op::Bcsel => format!("(ite (= {a} #b1) {b} {c})"),
        Op::U2u | Op::I2i => resize(a, from, to, op == Op::I2i),
        Op::Fneg => format!("(bvxor {a} {})", literal(float::sign_bit(from), from)),
        Op::Fabs => format!("(bvand {a} {})", literal(!float::sign_bit(from), from)),
        _ => return None,
    })
}

/// `None` for the ops that the solver has no theory of.
fn float_op(op: Op, operands: &[String; 3], from: u8, to: u8) -> Option<String> {
    let finish = |number: String| {
        flushed(
            &format!(
                "(let ((r {number})) (ite (fp.isNaN r) {} (fp.to_ieee_bv r)))",
                literal(float::encode(f64::NAN, to), to)
            ),
            to,
        )
    };
    match op {
        Op::U2f => return Some(finish(format!("((_ to_fp_unsigned {}) RNE {})", format(to), operands[0]))),
        Op::I2f => return Some(finish(format!("((_ to_fp {}) RNE {})", format(to), operands[0]))),
        _ => {}
    }
    let [a, b, c] = operands.each_ref().map(|operand| as_float(&flushed(operand, from), from));
    let number = |number: f64| as_float(&literal(float::encode(number, from), from), from);
    let pick = |order: &str, sign: &str| {
        format!("(ite (or (fp.isNaN {b}) ({order} {a} {b}) (and (fp.eq {a} {b}) ({sign} {a}))) {a} {b})")
    };
    let round = |mode: &str| format!("(fp.roundToIntegral {mode} {a})");
    let saturate = |convert: &str, least: f64, beyond: f64| {
        let zero = literal(0, to);
        let low = literal(least as i64 as u64, to);
        let high = literal(beyond as u64 - 1, to);
        let under = format!("(fp.leq {a} {})", number(least));
        let over = format!("(fp.geq {a} {})", number(beyond));
        format!("(ite (fp.isNaN {a}) {zero} (ite {under} {low} (ite {over} {high} ((_ {convert} {to}) RTZ {a}))))")
    };
    Some(finish(match op {
        Op::Feq => return Some(bit(format!("(fp.eq {a} {b})"))),
        Op::Fneu => return Some(bit(format!("(not (fp.eq {a} {b}))"))),
        Op::Flt => return Some(bit(format!("(fp.lt {a} {b})"))),
        Op::Fge => return Some(bit(format!("(fp.geq {a} {b})"))),
        Op::F2u if to == 32 => return Some(saturate("fp.to_ubv", 0.0, 2f64.powi(32))),
        Op::F2i if to == 32 => return Some(saturate("fp.to_sbv", -(2f64.powi(31)), 2f64.powi(31))),
        Op::Fadd => format!("(fp.add RNE {a} {b})"),
        Op::Fsub => format!("(fp.sub RNE {a} {b})"),
        Op::Fmul => format!("(fp.mul RNE {a} {b})"),
        Op::Fdiv => format!("(fp.div RNE {a} {b})"),
        Op::Ffma => format!("(fp.fma RNE {a} {b} {c})"),
        Op::Fmin => pick("fp.lt", "fp.isNegative"),
        Op::Fmax => pick("fp.gt", "fp.isPositive"),
        Op::Fsat => format!("(ite (fp.gt {a} {0}) (ite (fp.gt {a} {1}) {1} {a}) {0})", number(0.0), number(1.0)),
        Op::Ffloor => round("RTN"),
        Op::Fceil => round("RTP"),
        Op::Ftrunc => round("RTZ"),
        Op::FroundEven => round("RNE"),
        Op::Ffract => {
            let below_one = as_float(&literal(float::encode(1.0, from) - 1, from), from);
            format!("(let ((d (fp.abs (fp.sub RNE {a} {})))) (ite (fp.gt d {below_one}) {below_one} d))", round("RTN"))
        }
        Op::F2f => format!("((_ to_fp {}) RNE {a})", format(to)),
        _ => return None,
    }))
}

fn predicate(predicate: Predicate, a: &str, b: &str, bits: u8) -> String {
    let zero = literal(0, bits);
    let one = literal(1, bits);
    let is_pow2 = format!("(and (distinct {a} {zero}) (= (bvand {a} (bvsub {a} {one})) {zero}))");
    let number = || as_float(a, bits);
    match predicate {
        Predicate::Holds => format!("(= {a} #b1)"),
        Predicate::IsPow2 => is_pow2,
        Predicate::IsLowMask => format!("(and (distinct {a} {zero}) (= (bvand {a} (bvadd {a} {one})) {zero}))"),
        Predicate::HasShortMagic => {
            let [power, divisor] = reciprocal_parts(a, bits);
            let error = format!("(bvsub {divisor} (bvurem {power} {divisor}))");
            format!(
                "(and (distinct {a} {zero}) (not {is_pow2}) (bvule {error} (bvlshr {power} (_ bv{bits} {}))))",
                2 * bits
            )
        }
        Predicate::Below => format!("(bvult {a} {b})"),
        Predicate::AtLeast => format!("(bvuge {a} {b})"),
        Predicate::SignedBelow => format!("(bvslt {a} {b})"),
        Predicate::SignedAtLeast => format!("(bvsge {a} {b})"),
        Predicate::Disjoint => format!("(= (bvand {a} {b}) {zero})"),
        Predicate::HasBits => format!("(= (bvand {a} {b}) {b})"),
        Predicate::IsNotNegative => format!("(bvsge {a} {zero})"),
        Predicate::IsNumber => format!("(not (fp.isNaN {}))", number()),
        Predicate::IsFinite => format!("(not (or (fp.isNaN {0}) (fp.isInfinite {0})))", number()),
        Predicate::IsUnit => format!("(bvule {a} {})", literal(float::encode(1.0, bits), bits)),
        Predicate::IsIntegral => format!("(= {0} (fp.roundToIntegral RTZ {0}))", number()),
        Predicate::SingleUse | Predicate::NotConstant | Predicate::IsComputed | Predicate::IsFlushed => {
            "true".to_owned()
        }
    }
}

/// What the solver is to find values for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// The rule applies.
    Example,
    /// The rule applies, and is false.
    Refutation,
}

impl Instance<'_> {
    /// The answer lists the variables, then the three denormal modes.
    pub fn question(&self, goal: Goal) -> String {
        let rule = self.rule;
        let sizes = &self.sizes;
        let permits = |permission| rule.permissions.contains(permission);
        let mut out = String::new();
        let mut assumed = Vec::new();
        let mut defined = vec!["true".to_owned()];
        let mut unknown_ops = Vec::new();
        for bits in [16, 32, 64] {
            let _ = writeln!(out, "(declare-const flush{bits} Bool)");
            assumed.extend((!self.minds_flushing()).then(|| format!("(not flush{bits})")));
        }
        for (id, node) in rule.nodes.iter().enumerate() {
            let operands = [0, 1, 2].map(|index| format!("n{}", node.operands.get(index).unwrap_or(&0)));
            let to = sizes[id];
            let from = node.operands.first().map_or(0, |&operand| sizes[operand]);
            let term = match node.term {
                Term::Variable(first) if first == id => {
                    let _ = writeln!(out, "(declare-const n{id} (_ BitVec {to}))");
                    continue;
                }
                Term::Variable(first) => format!("n{first}"),
                Term::Integer(integer) => literal(integer as u64, to),
                Term::Float(number) => literal(float::encode(number, to), to),
                Term::Function(name) => {
                    assumed.extend(
                        (name != Function::Width).then(|| format!("(distinct {} {})", operands[0], literal(0, from))),
                    );
                    function(name, &operands[0], from, to)
                }
                Term::Op(op) => integer_op(op, &operands, from, to)
                    .or_else(|| float_op(op, &operands, from, to))
                    .unwrap_or_else(|| {
                        // A function of which nothing is known but that it is one.
                        let name = format!("{}_{from}_{to}", op.name());
                        if !unknown_ops.contains(&name) {
                            let domain: String =
                                node.operands.iter().map(|&operand| format!("(_ BitVec {})", sizes[operand])).collect();
                            let _ = writeln!(out, "(declare-fun {name} ({domain}) (_ BitVec {to}))");
                            unknown_ops.push(name.clone());
                        }
                        format!("({name} {})", operands[..node.operands.len()].join(" "))
                    }),
            };
            let _ = writeln!(out, "(define-fun n{id} () (_ BitVec {to}) {term})");
            let is_in_replacement = id > rule.pattern
                && rule.conditions.iter().flat_map(|condition| &condition.arguments).all(|&argument| argument < id);
            if is_in_replacement { &mut defined } else { &mut assumed }.extend(self.is_defined(id, &operands));
        }
        for condition in &rule.conditions {
            let a = condition.arguments[0];
            let b = condition.arguments[condition.arguments.len() - 1];
            assumed.push(predicate(condition.predicate, &format!("n{a}"), &format!("n{b}"), sizes[a]));
        }
        let number = |id: NodeId| as_float(&format!("n{id}"), sizes[id]);
        for (permission, test) in [(Flags::NO_NAN, "fp.isNaN"), (Flags::NO_INFINITY, "fp.isInfinite")] {
            assumed.extend(
                rule.float_nodes().filter(|_| permits(permission)).map(|id| format!("(not ({test} {}))", number(id))),
            );
        }
        if permits(Flags::ANY_DENORMAL) {
            let is_not_flushed = |id: NodeId| format!("(not (and flush{} (fp.isSubnormal {})))", sizes[id], number(id));
            assumed.extend(rule.float_nodes().map(is_not_flushed));
        }
        if goal == Goal::Refutation {
            assumed.push(format!("(not (and {} {}))", defined.join(" "), self.is_same()));
        }
        let variables: String = self.variables.iter().map(|id| format!("n{id} ")).collect();
        let _ = writeln!(out, "(assert (and true {}))", assumed.join(" "));
        out + &format!("(check-sat)\n(get-value ({variables}flush16 flush32 flush64))\n")
    }

    /// That the two sides count as equal, as `trial` defines it.
    fn is_same(&self) -> String {
        let rule = self.rule;
        let size = self.sizes[rule.pattern];
        let [before, after] = [rule.pattern, rule.replacement].map(|id| format!("n{id}"));
        let mut same = format!("(= {before} {after})");
        if size < 16 || !rule.has_floats() {
            return same;
        }
        let [old, new] = [&before, &after].map(|term| as_float(term, size));
        if rule.permissions.contains(Flags::NO_SIGNED_ZERO) && rule.is_float(rule.pattern) {
            same = format!("(or {same} (fp.eq {old} {new}))");
        }
        let may_differ = format!("(bvor (bvxor {before} {after}) {})", self.open_bits(rule.replacement));
        let is_open = format!("(= (bvand {may_differ} (bvnot {})) {})", self.open_bits(rule.pattern), literal(0, size));
        format!("(ite (and (fp.isNaN {old}) (fp.isNaN {new})) {is_open} {same})")
    }

    fn open_bits(&self, id: NodeId) -> String {
        let size = self.sizes[id];
        match self.openness(id) {
            Openness::Bits(bits) => literal(bits, size),
            Openness::Like(other, mask) => format!("(bvand {} {})", self.open_bits(other), literal(mask, size)),
            Openness::Chosen([condition, yes, no]) => {
                format!("(ite (= n{condition} #b1) {} {})", self.open_bits(yes), self.open_bits(no))
            }
        }
    }

    fn is_defined(&self, id: NodeId, [a, b, _]: &[String; 3]) -> Option<String> {
        let (Term::Op(op), bits) = (self.rule.nodes[id].term, self.sizes[id]) else { return None };
        let divides = || format!("(distinct {b} {})", literal(0, bits));
        let overflows =
            || format!("(and (= {a} {}) (= {b} {}))", literal(1 << (bits - 1), bits), literal(u64::MAX, bits));
        match op {
            Op::Udiv | Op::Umod => Some(divides()),
            Op::Idiv | Op::Irem | Op::Imod => Some(format!("(and {} (not {}))", divides(), overflows())),
            _ => None,
        }
    }
}
