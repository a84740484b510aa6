//! Linked programs on disk, one file each.
//!
//! The key covers what is known before compiling: the sources, their path, the options and this front end's own code.
//! Which files `#include` reads is only known afterwards, so an entry lists them, along with the places that were
//! searched in vain, and is a hit only while all of those are as they were. Runs may share the cache: entries appear
//! by renaming, and a damaged one is a miss.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128_with_seed};

use super::Program;
use super::stage::{Include, Request};

/// Changes whenever the same input might give other SPIR-V.
static FRONT_END: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = Xxh3::new();
    for code in [
        include_str!("cache.rs"),
        include_str!("fixed_function.rs"),
        include_str!("glslang.rs"),
        include_str!("hlsl.rs"),
        include_str!("link.rs"),
        include_str!("mod.rs"),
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

pub struct Cache {
    folder: PathBuf,
}

/// The place of one program in the cache.
pub struct Slot {
    path: PathBuf,
}

impl Cache {
    pub fn locate() -> Option<Self> {
        let chosen = env::var_os("SHADERMILL_CACHE_DIR").map(PathBuf::from);
        Some(Self { folder: chosen.or_else(|| Some(dirs::cache_dir()?.join("shadermill")))?.join("glsl") })
    }

    pub fn slot(&self, requests: &[Request]) -> Option<Slot> {
        let key = xxh3_128_with_seed(&postcard::to_stdvec(requests).ok()?, *FRONT_END);
        let name = format!("{key:032x}");
        Some(Slot { path: self.folder.join(&name[..2]).join(&name[2..]) })
    }
}

impl Slot {
    pub fn load(&self) -> Option<(Vec<Include>, Program)> {
        let bytes = fs::read(&self.path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        if u64::from_le_bytes(*checksum) != xxh3_64(body) {
            return None;
        }
        let (includes, program): (Vec<Include>, Program) = postcard::from_bytes(body).ok()?;
        includes.iter().all(Include::is_current).then_some((includes, program))
    }

    /// A cache that cannot be written only makes the next run slower, so failure is silent.
    pub fn store(&self, includes: &[Include], program: &Program) -> Option<()> {
        let body = postcard::to_stdvec(&(includes, program)).ok()?;
        let folder = self.path.parent()?;
        fs::create_dir_all(folder).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&xxh3_64(&body).to_le_bytes()[..], &body].concat()).ok()?;
        file.persist(&self.path).ok().map(drop)
    }
}
