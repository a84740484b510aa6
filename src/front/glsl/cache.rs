//! Linked programs in the [`Cache`].
//!
//! The key covers what is known before compiling: the sources, their path, the options and this front end's own code.
//! Which files `#include` reads is only known afterwards, so an entry lists them, along with the places that were
//! searched in vain, and is a hit only while all of those are as they were.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::Program;
use super::headers::Include;
use super::stage::Request;
use crate::support::cache::Cache;

/// Changes whenever the same input might give other SPIR-V.
static FRONT_END: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = Xxh3::new();
    for code in [
        include_str!("cache.rs"),
        include_str!("fixed_function.rs"),
        include_str!("glslang.rs"),
        include_str!("headers.rs"),
        include_str!("hlsl.rs"),
        include_str!("log.rs"),
        include_str!("overflow.rs"),
        include_str!("../source_text.rs"),
        include_str!("../words.rs"),
        include_str!("link.rs"),
        include_str!("mod.rs"),
        include_str!("modern_hlsl.rs"),
        include_str!("module.rs"),
        include_str!("reflect.rs"),
        include_str!("stage.rs"),
        include_str!("textures.rs"),
        include_str!("tokens.rs"),
        include_str!("upgrade.rs"),
        &super::glslang::version(),
    ] {
        hasher.update(code.as_bytes());
    }
    hasher.digest()
});

/// The place of one program in the cache.
pub struct Slot {
    cache: &'static Cache,
    key: u128,
}

impl Slot {
    pub fn new(cache: &'static Cache, requests: &[Request]) -> Option<Self> {
        Some(Self { cache, key: xxh3_128_with_seed(&postcard::to_stdvec(requests).ok()?, *FRONT_END) })
    }

    pub fn load(&self) -> Option<(Vec<Include>, Program)> {
        let (includes, program): (Vec<Include>, Program) = postcard::from_bytes(&self.cache.get(self.key)?).ok()?;
        includes.iter().all(Include::is_current).then_some((includes, program))
    }

    pub fn store(&self, includes: &[Include], program: &Program) -> Option<()> {
        self.cache.put(self.key, &postcard::to_stdvec(&(includes, program)).ok()?)
    }
}
