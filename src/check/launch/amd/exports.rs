//! Turns a wave's exports into the outputs of its invocations, as the hardware would read them.

use super::{Emulated, Run, refuse};
use crate::back::amd::isa::{Flags, Generation, export};
use crate::check::amd::{Export, Wave};
use crate::check::lanes_of;
use crate::check::launch::{Fault, Outcome, WaveStart, Word};
use crate::ir::{Slot, Stage};

/// The layers and the viewports that the hardware has.
const LAYERS: u32 = 1 << 11;
const VIEWPORTS: u32 = 16;

/// Where one channel of an export goes.
#[derive(Clone, Copy)]
struct Destination {
    slot: Slot,
    /// The output is in the channel's bits from here on.
    shift: u32,
}

fn to(location: u8, component: u8) -> Option<Destination> {
    Some(Destination { slot: Slot { location, component }, shift: 0 })
}

impl Emulated<'_> {
    pub(super) fn collect(&self, run: &mut Run, wave: &mut Wave, start: &WaveStart) -> Result<(), Fault> {
        separate_dual_source(&mut wave.exports);
        let alive = self.survivors(wave, run.launch.work.covered(start))?;
        if self.abi.interlocks {
            self.check_interlock(wave, alive)?;
        }
        for lane in 0..start.lanes {
            run.outcome.alive[start.first + lane] = alive >> lane & 1 != 0;
        }
        for export in &wave.exports {
            self.check_target(export)?;
            for (channel, values) in (0..).zip(&export.channels) {
                let Some((values, Destination { slot, shift })) =
                    values.as_ref().zip(self.destination(export, channel))
                else {
                    continue;
                };
                let words = &mut run.outcome.output_mut(slot.location, slot.component)[start.first..];
                for lane in lanes_of(export.lanes & !export.undefined[usize::from(channel)] & start.all_lanes()) {
                    let word = Word::exact(match slot.location {
                        Slot::STENCIL => values[lane] >> shift & 0xff,
                        Slot::SHADING_RATE => shading_rate(values[lane], self.machine.generation),
                        _ => values[lane] >> shift,
                    });
                    let earlier = std::mem::replace(&mut words[lane], word);
                    if earlier.bits != Word::UNDEFINED.bits && earlier != word {
                        return refuse(format!("it exports two values for location {}", slot.location));
                    }
                }
            }
        }
        self.check_layer_and_viewport(wave, start, &run.outcome)
    }

    /// The invocations whose outputs count.
    fn survivors(&self, wave: &Wave, covered: u64) -> Result<u64, Fault> {
        let generation = self.machine.generation;
        let finals = Vec::from_iter(wave.exports.iter().filter(|export| export.flags.contains(Flags::DONE)));
        let may_be_silent = self.shader.stage == Stage::Fragment && generation >= Generation::Gfx1010;
        match finals[..] {
            [] if may_be_silent && wave.exports.is_empty() && !self.abi.discards => Ok(covered),
            // The mask can only take fragments away: RADV too exports with its helper lanes on.
            [last] if last.flags.contains(Flags::VALID_MASK) || generation >= Generation::Gfx1100 => {
                Ok(covered & last.lanes)
            }
            [_] => Ok(covered),
            _ => refuse(format!("{} of a wave's exports are marked as done", finals.len())),
        }
    }

    /// Fails unless the pipeline has the target, and in the format that the export has.
    fn check_target(&self, export: &Export) -> Result<(), Fault> {
        let abi = self.abi;
        let generation = self.machine.generation;
        let is_empty = export.channels.iter().all(Option::is_none);
        let listed = |list: &[u8], first: i32| list.get((export.target - first) as usize).copied();
        let is_marked = |has_halves: bool| {
            is_empty || generation >= Generation::Gfx1100 || export.flags.contains(Flags::COMPRESSED) == has_halves
        };
        let fits = match (self.shader.stage, export.target) {
            (Stage::Fragment, export::NULL) => generation < Generation::Gfx1100,
            (Stage::Fragment, export::DEPTH) => {
                let needs_first = generation == Generation::Gfx600;
                abi.depth.exists()
                    && is_marked(abi.depth.has_halves())
                    && (export.channels[0].is_some() || !needs_first)
            }
            // A pipeline without any target is given this one for a discard to go to.
            (Stage::Fragment, export::COLOR) if abi.colors.is_empty() => is_empty && !abi.depth.exists(),
            (Stage::Fragment, export::COLOR..export::DEPTH) => {
                listed(&abi.colors, export::COLOR).is_some_and(|location| is_marked(self.has_halves(location)))
            }
            (Stage::Fragment, _) => false,
            (_, export::PARAMETER..) => listed(&abi.parameters, export::PARAMETER).is_some(),
            (_, export::POSITION) if generation == Generation::Gfx1010 => {
                export.flags.intersects(Flags::DONE | Flags::VALID_MASK)
            }
            (_, export::POSITION..) => listed(&abi.positions, export::POSITION).is_some(),
            _ => false,
        };
        if fits {
            Ok(())
        } else {
            refuse(format!("it exports to target {}, which it doesn't have in that form", export.target))
        }
    }

    fn has_halves(&self, location: u8) -> bool {
        self.abi.half_colors.unbounded_shr(location.into()) & 1 != 0
    }

    /// The output that one channel of an export stands for, if it has one to itself.
    fn destination(&self, export: &Export, channel: u8) -> Option<Destination> {
        let abi = self.abi;
        let listed = |list: &[u8], first: i32| list.get((export.target - first) as usize).copied();
        match export.target {
            export::PARAMETER.. => to(listed(&abi.parameters, export::PARAMETER)?, channel),
            export::POSITION.. => match listed(&abi.positions, export::POSITION)? {
                Slot::POINT_SIZE if channel == 1 => to(Slot::SHADING_RATE, 0),
                Slot::POINT_SIZE if channel != 0 => None,
                location => to(location, channel),
            },
            export::DEPTH if abi.depth.has_halves() => match channel {
                0 if abi.depth.stencil => Some(Destination { shift: 16, ..to(Slot::STENCIL, 0)? }),
                1 => to(Slot::SAMPLE_MASK, 0),
                _ => None,
            },
            export::DEPTH => to(Slot::DEPTH + channel, 0).filter(|_| channel < 3),
            _ => {
                let location = listed(&abi.colors, export::COLOR)?;
                to(if self.has_halves(location) { Slot::HALF_COLORS + location } else { location }, channel)
            }
        }
    }

    /// The rasterizer gets these two in a position export, and the fragment shader as parameters.
    fn check_layer_and_viewport(&self, wave: &Wave, start: &WaveStart, outcome: &Outcome) -> Result<(), Fault> {
        let index = self.abi.positions.iter().position(|&location| location == Slot::POINT_SIZE);
        let target = index.map(|index| export::POSITION + index as i32);
        let export = wave.exports.iter().find(|export| Some(export.target) == target);
        let shares_channel = self.machine.generation >= Generation::Gfx900;
        for lane in 0..start.lanes {
            let [layer, viewport] = [Slot::LAYER, Slot::VIEWPORT].map(|location| {
                let has_parameter = self.shader.stage != Stage::Fragment
                    && self.abi.parameters.contains(&location)
                    && !self.abi.is_per_primitive(location);
                has_parameter.then(|| outcome.output(location, 0, start.first + lane).bits)
            });
            if layer.is_some_and(|layer| layer >= LAYERS) || viewport.is_some_and(|viewport| viewport >= VIEWPORTS) {
                continue;
            }
            let channel = |channel: usize| Some(export?.channels[channel]?[lane]);
            let given_layer = channel(2).map(|bits| if shares_channel { bits & 0xffff } else { bits });
            let given_viewport = if shares_channel { channel(2).map(|bits| bits >> 16) } else { channel(3) };
            if layer.is_some() && layer != given_layer || viewport.is_some() && viewport != given_viewport {
                return refuse("the rasterizer gets another layer or viewport than the shader wrote");
            }
        }
        Ok(())
    }
}

/// The rate as SPIR-V has it. gfx1030 takes the logarithms of the width and the height in bits 2 and 4. Its successors
/// take the same number as SPIR-V, from bit 2 on.
pub fn shading_rate(bits: u32, generation: Generation) -> u32 {
    if generation >= Generation::Gfx1100 { bits >> 2 & 15 } else { (bits >> 2 & 3) << 2 | bits >> 4 & 3 }
}

/// Turns gfx1100's exports for the even and the odd pixels into one for each colour.
fn separate_dual_source(exports: &mut [Export]) {
    let Some(at) = exports.iter().position(|export| export.target == export::DUAL_SOURCE) else { return };
    let [even, odd, ..] = &mut exports[at..] else { return };
    even.target = export::COLOR;
    odd.target -= export::DUAL_SOURCE;
    for channel in 0..4 {
        if let (Some(first), Some(second)) = (&mut even.channels[channel], &mut odd.channels[channel]) {
            (0..64).step_by(2).for_each(|lane| std::mem::swap(&mut first[lane + 1], &mut second[lane]));
            let moved = (even.undefined[channel] >> 1 ^ odd.undefined[channel]) & (u64::MAX / 3);
            even.undefined[channel] ^= moved << 1;
            odd.undefined[channel] ^= moved;
        }
    }
}
