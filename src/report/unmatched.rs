//! Accounts for every shader that does not compile under one name on both sides.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::input::{Failure, Failures, INPUT_HASH, Side};
use super::key::Key;
use super::renames::{self, Candidates, Loose, Rename};
use super::selection::{Naming, Selection};

#[derive(Serialize)]
pub struct Lost<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub reason: Option<&'a str>,
    /// It is no longer among the inputs, which is no fault of the compiler's.
    pub removed: bool,
}

/// A shader that compiles on both sides under two names.
#[derive(Serialize)]
pub struct Renamed<'a> {
    pub before: &'a Key,
    pub after: &'a Key,
    #[serde(skip)]
    pub before_row: usize,
    #[serde(skip)]
    pub after_row: usize,
}

#[derive(Default)]
pub struct Unmatched<'a> {
    /// In the order of their rows in the earlier side.
    pub renamed: Vec<Renamed<'a>>,
    pub lost: Vec<Lost<'a>>,
    pub gained: Vec<&'a Key>,
    /// Those that fail, and are new or were only unsupported before.
    pub new_failures: Vec<&'a Failure>,
    /// Those that fail on both sides.
    pub still_failing: Vec<&'a Failure>,
    /// Shaders of a full baseline that a rerun of some left out.
    pub not_rerun: usize,
}

/// What one side has that the join by name has left over.
pub struct Leftovers<'a> {
    pub selection: Selection<'a>,
    pub rows: Vec<usize>,
    /// All of the selection's.
    pub failures: Vec<&'a Failure>,
}

impl<'a> Leftovers<'a> {
    fn key(&self, row: usize) -> &'a Key {
        &self.selection.side.keys[row]
    }

    /// The rows, and then the failures.
    fn candidates(&self, other: Selection<'a>) -> Candidates<'a> {
        let side = self.selection.side;
        let hashes = side.values.hashes(INPUT_HASH);
        let compiled = |&row: &usize| Loose { key: self.key(row), content: hashes.get(row).and_then(Option::as_deref) };
        let failed = |failure: &&'a Failure| Loose { key: &failure.key, content: failure.input_hash.as_deref() };
        let shaders = Vec::from_iter(self.rows.iter().map(compiled).chain(self.failures.iter().map(failed)));
        let files = FxHashSet::from_iter(shaders.iter().map(|shader| shader.key.file.as_str()));
        let others = other.side.keys.iter().chain(other.side.failures.iter().map(|failure| &failure.key));
        let staying = others.map(|key| key.file.as_str()).filter(|file| files.contains(file)).collect();
        Candidates { shaders, staying }
    }

    /// The row or the failure at a place among the candidates.
    fn at(&self, place: usize) -> Result<usize, &'a Failure> {
        self.rows.get(place).copied().ok_or_else(|| self.failures[place - self.rows.len()])
    }

    fn remove(&mut self, places: FxHashSet<usize>) {
        let mut is_kept = (0..).map(|place| !places.contains(&place));
        self.rows.retain(|_| is_kept.next() == Some(true));
        self.failures.retain(|_| is_kept.next() == Some(true));
    }
}

impl<'a> Unmatched<'a> {
    /// With `partial`, a shader that the later side does not mention was not rerun. A run says that itself.
    pub fn new(mut old: Leftovers<'a>, mut new: Leftovers<'a>, naming: Naming, partial: bool) -> Self {
        let mut unmatched = Self::default();
        unmatched.explain_losses(&mut old, &mut new, naming);
        unmatched.drop_known_failures(&mut old, &mut new, naming);
        if naming == Naming::Whole {
            unmatched.follow_renames(&mut old, &mut new);
        }
        let run = new.selection.side.run().filter(|_| naming != Naming::PipelineAndStage);
        for shader in old.rows.iter().map(|&row| old.key(row)) {
            if !partial && run.is_none_or(|run| run.covers(&shader.file)) {
                unmatched.lost.push(Lost { shader, reason: None, removed: run.is_some() });
            } else {
                unmatched.not_rerun += 1;
            }
        }
        unmatched.gained.extend(new.rows.iter().map(|&row| new.key(row)));
        unmatched.new_failures.append(&mut new.failures);

        unmatched.renamed.sort_unstable_by_key(|renamed| renamed.before_row);
        unmatched.lost.sort_unstable_by_key(|lost| lost.shader);
        unmatched.gained.sort_unstable();
        unmatched.new_failures.sort_unstable_by_key(|failure| &failure.key);
        unmatched
    }

    /// How many shaders have no figures on one of the sides.
    pub fn count(&self) -> usize {
        self.lost.len() + self.gained.len() + self.new_failures.len() + self.still_failing.len() + self.not_rerun
    }

    /// Takes out the shaders that now fail, and their failures.
    fn explain_losses(&mut self, old: &mut Leftovers<'a>, new: &mut Leftovers<'a>, naming: Naming) {
        let Selection { side, target } = new.selection;
        let failures = Failures::new(&side.failures, |key| naming.owner(key));
        let mut told = FxHashSet::default();
        old.rows.retain(|&row| {
            let shader = &old.selection.side.keys[row];
            let explain = |name| failures.explain(name, shader, target);
            let Some(failure) = explain(naming.owner(shader)).or_else(|| explain(&shader.file)) else { return true };
            self.lost.push(Lost { shader, reason: Some(&failure.reason), removed: false });
            told.insert(&failure.key);
            false
        });
        new.failures.retain(|failure| !told.contains(&failure.key));
    }

    /// Takes out the failures that both sides have under one name.
    fn drop_known_failures(&mut self, old: &mut Leftovers<'a>, new: &mut Leftovers<'a>, naming: Naming) {
        let mut by_name: FxHashMap<&str, Vec<&Failure>> = FxHashMap::default();
        for &failure in &old.failures {
            by_name.entry(naming.owner(&failure.key)).or_default().push(failure);
        }
        let mut known = FxHashSet::default();
        for failure in std::mem::take(&mut new.failures) {
            let mut earlier = by_name.get(naming.owner(&failure.key)).into_iter().flatten();
            match earlier.find(|earlier| is_same_shader(&earlier.key, &failure.key, naming)) {
                Some(earlier) => {
                    known.insert(&earlier.key);
                    self.add_failing_twice(earlier, failure, naming);
                }
                None => new.failures.push(failure),
            }
        }
        old.failures.retain(|failure| !known.contains(&failure.key));
    }

    /// A syntax error in a shader that was only unsupported is a new fault. Two tools' statuses do not compare.
    fn add_failing_twice(&mut self, earlier: &Failure, later: &'a Failure, naming: Naming) {
        if naming == Naming::Whole && later.is_invalid() && !earlier.is_invalid() {
            self.new_failures.push(later);
        } else {
            self.still_failing.push(later);
        }
    }

    /// Takes out the shaders that have another name now.
    fn follow_renames(&mut self, old: &mut Leftovers<'a>, new: &mut Leftovers<'a>) {
        if [&*old, &*new].iter().any(|side| side.rows.is_empty() && side.failures.is_empty()) {
            return;
        }
        let covers = |side: &Side, file: &str| side.run().is_some_and(|run| run.covers(file));
        // A rerun of the new `b/blur.frag` alone does not say that `a/blur.frag` is gone.
        let may_share_name = |old_file: &str, new_file: &str| {
            covers(new.selection.side, old_file) || !covers(old.selection.side, new_file)
        };
        let renames = renames::find(&old.candidates(new.selection), &new.candidates(old.selection), may_share_name);
        for rename in &renames {
            match (old.at(rename.old), new.at(rename.new)) {
                (Ok(before_row), Ok(after_row)) => self.renamed.push(Renamed {
                    before: old.key(before_row),
                    after: new.key(after_row),
                    before_row,
                    after_row,
                }),
                (Ok(_), Err(failure)) => {
                    self.lost.push(Lost { shader: &failure.key, reason: Some(&failure.reason), removed: false });
                }
                (Err(_), Ok(row)) => self.gained.push(new.key(row)),
                (Err(earlier), Err(later)) => self.add_failing_twice(earlier, later, Naming::Whole),
            }
        }
        old.remove(renames.iter().map(|&Rename { old, .. }| old).collect());
        new.remove(renames.iter().map(|&Rename { new, .. }| new).collect());
    }
}

/// Of two failures of one file. Between runs an empty variant is a name like any other, unless a whole file failed.
fn is_same_shader(one: &Key, other: &Key, naming: Naming) -> bool {
    let is_whole_file = one.stage.is_empty() || other.stage.is_empty();
    one.may_be(other) && (naming != Naming::Whole || is_whole_file || one.variant == other.variant)
}
