//! Counts the steps that compiling a unit takes, and stops one that takes too many or too long.
//!
//! A step is one visit to an instruction, one try of a rule, or one turn of a loop whose length does not follow from
//! the size of the code. The count depends on the input and the options alone, so it shows a slower compiler on a
//! machine whose clock would not.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use crate::error::Error;

/// The steps that one shader, or one function of a module, may take for one target.
pub const BUDGET: u64 = 120_000_000;

/// The clock is read once in this many steps, which is about a millisecond.
const STEPS_PER_CHECK: u64 = 1 << 15;

/// When `--timeout` ends a unit.
#[derive(Clone, Copy)]
pub struct Deadline {
    started: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Deadline { started: Instant::now(), timeout }
    }

    /// For a unit that has used this much of its time already.
    pub fn sooner_by(self, used: Duration) -> Self {
        Deadline { started: self.started - used, ..self }
    }

    pub fn check(self) -> Result<(), Error> {
        if self.started.elapsed() < self.timeout {
            return Ok(());
        }
        Err(Error::limit(format!("it takes longer than the --timeout of {} s", self.timeout.as_secs_f64())))
    }
}

thread_local! {
    static SPENT: Cell<u64> = const { Cell::new(0) };
    /// Never reached outside [`metered`].
    static NEXT_CHECK: Cell<u64> = const { Cell::new(u64::MAX) };
    static DEADLINE: Cell<Option<Deadline>> = const { Cell::new(None) };
}

/// Counts steps. Past the budget or the deadline it unwinds with an [`Error`], which `Error::from_panic` gives back:
/// that way a loop deep in a pass needs no way to fail of its own.
#[inline]
pub fn spend(steps: usize) {
    let spent = SPENT.get() + steps as u64;
    SPENT.set(spent);
    if spent >= NEXT_CHECK.get() {
        check(spent);
    }
}

#[cold]
fn check(spent: u64) {
    let verdict = match DEADLINE.get() {
        _ if spent > BUDGET => Err(Error::limit(format!("it takes more than the budget of {BUDGET} steps of work"))),
        Some(deadline) => deadline.check(),
        None => Ok(()),
    };
    match verdict {
        Ok(()) => NEXT_CHECK.set((spent + STEPS_PER_CHECK).min(BUDGET + 1)),
        Err(error) => stop(error),
    }
}

/// Ends the unit at a limit, from a place that has no way to fail.
#[cold]
pub fn stop(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// The steps since [`metered`] began.
pub fn spent() -> u64 {
    SPENT.get()
}

/// Runs `work` with a fresh budget. The caller catches what [`spend`] unwinds with.
pub fn metered<T>(deadline: Option<Deadline>, work: impl FnOnce() -> T) -> T {
    struct Disarm;
    impl Drop for Disarm {
        fn drop(&mut self) {
            NEXT_CHECK.set(u64::MAX);
        }
    }
    let _disarm = Disarm;
    SPENT.set(0);
    NEXT_CHECK.set(if deadline.is_some() { 0 } else { BUDGET + 1 });
    DEADLINE.set(deadline);
    work()
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;
    use crate::error::Status;

    #[test]
    fn the_budget_ends_at_its_last_step_and_only_inside_a_unit() {
        let take = |steps: u64| catch_unwind(|| metered(None, || [steps - 1, 1].map(|part| spend(part as usize))));
        assert!(take(BUDGET).is_ok());
        let error = Error::from_panic(&*take(BUDGET + 1).unwrap_err());
        assert!(error.status == Status::Limit && error.message.contains("budget"), "{error}");
        spend(BUDGET as usize);
    }
}
