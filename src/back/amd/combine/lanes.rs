//! Moves, within a lane and between lanes, as operands.

use super::fuse::{is_plain, is_unmodified, take};
use super::{Producer, is_rigid};
use crate::back::amd::isa::{Extra, Format, Generation, Modifiers, Type};
use crate::back::amd::mir::{Arg, Inst, Kind, Notes};

/// A copy's source in its place. What was read out of a VGPR for the scalar unit is still there for the vector unit.
pub(super) fn copy(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let mut combined = *user;
    let is_dword = user.opcode.sources().get(producer.operand)?.dwords() == 1;
    let is_same_bank =
        matches!(inner.sources[0], Arg::Temp(..)) && inner.results[0].is_vector() == inner.sources[0].is_vector();
    let takes_any = matches!(user.opcode.format(), Format::Valu | Format::Vop3p)
        && user.extra == Extra::None
        && !is_rigid(user.opcode);
    let is_read_out = !inner.results[0].is_vector() && inner.sources[0].is_vector();
    combined.sources[producer.operand] = inner.sources[0];
    let is_uniform = is_read_out && inner.notes.contains(Notes::UNIFORM);
    (inner.kind == Kind::Copy && is_dword && producer.has_same_exec && (is_same_bank || takes_any && is_uniform))
        .then_some(combined)
}

/// A move from another lane, as the first operand of an instruction that can make it itself.
pub(super) fn dpp(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let generation = producer.view.generation;
    let (Extra::Dpp16 { bound_control: true, row_mask: 0b1111, bank_mask: 0b1111, .. } | Extra::Dpp8 { .. }) =
        inner.extra
    else {
        return None;
    };
    let mut combined = *user;
    if producer.operand == 1 {
        combined.opcode = user.opcode.swapped(generation)?;
        take(&mut combined, 1, user, 0);
        take(&mut combined, 0, user, 1);
    }
    combined.sources[0] = inner.sources[0];
    combined.extra = inner.extra;
    let results = combined.opcode.results();
    let types = combined.opcode.sources();
    // Without the longer form, DPP8 has no room for modifiers, and a compare none for another result than vcc.
    let has_long_form = generation >= Generation::Gfx1100;
    let takes_modifiers = matches!(inner.extra, Extra::Dpp16 { .. }) || has_long_form;
    let has_form = combined.opcode.has_short_form(generation)
        && !is_rigid(combined.opcode)
        && matches!(results, [result] if result.dwords() == 1 || *result == Type::Mask && has_long_form)
        && (takes_modifiers || combined.modifiers == Modifiers::default())
        && types.iter().zip(combined.sources).all(|(ty, source)| ty.dwords() == 1 && source.is_vector());
    (has_form && is_plain(user) && producer.has_same_exec && is_unmodified(inner, 0)).then_some(combined)
}
