//! Takes a batch of functions through the schedule.
//!
//! This is the one wrapper around every pass. It keeps each function's time and work, has its IR checked and copied if
//! that is wanted, and makes an error or a panic the failure of that function alone.

use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;

use super::books::{Books, PassTotal};
use super::entities::{self, Job, SEATS};
use super::inspect::{Inspector, size_after};
use super::pass::{Kind, Prepared};
use super::read::Given;
use super::schedule::Node;
use super::source::Source;
use super::step::Condition;
use super::values::ValueRecords;
use super::{Options, Schedule, Statistic};
use crate::back::{Wanted, amd, x86};
use crate::opt::Loops;
use crate::rules::RuleUse;
use crate::support::Mark;
use crate::support::error::{Error, Result};
use crate::support::guarded;
use crate::support::{Seat, Seats, TimeLimit, Turns};

/// An entity keeps the buffers of no longer a program, so that few large ones are held at once.
const MAX_KEPT: u32 = 1 << 15;

#[derive(Clone, Copy)]
pub enum Half {
    Front,
    Back,
}

/// One worker's world.
pub struct Runner {
    pub options: Arc<Options>,
    pub schedule: Arc<Schedule>,
    world: World,
    /// In the order of `Schedule::passes`. Each is made when it is first needed.
    systems: Vec<Option<Prepared>>,
    occupants: [Occupant; SEATS],
    /// The seats whose functions have not failed.
    active: Seats,
    inspector: Inspector,
}

#[derive(Default)]
struct Occupant {
    entity: Option<Entity>,
    books: Books,
    failure: Option<Error>,
    /// The instructions that the last pass has left.
    size: u32,
    largest_size: u32,
}

/// What became of a function.
pub struct Departure<T> {
    pub result: Result<T>,
    pub books: Books,
    pub cpu_time: Duration,
}

impl Runner {
    pub fn new(options: Arc<Options>, schedule: Arc<Schedule>) -> Self {
        let mut world = World::new();
        world.init_resource::<Turns>();
        world.insert_resource(Given(options.clone()));
        world.insert_resource(Wanted {
            assembly: options.assembly,
            binary: options.binary,
            executable: options.snapshots,
            peaks: options.pressure,
            strip: options.strip,
        });
        world.insert_resource(options.rewriting());
        Self {
            systems: Vec::from_iter(schedule.passes.iter().map(|_| None)),
            occupants: Default::default(),
            active: Seats::default(),
            inspector: Inspector::new(options.clone()),
            options,
            schedule,
            world,
        }
    }

    fn turns(&mut self) -> Mut<'_, Turns> {
        self.world.resource_mut()
    }

    /// The time from here on belongs to the functions that are admitted next.
    pub fn start_batch(&mut self) {
        self.turns().restart_clock();
    }

    /// Gives a function a free seat. At most [`BATCH`](super::BATCH) of one kind of target may have one.
    pub fn admit(&mut self, job: Job, taken: Seats, mark: Option<Mark>, time_limit: TimeLimit) -> Seat {
        let seat = entities::seats_for(job.target).find(|&seat| !taken.contains(seat)).expect("the batch has room");
        let occupant = &mut self.occupants[seat.0];
        match occupant.entity {
            Some(entity) => entities::reset(self.world.entity_mut(entity), job),
            None => occupant.entity = Some(entities::spawn(&mut self.world, seat, job, &self.options)),
        }
        occupant.books.totals.passes = vec![PassTotal::default(); self.schedule.passes.len()];
        occupant.books.totals.statistics = vec![None; self.options.extensions.statistics.len()];
        occupant.size = 0;
        self.active.insert(seat);
        self.turns().open(seat, mark, time_limit);
        seat
    }

    fn entity(&self, seat: Seat) -> Entity {
        self.occupants[seat.0].entity.expect("the seat is taken")
    }

    pub fn function(&self, seat: Seat) -> EntityRef<'_> {
        self.world.entity(self.entity(seat))
    }

    pub fn function_mut(&mut self, seat: Seat) -> EntityWorldMut<'_> {
        self.world.entity_mut(self.entity(seat))
    }

    pub fn is_active(&self, seat: Seat) -> bool {
        self.active.contains(seat)
    }

    /// A function's books, with all that its components have recorded so far.
    pub fn books(&mut self, seat: Seat) -> &mut Books {
        let mut function = self.world.entity_mut(self.entity(seat));
        let found = function.get_components_mut::<(&mut RuleUse, &mut Loops, &mut ValueRecords)>();
        let (mut rules, mut loops, mut values) = found.expect("it has them all");
        let books = &mut self.occupants[seat.0].books;
        books.totals.firings.append(&mut rules.firings);
        books.loops.append(&mut loops.take_records());
        books.values.append(&mut values.0);
        books
    }

    /// Lets a function go on from where another has come to, as if it had taken those steps itself.
    pub fn adopt(&mut self, seat: Seat, books: Books) {
        let mut turns = self.turns();
        turns.account(seat).work = books.totals.passes.iter().map(|pass| pass.work).sum();
        turns.charge(seat);
        self.occupants[seat.0].books = books;
    }

    /// Frees a seat. `take` gets the function's entity, unless it has failed.
    pub fn release<T>(&mut self, seat: Seat, take: impl FnOnce(&mut EntityWorldMut) -> T) -> Departure<T> {
        let mut books = std::mem::take(self.books(seat));
        let cpu_time = self.turns().account(seat).cpu_time;
        self.active.remove(seat);
        let mut function = self.world.entity_mut(self.entity(seat));
        let occupant = &mut self.occupants[seat.0];
        let result = match occupant.failure.take() {
            Some(error) => Err(error),
            None => {
                add_machine_firings(&mut function, &self.schedule, &mut books);
                Ok(take(&mut function))
            }
        };
        // A pass that was cut short may have left the components in any state.
        if std::mem::take(&mut occupant.largest_size) > MAX_KEPT || result.is_err() {
            function.despawn();
            occupant.entity = None;
        }
        Departure { result, books, cpu_time }
    }

    /// Runs half of the schedule for these functions.
    pub fn run<'a>(&mut self, half: Half, seats: Seats, sources: &'a [(Seat, Source<'a>)]) {
        let schedule = self.schedule.clone();
        let nodes = match half {
            Half::Front => &schedule.front,
            Half::Back => &schedule.back,
        };
        self.run_nodes(nodes, seats, sources);
    }

    fn run_nodes<'a>(&mut self, nodes: &[Node], mut seats: Seats, sources: &'a [(Seat, Source<'a>)]) {
        for node in nodes {
            seats = seats.among(self.active);
            if seats.is_empty() {
                return;
            }
            match node {
                Node::Run(index) => self.run_pass(*index, seats, sources),
                Node::Only(condition, nodes) => self.run_nodes(nodes, self.meeting(*condition, seats), sources),
                Node::Repeat(nodes, condition) => {
                    let mut going = seats;
                    while !going.is_empty() {
                        self.run_nodes(nodes, going, sources);
                        going = self.meeting(*condition, going.among(self.active));
                    }
                }
                Node::Milestone(name) if self.options.snapshots => seats.for_each(|seat| {
                    self.inspect(seat, |inspector, function, books| inspector.milestone(name, function, books));
                }),
                Node::Milestone(_) => {}
            }
        }
    }

    fn meeting(&self, condition: Condition, seats: Seats) -> Seats {
        seats.filter(|&seat| condition(self.function(seat))).collect()
    }

    fn run_pass<'a>(&mut self, index: usize, seats: Seats, sources: &'a [(Seat, Source<'a>)]) {
        let mut left = seats;
        while !left.is_empty() {
            self.turns().set_due(left);
            let pass = &self.schedule.passes[index];
            let system = self.systems[index].get_or_insert_with(|| pass.prepare(&mut self.world));
            let mut has_unwound = true;
            let result = guarded(|| {
                let result = system(&mut self.world, sources);
                has_unwound = false;
                result
            });
            let mut turns = self.turns();
            let last = turns.end();
            left = turns.due();
            if has_unwound {
                self.systems[index] = None;
                self.world.insert_resource(self.options.rewriting());
            }
            match (result, last) {
                // The functions that are left lack a column that the system asks for.
                (Ok(()), _) => break,
                (Err(error), Some(seat)) => self.fail(seat, error),
                (Err(error), None) => std::mem::take(&mut left).for_each(|seat| self.fail(seat, error.clone())),
            }
        }
        self.record(index, seats.without(left));
    }

    fn fail(&mut self, seat: Seat, error: Error) {
        self.active.remove(seat);
        self.occupants[seat.0].failure = Some(error);
    }

    /// Enters a pass in the books of the functions that it has taken.
    fn record(&mut self, index: usize, seats: Seats) {
        let kind = self.schedule.passes[index].kind;
        let has_new_code = matches!(kind, Kind::Rewrite | Kind::Emit);
        if has_new_code {
            for seat in seats.among(self.active) {
                let size = size_after(kind, self.function(seat));
                let occupant = &mut self.occupants[seat.0];
                occupant.size = size;
                occupant.largest_size = occupant.largest_size.max(size);
            }
        }
        let mut turns = self.world.resource_mut::<Turns>();
        let mut acted = Seats::default();
        for seat in seats {
            let account = turns.account(seat);
            let occupant = &mut self.occupants[seat.0];
            let total = &mut occupant.books.totals.passes[index];
            total.has_run = true;
            total.size = if self.active.contains(seat) { occupant.size } else { 0 };
            total.decisions += account.latest.decisions;
            total.nanoseconds += account.latest.wall_time.as_nanos() as u64;
            // Writing an instruction is a step too.
            let written = if has_new_code { u64::from(total.size) } else { 0 };
            total.work += account.latest.work + written;
            account.work += written;
            if account.latest.decisions > 0 {
                acted.insert(seat);
            }
        }
        if let Kind::Statistic(place) = kind {
            for seat in seats.among(self.active) {
                let figure =
                    self.function_mut(seat).get_mut::<Statistic>().and_then(|mut statistic| statistic.0.take());
                self.occupants[seat.0].books.totals.statistics[place] = figure;
            }
        }
        if self.inspector.looks_at(&self.schedule.passes[index]) {
            let schedule = self.schedule.clone();
            for seat in seats.among(self.active) {
                let has_acted = acted.contains(seat);
                self.inspect(seat, |inspector, function, books| {
                    inspector.after(&schedule.passes[index], has_acted, function, books)
                });
            }
        }
    }

    /// The time that this takes is the function's, and no pass's.
    fn inspect(&mut self, seat: Seat, look: impl FnOnce(&mut Inspector, EntityRef, &mut Books) -> Result<()>) {
        let function = self.world.entity(self.entity(seat));
        let result = guarded(|| look(&mut self.inspector, function, &mut self.occupants[seat.0].books));
        self.turns().charge(seat);
        if let Err(error) = result {
            self.inspector = Inspector::new(self.options.clone());
            self.fail(seat, error);
        }
    }
}

fn add_machine_firings(function: &mut EntityWorldMut, schedule: &Schedule, books: &mut Books) {
    let firings = &mut books.totals.firings;
    let from = |first: usize| move |(index, count): (usize, u32)| ((first + index) as u32, count);
    if let Some(mut combines) = function.get_mut::<amd::Combines>() {
        firings.extend(combines.firings().map(from(schedule.first_combine())));
        combines.reset();
    } else if let Some(mut fusions) = function.get_mut::<x86::Fusions>() {
        let counts = std::mem::take(&mut fusions.counts).into_iter().enumerate();
        firings.extend(counts.filter(|&(_, count)| count > 0).map(from(schedule.first_fusion())));
    }
}
