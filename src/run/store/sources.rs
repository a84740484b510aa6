//! The rows of the table `sources`: which files each input was compiled from, and each file's text once.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::corpus::discover::Input;
use crate::corpus::load::source_of;
use crate::run::row::Outcome;

pub struct SourceRow<'a> {
    pub file: &'a str,
    pub source: String,
    pub text: Option<String>,
}

/// What has rows already. A checkpoint saves it.
#[derive(Default, Serialize, Deserialize)]
pub struct SourceLog {
    headers: BTreeSet<String>,
    /// The latest input's file, whose variants come together, and its sources.
    file: String,
    of_file: BTreeSet<String>,
    /// For each place where `#include` has looked, the name of the file if there is one.
    #[serde(skip)]
    names: FxHashMap<PathBuf, Option<String>>,
}

impl SourceLog {
    pub fn new_rows<'a>(&mut self, input: &'a Input, outcome: &mut Outcome) -> Vec<SourceRow<'a>> {
        let mut rows = Vec::new();
        if !input.format.has_text() && outcome.embedded.is_empty() {
            return rows;
        }
        let file = input.name.as_str();
        if self.file != file {
            self.file = file.to_owned();
            self.of_file.clear();
        }
        for (source, text) in outcome.embedded.drain(..) {
            if self.of_file.insert(source.clone()) {
                rows.push(SourceRow { file, source, text: Some(text) });
            }
        }
        if input.format.has_text() && self.of_file.insert(file.to_owned()) {
            rows.push(SourceRow { file, source: file.to_owned(), text: source_of(input, file) });
        }
        for path in &outcome.includes {
            let name = self.names.entry(path.clone()).or_insert_with(|| path.is_file().then(|| input.name_of(path))?);
            if let Some(source) = name.clone().filter(|name| self.of_file.insert(name.clone())) {
                let text = self.headers.insert(source.clone()).then(|| source_of(input, &source)).flatten();
                rows.push(SourceRow { file, source, text });
            }
        }
        rows
    }
}
