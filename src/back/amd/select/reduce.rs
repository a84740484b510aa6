//! Reductions and scans, in the order that `Reduction` lays down on every generation.
//!
//! All lanes are switched on meanwhile, so whatever is written here must be a temp of `wave_temp`, or be made before
//! `pin_since`. No instruction may be left that legalization would give a copy in a VGPR.

use super::arithmetic::{float_opcode, integer_opcodes};
use super::boolean::OR_SAVE_EXEC;
use super::subgroup::{Move, swizzle};
use super::{Args, Selector};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Reg, Type};
use crate::back::amd::legalize::is_literal;
use crate::back::amd::mir::{Arg, Bank, Inst, Kind, Temp};
use crate::ir::{Op, Reduction, Scan, Value};

/// Values of DPP's control field. The first takes a distance in its low four bits.
const ROW_SHIFT_RIGHT: u16 = 0x110;
const WAVE_SHIFT_RIGHT: u16 = 0x138;
/// Before gfx1010: the controls that pass on lane 15 of each row and lane 31, and the rows that take them.
const ROW_BROADCASTS: [(u16, u8); 2] = [(0x142, 0b1010), (0x143, 0b1100)];

/// A reduction under way, with all lanes switched on.
struct Reducer {
    op: Op,
    bits: u8,
    identity: [Arg; 2],
    /// The running values, and room for those of other lanes.
    sum: Arg,
    other: Arg,
    width: u8,
}

impl Reducer {
    /// The instruction that combines two values, if there is one on any generation.
    fn opcode(&self) -> Option<Opcode> {
        float_opcode(self.op, self.bits)
            .or(integer_opcodes(self.op).filter(|_| self.width == 1).map(|opcodes| opcodes[1]))
    }
}

impl Selector<'_> {
    pub(super) fn reduce(&mut self, value: Value) {
        let reduction: Reduction = self.function.fields(value);
        let bits = self.function.ty(value).bits;
        let width = self.width(value) as u8;
        let identity = reduction.combiner.identity(bits);
        let identity = [identity as u32, (identity >> 32) as u32].map(Arg::Constant);
        let sum = self.wave_temp(0).slice(0, width);
        let other = self.wave_temp(1).slice(0, width);
        let reducer = Reducer { op: reduction.combiner.op(), bits, identity, sum, other, width };
        let mut input = self.copy_of(Bank::Vector, &self.dwords(self.function.operand(value, 0)));
        if matches!(reducer.op, Op::Fmin | Op::Fmax)
            && self.min_max_keep_denormals(bits)
            && self.has(reducer.opcode().expect("floats have one"))
        {
            input = self.flush(input, bits);
        }
        self.keep_in_registers(input);

        let real_lanes = self.real_lanes();
        let saved = self.mask_op(OR_SAVE_EXEC, &[Arg::ONES]);
        let first_new = self.program.temps.len();
        let first_row = self.program.len();
        for half in 0..width {
            let lanes = if real_lanes == Arg::EXEC { saved } else { real_lanes };
            let sum = sum.slice(half, 1);
            let mut identity = identity[usize::from(half)];
            if !self.limits().vop3_literal && is_literal(identity, Type::B32, self.machine.generation) {
                identity = self.set(sum, v_mov_b32, &[identity]).results[0];
            }
            self.set(sum, v_cndmask_b32, &[identity, input.slice(half, 1), lanes]);
        }
        match reduction.scan {
            Scan::Total => {
                self.total(&reducer, if reduction.cluster == 0 { self.machine.wave_size } else { reduction.cluster })
            }
            Scan::Inclusive => self.scan(&reducer),
            Scan::Exclusive => {
                self.shift_up(&reducer);
                self.scan(&reducer);
            }
        }
        if self.pin_since(first_new) {
            self.reuse_wave_temps(first_new, first_row);
        }
        let last_lane = Arg::Constant(u32::from(self.machine.wave_size) - 1);
        let is_total = self.bank(value) == Bank::Scalar;
        let mut dwords: Args = (0..width).map(|half| sum.slice(half, 1)).collect();
        for dword in dwords.iter_mut().filter(|_| is_total) {
            *dword = self.op(v_readlane_b32, &[*dword, last_lane]);
        }
        self.push(Inst::copy(Arg::EXEC, saved));
        for dword in dwords.iter_mut().filter(|_| !is_total) {
            *dword = self.op(v_mov_b32, &[*dword]);
        }
        self.define(value, &dwords);
    }

    /// Each pinned VGPR holds a register throughout the program, so all reductions take theirs from one pool.
    fn reuse_wave_temps(&mut self, first_new: usize, first_row: usize) {
        let temps = &self.program.temps;
        let rows = &mut self.program.rows[first_row..];
        let group_of = |arg: &Arg| match *arg {
            Arg::Temp(temp, _) if temp.index() >= first_new && arg.is_vector() => Some(temps[temp.index()]),
            _ => None,
        };
        let mut last_rows = vec![0; temps.len() - first_new];
        for (index, row) in rows.iter().enumerate() {
            for group in row.results.iter().chain(&row.sources).filter_map(group_of) {
                last_rows[group.first.index() - first_new] = index;
            }
        }
        let pool = &mut self.state.wave_pool;
        // For each group of the pool, the new group that it stands for now.
        let mut holders: Vec<Option<Temp>> = vec![None; pool.len()];
        for (index, row) in rows.iter_mut().enumerate() {
            for arg in row.results.iter_mut().chain(&mut row.sources) {
                let (Some(group), Arg::Temp(temp, length)) = (group_of(arg), *arg) else { continue };
                let is_free = |place: &usize| {
                    temps[pool[*place].index()].length == group.length
                        && holders[*place].is_none_or(|holder| last_rows[holder.index() - first_new] < index)
                };
                let own = holders.iter().position(|&holder| holder == Some(group.first));
                let place = own.or_else(|| (0..pool.len()).find(is_free)).unwrap_or(pool.len());
                if place == pool.len() {
                    pool.push(group.first);
                    holders.push(None);
                }
                holders[place] = Some(group.first);
                *arg = Arg::Temp(pool[place].plus((temp.index() - group.first.index()) as u8), length);
            }
        }
    }

    /// `sum = other op sum` in the active lanes, and no change in the others.
    fn accumulate(&mut self, reducer: &Reducer, other: Arg) {
        let &Reducer { op, bits, sum, .. } = reducer;
        match reducer.opcode() {
            Some(opcode) if bits == 16 && !self.has(opcode) => {
                let wide = [other, sum].map(|half| self.op(v_cvt_f32_f16, &[half]));
                let result = self.op(float_opcode(op, 32).expect("it has one for halves"), &wide);
                self.set(sum, v_cvt_f16_f32, &[result]);
            }
            Some(opcode) => _ = self.set(sum, opcode, &[other, sum]),
            None => {
                let [a, b] = [other, sum].map(|pair| [pair.slice(0, 1), pair.slice(1, 1)]);
                for (half, result) in self.integer_64(Bank::Vector, op, &a, &b).into_iter().enumerate() {
                    self.set(b[half], v_mov_b32, &[result]);
                }
            }
        }
    }

    /// The instruction that combines each lane with another's value through DPP.
    fn opcode_with_dpp(&self, reducer: &Reducer) -> Option<Opcode> {
        reducer
            .opcode()
            .filter(|opcode| self.limits().dpp && reducer.width == 1 && opcode.has_short_form(self.machine.generation))
    }

    /// Combines each lane with the one whose number differs in the bits of `flips`.
    fn accumulate_flipped(&mut self, reducer: &Reducer, flips: u16) {
        let &Reducer { sum, other, width, .. } = reducer;
        if let (Some(opcode), Some(dpp)) = (self.opcode_with_dpp(reducer), self.dpp_for(Move::Flip(flips))) {
            self.set(sum, opcode, &[sum, sum]).extra = dpp;
            return;
        }
        for half in 0..width {
            self.move_lanes_to(other.slice(half, 1), sum.slice(half, 1), Move::Flip(flips));
        }
        self.accumulate(reducer, other);
    }

    /// Combines each lane with the one `distance` below it in its row, or with the identity where there is none.
    fn accumulate_shifted(&mut self, reducer: &Reducer, distance: u16) {
        let &Reducer { op, bits, identity, sum, other, .. } = reducer;
        // Leaving a lane alone is not quite combining it with the identity, for floats: -0 + 0 is +0.
        let is_zero = identity[0] == Arg::ZERO;
        if let Some(opcode) = self.opcode_with_dpp(reducer).filter(|_| is_zero || float_opcode(op, bits).is_none()) {
            self.set(sum, opcode, &[sum, sum]).extra = self.dpp(ROW_SHIFT_RIGHT | distance, 0b1111, is_zero);
            return;
        }
        for half in 0..reducer.width {
            self.shift_within_rows(reducer, half, distance);
        }
        self.accumulate(reducer, other);
    }

    /// Gives each lane of `other` the `sum` of the lane that is a power of two below it in its row, or the identity.
    fn shift_within_rows(&mut self, reducer: &Reducer, half: u8, distance: u16) {
        let to = reducer.other.slice(half, 1);
        let from = reducer.sum.slice(half, 1);
        self.set(to, v_mov_b32, &[reducer.identity[usize::from(half)]]);
        if self.limits().dpp {
            self.set(to, v_mov_b32, &[from, to]).extra = self.dpp(ROW_SHIFT_RIGHT | distance, 0b1111, false);
            return;
        }
        // Subtracting flips the bits from the distance up to the first that is set, so each such bit takes one move.
        for bit in [1, 2, 4, 8].into_iter().filter(|&bit| bit >= distance) {
            let flips = 2 * bit - distance;
            let lanes = (0..32).filter(|lane| lane & flips == bit).map(|lane| 1 << lane).sum();
            let lanes = self.copy_of(Bank::Scalar, &[Arg::Constant(lanes); 2]);
            let moved = self.move_lanes(from, Move::Flip(flips));
            self.set(to, v_cndmask_b32, &[to, moved, lanes]);
        }
    }

    /// Adds each even row's last lane to the row after it, then lane 31 to the upper half, if DPP can.
    fn accumulate_broadcasts(&mut self, reducer: &Reducer) -> bool {
        let Some(opcode) = self.opcode_with_dpp(reducer).filter(|_| !self.limits().dpp_row_xor) else { return false };
        for (control, rows) in ROW_BROADCASTS {
            self.set(reducer.sum, opcode, &[reducer.sum; 2]).extra = self.dpp(control, rows, false);
        }
        true
    }

    /// Combines the active lanes with lane 31.
    fn accumulate_lower_half(&mut self, reducer: &Reducer) {
        let mut lower = self.read_lane(reducer.sum, reducer.width, 31);
        // An instruction on pairs may have a carry or a mask on the constant bus too.
        if reducer.opcode().is_none() && self.limits().constant_bus == 1 {
            (0..2).for_each(|half| _ = self.set(reducer.other.slice(half, 1), v_mov_b32, &[lower.slice(half, 1)]));
            lower = reducer.other;
        }
        self.accumulate(reducer, lower);
    }

    /// Gives `other` what lane 15 of the neighbouring row has in `sum`.
    fn read_other_row(&mut self, reducer: &Reducer) {
        for half in 0..reducer.width {
            let to = reducer.other.slice(half, 1);
            if !self.has(v_permlanex16_b32) {
                self.set(to, ds_swizzle_b32, &[reducer.sum.slice(half, 1)]).immediate = swizzle(16, 15, 16);
                continue;
            }
            self.push(Inst::pseudo(Kind::Define, to, Arg::None));
            self.set(to, v_permlanex16_b32, &[reducer.sum.slice(half, 1), Arg::ONES, Arg::ONES, to]).modifiers.opsel =
                1;
        }
    }

    fn read_lane(&mut self, from: Arg, width: u8, lane: u32) -> Arg {
        let result = self.program.group(Bank::Scalar, width);
        for half in 0..width {
            self.set(result.slice(half, 1), v_readlane_b32, &[from.slice(half, 1), Arg::Constant(lane)]);
        }
        result
    }

    /// Leaves the total of each cluster in all its lanes, or that of a whole wave64 in its last lane.
    fn total(&mut self, reducer: &Reducer, cluster: u8) {
        // The lanes below the highest flipped bit agree by then, so mirroring, which all DPP has, does as well.
        for flips in [1, 2, 7, 15].into_iter().filter(|&flips| flips < cluster.into()) {
            self.accumulate_flipped(reducer, flips);
        }
        if cluster > 32 && self.accumulate_broadcasts(reducer) {
            return;
        }
        if cluster > 16 {
            self.read_other_row(reducer);
            self.accumulate(reducer, reducer.other);
        }
        if cluster > 32 {
            self.accumulate_lower_half(reducer);
        }
    }

    fn scan(&mut self, reducer: &Reducer) {
        for distance in [1, 2, 4, 8] {
            self.accumulate_shifted(reducer, distance);
        }
        if self.accumulate_broadcasts(reducer) {
            return;
        }
        self.read_other_row(reducer);
        let odd_rows = Arg::Constant(0xffff_0000);
        self.set(Arg::EXEC, s_mov_b32, &[odd_rows]);
        if self.machine.wave_size == 64 {
            self.set(Arg::Fixed(Reg::EXEC_HI), s_mov_b32, &[odd_rows]);
        }
        self.accumulate(reducer, reducer.other);
        if self.machine.wave_size == 64 {
            self.set(Arg::EXEC, s_bfm_b64, &[Arg::Constant(32); 2]);
            self.accumulate_lower_half(reducer);
        }
    }

    /// Moves every value one lane up, and gives the first lane the identity.
    fn shift_up(&mut self, reducer: &Reducer) {
        for half in 0..reducer.width {
            let sum = reducer.sum.slice(half, 1);
            let shifted = reducer.other.slice(half, 1);
            if self.limits().dpp && !self.limits().dpp_row_xor {
                self.set(shifted, v_mov_b32, &[reducer.identity[usize::from(half)]]);
                self.set(shifted, v_mov_b32, &[sum, shifted]).extra = self.dpp(WAVE_SHIFT_RIGHT, 0b1111, false);
            } else {
                self.shift_within_rows(reducer, half, 1);
                for lane in (16..u32::from(self.machine.wave_size)).step_by(16) {
                    let last_of_row = self.read_lane(sum, 1, lane - 1);
                    self.set(shifted, v_writelane_b32, &[last_of_row, Arg::Constant(lane), shifted]);
                }
            }
            self.set(sum, v_mov_b32, &[shifted]);
        }
    }
}
