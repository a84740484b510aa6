//! What the sources held when they were compiled. Time stamps tell nothing: a checkout touches files that are equal, and
//! `cp -p` keeps the time of one that is not.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use super::fingerprint::Fingerprint;
use crate::corpus::discover::{Format, Input};
use crate::front::SOURCE_SIZE_LIMIT;
use crate::front::SPIRV_SIZE_LIMIT;
use crate::front::{SourceOptions, glsl};
use crate::run::row::Outcome;

/// The sources of the inputs that are done. Its size does not depend on how many those are.
#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    inputs: Fingerprint,
    /// Each place where `#include` looked, and a digest of the file there. A place under the root is named from it.
    headers: BTreeMap<String, Option<String>>,
    /// The same places as they were given, which saves finding the root for each.
    #[serde(skip)]
    seen: FxHashSet<PathBuf>,
}

impl Contents {
    pub fn add(&mut self, reader: &SourceReader, input: &Input, outcome: &Outcome) {
        // The loader has hashed most files while it had them in memory.
        let digest = outcome.digest.unwrap_or_else(|| reader.digest(input));
        self.inputs = self.inputs.plus(fingerprint(input, digest));
        // A command does not say what it has read.
        let guessed = if input.format == Format::Command { reader.likely_headers(input) } else { Vec::new() };
        for path in outcome.includes.iter().chain(&guessed) {
            if !self.seen.contains(path) {
                self.seen.insert(path.clone());
                self.headers.entry(reader.name_of(path)).or_insert_with(|| header_digest(path));
            }
        }
    }

    /// Reads the sources again, and fails if one has changed. `done` are the inputs that were added.
    pub fn check(&self, reader: &SourceReader, done: &[&Input]) -> Result<()> {
        let has_changed =
            |(name, digest): &(&String, &Option<String>)| header_digest(&reader.path_of(name)) != **digest;
        if let Some((name, _)) = self.headers.par_iter().find_first(has_changed) {
            bail!("{name} has changed");
        }
        let each = done.par_iter().map(|input| fingerprint(input, reader.digest(input)));
        let now = each.reduce(Fingerprint::default, Fingerprint::plus);
        if now != self.inputs {
            match now.culprit(self.inputs, done.iter().map(|input| input.name.as_str())) {
                Some(name) => bail!("{name} has changed"),
                None => bail!("several of its inputs have changed"),
            }
        }
        Ok(())
    }
}

/// With the name in it, two files that swap their contents do not cancel out.
fn fingerprint(input: &Input, digest: u64) -> Fingerprint {
    Fingerprint::of(&input.name, xxh3_64_with_seed(input.name.as_bytes(), digest))
}

fn header_digest(path: &Path) -> Option<String> {
    file_digest(path).map(|digest| format!("{digest:016x}"))
}

/// `None` for what is not a file, since reading a device or a pipe might never end.
fn file_digest(path: &Path) -> Option<u64> {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let mut file = File::open(path).ok()?;
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; size.clamp(1, 1 << 18) as usize];
    loop {
        match file.read(&mut buffer) {
            Ok(0) => return Some(hasher.digest()),
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return None,
        }
    }
}

/// A file's digest, and the names that it may include.
struct Scanned {
    digest: u64,
    includes: Vec<String>,
    /// Without links and `..`, through which headers that include each other have ever longer paths.
    real_path: PathBuf,
}

/// Reads sources without compiling them.
pub struct SourceReader {
    root: PathBuf,
    /// Those of `-I`.
    include_paths: Vec<PathBuf>,
    /// Many inputs share an archive or a header, which is read once.
    archives: Mutex<FxHashMap<String, Option<u64>>>,
    headers: Mutex<FxHashMap<PathBuf, Option<Arc<Scanned>>>>,
}

impl SourceReader {
    pub fn new(root: &Path, source: &SourceOptions) -> Result<Self> {
        Ok(Self {
            root: path::absolute(root)?,
            include_paths: source.include_paths.clone(),
            archives: Mutex::default(),
            headers: Mutex::default(),
        })
    }

    /// A digest of all inputs and of every header that they may include. It is the same for any copy of the corpus.
    pub(super) fn digest_all(&self, inputs: &[Input]) -> Fingerprint {
        let with_headers = |input: &Input| {
            let places = self.likely_headers(input);
            let headers = places.iter().filter_map(|path| self.header(path));
            let mix = |digest, header: Arc<Scanned>| xxh3_64_with_seed(&header.digest.to_le_bytes(), digest);
            fingerprint(input, headers.fold(self.digest(input), mix))
        };
        inputs.par_iter().map(with_headers).reduce(Fingerprint::default, Fingerprint::plus)
    }

    /// The same as the loader's. A file that is not read counts as empty.
    fn digest(&self, input: &Input) -> u64 {
        let digest = match input.format {
            Format::Archive => {
                let mut archives = self.archives.lock().expect("no holder panics");
                *archives.entry(input.name.clone()).or_insert_with(|| file_digest(&input.path()))
            }
            Format::Command => file_digest(&input.path()),
            _ if input.size > SPIRV_SIZE_LIMIT => None,
            _ => file_digest(&input.path()),
        };
        digest.unwrap_or_else(|| xxh3_64(&[]))
    }

    /// From the root, so that it holds for a copy of the corpus too. Any other path starts with `./` or `/`.
    fn name_of(&self, path: &Path) -> String {
        let under_root =
            path::absolute(path).ok().and_then(|path| Some(path.strip_prefix(&self.root).ok()?.to_owned()));
        under_root.unwrap_or_else(|| Path::new(".").join(path)).to_string_lossy().into_owned()
    }

    fn path_of(&self, name: &str) -> PathBuf {
        if name.starts_with("./") { name.into() } else { self.root.join(name) }
    }

    /// The places that an input's `#include` lines may lead to, whatever its macros say, and its command's program.
    fn likely_headers(&self, input: &Input) -> Vec<PathBuf> {
        if !matches!(
            input.format,
            Format::Glsl(_) | Format::Hlsl(_) | Format::Slang(_) | Format::Script | Format::Command
        ) {
            return Vec::new();
        }
        let mut places = Vec::new();
        if let Some(command) = &input.recipe.command {
            // The second is the script in `python tool.py`. A later one might be a file that the command writes.
            let programs = command.arguments.iter().take(2).map(|name| command.manifest.with_file_name("").join(name));
            places.extend(programs.filter(|path| path.is_file()));
        }
        let mut visited = FxHashSet::default();
        let mut waiting = Vec::from_iter(scan(&input.path()).map(|scanned| (input.path(), Arc::new(scanned))));
        while let Some((path, scanned)) = waiting.pop() {
            let searched = input.recipe.source.include_paths.iter().chain(&self.include_paths);
            for folder in path.parent().into_iter().chain(searched.map(PathBuf::as_path)) {
                for place in scanned.includes.iter().map(|name| folder.join(name)) {
                    let header = self.header(&place).filter(|header| visited.insert(header.real_path.clone()));
                    waiting.extend(header.map(|header| (place.clone(), header)));
                    places.push(place);
                }
            }
        }
        places.retain(|place| place.to_str().is_some());
        places
    }

    fn header(&self, path: &Path) -> Option<Arc<Scanned>> {
        let mut headers = self.headers.lock().expect("no holder panics");
        headers.entry(path.to_owned()).or_insert_with(|| scan(path).map(Arc::new)).clone()
    }
}

fn scan(path: &Path) -> Option<Scanned> {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let real_path = path.canonicalize().ok()?;
    if size > SOURCE_SIZE_LIMIT {
        return Some(Scanned { digest: file_digest(path)?, includes: Vec::new(), real_path });
    }
    let bytes = fs::read(path).ok()?;
    let includes = glsl::decode(&bytes).lines().filter_map(included_name).map(|name| name.replace('\\', "/")).collect();
    Some(Scanned { digest: xxh3_64(&bytes), includes, real_path })
}

/// The name in `#include "name"` or `#include <name>`.
fn included_name(line: &str) -> Option<&str> {
    let (_, directive) = line.split_once('#')?;
    let quoted = directive.trim_start().strip_prefix("include")?;
    quoted.split(['"', '<', '>']).nth(1)
}
