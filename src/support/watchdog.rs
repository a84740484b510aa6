//! Ends a [helper](super::helper) from within, when code that we did not write takes too much memory or CPU time.
//! The exit code tells the parent which it was. The clock on the wall would fail a shader because the machine is busy.

use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::error::Error;

/// The largest real shaders take glslang a tenth of this.
const MEMORY_KIB: u64 = 1 << 20;
/// CPU time, of which the largest real shaders take a few hundredths.
const PREPROCESSING_SECONDS: u64 = 2;
/// CPU time. The largest real shaders take a second or two. Structures that double at each level take for ever.
const COMPILING_SECONDS: u64 = 30;
/// By the wall: how long the parent waits for a helper that takes no CPU time, such as one whose disk does not answer.
pub const STALLED: Duration = Duration::from_secs(3600);
const INTERVAL: Duration = Duration::from_millis(50);

const TOO_LARGE: i32 = 90;
const REFUSED_MEMORY: i32 = 92;

/// A bound on the CPU time of one step.
struct Budget {
    seconds: u64,
    exit_code: i32,
    /// In milliseconds of the process's CPU time, while the step runs.
    deadline: AtomicU64,
}

static PREPROCESSING: Budget = Budget::new(PREPROCESSING_SECONDS, 91);
static COMPILING: Budget = Budget::new(COMPILING_SECONDS, 93);

impl Budget {
    const fn new(seconds: u64, exit_code: i32) -> Self {
        Self { seconds, exit_code, deadline: AtomicU64::new(u64::MAX) }
    }

    fn spend_on<T>(&self, work: impl FnOnce() -> T) -> T {
        self.deadline.store(cpu_milliseconds() + 1000 * self.seconds, Ordering::Relaxed);
        let result = work();
        self.deadline.store(u64::MAX, Ordering::Relaxed);
        result
    }
}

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
        }
        for budget in [&PREPROCESSING, &COMPILING] {
            if cpu_milliseconds() > budget.deadline.load(Ordering::Relaxed) {
                exit(budget.exit_code);
            }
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
    PREPROCESSING.spend_on(work)
}

pub fn compiling<T>(work: impl FnOnce() -> T) -> T {
    COMPILING.spend_on(work)
}

/// The limit that a helper has ended at, if it has.
pub fn verdict(name: &str, status: ExitStatus) -> Option<Error> {
    match status.code()? {
        TOO_LARGE => Some(Error::limit(format!("{name} needs more than {} MiB", MEMORY_KIB >> 10))),
        code if code == PREPROCESSING.exit_code => {
            Some(Error::limit(format!("expanding its macros takes over {PREPROCESSING_SECONDS} seconds")))
        }
        code if code == COMPILING.exit_code => {
            Some(Error::limit(format!("{name} took more than {COMPILING_SECONDS} seconds of CPU time")))
        }
        REFUSED_MEMORY => Some(Error::limit(format!("{name} needs more memory than the process may have"))),
        _ => None,
    }
}
