//! Vector ops that only move lanes. SSE2 cannot shuffle bytes, so there that is done one byte at a time in the frame.

use super::vector::size_index;
use super::{Held, Selector};
use crate::back::x86::Cpu;
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Shift, Trait};
use crate::back::x86::mir::{Class, FRAME_SCRATCH, Origin, Reg};
use crate::ir::Value;
use crate::ir::module::{Kind, Simd, VectorOp};

impl Selector<'_> {
    pub fn move_lanes(&mut self, value: Value, simd: Simd) -> Held {
        let source = self.operand(value, 0);
        Held::vector(match simd.op {
            VectorOp::Select => {
                return self.select_between(source, [1, 2].map(|index| self.operand(value, index)), true);
            }
            VectorOp::Extract => return self.extract(simd, source),
            VectorOp::Join => self.join(self.two_operands(value)),
            VectorOp::Splat => self.splat(simd.bits, source),
            VectorOp::Replace => self.replace(simd, self.two_operands(value)),
            VectorOp::Swizzle => {
                let [table, indices] = self.two_operands(value).map(|operand| self.vector(operand));
                self.swizzle(table, indices)
            }
            _ => {
                let [a, b] = self.two_operands(value).map(|operand| self.vector(operand));
                let indices = self.join([2, 3].map(|index| self.operand(value, index)));
                self.shuffle(a, b, indices)
            }
        })
    }

    fn join(&mut self, halves: [Value; 2]) -> Reg {
        if let [Some(low), Some(high)] = halves.map(|half| self.function.constant(half)) {
            return self.program.pooled(u128::from(high) << 64 | u128::from(low));
        }
        let [low, high] = halves.map(|half| self.vector(half));
        self.tied(isa::PUNPCKL[3], low, high)
    }

    fn pooled_bits(&self, vector: Reg) -> Option<u128> {
        let Origin::Pooled(index) = self.program.registers[vector.index()].1 else { return None };
        Some(self.program.pool[index as usize])
    }

    fn splat(&mut self, bits: u8, scalar: Value) -> Reg {
        if let Some(constant) = self.function.constant(scalar) {
            return self.lanes(bits, constant);
        }
        let mut lane = self.vector(scalar);
        if self.has(Cpu::Avx2) {
            return self.fresh(isa::PBROADCAST[size_index(bits)], Class::Vector, lane);
        }
        if bits == 8 {
            lane = self.tied(isa::PUNPCKL[0], lane, lane);
        }
        if bits <= 16 {
            lane = self.fresh(isa::PSHUFLW, Class::Vector, lane);
        }
        self.permute(lane, if bits == 64 { [0, 1, 0, 1] } else { [0; 4] })
    }

    fn extract(&mut self, Simd { bits, signed, lane, float, .. }: Simd, source: Value) -> Held {
        let vector = self.vector(source);
        let lane = i32::from(lane);
        if bits >= 32 {
            let first = lane * i32::from(bits / 32);
            let low = if lane == 0 { vector } else { self.permute(vector, [first, (first + 1) % 4, 0, 0]) };
            return if float { Held::vector(low) } else { Held::pair(self.vector_to_general(low, bits)) };
        }
        let unsigned = if bits == 16 {
            self.fresh_with(isa::PEXTRW, Class::General, vector, lane)
        } else if self.has(Cpu::Sse41) {
            self.outward(isa::PEXTRB, vector, lane)
        } else {
            let word = self.fresh_with(isa::PEXTRW, Class::General, vector, lane / 2);
            if lane % 2 == 0 {
                self.alu_constant(Alu::And, false, word, 0xff)
            } else {
                self.shift_by(Shift::Right, false, word, 8)
            }
        };
        let extension = if bits == 8 { isa::MOVSX_8 } else { isa::MOVSX_16 };
        Held::general(if signed { self.fresh(extension, Class::General, unsigned) } else { unsigned })
    }

    fn replace(&mut self, Simd { bits, lane, .. }: Simd, [vector, scalar]: [Value; 2]) -> Reg {
        let vector = self.vector(vector);
        let lane = i32::from(lane);
        if bits >= 32 {
            let scalar = self.vector(scalar);
            return match (bits, lane) {
                (64, 0) if self.pooled_bits(vector) == Some(0) => self.fresh(isa::MOVQ, Class::Vector, scalar),
                // From memory, `movsd` would clear the other lane.
                (64, 0) => self.tied(isa::LOAD_FLOAT.scalar(64).with(Trait::NO_MEMORY), vector, scalar),
                (64, _) => self.tied(isa::MOVLHPS, vector, scalar),
                _ if self.has(Cpu::Sse41) => self.tied_with(isa::INSERTPS, vector, scalar, lane << 4),
                _ => {
                    let mask = self.program.pooled(0xffff_ffff << (32 * lane));
                    let everywhere = self.permute(scalar, [0; 4]);
                    self.blend(mask, everywhere, vector)
                }
            };
        }
        let scalar = self.general(scalar);
        if bits == 16 || self.has(Cpu::Sse41) {
            return self.tied_with(if bits == 16 { isa::PINSRW } else { isa::PINSRB }, vector, scalar, lane);
        }
        let word = self.fresh_with(isa::PEXTRW, Class::General, vector, lane / 2);
        let shift = 8 * (lane as u64 % 2);
        let kept = self.alu_constant(Alu::And, false, word, 0xff00 >> shift);
        let byte = self.alu_constant(Alu::And, false, scalar, 0xff);
        let placed = self.shift_by(Shift::Left, false, byte, shift);
        let word = self.alu(Alu::Or, false, kept, placed);
        self.tied_with(isa::PINSRW, vector, word, lane / 2)
    }

    fn swizzle(&mut self, table: Reg, indices: Reg) -> Reg {
        if self.has(Cpu::Sse41) {
            // An index with its top bit set gives zero.
            let indices = self.with_lanes(isa::PADD_SATURATING[0], indices, 8, 0x70);
            return self.tied(isa::PSHUFB, table, indices);
        }
        let indices = self.with_lanes(isa::PMIN[0][0], indices, 8, 16);
        let zero = self.program.pooled(0);
        self.gather_bytes([table, zero], indices)
    }

    fn shuffle(&mut self, a: Reg, b: Reg, indices: Reg) -> Reg {
        let Some(bytes) = self.pooled_bits(indices).map(|bits| bits.to_le_bytes().map(|index| index & 31)) else {
            let indices = self.with_lanes(isa::AND, indices, 8, 31);
            return self.gather_bytes([a, b], indices);
        };
        let (dwords, _) = bytes.as_chunks::<4>();
        if dwords.iter().all(|&[first, second, third, fourth]| {
            first % 4 == 0 && [second, third, fourth] == [first + 1, first + 2, first + 3]
        }) {
            let [low, second, high, fourth] = [0, 1, 2, 3].map(|lane| usize::from(dwords[lane][0] / 16));
            let lanes = [0, 1, 2, 3].map(|lane| i32::from(dwords[lane][0] / 4 % 4));
            match (low == second && high == fourth, low == high) {
                (true, true) => return self.permute([a, b][low], lanes),
                (true, false) => {
                    let pattern = lanes.into_iter().rev().fold(0, |pattern, lane| pattern << 2 | lane);
                    return self.tied_with(isa::SHUFPS, [a, b][low], [a, b][high], pattern);
                }
                _ => {}
            }
        }
        if !self.has(Cpu::Sse41) {
            let indices = self.program.pooled(u128::from_le_bytes(bytes));
            return self.gather_bytes([a, b], indices);
        }
        let [from_a, from_b] = [(a, 0), (b, 16)].map(|(source, first)| {
            let own = bytes.map(|index| if index & 16 == first { index & 15 } else { 0x80 });
            let indices = (own != [0x80; 16]).then(|| self.program.pooled(u128::from_le_bytes(own)))?;
            Some(self.tied(isa::PSHUFB, source, indices))
        });
        [from_a, from_b].into_iter().flatten().reduce(|a, b| self.tied(isa::OR, a, b)).expect("each byte has a source")
    }

    /// Looks each index, which is below 32, up in the bytes of two vectors.
    fn gather_bytes(&mut self, table: [Reg; 2], indices: Reg) -> Reg {
        let scratch = self.frame(FRAME_SCRATCH, 48);
        for (offset, vector) in [(0, table[0]), (16, table[1]), (32, indices)] {
            self.store(Held::vector(vector), 16, scratch.plus(offset));
        }
        for place in (32..48).map(|offset| scratch.plus(offset)) {
            let index = self.fresh(isa::MOVZX_8, Class::General, place);
            let byte = self.fresh(isa::MOVZX_8, Class::General, scratch.indexed(index, 0));
            self.store(Held::general(byte), 1, place);
        }
        self.load(Kind::V128, scratch.plus(32)).vector
    }
}
