//! The images, descriptor arrays, tables, pointers and stage inputs of a random program. Each use has its own variable.

use super::program::{Generator, Kind, Typed};
use crate::ir::{
    Access, AtomicOp, Binding, Builtin, Dimension, Flags, ImageAccess, ImageOp, ImageOperand as Operand, Op, Packed,
    Slot, Space, Stage, Type, Value, Variable,
};

const INTEGER: Kind = Kind::Int(32);
const FLOAT: Kind = Kind::Float(32);

impl Generator {
    fn declare(&mut self, variable: Variable) -> u32 {
        self.shader.variables.push(variable);
        self.shader.variables.len() as u32 - 1
    }

    /// A new binding's descriptor and, if it has one, its sampler. Lanes may pick different elements.
    fn bind(&mut self, space: Space) -> [Value; 2] {
        let set = self.rng.u32(1..24);
        let binding = self.shader.variables.len() as u32;
        let count = self.pick(&[1, 1, 4]);
        let variable = self.declare(Variable { space, set, binding, count, ..Variable::default() });
        let is_uniform = self.rng.bool();
        let index = self.below(count, is_uniform);
        self.builder.flags |= Flags::NON_UNIFORM;
        [false, space == Space::CombinedSampler]
            .map(|sampler| self.builder.emit(Op::Descriptor, Type::B32, &[index], Binding { variable, sampler }.pack()))
    }

    fn several(&mut self, count: u8, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        let components: Vec<Value> = (0..count).map(|_| make(self)).collect();
        self.builder.vector(&components)
    }

    /// Makes some components of a result show, and leaves the others unused.
    fn observe_some(&mut self, result: Value) {
        for value in self.builder.lanes(result) {
            if self.rng.bool() {
                self.observe(Typed { value, kind: Kind::Int(self.builder.ty(value).bits), is_uniform: false });
            }
        }
    }

    pub fn use_image(&mut self) {
        use ImageOp::*;
        let is_fragment = self.shader.stage == Stage::Fragment;
        let op = self.pick(&[
            Sample,
            Sample,
            Sample,
            Gather,
            Fetch,
            Size,
            Levels,
            Store,
            Atomic,
            if is_fragment { QueryLod } else { Size },
        ]);
        let samples = matches!(op, Sample | Gather | QueryLod);
        let dimension = match op {
            Gather => self.pick(&[Dimension::D2, Dimension::Cube]),
            _ => self.pick(&Dimension::ALL[..Dimension::ALL.len() - usize::from(samples || op == Levels)]),
        };
        let arrayed = !matches!(dimension, Dimension::D3 | Dimension::Buffer) && op != QueryLod && self.rng.bool();
        let multisampled = dimension == Dimension::D2 && matches!(op, Fetch | Size) && self.one_in(3);
        let axes = [2, 1, 3, 2, 1][dimension as usize];
        let coordinates = axes + u8::from(arrayed || dimension == Dimension::Cube);
        let writes = matches!(op, Store | Atomic);
        let [image, sampler] = self.bind(match dimension {
            Dimension::Buffer => Space::TexelBuffer,
            _ if samples => Space::CombinedSampler,
            _ if writes => Space::StorageImage,
            _ => Space::SampledImage,
        });
        let is_uniform = self.one_in(5);
        let float = |this: &mut Self| this.operand(FLOAT, is_uniform);
        let small = |this: &mut Self| this.below(4, is_uniform);
        let mut operands = vec![(Operand::Image, image)];
        if samples {
            operands.extend([(Operand::Sampler, sampler), (Operand::Coordinates, self.several(coordinates, float))]);
            let levels: &[&[Operand]] = match op {
                Sample if is_fragment => &[&[], &[Operand::Bias], &[Operand::MinLod], &[Operand::Lod]],
                Sample => &[&[Operand::Lod], &[Operand::GradientX, Operand::GradientY]],
                _ => &[&[]],
            };
            for &name in self.pick(levels) {
                let count = if matches!(name, Operand::GradientX | Operand::GradientY) { axes } else { 1 };
                operands.push((name, self.several(count, float)));
            }
            if op != QueryLod && dimension != Dimension::D3 && self.one_in(3) {
                operands.push((Operand::Compare, float(self)));
            }
            if op != QueryLod && dimension != Dimension::Cube && self.one_in(3) {
                operands.push((Operand::Offset, self.several(axes, small)));
            }
        } else if matches!(op, Fetch | Store | Atomic) {
            // Each lane writes its own texel.
            let mut own = writes.then(|| self.builtin(Builtin::SubgroupLane, 0));
            operands.push((
                Operand::Coordinates,
                self.several(coordinates, |this| own.take().unwrap_or_else(|| small(this))),
            ));
        }
        match op {
            Fetch if multisampled => operands.push((Operand::SampleIndex, small(self))),
            Fetch | Size if dimension != Dimension::Buffer && !multisampled => {
                operands.push((Operand::Lod, small(self)))
            }
            Store | Atomic => {
                let data = self.several(if op == Store { 4 } else { 1 }, |this| this.operand(INTEGER, false));
                operands.push((Operand::Data, data));
            }
            _ => {}
        }
        operands.sort_unstable();
        let access = ImageAccess {
            op,
            dimension,
            arrayed,
            multisampled,
            channel: if op == Gather { self.rng.u8(..4) } else { 0 },
            read_only: !writes,
            operands: operands.iter().map(|&(name, _)| 1 << name as u16).sum(),
            ..ImageAccess::default()
        };
        let ty = match op {
            Store => Type::VOID,
            Sample if access.has(Operand::Compare) => Type::B32,
            Levels | Atomic => Type::B32,
            Size => Type::new(32, axes + u8::from(arrayed)),
            _ => Type::new(32, if op == QueryLod { 2 } else { 4 }),
        };
        let operands: Vec<Value> = operands.into_iter().map(|(_, value)| value).collect();
        let result = self.builder.emit(if writes { Op::ImageWrite } else { Op::Image }, ty, &operands, access.pack());
        if op != Store {
            self.observe_some(result);
        }
    }

    /// Loads from a table, the push constants, an array of buffers or a pointer, at a constant or any place.
    pub fn use_table(&mut self) {
        let space =
            self.pick(&[Space::Constant, Space::Push, Space::Push, Space::Uniform, Space::Storage, Space::Global]);
        let push =
            self.shader.variables.iter().position(|variable| variable.space == Space::Push).map(|index| index as u32);
        let push =
            push.unwrap_or_else(|| self.declare(Variable { space: Space::Push, size: 256, ..Variable::default() }));
        let access = |space, alignment: u32| Access {
            space,
            align_log2: alignment.ilog2() as u8,
            read_only: true,
            ..Access::default()
        };
        let base = match space {
            Space::Constant => {
                let data = (0..192).map(|_| self.rng.u8(..)).collect();
                let variable = self.declare(Variable { space, size: 192, data, ..Variable::default() });
                self.builder.variable(variable)
            }
            Space::Push => self.builder.variable(push),
            Space::Global => {
                let operands = [self.builder.variable(push), self.builder.u32(248)];
                let is_uniform = self.rng.bool();
                let pointer = self.builder.emit(Op::Load, Type::B64, &operands, access(Space::Push, 8).pack());
                let index = self.below(8, is_uniform);
                let offset = self.builder.op_constant(Op::Ishl, index, 4);
                let offset = self.builder.convert(Op::U2u, 64, offset);
                self.builder.op(Op::Iadd, &[pointer, offset])
            }
            _ => self.bind(space)[0],
        };
        let limit = self.pick(&[1, 1, 4]);
        let is_uniform = self.rng.bool();
        let index = self.below(limit, is_uniform);
        let place = self.builder.op_constant(Op::Imul, index, 16);
        // Neighbouring loads, which may be merged.
        for _ in 0..self.rng.u32(1..5) {
            let ty = Type::new(self.pick(&[8, 16, 32, 32, 64]), self.rng.u8(1..=4));
            let offset = self.rng.u32(..12) * ty.lane_bytes();
            let access = Access { offset, ..access(space, 1 << (offset | 16).trailing_zeros()) };
            let loaded = self.builder.emit(Op::Load, ty, &[base, place], access.pack());
            self.observe_some(loaded);
        }
    }

    /// Any atomic, on a place that the lanes of a wave may share. They take their turns in order.
    pub fn use_atomic(&mut self) {
        let atomic = self.pick(AtomicOp::ALL);
        let bits = self.pick(&[32, 32, 64]);
        let is_uniform = self.rng.bool();
        let kind = if atomic >= AtomicOp::Fadd { Kind::Float(bits) } else { Kind::Int(bits) };
        let binding = self.shader.variables.len() as u32;
        let space = Space::Storage;
        let variable = self.declare(Variable { space, binding, count: 1, ..Variable::default() });
        // A float sum is a loop that retries, in which lanes can overtake each other.
        let index =
            if atomic == AtomicOp::Fadd { self.builtin(Builtin::SubgroupLane, 0) } else { self.below(4, is_uniform) };
        let (base, access) = self.base(variable, 8);
        let place = self.builder.op_constant(Op::Ishl, index, 3);
        let mut operands = vec![base, place, self.operand(kind, is_uniform)];
        operands.extend((atomic == AtomicOp::CompareExchange).then(|| self.operand(kind, false)));
        let value = self.builder.emit(Op::Atomic, kind.ty(), &operands, Access { atomic, ..access }.pack());
        self.observe(Typed { value, kind, is_uniform: false });
    }

    pub fn use_interface(&mut self) {
        use Builtin::*;
        let slot = Slot { location: self.rng.u8(..6), component: self.rng.u8(..4) };
        let (kind, value) = match (self.shader.stage, self.rng.u32(..4)) {
            (Stage::Compute, _) => {
                let name = self.pick(&[SubgroupId, SubgroupLane, SubgroupSize, WorkgroupCount]);
                let axis = self.rng.u8(..3);
                (INTEGER, self.builtin(name, if name == WorkgroupCount { axis } else { 0 }))
            }
            (_, 0) => (
                INTEGER,
                self.builder.emit(Op::Input, Type::B32, &[], Slot { location: slot.location + 6, ..slot }.pack()),
            ),
            (Stage::Vertex, _) => {
                let name = self.pick(&[VertexIndex, InstanceIndex, BaseVertex, BaseInstance, DrawIndex, ViewIndex]);
                (INTEGER, self.builtin(name, 0))
            }
            (_, 1) => match self.pick(&[FragCoord, SampleId, SampleMask, ViewIndex]) {
                FragCoord => (FLOAT, self.builtin(FragCoord, slot.component)),
                name => (INTEGER, self.builtin(name, 0)),
            },
            (_, 2) => (Kind::Bool, self.builder.emit(Op::IsHelper, Type::BOOL, &[], 0)),
            _ => {
                let name = self.pick(&Builtin::ALL[PerspectiveCenter as usize..=LinearSample as usize]);
                let weights = [0, 1].map(|component| self.builtin(name, component));
                (FLOAT, self.builder.emit(Op::Interpolate, Type::B32, &weights, slot.pack()))
            }
        };
        self.pool.push(Typed { value, kind, is_uniform: false });
        self.observe(Typed { value, kind, is_uniform: false });
    }
}
