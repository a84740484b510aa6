//! What the first release wrote and read still works: `tests/released`

use std::collections::BTreeMap;
use std::fs::File;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::sandbox::Sandbox;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, bytes) in sandbox.files(RELEASED) {
        sandbox.write(&name, bytes);
    }
    sandbox
}

/// With the same job as `run`, compiled again.
fn with_new_run() -> Sandbox {
    let sandbox = released();
    sandbox.run("compile in --root in -t gfx1030,spirv,x86-64 --no-cache --label now -o new").exits(1);
    sandbox
}

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

/// Each key of `old` is in `new`, with a value of the same kind. Lists compare by their first items.
fn assert_has_keys(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                let place = format!("{place}.{key}");
                assert_has_keys(value, new.get(key).unwrap_or_else(|| panic!("{place} is gone")), &place);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).take(1).for_each(|(old, new)| assert_has_keys(old, new, place));
        }
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{place}"),
    }
}

#[test]
fn the_manifest_and_the_ir_give_the_same_units_in_the_same_columns() {
    let sandbox = with_new_run();
    let statuses = |run: &str| {
        let rows = sandbox.table(&format!("{run}/units")).into_iter();
        BTreeMap::from_iter(rows.map(|row| {
            (["file", "variant", "entry", "stage", "target"].map(|key| row[key].clone()), row["status"].clone())
        }))
    };
    let old = statuses("run");
    let new = statuses("new");
    assert!(old.keys().eq(new.keys()));
    old.iter()
        .filter(|(_, status)| *status != "unsupported")
        .for_each(|(key, old)| assert_eq!(&new[key], old, "{key:?}"));

    let columns = |table: String| {
        let part = sandbox.files(&table).into_keys().next().unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(sandbox.path(&table).join(part)).unwrap());
        Vec::from_iter(reader.unwrap().schema().fields().iter().map(|field| {
            let notes = ["unit", "better"].map(|note| field.metadata().get(note));
            format!("{} {} {} {notes:?}", field.name(), field.data_type(), field.is_nullable())
        }))
    };
    for table in ["units", "passes", "rules", "loops", "functions", "lines"] {
        let new = columns(format!("new/{table}"));
        columns(format!("run/{table}")).iter().for_each(|old| assert!(new.contains(old), "{table}: {old}"));
    }
    assert_has_keys(&json(&sandbox, "run/run.json"), &json(&sandbox, "new/run.json"), "run.json");
    sandbox.run("bench in/sum.wat --root in -j 1 --repeats 1 -o timed").exits(0);
    assert_has_keys(&json(&sandbox, "bench-run/run.json"), &json(&sandbox, "timed/run.json"), "run.json");
}

#[cfg(feature = "report")]
#[test]
fn the_runs_open_and_give_the_same_report() {
    let sandbox = with_new_run();
    sandbox.run("report run new --fail-on lost --fail-on work:+1000%").exits(0).prints("==== x86-64 ====");
    sandbox.run("report bench-run bench-run").exits(0).prints("Throughput");
    sandbox.run("dashboard bench-run run new -o page.html").exits(0).prints("3 runs");
    let failed = "SELECT file, variant FROM units WHERE status = 'invalid' AND target = 'spirv'";
    sandbox.run_each(&["query", "run", failed, "--format", "csv"]).exits(0).prints("glsl/broken.glsl,old-only");

    let printed = sandbox
        .run("report run -t gfx1030 -t spirv --format json --fail-on any:instructions --fail-on instructions<=10")
        .exits(1);
    let printed = printed.complains("the budget glsl/**:vgprs<=128 is not checked").stdout;
    let (old, new): (_, Value) = (json(&sandbox, "report.json"), serde_json::from_str(&printed).unwrap());
    assert_has_keys(&old, &new, "report");
    let totals = |report: &Value| report["comparisons"][0]["measures"][0]["shared"].clone();
    assert!(totals(&old).is_object() && totals(&old) == totals(&new));
}

#[test]
fn the_rules_hold() {
    released().run("rules check all.rules").exits(0).prints(" 0 false");
}

#[test]
fn every_op_keeps_its_name() {
    let sandbox = released();
    for name in String::from_utf8(sandbox.read("ops.txt")).unwrap().split_whitespace().chain(["no_such_op"]) {
        sandbox.write(&format!("ops/{name}.ir"), format!("shadermill-ir 1\n%a:32 = {name} $\n"));
    }
    let mut rows = sandbox.compile("ops --root ops", 1);
    rows.retain(|_, row| row["message"].contains("is not an op"));
    assert_eq!(Vec::from_iter(rows.keys()), ["no_such_op.ir"]);
}

#[test]
fn every_flag_is_there() {
    let sandbox = released();
    for line in String::from_utf8(sandbox.read("flags.txt")).unwrap().lines() {
        let (command, flags) = line.split_once(':').unwrap();
        if cfg!(feature = "report") || !["report", "dashboard", "query"].contains(&command) {
            let help = sandbox.run(&format!("{command} -h")).exits(0).stdout;
            let words = Vec::from_iter(help.split("Example").next().unwrap().split([' ', ',', ']', '\n']));
            flags.split_whitespace().for_each(|flag| assert!(words.contains(&flag), "{command} {flag}"));
        }
    }
}
