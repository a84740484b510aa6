//! Reads a source and its headers without a preprocessor, for what its name does not tell: its stage, and whether it
//! is a shader at all.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::recipe::parse_stage;
use crate::front::glsl::{self, ShaderKind};
use crate::front::read_source;

#[derive(Default)]
pub struct Skimmed {
    /// What glslc's `#pragma shader_stage(NAME)` gives.
    pub kind: Option<ShaderKind>,
    /// False only for a file that is surely a header. A shader that is taken for one would be lost without a row.
    pub may_have_entry: bool,
    /// Whether it has Slang's `[shader("compute")]`, or `[numthreads]`.
    pub has_shader_attribute: bool,
    has_workgroup: bool,
}

impl Skimmed {
    pub fn may_be_slang_shader(&self) -> bool {
        self.may_have_entry || self.has_shader_attribute || self.has_workgroup
    }
}

/// Follows every `#include`, under whatever condition it stands.
pub fn skim(path: &Path, entry: &str, include_paths: &[PathBuf]) -> Skimmed {
    let mut skimmed = Skimmed::default();
    let mut waiting = vec![path.to_owned()];
    let mut seen = HashSet::new();
    while let Some(file) = waiting.pop() {
        if !seen.insert(fs::canonicalize(&file).ok()) {
            continue;
        }
        let Some(bytes) = read_source(&file) else {
            skimmed.may_have_entry = true;
            continue;
        };
        let text = glsl::decode(&bytes);
        let code = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap_or(line)));
        skimmed.may_have_entry |= mentions_function(&code.join("\n"), entry);
        for line in code {
            skimmed.has_shader_attribute |= line.contains("[shader(");
            skimmed.has_workgroup |= line.contains("[numthreads");
            if let Some(pragma) = directive(line, "pragma") {
                skimmed.kind = skimmed.kind.or_else(|| kind_by_pragma(pragma));
            } else if let Some(definition) = directive(line, "define") {
                // A header's function may get its name from a macro.
                skimmed.may_have_entry |= definition.split(|letter| !is_letter(letter)).any(|word| word == entry);
            } else if let Some(asked) = directive(line, "include") {
                match find_header(asked, &file, include_paths) {
                    Some(header) => waiting.push(header),
                    None => skimmed.may_have_entry = true,
                }
            }
        }
    }
    skimmed
}

/// What follows `#name` on a line.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)?.trim())
}

fn find_header(asked: &str, includer: &Path, include_paths: &[PathBuf]) -> Option<PathBuf> {
    let name = asked.split(['"', '<', '>']).nth(1)?.replace('\\', "/");
    let beside = includer.parent().filter(|_| asked.starts_with('"'));
    let folders = beside.into_iter().chain(include_paths.iter().map(PathBuf::as_path));
    folders.map(|folder| folder.join(&name)).find(|path| path.is_file())
}

pub fn kind_named(stage: &str) -> Option<ShaderKind> {
    ShaderKind::ALL.into_iter().find(|kind| kind.name() == stage)
}

fn kind_by_pragma(pragma: &str) -> Option<ShaderKind> {
    match pragma.strip_prefix("shader_stage")?.split(['(', ')']).nth(1)?.trim() {
        "tesscontrol" => Some(ShaderKind::TessellationControl),
        "tesseval" => Some(ShaderKind::TessellationEvaluation),
        name => kind_named(parse_stage(name).ok()?.name()),
    }
}

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether a name stands before a parenthesis, or is a macro's argument as in `ENTRY(main)`.
fn mentions_function(code: &str, name: &str) -> bool {
    code.match_indices(name).any(|(at, _)| {
        let before = &code[..at];
        let after = code[at + name.len()..].trim_start();
        let is_argument = before.trim_end().ends_with(['(', ',']) && after.starts_with([')', ',']);
        is_argument || !before.ends_with(is_letter) && after.starts_with('(')
    })
}
