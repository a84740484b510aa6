//! The intermediate representation: one SSA form for every input and target.
//!
//! A function is a stream of instructions in program order, and a [`Value`] is a position in that stream. Each property
//! of a value is a [column](columns), and [`Code`] reads them together. Values have a bit size and a lane count, and no
//! other type.
//!
//! # Control flow
//!
//! Control flow is structured, and written as markers in the stream:
//!
//! ```text
//! if c ... [else ...] end_if      block ... end_block      loop ... end_loop      break
//! ```
//!
//! `break` leaves any enclosing block or loop, and is the last instruction of its arm. Reaching
//! `end_loop` starts the next trip, so a loop has one back edge; a source's `continue` breaks out
//! of a block around the body.
//!
//! Scope is lexical: a value is visible from its definition to the end of its arm, and leaves a
//! construct only through a phi. Constants, `undef` and `variable` *float*: they are visible
//! everywhere. Phis follow their marker, with one operand per edge that can be taken:
//!
//! | After | Operands |
//! |---|---|
//! | `end_if` | the end of the first arm, the end of the second |
//! | `end_block` | each `break` in program order, the end of the block |
//! | `loop` | the entry, the back edge |
//! | `end_loop` | each `break` in program order |
//!
//! # Forms
//!
//! A shader is in one of two [`Form`]s, which the [`Builder`] keeps as it emits. A module's functions have a third.

pub mod approximate;
mod bits;
mod builder;
mod carried;
mod code;
mod columns;
mod evaluate;
pub mod float;
mod formats;
mod immediate;
mod instruction;
pub mod matrix;
pub mod module;
mod op;
mod packed;
pub mod ray;
mod shader;
pub mod simd;
mod storage;
pub mod text;
mod validate;
mod value;

pub use bits::Bits;
pub use builder::{Builder, Label, Simplifier, check_merged, check_nesting};
pub use carried::{Carried, Part, Template};
pub use columns::{BitSizes, CodeColumns, Column, FlagSets, Immediates, Locations, Markers, Operands, Ops};
pub(crate) use evaluate::evaluate_inline;
pub use evaluate::{evaluate, sign_extend};
pub use formats::{ColorTarget, Encoding, Formats, Layout};
pub use immediate::*;
pub use op::{Op, Properties, Size};
pub use packed::{Field, Packed};
pub use shader::*;
pub use storage::{Code, CodeMut, CodeRef, Function};
pub use validate::validate;
pub use value::{Flags, Location, Type, Value};

/// The operands of one instruction, off the heap in all usual cases.
pub type Values = smallvec::SmallVec<[Value; 8]>;
