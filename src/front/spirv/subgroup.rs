//! Operations across a subgroup, which is a wave of at most 64 lanes.

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use super::translator::Translator;
use super::types::Number;
use crate::ir::{Builtin, Combiner, Op, Packed, Reduction, Scan, Type, Value};
use crate::support::error::require;
use crate::support::error::{Error, Result};

fn combiner(op: Spv) -> Option<Combiner> {
    Some(match op {
        Spv::GroupNonUniformIAdd => Combiner::Iadd,
        Spv::GroupNonUniformFAdd => Combiner::Fadd,
        Spv::GroupNonUniformIMul => Combiner::Imul,
        Spv::GroupNonUniformFMul => Combiner::Fmul,
        Spv::GroupNonUniformSMin => Combiner::Imin,
        Spv::GroupNonUniformUMin => Combiner::Umin,
        Spv::GroupNonUniformFMin => Combiner::Fmin,
        Spv::GroupNonUniformSMax => Combiner::Imax,
        Spv::GroupNonUniformUMax => Combiner::Umax,
        Spv::GroupNonUniformFMax => Combiner::Fmax,
        Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => Combiner::Iand,
        Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => Combiner::Ior,
        Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => Combiner::Ixor,
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn subgroup(&mut self, op: Spv, ty: Type, w: &[u32]) -> Result<Value> {
        // The instructions of the older extensions have no scope.
        let (op, w) = match op {
            Spv::SubgroupBallotKHR => (Spv::GroupNonUniformBallot, w),
            Spv::SubgroupFirstInvocationKHR => (Spv::GroupNonUniformBroadcastFirst, w),
            Spv::SubgroupReadInvocationKHR => (Spv::GroupNonUniformBroadcast, w),
            Spv::SubgroupAllKHR => (Spv::GroupNonUniformAll, w),
            Spv::SubgroupAnyKHR => (Spv::GroupNonUniformAny, w),
            Spv::SubgroupAllEqualKHR => (Spv::GroupNonUniformAllEqual, w),
            Spv::GroupNonUniformQuadAllKHR | Spv::GroupNonUniformQuadAnyKHR => (op, w),
            _ if (Spv::GroupNonUniformElect..=Spv::GroupNonUniformQuadSwap).contains(&op) => (op, &w[1..]),
            Spv::GroupNonUniformRotateKHR => (op, &w[1..]),
            _ => return Err(Error::unsupported("this target lacks the instruction")),
        };
        if op == Spv::GroupNonUniformElect {
            let lane = self.own_lane();
            let first = self.across(Op::ReadFirst, lane, None, 0);
            return Ok(self.e.op(Op::Ieq, &[lane, first]));
        } else if combiner(op).is_some() || op == Spv::GroupNonUniformBallotBitCount {
            return self.reduction(op, ty, w);
        }
        let value = self.leaf(w[0])?;
        Ok(match op {
            Spv::GroupNonUniformAll => self.vote(Combiner::Iand, value, None),
            Spv::GroupNonUniformAny => self.vote(Combiner::Ior, value, None),
            Spv::GroupNonUniformQuadAllKHR | Spv::GroupNonUniformQuadAnyKHR => {
                let quad = self.cluster_mask(4);
                self.vote(
                    if op == Spv::GroupNonUniformQuadAllKHR { Combiner::Iand } else { Combiner::Ior },
                    value,
                    Some(quad),
                )
            }
            Spv::GroupNonUniformAllEqual => {
                let is_float = self.types[self.type_of(w[0])?].number == Number::Float;
                let first = self.across(Op::ReadFirst, value, None, 0);
                let same = self.e.op(if is_float { Op::Feq } else { Op::Ieq }, &[value, first]);
                let same = self.e.fold_lanes(Op::Iand, same);
                self.vote(Combiner::Iand, same, None)
            }
            Spv::GroupNonUniformBroadcastFirst => self.across(Op::ReadFirst, value, None, 0),
            Spv::GroupNonUniformBallot => {
                let mask = self.ballot(value);
                self.ballot_as(ty, mask)
            }
            Spv::GroupNonUniformInverseBallot | Spv::GroupNonUniformBallotBitExtract => {
                let lane = if op == Spv::GroupNonUniformInverseBallot { self.own_lane() } else { self.word(w[1])? };
                let mask = self.mask_of(value);
                let shifted = self.e.op(Op::Ushr, &[mask, lane]);
                let low = self.e.convert(Op::U2u, 32, shifted);
                self.is_odd(low)
            }
            Spv::GroupNonUniformBallotFindLSB | Spv::GroupNonUniformBallotFindMSB => {
                let mask = self.mask_of(value);
                let wave = self.wave_mask();
                let mask = self.e.iand(mask, wave);
                let position = self
                    .e
                    .op(if op == Spv::GroupNonUniformBallotFindLSB { Op::FindLsb } else { Op::UfindMsb }, &[mask]);
                self.e.convert(Op::U2u, ty.bits, position)
            }
            _ => self.exchange(op, value, &w[1..])?,
        })
    }

    /// The instructions that read one other lane.
    fn exchange(&mut self, op: Spv, value: Value, w: &[u32]) -> Result<Value> {
        let operand = self.word(w[0])?;
        let pattern = match (op, self.e.function().constant(operand)) {
            (Spv::GroupNonUniformBroadcast, _) => return Ok(self.across(Op::ReadLane, value, Some(operand), 0)),
            (Spv::GroupNonUniformShuffle, _) => return Ok(self.across(Op::Shuffle, value, Some(operand), 0)),
            (Spv::GroupNonUniformQuadBroadcast, Some(lane)) => Some((lane & 3) * 0x55),
            (Spv::GroupNonUniformQuadSwap, Some(direction @ 0..3)) => Some(0xe4 ^ ((direction + 1) * 0x55)),
            (Spv::GroupNonUniformShuffleXor, Some(mask @ 0..4)) => Some(0xe4 ^ (mask * 0x55)),
            _ => None,
        };
        if let Some(pattern) = pattern {
            return Ok(self.across(Op::QuadSwizzle, value, None, pattern));
        }
        let lane = self.own_lane();
        let source = match op {
            Spv::GroupNonUniformShuffleXor => self.e.op(Op::Ixor, &[lane, operand]),
            Spv::GroupNonUniformShuffleUp => self.e.isub(lane, operand),
            Spv::GroupNonUniformShuffleDown => self.e.iadd(lane, operand),
            Spv::GroupNonUniformQuadBroadcast => {
                let within = self.e.u32(3);
                self.e.op(Op::BitSelect, &[within, operand, lane])
            }
            Spv::GroupNonUniformRotateKHR => {
                let size = if w.len() > 1 { self.word(w[1])? } else { self.system_value(Builtin::SubgroupSize, 0) };
                let within = self.e.op_constant(Op::Isub, size, 1);
                let ahead = self.e.iadd(lane, operand);
                self.e.op(Op::BitSelect, &[within, ahead, lane])
            }
            _ => return Err(Error::invalid("its direction is not 0, 1 or 2")),
        };
        Ok(self.across(Op::Shuffle, value, Some(source), 0))
    }

    /// `w` is the group operation, the value and any cluster size.
    fn reduction(&mut self, op: Spv, ty: Type, w: &[u32]) -> Result<Value> {
        let (scan, cluster) = match (GroupOperation::from_u32(w[0]), w.get(2)) {
            (Some(GroupOperation::Reduce), _) => (Scan::Total, 64),
            (Some(GroupOperation::InclusiveScan), _) => (Scan::Inclusive, 64),
            (Some(GroupOperation::ExclusiveScan), _) => (Scan::Exclusive, 64),
            (Some(GroupOperation::ClusteredReduce), Some(&size)) => (Scan::Total, self.literal(size)?.min(64)),
            _ => return Err(Error::unsupported("its group operation")),
        };
        require(cluster.is_power_of_two(), "its cluster size is not a power of two")?;
        let value = self.leaf(w[1])?;
        if let Some(combiner) = combiner(op).filter(|_| ty.bits > 1) {
            require(
                self.e.ty(value).bits >= if combiner >= Combiner::Fadd { 16 } else { 8 },
                "its operand is of another type",
            )?;
            let reduction = Reduction { combiner, scan, cluster: cluster as u8 % 64 };
            return Ok(if cluster == 1 { value } else { self.across(Op::Reduce, value, None, reduction.pack()) });
        }
        let lanes = match scan {
            Scan::Total => (cluster < 64).then(|| self.cluster_mask(cluster)),
            Scan::Inclusive => Some(self.lane_mask(BuiltIn::SubgroupLeMask)),
            Scan::Exclusive => Some(self.lane_mask(BuiltIn::SubgroupLtMask)),
        };
        if let Some(combiner) = combiner(op) {
            let votes: crate::ir::Values =
                self.e.lanes(value).into_iter().map(|lane| self.vote(combiner, lane, lanes)).collect();
            return Ok(self.e.vector(&votes));
        }
        let mask = self.mask_of(value);
        let lanes = lanes.unwrap_or_else(|| self.wave_mask());
        let mask = self.e.iand(mask, lanes);
        let count = self.e.op(Op::BitCount, &[mask]);
        Ok(self.e.convert(Op::U2u, ty.bits, count))
    }

    /// Combines a boolean over the active lanes in the mask `lanes`.
    fn vote(&mut self, combiner: Combiner, value: Value, lanes: Option<Value>) -> Value {
        let value = if combiner == Combiner::Iand { self.e.inot(value) } else { value };
        let votes = self.ballot(value);
        let votes = lanes.map_or(votes, |lanes| self.e.iand(votes, lanes));
        match combiner {
            Combiner::Iand => self.e.op_constant(Op::Ieq, votes, 0),
            Combiner::Ior => self.e.op_constant(Op::Ine, votes, 0),
            _ => {
                let count = self.e.op(Op::BitCount, &[votes]);
                self.is_odd(count)
            }
        }
    }

    fn is_odd(&mut self, word: Value) -> Value {
        let bit = self.e.op_constant(Op::Iand, word, 1);
        self.e.op_constant(Op::Ine, bit, 0)
    }

    /// Emits an op that moves values between lanes. Booleans travel as words.
    fn across(&mut self, op: Op, value: Value, lane: Option<Value>, immediate: u64) -> Value {
        let is_boolean = self.e.ty(value).bits == 1;
        let value = if is_boolean { self.e.bool_to_word(value) } else { value };
        let ty = self.e.ty(value);
        let operands = [value, lane.unwrap_or(value)];
        let moved = self.e.emit(op, ty, &operands[..1 + usize::from(lane.is_some())], immediate);
        if is_boolean { self.e.op_constant(Op::Ine, moved, 0) } else { moved }
    }

    fn word(&mut self, id: u32) -> Result<Value> {
        let value = self.leaf(id)?;
        let word = self.e.convert(Op::U2u, 32, value);
        Ok(self.e.expect(word, Type::B32))
    }

    fn own_lane(&mut self) -> Value {
        self.system_value(Builtin::SubgroupLane, 0)
    }

    fn ballot(&mut self, condition: Value) -> Value {
        let condition = self.e.expect(condition, Type::BOOL);
        self.e.emit(Op::Ballot, Type::B64, &[condition], 0)
    }

    /// A mask as the source has it: 64 bits, or a vector of four words.
    pub fn ballot_as(&mut self, ty: Type, mask: Value) -> Value {
        if ty == Type::B64 {
            return mask;
        }
        let zero = self.e.u32(0);
        let words = [self.e.convert(Op::U2u, 32, mask), self.e.op(Op::HighHalf, &[mask]), zero, zero];
        self.e.vector(&words)
    }

    fn mask_of(&mut self, words: Value) -> Value {
        let halves = [0, 1].map(|lane| self.e.extract(words, lane));
        self.e.op(Op::Pack, &halves)
    }

    fn shifted(&mut self, op: Op, pattern: u64, count: Value) -> Value {
        let pattern = self.e.constant(Type::B64, pattern);
        self.e.op(op, &[pattern, count])
    }

    fn wave_mask(&mut self) -> Value {
        let size = self.system_value(Builtin::SubgroupSize, 0);
        let absent = self.e.op(Op::Ineg, &[size]);
        self.shifted(Op::Ushr, u64::MAX, absent)
    }

    fn cluster_mask(&mut self, size: u32) -> Value {
        let lane = self.own_lane();
        let first = self.e.op_constant(Op::Iand, lane, (!(size - 1)).into());
        self.shifted(Op::Ishl, (1 << size) - 1, first)
    }

    /// One of the five masks that compare each lane with this one.
    pub fn lane_mask(&mut self, name: BuiltIn) -> Value {
        let lane = self.own_lane();
        let pattern = match name {
            BuiltIn::SubgroupEqMask => return self.shifted(Op::Ishl, 1, lane),
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => u64::MAX,
            _ => u64::MAX << 1,
        };
        let above = self.shifted(Op::Ishl, pattern, lane);
        if let BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask = name {
            return self.e.inot(above);
        }
        let wave = self.wave_mask();
        self.e.iand(above, wave)
    }
}
