//! Tells the drift that rounding explains from a wrong result.
//!
//! No fixed tolerance can: cancellation magnifies the last place without limit, and a compare or a floor turns it into
//! a jump. So where two programs differ, both run again with [`Noise`] in their float arithmetic. A result may drift a
//! few times as far as the noise moves it, and one that the noise leaves alone may not drift at all.

use super::compare::{Deviation, Difference, deviations};
use super::search::flaw;
use crate::check::interpret::{Interpreter, Noise};
use crate::check::launch::{Certainty, Launch, Outcome};

/// A compare that rounding has tipped is tipped by about every second noisy run, so this many all but never miss one.
const ROUNDS: u32 = 32;
/// How many times as far as the noise has moved a result it may drift.
const MARGIN: f64 = 4.0;
/// A float this many units in the last place from the right one needs no further run.
const FREE_UNITS: u32 = 64;

/// A result that noise moves by this many times its size, and by this much, is a quotient of what is left of a
/// cancellation. That has no bound.
const UNBOUNDED: f64 = 1000.0;

/// Whether the default floats gave other results than the exact ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drift {
    #[default]
    None,
    /// No further than the float permissions explain.
    Explained,
}

/// A program, and its outcome without noise.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub interpreter: &'a Interpreter<'a>,
    pub outcome: &'a Outcome,
}

/// How far apart two dwords are. Memory has no types, so this is known for both that they may have.
#[derive(Clone, Copy, Default)]
struct Distance {
    as_floats: f64,
    as_integers: f64,
}

/// A deviation that is not explained yet.
struct Suspect {
    deviation: Deviation,
    /// The furthest that noise has moved the result, in either program.
    spread: Distance,
    /// Even if only from one zero to the other, which is no distance.
    has_moved: bool,
}

impl Distance {
    fn between(a: u32, b: u32) -> Self {
        let [x, y] = [a, b].map(|word| f64::from(f32::from_bits(word)));
        let as_floats = if x.is_finite() && y.is_finite() { (x - y).abs() } else { f64::INFINITY };
        Self { as_floats, as_integers: (a.wrapping_sub(b) as i32).unsigned_abs().into() }
    }
}

fn is_plainly_rounding(Deviation { right, found, .. }: &Deviation) -> bool {
    f32::from_bits(*right).is_normal() && right.abs_diff(*found) <= FREE_UNITS
}

impl Suspect {
    /// Takes in what a noisy run has made of the result.
    fn observe(&mut self, plain: &Outcome, noisy: &Outcome) {
        let spot = self.deviation.spot;
        let (Some(plain), Some(noisy)) = (spot.read(plain), spot.read(noisy)) else { return };
        if plain.certainty == Certainty::Undefined {
            return;
        }
        self.has_moved |= noisy != plain;
        if noisy.certainty == Certainty::Undefined {
            self.spread = Distance { as_floats: f64::INFINITY, as_integers: f64::INFINITY };
            return;
        }
        let moved = Distance::between(plain.bits, noisy.bits);
        let [x, y] = [plain, noisy].map(|word| f32::from_bits(word.bits));
        // A float that reaches or crosses zero has moved very far as an integer, which says nothing.
        let crosses_zero = x == 0.0 || y == 0.0 || x.is_sign_negative() != y.is_sign_negative();
        if moved.as_floats.is_finite() {
            self.spread.as_floats = self.spread.as_floats.max(moved.as_floats);
        }
        if !(moved.as_floats.is_finite() && crosses_zero) {
            self.spread.as_integers = self.spread.as_integers.max(moved.as_integers);
        }
    }

    fn is_explained(&self) -> bool {
        let drift = Distance::between(self.deviation.right, self.deviation.found);
        let is_within =
            drift.as_floats <= MARGIN * self.spread.as_floats || drift.as_integers <= MARGIN * self.spread.as_integers;
        let size = f64::from(f32::from_bits(self.deviation.right)).abs();
        self.has_moved && (is_within || self.spread.as_floats > UNBOUNDED * size.max(1.0))
    }
}

/// Fails if `later`, which was compiled with float permissions, is further from `source` than those explain.
pub fn judge(launch: &Launch, source: Run, later: Run) -> Result<Drift, Difference> {
    judge_outcome(launch, later.outcome, source, later, 1.0)
}

/// The same for the outcome of code that has no IR, where `later` shows what an optimizer may do. Each op may err
/// `looseness` times as far as it would by rounding.
pub fn judge_outcome(
    launch: &Launch,
    actual: &Outcome,
    source: Run,
    later: Run,
    looseness: f64,
) -> Result<Drift, Difference> {
    let fault = actual.fault.as_ref();
    let deviations = if fault.is_some() { Vec::new() } else { deviations(source.outcome, actual) };
    if fault.is_none() && deviations.is_empty() {
        return Ok(Drift::None);
    }
    let mut suspects: Vec<Suspect> = (deviations.into_iter().filter(|deviation| !is_plainly_rounding(deviation)))
        .map(|deviation| Suspect { deviation, spread: Distance::default(), has_moved: false })
        .collect();
    // A NaN that only the later program makes is no excuse.
    let mut noises = [true, false].map(|doubts| Noise::new(doubts, looseness));
    for round in 0..ROUNDS {
        for (noise, (run, is_source)) in noises.iter_mut().zip([(source, true), (later, false)]) {
            if fault.is_none() && suspects.is_empty() {
                return Ok(Drift::Explained);
            }
            if fault.is_some() && !is_source {
                continue;
            }
            noise.round = round;
            let noisy = run.interpreter.run_with(launch, Some(noise));
            let is_flawed = flaw(&noisy).is_some();
            // Rounding alone can lead the source out of bounds or into a race, or decide how long it runs.
            if is_source && (is_flawed || fault.is_some() && noisy.executed != source.outcome.executed) {
                return Ok(Drift::Explained);
            }
            if !is_flawed {
                suspects.iter_mut().for_each(|suspect| suspect.observe(run.outcome, &noisy));
                suspects.retain(|suspect| !suspect.is_explained());
            }
        }
    }
    let difference = match (fault, suspects.first()) {
        (Some(fault), _) => return Err(Difference::new(fault.to_string())),
        (None, Some(suspect)) => suspect.deviation.describe(launch),
        (None, None) => return Ok(Drift::Explained),
    };
    Err(Difference::new(format!("{difference}, which rounding does not explain")))
}
