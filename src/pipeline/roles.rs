//! What a reader of the `passes` table needs to know about the passes that it names.

use super::pass::{Kind, Pass};
use super::standard::{self, OPTIMIZER};
use super::step::Step;

pub struct Roles {
    front: Vec<Pass>,
    back: Vec<Pass>,
}

impl Roles {
    pub fn standard() -> Self {
        Self { front: passes_of(standard::front()), back: passes_of(standard::back()) }
    }

    /// Whether it leaves a new program. The others analyze, or decide what the sweep does.
    pub fn writes_code(&self, name: &str) -> bool {
        let writes = |pass: &Pass| pass.name == name && matches!(pass.kind, Kind::Rewrite | Kind::Emit);
        name == OPTIMIZER || self.front.iter().chain(&self.back).any(writes)
    }

    /// Whether it runs between the reader and the back end, as the passes of users do too.
    pub fn is_in_optimizer(&self, name: &str) -> bool {
        match self.front.iter().position(|pass| pass.name == name) {
            Some(place) => place > 0,
            None => self.back.iter().all(|pass| pass.name != name),
        }
    }
}

fn passes_of(steps: Vec<Step>) -> Vec<Pass> {
    let passes = steps.into_iter().flat_map(|step| match step {
        Step::Run(pass) => vec![pass],
        Step::Only(_, steps) | Step::Repeat(steps, _) | Step::Unless(_, steps) => passes_of(steps),
        Step::Milestone(_) | Step::EndOfReading | Step::UsersPasses | Step::Measures => Vec::new(),
    });
    passes.collect()
}
