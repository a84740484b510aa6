//! Finds the units that have been compiled before, in this run or in another.
//!
//! Both kinds are found in the [`Cache`], so memory does not grow with the run. A thread claims a unit while it is at
//! it, and one that comes with a copy meanwhile waits for the result.

mod entry;

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use spirv::Op;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::identity;
use super::product::Product;
use super::threads::Signal;
use crate::back::{Target, x86};
use crate::corpus::discover::Input;
use crate::corpus::units::Unit;
use crate::front::words::{instructions, string};
use crate::ir::{Packed, Slot};
use crate::opt::link::Linkage;
use crate::pipeline::Options;
use crate::support::cache::Cache;
use crate::support::error::Status;
use crate::support::spirv::HEADER_WORDS;

pub struct Reuse {
    cache: &'static Cache,
    options: Arc<Options>,
    /// Of the build and the options.
    seed: (u64, u128),
    claimed: Mutex<FxHashSet<u128>>,
    released: Signal,
}

/// One thread's hold on a unit, and its way to the unit's entries.
pub struct Claim<'a> {
    reuse: &'a Reuse,
    file: &'a str,
    content: Content,
}

pub struct Claimed;

/// What the compiler sees of a unit.
struct Content {
    digest: u128,
    /// The path by which it names its own source. That is left out of the digest, so that copies of a file are alike.
    own_path: Option<String>,
}

impl Reuse {
    pub fn new(options: &Arc<Options>) -> Option<Self> {
        let cache = Cache::shared()?;
        let seed = (identity::of_build(), identity::of_options(options));
        Some(Self { cache, options: options.clone(), seed, claimed: Mutex::default(), released: Signal::default() })
    }

    /// Waits while another thread has a copy. A unit that has failed already has nothing to find.
    pub fn claim<'a>(&'a self, input: &'a Input, unit: &Unit) -> Option<Claim<'a>> {
        let content = self.content(input, unit)?;
        self.released.wait(&self.claimed, |claimed| claimed.insert(content.digest));
        Some(Claim { reuse: self, file: &input.name, content })
    }

    /// The same for a thread that holds claims, and so may not wait: `Err` if another has a copy, or itself.
    pub fn try_claim<'a>(&'a self, input: &'a Input, unit: &Unit) -> Result<Option<Claim<'a>>, Claimed> {
        let Some(content) = self.content(input, unit) else { return Ok(None) };
        let is_free = self.claimed.lock().expect("no holder panics").insert(content.digest);
        if is_free { Ok(Some(Claim { reuse: self, file: &input.name, content })) } else { Err(Claimed) }
    }

    /// That of what a vertex and a fragment shader know about each other, starting from `linkage`.
    pub fn link_key(&self, input: &Input, stages: [&Unit; 2], linkage: &Linkage) -> u128 {
        let digests = stages.map(|unit| self.content(input, unit).map(|content| content.digest));
        digest(("link", digests, format!("{linkage:?}")))
    }

    pub fn load_linkage(&self, key: u128, linkage: &mut Linkage) -> Option<()> {
        let (constants, read): (Vec<(u64, u32)>, Vec<u64>) = postcard::from_bytes(&self.cache.get(key)?).ok()?;
        linkage.constants = constants.into_iter().map(|(slot, bits)| (Slot::unpack(slot), bits)).collect();
        linkage.read = Some(read.into_iter().map(Slot::unpack).collect());
        Some(())
    }

    pub fn store_linkage(&self, key: u128, Linkage { read, constants, formats: _ }: &Linkage) -> Option<()> {
        let constants = Vec::from_iter(constants.iter().map(|&(slot, bits)| (slot.pack(), bits)));
        let read = Vec::from_iter(read.as_ref()?.iter().map(|slot| slot.pack()));
        self.cache.put(key, &postcard::to_stdvec(&(constants, read)).ok()?)
    }

    fn content(&self, input: &Input, unit: &Unit) -> Option<Content> {
        let (language, bytes) = unit.content()?;
        let path = input.format.has_text().then(|| input.name.clone());
        let place = path.as_deref().zip(unit.as_spirv()).and_then(|(path, words)| find_string(words, path));
        let (start, end) = place.unwrap_or_default();
        let halves = [&bytes[..4 * start], &bytes[4 * end..]].map(xxh3_128);
        let id = unit.as_spirv().zip(place).map(|(words, _)| words[start + 1]);
        let linkage = unit.linkage.as_ref().map(|linkage| format!("{linkage:?}"));
        let digest = digest((self.seed, language, halves, id, &unit.entry, unit.stage, unit.subgroup_size, linkage));
        Some(Content { digest, own_path: place.and(path) })
    }
}

impl Claim<'_> {
    pub fn load(&self, target: Target) -> Option<Product> {
        entry::decode(&self.reuse.cache.get(self.key(target))?, self.content.own_path.as_deref())
    }

    /// Keeps only what the compiler would give again: no crash, and nothing that a timeout may have cut short.
    pub fn store(&self, target: Target, product: &Product) {
        let failure = product.compiled.result.as_ref().err().or(product.compiled.passed_through.as_ref());
        let is_repeatable = match failure.map(|error| error.status) {
            None | Some(Status::Unsupported | Status::Invalid) => true,
            Some(Status::Limit) => self.reuse.options.timeout.is_none(),
            Some(Status::Internal) => false,
        };
        if is_repeatable && product.cpu_time.is_some() {
            let bytes = entry::encode(product, self.content.own_path.as_deref());
            bytes.and_then(|bytes| self.reuse.cache.put(self.key(target), &bytes));
        }
    }

    fn key(&self, target: Target) -> u128 {
        let options = &self.reuse.options;
        // SPIR-V and IR text hold the path, and the symbols of a module's object are named after its file.
        let path = self.content.own_path.as_ref().filter(|_| target == Target::Spirv || options.snapshots);
        let prefix = (matches!(target, Target::X86(_)) && options.binary).then(|| x86::prefix(self.file));
        digest((self.content.digest, target, path, prefix))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.reuse.claimed.lock().expect("no holder panics").remove(&self.content.digest);
        self.reuse.released.notify();
    }
}

fn digest(parts: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    parts.hash(&mut hasher);
    hasher.digest128()
}

/// The words of the one `OpString` that has this text.
fn find_string(words: &[u32], text: &str) -> Option<(usize, usize)> {
    let mut at = HEADER_WORDS;
    let mut places = Vec::new();
    for (op, instruction) in instructions(words).take_while(|&(op, _)| op != Op::Function) {
        if op == Op::String && instruction.get(2..).is_some_and(|words| string(words) == text) {
            places.push((at, at + instruction.len()));
        }
        at += instruction.len();
    }
    if let [place] = places[..] { Some(place) } else { None }
}
