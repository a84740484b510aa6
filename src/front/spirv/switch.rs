//! A switch is a block of `if`s, one for each case, which end by breaking out of it.
//!
//! A case that falls through does not break. It is placed just before the case that it falls into,
//! whose condition takes in its own. The run of cases with the default goes last, where its last
//! case needs no test.

use rustc_hash::FxHashMap;

use super::flow::{Construct, Step, unstructured};
use super::translator::Translator;
use crate::ir::{Flags, Hint, Op, Type, Value};
use crate::support::error::Result;
use crate::support::error::require;

#[derive(Clone, Copy)]
pub struct Case {
    label: u32,
    condition: Value,
}

/// A switch's range of `Flow::cases`, and the next one to read.
#[derive(Clone, Copy)]
pub struct Cases {
    first: usize,
    next: usize,
    end: usize,
}

impl Translator<'_> {
    /// `w` is the selector, the default and the pairs of a literal and a label.
    pub fn open_switch(&mut self, merge: u32, w: &[u32]) -> Result<Step> {
        let selector = self.leaf(w[0])?;
        let default = w[1];
        let ty = self.e.ty(selector);
        require(ty.lanes == 1 && ty.bits > 1, "its selector is not an integer")?;
        self.start_of(merge)?;
        self.e.flags = Flags::empty();
        let mut cases = Vec::<Case>::new();
        let mut positions = FxHashMap::default();
        for pair in w[2..].chunks_exact(if ty.bits == 64 { 3 } else { 2 }) {
            let label = pair[pair.len() - 1];
            let high = if ty.bits == 64 { pair[1] } else { 0 };
            self.charge(1)?;
            if label != default {
                let condition = self.e.op_constant(Op::Ieq, selector, u64::from(pair[0]) | u64::from(high) << 32);
                let position = *positions.entry(label).or_insert(cases.len());
                match cases.get_mut(position) {
                    Some(case) => case.condition = self.e.ior(case.condition, condition),
                    None => cases.push(Case { label, condition }),
                }
            }
        }
        positions.insert(default, cases.len());
        cases.push(Case { label: default, condition: Value::NONE });
        let first = self.flow.cases.len();
        self.order_cases(&cases, &positions)?;
        cases.iter().try_for_each(|case| self.pass_phis(case.label))?;
        let block = self.begin_block();
        self.push_frame(
            Construct::Switch(Cases { first, next: first, end: self.flow.cases.len() }),
            merge,
            Some(block),
        );
        for case in cases {
            if self.frame_of(case.label).is_none() {
                self.items.entry_mut(case.label).home = self.flow.frames.len() as u32;
            }
        }
        Ok(Step::Close)
    }

    /// Adds the cases, of which the default is last, in runs that fall through.
    fn order_cases(&mut self, cases: &[Case], positions: &FxHashMap<u32, usize>) -> Result<()> {
        let default = cases.len() - 1;
        let falls_to = |case: &Case| self.module.id(case.label).falls_to;
        let position = |label| positions.get(&label).copied();
        let next: Vec<_> =
            cases.iter().map(|case| Some(falls_to(case)).filter(|&label| label != 0).and_then(position)).collect();
        let mut is_head = vec![true; cases.len()];
        next.iter().flatten().for_each(|&index| is_head[index] = false);
        let run =
            |head| std::iter::successors(Some(head), |&index: &usize| next[index]).take(cases.len() + 1).collect();
        let mut runs: Vec<Vec<usize>> = (0..cases.len()).filter(|&index| is_head[index]).map(run).collect();
        if runs.iter().map(Vec::len).sum::<usize>() != cases.len() {
            return Err(unstructured());
        }
        runs.sort_by_key(|run| run.contains(&default));
        for run in runs {
            let mut before = Value::NONE;
            let mut is_past_default = false;
            for (position, &index) in run.iter().enumerate() {
                let later = &run[position + 1..];
                is_past_default |= index == default;
                before = if is_past_default {
                    self.charge(later.len() as u32)?;
                    // Only the cases that are still to come can turn control away.
                    let always = self.e.constant(Type::BOOL, 1);
                    later.iter().fold(always, |all, &later| {
                        let other = self.e.inot(cases[later].condition);
                        if all == always { other } else { self.e.iand(all, other) }
                    })
                } else if before == Value::NONE {
                    cases[index].condition
                } else {
                    self.e.ior(before, cases[index].condition)
                };
                self.flow.cases.push(Case { label: cases[index].label, condition: before });
            }
        }
        Ok(())
    }

    /// Opens the next case of the innermost frame that can run, or tidies up if there is none.
    pub fn next_case(&mut self, mut cases: Cases) -> Result<Option<Step>> {
        let top = self.flow.frames.len() - 1;
        while cases.next < cases.end && self.e.is_reachable() {
            let Case { label, condition } = self.flow.cases[cases.next];
            let constant = self.e.function().constant(condition);
            cases.next += 1;
            if constant == Some(0) {
                continue;
            }
            self.flow.frames[top].construct = Construct::Switch(cases);
            let is_own = self.frame_of(label) == Some(top) && label != self.flow.frames[top].merge;
            if constant.is_none() {
                self.begin_if(condition, Hint::None);
            }
            self.push_frame(Construct::Case { label, emitted: constant.is_none() }, 0, None);
            return if is_own { self.enter(label).map(Some) } else { Ok(Some(Step::Branch(label))) };
        }
        for index in cases.first..cases.end {
            let label = self.flow.cases[index].label;
            if self.frame_of(label) == Some(top) {
                self.items.entry_mut(label).home = 0;
            }
        }
        self.flow.cases.truncate(cases.first);
        Ok(None)
    }

    /// A branch from the open case of the switch in frame `switch` to the case `target`.
    pub fn fall_through(&mut self, switch: usize, target: u32) -> Result<()> {
        match self.flow.frames.get(switch + 1).map(|frame| frame.construct) {
            Some(Construct::Case { label, .. }) if self.flow.is_innermost(switch + 1) => {
                let falls_to = &mut self.module.id_mut(label)?.falls_to;
                self.must_repeat |= *falls_to == 0;
                if ![0, target].contains(&std::mem::replace(falls_to, target)) { Err(unstructured()) } else { Ok(()) }
            }
            _ => Err(unstructured()),
        }
    }
}
