//! Cuts memory accesses to the hardware's sizes, and merges accesses to neighbouring bytes.
//!
//! Loads that share a base and a place, and differ in their constant offset, get one *window* that
//! covers them all. Each of them loads the whole window, and value numbering keeps the first.
//! Stores to neighbouring bytes share a window too, which the last one writes.

use smallvec::SmallVec;

use super::{bool_to_int, halves};
use crate::analysis::{Labels, Uses};
use crate::back::amd::isa::Generation;
use crate::back::amd::select::has_atomic;
use crate::ir::{
    Access, AtomicOp, Builder, Code, Flags, Hint, Op, Packed, Properties, Shader, Space, Stage, Type, Value, Values,
};

/// The unused bytes that a scalar load may span. Each dword of them takes an SGPR for a moment.
const MAX_SCALAR_GAP: u32 = 16;
/// How many instructions apart merged loads may be, since the later one's registers are taken early.
const MAX_DISTANCE: u32 = 256;
/// How many stores may wait to be merged.
const MAX_HELD: usize = 32;

/// A run of bytes from a place.
#[derive(Clone, Copy, Default)]
struct Window {
    start: u32,
    end: u32,
    /// What the source promises about the start, and what is known about the place.
    align_log2: u8,
    place_align_log2: u8,
    wraps: bool,
    /// The store that writes it.
    last: Value,
}

impl Window {
    /// The alignment of a byte in it.
    fn align_at(self, at: u32) -> u8 {
        align_at(self.align_log2, at).max(align_at(self.place_align_log2, self.start.wrapping_add(at)))
    }
}

#[derive(Clone, Copy)]
struct Member {
    /// Loads can merge only if these are equal: a stretch of code, the base, the place and the kind of access.
    key: (u32, Value, Value, u64),
    window: Window,
    access: Value,
}

#[derive(Default)]
pub struct Windows {
    members: Vec<Member>,
    /// By load or store.
    windows: Vec<Window>,
    /// The data of the stores whose window is not yet complete, each after that window's last store and its place there.
    held: Vec<(Value, u32, Value)>,
    knowledge: Labels,
}

/// Moves a constant that is added to the place into the offset. A place that was all constant becomes `NONE`.
fn split_place(function: &Code, place: Value, mut access: Access) -> (Value, Access) {
    if let Some(constant) = function.constant(place) {
        return (Value::NONE, Access { offset: access.offset.wrapping_add(constant as u32), wraps: false, ..access });
    }
    if function.op(place) == Op::Iadd
        && let Some(constant @ ..0x100_0000) = function.constant(function.operand(place, 1))
    {
        // In `a[i + 1]`, i can be -1. Only buffer and LDS instructions add their offset modulo 2^32.
        let wraps = !function.flags(place).contains(Flags::NO_UNSIGNED_WRAP);
        if !wraps || matches!(access.space, Space::Shared | Space::Storage | Space::Uniform) {
            access.offset = access.offset.wrapping_add(constant as u32);
            access.wraps |= wraps;
            return (function.operand(place, 0), access);
        }
    }
    (place, access)
}

/// The base, the place and the access of an instruction in the new function, after `split_place`.
fn address(builder: &mut Builder, access: Access, operands: &[Value]) -> ([Value; 2], Access) {
    let (place, access) = split_place(builder.function(), operands[1], access);
    ([operands[0], if place == Value::NONE { builder.u32(0) } else { place }], access)
}

/// Whether the scalar unit can make a load, if all lanes agree on its place.
fn may_be_scalar(access: Access) -> bool {
    access.read_only && access.space <= Space::Global
}

/// The alignment of what is `distance` bytes from something with this alignment.
fn align_at(align_log2: u8, distance: u32) -> u8 {
    align_log2.min(distance.trailing_zeros() as u8)
}

/// Whether an instruction is an access, or one that accesses may have to stay on one side of.
#[inline]
fn orders_accesses(function: &Code, liveness: &Uses, value: Value) -> bool {
    let op = function.op(value);
    !op.is(Properties::PURE) && (op.is(Properties::CONTROL) || liveness.is_live(value))
}

impl Windows {
    pub fn find(&mut self, shader: &Shader, function: &Code, liveness: &Uses, merging: bool) {
        self.knowledge.reset(shader);
        self.members.clear();
        self.held.clear();
        self.windows.resize(function.len().max(self.windows.len()), Window::default());
        let mut last_marker = 0;
        let mut last_effect = 0;
        let mut has_stores = false;
        for value in function.values().filter(|&value| orders_accesses(function, liveness, value)) {
            let op = function.op(value);
            has_stores |= op == Op::Store;
            if op.is(Properties::CONTROL) {
                last_marker = value.0;
                last_effect = value.0;
            } else if op.is(Properties::EFFECT) {
                last_effect = value.0;
            } else if op == Op::Load {
                let (place, access) = split_place(function, function.operand(value, 1), function.fields(value));
                let stretch = match (access.coherent || !merging, access.read_only) {
                    (true, _) => value.0,
                    (false, true) => last_marker,
                    (false, false) => last_effect,
                };
                let ty = function.ty(value);
                let used = u32::from(liveness.used_lanes(value)) & ((1 << ty.lanes) - 1);
                let (first, last) = if used == 0 { (0, 0) } else { (used.trailing_zeros(), used.ilog2()) };
                let window =
                    self.window(function, place, access, first * ty.lane_bytes(), (last + 1 - first) * ty.lane_bytes());
                let kind = Access { offset: 0, align_log2: 0, wraps: false, ..access }.pack();
                self.members.push(Member {
                    key: (stretch, function.operand(value, 0), place, kind),
                    window,
                    access: value,
                });
            }
        }
        if has_stores {
            self.find_store_windows(function, liveness, merging);
        }
        self.members.sort_unstable_by_key(|member| (member.key, member.window.start, member.access));
        let mut rest = self.members.as_slice();
        while !rest.is_empty() {
            let is_scalar = rest[0].key.2 == Value::NONE && may_be_scalar(Access::unpack(rest[0].key.3));
            let (window, count) = if is_scalar { merge(rest, 64, MAX_SCALAR_GAP) } else { merge(rest, 16, 0) };
            for member in rest.split_off(..count).expect("it counted these") {
                self.windows[member.access.index()] = window;
            }
        }
    }

    /// Stores to one place can pass each other if they don't overlap, and can pass accesses to other kinds of memory.
    fn find_store_windows(&mut self, function: &Code, liveness: &Uses, merging: bool) {
        let mut runs: [SmallVec<[Member; 16]>; 3] = Default::default();
        for value in function.values().filter(|&value| orders_accesses(function, liveness, value)) {
            let (op, access): (_, Access) = (function.op(value), function.fields(value));
            if op != Op::Store {
                match op {
                    Op::Load if access.read_only => {}
                    Op::Load => self.end_run(&mut runs[access.space.class()]),
                    Op::Image => self.end_run(&mut runs[Space::StorageImage.class()]),
                    _ if op.is(Properties::CONTROL | Properties::EFFECT) => {
                        runs.iter_mut().for_each(|run| self.end_run(run))
                    }
                    _ => {}
                }
                continue;
            }
            let (place, access) = split_place(function, function.operand(value, 1), access);
            let window = self.window(function, place, access, 0, function.ty(function.operand(value, 2)).bytes());
            let key = (0, function.operand(value, 0), place, 0);
            let run = &mut runs[access.space.class()];
            let is_apart = |other: &Member| {
                other.key == key
                    && (other.window.end <= window.start || window.end <= other.window.start)
                    && value.0 - other.access.0 <= MAX_DISTANCE
            };
            let is_alone = !merging || access.coherent || window.end < window.start;
            if is_alone || run.len() == MAX_HELD || !run.iter().all(is_apart) {
                self.end_run(run);
            }
            run.push(Member { key, window, access: value });
            if is_alone {
                self.end_run(run);
            }
        }
        runs.iter_mut().for_each(|run| self.end_run(run));
    }

    /// Gives the stores that touch each other one window.
    fn end_run(&mut self, run: &mut SmallVec<[Member; 16]>) {
        run.sort_unstable_by_key(|member| member.window.start);
        let mut rest = run.as_slice();
        while !rest.is_empty() {
            let (window, count) = merge(rest, 16, 0);
            let members = rest.split_off(..count).expect("it counted these");
            let last = members.iter().map(|member| member.access).max().expect("there is one");
            members.iter().for_each(|member| self.windows[member.access.index()] = Window { last, ..window });
        }
        run.clear();
    }

    /// The window of `length` bytes from byte `skipped` of one access.
    fn window(&mut self, function: &Code, place: Value, access: Access, skipped: u32, length: u32) -> Window {
        // Buffers start at multiples of 4, and variables at multiples of 16. Only LDS gains from more than 4.
        let mut place_align_log2 = match access.space {
            Space::Shared => 4,
            _ if access.space.has_locations() => 4,
            Space::Global => 0,
            _ if access.align_log2 >= 2 => 0,
            _ => 2,
        };
        if place_align_log2 > 0 && place != Value::NONE {
            place_align_log2 = align_at(place_align_log2, self.knowledge.facts(function, place).possible as u32);
        }
        let start = access.offset.wrapping_add(skipped);
        let align_log2 = align_at(access.align_log2, skipped);
        Window {
            start,
            end: start.wrapping_add(length),
            align_log2,
            place_align_log2,
            wraps: access.wraps,
            last: Value::NONE,
        }
    }

    pub fn store(&mut self, builder: &mut Builder, old: &Code, store: Value, operands: &[Value]) -> Value {
        let window = self.windows[store.index()];
        let (_, old_access) = split_place(old, old.operand(store, 1), old.fields(store));
        let data = if builder.ty(operands[2]).bits == 1 { bool_to_int(builder, operands[2]) } else { operands[2] };
        let within = old_access.offset.wrapping_sub(window.start);
        let length = window.end.wrapping_sub(window.start);
        self.held.push((window.last, within, data));
        if store != window.last {
            return Value::NONE;
        }
        let own = self.held.extract_if(.., |&mut (last, ..)| last == store);
        let mut pieces: SmallVec<[(u32, Value); 16]> = own.map(|(_, within, data)| (within, data)).collect();
        pieces.sort_unstable();
        let ([base, place], access) = address(builder, old.fields(store), operands);
        let wraps = access.wraps || window.wraps || access.offset < within;
        let mut at = 0;
        while at < length {
            let align_log2 = window.align_at(at);
            let ty = piece_type(length - at, align_log2, 4);
            let lanes: Values =
                (0..ty.lanes.into()).map(|lane: u32| read(builder, &pieces, at + 4 * lane, ty.lane_bytes())).collect();
            let piece = builder.vector(&lanes);
            let access =
                Access { offset: access.offset.wrapping_sub(within).wrapping_add(at), align_log2, wraps, ..access };
            builder.emit(Op::Store, Type::VOID, &[base, place, piece], access.pack());
            at += ty.bytes();
        }
        Value::NONE
    }

    pub fn load(&self, builder: &mut Builder, old: &Code, load: Value, operands: &[Value]) -> Value {
        let ty = old.ty(load);
        let window = self.windows[load.index()];
        let (old_place, access) = split_place(old, old.operand(load, 1), old.fields(load));
        let (new_place, new_access) = split_place(builder.function(), operands[1], old.fields(load));
        // A rule may have rewritten the place in this very sweep, and left another constant on top.
        let shift = new_access.offset.wrapping_sub(access.offset);
        let place = if new_place == Value::NONE { builder.u32(0) } else { new_place };
        let is_scalar =
            old_place == Value::NONE && may_be_scalar(access) || matches!(access.space, Space::Push | Space::Constant);
        let mut length = window.end.wrapping_sub(window.start);
        if is_scalar && window.align_at(0) >= 2 {
            length = length.next_multiple_of(4);
        }

        // Each piece, with the byte that it starts at.
        let mut pieces: SmallVec<[(u32, Value); 4]> = SmallVec::new();
        let mut at = 0;
        while at < length {
            let align_log2 = window.align_at(at);
            let piece = piece_type(length - at, align_log2, 16);
            let offset = window.start.wrapping_add(shift).wrapping_add(at);
            let access = Access { offset, align_log2, wraps: window.wraps || new_access.wraps || shift != 0, ..access };
            pieces.push((at, builder.emit(Op::Load, piece, &[operands[0], place], access.pack())));
            at += piece.bytes();
        }
        let lane = |index| {
            let at = access.offset.wrapping_add(index * ty.lane_bytes()).wrapping_sub(window.start);
            if at >= length || at + ty.lane_bytes() > length {
                return builder.undef(ty.lane());
            }
            let bits = read(builder, &pieces, at, ty.lane_bytes());
            if ty.bits == 1 { builder.op_constant(Op::Ine, bits, 0) } else { bits }
        };
        let lanes: Values = (0..ty.lanes.into()).map(lane).collect();
        builder.vector(&lanes)
    }
}

/// The window of the first members that can share one, and how many they are.
fn merge(members: &[Member], max_bytes: u32, max_gap: u32) -> (Window, usize) {
    let Member { key, mut window, access: load } = members[0];
    let mut count = 1;
    for next in &members[1..] {
        let distance = next.window.start - window.start.min(next.window.start);
        let reach = next.window.end.wrapping_sub(window.start);
        let is_near =
            next.access.0.abs_diff(load.0) <= MAX_DISTANCE && next.window.start <= window.end.saturating_add(max_gap);
        if next.key != key || !is_near || reach > max_bytes || window.end < window.start {
            break;
        }
        window.end = window.end.max(next.window.end);
        window.align_log2 = window.align_log2.max(align_at(next.window.align_log2, distance));
        window.place_align_log2 = window.place_align_log2.max(next.window.place_align_log2);
        window.wraps |= next.window.wraps;
        count += 1;
    }
    (window, count)
}

/// The largest access that fits in `length` bytes.
fn piece_type(length: u32, align_log2: u8, max_dwords: u32) -> Type {
    match length.ilog2().min(align_log2.into()) {
        0 => Type::scalar(8),
        1 => Type::B16,
        _ => Type::new(32, (length / 4).min(max_dwords) as u8),
    }
}

/// A scalar of `bytes` bytes, from byte `at` of values that each start at a given byte.
fn read(builder: &mut Builder, pieces: &[(u32, Value)], at: u32, bytes: u32) -> Value {
    let (start, piece) = pieces[pieces.partition_point(|&(start, _)| start <= at) - 1];
    let lane_bytes = builder.ty(piece).lane_bytes();
    let within = (at - start) % lane_bytes;
    if within + bytes > lane_bytes {
        let parts = [at, at + bytes / 2].map(|at| read(builder, pieces, at, bytes / 2));
        return builder.op(Op::Pack, &parts);
    }
    let mut lane = builder.extract(piece, ((at - start) / lane_bytes) as u8);
    if lane_bytes == 2 * bytes && within.is_multiple_of(bytes) {
        return halves(builder, lane)[usize::from(within != 0)];
    }
    if within != 0 {
        lane = builder.op_constant(Op::Ushr, lane, 8 * u64::from(within));
    }
    builder.convert(Op::U2u, 8 * bytes as u8, lane)
}

pub fn atomic(
    builder: &mut Builder,
    generation: Generation,
    stage: Stage,
    access: Access,
    ty: Type,
    operands: &[Value],
) -> Value {
    let ([base, place], access) = address(builder, access, operands);
    let op = match access.atomic {
        AtomicOp::Fadd => Some(Op::Fadd),
        AtomicOp::Fmin => Some(Op::Fmin),
        AtomicOp::Fmax => Some(Op::Fmax),
        _ => None,
    };
    let Some(op) = op.filter(|_| ty.bits >= 32 && !has_atomic(access, ty.bits, generation)) else {
        let operands: Values = [base, place].into_iter().chain(operands[2..].iter().copied()).collect();
        return builder.emit(Op::Atomic, ty, &operands, access.pack());
    };
    // Without an instruction, retry until no other invocation got in between.
    let exchange = Access { atomic: AtomicOp::CompareExchange, ..access }.pack();
    let mut expected = [builder.constant(ty, 0)];
    let exit = builder.begin_loop(Hint::Never, &mut expected);
    let sum = builder.op(op, &[expected[0], operands[2]]);
    let found = builder.emit(Op::Atomic, ty, &[base, place, sum, expected[0]], exchange);
    let mut is_done = builder.op(Op::Ieq, &[found, expected[0]]);
    if stage == Stage::Fragment {
        // A helper lane makes no exchange, so it would retry for ever.
        let is_helper = builder.emit(Op::IsHelper, Type::BOOL, &[], 0);
        is_done = builder.op(Op::Ior, &[is_done, is_helper]);
    }
    builder.begin_if(is_done, Hint::None);
    builder.break_to(exit, &[found]);
    builder.end(&[]);
    builder.end(&[found])[0]
}
