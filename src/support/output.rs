//! Writes the one file that a command's flag names, without harm to what is there.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// What tells a file from all others, by whatever name or link it is reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

/// Writes a whole file or nothing: if the disk is full, the file that was there stays.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let earlier = fs::metadata(path).ok();
    // A rename would put a file in the place of /dev/null or of a pipe.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return fs::write(path, bytes);
    }
    // A link stays, and the file that it leads to is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(earlier) = earlier {
        file.as_file().set_permissions(earlier.permissions())?;
        // Some file systems say only now that there is no room.
        file.as_file().sync_data()?;
    }
    file.persist(&path)?;
    Ok(())
}

/// Writes an HTML page. It replaces only another page, so `show a.comp --html a.comp` destroys no shader.
pub fn write_page(path: &Path, html: &str) -> Result<()> {
    const DOCTYPE: &[u8] = b"<!doctype html";
    if fs::metadata(path).is_ok_and(|earlier| earlier.is_file() && earlier.len() > 0) {
        let mut start = [0; DOCTYPE.len()];
        let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        if !is_read || !start.eq_ignore_ascii_case(DOCTYPE) {
            bail!("{} is there already, and is no HTML page; give the page another name", path.display());
        }
    }
    replace_file(path, html.as_bytes())
}

/// Writes a file, and the folders above it if they are missing.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let result = match (fs::write(path, bytes), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| fs::write(path, bytes))
        }
        (result, _) => result,
    };
    result.with_context(|| format!("cannot write {}", path.display()))
}
