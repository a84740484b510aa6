//! Keeps the time and the work of each function apart, while one system goes through several.

use std::time::Duration;

use bevy_ecs::prelude::*;

use super::Mark;
use super::clock::Clock;
use super::work;
use super::work::Deadline;

/// The number of a function's entity within its world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Component)]
pub struct Seat(pub usize);

/// A set of seats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seats(u32);

impl Seats {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, seat: Seat) -> bool {
        self.0 >> seat.0 & 1 != 0
    }

    pub fn insert(&mut self, seat: Seat) {
        self.0 |= 1 << seat.0;
    }

    pub fn remove(&mut self, seat: Seat) {
        self.0 &= !(1 << seat.0);
    }

    pub fn among(self, others: Seats) -> Seats {
        Seats(self.0 & others.0)
    }

    pub fn without(self, others: Seats) -> Seats {
        Seats(self.0 & !others.0)
    }
}

impl Iterator for Seats {
    type Item = Seat;

    fn next(&mut self) -> Option<Seat> {
        let seat = Some(Seat(self.0.trailing_zeros() as usize)).filter(|_| !self.is_empty())?;
        self.remove(seat);
        Some(seat)
    }
}

impl FromIterator<Seat> for Seats {
    fn from_iter<I: IntoIterator<Item = Seat>>(seats: I) -> Self {
        Seats(seats.into_iter().fold(0, |set, seat| set | 1 << seat.0))
    }
}

/// What `--timeout` means for one function.
#[derive(Clone, Copy, Default)]
pub enum TimeLimit {
    #[default]
    None,
    /// A shader's: this much in its own turns.
    Own(Duration),
    /// That of the module that it is in.
    Shared(Deadline),
}

/// What one turn has taken.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub wall_time: Duration,
    pub work: u64,
    pub decisions: u32,
}

/// What all turns of a function have taken.
#[derive(Clone, Copy, Default)]
pub struct Account {
    /// A module's functions have none, and leave the module's.
    pub mark: Option<Mark>,
    pub time_limit: TimeLimit,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub work: u64,
    pub latest: Turn,
}

#[derive(Resource)]
pub struct Turns {
    /// The functions that the running system has yet to take.
    due: Seats,
    current: Option<Seat>,
    clock: Clock,
    /// By seat.
    accounts: [Account; u32::BITS as usize],
}

impl Default for Turns {
    fn default() -> Self {
        Self { due: Seats::default(), current: None, clock: Clock::start(), accounts: [Account::default(); _] }
    }
}

impl Turns {
    /// Opens a new account. The time up to now is nobody's.
    pub fn open(&mut self, seat: Seat, mark: Option<Mark>, time_limit: TimeLimit) {
        self.accounts[seat.0] = Account { mark, time_limit, ..Account::default() };
    }

    pub fn restart_clock(&mut self) {
        self.clock = Clock::start();
    }

    pub fn account(&mut self, seat: Seat) -> &mut Account {
        &mut self.accounts[seat.0]
    }

    pub fn due(&self) -> Seats {
        self.due
    }

    pub fn set_due(&mut self, seats: Seats) {
        self.due = seats;
    }

    #[inline]
    pub(super) fn is_any_due(&self) -> bool {
        !self.due.is_empty()
    }

    #[inline]
    pub(super) fn is_due(&self, seat: Seat) -> bool {
        self.due.contains(seat)
    }

    /// Ends the turn that is under way, and begins that of `seat`.
    pub fn begin(&mut self, seat: Seat) {
        self.end();
        self.due.remove(seat);
        self.current = Some(seat);
        let account = &self.accounts[seat.0];
        account.mark.inspect(|mark| mark.set());
        let deadline = match account.time_limit {
            TimeLimit::None => None,
            TimeLimit::Own(timeout) => Some(Deadline::after(timeout).sooner_by(account.wall_time)),
            TimeLimit::Shared(deadline) => Some(deadline),
        };
        work::start_meter(account.work, deadline);
    }

    /// Ends the turn that is under way, and says whose it was.
    pub fn end(&mut self) -> Option<Seat> {
        let seat = self.current.take()?;
        let reading = work::stop_meter();
        let lap = self.clock.lap();
        let account = &mut self.accounts[seat.0];
        account.latest =
            Turn { wall_time: lap.wall_time, work: reading.steps - account.work, decisions: reading.decisions };
        account.wall_time += lap.wall_time;
        account.cpu_time += lap.cpu_time;
        account.work = reading.steps;
        Some(seat)
    }

    /// Counts the time since the last turn for a function, and for none of its passes.
    pub fn charge(&mut self, seat: Seat) {
        self.accounts[seat.0].cpu_time += self.clock.lap().cpu_time;
    }
}
