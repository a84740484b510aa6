//! Counts the steps that compiling a unit takes, and stops one that takes too many or too long.
//!
//! A step is one visit to an instruction, one try of a rule, or one turn of a loop whose length does not follow from
//! the size of the code. The count depends on the input and the options alone, so it shows a slower compiler on a
//! machine whose clock would not.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use super::error::Error;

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
    static DECISIONS: Cell<u32> = const { Cell::new(0) };
/// Never reached while the meter is stopped.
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

/// Counts decisions of the pass that is running. They are its firings in the `rules` table.
#[inline]
pub fn count_decisions(count: usize) {
    DECISIONS.set(DECISIONS.get() + count as u32);
}

/// Goes on counting for a function that has taken `steps` so far. The caller catches what [`spend`] unwinds with.
#[inline]
pub fn start_meter(steps: u64, deadline: Option<Deadline>) {
    SPENT.set(steps);
    DECISIONS.set(0);
    NEXT_CHECK.set(if deadline.is_some() { 0 } else { BUDGET + 1 });
    DEADLINE.set(deadline);
}

pub struct Reading {
    /// All of the function's.
    pub steps: u64,
    /// Those since the meter was started.
    pub decisions: u32,
}

#[inline]
pub fn stop_meter() -> Reading {
    NEXT_CHECK.set(u64::MAX);
    Reading { steps: SPENT.get(), decisions: DECISIONS.get() }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;
    use crate::support::error::Status;

    #[test]
    fn the_budget_ends_at_its_last_step_and_only_inside_a_unit() {
        let take = |steps: u64| {
            start_meter(5, None);
            let result = catch_unwind(|| [steps - 6, 1].map(|part| spend(part as usize)));
            assert_eq!(stop_meter().steps, steps);
            result
        };
        assert!(take(BUDGET).is_ok());
        let error = Error::from_panic(&*take(BUDGET + 1).unwrap_err());
        assert!(error.status == Status::Limit && error.message.contains("budget"), "{error}");
        spend(BUDGET as usize);
    }
}
