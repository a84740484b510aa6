//! The text tests in `tests/passes`. Each is IR, then `# After PASS:` and the IR that is expected there, behind `#|`.
//!
//! `BLESS=1 cargo test passes` writes what the compiler gives now into the files.

use std::fs;

use crate::sandbox::Sandbox;

#[test]
fn each_file_gives_the_expected_ir_and_keeps_its_meaning() {
    let sandbox = Sandbox::new();
    let files: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    for path in &files {
        let (text, name) = (fs::read_to_string(path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let (input, rest) = text.split_once("# After ").unwrap();
        let (pass, expected) = rest.split_once(":\n").unwrap();
        let shown = sandbox.write(name, input).run(&format!("show {name} --after {pass} --validate")).exits(0).stdout;
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with("shader") && !line.starts_with("variable");
        let actual: String = shown.lines().filter(is_code).map(|line| format!("#| {line}\n")).collect();
        if std::env::var_os("BLESS").is_some() {
            fs::write(path, format!("{input}# After {pass}:\n{actual}")).unwrap();
        } else {
            assert_eq!(actual, expected, "{name}");
        }
    }
    assert!(
        sandbox.run("verify .").exits(0).stdout.ends_with(&format!("{} passed, 0 failed, 0 skipped\n", files.len()))
    );
}
