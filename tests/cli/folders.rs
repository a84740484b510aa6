//! The folders of `src` import only from those before them, and the parts of each form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The folders of one level know nothing of each other.
const LEVELS: &[&[&str]] = &[
    &["support"],
    &["ir"],
    &["analysis"],
    &["rules"],
    &["opt"],
    &["front", "back"],
    &["pipeline", "driver"],
    &["corpus"],
    &["run"],
    &["check", "report"],
    &["cli"],
    &["api"],
];

/// The part of a folder that is its `mod.rs`.
const OWN: &str = "mod";

type ModulePath = Vec<String>;

struct File {
    path: PathBuf,
    module: ModulePath,
    /// Without comments and tests.
    code: String,
}

fn files_under(folder: &Path, module: &[String], found: &mut Vec<File>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = Vec::from_iter(module.iter().cloned().chain([name.clone()]).filter(|name| name != OWN));
        if name == "tests" {
            continue;
        } else if path.is_dir() {
            files_under(&path, &module, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
            found.push(File { path, module, code });
        }
    }
}

/// Reads `a::{b, c::d}` from the start of `text`, and gives `a::b` and `a::c::d`.
fn expand(text: &mut &str) -> Vec<ModulePath> {
    *text = text.trim_start();
    if let Some(rest) = text.strip_prefix('{') {
        *text = rest;
        let mut paths = Vec::new();
        while !text.trim_start().starts_with('}') {
            paths.extend(expand(text));
            // That passes over `as name` too.
            *text = text[text.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        *text = &text.trim_start()[1..];
        return paths;
    }
    let (name, rest) = text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap());
    *text = rest.strip_prefix("::").unwrap_or(rest);
    let tails = if rest.starts_with("::") { expand(text) } else { vec![Vec::new()] };
    tails.into_iter().map(|tail| [name.to_owned()].into_iter().chain(tail).collect()).collect()
}

/// Each path from the crate's root that a file names. Those from `mod.rs` into its own folder count too, but for what
/// it only hands on.
fn imports(file: &File) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    let own_parts = file.code.lines().filter_map(|line| line.split("mod ").nth(1)?.strip_suffix(';'));
    for start in ["crate", "super"].into_iter().chain(own_parts) {
        for (at, _) in file.code.match_indices(&format!("{start}::")) {
            let before = file.code[..at].trim_end_matches("self::");
            let is_handed_on = ["pub use ", "pub(crate) use "].iter().any(|words| before.ends_with(words));
            if before.ends_with([':', '_'])
                || before.ends_with(char::is_alphanumeric)
                || is_handed_on && start != "crate"
            {
                continue;
            }
            for path in expand(&mut &file.code[at..]) {
                let mut absolute = file.module.clone();
                for name in path {
                    match &name[..] {
                        "crate" => absolute.clear(),
                        "super" => _ = absolute.pop(),
                        _ => absolute.push(name),
                    }
                }
                paths.push(absolute);
            }
        }
    }
    paths
}

/// The part of a folder that a name stands for, or that `mod.rs` hands it on from.
fn part_with(name: &str, folder: &str, files: &[File]) -> String {
    let inside = || files.iter().filter(|file| file.module[0] == folder && file.module.len() > 1);
    if inside().any(|file| file.module[1] == name) {
        return name.to_owned();
    }
    let own = &files.iter().find(|file| file.module == [folder]).unwrap().code;
    let handed_on = own.match_indices(" use ").flat_map(|(at, _)| expand(&mut &own[at + " use ".len()..]));
    for path in handed_on.map(|path| Vec::from_iter(path.into_iter().filter(|name| name != "self"))) {
        let defines =
            |file: &File| ["struct", "enum"].iter().any(|kind| file.code.contains(&format!("{kind} {name} ")));
        let is_glob = path.last().is_some_and(String::is_empty);
        if path.last().is_some_and(|last| last == name)
            || is_glob && inside().any(|file| file.module[1] == path[0] && defines(file))
        {
            return path[0].clone();
        }
    }
    OWN.to_owned()
}

type Edge = (String, String);

fn leads_to(edges: &BTreeSet<Edge>, start: &str, goal: &str) -> bool {
    let mut reached = BTreeSet::from([start]);
    loop {
        let count = reached.len();
        let next = Vec::from_iter(edges.iter().filter(|(from, _)| reached.contains(&from[..])).map(|(_, to)| &to[..]));
        reached.extend(next);
        if reached.len() == count {
            return reached.contains(goal);
        }
    }
}

fn faults(source: &Path) -> Vec<String> {
    let mut files = Vec::new();
    files_under(source, &[], &mut files);
    files.retain(|file| !["lib", "main"].contains(&&file.module[0][..]));
    let level = |folder: &str| LEVELS.iter().position(|level| level.contains(&folder));
    let mut faults = Vec::new();
    let mut edges = BTreeMap::<_, BTreeSet<_>>::new();
    for file in &files {
        let folder = &file.module[0];
        assert!(level(folder).is_some(), "{} is in no folder of the list", file.path.display());
        for path in imports(file) {
            if path[0] != *folder && level(&path[0]).is_none_or(|other| Some(other) >= level(folder)) {
                faults.push(format!("{} imports {}", file.module.join("/"), path.join("::")));
            } else if let (true, Some(name)) = (path[0] == *folder, path.get(1)) {
                let from = file.module.get(1).map_or(OWN, String::as_str).to_owned();
                let to = part_with(name, folder, &files);
                edges.entry(folder).or_default().extend((from != to).then_some((from, to)));
            }
        }
    }
    for (folder, edges) in edges {
        let cyclic = edges.iter().filter(|(from, to)| leads_to(&edges, to, from));
        faults.extend(cyclic.map(|(from, to)| format!("a cycle in {folder}: {from} imports {to}")));
    }
    faults
}

#[test]
fn imports_follow_the_order_of_the_folders() {
    let faults = faults(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn an_import_against_the_order_and_a_cycle_are_found() {
    let sandbox = crate::sandbox::Sandbox::new();
    sandbox
        .write("src/ir/mod.rs", "mod a;\nmod b;\nmod c;\npub use a::{First, Second};\n")
        .write("src/ir/a.rs", "use super::{b::Third, c};\n")
        .write("src/ir/b.rs", "fn f() { crate::ir::Second::new(); }\n")
        .write("src/ir/c.rs", "use crate::{opt::Plan, support};\n")
        .write("src/front/mod.rs", "use crate::back::Target;\n");
    let mut faults = faults(&sandbox.path("src"));
    faults.sort();
    let expected = [
        "a cycle in ir: a imports b",
        "a cycle in ir: b imports a",
        "front imports back::Target",
        "ir/c imports opt::Plan",
    ];
    assert_eq!(faults, expected);
}
