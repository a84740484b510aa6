//! Interpolation and exports.

use super::wave::Vector;
use super::{Execution, FaultKind, Outcome, float, lanes_of, whole_quads};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Flags, Format, Generation, Reg, Type, export};

/// A primitive's attributes by index and channel, as the bits of P0, P1 - P0 and P2 - P0. A flat one has only P0.
pub type Attributes = Vec<[[u32; 3]; 4]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    pub target: i32,
    /// Exec at the time. With `VALID_MASK`, and on gfx1100 with `DONE`, these are the fragments that live.
    pub lanes: u64,
    /// With `COMPRESSED`, the first two hold two halves each.
    pub channels: [Option<[u32; 64]>; 4],
    /// The lanes of each channel that are undefined, if the emulator allows that.
    pub undefined: [u64; 4],
    pub flags: Flags,
    /// Whether a store to an attribute ring was still under way, and whether any store was.
    pub passes_ring_stores: bool,
    pub passes_stores: bool,
}

impl Execution<'_> {
    /// P0, P10 or P20 in each lane of `lanes`. An attribute that the primitive lacks is undefined.
    fn parameter(&self, lanes: u64, which: impl Fn(usize) -> usize) -> Outcome<Vector> {
        let Extra::Attribute { index, channel } = self.instruction.extra else { return self.unsupported() };
        if self.wave.scalar(Reg::M0, 1).defined("m0")? != u64::from(self.wave.primitive_mask) {
            return FaultKind::Illegal.because("m0 doesn't hold the primitive mask");
        }
        let primitives = &self.wave.attributes;
        let mut result = Vector { lanes: [0; 64], undefined: !0 };
        for lane in lanes_of(lanes) {
            let primitive = primitives.get(lane / 4 % primitives.len().max(1));
            let attribute = primitive.and_then(|attributes| attributes.get(usize::from(index)));
            if let Some(&value) = attribute.and_then(|attribute| attribute[usize::from(channel)].get(which(lane))) {
                result.set(lane, value, false);
            }
        }
        Ok(result)
    }

    pub(super) fn interpolate(&mut self) -> Outcome {
        let opcode = self.opcode();
        let exec = self.exec;
        let source = |index| *self.wave.vector(self.source_reg(index));
        let from_quad = |index, at: usize| self.shuffle(&source(index), |lane| Some(lane & !3 | at));
        let factors = match opcode {
            lds_param_load | v_interp_mov_f32 => {
                // lds_param_load spreads the three over each quad, active or not.
                let spreads = opcode.format() == Format::Ldsdir;
                let lanes = if spreads { whole_quads(exec) } else { exec };
                let chosen = self.scalar_source(0).bits as usize;
                let loaded = self.parameter(lanes, |lane| if spreads { lane & 3 } else { (chosen + 1) % 3 })?;
                self.write_lanes(self.result_reg(), &loaded, lanes);
                return Ok(());
            }
            v_interp_p1_f32 => [self.parameter(exec, |_| 1)?, source(0), self.parameter(exec, |_| 0)?],
            v_interp_p2_f32 => [self.parameter(exec, |_| 2)?, source(0), source(1)],
            v_interp_p10_f32 => [from_quad(0, 1), source(1), from_quad(2, 0)],
            _ => [from_quad(0, 2), source(1), source(2)],
        };
        let precision = self.precision(Type::F32);
        let mut result =
            Vector { lanes: [0; 64], undefined: factors.iter().fold(0, |lanes, factor| lanes | factor.undefined) };
        for lane in lanes_of(exec) {
            let sign = |index: usize| u32::from(self.instruction.modifiers.neg >> index & 1) << 31;
            let [a, b, c] = [0, 1, 2].map(|index| precision.read((factors[index].lanes[lane] ^ sign(index)).into()));
            let value = precision.fused(a, b, c);
            let clamps = self.instruction.flags.contains(Flags::CLAMP);
            result.lanes[lane] = precision.write(if clamps { float::saturate(value) } else { value }) as u32;
        }
        self.write_lanes(self.result_reg(), &result, exec);
        Ok(())
    }

    pub(super) fn export(&mut self) -> Outcome {
        let sources = self.instruction.sources.map(|source| source.reg().map(|reg| self.wave.vector(reg)));
        (0..4).filter(|&index| sources[index].is_some()).try_for_each(|index| self.require_data(index))?;
        let export = Export {
            target: self.instruction.immediate,
            lanes: self.exec,
            channels: sources.map(|source| source.map(|vector| vector.lanes)),
            undefined: sources.map(|source| source.map_or(0, |vector| vector.undefined)),
            flags: self.instruction.flags,
            passes_ring_stores: self.wave.waits.is_writing_ring(),
            passes_stores: self.wave.waits.is_writing_global(),
        };
        let is_geometry =
            export.target >= export::POSITION && !(export::DUAL_SOURCE..export::PARAMETER).contains(&export.target);
        if is_geometry && self.exec == 0 && self.machine.generation >= Generation::Gfx1010 {
            return FaultKind::Hazard.because("hazard: an export of no vertex or primitive can hang");
        }
        self.wave.exports.push(export);
        Ok(())
    }
}
