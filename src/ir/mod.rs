//! The intermediate representation: one SSA form for every input and target.
//!
//! A [`Function`] is a stream of instructions in program order, stored in one array. A [`Value`] is
//! a position in that stream. Values have a bit size and a lane count, and no other type.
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
mod control;
mod evaluate;
pub mod float;
mod formats;
mod function;
mod immediate;
pub mod module;
mod numbering;
mod op;
mod packed;
mod shader;
pub mod simd;
pub mod text;
mod validate;

pub use bits::Bits;
pub use builder::{Builder, Simplifier};
pub use carried::{Carried, Part, Template};
pub use control::{Label, check_merged, check_nesting};
pub use evaluate::{evaluate, sign_extend};
pub use formats::{ColorTarget, Encoding, Formats, Layout};
pub use function::{Flags, Function, Location, Type, Value};
pub use immediate::*;
pub use op::{Op, Properties, Size};
pub use packed::{Field, Packed};
pub use shader::*;
pub use validate::validate;

/// The operands of one instruction, off the heap in all usual cases.
pub type Values = smallvec::SmallVec<[Value; 8]>;
