//! A stage's inputs: arguments, vertex fetch and interpolation.

use super::memory::buffer_load;
use super::subgroup::Move;
use super::{Args, Selector};
use crate::back::amd::abi;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Flags, Reg};
use crate::back::amd::mir::{Arg, Bank, Inst, Kind, Notes};
use crate::back::amd::stage::HardwareStage;
use crate::ir::{Access, Binding, Builtin, Op, Properties, Slot, Space, Stage, SystemValue, Value};
use crate::support::error::{Error, Result};

/// The push constants that get an SGPR each when not all can.
const MAX_INLINE_WITH_POINTER: u32 = 8;
/// How many inputs of a fragment shader are loaded together on gfx1100, and from how many instructions.
const MAX_PLANES_AHEAD: usize = 4;
const PLANE_DISTANCE: usize = 16;

#[derive(Default)]
pub struct Interface {
    pub has_set_table: bool,
    /// A bit for each dword of the push constants that has an SGPR.
    inline_push_constants: u64,
    /// For each vertex attribute, its first fetched component and the run that it was fetched to.
    attributes: Vec<(u8, u8, Arg)>,
    /// What `load_planes_ahead` has loaded for the next inputs, in their order.
    planes: Args,
    pub outputs: Vec<(Slot, Arg)>,
    pub ring: Option<super::ngg::Ring>,
    /// A bit for each location that is written, but for position and point size.
    varyings: u64,
    /// What a wrapped shader has made, if it does not pass its primitives through.
    pub made: Option<super::ngg::Made>,
}

impl Selector<'_> {
    /// Shares out the user SGPRs, and emits what comes before the shader's own code.
    pub(super) fn begin_interface(&mut self) -> Result<()> {
        let function = self.function;
        let stage = self.shader.stage;
        let hardware = self.hardware_stage();
        if self.abi.hands_on {
            self.protect_waiting_lanes();
        }
        if self.shader.workgroup_invocations() > 1024 {
            return Err(Error::limit("a workgroup has more than 1024 invocations"));
        }
        let mut sets = 0u32;
        let mut push_dwords = 0u64;
        let mut needs_push_pointer = false;
        let mut inputs = [0u8; 64];
        let mut has_lds = false;
        let mut passes_id = stage == Stage::Vertex;
        for value in function.values().filter(|&value| self.liveness.is_live(value)) {
            match function.op(value) {
                Op::Descriptor => {
                    sets |= 1 << self.shader.variables[function.fields::<Binding>(value).variable as usize].set
                }
                Op::Load if function.fields::<Access>(value).space == Space::Push => {
                    match self.push_constant_dwords(value) {
                        Some(dwords) => push_dwords |= dwords,
                        None => needs_push_pointer = true,
                    }
                }
                Op::Input | Op::Interpolate | Op::Corner => {
                    let slot: Slot = function.fields(value);
                    // The layer is an argument.
                    inputs[usize::from(slot.location)] |= u8::from(slot.location != Slot::LAYER) << slot.component;
                }
                Op::Load | Op::Store | Op::Atomic => has_lds |= function.fields::<Access>(value).space == Space::Shared,
                Op::Output if function.op(function.operand(value, 0)) != Op::Undef => {
                    let location = function.fields::<Slot>(value).location;
                    self.interface.varyings |=
                        u64::from(!matches!(location, Slot::POSITION | Slot::POINT_SIZE | Slot::SHADING_RATE))
                            << location;
                }
                Op::Output => passes_id &= function.fields::<Slot>(value).location != Slot::PRIMITIVE_ID,
                _ => {}
            }
        }
        if stage == Stage::TessellationEvaluation && self.interface.varyings.count_ones() > Slot::GENERIC.into() {
            // As from a vertex shader, the id is passed on only if there is room.
            self.interface.varyings &= !(1 << Slot::PRIMITIVE_ID);
        }
        if self.interface.varyings.count_ones() > Slot::GENERIC.into() {
            return Err(Error::limit("the shader writes more than 32 varyings"));
        }
        let mut free = hardware.free_user_sgprs(self.machine.generation, stage);
        self.interface.has_set_table = sets.count_ones() >= free;
        free -= if self.interface.has_set_table { 1 } else { sets.count_ones() };
        if needs_push_pointer || push_dwords.count_ones() > free {
            while push_dwords.count_ones() > MAX_INLINE_WITH_POINTER.min(free - 1) {
                push_dwords &= !(1 << push_dwords.ilog2());
            }
        }
        // A ray tracing shader shares its registers with all others of its pipeline.
        self.interface.has_set_table |= stage.traces_rays();
        self.interface.inline_push_constants = if stage.traces_rays() { 0 } else { push_dwords };

        let locations = (0..64).zip(inputs).filter(|&(_, components)| components != 0);
        if has_lds && self.limits().lds_limit_in_m0 {
            self.push(Inst::copy(Arg::Fixed(Reg::M0), Arg::ONES));
        }
        if hardware.is_merged() && !stage.shades_vertices() {
            // It starts with no meaning in exec.
            self.push(Inst::copy(Arg::EXEC, Arg::ONES));
        }
        if matches!(hardware, HardwareStage::Vertex | HardwareStage::Ngg) {
            self.list_parameters(passes_id);
        }
        if stage.shades_vertices() {
            // A wave that has its vertices sooner lets the fragment shader start sooner.
            self.set(Arg::None, s_setprio, &[]).immediate = 3;
            if self.limits().ngg {
                self.begin_ngg();
            }
        }
        if stage == Stage::Vertex {
            locations.for_each(|(location, components)| self.fetch_attribute(location, components));
        } else if inputs != [0; 64] {
            self.abi.parameters.extend(locations.map(|(location, _)| location));
            let primitives = self.argument(Argument::PrimitiveMask);
            self.push(Inst::copy(Arg::Fixed(Reg::M0), primitives));
        }
        Ok(())
    }

    /// A fragment shader that is not known may read the primitive's id, which goes last if there is room.
    fn list_parameters(&mut self, passes_id: bool) {
        let written = self.interface.varyings | u64::from(passes_id) << Slot::PRIMITIVE_ID;
        self.abi.per_primitive |= u64::from(passes_id && self.limits().primitive_parameters) << Slot::PRIMITIVE_ID;
        for group in [!self.abi.per_primitive, self.abi.per_primitive] {
            self.abi.parameters.extend((0..64).filter(|location| (written & group) >> location & 1 != 0));
        }
        self.abi.parameters.truncate(Slot::GENERIC.into());
        if self.limits().attribute_ring {
            self.abi.keep_first_parameter_for_vertices();
        }
    }

    /// A bit for each dword that a load of push constants uses, if they are known and among the first 64.
    fn push_constant_dwords(&self, load: Value) -> Option<u64> {
        let (access, ty): (Access, _) = (self.function.fields(load), self.function.ty(load));
        let first = (self.function.constant(self.function.operand(load, 1))? + u64::from(access.offset)) / 4;
        let used = u64::from(self.liveness.used_lanes(load)) & ((1 << ty.lanes) - 1);
        (ty.bits == 32 && first + u64::from(ty.lanes) <= 64).then(|| used << first)
    }

    pub(super) fn inline_push_constants(&mut self, load: Value) -> Option<Args> {
        let access: Access = self.function.fields(load);
        let used = (access.space == Space::Push).then(|| self.push_constant_dwords(load))??;
        let first = (self.function.constant(self.function.operand(load, 1))? as u32 + access.offset) as u8 / 4;
        let dwords = first..first + self.function.ty(load).lanes;
        let is_inline = used & !self.interface.inline_push_constants == 0;
        let argument =
            |dword| if used >> dword & 1 != 0 { self.argument(Argument::PushConstant(dword)) } else { Arg::ZERO };
        is_inline.then(|| dwords.map(argument).collect())
    }

    fn fetch_attribute(&mut self, location: u8, components: u8) {
        // All attributes share the index and the descriptor of the first.
        let [index, descriptor] = match self.interface.attributes.is_empty() {
            true => {
                let table = self.pointer(Argument::VertexBuffers);
                let descriptor = self.scalar_load(table, Arg::ZERO, 0, 4);
                [self.sum_of(Argument::BaseVertex, Argument::VertexId), descriptor]
            }
            false => [self.last().sources[0], self.last().sources[1]],
        };
        let mut first = components.trailing_zeros() as u8;
        let mut end = components.ilog2() as u8 + 1;
        if !self.has(buffer_load(end - first)) {
            first = 0;
            end = 4;
        }
        let run = self.op(buffer_load(end - first), &[index, descriptor, Arg::ZERO]);
        self.last().flags = Flags::IDXEN;
        self.last().notes = Notes::READ_ONLY;
        self.last().immediate = (abi::ATTRIBUTE_STRIDE * u32::from(location) + 4 * u32::from(first)) as i32;
        self.interface.attributes.push((location, first, run));
    }

    fn sum_of(&mut self, base: Argument, id: Argument) -> Arg {
        let sources = [base, id].map(|argument| self.argument(argument));
        self.integer(Bank::Vector, Op::Iadd, &sources)
    }

    /// The number of each lane, counted from `first`.
    pub(super) fn lane_index(&mut self, first: Arg) -> Arg {
        let low = self.op(v_mbcnt_lo_u32_b32, &[Arg::ONES, first]);
        if self.machine.wave_size == 64 { self.op(v_mbcnt_hi_u32_b32, &[Arg::ONES, low]) } else { low }
    }

    /// An argument that may be in a register which is not allocated.
    fn argument_anywhere(&mut self, argument: Argument) -> Arg {
        abi::trap_register(argument, self.machine.generation).map_or_else(|| self.argument(argument), Arg::Fixed)
    }

    fn workgroup_id(&mut self, axis: u8) -> Arg {
        let argument = Argument::WorkgroupId(axis);
        match abi::trap_register(argument, self.machine.generation) {
            None => self.argument(argument),
            Some(reg) if axis == 0 => self.op(s_mov_b32, &[Arg::Fixed(reg)]),
            Some(_) => self.field(argument, [16 * u32::from(axis - 1), 16]),
        }
    }

    /// Some bits of an argument.
    fn field(&mut self, argument: Argument, [offset, width]: [u32; 2]) -> Arg {
        let bank = if argument.is_vector() { Bank::Vector } else { Bank::Scalar };
        let packed = self.argument_anywhere(argument);
        self.integer(bank, Op::Ubfe, &[packed, Arg::Constant(offset), Arg::Constant(width)])
    }

    fn workgroup_count(&mut self, axis: u8) -> Arg {
        if self.limits().counts_in_sgprs {
            return self.argument(Argument::WorkgroupCount(axis));
        }
        let halves = [0, 1].map(|half| self.argument(Argument::WorkgroupCountAddress(half)));
        let address = self.run(Bank::Scalar, &halves);
        self.scalar_load(address, Arg::ZERO, 4 * u32::from(axis), 1)
    }

    /// Fails on the generations before gfx1030.
    pub(super) fn require_rdna2(&self, what: &str) -> Result<()> {
        self.machine.generation.require_rdna2(what)
    }

    /// Each axis has two bits, which are 1 for two pixels.
    fn shading_rate(&mut self) -> Result<Arg> {
        self.require_rdna2("shading rates")?;
        let ancillary = self.argument(Argument::Ancillary);
        let across = self.op(v_and_b32, &[Arg::Constant(1 << 2), ancillary]);
        let down = self.field(Argument::Ancillary, [4, 1]);
        Ok(self.op(v_or_b32, &[across, down]))
    }

    fn rotation(&mut self) -> Result<Arg> {
        self.require_rdna2("barycentric coordinates")?;
        let all = self.argument(Argument::Rotations);
        let lane = self.lane_index(Arg::ZERO);
        let half = self.op(v_lshrrev_b32, &[Arg::Constant(1), lane]);
        let first_bit = self.op(v_and_b32, &[Arg::Constant(!1), half]);
        Ok(self.op(v_bfe_u32, &[all, first_bit, Arg::Constant(2)]))
    }

    pub(super) fn builtin(&mut self, value: Value) -> Result<()> {
        let SystemValue { name, component } = self.function.fields(value);
        let stage = self.shader.stage;
        let [_, rows @ ..] = self.shader.workgroup_size;
        let is_packed = self.limits().packed_local_ids && (rows != [1, 1] || component > 0);
        let result = match (stage, name) {
            (Stage::Compute | Stage::Task, Builtin::SubgroupId) => {
                self.field(Argument::WaveInfo, self.limits().wave_index)
            }
            (Stage::Compute | Stage::Task, Builtin::LocalId) if is_packed => {
                self.field(Argument::LocalId(0), [10 * u32::from(component), 10])
            }
            (Stage::Fragment, Builtin::SampleId) => self.field(Argument::Ancillary, [8, 4]),
            (_, Builtin::SubgroupLane) => self.lane_index(Arg::ZERO),
            (Stage::Fragment, Builtin::ShadingRate) => self.shading_rate()?,
            (Stage::Fragment, Builtin::Rotation) => self.rotation()?,
            (_, Builtin::ViewIndex) if stage != Stage::Compute => self.argument(Argument::ViewIndex),
            (Stage::Vertex, Builtin::VertexIndex) => self.sum_of(Argument::BaseVertex, Argument::VertexId),
            (Stage::Vertex, Builtin::InstanceIndex) => self.sum_of(Argument::BaseInstance, Argument::InstanceId),
            (Stage::Vertex, Builtin::BaseVertex) => self.argument(Argument::BaseVertex),
            (Stage::Vertex, Builtin::BaseInstance) => self.argument(Argument::BaseInstance),
            (Stage::Vertex | Stage::Task | Stage::Mesh, Builtin::DrawIndex) => self.argument(Argument::DrawIndex),
            (Stage::Compute | Stage::Task, Builtin::LocalId) => self.argument(Argument::LocalId(component)),
            (Stage::Compute | Stage::Task, Builtin::WorkgroupId) => self.workgroup_id(component),
            (Stage::Compute | Stage::Task | Stage::Mesh, Builtin::WorkgroupCount) => self.workgroup_count(component),
            (Stage::Fragment, Builtin::FragCoord) => self.argument(Argument::FragCoord(component)),
            (Stage::Fragment, Builtin::SampleMask) => self.argument(Argument::SampleCoverage),
            (Stage::Fragment, Builtin::FrontFacing) => {
                let face = self.argument(Argument::FrontFace);
                self.op(v_cmp_lt_f32, &[Arg::ZERO, face])
            }
            _ => match abi::BARYCENTRICS.iter().position(|&kind| kind == name && stage == Stage::Fragment) {
                Some(kind) => self.argument(Argument::Barycentric(kind as u8, component)),
                None => {
                    return Err(Error::unsupported(format!(
                        "the built-in `{}` in a {} shader",
                        name.name(),
                        stage.name()
                    )));
                }
            },
        };
        self.define(value, &[result]);
        Ok(())
    }

    pub(super) fn input(&mut self, value: Value) -> Result<()> {
        let (slot, operands): (Slot, _) = (self.function.fields(value), self.function.operands(value));
        let result = match (self.shader.stage, operands) {
            (Stage::Vertex, []) => {
                let attribute = self.interface.attributes.iter().find(|(location, ..)| *location == slot.location);
                let &(_, first, run) = attribute.expect("every live input was fetched");
                run.slice(slot.component - first, 1)
            }
            (Stage::Fragment, _) if slot.location == Slot::LAYER => {
                self.field(Argument::Ancillary, [16, self.limits().layer_bits])
            }
            (Stage::Fragment, _) => {
                let index = self.abi.parameter(slot);
                if index >= Slot::GENERIC {
                    return Err(Error::limit("the shader reads more than 32 varyings"));
                }
                let (weights, corner) = match self.function.op(value) {
                    Op::Corner => (&[][..], self.function.immediate(operands[0]) as u16),
                    _ => (operands, 0),
                };
                if self.function.op(value) == Op::Corner {
                    self.require_rdna2("inputs at a triangle's vertices")?;
                    self.abi.explicit |= 1 << index;
                }
                self.abi.flat |= u64::from(weights.is_empty()) << index;
                if self.has(lds_param_load) {
                    self.interpolate_in_registers(value, weights, corner)
                } else {
                    self.interpolate_from_lds(Extra::Attribute { index, channel: slot.component }, weights, corner)
                }
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define(value, &[result]);
        Ok(())
    }

    /// Without barycentric coordinates, it gives the value at one vertex.
    fn interpolate_from_lds(&mut self, attribute: Extra, barycentrics: &[Value], corner: u16) -> Arg {
        let result = self.program.group(Bank::Vector, 1);
        if let [i, j] = *barycentrics {
            let i = self.vgprs(i);
            let j = self.vgprs(j);
            result.temps().for_each(|temp| self.program.temps[temp.index()].is_interpolated = true);
            self.set(result, v_interp_p1_f32, &[i]).extra = attribute;
            self.set(result, v_interp_p2_f32, &[j, result]).extra = attribute;
        } else {
            self.set(result, v_interp_mov_f32, &[Arg::Constant((u32::from(corner) + 2) % 3)]).extra = attribute;
        }
        result
    }

    /// Loads the three values of an input into the lanes of each quad, the inactive ones too.
    fn load_plane(&mut self, input: Value) -> Arg {
        let plane = if self.is_in_divergent_scope() {
            let shared = self.wave_temp(0).slice(0, 1);
            self.push(Inst::pseudo(Kind::Define, shared, Arg::None)).results[0]
        } else {
            self.program.group(Bank::Vector, 1)
        };
        self.keep_in_registers(plane);
        let slot: Slot = self.function.fields(input);
        let index = self.abi.parameter(slot);
        self.set(plane, lds_param_load, &[]).extra = Extra::Attribute { index, channel: slot.component };
        plane
    }

    /// Starts the loads of an input and of the next few, so that only the first is waited for in full.
    fn load_planes_ahead(&mut self, first: Value) {
        let function = self.function;
        let liveness = self.liveness;
        let most = if self.is_in_divergent_scope() { 1 } else { MAX_PLANES_AHEAD };
        let near = (first.0..function.end().0).map(Value).take(PLANE_DISTANCE);
        let straight = near.take_while(|&value| !function.op(value).is(Properties::CONTROL | Properties::EFFECT));
        let is_input = |&value: &Value| {
            liveness.is_live(value)
                && matches!(function.op(value), Op::Input | Op::Interpolate | Op::Corner)
                && function.fields::<Slot>(value).location != Slot::LAYER
        };
        self.interface.planes = straight.filter(is_input).take(most).map(|input| self.load_plane(input)).collect();
    }

    fn interpolate_in_registers(&mut self, input: Value, weights: &[Value], corner: u16) -> Arg {
        let weights: Args = weights.iter().map(|&weight| self.vgprs(weight)).collect();
        if self.interface.planes.is_empty() {
            self.load_planes_ahead(input);
        }
        let plane = self.interface.planes.remove(0);
        let [i, j] = weights[..] else { return self.move_lanes(plane, Move::Quad(corner * 0b0101_0101)) };
        let partial = self.op(v_interp_p10_f32, &[plane, i, plane]);
        self.op(v_interp_p2_f32_inreg, &[plane, j, partial])
    }
}
