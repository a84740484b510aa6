//! The files that another compiler has read, from the rule for make that it writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What follows the target. A backslash escapes a space or the end of a line.
pub fn parse(rule: &str) -> Vec<PathBuf> {
    let (_, files) = rule.split_once(": ").unwrap_or_default();
    let files = files.replace("\\\n", " ").replace("\\ ", "\0");
    let unescaped = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("\\:", ":").replace("$$", "$");
    files.split_whitespace().map(|word| unescaped(word).into()).collect()
}

/// Those files, and the places where a new one could take the place of one of them.
pub fn with_rivals(read: &[PathBuf], include_paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let beside = read.iter().filter_map(|path| path.parent());
    let folders: BTreeSet<&Path> = beside.chain(include_paths.iter().map(PathBuf::as_path)).collect();
    let names = folders.iter().flat_map(|folder| read.iter().filter_map(move |path| path.strip_prefix(folder).ok()));
    let rivals = names.flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    rivals.chain(read.iter().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_have_spaces_and_lines_may_go_on() {
        assert_eq!(parse("out.spv: /a/n\\ x.slang \\\n /a/b.h\n"), ["/a/n x.slang", "/a/b.h"].map(PathBuf::from));
    }
}
