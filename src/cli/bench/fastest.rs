//! The least time that each unit and each of its passes has taken in any round. Noise only ever adds to a time.

use std::time::Duration;

use crate::run::row::Row;

/// It is kept small, since it counts in the peak memory.
#[derive(Default)]
pub struct Fastest {
    /// For each row, the unit's time and then its passes'.
    nanoseconds: Vec<f32>,
    /// Where each row's end.
    ends: Vec<usize>,
}

/// Takes the rows of one round, in order.
pub struct Round<'a> {
    fastest: &'a mut Fastest,
    next: usize,
}

impl Fastest {
    pub fn round(&mut self) -> Round<'_> {
        Round { fastest: self, next: 0 }
    }
}

impl Round<'_> {
    /// Notes the row's times, and leaves the least so far in it.
    pub fn merge(&mut self, row: &mut Row) {
        let Fastest { nanoseconds, ends } = &mut *self.fastest;
        if self.next == ends.len() {
            nanoseconds.resize(nanoseconds.len() + 1 + row.passes.len(), f32::INFINITY);
            ends.push(nanoseconds.len());
        }
        let known = &mut nanoseconds[self.next.checked_sub(1).map_or(0, |before| ends[before])..ends[self.next]];
        self.next += 1;
        // With `--timeout`, a unit may end early in some rounds.
        if known.len() != 1 + row.passes.len() {
            return;
        }
        let least = |known: &mut f32, time: u64| {
            *known = known.min(time as f32);
            *known as u64
        };
        row.cpu_time = row.cpu_time.map(|time| Duration::from_nanos(least(&mut known[0], time.as_nanos() as u64)));
        for (known, pass) in known[1..].iter_mut().zip(&mut row.passes) {
            pass.nanoseconds = least(known, pass.nanoseconds);
        }
    }
}
