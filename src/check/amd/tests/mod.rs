mod checks;
mod clang;
mod semantics;

use super::*;
use crate::back::amd::assemble::MachineCode;
use crate::back::amd::isa::Generation;
use crate::back::amd::isa::Generation::*;
use crate::back::amd::isa::tests::llvm_assemble;
use crate::check::events::Events;
use crate::ir::Denormals;

fn code(machine: Machine, words: Vec<u32>) -> MachineCode {
    MachineCode {
        machine,
        code_size: 4 * words.len() as u32,
        words,
        instructions: 0,
        cost: Default::default(),
        lines: Vec::new(),
    }
}

/// The outcome of a program on two waves of 64.
struct Run {
    outcome: Outcome,
    waves: Vec<Wave>,
    memory: Memory,
}

/// Runs assembly, with `;` between instructions, or gives `None` without llvm-mc.
///
/// v0 is the lane, v1 the index in the workgroup, and s[0:3] a buffer of 64 dwords that count from 100.
fn run_with(generation: Generation, text: &str, prepare: impl Fn(&mut Wave, &mut Memory)) -> Option<Run> {
    let machine = Machine { generation, wave_size: 64 };
    let words = llvm_assemble(&format!("{text};s_endpgm").replace(';', "\n"), machine)?;
    let shared_vgprs = if generation == Gfx1030 { 1 } else { 0 };
    let resources =
        Resources { sgprs: 32, vgprs: 16, shared_vgprs, lds: 512, scratch: 16, denormals: Denormals::FLUSH_32 };
    let mut memory = Memory::default();
    let mut waves = Vec::new();
    let buffer = memory.global.allocate((100..164).flat_map(u32::to_le_bytes).collect(), true);
    let outcome = DecodedProgram::new(&code(machine, words), resources).and_then(|program| {
        for first in [0, 64] {
            let mut wave = Wave::new(&program, !0);
            wave.set_sgprs(0, &descriptor::buffer(generation, buffer, 256));
            wave.set_vgpr(0, |lane| lane as u32);
            wave.set_vgpr(1, |lane| first + lane as u32);
            prepare(&mut wave, &mut memory);
            waves.push(wave);
        }
        Emulator::new(&program, 1000).run_workgroup(&mut waves, &mut memory)
    });
    Some(Run { outcome, waves, memory })
}

fn run(generation: Generation, text: &str) -> Option<Run> {
    run_with(generation, text, |_, _| ())
}
