//! `report` on runs

mod columns;
mod damage;
mod edits;
mod gates;

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, store};

pub const SCRIPT_NAME: &str = "<script>alert(1)</script>.comp";

/// Two runs. Without the rule `udiv_pow2`, `after` is worse in three shaders, of which two are copies.
pub fn two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    let own = "b[gl_GlobalInvocationID.x]";
    sandbox
        .write("in/game/divide.comp", store(&format!("{own} / 8")))
        .write("in/game/copy.comp", store(&format!("{own} / 8")));
    sandbox.write(&format!("in/{SCRIPT_NAME}"), store(&format!("{own} / 4 + {own} / 32")));
    sandbox.write("in/ui/=1+1.comp", store("7")).write("in/ui/add.comp", store(&format!("{own} + 1")));
    sandbox.run("compile in --root in -o before --emit asm --label main").exits(0);
    sandbox.run("compile in --root in -o after --emit asm --disable udiv_pow2").exits(0);
    sandbox
}

pub fn json(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("report {arguments} --format json")).exits(0).stdout).unwrap()
}

fn total(sandbox: &Sandbox, run: &str, target: &str) -> u64 {
    let rows = sandbox.table(&format!("{run}/units")).into_iter().filter(|row| row["target"] == target);
    rows.map(|row| row["instructions"].parse::<u64>().unwrap()).sum()
}

#[test]
fn it_counts_the_hurt_and_their_copies_and_blames_the_rule() {
    let sandbox = two_runs();
    let report = json(&sandbox, "before after");
    let comparison = &report["comparisons"][0];
    let instructions = &report["comparisons"][0]["measures"][0];
    assert_eq!(
        json!([report["before"], report["after"], comparison["shared"], comparison["distinct"]]),
        json!(["main", "after", 5, 4])
    );
    let totals = ["before", "after"].map(|run| total(&sandbox, run, "gfx1030"));
    assert_eq!(instructions["shared"], json!({ "before": totals[0], "after": totals[1] }));
    assert_eq!(
        json!([instructions["hurt"]["count"], instructions["hurt"]["distinct"], instructions["helped"]["count"]]),
        json!([3, 2, 0])
    );
    let suspect = &instructions["suspects"][0];
    assert_eq!(
        json!([suspect["name"], suspect["hurt"], suspect["before"], suspect["after"]]),
        json!(["udiv_pow2", 3, 4, 0])
    );
    let game = instructions["applications"].as_array().unwrap().iter().find(|each| each["name"] == "game").unwrap();
    assert_eq!(json!([game["shaders"], game["hurt"], game["best"]]), json!([2, 2, null]));

    let text = sandbox
        .run("report before after -c --format shader-db")
        .exits(0)
        .complains("disable is [] in main and [\"udiv_pow2\"] in after");
    text.prints("[udiv_pow2 -1").prints("distinct: 0 helped, 2 HURT").prints("This is a correlation");
    sandbox.run("report before after --unique -m instructions --format shader-db").prints("helped: 0\nHURT: 2\n");
    sandbox.run("report after before -s --format shader-db").prints("helped: 3\nHURT: 0\n");
    sandbox.run("report before before -c").exits(0).prints("No changes.");
}

#[test]
fn a_pass_is_blamed_and_so_is_an_edit_that_changes_only_the_code() {
    let sandbox = Sandbox::new();
    sandbox.run("compile $SAMPLES/lighting.frag $SAMPLES/ray_march.frag $SAMPLES/cull.comp -o before").exits(0);
    sandbox.run("compile $SAMPLES/lighting.frag $SAMPLES/ray_march.frag $SAMPLES/cull.comp -o after --disable flatten");
    assert_eq!(json(&sandbox, "before after")["comparisons"][0]["measures"][0]["suspects"][0]["name"], "flatten");

    sandbox.write("a.comp", store("5")).run("compile a.comp -o five").exits(0);
    sandbox.write("a.comp", store("6")).run("compile a.comp -o six").exits(0);
    let text =
        sandbox.run("report five six -c --format shader-db").prints("code changed:   a.comp compute  [input changed]");
    assert!(!text.stdout.contains("No changes"));
}

#[test]
fn gates_name_their_offenders() {
    let sandbox = two_runs();
    let gate = |gate: &str| sandbox.run(&format!("report before after -s -m vgprs --fail-on {gate}"));
    gate("instructions:+1%").exits(1).prints("FAILED instructions:+1%").prints("  game/divide.comp compute: ");
    gate("instructions:+1000%").exits(0).prints("passed instructions:+1000%");
    gate("any:instructions").exits(1).prints("3 of 5 past the limit").complains("gate any:instructions failed");
    gate("any:waves_per_simd --fail-on any:instructions:+500").exits(0);
    sandbox.run("report after before --fail-on any:instructions").exits(0);
    gate("any:waves_per_simd:+1").exits(2).complains("higher is better");
    gate("vgpr:+1").exits(2).complains("the measures are");
    gate("vgprs:lots").exits(2).complains("expected a gate such as");
    gate("menus/*:vgprs<=64").exits(2).complains("matches no file");

    sandbox.write("in/ui/new.comp", store("b[gl_GlobalInvocationID.x] / b[7] + b[gl_GlobalInvocationID.y] % b[9]"));
    sandbox.run("compile in --root in -o after --force").exits(0);
    gate("ui/**:instructions<=25").exits(1).prints("1 of 3 outside the budget\n  ui/new.comp compute: instructions ");
    gate("game/**:instructions<=25").exits(0);
    sandbox.run("report after --budget waves_per_simd>=1").exits(0);
    sandbox.run("report after --budget instructions<=25").exits(1);
}

#[test]
fn a_shader_that_stops_compiling_trips_any_gate_and_one_that_is_gone_does_not() {
    let sandbox = two_runs();
    let gate = || sandbox.run("report before after --fail-on vgprs:+900% --format shader-db");
    sandbox.run("compile in/game/divide.comp --root in -o after --force").exits(0);
    gate().exits(0).prints("LOST:   0").prints("Left out because they were not compiled again: 4");

    fs::remove_file(sandbox.path("in/game/copy.comp")).unwrap();
    sandbox.run("compile in --root in -o after --force").exits(0);
    gate().exits(0).prints("LOST:   game/copy.comp compute (removed from the input)");

    sandbox.write("in/ui/add.comp", store("undeclared")).run("compile in --root in -o after --force").exits(1);
    gate().exits(1).prints("FAILED lost: 1 stopped compiling\n  ui/add.comp compute: invalid: ");
    sandbox.run("report before after --format shader-db").exits(0).prints("LOST:   2");
    sandbox.run("report after before --format shader-db").exits(0).prints("GAINED: ui/add.comp compute");
    sandbox.run("compile in/ui/add.comp --root in -o after --force").exits(1);
    gate().exits(1).prints("FAILED lost");
}

#[test]
fn targets_are_compared_each_with_itself_or_with_another() {
    let sandbox = Sandbox::new();
    sandbox.run("compile $SAMPLES/scan.comp $SAMPLES/blur.frag -t gfx1030,spirv").exits(0);
    let [amd, spirv] = ["gfx1030", "spirv"].map(|target| total(&sandbox, "run", target));
    let between = sandbox
        .run("report run -t navi21 -t spirv --ignore-loops --format shader-db")
        .exits(0)
        .prints("==== gfx1030 -> spirv ====");
    between.prints(&format!("total instructions in shared programs: {amd} -> {spirv} "));
    let each = sandbox.run("report run run --fail-on any:vgprs --format shader-db").exits(0).prints("==== spirv ====");
    each.prints(&format!(": {amd} -> {amd} ")).prints(&format!(": {spirv} -> {spirv} "));
    sandbox.run("report run run -t gfx900").exits(2).complains("its targets are gfx1030, spirv");
    sandbox.run("report run run -t spirv -m vgprs").exits(2).complains("no shader has `vgprs`");
    sandbox.run("report run --fail-on vgprs").exits(2).complains("give a second run");
}

#[test]
fn the_functions_of_a_module_are_compared_by_their_own_key_and_measures() {
    let sandbox = Sandbox::new();
    let compile = |run: &str, body: &str| {
        let function = |name, body| format!("(func (export \"{name}\") (param i32) (result i32) {body})");
        sandbox.write("a.wat", format!("(module {} {})", function("same", "local.get 0"), function("grows", body)));
        sandbox.run(&format!("compile a.wat -o {run}"))
    };
    compile("before", "local.get 0").exits(0);
    compile("after", "(i32.mul (i32.xor (local.get 0) (i32.const 77)) (local.get 0))").exits(0);
    let comparison = &json(&sandbox, "before after --table functions -m instructions,spills")["comparisons"][0];
    let hurt = &comparison["measures"][0]["hurt"];
    let spills = &comparison["measures"][1]["name"];
    assert_eq!(
        json!([comparison["shared"], hurt["count"], hurt["shaders"][0]["item"], spills]),
        json!([2, 1, "1:grows", "spills"])
    );
    sandbox.run("dashboard before after --table functions").exits(0).prints("2 runs, 2 shaders");
    compile("broken", "").exits(1);
    sandbox.run("report before broken --table functions --fail-on spills").exits(1).prints("2 stopped compiling");
    sandbox.run("report before after --table nothing").exits(2).complains("has no table `nothing`; it has ");
    sandbox.run("report before after --table rules").exits(2).complains("has no measure");
}

#[test]
fn a_name_stays_text_in_markdown() {
    let sandbox = two_runs();
    let markdown = sandbox.run("report before after --format markdown --fail-on any:instructions").exits(1);
    let markdown =
        markdown.prints("| &lt;script&gt;alert(1)&lt;/script&gt;.comp compute |").prints("| instructions | ");
    assert!(!markdown.stdout.contains("<script"));
}

#[test]
fn runs_that_cannot_be_compared_get_a_message() {
    let sandbox = two_runs();
    let report = |after: &str| sandbox.run(&format!("report before {after}"));
    sandbox.run("compile in --root in -o narrow --wave 32").exits(0);
    report("narrow").exits(2).complains("every shader has another wave size");
    report("narrow --ignore-wave-size").exits(0).complains("wave is null in main and 32 in narrow");
    sandbox.run("compile in -o rooted").exits(0);
    assert!(!report("rooted --strip-prefix in -c").exits(0).prints("No changes.").stdout.contains("renamed"));
    sandbox.write("other.comp", store("99")).run("compile other.comp -o other").exits(0);
    report("other").exits(2).complains("no shader in common").complains("--strip-prefix");
    report("after -S FS").exits(2).complains("the stages are compute");
    report("nowhere").exits(2).complains("cannot read nowhere");
    report("in").exits(2).complains("in is not a run");

    let part = sandbox.read("after/rules/part-00000.parquet");
    sandbox.write("after/rules/part-00000.parquet", &part[..part.len() / 2]);
    report("after").exits(2).complains("after/rules/part-00000.parquet is damaged");
    fs::remove_dir_all(sandbox.path("after/rules")).unwrap();
    report("after").exits(2).complains("after/rules is missing a part");
    report("after --no-blame").exits(0);

    let manifest = String::from_utf8(sandbox.read("after/run.json")).unwrap();
    let edited = |old: &str, new: &str| {
        sandbox.write("after/run.json", manifest.replace(old, new));
        report("after").exits(2)
    };
    edited("\"units\": 5", "\"units\": 6").complains("after/run.json is damaged");
    edited("\"format_version\": ", "\"format_version\": 9").complains("newer format");
    edited("{", "").complains("after/run.json is damaged");
    fs::rename(sandbox.path("after/run.json"), sandbox.path("after/INCOMPLETE")).unwrap();
    report("after").exits(2).complains("incomplete run");
}
