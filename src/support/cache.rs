//! The cache on disk: one file of bounded size that maps 128-bit keys to bytes, for any number of processes at once.
//!
//! ```text
//! head | index: buckets of slots | ring of entries: key, checksum, length, bytes
//! ```
//!
//! Entries are appended to the ring, and so overwrite the oldest. A slot holds some bits of a key and where its entry
//! was written. Nothing is trusted: an entry counts only if it has the whole key and its checksum, so a race, a torn
//! write, a damaged file and an overwritten entry are all just misses. Only moving the head takes a lock, and no part
//! of the file is held in memory. A cache that cannot be written only makes the next run slower, so failure is silent.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, io};

use rustix::fs::{Advice, fadvise};
use xxhash_rust::xxh3::xxh3_64;

/// The number changes with the layout.
const FILE_NAME: &str = "cache-1";
const DEFAULT_SIZE: u64 = 1 << 30;
const SIZES: std::ops::RangeInclusive<u64> = 64 << 10..=1 << 40;
/// That of the temporary file that serves when the folder cannot be written.
const STAND_IN_SIZE: u64 = 64 << 20;

/// A position counts the bytes ever appended, in this many bits. The rest of a slot is from the key.
const POSITION_BITS: u32 = 44;
const POSITION_MASK: u64 = (1 << POSITION_BITS) - 1;
const SLOTS: usize = 16;
const BUCKET_BYTES: u64 = 8 * SLOTS as u64;
/// One slot for each 256 bytes: the smallest entries have about 400.
const BYTES_PER_BUCKET: u64 = 256 * SLOTS as u64;
const HEADER_BYTES: usize = 16 + 8 + 4;
/// Most entries come whole with the first read.
const FIRST_READ: usize = 1024;
/// A process takes at most this much of the ring ahead of its needs.
const MAX_SPARE: u64 = 256 << 10;

pub struct Cache {
    file: File,
    buckets: u64,
    ring_bytes: u64,
    space: Mutex<Space>,
}

/// The positions that this process has taken and not yet filled.
struct Space {
    next: u64,
    end: u64,
    written: u64,
}

impl Cache {
    /// The user's cache. Without one that can be written, copies within a run are still found in a temporary one.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: LazyLock<Option<Cache>> = LazyLock::new(|| {
            let size = env::var("SHADERMILL_CACHE_SIZE").map_or(Some(DEFAULT_SIZE), |text| parse_size(&text));
            let size = size.unwrap_or_else(|| {
                eprintln!("warning: SHADERMILL_CACHE_SIZE is not a size from 64K to 1024G, such as 500M; using 1G");
                DEFAULT_SIZE
            });
            let chosen = env::var_os("SHADERMILL_CACHE_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
            let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("shadermill")));
            let own = folder.and_then(|folder| Cache::open(&folder, size).ok());
            own.or_else(|| Cache::in_file(tempfile::tempfile().ok()?, size.min(STAND_IN_SIZE)).ok())
        });
        SHARED.as_ref()
    }

    fn open(folder: &Path, size: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join(FILE_NAME))?;
        Self::in_file(file, size)
    }

    fn in_file(file: File, size: u64) -> io::Result<Self> {
        if file.metadata()?.len() > size {
            file.set_len(0)?;
        }
        // Reading ahead in the index would fill pages with zeros for nothing.
        _ = fadvise(&file, 0, None, Advice::Random);
        let buckets = size / BYTES_PER_BUCKET;
        let head = read_head(&file);
        let space = Mutex::new(Space { next: head, end: head, written: 0 });
        Ok(Self { file, buckets, ring_bytes: size - (buckets + 1) * BUCKET_BYTES, space })
    }

    pub fn get(&self, key: u128) -> Option<Vec<u8>> {
        let slots = self.slots(key).into_iter().filter(|&slot| slot & !POSITION_MASK == tag(key));
        let (slot, bytes) = slots.into_iter().find_map(|slot| Some((slot, self.read(slot & POSITION_MASK, key)?)))?;
        // What is in use moves to the front before it is overwritten.
        if self.age(slot, self.head()) > self.ring_bytes / 4 * 3 {
            self.put(key, &bytes);
        }
        Some(bytes)
    }

    pub fn put(&self, key: u128, bytes: &[u8]) -> Option<()> {
        let length = u32::try_from(bytes.len()).ok().filter(|_| self.takes(bytes.len()))?;
        let entry = [&key.to_le_bytes()[..], &xxh3_64(bytes).to_le_bytes(), &length.to_le_bytes(), bytes].concat();
        let position = self.allocate(entry.len() as u64)?;
        self.file.write_all_at(&entry, self.entry_offset(position)).ok()?;
        let slots = self.slots(key);
        // The search starts at a place of the key's own, so that two writers seldom take the same free slot.
        let places = (0..SLOTS).map(|place| (place + (key >> 64) as usize % SLOTS) % SLOTS);
        let place = places.max_by_key(|&place| match slots[place] {
            slot if slot & !POSITION_MASK == tag(key) => u64::MAX,
            0 => u64::MAX - 1,
            slot => self.age(slot, position),
        })?;
        let slot = tag(key) | position;
        self.file.write_all_at(&slot.to_le_bytes(), self.bucket_offset(key) + 8 * place as u64).ok()
    }

    /// One entry may not push most of the others out.
    fn takes(&self, length: usize) -> bool {
        length as u64 <= self.ring_bytes / 4
    }

    fn bucket_offset(&self, key: u128) -> u64 {
        (1 + key as u64 % self.buckets) * BUCKET_BYTES
    }

    fn entry_offset(&self, position: u64) -> u64 {
        (1 + self.buckets) * BUCKET_BYTES + position % self.ring_bytes
    }

    /// What lies past the file's end is empty.
    fn slots(&self, key: u128) -> [u64; SLOTS] {
        let mut slots = [0u64; SLOTS];
        _ = self.file.read_at(bytemuck::cast_slice_mut(&mut slots), self.bucket_offset(key));
        slots.map(u64::from_le)
    }

    /// How much has been appended since. Another process may be ahead of `head`, but not by more than the ring.
    fn age(&self, slot: u64, head: u64) -> u64 {
        let is_ahead = slot.wrapping_sub(head) & POSITION_MASK < self.ring_bytes;
        if is_ahead { 0 } else { head.wrapping_sub(slot) & POSITION_MASK }
    }

    fn read(&self, position: u64, key: u128) -> Option<Vec<u8>> {
        let mut first = [0; FIRST_READ];
        let offset = self.entry_offset(position);
        let found = self.file.read_at(&mut first, offset).ok()?;
        let (checksum, rest) = first[..found].strip_prefix(&key.to_le_bytes())?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let length = Some(u32::from_le_bytes(*length) as usize).filter(|&length| self.takes(length))?;
        let mut bytes = vec![0; length];
        let known = rest.len().min(length);
        bytes[..known].copy_from_slice(&rest[..known]);
        self.file.read_exact_at(&mut bytes[known..], offset + (HEADER_BYTES + known) as u64).ok()?;
        (xxh3_64(&bytes) == u64::from_le_bytes(*checksum)).then_some(bytes)
    }

    /// As this process last saw it.
    fn head(&self) -> u64 {
        self.space.lock().expect("no holder panics").end
    }

    fn allocate(&self, length: u64) -> Option<u64> {
        let space = &mut *self.space.lock().expect("no holder panics");
        if space.end - space.next < length {
            // Where the file system has no locks, two processes may take the same space, and lose those entries.
            _ = self.file.lock();
            let head = read_head(&self.file);
            let mut start = if head == space.end { space.next } else { head };
            if start % self.ring_bytes + length > self.ring_bytes {
                start = start.next_multiple_of(self.ring_bytes);
            }
            let wanted = length + space.written.min(MAX_SPARE).min(self.ring_bytes / 64);
            let end = start + wanted.min(self.ring_bytes - start % self.ring_bytes);
            let (start, end) = if end > POSITION_MASK { (0, length) } else { (start, end) };
            let moved = self.file.write_all_at(&end.to_le_bytes(), 0);
            _ = self.file.unlock();
            moved.ok()?;
            space.next = start;
            space.end = end;
        }
        space.next += length;
        space.written += length;
        Some(space.next - length)
    }
}

fn read_head(file: &File) -> u64 {
    let mut head = [0; 8];
    _ = file.read_at(&mut head, 0);
    u64::from_le_bytes(head) & POSITION_MASK
}

/// Never 0, which is a free slot.
fn tag(key: u128) -> u64 {
    (key >> 64) as u64 & !POSITION_MASK | 1 << POSITION_BITS
}

/// Bytes, or a number of `K`, `M` or `G` of 1,024 each.
fn parse_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "K", "M", "G"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power)).filter(|size| SIZES.contains(size))
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_128;

    use super::*;

    const SIZE: u64 = 1 << 20;

    fn entry(number: u32) -> (u128, Vec<u8>) {
        (xxh3_128(&number.to_le_bytes()), number.to_le_bytes().repeat(number as usize % 700))
    }

    fn put(cache: &Cache, number: u32) {
        let (key, bytes) = entry(number);
        cache.put(key, &bytes).unwrap();
    }

    /// A hit must have the right bytes.
    fn has(cache: &Cache, number: u32) -> bool {
        let (key, bytes) = entry(number);
        cache.get(key).inspect(|found| assert_eq!(*found, bytes)).is_some()
    }

    #[test]
    fn the_oldest_go_first_unless_they_are_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), SIZE).unwrap();
        for number in 0..5000 {
            put(&cache, number);
            assert!(has(&cache, 0));
        }
        assert!(cache.file.metadata().unwrap().len() <= SIZE);
        assert!((4700..5000).all(|number| has(&cache, number)) && !(1..4000).any(|number| has(&cache, number)));
        assert!(cache.put(1, &[0; SIZE as usize / 2]).is_none());

        let smaller = Cache::open(folder.path(), SIZE / 2).unwrap();
        assert!(smaller.file.metadata().unwrap().len() <= SIZE / 2);
    }

    #[test]
    fn writers_with_a_handle_each_share_it() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for first in 0..4 {
                let cache = Cache::open(folder.path(), 16 * SIZE).unwrap();
                scope.spawn(move || (first..2000).step_by(4).for_each(|number| put(&cache, number)));
            }
        });
        let cache = Cache::open(folder.path(), 16 * SIZE).unwrap();
        assert!((0..2000).filter(|&number| has(&cache, number)).count() >= 1995);
    }

    #[test]
    fn damage_gives_misses_and_heals() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let cache = Cache::open(folder.path(), SIZE).unwrap();
        (0..300).for_each(|number| put(&cache, number));
        let length = cache.file.metadata().unwrap().len();
        (0..300).for_each(|_| cache.file.write_all_at(&[random.u8(..)], random.u64(..length)).unwrap());
        assert!((50..250).contains(&(0..300).filter(|&number| has(&cache, number)).count()));

        fs::write(folder.path().join(FILE_NAME), Vec::from_iter((0..length).map(|_| random.u8(..)))).unwrap();
        let cache = Cache::open(folder.path(), SIZE).unwrap();
        assert!(!(0..300).any(|number| has(&cache, number)));
        (0..300).for_each(|number| put(&cache, number));
        assert!((0..300).all(|number| has(&cache, number)));
    }

    #[test]
    fn sizes() {
        assert_eq!(["65536", "3m", "2G"].map(parse_size), [Some(65536), Some(3 << 20), Some(2 << 30)]);
        assert_eq!(["", "1K", "5X", "-1M", "99999999999G"].map(parse_size), [None; 5]);
    }
}
