//! Small inputs that stand for huge programs. Each must meet its limit, within caps on time and memory.

use serde_json::json;

use crate::fossilize::{Archive, stage};
use crate::sandbox::{Sandbox, store};

/// The lines that `line` makes of 0, 1 and so on.
fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn compute(declarations: &str, body: &str) -> String {
    format!("#version 450\nlayout(binding = 0) buffer B {{ uint b[]; }};\n{declarations}\nvoid main() {{ {body} }}")
}

/// Compiles the files, and expects each one's row to name its limit.
#[track_caller]
fn check(sandbox: &Sandbox, cases: &[(&str, &dyn AsRef<[u8]>, &str)]) {
    cases.iter().for_each(|(name, contents, _)| _ = sandbox.write(&format!("in/{name}"), contents.as_ref()));
    sandbox.run_capped("compile in --root in", 60).exits(1);
    let rows = sandbox.table("run/units");
    for (name, _, limit) in cases {
        let row = rows.iter().find(|row| row["file"] == *name).unwrap();
        assert!(row["status"] == "limit" && row["message"].contains(limit), "{row:?}");
    }
}

#[test]
fn sources_that_explode_in_the_preprocessor() {
    let sandbox = Sandbox::new();
    let macros = each(60, |n| format!("#define A{} A{n} A{n}", n + 1));
    let arguments = format!("{}b[0]++;{}", "TWICE(".repeat(40), ")".repeat(40));
    (0..40).for_each(|n| _ = sandbox.write(&format!("in/{n}.h"), format!("#include \"{}.h\"\n", n + 1).repeat(2)));
    sandbox.write("in/40.h", "").write("in/self.h", "#include \"self.h\"\n".repeat(2));
    check(
        &sandbox,
        &[
            ("macros.comp", &compute(&format!("#define A0\n{macros}"), "A60"), "expanding its macros takes over 2"),
            // Which of the helper's limits comes first depends on the machine.
            ("arguments.comp", &compute("#define TWICE(x) x x", &arguments), "arguments.comp: "),
            ("doubling.comp", &compute("#include \"0.h\"", ""), "includes number over 10000"),
            ("loop.comp", &compute("#include \"self.h\"", ""), "includes nest over 200 deep"),
        ],
    );
}

#[test]
fn shaders_past_a_limit_of_size_or_depth() {
    let calls = each(40, |n| format!("void f{}() {{ f{n}(); f{n}(); }}", n + 1));
    let types = each(70, |n| format!("struct S{} {{ S{n} a; }};", n + 1));
    let nested = |open: &str, inner: &str, close: &str| [&open.repeat(20_000), inner, &close.repeat(20_000)].concat();
    let wgsl = |body| format!("@compute @workgroup_size(1) fn main() {{ {body} }}");
    check(
        &Sandbox::new(),
        &[
            ("calls.comp", &compute(&format!("void f0() {{}}\n{calls}"), "f40();"), "instructions after inlining"),
            ("copy.comp", &compute("", "uint a[4000000], c[4000000]; a[b[0]] = 1; c = a;"), "after inlining"),
            ("array.comp", &compute("", "uint a[1000000000]; b[0] = a[b[1]];"), "a private array is over"),
            (
                "shared.comp",
                &compute("shared uint a[999][999][999];", "a[b[0]][1][1] = 1; b[1] = a[b[2]][1][1];"),
                "of shared memory",
            ),
            (
                "types.comp",
                &compute(&format!("struct S0 {{ uint x; }};{types}"), "S70 s, t; t = s;"),
                "types nest over 64",
            ),
            ("sum.comp", &store(&nested("(", "1", ")")), "nests too deep for glslang"),
            ("braces.wgsl", &wgsl(nested("{", "", "}")), "nests too deep for naga"),
            ("sum.wgsl", &wgsl(format!("let x = {};", nested("(", "1", ")"))), "nests too deep for naga"),
        ],
    );
}

#[test]
fn modules_that_grow_as_a_square() {
    let function = |locals: usize, body: String| {
        format!("(module (memory 1) (func (param i32) (local {}) {body}))", "i32 ".repeat(locals))
    };
    let loads = each(250, |n| format!("local.get {n} i32.load local.set {n}"));
    let merges = function(250, format!("{} {loads} {}", "loop ".repeat(9000), "local.get 0 br_if 0 end ".repeat(9000)));
    let wide = "i32 ".repeat(1000);
    let calls = |count| {
        let types =
            format!("(func $a (result {wide}) unreachable) (func $b (param {wide}) (result {wide}) unreachable)");
        format!("(module {types} (func (result {wide}) call $a {}))", "call $b ".repeat(count))
    };
    // 1,200 functions of 50,000 locals each.
    let mut locals = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\xb2\x09\xb0\x09".to_vec();
    locals.extend([0; 1200].iter().chain(b"\x0a\xd2\x41\xb0\x09").chain(&b"\x06\x01\xd0\x86\x03\x7f\x0b".repeat(1200)));
    let nest = format!("shadermill-ir 1\nvariable space=shared size=4\n{}", "loop\n".repeat(100_001));
    let nest = format!("{nest}store @0 0:32 0:32 space=shared\n{}", "end_loop\n".repeat(100_001));
    check(
        &Sandbox::new(),
        &[
            ("nest.wat", &function(0, "block ".repeat(100_000) + &"end ".repeat(100_000)), "nests over 100000 deep"),
            ("nest.ir", &nest, "nests over 100000 deep"),
            ("merges.wat", &merges, "merges over 4000000 values"),
            ("calls.wat", &calls(2100), "pass over 4000000 values"),
            ("budget.wat", &calls(130_000), "the budget of"),
            ("locals.wasm", &locals, "over 50000000 locals"),
        ],
    );
}

#[test]
fn archives_and_modules_that_name_one_thing_many_times() {
    let mut bomb = Archive::new();
    let mut padded = Archive::new();
    bomb.record(4, 1, &vec![0; 1 << 20]);
    bomb.pipeline((6, "graphicsPipelines"), 2, json!({"stages": vec![stage(1, 1); 65]}));
    padded.record(6, 2, &vec![b' '; 5 << 20]);
    let entry_point = [5 << 16 | 15, 5, 1, u32::from_le_bytes(*b"main"), 0];
    let words = [&[0x0723_0203, 0x10000, 0, 2, 0], &entry_point.repeat(4097)[..]].concat();
    check(
        &Sandbox::new(),
        &[
            ("bomb.foz", &bomb.bytes, "modules are larger than 64 MiB"),
            ("padded.foz", &padded.bytes, "record is larger than 4 MiB"),
            ("entries.spv", &Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)), "over 4096 entry points"),
        ],
    );
}

#[test]
fn manifests_and_rules_past_a_limit_are_refused() {
    let sandbox = Sandbox::new();
    let matrix = format!("[[shader]]\nfiles = 'a.comp'\n[shader.matrix]\n{}", each(16, |n| format!("A{n} = [0, 1]")));
    let rule = format!("deep: {}a{} => a", "(ineg ".repeat(100_000), ")".repeat(100_000));
    sandbox.write("a.comp", store("1")).write("many.toml", matrix.repeat(17)).write("deep.rules", rule);
    sandbox.write("deep.toml", format!("defines = {}1{}", "{ a = ".repeat(100_000), "}".repeat(100_000)));
    sandbox.run_capped("compile many.toml", 10).exits(2).complains("more than 1048576 variants");
    sandbox.run_capped("compile deep.toml", 10).exits(2).complains("recursion");
    sandbox.run_capped("compile a.comp --rules deep.rules", 10).exits(2).complains("at most 64 terms");
}

#[test]
fn a_unit_past_the_timeout_gets_a_row_and_is_not_reused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).run("extract a.comp -o in").exits(0);
    sandbox.write("in/b.wat", "(module (func))").write("in/c.comp", store("2"));
    sandbox.write("in/d.wgsl", "@compute @workgroup_size(1) fn main() {}");
    let rows = sandbox.compile("in --timeout 0.000000001", 1);
    let named = |file: &str| rows[file]["status"] == "limit" && rows[file]["message"].contains("--timeout");
    assert!(["in/a.comp.compute.spv", "in/b.wat", "in/c.comp", "in/d.wgsl"].into_iter().all(named), "{rows:#?}");
    sandbox.compile("in --timeout 100", 0);
}
