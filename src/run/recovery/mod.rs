//! Lets a command outlive what no `catch_unwind` can stop: a stack overflow, or an abort for lack of memory.
//!
//! Each thread marks the step that it is at. On a crash the process starts itself anew with the marks as an argument,
//! and resumes the run or starts over. The inputs that were in flight are *suspects*, and it first takes them one at a time. A step
//! that crashes even then gets a row that says so, after one more start. Until a crash, all this costs one store a step.

mod restart;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Mutex;

pub use restart::ARGUMENT;
use restart::Armed;

use super::threads::for_each_batch;
use crate::corpus::discover::Input;
use crate::corpus::load::Loader;
use crate::corpus::module::Module;
use crate::support::Mark;
use crate::support::error::Error;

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
/// What follows the number of inputs whose results have been printed.
const PRINTED: u8 = b'p';

/// What earlier starts of this process have found.
#[derive(Clone, Default)]
pub struct Crashes {
    suspects: BTreeSet<usize>,
    /// By mark.
    causes: BTreeMap<u64, u8>,
    printed: u64,
}

impl Crashes {
    /// For a command that starts over after a crash: whether the next input's results are still to be printed.
    /// `before` inputs have come before it.
    pub fn is_unprinted(&self, before: usize) -> bool {
        restart::set_printed(self.printed.max(before as u64 + 1));
        before as u64 >= self.printed
    }
}

impl FromStr for Crashes {
    type Err = &'static str;

    /// Marks in hexadecimal, each followed by a letter.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut crashes = Self::default();
        for item in text.split_inclusive(|letter: char| !letter.is_ascii_hexdigit()) {
            let (digits, letter) = item.split_at_checked(item.len() - 1).ok_or("not a list of marks")?;
            let mark = u64::from_str_radix(digits, 16).or(Err("not a list of marks"))?;
            let letter = letter.as_bytes()[0];
            if letter == PRINTED {
                crashes.printed = crashes.printed.max(mark);
                continue;
            }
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

impl Flight<'_> {
    /// Reads the input, unless that is known to crash.
    pub fn load(&self, loader: &mut Loader, input: &Input) -> Vec<Module> {
        match self.enter(Step::Load) {
            Ok(_) => loader.load(input),
            Err(error) => loader.skip(input, error),
        }
    }

    /// Fails if the step is known to crash.
    pub fn enter(&self, step: Step) -> Result<Mark, Error> {
        let Some((input, crashes)) = self.0 else { return Ok(Mark::default()) };
        let step = match step {
            Step::Load => 1,
            Step::Link => 2,
            Step::Row(row) => (3 + row as u64).min((1 << STEP_BITS) - 1),
        };
        let mark = (input as u64) << STEP_BITS | step;
        Mark(mark).set();
        match crashes.causes.get(&mark) {
            None => Ok(Mark(mark)),
            Some(&OUT_OF_MEMORY) => Err(Error::limit("it needs more memory than the process may have")),
            Some(&BAD_ACCESS) => Err(Error::internal("it crashed the process with a stack overflow or a bad access")),
            Some(_) => Err(Error::internal("it made the process abort")),
        }
    }
}

/// Runs `work` over the inputs after the first `done` on every thread, and hands each one's result to `consume` in
/// order, as [`for_each_batch`] does. `work` enters each step through the input's flight, and gives a result for each input.
pub fn for_each_input<'a, State, T: Send>(
    inputs: &'a [Input],
    done: usize,
    crashes: Option<&Crashes>,
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &[(&'a Input, Flight)]) -> anyhow::Result<Vec<T>> + Sync,
    mut consume: impl FnMut(&'a Input, T) -> anyhow::Result<()> + Send,
) -> anyhow::Result<()> {
    let mut crashes = crashes.cloned().unwrap_or_default();
    crashes.suspects.retain(|input| (done..inputs.len()).contains(input));
    crashes.causes.retain(|mark, _| crashes.suspects.contains(&((mark >> STEP_BITS) as usize)));
    let _armed = Armed::new(&crashes.to_string())?;
    let fly = |state: &mut State, indices: &[usize]| {
        let flights = Vec::from_iter(indices.iter().map(|&index| (&inputs[index], Flight(Some((index, &crashes))))));
        // A panic that nothing has caught has no row of its own, and so takes this way too.
        let results = catch_unwind(AssertUnwindSafe(|| work(state, &flights))).unwrap_or_else(|_| restart::abort());
        Mark::default().set();
        results
    };

    let mut of_suspects = BTreeMap::new();
    restart::set_alone(true);
    for &index in &crashes.suspects {
        // On a thread of the pool, for its stack, and with a fresh state, which holds no memory yet.
        of_suspects.insert(index, rayon::scope(|_| fly(&mut start(), &[index]))?.remove(0));
    }
    restart::set_alone(false);

    let of_suspects = Mutex::new(of_suspects);
    let work_on_batch = |state: &mut State, batch: &'a [Input]| {
        let first = inputs.element_offset(&batch[0]).expect("a batch is a part of the inputs");
        let (suspects, others): (Vec<_>, Vec<_>) =
            (first..first + batch.len()).partition(|index| crashes.suspects.contains(index));
        let mut results = fly(state, &others)?;
        for index in suspects {
            let made = of_suspects.lock().expect("no holder panics").remove(&index);
            results.insert(index - first, made.expect("each suspect has been taken alone"));
        }
        Ok(results)
    };
    for_each_batch(&inputs[done..], &start, work_on_batch, |batch, results| {
        // A crash in here is no input's fault, and ends the process.
        restart::NO_RESTART.set();
        let result = batch.iter().zip(results).try_for_each(|(input, result)| consume(input, result));
        Mark::default().set();
        result
    })
}

impl std::fmt::Display for Crashes {
    /// As `from_str` reads them.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let suspects = self.suspects.iter().map(|&input| ((input as u64) << STEP_BITS, SUSPECT));
        let mut all = suspects.chain(self.causes.clone()).chain([(self.printed, PRINTED)]);
        all.try_for_each(|(mark, letter)| write!(f, "{mark:x}{}", char::from(letter)))
    }
}
