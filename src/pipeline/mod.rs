//! The worlds in which functions are compiled, and the list of passes that runs on them.
//!
//! [`standard`] is that list. A [`Runner`](runner::Runner) takes a batch of entities through it, and keeps the books that
//! no pass sees. [`ShaderCompiler`] and [`ModuleCompiler`] seat the functions, and put the results together.

mod books;
mod entities;
mod extensions;
mod inspect;
mod module;
mod options;
mod pass;
mod pass_through;
mod read;
#[cfg(feature = "report")]
mod roles;
mod runner;
mod schedule;
mod shader;
mod shared;
mod source;
mod standard;
mod step;
mod unit;
mod validate;
mod values;

pub use entities::BATCH;
pub use extensions::{Extensions, Statistic};
pub use module::{ModuleCompiler, ModuleSource};
pub use options::{Options, Watch};
pub use pass::PassSystem;
#[cfg(feature = "report")]
pub use roles::Roles;
pub use schedule::Schedule;
pub use shader::{Order, ShaderCompiler};
pub use shared::Shared;
pub use source::Input;
pub use standard::OPTIMIZER;
pub use unit::{Compiled, FunctionRecord, PassRecord, Program, Snapshot};
pub use values::ValueRecord;
