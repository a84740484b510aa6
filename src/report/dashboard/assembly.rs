//! The assembly that the runs have: each text once, in bundles small enough to unpack at a click.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::Blob;
use super::encoding::NONE;
use super::history::History;
use crate::run::store::CODE;

const BUNDLE_BYTES: usize = 1 << 20;

pub struct Listings {
    /// The bundles, the bundle of each listing, and for each run the listing of each shader.
    pub blobs: Vec<Blob>,
    pub is_cut: bool,
}

/// Stops at `limit` bytes, so it starts with the shaders that changed most.
pub fn gather(history: &History, limit: u64) -> Result<Listings> {
    let mut sources = Vec::new();
    for (index, (side, shaders)) in history.sides.iter().zip(&history.shaders).enumerate() {
        if let Some(run) = side.run().filter(|run| run.folder.join(CODE).is_dir()) {
            let rows = side.written_keys().iter().zip(shaders).filter(|(key, _)| key.item.is_empty());
            sources.extend(rows.map(|(key, &shader)| (shader as usize, index, run, key)));
        }
    }
    let interest = |shader: usize| {
        let sizes = history.runs.iter().map(|run| run.measures[0][shader]).filter(|&size| size != NONE).map(u64::from);
        let least = sizes.clone().min().unwrap_or(0);
        let most = sizes.max().unwrap_or(0);
        (history.has_changed(shader), (most << 16) / least.max(1))
    };
    sources.sort_by_cached_key(|&(shader, ..)| (std::cmp::Reverse(interest(shader)), shader));

    // Two shaders with the same code have other source lines in their listings.
    let mut numbers = FxHashMap::default();
    let mut listings = vec![vec![NONE; history.keys.len()]; history.sides.len()];
    let mut bundle_of = Vec::new();
    let mut bundles = Vec::<BTreeMap<u32, String>>::new();
    let mut total = 0;
    let mut in_bundle = BUNDLE_BYTES;
    let mut is_cut = false;
    for (shader, index, run, key) in sources {
        // A run may have only binaries.
        let Some(text) = run.listing(key, false)? else { continue };
        let number = *numbers.entry(xxh3_128(text.as_bytes())).or_insert(bundle_of.len() as u32);
        listings[index][shader] = number;
        if (number as usize) < bundle_of.len() {
            continue;
        }
        total += text.len() as u64;
        is_cut = total > limit;
        if is_cut {
            break;
        }
        if in_bundle >= BUNDLE_BYTES {
            bundles.push(BTreeMap::new());
            in_bundle = 0;
        }
        in_bundle += text.len();
        let last = bundles.len() - 1;
        bundle_of.push(last as u32);
        bundles[last].insert(number, text);
    }
    let mut blobs = vec![Blob::of_words("bundles".to_owned(), &bundle_of)];
    blobs.extend(listings.iter().enumerate().map(|(index, words)| Blob::of_words(format!("listings-{index}"), words)));
    for (index, bundle) in bundles.iter().enumerate() {
        blobs.push(Blob(format!("assembly-{index}"), serde_json::to_vec(bundle)?));
    }
    Ok(Listings { blobs, is_cut })
}
