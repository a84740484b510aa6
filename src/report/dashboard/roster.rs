//! One list of the shaders of all runs, in which a shader keeps its place when it gets another name.

use rustc_hash::FxHashMap;

use crate::report::input::{Origin, Side};
use crate::report::key::Key;
use crate::report::pairs::Pairs;
use crate::report::selection::Selection;

pub struct Roster<'a> {
    /// Each shader's latest name.
    pub keys: Vec<&'a Key>,
    numbers: FxHashMap<[&'a str; 6], u32>,
    /// An archive's path differs from machine to machine, and a pipeline's hash does not.
    by_pipeline: bool,
}

impl<'a> Roster<'a> {
    /// For sides of this one's kind.
    pub fn new(side: &Side) -> Self {
        Self { keys: Vec::new(), numbers: FxHashMap::default(), by_pipeline: matches!(side.source, Origin::Fossilize) }
    }

    fn identity(&self, key: &'a Key) -> [&'a str; 6] {
        let file = if self.by_pipeline { "" } else { &key.file };
        [file, &key.variant, &key.entry, &key.stage, &key.target, &key.item]
    }

    pub fn number(&mut self, key: &'a Key) -> u32 {
        *self.numbers.entry(self.identity(key)).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u32 - 1
        })
    }

    /// Gives the shaders of `earlier`, which have their numbers, the names that they have in `later`.
    pub fn follow_renames(&mut self, earlier: &'a Side, later: &'a Side) {
        if later.run().is_none() || later.keys.iter().all(|key| self.numbers.contains_key(&self.identity(key))) {
            return;
        }
        for target in later.targets() {
            let pairs = Pairs::new(Selection { side: earlier, target }, Selection { side: later, target }, None, false);
            for renamed in pairs.unmatched.renamed {
                if let Some(number) = self.numbers.remove(&self.identity(renamed.before)) {
                    self.numbers.insert(self.identity(renamed.after), number);
                    self.keys[number as usize] = renamed.after;
                }
            }
        }
    }
}
