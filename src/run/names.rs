//! File names for what a command writes about a unit.

use std::fmt::Write;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64;

/// File systems take 255 bytes in a name.
const NAME_LIMIT: usize = 200;

/// The relative path `FILE.PART.PART`. Different arguments give different paths, and none leads upwards.
///
/// `%` escapes what would break that: a `..` in `file`, and all but letters, digits, `_` and `-` in a part.
pub fn output_path(file: &str, parts: &[&str]) -> PathBuf {
    let (folders, name) = file.rsplit_once('/').unwrap_or(("", file));
    let escaped = |name: &str| if name == ".." { "%2E%2E".to_owned() } else { name.replace('%', "%25") };
    let mut name = escaped(name);
    for part in parts {
        name.push('.');
        for byte in part.bytes() {
            if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-') {
                name.push(byte.into());
            } else {
                write!(name, "%{byte:02X}").expect("a string takes any text");
            }
        }
    }
    folders.split('/').map(escaped).chain([name]).map(shortened).collect()
}

/// Keeps both ends of a long name, with a hash of the whole between them.
fn shortened(name: String) -> String {
    if name.len() <= NAME_LIMIT {
        return name;
    }
    let head = name.floor_char_boundary(100);
    let tail = name.floor_char_boundary(name.len() - 50);
    format!("{}%%{:016x}{}", &name[..head], xxh3_64(name.as_bytes()), &name[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_upwards() {
        let path = output_path("../a/b%.spv", &["../../x", "vertex", "s"]);
        assert_eq!(path, PathBuf::from("%2E%2E/a/b%25.spv.%2E%2E%2F%2E%2E%2Fx.vertex.s"));
        assert_eq!(output_path("a.vert", &["main", "o"]), PathBuf::from("a.vert.main.o"));
    }

    #[test]
    fn long_names_fit_and_stay_apart() {
        let path = |middle: &str| output_path("a.spv", &[&format!("{0}{middle}{0}", "x".repeat(300)), "s"]);
        assert_ne!(path("1"), path("2"));
        assert!(path("1").as_os_str().len() < 255);
    }
}
