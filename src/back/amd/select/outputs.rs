//! A stage's outputs, which are gathered as they are written and exported at the end.

use smallvec::SmallVec;

use super::Selector;
use super::boolean::WHOLE_QUADS;
use super::subgroup::Move;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Generation, export};
use crate::back::amd::mir::{Arg, Bank, Inst};
use crate::ir::{Op, Slot, Stage, Value};
use crate::support::error::{Error, Result};

impl Selector<'_> {
    pub(super) fn output(&mut self, value: Value) -> Result<()> {
        let (slot, data): (Slot, _) = (self.function.fields(value), self.function.operand(value, 0));
        let is_half_color = (Slot::HALF_COLORS..Slot::HALF_COLORS + 8).contains(&slot.location) && slot.component < 2;
        let is_exported = match self.shader.stage {
            Stage::Vertex => slot.location <= Slot::VIEWPORT || self.function.op(data) == Op::Undef,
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
        if exports.is_empty() {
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
            _ => self.shift_or(viewport, 16, or(layer, 0.0)),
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
        if self.machine.generation == Generation::Gfx1010 {
            // Without this, it skips the export of a wave that has no lane left, and hangs.
            exports[0].flags |= Flags::VALID_MASK;
        }
        if self.limits().ngg {
            self.store_varyings();
            return exports;
        }
        let primitive = self.argument(Argument::PrimitiveId);
        self.interface.outputs.push((Slot { location: Slot::PRIMITIVE_ID, component: 0 }, primitive));
        let parameters = (export::PARAMETER..).zip(&self.abi.parameters);
        exports.extend(parameters.map(|(target, &location)| export_of(target, self.written(location))));
        exports
    }

    fn fragment_exports(&mut self) -> Vec<Inst> {
        let [mut depth, stencil, mask] =
            [Slot::DEPTH, Slot::STENCIL, Slot::SAMPLE_MASK].map(|location| self.written(location)[0]);
        self.abi.writes_depth = depth != Arg::None;
        if self.machine.generation == Generation::Gfx600 && depth == Arg::None {
            // It drops the whole export unless the first channel is on.
            depth = if stencil == Arg::None { mask } else { stencil };
        }
        self.abi.is_dual_source = self.written(Slot::SECOND_COLOR) != [Arg::None; 4];
        let mut colors: SmallVec<[_; 9]> =
            (0..8).map(|location| (export::COLOR + i32::from(location), self.written(location))).collect();
        for (index, (_, components)) in (0..).zip(&mut colors) {
            let halves = self.written(Slot::HALF_COLORS + index);
            if halves != [Arg::None; 4] {
                *components = halves;
                self.abi.half_colors |= 1 << index;
            }
        }
        let second = self.written(Slot::SECOND_COLOR);
        if self.abi.is_dual_source && self.limits().ngg {
            let [even, odd] = self.colors_by_pixel(colors[0].1, second);
            colors[0] = (export::DUAL_SOURCE, even);
            colors.insert(1, (export::DUAL_SOURCE + 1, odd));
        } else {
            colors.push((export::COLOR + 1, second));
        }
        let all = [(export::DEPTH, [depth, stencil, mask, Arg::None])].into_iter().chain(colors);
        let mut exports: Vec<Inst> = all
            .filter(|(_, components)| *components != [Arg::None; 4])
            .map(|(target, components)| export_of(target, components))
            .collect();
        // gfx1100 learns the format from the pipeline's state alone.
        for color in exports.iter_mut().filter(|it| it.immediate < export::DEPTH && !self.limits().ngg) {
            color.flags.set(Flags::COMPRESSED, self.abi.half_colors >> color.immediate & 1 != 0);
        }
        if let Some(last) = exports.last_mut() {
            last.flags |= self.last_export_flags();
        }
        exports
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
        let target = if self.machine.generation < Generation::Gfx1100 { export::NULL } else { export::COLOR };
        self.push(Inst { flags: self.last_export_flags(), ..export_of(target, [Arg::None; 4]) });
    }
}

pub(super) fn export_of(target: i32, components: [Arg; 4]) -> Inst {
    Inst { immediate: target, ..Inst::new(exp, Arg::None, &components) }
}
