//! Looks through a body before it is translated, for the locals that each construct must merge.
//!
//! A construct merges the locals that it assigns and that may be read after it. One backward pass finds those, taking
//! nothing to be read after a branch to a loop; whatever is live at the head of an enclosing loop is added later.

use wasmparser::Operator;

use super::exceptions::Clause;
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Also an `if`, and a `try` without clauses.
    #[default]
    Block,
    Loop,
    /// A `try`, with the position of its first clause.
    Try(u32),
    /// A `try_table`, with its own position.
    Table(u32),
    /// A `try` that hands exceptions to the construct this far out from it.
    Delegate(u32),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Construct {
    pub role: Role,
    /// Whether a `rethrow` names it.
    pub is_rethrown: bool,
    /// The construct that gets an exception from the current place in this one. The function has none live.
    catcher: u32,
    /// How many branches name it.
    pub branches: u32,
    /// Whether its last operator is a branch to it.
    pub ends_with_branch: bool,
    pub assigned: Bits,
    /// Of a construct that catches, what is live where it does that.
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
                Operator::End | Operator::Delegate { .. } => self.enter(operators, position, live),
                Operator::Catch { .. } | Operator::CatchAll => {
                    let index = self.open[self.open.len() - 1];
                    let construct = self.enclosing(0);
                    construct.live_before |= live;
                    live = construct.live_after;
                    if construct.role == Role::Try(position as u32) {
                        construct.catcher = index;
                    }
                }
                Operator::Call { .. } | Operator::CallIndirect { .. } => live |= self.live_if_thrown(),
                Operator::Throw { .. } | Operator::ThrowRef => live = self.live_if_thrown(),
                Operator::Rethrow { relative_depth } => {
                    self.enclosing(relative_depth).is_rethrown = true;
                    live = self.live_if_thrown();
                }
                Operator::Try { .. } | Operator::TryTable { .. } => self.leave(),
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
                    self.leave();
                }
                Operator::Br { relative_depth } => live = self.branch(relative_depth),
                Operator::BrIf { relative_depth } => live |= self.branch(relative_depth),
                Operator::BrTable { ref targets } => {
                    live = self.branch(targets.default());
                    targets.targets().flatten().for_each(|depth| live |= self.branch(depth));
                }
                Operator::Return
                | Operator::Unreachable
                | Operator::ReturnCall { .. }
                | Operator::ReturnCallIndirect { .. } => live = Bits::default(),
                _ => {}
            }
        }
    }

    /// Goes backwards into the construct that ends at a position.
    fn enter(&mut self, operators: &[Operator], position: usize, live: Bits) {
        let index = self.closed.pop().expect("the body is valid");
        let role = self.constructs[index as usize].role;
        let mut catcher = if index == 0 { 0 } else { self.enclosing(0).catcher };
        let mut live_before = live;
        match role {
            Role::Delegate(depth) => catcher = self.enclosing(depth).catcher,
            Role::Try(_) => live_before = self.live_if_thrown(),
            Role::Table(start) => {
                live_before = self.live_if_thrown();
                for clause in Clause::all(&operators[start as usize]) {
                    live_before |= self.branch(clause.depth);
                }
                catcher = index;
            }
            Role::Block | Role::Loop => {}
        }
        self.open.push(index);
        let construct = &mut self.constructs[index as usize];
        construct.catcher = catcher;
        construct.live_after = live;
        construct.live_before = live_before;
        construct.ends_with_branch = matches!(
            operators[..position].last(),
            Some(Operator::Br { relative_depth: 0 } | Operator::BrIf { relative_depth: 0 })
        );
    }

    /// Goes backwards out of the innermost construct.
    fn leave(&mut self) {
        let assigned = self.enclosing(0).assigned;
        self.open.pop();
        self.enclosing(0).assigned |= assigned;
    }

    #[inline]
    fn live_if_thrown(&mut self) -> Bits {
        let catcher = self.enclosing(0).catcher;
        self.constructs[catcher as usize].live_before
    }

    #[inline]
    fn enclosing(&mut self, depth: u32) -> &mut Construct {
        &mut self.constructs[self.open[self.open.len() - 1 - depth as usize] as usize]
    }

    /// Counts a branch, and gives what is live at its target.
    fn branch(&mut self, depth: u32) -> Bits {
        let target = self.enclosing(depth);
        target.branches += 1;
        if target.role == Role::Loop { Bits::default() } else { target.live_after }
    }

    fn match_ends(&mut self, operators: &[Operator]) {
        self.constructs.clear();
        self.constructs.push(Construct::default());
        self.open.clear();
        self.open.push(0);
        for (position, operator) in (0..).zip(operators) {
            match *operator {
                Operator::Block { .. } | Operator::If { .. } | Operator::Try { .. } => self.add_construct(Role::Block),
                Operator::Loop { .. } => self.add_construct(Role::Loop),
                Operator::TryTable { .. } => self.add_construct(Role::Table(position)),
                Operator::Catch { .. } | Operator::CatchAll if self.enclosing(0).role == Role::Block => {
                    self.enclosing(0).role = Role::Try(position)
                }
                Operator::Delegate { relative_depth } => {
                    self.enclosing(0).role = Role::Delegate(relative_depth);
                    self.closed.extend(self.open.pop());
                }
                Operator::End => self.closed.extend(self.open.pop()),
                _ => {}
            }
        }
    }

    fn add_construct(&mut self, role: Role) {
        self.open.push(self.constructs.len() as u32);
        check_nesting(self.open.len());
        self.constructs.push(Construct { role, ..Construct::default() });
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
                    Operator::Loop { .. }
                    | Operator::Else
                    | Operator::End
                    | Operator::Catch { .. }
                    | Operator::CatchAll
                    | Operator::Delegate { .. } => stretch += 1,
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
