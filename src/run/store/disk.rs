//! Writes a run's files whole or not at all, and makes them outlast a loss of power.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::code::CODE;

/// The name of a file while it is written.
pub const UNFINISHED: &str = ".unfinished";

/// Up to this many code files and folders are synced one by one. More take one call for the whole file system, which
/// also waits for what other programs have written.
const FEW_CODE_FILES: usize = 64;

/// A run's folder, locked against other processes.
pub struct Disk {
    pub folder: PathBuf,
    handle: File,
    /// The files and folders that were written since the last sync.
    unsynced: Vec<PathBuf>,
}

impl Disk {
    /// Makes the folder, and keeps other runs out of it. A file system without locks is taken as it is.
    pub fn lock(folder: &Path) -> Result<Self> {
        let name = folder.display();
        let created = folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists());
        let created = Vec::from_iter(created);
        fs::create_dir_all(folder).with_context(|| format!("cannot create {name}"))?;
        let handle = File::open(folder).with_context(|| format!("cannot read {name}"))?;
        // A process that was just killed may take a moment to let go.
        let is_held = (0..50).all(|_| {
            let is_held = matches!(handle.try_lock(), Err(TryLockError::WouldBlock));
            is_held.then(|| std::thread::sleep(Duration::from_millis(20))).is_some()
        });
        ensure!(!is_held, "another process is writing a run to {name}");
        // A new folder's name is kept in the folder above it, which we may not be allowed to read.
        let parents = created.into_iter().map(|path| path.join(".."));
        let unsynced = parents.filter(|parent| File::open(parent).is_ok()).collect();
        Ok(Self { folder: folder.to_owned(), handle, unsynced })
    }

    /// Writes a part. The next [`Self::commit`] syncs it.
    pub fn write_part(&mut self, table: &str, name: &str, bytes: &[u8]) -> Result<()> {
        let table = self.folder.join(table);
        let path = table.join(name);
        self.replace(&path, bytes, close)?;
        self.unsynced.extend([path, table]);
        Ok(())
    }

    /// Writes a file that speaks of the parts and the code, once those are on the disk.
    pub fn commit(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.sync_data().with_context(|| format!("cannot write {} to the disk", self.folder.display()))?;
        self.write(name, bytes)
    }

    /// Writes a file at the top of the run, and syncs only that.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace(&self.folder.join(name), bytes, |file| sync(&file).and_then(|()| close(file)))?;
        self.sync_folder()
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot remove {}", path.display())).and(self.sync_folder()),
        }
    }

    fn sync_folder(&self) -> Result<()> {
        sync(&self.handle).with_context(|| format!("cannot write {} to the disk", self.folder.display()))
    }

    fn sync_data(&mut self) -> io::Result<()> {
        let mut paths = std::mem::take(&mut self.unsynced);
        let entries = WalkDir::new(self.folder.join(CODE)).into_iter().flatten();
        let entries = entries.filter(|entry| entry.file_type().is_file() || entry.file_type().is_dir());
        let code = Vec::from_iter(entries.take(FEW_CODE_FILES + 1).map(walkdir::DirEntry::into_path));
        if code.len() > FEW_CODE_FILES {
            rustix::fs::syncfs(&self.handle)?;
        } else {
            // What cannot be opened is a stranger's.
            code.iter().filter_map(|path| File::open(path).ok()).try_for_each(|file| sync(&file))?;
        }
        paths.push(self.folder.clone());
        paths.iter().try_for_each(|path| sync(&File::open(path)?))
    }

    /// The file is there in full, or is as it was.
    fn replace(&self, path: &Path, bytes: &[u8], finish: impl FnOnce(File) -> io::Result<()>) -> Result<()> {
        let unfinished = self.folder.join(UNFINISHED);
        let write = || {
            // One that is left over may be a link.
            _ = fs::remove_file(&unfinished);
            let mut file = File::create_new(&unfinished)?;
            file.write_all(bytes)?;
            finish(file)?;
            fs::rename(&unfinished, path)
        };
        write()
            .inspect_err(|_| _ = fs::remove_file(&unfinished))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Some file systems cannot sync a folder.
fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// NFS may tell of a full disk only here, and dropping the file would not pass that on.
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is not used again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
