//! What `bench` adds to `run.json`, under the key `bench`.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Throughput {
    pub warmup: u32,
    pub repeats: u32,
    /// Those of SPIR-V and WebAssembly, declarations included, or of IR.
    pub input_instructions: u64,
    /// The sum of the `instructions` column.
    pub instructions: u64,
    /// Reading and decoding the input, on the fewest threads.
    pub floor: Rounds,
    /// The fewest threads first.
    pub scaling: Vec<Scale>,
}

/// The times of each repeat.
#[derive(Default, Serialize, Deserialize)]
pub struct Rounds {
    pub wall_seconds: Vec<f64>,
    pub cpu_seconds: Vec<f64>,
}

/// The figures for one number of threads. Rates are those of the median round.
#[derive(Default, Serialize, Deserialize)]
pub struct Scale {
    pub threads: u16,
    #[serde(flatten)]
    pub rounds: Rounds,
    pub units_per_second: f64,
    pub instructions_per_second: f64,
    /// Null where the system does not tell.
    pub peak_memory_bytes: Option<u64>,
}

impl Rounds {
    pub fn median_wall_seconds(&self) -> f64 {
        quantile(&self.wall_seconds, 0.5)
    }

    pub fn median_cpu_seconds(&self) -> f64 {
        quantile(&self.cpu_seconds, 0.5)
    }

    /// From the fastest round to the slowest, as a fraction of the median. One round has none.
    pub fn spread(&self) -> Option<f64> {
        let range = quantile(&self.wall_seconds, 1.0) - quantile(&self.wall_seconds, 0.0);
        (self.wall_seconds.len() > 1).then(|| range / self.median_wall_seconds())
    }
}

/// Interpolates between neighbours, as NumPy and DuckDB's `quantile_cont` do. NaN if there are no values.
pub fn quantile(values: &[f64], fraction: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let place = fraction * last as f64;
    let below = sorted[place.floor() as usize];
    let above = sorted[place.ceil() as usize];
    below + (above - below) * place.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_and_spread() {
        let rounds = Rounds { wall_seconds: vec![5.0, 1.0, 4.0, 4.0, 2.0], cpu_seconds: vec![4.0, 1.0] };
        assert_eq!([rounds.median_wall_seconds(), rounds.median_cpu_seconds()], [4.0, 2.5]);
        assert_eq!(rounds.spread(), Some(1.0));
        assert_eq!(quantile(&Vec::from_iter((0..=200).map(f64::from)), 0.99), 198.0);
    }
}
