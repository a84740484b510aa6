//! What functions are read from. Systems borrow it, so it comes to them as an argument and is no component.

use bevy_ecs::system::SystemInput;

use crate::back::x86;
use crate::front::wasm;
use crate::ir::{Code, Shader};
use crate::opt::link::Linkage;
use crate::support::Seat;

/// A shader to compile.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A module, and the index of one of its entry points.
    Spirv(&'a [u32], usize),
    /// The same, as a stage of a program.
    Linked(&'a [u32], usize, &'a Linkage),
    /// A module without an entry point that we can read, such as a library. It can only be passed through.
    Whole(&'a [u32]),
    Ir(&'a Shader, &'a Code),
}

impl<'a> Input<'a> {
    pub fn words(self) -> Option<&'a [u32]> {
        match self {
            Self::Spirv(words, _) | Self::Linked(words, ..) | Self::Whole(words) => Some(words),
            Self::Ir(..) => None,
        }
    }
}

/// Where a function's IR comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Shader(Input<'a>),
    Module(Task<'a>),
}

/// One function of a module.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    Body(&'a wasm::Body<'a>),
    Ir(&'a Code),
    Thunk(x86::Thunk),
}

impl Task<'_> {
    /// The function of the module whose signature it has. An entry thunk has none.
    pub fn function(self) -> Option<u32> {
        match self {
            Self::Body(body) => Some(body.index()),
            Self::Ir(_) => Some(0),
            Self::Thunk(x86::Thunk::Exit(index)) => Some(index),
            Self::Thunk(x86::Thunk::Entry(_)) => None,
        }
    }
}

/// The source of each function of the batch.
pub struct Sources<'a>(&'a [(Seat, Source<'a>)]);

impl SystemInput for Sources<'_> {
    type Param<'a> = Sources<'a>;
    type Inner<'a> = &'a [(Seat, Source<'a>)];

    fn wrap(sources: Self::Inner<'_>) -> Sources<'_> {
        Sources(sources)
    }
}

impl<'a> Sources<'a> {
    pub fn of(&self, seat: Seat) -> Source<'a> {
        self.0.iter().find(|&&(other, _)| other == seat).expect("each function has a source").1
    }
}
