//! Removes machine instructions whose results nobody reads, and counts the uses of each temp.

use bevy_ecs::component::Component;

use super::isa::Traits;
use super::mir::{Kind, Program};

#[derive(Default, Component)]
pub struct Uses {
    counts: Vec<u16>,
}

impl Uses {
    /// Saturating.
    #[inline]
    pub fn of(&self, temp: super::mir::Temp) -> u16 {
        self.counts[temp.index()]
    }

    /// One backward pass is enough: what a back edge carries has a `Keep` after its last definition.
    pub fn remove_dead_code(&mut self, program: &mut Program) {
        self.counts.clear();
        self.counts.resize(program.temps.len(), 0);
        let mut is_scc_live = false;
        for inst in program.instructions.iter_mut().rev().filter(|inst| inst.kind != Kind::Removed) {
            let is_used = inst.definitions().any(|temp| self.of(temp) != 0);
            if !(is_used || is_scc_live && inst.writes_scc() || inst.has_effect()) {
                inst.kind = Kind::Removed;
                continue;
            }
            is_scc_live = inst.opcode.is(Traits::READS_SCC) || is_scc_live && !inst.writes_scc();
            inst.for_each_use(&program.scattered, |temp| {
                self.counts[temp.index()] = self.counts[temp.index()].saturating_add(1)
            });
        }
    }
}
