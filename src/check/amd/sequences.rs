//! The rules about single instructions and their neighbours that hold whether or not the code is reached.

use super::program::Step;
use super::{FaultKind, Outcome};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Format, Generation, Machine, Traits, message};

pub(super) fn check(steps: &[Step], at: usize, machine: Machine) -> Outcome {
    let instruction = &steps[at].instruction;
    let generation = machine.generation;
    let opcode_at = |at: usize| steps.get(at).map(|step| step.instruction.opcode);
    let broken = match instruction.opcode {
        s_clause => check_clause(&steps[at + 1..], 1 + (instruction.immediate as usize & 63), generation),
        exp if generation == Generation::Gfx1150 && opcode_at(at + 1) != Some(exp) => {
            let steps_back = opcode_at(at + 1) == Some(s_setprio) && steps[at + 1].instruction.immediate == 0;
            (!steps_back).then_some("a wave must lower its priority after its exports")
        }
        s_inst_prefetch if generation == Generation::Gfx1010 => Some("it can hang this generation"),
        s_sendmsg if generation >= Generation::Gfx1100 && instruction.immediate == message::FREE_VGPRS => {
            let is_in_place = opcode_at(at.wrapping_sub(1)) == Some(s_nop) && opcode_at(at + 1) == Some(s_endpgm);
            (!is_in_place).then_some("the VGPRs are freed between an s_nop and s_endpgm, and nowhere else")
        }
        opcode
            if generation == Generation::Gfx600 && opcode.is(Traits::STORE) && opcode.format().is_vector_memory() =>
        {
            let is_whole = opcode.name().starts_with("buffer_store_dword");
            let is_safe = is_whole || instruction.flags.contains(Flags::GLC);
            (!is_safe).then_some("the cache corrupts a store of less than a dword, unless that has glc")
        }
        _ => None,
    };
    broken.map_or(Ok(()), |rule| FaultKind::Hazard.because(format!("hazard: {rule}")))
}

fn check_clause(following: &[Step], length: usize, generation: Generation) -> Option<&'static str> {
    let Some(members) = following.get(..length) else { return Some("the clause runs off the code") };
    let kind = |step: &Step| {
        let unit = match step.instruction.opcode.format() {
            Format::Mtbuf => Format::Mubuf,
            Format::Mimg if generation < Generation::Gfx1100 => Format::Mubuf,
            Format::Scratch => Format::Global,
            format => format,
        };
        (unit, step.instruction.opcode.is(Traits::STORE))
    };
    let (unit, stores) = kind(&members[0]);
    if !(unit == Format::Smem || unit.is_vector_memory()) || members.iter().any(|member| kind(member) != (unit, stores))
    {
        Some("the clause holds more than accesses of one kind")
    } else if stores && generation < Generation::Gfx1100 {
        Some("the clause holds stores")
    } else if length > 32 && generation >= Generation::Gfx1100 {
        Some("the clause holds more than 32 instructions")
    } else if generation == Generation::Gfx1010 && unit != Format::Smem && members.iter().any(|it| it.length > 2) {
        Some("the clause holds an image instruction with a scattered address")
    } else {
        None
    }
}
