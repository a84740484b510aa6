//! Checksums by which each stored file vouches for itself.
//!
//! A file holds its own CRC-32 as eight hexadecimal digits, taken with zeros in their place. A part has them in
//! Parquet's `created_by`, which other programs ignore and do not copy. `run.json` and the journal have them under the
//! key `checksum`, and list those of the parts, so that a sound part in the wrong place is noticed too.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Those of a run's parts, each under the name `TABLE/PART`.
pub type Checksums = BTreeMap<String, String>;

/// The keys of a JSON file's own checksum and of its [`Checksums`].
const OWN_KEY: &str = "checksum";
pub const PARTS_KEY: &str = "part_checksums";

const BLANK: &str = "00000000";
/// What stands before the digits.
const JSON_MARK: &str = "\"checksum\": \"";
const PART_MARK: &str = ", with the CRC-32 ";
/// Only three bytes for each column follow `created_by`.
const PART_TAIL: usize = 16 << 10;

const MISMATCH: &str = "its checksum does not match";

/// The `created_by` of the part `TABLE/PART` before it is sealed, in the form that Parquet asks for.
pub fn part_author(name: &str) -> String {
    let name = sealed_name(name);
    format!("shadermill version {} (build of {name}{PART_MARK}{BLANK})", env!("CARGO_PKG_VERSION"))
}

/// A part is begun before it is known to be a shard's last.
fn sealed_name(name: &str) -> String {
    name.replace("-last.", ".")
}

/// Fills in a part's checksum, and gives it.
pub fn seal_part(bytes: &mut [u8]) -> String {
    let place = place_in_part(bytes).expect("the part names its author");
    fill(bytes, place)
}

pub fn is_sealed_part(bytes: &[u8]) -> bool {
    place_in_part(bytes).is_some()
}

/// What a run knows of a part.
#[derive(Clone, Debug)]
pub enum Expected {
    Checksum(String),
    /// It is another shard's, and was sealed as `TABLE/PART`.
    #[cfg_attr(not(feature = "report"), expect(dead_code))]
    Name(String),
    /// It may be of the first release, or another program's.
    Nothing,
}

/// The bytes of a part, unless it is damaged.
pub fn read_part(path: &Path, expected: &Expected) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    check_part(&bytes, expected).with_context(|| format!("{} is damaged", path.display()))?;
    Ok(bytes)
}

fn check_part(bytes: &[u8], expected: &Expected) -> Result<()> {
    let Some(place) = place_in_part(bytes) else {
        ensure!(matches!(expected, Expected::Nothing), "it is cut short, or another program has written it");
        return Ok(());
    };
    let found = verified(bytes, place)?;
    let is_in_place = match expected {
        Expected::Checksum(listed) => found == *listed,
        Expected::Name(name) => bytes[..place - PART_MARK.len()].ends_with(sealed_name(name).as_bytes()),
        Expected::Nothing => true,
    };
    ensure!(is_in_place, "it is not the part that the run wrote under this name");
    Ok(())
}

/// An object as text, with its checksum.
pub fn seal_json(mut object: Value) -> Vec<u8> {
    object[OWN_KEY] = BLANK.into();
    let mut bytes = format!("{object:#}\n").into_bytes();
    let place = place_in_json(&bytes).expect("the key is there");
    fill(&mut bytes, place);
    bytes
}

/// A JSON file that has been parsed, and is yet to be checked.
pub struct StoredJson {
    pub json: Value,
    /// Without a BOM or carriage returns, which version control may have added.
    text: Vec<u8>,
}

impl StoredJson {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec();
        text.retain(|&byte| byte != b'\r');
        let json = serde_json::from_slice(&text).with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Self { json, text })
    }

    /// The first release wrote neither key. Damage to the name of one leaves the other.
    pub fn checked(self, path: &Path) -> Result<Value> {
        if self.json.get(OWN_KEY).is_some() || self.json.get(PARTS_KEY).is_some() {
            let place = place_in_json(&self.text).context(MISMATCH);
            let checked = place.and_then(|place| verified(&self.text, place));
            checked.with_context(|| format!("{} is damaged", path.display()))?;
        }
        Ok(self.json)
    }
}

fn place_in_part(bytes: &[u8]) -> Option<usize> {
    let start = bytes.len().saturating_sub(PART_TAIL);
    let mut windows = bytes[start..].windows(PART_MARK.len() + BLANK.len());
    let found = windows.rposition(|window| window.starts_with(PART_MARK.as_bytes()))?;
    Some(start + found + PART_MARK.len())
}

fn place_in_json(bytes: &[u8]) -> Option<usize> {
    let mut windows = bytes.windows(JSON_MARK.len() + BLANK.len());
    Some(windows.position(|window| window.starts_with(JSON_MARK.as_bytes()))? + JSON_MARK.len())
}

fn checksum(bytes: &[u8], place: usize) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&bytes[..place]);
    hasher.update(BLANK.as_bytes());
    hasher.update(&bytes[place + BLANK.len()..]);
    format!("{:08x}", hasher.finalize())
}

fn fill(bytes: &mut [u8], place: usize) -> String {
    let digits = checksum(bytes, place);
    bytes[place..][..BLANK.len()].copy_from_slice(digits.as_bytes());
    digits
}

fn verified(bytes: &[u8], place: usize) -> Result<String> {
    let digits = checksum(bytes, place);
    ensure!(bytes[place..].starts_with(digits.as_bytes()), MISMATCH);
    Ok(digits)
}
