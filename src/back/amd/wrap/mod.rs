//! Wraps a shader of geometry, tessellation, tasks, meshes or rays in what its hardware stage needs.
//!
//! Inputs and outputs become accesses to LDS and to [rings](super::rings), and built-in values become fields of
//! arguments. Code before the shader's own picks its lanes, and code after it sends what it has made. No rule runs
//! here, so the shader's arithmetic stays as `lower` has left it.

mod crossing;
mod geometry;
mod mesh;
mod rays;
mod tessellation;
mod varyings;
mod writer;

use bevy_ecs::system::Local;
use bevy_ecs::world::EntityRef;

use super::abi::Abi;
use super::isa::Machine;
use super::stage::is_wrapped;
use crate::analysis::Uses;
use crate::ir::{Builder, Code, CodeMut, Flags, Op, Packed, Shader, Stage, SystemValue, Type, Value};
use crate::opt::Sweep;
use crate::support::Functions;
use crate::support::error::Result;
use writer::Writer;

pub const WRAP: &str = "wrap";

pub fn needs_wrapping(function: EntityRef) -> bool {
    is_wrapped(function.components::<&Shader>().stage)
}

pub fn wrap(
    functions: Functions<(CodeMut, &Shader, &Uses, &Machine, &mut Abi)>,
    mut sweep: Local<Sweep>,
    mut builder: Local<Builder>,
) -> Result<()> {
    for (mut code, shader, uses, &machine, abi) in functions {
        abi.reset(shader)?;
        let function = code.read();
        builder.optimizing = true;
        builder.start(shader, function.len());
        let body = Body { shader, function: &function, uses, sweep: &mut sweep };
        let writer = &mut Writer { builder: &mut builder, abi, machine };
        match shader.stage {
            Stage::TessellationControl => tessellation::control(writer, body),
            Stage::TessellationEvaluation => tessellation::evaluation(writer, body),
            Stage::Geometry => geometry::wrap(writer, body),
            Stage::Task => mesh::task(writer, body),
            Stage::Mesh => mesh::mesh(writer, body),
            _ => rays::wrap(writer, body),
        }?;
        builder.finish_into(&mut code);
    }
    Ok(())
}

/// The shader's own code.
struct Body<'a> {
    shader: &'a Shader,
    function: &'a Code,
    uses: &'a Uses,
    sweep: &'a mut Sweep,
}

/// One of its instructions, with the operands that it has in the new function.
#[derive(Clone, Copy)]
struct Given<'a> {
    op: Op,
    ty: Type,
    immediate: u64,
    operands: &'a [Value],
}

impl Given<'_> {
    fn fields<P: Packed>(&self) -> P {
        P::unpack(self.immediate)
    }

    fn builtin(&self) -> Option<SystemValue> {
        (self.op == Op::Builtin).then(|| self.fields())
    }
}

impl Body<'_> {
    fn live(&self) -> impl Iterator<Item = Value> {
        self.function.values().filter(|&value| self.uses.is_live(value))
    }

    /// Emits it. An instruction for which `replace` gives nothing stays as it is.
    fn copy(
        &mut self,
        writer: &mut Writer,
        mut replace: impl FnMut(&mut Writer, Given) -> Option<Value>,
    ) -> Result<()> {
        let Writer { builder, abi, machine } = writer;
        self.sweep.append(self.shader, self.function, self.uses, builder, &mut |builder, old, value, operands| {
            let given = Given { op: old.op(value), ty: old.ty(value), immediate: old.immediate(value), operands };
            let flags = std::mem::take(&mut builder.flags);
            replace(&mut Writer { builder, abi, machine: *machine }, given).unwrap_or_else(|| {
                builder.flags = flags;
                builder.emit(given.op, given.ty, operands, given.immediate)
            })
        })?;
        builder.flags = Flags::empty();
        builder.location = Default::default();
        Ok(())
    }
}
