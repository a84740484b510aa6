//! Operations across the lanes of a wave. Helper lanes take part only in those within a quad.

use super::Selector;
use super::boolean::{AND, OR_SAVE_EXEC};
use crate::back::amd::isa::Extra;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Bank, Inst};
use crate::ir::{Op, Value};

/// A fixed choice of the lane that each lane reads.
#[derive(Clone, Copy)]
pub enum Move {
    /// Two bits for each lane of a quad.
    Quad(u16),
    /// The lane whose number differs in these of the low five bits.
    Flip(u16),
    /// Three bits for each of eight lanes. From gfx1010 on.
    Eight(u32),
}

/// The offset of `ds_swizzle_b32` that keeps, sets and then flips bits of each lane's number.
pub fn swizzle(kept: u16, set: u16, flipped: u16) -> i32 {
    (flipped << 10 | set << 5 | kept).into()
}

impl Selector<'_> {
    pub(super) fn ballot(&mut self, value: Value) {
        let condition = self.get(self.function.operand(value, 0));
        let lanes = self.real_lanes();
        let mask = self.mask_op(AND, &[condition, lanes]);
        self.define(
            value,
            &[mask.slice(0, 1), if self.machine.wave_size == 64 { mask.slice(1, 1) } else { Arg::ZERO }],
        );
    }

    pub(super) fn move_across_lanes(&mut self, value: Value) {
        let op = self.function.op(value);
        let operands = self.function.operands(value);
        let is_uniform = !self.divergence.is_divergent(operands[0]);
        let lane = operands.get(1).map(|&lane| self.get(lane));
        let pattern = self.function.immediate(value) as u16;
        let mut dwords = self.dwords(operands[0]);
        for dword in dwords.iter_mut().filter(|dword| dword.is_vector()) {
            *dword = match (op, lane) {
                (Op::ReadFirst, _) if !is_uniform => self.exactly(|selector| selector.scalar(*dword)),
                _ if is_uniform && self.bank(value) == Bank::Scalar => self.scalar(*dword),
                _ if is_uniform => *dword,
                (_, None) => self.move_lanes(*dword, Move::Quad(pattern)),
                (_, Some(lane)) if op == Op::ReadLane || !self.divergence.is_divergent(operands[1]) => {
                    let lane = self.scalar(lane);
                    self.op(v_readlane_b32, &[*dword, lane])
                }
                _ => self.shuffle(*dword, operands[1]),
            };
        }
        self.define(value, &dwords);
    }

    /// With `zero_fill`, a lane whose source is outside its row reads 0; without, it is not written.
    pub(super) fn dpp(&self, control: u16, row_mask: u8, zero_fill: bool) -> Extra {
        let fetch_inactive = self.limits().dpp_row_xor;
        Extra::Dpp16 { control, row_mask, bank_mask: 0b1111, bound_control: zero_fill, fetch_inactive }
    }

    /// The DPP that makes a move, if the generation has one.
    pub(super) fn dpp_for(&self, choice: Move) -> Option<Extra> {
        let control = match choice {
            Move::Quad(pattern) => pattern,
            Move::Flip(flips @ ..16) if self.limits().dpp_row_xor => 0x160 | flips,
            Move::Flip(flips @ ..4) => 0b11_10_01_00 ^ (flips * 0b01_01_01_01),
            // A rotation by half a row, and the mirrors of a row and of its halves.
            Move::Flip(8) => 0x128,
            Move::Flip(15) => 0x140,
            Move::Flip(7) => 0x141,
            Move::Flip(_) => return None,
            Move::Eight(lanes) => return Some(Extra::Dpp8 { lanes, fetch_inactive: true }),
        };
        self.limits().dpp.then(|| self.dpp(control, 0b1111, true))
    }

    pub(super) fn move_lanes_to(&mut self, result: Arg, dword: Arg, choice: Move) {
        match (self.dpp_for(choice), choice) {
            (Some(dpp), _) => self.set(result, v_mov_b32, &[dword]).extra = dpp,
            (_, Move::Quad(pattern)) => {
                self.set(result, ds_swizzle_b32, &[dword]).immediate = 0x8000 | i32::from(pattern)
            }
            (_, Move::Flip(flips)) => self.set(result, ds_swizzle_b32, &[dword]).immediate = swizzle(31, 0, flips),
            (_, Move::Eight(_)) => unreachable!("DPP makes it"),
        }
    }

    pub(super) fn move_lanes(&mut self, dword: Arg, choice: Move) -> Arg {
        let result = self.program.group(Bank::Vector, 1);
        self.move_lanes_to(result, dword, choice);
        result
    }

    fn shuffle(&mut self, dword: Arg, lane: Value) -> Arg {
        if let Some(choice) = self.fixed_move(lane) {
            return self.move_lanes(dword, choice);
        }
        let lane = self.get(lane);
        if !self.has(ds_bpermute_b32) {
            return self.shuffle_in_loop(dword, lane);
        }
        let address = self.op(v_lshlrev_b32, &[Arg::Constant(2), lane]);
        let near = self.op(ds_bpermute_b32, &[address, dword]);
        if self.machine.wave_size == 32 || self.limits().wide_permute {
            return near;
        }
        let far = self.permute_other_half(dword, address);
        let own = self.lane_index(Arg::ZERO);
        let distance = self.op(v_xor_b32, &[own, lane]);
        let is_far = self.op(v_cmp_le_u32, &[Arg::Constant(32), distance]);
        self.op(v_cndmask_b32, &[near, far, is_far])
    }

    /// Reads each lane that some lane names, one a trip.
    fn shuffle_in_loop(&mut self, dword: Arg, lane: Arg) -> Arg {
        let dword = self.copy_of(Bank::Vector, &[dword]);
        self.keep_in_registers(dword);
        self.waterfall(&[lane], |selector, named| {
            let read = selector.op(v_readlane_b32, &[dword, named[0]]);
            selector.op(v_mov_b32, &[read])
        })
    }

    /// What a permute, which stays within each half of a wave64, gives if the halves change places first.
    fn permute_other_half(&mut self, dword: Arg, address: Arg) -> Arg {
        let far = self.wave_temp(0).slice(0, 1);
        let dword = self.copy_of(Bank::Vector, &[dword]);
        self.keep_in_registers(dword);
        self.keep_in_registers(address);
        if self.has(v_permlane64_b32) {
            let saved = self.mask_op(OR_SAVE_EXEC, &[Arg::ONES]);
            self.set(far, v_permlane64_b32, &[dword]);
            self.set(far, ds_bpermute_b32, &[address, far]);
            self.push(Inst::copy(Arg::EXEC, saved));
            return far;
        }
        // Each half reads the other's values from a shared VGPR.
        self.program.counts.shared_vgprs = 2;
        let saved = self.save_exec();
        for half in 0..2 {
            self.set(Arg::EXEC, s_bfm_b64, &[Arg::Constant(32), Arg::Constant(32 * half)]);
            self.push(Inst::copy(Arg::Shared(half as u8), dword));
        }
        for half in [1, 0] {
            if half == 0 {
                self.set(Arg::EXEC, s_bfm_b64, &[Arg::Constant(32), Arg::ZERO]);
            }
            self.set(far, ds_bpermute_b32, &[address, Arg::Shared(1 - half), if half == 0 { far } else { Arg::None }]);
        }
        self.push(Inst::copy(Arg::EXEC, saved));
        far
    }

    /// A pair of VGPRs that may be written in lanes that are switched off.
    pub(super) fn wave_temp(&mut self, index: usize) -> Arg {
        if self.wave_temps[index] != Arg::None && self.is_in_divergent_scope() {
            return self.wave_temps[index];
        }
        let first_new = self.program.temps.len();
        let pair = self.program.group(Bank::Vector, 2);
        if self.pin_since(first_new) {
            self.wave_temps[index] = pair;
        }
        pair
    }

    /// Keeps the VGPRs made since `first` clear of what waiting lanes hold. Tells whether any can be waiting.
    pub(super) fn pin_since(&mut self, first: usize) -> bool {
        let is_needed = self.is_in_divergent_scope();
        for temp in self.program.temps[first..].iter_mut().filter(|temp| temp.first.bank() == Bank::Vector) {
            temp.whole_wave = is_needed;
            temp.stays = true;
        }
        is_needed
    }
}
