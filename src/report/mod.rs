//! Reads runs back: comparisons, the dashboard and SQL.
//!
//! `input` turns a run or another tool's output into a `Side`. `pairs` joins the rows of two sides,
//! `summary` and `gate` judge those pairs, and `unmatched` accounts for the shaders that the join leaves over. The
//! tables with many rows for each unit are too large to join in passing, so `events` streams them, and `blame` keeps
//! only the rows of the shaders that changed. `edits` does the same for their sources.

mod applications;
mod blame;
mod cells;
mod compare;
pub mod dashboard;
mod delta;
pub mod diff;
mod edits;
mod events;
mod gate;
mod input;
mod key;
mod overview;
mod pairs;
pub mod query;
mod renames;
pub mod render;
mod revision;
mod run;
mod sample;
mod selection;
mod speed;
mod standing;
mod summary;
mod suspect;
mod targets;
mod texts;
mod unmatched;

pub use compare::{Settings, compare};
pub use gate::Gate;
pub use input::{Side, align};
pub use key::Key;
pub use run::Run;
pub use speed::{add_work, is_work};
