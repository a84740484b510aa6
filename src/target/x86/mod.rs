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
pub use assemble::{Code, Figures};
pub use elf::object;
pub use header::{RUNTIME, header, prefix};
pub use link::{Image, link};
pub use select::{FUSION_NAMES, Fusions, Source};
pub use text::assembly;
pub use thunks::Thunk;

use crate::error::Result;
use crate::ir::Op;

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
pub fn is_native(width: Width, op: Op, bits: u8, operand_bits: u8) -> bool {
    use Op::*;
    let is_selected = match op {
        UmulHigh | ImulHigh => bits == 32 || width == Width::Bits64,
        Iadd | Isub | Imul | Ineg | Udiv | Umod | Idiv | Irem | Iand | Ior | Ixor | Inot | Ishl | Ishr | Ushr => true,
        Fadd | Fsub | Fmul | Fdiv | Fneg | Fabs | Ffloor | Fceil | Ftrunc | FroundEven | U2u | I2i | F2f | I2f => true,
        _ => (Ieq..=Bcsel).contains(&op) || op == BitCount || op.is(crate::ir::Properties::MODULE),
    };
    is_selected && !matches!(bits, 8 | 16) && !matches!(operand_bits, 8 | 16)
}

/// One worker's buffers.
#[derive(Default)]
pub struct Backend {
    pub selection: select::Selection,
    program: mir::Program,
    encoder: encode::Encoder,
    allocation: allocate::Allocation,
    assembler: assemble::Assembler,
}

impl Backend {
    /// Gives the number of machine instructions.
    pub fn select(&mut self, source: Source) -> Result<usize> {
        self.encoder.reset(source.machine);
        self.selection.run(source, &mut self.program).map(|()| self.program.instructions.len())
    }

    /// Gives the same number, with the moves that allocation adds.
    pub fn allocate(&mut self) -> usize {
        self.allocation.run(&mut self.program, &mut self.encoder);
        self.encoder.instructions as usize
    }

    pub fn assemble(&mut self) -> Code {
        self.assembler.run(&self.program, &self.allocation, &self.encoder)
    }
}
