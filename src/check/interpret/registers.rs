//! Where a wave keeps its values.
//!
//! Each component of a value has a *register*, with a word for every lane. Registers are reused once their value is
//! dead, which keeps the waves of a large shader in the cache.

use crate::check::lanes_of;
use crate::check::launch::Certainty;
use crate::ir::{Code, Op, Properties, Value, float};

#[derive(Clone, Copy)]
pub struct Register {
    lanes: [u64; 64],
    /// 0 if the first word stands for all lanes, else 63. Most of a shader's counting and addressing is uniform.
    spread: usize,
    /// The lanes whose bits are arbitrary.
    pub poison: u64,
    /// The lanes that hold a NaN whose sign and payload are arbitrary.
    pub nan: u64,
}

/// One lane of a register.
#[derive(Clone, Copy, Default)]
pub struct Lane {
    pub bits: u64,
    pub poison: bool,
    pub nan: bool,
}

impl Lane {
    pub const POISON: Lane = Lane { bits: 0, poison: true, nan: false };

    pub fn exact(bits: u64) -> Self {
        Self { bits, ..Self::default() }
    }

    pub fn certainty(self, size: u8) -> Certainty {
        match self {
            Self { poison: true, .. } => Certainty::Undefined,
            Self { nan: true, .. } => Certainty::Nan(size),
            _ => Certainty::Exact,
        }
    }

    /// What a load of `size` bits makes of bytes with these certainties.
    #[inline]
    pub fn loaded(bits: u64, size: u8, mut bytes: impl Iterator<Item = Certainty> + Clone) -> Self {
        if bytes.clone().all(|byte| byte == Certainty::Exact) {
            return Self::exact(bits);
        }
        let nan = bytes.all(|byte| byte == Certainty::Nan(size)) && float::decode(bits, size).is_nan();
        Self { bits, poison: !nan, nan }
    }
}

impl Register {
    pub fn uniform(value: Lane) -> Self {
        let mut register = Self { lanes: [0; 64], spread: 0, poison: 0, nan: 0 };
        register.set_all(value);
        register
    }

    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.spread == 0
    }

    #[inline]
    pub fn bits(&self, lane: usize) -> u64 {
        self.lanes[lane & self.spread & 63]
    }

    /// The word of each lane, unless it is uniform.
    #[inline]
    pub fn words(&self) -> Option<&[u64; 64]> {
        (!self.is_uniform()).then_some(&self.lanes)
    }

    /// The lanes that can't be relied on as integers.
    #[inline]
    pub fn inexact(&self) -> u64 {
        self.poison | self.nan
    }

    /// The lanes of `mask` that are not zero.
    #[inline]
    pub fn truths(&self, mask: u64) -> u64 {
        if self.is_uniform() {
            return if self.lanes[0] != 0 { mask } else { 0 };
        }
        let used = &self.lanes[..64 - mask.leading_zeros() as usize];
        used.iter().rev().fold(0, |truths, &bits| truths << 1 | u64::from(bits != 0)) & mask
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Lane {
        Lane { bits: self.bits(lane), poison: self.poison >> lane & 1 != 0, nan: self.nan >> lane & 1 != 0 }
    }

    /// The word of each lane, to write.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64; 64] {
        if self.is_uniform() {
            self.lanes = [self.lanes[0]; 64];
            self.spread = 63;
        }
        &mut self.lanes
    }

    /// The same, where no old word matters.
    #[inline]
    pub fn overwrite(&mut self) -> &mut [u64; 64] {
        self.spread = 63;
        &mut self.lanes
    }

    #[inline]
    pub fn set(&mut self, lane: usize, value: Lane) {
        self.words_mut()[lane] = value.bits;
        self.poison = self.poison & !(1 << lane) | u64::from(value.poison) << lane;
        self.nan = self.nan & !(1 << lane) | u64::from(value.nan) << lane;
    }

    #[inline]
    pub fn set_all(&mut self, value: Lane) {
        self.lanes[0] = value.bits;
        self.spread = 0;
        self.poison = u64::from(value.poison).wrapping_neg();
        self.nan = u64::from(value.nan).wrapping_neg();
    }

    /// Copies the lanes of `mask`, which isn't empty. The others no longer matter.
    #[inline]
    pub fn assign(&mut self, from: &Register, mask: u64) {
        let first = from.bits(mask.trailing_zeros() as usize);
        if from.is_uniform() || lanes_of(mask).all(|lane| from.lanes[lane] == first) {
            self.lanes[0] = first;
            self.spread = 0;
            self.poison = from.poison;
            self.nan = from.nan;
        } else {
            *self = *from;
        }
    }

    /// Copies the lanes of `mask`: those of `chosen` from `first`, and the others from `second`.
    #[inline]
    pub fn select(&mut self, chosen: u64, first: &Register, second: &Register, mask: u64) {
        if chosen == mask || chosen == 0 {
            return self.assign(if chosen == 0 { second } else { first }, mask);
        }
        for (lane, word) in self.overwrite().iter_mut().enumerate().take(64 - mask.leading_zeros() as usize) {
            *word = std::hint::select_unpredictable(chosen >> lane & 1 != 0, first.bits(lane), second.bits(lane));
        }
        self.poison = first.poison & chosen | second.poison & !chosen;
        self.nan = first.nan & chosen | second.nan & !chosen;
    }

    /// Copies the lanes of `mask`, and keeps those of `kept`.
    #[inline]
    pub fn merge(&mut self, from: &Register, mask: u64, kept: u64) {
        if mask == 0 {
            return;
        }
        if kept & !mask == 0 {
            return self.assign(from, mask);
        }
        let words = self.words_mut();
        lanes_of(mask).for_each(|lane| words[lane] = from.bits(lane));
        self.poison = self.poison & !mask | from.poison & mask;
        self.nan = self.nan & !mask | from.nan & mask;
    }
}

/// One register to write, and a way to read the others.
#[inline]
pub fn split<'a>(registers: &'a mut [Register], index: usize) -> (&'a mut Register, impl Fn(usize) -> &'a Register) {
    let (below, rest) = registers.split_at_mut(index);
    let (own, above) = rest.split_first_mut().expect("the register exists");
    let below = &*below;
    let above = &*above;
    (own, move |other: usize| if other < index { &below[other] } else { &above[other - index - 1] })
}

/// The register of each component of each value.
pub struct Assignment {
    /// By value, where its components start in `registers`.
    first: Vec<u32>,
    registers: Vec<u32>,
    pub count: usize,
}

impl Assignment {
    pub fn new(function: &Code) -> Self {
        let mut first = Vec::with_capacity(function.len());
        let mut components = 0;
        for value in function.values() {
            first.push(components);
            components += u32::from(function.ty(value).lanes);
        }
        let mut ranges = live_ranges(function);
        ranges.sort_unstable();
        let mut this = Self { first, registers: vec![0; components as usize], count: 0 };
        let mut free = std::collections::BinaryHeap::<std::cmp::Reverse<(u32, u32)>>::new();
        for (start, end, value) in ranges {
            for component in 0..u32::from(function.ty(value).lanes) {
                let reused = free.peek().is_some_and(|earliest| earliest.0.0 < start).then(|| free.pop()).flatten();
                let register = reused.map_or(this.count as u32, |earliest| earliest.0.1);
                this.count += usize::from(reused.is_none());
                this.registers[(this.first[value.index()] + component) as usize] = register;
                free.push(std::cmp::Reverse((end, register)));
            }
        }
        this
    }

    #[inline]
    pub fn of(&self, value: Value, component: usize) -> usize {
        self.registers[self.first[value.index()] as usize + component] as usize
    }
}

/// The first and last position at which each value needs its registers.
fn live_ranges(function: &Code) -> Vec<(u32, u32, Value)> {
    let mut ranges: Vec<_> = function.values().map(|value| (value.0, value.0, value)).collect();
    let mut loops = Vec::<(u32, u32)>::new();
    let mut construct = (0, 0);
    for value in function.values() {
        let op = function.op(value);
        let mut position = value.0;
        match op {
            Op::Loop => {
                construct = (value.0, function.closing(value).0);
                loops.push(construct);
            }
            Op::EndIf | Op::EndBlock | Op::EndLoop => {
                construct = (function.link(value).target.0, value.0);
                loops.truncate(loops.len() - usize::from(op == Op::EndLoop));
            }
            // Edges write a phi, and read its operands, anywhere in its construct.
            Op::Phi => {
                position = position.max(construct.1);
                ranges[value.index()] = (construct.0, position.max(ranges[value.index()].1), value);
            }
            _ if op.is(Properties::FLOATING) => ranges[value.index()] = (0, u32::MAX, value),
            _ => {}
        }
        for &operand in function.operands(value) {
            // The outermost loop that the definition is outside of comes back to this use.
            let around = loops.get(loops.partition_point(|&(start, _)| start < operand.0));
            let end = &mut ranges[operand.index()].1;
            *end = position.max(*end).max(around.map_or(0, |&(_, end)| end));
        }
    }
    ranges
}
