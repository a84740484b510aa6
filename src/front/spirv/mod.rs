//! Reads SPIR-V into IR.

use crate::error::{Error, Result};
use crate::ir::{Builder, Form, Shader, Stage};

pub struct EntryPoint {
    pub name: String,
    pub stage: Stage,
}

pub fn entry_points(_words: &[u32]) -> Result<Vec<EntryPoint>> {
    Err(Error::unsupported("SPIR-V input"))
}

pub struct Options<'a> {
    pub form: Form,
    /// Values for specialization constants by id, as the user wrote them.
    pub specialization: &'a [(u32, String)],
    /// Grants no float permissions.
    pub exact_float: bool,
}

/// One worker's buffers.
#[derive(Default)]
pub struct Reader {}

impl Reader {
    /// Fills in `shader`, starts `builder` and emits the entry point. The caller finishes the builder.
    pub fn read(&mut self, _: &[u32], _entry: usize, _: &Options, _: &mut Builder, _: &mut Shader) -> Result<()> {
        Err(Error::unsupported("SPIR-V input"))
    }
}
