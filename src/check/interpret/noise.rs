//! Runs that round wrongly on purpose, to show how far another order of the same arithmetic could move each result.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::registers::{Lane, Register};
use crate::check::lanes_of;
use crate::ir::{Op, Properties, Value, float};

/// Most drift is explained before this round, without the cost of noting signs.
const FIRST_ROUND_WITH_SIGNS: u32 = 4;

/// How the runs of one program on one launch err. Lanes with equal operands err alike, so what is uniform stays so.
pub struct Noise {
    /// Each round errs in other directions, and later ones further.
    pub round: u32,
    /// Whether every NaN, infinity and denormal is poison, as the float permissions have it. If not, only an overflow is.
    doubts_special_values: bool,
    /// How many times as far as rounding each op on floats of 32 bits errs.
    looseness: f64,
    /// By instruction and by how often it has run, the lanes where a difference has been positive in some round, and
    /// those where it has been negative.
    signs: RefCell<FxHashMap<(Value, u32), [u64; 2]>>,
}

/// One execution of an op that reads or gives floats.
#[derive(Clone, Copy)]
pub struct FloatInstruction<'a> {
    pub value: Value,
    /// How often it has run.
    pub count: u32,
    pub op: Op,
    pub size: u8,
    pub operand_size: u8,
    /// Those that it lacks repeat the last.
    pub operands: [&'a Register; 3],
}

/// One lane of a float instruction.
struct Step {
    op: Op,
    size: u8,
    /// Those that it lacks repeat the last, and those that are integers are 1.
    operands: [f64; 3],
    result: f64,
}

fn least_normal(size: u8) -> f64 {
    float::decode(1 << float::infinity(size).trailing_zeros(), size)
}

impl Step {
    fn overflows(&self) -> bool {
        self.result.is_infinite() && self.operands.iter().all(|operand| operand.is_finite() && *operand != 0.0)
    }

    /// The magnitude that its error is relative to. Another order of a sum may round at that of any of its terms.
    fn scale(&self) -> f64 {
        let [a, b, c] = self.operands.map(f64::abs);
        let terms = match self.op {
            Op::Fadd | Op::Fsub => a.max(b),
            Op::Ffma => c.max(a * b),
            Op::Ffract => a,
            _ => 0.0,
        };
        terms.max(self.result.abs())
    }

    /// Whether it is on round numbers, as when a loop counts in floats. No order of such steps gives another result.
    fn is_round(&self) -> bool {
        let spare_bits = 52 - float::infinity(self.size).trailing_zeros() / 2;
        let is_short = |number: &f64| number.to_bits().trailing_zeros() >= spare_bits;
        let [a, b, c] = self.operands;
        let is_exact = match self.op {
            Op::Fadd | Op::Fsub => (self.result - a).abs() == b.abs() && self.scale() <= 2.0 * self.result.abs(),
            Op::Ffma => self.result - a * b == c && self.scale() <= 2.0 * self.result.abs(),
            Op::Fmul | Op::Fscale => self.result == a * b,
            Op::F2f => self.result == a,
            _ => false,
        };
        is_exact && self.operands.iter().all(is_short) && is_short(&self.result)
    }

    /// What a unit in its last place is worth. A result that underflows may have been any denormal.
    fn last_place(&self) -> f64 {
        let underflows = self.result.abs() < least_normal(self.size) && !self.operands.contains(&0.0);
        let relative = self.scale() / (1u64 << float::infinity(self.size).trailing_zeros()) as f64;
        if underflows { relative.max(least_normal(self.size)) } else { relative }
    }
}

impl Noise {
    pub fn new(doubts_special_values: bool, looseness: f64) -> Self {
        Self { round: 0, doubts_special_values, looseness, signs: RefCell::default() }
    }

    /// Bits that look random.
    pub(super) fn hash(&self, value: Value, key: [u64; 3]) -> u64 {
        let seed = u64::from(self.round) << 32 | u64::from(value.0);
        xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::bytes_of(&key), seed)
    }

    /// The error of an instruction, in units in the last place.
    fn error(&self, value: Value, size: u8, random: u64) -> f64 {
        // Errors can pile up in a loop, so in some rounds each instruction has one direction, and in two they all have.
        let is_upward = match self.round {
            2 | 3 => self.round == 2,
            round if round % 2 == 1 => self.hash(value, [0; 3]) & 1 != 0,
            _ => random & 1 != 0,
        };
        let growth = f64::from(self.round) / if size == 16 { 32.0 } else { 4.0 };
        let units = (1.0 + growth) * (0.75 + f64::from((random >> 8) as u8) / 256.0);
        let units = if size == 32 { units * self.looseness } else { units };
        if is_upward { units } else { -units }
    }

    /// Notes the sign of a difference, and tells whether it has had both. Algebra may then make it exactly zero, as in
    /// `a + b - b == a`, where noise alone seldom lands.
    fn may_vanish(&self, instruction: FloatInstruction, lane: usize, difference: f64) -> bool {
        if self.round < FIRST_ROUND_WITH_SIGNS {
            return false;
        }
        let mut signs = self.signs.borrow_mut();
        let [positive, negative] = signs.entry((instruction.value, instruction.count)).or_default();
        *positive |= u64::from(difference > 0.0) << lane;
        *negative |= u64::from(difference < 0.0) << lane;
        (*positive & *negative) >> lane & 1 != 0
    }

    fn disturb_lane(&self, instruction: FloatInstruction, lane: usize, mut computed: Lane) -> Lane {
        let FloatInstruction { value, op, size, operand_size, .. } = instruction;
        let floats = match op {
            Op::U2f | Op::I2f => 0,
            Op::Ldexp => 1,
            _ => 3,
        };
        let inputs = instruction.operands.map(|operand| operand.bits(lane));
        let operands = [0, 1, 2].map(|at| if at < floats { float::decode(inputs[at], operand_size) } else { 1.0 });
        let is_denormal = |it: f64| it != 0.0 && operand_size > 16 && it.abs() < least_normal(operand_size);
        computed.poison |= self.doubts_special_values && operands.iter().any(|&it| it.is_nan() || is_denormal(it));

        let random = self.hash(value, inputs);
        let vanishes = |difference| self.may_vanish(instruction, lane, difference) && random & 4 != 0;
        if matches!(op, Op::Feq | Op::Fneu) && vanishes(operands[0] - operands[1]) {
            computed.bits = u64::from(op == Op::Feq);
        }
        if op == Op::PackHalf {
            // We round toward zero, and Vulkan also allows the nearest half.
            for half in (0..2).filter(|half| random >> (3 + half) & 1 != 0) {
                let nearest = float::encode(operands[half], 16) << (16 * half);
                computed.bits = computed.bits & !(0xffff << (16 * half)) | nearest;
            }
        }
        if !op.is(Properties::FLOAT_RESULT) {
            return computed;
        }
        let step = Step { op, size, operands, result: float::decode(computed.bits, size) };
        if !step.result.is_finite() {
            computed.poison |= step.overflows() || float::rounds(op) && self.doubts_special_values;
            return computed;
        }
        let mut result = step.result;
        if float::rounds(op) && !step.is_round() {
            result += self.error(value, size, random) * step.last_place();
        }
        if result == 0.0 || matches!(op, Op::Fadd | Op::Fsub | Op::Ffma) && vanishes(result) {
            result = if random & 2 == 0 { 0.0 } else { -0.0 };
        }
        Lane { bits: float::encode(result, size), ..computed }
    }

    /// Disturbs the `active` lanes of what an instruction has computed.
    pub(super) fn disturb(&self, instruction: FloatInstruction, result: &mut Register, active: u64) {
        if result.is_uniform() {
            // Its operands may be poison in some lanes only.
            let poison = result.poison;
            result.set_all(self.disturb_lane(instruction, 0, Lane { poison: false, ..result.get(0) }));
            result.poison |= poison;
        } else {
            lanes_of(active).for_each(|lane| result.set(lane, self.disturb_lane(instruction, lane, result.get(lane))));
        }
    }
}
