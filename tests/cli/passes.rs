//! The text tests in `tests/passes`. Each is IR or a module, then the comment `After PASS:`, and then what is expected
//! there, in comments that start with `|`. A file that is named `PASS-...` is that pass's own.
//!
//! `BLESS=1 cargo test passes` writes what the compiler gives now into the files.

use std::collections::BTreeSet;
use std::fs;

use crate::sandbox::Sandbox;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");

/// Copies the files into a sandbox, and gives their names.
fn files() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let mut names = Vec::new();
    for entry in fs::read_dir(FOLDER).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        sandbox.write(&name, fs::read(entry.path()).unwrap());
        names.push(name);
    }
    (sandbox, names)
}

#[test]
fn each_file_gives_the_expected_code_and_keeps_its_meaning() {
    let (sandbox, names) = files();
    for name in &names {
        let text = String::from_utf8(sandbox.read(name)).unwrap();
        let (comment, flags) = if name.ends_with(".wat") { (";;", "--function f") } else { ("#", "") };
        let (input, rest) = text.split_once(&format!("{comment} After ")).unwrap();
        let (pass, expected) = rest.split_once(":\n").unwrap();
        let shown = sandbox.run(&format!("show {name} --after {pass} --validate {flags}")).exits(0).stdout;
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with("shader") && !line.starts_with("variable");
        let actual: String = shown.lines().filter(is_code).map(|line| format!("{comment}| {line}\n")).collect();
        if std::env::var_os("BLESS").is_some() {
            fs::write(format!("{FOLDER}/{name}"), format!("{input}{comment} After {pass}:\n{actual}")).unwrap();
        } else {
            assert_eq!(actual, expected, "{name}");
        }
    }
    sandbox.run("verify .").exits(0).prints(&format!("{} passed, 0 failed, 0 skipped\n", names.len()));
}

#[test]
fn each_optional_pass_has_rows_and_can_be_left_out() {
    let (sandbox, names) = files();
    let whole = sandbox.compile(".", 0);
    let rows = sandbox.table("run/passes");
    let passes = "promote structure flatten induction closed_forms unroll reduce_strength hoist ranges unread forward_arrays bounds promote_arrays sweep combine schedule";
    for pass in passes.split(' ') {
        // These two only serve other passes.
        let owner = if ["induction", "sweep"].contains(&pass) { "unroll" } else { pass };
        let name = names.iter().filter(|name| name.starts_with(&format!("{owner}-"))).min().expect(pass);
        assert!(rows.iter().any(|row| row["file"] == *name && row["pass"] == pass), "{pass}");

        let without = sandbox.compile(&format!("{name} --disable {pass}"), 0);
        assert_ne!(without[name]["code_hash"], whole[name]["code_hash"], "{pass}");
        assert!(sandbox.table("run/passes").iter().all(|row| row["pass"] != pass), "{pass}");
        sandbox.run(&format!("verify {name} --disable {pass}")).exits(0).prints("1 passed");
    }
}

#[test]
fn the_ir_after_a_pass_has_no_dead_code() {
    let (sandbox, _) = files();
    for (name, pass) in [("sweep-folds-and-numbers.ir", "read"), ("closed_forms-removes-a-sum.ir", "closed_forms")] {
        let shown = sandbox.run(&format!("show {name} --after {pass}")).exits(0).stdout;
        let used = BTreeSet::from_iter(shown.split_whitespace());
        let defined = Vec::from_iter(shown.lines().filter_map(|line| line.trim().split_once(':')));
        let values = Vec::from_iter(defined.iter().map(|&(value, _)| value).filter(|value| value.starts_with('%')));
        assert!(values.len() > 4 && values.iter().all(|value| used.contains(value)), "{shown}");
    }
}
