//! Looks through a body before it is translated, for the locals that each construct must merge.
//!
//! A construct merges the locals that it assigns and that may be read after it. One backward pass finds those, taking
//! nothing to be read after a branch to a loop; whatever is live at the head of an enclosing loop is added later.

use wasmparser::Operator;

use crate::ir::{Bits, check_nesting};

/// Where a local is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// In SSA values, with this number in the sets.
    Tracked(u8),
    /// In SSA values that never meet, because it is assigned in each stretch of code that reads it.
    Temporary,
    /// In a cell of the frame, because the sets are full.
    Frame(u32),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Construct {
    pub is_loop: bool,
    /// How many branches name it.
    pub branches: u32,
    /// Whether its last operator is a branch to it.
    pub ends_with_branch: bool,
    pub assigned: Bits,
    pub live_before: Bits,
    pub live_after: Bits,
}

#[derive(Default)]
pub(super) struct Survey {
    pub homes: Vec<Home>,
    /// The local that each number in the sets stands for.
    pub tracked: Vec<u32>,
    /// In the order of their starts, after one for the whole function.
    pub constructs: Vec<Construct>,
    /// The construct that each `end` closes.
    closed: Vec<u32>,
    open: Vec<u32>,
}

impl Survey {
    pub fn run(&mut self, operators: &[Operator], locals: usize) {
        self.place_locals(operators, locals);
        self.match_ends(operators);
        let mut live = Bits::default();
        for (position, operator) in operators.iter().enumerate().rev() {
            match *operator {
                Operator::LocalGet { local_index } => {
                    if let Home::Tracked(number) = self.homes[local_index as usize] {
                        live.insert(number.into());
                    }
                }
                Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                    if let Home::Tracked(number) = self.homes[local_index as usize] {
                        live.remove(number.into());
                        self.enclosing(0).assigned.insert(number.into());
                    }
                }
                Operator::End => {
                    self.open.extend(self.closed.pop());
                    let last = operators[..position].last();
                    let construct = self.enclosing(0);
                    construct.live_after = live;
                    construct.live_before = live;
                    construct.ends_with_branch =
                        matches!(last, Some(Operator::Br { relative_depth: 0 } | Operator::BrIf { relative_depth: 0 }));
                }
                // Until the `if` is reached, `live_before` is for its second arm.
                Operator::Else => {
                    let construct = self.enclosing(0);
                    construct.live_before = live;
                    live = construct.live_after;
                }
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                    let construct = self.enclosing(0);
                    if let Operator::If { .. } = operator {
                        live |= construct.live_before;
                    }
                    construct.live_before = live;
                    let assigned = construct.assigned;
                    self.open.pop();
                    self.enclosing(0).assigned |= assigned;
                }
                Operator::Br { relative_depth } => live = self.branch(relative_depth),
                Operator::BrIf { relative_depth } => live |= self.branch(relative_depth),
                Operator::BrTable { ref targets } => {
                    live = self.branch(targets.default());
                    targets.targets().flatten().for_each(|depth| live |= self.branch(depth));
                }
                Operator::Return | Operator::Unreachable => live = Bits::default(),
                _ => {}
            }
        }
    }

    #[inline]
    fn enclosing(&mut self, depth: u32) -> &mut Construct {
        &mut self.constructs[self.open[self.open.len() - 1 - depth as usize] as usize]
    }

    /// Counts a branch, and gives what is live at its target.
    fn branch(&mut self, depth: u32) -> Bits {
        let target = self.enclosing(depth);
        target.branches += 1;
        if target.is_loop { Bits::default() } else { target.live_after }
    }

    fn match_ends(&mut self, operators: &[Operator]) {
        self.constructs.clear();
        self.constructs.push(Construct::default());
        self.open.clear();
        self.open.push(0);
        for operator in operators {
            match operator {
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                    self.open.push(self.constructs.len() as u32);
                    check_nesting(self.open.len());
                    let is_loop = matches!(operator, Operator::Loop { .. });
                    self.constructs.push(Construct { is_loop, ..Construct::default() });
                }
                Operator::End => self.closed.extend(self.open.pop()),
                _ => {}
            }
        }
    }

    /// Where the sets cannot hold every local, those that are read most often get the places.
    fn place_locals(&mut self, operators: &[Operator], locals: usize) {
        self.tracked.clear();
        self.tracked.extend(0..locals as u32);
        self.homes.clear();
        self.homes.resize(locals, Home::Temporary);
        if locals > Bits::CAPACITY {
            let mut stretch = 1;
            let mut assigned_in = vec![0; locals];
            let mut reads = vec![0u32; locals];
            for operator in operators {
                match *operator {
                    Operator::Loop { .. } | Operator::Else | Operator::End => stretch += 1,
                    Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                        assigned_in[local_index as usize] = stretch
                    }
                    Operator::LocalGet { local_index } => {
                        reads[local_index as usize] += u32::from(assigned_in[local_index as usize] != stretch)
                    }
                    _ => {}
                }
            }
            self.tracked.retain(|&local| reads[local as usize] > 0);
            self.tracked.sort_by_key(|&local| !reads[local as usize]);
            for (cell, local) in (0..).zip(self.tracked.drain(self.tracked.len().min(Bits::CAPACITY)..)) {
                self.homes[local as usize] = Home::Frame(cell);
            }
        }
        for (number, &local) in self.tracked.iter().enumerate() {
            self.homes[local as usize] = Home::Tracked(number as u8);
        }
    }
}
