//! Fits the VGPRs into the scheduler's step of occupancy, where the first assignment has left too many gaps.
//!
//! The webs are placed in the order of their starts, which wastes nothing among single dwords. Those that do not fit go
//! first in the next try. If that does not do, the ranges that were in trouble are split by copies.

use super::Allocation;
use crate::back::amd::mir::{Arg, Bank, Inst, Kind, Temp};
use crate::back::amd::program::{MachineProgram, Snapshot};
use crate::support::work;

/// How often the order is changed for one set of ranges, and how often ranges are split.
const MAX_TRIES: usize = 6;
const MAX_SPLITS: usize = 1;
/// With more webs in trouble than this, a few copies will not do.
const MAX_MISFITS: usize = 24;

impl Allocation {
    /// There is an assignment before this, and one after it.
    pub(super) fn keep_to_goal(&mut self, program: &mut MachineProgram, limits: [u16; 2]) {
        let goal = program.counts.vgpr_goal;
        if goal == 0 || self.used(Bank::Vector) <= goal || self.spilled != [0; 2] {
            return;
        }
        let mut original = Snapshot::default();
        program.save(&mut original);
        for splits_left in (0..=MAX_SPLITS).rev() {
            let Err(misfits) = self.try_orders(program, goal) else { return };
            if splits_left == 0
                || misfits.len() > MAX_MISFITS
                || !self.split(program, &misfits)
                || !self.assign(program, limits)
            {
                break;
            }
        }
        program.restore(&original);
        program.temps.iter_mut().for_each(|temp| temp.is_split = false);
        assert!(self.assign(program, limits), "it has fitted before");
    }

    fn assign(&mut self, program: &MachineProgram, limits: [u16; 2]) -> bool {
        self.ranges.compute(program);
        self.webs.coalesce(program, &self.ranges);
        self.assignment.run(program, &self.ranges, &self.webs, limits).is_ok()
    }

    /// Fails with the fewest webs that were left over.
    fn try_orders(&mut self, program: &MachineProgram, goal: u16) -> Result<(), Vec<usize>> {
        let Self { ranges, webs, assignment, .. } = self;
        let is_root =
            |&temp: &usize| webs.nodes[temp].root as usize == temp && program.temps[temp].first.bank() == Bank::Vector;
        let start = |root| webs.members(root).flat_map(|(temp, _)| ranges.of(temp)).map(|range| range.start).min();
        let mut order = Vec::from_iter((0..program.temps.len()).filter(is_root));
        order.sort_by_cached_key(|&root| start(root));
        let mut fewest = order.clone();
        for _ in 0..MAX_TRIES {
            work::spend(program.len());
            let misfits = assignment.pack(program, ranges, webs, &order, goal);
            if misfits.is_empty() {
                return Ok(());
            } else if misfits.len() > 4 * MAX_MISFITS {
                break;
            }
            order.retain(|root| !misfits.contains(root));
            order.splice(..0, misfits.iter().copied());
            fewest = std::cmp::min_by_key(fewest, misfits, Vec::len);
        }
        Err(fewest)
    }

    /// Parts the temps of these webs from each other, or else cuts their ranges in two. Tells whether it could.
    fn split(&mut self, program: &mut MachineProgram, misfits: &[usize]) -> bool {
        let mut cuts = Vec::new();
        let mut has_parted = false;
        for &root in misfits {
            let is_joined = self.webs.nodes[root].size > program.temps[root].length.into();
            let is_wide = self.webs.nodes[root].high > self.webs.nodes[root].low;
            for (temp, _) in self.webs.members(root) {
                if is_joined && is_wide {
                    has_parted |= !std::mem::replace(&mut program.temps[temp].is_split, true);
                } else {
                    cuts.extend(self.cut(program, temp).map(|position| (position, Temp::new(temp, Bank::Vector))));
                }
            }
        }
        insert_copies(program, &mut cuts);
        has_parted || !cuts.is_empty()
    }

    /// The position in front of which a temp can be handed on to another, near the middle of its range.
    ///
    /// No label and no change of exec may come between the definition and that, so it is passed with the same lanes.
    fn cut(&self, program: &MachineProgram, temp: usize) -> Option<usize> {
        let group = program.temps[temp];
        let range = self.ranges.only(temp).filter(|_| !group.stays && !group.is_phi)?;
        let start = range.start as usize;
        let end = range.end as usize;
        let is_straight = |&position: &usize| {
            let inst = program.get(position);
            matches!(inst.kind, Kind::Real | Kind::Copy) && !inst.writes_exec()
        };
        let position = (start..start.midpoint(end)).take_while(is_straight).last()?;
        let is_in_run = |arg: &Arg| matches!(arg, Arg::Temp(_, 2..)) && arg.temps().any(|other| other.index() == temp);
        let is_read_alone =
            !program.rows[position..end.min(program.len())].iter().flat_map(|row| &row.sources).any(is_in_run);
        (is_read_alone && position > start).then_some(position)
    }
}

/// Copies each temp in front of its position, and has the later instructions read the copy.
fn insert_copies(program: &mut MachineProgram, cuts: &mut [(usize, Temp)]) {
    cuts.sort_unstable();
    let mut names: Vec<Option<Temp>> = vec![None; program.temps.len()];
    let mut cuts = cuts.iter().peekable();
    let mut positions = 0..;
    program.rewrite(|program, mut inst| {
        let position = positions.next().expect("it has no end");
        while let Some(&(_, temp)) = cuts.next_if(|&&(at, _)| at == position) {
            let copy = program.group(Bank::Vector, 1);
            program.temps.last_mut().expect("it was just made").is_split = true;
            program.push(Inst { location: inst.location, ..Inst::copy(copy, Arg::Temp(temp, 1)) });
            names[temp.index()] = copy.temps().next();
        }
        let rename = |temp: &mut Temp| *temp = names[temp.index()].unwrap_or(*temp);
        for source in &mut inst.sources {
            match source {
                Arg::Temp(temp, 1) => rename(temp),
                Arg::Scattered(start, length) => {
                    program.scattered[*start as usize..][..usize::from(*length)].iter_mut().for_each(rename)
                }
                _ => {}
            }
        }
        program.push(inst);
    });
}
