//! The last pass: a shader's bytes, its figures, and the forms of its code that are wanted.

use std::sync::Arc;

use bevy_ecs::system::Res;

use super::abi::Abi;
use super::assemble::MachineCode;
use super::mir::Bank;
use super::program::MachineProgram;
use super::stage::HardwareStage;
use super::{copy_shader, elf, emit, launch, occupancy};
use crate::back::{Output, Statistics, Wanted};
use crate::ir::Shader;
use crate::support::Functions;
use crate::support::error::Result;

/// The symbol of a shader's code.
const SYMBOL: &str = "main";
const COPY_SYMBOL: &str = "copy";

/// All that it takes to run a compiled shader.
#[derive(Clone, Debug)]
pub struct Executable {
    pub code: MachineCode,
    pub abi: Abi,
    /// Without NGG, what exports the vertices of a geometry shader.
    pub copy: Option<Box<Executable>>,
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
    let hardware = HardwareStage::of(machine.generation, shader.stage);
    let copy = hardware.has_copy_shader().then(|| copy_shader::build(machine, shader, &abi.emitted)).transpose()?;
    let copy = copy.map(|(code, abi)| Box::new(Executable { code, abi, copy: None }));
    let programs = Vec::from_iter([(&code, SYMBOL)].into_iter().chain(copy.as_ref().map(|it| (&it.code, COPY_SYMBOL))));
    let waves_per_simd = occupancy::waves_per_simd(machine, shader, vgprs_with_shared, sgprs, lds);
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
        waves_per_simd: Some(waves_per_simd),
        presched_vgprs: Some(program.counts.pressure[Bank::Vector as usize]),
        presched_sgprs: Some(program.counts.pressure[Bank::Scalar as usize]),
        cost: Some(code.cost),
        bound: Some(code.cost.bound(machine.whole_waves(waves_per_simd)).to_owned()),
        reported: None,
    };
    let is_emitted = wanted.assembly || wanted.binary;
    let mut launch = if is_emitted { launch::describe(shader, machine, abi, &statistics) } else { Vec::new() };
    if let Some(copy) = copy.as_ref().filter(|_| is_emitted) {
        launch.extend(launch::describe_copy(machine, &copy.abi));
    }
    Ok(Output {
        header: None,
        statistics,
        assembly: wanted
            .assembly
            .then(|| programs.iter().map(|(code, symbol)| code.text(symbol)).collect::<Result<String>>())
            .transpose()?,
        binary: wanted.binary.then(|| elf::object(&programs, &launch)).transpose()?,
        launch,
        executable: wanted
            .executable
            .then(|| Arc::new(Executable { code: code.clone(), abi: abi.clone(), copy: copy.clone() }) as _),
        files: shader.files.clone(),
        lines: code.lines,
        peaks: Vec::new(),
        code: copy.into_iter().fold(code.words, |words, copy| [words, copy.code.words].concat()),
    })
}
