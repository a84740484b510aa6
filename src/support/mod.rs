//! What every other folder may use.

pub mod cache;
mod clock;
pub mod error;
mod functions;
pub mod helper;
pub mod html;
pub mod mark;
pub mod output;
mod panics;
pub mod paths;
pub mod spirv;
mod text;
#[cfg(feature = "cli")]
pub mod text_table;
mod turns;
pub mod watchdog;
pub mod work;

pub use clock::thread_time;
pub(crate) use functions::view;
pub use functions::{Columns, Functions};
pub use mark::Mark;
pub use panics::{guarded, keep_panics_quiet};
pub use text::printable;
pub use turns::{Seat, Seats, TimeLimit, Turns};
