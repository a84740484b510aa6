//! Loads, stores, atomics and barriers.

use super::{Args, Selector};
use crate::back::amd::abi::{Argument, UNPLACED};
use crate::back::amd::combine::Combine;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Format, Generation, Scratch, Traits};
use crate::back::amd::legalize::is_available;
use crate::back::amd::mir::{Arg, Bank, Fence, Inst, Kind, Notes};
use crate::back::amd::scratch;
use crate::back::amd::scratch::MAX_BUFFER_OFFSET;
use crate::back::amd::stage::group_invocations;
use crate::ir::{Access, AtomicOp, Barrier, Op, Scope, Space, Type, Value};
use crate::support::error::{Error, Result};

/// The bytes of private memory that one lane may have.
const MAX_SCRATCH: u32 = 1 << 17;
/// The last dword of a descriptor for plain dwords, before gfx1010.
const RAW_BUFFER: u32 = 0x2_7fac;
const MAX_LDS_OFFSET: u32 = 65535;

/// The kinds of instruction that reach memory, in the order of the rows below.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Buffer,
    Global,
    Lds,
    Scratch,
}

impl Unit {
    fn of(space: Space) -> Unit {
        match space {
            Space::Uniform | Space::Storage | Space::Payload | Space::Ring => Unit::Buffer,
            Space::Shared => Unit::Lds,
            Space::Private | Space::Stack => Unit::Scratch,
            _ => Unit::Global,
        }
    }

    /// The generation's form of an opcode from the tables below, if it has one.
    fn native(self, opcode: Opcode, generation: Generation) -> Option<Opcode> {
        let opcode = if self == Unit::Global { opcode.in_format(generation.limits().global)? } else { opcode };
        is_available(opcode, generation).then_some(opcode)
    }
}

/// Whether one instruction does an atomic.
pub fn has_atomic(access: Access, bits: u8, generation: Generation) -> bool {
    atomic_opcode(access.atomic, Unit::of(access.space), bits, true, generation).is_some()
}

/// For a byte, a word and one to four dwords.
const LOADS: [[Opcode; 6]; 4] = [
    [
        buffer_load_ubyte,
        buffer_load_ushort,
        buffer_load_dword,
        buffer_load_dwordx2,
        buffer_load_dwordx3,
        buffer_load_dwordx4,
    ],
    [
        global_load_ubyte,
        global_load_ushort,
        global_load_dword,
        global_load_dwordx2,
        global_load_dwordx3,
        global_load_dwordx4,
    ],
    [ds_read_u8, ds_read_u16, ds_read_b32, ds_read_b64, ds_read_b96, ds_read_b128],
    [
        scratch_load_ubyte,
        scratch_load_ushort,
        scratch_load_dword,
        scratch_load_dwordx2,
        scratch_load_dwordx3,
        scratch_load_dwordx4,
    ],
];
const STORES: [[Opcode; 6]; 4] = [
    [
        buffer_store_byte,
        buffer_store_short,
        buffer_store_dword,
        buffer_store_dwordx2,
        buffer_store_dwordx3,
        buffer_store_dwordx4,
    ],
    [
        global_store_byte,
        global_store_short,
        global_store_dword,
        global_store_dwordx2,
        global_store_dwordx3,
        global_store_dwordx4,
    ],
    [ds_write_b8, ds_write_b16, ds_write_b32, ds_write_b64, ds_write_b96, ds_write_b128],
    [
        scratch_store_byte,
        scratch_store_short,
        scratch_store_dword,
        scratch_store_dwordx2,
        scratch_store_dwordx3,
        scratch_store_dwordx4,
    ],
];

pub fn buffer_load(dwords: u8) -> Opcode {
    LOADS[Unit::Buffer as usize][usize::from(dwords) + 1]
}

/// The instruction for an atomic of 32 or 64 bits.
pub fn atomic_opcode(op: AtomicOp, unit: Unit, bits: u8, returns: bool, generation: Generation) -> Option<Opcode> {
    #[rustfmt::skip]
    let row = match op {
        AtomicOp::Add => [buffer_atomic_add, buffer_atomic_add_x2, global_atomic_add, global_atomic_add_x2, ds_add_rtn_u32, ds_add_rtn_u64, ds_add_u32, ds_add_u64],
        AtomicOp::Imin => [buffer_atomic_smin, buffer_atomic_smin_x2, global_atomic_smin, global_atomic_smin_x2, ds_min_rtn_i32, ds_min_rtn_i64, ds_min_i32, ds_min_i64],
        AtomicOp::Imax => [buffer_atomic_smax, buffer_atomic_smax_x2, global_atomic_smax, global_atomic_smax_x2, ds_max_rtn_i32, ds_max_rtn_i64, ds_max_i32, ds_max_i64],
        AtomicOp::Umin => [buffer_atomic_umin, buffer_atomic_umin_x2, global_atomic_umin, global_atomic_umin_x2, ds_min_rtn_u32, ds_min_rtn_u64, ds_min_u32, ds_min_u64],
        AtomicOp::Umax => [buffer_atomic_umax, buffer_atomic_umax_x2, global_atomic_umax, global_atomic_umax_x2, ds_max_rtn_u32, ds_max_rtn_u64, ds_max_u32, ds_max_u64],
        AtomicOp::And => [buffer_atomic_and, buffer_atomic_and_x2, global_atomic_and, global_atomic_and_x2, ds_and_rtn_b32, ds_and_rtn_b64, ds_and_b32, ds_and_b64],
        AtomicOp::Or => [buffer_atomic_or, buffer_atomic_or_x2, global_atomic_or, global_atomic_or_x2, ds_or_rtn_b32, ds_or_rtn_b64, ds_or_b32, ds_or_b64],
        AtomicOp::Xor => [buffer_atomic_xor, buffer_atomic_xor_x2, global_atomic_xor, global_atomic_xor_x2, ds_xor_rtn_b32, ds_xor_rtn_b64, ds_xor_b32, ds_xor_b64],
        AtomicOp::Exchange => [buffer_atomic_swap, buffer_atomic_swap_x2, global_atomic_swap, global_atomic_swap_x2, ds_wrxchg_rtn_b32, ds_wrxchg_rtn_b64, ds_wrxchg_rtn_b32, ds_wrxchg_rtn_b64],
        AtomicOp::CompareExchange => [buffer_atomic_cmpswap, buffer_atomic_cmpswap_x2, global_atomic_cmpswap, global_atomic_cmpswap_x2, ds_cmpst_rtn_b32, ds_cmpst_rtn_b64, ds_cmpst_b32, ds_cmpst_b64],
        AtomicOp::Fmin => [buffer_atomic_fmin, buffer_atomic_fmin_x2, global_atomic_fmin, global_atomic_fmin_x2, ds_min_rtn_f32, ds_min_rtn_f64, ds_min_f32, ds_min_f64],
        AtomicOp::Fmax => [buffer_atomic_fmax, buffer_atomic_fmax_x2, global_atomic_fmax, global_atomic_fmax_x2, ds_max_rtn_f32, ds_max_rtn_f64, ds_max_f32, ds_max_f64],
        AtomicOp::Fadd => return unit.native(if returns { ds_add_rtn_f32 } else { ds_add_f32 }, generation).filter(|_| unit == Unit::Lds && bits == 32),
    };
    let column = 2 * (unit as usize + usize::from(unit == Unit::Lds && !returns)) + usize::from(bits == 64);
    (bits >= 32 && unit != Unit::Scratch).then(|| unit.native(row[column], generation))?
}

/// Where a vector memory instruction goes.
#[derive(Clone, Copy)]
struct Address {
    unit: Unit,
    vector: Arg,
    /// A buffer's `soffset`, or the `saddr` of the others.
    scalar: Arg,
    offset: u32,
    /// The descriptor of a global access that is made by a buffer instruction.
    descriptor: Arg,
}

impl Selector<'_> {
    /// The offset of a variable that has no descriptor, which is placed when it is first used.
    fn variable_offset(&mut self, base: Value) -> Result<u32> {
        let index = self.function.immediate(base) as usize;
        let variable = &self.shader.variables[index];
        if self.abi.offsets[index] == UNPLACED {
            let mut data_size = self.program.data.len() as u32;
            let (used, limit, name) = match variable.space {
                Space::Shared => (&mut self.program.counts.lds, self.machine.generation.limits().lds_size, "shared"),
                Space::Private => (&mut self.program.counts.scratch, MAX_SCRATCH, "private"),
                Space::Constant => (&mut data_size, u32::MAX, "constant"),
                _ => return Ok(0),
            };
            let offset = used.next_multiple_of(16);
            *used = offset.saturating_add(variable.size);
            if *used > limit {
                return Err(Error::limit(format!("the shader needs more than {limit} bytes of {name} memory")));
            }
            if variable.space == Space::Constant {
                self.program.data.resize(offset as usize, 0);
                self.program.data.extend(&variable.data);
                self.program.data.resize(self.program.data.len().next_multiple_of(4), 0);
            }
            self.abi.offsets[index] = offset;
        }
        Ok(self.abi.offsets[index])
    }

    /// The place and offset of an access. `can_wrap` says whether the instruction adds them modulo 2^32.
    fn place(&mut self, value: Value, extra_offset: u32, max_offset: u32, can_wrap: bool) -> Result<(Arg, u32)> {
        let (access, operands): (Access, _) = (self.function.fields(value), self.function.operands(value));
        let start = if self.function.op(operands[0]) == Op::Variable { self.variable_offset(operands[0])? } else { 0 };
        let place = self.get(operands[1]);
        let max_offset = if access.wraps && !can_wrap && !matches!(place, Arg::Constant(_)) { 0 } else { max_offset };
        let offset = start.wrapping_add(access.offset).wrapping_add(extra_offset);
        let folds = offset != 0 && max_offset != 0 && self.program.combines.fire(Combine::amd_offset);
        Ok(self.fit_offset(place, offset, if folds { max_offset } else { 0 }))
    }

    /// The dwords of the 64-bit address that an access in the push, constant or global space starts from.
    fn base_address(&mut self, value: Value) -> Args {
        let pointer = match self.function.fields::<Access>(value).space {
            Space::Global => return self.dwords(self.function.operand(value, 0)),
            Space::Push => self.pointer(Argument::PushConstants),
            _ => {
                let pointer = self.program.group(Bank::Scalar, 2);
                self.push(Inst::pseudo(Kind::DataAddress, pointer, Arg::None)).results[0]
            }
        };
        Args::from_slice(&[pointer.slice(0, 1), pointer.slice(1, 1)])
    }

    fn address(&mut self, value: Value, extra_offset: u32) -> Result<Address> {
        let access: Access = self.function.fields(value);
        let unit = Unit::of(access.space);
        let limits = self.limits();
        let is_vector = self.get(self.function.operand(value, 1)).is_vector();
        let (max_offset, can_wrap) = match unit {
            Unit::Buffer => (MAX_BUFFER_OFFSET, is_vector),
            Unit::Lds => (MAX_LDS_OFFSET, limits.lds_negative_base),
            Unit::Scratch => (scratch::max_offset(self.machine.generation), false),
            Unit::Global if limits.global == Format::Mubuf => (MAX_BUFFER_OFFSET, false),
            Unit::Global => (*limits.global_offset.end() as u32, false),
        };
        let (place, offset) = self.place(value, extra_offset, max_offset, can_wrap)?;
        if unit == Unit::Global {
            return Ok(self.global_address(value, place, offset));
        }
        let (vector, scalar) = match unit {
            Unit::Buffer if place.is_vector() => (place, Arg::ZERO),
            Unit::Buffer if place == Arg::ZERO => (Arg::None, place),
            // A ring may interleave its lanes, which a scalar offset would miss.
            Unit::Buffer if !limits.checks_scalar_offset || access.space == Space::Ring => {
                (self.run(Bank::Vector, &[place]), Arg::ZERO)
            }
            Unit::Scratch if place == Arg::ZERO => (Arg::None, Arg::None),
            Unit::Scratch if limits.scratch == Scratch::Buffer => (self.run(Bank::Vector, &[place]), Arg::None),
            Unit::Buffer | Unit::Scratch if !place.is_vector() => (Arg::None, self.run(Bank::Scalar, &[place])),
            _ => (self.run(Bank::Vector, &[place]), Arg::None),
        };
        Ok(Address { unit, vector, scalar, offset, descriptor: Arg::None })
    }

    fn global_address(&mut self, value: Value, place: Arg, offset: u32) -> Address {
        let base = self.base_address(value);
        let format = self.limits().global;
        let is_scalar = !base.iter().any(|dword| dword.is_vector());
        let (vector, scalar_base) = if is_scalar && format != Format::Flat {
            (self.run(Bank::Vector, &[place]), Some(&base[..]))
        } else if place == Arg::ZERO {
            (self.run(Bank::Vector, &base), None)
        } else {
            let bank = if is_scalar && !place.is_vector() { Bank::Scalar } else { Bank::Vector };
            let sum = self.integer_64(bank, Op::Iadd, &base, &[place, Arg::ZERO]);
            (self.run(Bank::Vector, &sum), None)
        };
        let (scalar, descriptor) = if format == Format::Mubuf {
            let base = scalar_base.unwrap_or(&[Arg::ZERO; 2]);
            (Arg::ZERO, self.copy_of(Bank::Scalar, &[base[0], base[1], Arg::ONES, Arg::Constant(RAW_BUFFER)]))
        } else {
            (scalar_base.map_or(Arg::None, |base| self.run(Bank::Scalar, base)), Arg::None)
        };
        Address { unit: Unit::Global, vector, scalar, offset, descriptor }
    }

    /// The flags that say which caches an access must pass. One that is coherent is seen by other workgroups, or sees them.
    pub(super) fn cache_flags(&self, opcode: Opcode, is_coherent: bool) -> Flags {
        let limits = self.limits();
        let mut flags = Flags::empty();
        if limits.has_scopes {
            flags.set(Flags::DEVICE_SCOPE, is_coherent || opcode.atomic().is_some() && opcode.format() != Format::Ds);
        } else if opcode.is(Traits::STORE) && opcode.format() != Format::Scratch {
            let is_at_risk = limits.narrow_store_glc && opcode.is_narrow_store();
            flags.set(Flags::GLC, is_coherent && limits.coherent_store_glc || is_at_risk);
        } else if is_coherent && !opcode.writes_memory() {
            flags = if limits.coherent_dlc { Flags::GLC | Flags::DLC } else { Flags::GLC };
        }
        flags
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        self.push(Inst { immediate: fence.bits(), ..Inst::pseudo(Kind::Fence, Arg::None, Arg::None) });
    }

    /// Emits a load, a store or an atomic. `data` is what a store or an atomic takes.
    fn access(&mut self, value: Value, opcode: Opcode, result: Arg, address: Address, data: &[Arg]) {
        let Address { unit, vector, scalar, offset, descriptor } = address;
        let is_buffer = opcode.format() == Format::Mubuf;
        let is_coherent = self.function.fields::<Access>(value).coherent && matches!(unit, Unit::Buffer | Unit::Global);
        let emit = |selector: &mut Self, descriptors: &[Arg]| {
            let descriptor = descriptors.first().copied().unwrap_or(descriptor);
            let sources: Args = match unit {
                _ if is_buffer => data.iter().copied().chain([vector, descriptor, scalar]).collect(),
                Unit::Lds => [vector].into_iter().chain(data.iter().copied()).collect(),
                _ => [vector].into_iter().chain(data.iter().copied()).chain([scalar]).collect(),
            };
            let mut inst = Inst { immediate: offset as i32, ..Inst::new(opcode, result, &sources) };
            inst.notes.set(Notes::READ_ONLY, selector.function.fields::<Access>(value).read_only);
            inst.flags.set(Flags::OFFEN, is_buffer && matches!(vector, Arg::Temp(_, 1)));
            inst.flags.set(Flags::ADDR64, is_buffer && matches!(vector, Arg::Temp(_, 2)));
            inst.flags |= selector.cache_flags(opcode, is_coherent);
            if selector.limits().has_scopes && selector.function.fields::<Access>(value).for_hardware {
                // Both bits together name the whole system.
                inst.flags |= Flags::DLC;
            }
            if data.is_empty() || unit == Unit::Scratch {
                selector.push(inst);
            } else {
                selector.exactly(|selector| _ = selector.push(inst));
            }
        };
        let base = &self.function.operands(value)[..usize::from(unit == Unit::Buffer)];
        self.with_descriptors(base, emit);
    }

    /// The next instruction of an access that has `dwords` to go, `done` dwords in, and the dwords that it moves.
    fn piece(&self, value: Value, ty: Type, unit: Unit, done: u8) -> (Opcode, u8) {
        let is_load = self.function.op(value) == Op::Load;
        let row = if is_load { LOADS[unit as usize] } else { STORES[unit as usize] };
        let generation = self.machine.generation;
        let plain = |column: u8| {
            if unit == Unit::Scratch {
                Some(row[usize::from(column)])
            } else {
                unit.native(row[usize::from(column)], generation)
            }
        };
        let narrow = |column, dwords| (plain(column).expect("every generation moves up to two dwords"), dwords);
        if ty.bits < 32 {
            return narrow(ty.bits / 16, 1);
        }
        let align_log2 =
            self.function.fields::<Access>(value).align_log2.min((4 * u32::from(done)).trailing_zeros() as u8);
        match (unit, (ty.lanes - done).min(4), align_log2) {
            // LDS wants wide accesses aligned to their size, but can make two narrower ones at once.
            (Unit::Lds, 4, 3..) if align_log2 == 3 || plain(5).is_none() => {
                (if is_load { ds_read2_b64 } else { ds_write2_b64 }, 4)
            }
            (Unit::Lds, 2.., 2) => (if is_load { ds_read2_b32 } else { ds_write2_b32 }, 2),
            (Unit::Lds, 3, 3) => (row[3], 2),
            // The next dword in memory is another lane's.
            (Unit::Scratch, ..) if self.limits().scratch == Scratch::Buffer => narrow(2, 1),
            (_, dwords, _) => plain(dwords + 1).map_or_else(|| narrow(3, 2), |opcode| (opcode, dwords)),
        }
    }

    /// The address of a piece, with the two offsets that a paired LDS instruction takes.
    fn piece_address(&mut self, value: Value, ty: Type, done: u8) -> Result<(Opcode, u8, Address)> {
        let mut address = self.address(value, 4 * u32::from(done))?;
        let (opcode, dwords) = self.piece(value, ty, address.unit, done);
        if opcode.is(Traits::PAIRED) {
            let element = 2 * u32::from(dwords);
            // Rounding what is added lets neighbouring accesses share the sum.
            let added =
                if address.offset % element == 0 { address.offset & !(128 * element - 1) } else { address.offset };
            if added != 0 && (address.offset / element > 254 || address.offset % element != 0) {
                address.vector = self.op(v_add_nc_u32, &[Arg::Constant(added), address.vector]);
                address.offset -= added;
            }
            let first = address.offset / element;
            address.offset = first | (first + 1) << 8;
        }
        Ok((opcode, dwords, address))
    }

    pub(super) fn load(&mut self, value: Value) -> Result<()> {
        let ty = self.function.ty(value);
        if let Some(dwords) = self.inline_push_constants(value) {
            self.define(value, &dwords);
            return Ok(());
        }
        let mut dwords = Args::new();
        while dwords.len() < ty.lanes.into() {
            let done = dwords.len() as u8;
            let result = if self.bank(value) == Bank::Scalar {
                self.scalar_piece(value, ty.lanes - done, done)?
            } else {
                let (opcode, length, address) = self.piece_address(value, ty, done)?;
                let result = self.program.group(Bank::Vector, length);
                self.access(value, opcode, result, address, &[]);
                result
            };
            dwords.extend(result.temps().map(|temp| Arg::Temp(temp, 1)));
        }
        self.define(value, &dwords);
        Ok(())
    }

    fn scalar_piece(&mut self, value: Value, left: u8, done: u8) -> Result<Arg> {
        let (place, offset) = self.place(value, 4 * u32::from(done), u32::MAX, false)?;
        let base = self.function.operand(value, 0);
        // A buffer's bounds are checked, so reading past what is wanted is harmless there.
        let (base, length) = match self.function.op(base) {
            Op::Descriptor => (self.get(base), if (9..=12).contains(&left) { 8 } else { left.next_power_of_two() }),
            _ => {
                let address = self.base_address(value);
                (self.run(Bank::Scalar, &address), 1 << left.ilog2())
            }
        };
        Ok(self.scalar_load(base, place, offset, length))
    }

    pub(super) fn store(&mut self, value: Value) -> Result<()> {
        let data = self.function.operand(value, 2);
        let ty = self.function.ty(data);
        let dwords = self.dwords(data);
        let mut done = 0;
        while done < ty.lanes {
            let (opcode, length, address) = self.piece_address(value, ty, done)?;
            let parts = if opcode.is(Traits::PAIRED) { 2 } else { 1 };
            let piece = &dwords[done.into()..][..length.into()];
            let data: Args = piece.chunks(piece.len() / parts).map(|part| self.run(Bank::Vector, part)).collect();
            self.access(value, opcode, Arg::None, address, &data);
            done += length;
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, value: Value) -> Result<()> {
        let (access, operands): (Access, _) = (self.function.fields(value), self.function.operands(value));
        let address = self.address(value, 0)?;
        let width = self.width(value) as u8;
        let returns = self.is_result_used(value);
        let opcode =
            atomic_opcode(access.atomic, address.unit, self.function.ty(value).bits, returns, self.machine.generation);
        let opcode = opcode.ok_or_else(|| self.unsupported(value))?;
        let (data, result): (Args, _) = if address.unit == Unit::Lds {
            let data = operands[2..].iter().rev().map(|&operand| self.vgprs(operand)).collect();
            (data, (!opcode.results().is_empty()).then(|| self.program.group(Bank::Vector, width)))
        } else {
            let (data, tied) = self.atomic_data(&operands[2..], width, returns);
            let result = if opcode.format() == Format::Mubuf {
                tied
            } else {
                returns.then(|| self.program.group(Bank::Vector, width))
            };
            (Args::from_slice(&[data]), result)
        };
        self.access(value, opcode, result.unwrap_or(Arg::None), address, &data);
        self.define_run(value, result.unwrap_or(Arg::None));
        Ok(())
    }

    /// Whether an instruction that has an effect is also used for its value.
    pub(super) fn is_result_used(&self, value: Value) -> bool {
        self.liveness[value] > 1
    }

    /// The data of a buffer or image atomic, and the part of it that the old value replaces.
    pub(super) fn atomic_data(&mut self, operands: &[Value], width: u8, returns: bool) -> (Arg, Option<Arg>) {
        let dwords: Args = operands.iter().flat_map(|&operand| self.dwords(operand)).collect();
        let data = if returns { self.copy_of(Bank::Vector, &dwords) } else { self.run(Bank::Vector, &dwords) };
        (data, returns.then(|| data.slice(0, width)))
    }

    pub(super) fn barrier(&mut self, barrier: Barrier) {
        if barrier.interlocks {
            return;
        }
        let group = group_invocations(self.machine.generation, self.shader);
        let is_one_wave = self.shader.stage.has_workgroups() && group <= self.machine.wave_size.into();
        // One wave's accesses to LDS, and to the cache that it has to itself, are in order already.
        let is_shared = |scope| scope == Scope::Device || scope == Scope::Workgroup && !is_one_wave;
        let mut fence = Fence::empty();
        fence.set(Fence::LDS, barrier.shared && is_shared(barrier.memory.min(Scope::Workgroup)));
        fence.set(Fence::STORES, barrier.buffers && is_shared(barrier.memory));
        fence.set(Fence::LOADS, fence.contains(Fence::STORES) && !barrier.only_releases);
        self.fence(fence);
        if group > 1 && is_shared(barrier.execution.min(Scope::Workgroup)) {
            self.op(s_barrier, &[]);
        }
        if fence.contains(Fence::LOADS) && self.has(global_inv) {
            let scope = if barrier.memory == Scope::Device { Flags::DEVICE_SCOPE } else { Flags::DLC };
            self.set(Arg::None, global_inv, &[]).flags = scope;
        } else if fence.contains(Fence::LOADS) && !self.has(buffer_gl0_inv) {
            // The waves of a workgroup share their first-level cache.
            if barrier.memory == Scope::Device {
                self.op(buffer_wbinvl1, &[]);
            }
        } else if fence.contains(Fence::LOADS) {
            // The waves of a workgroup can be on two compute units, each with a first-level cache.
            if barrier.memory == Scope::Device {
                self.op(buffer_gl1_inv, &[]);
            }
            self.op(buffer_gl0_inv, &[]);
        }
    }
}
