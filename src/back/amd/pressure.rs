//! Where the most registers are live, and where each of them was defined.

use std::collections::BTreeMap;

use bevy_ecs::system::Local;

use super::allocate::Ranges;
use super::dead::TempUses;
use super::mir::{Bank, Kind};
use super::program::MachineProgram;
use crate::back::output::Peak;
use crate::support::Functions;

/// Measures the most registers that are live at once, before scheduling.
pub fn pressure(functions: Functions<(&TempUses, MachineProgram)>, mut ranges: Local<Ranges>) {
    for (uses, mut program) in functions {
        let program = &mut program;
        program.counts.pressure =
            if program.counts.loops == 0 { uses.pressure } else { ranges.peaks(program).map(|(live, _)| live) };
    }
}

/// The peaks of a scheduled program that is not yet spilled: that of the VGPRs, and then that of the SGPRs.
pub fn peaks(program: &MachineProgram) -> Vec<Peak> {
    let mut ranges = Ranges::default();
    let worst = ranges.peaks(program);
    let peak = |(bank, name): (Bank, &'static str)| {
        let (registers, slot) = worst[bank as usize];
        let before = |slot: u32| slot.checked_sub(1).map(|position| program.get(position as usize));
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        let temps = (0..program.temps.len()).filter(|&temp| program.temps[temp].first.bank() == bank);
        for range in temps.flat_map(|temp| ranges.of(temp)).filter(|range| (range.start..range.end).contains(&slot)) {
            let made = before(range.start);
            let what = made.map_or("argument", |inst| match inst.kind {
                Kind::Real => inst.opcode.name(),
                Kind::Define => "variable",
                _ => "copy",
            });
            *values.entry(made.map(|inst| inst.location).unwrap_or_default()).or_default().entry(what).or_default() +=
                1;
        }
        Peak { bank: name, registers, location: before(slot).map(|inst| inst.location).unwrap_or_default(), values }
    };
    [(Bank::Vector, "VGPRs"), (Bank::Scalar, "SGPRs")].map(peak).into()
}
