//! What follows for the integers at one place in a function from the conditions that hold there.
//!
//! Every answer comes from a search of bounded length, so it is true but need not be the best.

use super::{Facts, Labels};
use crate::ir::{Code, Column, Op, Properties, Value, sign_extend};

/// How many of the latest conditions are looked at.
const MAX_CONDITIONS: usize = 24;
/// How far one question is followed, and how many steps it may take in all.
const MAX_DEPTH: u8 = 4;
const MAX_STEPS: u32 = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Signed,
    Unsigned,
}

/// Something that holds at a place.
#[derive(Clone, Copy)]
pub(super) enum Known {
    Order(Order),
    Unequal(Value, Value),
    Boolean(Value, bool),
}

/// `low + gap <= high`, with a gap of 0 or 1.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub low: Value,
    pub high: Value,
    pub gap: u8,
    pub reading: Reading,
}

impl Order {
    /// What it means for an ordering compare to hold, or not to.
    fn of_compare(op: Op, [a, b]: [Value; 2], holds: bool) -> Order {
        let reading = if matches!(op, Op::Ilt | Op::Ige) { Reading::Signed } else { Reading::Unsigned };
        match matches!(op, Op::Ult | Op::Ilt) == holds {
            true => Order { low: a, high: b, gap: 1, reading },
            false => Order { low: b, high: a, gap: 0, reading },
        }
    }
}

/// One place in a function.
pub struct Place<'a> {
    pub(super) code: &'a Code,
    pub(super) labels: &'a mut Labels,
    pub(super) known: &'a mut Vec<Known>,
    /// Whether a condition has ever said something of a value, or of one that it is made from.
    pub(super) is_touched: &'a mut Column<bool>,
    pub(super) steps_left: u32,
}

fn bounds(facts: Facts, reading: Reading) -> (i128, i128) {
    match reading {
        Reading::Signed => (facts.signed.0.into(), facts.signed.1.into()),
        Reading::Unsigned => (facts.unsigned.0.into(), facts.unsigned.1.into()),
    }
}

/// Narrows a range. Where no value would be left the code cannot run, and the range stays as it is.
fn narrowed(facts: Facts, (least, most): (i128, i128), reading: Reading, bits: u8) -> Facts {
    let (low, high) = bounds(facts, reading);
    let low = low.max(least);
    let high = high.min(most);
    let narrow = match reading {
        _ if low > high => return facts,
        Reading::Signed => Facts { signed: (low as i64, high as i64), ..facts }.tightened(bits),
        Reading::Unsigned => Facts { unsigned: (low as u64, high as u64), ..facts }.tightened(bits),
    };
    let is_empty = narrow.unsigned.0 > narrow.unsigned.1 || narrow.signed.0 > narrow.signed.1;
    if is_empty { facts } else { narrow }
}

impl Place<'_> {
    /// What is true of an integer here.
    pub fn facts(&mut self, value: Value) -> Facts {
        self.steps_left = MAX_STEPS;
        self.find_facts(value, MAX_DEPTH)
    }

    /// What is true of it everywhere.
    pub fn general_facts(&mut self, value: Value) -> Facts {
        self.labels.facts(self.code, value)
    }

    /// Whether `low + gap <= high`, without wrapping.
    pub fn is_below(&mut self, low: Value, gap: u8, high: Value, reading: Reading) -> bool {
        self.steps_left = MAX_STEPS;
        self.is_within(low, high, -i128::from(gap), reading, MAX_DEPTH)
    }

    pub(super) fn holds(&mut self, Order { low, high, gap, reading }: Order) -> bool {
        self.is_below(low, gap, high, reading)
    }

    /// The value of a boolean here, if it has only one.
    pub fn truth(&mut self, condition: Value) -> Option<bool> {
        self.find_truth(condition, MAX_DEPTH)
    }

    /// Notes that a boolean has this value from here on.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        self.assume_parts(condition, holds, MAX_DEPTH);
    }

    fn assume_parts(&mut self, condition: Value, holds: bool, depth: u8) {
        let op = self.code.op(condition);
        let operands = self.code.operands(condition);
        let compared = self.compared(condition);
        self.is_touched[condition] = true;
        for side in compared.into_iter().flatten() {
            self.touch(side);
        }
        match (op, holds, compared) {
            _ if op.is(Properties::FLOATING) => {}
            (Op::Inot, ..) if depth > 0 => self.assume_parts(operands[0], !holds, depth - 1),
            (Op::Iand, true, _) | (Op::Ior, false, _) if depth > 0 => {
                operands.iter().for_each(|&operand| self.assume_parts(operand, holds, depth - 1));
            }
            (Op::Ieq, true, Some([a, b])) | (Op::Ine, false, Some([a, b])) => {
                for (low, high) in [(a, b), (b, a)] {
                    let order = |reading| Known::Order(Order { low, high, gap: 0, reading });
                    self.known.extend([Reading::Signed, Reading::Unsigned].map(order));
                }
            }
            (Op::Ieq | Op::Ine, _, Some([a, b])) => self.known.push(Known::Unequal(a, b)),
            (.., Some(sides)) => self.known.push(Known::Order(Order::of_compare(op, sides, holds))),
            _ => self.known.push(Known::Boolean(condition, holds)),
        }
    }

    pub(super) fn touch(&mut self, value: Value) {
        self.is_touched[value] = self.code.op(value) != Op::Const;
    }

    /// Whether the conditions may say more of a value than is true everywhere.
    pub(super) fn may_be_bound(&self, value: Value) -> bool {
        let is_touched = |&value: &Value| self.is_touched[value];
        is_touched(&value) || self.code.operands(value).iter().any(is_touched)
    }

    /// The two sides of a compare of integers. Each use of an undefined value may see another.
    fn compared(&self, condition: Value) -> Option<[Value; 2]> {
        let (Op::Ieq | Op::Ine | Op::Ilt | Op::Ige | Op::Ult | Op::Uge, &[a, b]) =
            (self.code.op(condition), self.code.operands(condition))
        else {
            return None;
        };
        let sides = [a, b].map(|side| self.original(side));
        sides.iter().all(|&side| self.code.ty(side).bits > 1 && self.code.op(side) != Op::Undef).then_some(sides)
    }

    /// Looks through the phi after a construct that has only one way out.
    fn original(&self, value: Value) -> Value {
        match (self.code.op(value), self.code.operands(value)) {
            (Op::Phi, &[only]) => only,
            _ => value,
        }
    }

    /// The places in `known` that are looked at.
    fn recent(&self) -> std::ops::Range<usize> {
        self.known.len().saturating_sub(MAX_CONDITIONS)..self.known.len()
    }

    fn take_step(&mut self, depth: u8) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        depth > 0 && self.steps_left > 0
    }

    fn are_unequal(&self, a: Value, b: Value) -> bool {
        let says_so = |known: &Known| matches!(*known, Known::Unequal(x, y) if [x, y] == [a, b] || [y, x] == [a, b]);
        self.known[self.recent()].iter().any(says_so)
    }

    fn find_truth(&mut self, condition: Value, depth: u8) -> Option<bool> {
        let op = self.code.op(condition);
        let operands = self.code.operands(condition);
        match (op, self.compared(condition)) {
            (Op::Const, _) => Some(self.code.immediate(condition) != 0),
            (Op::Inot, _) if depth > 0 => self.find_truth(operands[0], depth - 1).map(|holds| !holds),
            (Op::Ieq | Op::Ine, Some([a, b])) => self.are_equal(a, b).map(|are_equal| are_equal == (op == Op::Ieq)),
            (_, Some(sides)) => {
                [true, false].into_iter().find(|&holds| self.holds(Order::of_compare(op, sides, holds)))
            }
            _ => self.known[self.recent()].iter().find_map(|known| match *known {
                Known::Boolean(value, holds) if value == condition => Some(holds),
                _ => None,
            }),
        }
    }

    fn are_equal(&mut self, a: Value, b: Value) -> Option<bool> {
        if self.are_unequal(a, b) {
            return Some(false);
        }
        [Reading::Signed, Reading::Unsigned].into_iter().find_map(|reading| {
            match [(a, b), (b, a)].map(|(low, high)| self.is_below(low, 0, high, reading)) {
                [true, true] => Some(true),
                [true, false] => self.is_below(a, 1, b, reading).then_some(false),
                [false, true] => self.is_below(b, 1, a, reading).then_some(false),
                [false, false] => None,
            }
        })
    }

    fn find_facts(&mut self, value: Value, depth: u8) -> Facts {
        let value = self.original(value);
        let op = self.code.op(value);
        let bits = self.code.ty(value).bits;
        let mut facts = self.general_facts(value);
        if op.is(Properties::FLOATING) || bits == 1 || !self.may_be_bound(value) || !self.take_step(depth) {
            return facts;
        }
        if op.is(Properties::ARITHMETIC) && !op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) {
            facts = self.facts_from_operands(value, facts, depth - 1);
        }
        for index in self.recent() {
            match self.known[index] {
                Known::Order(Order { low, high, gap, reading }) if low == value => {
                    let most = bounds(self.find_facts(high, depth / 2), reading).1 - i128::from(gap);
                    facts = narrowed(facts, (i128::MIN, most), reading, bits);
                }
                Known::Order(Order { low, high, gap, reading }) if high == value => {
                    let least = bounds(self.find_facts(low, depth / 2), reading).0 + i128::from(gap);
                    facts = narrowed(facts, (least, i128::MAX), reading, bits);
                }
                Known::Unequal(one, other) if one == value && self.code.constant(other) == Some(facts.unsigned.0) => {
                    facts = narrowed(facts, (i128::from(facts.unsigned.0) + 1, i128::MAX), Reading::Unsigned, bits);
                }
                _ => {}
            }
        }
        facts
    }

    fn facts_from_operands(&mut self, value: Value, mut facts: Facts, depth: u8) -> Facts {
        let op = self.code.op(value);
        let bits = self.code.ty(value).bits;
        let operands = self.code.operands(value);
        let mut known = [Facts::unknown(1); 3];
        for (known, &operand) in known.iter_mut().zip(operands) {
            *known = self.find_facts(operand, depth);
        }
        let derived = Facts::of(op, bits, self.code.ty(operands[0]).bits, &known);
        for reading in [Reading::Signed, Reading::Unsigned] {
            facts = narrowed(facts, bounds(derived, reading), reading, bits);
            if op != Op::Isub {
                continue;
            }
            // `n - i` is positive where `i < n`.
            let most = bounds(known[0], reading).1 - bounds(known[1], reading).0;
            let mut gaps = [1, 0].into_iter().filter(|_| most <= bounds(Facts::unknown(bits), reading).1);
            if let Some(gap) = gaps.find(|gap| self.is_within(operands[1], operands[0], -gap, reading, depth)) {
                facts = narrowed(facts, (gap, most), reading, bits);
            }
        }
        facts
    }

    /// A sum or a difference that cannot wrap, as one operand and the least and the most that is added to it.
    fn as_offset(&mut self, value: Value, reading: Reading, depth: u8) -> Option<(Value, (i128, i128))> {
        let (op @ (Op::Iadd | Op::Isub), &[base, other]) = (self.code.op(value), self.code.operands(value)) else {
            return None;
        };
        let bits = self.code.ty(value).bits;
        let (low, high) = match self.code.constant(other) {
            Some(constant) => (sign_extend(constant, bits).into(), sign_extend(constant, bits).into()),
            None => bounds(self.find_facts(other, depth), reading),
        };
        let added = if op == Op::Iadd { (low, high) } else { (-high, -low) };
        let room = bounds(Facts::unknown(bits), reading);
        let own = bounds(self.find_facts(base, depth), reading);
        let is_ordered =
            |place: &mut Self| op == Op::Isub && low >= 0 && place.is_within(other, base, 0, reading, depth);
        let fits = own.1 + added.1 <= room.1 && (own.0 + added.0 >= room.0 || is_ordered(self));
        fits.then_some((base, added))
    }

    /// Whether `a - b <= most`, as whole numbers.
    fn is_within(&mut self, a: Value, b: Value, most: i128, reading: Reading, depth: u8) -> bool {
        let a = self.original(a);
        let b = self.original(b);
        if a == b {
            return most >= 0 && self.code.op(a) != Op::Undef;
        }
        let highest = bounds(self.find_facts(a, depth), reading).1;
        let lowest = bounds(self.find_facts(b, depth), reading).0;
        if highest - lowest <= most {
            return true;
        } else if !(self.may_be_bound(a) || self.may_be_bound(b)) || !self.take_step(depth) {
            return false;
        }
        let most = if most == -1 && self.are_unequal(a, b) { 0 } else { most };
        // A constant can only be told from a range, which has been tried.
        if self.code.op(a) == Op::Const || self.code.op(b) == Op::Const {
            return highest - lowest <= most;
        }
        self.follows_from_orders(a, b, most, reading, depth - 1)
            || self.follows_from_operands(a, b, most, reading, depth - 1)
    }

    fn follows_from_orders(&mut self, a: Value, b: Value, most: i128, reading: Reading, depth: u8) -> bool {
        self.recent().rev().any(|index| {
            let Known::Order(order) = self.known[index] else { return false };
            if order.low != a && order.high != b {
                return false;
            }
            // Both readings agree on numbers that are not negative.
            let decisive = if order.reading == Reading::Signed { order.low } else { order.high };
            let applies = order.reading == reading || self.find_facts(decisive, depth).signed.0 >= 0;
            let most = most + i128::from(order.gap);
            match order.low == a {
                true => applies && self.is_within(order.high, b, most, reading, depth),
                false => applies && self.is_within(a, order.low, most, reading, depth),
            }
        })
    }

    fn follows_from_operands(&mut self, a: Value, b: Value, most: i128, reading: Reading, depth: u8) -> bool {
        if let Some((base, added)) = self.as_offset(a, reading, depth)
            && self.is_within(base, b, most - added.1, reading, depth)
        {
            return true;
        }
        if let Some((base, added)) = self.as_offset(b, reading, depth)
            && self.is_within(a, base, most + added.0, reading, depth)
        {
            return true;
        }
        let [least, greatest] = if reading == Reading::Signed { [Op::Imin, Op::Imax] } else { [Op::Umin, Op::Umax] };
        let code = self.code;
        let mut under_b = |&part: &Value| self.is_within(part, b, most, reading, depth);
        let follows = match code.op(a) {
            op if op == least => code.operands(a).iter().any(under_b),
            op if op == greatest => code.operands(a).iter().all(under_b),
            Op::Ushr if reading == Reading::Unsigned => under_b(&code.operand(a, 0)),
            Op::Iand if reading == Reading::Unsigned => code.operands(a).iter().any(under_b),
            _ => false,
        };
        let over_a = |&part: &Value| self.is_within(a, part, most, reading, depth);
        follows
            || match code.op(b) {
                op if op == least => code.operands(b).iter().all(over_a),
                op if op == greatest => code.operands(b).iter().any(over_a),
                _ => false,
            }
    }
}
