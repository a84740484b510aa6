//! One file, variant or pipeline to compile. A run holds all of its inputs at once, so each is kept small.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::format::Format;
use super::recipe::Recipe;
use crate::front::fossilize::Pipeline;
use crate::ir::Stage;

#[derive(Debug)]
pub struct Input {
    /// The path from the root, with `/` between its parts: the `file` of every table.
    pub name: String,
    pub(super) origin: Arc<Origin>,
    pub format: Format,
    pub size: u64,
    /// Each pipeline of an archive is an input, with an equal share of its size.
    pub pipeline: Option<Box<Pipeline>>,
    /// Each variant of a file is an input too.
    pub recipe: Arc<Recipe>,
}

/// A folder that was searched, or a file by itself.
#[derive(Debug)]
pub struct Origin {
    pub path: PathBuf,
    /// How many bytes at the start of an input's name stand for it.
    pub named: usize,
    /// The absolute path of the folder from which files are named.
    pub root: Arc<Path>,
}

impl Origin {
    pub fn path_of(&self, name: &str) -> PathBuf {
        let rest = name[self.named..].trim_start_matches('/');
        let mut path = PathBuf::with_capacity(self.path.as_os_str().len() + 1 + rest.len());
        path.push(&self.path);
        path.extend(Some(rest).filter(|rest| !rest.is_empty()));
        path
    }
}

impl Input {
    pub fn path(&self) -> PathBuf {
        self.origin.path_of(&self.name)
    }

    /// What another file, such as a header, is called from the same root.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        crate::support::paths::name_from(&self.origin.root, path).ok()
    }

    pub fn variant(&self) -> String {
        self.pipeline.as_deref().map_or_else(|| self.recipe.variant.clone(), Pipeline::variant)
    }

    pub(super) fn key(&self) -> (&str, &str, Option<Stage>, Option<&str>) {
        (&self.name, &self.recipe.variant, self.recipe.stage, self.recipe.entry.as_deref())
    }

    /// A guess at its time, as the bytes of SPIR-V that would take as long.
    pub fn effort(&self) -> u64 {
        let (fixed, per_byte) = match self.format {
            Format::Spirv | Format::Ir | Format::Wat | Format::Folder => (2 << 10, 1),
            Format::Archive | Format::Wasm | Format::Wast => (2 << 10, 4),
            Format::Script | Format::Glsl(_) | Format::Hlsl(_) | Format::Wgsl => (32 << 10, 16),
            Format::Command | Format::Slang(_) => (1 << 20, 0),
        };
        fixed + per_byte * self.size.min(u32::MAX.into())
    }

    /// Its folder and the rest of its name, unless it is an origin by itself.
    fn split_name(&self) -> Option<(&str, &str)> {
        (self.name.len() > self.origin.named).then(|| self.name.rsplit_once('/').unwrap_or(("", &self.name)))
    }
}

/// Fills in the sizes. What cannot be read has the size 0.
pub(super) fn measure(inputs: &mut [Input]) {
    let are_neighbours = |a: &Input, b: &Input| {
        let [one, other] = [a, b].map(|input| input.split_name().map(|(folder, _)| folder));
        Arc::ptr_eq(&a.origin, &b.origin) && one.is_some() && one == other
    };
    let measure_neighbours = |inputs: &mut [Input]| {
        // The kernel then looks up one name for each file, and not its whole path.
        let folder = if inputs.len() > 4 { inputs[0].path().parent().and_then(open_folder) } else { None };
        for input in inputs {
            let status = match folder.as_ref().zip(input.split_name()) {
                Some((folder, (_, name))) => rustix::fs::statat(folder, name, AtFlags::empty()),
                None => rustix::fs::stat(input.path()),
            };
            input.size = status.map_or(0, |status| status.st_size as u64);
        }
    };
    let chunks = inputs.par_chunks_mut(256).flat_map_iter(|chunk| chunk.chunk_by_mut(are_neighbours));
    chunks.for_each(measure_neighbours);
}

fn open_folder(path: &Path) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()
}
