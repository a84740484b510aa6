//! A stage's inputs and outputs in the scalar form.
//!
//! Both are private variables whose leaves are tied to *ports*. Reading an input's leaf reads its
//! port on the spot; outputs are copied to theirs when the entry point ends, or emits a vertex. Those that several
//! invocations share are memory: see [`super::varyings`].

use smallvec::smallvec;
use spirv::{BuiltIn, GlslStd450Op, StorageClass};

use super::decoration::{Decorations, Qualifiers};
use super::emitter::Emitter;
use super::item::{Item, is_not};
use super::primitives::Counters;
use super::private::{Place, Role};
use super::translator::Translator;
use super::types::{Kind, Number, TypeRef};
use crate::ir::{Builtin, Flags, Op, Packed, Shape, Slot, Stage, SystemValue, Type, Value, Values};
use crate::support::error::require;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy)]
struct Port {
    ty: Type,
    number: Number,
    builtin: Option<BuiltIn>,
    /// In components from the start of location 0, or of the built-in array.
    component: u32,
    qualifiers: Qualifiers,
    /// The vertex that a fragment's input is read at, if it is one of an array of those.
    corner: u32,
}

#[derive(Default)]
pub struct Interface {
    ports: Vec<Port>,
    outputs: Vec<(Place, u32)>,
    /// The cull distances follow this many clip distances.
    clip_inputs: u32,
    /// While an `interpolateAt` function reads an input: where, and at what offset from there.
    interpolation: Option<(Qualifiers, Value)>,
    /// For each output of a geometry shader, the lanes that it emits. A walk keeps what the one before has found.
    pub emitted: Vec<u16>,
    /// The clip distances among the varyings that are read, and among those that are written.
    pub clip_varyings: [u32; 2],
    pub counters: Counters,
}

impl Interface {
    pub fn clear(&mut self) {
        self.ports.clear();
        self.outputs.clear();
        self.clip_inputs = 0;
        self.interpolation = None;
    }
}

/// The first slot of a built-in variable, counted in components, unless it is a system value.
pub fn first_built_in_slot(builtin: BuiltIn, clip_distances: u32) -> Option<u32> {
    let location = match builtin {
        BuiltIn::Position => Slot::POSITION,
        BuiltIn::PointSize => Slot::POINT_SIZE,
        BuiltIn::ClipDistance | BuiltIn::CullDistance => Slot::DISTANCES,
        BuiltIn::Layer => Slot::LAYER,
        BuiltIn::ViewportIndex => Slot::VIEWPORT,
        BuiltIn::PrimitiveId => Slot::PRIMITIVE_ID,
        BuiltIn::PointCoord => Slot::POINT_COORD,
        BuiltIn::FragDepth => Slot::DEPTH,
        BuiltIn::FragStencilRefEXT => Slot::STENCIL,
        BuiltIn::SampleMask => Slot::SAMPLE_MASK,
        BuiltIn::TessLevelOuter => Slot::OUTER_LEVELS,
        BuiltIn::TessLevelInner => Slot::INNER_LEVELS,
        BuiltIn::PrimitivePointIndicesEXT | BuiltIn::PrimitiveLineIndicesEXT | BuiltIn::PrimitiveTriangleIndicesEXT => {
            Slot::INDICES
        }
        BuiltIn::CullPrimitiveEXT => Slot::CULLED,
        BuiltIn::PrimitiveShadingRateKHR => Slot::SHADING_RATE,
        _ => return None,
    };
    Some(4 * u32::from(location) + if builtin == BuiltIn::CullDistance { clip_distances } else { 0 })
}

fn first_slot(port: &Port, clip_distances: u32) -> Option<u32> {
    Some(port.builtin.map_or(Some(0), |builtin| first_built_in_slot(builtin, clip_distances))? + port.component)
}

impl Emitter<'_> {
    /// A leaf from the dwords that carry it between stages. `word` gives each by its number.
    pub fn leaf_from_words(
        &mut self,
        ty: Type,
        number: Number,
        mut word: impl FnMut(&mut Self, u32) -> Value,
    ) -> Value {
        self.vector_of(ty.lanes, |e, lane| {
            let low = word(e, if ty.bits == 64 { 2 * lane } else { lane });
            match ty.bits {
                1 => e.op_constant(Op::Ine, low, 0),
                32 => low,
                64 => {
                    let high = word(e, 2 * lane + 1);
                    e.op(Op::Pack, &[low, high])
                }
                bits => e.convert(if number == Number::Float { Op::F2f } else { Op::U2u }, bits, low),
            }
        })
    }

    /// The dwords that carry a scalar to the next stage, at a location.
    pub fn words_of(&mut self, scalar: Value, number: Number, location: u8) -> Values {
        let mut words = match self.ty(scalar).bits {
            1 => smallvec![self.bool_to_word(scalar)],
            64 => smallvec![self.convert(Op::U2u, 32, scalar), self.op(Op::HighHalf, &[scalar])],
            _ => smallvec![self.convert([Op::U2u, Op::U2u, Op::I2i, Op::F2f][number as usize], 32, scalar)],
        };
        if location == Slot::SHADING_RATE {
            // Four pixels along an axis become two, which is the most that the hardware has.
            let halved = self.op_constant(Op::Ushr, words[0], 1);
            let either = self.ior(words[0], halved);
            words[0] = self.op_constant(Op::Iand, either, 0b101);
        }
        words
    }
}

fn slot(component: u32) -> u64 {
    Slot { component: component as u8 & 3, location: (component / 4) as u8 }.pack()
}

impl Translator<'_> {
    pub fn declare_interface(&mut self, ty: TypeRef, id: u32, w: &[u32]) -> Result<Item> {
        let ty = self.pointee(ty)?;
        let role = if w[0] == StorageClass::Input as u32 { Role::Input } else { Role::Output };
        let pointer = self.allocate(ty, role, id)?;
        let decorations = self.module.decorations_of(self.words, id);
        let first_port = self.interface.ports.len() as u32;
        let info = self.types[ty];
        let inner = self.types.members(info.element).iter().map(|member| member.decorations.qualifiers);
        let has_corners = inner.chain([decorations.qualifiers]).any(|it| it.contains(Qualifiers::PER_VERTEX));
        let (corners, each) =
            if has_corners && info.kind == Kind::Array { (info.length, info.element) } else { (1, ty) };
        require(corners <= 3, "a triangle has three vertices")?;
        for corner in 0..corners {
            let first = self.interface.ports.len();
            self.add_ports(each, &decorations, &mut decorations.location.unwrap_or(0))?;
            self.interface.ports[first..].iter_mut().for_each(|port| port.corner = corner);
        }
        for (index, place) in (first_port..).zip(self.places_of(&pointer)?) {
            self.privates.cell_mut(place).port = index;
            let port = &mut self.interface.ports[index as usize];
            if role == Role::Input {
                self.interface.clip_inputs += u32::from(port.builtin == Some(BuiltIn::ClipDistance));
                continue;
            }
            if let (None, Some(builtin)) = (first_slot(port, 0), port.builtin) {
                return Err(Error::unsupported(format!("the built-in output {builtin:?}")));
            }
            if decorations.index == 1 && port.builtin.is_none() {
                port.component = 4 * u32::from(Slot::SECOND_COLOR) + port.component % 4;
            }
            self.interface.outputs.push((place, index));
        }
        if let Some(&initializer) = w.get(1) {
            let leaves = self.leaves(initializer)?;
            self.store_private(&pointer, &leaves)?;
        }
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    /// Adds a port for each leaf. `next` counts locations, or the elements of a built-in array.
    fn add_ports(&mut self, ty: TypeRef, decorations: &Decorations, next: &mut u32) -> Result<()> {
        let info = self.types[ty];
        match info.kind {
            Kind::Array | Kind::Matrix => {
                (0..info.length).try_for_each(|_| self.add_ports(info.element, decorations, next))
            }
            Kind::Struct => (0..info.length).try_for_each(|index| {
                let member = self.types.member(ty, index)?;
                let qualifiers = member.decorations.qualifiers | decorations.qualifiers;
                *next = member.decorations.location.or(member.decorations.builtin.map(|_| 0)).unwrap_or(*next);
                self.add_ports(member.ty, &Decorations { qualifiers, ..member.decorations }, next)
            }),
            _ => {
                let unknown = |builtin| Error::unsupported(format!("the built-in variable {builtin}"));
                let builtin = decorations
                    .builtin
                    .map(|builtin| BuiltIn::from_u32(builtin).ok_or_else(|| unknown(builtin)))
                    .transpose()?;
                let words = u32::from(info.leaf.lanes) * u32::from(info.leaf.bits).div_ceil(32);
                let taken = if builtin.is_some() { 1 } else { words.div_ceil(4) };
                if next.saturating_add(taken) > if builtin.is_some() { 8 } else { Slot::GENERIC.into() } {
                    return Err(Error::limit(format!("a stage has {} locations and 8 distances", Slot::GENERIC)));
                }
                require(
                    words <= 8 && (builtin.is_some() || info.leaf.bits > 1),
                    "its type cannot pass between stages",
                )?;
                let component = if builtin.is_some() { *next } else { 4 * *next + (decorations.component & 3) };
                let ty = info.leaf;
                let number = info.number;
                let qualifiers = decorations.qualifiers;
                self.interface.ports.push(Port { ty, number, builtin, component, qualifiers, corner: 0 });
                *next += taken;
                Ok(())
            }
        }
    }

    pub fn read_port(&mut self, port: u32) -> Result<Value> {
        let port = self.interface.ports[port as usize];
        if self.shader.stage.traces_rays()
            && let Some(builtin) = port.builtin
            && let Some(value) = self.ray_input(builtin, port.component)?
        {
            return Ok(self.e.expect(value, port.ty));
        }
        let is_fragment = self.shader.stage == Stage::Fragment;
        let first = match (first_slot(&port, self.interface.clip_inputs), port.builtin) {
            (_, Some(BuiltIn::PrimitiveId)) if !is_fragment => return Ok(self.system_value(Builtin::PrimitiveId, 0)),
            (_, Some(BuiltIn::BaryCoordKHR)) => return self.weights_of_vertices(port.qualifiers),
            (_, Some(BuiltIn::BaryCoordNoPerspKHR)) => {
                return self.weights_of_vertices(port.qualifiers | Qualifiers::NO_PERSPECTIVE);
            }
            (None, Some(builtin)) | (_, Some(builtin @ BuiltIn::SampleMask)) => {
                let value = self.builtin(builtin, port.ty)?;
                return Ok(self.e.expect(value, port.ty));
            }
            (first, _) => first.unwrap_or(0),
        };
        let unsmoothed = Qualifiers::FLAT | Qualifiers::PER_VERTEX | Qualifiers::PER_PRIMITIVE;
        let is_smooth =
            is_fragment && port.number == Number::Float && port.ty.bits < 64 && !port.qualifiers.intersects(unsmoothed);
        let barycentrics = is_smooth.then(|| self.barycentrics(port.qualifiers));
        let corner = port.qualifiers.contains(Qualifiers::PER_VERTEX).then(|| self.e.u32(port.corner));
        let value = self.e.leaf_from_words(port.ty, port.number, |e, word| match (barycentrics, corner) {
            (Some(at), _) => e.emit(Op::Interpolate, Type::B32, &at, slot(first + word)),
            (_, Some(corner)) => e.emit(Op::Corner, Type::B32, &[corner], slot(first + word)),
            _ => e.emit(Op::Input, Type::B32, &[], slot(first + word)),
        });
        Ok(self.e.expect(value, port.ty))
    }

    /// Three barycentric coordinates, in the order in which the application gave the vertices.
    fn weights_of_vertices(&mut self, qualifiers: Qualifiers) -> Result<Value> {
        require(self.shader.stage == Stage::Fragment, "the built-in input belongs to another stage")?;
        let [second, third] = self.barycentrics(qualifiers);
        let weights = [self.rest_of_one(second, third), second, third];
        let rotation = self.system_value(Builtin::Rotation, 0);
        Ok(self
            .e
            .vector_of(3, |e, lane| e.choose(&[0, 1, 2].map(|turns| weights[(lane + turns) as usize % 3]), rotation)))
    }

    fn rest_of_one(&mut self, a: Value, b: Value) -> Value {
        let one = self.e.float(Type::B32, 1.0);
        let rest = self.e.fsub(one, b);
        self.e.fsub(rest, a)
    }

    fn barycentrics(&mut self, declared: Qualifiers) -> [Value; 2] {
        use Builtin::*;
        let (at, offset) = self.interface.interpolation.unwrap_or((declared, Value::NONE));
        let [center, centroid, sample] = if declared.contains(Qualifiers::NO_PERSPECTIVE) {
            [LinearCenter, LinearCentroid, LinearSample]
        } else {
            [PerspectiveCenter, PerspectiveCentroid, PerspectiveSample]
        };
        let name = [(Qualifiers::SAMPLE, sample), (Qualifiers::CENTROID, centroid)]
            .into_iter()
            .find(|(qualifier, _)| at.contains(*qualifier));
        [0, 1].map(|component| {
            let coordinate = self.system_value(name.map_or(center, |(_, name)| name), component);
            let steps = [(0, Op::DdxFine), (1, Op::DdyFine)].into_iter().filter(|_| offset != Value::NONE);
            steps.fold(coordinate, |sum, (lane, derivative)| {
                let slope = self.e.emit(derivative, Type::B32, &[coordinate], 0);
                let distance = self.e.extract(offset, lane);
                self.e.op(Op::Ffma, &[slope, distance, sum])
            })
        })
    }

    pub fn interpolate_at(&mut self, function: GlslStd450Op, w: &[u32]) -> Result<Item> {
        let id = *w.first().ok_or_else(|| Error::invalid("it has too few operands"))?;
        let pointer = self.pointer(id)?;
        if self.role(&pointer) != Some(Role::Input) {
            return Err(is_not(id, "an input"));
        }
        self.interface.interpolation = Some(match function {
            GlslStd450Op::InterpolateAtCentroid => (Qualifiers::CENTROID, Value::NONE),
            // The one sample is at the centre.
            GlslStd450Op::InterpolateAtSample => (Qualifiers::empty(), Value::NONE),
            _ => {
                let [offset] = self.operands(&w[1..])?;
                let offset = self.e.convert(Op::F2f, 32, offset);
                (Qualifiers::empty(), self.e.expect(offset, Type::new(32, 2)))
            }
        });
        let value = self.load_private(&pointer);
        self.interface.interpolation = None;
        value
    }

    pub fn system_value(&mut self, name: Builtin, component: u32) -> Value {
        if name == Builtin::LocalId && self.shader.workgroup_size[component as usize] == 1 {
            return self.e.u32(0);
        }
        let ty = if name == Builtin::FrontFacing { Type::BOOL } else { Type::B32 };
        self.e.emit(Op::Builtin, ty, &[], SystemValue { name, component: component as u8 }.pack())
    }

    pub fn local_index(&mut self) -> Value {
        let size = self.shader.workgroup_size;
        let index = (0..3).rev().filter(|&axis| size[axis as usize] > 1).fold(Value::NONE, |index, axis| {
            let id = self.local_id(axis);
            self.e.scaled_sum(index, size[axis as usize], id)
        });
        self.e.or_zero(index)
    }

    /// Where derivatives are taken in squares, each four lanes in a row are given one.
    fn local_id(&mut self, axis: u32) -> Value {
        if !self.modes.has_square_quads || axis == 2 {
            return self.system_value(Builtin::LocalId, axis);
        }
        let [x, y] = [0, 1].map(|axis| self.system_value(Builtin::LocalId, axis));
        let width = self.shader.workgroup_size[0];
        // The place among the lanes of two rows, which hold one row of squares.
        let odd_row = self.e.op_constant(Op::Iand, y, 1);
        let place = self.e.scaled_sum(odd_row, width, x);
        let half = self.e.op_constant(Op::Ushr, place, 1);
        let (upper, lowest) = if axis == 0 { (half, place) } else { (y, half) };
        let one = self.e.u32(1);
        self.e.op(Op::BitSelect, &[one, lowest, upper])
    }

    fn builtin(&mut self, builtin: BuiltIn, ty: Type) -> Result<Value> {
        let lanes = match builtin {
            BuiltIn::FragCoord => 4,
            BuiltIn::SamplePosition => 2,
            BuiltIn::TessCoord => 3,
            BuiltIn::NumWorkgroups | BuiltIn::WorkgroupSize | BuiltIn::WorkgroupId => 3,
            BuiltIn::LocalInvocationId | BuiltIn::GlobalInvocationId => 3,
            _ if (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&builtin) => {
                let mask = self.lane_mask(builtin);
                return Ok(self.ballot_as(ty, mask));
            }
            _ => 1,
        };
        let lanes = (0..lanes).map(|lane| self.builtin_lane(builtin, lane)).collect::<Result<crate::ir::Values>>()?;
        Ok(self.e.vector(&lanes))
    }

    fn builtin_lane(&mut self, builtin: BuiltIn, lane: u32) -> Result<Value> {
        let stage = self.shader.stage;
        let is_vertex = stage == Stage::Vertex;
        let is_fragment = stage == Stage::Fragment;
        let is_evaluation = stage == Stage::TessellationEvaluation;
        let is_control = stage == Stage::TessellationControl;
        let (is_known, name) = match builtin {
            BuiltIn::VertexIndex | BuiltIn::VertexId => (is_vertex, Builtin::VertexIndex),
            BuiltIn::InstanceIndex | BuiltIn::InstanceId => (is_vertex, Builtin::InstanceIndex),
            BuiltIn::BaseVertex => (is_vertex, Builtin::BaseVertex),
            BuiltIn::BaseInstance => (is_vertex, Builtin::BaseInstance),
            BuiltIn::DrawIndex => (matches!(stage, Stage::Vertex | Stage::Task | Stage::Mesh), Builtin::DrawIndex),
            BuiltIn::FragCoord => (is_fragment, Builtin::FragCoord),
            BuiltIn::FrontFacing => (is_fragment, Builtin::FrontFacing),
            BuiltIn::SampleId => (is_fragment, Builtin::SampleId),
            BuiltIn::SampleMask => (is_fragment, Builtin::SampleMask),
            BuiltIn::ShadingRateKHR => (is_fragment, Builtin::ShadingRate),
            BuiltIn::InvocationId => (is_control || stage == Stage::Geometry, Builtin::InvocationId),
            BuiltIn::PatchVertices => (is_control || is_evaluation, Builtin::PatchVertices),
            BuiltIn::TessCoord if is_evaluation && lane == 2 => return self.third_tess_coord(),
            BuiltIn::TessCoord => (is_evaluation, Builtin::TessCoord),
            BuiltIn::NumWorkgroups => (stage.has_workgroups(), Builtin::WorkgroupCount),
            BuiltIn::WorkgroupId | BuiltIn::GlobalInvocationId => (stage.has_workgroups(), Builtin::WorkgroupId),
            BuiltIn::LocalInvocationId if stage.has_workgroups() => return Ok(self.local_id(lane)),
            BuiltIn::LocalInvocationId => (false, Builtin::LocalId),
            BuiltIn::SubgroupId => (stage.has_workgroups(), Builtin::SubgroupId),
            BuiltIn::ViewIndex => (true, Builtin::ViewIndex),
            BuiltIn::SubgroupSize | BuiltIn::NumSubgroups => (true, Builtin::SubgroupSize),
            BuiltIn::SubgroupLocalInvocationId => (true, Builtin::SubgroupLane),
            BuiltIn::LocalInvocationIndex => return Ok(self.local_index()),
            BuiltIn::WorkgroupSize => return Ok(self.e.u32(self.shader.workgroup_size[lane as usize])),
            BuiltIn::SamplePosition => return Ok(self.e.float(Type::B32, 0.5)),
            BuiltIn::DeviceIndex => return Ok(self.e.u32(0)),
            BuiltIn::HelperInvocation => return Ok(self.e.emit(Op::IsHelper, Type::BOOL, &[], 0)),
            _ => return Err(Error::unsupported(format!("the built-in input {builtin:?}"))),
        };
        require(is_known, "the built-in input belongs to another stage")?;
        let value = self.system_value(name, lane);
        Ok(match builtin {
            BuiltIn::FragCoord if lane == 3 => self.e.op(Op::Frcp, &[value]),
            BuiltIn::FragCoord if lane < 2 && self.modes.integer_pixel_centers => {
                self.e.op_number(Op::Fadd, value, -0.5)
            }
            BuiltIn::InstanceId => {
                let base = self.system_value(Builtin::BaseInstance, 0);
                self.e.isub(value, base)
            }
            BuiltIn::GlobalInvocationId => {
                let size = self.shader.workgroup_size[lane as usize];
                let local = self.local_id(lane);
                self.e.scaled_sum(value, size, if size == 1 { Value::NONE } else { local })
            }
            BuiltIn::NumSubgroups => {
                let last = self.e.u32(self.shader.workgroup_invocations().wrapping_sub(1));
                let shift = self.e.op(Op::FindLsb, &[value]);
                let last = self.e.op(Op::Ushr, &[last, shift]);
                self.e.op_constant(Op::Iadd, last, 1)
            }
            _ => value,
        })
    }

    fn third_tess_coord(&mut self) -> Result<Value> {
        let [u, v] = [0, 1].map(|axis| self.system_value(Builtin::TessCoord, axis));
        match self.shader.primitives.input {
            // Both patches at an edge must get the same vertices there, so nothing may be reordered.
            Shape::Triangles => {
                let flags = std::mem::take(&mut self.e.flags);
                let rest = self.rest_of_one(u, v);
                self.e.flags = flags;
                Ok(rest)
            }
            Shape::Unknown => {
                Err(Error::unsupported("tessellation coordinates in a domain that only another stage names"))
            }
            _ => Ok(self.e.u32(0)),
        }
    }

    /// Ends the entry point.
    pub fn end_interface(&mut self) {
        if !self.e.is_reachable() || self.form() != crate::ir::Form::Scalar {
            return;
        }
        self.e.flags = Flags::empty();
        let written = self.written_lanes();
        if self.shader.stage == Stage::Geometry {
            self.must_repeat |= written != self.interface.emitted;
            self.interface.emitted = written;
            return self.end_geometry();
        }
        for (component, word) in self.output_words(&written) {
            self.e.emit(Op::Output, Type::VOID, &[word], slot(component));
        }
        if self.shader.stage == Stage::TessellationEvaluation {
            // A fragment shader that is not known may read it.
            let id = self.system_value(Builtin::PrimitiveId, 0);
            self.e.emit(Op::Output, Type::VOID, &[id], slot(4 * u32::from(Slot::PRIMITIVE_ID)));
        }
    }

    /// For each output, the lanes that have been stored to so far.
    pub fn written_lanes(&mut self) -> Vec<u16> {
        self.interface.outputs.iter().map(|&(place, _)| self.privates.cell_mut(place).written).collect()
    }

    /// The dwords that these lanes of each output have now, each after its slot, which is counted in components.
    pub fn output_words(&mut self, written: &[u16]) -> Vec<(u32, Value)> {
        let [clip_distances, cull_distances] = [BuiltIn::ClipDistance, BuiltIn::CullDistance].map(|kind| {
            let ports = self.interface.outputs.iter().map(|&(_, port)| &self.interface.ports[port as usize]);
            let last = ports.zip(written).rfind(|&(port, &lanes)| port.builtin == Some(kind) && lanes != 0);
            last.map_or(0, |(port, _)| port.component + 1)
        });
        self.shader.primitives.clip_distances = clip_distances as u8;
        self.shader.primitives.cull_distances = cull_distances as u8;
        let mut taken = [false; 4 * Slot::LOCATIONS];
        let mut words = Vec::with_capacity(4 * written.len());
        for (index, &written) in written.iter().enumerate().filter(|&(_, &lanes)| lanes != 0) {
            let (place, port) = self.interface.outputs[index];
            let port = self.interface.ports[port as usize];
            let Some(first) = first_slot(&port, clip_distances) else { continue };
            let value = self.read_own(place);
            for lane in (0..port.ty.lanes.into()).filter(|lane| written >> lane & 1 != 0) {
                let scalar = self.e.extract(value, lane);
                let own = self.e.words_of(scalar, port.number, (first / 4) as u8);
                let components = first + lane * own.len() as u32..taken.len() as u32;
                words.extend(components.zip(own).filter(|&(at, _)| !std::mem::replace(&mut taken[at as usize], true)));
            }
        }
        words
    }
}
