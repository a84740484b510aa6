//! What is done to loops. See `docs/loops.md`.
//!
//! The loops of a function are taken one at a time, inner ones first, since a loop whose inside is about to change is
//! not worth analyzing. [`induction`] makes the next loop the *current* one, and [`closed_forms`], [`unroll`] and
//! [`reduce_strength`] each get a look at it unless one before has replaced it.

mod closed_forms;
mod describe;
mod folding;
mod hoist;
mod induction;
mod ranges;
mod reduce_strength;
mod state;
mod survey;
mod unroll;

pub use closed_forms::{LastValues, closed_forms};
pub use hoist::{Hoisted, hoist};
pub use induction::induction;
pub use ranges::ranges;
pub use reduce_strength::{Reduced, reduce_strength};
pub use state::{LoopRecord, Loops};
pub use unroll::unroll;
