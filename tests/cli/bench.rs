//! `bench`, and the work that `report` reads from any run

use serde_json::Value;

use crate::sandbox::{Sandbox, store};

fn corpus() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", store("b[0] / 7u + b[1] * b[2]")).write("in/b.comp", store("1u"));
    sandbox.write("in/copy.comp", store("1u")).write("in/m.wat", "(module (func (result i32) i32.const 1))");
    sandbox
}

#[test]
fn every_unit_is_compiled_in_each_round_and_the_figures_are_those_of_the_run() {
    let sandbox = corpus();
    // This fills every cache.
    let compiled = sandbox.compile("in", 0);
    let outcome = sandbox.run("bench in -j 2,1 --warmup 0 --repeats 3 --slowest 2").exits(0).prints("4 ok");
    let outcome = outcome.prints("median of 3 rounds").prints("Passes for gfx1030").prints("Passes for x86-64");
    let units = sandbox.table("bench-run/units");
    assert_eq!(units.len(), 4);
    for unit in &units {
        assert_eq!(unit["code_hash"], compiled[&unit["file"]]["code_hash"]);
        assert!(unit["cpu_us"].parse::<f64>().unwrap() > 0.0 && unit["reused"] == "false", "{unit:?}");
    }
    let time = |unit: &&crate::sandbox::Row| unit["cpu_us"].parse::<f64>().unwrap() as u64;
    let listed = Vec::from_iter(outcome.stdout.lines().filter(|line| line.contains(" in/")));
    assert!(listed.len() == 2 && listed[0].contains(&units.iter().max_by_key(time).unwrap()["file"]), "{listed:?}");

    let manifest: Value = serde_json::from_slice(&sandbox.read("bench-run/run.json")).unwrap();
    let instructions: u64 = units.iter().map(|unit| unit["instructions"].parse::<u64>().unwrap()).sum();
    let bench = &manifest["bench"];
    assert_eq!(bench["instructions"], instructions);
    assert_eq!(bench["floor"]["wall_seconds"].as_array().unwrap().len(), 3);
    for (scale, threads) in bench["scaling"].as_array().unwrap().iter().zip([1, 2]) {
        let mut seconds = Vec::from_iter(scale["wall_seconds"].as_array().unwrap().iter().filter_map(Value::as_f64));
        seconds.sort_by(f64::total_cmp);
        assert_eq!(scale["threads"], threads);
        assert!((scale["units_per_second"].as_f64().unwrap() * seconds[1] - 4.0).abs() < 1e-6, "{scale}");
        assert!(scale["peak_memory_bytes"].as_u64().unwrap() > 1 << 20, "{scale}");
    }
}

#[test]
fn the_floor_counts_the_input_and_failures_are_told() {
    let sandbox = corpus();
    sandbox.run("bench in/m.wat -j 1 --repeats 1").exits(0).prints("2 instructions read");
    sandbox.run("bench in/m.wat").exits(2).complains("--force");
    sandbox.write("bad.spv", "text").run("bench bad.spv --force").exits(1).prints("0 ok, 1 invalid");
    sandbox.run("bench in --repeats 0").exits(2);
    sandbox.run("compile in -j 1,2").exits(2);
}

#[test]
fn completions_offer_flags_and_targets_and_nothing_hidden() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(&format!("completions {shell}")).exits(0).prints("warmup").prints("gfx1100");
        assert!(!script.stdout.contains("helper") && !script.stdout.contains("crashes"), "{shell}");
    }
}

#[cfg(feature = "report")]
#[test]
fn more_work_in_one_pass_trips_a_gate_and_equal_work_does_not() {
    let sandbox = corpus();
    for run in ["-o lean --disable rules", "-o full"] {
        sandbox.run(&format!("bench in -j 1 --repeats 2 {run}")).exits(0);
    }
    sandbox.run("compile in -j 2 -o again").exits(0);
    let same = sandbox.run("report full again -c --fail-on any:work --fail-on work.*").exits(0).prints("No changes");
    assert!(!same.stdout.contains("Work by pass") && !same.stdout.contains("units/s"), "{}", same.stdout);

    let optimizer = "liveness promote structure flatten induction closed_forms unroll reduce_strength hoist ranges promote_arrays sweep";
    let work = |run: &str| -> u64 {
        let passes = sandbox.table(&format!("{run}/passes")).into_iter();
        passes
            .filter(|row| optimizer.split(' ').any(|pass| row["pass"] == pass) && row["target"] == "gfx1030")
            .map(|row| row["work"].parse::<u64>().unwrap())
            .sum()
    };
    let change = format!("work.optimize total {} -> {}", work("lean"), work("full"));
    sandbox
        .run("report lean full --fail-on work.*:+5%")
        .exits(1)
        .prints("Work by pass")
        .prints("units/s")
        .complains(&change);
    sandbox.run("report lean full --no-blame --fail-on work.optimize:+5%").exits(1);
    sandbox
        .run("report lean full --fail-on work.read:+1000% --fail-on work:+1000% --format markdown")
        .exits(0)
        .prints("Work by");
    sandbox
        .run("report full lean -m work.optimize --fail-on work.optimize --format shader-db")
        .exits(0)
        .prints("work.optimize helped");
    sandbox.run("report lean full --fail-on work.nothing").exits(2).complains("work.select");

    sandbox.run("dashboard lean full -o page.html").exits(0);
    let script =
        r#"return [texts("figure:has(.main-svg) h3"), texts("label").map((text) => text.split(" ")[0])].flat();"#;
    let Some(seen) = crate::browser::browse(&sandbox, "page.html", script) else { return };
    for text in ["Work by pass", "Change in work", "Throughput", "work"] {
        assert!(seen.as_array().unwrap().contains(&text.into()), "{text}: {seen}");
    }
}
