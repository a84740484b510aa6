//! Two LDS accesses from one address register, as one instruction with two offsets.

use super::Combine;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Traits};
use crate::back::amd::mir::{Arg, Bank, Inst, Kind};
use crate::back::amd::program::MachineProgram;

/// How far apart two accesses may be. One of them holds its data in registers for that much longer.
const MAX_DISTANCE: usize = 24;
/// The greatest offset of a pair, in elements or in strides of 64 elements.
const MAX_OFFSET: i32 = 255;

/// The dwords of an access, and the opcodes for a pair of them with each stride.
fn pair_opcodes(opcode: Opcode) -> Option<(u8, [Opcode; 2])> {
    Some(match opcode {
        ds_read_b32 => (1, [ds_read2_b32, ds_read2st64_b32]),
        ds_read_b64 => (2, [ds_read2_b64, ds_read2st64_b64]),
        ds_write_b32 => (1, [ds_write2_b32, ds_write2st64_b32]),
        ds_write_b64 => (2, [ds_write2_b64, ds_write2st64_b64]),
        _ => return None,
    })
}

/// The opcode and the immediate of a pair with these offsets in bytes.
fn pair_form(opcode: Opcode, offsets: [i32; 2]) -> Option<(Opcode, i32)> {
    let (dwords, opcodes) = pair_opcodes(opcode)?;
    opcodes.into_iter().zip([4, 256]).find_map(|(opcode, stride)| {
        let stride = stride * i32::from(dwords);
        let fits = offsets.iter().all(|offset| offset % stride == 0 && offset / stride <= MAX_OFFSET);
        (fits && offsets[0] != offsets[1]).then_some((opcode, (offsets[0] / stride) | ((offsets[1] / stride) << 8)))
    })
}

/// A pair of loads stands where the first did, and a pair of stores where the second did. Tells whether it made any.
pub(super) fn pair_accesses(program: &mut MachineProgram) -> bool {
    if program.counts.lds == 0 || !program.combines.is_on(Combine::amd_lds_pair) {
        return false;
    }
    // The positions of the accesses that could still be paired: only loads, or one store.
    let mut waiting = Vec::<usize>::new();
    let mut has_paired = false;
    // The result of each load that was paired, and the part of the pair that takes its place.
    let mut renamed = Vec::new();
    for position in 0..program.len() {
        let inst = program.get(position);
        let is_lds = inst.opcode.format() == Format::Ds;
        let is_store = inst.opcode.is(Traits::STORE);
        let writes_phi = || inst.definitions().any(|temp| program.temps[temp.index()].is_phi);
        if inst.kind == Kind::Removed || !is_lds && (is_store || !inst.has_effect() && !writes_phi()) {
            continue;
        }
        waiting.retain(|&at| position - at <= MAX_DISTANCE && program.opcodes[at].is(Traits::STORE) == is_store);
        let partner = waiting.iter().enumerate().find_map(|(index, &at)| {
            let first = &program.rows[at];
            let is_alike = program.opcodes[at] == inst.opcode && first.sources[0] == inst.sources[0];
            Some((index, pair_form(inst.opcode, [first.immediate, inst.immediate]).filter(|_| is_alike)?))
        });
        let Some((index, (opcode, immediate))) = partner else {
            if !(is_lds && inst.opcode.is(Traits::LOAD)) {
                waiting.clear();
            }
            waiting.extend(pair_opcodes(inst.opcode).filter(|_| inst.kind == Kind::Real).map(|_| position));
            continue;
        };
        has_paired = program.combines.fire(Combine::amd_lds_pair);
        let at = waiting.remove(index);
        let first = program.get(at);
        if is_store {
            let sources = [inst.sources[0], first.sources[1], inst.sources[1], Arg::None];
            program.rows[at].kind = Kind::Removed;
            program.set(position, Inst { opcode, immediate, sources, ..inst });
        } else {
            let dwords = opcode.results()[0].dwords() / 2;
            let both = program.group(Bank::Vector, 2 * dwords);
            program.set(at, Inst { opcode, immediate, results: [both, Arg::None], ..first });
            program.rows[position].kind = Kind::Removed;
            renamed.extend([(first.results[0], both.slice(0, dwords)), (inst.results[0], both.slice(dwords, dwords))]);
        }
    }
    program.rename(renamed);
    has_paired
}
