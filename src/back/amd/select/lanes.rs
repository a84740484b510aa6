//! Values that depend on the lane's number alone, worked out for every lane while compiling.

use super::Selector;
use super::subgroup::Move;
use crate::back::amd::combine::Combine;
use crate::back::amd::mir::{Arg, Bank};
use crate::ir::{Builtin, Op, Properties, SystemValue, Value, evaluate};

/// How many ops a value may be from the lane's number.
const MAX_DEPTH: u8 = 4;

impl Selector<'_> {
    fn in_lane(&self, value: Value, lane: u8, depth: u8) -> Option<u64> {
        let function = self.function;
        let operands = self.function.operands(value);
        match function.op(value) {
            Op::Const => function.constant(value),
            Op::Builtin => (function.fields::<SystemValue>(value).name == Builtin::SubgroupLane).then_some(lane.into()),
            op if op.is(Properties::ARITHMETIC) && !op.is(Properties::FLOAT_OPERANDS) && depth > 0 => {
                let mut known = [0; 3];
                for (known, &operand) in known.iter_mut().zip(operands) {
                    *known = self.in_lane(operand, lane, depth - 1)?;
                }
                evaluate(op, function.ty(value).bits, function.ty(operands[0]).bits, known, self.shader.denormals)
            }
            _ => None,
        }
    }

    fn in_each_lane(&self, value: Value) -> Option<Vec<u64>> {
        (0..self.machine.wave_size).map(|lane| self.in_lane(value, lane, MAX_DEPTH)).collect()
    }

    /// A boolean as a constant mask.
    pub(super) fn constant_mask(&mut self, value: Value) -> Option<Arg> {
        let mask = self
            .in_each_lane(value)
            .filter(|_| self.bank(value) == Bank::Vector)?
            .iter()
            .rev()
            .fold(0, |mask, bit| mask << 1 | bit);
        let dwords = [mask as u32, (mask >> 32) as u32].map(Arg::Constant);
        let fires = self.program.combines.fire(Combine::amd_lane_mask);
        fires.then(|| self.copy_of(Bank::Scalar, &dwords[..self.machine.mask_dwords().into()]))
    }

    /// The move that reads from these lanes, if one instruction can.
    pub(super) fn fixed_move(&mut self, lanes: Value) -> Option<Move> {
        let sources = self.in_each_lane(lanes)?;
        // The pattern of the first group of lanes, if every group has it.
        let pattern = |bits: u32| {
            let repeats = (0..).zip(&sources).all(|(lane, &source): (u64, _)| {
                let first = lane >> bits << bits;
                source.wrapping_sub(first) == sources[(lane - first) as usize] && source >> bits == lane >> bits
            });
            repeats
                .then(|| sources[..1 << bits].iter().rev().fold(0, |pattern, source| pattern << bits | source) as u32)
        };
        let is_flip = sources[0] < 32 && (0..).zip(&sources).all(|(lane, &source)| source == lane ^ sources[0]);
        let choice = match pattern(2) {
            _ if is_flip => Move::Flip(sources[0] as u16),
            Some(pattern) => Move::Quad(pattern as u16),
            None => Move::Eight(pattern(3).filter(|_| self.limits().dpp_row_xor)?),
        };
        self.program.combines.fire(Combine::amd_lane_pattern).then_some(choice)
    }
}
