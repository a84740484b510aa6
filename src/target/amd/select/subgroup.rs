//! Operations across the lanes of a wave. Helper lanes take part only in those within a quad.

use super::arithmetic::{float_opcode, integer_opcodes};
use super::boolean::{AND, OR_SAVE_EXEC};
use super::{Args, Selector};
use crate::ir::{Builtin, Op, Reduction, Scan, SystemValue, Value};
use crate::target::amd::isa::Opcode::*;
use crate::target::amd::isa::{Extra, Reg};
use crate::target::amd::mir::{Arg, Bank, Inst, Kind};

/// Values of DPP's control field. Each takes a number in its low four bits.
const ROW_SHIFT_RIGHT: u16 = 0x110;
const ROW_XOR: u16 = 0x160;

/// With `zero_fill`, a lane whose source is outside its row reads 0; without, it is not written.
fn dpp(control: u16, zero_fill: bool) -> Extra {
    Extra::Dpp16 { control, row_mask: 0b1111, bank_mask: 0b1111, bound_control: zero_fill, fetch_inactive: true }
}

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

impl Selector<'_> {
    pub(super) fn ballot(&mut self, value: Value) {
        let (condition, lanes) = (self.get(self.function.operand(value, 0)), self.real_lanes());
        let mask = self.mask_op(AND, &[condition, lanes]);
        self.define(
            value,
            &[mask.slice(0, 1), if self.machine.wave_size == 64 { mask.slice(1, 1) } else { Arg::ZERO }],
        );
    }

    pub(super) fn move_across_lanes(&mut self, value: Value) {
        let (op, operands) = (self.function.op(value), self.function.operands(value));
        let is_uniform = !self.divergence.is_divergent(operands[0]);
        let lane = operands.get(1).map(|&lane| self.get(lane));
        let pattern = self.function.immediate(value) as u16;
        let mut dwords = self.dwords(operands[0]);
        for dword in dwords.iter_mut().filter(|dword| dword.is_vector()) {
            *dword = match (op, lane) {
                (Op::ReadFirst, _) if !is_uniform => self.exactly(|selector| selector.scalar(*dword)),
                _ if is_uniform && self.bank(value) == Bank::Scalar => self.scalar(*dword),
                _ if is_uniform => *dword,
                (_, None) => self.move_dpp(*dword, pattern),
                (_, Some(lane)) if op == Op::ReadLane || !self.divergence.is_divergent(operands[1]) => {
                    let lane = self.scalar(lane);
                    self.op(v_readlane_b32, &[*dword, lane])
                }
                _ => self.shuffle(*dword, operands[1]),
            };
        }
        self.define(value, &dwords);
    }

    fn move_dpp(&mut self, dword: Arg, control: u16) -> Arg {
        let result = self.op(v_mov_b32, &[dword]);
        self.last().extra = dpp(control, true);
        result
    }

    fn shuffle(&mut self, dword: Arg, lane: Value) -> Arg {
        let function = self.function;
        let is_own_lane = |value| {
            function.op(value) == Op::Builtin && function.fields::<SystemValue>(value).name == Builtin::SubgroupLane
        };
        let flips = (function.op(lane) == Op::Ixor && is_own_lane(function.operand(lane, 0)))
            .then(|| function.constant(function.operand(lane, 1)));
        match flips.flatten() {
            Some(flips @ ..16) => return self.move_dpp(dword, ROW_XOR | flips as u16),
            Some(flips @ ..32) => {
                let result = self.op(ds_swizzle_b32, &[dword]);
                self.last().immediate = (flips as i32) << 10 | 31;
                return result;
            }
            _ => {}
        }
        let lane = self.get(lane);
        let address = self.op(v_lshlrev_b32, &[Arg::Constant(2), lane]);
        let near = self.op(ds_bpermute_b32, &[address, dword]);
        if self.machine.wave_size == 32 {
            return near;
        }
        // A permute stays within its half of the wave, so each half reads the other's values from a shared VGPR.
        self.program.shared_vgprs = 2;
        let (far, dword) = (self.wave_temp(0).slice(0, 1), self.copy_of(Bank::Vector, &[dword]));
        self.keep_in_registers(dword);
        self.keep_in_registers(address);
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
        let own = self.lane_index();
        let distance = self.op(v_xor_b32, &[own, lane]);
        let is_far = self.op(v_cmp_le_u32, &[Arg::Constant(32), distance]);
        self.op(v_cndmask_b32, &[near, far, is_far])
    }

    /// A pair of VGPRs that may be written in lanes that are switched off.
    fn wave_temp(&mut self, index: usize) -> Arg {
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
    fn pin_since(&mut self, first: usize) -> bool {
        let is_needed = self.is_in_divergent_scope();
        for temp in self.program.temps[first..].iter_mut().filter(|temp| temp.first.bank() == Bank::Vector) {
            (temp.whole_wave, temp.stays) = (is_needed, true);
        }
        is_needed
    }

    pub(super) fn reduce(&mut self, value: Value) {
        let reduction: Reduction = self.function.fields(value);
        let (bits, width) = (self.function.ty(value).bits, self.width(value) as u8);
        let identity = reduction.combiner.identity(bits);
        let identity = [identity as u32, (identity >> 32) as u32].map(Arg::Constant);
        let (sum, other) = (self.wave_temp(0).slice(0, width), self.wave_temp(1).slice(0, width));
        let reducer = Reducer { op: reduction.combiner.op(), bits, identity, sum, other, width };
        let input = self.copy_of(Bank::Vector, &self.dwords(self.function.operand(value, 0)));
        self.keep_in_registers(input);

        let real_lanes = self.real_lanes();
        let saved = self.mask_op(OR_SAVE_EXEC, &[Arg::ONES]);
        let first_new = self.program.temps.len();
        for half in 0..width {
            let lanes = if real_lanes == Arg::EXEC { saved } else { real_lanes };
            self.set(sum.slice(half, 1), v_cndmask_b32, &[identity[usize::from(half)], input.slice(half, 1), lanes]);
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
        self.pin_since(first_new);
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

    /// `sum = other op sum` in the active lanes, and no change in the others.
    fn accumulate(&mut self, reducer: &Reducer, other: Arg) {
        let &Reducer { op, bits, sum, width, .. } = reducer;
        match float_opcode(op, bits).or(integer_opcodes(op).filter(|_| width == 1).map(|opcodes| opcodes[1])) {
            Some(opcode) => _ = self.set(sum, opcode, &[other, sum]),
            None => {
                let [a, b] = [other, sum].map(|pair| [pair.slice(0, 1), pair.slice(1, 1)]);
                for (half, result) in self.integer_64(Bank::Vector, op, &a, &b).into_iter().enumerate() {
                    self.set(b[half], v_mov_b32, &[result]);
                }
            }
        }
    }

    /// Combines each lane with the one that a DPP control picks, or with the identity where there is none.
    fn accumulate_dpp(&mut self, reducer: &Reducer, control: u16) {
        let &Reducer { op, bits, identity, sum, other, width } = reducer;
        let is_total = control & !15 == ROW_XOR;
        let opcode = float_opcode(op, bits).or(integer_opcodes(op).map(|opcodes| opcodes[1]));
        let direct = opcode.filter(|opcode| width == 1 && opcode.has_short_form(self.machine.generation));
        // Leaving a lane alone is not quite combining it with the identity, for floats: -0 + 0 is +0.
        let is_float = float_opcode(op, bits).is_some();
        if let Some(opcode) = direct.filter(|_| is_total || !is_float || identity[0] == Arg::ZERO) {
            self.set(sum, opcode, &[sum, sum]).extra = dpp(control, is_total || identity[0] == Arg::ZERO);
            return;
        }
        for half in 0..width {
            self.move_or_identity(
                other.slice(half, 1),
                sum.slice(half, 1),
                dpp(control, is_total),
                (!is_total).then_some(identity[usize::from(half)]),
            );
        }
        self.accumulate(reducer, other);
    }

    fn move_or_identity(&mut self, to: Arg, from: Arg, extra: Extra, identity: Option<Arg>) {
        if let Some(identity) = identity {
            self.set(to, v_mov_b32, &[identity]);
        }
        self.set(to, v_mov_b32, &[from, if identity.is_some() { to } else { Arg::None }]).extra = extra;
    }

    /// Gives `other` what lane 15 of the neighbouring row has in `sum`.
    fn read_other_row(&mut self, reducer: &Reducer) {
        for half in 0..reducer.width {
            let to = reducer.other.slice(half, 1);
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

    /// Leaves the total of each cluster in all its lanes, or that of a whole wave64 in its upper half.
    fn total(&mut self, reducer: &Reducer, cluster: u8) {
        for flips in [1, 2, 4, 8].into_iter().filter(|&flips| flips < cluster.into()) {
            self.accumulate_dpp(reducer, ROW_XOR | flips);
        }
        if cluster > 16 {
            self.read_other_row(reducer);
            self.accumulate(reducer, reducer.other);
        }
        if cluster > 32 {
            let lower = self.read_lane(reducer.sum, reducer.width, 31);
            self.accumulate(reducer, lower);
        }
    }

    fn scan(&mut self, reducer: &Reducer) {
        for distance in [1, 2, 4, 8] {
            self.accumulate_dpp(reducer, ROW_SHIFT_RIGHT | distance);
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
            let lower = self.read_lane(reducer.sum, reducer.width, 31);
            self.accumulate(reducer, lower);
        }
    }

    /// Moves every value one lane up, and gives the first lane the identity.
    fn shift_up(&mut self, reducer: &Reducer) {
        for half in 0..reducer.width {
            let (sum, shifted) = (reducer.sum.slice(half, 1), reducer.other.slice(half, 1));
            self.move_or_identity(
                shifted,
                sum,
                dpp(ROW_SHIFT_RIGHT | 1, false),
                Some(reducer.identity[usize::from(half)]),
            );
            for lane in (16..u32::from(self.machine.wave_size)).step_by(16) {
                let last_of_row = self.read_lane(sum, 1, lane - 1);
                self.set(shifted, v_writelane_b32, &[last_of_row, Arg::Constant(lane), shifted]);
            }
            self.set(sum, v_mov_b32, &[shifted]);
        }
    }
}
