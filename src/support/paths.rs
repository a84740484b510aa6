//! The names of files as tables, messages and SPIR-V give them: from the root, with `/` between the parts.

use std::io;
use std::path::{self, Component, Path, PathBuf};

/// The absolute path without `.` and `..`. Links stay, so a corpus behind one keeps the names that the user sees.
pub fn normalized(path: &Path) -> io::Result<PathBuf> {
    Ok(simplified(&path::absolute(path)?))
}

/// The path without `.`, and without each `..` that follows a name.
pub fn simplified(path: &Path) -> PathBuf {
    let mut simple = PathBuf::new();
    for component in path.components() {
        match (component, simple.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = simple.pop(),
            _ => simple.push(component),
        }
    }
    simple
}

/// The name of any path. `root` is [`normalized`].
pub fn name_from(root: &Path, path: &Path) -> io::Result<String> {
    let path = normalized(path)?;
    let shared = path.components().zip(root.components()).take_while(|(a, b)| a == b).count();
    let upwards = root.components().skip(shared).map(|_| Component::ParentDir);
    let mut name = String::new();
    for component in upwards.chain(path.components().skip(shared)) {
        push_name(&mut name, component.as_os_str().as_encoded_bytes());
    }
    Ok(name)
}

/// Bytes that are not UTF-8 are spelled out, because replacing them could give two files one name.
pub fn push_name(name: &mut String, part: &[u8]) {
    let part = part.strip_prefix(b"/").unwrap_or(part);
    if !name.is_empty() && !part.is_empty() {
        name.push('/');
    }
    for chunk in part.utf8_chunks() {
        name.push_str(chunk.valid());
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
}
