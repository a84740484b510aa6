//! Random structured programs: their control flow and memory. `operations` and `resources` add to them.
//!
//! A program is well defined by construction: loops are bounded, indices are masked and no two invocations touch the
//! same bytes between barriers. What may be undefined, such as a shuffle from an inactive lane, is only ever output.

use fastrand::Rng;

use crate::ir::{
    Access, AtomicOp, Barrier, Binding, Builder, Builtin, Denormals, Flags, Function, Hint, Label, Op, Packed, Scope,
    Shader, Slot, Space, Stage, SystemValue, Type, Value, Variable,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int(u8),
    Float(u8),
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Self::Bool,
        Self::Int(8),
        Self::Int(16),
        Self::Int(32),
        Self::Int(64),
        Self::Float(16),
        Self::Float(32),
        Self::Float(64),
    ];

    pub fn ty(self) -> Type {
        Type::scalar(match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Float(bits) => bits,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Typed {
    pub value: Value,
    pub kind: Kind,
    /// It was made from uniform values alone, though maybe under divergent control flow.
    pub is_uniform: bool,
}

// The variables of every program. Each kind has its own input buffer after these, and then come the private arrays.
const RESULTS: u32 = 0;
const OWN: u32 = 1;
const COUNTERS: u32 = 2;
const SHARED: u32 = 3;
pub const TEXTURE: u32 = 4;
const INPUTS: u32 = 5;
const ARRAYS: u32 = INPUTS + Kind::ALL.len() as u32;
/// The results that an invocation can store, of eight bytes each, and that it can export.
const STORED: u32 = 96;
const EXPORTED: usize = 12;

pub struct Generator {
    pub rng: Rng,
    pub builder: Builder,
    pub shader: Shader,
    /// The visible values.
    pub pool: Vec<Typed>,
    /// What every edge carries. Outside compute shaders, the last few collect the results.
    state: Vec<Typed>,
    sinks: usize,
    labels: Vec<Label>,
    depth: u32,
    /// A number that no other invocation of a compute shader has.
    id: Value,
    local_id: Value,
    stored: u32,
    inputs: u32,
    arrays: Vec<(Kind, u32)>,
    /// The kinds that this program favours, so that some are mostly of one.
    kinds: Vec<Kind>,
}

pub fn generate(seed: u64) -> (Shader, Function) {
    let mut generator = Generator::new(seed);
    let rng = &mut generator.rng;
    // Enough values that live through the whole program to spill SGPRs, VGPRs or both.
    let pressure = [(true, rng.u32(..8) == 0, 130), (false, rng.u32(..8) == 0, 270)];
    let mut kept = Vec::new();
    for (is_uniform, _, count) in pressure.into_iter().filter(|&(_, is_wanted, _)| is_wanted) {
        let mut value = generator.input(Kind::Int(32), is_uniform).value;
        for _ in 0..count {
            let factor = generator.rng.u64(..) | 1;
            let product = generator.builder.op_constant(Op::Imul, value, factor);
            value = generator.builder.op(Op::BitReverse, &[product]);
            kept.push(Typed { value, kind: Kind::Int(32), is_uniform });
        }
    }
    generator.pool.extend(kept.iter().step_by(16));
    let statements = generator.rng.u32(4..40);
    generator.statements(statements);
    generator.finish(&kept)
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let stage = [Stage::Compute, Stage::Compute, Stage::Compute, Stage::Fragment, Stage::Vertex][rng.usize(..5)];
        let width = if stage == Stage::Compute { [8, 32, 48, 64, 64, 128][rng.usize(..6)] } else { 1 };
        let denormals = Denormals([32, 32, 0, 16 | 32 | 64][rng.usize(..4)]);
        let mut shader = Shader { stage, workgroup_size: [width, 1, 1], denormals, ..Shader::default() };
        let bound = |space, binding| Variable { space, binding, count: 1, ..Variable::default() };
        shader.variables.extend([RESULTS, OWN, COUNTERS].map(|binding| bound(Space::Storage, binding)));
        shader.variables.push(Variable { space: Space::Shared, size: 32 * width, ..Variable::default() });
        shader.variables.push(bound(Space::CombinedSampler, TEXTURE));
        shader.variables.extend((INPUTS..ARRAYS).map(|binding| bound(Space::Uniform, binding)));
        let mut kinds = vec![Kind::Int(32), Kind::Bool];
        kinds.extend((0..rng.u32(1..6)).map(|_| Kind::ALL[rng.usize(1..Kind::ALL.len())]));
        let arrays: Vec<_> = (0..rng.u32(..3)).map(|_| (kinds[rng.usize(..kinds.len())], 1 << rng.u32(1..6))).collect();
        for &(kind, length) in &arrays {
            let size = length * kind.ty().bytes();
            let element = Some(kind.ty());
            shader.variables.push(Variable { space: Space::Private, size, element, ..Variable::default() });
        }
        let mut builder = Builder::default();
        builder.start(&shader, 1024);
        builder.optimizing = false;
        let (pool, state, labels) = Default::default();
        let id = Value::NONE;
        let local_id = Value::NONE;
        let mut this = Self {
            rng,
            builder,
            shader,
            pool,
            state,
            sinks: 0,
            labels,
            depth: 0,
            id,
            local_id,
            stored: 0,
            inputs: 0,
            arrays,
            kinds,
        };
        this.begin();
        this
    }

    fn begin(&mut self) {
        self.local_id =
            self.builtin(if self.shader.stage == Stage::Compute { Builtin::LocalId } else { Builtin::SubgroupLane }, 0);
        self.id = self.local_id;
        for axis in (0..3).filter(|_| self.shader.stage == Stage::Compute).collect::<Vec<_>>() {
            // A launch has a second workgroup along one axis at most.
            let workgroup = self.builtin(Builtin::WorkgroupId, axis);
            let first = self.builder.op_constant(Op::Imul, workgroup, self.shader.workgroup_size[0].into());
            self.id = self.builder.op(Op::Iadd, &[self.id, first]);
        }
        self.pool.push(Typed { value: self.id, kind: Kind::Int(32), is_uniform: false });
        for _ in 0..self.rng.u32(2..10) {
            let kind = self.kind();
            let is_uniform = self.one_in(3);
            let initial = self.input(kind, is_uniform);
            self.state.push(initial);
        }
        self.sinks = self.state.len();
        if self.shader.stage != Stage::Compute {
            self.state.extend([Typed { value: self.id, kind: Kind::Int(32), is_uniform: false }; EXPORTED]);
        }
        for (variable, (kind, length)) in (ARRAYS..).zip(self.arrays.clone()) {
            for index in 0..length {
                let place = self.builder.u32(index * kind.ty().bytes());
                let element = self.operand(kind, false);
                self.store(variable, place, element, kind.ty().bytes());
            }
        }
    }

    fn finish(mut self, kept: &[Typed]) -> (Shader, Function) {
        for is_uniform in [true, false] {
            // The sum starts from the program's result, so that no part of it can be computed early.
            let start = self.state[0];
            let mut sum = self.as_integer(start, 32);
            sum = if is_uniform { self.builder.emit(Op::ReadFirst, Type::B32, &[sum], 0) } else { sum };
            for typed in kept.iter().rev().filter(|typed| typed.is_uniform == is_uniform) {
                let mixed = self.builder.op(Op::Ixor, &[sum, typed.value]);
                sum = self.builder.op_constant(Op::Imul, mixed, 0x9e37_79b9);
            }
            self.observe(Typed { value: sum, kind: Kind::Int(32), is_uniform });
        }
        self.observe_since(0);
        (0..self.sinks).for_each(|index| self.observe(self.state[index]));
        for (index, sink) in (0..).zip(self.state.split_off(self.sinks)) {
            self.builder.emit(
                Op::Output,
                Type::VOID,
                &[sink.value],
                Slot { location: index / 4, component: index % 4 }.pack(),
            );
        }
        let function = self.builder.finish();
        (self.shader, function)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn kind(&mut self) -> Kind {
        self.kinds[self.rng.usize(..self.kinds.len())]
    }

    pub fn builtin(&mut self, name: Builtin, component: u8) -> Value {
        self.builder.emit(Op::Builtin, Type::B32, &[], SystemValue { name, component }.pack())
    }

    /// A base, and an access through it.
    pub fn base(&mut self, variable: u32, alignment: u32) -> (Value, Access) {
        let space = self.shader.variables[variable as usize].space;
        let zero = self.builder.u32(0);
        let base = match space.has_descriptor() {
            true => self.builder.emit(Op::Descriptor, Type::B32, &[zero], Binding { variable, sampler: false }.pack()),
            false => self.builder.variable(variable),
        };
        (
            base,
            Access {
                space,
                align_log2: alignment.ilog2() as u8,
                read_only: space == Space::Uniform,
                ..Access::default()
            },
        )
    }

    fn load(&mut self, variable: u32, place: Value, ty: Type, alignment: u32) -> Value {
        let (base, access) = self.base(variable, alignment);
        self.builder.emit(Op::Load, ty, &[base, place], access.pack())
    }

    fn store(&mut self, variable: u32, place: Value, data: Value, alignment: u32) {
        let (base, access) = self.base(variable, alignment);
        self.builder.emit(Op::Store, Type::VOID, &[base, place, data], access.pack());
    }

    /// `index * stride + offset`
    fn place(&mut self, index: Value, stride: u32, offset: u32) -> Value {
        let scaled = self.builder.op_constant(Op::Imul, index, stride.into());
        self.builder.op_constant(Op::Iadd, scaled, offset.into())
    }

    /// A number below `limit`, which is a power of two.
    pub fn below(&mut self, limit: u32, is_uniform: bool) -> Value {
        let number = self.operand(Kind::Int(32), is_uniform);
        self.builder.op_constant(Op::Iand, number, (limit - 1).into())
    }

    pub fn input(&mut self, kind: Kind, is_uniform: bool) -> Typed {
        let ty = kind.ty();
        let variable = INPUTS + Kind::ALL.iter().position(|&other| other == kind).expect("all are listed") as u32;
        self.inputs += 1;
        let offset = self.inputs % 64 * ty.bytes();
        let place = if is_uniform { self.builder.u32(offset) } else { self.place(self.id, ty.bytes(), offset) };
        let mut value = self.load(variable, place, if kind == Kind::Bool { Type::B32 } else { ty }, ty.bytes());
        value = match kind {
            Kind::Bool => {
                let bit = self.builder.op_constant(Op::Iand, value, 4);
                self.builder.op_constant(Op::Ieq, bit, 0)
            }
            // Integers that are masked get any bits as input, and not only small numbers.
            Kind::Int(_) => self.builder.op_constant(Op::Iand, value, !0),
            Kind::Float(_) => value,
        };
        self.pool.push(Typed { value, kind, is_uniform });
        Typed { value, kind, is_uniform }
    }

    /// Makes a value show in the outcome.
    pub fn observe(&mut self, typed: Typed) {
        self.stored += 1;
        if self.shader.stage == Stage::Compute {
            let place = self.place(self.id, 8 * STORED, self.stored % STORED * 8);
            return self.store(RESULTS, place, typed.value, 8);
        }
        let sink = self.sinks + self.stored as usize % EXPORTED;
        let word = self.as_integer(typed, 32);
        let scrambled = self.builder.op_constant(Op::Imul, self.state[sink].value, 31);
        self.state[sink].value = self.builder.op(Op::Iadd, &[scrambled, word]);
    }

    fn observe_since(&mut self, first: usize) {
        let last = self.pool.len();
        let chosen: Vec<usize> = (first..last).filter(|&index| index + 2 >= last || self.one_in(4)).collect();
        chosen.into_iter().for_each(|index| self.observe(self.pool[index]));
    }

    fn row(&self) -> Vec<Value> {
        self.state.iter().map(|typed| typed.value).collect()
    }

    fn set_row(&mut self, row: &[Value]) {
        self.state.iter_mut().zip(row).for_each(|(typed, &value)| typed.value = value);
        self.pool.extend(&self.state[..self.sinks]);
    }

    fn statements(&mut self, count: u32) {
        for _ in 0..count {
            self.builder.flags = self.pick(&[Flags::FAST_FLOAT, Flags::FAST_FLOAT, Flags::empty()]);
            let may_nest = self.depth < 4 && self.builder.function().len() < 2500;
            match self.rng.u32(..36) {
                0..3 if may_nest => self.branch(),
                3 | 4 if may_nest => self.repeat(),
                5 if may_nest => {
                    let label = self.builder.begin_block();
                    self.labels.push(label);
                    self.arm(false);
                    self.labels.pop();
                    self.end();
                }
                6 | 7 if !self.labels.is_empty() => self.leave_if(),
                8..12 => {
                    let index = self.rng.usize(..self.sinks);
                    self.state[index] = self.operation(self.state[index].kind, self.state[index].is_uniform);
                }
                12 | 13 if !self.arrays.is_empty() => self.use_array(),
                14 | 15 if self.shader.stage == Stage::Compute => self.use_memory(),
                16 => self.count(),
                17 | 18 => self.across_lanes(),
                19 | 20 if self.shader.stage == Stage::Fragment => self.use_quad(),
                21 => self.use_image(),
                22 => self.use_table(),
                23 => self.use_interface(),
                24 if self.one_in(2) => self.use_atomic(),
                _ => {
                    let kind = self.kind();
                    let is_uniform = self.one_in(3);
                    self.operation(kind, is_uniform);
                }
            }
        }
    }

    /// The code of one arm, whose values are gone after it.
    fn arm(&mut self, may_leave: bool) {
        let visible = self.pool.len();
        let count = self.rng.u32(..8);
        self.depth += 1;
        self.statements(count);
        if self.rng.bool() {
            self.observe_since(visible);
        }
        if may_leave && !self.labels.is_empty() && self.one_in(4) {
            self.leave();
        }
        self.depth -= 1;
        self.pool.truncate(visible);
    }

    fn leave(&mut self) {
        let label = self.labels[self.rng.usize(..self.labels.len())];
        let row = self.row();
        self.builder.break_to(label, &row);
    }

    fn condition(&mut self) -> Value {
        let is_uniform = self.one_in(3);
        if self.rng.bool() {
            self.operation(Kind::Bool, is_uniform).value
        } else {
            self.input(Kind::Bool, is_uniform).value
        }
    }

    fn leave_if(&mut self) {
        let condition = self.condition();
        self.builder.begin_if(condition, Hint::None);
        self.leave();
        self.builder.end(&[]);
    }

    fn end(&mut self) {
        let merged = self.builder.end(&self.row());
        self.set_row(&merged);
    }

    fn branch(&mut self) {
        let condition = self.condition();
        let before = self.state.clone();
        let hint = self.pick(&[Hint::None, Hint::None, Hint::Never, Hint::Always]);
        self.builder.begin_if(condition, hint);
        self.arm(true);
        let falls_through = self.builder.is_reachable();
        self.builder.begin_else(&self.row());
        self.state = before;
        if self.rng.bool() {
            self.arm(falls_through);
        }
        self.end();
    }

    fn repeat(&mut self) {
        let is_uniform = self.rng.bool();
        let visible = self.pool.len();
        let trips = if self.one_in(3) { self.builder.u32(self.rng.u32(..5)) } else { self.below(4, is_uniform) };
        let mut carried = self.row();
        carried.push(self.builder.u32(0));
        let hint = self.pick(&[Hint::None, Hint::None, Hint::Never, Hint::Always]);
        let label = self.builder.begin_loop(hint, &mut carried);
        let trip = carried[self.state.len()];
        let tests_first = self.rng.bool();
        self.set_row(&carried);
        self.pool.push(Typed { value: trip, kind: Kind::Int(32), is_uniform: true });
        self.labels.push(label);
        for is_test in [tests_first, !tests_first] {
            if !is_test {
                self.arm(false);
                continue;
            }
            let is_done = self.builder.op(Op::Uge, &[trip, trips]);
            self.builder.begin_if(is_done, Hint::None);
            self.builder.break_to(label, &self.row());
            self.builder.end(&[]);
        }
        self.labels.pop();
        self.pool.truncate(visible);
        let mut next = self.row();
        next.push(self.builder.op_constant(Op::Iadd, trip, 1));
        let merged = self.builder.end(&next);
        self.set_row(&merged);
    }

    fn use_array(&mut self) {
        let array = self.rng.usize(..self.arrays.len());
        let is_uniform = self.one_in(3);
        let variable = ARRAYS + array as u32;
        let (kind, length) = self.arrays[array];
        let index =
            if self.one_in(3) { self.builder.u32(self.rng.u32(..length)) } else { self.below(length, is_uniform) };
        let place = self.place(index, kind.ty().bytes(), 0);
        let bytes = kind.ty().bytes();
        if self.rng.bool() {
            let element = self.operand(kind, false);
            return self.store(variable, place, element, bytes);
        }
        let value = self.load(variable, place, kind.ty(), bytes);
        self.pool.push(Typed { value, kind, is_uniform: false });
    }

    /// Loads or stores a vector within the invocation's own 64 bytes, or passes one on through shared memory.
    fn use_memory(&mut self) {
        let ty = Type::new(self.pick(&[8, 16, 32, 32, 64]), self.rng.u8(1..=4));
        let kind = Kind::Int(ty.bits);
        let alignment = ty.lane_bytes() << self.rng.u32(..2);
        let components: Vec<Value> = (0..ty.lanes).map(|_| self.operand(kind, false)).collect();
        let data = self.builder.vector(&components);
        let loaded = if self.depth == 0 && self.one_in(3) {
            let barrier =
                Barrier { execution: Scope::Workgroup, memory: Scope::Workgroup, shared: true, ..Barrier::default() };
            let other = self.operand(Kind::Int(32), false);
            let other = self.builder.op_constant(Op::Umod, other, self.shader.workgroup_size[0].into());
            let [to, from] = [self.local_id, other].map(|index| self.place(index, 32, 0));
            self.store(SHARED, to, data, alignment);
            self.builder.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
            let loaded = self.load(SHARED, from, ty, alignment);
            self.builder.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
            loaded
        } else {
            let offset = self.rng.u32(..=16 / alignment) * alignment;
            let mut place = self.place(self.id, 64, offset);
            if self.one_in(3) {
                let index = self.below(2, false);
                let further = self.place(index, 16, 0);
                place = self.builder.op(Op::Iadd, &[place, further]);
            }
            if self.rng.bool() {
                return self.store(OWN, place, data, alignment);
            }
            self.load(OWN, place, ty, alignment)
        };
        self.pool.extend(self.builder.lanes(loaded).into_iter().map(|value| Typed { value, kind, is_uniform: false }));
    }

    /// An atomic whose order doesn't matter, since each kind has its own counters and the old value is unused.
    fn count(&mut self) {
        let atomic = self.pick(&[AtomicOp::Add, AtomicOp::Imin, AtomicOp::Umax, AtomicOp::Xor, AtomicOp::And]);
        let bits = self.pick(&[32, 32, 64]);
        let is_uniform = self.rng.bool();
        let index = self.below(4, is_uniform);
        let data = self.operand(Kind::Int(bits), false);
        let place = self.place(index, 8, 64 * atomic as u32 + u32::from(bits) - 32);
        let (base, access) = self.base(COUNTERS, 8);
        self.builder.emit(Op::Atomic, Type::scalar(bits), &[base, place, data], Access { atomic, ..access }.pack());
    }
}
