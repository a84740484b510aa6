//! A system with a name, and what the runner has to know about it.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_ecs::system::{RunSystemError, SystemParamFunction};

use super::source::{Source, Sources};
use crate::support::Seat;
use crate::support::error::{Error, Result};

/// What a pass leaves behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Facts about the function as it is.
    Analysis,
    /// Decisions for the round's sweep.
    Plan,
    /// New IR.
    Rewrite,
    /// A back end's own program.
    Emit,
    /// A user's figure, with its place among those.
    Statistic(usize),
}

/// A system that is ready to run in one world.
pub type Prepared = Box<dyn for<'a> FnMut(&mut World, &'a [(Seat, Source<'a>)]) -> Result<()> + Send>;

#[derive(Clone)]
pub struct Pass {
    pub name: &'static str,
    pub kind: Kind,
    /// Whether there is code without it, so that `--disable` takes its name.
    pub is_optional: bool,
    pub is_users: bool,
    /// The path of its function. A pass that stands in the list twice is one row of the `passes` table.
    pub function: &'static str,
    prepare: Arc<dyn Fn(&mut World) -> Prepared + Send + Sync>,
}

/// A function whose parameters are [`Functions`](crate::Functions) and any [`Local`] buffers.
pub trait PassSystem<Marker>: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn prepare(self, world: &mut World) -> Prepared;
}

impl<Marker: 'static, F> PassSystem<Marker> for F
where
    F: SystemParamFunction<Marker, In: PassInput, Out: PassOutput> + Clone,
{
    fn prepare(self, world: &mut World) -> Prepared {
        let mut system = <F as IntoSystem<F::In, F::Out, _>>::into_system(self);
        system.initialize(world);
        Box::new(move |world, sources| match system.run_without_applying_deferred(F::In::pick(sources), world) {
            Ok(output) => output.into_result(),
            Err(RunSystemError::Skipped(error)) => Err(Error::internal(format!("a pass cannot run: {error}"))),
            Err(RunSystemError::Failed(error)) => Err(Error::internal(error.to_string())),
        })
    }
}

/// What a system takes besides the world: nothing, or the inputs of the functions that it is to read.
pub trait PassInput: SystemInput + 'static {
    fn pick<'a>(sources: &'a [(Seat, Source<'a>)]) -> Self::Inner<'a>;
}

impl PassInput for () {
    fn pick<'a>(_: &'a [(Seat, Source<'a>)]) {}
}

impl PassInput for Sources<'static> {
    fn pick<'a>(sources: &'a [(Seat, Source<'a>)]) -> Self::Inner<'a> {
        sources
    }
}

/// An error is that of the function whose turn it is. The system is then run again for the others.
pub trait PassOutput: 'static {
    fn into_result(self) -> Result<()>;
}

impl PassOutput for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl PassOutput for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

impl Pass {
    pub fn new<Marker, S: PassSystem<Marker>>(name: &'static str, kind: Kind, system: S) -> Self {
        Self {
            name,
            kind,
            is_optional: kind == Kind::Plan,
            is_users: false,
            function: std::any::type_name::<S>(),
            prepare: Arc::new(move |world| system.clone().prepare(world)),
        }
    }

    /// For a pass that a user's crate has added, whose decisions are always checked.
    pub fn of_user(self) -> Self {
        Self { is_users: true, ..self }
    }

    /// Makes its system, with fresh buffers.
    pub fn prepare(&self, world: &mut World) -> Prepared {
        (self.prepare)(world)
    }
}
