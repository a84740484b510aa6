//! Finds the files that `#include` names, and remembers where it has looked.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::front::Place;
use crate::support::paths::simplified;

/// A place where `#include` looked, and what it found.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Include {
    pub path: PathBuf,
    hash: Option<u128>,
}

impl Include {
    pub fn read(path: &Path) -> (Self, Option<Vec<u8>>) {
        // Reading a device or a pipe might never end.
        let bytes = path.is_file().then(|| fs::read(path).ok()).flatten();
        (Self { path: path.to_owned(), hash: bytes.as_deref().map(xxh3_128) }, bytes)
    }

    pub fn is_current(&self) -> bool {
        Self::read(&self.path).0 == *self
    }
}

/// The search for one stage's headers.
pub struct Headers<'a> {
    /// Those of `-I`.
    folders: &'a [Place],
    /// The source, and then each header that was found. glslang knows them by their names alone.
    files: Vec<Place>,
    pub tried: Vec<Include>,
}

impl<'a> Headers<'a> {
    pub fn new(source: &Place, folders: &'a [Place]) -> Self {
        let source = Place { path: source.path.clone(), name: quotable(&source.name) };
        Self { folders, files: vec![source], tried: Vec::new() }
    }

    /// The name and the text of the header that the file named `from` asks for.
    pub fn find(&mut self, asked: &str, from: &str, is_quoted: bool) -> Option<(String, String)> {
        // As it is written on Windows.
        let asked = &asked.replace('\\', "/");
        let includer = self.files.iter().rfind(|file| file.name == from).unwrap_or(&self.files[0]);
        let folder_name = includer.name.rsplit_once('/').map_or("", |(folder, _)| folder);
        let beside = [Place { path: includer.path.parent()?.to_owned(), name: folder_name.to_owned() }];
        // glslang asks again, as if for `<name>`, when the quoted form is not found.
        for folder in if is_quoted { &beside } else { self.folders } {
            let path = folder.path.join(asked);
            let (include, bytes) = Include::read(&path);
            if !self.tried.contains(&include) {
                self.tried.push(include);
            }
            let Some(bytes) = bytes else { continue };
            let name = quotable(&simplified(&Path::new(&folder.name).join(asked)).to_string_lossy());
            self.files.push(Place { path, name: name.clone() });
            return Some((name, super::decode(&bytes).into_owned() + "\n"));
        }
        None
    }
}

/// A name as it can stand in a `#line` directive.
pub fn quotable(name: &str) -> String {
    name.replace(['"', '\\', '\n', '\r'], "?")
}
