//! The back end for modules: x86-64 and x86-32 from one code base. See `docs/x86.md`.
//!
//! Each function goes through [`select`], [`allocate`] and [`assemble`] on its own. [`link`] then joins them into an
//! [`Image`], which needs no relocations: code reaches all that is outside it through one register, the *context*.

mod abi;
mod allocate;
mod assemble;
mod descriptor;
mod elf;
mod encode;
mod header;
mod isa;
mod link;
mod mir;
mod select;
mod text;
mod thunks;

pub use abi::Layout;
pub use allocate::allocate;
pub use assemble::{Figures, FunctionCode, assemble};
pub use elf::object;
pub use header::{RUNTIME, header, prefix};
pub use link::{Image, link};
pub use select::{FUSION_NAMES, Fusions, select};
pub use text::assembly;
pub use thunks::Thunk;

use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::ir::Op;
use crate::ir::module::{Module, Signature};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    #[default]
    Bits64,
    Bits32,
}

impl Width {
    pub fn name(self) -> &'static str {
        if self == Width::Bits64 { "x86-64" } else { "x86-32" }
    }
}

/// The instructions that the code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
pub enum Cpu {
    /// Any x86-64 processor
    #[serde(rename = "sse2")]
    Sse2,
    /// Also SSSE3 and SSE4.1
    #[default]
    #[value(name = "sse4.1")]
    #[serde(rename = "sse4.1")]
    Sse41,
    /// Also SSE4.2, AVX2, BMI1, BMI2, LZCNT and POPCNT
    #[serde(rename = "avx2")]
    Avx2,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    pub width: Width,
    pub cpu: Cpu,
}

/// Whether a rule may bring an op about, given the size of its result and of its first operand.
pub fn rule_filter(width: Width) -> fn(Op, u8, u8) -> bool {
    match width {
        Width::Bits64 => |op, bits, operand_bits| is_native(Width::Bits64, op, bits, operand_bits),
        Width::Bits32 => |op, bits, operand_bits| is_native(Width::Bits32, op, bits, operand_bits),
    }
}

fn is_native(width: Width, op: Op, bits: u8, operand_bits: u8) -> bool {
    use Op::*;
    let is_selected = match op {
        UmulHigh | ImulHigh => bits == 32 || width == Width::Bits64,
        Iadd | Isub | Imul | Ineg | Udiv | Umod | Idiv | Irem | Iand | Ior | Ixor | Inot | Ishl | Ishr | Ushr => true,
        Fadd | Fsub | Fmul | Fdiv | Fneg | Fabs | Ffloor | Fceil | Ftrunc | FroundEven | U2u | I2i | F2f | I2f => true,
        _ => (Ieq..=Bcsel).contains(&op) || op == BitCount || op.is(crate::ir::Properties::MODULE),
    };
    is_selected && !matches!(bits, 8 | 16) && !matches!(operand_bits, 8 | 16)
}

/// Marks a function that is for x86, and says what it is compiled in.
#[derive(Clone, Component)]
pub struct Context {
    pub machine: Machine,
    pub module: Arc<Module>,
    pub layout: Layout,
    /// The function of the module whose signature it has. Without one, it takes and gives nothing.
    pub function: Option<u32>,
}

impl Context {
    fn signature(&self) -> &Signature {
        static NOTHING: Signature = Signature { parameters: Vec::new(), results: Vec::new() };
        self.function.map_or(&NOTHING, |index| self.module.signature(index))
    }
}

/// What the passes hand on to each other.
#[derive(Default, Bundle)]
pub struct Components {
    opcodes: mir::Opcodes,
    program: mir::MachineProgram,
    encoder: encode::Encoder,
    allocation: allocate::Allocation,
    code: FunctionCode,
}

/// A function's machine instructions. Once registers are allocated, the moves that this adds count too.
pub fn size(function: EntityRef) -> u32 {
    let (program, encoder) = function.components::<(&mir::MachineProgram, &encode::Encoder)>();
    if encoder.instructions > 0 { encoder.instructions } else { program.instructions.len() as u32 }
}

/// The text of a function's machine IR.
pub fn text(function: EntityRef) -> String {
    let (program, opcodes) = function.components::<(&mir::MachineProgram, &mir::Opcodes)>();
    program.text(opcodes)
}
