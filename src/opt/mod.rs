//! Target-independent passes, one system in each file.
//!
//! No pass edits a function. Each one writes its decisions into columns of the [`Plan`], and [`sweep`] carries them all
//! out in one copy through the builder, which folds and numbers what it is given. Dead code is simply not copied.

mod actions;
mod arrays;
mod bounds;
mod copier;
mod edits;
mod flatten;
pub mod link;
mod loops;
mod plan;
mod promote;
mod promote_arrays;
mod promotion;
mod structure;
mod sweep;
mod unread;

pub use arrays::forward_arrays;
pub use bounds::bounds;
pub use unread::unread;

pub use actions::{Action, Actions};
pub use copier::Sweep;
pub use edits::Edits;
pub use flatten::flatten;
pub use loops::{LoopRecord, Loops, closed_forms, hoist, induction, ranges, reduce_strength, unroll};
pub use plan::{Plan, PlanColumns};
pub use promote::promote;
pub use promote_arrays::promote_arrays;
pub use promotion::Promotion;
pub use structure::structure;
pub use sweep::{Rounds, preview, sweep};
