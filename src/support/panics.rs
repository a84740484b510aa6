//! Turns a panic into the failure of one unit.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::error::{Error, Result};

thread_local! {
    /// Whether a panic on this thread will become a unit's failure.
    static COMPILING: Cell<bool> = const { Cell::new(false) };
    static PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// From now on, the place of a panic while compiling is told in the unit's message, and not on the terminal. The hook
/// is the whole process's, so the library leaves it alone.
pub fn keep_panics_quiet() {
    let print = panic::take_hook();
    let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
    panic::set_hook(Box::new(move |panic| {
        PANIC_PLACE.set(panic.location().map(ToString::to_string));
        if wants_backtrace || !COMPILING.get() {
            print(panic);
        }
    }));
}

/// Runs work of which a panic, or the end of its budget, is the unit's failure.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = COMPILING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    COMPILING.set(before);
    result.unwrap_or_else(|panic| {
        let mut error = Error::from_panic(&*panic);
        let place = PANIC_PLACE.take().filter(|_| !panic.is::<Error>());
        error.message.extend(place.map(|place| format!(" (at {place})")));
        Err(error)
    })
}
