//! Linked programs in the [`Cache`].
//!
//! The key covers what is known before compiling: the sources, their path, the options and this front end's own code.
//! Which files `#include` reads is only known afterwards, so an entry lists them, along with the places that were
//! searched in vain, and is a hit only while all of those are as they were.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::headers::{Include, quotable};
use super::stage::Request;
use super::{Program, Shader};
use crate::front::source_text;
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

/// Longer stages seldom have copies, and would double what is stored.
const MAX_COPIED_BYTES: usize = 4 << 10;

/// The place of one stage, which its copies share whatever file they stand in.
pub struct StageSlot<'a> {
    cache: &'static Cache,
    key: u128,
    file: &'a str,
    first_line: u32,
}

impl<'a> StageSlot<'a> {
    /// `None` for a stage that can tell where it is, or that has lines from elsewhere.
    pub fn new(cache: &'static Cache, request: &'a Request) -> Option<Self> {
        let Request { setting, kind, sources, required, hlsl_entry: None, only_statements: None } = request else {
            return None;
        };
        let [source] = &sources[..] else { return None };
        let is_placeless = |text: &String| {
            !["include", "#line", "# ", "#\t", "#/", "##", "__", "\\", "\""].iter().any(|word| text.contains(word))
        };
        let file = &setting.file.name;
        let is_copied = source.text.len() <= MAX_COPIED_BYTES && quotable(file) == *file;
        if !is_copied || !setting.defines.iter().chain([&source.text]).all(is_placeless) {
            return None;
        }
        let contents =
            postcard::to_stdvec(&("stage", kind, required, &setting.defines, setting.environment, &source.text))
                .ok()?;
        Some(Self { cache, key: xxh3_128_with_seed(&contents, *FRONT_END), file, first_line: source.first_line })
    }

    pub fn load(&self) -> Option<Shader> {
        let (file, first_line, shader): (String, u32, Shader) =
            postcard::from_bytes(&self.cache.get(self.key)?).ok()?;
        let lines = self.first_line.wrapping_sub(first_line).cast_signed();
        Some(Shader { words: source_text::moved(&shader.words, &file, self.file, lines), ..shader })
    }

    /// A warning names its place, so a stage with one is not kept.
    pub fn store(&self, shader: &Shader) -> Option<()> {
        shader.warnings.is_empty().then_some(())?;
        self.cache.put(self.key, &postcard::to_stdvec(&(self.file, self.first_line, shader)).ok()?)
    }
}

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
