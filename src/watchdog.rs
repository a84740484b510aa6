//! Ends a [helper](crate::helper) from within, when code that we did not write takes too much memory or expands macros
//! without end. The exit code tells the parent which it was.

use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::error::Error;

/// The largest real shaders take glslang a tenth of this.
const MEMORY_KIB: u64 = 1 << 20;
/// CPU time, of which the largest real shaders take a few hundredths.
const PREPROCESSING_SECONDS: u64 = 2;
const INTERVAL: Duration = Duration::from_millis(50);

const TOO_LARGE: i32 = 90;
const TOO_SLOW: i32 = 91;
const REFUSED_MEMORY: i32 = 92;

/// In milliseconds of the process's CPU time.
static DEADLINE: AtomicU64 = AtomicU64::new(u64::MAX);

fn cpu_milliseconds() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

fn memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
}

pub fn start() {
    let watch = || loop {
        std::thread::sleep(INTERVAL);
        if memory_kib().is_some_and(|used| used > MEMORY_KIB) {
            exit(TOO_LARGE);
        } else if cpu_milliseconds() > DEADLINE.load(Ordering::Relaxed) {
            exit(TOO_SLOW);
        }
    };
    // Without the thread, the parent's time limit still holds.
    _ = std::thread::Builder::new().spawn(watch);
    // SAFETY: the handler neither allocates nor locks.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(i32) as usize) };
}

/// Under `ulimit -d`, a vector that doubles can be refused before the memory in use has reached our limit. Any other
/// abort goes on when this returns.
extern "C" fn on_abort(_: i32) {
    if aborted_for_memory() {
        exit(REFUSED_MEMORY);
    }
}

/// For a handler of `SIGABRT`: whether the last thing that the system refused this thread was memory.
pub fn aborted_for_memory() -> bool {
    std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
}

/// Skips the destructors of C++, which would run beside the thread that still uses their objects.
fn exit(code: i32) -> ! {
    // SAFETY: it may be called at any time.
    unsafe { libc::_exit(code) }
}

pub fn preprocessing<T>(work: impl FnOnce() -> T) -> T {
    DEADLINE.store(cpu_milliseconds() + 1000 * PREPROCESSING_SECONDS, Ordering::Relaxed);
    let result = work();
    DEADLINE.store(u64::MAX, Ordering::Relaxed);
    result
}

/// The limit that a helper has ended at, if it has.
pub fn verdict(name: &str, status: ExitStatus) -> Option<Error> {
    match status.code()? {
        TOO_LARGE => Some(Error::limit(format!("{name} needs more than {} MiB", MEMORY_KIB >> 10))),
        TOO_SLOW => Some(Error::limit(format!("expanding its macros takes over {PREPROCESSING_SECONDS} seconds"))),
        REFUSED_MEMORY => Some(Error::limit(format!("{name} needs more memory than the process may have"))),
        _ => None,
    }
}
