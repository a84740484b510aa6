//! Where the most registers are live, and where each of them was defined.

use std::collections::BTreeMap;

use bevy_ecs::component::Component;

use super::allocate::Ranges;
use super::mir::{Bank, Kind};
use super::program::MachineProgram;
use crate::back::output::Peak;
use crate::support::Functions;

/// Measures the registers that are live at each instruction, before scheduling.
pub fn pressure(functions: Functions<(MachineProgram, &mut Pressure)>) {
    for (program, pressure) in functions {
        pressure.measure(&program);
        program.counts.pressure = pressure.peak().map(u32::from);
    }
}

/// The column of how many registers of each bank are live before each instruction.
#[derive(Default, Component)]
pub struct Pressure {
    pub ranges: Ranges,
    live: Vec<[i32; 2]>,
    peak: [i32; 2],
}

impl Pressure {
    pub fn measure(&mut self, program: &MachineProgram) {
        self.ranges.compute(program);
        self.live.clear();
        self.live.resize(program.len() + 2, [0; 2]);
        for range in self.ranges.all() {
            self.live[range.start as usize][range.bank as usize] += 1;
            self.live[range.end as usize][range.bank as usize] -= 1;
        }
        // In the first slot, the arguments that nothing reads are live too.
        self.peak = [0; 2];
        let mut now = self.live[0];
        for live in &mut self.live[1..] {
            now = [now[0] + live[0], now[1] + live[1]];
            self.peak = [self.peak[0].max(now[0]), self.peak[1].max(now[1])];
            *live = now;
        }
    }

    pub fn peak(&self) -> [u16; 2] {
        self.peak.map(|registers| registers.try_into().unwrap_or(u16::MAX))
    }

    pub fn vgprs(&self) -> u16 {
        self.peak()[Bank::Vector as usize]
    }

    /// It saturates far above any limit.
    #[inline]
    pub fn at(&self, slot: u32) -> [i16; 2] {
        self.live[slot as usize].map(|registers| registers.min(1 << 14) as i16)
    }
}

/// The peaks of a scheduled program that is not yet spilled: that of the VGPRs, and then that of the SGPRs.
pub fn peaks(program: &MachineProgram) -> Vec<Peak> {
    let mut pressure = Pressure::default();
    pressure.measure(program);
    let ranges = &pressure.ranges;
    let peak = |(bank, name): (Bank, &'static str)| {
        let most = pressure.peak[bank as usize];
        let registers = most as u32;
        let slot =
            (1..).zip(&pressure.live[1..]).find(|(_, live)| live[bank as usize] == most).map_or(0, |(slot, _)| slot);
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
