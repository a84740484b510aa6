//! Algebraic rules: their language, their sizes, and the simplifier that applies them. See `docs/rules.md`.
//!
//! Built-in rules and the user's take one path: [`syntax`] reads a line, [`sizes`] solves its bit
//! sizes once, and [`tree`] merges all patterns into one decision tree.
//!
//! [`check`] tests a rule: [`samples`] draws values, and [`trial`] and [`reals`] judge them. [`prove`] gives z3 the
//! questions that [`smt`] and [`smt_reals`] write.

mod check;
mod constants;
mod instance;
mod prove;
mod reals;
mod rewriter;
mod rewriting;
mod rule;
mod samples;
mod sizes;
mod smt;
mod smt_reals;
mod syntax;
mod tree;
mod trial;

use std::sync::{Arc, LazyLock, OnceLock};

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use rustc_hash::FxHashSet;

pub use prove::Verdict;
pub use rewriter::{Rewriter, Setting};
pub use rewriting::{Rewriting, RuleUse};
use rule::Fault;
pub use rule::{Phase, Rule, Traits};

macro_rules! library {
    ($($topic:literal),*) => { &[$((concat!($topic, ".rules"), include_str!(concat!("library/", $topic, ".rules")))),*] };
}

/// The name and text of each built-in file.
pub const LIBRARY: &[(&str, &str)] = library![
    "integer",
    "bitwise",
    "shift",
    "division",
    "compare",
    "boolean",
    "select",
    "float",
    "minmax",
    "conversion",
    "packing",
    "fusion",
    "lowering"
];

/// Rules, ready to match. Where several match, the first wins.
#[derive(Debug, Default)]
pub struct RuleSet {
    pub rules: Vec<Rule>,
    paths: Vec<tree::Path>,
    /// For the early, the main and the late phase, each made when it is first needed.
    trees: [OnceLock<tree::Tree>; 3],
}

impl RuleSet {
    pub fn built_in() -> Arc<RuleSet> {
        static SET: LazyLock<Arc<RuleSet>> = LazyLock::new(|| {
            Arc::new(RuleSet::parse(LIBRARY.iter().copied()).unwrap_or_else(|fault| panic!("{fault}")))
        });
        SET.clone()
    }

    /// The rules that run in a phase.
    #[inline]
    fn tree(&self, phase: Phase) -> &tree::Tree {
        let runs = |path: &tree::Path| match self.rules[path.rule as usize].phase {
            Phase::Main => phase != Phase::Early,
            Phase::Lowering => phase == Phase::Late,
            own => own == phase,
        };
        self.trees[phase as usize].get_or_init(|| tree::Tree::new(&self.paths, runs))
    }

    /// Reads files, given as name and text. The error is a diagnostic that points at the place.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<RuleSet, String> {
        let mut set = RuleSet::default();
        let mut names = FxHashSet::default();
        for (file, text) in files {
            let text = text.trim_start_matches('\u{feff}');
            let mut start = 0;
            for (number, line) in (1..).zip(text.split_inclusive('\n')) {
                let read = syntax::parse(line, file, number).and_then(|rule| {
                    let Some(mut rule) = rule else { return Ok(()) };
                    if !names.insert(rule.name.clone()) {
                        return Err(Fault {
                            span: 0..rule.name.len(),
                            message: "another rule has this name".to_owned(),
                        });
                    }
                    sizes::solve(&mut rule)?;
                    rule.conditions.sort_by_key(|condition| !condition.predicate.is_about_cost());
                    tree::add_paths(&mut set.paths, set.rules.len() as u32, &rule)?;
                    set.rules.push(rule);
                    Ok(())
                });
                read.map_err(|fault| render(file, text, start, fault))?;
                start += line.len();
            }
        }
        Ok(set)
    }
}

fn render(file: &str, text: &str, line_start: usize, fault: Fault) -> String {
    let label = Label::primary((), line_start + fault.span.start..line_start + fault.span.end);
    let diagnostic = Diagnostic::error().with_message(&fault.message).with_label(label);
    term::emit_into_string(&term::Config::default(), &SimpleFile::new(file, text), &diagnostic).unwrap_or(fault.message)
}

#[cfg(test)]
mod tests;
