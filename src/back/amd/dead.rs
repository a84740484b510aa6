//! Removes machine instructions whose results nobody reads, and counts the uses of each temp.

use bevy_ecs::component::Component;

use super::isa::Traits;
use super::mir::{Kind, Temp};
use super::program::MachineProgram;
use crate::support::Functions;

pub fn dead_code(functions: Functions<(MachineProgram, &mut TempUses)>) {
    for (mut program, uses) in functions {
        let program = &mut program;
        uses.remove_dead_code(program);
    }
}

#[derive(Default, Component)]
pub struct TempUses {
    temps: Vec<Usage>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    uses: u16,
    definitions: u8,
}

impl TempUses {
    /// Saturating.
    #[inline]
    pub fn of(&self, temp: Temp) -> u16 {
        self.temps[temp.index()].uses
    }

    /// Whether more than one instruction writes a temp.
    #[inline]
    pub fn is_rewritten(&self, temp: Temp) -> bool {
        self.temps[temp.index()].definitions > 1
    }

    /// One backward pass is enough: what a back edge carries has a `Keep` after its last definition.
    pub fn remove_dead_code(&mut self, program: &mut MachineProgram) {
        crate::support::work::spend(program.len());
        self.temps.clear();
        self.temps.resize(program.temps.len(), Usage::default());
        let temps = &mut self.temps[..];
        let scattered = &program.scattered[..];
        let mut is_scc_live = false;

        for (&opcode, inst) in program.opcodes.iter().zip(program.rows.iter_mut()).rev() {
            if inst.kind == Kind::Removed {
                continue;
            }
            let mut is_used = false;
            inst.for_each_definition(|temp| is_used |= temps[temp.index()].uses != 0);
            if !(is_used || is_scc_live && inst.writes_scc_as(opcode) || inst.has_effect_as(opcode)) {
                inst.kind = Kind::Removed;
                continue;
            }
            is_scc_live = opcode.is(Traits::READS_SCC) || is_scc_live && !inst.writes_scc_as(opcode);

            inst.for_each_definition(|temp| {
                let usage = &mut temps[temp.index()];
                usage.definitions = usage.definitions.saturating_add(1);
            });
            inst.for_each_use(scattered, |temp| {
                let usage = &mut temps[temp.index()];
                usage.uses = usage.uses.saturating_add(1);
            });
        }
    }
}
