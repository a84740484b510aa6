//! One shader's code in two runs, as a unified diff that ignores renumbering.

use std::fmt::Write;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use similar::DiffTag;

use super::input::Side;
use super::key::Key;
use super::pairs::Pairs;
use super::revision::align;
use crate::support::printable;

/// The numbers of registers, values, labels and source lines, which one more instruction can shift throughout.
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(%[vs]?|\b[vs]\[?|\bL|\.L[A-Za-z_]*|\bBB|@|\b(?:line|source)=|^; [^:]*:)[0-9]+(?:[:_][0-9]+)?";
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct Settings {
    pub targets: Vec<String>,
    pub ir: bool,
    /// Whether other numbers are a difference.
    pub exact: bool,
    /// The equal lines on either side of a change.
    pub context: usize,
}

/// A text for each shader of both runs that is `wanted`.
pub fn diffs(sides: [&Side; 2], wanted: &dyn Fn(&Key) -> bool, settings: &Settings) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for [before, after] in super::targets::choose(sides[0], sides[1], &settings.targets, &mut Vec::new())? {
        let pairs = Pairs::new(before, after, None, false);
        for pair in
            pairs.shared.iter().filter(|pair| wanted(pairs.key(pair.before)) || wanted(&sides[0].keys[pair.before]))
        {
            let old = Listing::read(sides[0], pair.before, settings.ir)?;
            let new = Listing::read(sides[1], pair.after, settings.ir)?;
            texts.push(unified(&old, &new, settings)?);
        }
    }
    if let Some(failure) = sides.iter().flat_map(|side| &side.failures).find(|failure| wanted(&failure.key)) {
        ensure!(!texts.is_empty(), "{} does not compile in both runs: {}", failure.key, failure.reason);
    }
    Ok(texts)
}

struct Listing {
    title: String,
    lines: Vec<String>,
}

impl Listing {
    fn read(side: &Side, row: usize, ir: bool) -> Result<Self> {
        let run = side.run().with_context(|| format!("{} is not a run, so it has no code", side.name))?;
        let key = &side.written_keys()[row];
        let form = if ir { "ir" } else { "asm" };
        let text = run.listing(key, ir)?;
        let text =
            text.with_context(|| format!("{} lacks the code of {key}; compile it with --emit {form}", side.name))?;
        Ok(Self {
            title: format!("{}: {key}, for {}", side.name, printable(&key.target)),
            lines: text.lines().map(|line| printable(&line.replace('\t', "    "))).collect(),
        })
    }
}

fn unified(old: &Listing, new: &Listing, settings: &Settings) -> Result<String> {
    let shapes = |listing: &Listing| {
        let shape =
            |line: &String| if settings.exact { line.clone() } else { NUMBERS.replace_all(line, "$1").into_owned() };
        Vec::from_iter(listing.lines.iter().map(shape))
    };
    let steps = align(&shapes(old), &shapes(new));
    let mut text = format!("--- {}\n+++ {}\n", old.title, new.title);
    if old.lines == new.lines {
        return Ok(text + "The code is the same.\n");
    } else if steps.iter().all(|step| step.tag() == DiffTag::Equal) {
        return Ok(text + "The code differs only in its numbering, which --exact shows.\n");
    }
    for group in similar::group_diff_ops(steps, settings.context) {
        let [removed, added] = [0, 1].map(|side| {
            let ranges = Vec::from_iter(group.iter().map(|step| [step.old_range(), step.new_range()][side].clone()));
            format!("{},{}", ranges[0].start + 1, ranges.iter().map(ExactSizeIterator::len).sum::<usize>())
        });
        writeln!(text, "@@ -{removed} +{added} @@")?;
        for step in group {
            let is_equal = step.tag() == DiffTag::Equal;
            if !is_equal {
                old.lines[step.old_range()].iter().try_for_each(|line| writeln!(text, "-{line}"))?;
            }
            let sign = if is_equal { ' ' } else { '+' };
            new.lines[step.new_range()].iter().try_for_each(|line| writeln!(text, "{sign}{line}"))?;
        }
    }
    Ok(text)
}
