//! Which shaders got worse, and which better, all measures taken together.
//!
//! A shader is worse if it is so in any measure that decides, and better if it is so in some and worse in none.

use serde::Serialize;

use super::delta::Delta;
use super::input::Measure;
use super::key::Key;
use super::pairs::{Pair, Pairs};

/// These decide, the gravest first. Other tools have the later names of each kind.
const SPILLS: [&str; 3] = ["spilled_vgprs", "scratch", "spills"];
const OCCUPANCY: [&str; 2] = ["waves_per_simd", "waves"];
const SIZE: &str = "instructions";
const TIME: [&str; 2] = ["latency", "cycles"];
/// These are shown beside them.
const CONTEXT: [&str; 2] = ["vgprs", "loops"];
/// Any change of the order moves the estimated time a little.
const LEAST_CHANGE_OF_TIME: f64 = 0.1;

/// The measures that a report leads with, in its order.
pub fn leading_measures() -> impl Iterator<Item = &'static str> {
    [SIZE].into_iter().chain(OCCUPANCY).chain(SPILLS).chain(TIME).chain(CONTEXT)
}

#[derive(Serialize)]
pub struct Difference<'a> {
    pub measure: &'a str,
    #[serde(flatten)]
    pub delta: Delta,
}

#[derive(Serialize)]
pub struct Judged<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    /// In the earlier side.
    #[serde(skip)]
    pub row: usize,
    /// Those of the leading measures.
    pub differences: Vec<Difference<'a>>,
    #[serde(skip)]
    gravity: Gravity,
}

/// Of the gravest measure that has decided. A greater one comes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Gravity {
    kind: u8,
    change: f64,
}

/// Both lists have the gravest change first.
#[derive(Default, Serialize)]
pub struct Standing<'a> {
    pub worse: Vec<Judged<'a>>,
    pub better: Vec<Judged<'a>>,
}

/// How grave a change is, if it decides.
fn gravity(name: &str, delta: Delta, loops_differ: bool, is_asked_for: bool) -> Option<Gravity> {
    let change = delta.weight().abs();
    let kind = match name {
        _ if is_asked_for => (!loops_differ || name == "loops").then_some(0)?,
        _ if SPILLS.contains(&name) => 2,
        _ if OCCUPANCY.contains(&name) => 1,
        // An unrolled loop is more instructions and less work.
        SIZE if !loops_differ => 0,
        _ if TIME.contains(&name) && (loops_differ || change >= LEAST_CHANGE_OF_TIME) => 0,
        _ => return None,
    };
    Some(Gravity { kind, change })
}

impl<'a> Standing<'a> {
    /// If the `measures` were `asked_for`, each of them decides.
    pub fn new(
        pairs: &Pairs<'a>,
        measures: &[&'a Measure],
        asked_for: bool,
        loops_differ: impl Fn(&Pair) -> bool,
    ) -> Self {
        let columns = Vec::from_iter(measures.iter().map(|&measure| {
            (measure, [pairs.before.side, pairs.after.side].map(|side| side.values.figures(&measure.name)))
        }));
        let mut standing = Self::default();
        for pair in &pairs.shared {
            let mut differences = Vec::new();
            let mut gravest = [None; 2];
            for &(measure, [earlier, later]) in &columns {
                let delta = Delta { before: earlier[pair.before], after: later[pair.after] };
                let worsening = (delta.after - delta.before) * measure.worse();
                if worsening == 0.0 || worsening.is_nan() {
                    continue;
                }
                differences.push(Difference { measure: &measure.name, delta });
                let gravity = gravity(&measure.name, delta, loops_differ(pair), asked_for);
                let so_far = &mut gravest[usize::from(worsening < 0.0)];
                *so_far = if gravity > *so_far { gravity } else { *so_far };
            }
            let (list, gravity) = match gravest {
                [Some(gravity), _] => (&mut standing.worse, gravity),
                [None, Some(gravity)] => (&mut standing.better, gravity),
                [None, None] => continue,
            };
            list.push(Judged { shader: pairs.key(pair.before), row: pair.before, differences, gravity });
        }
        for list in [&mut standing.worse, &mut standing.better] {
            list.sort_by(|one, other| other.gravity.partial_cmp(&one.gravity).unwrap_or(std::cmp::Ordering::Equal));
        }
        standing
    }
}
