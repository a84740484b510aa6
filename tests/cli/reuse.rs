//! Copies and the cache: what is reused, what is not, and that the run is the same either way.

use std::fs;
use std::process::Stdio;

use crate::sandbox::{Sandbox, store};

const PROGRAM: &str = "[vertex shader]
#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 color;
void main() { gl_Position = position; color = vec4(RED, sin(position.yzw)); }
[fragment shader]
#version 450
layout(location = 0) in vec4 color;
layout(location = 0) out vec4 result;
void main() { result = vec4(0); for (int i = 0; i < 3; i++) result += color.xxxy * i; }
";
const MODULE: &str = "(module (func (export \"f\") (param i32) (result i32) (i32.mul (local.get 0) (i32.const 6))))";

/// Compiles into `run`, and gives the rows that were reused and those that were not.
#[track_caller]
fn counts(sandbox: &Sandbox, arguments: &str) -> (usize, usize) {
    sandbox.run(&format!("compile --force {arguments}"));
    let rows = sandbox.table("run/units");
    let reused = rows.iter().filter(|row| row["reused"] == "true").count();
    (reused, rows.len() - reused)
}

#[test]
fn copies_compile_once_and_have_no_times() {
    let sandbox = Sandbox::new();
    (0..40).for_each(|copy| _ = sandbox.write(&format!("in/{}.comp", "c".repeat(copy + 1)), store("b[0] * 3u")));
    sandbox.write("in/a.wat", MODULE).write("in/b.wat", MODULE);
    assert_eq!(counts(&sandbox, "in -j 4 --no-cache"), (0, 42));
    assert!(!sandbox.path("cache").exists());
    assert_eq!(counts(&sandbox, "in -j 4"), (40, 2));
    assert!(sandbox.table("run/units").iter().all(|row| row.contains_key("cpu_us") == (row["reused"] == "false")));

    sandbox.run("compile in --force").exits(0).prints("Reused 42 units");
    for (table, time) in [("units", "cpu_us"), ("passes", "wall_us"), ("functions", "cpu_us")] {
        let rows = sandbox.table(&format!("run/{table}"));
        assert!(!rows.is_empty() && rows.iter().all(|row| !row.contains_key(time)), "{table}");
    }

    // A cache folder that cannot be made.
    fs::remove_dir_all(sandbox.path("cache")).unwrap();
    assert_eq!(counts(sandbox.write("cache", ""), "in"), (40, 2));
}

#[test]
fn a_run_is_the_same_with_any_cache() {
    let sandbox = Sandbox::new();
    let plain = PROGRAM.replace("RED", "position.x");
    let red = PROGRAM.replace("RED", "1");
    // The last shares a fragment shader with the others, but not when it is linked.
    sandbox
        .write("in/a.shader_test", &plain)
        .write("in/a_longer_name.shader_test", plain)
        .write("in/red.shader_test", red);
    sandbox.write("in/first.wat", MODULE).write("in/second.wat", MODULE);
    sandbox.write("in/invalid.wat", "(module (func (result i32)))");
    sandbox.write("in/a.wgsl", "@compute @workgroup_size(1) fn one() {}\n@compute @workgroup_size(64) fn two() {}");
    for options in ["-t gfx900,gfx1030,spirv,x86-64 --emit asm,bin", "-t gfx1100,x86-32 --emit ir", "--link --emit asm"]
    {
        sandbox.run(&format!("compile in -o fresh --force --no-cache {options}")).exits(1);
        let expected = sandbox.contents("fresh");
        let rows = sandbox.table("fresh/units").len();
        assert!(counts(&sandbox, &format!("in {options}")).1 > 0);
        assert_eq!(sandbox.contents("run"), expected, "cold, {options}");
        assert_eq!(counts(&sandbox, &format!("in {options}")), (rows, 0));
        assert_eq!(sandbox.contents("run"), expected, "warm, {options}");
    }
}

#[test]
fn the_key_has_content_options_rules_and_build() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("b[0] * 3u")).write("my.rules", "mine: (imul a 3) => (iadd a (ishl a 1))\n");
    for options in
        ["", "-t gfx900", "-O0", "--wave 32", "--disable flatten", "--specialize 0=1", "--emit bin", "--rules my.rules"]
    {
        assert_eq!([(); 2].map(|()| counts(&sandbox, &format!("a.comp {options}"))), [(0, 1), (1, 0)], "{options}");
    }
    assert_eq!(counts(&sandbox, "a.comp -t gfx803,gfx900,gfx1030"), (2, 1));
    sandbox.write("my.rules", "mine: (imul a 3) => (isub (ishl a 2) a)\n");
    assert_eq!(counts(&sandbox, "a.comp --rules my.rules"), (0, 1));
    assert_eq!(counts(sandbox.write("a.comp", store("b[0] * 5u")), "a.comp"), (0, 1));

    // A shell writes the program, since a descriptor of ours could still be open in another test's child.
    sandbox.shell("cp $SHADERMILL copy && ./copy compile a.comp --force").exits(0).prints("Reused 1 unit");
    assert!(!sandbox.shell("echo >>copy && ./copy compile a.comp --force").exits(0).stdout.contains("Reused"));
}

#[test]
fn a_unit_that_timed_out_is_tried_again() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).run("extract a.comp -o in").exits(0);
    for _ in 0..2 {
        assert_eq!(counts(&sandbox, "in --timeout 0.000000001"), (0, 1));
        assert_eq!(sandbox.table("run/units")[0]["status"], "limit");
    }
}

#[test]
fn runs_share_a_cache_that_stays_in_its_bound() {
    let sandbox = Sandbox::new();
    (0..100).for_each(|value| _ = sandbox.write(&format!("in/{value}.comp"), store(&format!("b[0] * {value}u"))));
    sandbox.run("compile in -o fresh --no-cache --emit asm").exits(0);
    let start = |run| {
        let mut command = sandbox.command(&["compile", "in", "--emit", "asm", "-o", run]);
        command.env("SHADERMILL_CACHE_SIZE", "100K").stdout(Stdio::null()).spawn().unwrap()
    };
    for (run, mut child) in ["one", "two", "three"].map(|run| (run, start(run))) {
        assert!(child.wait().unwrap().success());
        assert_eq!(sandbox.contents(run), sandbox.contents("fresh"));
    }
    assert!((90 << 10..=100 << 10).contains(&sandbox.files("cache").values().map(Vec::len).sum::<usize>()));
}

#[test]
fn a_damaged_entry_is_a_miss() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).run("extract a.comp -o in --no-cache").exits(0);
    assert_eq!(counts(&sandbox, "in"), (0, 1));
    let expected = sandbox.contents("run");
    for damage in [|bytes: &mut Vec<u8>| *bytes.last_mut().unwrap() ^= 1, |bytes: &mut Vec<u8>| _ = bytes.pop()] {
        for (name, mut bytes) in sandbox.files("cache") {
            damage(&mut bytes);
            sandbox.write(&format!("cache/{name}"), bytes);
        }
        assert_eq!((counts(&sandbox, "in"), sandbox.contents("run")), ((0, 1), expected.clone()));
        assert_eq!(counts(&sandbox, "in"), (1, 0));
    }
}

#[cfg(feature = "report")]
#[test]
fn report_compares_only_times_that_both_runs_took() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", store("1")).write("in/b.comp", store("b[1]")).run("compile in -o cold").exits(0);
    sandbox.run("compile in -o warm").exits(0);
    assert!(!sandbox.run("report cold warm").exits(0).stdout.contains("CPU time"));

    sandbox.write("in/b.comp", store("b[2]")).run("compile in -o edited").exits(0);
    let report: serde_json::Value =
        serde_json::from_str(&sandbox.run("report cold edited --format json").stdout).unwrap();
    let row = sandbox.table("cold/units").into_iter().find(|row| row["file"] == "in/b.comp").unwrap();
    let seconds = report["comparisons"][0]["cpu_seconds"]["before"].as_f64().unwrap();
    assert!((seconds * 1e6 - row["cpu_us"].parse::<f64>().unwrap()).abs() < 0.01);
}

#[test]
fn a_copied_stage_has_its_own_file_and_lines() {
    let stage = "[vertex shader]\n#version 450\nvoid main() {\n    gl_Position = vec4(gl_VertexIndex);\n}\n";
    let sandbox = Sandbox::new();
    sandbox.write("in/a.shader_test", stage).write("in/a-longer-name.shader_test", format!("\n\n\n{stage}"));
    sandbox.run("extract in -g -j 1 -o shared").exits(0);
    sandbox.run("extract in -g -j 1 -o apart --no-cache").exits(0);
    assert_eq!(sandbox.files("shared").len(), 2);
    assert_eq!(sandbox.files("shared"), sandbox.files("apart"));
}
