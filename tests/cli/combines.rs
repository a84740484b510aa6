//! Each AMD combine where it fires and where its guard stops it, on every generation. The cases are a text file.

use std::collections::BTreeSet;

use crate::amd::shader;
use crate::sandbox::Sandbox;

const GENERATIONS: [&str; 7] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100"];

struct Case {
    combine: &'static str,
    generations: &'static [&'static str],
    /// The files where it fires, and where it is stopped.
    files: [String; 2],
}

fn write_cases(sandbox: &Sandbox) -> Vec<Case> {
    let lines = include_str!("../combines/cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines: Vec<_> = lines.map(|line| line.trim().split_once(' ').unwrap()).collect();
    let case = |(index, lines): (usize, &[(&'static str, &'static str)])| {
        let combine = lines[0].0;
        let (first, last) = lines[0].1.split_once("..").unwrap();
        let [first, last] = [first, last].map(|name| GENERATIONS.iter().position(|&other| other == name).unwrap());
        let files = [lines[1], lines[2]].map(|(kind, code)| {
            let (stage, source) = match code {
                _ if code.contains("color") => ("frag", fragment_shader(code)),
                _ if code.contains(';') => ("comp", shader(code)),
                _ => ("comp", shader(&format!("results[i] = {code};"))),
            };
            let file = format!("{index}.{combine}.{kind}.{stage}");
            sandbox.write(&format!("in/{file}"), source);
            file
        });
        Case { combine, generations: &GENERATIONS[first..=last], files }
    };
    lines.chunks(3).enumerate().map(case).collect()
}

fn fragment_shader(statements: &str) -> String {
    format!(
        "#version 450
        layout(binding = 0) uniform sampler2D image;
        layout(location = 0) in vec2 u;
        layout(location = 0) out vec4 color;
        void main() {{ {statements} }}"
    )
}

/// Compiles for all generations, and gives each file, target and combine that fired.
fn firings(sandbox: &Sandbox, flags: &str) -> BTreeSet<[String; 3]> {
    sandbox.run(&format!("compile in --root in -o run --force -t {} {flags}", GENERATIONS.join(","))).exits(0);
    let rows = sandbox.table("run/rules").into_iter().filter(|row| row["rule"].starts_with("amd_"));
    rows.map(|row| ["file", "target", "rule"].map(|column| row[column].clone())).collect()
}

fn assert_verified(sandbox: &Sandbox, cases: &[Case], generation: &str, flags: &str) {
    let stdout = sandbox.run(&format!("verify in --effort 1 -t {generation} {flags}")).exits(0).stdout;
    assert!(stdout.ends_with(&format!("{} passed, 0 failed, 0 skipped\n", 2 * cases.len())), "{stdout}");
}

#[test]
fn each_combine_fires_just_where_it_may_and_keeps_the_meaning() {
    let sandbox = Sandbox::new();
    let cases = write_cases(&sandbox);
    let fired = firings(&sandbox, "");
    let mut wrong = String::new();
    for Case { combine, generations, files } in &cases {
        for (file, expected) in files.iter().zip([*generations, &[]]) {
            let has_fired = |generation: &&str| fired.contains(&[file, *generation, combine].map(String::from));
            let found: Vec<_> = GENERATIONS.into_iter().filter(has_fired).collect();
            if found != expected {
                wrong += &format!("{file} fires on {found:?}\n");
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    GENERATIONS.iter().for_each(|generation| assert_verified(&sandbox, &cases, generation, ""));
}

#[test]
fn each_documented_combine_has_a_case_and_can_be_disabled() {
    let sandbox = Sandbox::new();
    let cases = write_cases(&sandbox);
    let tested: BTreeSet<_> = cases.iter().map(|case| case.combine).collect();
    let names = |text: &'static str| -> BTreeSet<_> {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| word.starts_with("amd_"))
            .collect()
    };
    assert_eq!(tested, names(include_str!("../../src/back/amd/combine/names.rs")));
    assert_eq!(tested, names(include_str!("../../docs/amd-combines.md")));
    let disable = format!("--disable {}", Vec::from_iter(tested).join(","));
    assert_eq!(firings(&sandbox, &disable), BTreeSet::new());
    ["gfx600", "gfx1100"].iter().for_each(|generation| assert_verified(&sandbox, &cases, generation, &disable));
}
