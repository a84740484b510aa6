//! What selection must know about each value before it starts.

use super::fusion::{Fusion, Fusions};
use crate::analysis::Uses;
use crate::ir::module::{Cell, Linear, Simd, VectorOp};
use crate::ir::{Code, Op, Properties, Type, Value};

/// How deeply `and` and `or` may nest in the condition of a branch.
const MAX_LOGIC_DEPTH: u8 = 3;
/// The `site` of what is emitted more than once, or under a condition.
const ANYWHERE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Note {
    /// The value that it stands for: itself, unless it is a phi of one value.
    pub alias: Value,
    /// Whether it is kept in a vector register. The IR has no types, so a wrong guess only costs a move.
    pub is_vector: bool,
    /// Whether it is left for its user to emit, who may fold it in.
    pub is_deferred: bool,
    depth: u8,
    /// How many effects other than loads, and markers, come before the place where it is emitted.
    site: u32,
}

pub struct Survey<'a> {
    pub function: &'a Code,
    pub liveness: &'a Uses,
    pub fusions: &'a Fusions,
}

pub fn is_compare(op: Op) -> bool {
    (Op::Ieq..=Op::Fge).contains(&op)
}

impl Survey<'_> {
    pub fn run(&self, notes: &mut Vec<Note>, is_float_result: impl Fn(Value) -> bool) {
        let function = self.function;
        notes.clear();
        let mut site = 0;
        let mut marker = Op::Block;
        for value in function.values() {
            let op = function.op(value);
            let mut note = Note { alias: value, is_vector: false, is_deferred: false, depth: 0, site };
            match op {
                Op::Const | Op::Undef => {}
                _ if !self.liveness.is_live(value) && !op.is(Properties::CONTROL) => {}
                Op::Phi if marker == Op::Loop => {
                    let entry = function.operand(value, 0);
                    let back = function.operand(value, 1);
                    note.is_vector = notes[entry.index()].is_vector
                        || function.ty(value).lanes > 1
                        || function.op(entry).is(Properties::FLOATING) && self.leads_to_float(back, &is_float_result);
                    if back == value || back == entry {
                        note.alias = notes[entry.index()].alias;
                    }
                }
                Op::Phi => {
                    let operands = function.operands(value);
                    let first = notes[function.operand(value, 0).index()].alias;
                    if operands.iter().all(|operand| notes[operand.index()].alias == first) {
                        note.alias = first;
                    }
                    note.is_vector =
                        function.ty(value).lanes > 1 || operands.iter().any(|it| notes[it.index()].is_vector);
                }
                Op::Bcsel => {
                    note.is_vector = function.operands(value)[1..].iter().any(|it| notes[it.index()].is_vector)
                }
                _ => {
                    note.is_vector = self.gives_float(value, &is_float_result);
                    site += u32::from(
                        op.is(Properties::CONTROL | Properties::EFFECT) && !matches!(op, Op::LinearLoad | Op::Get),
                    );
                    marker = if op.is(Properties::CONTROL) { op } else { marker };
                }
            }
            notes.push(note);
        }
        function
            .values()
            .rev()
            .filter(|&value| self.liveness.is_live(value))
            .for_each(|value| self.defer(notes, value));
    }

    #[inline]
    fn gives_float(&self, value: Value, is_float_result: &impl Fn(Value) -> bool) -> bool {
        let function = self.function;
        match function.op(value) {
            _ if function.ty(value).lanes > 1 => true,
            Op::LinearLoad => function.fields::<Linear>(value).float,
            Op::Parameter | Op::Get => function.fields::<Cell>(value).float,
            Op::Simd => matches!(function.fields(value), Simd { op: VectorOp::Extract, float: true, bits: 32.., .. }),
            Op::Call | Op::CallIndirect | Op::Service | Op::Result => is_float_result(value),
            op => op.is(Properties::FLOAT_RESULT),
        }
    }

    /// Looks ahead from a loop's back edge, through a few merges.
    fn leads_to_float(&self, mut value: Value, is_float_result: &impl Fn(Value) -> bool) -> bool {
        for _ in 0..8 {
            let sources = match self.function.op(value) {
                Op::Phi => self.function.operands(value),
                Op::Bcsel => &self.function.operands(value)[1..],
                _ => break,
            };
            let computed = sources.iter().filter(|&&source| !self.function.op(source).is(Properties::FLOATING));
            value = computed.max().copied().unwrap_or(sources[0]);
        }
        self.gives_float(value, is_float_result)
    }

    /// Decides about the operands of a value whose own fate is known.
    #[inline]
    fn defer(&self, notes: &mut [Note], user: Value) {
        let function = self.function;
        let op = self.function.op(user);
        if is_compare(op) && function.ty(function.operand(user, 0)) != Type::BOOL
            || op == Op::Inot && function.ty(user) == Type::BOOL
        {
            // The flags do not last, so each user makes them anew.
            let note = &mut notes[user.index()];
            if !note.is_deferred {
                note.is_deferred = true;
                note.site = ANYWHERE;
            }
        }
        let Note { site, depth, is_deferred, .. } = notes[user.index()];
        let takes_condition =
            matches!(op, Op::If | Op::Trap | Op::Bcsel) || is_deferred && function.ty(user) == Type::BOOL;
        let takes_memory = match op {
            Op::Iadd
            | Op::Isub
            | Op::Imul
            | Op::Iand
            | Op::Ior
            | Op::Ixor
            | Op::Fadd
            | Op::Fsub
            | Op::Fmul
            | Op::Fdiv => true,
            _ => is_compare(op),
        };
        if op == Op::LinearStore && self.is_update(notes, user) {
            let data = &mut notes[function.operand(user, 1).index()];
            data.is_deferred = true;
            data.site = site;
        }
        if !takes_condition && !takes_memory {
            return;
        }
        for &operand in function.operands(user) {
            let inner = function.op(operand);
            let uses = self.liveness[operand];
            let note = &mut notes[operand.index()];
            match inner {
                // An effect counts as one use of itself.
                Op::LinearLoad if uses == 2 && takes_memory && note.site == site => {
                    note.is_deferred = is_deferred && !is_compare(op) || self.fusions.allow(Fusion::Load)
                }
                _ if uses != 1 || !takes_condition || function.ty(operand) != Type::BOOL => {}
                Op::Iand | Op::Ior => {
                    let is_in_branch = matches!(op, Op::If | Op::Trap) || depth > 0;
                    if is_in_branch && depth < MAX_LOGIC_DEPTH && self.fusions.allow(Fusion::Logic) {
                        *note = Note { is_deferred: true, depth: depth + 1, site: ANYWHERE, ..*note };
                    }
                }
                Op::Inot => {
                    let depth = depth.max(matches!(op, Op::If | Op::Trap).into());
                    *note = Note { is_deferred: true, depth, site, ..*note }
                }
                _ if is_compare(inner) && function.ty(function.operand(operand, 0)) != Type::BOOL => {
                    (note.is_deferred, note.site) = (true, site)
                }
                _ => {}
            }
        }
    }

    /// Whether a store writes back what was just loaded from the same place and changed by one instruction.
    fn is_update(&self, notes: &[Note], store: Value) -> bool {
        let function = self.function;
        let data = self.function.operand(store, 1);
        let candidates = match function.op(data) {
            Op::Iadd | Op::Iand | Op::Ior | Op::Ixor => function.operands(data),
            Op::Isub => &function.operands(data)[..1],
            _ => return false,
        };
        let is_old = |&load: &Value| {
            reads_same_place(function, load, store)
                && self.liveness[load] == 2
                && notes[load.index()].site == notes[store.index()].site
        };
        candidates.iter().any(is_old) && self.liveness[data] == 1 && self.fusions.allow(Fusion::Update)
    }
}

pub fn reads_same_place(function: &Code, load: Value, store: Value) -> bool {
    let place = |access| {
        let Linear { offset, bytes, .. } = function.fields(access);
        (function.operand(access, 0), offset, bytes)
    };
    function.op(load) == Op::LinearLoad && place(load) == place(store)
}
