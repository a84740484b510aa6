//! Instruction selection, for both widths.
//!
//! It walks the function once. A value is held in a general register, in a pair of them (64 bits on x86-32) or in a
//! vector register, and is moved to the other class wherever a user wants that. Compares, and loads with one user,
//! are *deferred*: their user emits them, or folds them in. Sums and shifts are emitted, and a user may still look
//! through them; the allocator drops those that nothing then reads.

mod atomic;
mod call;
mod catch;
mod compare;
mod control;
mod emit;
mod float;
mod fusion;
mod integer;
mod lanes;
mod memory;
mod pairs;
mod survey;
mod vector;

pub use fusion::{FUSION_NAMES, Fusions};

use super::abi::Layout;
use super::isa;
use super::mir::{Class, MachineProgram, Opcodes, Operand, Origin, Reg, Shape};
use super::{Cpu, Machine};
use crate::analysis::{Conditions, Labels, Uses};
use crate::ir::module::{Module, Signature, environment};
use crate::ir::{Code, Op, Properties, Type, Value};
use crate::support::error::{Error, Result};
use survey::{Note, Survey};

/// Turns each function's IR into machine instructions on virtual registers.
pub fn select(
    functions: crate::support::Functions<(
        Code,
        &Uses,
        &super::Context,
        &mut Fusions,
        &mut Opcodes,
        &mut MachineProgram,
        &mut super::encode::Encoder,
    )>,
    mut selection: bevy_ecs::system::Local<Selection>,
) -> Result<()> {
    for (code, liveness, context, fusions, opcodes, program, encoder) in functions {
        let super::Context { machine, layout, ref module, .. } = *context;
        encoder.reset(machine);
        selection.fusions = *fusions;
        selection.run(
            Source { machine, module, layout, signature: context.signature(), function: &code, liveness },
            opcodes,
            program,
        )?;
        *fusions = selection.fusions;
    }
    Ok(())
}

/// What a function is compiled in.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub machine: Machine,
    pub module: &'a Module,
    pub layout: Layout,
    pub signature: &'a Signature,
    pub function: &'a Code,
    pub liveness: &'a Uses,
}

/// The registers of a value. A constant may have both classes.
#[derive(Clone, Copy)]
struct Held {
    /// The low half, and of a pair the high half.
    general: [Reg; 2],
    vector: Reg,
}

impl Held {
    const NONE: Held = Held { general: [Reg::NONE; 2], vector: Reg::NONE };

    fn general(low: Reg) -> Held {
        Held::pair([low, Reg::NONE])
    }

    fn pair(general: [Reg; 2]) -> Held {
        Held { general, vector: Reg::NONE }
    }

    fn vector(vector: Reg) -> Held {
        Held { vector, ..Held::NONE }
    }

    fn registers(self) -> impl Iterator<Item = Reg> {
        [self.general[0], self.general[1], self.vector].into_iter().filter(|&register| register != Reg::NONE)
    }
}

/// One worker's buffers.
#[derive(Default)]
pub struct Selection {
    pub fusions: Fusions,
    notes: Vec<Note>,
    held: Vec<Held>,
    knowledge: Labels,
    conditions: Conditions,
    /// On x86-32, each access whose address the conditions around it bound, with that bound.
    bounded: Vec<(Value, u64)>,
    parameters: Vec<Held>,
    /// The results of the latest call.
    results: Vec<Held>,
    control: control::Nesting,
}

/// A selection under way.
struct Selector<'a> {
    state: &'a mut Selection,
    opcodes: &'a mut Opcodes,
    program: &'a mut MachineProgram,
    source: Source<'a>,
    machine: Machine,
    function: &'a Code,
    /// Whether the instructions to come can be reached. If not, they are dropped.
    is_reachable: bool,
    memory_base: Reg,
    /// The latest `if` that a call has made its own edge of.
    taken_by_call: Value,
}

impl Selection {
    pub fn run(&mut self, source: Source, opcodes: &mut Opcodes, program: &mut MachineProgram) -> Result<()> {
        let Source { machine, function, liveness, .. } = source;
        let survey = Survey { function, liveness, fusions: &self.fusions };
        survey.run(&mut self.notes, |value| call::result_kind(source, value).is_some_and(|kind| kind.is_float()));
        self.held.clear();
        self.held.resize(function.len(), Held::NONE);
        self.knowledge.reset(&environment());
        self.control.reset(function.len());
        self.bounded.clear();
        if !machine.is_64() {
            self.find_bounded_addresses(source);
        }
        opcodes.0.clear();
        program.clear();
        let memory_base = program.register(Class::General, Origin::MemoryBase);
        let mut selector = Selector {
            state: self,
            opcodes,
            program,
            source,
            machine,
            function,
            is_reachable: true,
            memory_base,
            taken_by_call: Value::NONE,
        };
        selector.receive_parameters();
        let mut value = Value(0);
        while value < function.end() {
            let op = function.op(value);
            if op.is(Properties::CONTROL) {
                value = selector.control(value)?;
                continue;
            }
            let is_emitted = op != Op::Phi && !op.is(Properties::FLOATING) && liveness.is_live(value);
            if is_emitted && !selector.state.notes[value.index()].is_deferred {
                selector.state.held[value.index()] = selector.instruction(value)?;
            }
            value = value.next();
        }
        if selector.is_reachable {
            selector.run_off_the_end();
        }
        Ok(())
    }
}

impl Selector<'_> {
    fn instruction(&mut self, value: Value) -> Result<Held> {
        let function = self.function;
        let op = self.function.op(value);
        let is_supported = |value: Value| matches!(function.ty(value), Type::BOOL | Type::B32 | Type::B64);
        let held = match op {
            Op::Parameter => Some(self.state.parameters[function.immediate(value) as u32 as usize]),
            Op::Call | Op::CallIndirect | Op::Service => Some(self.call(value)),
            Op::Result => Some(self.state.results[function.immediate(value) as usize]),
            Op::LinearLoad => Some(self.linear_load(value)),
            Op::LinearAtomic => Some(self.linear_atomic(value)),
            // The call has made it.
            Op::Thrown => Some(self.state.held[value.index()]),
            Op::Get => Some(self.get(value)),
            Op::Simd => Some(self.simd(value)),
            Op::Return
            | Op::TailCall
            | Op::TailCallIndirect
            | Op::Fence
            | Op::Trap
            | Op::Switch
            | Op::LinearStore
            | Op::Set
            | Op::Case
            | Op::Progress => {
                match op {
                    Op::Return => self.leave(value),
                    Op::TailCall | Op::TailCallIndirect => self.transfer_to_function(value, Shape::Return),
                    Op::Fence => self.fence(),
                    Op::Trap => self.trap(value),
                    Op::Switch => self.switch(value)?,
                    Op::LinearStore => self.linear_store(value),
                    Op::Set => self.set(value),
                    _ => {}
                }
                Some(Held::NONE)
            }
            _ if !op.is(Properties::ARITHMETIC) || !is_supported(value) => None,
            Op::Bcsel => Some(self.select(value)),
            _ if survey::is_compare(op) => Some(self.truth(value)),
            _ if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) => self.float(value),
            _ if self.is_pair(value) || self.is_pair(function.operand(value, 0)) => self.on_pairs(value),
            _ => self.integer(value).map(Held::general),
        };
        held.ok_or_else(|| Error::unsupported(format!("`{}` of {} bits, on x86", op.name(), function.ty(value).bits)))
    }

    #[inline]
    fn has(&self, cpu: Cpu) -> bool {
        self.machine.cpu >= cpu
    }

    #[inline]
    fn is_pair(&self, value: Value) -> bool {
        !self.machine.is_64() && self.function.ty(value) == Type::B64
    }

    #[inline]
    fn is_wide(&self, value: Value) -> bool {
        self.function.ty(value).bits == 64
    }

    #[inline]
    fn is_deferred(&self, value: Value) -> bool {
        self.state.notes[value.index()].is_deferred
    }

    /// The operand at `index`, or what it is an alias of.
    #[inline]
    fn operand(&self, value: Value, index: usize) -> Value {
        self.state.notes[self.function.operand(value, index).index()].alias
    }

    #[inline]
    fn two_operands(&self, value: Value) -> [Value; 2] {
        [self.operand(value, 0), self.operand(value, 1)]
    }

    /// The registers that a value has, once it has been emitted. A constant has none until it is asked for.
    #[inline]
    fn held(&mut self, value: Value) -> Held {
        if self.is_deferred(value) { self.emit_deferred(value) } else { self.state.held[value.index()] }
    }

    fn emit_deferred(&mut self, value: Value) -> Held {
        if self.function.op(value) == Op::LinearLoad { self.linear_load(value) } else { self.truth(value) }
    }

    /// A value in one general register, or the low half of a pair.
    #[inline]
    fn general(&mut self, value: Value) -> Reg {
        self.halves(value)[0]
    }

    #[inline]
    fn halves(&mut self, value: Value) -> [Reg; 2] {
        match self.held(value) {
            Held { general: [Reg::NONE, _], vector } => self.make_general(value, vector),
            held => held.general,
        }
    }

    fn make_general(&mut self, value: Value, vector: Reg) -> [Reg; 2] {
        if !self.function.op(value).is(Properties::FLOATING) {
            return self.vector_to_general(vector, self.function.ty(value).bits);
        }
        let bits = self.function.immediate(value);
        let halves = match self.is_pair(value) {
            true => [self.constant(bits & 0xffff_ffff), self.constant(bits >> 32)],
            false => [self.constant(bits), Reg::NONE],
        };
        self.state.held[value.index()].general = halves;
        halves
    }

    /// A value in the low lane of a vector register. The other lanes may hold anything.
    fn vector(&mut self, value: Value) -> Reg {
        match self.held(value) {
            Held { vector: Reg::NONE, .. } if self.function.op(value).is(Properties::FLOATING) => {
                self.state.held[value.index()].vector = self.program.pooled(self.function.immediate(value).into());
                self.state.held[value.index()].vector
            }
            Held { vector: Reg::NONE, general } => self.general_to_vector(general, self.function.ty(value).bits),
            held => held.vector,
        }
    }

    fn in_class(&mut self, value: Value, is_vector: bool) -> Held {
        if is_vector { Held::vector(self.vector(value)) } else { Held::pair(self.halves(value)) }
    }

    fn vector_to_general(&mut self, vector: Reg, bits: u8) -> [Reg; 2] {
        if bits < 64 || self.machine.is_64() {
            return [self.outward(isa::MOVD_FROM_VECTOR.wide(bits == 64), vector, 0), Reg::NONE];
        }
        let high = self.fresh_with(isa::PSHUFD, Class::Vector, vector, 1);
        [vector, high].map(|half| self.outward(isa::MOVD_FROM_VECTOR, half, 0))
    }

    fn general_to_vector(&mut self, general: [Reg; 2], bits: u8) -> Reg {
        if bits < 64 || self.machine.is_64() {
            return self.fresh(isa::MOVD_TO_VECTOR.wide(bits == 64), Class::Vector, general[0]);
        }
        let [low, high] = general.map(|half| self.fresh(isa::MOVD_TO_VECTOR, Class::Vector, half));
        self.tied(isa::PUNPCKL[2], low, high)
    }

    /// A value as the last operand of an instruction on its whole size, where a deferred load can be folded in.
    #[inline]
    fn foldable(&mut self, value: Value, class: Class) -> Operand {
        match class {
            _ if self.can_fold(value) => self.fold(value),
            Class::General => self.general(value).into(),
            Class::Vector => self.vector(value).into(),
        }
    }

    /// The operands of a binary op. If they commute, a constant or a load that can be folded comes second.
    #[inline]
    fn ordered_operands(&self, value: Value) -> [Value; 2] {
        let [a, b] = self.two_operands(value);
        let prefers_swap = self.function.op(a) == Op::Const || self.can_fold(a) && self.function.op(b) != Op::Const;
        if prefers_swap && self.function.op(value).is(Properties::COMMUTATIVE) { [b, a] } else { [a, b] }
    }
}
