//! Copies the operands that an arithmetic instruction cannot take: those past the constant bus, and second literals.

use super::isa::{Format, Generation, Opcode, Type, is_inline};
use super::mir::{Arg, Bank, Inst, Kind, Program};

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

/// The first source that must be copied, and the bank that it can go to.
#[inline]
fn illegal_source(inst: &Inst, generation: Generation) -> Option<(usize, Bank)> {
    let is_vector = match inst.opcode.format() {
        Format::Valu | Format::Vop3p => true,
        Format::Sop2 | Format::Sopc => false,
        _ => return None,
    };
    let is_wide_shift = matches!(inst.opcode, Opcode::v_lshlrev_b64 | Opcode::v_lshrrev_b64 | Opcode::v_ashrrev_i64);
    let slots = if is_wide_shift { 1 } else { usize::from(generation.limits().constant_bus) };
    let (mut on_bus, mut used, mut has_literal) = ([Arg::None; 4], 0, false);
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
        if is_vector && used == slots {
            return Some((index, Bank::Vector));
        }
        if is_literal && has_literal {
            return Some((index, if is_vector { Bank::Vector } else { Bank::Scalar }));
        }
        (on_bus[used], used, has_literal) = (source, used + 1, has_literal || is_literal);
    }
    None
}

/// The copies that it takes to make an instruction legal.
pub fn copies_needed(inst: &Inst, generation: Generation) -> usize {
    let mut inst = *inst;
    std::iter::from_fn(|| illegal_source(&inst, generation).map(|(index, _)| inst.sources[index] = Arg::Shared(0)))
        .count()
}

/// How far back a copy is reused. Further would hold a register for long to save one instruction.
const REUSE_DISTANCE: usize = 24;

pub fn legalize(program: &mut Program) {
    let machine = program.machine;
    // Recent copies to VGPRs: the source, the copy and its position.
    let mut recent: Vec<(Arg, Arg, usize)> = Vec::new();
    program.rewrite(|program, inst| {
        let mut inst = *inst;
        if inst.kind != Kind::Real && inst.kind != Kind::Copy || inst.writes_exec() {
            recent.clear();
        }
        while let Some((index, bank)) = illegal_source(&inst, machine.generation) {
            let (source, ty) = (inst.sources[index], inst.opcode.sources()[index]);
            let position = program.instructions.len();
            recent.retain(|&(.., made_at)| position - made_at <= REUSE_DISTANCE);
            let is_reusable = bank == Bank::Vector && ty.dwords() == 1;
            let known = recent.iter().find(|&&(other, ..)| is_reusable && other == source).map(|&(_, copy, _)| copy);
            inst.sources[index] = known.unwrap_or_else(|| {
                let copy = program.group(bank, if ty == Type::Mask { machine.mask_dwords() } else { ty.dwords() });
                for (half, temp) in (0..).zip(copy.temps()) {
                    let dword = match source {
                        Arg::Constant(constant) if ty.dwords() != 1 => {
                            Arg::Constant((constant_bits(constant, ty, true) >> (32 * half)) as u32)
                        }
                        Arg::Temp(..) => source.slice(half, 1),
                        _ => source,
                    };
                    program
                        .instructions
                        .push(Inst { location: inst.location, ..Inst::copy(Arg::Temp(temp, 1), dword) });
                }
                recent.extend(is_reusable.then_some((source, copy, position)));
                copy
            });
        }
        program.instructions.push(inst);
    });
}
