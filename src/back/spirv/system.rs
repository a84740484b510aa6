//! The writer as a system.

use bevy_ecs::prelude::*;

use super::{Writer, disassemble};
use crate::analysis::Uses;
use crate::back::{Output, Wanted};
use crate::ir::{Code, Shader};
use crate::support::Functions;
use crate::support::error::Result;

/// Marks a function that is for SPIR-V, and says where it stands among the entry points that share a module.
#[derive(Clone, Copy, Component)]
pub struct Share {
    pub is_first: bool,
    pub is_last: bool,
}

impl Share {
    /// A module of its own.
    pub const WHOLE: Self = Self { is_first: true, is_last: true };
}

/// Adds each function to its module. The last of a module gets the output.
pub fn write(
    functions: Functions<(Code, &Shader, &Uses, &Share, &mut Output)>,
    wanted: Res<Wanted>,
    mut writer: Local<Writer>,
) -> Result<()> {
    for (code, shader, uses, share, output) in functions {
        if share.is_first {
            writer.start(wanted.strip);
        }
        writer.add_entry_point(shader, &code, uses)?;
        if share.is_last {
            *output = writer.finish(shader, wanted.binary)?;
            output.assembly = wanted.assembly.then(|| disassemble(&output.code)).transpose()?;
        }
    }
    Ok(())
}
