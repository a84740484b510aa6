//! Runs WebAssembly modules: their IR on an interpreter, and their machine code in a child process.

mod exceptions;
mod interpret;
mod native;
pub mod script;
mod store;
pub mod verify;

use std::fmt;
use std::sync::Arc;

pub use native::{Native, Runners};
pub use store::Interpreter;

use crate::back::x86::Image;
use crate::ir::Function;
use crate::ir::module::{Module, Trap};

/// No memory grows beyond this, on either engine. A 32-bit process must have room for several.
const MEMORY_BYTES: u64 = 128 << 20;

/// A module, with the IR of the functions that it defines or with their machine code.
pub struct ModuleProgram {
    pub module: std::sync::Arc<Module>,
    pub functions: Vec<Function>,
    pub image: Image,
}

/// Why a call or an instantiation gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Trap(Trap),
    /// An exception that nothing has caught.
    Exception,
    UnknownImport,
    IncompatibleImport,
    /// The engine is out of something, which says nothing about the module.
    Lacks(&'static str),
    /// The child process is gone.
    Crash(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::Trap(trap) => f.write_str(trap.message()),
            Stop::Exception => f.write_str("uncaught exception"),
            Stop::UnknownImport => f.write_str("unknown import"),
            Stop::IncompatibleImport => f.write_str("incompatible import type"),
            Stop::Lacks(what) => write!(f, "it needs {what}"),
            Stop::Crash(how) => write!(f, "the child process ended: {how}"),
        }
    }
}

/// An instance is known by a number, and an export by its index. A value is its bits, zero-extended.
pub trait Engine {
    /// An import comes from the last instance in `registry` with its module's name.
    fn instantiate(&mut self, program: &Arc<ModuleProgram>, registry: &[(String, usize)]) -> Result<usize, Stop>;

    /// Calls a function, or reads a global.
    fn evaluate(&mut self, instance: usize, export: usize, arguments: &[u128]) -> Result<Vec<u128>, Stop>;

    /// Frees an instance that no other refers to.
    fn release(&mut self, instance: usize) -> Result<(), Stop>;
}
