//! What the list of passes is made of.

use bevy_ecs::world::EntityRef;

use super::pass::{Kind, Pass, PassSystem};

pub type Condition = fn(EntityRef) -> bool;

/// An entry of the list.
pub enum Step {
    Run(Pass),
    /// For the functions that meet the condition.
    Only(Condition, Vec<Step>),
    /// Once, and then again for as long as a function meets the condition.
    Repeat(Vec<Step>, Condition),
    /// Left out if the pass of this name is disabled.
    Unless(&'static str, Vec<Step>),
    /// A name for the IR at this point, which `--after` takes.
    Milestone(&'static str),
    /// Where `Options::front_end_only` stops.
    EndOfReading,
    UsersPasses,
    /// The users' statistics, and the `values` table.
    Measures,
}

pub fn analysis<Marker>(name: &'static str, system: impl PassSystem<Marker>) -> Step {
    Step::Run(Pass::new(name, Kind::Analysis, system))
}

pub fn plan<Marker>(name: &'static str, system: impl PassSystem<Marker>) -> Step {
    Step::Run(Pass::new(name, Kind::Plan, system))
}

pub fn rewrite<Marker>(name: &'static str, system: impl PassSystem<Marker>) -> Step {
    Step::Run(Pass::new(name, Kind::Rewrite, system))
}

pub fn emit<Marker>(name: &'static str, system: impl PassSystem<Marker>) -> Step {
    Step::Run(Pass::new(name, Kind::Emit, system))
}

pub fn only(condition: Condition, steps: impl Into<Vec<Step>>) -> Step {
    Step::Only(condition, steps.into())
}

pub fn repeat(steps: impl Into<Vec<Step>>, condition: Condition) -> Step {
    Step::Repeat(steps.into(), condition)
}

impl Step {
    /// Lets `--disable` leave the pass out. One that plans always may be.
    pub fn optional(mut self) -> Self {
        if let Step::Run(pass) = &mut self {
            pass.is_optional = true;
        }
        self
    }
}
