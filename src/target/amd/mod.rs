//! The AMD GPU back end. `batch/pipeline/passes.rs` lists its passes in order, and `docs/amd.md` walks through them.

pub mod abi;
mod allocate;
pub mod assemble;
mod branches;
mod combine;
mod cost;
mod dead;
pub mod elf;
mod emit;
mod hazards;
pub mod isa;
mod legalize;
mod lower;
mod mir;
mod occupancy;
mod peephole;
mod pressure;
mod resolve;
mod schedule;
mod scratch;
mod select;
mod waits;

pub use allocate::Allocation;
pub use combine::{COMBINE_NAMES, Combiner};
pub use cost::Cost;
pub use dead::Uses;
pub use legalize::legalize;
pub use lower::{Lowering, rule_filter};
pub use mir::Program;
pub use occupancy::wave_size;
pub use pressure::{Peak, peaks};
pub use schedule::Scheduler;
pub use select::{Selection, Source};

use super::{Output, Statistics};
use crate::error::Result;
use crate::ir::Shader;
use abi::Abi;
use assemble::Code;
use isa::Reg;
use mir::Bank;

/// The symbol of a shader's code.
const SYMBOL: &str = "main";

/// All that it takes to run a compiled shader.
#[derive(Clone, Debug)]
pub struct Executable {
    pub code: Code,
    pub abi: Abi,
}

/// Gives every temp a register, and the arguments that are still used theirs.
pub fn allocate(
    shader: &Shader,
    program: &mut Program,
    abi: &mut Abi,
    uses: &Uses,
    allocation: &mut Allocation,
) -> Result<()> {
    let machine = program.machine;
    program.requested.retain(|&(_, temp)| uses.of(temp) > 0);
    abi.assign_registers(machine.generation, shader.stage, program.requested.iter().map(|&(argument, _)| argument));
    program
        .arguments
        .extend(program.requested.iter().filter_map(|&(argument, temp)| Some((temp, abi.register(argument)?))));
    // Shared VGPRs come in blocks of eight, and take half the room of ordinary ones.
    let shared = if program.shared_vgprs > 0 { occupancy::allocated_vgprs(machine, 8) } else { 0 };
    let (max_sgprs, max_vgprs) = (machine.generation.limits().sgprs, occupancy::max_vgprs(machine, shader) - shared);
    allocation.run(program, [max_sgprs, max_vgprs])?;
    // Only spilling tells whether there is scratch memory, which may need SGPRs of its own.
    let reserved = if program.scratch > 0 { scratch::reserved_sgprs(machine.generation) } else { 0 };
    if reserved > 0 && allocation.used(Bank::Scalar).next_multiple_of(reserved) + reserved > max_sgprs {
        let spilled = allocation.spilled;
        allocation.run(program, [(max_sgprs / reserved - 1) * reserved, max_vgprs])?;
        allocation.spilled = [0, 1].map(|bank| allocation.spilled[bank] + spilled[bank]);
    }

    program.spilled = allocation.spilled;

    let passed = |is_vector| {
        abi.arguments.iter().filter(|(_, reg)| reg.is_vgpr() == is_vector).map(|(_, reg)| reg.0 % 256 + 1).max()
    };
    let [sgprs, vgprs] =
        [Bank::Scalar, Bank::Vector].map(|bank| allocation.used(bank).max(passed(bank == Bank::Vector).unwrap_or(0)));
    (abi.sgprs, abi.vgprs, abi.shared_vgprs) = (sgprs, vgprs, program.shared_vgprs);
    resolve::resolve(program, allocation, occupancy::allocated_vgprs(machine, vgprs));
    if reserved > 0 {
        let first = Reg::sgpr(sgprs.next_multiple_of(reserved));
        (abi.scratch_sgprs, abi.sgprs) = (Some(first), first.0 + reserved);
        scratch::use_reserved_sgprs(program, first);
    }
    branches::simplify(program);
    peephole::run(program);
    Ok(())
}

/// Which parts of an [`Output`] to make besides the code and the statistics.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub assembly: bool,
    pub binary: bool,
    pub executable: bool,
}

pub fn encode(shader: &Shader, program: &Program, abi: &Abi, wanted: Wanted) -> Result<Output> {
    let machine = program.machine;
    let code = emit::emit(program, abi, !shader.files.is_empty())?;
    let vgprs = occupancy::allocated_vgprs(machine, abi.vgprs);
    let vgprs_with_shared =
        occupancy::allocated_vgprs(machine, vgprs + u16::from(abi.shared_vgprs).next_multiple_of(8) / 2);
    let sgprs = occupancy::allocated_sgprs(machine, abi.sgprs, program.scratch > 0);
    let lds = occupancy::allocated_lds(machine, program.lds);
    let statistics = Statistics {
        instructions: code.instructions,
        code_size: code.code_size,
        loops: program.loops,
        wave_size: Some(machine.wave_size.into()),
        vgprs: Some(vgprs.into()),
        sgprs: Some(sgprs.into()),
        spilled_sgprs: Some(program.spilled[Bank::Scalar as usize]),
        spilled_vgprs: Some(program.spilled[Bank::Vector as usize]),
        lds: Some(lds),
        scratch: Some((program.scratch * u32::from(machine.wave_size)).next_multiple_of(1024)),
        waves_per_simd: Some(occupancy::waves_per_simd(machine, shader, vgprs_with_shared, sgprs, lds)),
        presched_vgprs: Some(program.pressure[Bank::Vector as usize]),
        presched_sgprs: Some(program.pressure[Bank::Scalar as usize]),
        cost: Some(code.cost),
    };
    Ok(Output {
        header: None,
        statistics,
        assembly: wanted.assembly.then(|| code.text(SYMBOL)).transpose()?,
        binary: wanted.binary.then(|| elf::object(&code, SYMBOL)).transpose()?,
        executable: wanted.executable.then(|| Executable { code: code.clone(), abi: abi.clone() }),
        files: shader.files.clone(),
        lines: code.lines,
        peaks: Vec::new(),
        code: code.words,
    })
}
