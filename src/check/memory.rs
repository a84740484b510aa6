//! The memory that the interpreter and the emulator run on.
//!
//! An access out of bounds reads zeros or writes nothing, and is noted. So is a race: two accessors touch a byte with
//! no barrier between them, and one of them changes it. Atomics don't race with each other. An *accessor* is whatever
//! the caller takes to run in order: an invocation for the interpreter, a wave for the emulator.

use std::rc::Rc;

use super::events::Events;
use super::image::Image;

/// Addresses have 48 bits; the rest is ignored, as by the hardware.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// Who last did something to a byte, and when: `phase << 11 | accessor`. Phases start at 1.
type Stamp = u32;

const ACCESSOR_BITS: u32 = 11;
const SEVERAL: Stamp = (1 << ACCESSOR_BITS) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

/// Counts the stretches between barriers.
#[derive(Clone, Copy, Debug)]
struct Clock {
    phase: u32,
    /// The first phase of the running workgroup. Nothing orders it after earlier ones.
    workgroup: u32,
}

impl Clock {
    fn conflicts(self, stamp: Stamp, now: Stamp) -> bool {
        let phase = stamp >> ACCESSOR_BITS;
        stamp != 0 && (phase < self.workgroup || phase == self.phase && stamp != now)
    }

    fn tick(&mut self) {
        self.phase = (self.phase + 1).min(Stamp::MAX >> ACCESSOR_BITS);
    }
}

#[derive(Clone, Debug)]
struct Region {
    address: u64,
    /// Each run starts from a launch's memory, and copies only the regions that it changes.
    bytes: Rc<Vec<u8>>,
    writable: bool,
    /// A stamp of each `Kind` for each byte, as far as accesses have reached. Empty if the region is read-only.
    stamps: Vec<[Stamp; 3]>,
}

/// Regions of bytes at addresses. One holds the buffers, another a workgroup's shared memory.
#[derive(Clone, Debug)]
pub struct AddressSpace {
    /// Sorted by address.
    regions: Vec<Region>,
    clock: Clock,
    pub events: Events,
    pub ignores_races: bool,
}

impl Default for AddressSpace {
    fn default() -> Self {
        Self {
            regions: Vec::new(),
            clock: Clock { phase: 1, workgroup: 1 },
            events: Events::default(),
            ignores_races: false,
        }
    }
}

impl AddressSpace {
    /// Adds a region, which must not overlap another. A write to one that isn't `writable` is out of bounds.
    pub fn map(&mut self, address: u64, bytes: Vec<u8>, writable: bool) {
        let address = address & ADDRESS_MASK;
        let at = self.regions.partition_point(|region| region.address < address);
        self.regions.insert(at, Region { address, bytes: Rc::new(bytes), writable, stamps: Vec::new() });
    }

    /// Removes the regions that start in the `length` bytes from `address`.
    pub fn unmap(&mut self, address: u64, length: u64) {
        self.regions.retain(|region| region.address.wrapping_sub(address & ADDRESS_MASK) >= length);
    }

    /// The address and the bytes of each region that can be written.
    pub fn writable(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.regions.iter().filter(|region| region.writable).map(|region| (region.address, &region.bytes[..]))
    }

    /// Adds a region far from all others, so that no 32-bit offset leads from one to the next.
    pub fn allocate(&mut self, bytes: Vec<u8>, writable: bool) -> u64 {
        let address = (self.regions.len() as u64 + 1) << 34;
        self.map(address, bytes, writable);
        address
    }

    /// The bytes from `address` to the end of its region. Looking at them is not an access.
    pub fn bytes(&self, address: u64) -> &[u8] {
        self.locate(address, 0).map_or(&[], |(region, offset)| &self.regions[region].bytes[offset..])
    }

    pub fn bytes_mut(&mut self, address: u64) -> &mut [u8] {
        self.locate(address, 0)
            .map_or(&mut [], |(region, offset)| &mut Rc::make_mut(&mut self.regions[region].bytes)[offset..])
    }

    #[inline]
    fn locate(&self, address: u64, size: usize) -> Option<(usize, usize)> {
        let address = address & ADDRESS_MASK;
        let index = self.regions.partition_point(|region| region.address <= address).checked_sub(1)?;
        let offset = (address - self.regions[index].address) as usize;
        (offset + size <= self.regions[index].bytes.len()).then_some((index, offset))
    }

    /// Gives the old value, after replacing it if `kind` writes.
    #[inline]
    fn access(&mut self, address: u64, size: usize, accessor: u32, kind: Kind, update: impl FnOnce(u64) -> u64) -> u64 {
        let allowed = |&(region, _): &(usize, usize)| kind == Kind::Read || self.regions[region].writable;
        let Some((region, offset)) = self.locate(address, size).filter(allowed) else {
            self.events.out_of_bounds = true;
            return 0;
        };
        let region = &mut self.regions[region];
        let clock = self.clock;
        let old = read_word(&region.bytes[offset..offset + size]);
        let mut changed = false;
        if kind != Kind::Read {
            let bytes = &mut Rc::make_mut(&mut region.bytes)[offset..offset + size];
            write_word(bytes, update(old));
            changed = read_word(bytes) != old;
            self.events.stored = true;
        }
        if self.ignores_races {
            return old;
        }
        if region.writable && region.stamps.len() < offset + size {
            region.stamps.resize(offset + size, [0; 3]);
        }
        let now = clock.phase << ACCESSOR_BITS | (accessor % SEVERAL);
        // Neighbouring bytes mostly have the same history.
        let is_alike = |a: &[Stamp; 3], b: &[Stamp; 3]| (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) == 0;
        for alike in region.stamps.get_mut(offset..offset + size).unwrap_or_default().chunk_by_mut(is_alike) {
            let stamps = alike[0];
            let read = clock.conflicts(stamps[Kind::Read as usize], now);
            let written = clock.conflicts(stamps[Kind::Write as usize], now);
            let updated = clock.conflicts(stamps[Kind::Atomic as usize], now);
            self.events.raced |= match kind {
                Kind::Read => written || updated,
                // Many invocations may store the same value.
                Kind::Write => changed && (read || written) || updated,
                Kind::Atomic => read || written,
            };
            let stamp = match stamps[kind as usize] {
                stamp if !clock.conflicts(stamp, now) => now,
                stamp if stamp >> ACCESSOR_BITS == clock.phase => stamp | SEVERAL,
                stamp => stamp,
            };
            alike.iter_mut().for_each(|stamps| stamps[kind as usize] = stamp);
        }
        old
    }

    /// Reads `size` bytes, at most 8.
    #[inline]
    pub fn load(&mut self, address: u64, size: usize, accessor: u32) -> u64 {
        self.access(address, size, accessor, Kind::Read, |old| old)
    }

    #[inline]
    pub fn store(&mut self, address: u64, size: usize, accessor: u32, value: u64) {
        self.access(address, size, accessor, Kind::Write, |_| value);
    }

    /// Gives the old value.
    pub fn atomic(&mut self, address: u64, size: usize, accessor: u32, update: impl FnOnce(u64) -> u64) -> u64 {
        self.access(address, size, accessor, Kind::Atomic, update)
    }

    /// Orders the workgroup's accesses so far before its later ones.
    pub fn barrier(&mut self) {
        self.clock.tick();
    }

    /// Orders all accesses so far before all later ones, as the end of a dispatch does.
    pub fn synchronize(&mut self) {
        self.regions.iter_mut().for_each(|region| region.stamps.clear());
    }
}

/// Up to 8 bytes, the lowest first.
#[inline]
pub fn read_word(bytes: &[u8]) -> u64 {
    match bytes.try_into() {
        Ok(four) => u32::from_le_bytes(four).into(),
        Err(_) => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn write_word(bytes: &mut [u8], word: u64) {
    match <&mut [u8; 4]>::try_from(&mut *bytes) {
        Ok(four) => *four = (word as u32).to_le_bytes(),
        Err(_) => (0..).zip(bytes).for_each(|(index, byte)| *byte = (word >> (8 * index)) as u8),
    }
}

/// All that a shader can read and write.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub global: AddressSpace,
    /// The running workgroup's, from address 0.
    pub shared: AddressSpace,
    pub images: Vec<Image>,
}

impl Memory {
    /// Starts a workgroup, with shared memory of zeros.
    pub fn begin_workgroup(&mut self, shared_size: u32) {
        self.global.clock.tick();
        self.global.clock.workgroup = self.global.clock.phase;
        self.shared = AddressSpace {
            events: self.shared.events,
            ignores_races: self.global.ignores_races,
            ..AddressSpace::default()
        };
        self.shared.map(0, vec![0; shared_size as usize], true);
    }

    pub fn events(&self) -> Events {
        let shared = Events { stored: false, ..self.shared.events };
        self.images.iter().map(|image| image.events).chain([shared]).fold(self.global.events, |all, one| Events {
            out_of_bounds: all.out_of_bounds || one.out_of_bounds,
            raced: all.raced || one.raced,
            stored: all.stored || one.stored,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(run: impl FnOnce(&mut Memory, u64)) -> Events {
        let mut memory = Memory::default();
        let buffer = memory.global.allocate(vec![0; 8], true);
        memory.begin_workgroup(0);
        run(&mut memory, buffer);
        memory.events()
    }

    #[test]
    fn a_barrier_orders_its_own_workgroup_only() {
        let raced = |between: fn(&mut Memory)| {
            let run = |memory: &mut Memory, buffer| {
                memory.global.store(buffer, 4, 0, 7);
                between(memory);
                assert_eq!(memory.global.load(buffer, 4, 1), 7);
            };
            events(run).raced
        };
        assert!(raced(|_| ()));
        assert!(!raced(|memory| memory.global.barrier()));
        assert!(raced(|memory| memory.begin_workgroup(0)));
        assert!(!raced(|memory| memory.global.synchronize()));
    }

    #[test]
    fn a_write_races_with_any_earlier_reader() {
        let run = |memory: &mut Memory, buffer| {
            memory.global.load(buffer, 4, 0);
            memory.global.load(buffer, 4, 1);
            memory.global.store(buffer, 4, 1, 7);
        };
        assert!(events(run).raced);
    }

    #[test]
    fn atomics_neighbouring_bytes_and_equal_stores_do_not_race() {
        let run = |memory: &mut Memory, buffer| {
            for accessor in 0..2 {
                assert_eq!(memory.global.atomic(buffer, 4, accessor, |old| old + 1), u64::from(accessor));
                memory.global.store(buffer + 4 + u64::from(accessor), 1, accessor, 9);
                memory.global.store(buffer + 6, 2, accessor, 5);
            }
        };
        assert_eq!(events(run), Events { stored: true, ..Events::default() });
    }

    #[test]
    fn a_store_over_the_end_is_dropped() {
        let events = events(|memory, buffer| memory.global.store(buffer + 6, 4, 0, 1));
        assert_eq!(events, Events { out_of_bounds: true, ..Events::default() });
    }
}
