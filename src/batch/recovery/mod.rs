//! Lets a run outlive what no `catch_unwind` can stop: a stack overflow, or an abort for lack of memory.
//!
//! Each thread marks the step that it is at. On a crash the process starts itself anew with the marks as an argument,
//! and resumes the run. The inputs that were in flight are *suspects*, and it first compiles them one at a time. A step
//! that crashes even then gets a row that says so, after one more start. Until a crash, all this costs one store a step.

mod restart;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Mutex;

pub use restart::ARGUMENT;
use restart::Armed;

use super::compile::{Outcome, Worker};
use super::discover::Input;
use crate::error::Error;

#[derive(Clone, Copy)]
pub enum Step {
    Load,
    Link,
    /// Counted within the input.
    Row(usize),
}

/// A mark has the step, from 1, in this many bits, and above them the input's place in the corpus.
const STEP_BITS: u32 = 24;

/// What follows a mark in the argument: that it was one of several in flight, or how it crashed alone.
const SUSPECT: u8 = b's';
const OUT_OF_MEMORY: u8 = b'm';
const BAD_ACCESS: u8 = b'o';
const ABORTED: u8 = b'x';

/// What earlier starts of this process have found.
#[derive(Clone, Default)]
pub struct Crashes {
    suspects: BTreeSet<usize>,
    /// By mark.
    causes: BTreeMap<u64, u8>,
}

impl FromStr for Crashes {
    type Err = &'static str;

    /// Marks in hexadecimal, each followed by a letter.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut crashes = Self::default();
        for item in text.split_inclusive(|letter: char| !letter.is_ascii_hexdigit()) {
            let (digits, letter) = item.split_at_checked(item.len() - 1).ok_or("not a list of marks")?;
            let (mark, letter) =
                (u64::from_str_radix(digits, 16).or(Err("not a list of marks"))?, letter.as_bytes()[0]);
            crashes.suspects.insert((mark >> STEP_BITS) as usize);
            if letter != SUSPECT && crashes.causes.insert(mark, letter).is_some() {
                return Err("leaving a step out has not ended its crash");
            }
        }
        Ok(crashes)
    }
}

/// One input under way. The default marks nothing and knows of no crash.
#[derive(Default)]
pub struct Flight<'a>(Option<(usize, &'a Crashes)>);

/// A step of an input, for a thread that goes back and forth between several. The default is no step.
#[derive(Clone, Copy, Default)]
pub struct Mark(u64);

impl Mark {
    /// Says that the thread is at this step.
    pub fn set(self) {
        restart::set_mark(self.0);
    }
}

impl Flight<'_> {
    /// Fails if the step is known to crash.
    pub fn enter(&self, step: Step) -> Result<Mark, Error> {
        let Some((input, crashes)) = self.0 else { return Ok(Mark::default()) };
        let step = match step {
            Step::Load => 1,
            Step::Link => 2,
            Step::Row(row) => (3 + row as u64).min((1 << STEP_BITS) - 1),
        };
        let mark = (input as u64) << STEP_BITS | step;
        restart::set_mark(mark);
        match crashes.causes.get(&mark) {
            None => Ok(Mark(mark)),
            Some(&OUT_OF_MEMORY) => Err(Error::limit("it needs more memory than the process may have")),
            Some(&BAD_ACCESS) => Err(Error::internal("it crashed the process with a stack overflow or a bad access")),
            Some(_) => Err(Error::internal("it made the process abort")),
        }
    }
}

/// Guards the compiling of a corpus for as long as it lives.
pub struct Recovery<'a> {
    inputs: &'a [Input],
    crashes: Crashes,
    /// What the suspects came to, alone.
    outcomes: Mutex<BTreeMap<usize, Outcome<'a>>>,
    _armed: Armed,
}

impl<'a> Recovery<'a> {
    /// The first `done` inputs are in the run already. Each suspect gets a fresh worker, which holds no memory yet.
    pub fn start(
        inputs: &'a [Input],
        done: usize,
        mut crashes: Crashes,
        worker: impl Fn() -> Worker + Sync,
    ) -> anyhow::Result<Self> {
        crashes.suspects.retain(|input| (done..inputs.len()).contains(input));
        crashes.causes.retain(|mark, _| crashes.suspects.contains(&((mark >> STEP_BITS) as usize)));
        let suspects = crashes.suspects.iter().map(|&input| ((input as u64) << STEP_BITS, SUSPECT));
        let known =
            suspects.chain(crashes.causes.clone()).map(|(mark, letter)| format!("{mark:x}{}", char::from(letter)));
        let recovery =
            Self { inputs, _armed: Armed::new(&String::from_iter(known))?, crashes, outcomes: Mutex::default() };
        restart::set_alone(true);
        for &index in &recovery.crashes.suspects {
            // On a thread of the pool, for its stack.
            let outcome = rayon::scope(|_| recovery.fly(&mut worker(), [index]))?.remove(0);
            recovery.outcomes.lock().expect("no holder panics").insert(index, outcome);
        }
        restart::set_alone(false);
        Ok(recovery)
    }

    pub fn compile_all(&self, worker: &mut Worker, batch: &'a [Input]) -> anyhow::Result<Vec<Outcome<'a>>> {
        let first = batch.first().and_then(|input| self.inputs.element_offset(input)).unwrap_or_default();
        let (all, is_suspect) = (first..first + batch.len(), |index: &usize| self.crashes.suspects.contains(index));
        let mut outcomes = self.fly(worker, all.clone().filter(|index| !is_suspect(index)))?;
        for index in all.filter(is_suspect) {
            let made = self.outcomes.lock().expect("no holder panics").remove(&index);
            outcomes.insert(index - first, made.expect("`start` has made it"));
        }
        Ok(outcomes)
    }

    /// Runs work of the run's own, in which a crash is no input's fault and ends the process.
    pub fn outside<T>(&self, work: impl FnOnce() -> T) -> T {
        restart::set_mark(restart::NO_RESTART);
        let result = work();
        restart::set_mark(0);
        result
    }

    fn fly(&self, worker: &mut Worker, indices: impl IntoIterator<Item = usize>) -> anyhow::Result<Vec<Outcome<'a>>> {
        let flights = indices.into_iter().map(|index| (&self.inputs[index], Flight(Some((index, &self.crashes)))));
        let compile = || worker.compile_in_flight(&Vec::from_iter(flights));
        // A panic in a parser has no row of its own, and so takes this way too.
        let outcome = catch_unwind(AssertUnwindSafe(compile)).unwrap_or_else(|_| restart::abort());
        restart::set_mark(0);
        outcome
    }
}
