//! One offline page about any number of runs.
//!
//! The page compares whichever two runs its reader picks, so it gets every run's figures and does that work itself.
//! They come as compressed columns, which it unpacks when it needs them: JSON for 200,000 shaders would take longer to
//! parse than a reader waits. What needs their large tables is summed up here.

mod assembly;
mod compiler;
mod encoding;
mod history;
mod roster;

use std::fmt::Write;

use anyhow::{Result, ensure};
use base64::Engine;
use rayon::prelude::*;
use serde_json::json;

use super::compare::differing_options;
use super::input::Side;
use history::History;

/// The fastest level that still finds the runs of zeros in a run's differences.
const COMPRESSION: u8 = 1;

/// `build.rs` takes it out of its crate.
const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.min.js"));

pub struct Page {
    pub html: String,
    pub shaders: usize,
    pub warnings: Vec<String>,
}

/// Bytes for the page, under the name by which it asks for them.
struct Blob(String, Vec<u8>);

impl Blob {
    fn of_words(name: String, words: &[u32]) -> Self {
        Self(name, bytemuck::cast_slice(words).to_vec())
    }

    fn html(&self) -> String {
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&self.1, COMPRESSION);
        let text = base64::engine::general_purpose::STANDARD.encode(packed);
        format!("<script type=\"text/plain\" id=\"blob-{}\">{text}</script>\n", self.0)
    }
}

pub fn build(sides: &[Side], assembly_limit: u64) -> Result<Page> {
    let last = sides.last().expect("the command takes at least one");
    for side in sides {
        let advice = "`report` compares two kinds of input, and a dashboard takes one";
        ensure!(side.is_same_kind(last), "{} and {} are not of one kind; {advice}", side.name, last.name);
    }
    let history = History::new(sides);
    ensure!(!history.keys.is_empty(), "{} has no rows to show", last.name);
    let mut warnings: Vec<String> = sides.windows(2).flat_map(|pair| differing_options(&pair[0], &pair[1])).collect();
    warnings.extend(history.check()?);

    let (activity, listings) =
        rayon::join(|| compiler::gather(&history), || assembly::gather(&history, assembly_limit));
    let activity = activity?;
    let listings = listings?;
    if listings.is_cut {
        warnings.push("some shaders' assembly is left out; --assembly-limit lets more in".to_owned());
    }
    let run = |side: &Side| {
        let manifest = side.run().map(|run| &run.manifest);
        json!({
            "name": side.name,
            "time": manifest.map(|manifest| manifest.finished_unix_time),
            "options": manifest.map(|manifest| &manifest.options),
            "scaling": manifest.and_then(|manifest| Some(&manifest.bench.as_ref()?.scaling)),
        })
    };
    let (mut data, blobs) = history.describe();
    data["runs"] = sides.iter().map(run).collect();
    data["compiler"] = activity.totals;
    data["assemblyIsCut"] = listings.is_cut.into();

    let blobs: Vec<Blob> = blobs.into_iter().chain(activity.blobs).chain(listings.blobs).collect();
    let mut body = include_str!("page.html").to_owned();
    // Inside a script, `</script>` and `<!--` still mean something.
    writeln!(
        body,
        "<script type=\"application/json\" id=\"data\">{}</script>",
        data.to_string().replace('<', "\\u003c")
    )?;
    body.extend(blobs.par_iter().map(Blob::html).collect::<Vec<_>>());
    // The figures and the table need not wait for megabytes of JavaScript, so `plot.js` starts it after them.
    writeln!(body, "<script type=\"text/plain\" id=\"plotly\">{PLOTLY}</script>")?;
    let scripts = [
        include_str!("data.js"),
        include_str!("overview.js"),
        include_str!("plot.js"),
        include_str!("charts.js"),
        include_str!("speed.js"),
        include_str!("trends.js"),
        include_str!("filter.js"),
        include_str!("table.js"),
        include_str!("shader.js"),
        include_str!("address.js"),
        include_str!("main.js"),
    ];
    let html =
        crate::support::html::page(&format!("{} · Shadermill", last.name), include_str!("page.css"), &body, &scripts);
    Ok(Page { html, shaders: history.keys.len(), warnings })
}
