//! What stands out in one run on one target.

use std::collections::BTreeMap;

use serde::Serialize;

use super::delta::number;
use super::input::Failure;
use super::key::Key;
use super::pairs::Pairs;

/// The figures that are shown of a shader.
pub const SHOWN: [&str; 8] =
    ["instructions", "waves_per_simd", "vgprs", "lds", "scratch", "spilled_vgprs", "spilled_sgprs", "spills"];
const SPILLS: [&str; 4] = ["scratch", "spilled_vgprs", "spilled_sgprs", "spills"];

#[derive(Clone, Copy, Serialize)]
pub struct Figure(#[serde(serialize_with = "number")] pub f64);

#[derive(Serialize)]
pub struct Profile<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub figures: BTreeMap<&'static str, Figure>,
}

#[derive(Serialize)]
pub struct Overview<'a> {
    pub compiled: usize,
    /// How many have fewer waves than the best, and how many have spills or scratch memory.
    pub below_best_occupancy: usize,
    pub spilling: usize,
    /// The first few of each ranking.
    pub lowest_occupancy: Vec<Profile<'a>>,
    pub most_spills: Vec<Profile<'a>>,
    pub largest: Vec<Profile<'a>>,
    pub failed: Vec<&'a Failure>,
}

impl<'a> Overview<'a> {
    /// Of the later side.
    pub fn new(pairs: &Pairs<'a>, top: usize) -> Self {
        let side = pairs.after.side;
        let figure = |name: &str, row: usize| side.values.figures(name).get(row).copied().filter(|it| !it.is_nan());
        let profile = |&(_, row): &(f64, usize)| Profile {
            shader: &side.keys[row],
            figures: SHOWN.into_iter().filter_map(|name| Some((name, Figure(figure(name, row)?)))).collect(),
        };
        // Those with a score above zero, the highest first.
        let rank = |score: &dyn Fn(usize) -> Option<f64>| {
            let scored = pairs.current.iter().filter_map(|&row| Some((score(row).filter(|&it| it > 0.0)?, row)));
            let mut scored = Vec::from_iter(scored);
            scored.sort_by(|one, other| other.0.total_cmp(&one.0));
            (scored.len(), Vec::from_iter(scored.iter().take(top).map(profile)))
        };
        let waves = |row| figure("waves_per_simd", row);
        let best = pairs.current.iter().filter_map(|&row| waves(row)).fold(0.0, f64::max);
        let (below_best_occupancy, lowest_occupancy) = rank(&|row| Some(best - waves(row)?));
        let (spilling, most_spills) = rank(&|row| Some(SPILLS.iter().filter_map(|name| figure(name, row)).sum()));
        Self {
            compiled: pairs.current.len(),
            below_best_occupancy,
            spilling,
            lowest_occupancy,
            most_spills,
            largest: rank(&|row| figure("instructions", row)).1,
            failed: pairs.failures.clone(),
        }
    }
}
