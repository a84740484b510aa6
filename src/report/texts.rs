//! The source texts that a run has kept, for some of its inputs.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::Array;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cells::text_column;
use super::run::Run;
use crate::run::stats::SOURCES;

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: Arc<str>,
}

/// The sources of each of `files`. A run that has kept none gives none.
pub fn read<'a>(run: &Run, files: &FxHashSet<&'a str>) -> Result<FxHashMap<&'a str, Vec<Source>>> {
    let each_row = |visit: &mut dyn FnMut(&str, &str, Option<&str>)| {
        if !run.has_table(SOURCES.name) {
            return Ok(());
        }
        run.read(SOURCES.name, &|_| true, &mut |batch| {
            let files = text_column(batch, "file")?;
            let names = text_column(batch, "source")?;
            let texts = text_column(batch, "text")?;
            for row in 0..batch.num_rows() {
                visit(files.value(row), names.value(row), texts.is_valid(row).then(|| texts.value(row)));
            }
            Ok(())
        })
    };
    let mut rows = Vec::new();
    let mut headers: FxHashMap<String, Option<Arc<str>>> = FxHashMap::default();
    each_row(&mut |file, name, text| {
        if let Some(&file) = files.get(file) {
            rows.push((file, name.to_owned(), text.map(Arc::from)));
            headers.extend(text.is_none().then(|| (name.to_owned(), None)));
        }
    })?;
    // A header's text is in the row of the first input that included it.
    if !headers.is_empty() {
        each_row(&mut |_, name, text| {
            if let Some(kept @ None) = headers.get_mut(name) {
                *kept = text.map(Arc::from);
            }
        })?;
    }
    let mut sources: FxHashMap<&str, Vec<Source>> = FxHashMap::default();
    for (file, name, own) in rows {
        let Some(text) = own.or_else(|| headers.get(&name)?.clone()) else { continue };
        let known = sources.entry(file).or_default();
        // Each shard has rows for the variants that it has compiled.
        if known.iter().all(|source| source.name != name) {
            known.push(Source { name, text });
        }
    }
    Ok(sources)
}
