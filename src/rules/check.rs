//! Tests a rule on values: all of them where they are few, and else those that `samples` draws, at every size.

use super::instance::Instance;
use super::rule::{Rule, Term};
use super::samples::Samples;
use super::trial::Trial;
use crate::ir::{Flags, Properties, Type};

/// Variables with no more bits than this in all are tried with every value.
const MAX_EXHAUSTIVE_BITS: u32 = 16;
/// Beyond the planned ones, cases are drawn until this many have met the conditions, or the second number have been drawn.
const WANTED_CASES: usize = 3000;
const MAX_DRAWS: usize = 12_000;

impl Rule {
    /// Whether its two sides may round differently, and so need only be equal as real numbers.
    pub fn is_approximate(&self) -> bool {
        self.permissions.intersects(Flags::CONTRACT | Flags::REASSOCIATE) && self.has_floats()
    }

    pub fn has_floats(&self) -> bool {
        self.nodes.iter().any(
            |node| matches!(node.term, Term::Op(op) if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT)),
        )
    }

    /// Gives the number of cases that met the conditions, or one where the rule is false.
    pub fn check(&self) -> Result<u64, String> {
        self.instances().map(|instance| instance.check()).sum()
    }
}

impl Instance<'_> {
    fn check(&self) -> Result<u64, String> {
        let bits: u32 = self.variables.iter().map(|&id| u32::from(self.sizes[id])).sum();
        if bits <= MAX_EXHAUSTIVE_BITS {
            return (0..1 << bits).map(|case| self.compare(&self.numbered_case(case))).sum();
        }
        let mut samples = Samples::new(self);
        let planned = samples.planned();
        let mut cases = 0;
        let mut compared = 0;
        for _ in 0..planned + MAX_DRAWS {
            let values = samples.draw();
            let modes = self.compare(&values)?;
            if modes > 0 {
                samples.keep(values);
                cases += 1;
                compared += modes;
            }
            if cases == planned + WANTED_CASES {
                break;
            }
        }
        Ok(compared)
    }

    /// Cuts a number into the values of the variables.
    fn numbered_case(&self, mut number: u64) -> Vec<u64> {
        let mut values = vec![0; self.rule.nodes.len()];
        for &id in &self.variables {
            values[id] = number & Type::scalar(self.sizes[id]).mask();
            number >>= self.sizes[id];
        }
        values
    }

    /// Gives the number of denormal modes in which the rule applies to `values`.
    fn compare(&self, values: &[u64]) -> Result<u64, String> {
        let count = |denormals| match self.trial(values, denormals) {
            Trial::Skipped => Ok(0),
            Trial::Agrees => Ok(1),
            Trial::Differs(text) => Err(text),
        };
        self.denormal_modes().map(count).sum()
    }
}
