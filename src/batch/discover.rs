//! Finds the shader files under the command line's inputs.

use std::path::{Component, Path, PathBuf};
use std::{fs, io, path};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::run::is_run;
use crate::front::fossilize::{self, Pipeline};
use crate::front::glsl::ShaderKind;

pub const EXTENSIONS: &str = ".spv, .foz, .shader_test, .vert, .frag, .comp, .wasm, .wat, .wast or .ir";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Spirv,
    Archive,
    Script,
    Ir,
    Wasm,
    Wat,
    Wast,
    Glsl(ShaderKind),
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let is = |name: &str| extension.eq_ignore_ascii_case(name);
        if is("spv") {
            Some(Self::Spirv)
        } else if is("foz") {
            Some(Self::Archive)
        } else if is("shader_test") || is("vk_shader_test") {
            Some(Self::Script)
        } else if is("ir") {
            Some(Self::Ir)
        } else if is("wasm") {
            Some(Self::Wasm)
        } else if is("wat") {
            Some(Self::Wat)
        } else if is("wast") {
            Some(Self::Wast)
        } else {
            ShaderKind::ALL.into_iter().find(|kind| is(kind.extension())).map(Self::Glsl)
        }
    }
}

#[derive(Debug)]
pub struct Input {
    pub path: PathBuf,
    /// The path from the root, with `/` between its parts: the `file` of every table.
    pub name: String,
    pub format: Format,
    pub size: u64,
    /// Each pipeline of an archive is an input, with an equal share of its size.
    pub pipeline: Option<Pipeline>,
}

#[derive(Debug, Default)]
pub struct Corpus {
    /// Largest first, so that no long job is left for the end, and then by name.
    pub inputs: Vec<Input>,
    /// The files that they are in.
    pub files: usize,
    /// Files in the folders that are not shaders.
    pub ignored: usize,
    /// What could not be searched.
    pub warnings: Vec<String>,
}

/// Fails if an input is missing or there is no shader at all. A file that is named twice counts once.
pub fn discover(paths: &[PathBuf], root: &Path) -> Result<Corpus> {
    if !root.is_dir() {
        bail!("the root {} is not a folder", root.display());
    }
    let root = normalized(root)?;
    let mut corpus = Corpus::default();
    for start in paths {
        let is_folder = fs::metadata(start).with_context(|| format!("cannot read {}", start.display()))?.is_dir();
        if !is_folder && Format::of(start).is_none() {
            bail!("{}: the name of a shader must end in {EXTENSIONS}", start.display());
        }
        let prefix = relative_name(&normalized(start)?, &root);
        // The code in an earlier run is output, and `--force` may be about to remove it.
        let is_input = |entry: &DirEntry| entry.depth() == 0 || !entry.file_type().is_dir() || !is_run(entry.path());
        for entry in WalkDir::new(start).follow_links(true).into_iter().filter_entry(is_input) {
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                // A shader that is a broken link gets a row that says so.
                Err(error) => match error.path().filter(|path| Format::of(path).is_some() && !path.is_dir()) {
                    Some(path) => path.to_owned(),
                    None => {
                        corpus.warnings.push(error.to_string());
                        continue;
                    }
                },
            };
            let Some(format) = Format::of(&path) else {
                corpus.ignored += 1;
                continue;
            };
            let mut name = prefix.clone();
            push_name(&mut name, &path.as_os_str().as_encoded_bytes()[start.as_os_str().len()..]);
            corpus.inputs.push(Input { path, name, format, size: 0, pipeline: None });
        }
    }
    if corpus.inputs.is_empty() {
        bail!("found no shaders: no file's name ends in {EXTENSIONS}");
    }
    corpus.inputs.par_iter_mut().for_each(|input| {
        input.size = fs::metadata(&input.path).map_or(0, |metadata| metadata.len());
    });
    corpus.inputs.par_sort_unstable_by(|a, b| b.size.cmp(&a.size).then_with(|| a.name.cmp(&b.name)));
    corpus.inputs.dedup_by(|a, b| a.name == b.name);
    corpus.files = corpus.inputs.len();
    corpus.split_archives();
    Ok(corpus)
}

impl Corpus {
    /// An archive that cannot be read stays as it is, and gets a row that says why.
    fn split_archives(&mut self) {
        let archives: Vec<Input> = self.inputs.extract_if(.., |input| input.format == Format::Archive).collect();
        for archive in archives {
            let Ok(index) = fossilize::index(&archive.path, archive.size) else {
                self.inputs.push(archive);
                continue;
            };
            self.warnings.extend(index.warning.map(|warning| format!("{}: {warning}", archive.name)));
            let size = archive.size / index.pipelines.len() as u64;
            self.inputs.extend(index.pipelines.into_iter().map(|pipeline| Input {
                path: archive.path.clone(),
                name: archive.name.clone(),
                format: Format::Archive,
                size,
                pipeline: Some(pipeline),
            }));
        }
        self.inputs.sort_by_key(|input| std::cmp::Reverse(input.size));
    }
}

/// The absolute path without `.` and `..`. Links stay, so a corpus behind one keeps the names that the user sees.
fn normalized(path: &Path) -> io::Result<PathBuf> {
    let mut normal = PathBuf::new();
    for component in path::absolute(path)?.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    Ok(normal)
}

fn relative_name(path: &Path, root: &Path) -> String {
    let shared = path.components().zip(root.components()).take_while(|(a, b)| a == b).count();
    let mut name = String::new();
    for component in root.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared))
    {
        push_name(&mut name, component.as_os_str().as_encoded_bytes());
    }
    name
}

/// Bytes that are not UTF-8 are spelled out, because replacing them could give two files one name.
fn push_name(name: &mut String, part: &[u8]) {
    let part = part.strip_prefix(b"/").unwrap_or(part);
    if !name.is_empty() && !part.is_empty() {
        name.push('/');
    }
    for chunk in part.utf8_chunks() {
        name.push_str(chunk.valid());
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
}
