//! Puts a driver's statistics into a run's columns.

use super::protocol::Executable;
use crate::back::output::Reported;

/// Starts the name of a column for a statistic whose meaning is the driver's own.
pub const OWN_PREFIX: &str = "driver_";

/// The drivers' names, in lower case, for what means the same as a column of ours.
const SAME: [(&str, &str); 22] = [
    ("instructions", "instructions"),
    ("instruction count", "instructions"),
    ("code size", "code_size"),
    ("binary size", "code_size"),
    ("loop count", "loops"),
    ("vgprs", "vgprs"),
    ("sgprs", "sgprs"),
    ("spilled vgprs", "spilled_vgprs"),
    ("spilled sgprs", "spilled_sgprs"),
    ("lds size", "lds"),
    ("scratch size", "scratch"),
    ("subgroups per simd", "waves_per_simd"),
    ("pre-sched vgprs", "presched_vgprs"),
    ("pre-sched sgprs", "presched_sgprs"),
    ("valu", "valu"),
    ("salu", "salu"),
    ("vmem", "vmem"),
    ("smem", "smem"),
    ("copies", "copies"),
    ("branches", "branches"),
    ("vmem clause", "vmem_clauses"),
    ("smem clause", "smem_clauses"),
];

fn shared_column(statistic: &str) -> Option<&'static str> {
    SAME.iter().find(|(name, _)| name.eq_ignore_ascii_case(statistic)).map(|&(_, column)| column)
}

/// The column of a statistic that is a measure, and none of ours.
pub fn own_column(statistic: &str) -> Option<String> {
    let name = statistic.to_ascii_lowercase();
    let words = Vec::from_iter(name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|it| !it.is_empty()));
    (shared_column(statistic).is_none() && !words.contains(&"hash")).then(|| format!("{OWN_PREFIX}{}", words.join("_")))
}

pub fn in_columns(executable: &Executable) -> Reported {
    let mut figures = Vec::from_iter(executable.statistics.iter().filter_map(|(name, value)| {
        let column = shared_column(name).map(str::to_owned).or_else(|| own_column(name))?;
        Some((column, u32::try_from(*value).unwrap_or(u32::MAX)))
    }));
    figures.extend((executable.wave_size > 0).then(|| ("wave_size".to_owned(), executable.wave_size)));
    Reported { figures, code_hash: executable.code_hash() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_vendors_names_become_columns() {
        let named = [("Binary Size", 640), ("Register Count", 1 << 40), ("Spill/Fill (bytes)", 8), ("Source hash", 7)];
        let statistics = named.map(|(name, value)| (name.to_owned(), value)).to_vec();
        let reported = in_columns(&Executable { statistics, ..Executable::default() });
        let expected = [("code_size", 640), ("driver_register_count", u32::MAX), ("driver_spill_fill_bytes", 8)];
        assert_eq!(reported.figures, expected.map(|(name, value)| (name.to_owned(), value)));
        assert_eq!(reported.code_hash, None);
    }
}
