//! Moves between lanes and between registers.

use super::wave::{Scalar, Vector};
use super::{Execution, Outcome, lanes_of};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Operand, Reg};

#[rustfmt::skip]
pub(super) fn moves_lanes(opcode: Opcode) -> bool {
    matches!(opcode, v_readfirstlane_b32 | v_readlane_b32 | v_writelane_b32 | v_permlane16_b32 | v_permlanex16_b32
        | v_permlane64_b32 | v_swap_b32 | v_movrels_b32 | v_movreld_b32)
}

/// The lane that a DPP16 control makes `lane` read.
fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let row = lane & !15;
    let within = lane & 15;
    let amount = control & 15;
    match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x100..=0x10f => Some(lane + amount).filter(|_| within + amount < 16),
        0x110..=0x11f => within.checked_sub(amount).map(|within| row + within),
        0x120..=0x12f => Some(row + (within + 16 - amount) % 16),
        0x130 => Some(lane + 1).filter(|&lane| lane < 64),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => Some(31).filter(|_| lane >= 32),
        0x150..=0x15f => Some(row + amount),
        _ => Some(lane ^ amount),
    }
}

impl Execution<'_> {
    pub(super) fn is_active(&self, lane: usize) -> bool {
        self.exec >> lane & 1 != 0
    }

    /// Each active lane reads the lane that `from` names, or zero.
    pub(super) fn shuffle(&self, source: &Vector, mut from: impl FnMut(usize) -> Option<usize>) -> Vector {
        let mut result = Vector { lanes: [0; 64], undefined: 0 };
        for lane in lanes_of(self.exec) {
            if let Some(from) = from(lane) {
                result.set(lane, source.lanes[from], source.is_undefined(from));
            }
        }
        result
    }

    /// Applies DPP, and takes the lanes that it disables out of `written`.
    pub(super) fn permute(&self, source: &Vector, written: &mut u64) -> Vector {
        self.shuffle(source, |lane| match self.instruction.extra {
            Extra::Dpp16 { control, row_mask, bank_mask, bound_control, fetch_inactive } => {
                let from = dpp_source(control.into(), lane).filter(|&from| fetch_inactive || self.is_active(from));
                let enabled = row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1 != 0;
                *written &= !(u64::from(!enabled || from.is_none() && !bound_control) << lane);
                from
            }
            Extra::Dpp8 { lanes, fetch_inactive } => Some(lane & !7 | lanes as usize >> (3 * (lane & 7)) & 7)
                .filter(|&from| fetch_inactive || self.is_active(from)),
            _ => Some(lane),
        })
    }

    pub(super) fn write_lanes(&mut self, reg: Reg, value: &Vector, written: u64) {
        let register = self.wave.vector_mut(reg);
        lanes_of(written).for_each(|lane| register.set(lane, value.lanes[lane], value.is_undefined(lane)));
    }

    pub(super) fn move_lanes(&mut self) -> Outcome {
        let opcode = self.opcode();
        let result = self.result_reg();
        let last_lane = usize::from(self.machine.wave_size) - 1;
        let source = match self.instruction.sources[0] {
            Operand::Reg(reg) if opcode == v_movrels_b32 => *self.wave.vector(self.indexed(reg)?),
            Operand::Reg(reg) if reg.is_vgpr() => *self.wave.vector(reg),
            _ => {
                let scalar = self.scalar_source(0);
                Vector { lanes: [scalar.bits as u32; 64], undefined: if scalar.undefined == 0 { 0 } else { !0 } }
            }
        };
        match opcode {
            v_readfirstlane_b32 | v_readlane_b32 => {
                let selector = match opcode {
                    v_readlane_b32 => self.scalar_source(1),
                    _ => Scalar::known(lanes_of(self.exec).next().unwrap_or(0) as u64),
                };
                let lane = selector.bits as usize & last_lane;
                let undefined = if source.is_undefined(lane) || selector.undefined != 0 { !0 } else { 0 };
                self.wave.write_scalar(result, 1, Scalar { bits: source.lanes[lane].into(), undefined });
            }
            v_writelane_b32 => {
                let lane = self.scalar_source(1).defined("the lane")? as usize & last_lane;
                self.write_lanes(result, &source, 1 << lane);
            }
            v_permlane16_b32 | v_permlanex16_b32 => {
                let selectors =
                    self.scalar_source(1).defined("a lane")? | self.scalar_source(2).defined("a lane")? << 32;
                let [fetch_inactive, bound_control] = [1, 2].map(|bit| self.instruction.modifiers.opsel & bit != 0);
                let other_row = if opcode == v_permlanex16_b32 { 16 } else { 0 };
                let mut written = self.exec;
                let moved = self.shuffle(&source, |lane| {
                    let from = (lane & !15 ^ other_row) + (selectors >> (4 * (lane & 15)) & 15) as usize;
                    let readable = fetch_inactive || self.is_active(from);
                    written &= !(u64::from(!readable && !bound_control) << lane);
                    readable.then_some(from)
                });
                self.write_lanes(result, &moved, written);
            }
            v_permlane64_b32 if last_lane == 31 => {}
            v_permlane64_b32 => self.write_lanes(result, &self.shuffle(&source, |lane| Some(lane ^ 32)), self.exec),
            v_swap_b32 => {
                let other = *self.wave.vector(result);
                self.write_lanes(result, &source, self.exec);
                self.write_lanes(self.source_reg(0), &other, self.exec);
            }
            v_movreld_b32 => self.write_lanes(self.indexed(result)?, &source, self.exec),
            _ => self.write_lanes(result, &source, self.exec),
        }
        Ok(())
    }
}
