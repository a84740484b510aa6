//! Each thread says which step it is at, so that a crash of the process can be laid at that step's door.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub const MAX_THREADS: usize = 1024;

/// A step of an input, as `run::recovery` numbers them. The default is no step.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark(pub u64);

/// One thread's mark, with a cache line to itself.
#[repr(align(64))]
struct Slot(AtomicU64);

static SLOTS: [Slot; MAX_THREADS] = [const { Slot(AtomicU64::new(0)) }; MAX_THREADS];
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static OWN_SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) });

impl Mark {
    /// Says that the thread is at this step.
    pub fn set(self) {
        let own = OWN_SLOT.get().unwrap_or_else(|| &SLOTS[THREADS.fetch_add(1, Relaxed) % MAX_THREADS]);
        OWN_SLOT.set(Some(own));
        own.0.store(self.0, Relaxed);
    }

    pub fn of_this_thread() -> Self {
        OWN_SLOT.get().map_or(Self::default(), |own| Self(own.0.load(Relaxed)))
    }

    /// Allocates nothing, so a signal handler may call it.
    pub fn of_all_threads() -> impl Iterator<Item = Self> {
        SLOTS.iter().map(|slot| Self(slot.0.load(Relaxed)))
    }
}
