//! Removes machine instructions whose results nobody reads, and counts the uses of each temp.

use bevy_ecs::component::Component;

use super::isa::Traits;
use super::mir::{Kind, Program, Temp};

#[derive(Default, Component)]
pub struct Uses {
    counts: Vec<u16>,
    is_live: Vec<bool>,
    definitions: Vec<u8>,
    /// By bank, about the most dwords that are live at once. What lives around a loop's back edge is missed.
    pub pressure: [u32; 2],
}

impl Uses {
    /// Saturating.
    #[inline]
    pub fn of(&self, temp: Temp) -> u16 {
        self.counts[temp.index()]
    }

    /// Whether more than one instruction writes a temp.
    #[inline]
    pub fn is_rewritten(&self, temp: Temp) -> bool {
        self.definitions[temp.index()] > 1
    }

    /// One backward pass is enough: what a back edge carries has a `Keep` after its last definition.
    pub fn remove_dead_code(&mut self, program: &mut Program) {
        self.is_live.clear();
        self.is_live.resize(program.temps.len(), false);
        self.definitions.clear();
        self.definitions.resize(program.temps.len(), 0);
        self.counts.clear();
        self.counts.resize(program.temps.len(), 0);
        let (mut is_scc_live, mut live) = (false, [0u32; 2]);
        self.pressure = [0; 2];
        for inst in program.instructions.iter_mut().rev().filter(|inst| inst.kind != Kind::Removed) {
            let is_used = inst.definitions().any(|temp| self.of(temp) != 0);
            if !(is_used || is_scc_live && inst.writes_scc() || inst.has_effect()) {
                inst.kind = Kind::Removed;
                continue;
            }
            is_scc_live = inst.opcode.is(Traits::READS_SCC) || is_scc_live && !inst.writes_scc();
            // A temp that is written again starts to live again where that value is read.
            for temp in inst.definitions() {
                live[temp.bank() as usize] -= u32::from(std::mem::take(&mut self.is_live[temp.index()]));
                self.definitions[temp.index()] = self.definitions[temp.index()].saturating_add(1);
            }
            inst.for_each_use(&program.scattered, |temp| {
                self.counts[temp.index()] = self.counts[temp.index()].saturating_add(1);
                live[temp.bank() as usize] += u32::from(!std::mem::replace(&mut self.is_live[temp.index()], true));
            });
            self.pressure = [self.pressure[0].max(live[0]), self.pressure[1].max(live[1])];
        }
    }
}
