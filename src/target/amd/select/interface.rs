//! A stage's inputs and outputs: arguments, vertex fetch, interpolation and exports.

use super::memory::buffer_load;
use super::{Args, Selector};
use crate::error::{Error, Result};
use crate::ir::{Access, Binding, Builtin, Op, Slot, Space, Stage, SystemValue, Value};
use crate::target::amd::abi::{self, Argument};
use crate::target::amd::isa::Opcode::*;
use crate::target::amd::isa::{Extra, Flags, Reg, export};
use crate::target::amd::mir::{Arg, Bank, Inst};

/// The push constants that get an SGPR each when not all can.
const MAX_INLINE_WITH_POINTER: u32 = 8;

#[derive(Default)]
pub struct Interface {
    pub has_set_table: bool,
    /// A bit for each dword of the push constants that has an SGPR.
    inline_push_constants: u64,
    /// For each vertex attribute, its first fetched component and the run that it was fetched to.
    attributes: Vec<(u8, u8, Arg)>,
    outputs: Vec<(Slot, Arg)>,
    /// A bit for each location that is written, but for position and point size.
    varyings: u64,
    discards: bool,
}

impl Selector<'_> {
    /// Shares out the user SGPRs, and emits what comes before the shader's own code.
    pub(super) fn begin_interface(&mut self) -> Result<()> {
        let (function, stage) = (self.function, self.shader.stage);
        if !matches!(stage, Stage::Vertex | Stage::Fragment | Stage::Compute) {
            return Err(Error::unsupported(format!(
                "a {} shader for {}",
                stage.name(),
                self.machine.generation.name()
            )));
        }
        if stage == Stage::Compute && self.shader.workgroup_invocations() > 1024 {
            return Err(Error::limit("a workgroup has more than 1024 invocations"));
        }
        let (mut sets, mut push_dwords, mut needs_push_pointer, mut inputs) = (0u32, 0u64, false, [0u8; 64]);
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
                Op::Input | Op::Interpolate => {
                    let slot: Slot = function.fields(value);
                    inputs[usize::from(slot.location)] |= 1 << slot.component;
                }
                Op::Terminate | Op::Demote => self.interface.discards = true,
                _ => {}
            }
        }
        // The scratch base takes two, and each stage has up to this many other arguments.
        let others = if stage == Stage::Vertex { 5 } else { 3 };
        let mut free = (abi::user_sgprs(self.machine.generation, stage) - 2 - others) as u32;
        self.interface.has_set_table = sets.count_ones() >= free;
        free -= if self.interface.has_set_table { 1 } else { sets.count_ones() };
        if needs_push_pointer || push_dwords.count_ones() > free {
            while push_dwords.count_ones() > MAX_INLINE_WITH_POINTER.min(free - 1) {
                push_dwords &= !(1 << push_dwords.ilog2());
            }
        }
        self.interface.inline_push_constants = push_dwords;

        let locations = (0..64).zip(inputs).filter(|&(_, components)| components != 0);
        if stage == Stage::Vertex {
            locations.for_each(|(location, components)| self.fetch_attribute(location, components));
        } else if inputs != [0; 64] {
            self.abi.parameters.extend(locations.map(|(location, _)| location));
            let primitives = self.argument(Argument::PrimitiveMask);
            self.push(Inst::copy(Arg::Fixed(Reg::M0), primitives));
        }
        Ok(())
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
        let first = components.trailing_zeros() as u8;
        let run = self.op(buffer_load(components.ilog2() as u8 + 1 - first), &[index, descriptor, Arg::ZERO]);
        self.last().flags = Flags::IDXEN;
        self.last().immediate = (abi::ATTRIBUTE_STRIDE * u32::from(location) + 4 * u32::from(first)) as i32;
        self.interface.attributes.push((location, first, run));
    }

    fn sum_of(&mut self, base: Argument, id: Argument) -> Arg {
        let sources = [base, id].map(|argument| self.argument(argument));
        self.integer(Bank::Vector, Op::Iadd, &sources)
    }

    pub(super) fn lane_index(&mut self) -> Arg {
        let low = self.op(v_mbcnt_lo_u32_b32, &[Arg::ONES, Arg::ZERO]);
        if self.machine.wave_size == 64 { self.op(v_mbcnt_hi_u32_b32, &[Arg::ONES, low]) } else { low }
    }

    pub(super) fn builtin(&mut self, value: Value) -> Result<()> {
        let SystemValue { name, component } = self.function.fields(value);
        let stage = self.shader.stage;
        let mut field = |argument, bank, offset, width| {
            let packed = self.argument(argument);
            self.integer(bank, Op::Ubfe, &[packed, Arg::Constant(offset), Arg::Constant(width)])
        };
        let result = match (stage, name) {
            (Stage::Compute, Builtin::SubgroupId) => field(Argument::WaveInfo, Bank::Scalar, 6, 6),
            (Stage::Fragment, Builtin::SampleId) => field(Argument::Ancillary, Bank::Vector, 8, 4),
            (_, Builtin::SubgroupLane) => self.lane_index(),
            (Stage::Vertex | Stage::Fragment, Builtin::ViewIndex) => self.argument(Argument::ViewIndex),
            (Stage::Vertex, Builtin::VertexIndex) => self.sum_of(Argument::BaseVertex, Argument::VertexId),
            (Stage::Vertex, Builtin::InstanceIndex) => self.sum_of(Argument::BaseInstance, Argument::InstanceId),
            (Stage::Vertex, Builtin::BaseVertex) => self.argument(Argument::BaseVertex),
            (Stage::Vertex, Builtin::BaseInstance) => self.argument(Argument::BaseInstance),
            (Stage::Vertex, Builtin::DrawIndex) => self.argument(Argument::DrawIndex),
            (Stage::Compute, Builtin::LocalId) => self.argument(Argument::LocalId(component)),
            (Stage::Compute, Builtin::WorkgroupId) => self.argument(Argument::WorkgroupId(component)),
            (Stage::Compute, Builtin::WorkgroupCount) => self.argument(Argument::WorkgroupCount(component)),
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
            (Stage::Fragment, _) => {
                let index = self.abi.parameter(slot);
                if index >= Slot::GENERIC {
                    return Err(Error::limit("the shader reads more than 32 varyings"));
                }
                let (result, extra) =
                    (self.program.group(Bank::Vector, 1), Extra::Attribute { index, channel: slot.component });
                if let [i, j] = *operands {
                    let (i, j) = (self.vgprs(i), self.vgprs(j));
                    self.set(result, v_interp_p1_f32, &[i]).extra = extra;
                    self.set(result, v_interp_p2_f32, &[j, result]).extra = extra;
                } else {
                    self.abi.flat |= 1 << index;
                    self.set(result, v_interp_mov_f32, &[Arg::Constant(2)]).extra = extra;
                }
                result
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define(value, &[result]);
        Ok(())
    }

    pub(super) fn output(&mut self, value: Value) -> Result<()> {
        let (slot, data): (Slot, _) = (self.function.fields(value), self.function.operand(value, 0));
        let is_exported = match self.shader.stage {
            Stage::Vertex => slot.location <= Slot::VIEWPORT,
            Stage::Fragment => slot.location < 8 || (Slot::DEPTH..=Slot::SECOND_COLOR).contains(&slot.location),
            _ => false,
        };
        if !is_exported {
            return Err(Error::unsupported(format!(
                "an output at location {} in a {} shader",
                slot.location,
                self.shader.stage.name()
            )));
        }
        if self.function.op(data) != Op::Undef {
            self.interface.outputs.push((slot, self.get(data)));
            self.interface.varyings |=
                u64::from(!matches!(slot.location, Slot::POSITION | Slot::POINT_SIZE)) << slot.location;
        }
        if self.interface.varyings.count_ones() > Slot::GENERIC.into() {
            return Err(Error::limit("the shader writes more than 32 varyings"));
        }
        Ok(())
    }

    /// The components of an output. Those that were not written are `None`.
    fn written(&self, location: u8) -> [Arg; 4] {
        let mut components = [Arg::None; 4];
        for &(slot, data) in self.interface.outputs.iter().filter(|(slot, _)| slot.location == location) {
            components[usize::from(slot.component)] = data;
        }
        components
    }

    pub(super) fn end_interface(&mut self) {
        let mut exports = match self.shader.stage {
            Stage::Vertex => self.vertex_exports(),
            Stage::Fragment => self.fragment_exports(),
            _ => return,
        };
        // All copies come first: one after an export would have to wait if it reused a register.
        let mut copies: Vec<(Arg, Arg)> = Vec::new();
        for source in exports
            .iter_mut()
            .flat_map(|export| &mut export.sources)
            .filter(|source| **source != Arg::None && !source.is_vector())
        {
            let known = copies.iter().find(|(from, _)| from == source).map(|&(_, copy)| copy);
            let copy = known.unwrap_or_else(|| self.copy_of(Bank::Vector, &[*source]));
            copies.push((std::mem::replace(source, copy), copy));
        }
        if exports.is_empty() && self.interface.discards {
            self.null_export();
        }
        exports.into_iter().for_each(|export| _ = self.push(export));
    }

    fn vertex_exports(&mut self) -> Vec<Inst> {
        let or = |given: Arg, default: f32| if given == Arg::None { Arg::Constant(default.to_bits()) } else { given };
        let [x, y, z, w] = self.written(Slot::POSITION);
        let [size, layer, viewport] =
            [Slot::POINT_SIZE, Slot::LAYER, Slot::VIEWPORT].map(|location| self.written(location)[0]);
        // The viewport's index shares a dword with the layer.
        let layer_and_viewport = match viewport {
            Arg::None => layer,
            _ => self.op(v_lshl_or_b32, &[viewport, Arg::Constant(16), or(layer, 0.0)]),
        };
        let positions = [
            (Slot::POSITION, [or(x, 0.0), or(y, 0.0), or(z, 0.0), or(w, 1.0)]),
            (Slot::POINT_SIZE, [size, Arg::None, layer_and_viewport, Arg::None]),
            (Slot::DISTANCES, self.written(Slot::DISTANCES)),
            (Slot::DISTANCES + 1, self.written(Slot::DISTANCES + 1)),
        ];
        let mut exports = Vec::with_capacity(8);
        for (location, components) in positions.into_iter().filter(|(_, components)| *components != [Arg::None; 4]) {
            exports.push(export_of(export::POSITION + self.abi.positions.len() as i32, components));
            self.abi.positions.push(location);
        }
        exports.last_mut().expect("there is always a position").flags = Flags::DONE;

        // The fragment shader is not known, and may read the primitive's id, which goes last if there is room.
        let primitive = self.argument(Argument::PrimitiveId);
        self.interface.outputs.push((Slot { location: Slot::PRIMITIVE_ID, component: 0 }, primitive));
        let locations = self.interface.varyings | 1 << Slot::PRIMITIVE_ID;
        for location in (0..64).filter(|location| locations >> location & 1 != 0).take(Slot::GENERIC.into()) {
            let index = self.abi.parameter(Slot { location, component: 0 });
            exports.push(export_of(export::PARAMETER + i32::from(index), self.written(location)));
        }
        exports
    }

    fn fragment_exports(&mut self) -> Vec<Inst> {
        let [depth, stencil, mask] =
            [Slot::DEPTH, Slot::STENCIL, Slot::SAMPLE_MASK].map(|location| self.written(location)[0]);
        self.abi.is_dual_source = self.written(Slot::SECOND_COLOR) != [Arg::None; 4];
        let colors = (0..8)
            .zip(0..)
            .chain([(Slot::SECOND_COLOR, 1)])
            .map(|(location, index)| (export::COLOR + index, self.written(location)));
        let all = [(export::DEPTH, [depth, stencil, mask, Arg::None])].into_iter().chain(colors);
        let mut exports: Vec<Inst> = all
            .filter(|(_, components)| *components != [Arg::None; 4])
            .map(|(target, components)| export_of(target, components))
            .collect();
        if let Some(last) = exports.last_mut() {
            last.flags = Flags::DONE | Flags::VALID_MASK;
        }
        exports
    }

    /// Tells the hardware which pixels were discarded, and nothing else.
    pub(super) fn null_export(&mut self) {
        self.push(Inst { flags: Flags::DONE | Flags::VALID_MASK, ..export_of(export::NULL, [Arg::None; 4]) });
    }
}

fn export_of(target: i32, components: [Arg; 4]) -> Inst {
    Inst { immediate: target, ..Inst::new(exp, Arg::None, &components) }
}
