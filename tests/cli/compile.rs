//! The run that `compile` leaves.

use std::fs;

use crate::sandbox::{Row, Sandbox, store};

#[test]
fn the_samples_compile_to_the_same_run_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let run = |jobs: u32| {
        sandbox
            .run(&format!("compile $SAMPLES --root $SAMPLES -o run{jobs} -j {jobs} --emit asm,bin --strict --no-cache"))
            .exits(0);
        let mut rows = sandbox.table(&format!("run{jobs}/units"));
        rows.iter_mut().for_each(|row: &mut Row| assert!(row.remove("cpu_us").is_some()));
        (rows, sandbox.files(&format!("run{jobs}/code")))
    };
    let (rows, code) = run(1);
    assert!(rows.len() >= 35 && code.len() == 2 * rows.len());
    assert!(code.contains_key("gfx1030/water.shader_test.main.vertex.s"));
    assert!(run(3) == (rows, code));
}

#[test]
fn a_run_has_its_tables_and_its_manifest() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", store("7")).write("in/notes.txt", "").write("in/deep/B.COMP", store("7"));
    let outcome = sandbox.run("compile in in/a.comp -t navi21 -t gfx1030 --wave 32").exits(0);
    assert!(outcome.stdout.starts_with("2 units from 2 files") && outcome.stdout.contains("Ignored 1 file"));

    let rows = sandbox.table("run/units");
    let key = ["file", "variant", "entry", "stage", "target", "status", "wave_size", "loops"];
    assert_eq!(key.map(|name| &rows[0][name][..]), ["in/a.comp", "", "main", "compute", "gfx1030", "ok", "32", "0"]);
    assert_eq!(rows[1]["file"], "in/deep/B.COMP");
    assert_eq!(rows[0]["input_hash"], rows[1]["input_hash"]);
    let passes = sandbox.table("run/passes");
    assert_eq!(["file", "step", "pass"].map(|name| &passes[0][name][..]), ["in/a.comp", "0", "read"]);

    let manifest: serde_json::Value = serde_json::from_slice(&sandbox.read("run/run.json")).unwrap();
    assert_eq!((&manifest["format_version"], &manifest["options"]["wave"]), (&1.into(), &32.into()));
    assert!(!sandbox.path("run/INCOMPLETE").exists() && !sandbox.path("run/code").exists());
}

#[test]
fn only_force_replaces_a_run_and_nothing_replaces_other_files() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).write("mine/code/keep.txt", "keep");
    sandbox.run("compile . --emit ir").exits(0);
    sandbox.write("run/notes.txt", "keep");
    sandbox.run("compile .").exits(2).complains("--force");
    assert!(sandbox.path("run/code").exists());
    // The old run's IR lies under the input folder, and is not input.
    assert_eq!(sandbox.compile(".", 0).len(), 1);
    assert!(!sandbox.path("run/code").exists() && sandbox.path("run/notes.txt").exists());

    sandbox.run("compile a.comp -o mine --force").exits(2).complains("is not a run");
    assert_eq!(sandbox.read("mine/code/keep.txt"), b"keep");
}

#[test]
fn a_run_that_stops_early_does_not_look_complete() {
    let sandbox = Sandbox::new();
    // The code file of the first is in the way of the second's folder.
    sandbox.write("a.comp", store("12345")).write("a.comp.main.compute.s/b.comp", store("1"));
    sandbox.run("compile a.comp").exits(0);
    sandbox.run("compile . --emit asm --force -j 1").exits(2).complains("cannot write");
    assert!(!sandbox.path("run/run.json").exists() && sandbox.files("run/units").is_empty());
    sandbox.run("compile a.comp").exits(2).complains("an incomplete run");
    sandbox.compile("a.comp", 0);
}

#[test]
fn code_stays_inside_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1"));
    fs::create_dir_all(sandbox.path("x/y/z")).unwrap();
    assert!(sandbox.compile("a.comp --root x/y/z --emit bin", 0).contains_key("../../../a.comp"));
    assert!(sandbox.path("run/code/gfx1030/%2E%2E/%2E%2E/%2E%2E/a.comp.main.compute.o").exists());
}

#[test]
fn extracted_spirv_and_emitted_ir_give_the_code_of_their_source() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("b[0] * 3u")).run("extract a.comp -o .  --force").exits(0);
    let swapped: Vec<u8> =
        sandbox.read("a.comp.compute.spv").chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    sandbox.write("big_endian.spv", swapped).run("compile a.comp -o first --emit ir").exits(0);
    let ir = "first/code/gfx1030/a.comp.main.compute.ir";
    let rows = sandbox.compile(&format!(". {ir}"), 0);
    assert_eq!(rows.len(), 4);
    assert!(rows.values().all(|row| row["code_hash"] == rows["a.comp"]["code_hash"]));
    assert_eq!(rows["a.comp"]["input_hash"], rows["a.comp.compute.spv"]["input_hash"]);
}

#[test]
fn specialization_gives_the_code_of_the_constant() {
    let sandbox = Sandbox::new();
    let open = store("N").replace("void main", "layout(constant_id = 3) const uint N = 1;\nvoid main");
    let rows = sandbox.write("open.comp", open).write("fixed.comp", store("99u")).compile(". --specialize 3=99", 0);
    assert_eq!(rows["open.comp"]["code_hash"], rows["fixed.comp"]["code_hash"]);
}
