//! Gates on changes that add, move and multiply shaders

use std::fs;

use serde_json::Value;

use super::json;
use crate::sandbox::{Outcome, Sandbox, store};

const CHEAP: &str = "b[gl_GlobalInvocationID.x] + 1";
const COSTLY: &str = "b[gl_GlobalInvocationID.x] / b[7]";
const UNSUPPORTED: &str = "(module (memory i64 1))";

/// Compiles exactly these files into `run`.
fn compile<Text: AsRef<[u8]>>(sandbox: &Sandbox, run: &str, files: &[(&str, Text)]) {
    _ = fs::remove_dir_all(sandbox.path("in"));
    files.iter().for_each(|(name, text)| _ = sandbox.write(&format!("in/{name}"), text));
    let outcome = sandbox.run(&format!("compile in --root in -o {run} --force"));
    assert!(outcome.code < 2, "{outcome:?}");
}

fn gate(sandbox: &Sandbox, gate: &str) -> Outcome {
    sandbox.run(&format!("report before after -c --format shader-db --fail-on {gate}"))
}

/// Each pair as `OLD -> NEW`, in one of the key's columns.
fn renamed(sandbox: &Sandbox, column: &str) -> Vec<String> {
    let report = json(sandbox, "before after");
    let name = |key: &Value| key[column].as_str().unwrap().to_owned();
    let pairs = report["comparisons"][0]["renamed"].as_array().unwrap().iter();
    let mut pairs = Vec::from_iter(pairs.map(|pair| format!("{} -> {}", name(&pair["before"]), name(&pair["after"]))));
    pairs.sort();
    pairs
}

#[test]
fn a_new_shader_that_fails_is_listed_and_trips_every_gate() {
    let sandbox = Sandbox::new();
    let old = [("a.comp", store("1")), ("old.comp", store("never compiled"))];
    compile(&sandbox, "before", &old);
    compile(&sandbox, "after", &old);
    gate(&sandbox, "instructions").exits(0).prints("No changes.").prints("; 1 not compared");

    // The second has no stage, and the third is the first for its target.
    for (name, text) in [("new.comp", store("syntax error")), ("new.spv", String::new()), ("new.wat", "(".to_owned())] {
        compile(&sandbox, "after", &[&old[..], &[(name, text)]].concat());
        sandbox.run("report before after -c --format shader-db").exits(0).prints(&format!("NEW AND FAILING: {name}"));
        sandbox.run("report before after --format markdown").prints("New and failing").prints(&format!("| {name}"));
        let report = json(&sandbox, "before after");
        let listed = &report["comparisons"].as_array().unwrap().last().unwrap()["new_failures"];
        assert_eq!(json!([listed[0]["file"], listed[1]]), json!([name, null]));
        for any in ["lost", "instructions:+50%", "a.comp:vgprs<=64"] {
            gate(&sandbox, any).exits(1).prints("1 new and failing").complains(name);
        }
    }
    compile(&sandbox, "after", &[&old[..], &[("new.comp", store("syntax error"))]].concat());
    assert!(!gate(&sandbox, "lost").stdout.contains("No changes"));
    sandbox.run("dashboard before after").exits(0);
    let Some(facts) = crate::browser::browse(&sandbox, "dashboard.html", r##"return texts("#facts button");"##) else {
        return;
    };
    assert_eq!(facts, json!(["1 new and failing"]));
}

#[test]
fn a_shader_that_never_compiled_may_move_and_must_not_break_further() {
    let sandbox = Sandbox::new();
    let sound = ("a.wat", "(module (func))");
    compile(&sandbox, "before", &[sound, ("b.wat", UNSUPPORTED)]);
    assert!(sandbox.table("before/units").iter().any(|row| row["status"] == "unsupported"));
    compile(&sandbox, "after", &[sound, ("deep/c.wat", UNSUPPORTED)]);
    gate(&sandbox, "lost").exits(0);
    compile(&sandbox, "after", &[sound, ("b.wat", "(")]);
    gate(&sandbox, "lost").exits(1).prints("NEW AND FAILING: b.wat");
}

#[test]
fn a_file_that_moves_is_paired_where_that_is_plain() {
    let sandbox = Sandbox::new();
    let before = [("a/blur.comp", CHEAP), ("b/blur.comp", "2"), ("old.comp", "3"), ("twin.comp", "4"), ("z.comp", "5")];
    let after = [
        ("src/a/blur.comp", COSTLY),
        ("src/b/blur.comp", "22"),
        ("new.comp", "3"),
        ("x/twin.comp", "44"),
        ("y/twin.comp", "45"),
        ("unrelated.comp", "55"),
    ];
    compile(&sandbox, "before", &before.map(|(name, value)| (name, store(value))));
    compile(&sandbox, "after", &after.map(|(name, value)| (name, store(value))));
    let expected = ["a/blur.comp -> src/a/blur.comp", "b/blur.comp -> src/b/blur.comp", "old.comp -> new.comp"];
    assert_eq!(renamed(&sandbox, "file"), expected);
    gate(&sandbox, "any:instructions").exits(1).prints("1 of 3 past the limit; 5 not compared\n  src/a/blur.comp");
    sandbox.run("dashboard before after").exits(0).prints("8 shaders");

    // A rerun of one new shader does not say that its namesake is gone.
    compile(&sandbox, "before", &[("a/blur.comp", store(CHEAP)), ("z.comp", store("5"))]);
    sandbox.write("in/b/blur.comp", store(COSTLY)).run("compile in/b in/z.comp --root in -o after --force").exits(0);
    gate(&sandbox, "any:instructions").exits(0).prints("GAINED: b/blur.comp");
}

#[test]
fn a_variant_is_paired_across_a_new_axis_where_that_is_plain() {
    let sandbox = Sandbox::new();
    let with = |run: &str, matrix: &str, value: &str| {
        let manifest = format!(
            "[[shader]]\nfiles = '*.comp'\n[[shader]]\nfiles = '*.glsl'\nstage = 'compute'\nmatrix = {{ {matrix} }}"
        );
        compile(&sandbox, run, &[("a.glsl", store(value)), ("b.comp", store("7")), ("shadermill.toml", manifest)]);
    };
    with("before", "N = [-1, 2]", "b[0] * N");
    // The new axis is off, or is not used.
    for (matrix, value, chosen) in [
        ("N = [-1, 2], FOG = [1, 0]", "b[0] * N / b[1] + FOG", "FOG=0"),
        ("N = [-1, 2], TILE = [4, 8]", "b[0] * N / b[1]", "TILE=4"),
    ] {
        with("after", matrix, value);
        assert_eq!(renamed(&sandbox, "variant"), [format!("N=-1 -> N=-1-{chosen}"), format!("N=2 -> N=2-{chosen}")]);
        gate(&sandbox, "any:instructions").exits(1).prints("2 of 3 past the limit; 2 not compared");
        sandbox.run("report after before -s -m instructions --format shader-db").exits(0).prints("helped: 2");
    }
    with("after", "AT = [5, 3], N = [-1, 2]", "b[AT] * N");
    gate(&sandbox, "any:instructions").exits(0).prints("0 of 1 past the limit; 6 not compared");
    with("before", "N = [-1, 2]", "b[5] * N");
    assert_eq!(renamed(&sandbox, "variant"), ["N=-1 -> AT=5-N=-1", "N=2 -> AT=5-N=2"]);
}

#[test]
fn no_gate_passes_without_a_shader_to_check() {
    let sandbox = Sandbox::new();
    let module = ("m.wat", "(module (func))".to_owned());
    let sound = ("a.comp", store("1"));
    compile(&sandbox, "before", &[sound.clone(), ("ui/b.comp", store("2")), module.clone()]);
    compile(&sandbox, "after", &[sound, ("bad.comp", store("syntax error")), module]);
    let budget = |budget: &str| sandbox.run(&format!("report after --budget {budget}"));
    budget("bad.comp:vgprs<=64").exits(1).prints("0 of 0 outside the budget, 1 without a figure; 1 not compared");
    budget("vgprs<=64").exits(1).prints("FAILED vgprs<=64: 0 of 1").prints("  bad.comp compute: invalid");
    budget("m.wat:vgprs<=64").exits(1).prints("  m.wat module: it has no vgprs");
    let text = budget("a.comp:vgprs<=64").exits(0).prints("passed a.comp:vgprs<=64: 0 of 1");
    text.prints("skipped a.comp:vgprs<=64: no shader has vgprs");
    gate(&sandbox, "ui/*:vgprs<=64").prints("FAILED ui/*:vgprs<=64").prints("  ui/b.comp compute: it is gone");

    sandbox.run("compile in/a.comp --root in -o after --force").exits(0);
    gate(&sandbox, "ui/*:vgprs<=64").exits(0).prints("skipped ui/*:vgprs<=64");
    let outcome = &json(&sandbox, "before after --fail-on vgprs")["comparisons"][0]["gates"][0];
    assert_eq!(json!([outcome["compared"], outcome["not_compared"], outcome["skipped"]]), json!([1, 1, false]));

    compile(&sandbox, "after", &[("bad.comp", store("syntax error"))]);
    budget("vgprs<=64").exits(1).prints("FAILED vgprs<=64");
}
