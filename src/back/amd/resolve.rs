//! After allocation: puts registers in the place of temps, and picks the shortest form of each instruction.

use super::allocate::Allocation;
use super::combine::{Combine, Combines};
use super::isa::Opcode::{self, *};
use super::isa::{Extra, Format, Generation, Machine, Modifiers, Reg, Type};
use super::legalize::{is_literal, short_multiply_adds};
use super::mir::{Arg, Inst, Kind, Row};
use super::program::MachineProgram;

pub fn resolve(program: &mut MachineProgram, allocation: &Allocation, first_shared_vgpr: u16) {
    let machine = program.machine;
    for (opcode, inst) in
        program.opcodes.iter_mut().zip(program.rows.iter_mut()).filter(|(_, inst)| inst.kind != Kind::Removed)
    {
        let is_wide =
            matches!(inst.results[0], Arg::Temp(_, 2)) || inst.results[0] == Arg::EXEC && machine.wave_size == 64;
        let mut place = |arg: &mut Arg| {
            if let Arg::Temp(temp, _) = *arg {
                *arg = Arg::Fixed(allocation.register(temp));
            } else if let Arg::Shared(index) = *arg {
                *arg = Arg::Fixed(Reg::vgpr(first_shared_vgpr + u16::from(index)));
            }
        };
        inst.results.iter_mut().for_each(&mut place);
        inst.sources.iter_mut().for_each(&mut place);
        if let Extra::Image(image) = &mut inst.extra {
            for arg in &mut inst.sources {
                let Arg::Scattered(start, length) = *arg else { continue };
                let temps = &program.scattered[start as usize..][..length.into()];
                image.scattered = Some(std::array::from_fn(|index| {
                    temps.get(index + 1).map_or(0, |&temp| allocation.register(temp).0 as u8)
                }));
                *arg = Arg::Fixed(allocation.register(temps[0]));
            }
        }
        match inst.kind {
            Kind::Define | Kind::Keep => inst.kind = Kind::Removed,
            Kind::Copy if inst.results[0] == inst.sources[0] => inst.kind = Kind::Removed,
            Kind::Copy => {
                inst.kind = Kind::Real;
                *opcode = match (is_vgpr(inst.results[0]), is_vgpr(inst.sources[0]), is_wide) {
                    (true, ..) => v_mov_b32,
                    (_, true, _) => v_readfirstlane_b32,
                    (.., true) => s_mov_b64,
                    _ => s_mov_b32,
                };
            }
            Kind::Real => {
                let own = opcode.sources().len();
                inst.sources = std::array::from_fn(|index| if index < own { inst.sources[index] } else { Arg::None });
                shorten(opcode, inst, machine, program.combines);
            }
            _ => {}
        }
    }
    if !machine.generation.limits().vop3_literal {
        program.rewrite(move_literal_to_mask);
    }
}

/// A mask that goes elsewhere than to vcc takes the long form, which has no room for a literal before gfx1010. The
/// mask's own register is free to hold it.
fn move_literal_to_mask(program: &mut MachineProgram, mut inst: Inst) {
    let machine = program.machine;
    if inst.kind == Kind::Real
        && inst.opcode.format() == Format::Valu
        && let Some(result) = inst.opcode.results().iter().position(|&ty| ty == Type::Mask)
        && inst.results[result] != Arg::Fixed(Reg::VCC)
        && is_literal(inst.sources[0], inst.opcode.sources()[0], machine.generation)
    {
        let load = Inst { location: inst.location, ..Inst::new(s_mov_b32, inst.results[result], &inst.sources[..1]) };
        program.push(load);
        inst.sources[0] = inst.results[result];
    }
    program.push(inst);
}

fn is_vgpr(arg: Arg) -> bool {
    matches!(arg, Arg::Fixed(reg) if reg.is_vgpr())
}

fn shorten(opcode: &mut Opcode, inst: &mut Row, machine: Machine, combines: &mut Combines) {
    let generation = machine.generation;
    if opcode.format() != Format::Valu || inst.extra != Extra::None {
        return;
    }
    // The short forms take only a VGPR for their second source.
    let forms = short_multiply_adds(*opcode, generation);
    if inst.sources[1] != Arg::None
        && !is_vgpr(inst.sources[1])
        && is_vgpr(inst.sources[0])
        && inst.modifiers == Modifiers::default()
        && let Some(swapped) =
            opcode.swapped(generation).filter(|swapped| forms.is_some() || swapped.has_short_form(generation))
    {
        *opcode = swapped;
        inst.sources.swap(0, 1);
    }
    if let Some(forms) =
        forms.filter(|_| inst.modifiers.is_empty() && inst.flags.is_empty() && is_vgpr(inst.sources[1]))
    {
        let ty = opcode.sources()[0];
        let [a, b, c, _] = inst.sources;
        // The short forms of gfx1100 read the top bit of a 16-bit operand's number as the choice of a half.
        let is_high = |arg: Arg| matches!(arg, Arg::Fixed(reg) if reg >= Reg::vgpr(128));
        if ty.is_16_bit() && generation >= Generation::Gfx1100 && [inst.results[0], a, b, c].into_iter().any(is_high) {
            return;
        }
        if c == inst.results[0] && combines.fire(Combine::amd_accumulate) {
            *opcode = forms[0];
        } else if is_literal(c, ty, generation) && a != c {
            *opcode = forms[1];
        } else if is_literal(a, ty, generation) && is_vgpr(c) {
            *opcode = forms[2];
            inst.sources.swap(0, 1);
        }
    }
}
