//! Reads glslang's log.

use super::overflow::TOO_LONG;
use super::tokens::PREFIX;
use crate::support::error::Error;

/// A shader that has more has one cause for most of them.
const MAX_WARNINGS: usize = 20;

/// Warnings that the user can do nothing about, and that would bury the others. The first three come from the way in
/// which we call glslang. The last is about what only Direct3D reads.
const IDLE_WARNINGS: [&str; 4] = [
    "all default precisions are highp",
    "is not yet complete",
    "ignoring layout qualifier for uniform",
    "'RootSignature'",
];

/// The messages that start with `label`, each on one line and with its place.
fn messages<'a>(log: &'a str, label: &'a str, file: &'a str) -> impl Iterator<Item = String> + 'a {
    let mut lines = log.lines();
    std::iter::from_fn(move || {
        let mut message = lines.find_map(|line| line.strip_prefix(label))?.trim().to_owned();
        if message.ends_with(':') {
            // The linker names the culprit on the next line.
            message = format!("{message} {}", lines.next().unwrap_or_default().trim());
        }
        let message = message.replace(PREFIX, "").replace(" '' : ", " ").replace("' : ", "': ").replace("  ", " ");
        Some(if has_place(&message) { message } else { format!("{file}: {message}") })
    })
}

/// Whether it starts with a file and a line. Where glslang knows no file, it gives a number.
fn has_place(message: &str) -> bool {
    let place = message.split(": ").next().and_then(|place| place.rsplit_once(':'));
    place.is_some_and(|(file, line)| line.parse::<u32>().is_ok() && file.parse::<i32>().is_err())
}

/// The first error. The later ones mostly follow from it.
pub fn diagnosis(log: &str, file: &str) -> Error {
    let Some(message) = messages(log, "ERROR: ", file).next() else {
        return Error::internal(format!("{file}: glslang failed without an error"));
    };
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if says(&["extension not supported", "generating SPIR-V", "not supported by glslang", "targeted SPIR-V version"]) {
        Error::unsupported(message)
    } else if says(&["includes nest over", "includes number over", TOO_LONG]) {
        Error::limit(message.replace("'#error': ", ""))
    } else if message.ends_with("memory exhausted") {
        // That is how its parser says that its stack is full.
        Error::limit(message.replace("memory exhausted", "it nests too deep for glslang"))
    } else {
        Error::invalid(message)
    }
}

/// Each warning once, although the preprocessor and the parser may both give it.
pub fn warnings(log: &str, file: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    for message in messages(log, "WARNING: ", file) {
        let is_idle = IDLE_WARNINGS.iter().any(|phrase| message.contains(phrase));
        if !is_idle && !warnings.contains(&message) && warnings.len() < MAX_WARNINGS {
            warnings.push(message);
        }
    }
    warnings
}
