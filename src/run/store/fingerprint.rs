//! A digest of any number of files that can still name the one that differs.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The sum of the files' digests, and their sum with each one multiplied by a hash of its file's name. If one file
/// changes, the second sum moves by that hash times as much as the first. The order of the files does not count.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Fingerprint {
    sum: u64,
    weighted: u64,
}

fn weight(name: &str) -> u64 {
    xxh3_64(name.as_bytes()) | 1
}

impl Fingerprint {
    pub fn of(name: &str, digest: u64) -> Self {
        Self { sum: digest, weighted: digest.wrapping_mul(weight(name)) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { sum: self.sum.wrapping_add(other.sum), weighted: self.weighted.wrapping_add(other.weighted) }
    }

    /// The file that makes all of the difference, if it is one of `names`.
    pub fn culprit<'a>(self, other: Self, mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let change = self.sum.wrapping_sub(other.sum);
        let weighted_change = self.weighted.wrapping_sub(other.weighted);
        names.find(|name| change != 0 && change.wrapping_mul(weight(name)) == weighted_change)
    }
}

/// In hexadecimal, since many readers of JSON round large numbers.
impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        format!("{:016x}{:016x}", fingerprint.sum, fingerprint.weighted)
    }
}

impl From<String> for Fingerprint {
    fn from(digits: String) -> Self {
        let both = u128::from_str_radix(&digits, 16).unwrap_or_default();
        Self { sum: (both >> 64) as u64, weighted: both as u64 }
    }
}
