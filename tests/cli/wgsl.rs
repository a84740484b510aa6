//! What WGSL promises beyond SPIR-V: checked indices, and overrides.

use crate::sandbox::Sandbox;

const INDEX: &str = include_str!("../inputs/index-unchecked.wgsl");
const SCALE: &str = include_str!("../inputs/override-by-flag.wgsl");
const OTHER_ENTRY: &str = include_str!("../inputs/override-of-other-entry.wgsl");

/// A script that runs a WGSL source on the words `before`, and expects `after`.
fn script(source: &str, flags: &str, before: &str, after: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.wgsl", source).run(&format!("extract a.wgsl -o out {flags}")).exits(0);
    let module = sandbox.read("out/a.wgsl.spv");
    let words = Vec::from_iter(module.as_chunks().0.iter().map(|&word| format!("{:x}", u32::from_le_bytes(word))));
    let test = format!("ssbo 0 subdata uint 0 {before}\ncompute 1 1 1\nprobe ssbo uint 0 0 == {after}");
    sandbox.write("a.shader_test", format!("[compute shader binary]\n{}\n[test]\n{test}\n", words.join(" ")));
    sandbox
}

#[test]
fn an_index_out_of_range_reaches_no_other_variable() {
    for index in [4, 5, u32::MAX] {
        let sandbox = script(INDEX, "", &format!("0 {index} 0"), "5");
        sandbox.run("test a.shader_test -t interp,gfx1030").exits(0).prints("2 passed");
    }
    script(INDEX, "--unchecked-indices", "0 4 0", "5").run("test a.shader_test").exits(1);
}

#[test]
fn an_index_out_of_range_stays_in_its_member_of_a_buffer() {
    let source = "struct Data { index: u32, kept: u32, list: array<u32, 2>, behind: u32 }
        @group(0) @binding(0) var<storage, read_write> data: Data;
        @compute @workgroup_size(1) fn main() { data.list[data.index] = 9u; data.index = data.behind; }";
    script(source, "", "2 0 0 0 7", "7").run("test a.shader_test -t interp,gfx1030").exits(0).prints("2 passed");
}

#[test]
fn specialize_sets_an_override() {
    let sandbox = Sandbox::new();
    sandbox.write("a.wgsl", SCALE);
    for command in ["show a.wgsl", "show a.wgsl -t spirv"] {
        let outcome = sandbox.run(&format!("{command} --specialize 0=1 --specialize 0=0x3039")).exits(0);
        assert!(outcome.stdout.contains("0x3039") || outcome.stdout.contains("12345"), "{}", outcome.stdout);
        assert_eq!(outcome.stderr, "");
    }
    sandbox.run("show a.wgsl --specialize 0=0.5").exits(1).complains("the override 0 cannot be 0.5");
    sandbox.run("verify a.wgsl --specialize 0=0.5").exits(1);

    // The cache must not answer with the default's code.
    let hash = |flags: &str| sandbox.compile(&format!("a.wgsl {flags}"), 0)["a.wgsl"]["code_hash"].clone();
    assert_ne!(hash(""), hash("--specialize 0=9"));
    assert_eq!(hash(""), hash("--specialize 0=3"));
}

#[test]
fn an_override_without_a_value_fails_only_the_entry_points_that_use_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.wgsl", OTHER_ENTRY).run("show a.wgsl --entry main").exits(0);
    sandbox.run("compile a.wgsl").exits(1).complains("'scale'").prints("1 ok, 1 invalid");
    let rows = sandbox.table("run/units");
    let outcomes =
        Vec::from_iter(rows.iter().map(|row| format!("{} {} {}", row["entry"], row["stage"], row["status"])));
    assert_eq!(outcomes, ["main compute ok", "scaled compute invalid"]);

    sandbox.write("a.wgsl", OTHER_ENTRY.replace("fn main", "fn plain").replace("fn scaled", "fn main"));
    sandbox.run("show a.wgsl --entry plain").exits(0);
}

/// So many are compiled in parts.
#[test]
fn each_of_many_entry_points_keeps_its_own_code() {
    let entry = |index: u32| format!("@compute @workgroup_size(1) fn e{index}() {{ word = {}; }}\n", 0x7000 + index);
    let declaration = "@group(0) @binding(0) var<storage, read_write> word: u32;\n";
    let sandbox = Sandbox::new();
    sandbox.write("a.wgsl", declaration.to_owned() + &String::from_iter((0..150).map(entry)));
    sandbox.run("extract a.wgsl -o out").exits(0).prints("1 shader from 1 file");
    for (input, run) in [("a.wgsl", "parts"), ("out/a.wgsl.spv", "whole")] {
        sandbox.run(&format!("compile {input} -o {run} --emit asm")).exits(0).prints("150 ok");
        for index in 0..150 {
            let listing = sandbox.read(&format!("{run}/code/gfx1030/{input}.e{index}.compute.s"));
            assert!(String::from_utf8_lossy(&listing).contains(&format!("{:#x}", 0x7000 + index)), "{run}: {index}");
        }
    }
}
