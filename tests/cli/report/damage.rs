//! Runs that were damaged while they were stored

use super::two_runs;

#[test]
fn no_flipped_bit_changes_a_report_unnoticed() {
    let sandbox = two_runs();
    let report = || sandbox.run("report before after --format json");
    let sound = report().exits(0).stdout;
    let mut files = sandbox.files("after");
    files.retain(|name, _| ["run.json", "units/", "passes/", "rules/"].iter().any(|read| name.starts_with(read)));
    let files = Vec::from_iter(files.into_iter().map(|(name, bytes)| (format!("after/{name}"), bytes)));
    let mut random = fastrand::Rng::with_seed(1);
    for (name, bytes) in files.iter().cycle().take(200) {
        let mut flipped = bytes.clone();
        let place = random.usize(..bytes.len());
        flipped[place] ^= 1 << random.u8(..8);
        sandbox.write(name, flipped);
        let outcome = report();
        assert!(outcome.code == 2 && outcome.stderr.contains(name), "byte {place} of {name}: {outcome:?}");
        sandbox.write(name, bytes);
    }
    assert_eq!(report().stdout, sound);
}

#[test]
fn every_reader_names_a_part_that_is_damaged_or_another_runs() {
    let sandbox = two_runs();
    let name = "after/units/part-00000.parquet";
    let sound = sandbox.read(name);
    let mut flipped = sound.clone();
    flipped[40] ^= 4;
    for damaged in [flipped, Vec::new(), sandbox.read("before/units/part-00000.parquet")] {
        sandbox.write(name, damaged);
        let complaint = format!("{name} is damaged");
        sandbox.run("report before after").exits(2).complains(&complaint);
        sandbox.run("dashboard after").exits(2).complains(&complaint);
        sandbox.run_each(&["query", "after", "SELECT count(*) FROM units"]).exits(2).complains(&complaint);
    }
    sandbox.write(name, &sound).write("after/units/part-00001.parquet", &sound);
    sandbox.run("report before after").exits(2).complains("part-00001.parquet is not one of the run's parts");
}

#[test]
fn other_line_ends_are_no_damage() {
    let sandbox = two_runs();
    let text = String::from_utf8(sandbox.read("after/run.json")).unwrap();
    sandbox.write("after/run.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    sandbox.run("report before after").exits(0);
}
