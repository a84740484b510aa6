//! Reading sources: what is said about them, and what their SPIR-V gives away.

use std::process::Command;

use crate::sandbox::{Sandbox, outside, store};

const HLSL: &str = "// SECRET\n#include \"value.h\"\nRWStructuredBuffer<uint> cells;
    [numthreads(64, 1, 1)] void main(uint i : SV_GroupIndex) { cells[i] = value(i); }";

/// A source in each language, two of them with a header, under a folder.
fn tree(sandbox: &Sandbox, folder: &str) {
    let glsl = store("value(b[1])").replacen('\n', "\n#include <value.h> // SECRET\n", 1);
    let wgsl = "// SECRET\n@group(0) @binding(0) var<storage, read_write> d: u32;
        @compute @workgroup_size(1) fn main() { d = 1u; }";
    let header = "// HIDDEN\nuint value(uint x) { return x * x; }";
    for (name, text) in [("a.comp", &glsl[..]), ("b.comp.hlsl", HLSL), ("c.wgsl", wgsl), ("lib/value.h", header)] {
        sandbox.write(&format!("{folder}/{name}"), text);
    }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn two_copies_of_a_tree_give_the_same_spirv_without_their_text() {
    let sandbox = Sandbox::new();
    tree(&sandbox, "first");
    tree(&sandbox, "deep/second");
    let absolute = sandbox.path("deep/second").display().to_string();
    for (run, root) in [("one", "./first"), ("two", &absolute)] {
        sandbox
            .run(&format!("compile {root} --root {root} -I {root}/lib -t spirv,gfx1030 --emit bin,asm -o {run}"))
            .exits(0);
        sandbox.run(&format!("extract {root} --root {root} -I {root}/lib -g -o {run}-extracted")).exits(0);
    }
    assert_eq!(sandbox.contents("one"), sandbox.contents("two"));
    assert_eq!(sandbox.files("one-extracted"), sandbox.files("two-extracted"));
    for (name, bytes) in sandbox.files("one/code/spirv").into_iter().chain(sandbox.files("one-extracted")) {
        assert!(!["SECRET", "HIDDEN", "first"].iter().any(|text| holds(&bytes, text)), "{name}");
    }
    assert!(holds(&sandbox.read("one/code/spirv/a.comp.main.compute.spv"), "lib/value.h\0"));
    assert!(holds(&sandbox.read("two/code/gfx1030/a.comp.main.compute.s"), "; lib/value.h:2: uint value"));
}

#[test]
fn source_text_is_written_if_it_is_asked_for() {
    let sandbox = Sandbox::new();
    tree(&sandbox, "in");
    // This one takes several instructions.
    sandbox.write("in/long.comp", format!("{}// {}SECRET", store("1"), "é".repeat(200_000)));
    sandbox.run("compile in -I in/lib -t spirv --emit bin --embed-source").exits(0).prints("4 ok");
    for (name, bytes) in sandbox.files("run/code/spirv") {
        assert!(holds(&bytes, "SECRET"), "{name}");
        assert_eq!(holds(&bytes, "HIDDEN"), name.contains("a.comp") || name.contains("b.comp"), "{name}");
        validate(&sandbox, &format!("run/code/spirv/{name}"), "vulkan1.2");
    }
}

#[test]
fn a_commands_absolute_paths_become_names() {
    let sandbox = Sandbox::new();
    let manifest = "[[shader]]\nfiles = 'a.comp'\ncommand = ['glslang', '-V', '-g', '{input}', '-o', '{output}']";
    sandbox.write("tree/a.comp", store("1")).write("tree/shadermill.toml", manifest);
    if outside(Command::new("glslang").arg("--version")).is_some() {
        sandbox.run("compile tree/shadermill.toml --root tree -t spirv --emit bin").exits(0);
        let module = sandbox.read("run/code/spirv/a.comp.main.compute.spv");
        assert!(holds(&module, "a.comp\0") && !holds(&module, "tree"));
    }
}

fn validate(sandbox: &Sandbox, name: &str, environment: &str) {
    if let Some(output) = outside(Command::new("spirv-val").args(["--target-env", environment]).arg(sandbox.path(name)))
    {
        assert!(output.status.success(), "{name} for {environment}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn sources_are_compiled_for_the_environment_that_is_named() {
    let sandbox = Sandbox::new();
    tree(&sandbox, "in");
    for (environment, minor) in [("vulkan1.0", 0), ("vulkan1.1", 3), ("spv1.4", 4), ("vulkan1.3", 6)] {
        sandbox.compile(&format!("in -I in/lib -t spirv,gfx1030 --emit bin --target-env {environment}"), 0);
        for (name, bytes) in sandbox.files("run/code/spirv") {
            assert_eq!(bytes[4..8], [0, minor, 1, 0], "{name} for {environment}");
            validate(&sandbox, &format!("run/code/spirv/{name}"), environment);
        }
    }
    sandbox
        .run("compile run/code/spirv -o old --target-env vulkan1.1")
        .exits(1)
        .complains("SPIR-V 1.6, and vulkan1.1 takes none after 1.3");
    sandbox.run("extract in/a.comp -I in/lib --target-env vulkan1.0 --reflect -o out").exits(0);
    assert!(holds(&sandbox.read("out/in/a.comp.compute.json"), "storage_buffer"));
}

#[test]
fn every_command_shows_glslangs_warnings() {
    let sandbox = Sandbox::new();
    let source = store("1").replace("void main", "// C:\\\nuint swallowed;\nvoid main");
    let warning = "warning: a.comp:4: 'line continuation': used at end of comment";
    sandbox.write("a.comp", &source);
    for command in ["compile", "compile --force", "show", "verify", "extract -o out", "bench --repeats 1"] {
        let outcome = sandbox.run(&format!("{command} a.comp")).exits(0).complains(warning);
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
    assert!(sandbox.table("run/units")[0]["warning"].contains("the following line is still part of the comment"));
    sandbox.write("a.shader_test", format!("[compute shader]\n{source}[test]\nssbo 0 256\ncompute 1 1 1\n"));
    sandbox.run("test a.shader_test").complains("warning: a.shader_test:5: 'line continuation'");
    sandbox.write("b.comp.hlsl", "[numthreads(1, 1, 1)] [odd] void main() {}");
    sandbox.run("show b.comp.hlsl").exits(0).complains("warning: b.comp.hlsl:1:");
    assert_eq!(sandbox.run("compile $SAMPLES -o samples").exits(0).stderr, "");
}

#[test]
fn a_letter_that_ends_like_a_backslash_swallows_no_line() {
    let script = include_bytes!("../inputs/shift-jis-comment.shader_test");
    let sandbox = Sandbox::new();
    let with_crlf = script.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    sandbox.write("a.shader_test", script).write("b.shader_test", with_crlf);
    sandbox.run("test a.shader_test b.shader_test").exits(0).prints("2 passed");
}

#[test]
fn an_id_that_no_unit_has_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("N").replacen('\n', "\nlayout(constant_id = 3) const uint N = 1;\n", 1));
    sandbox.run("extract a.comp -o out").exits(0);
    let opt = "opt out/a.comp.compute.spv -o b.spv";
    for command in ["compile a.comp", "show a.comp", "verify a.comp", "bench a.comp --repeats 1", opt] {
        let outcome = sandbox.run(&format!("{command} --specialize 3=5 --specialize 4=5")).exits(0);
        assert_eq!(outcome.stderr, "warning: --specialize 4: no unit has an open constant with that id\n");
    }
}

#[test]
fn a_file_whose_entry_point_is_in_a_header_is_a_shader() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/body.hlsli", include_str!("../inputs/wrapper/body.hlsli"))
        .write("in/plainCS.hlsl", include_str!("../inputs/wrapper/plainCS.hlsl"))
        .write("in/wideCS.hlsl", include_str!("../inputs/wrapper/wideCS.hlsl"))
        .write("in/twice.hlsl", "#include \"wideCS.hlsl\"")
        .write("in/searched.hlsl", "#define ENTRY main\n#include <named.h>")
        .write("lib/named.h", "[numthreads(1, 1, 1)] void ENTRY() {}")
        .write("in/common.hlsl", "#include <plain.h>\n#include \"common.hlsl\"\nfloat one() { return 1; }")
        .write("lib/plain.h", "float two() { return 2; }");
    let files = Vec::from_iter(sandbox.compile("in -I lib --stage compute --entry main --strict", 0).into_keys());
    assert_eq!(files, ["in/plainCS.hlsl", "in/searched.hlsl", "in/twice.hlsl", "in/wideCS.hlsl"]);
    // Without -I, nobody can tell what these two are.
    sandbox.run("compile in --stage compute --force").exits(1).prints("3 ok, 2 invalid");
}

#[test]
fn a_folder_that_cannot_be_searched_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", store("1")).write("in/shut/b.comp", store("2")).shell("chmod 0 in/shut").exits(0);
    // Root is stopped by permissions only once it has given up these rights.
    let as_user = "$([ $(id -u) = 0 ] && echo setpriv --bounding-set=-dac_override,-dac_read_search)";
    let run = |command: &str| sandbox.shell(&format!("{as_user} $SHADERMILL {command}"));
    for command in ["compile in", "compile in --force --include '*.comp'", "extract in -o out"] {
        run(command).exits(1).complains("cannot search the folder: Permission denied").prints("1 ok, 1 invalid");
    }
    run("verify in").exits(1).prints("1 passed, 1 failed");
    run("test in").exits(1).prints("0 passed, 1 failed");
    run("compile in --force --exclude 'in/shut*'").exits(0);
    sandbox.shell("chmod 700 in/shut").exits(0);
}

#[test]
fn a_table_that_no_instruction_holds_costs_one_unit() {
    let sandbox = Sandbox::new();
    let elements = Vec::from_iter((0..65_533).map(|index| format!("{}u", index % 251))).join(",");
    let table = format!("\nconst uint t[] = uint[]({elements});\n");
    sandbox.write("in/a.comp", store("1")).write("in/table.comp", store("t[b[1]]").replacen('\n', &table, 1));
    let message = "limit: in/table.comp: an array of 65533 elements has more than the 65,532";
    for command in ["compile in", "extract in -o out", "bench in --repeats 1 -j 1"] {
        sandbox.run(command).exits(1).complains(message).prints("1 ok, 1 limit");
    }
    sandbox.run("verify in").exits(1).prints(message).prints("1 passed, 1 failed");
    sandbox.run("show in/table.comp").exits(1).complains(message);
}

#[test]
fn a_run_in_which_nothing_compiled_is_no_success() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.mesh", crate::sandbox::FOR_NVIDIA).write("b.wgsl", "@compute @workgroup_size(1) fn one() {}");
    for command in ["compile in", "compile in --resume", "verify in", "bench in --repeats 1"] {
        sandbox.run(command).exits(1);
    }
    for command in ["compile --force", "verify", "extract -o none", "bench --force --repeats 1"] {
        sandbox.run(&format!("{command} b.wgsl --entry other")).exits(2).complains("no unit");
    }
    sandbox.run("compile in b.wgsl --force").exits(0).prints("1 ok, 1 unsupported");
    sandbox.run("compile b.wgsl --force --shard 2/2").exits(0);
}

#[test]
fn what_glslang_would_leave_out_is_refused() {
    let source = "RWByteAddressBuffer b; [numthreads(1, 1, 1)] void main() { b.InterlockedCompareStore(0, 1, 2); }";
    let rows = Sandbox::new().write("a.comp.hlsl", source).compile("a.comp.hlsl -t spirv", 1);
    assert_eq!(rows["a.comp.hlsl"]["status"], "unsupported");
}
