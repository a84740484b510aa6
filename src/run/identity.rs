//! Digests of what decides a result besides its input: the compiler's build and its options.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use crate::pipeline::Options;

/// The type and the name of the ELF note in which the linker leaves a hash of the program.
const BUILD_ID_NOTE: &[u8; 8] = b"\x03\0\0\0GNU\0";

/// Differs for any two builds. Where the running program cannot be read, it differs for any two processes.
pub fn of_build() -> u64 {
    static BUILD: LazyLock<u64> = LazyLock::new(|| read_build().unwrap_or_else(|_| fastrand::u64(..)));
    *BUILD
}

/// Hashing the whole program would take longer than a small run does.
fn read_build() -> io::Result<u64> {
    let mut program = File::open("/proc/self/exe")?;
    let mut start = [0; 4096];
    program.read_exact(&mut start)?;
    let file = program.metadata()?;
    Ok(match start.windows(BUILD_ID_NOTE.len()).any(|bytes| bytes == BUILD_ID_NOTE) {
        true => xxh3_64_with_seed(&start, file.len()),
        false => {
            xxh3_64(format!("{:?}", (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())).as_bytes())
        }
    })
}

/// Covers the user's rules. The built-in ones are part of the build.
pub fn of_options(options: &Options) -> u128 {
    let rules = options.rules.as_ref().map(|set| &set.rules);
    xxh3_128(format!("{:?}", (Options { rules: None, ..options.clone() }, rules)).as_bytes())
}
