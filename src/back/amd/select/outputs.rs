//! A stage's outputs, which are gathered as they are written and exported at the end.

use super::Selector;
use super::boolean::WHOLE_QUADS;
use super::subgroup::Move;
use crate::back::amd::abi::DepthExport;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Generation, export};
use crate::back::amd::mir::{Arg, Bank, Fence, Inst};
use crate::back::amd::stage::HardwareStage;
use crate::ir::{Op, Slot, Stage, Value};
use crate::support::error::{Error, Result};

impl Selector<'_> {
    pub(super) fn output(&mut self, value: Value) -> Result<()> {
        let (slot, data): (Slot, _) = (self.function.fields(value), self.function.operand(value, 0));
        let is_half_color = (Slot::HALF_COLORS..Slot::HALF_COLORS + 8).contains(&slot.location) && slot.component < 2;
        let is_exported = match self.shader.stage {
            _ if self.function.op(data) == Op::Undef && self.shader.stage != Stage::Fragment => true,
            _ if slot.location == Slot::SHADING_RATE => self.require_rdna2("shading rates").map(|()| true)?,
            Stage::Vertex => slot.location <= Slot::VIEWPORT,
            Stage::TessellationEvaluation | Stage::Geometry | Stage::Mesh => slot.location <= Slot::PRIMITIVE_ID,
            Stage::Fragment => {
                slot.location < 8 || (Slot::DEPTH..Slot::HALF_COLORS).contains(&slot.location) || is_half_color
            }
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
        }
        let is_further_color = |location| (1..8).contains(&location) || location > Slot::HALF_COLORS;
        let locations = || self.interface.outputs.iter().map(|(slot, _)| slot.location);
        if self.shader.stage == Stage::Fragment
            && locations().any(|location| location == Slot::SECOND_COLOR)
            && locations().any(is_further_color)
        {
            return Err(Error::unsupported("a second colour for blending, beside more than one attachment"));
        }
        Ok(())
    }

    /// The components of an output. Those that were not written are `None`.
    pub(super) fn written(&self, location: u8) -> [Arg; 4] {
        let mut components = [Arg::None; 4];
        for &(slot, data) in self.interface.outputs.iter().filter(|(slot, _)| slot.location == location) {
            components[usize::from(slot.component)] = data;
        }
        components
    }

    pub(super) fn end_interface(&mut self) {
        let hardware = self.hardware_stage();
        let mut exports = match hardware {
            // A shader that never ends has made nothing.
            HardwareStage::Ngg if !self.shader.stage.shades_vertices() && self.interface.made.is_none() => return,
            HardwareStage::Vertex | HardwareStage::Ngg => self.vertex_exports(),
            HardwareStage::Fragment => self.fragment_exports(),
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
        if self.interface.made.is_some() {
            self.send_what_was_made();
        } else if let Some(ring) = self.interface.ring {
            self.end_with_ring(ring);
        }
        if hardware == HardwareStage::Ngg && !self.limits().attribute_ring && self.abi.parameters.is_empty() {
            // Without parameters, the last position lets the fragment shader start, which may read what was stored.
            self.fence(Fence::STORES);
        }
        // From gfx1010 on, a wave that has nothing to tell needs no export.
        let ends_section = self.abi.interlocks && self.machine.generation >= Generation::Gfx1100;
        if exports.is_empty() && (self.abi.discards || ends_section || self.machine.generation < Generation::Gfx1010) {
            self.null_export();
        }
        exports.into_iter().for_each(|export| _ = self.push(export));
    }

    fn vertex_exports(&mut self) -> Vec<Inst> {
        let or = |given: Arg, default: f32| if given == Arg::None { Arg::Constant(default.to_bits()) } else { given };
        let [x, y, z, w] = self.written(Slot::POSITION);
        let [size, layer, viewport, rate] = [Slot::POINT_SIZE, Slot::LAYER, Slot::VIEWPORT, Slot::SHADING_RATE]
            .map(|location| if self.abi.is_per_primitive(location) { Arg::None } else { self.written(location)[0] });
        let rate = if rate == Arg::None { rate } else { self.hardware_rate(rate) };
        let miscellany = match viewport != Arg::None && self.limits().viewport_with_layer {
            true => [size, rate, self.shift_or(viewport, 16, or(layer, 0.0)), Arg::None],
            false => [size, rate, layer, viewport],
        };
        let positions = [
            (Slot::POSITION, [or(x, 0.0), or(y, 0.0), or(z, 0.0), or(w, 1.0)]),
            (Slot::POINT_SIZE, miscellany),
            (Slot::DISTANCES, self.written(Slot::DISTANCES)),
            (Slot::DISTANCES + 1, self.written(Slot::DISTANCES + 1)),
        ];
        let mut exports = Vec::with_capacity(8);
        for (location, components) in positions.into_iter().filter(|(_, components)| *components != [Arg::None; 4]) {
            exports.push(export_of(export::POSITION + self.abi.positions.len() as i32, components));
            self.abi.positions.push(location);
        }
        exports.last_mut().expect("there is always a position").flags = Flags::DONE;
        if self.machine.generation == Generation::Gfx1010 {
            // Without this, it skips the export of a wave that has no lane left, and hangs.
            exports[0].flags |= Flags::VALID_MASK;
        }
        if self.limits().attribute_ring {
            return exports;
        }
        if self.shader.stage == Stage::Vertex
            && self.abi.parameters.contains(&Slot::PRIMITIVE_ID)
            && let Some(id) = self.primitive_id_of_vertex()
        {
            self.interface.outputs.push((Slot { location: Slot::PRIMITIVE_ID, component: 0 }, id));
        }
        let parameters = (export::PARAMETER..).zip(&self.abi.parameters);
        let parameters = parameters.filter(|&(_, &location)| !self.abi.is_per_primitive(location));
        let parameters = parameters.map(|(target, &location)| export_of(target, self.written(location)));
        exports.extend(parameters.filter(|export| export.sources != [Arg::None; 4]));
        exports
    }

    /// gfx1030 has the rate across in bit 2 and the one down in bit 4. Its successors have them the other way round.
    pub(super) fn hardware_rate(&mut self, rate: Arg) -> Arg {
        if self.machine.generation >= Generation::Gfx1100 {
            return self.op(v_lshlrev_b32, &[Arg::Constant(2), rate]);
        }
        let both = self.shift_or(rate, 4, rate);
        self.op(v_and_b32, &[Arg::Constant(0b1_0100), both])
    }

    fn depth_export(&mut self) -> Option<Inst> {
        let [depth, stencil, mask] =
            [Slot::DEPTH, Slot::STENCIL, Slot::SAMPLE_MASK].map(|location| self.written(location)[0]);
        self.abi.depth =
            DepthExport { depth: depth != Arg::None, stencil: stencil != Arg::None, sample_mask: mask != Arg::None };
        if !self.abi.depth.has_halves() {
            return self.abi.depth.exists().then(|| export_of(export::DEPTH, [depth, stencil, mask, Arg::None]));
        }
        let first = match stencil {
            // It drops the whole export unless the first channel is on.
            Arg::None if self.machine.generation == Generation::Gfx600 => mask,
            Arg::None => Arg::None,
            _ => self.op(v_lshlrev_b32, &[Arg::Constant(16), stencil]),
        };
        Some(Inst { flags: self.flags_of_halves(), ..export_of(export::DEPTH, [first, mask, Arg::None, Arg::None]) })
    }

    /// gfx1100 learns the format from the pipeline's state alone.
    fn flags_of_halves(&self) -> Flags {
        if self.machine.generation < Generation::Gfx1100 { Flags::COMPRESSED } else { Flags::empty() }
    }

    fn fragment_exports(&mut self) -> Vec<Inst> {
        let mut exports = Vec::from_iter(self.depth_export());
        let first_color = exports.len();
        let second = self.written(Slot::SECOND_COLOR);
        let is_dual_source = second != [Arg::None; 4];
        for location in 0..8 {
            // The second colour has the second target, even if the first is not written.
            let Some((components, has_halves)) =
                self.color(location).or((is_dual_source && location == 0).then_some(([Arg::None; 4], false)))
            else {
                continue;
            };
            let flags = if has_halves { self.flags_of_halves() } else { Flags::empty() };
            exports.push(Inst { flags, ..export_of(export::COLOR + self.abi.colors.len() as i32, components) });
            self.abi.colors.push(location);
            self.abi.half_colors |= u8::from(has_halves) << location;
        }
        if is_dual_source {
            exports.push(export_of(export::COLOR + self.abi.colors.len() as i32, second));
            self.abi.colors.push(Slot::SECOND_COLOR);
        }
        if is_dual_source && self.machine.generation >= Generation::Gfx1100 {
            let [even, odd] = self.colors_by_pixel(exports[first_color].sources, second);
            exports.truncate(first_color);
            exports.extend([export_of(export::DUAL_SOURCE, even), export_of(export::DUAL_SOURCE + 1, odd)]);
        }
        if let Some(last) = exports.last_mut() {
            last.flags |= self.last_export_flags();
        }
        exports
    }

    /// The components of a colour that is written, and whether they are pairs of halves.
    fn color(&self, location: u8) -> Option<([Arg; 4], bool)> {
        let forms = [(self.written(Slot::HALF_COLORS + location), true), (self.written(location), false)];
        forms.into_iter().find(|(components, _)| *components != [Arg::None; 4])
    }

    /// Regroups the two colours of dual-source blending as gfx1100 takes them: one export has both colours of each
    /// even pixel, in its own lane and the next, and one has those of each odd pixel.
    fn colors_by_pixel(&mut self, first: [Arg; 4], second: [Arg; 4]) -> [[Arg; 4]; 2] {
        let exec = self.save_exec();
        self.set_mask(Arg::EXEC, WHOLE_QUADS, &[Arg::EXEC]);
        let odd_lanes =
            self.copy_of(Bank::Scalar, &[Arg::Constant(0xaaaa_aaaa); 2][..self.machine.mask_dwords().into()]);
        let mut regrouped = [[Arg::None; 4]; 2];
        for channel in (0..4).filter(|&channel| (first[channel], second[channel]) != (Arg::None, Arg::None)) {
            let own = [first, second].map(|color| if color[channel] == Arg::None { Arg::ZERO } else { color[channel] });
            let swapped =
                own.map(|dword| if dword.is_vector() { self.move_lanes(dword, Move::Flip(1)) } else { dword });
            for (export, [even, odd]) in regrouped.iter_mut().zip([[own[0], swapped[1]], [swapped[0], own[1]]]) {
                export[channel] = self.op(v_cndmask_b32, &[even, odd, odd_lanes]);
                self.keep_in_registers(export[channel]);
            }
        }
        self.push(Inst::copy(Arg::EXEC, exec));
        regrouped
    }

    /// On gfx1100, `DONE` alone makes exec the pixels that live.
    fn last_export_flags(&self) -> Flags {
        if self.machine.generation < Generation::Gfx1100 { Flags::DONE | Flags::VALID_MASK } else { Flags::DONE }
    }

    /// Tells the hardware which pixels were discarded, and nothing else.
    pub(super) fn null_export(&mut self) {
        let target = match self.machine.generation {
            generation if generation < Generation::Gfx1100 => export::NULL,
            // The later ones have no target for nothing, and take one that the shader has.
            _ if self.abi.colors.is_empty() && self.abi.depth.exists() => export::DEPTH,
            _ => export::COLOR,
        };
        self.push(Inst { flags: self.last_export_flags(), ..export_of(target, [Arg::None; 4]) });
    }
}

pub(super) fn export_of(target: i32, components: [Arg; 4]) -> Inst {
    Inst { immediate: target, ..Inst::new(exp, Arg::None, &components) }
}
