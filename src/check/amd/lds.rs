//! The local data share, and the lane moves that go through it.

use super::memory::Place;
use super::wave::Vector;
use super::{Execution, FaultKind, Outcome, lanes_of};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Atomic, Generation, Reg, Traits};

impl Execution<'_> {
    pub(super) fn lds(&mut self) -> Outcome {
        let opcode = self.opcode();
        let generation = self.machine.generation;
        let offset = self.instruction.immediate as u32;
        if matches!(opcode, ds_swizzle_b32 | ds_permute_b32 | ds_bpermute_b32) {
            let moved = self.exchange()?;
            self.write_lanes(self.result_reg(), &moved, self.exec);
            return Ok(());
        }
        if matches!(opcode, ds_append | ds_consume) {
            // One counter moves by the number of lanes, and each gets its old value.
            let lanes = u64::from(self.exec.count_ones());
            let step = if opcode == ds_append { lanes } else { lanes.wrapping_neg() };
            let old = self.memory.shared.atomic(offset.into(), 4, self.accessor, |old| old.wrapping_add(step));
            self.write_lanes(self.result_reg(), &Vector { lanes: [old as u32; 64], undefined: 0 }, self.exec);
            return Ok(());
        }
        self.require_address(0)?;
        (1..opcode.sources().len()).try_for_each(|index| self.require_data(index))?;
        let limit = if generation < Generation::Gfx900 { self.wave.scalar(Reg::M0, 1).defined("m0")? } else { !0 };
        let dwords = match opcode.writes_memory() {
            true => self.source_dwords(1),
            false => opcode.results()[0].dwords() >> u32::from(opcode.is(Traits::PAIRED)),
        };
        let size = super::memory::piece_size(opcode) as u32 * u32::from(dwords);
        for lane in lanes_of(self.exec) {
            let base = self.wave.vector(self.source_reg(0)).lanes[lane];
            let place = |offset: u32, piece: u64| {
                let address = u64::from(base.wrapping_add(offset)) + piece;
                // gfx600 checks the base alone, so a negative one can't be made good by the offset.
                let inside = address < limit && (generation > Generation::Gfx600 || base as i32 >= 0);
                if inside { Place::Shared(address) } else { Place::Outside }
            };
            // From gfx900 on, drivers turn on unaligned access. Before, the low bits are dropped.
            let start = base.wrapping_add(if opcode.is(Traits::PAIRED) { 0 } else { offset });
            if (generation < Generation::Gfx900 || opcode.atomic().is_some()) && start % size.next_power_of_two() != 0 {
                return FaultKind::Illegal.because(format!("the address {start:#x} is misaligned in lane {lane}"));
            }
            if opcode.is(Traits::PAIRED) {
                let scale = size * if opcode.is(Traits::STRIDE_64) { 64 } else { 1 };
                for (index, dword) in (0..2).flat_map(|index| (0..dwords).map(move |dword| (index, dword))) {
                    let place = place((offset >> (8 * index) & 255) * scale, 4 * u64::from(dword));
                    match opcode.is(Traits::STORE) {
                        true => self.store(self.source_reg(1 + usize::from(index)).plus(dword.into()), lane, place),
                        false => self.load(self.result_reg().plus((index * dwords + dword).into()), lane, place),
                    }
                }
            } else if opcode.atomic() == Some(Atomic::CompareSwap) {
                let [first, second] = [1, 2].map(|index| self.wave.lane(self.source_reg(index), dwords, lane));
                let operands =
                    if generation >= Generation::Gfx1100 { (dwords, first, second) } else { (dwords, second, first) };
                self.atomic(Atomic::CompareSwap, place(offset, 0), lane, operands);
            } else {
                self.transfer(1, lane, |piece| place(offset, piece));
            }
        }
        Ok(())
    }

    /// An inactive lane gives zero.
    fn exchange(&self) -> Outcome<Vector> {
        let first = self.wave.vector(self.source_reg(0));
        let offset = self.instruction.immediate as usize;
        let active = |lane: usize| Some(lane).filter(|&lane| self.is_active(lane));
        if self.opcode() == ds_swizzle_b32 {
            return Ok(match offset >> 14 {
                0 | 1 => {
                    self.shuffle(first, |lane| active(lane & !31 | ((lane & offset | offset >> 5) ^ offset >> 10) & 31))
                }
                2 => self.shuffle(first, |lane| active(lane & !3 | offset >> (2 * (lane & 3)) & 3)),
                _ => return self.unsupported(),
            });
        }
        // From gfx1010 to gfx1150, each half of a wave64 is on its own.
        let within =
            if (Generation::Gfx1010..Generation::Gfx1201).contains(&self.machine.generation) { 31 } else { 63 };
        let named = |lane: usize| lane & !within | (first.lanes[lane] as usize + offset) >> 2 & within;
        let data = self.wave.vector(self.source_reg(1));
        if self.opcode() == ds_permute_b32 {
            self.require_address(0)?;
            return Ok(self.shuffle(data, |to| lanes_of(self.exec).filter(|&from| named(from) == to).last()));
        }
        let mut moved = self.shuffle(data, |lane| active(named(lane)));
        moved.undefined |= first.undefined;
        Ok(moved)
    }
}
