//! Input that is wrong costs one unit, or is refused before anything is written.

use std::fs::File;
use std::os::unix::fs::symlink;

use crate::sandbox::{Sandbox, store};

#[test]
fn each_bad_file_gets_a_row_with_its_cause_and_the_others_compile() {
    let sandbox = Sandbox::new();
    sandbox.write("in/good.comp", store("1")).run("extract in -o spirv").exits(0);
    let module = sandbox.read("spirv/in/good.comp.compute.spv");
    let utf16: Vec<u8> = "\u{feff}#version 450".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8], &str, &str); 12] = [
        ("empty.spv", b"", "invalid", "empty"),
        ("text.spv", b"; SPIR-V assembly", "invalid", "magic number"),
        ("ragged.spv", &module[..101], "invalid", "truncated"),
        ("cut.spv", &module[..module.len() - 40], "invalid", ""),
        ("wide.vert", &utf16, "invalid", "UTF-16"),
        ("syntax.frag", b"#version 450\n\nvoid main() { x = 1; }", "invalid", "in/syntax.frag:3: 'x': undeclared"),
        ("version.frag", b"\n#version 451\nvoid main() {}", "invalid", "in/version.frag:2: '#version 451'"),
        ("nul.frag", b"void main() {}\n\0 rest", "invalid", "in/nul.frag:2"),
        ("self.frag", b"#version 450\n#include \"self.frag\"", "invalid", "self.frag"),
        ("none.shader_test", b"[require]\nGLSL >= 1.10\n", "invalid", "no shader section"),
        ("arb.shader_test", b"[fragment program]\n!!ARBfp1.0\n", "unsupported", "arb.shader_test:1: ARB assembly"),
        ("stage.mesh", crate::sandbox::FOR_NVIDIA.as_bytes(), "unsupported", "NVIDIA's own task and mesh shaders"),
    ];
    for (name, bytes, ..) in cases {
        sandbox.write(&format!("in/{name}"), bytes);
    }
    File::create(sandbox.path("in/huge.spv")).unwrap().set_len(1 << 30).unwrap();
    symlink("nowhere", sandbox.path("in/broken.spv")).unwrap();
    symlink(".", sandbox.path("in/cycle")).unwrap();
    let others = [("huge.spv", "limit", "256 MiB"), ("broken.spv", "invalid", "cannot read")];

    let rows = sandbox.compile("in", 1);
    for (name, status, message) in
        cases.map(|(name, _, status, message)| (name, status, message)).into_iter().chain(others)
    {
        let row = &rows[&format!("in/{name}")];
        assert!(row["status"] == status && row["message"].contains(message), "{row:?}");
        assert!(!row.contains_key("instructions") && !row.contains_key("code_hash"));
    }
    assert_eq!((rows.len(), &rows["in/good.comp"]["status"][..]), (15, "ok"));
}

#[test]
fn unsupported_units_fail_the_command_only_with_strict() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mesh", crate::sandbox::FOR_NVIDIA);
    sandbox.write("b.comp", store("1")).run("compile a.mesh b.comp").exits(0).prints("1 ok, 1 unsupported");
    sandbox.run("compile a.mesh b.comp --force --strict").exits(1);
}

#[test]
fn a_crash_in_glslang_costs_one_stage() {
    let sandbox = Sandbox::new();
    // glslang recurses once for each term of a sum.
    let sum = "+ x".repeat(200_000);
    let vertex = format!("attribute vec4 x; void main() {{ gl_Position = x {sum}; }}");
    sandbox.write("a.shader_test", format!("[vertex shader]\n{vertex}\n[fragment shader]\nvoid main() {{}}\n"));
    let outcome = sandbox.run("compile a.shader_test").exits(1).complains("glslang crashed");
    assert_eq!(outcome.stderr.lines().count(), 1);
    let rows = sandbox.table("run/units");
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["internal", "ok"]);
}

#[test]
fn wrong_usage_is_refused_before_a_run_is_made() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).write("docs/a.txt", "");
    for (arguments, message) in [
        ("compile missing", "cannot read missing"),
        ("compile docs", "found no shaders"),
        ("compile docs/a.txt", "must end in .spv"),
        ("compile a.comp -t gfx9000", "the targets are"),
        ("compile a.comp -j 0", "--jobs"),
        ("compile a.comp --wave 16", "32, 64"),
        ("compile a.comp --disable nothing", "`nothing`"),
        ("compile a.comp --specialize N=1", "constant_id"),
        ("compile a.comp --root a.comp", "not a folder"),
        ("extract a.comp -o docs", "--force"),
        ("show docs", "is a folder"),
    ] {
        sandbox.run(arguments).exits(2).complains(message);
        assert!(!sandbox.path("run").exists());
    }
}
