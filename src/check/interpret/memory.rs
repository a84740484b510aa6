//! Loads, stores and atomics on all but private memory.

use super::Execution;
use super::registers::Lane;
use crate::check::lanes_of;
use crate::check::launch::{Certainty, Descriptor};
use crate::check::memory::read_word;
use crate::ir::{Access, AtomicOp, Binding, Denormals, Op, Space, Value, evaluate, float};

/// The bytes that one lane's base leads to.
#[derive(Clone, Copy)]
struct Region<'a> {
    /// An address in the access's space, unless the region is a table.
    start: u64,
    size: u64,
    table: Option<&'a [u8]>,
}

/// What an atomic leaves in memory.
pub fn update(atomic: AtomicOp, size: u8, old: Lane, data: Lane, expected: Lane) -> Lane {
    let op = match atomic {
        AtomicOp::Exchange => return data,
        AtomicOp::CompareExchange => {
            let chosen = if old.bits == expected.bits { data } else { old };
            return Lane { poison: chosen.poison || old.poison || expected.poison, ..chosen };
        }
        AtomicOp::Add => Op::Iadd,
        AtomicOp::Imin => Op::Imin,
        AtomicOp::Imax => Op::Imax,
        AtomicOp::Umin => Op::Umin,
        AtomicOp::Umax => Op::Umax,
        AtomicOp::And => Op::Iand,
        AtomicOp::Or => Op::Ior,
        AtomicOp::Xor => Op::Ixor,
        AtomicOp::Fadd => Op::Fadd,
        AtomicOp::Fmin => Op::Fmin,
        AtomicOp::Fmax => Op::Fmax,
    };
    let bits = evaluate(op, size, size, [old.bits, data.bits, 0], Denormals(0)).unwrap_or(0);
    let is_float = atomic >= AtomicOp::Fadd;
    // Memory units need not follow the shader's denormal mode.
    let is_open = match is_float {
        true => [old.bits, data.bits, bits].iter().any(|&bits| float::flush(bits, size) != bits),
        false => old.nan || data.nan,
    };
    Lane { bits, poison: old.poison || data.poison || is_open, nan: is_float && float::decode(bits, size).is_nan() }
}

impl<'a> Execution<'a> {
    /// What a `descriptor` names in one lane.
    pub(super) fn descriptor(&mut self, value: Value, lane: usize) -> Descriptor {
        let variable = &self.program.shader.variables[self.function.fields::<Binding>(value).variable as usize];
        let index = self.register(value, 0).get(lane);
        let bound = self.launch.bindings.get(&(variable.set, variable.binding));
        let element = bound.and_then(|elements| elements.get(index.bits as usize)).copied();
        if index.poison || index.nan || element.is_none() || variable.count != 0 && index.bits >= variable.count.into()
        {
            self.doubt("a descriptor is not bound, or its index is out of bounds or undefined");
        }
        element.unwrap_or_default()
    }

    pub(super) fn describe_buffer(&mut self, value: Value) {
        for lane in lanes_of(self.wave.active) {
            let buffer = self.descriptor(self.function.operand(value, 0), lane).buffer;
            let answer = if self.function.op(value) == Op::Address { buffer.address } else { buffer.size.into() };
            self.register_mut(value, 0).set(lane, Lane::exact(answer));
        }
    }

    fn region(&mut self, base: Value, space: Space, lane: usize) -> Region<'a> {
        let memory = |start, size| Region { start, size, table: None };
        let table = |bytes: &'a [u8]| Region { start: 0, size: bytes.len() as u64, table: Some(bytes) };
        let index = self.function.immediate(base) as usize;
        match space {
            Space::Push => table(&self.launch.push_constants),
            Space::Constant => table(&self.program.shader.variables[index].data),
            Space::Shared => {
                memory(self.program.offsets[index].into(), self.program.shader.variables[index].size.into())
            }
            Space::Payload => memory(
                self.program.payload(self.launch, &self.wave.start),
                self.program.shader.variables[index].size.into(),
            ),
            Space::Stack => {
                let variable = &self.program.shader.variables[index];
                memory(self.rays().place(variable.binding, self.wave.start.first + lane), variable.size.into())
            }
            Space::Global => memory(self.register(base, 0).bits(lane), u64::MAX),
            _ => {
                let buffer = self.descriptor(base, lane).buffer;
                memory(buffer.address, buffer.size.into())
            }
        }
    }

    pub(super) fn access(&mut self, value: Value) {
        let function = self.function;
        let (op, access, operands): (_, Access, _) =
            (function.op(value), function.fields(value), function.operands(value));
        let ty = function.ty(if op == Op::Store { operands[2] } else { value });
        let bytes = u64::from(ty.lane_bytes());
        let size = 8 * ty.lane_bytes() as u8;
        let writes = op != Op::Load;
        let lanes = self.wave.active & if writes { self.wave.live } else { !0 };
        let base = self.register(operands[0], 0);
        let place = self.register(operands[1], 0);
        let unknown = base.inexact() | place.inexact();
        // Nothing can race with such a load, so one lane makes it for all.
        let is_broadcast = access.read_only && !writes && base.is_uniform() && place.is_uniform();
        if unknown & lanes != 0 {
            self.doubt("an address depends on an undefined value");
        }
        if op == Op::Atomic {
            self.register_mut(value, 0).poison = !0;
        }
        self.wave.unreleased[usize::from(access.space != Space::Shared)] |= writes && lanes != 0;
        let mut known: Option<(u64, Region)> = None;
        for lane in lanes_of(if is_broadcast { lanes & lanes.wrapping_neg() } else { lanes }) {
            let base = self.register(operands[0], 0).bits(lane);
            let region = match known {
                Some((same, region)) if same == base && access.space != Space::Stack => region,
                _ => known.insert((base, self.region(operands[0], access.space, lane))).1,
            };
            let sum = self.register(operands[1], 0).bits(lane) + u64::from(access.offset);
            let start = if access.wraps { sum & u64::from(u32::MAX) } else { sum };
            let pointer = if access.space == Space::Global { region.start } else { 0 };
            if pointer.wrapping_add(start) % (1 << access.align_log2) != 0 {
                self.doubt("an access is misaligned");
            }
            for component in 0..usize::from(ty.lanes) {
                let offset = start + component as u64 * bytes;
                let at = region.start.wrapping_add(offset);
                let is_mapped = || self.outcome.memory.global.bytes(at).len() as u64 >= bytes;
                if offset + bytes > region.size || access.space == Space::Global && !is_mapped() {
                    if op == Op::Load {
                        self.outcome.doubts.read_outside = true;
                        self.register_mut(value, component).set(lane, Lane::POISON);
                    } else {
                        self.doubt("a store is out of bounds");
                    }
                    continue;
                }
                let operand = |index: usize| self.register(operands[index], component).get(lane);
                let mut result = match (op, region.table) {
                    (_, Some(table)) => Lane::exact(read_word(&table[at as usize..][..bytes as usize])),
                    (Op::Load, _) => self.read(access.space, at, size, lane, true),
                    (Op::Store, _) => {
                        self.write(access.space, at, size, lane, operand(2), false);
                        continue;
                    }
                    _ => {
                        let data = operand(2);
                        let expected = operand(operands.len() - 1);
                        let old = self.read(access.space, at, size, lane, false);
                        self.write(
                            access.space,
                            at,
                            size,
                            lane,
                            update(access.atomic, size, old, data, expected),
                            true,
                        );
                        old
                    }
                };
                if ty.bits == 1 {
                    result.bits = (result.bits != 0).into();
                }
                if op != Op::Store {
                    self.register_mut(value, component).set(lane, result);
                }
            }
        }
        for component in (0..usize::from(ty.lanes)).filter(|_| is_broadcast) {
            let register = self.register_mut(value, component);
            register.set_all(register.get(lanes.trailing_zeros() as usize));
        }
    }

    fn accessor(&self, lane: usize) -> u32 {
        (self.wave.start.first + if self.program.has_subgroup_barriers { 0 } else { lane }) as u32
    }

    /// Without `is_access` it only looks, which cannot race.
    pub(super) fn read(&mut self, space: Space, at: u64, size: u8, lane: usize, is_access: bool) -> Lane {
        let bytes = usize::from(size / 8);
        let accessor = self.accessor(lane);
        let memory = &mut self.outcome.memory;
        let doubts = &self.outcome.doubts.bytes;
        let memory = if space == Space::Shared { &mut memory.shared } else { &mut memory.global };
        let bits = match is_access {
            true => memory.load(at, bytes, accessor),
            false => memory.bytes(at).get(..bytes).map_or(0, read_word),
        };
        match space {
            Space::Shared => Lane::loaded(bits, size, self.shared[at as usize..][..bytes].iter().copied()),
            _ if doubts.is_empty() => Lane::exact(bits),
            _ => {
                Lane::loaded(bits, size, (at..at + bytes as u64).map(|at| doubts.get(&at).copied().unwrap_or_default()))
            }
        }
    }

    pub(super) fn write(&mut self, space: Space, at: u64, size: u8, lane: usize, data: Lane, is_atomic: bool) {
        let certainty = self.written(data, lane).certainty(size);
        let bytes = usize::from(size / 8);
        let accessor = self.accessor(lane);
        let memory = &mut self.outcome.memory;
        let doubts = &mut self.outcome.doubts.bytes;
        let memory = if space == Space::Shared { &mut memory.shared } else { &mut memory.global };
        if is_atomic {
            memory.atomic(at, bytes, accessor, |_| data.bits);
        } else {
            memory.store(at, bytes, accessor, data.bits);
        }
        let addresses = at..at + bytes as u64;
        match (space, certainty) {
            (Space::Shared, _) => self.shared[at as usize..][..bytes].fill(certainty),
            (_, Certainty::Exact) if doubts.is_empty() => {}
            (_, Certainty::Exact) => addresses.for_each(|at| _ = doubts.remove(&at)),
            _ => doubts.extend(addresses.map(|at| (at, certainty))),
        }
    }
}
