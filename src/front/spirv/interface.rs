//! A stage's inputs and outputs in the scalar form.
//!
//! Both are private variables whose leaves are tied to *ports*. Reading an input's leaf reads its
//! port on the spot; outputs are copied to theirs when the entry point ends.

use spirv::{BuiltIn, GlslStd450Op, StorageClass};

use super::decoration::{Decorations, Qualifiers};
use super::item::{Item, is_not};
use super::private::{Place, Role};
use super::translator::Translator;
use super::types::{Kind, Number, TypeRef};
use crate::ir::{Builtin, Flags, Op, Packed, Slot, Stage, SystemValue, Type, Value};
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
}

#[derive(Default)]
pub struct Interface {
    ports: Vec<Port>,
    outputs: Vec<(Place, u32)>,
    /// The cull distances follow this many clip distances.
    clip_inputs: u32,
    /// While an `interpolateAt` function reads an input: where, and at what offset from there.
    interpolation: Option<(Qualifiers, Value)>,
}

impl Interface {
    pub fn clear(&mut self) {
        self.ports.clear();
        self.outputs.clear();
        self.clip_inputs = 0;
        self.interpolation = None;
    }
}

/// The first slot of a port, counted in components, unless the port is a system value.
fn first_slot(port: &Port, clip_distances: u32) -> Option<u32> {
    let (location, before) = match port.builtin {
        None => (0, 0),
        Some(BuiltIn::Position) => (Slot::POSITION, 0),
        Some(BuiltIn::PointSize) => (Slot::POINT_SIZE, 0),
        Some(BuiltIn::ClipDistance) => (Slot::DISTANCES, 0),
        Some(BuiltIn::CullDistance) => (Slot::DISTANCES, clip_distances),
        Some(BuiltIn::Layer) => (Slot::LAYER, 0),
        Some(BuiltIn::ViewportIndex) => (Slot::VIEWPORT, 0),
        Some(BuiltIn::PrimitiveId) => (Slot::PRIMITIVE_ID, 0),
        Some(BuiltIn::PointCoord) => (Slot::POINT_COORD, 0),
        Some(BuiltIn::FragDepth) => (Slot::DEPTH, 0),
        Some(BuiltIn::FragStencilRefEXT) => (Slot::STENCIL, 0),
        Some(BuiltIn::SampleMask) => (Slot::SAMPLE_MASK, 0),
        _ => return None,
    };
    Some(4 * u32::from(location) + before + port.component)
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
        self.add_ports(ty, &decorations, &mut decorations.location.unwrap_or(0))?;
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
                self.interface.ports.push(Port { ty, number, builtin, component, qualifiers });
                *next += taken;
                Ok(())
            }
        }
    }

    pub fn read_port(&mut self, port: u32) -> Result<Value> {
        let port = self.interface.ports[port as usize];
        if port.qualifiers.contains(Qualifiers::PER_VERTEX) {
            return Err(Error::unsupported("per-vertex fragment inputs"));
        }
        let first = match (first_slot(&port, self.interface.clip_inputs), port.builtin) {
            (None, Some(builtin)) | (_, Some(builtin @ BuiltIn::SampleMask)) => {
                let value = self.builtin(builtin, port.ty)?;
                return Ok(self.e.expect(value, port.ty));
            }
            (first, _) => first.unwrap_or(0),
        };
        let is_smooth = self.shader.stage == Stage::Fragment
            && port.number == Number::Float
            && port.ty.bits < 64
            && !port.qualifiers.contains(Qualifiers::FLAT);
        let barycentrics = is_smooth.then(|| self.barycentrics(port.qualifiers));
        let value = self.e.vector_of(port.ty.lanes, |e, lane| {
            let mut word = |component| match barycentrics {
                Some(at) => e.emit(Op::Interpolate, Type::B32, &at, slot(first + component)),
                None => e.emit(Op::Input, Type::B32, &[], slot(first + component)),
            };
            match port.ty.bits {
                32 => word(lane),
                64 => {
                    let halves = [word(2 * lane), word(2 * lane + 1)];
                    e.op(Op::Pack, &halves)
                }
                bits => {
                    let word = word(lane);
                    e.convert(if port.number == Number::Float { Op::F2f } else { Op::U2u }, bits, word)
                }
            }
        });
        Ok(self.e.expect(value, port.ty))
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
            let id = self.system_value(Builtin::LocalId, axis);
            self.e.scaled_sum(index, size[axis as usize], id)
        });
        self.e.or_zero(index)
    }

    fn builtin(&mut self, builtin: BuiltIn, ty: Type) -> Result<Value> {
        let lanes = match builtin {
            BuiltIn::FragCoord => 4,
            BuiltIn::SamplePosition => 2,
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
        let (stage, name) = match builtin {
            BuiltIn::VertexIndex | BuiltIn::VertexId => (Stage::Vertex, Builtin::VertexIndex),
            BuiltIn::InstanceIndex | BuiltIn::InstanceId => (Stage::Vertex, Builtin::InstanceIndex),
            BuiltIn::BaseVertex => (Stage::Vertex, Builtin::BaseVertex),
            BuiltIn::BaseInstance => (Stage::Vertex, Builtin::BaseInstance),
            BuiltIn::DrawIndex => (Stage::Vertex, Builtin::DrawIndex),
            BuiltIn::FragCoord => (Stage::Fragment, Builtin::FragCoord),
            BuiltIn::FrontFacing => (Stage::Fragment, Builtin::FrontFacing),
            BuiltIn::SampleId => (Stage::Fragment, Builtin::SampleId),
            BuiltIn::SampleMask => (Stage::Fragment, Builtin::SampleMask),
            BuiltIn::NumWorkgroups => (Stage::Compute, Builtin::WorkgroupCount),
            BuiltIn::WorkgroupId | BuiltIn::GlobalInvocationId => (Stage::Compute, Builtin::WorkgroupId),
            BuiltIn::LocalInvocationId => (Stage::Compute, Builtin::LocalId),
            BuiltIn::SubgroupId => (Stage::Compute, Builtin::SubgroupId),
            BuiltIn::ViewIndex => (self.shader.stage, Builtin::ViewIndex),
            BuiltIn::SubgroupSize | BuiltIn::NumSubgroups => (self.shader.stage, Builtin::SubgroupSize),
            BuiltIn::SubgroupLocalInvocationId => (self.shader.stage, Builtin::SubgroupLane),
            BuiltIn::LocalInvocationIndex => return Ok(self.local_index()),
            BuiltIn::WorkgroupSize => return Ok(self.e.u32(self.shader.workgroup_size[lane as usize])),
            BuiltIn::SamplePosition => return Ok(self.e.float(Type::B32, 0.5)),
            BuiltIn::DeviceIndex => return Ok(self.e.u32(0)),
            BuiltIn::HelperInvocation => return Ok(self.e.emit(Op::IsHelper, Type::BOOL, &[], 0)),
            _ => return Err(Error::unsupported(format!("the built-in input {builtin:?}"))),
        };
        require(stage == self.shader.stage, "the built-in input belongs to another stage")?;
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
                let local = self.system_value(Builtin::LocalId, lane);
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

    pub fn write_outputs(&mut self) {
        if !self.e.is_reachable() {
            return;
        }
        self.e.flags = Flags::empty();
        let mut clip_distances = 0;
        for &(place, port) in &self.interface.outputs {
            let port = &self.interface.ports[port as usize];
            if port.builtin == Some(BuiltIn::ClipDistance) && self.privates.cell_mut(place).written != 0 {
                clip_distances = port.component + 1;
            }
        }
        let mut taken = [false; 256];
        for index in 0..self.interface.outputs.len() {
            let (place, port) = self.interface.outputs[index];
            let port = self.interface.ports[port as usize];
            let written = self.privates.cell_mut(place).written;
            let Some(first) = first_slot(&port, clip_distances).filter(|_| written != 0) else { continue };
            let value = self.read_own(place);
            for lane in (0..port.ty.lanes.into()).filter(|lane| written >> lane & 1 != 0) {
                let value = self.e.extract(value, lane);
                let widen =
                    [Op::U2u, Op::U2u, Op::I2i, Op::F2f][if port.ty.bits == 64 { 0 } else { port.number as usize }];
                let low = self.e.convert(widen, 32, value);
                let high = (port.ty.bits == 64).then(|| self.e.op(Op::HighHalf, &[value]));
                let first = first + lane * (1 + u32::from(high.is_some()));
                for (component, word) in (first..4 * Slot::LOCATIONS as u32).zip([low].into_iter().chain(high)) {
                    if !std::mem::replace(&mut taken[component as usize], true) {
                        self.e.emit(Op::Output, Type::VOID, &[word], slot(component));
                    }
                }
            }
        }
    }
}
