//! The last pass: a shader's bytes, its figures, and the forms of its code that are wanted.

use std::sync::Arc;

use bevy_ecs::system::Res;

use super::abi::Abi;
use super::assemble::MachineCode;
use super::mir::Bank;
use super::program::MachineProgram;
use super::{elf, emit, launch, occupancy};
use crate::back::{Output, Statistics, Wanted};
use crate::ir::Shader;
use crate::support::Functions;
use crate::support::error::Result;

/// The symbol of a shader's code.
const SYMBOL: &str = "main";

/// All that it takes to run a compiled shader.
#[derive(Clone, Debug)]
pub struct Executable {
    pub code: MachineCode,
    pub abi: Abi,
}

impl Executable {
    pub fn of(output: &Output) -> Option<&Self> {
        output.executable.as_ref()?.downcast_ref()
    }
}

pub fn encode(functions: Functions<(&Shader, MachineProgram, &Abi, &mut Output)>, wanted: Res<Wanted>) -> Result<()> {
    for (shader, mut program, abi, output) in functions {
        let program = &mut program;
        *output = Output { peaks: std::mem::take(&mut output.peaks), ..output_of(shader, program, abi, *wanted)? };
    }
    Ok(())
}

fn output_of(shader: &Shader, program: &MachineProgram, abi: &Abi, wanted: Wanted) -> Result<Output> {
    let machine = program.machine;
    let code = emit::emit(program, abi, !shader.files.is_empty())?;
    let vgprs = occupancy::allocated_vgprs(machine, abi.vgprs);
    let vgprs_with_shared =
        occupancy::allocated_vgprs(machine, vgprs + u16::from(abi.shared_vgprs).next_multiple_of(8) / 2);
    let sgprs = occupancy::allocated_sgprs(machine, abi.sgprs, program.counts.scratch > 0);
    let lds = abi.lds;
    let statistics = Statistics {
        instructions: code.instructions,
        code_size: code.code_size,
        loops: program.counts.loops,
        wave_size: Some(machine.wave_size.into()),
        vgprs: Some(vgprs.into()),
        sgprs: Some(sgprs.into()),
        spilled_sgprs: Some(program.counts.spilled[Bank::Scalar as usize]),
        spilled_vgprs: Some(program.counts.spilled[Bank::Vector as usize]),
        lds: Some(lds),
        scratch: Some((program.counts.scratch * u32::from(machine.wave_size)).next_multiple_of(1024)),
        waves_per_simd: Some(occupancy::waves_per_simd(machine, shader, vgprs_with_shared, sgprs, lds)),
        presched_vgprs: Some(program.counts.pressure[Bank::Vector as usize]),
        presched_sgprs: Some(program.counts.pressure[Bank::Scalar as usize]),
        cost: Some(code.cost),
        reported: None,
    };
    let is_emitted = wanted.assembly || wanted.binary;
    let launch = if is_emitted { launch::describe(shader, machine, abi, &statistics) } else { Vec::new() };
    Ok(Output {
        header: None,
        statistics,
        assembly: wanted.assembly.then(|| code.text(SYMBOL)).transpose()?,
        binary: wanted.binary.then(|| elf::object(&code, SYMBOL, &launch)).transpose()?,
        launch,
        executable: wanted.executable.then(|| Arc::new(Executable { code: code.clone(), abi: abi.clone() }) as _),
        files: shader.files.clone(),
        lines: code.lines,
        peaks: Vec::new(),
        code: code.words,
    })
}
