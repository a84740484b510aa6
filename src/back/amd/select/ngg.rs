//! The last stage before the rasterizer, as the hardware runs it from gfx1010 on.
//!
//! A wave has some vertices and some primitives, each from its first lane on, and starts with no meaning in exec. It
//! passes its primitives on as they came, without culling any. Up to gfx1030 it does so first, once its group has asked
//! for room. From gfx1100 on the varyings go to a ring in memory, which comes before any export, so it does so last.
//!
//! A geometry or mesh shader says itself what it has made, and all of that is sent at its end.

use super::Selector;
use super::outputs::export_of;
use crate::back::amd::abi;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Generation, Reg, export, message};
use crate::back::amd::mir::{Arg, Bank, Fence, Inst, Kind};
use crate::ir::{Slot, Stage};

/// The ring is written fastest in whole cache lines: all four components, for this many lanes.
const LANES_IN_LINE: u32 = 8;

/// The byte of `Argument::Counts` that counts them.
#[derive(Clone, Copy)]
enum Lanes {
    Vertices = 0,
    Primitives = 1,
}

#[derive(Clone, Copy)]
pub struct Ring {
    descriptor: Arg,
    /// That of the group.
    offset: Arg,
    /// Where a wave without vertices goes on.
    after_vertices: u32,
}

/// The operands of `export`.
#[derive(Clone, Copy)]
pub struct Made {
    /// By `Lanes`.
    pub counts: [Arg; 2],
    /// Each lane's primitive, as it is exported.
    pub vertices: Arg,
}

impl Selector<'_> {
    /// Leaves the lanes of the vertices switched on.
    pub(super) fn begin_ngg(&mut self) {
        let id_parameter = self.abi.parameters.iter().position(|&location| location == Slot::PRIMITIVE_ID);
        let id_parameter = id_parameter.filter(|_| self.shader.stage == Stage::Vertex);
        self.abi.is_passthrough = id_parameter.is_none() || self.limits().primitive_parameters;
        if self.limits().attribute_ring {
            return self.begin_with_ring(id_parameter);
        }
        self.ask_for_room();
        let sent = self.program.label();
        self.switch_on(Lanes::Primitives, sent);
        self.export_primitive();
        let id = self.argument(Argument::PrimitiveId);
        match id_parameter {
            None => self.bind(Kind::Label, sent),
            Some(parameter) if self.abi.is_passthrough => {
                self.push(export_of(export::PARAMETER + parameter as i32, [id, Arg::None, Arg::None, Arg::None]));
                self.bind(Kind::Label, sent);
            }
            Some(_) => self.give_id_to_first_vertex(id, sent),
        }
        let exit = self.exit_label();
        self.switch_on(Lanes::Vertices, exit);
    }

    /// The first wave of a group says how many vertices and primitives the group will export.
    fn ask_for_room(&mut self) {
        if self.machine.generation == Generation::Gfx1010 {
            // It hangs if the message comes before all waves of the group have started.
            self.op(s_barrier, &[]);
        }
        let asked = self.program.label();
        let counts = self.argument(Argument::Counts);
        self.op(s_and_b32, &[counts, Arg::Constant(15 << 24)]);
        self.branch(s_cbranch_scc1, asked);
        let group = self.argument(Argument::GroupCounts);
        let vertices = self.op(s_bfe_u32, &[group, Arg::Constant(9 << 16 | 12)]);
        let primitives = self.op(s_bfe_u32, &[group, Arg::Constant(9 << 16 | 22)]);
        let shifted = self.op(s_lshl_b32, &[primitives, Arg::Constant(12)]);
        self.set(Arg::Fixed(Reg::M0), s_or_b32, &[shifted, vertices]);
        self.set(Arg::None, s_sendmsg, &[]).immediate = message::ALLOCATE;
        self.bind(Kind::Label, asked);
    }

    /// The second word of a mesh's primitive.
    fn routing(&mut self) -> Arg {
        let [layer, viewport, rate] = [Slot::LAYER, Slot::VIEWPORT, Slot::SHADING_RATE]
            .map(|location| if self.abi.is_per_primitive(location) { self.written(location)[0] } else { Arg::None });
        let rate = if rate == Arg::None { rate } else { self.hardware_rate(rate) };
        let layer_shift = if self.machine.generation >= Generation::Gfx1100 { 0 } else { 17 };
        let fields = [(layer, layer_shift), (viewport, 20), (rate, 26)].into_iter().filter(|&(it, _)| it != Arg::None);
        let word =
            fields.fold(None, |word, (field, shift)| Some(self.shift_or(field, shift, word.unwrap_or(Arg::ZERO))));
        word.map_or(Arg::None, |word| self.run(Bank::Vector, &[word]))
    }

    /// The index and the components of each parameter that is written, for primitives or else for vertices.
    fn written_parameters(&self, of_primitives: bool) -> Vec<(usize, [Arg; 4])> {
        let own =
            self.abi.parameters.iter().enumerate().filter(|&(_, &it)| self.abi.is_per_primitive(it) == of_primitives);
        own.map(|(index, &location)| (index, self.written(location))).filter(|(_, it)| *it != [Arg::None; 4]).collect()
    }

    /// Sends the primitives of a geometry or mesh shader, and leaves the lanes of its vertices switched on.
    pub(super) fn send_what_was_made(&mut self) {
        if self.limits().attribute_ring {
            let ring = self.find_ring();
            if self.store_parameters(ring, Lanes::Primitives) {
                // The vertices' data is gathered in all lanes.
                self.push(Inst::copy(Arg::EXEC, Arg::ONES));
            }
            return self.end_with_ring(ring);
        }
        self.send_primitives();
    }

    fn send_primitives(&mut self) {
        let sent = self.program.label();
        self.switch_on(Lanes::Primitives, sent);
        self.export_primitive();
        let exported = if self.interface.ring.is_none() { self.written_parameters(true) } else { Vec::new() };
        for (index, components) in exported {
            let components = components.map(|it| if it == Arg::None { it } else { self.run(Bank::Vector, &[it]) });
            self.push(export_of(export::PARAMETER + index as i32, components));
        }
        self.bind(Kind::Label, sent);
        let exit = self.exit_label();
        self.switch_on(Lanes::Vertices, exit);
    }

    fn export_primitive(&mut self) {
        if let Some(Made { vertices, .. }) = self.interface.made {
            let words = [self.run(Bank::Vector, &[vertices]), self.routing(), Arg::None, Arg::None];
            self.push(Inst { flags: Flags::DONE, ..export_of(export::PRIMITIVE, words) });
            return;
        }
        let mut vertices = self.argument(Argument::Connectivity(0));
        if !self.abi.is_passthrough {
            let last = self.argument(Argument::Connectivity(1));
            let first = self.op(v_and_b32, &[Arg::Constant(0xffff), vertices]);
            let second = self.op(v_lshrrev_b32, &[Arg::Constant(16), vertices]);
            let two = self.shift_or(second, 10, first);
            vertices = self.shift_or(last, 20, two);
        }
        let export = export_of(export::PRIMITIVE, [vertices, Arg::None, Arg::None, Arg::None]);
        self.push(Inst { flags: Flags::DONE, ..export });
    }

    /// That vertex may be in another wave, so the id goes through LDS.
    fn give_id_to_first_vertex(&mut self, id: Arg, sent: u32) {
        self.program.counts.lds = 4 * abi::GROUP_VERTICES;
        let vertices = self.argument(Argument::Connectivity(0));
        let first = self.op(v_and_b32, &[Arg::Constant(0xffff), vertices]);
        let address = self.op(v_lshlrev_b32, &[Arg::Constant(2), first]);
        self.set(Arg::None, ds_write_b32, &[address, id]);
        self.bind(Kind::Label, sent);
        self.fence(Fence::LDS);
        self.op(s_barrier, &[]);
    }

    /// The id that a vertex is to export, unless its primitive has done so.
    pub(super) fn primitive_id_of_vertex(&mut self) -> Option<Arg> {
        if !self.limits().ngg {
            return Some(self.argument(Argument::PrimitiveId));
        } else if self.abi.is_passthrough {
            return None;
        }
        let index = self.index_in_group();
        let address = self.op(v_lshlrev_b32, &[Arg::Constant(2), index]);
        Some(self.op(ds_read_b32, &[address]))
    }

    fn index_in_group(&mut self) -> Arg {
        let counts = self.argument(Argument::Counts);
        let wave = self.op(s_bfe_u32, &[counts, Arg::Constant(4 << 16 | 24)]);
        let first = self.op(s_lshl_b32, &[wave, Arg::Constant(self.machine.wave_size.ilog2())]);
        self.lane_index(first)
    }

    /// The operand of `s_bfe_u64` for a field of so many bits. Its width is bits 16 to 22, and its offset the low six.
    fn field_of(&mut self, lanes: Lanes) -> Arg {
        if let Some(made) = self.interface.made {
            return self.op(s_lshl_b32, &[made.counts[lanes as usize], Arg::Constant(16)]);
        }
        let counts = self.argument(Argument::Counts);
        self.op(s_lshl_b32, &[counts, Arg::Constant(16 - 8 * lanes as u32)])
    }

    fn switch_on(&mut self, lanes: Lanes, if_none: u32) {
        let field = self.field_of(lanes);
        self.set(Arg::EXEC, s_bfe_u64, &[Arg::ONES, field]);
        self.branch(s_cbranch_execz, if_none);
    }

    fn switch_on_whole_lines(&mut self, lanes: Lanes) {
        let spare = Arg::Constant((LANES_IN_LINE - 1) << 16);
        let field = self.field_of(lanes);
        let past = self.op(s_add_u32, &[field, spare]);
        let rounded = self.op(s_andn2_b32, &[past, spare]);
        self.set(Arg::EXEC, s_bfe_u64, &[Arg::ONES, rounded]);
    }

    fn find_ring(&mut self) -> Ring {
        let halves = [0, 1].map(|half| self.argument(Argument::Rings(half)));
        let table = self.run(Bank::Scalar, &halves);
        let descriptor = self.scalar_load(table, Arg::ZERO, abi::ATTRIBUTE_RING_OFFSET, 4);
        let group = self.argument(Argument::RingOffset);
        let group = self.op(s_and_b32, &[group, Arg::Constant(0x7fff)]);
        let offset = self.op(s_lshl_b32, &[group, Arg::Constant(9)]);
        let stride = abi::ATTRIBUTE_STRIDE * self.abi.parameters.len() as u32;
        let mut dwords = [0, 1, 2, 3].map(|index| descriptor.slice(index, 1));
        dwords[1] = self.op(s_or_b32, &[dwords[1], Arg::Constant(stride << 16)]);
        let descriptor = self.copy_of(Bank::Scalar, &dwords);
        let ring = Ring { descriptor, offset, after_vertices: self.program.label() };
        self.interface.ring = Some(ring);
        ring
    }

    fn begin_with_ring(&mut self, id_parameter: Option<usize>) {
        let ring = self.find_ring();

        if let Some(parameter) = id_parameter {
            self.switch_on_whole_lines(Lanes::Primitives);
            let id = self.argument(Argument::PrimitiveId);
            let data = self.whole_parameter([id, Arg::None, Arg::None, Arg::None]);
            self.store_to_ring(ring, &[(parameter, data)]);
        }
        // It must last in the lanes that have a primitive and no vertex.
        let vertices = self.argument(Argument::Connectivity(0));
        self.keep_in_registers(vertices);
        self.switch_on(Lanes::Vertices, ring.after_vertices);
    }

    /// Says whether there are any.
    fn store_parameters(&mut self, ring: Ring, lanes: Lanes) -> bool {
        let written = self.written_parameters(matches!(lanes, Lanes::Primitives));
        let stores = Vec::from_iter(written.into_iter().map(|(index, it)| (index, self.whole_parameter(it))));
        if !stores.is_empty() {
            self.switch_on_whole_lines(lanes);
            self.store_to_ring(ring, &stores);
        }
        !stores.is_empty()
    }

    /// Stores the varyings, sends the primitives, and leaves the lanes of the vertices switched on.
    pub(super) fn end_with_ring(&mut self, ring: Ring) {
        self.store_parameters(ring, Lanes::Vertices);
        self.bind(Kind::Label, ring.after_vertices);
        if self.limits().waits_for_ring {
            self.fence(Fence::STORES);
        }
        self.send_primitives();
    }

    /// Four VGPRs. Those of the components that are not written hold anything.
    fn whole_parameter(&mut self, components: [Arg; 4]) -> Arg {
        if !components.contains(&Arg::None) {
            return self.run(Bank::Vector, &components);
        }
        let run = self.program.group(Bank::Vector, 4);
        for (index, component) in (0..).zip(components) {
            let kind = if component == Arg::None { Kind::Define } else { Kind::Copy };
            self.push(Inst::pseudo(kind, run.slice(index, 1), component));
        }
        run
    }

    /// Stores a run to each of these parameters of the lane's vertex or primitive.
    fn store_to_ring(&mut self, ring: Ring, stores: &[(usize, Arg)]) {
        let index = self.index_in_group();
        for &(parameter, data) in stores {
            let flags = Flags::IDXEN | self.cache_flags(buffer_store_dwordx4, true);
            let store = self.set(Arg::None, buffer_store_dwordx4, &[data, index, ring.descriptor, ring.offset]);
            store.flags = flags;
            store.immediate = (abi::ATTRIBUTE_STRIDE * parameter as u32) as i32;
        }
    }
}
