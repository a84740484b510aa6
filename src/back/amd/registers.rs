//! From virtual registers to real ones: allocation, and what can be done only once they are known.

use bevy_ecs::system::Local;

use super::abi::Abi;
use super::allocate::Allocation;
use super::dead::TempUses;
use super::isa::Reg;
use super::mir::Bank;
use super::program::MachineProgram;
use super::schedule::Attempt;
use super::{branches, occupancy, peephole, resolve, scratch};
use crate::ir::Shader;
use crate::support::Functions;
use crate::support::error::Result;

/// Gives every temp a register, and the arguments that are still used theirs.
pub fn allocate(
    functions: Functions<(&Shader, &TempUses, MachineProgram, &mut Abi, &mut Attempt)>,
    mut allocation: Local<Allocation>,
) -> Result<()> {
    for (shader, uses, mut program, abi, attempt) in functions {
        let program = &mut program;
        let goal = program.counts.vgpr_goal;
        let limits = prepare(shader, program, abi, uses);
        let spills_sgprs = goal == 0 || !attempt.can_spare_sgprs;
        if !allocation.run(program, limits, spills_sgprs)? {
            attempt.refuse_sgprs();
            continue;
        }
        let costs_a_wave = goal != 0 && allocation.used(Bank::Vector) > goal && allocation.spilled == [0; 2];
        attempt.is_refused = false;
        if costs_a_wave && attempt.refuse() {
            continue;
        }
        use_registers(program, abi, &mut allocation, limits)?;
        branches::simplify(program);
        branches::rotate_loops(program);
        peephole::run(program);
    }
    Ok(())
}

/// Places the arguments, and gives how many registers of each bank are allowed.
fn prepare(shader: &Shader, program: &mut MachineProgram, abi: &mut Abi, uses: &TempUses) -> [u16; 2] {
    let machine = program.machine;
    // An earlier attempt has placed the requested arguments. What a ray's stage hands on is in the list too, and stays.
    program.arguments.retain(|&(placed, _)| program.requested.iter().all(|&(_, temp)| temp != placed));
    program.requested.retain(|&(_, temp)| uses.of(temp) > 0);
    abi.assign_registers(machine.generation, shader.stage, program.requested.iter().map(|&(argument, _)| argument));
    program
        .arguments
        .extend(program.requested.iter().filter_map(|&(argument, temp)| Some((temp, abi.register(argument)?))));
    // Shared VGPRs come in blocks of eight, and take half the room of ordinary ones.
    let shared = if program.counts.shared_vgprs > 0 { occupancy::allocated_vgprs(machine, 8) } else { 0 };
    let max_sgprs = machine.generation.limits().sgprs;
    let max_vgprs = occupancy::max_vgprs(machine, shader) - shared;
    [max_sgprs, max_vgprs]
}

fn use_registers(
    program: &mut MachineProgram,
    abi: &mut Abi,
    allocation: &mut Allocation,
    [max_sgprs, max_vgprs]: [u16; 2],
) -> Result<()> {
    let machine = program.machine;
    // Only spilling tells whether there is scratch memory, which may need SGPRs of its own.
    let reserved = if program.counts.scratch > 0 { scratch::reserved_sgprs(machine.generation, abi) } else { 0 };
    if reserved > 0 && allocation.used(Bank::Scalar).next_multiple_of(reserved) + reserved > max_sgprs {
        let spilled = allocation.spilled;
        allocation.run(program, [(max_sgprs / reserved - 1) * reserved, max_vgprs], true)?;
        allocation.spilled = [0, 1].map(|bank| allocation.spilled[bank] + spilled[bank]);
    }

    program.counts.spilled = allocation.spilled;

    let passed = |is_vector| {
        abi.arguments.iter().filter(|(_, reg)| reg.is_vgpr() == is_vector).map(|(_, reg)| reg.0 % 256 + 1).max()
    };
    let [sgprs, vgprs] =
        [Bank::Scalar, Bank::Vector].map(|bank| allocation.used(bank).max(passed(bank == Bank::Vector).unwrap_or(0)));
    abi.sgprs = sgprs;
    abi.lds = occupancy::allocated_lds(machine, program.counts.lds);
    abi.scratch = program.counts.scratch;
    if abi.scratch == 0 {
        abi.drop_scratch_arguments(machine.generation);
    }
    abi.vgprs = vgprs;
    abi.shared_vgprs = program.counts.shared_vgprs;
    resolve::resolve(program, allocation, occupancy::allocated_vgprs(machine, vgprs));
    if reserved > 0 {
        let first = Reg::sgpr(sgprs.next_multiple_of(reserved));
        abi.scratch_sgprs = Some(first);
        abi.sgprs = first.0 + reserved;
        scratch::use_reserved_sgprs(program, first);
    }
    Ok(())
}
