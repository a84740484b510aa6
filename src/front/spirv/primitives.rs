//! The execution modes and the instructions of the stages that make primitives.

use spirv::{ExecutionMode as Mode, Op as Spv};

use super::translator::Translator;
use crate::ir::{Access, Flags, Hint, Op, Packed, Shape, Space, Spacing, Stage, Type};
use crate::support::error::{Result, require};

/// The fields in which a geometry shader counts its vertices.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    all: u32,
    in_strip: u32,
    /// Those up to the last that completes a primitive.
    kept: u32,
}

impl Translator<'_> {
    pub fn primitive_mode(&mut self, mode: Mode, operands: &[u32]) -> Result<()> {
        // A number that is cut off here is still past its limit.
        let number = operands.first().map_or(0, |&number| number.min(511) as u16);
        let primitives = &mut self.shader.primitives;
        match mode {
            Mode::InputPoints => primitives.input = Shape::Points,
            Mode::InputLines | Mode::Isolines => primitives.input = Shape::Lines,
            Mode::InputLinesAdjacency => primitives.input = Shape::LinesWithAdjacency,
            Mode::Triangles => primitives.input = Shape::Triangles,
            Mode::InputTrianglesAdjacency => primitives.input = Shape::TrianglesWithAdjacency,
            Mode::Quads => primitives.input = Shape::Quads,
            Mode::OutputPoints | Mode::PointMode => primitives.output = Shape::Points,
            Mode::OutputLineStrip | Mode::OutputLinesEXT => primitives.output = Shape::Lines,
            Mode::OutputTriangleStrip | Mode::OutputTrianglesEXT => primitives.output = Shape::Triangles,
            Mode::OutputVertices => primitives.vertices = number,
            Mode::OutputPrimitivesEXT => primitives.count = number,
            Mode::Invocations => primitives.invocations = number.min(255) as u8,
            Mode::SpacingEqual => primitives.spacing = Spacing::Equal,
            Mode::SpacingFractionalEven => primitives.spacing = Spacing::FractionalEven,
            Mode::SpacingFractionalOdd => primitives.spacing = Spacing::FractionalOdd,
            Mode::VertexOrderCw => primitives.clockwise = true,
            _ => {}
        }
        Ok(())
    }

    pub fn begin_primitives(&mut self) {
        if self.shader.stage == Stage::Geometry {
            let [all, in_strip, kept] = [0; 3].map(|start| {
                let start = self.e.u32(start);
                self.spill(start);
                self.next_field() - 1
            });
            self.interface.counters = Counters { all, in_strip, kept };
        }
    }

    /// Emits a vertex or ends a strip. Without transform feedback, only the first stream leads anywhere.
    pub fn emit_geometry(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        require(self.shader.stage == Stage::Geometry, "only a geometry shader emits vertices")?;
        if let Some(&stream) = w.first()
            && self.literal(stream)? != 0
        {
            return Ok(());
        }
        self.e.flags = Flags::empty();
        if matches!(op, Spv::EmitVertex | Spv::EmitStreamVertex) {
            self.emit_vertex();
        } else if self.shader.primitives.output != Shape::Points {
            self.e.emit(Op::EndPrimitive, Type::VOID, &[], 0);
            let zero = self.e.u32(0);
            self.assign(self.interface.counters.in_strip, zero);
        }
        Ok(())
    }

    fn emit_vertex(&mut self) {
        if self.interface.emitted.is_empty() {
            self.interface.emitted = self.written_lanes();
        }
        let words = self.output_words(&self.interface.emitted.clone());
        let counters = self.interface.counters;
        let primitives = self.shader.primitives;
        let [all, in_strip, kept] = [counters.all, counters.in_strip, counters.kept].map(|field| self.unspill(field));

        // One vertex too many would land in the next invocation's.
        let has_room = self.e.op_constant(Op::Ult, all, primitives.vertices.into());
        self.e.begin_if(has_room, Hint::None);
        let place = self.e.u32(0);
        for (component, word) in words {
            let access =
                Access { offset: 4 * component, space: Space::VertexOutput, align_log2: 2, ..Access::default() };
            self.e.emit(Op::Store, Type::VOID, &[all, place, word], access.pack());
        }
        self.e.emit(Op::EmitVertex, Type::VOID, &[all, in_strip], 0);
        self.e.end(&[]);

        let [all, in_strip] = [all, in_strip].map(|count| self.e.op_constant(Op::Iadd, count, 1));
        let completes = self.e.op_constant(Op::Uge, in_strip, primitives.output.vertices().into());
        let is_kept = if primitives.output == Shape::Points { has_room } else { self.e.iand(has_room, completes) };
        let kept = self.e.select(is_kept, all, kept);
        self.assign(counters.all, all);
        self.assign(counters.in_strip, in_strip);
        self.assign(counters.kept, kept);
    }

    pub fn end_geometry(&mut self) {
        let counts = [self.unspill(self.interface.counters.kept), self.e.undef(Type::B32)];
        self.e.emit(Op::OutputCounts, Type::VOID, &counts, 0);
    }

    pub fn emit_mesh(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        let (stage, op, count) = match op {
            Spv::SetMeshOutputsEXT => (Stage::Mesh, Op::OutputCounts, 2),
            _ => (Stage::Task, Op::LaunchMeshes, 3),
        };
        require(self.shader.stage == stage, "the instruction belongs to another stage")?;
        let counts = w[..count].iter().map(|&id| self.leaf(id).map(|value| self.e.expect(value, Type::B32)));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        self.e.emit(op, Type::VOID, &counts, 0);
        Ok(())
    }
}
