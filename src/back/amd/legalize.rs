//! Makes arithmetic legal on its generation.
//!
//! Earlier passes may use the opcodes in `STAND_INS` on every generation, and any operands. Here an opcode that is
//! missing is replaced, and the operands that an instruction cannot take are copied: those past the constant bus,
//! second literals, and before gfx1010 the literals of what has no short form.

use bevy_ecs::system::Res;

use super::isa::Opcode::{self, *};
use super::isa::{Extra, Format, Generation, Reg, Traits, Type, is_inline};
use super::mir::{Arg, Bank, Inst, Kind};
use super::program::MachineProgram;
use crate::back::{Output, Wanted};
use crate::support::Functions;

/// The bits that a constant stands for in an operand of this type.
#[inline]
pub fn constant_bits(constant: u32, ty: Type, is_wide_mask: bool) -> u64 {
    match ty {
        Type::F64 => u64::from(constant) << 32,
        Type::B64 | Type::I64 => constant as i32 as u64,
        Type::Mask if is_wide_mask => constant as i32 as u64,
        _ if ty.is_16_bit() => u64::from(constant & 0xffff),
        _ => constant.into(),
    }
}

#[inline]
pub fn is_literal(source: Arg, ty: Type, generation: Generation) -> bool {
    matches!(source, Arg::Constant(constant) if !is_inline(constant_bits(constant, ty, false), ty, generation))
}

/// An opcode, what does its work where it is missing, and the first of two neighbouring sources that change places.
const STAND_INS: &[(Opcode, Opcode, Option<usize>)] = &[
    (v_add_nc_u32, v_add_co_u32, None),
    (v_sub_nc_u32, v_sub_co_u32, None),
    (v_subrev_nc_u32, v_subrev_co_u32, None),
    (v_lshlrev_b64, v_lshl_b64, Some(0)),
    (v_lshrrev_b64, v_lshr_b64, Some(0)),
    (v_ashrrev_i64, v_ashr_i64, Some(0)),
    (ds_cmpst_b32, ds_cmpstore_b32, Some(1)),
    (ds_cmpst_b64, ds_cmpstore_b64, Some(1)),
    (ds_cmpst_rtn_b32, ds_cmpstore_rtn_b32, Some(1)),
    (ds_cmpst_rtn_b64, ds_cmpstore_rtn_b64, Some(1)),
];

/// The instruction that does the work of one whose opcode the generation lacks. A carry that it has is not filled in.
#[inline]
fn stand_in(inst: &Inst, generation: Generation) -> Option<Inst> {
    if inst.opcode.exists_on(generation) {
        return None;
    }
    let &(_, opcode, exchanged) = STAND_INS.iter().find(|(missing, ..)| *missing == inst.opcode)?;
    let mut inst = Inst { opcode, ..*inst };
    if let Some(first) = exchanged {
        inst.sources.swap(first, first + 1);
    }
    Some(inst)
}

/// Whether passes before this one may use an opcode.
pub fn is_available(opcode: Opcode, generation: Generation) -> bool {
    opcode.exists_on(generation) || STAND_INS.iter().any(|&(missing, ..)| missing == opcode)
}

/// The short forms of a multiply-add: the one that overwrites its addend, and those with a literal addend and factor.
pub fn short_multiply_adds(opcode: Opcode, generation: Generation) -> Option<[Opcode; 3]> {
    let forms = match opcode {
        v_fma_f32 => [v_fmac_f32, v_fmaak_f32, v_fmamk_f32],
        v_fma_f16 => [v_fmac_f16, v_fmaak_f16, v_fmamk_f16],
        v_mad_f32 => [v_mac_f32, v_madak_f32, v_madmk_f32],
        v_mad_f16 => [v_mac_f16, v_madak_f16, v_madmk_f16],
        _ => return None,
    };
    forms[0].exists_on(generation).then_some(forms)
}

/// Whether `resolve` will find a short form that holds the literal at `index`, whatever registers the others get.
fn has_short_form_with_literal(inst: &Inst, index: usize, generation: Generation) -> bool {
    let opcode = inst.opcode;
    let [a, b, c, _] = inst.sources;
    // The literal takes the only slot of the bus, so SGPRs and other literals will be copied to VGPRs.
    let in_vgpr = |source: Arg| {
        !matches!(source, Arg::Constant(_))
            || source != inst.sources[index] && is_literal(source, opcode.sources()[0], generation)
    };
    if !inst.modifiers.is_empty() || !inst.flags.is_empty() || inst.extra != Extra::None {
        return false;
    }
    if short_multiply_adds(opcode, generation).is_some() {
        return if index == 2 {
            a != c && b != c && (in_vgpr(a) || in_vgpr(b))
        } else {
            in_vgpr(inst.sources[1 - index]) && in_vgpr(c)
        };
    }
    // Where a mask does not go to vcc, its register holds the literal for a moment. That is one dword.
    let is_narrow = opcode.sources()[index].dwords() == 1;
    match (opcode.sources().len(), index) {
        _ if opcode.is(Traits::LITERAL) => true,
        (1, _) => opcode.has_short_form(generation),
        (2, 0) => is_narrow && in_vgpr(b) && opcode.has_short_form(generation),
        (2, _) => {
            is_narrow && in_vgpr(a) && opcode.swapped(generation).is_some_and(|other| other.has_short_form(generation))
        }
        (_, 0) => {
            opcode.is(Traits::TIED) && opcode != v_writelane_b32 && in_vgpr(b) && opcode.has_short_form(generation)
        }
        _ => false,
    }
}

/// The first source that must be copied, and the bank that it can go to.
#[inline(always)]
fn illegal_source(inst: &Inst, generation: Generation) -> Option<(usize, Bank)> {
    // One SGPR is always legal, and so is one constant where there is room for a literal and it is not for a mask.
    let constant_is_free = generation.limits().vop3_literal && inst.opcode.sources().last() != Some(&Type::Mask);
    let mut suspects = 0;
    for source in &inst.sources {
        suspects += match *source {
            Arg::None => 0,
            Arg::Temp(temp, _) => u8::from(temp.bank() == Bank::Scalar),
            _ => 2 - u8::from(constant_is_free),
        };
    }
    if suspects > 1 { first_illegal_source(inst, generation) } else { None }
}

fn first_illegal_source(inst: &Inst, generation: Generation) -> Option<(usize, Bank)> {
    let is_vector = match inst.opcode.format() {
        Format::Valu | Format::Vop3p => true,
        Format::Sop2 | Format::Sopc => false,
        _ => return None,
    };
    let is_wide_shift = matches!(inst.opcode, v_lshlrev_b64 | v_lshrrev_b64 | v_ashrrev_i64);
    let slots = if is_wide_shift { 1 } else { usize::from(generation.limits().constant_bus) };
    let mut on_bus = [Arg::None; 4];
    let mut used = 0;
    let mut has_literal = false;
    // A lane mask is the last source and cannot move, so it gets its slot first.
    for (index, &ty) in inst.opcode.sources().iter().enumerate().rev() {
        let source = match inst.sources[index] {
            Arg::Constant(_) if ty == Type::Mask => return Some((index, Bank::Scalar)),
            Arg::Constant(constant) if ty.is_16_bit() => Arg::Constant(constant & 0xffff),
            source => source,
        };
        let is_literal = is_literal(source, ty, generation);
        if source.is_vector() || matches!(source, Arg::Constant(_)) && !is_literal || on_bus.contains(&source) {
            continue;
        }
        if inst.opcode.is(Traits::LITERAL) && is_literal && used == slots {
            // The literal is part of the opcode, so the addend gives way.
            return Some((2, Bank::Vector));
        }
        if is_vector && used == slots {
            return Some((index, Bank::Vector));
        }
        if is_literal && has_literal {
            return Some((index, if is_vector { Bank::Vector } else { Bank::Scalar }));
        }
        if is_literal
            && is_vector
            && !generation.limits().vop3_literal
            && !has_short_form_with_literal(inst, index, generation)
        {
            let is_bus_wanted =
                inst.sources[..index].iter().any(|other| matches!(other, Arg::Temp(..)) && !other.is_vector());
            return Some((index, if is_bus_wanted { Bank::Vector } else { Bank::Scalar }));
        }
        on_bus[used] = source;
        used += 1;
        has_literal = has_literal || is_literal;
    }
    None
}

/// The copies that it takes to make an instruction legal.
pub fn copies_needed(inst: &Inst, generation: Generation) -> usize {
    let mut inst = stand_in(inst, generation).unwrap_or(*inst);
    let copy = || {
        let (index, bank) = illegal_source(&inst, generation)?;
        let source = inst.sources[index];
        // Any register of the bank will do for counting.
        replace(
            &mut inst,
            index,
            source,
            if bank == Bank::Vector { Arg::Shared(0) } else { Arg::Fixed(Reg::sgpr(index as u16)) },
        );
        Some(())
    };
    std::iter::from_fn(copy).count()
}

/// Puts `copy` in the place of the source at `index`, and of the others that are the same.
fn replace(inst: &mut Inst, index: usize, source: Arg, copy: Arg) {
    let types = inst.opcode.sources();
    for (other, _) in inst.sources.iter_mut().zip(types).filter(|(other, ty)| **other == source && **ty == types[index])
    {
        *other = copy;
    }
}

/// How far back a copy is reused. Further would hold a register for long to save one instruction.
const REUSE_DISTANCE: usize = 48;

pub fn legalize(functions: Functions<(MachineProgram, &mut Output)>, wanted: Res<Wanted>) {
    for (mut program, output) in functions {
        let program = &mut program;
        make_legal(program);
        // This is what the allocator is asked for.
        if wanted.peaks {
            output.peaks = super::pressure::peaks(program);
        }
    }
}

fn make_legal(program: &mut MachineProgram) {
    let machine = program.machine;
    // Recent copies of a dword: the source, the copy and its last use.
    let mut recent: Vec<(Arg, Arg, usize)> = Vec::new();
    program.rewrite(|program, mut inst| {
        if let Some(other) = stand_in(&inst, machine.generation) {
            inst = other;
            if inst.opcode.results().len() == 2 {
                inst.results[1] = program.group(Bank::Scalar, machine.mask_dwords());
            }
        }
        if !recent.is_empty() && (inst.kind != Kind::Real && inst.kind != Kind::Copy || inst.writes_exec()) {
            recent.clear();
        }
        while let Some((mut index, mut bank)) = illegal_source(&inst, machine.generation) {
            let position = program.len();
            recent.retain(|&(.., used_at)| position - used_at <= REUSE_DISTANCE);
            // Any operand that is in a VGPR already frees a slot of the bus at no cost.
            let types = inst.opcode.sources();
            let is_at_hand = |&other: &usize| {
                types[other].dwords() == 1
                    && recent.iter().any(|&(from, copy, _)| from == inst.sources[other] && copy.is_vector())
            };
            if inst.opcode.format().is_vector_alu()
                && !inst.opcode.is(Traits::LITERAL | Traits::SCALAR_RESULT | Traits::TIED)
                && let Some(other) = (0..types.len()).find(is_at_hand)
            {
                index = other;
                bank = Bank::Vector;
            }
            let source = inst.sources[index];
            let ty = types[index];
            let is_same =
                |&(from, copy, _): &(Arg, Arg, usize)| from == source && copy.is_vector() == (bank == Bank::Vector);
            let copy = match recent.iter_mut().find(|entry| ty.dwords() == 1 && is_same(entry)) {
                Some((_, copy, used_at)) => {
                    *used_at = position;
                    *copy
                }
                None => {
                    let copy = copy_source(program, &inst, index, bank);
                    recent.extend((ty.dwords() == 1).then_some((source, copy, position)));
                    copy
                }
            };
            replace(&mut inst, index, source, copy);
        }
        // What is copied is a constant or one dword.
        if !recent.is_empty() {
            inst.for_each_definition(|written| {
                let is_stale = |&(from, ..): &(Arg, Arg, usize)| from == Arg::Temp(written, 1);
                if recent.iter().any(is_stale) {
                    recent.retain(|entry| !is_stale(entry));
                }
            });
        }
        if let Some(kept) = inst.kept().filter(|&kept| kept != inst.results[0]) {
            program.push(Inst { location: inst.location, ..Inst::copy(inst.results[0], kept) });
            inst.sources[inst.opcode.sources().len()] = inst.results[0];
        }
        program.push(inst);
    });
}

fn copy_source(program: &mut MachineProgram, inst: &Inst, index: usize, bank: Bank) -> Arg {
    let source = inst.sources[index];
    let ty = inst.opcode.sources()[index];
    let copy = program.group(bank, if ty == Type::Mask { program.machine.mask_dwords() } else { ty.dwords() });
    for (half, temp) in (0..).zip(copy.temps()) {
        let dword = match source {
            Arg::Constant(constant) if ty.dwords() != 1 => {
                Arg::Constant((constant_bits(constant, ty, true) >> (32 * half)) as u32)
            }
            Arg::Temp(..) => source.slice(half, 1),
            _ => source,
        };
        program.push(Inst { location: inst.location, ..Inst::copy(Arg::Temp(temp, 1), dword) });
    }
    copy
}
