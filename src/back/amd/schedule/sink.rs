//! Moves an instruction down to its first use, where its result takes more VGPRs than its operands do.
//!
//! One that is outside all constructs may pass whole constructs, since no lane joins the wave on the way.

use super::Role;
use crate::back::amd::allocate::Ranges;
use crate::back::amd::dead::TempUses;
use crate::back::amd::isa::{Extra, Format, Opcode, Reg, Traits};
use crate::back::amd::mir::{Arg, Bank, Kind, Row, Temp};
use crate::back::amd::pressure::Pressure;
use crate::back::amd::program::MachineProgram;
use crate::support::work;

/// An argument with this many uses is taken to cost nothing, since keeping it lets all of them move.
const MANY_USES: u16 = 4;

#[derive(Clone, Copy)]
struct Usage {
    /// The VGPRs that stay live if the making of it moves down: 0 or 1.
    cost: u8,
    /// The earliest place of a use.
    first: u32,
}

#[derive(Default)]
pub struct Sinker {
    temps: Vec<Usage>,
    /// For each instruction, the position in front of which it goes, and its own.
    places: Vec<(u32, u32)>,
    order: Vec<u32>,
}

fn can_move(program: &MachineProgram, uses: &TempUses, opcode: Opcode, row: &Row) -> bool {
    let is_plain = match Role::of(opcode, row) {
        Role::Arithmetic if row.kind == Kind::Copy => true,
        Role::Arithmetic => {
            let reads_other_lanes = matches!(row.extra, Extra::Dpp16 { .. } | Extra::Dpp8 { .. })
                || matches!(opcode, Opcode::v_permlane16_b32 | Opcode::v_permlanex16_b32 | Opcode::v_permlane64_b32);
            matches!(opcode.format(), Format::Valu | Format::Vop3p | Format::Vintrp)
                && !reads_other_lanes
                && !opcode.is(Traits::MATRIX)
        }
        Role::ConstantLoad => matches!(opcode.format(), Format::Mubuf | Format::Global),
        _ => false,
    };
    let is_fixed = |arg: &Arg| match arg {
        Arg::Temp(..) => arg.temps().all(|temp| {
            let group = program.temps[temp.index()];
            (!uses.is_rewritten(temp) || group.is_interpolated) && !group.stays && !group.is_phi
        }),
        other => matches!(other, Arg::None | Arg::Constant(_)),
    };
    is_plain
        && row.results[0].is_vector()
        && row.results[1] == Arg::None
        && is_fixed(&row.results[0])
        && row.sources.iter().all(is_fixed)
}

impl Sinker {
    /// It judges each move alone, so it takes them all back if together they do harm.
    pub fn lower_pressure(&mut self, program: &mut MachineProgram, uses: &TempUses, pressure: &mut Pressure) {
        let before = pressure.vgprs();
        self.run(program, uses, &pressure.ranges);
        pressure.measure(program);
        if pressure.vgprs() > before {
            program.undo_reordering();
            pressure.measure(program);
        }
    }

    fn run(&mut self, program: &mut MachineProgram, uses: &TempUses, ranges: &Ranges) {
        work::spend(program.len());
        let movable = self.find_costs(program, uses);
        self.places.clear();
        // The nearest barrier below, the nearest write of m0, and the first of the places outside all constructs.
        let mut barrier = program.len() as u32;
        let mut new_m0 = program.len() as u32;
        let mut outermost = program.outermost.len();
        for position in (0..program.len() as u32).rev() {
            let opcode = program.opcodes[position as usize];
            let row = &program.rows[position as usize];
            if row.kind == Kind::Removed {
                continue;
            }
            outermost =
                program.outermost[..outermost].iter().rposition(|&start| start <= position).map_or(0, |it| it + 1);
            let mut place = position;
            if movable[position as usize] {
                let first_use = row.definitions().map(|temp| self.temps[temp.index()].first).min().unwrap_or(position);
                let later = &program.outermost[outermost..];
                let is_outermost = later.first().is_some_and(|&next| next <= barrier);
                let furthest = match first_use <= barrier || !is_outermost {
                    true => first_use.min(barrier),
                    false => later[later.partition_point(|&start| start <= first_use.min(new_m0)) - 1].max(barrier),
                };
                if self.cost(program, row, |temp| ranges.of(temp.index()).any(|it| it.end > furthest))
                    < row.definitions().count()
                {
                    place = furthest;
                }
            } else if Role::of(opcode, row) == Role::Barrier {
                barrier = position;
                new_m0 = if row.results[0] == Arg::Fixed(Reg::M0) { position } else { new_m0 };
            }

            row.for_each_use(program.scattered, |temp| {
                let first = &mut self.temps[temp.index()].first;
                *first = place.min(*first);
            });
            self.places.push((place, position));
        }
        self.places.sort_unstable();
        self.order.clear();
        self.order.extend(self.places.iter().map(|&(_, position)| position));
        program.reorder(&self.order);
    }

    /// Notes the cost of each temp, and tells for each instruction whether it can move.
    fn find_costs(&mut self, program: &MachineProgram, uses: &TempUses) -> Vec<bool> {
        self.temps.clear();
        self.temps.resize(program.temps.len(), Usage { cost: 1, first: u32::MAX });
        for &(_, argument) in program.requested.iter().filter(|&&(_, argument)| uses.of(argument) >= MANY_USES) {
            self.temps[argument.index()].cost = 0;
        }
        let cost_of = |(opcode, row): (Opcode, &Row)| {
            if row.kind == Kind::Removed || !can_move(program, uses, opcode, row) {
                return false;
            }
            let cost = self.cost(program, row, |_| false).min(1) as u8;
            for temp in row.definitions() {
                // The second step of an interpolation is one use of the first.
                let is_shared = uses.of(temp) > 1 + u16::from(opcode == Opcode::v_interp_p2_f32);
                self.temps[temp.index()].cost = if is_shared && opcode != Opcode::v_interp_p1_f32 { 1 } else { cost };
            }
            true
        };
        program.iter().map(cost_of).collect()
    }

    fn cost(&self, program: &MachineProgram, row: &Row, lives_on: impl Fn(Temp) -> bool) -> usize {
        let mut cost = 0;
        row.for_each_use(program.scattered, |temp| {
            let is_own = Arg::Temp(temp, 1) == row.results[0];
            if temp.bank() == Bank::Vector && !is_own && !lives_on(temp) {
                cost += usize::from(self.temps[temp.index()].cost);
            }
        });
        cost
    }
}
