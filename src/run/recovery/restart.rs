//! The signal handler that replaces a crashed process with a new one.
//!
//! The new one has the same process id, so Ctrl-C, `kill`, limits and accounting work as if nothing had happened. The
//! heap may be broken or full by then, so the whole command line is laid out beforehand.

use std::ffi::{CString, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{env, mem, ptr};

use super::{ABORTED, BAD_ACCESS, OUT_OF_MEMORY, PRINTED, SUSPECT};
use crate::support::mark::{MAX_THREADS, Mark};
use crate::support::watchdog::aborted_for_memory;

/// The hidden flag that takes the marks.
pub const ARGUMENT: &str = "after-crashes";
/// The mark of a thread whose crash is no input's fault.
pub const NO_RESTART: Mark = Mark(u64::MAX);

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE];

static IS_ALONE: AtomicBool = AtomicBool::new(false);
static PRINTED_INPUTS: AtomicU64 = AtomicU64::new(0);
static COMMAND: AtomicPtr<CommandLine> = AtomicPtr::new(ptr::null_mut());

pub fn set_printed(inputs: u64) {
    PRINTED_INPUTS.store(inputs, Relaxed);
}

/// Says whether only one input is in flight, which is then to blame for a crash.
pub fn set_alone(is_alone: bool) {
    IS_ALONE.store(is_alone, SeqCst);
}

/// Crashes for another cause than memory.
pub fn abort() -> ! {
    // SAFETY: the place is this thread's own.
    unsafe { *libc::__errno_location() = 0 };
    std::process::abort()
}

struct CommandLine {
    /// The program, its command, a gap for `marks`, the other arguments, and null.
    arguments: Vec<*const c_char>,
    /// The flag with what is known, and capacity for a mark of each thread.
    marks: Vec<u8>,
}

/// While it lives, a crash starts the process anew. It holds the handlers from before.
pub struct Armed([libc::sigaction; SIGNALS.len()]);

impl Armed {
    pub fn new(known: &str) -> io::Result<Self> {
        let flag = format!("--{ARGUMENT}=");
        let given = env::args_os().skip(1).filter(|argument| !argument.as_encoded_bytes().starts_with(flag.as_bytes()));
        let program = env::current_exe().map_or_else(|_| "/proc/self/exe".into(), Into::into);
        let strings = [program].into_iter().chain(given).map(|argument| CString::new(argument.into_vec()));
        let mut arguments = strings.map(|it| Ok(it?.into_raw().cast_const())).collect::<io::Result<Vec<_>>>()?;
        arguments.insert(2, ptr::null());
        arguments.push(ptr::null());
        let mut marks = (flag + known).into_bytes();
        marks.reserve(17 * (MAX_THREADS + 1) + 1);
        COMMAND.store(Box::into_raw(Box::new(CommandLine { arguments, marks })), SeqCst);
        // SAFETY: zeros are a valid `sigaction`, and the handler neither allocates nor locks.
        Ok(Self(SIGNALS.map(|signal| unsafe {
            let [mut action, mut before]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = restart as extern "C" fn(c_int) as usize;
            // Rust gives each thread a second stack for this. A signal that is blocked would stay so in the new process.
            action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER;
            libc::sigaction(signal, &action, &mut before);
            before
        })))
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        for (signal, before) in SIGNALS.into_iter().zip(&self.0) {
            // SAFETY: it is what the system gave us.
            unsafe { libc::sigaction(signal, before, ptr::null_mut()) };
        }
    }
}

extern "C" fn restart(signal: c_int) {
    let letter = match signal {
        _ if !IS_ALONE.load(SeqCst) => SUSPECT,
        libc::SIGSEGV | libc::SIGBUS => BAD_ACCESS,
        libc::SIGABRT if aborted_for_memory() => OUT_OF_MEMORY,
        _ => ABORTED,
    };
    // SAFETY: the swap gives the command line to one thread alone.
    let Some(CommandLine { arguments, marks }) = (unsafe { COMMAND.swap(ptr::null_mut(), SeqCst).as_mut() }) else {
        // Another thread has crashed first, and is about to end this one.
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    };
    let known = marks.len();
    for Mark(mark) in Mark::of_all_threads().filter(|mark| ![Mark::default(), NO_RESTART].contains(mark)) {
        _ = write!(marks, "{mark:x}{}", char::from(letter));
    }
    let restarts = marks.len() > known && Mark::of_this_thread() != NO_RESTART;
    _ = write!(marks, "{:x}{}", PRINTED_INPUTS.load(Relaxed), char::from(PRINTED));
    marks.push(0);
    arguments[2] = marks.as_ptr().cast();
    // SAFETY: the arguments are C strings up to a null. These calls are allowed in a handler.
    unsafe {
        if restarts {
            libc::execv(arguments[0], arguments.as_ptr());
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
