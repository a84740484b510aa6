//! The builder, with the steps that all wrappers are made of.

use std::ops::{Deref, DerefMut};

use crate::back::amd::abi::{Abi, Argument};
use crate::back::amd::isa::{Machine, message};
use crate::back::amd::rings::{Ring, corner_bits};
use crate::ir::{
    Access, Barrier, Builder, Builtin, Hint, Op, Packed, Passed, Scope, Space, SystemValue, Type, Value, Values,
};

pub struct Writer<'a> {
    pub builder: &'a mut Builder,
    pub abi: &'a mut Abi,
    pub machine: Machine,
}

impl Deref for Writer<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

/// A byte in LDS or in a ring.
#[derive(Clone, Copy)]
pub struct Address {
    /// `None` for LDS.
    pub ring: Option<Value>,
    pub place: Value,
    pub offset: u32,
}

impl Address {
    pub fn lds(place: Value, offset: u32) -> Self {
        Self { ring: None, place, offset }
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// Arithmetic. No rule runs, so these leave out what adds zero or multiplies by one.
impl Writer<'_> {
    fn constant_of(&self, value: Value) -> Option<u32> {
        self.function().constant(value).map(|bits| bits as u32)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        match (self.constant_of(a), self.constant_of(b)) {
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ => self.op(Op::Iadd, &[a, b]),
        }
    }

    pub fn add_constant(&mut self, value: Value, constant: u32) -> Value {
        let constant = self.u32(constant);
        self.add(value, constant)
    }

    fn multiply(&mut self, op: Op, a: Value, b: Value) -> Value {
        match (self.constant_of(a), self.constant_of(b)) {
            (Some(_), None) => self.multiply(op, b, a),
            (_, Some(0)) => b,
            (_, Some(1)) => a,
            (_, Some(factor)) if factor.is_power_of_two() => self.op_constant(Op::Ishl, a, factor.ilog2().into()),
            _ => self.op(op, &[a, b]),
        }
    }

    /// The product of two numbers that all lanes agree on.
    pub fn product(&mut self, a: Value, b: Value) -> Value {
        self.multiply(Op::Imul, a, b)
    }

    pub fn times(&mut self, value: Value, factor: u32) -> Value {
        let factor = self.u32(factor);
        self.product(value, factor)
    }

    /// `index * stride + start` in each lane, for factors of up to 24 bits.
    pub fn step(&mut self, start: Value, index: Value, stride: Value) -> Value {
        let distance = self.multiply(Op::Umul24, index, stride);
        self.add(start, distance)
    }

    pub fn step_by(&mut self, start: Value, index: Value, stride: u32) -> Value {
        let stride = self.u32(stride);
        self.step(start, index, stride)
    }

    /// The quotient and the remainder of two numbers of up to 1,024.
    pub fn divide(&mut self, dividend: Value, divisor: u32) -> [Value; 2] {
        const PRECISION: u32 = 20;
        if divisor == 1 {
            return [dividend, self.u32(0)];
        } else if divisor.is_power_of_two() {
            let quotient = self.op_constant(Op::Ushr, dividend, divisor.ilog2().into());
            return [quotient, self.op_constant(Op::Iand, dividend, (divisor - 1).into())];
        }
        let scaled = self.op_constant(Op::Umul24, dividend, (1u32 << PRECISION).div_ceil(divisor).into());
        let quotient = self.op_constant(Op::Ushr, scaled, PRECISION.into());
        let whole = self.op_constant(Op::Umul24, quotient, divisor.into());
        [quotient, self.op(Op::Isub, &[dividend, whole])]
    }

    pub fn bits(&mut self, value: Value, [first, width]: [u32; 2]) -> Value {
        match first {
            0 => self.op_constant(Op::Iand, value, (1 << width) - 1),
            _ if first + width == 32 => self.op_constant(Op::Ushr, value, first.into()),
            _ => {
                let counts = [self.u32(first), self.u32(width)];
                self.op(Op::Ubfe, &[value, counts[0], counts[1]])
            }
        }
    }

    pub fn read_first(&mut self, value: Value) -> Value {
        self.emit(Op::ReadFirst, Type::B32, &[value], 0)
    }
}

/// Arguments and lanes.
impl Writer<'_> {
    pub fn argument(&mut self, argument: Argument) -> Value {
        let passed = &mut self.abi.passed;
        let index = passed.iter().position(|&other| other == argument).unwrap_or_else(|| {
            passed.push(argument);
            passed.len() - 1
        });
        self.emit(Op::Argument, Type::B32, &[], Passed { index: index as u8, varies: argument.is_vector() }.pack())
    }

    pub fn field(&mut self, argument: Argument, bits: [u32; 2]) -> Value {
        let whole = self.argument(argument);
        self.bits(whole, bits)
    }

    pub fn builtin(&mut self, name: Builtin, component: u8) -> Value {
        self.emit(Op::Builtin, Type::B32, &[], SystemValue { name, component }.pack())
    }

    pub fn wave_size(&self) -> u32 {
        self.machine.wave_size.into()
    }

    /// The index of an NGG wave in its group.
    pub fn wave_index(&mut self) -> Value {
        self.field(Argument::Counts, [24, 4])
    }

    /// The index in the group of the wave's first lane.
    pub fn first_index(&mut self) -> Value {
        let wave = self.wave_index();
        self.times(wave, self.wave_size())
    }

    pub fn first_lanes(&mut self, count: Value) -> Value {
        self.emit(Op::FirstLanes, Type::BOOL, &[count], 0)
    }

    /// How many of the first `total` lanes of a group are in a wave that starts at `first`.
    pub fn lanes_in_wave(&mut self, total: Value, first: Value) -> Value {
        if self.constant_of(first) == Some(0) {
            return total;
        }
        let rest = self.op(Op::Isub, &[total, first]);
        let rest = self.op_constant(Op::Imax, rest, 0);
        let size = self.wave_size();
        self.op_constant(Op::Imin, rest, size.into())
    }

    /// Starts the second half of a merged stage, once the first has stored all that it has for it.
    pub fn begin_second_half(&mut self) {
        self.barrier(Scope::Workgroup);
        let count = self.field(Argument::Counts, [8, 8]);
        let is_active = self.first_lanes(count);
        self.begin_if(is_active, Hint::None);
    }

    pub fn only_if(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        if self.constant_of(condition) == Some(1) {
            return emit(self);
        }
        self.begin_if(condition, Hint::None);
        emit(self);
        self.end(&[]);
    }

    pub fn in_first_lane(&mut self, emit: impl FnOnce(&mut Self)) {
        let one = self.u32(1);
        let is_first = self.first_lanes(one);
        self.only_if(is_first, emit);
    }
}

/// Memory and messages.
impl Writer<'_> {
    /// Orders the accesses to LDS.
    pub fn barrier(&mut self, scope: Scope) {
        let barrier = Barrier { execution: scope, memory: scope, shared: true, ..Barrier::default() };
        self.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
    }

    /// Waits for the stores to rings and buffers.
    pub fn release(&mut self, execution: Scope) {
        let barrier =
            Barrier { execution, memory: Scope::Device, buffers: true, only_releases: true, ..Barrier::default() };
        self.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
    }

    /// The dwords of a ring's descriptor, moved on by `offset` bytes. `table` makes the argument for its address.
    pub fn descriptor(&mut self, table: fn(u8) -> Argument, ring: Ring, offset: Value) -> Values {
        let halves = [0, 1].map(|half| self.argument(table(half)));
        let operands = [self.op(Op::Pack, &halves), self.u32(0)];
        let access =
            Access { offset: ring.offset(), space: Space::Global, align_log2: 4, read_only: true, ..Access::default() };
        let loaded = self.emit(Op::Load, Type::new(32, 4), &operands, access.pack());
        let mut dwords = self.lanes(loaded);
        if self.constant_of(offset) != Some(0) {
            let terms = [self.op(Op::Pack, &dwords[..2]), self.convert(Op::U2u, 64, offset)];
            let sum = self.op(Op::Iadd, &terms);
            dwords[0] = self.convert(Op::U2u, 32, sum);
            dwords[1] = self.op(Op::HighHalf, &[sum]);
        }
        dwords
    }

    pub fn ring_from(&mut self, descriptor: &[Value]) -> Value {
        let dwords = self.vector(descriptor);
        self.emit(Op::Ring, Type::B32, &[dwords], 0)
    }

    pub fn ring(&mut self, table: fn(u8) -> Argument, ring: Ring, offset: Value) -> Value {
        let descriptor = self.descriptor(table, ring, offset);
        self.ring_from(&descriptor)
    }

    fn access(&mut self, address: Address, ty: Type) -> ([Value; 2], Access) {
        let base = address.ring.unwrap_or_else(|| self.u32(0));
        let space = if address.ring.is_some() { Space::Ring } else { Space::Shared };
        let align_log2 = ty.lane_bytes().ilog2() as u8;
        (
            [base, address.place],
            Access { offset: address.offset, space, align_log2, coherent: space == Space::Ring, ..Access::default() },
        )
    }

    /// No ring is written by the stage that reads it this way.
    pub fn load(&mut self, ty: Type, address: Address) -> Value {
        let (operands, access) = self.access(address, ty);
        self.emit(Op::Load, ty, &operands, Access { read_only: address.ring.is_some(), ..access }.pack())
    }

    pub fn store(&mut self, address: Address, data: Value) {
        self.store_for(false, address, data);
    }

    pub fn store_for(&mut self, for_hardware: bool, address: Address, data: Value) {
        let ([base, place], access) = self.access(address, self.ty(data));
        self.emit(Op::Store, Type::VOID, &[base, place, data], Access { for_hardware, ..access }.pack());
    }

    /// The low `bits` of a dword.
    pub fn store_narrow(&mut self, bits: u8, address: Address, data: Value) {
        let data = self.convert(Op::U2u, bits, data);
        self.store(address, data);
    }

    pub fn load_narrow(&mut self, bits: u8, address: Address) -> Value {
        let loaded = self.load(Type::scalar(bits), address);
        self.convert(Op::U2u, 32, loaded)
    }

    pub fn message(&mut self, id: i32, data: Value) {
        self.emit(Op::Message, Type::VOID, &[data], id as u64);
    }

    /// Asks for room for a group's vertices and primitives, and has each wave export its share of them.
    ///
    /// `first` is the index of the wave's first lane, and `word` is each lane's primitive.
    pub fn export(&mut self, [vertices, primitives]: [Value; 2], first: Value, word: Value) {
        let is_first_wave = self.op_constant(Op::Ieq, first, 0);
        self.only_if(is_first_wave, |writer| {
            let shifted = writer.times(primitives, 1 << 12);
            let counts = writer.op(Op::Ior, &[shifted, vertices]);
            writer.message(message::ALLOCATE, counts);
        });
        let own = [vertices, primitives].map(|total| self.lanes_in_wave(total, first));
        self.emit(Op::Export, Type::VOID, &[own[0], own[1], word], 0);
    }

    /// The word that exports a primitive with these vertices.
    pub fn primitive_word(&mut self, corners: &[Value]) -> Value {
        let bits = corner_bits(self.machine.generation);
        (1..).zip(&corners[1..]).fold(corners[0], |word, (index, &corner)| {
            let shifted = self.times(corner, 1 << (bits * index));
            self.op(Op::Ior, &[word, shifted])
        })
    }
}
