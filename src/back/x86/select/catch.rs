//! Calls whose exceptions are caught. Each has an edge that takes no instruction: the runtime finds it in a table.

use super::call::OUTGOING;
use super::control::Destination;
use super::{Held, Selector};
use crate::back::x86::isa::Condition;
use crate::back::x86::mir::{Edge, Origin, Reg, Shape};
use crate::ir::module::Kind;
use crate::ir::{Op, Value};

impl Selector<'_> {
    pub fn call_and_catch(&mut self, call: Value, thrown: Value, kinds: &[Kind], results: &mut Vec<Held>) {
        let function = self.function;
        // An effect counts as one use of itself.
        let is_only_user = |&user: &Value| {
            function.op(user) == Op::If && function.operand(user, 0) == thrown && self.source.liveness[thrown] == 2
        };
        // Whatever the edge needs is made in front of the call.
        let test = self.next_live(thrown).filter(is_only_user);
        let direct = test.and_then(|opening| Some((opening, self.edge_of_only_break(opening)?)));
        let joint = if direct.is_none() { self.label() } else { 0 };
        self.program.catches = true;
        self.transfer_to_function(call, Shape::Call);
        match direct {
            Some((opening, edge)) => {
                self.jump(Some(Condition::THROWN), Destination::Edge(edge));
                self.receive_all(kinds, OUTGOING, results);
                self.taken_by_call = opening;
            }
            None => self.state.held[thrown.index()] = self.join_outcomes(joint, kinds, results),
        }
    }

    /// Lets both ways out of a call meet at a label, and gives whether it has thrown.
    fn join_outcomes(&mut self, label: u32, kinds: &[Kind], results: &mut Vec<Held>) -> Held {
        let [no, yes] = [0, 1].map(|number| self.constant(number));
        let edge = self.edge_with(label, std::iter::once(yes).chain(std::iter::repeat_n(Reg::NONE, 2 * kinds.len())));
        self.jump(Some(Condition::THROWN), Destination::Edge(edge));
        self.receive_all(kinds, OUTGOING, results);
        let edge = self.edge_with(label, std::iter::once(no).chain(results.iter().flat_map(|held| held.registers())));
        self.jump(None, Destination::Edge(edge));

        let mut flag = Held::general(no);
        let first_phi = self.program.lists.len() as u32;
        for held in std::iter::once(&mut flag).chain(results) {
            for register in held.general.iter_mut().chain([&mut held.vector]).filter(|it| **it != Reg::NONE) {
                *register = self.program.register(self.class(*register), Origin::Computed);
                self.program.lists.push(*register);
            }
        }
        self.program.labels[label as usize].phis = first_phi..self.program.lists.len() as u32;
        self.bind(label);
        flag
    }

    fn edge_with(&mut self, label: u32, arguments: impl Iterator<Item = Reg>) -> Edge {
        let edge = Edge { label, arguments: self.program.lists.len() as u32 };
        self.program.lists.extend(arguments);
        edge
    }
}
