//! Settles what the registers hold at each label, and brings each edge into line with that.

use smallvec::SmallVec;

use super::lifetimes::{AtLabel, CONSTANT, LOCAL};
use super::{Allocator, NONE, OpenLoop, State, Waiting, bit, registers};
use crate::back::x86::abi::{Mask, NO_REGISTER, Physical};
use crate::back::x86::assemble::{Piece, Span};
use crate::back::x86::encode::{Address, Rm, Target};
use crate::back::x86::isa;
use crate::back::x86::isa::Condition;
use crate::back::x86::mir::{Edge, Instruction, Origin, Reg};

/// The registers of each class that the head of a loop leaves free, for the values of its body.
const LEFT_FREE: u32 = 1;

impl Allocator<'_> {
    pub fn jump(&mut self, condition: Option<Condition>, index: u32) {
        let edge = self.program.edges[index as usize];
        self.add_piece(if condition == Some(Condition::THROWN) {
            let since_return = (self.encoder.bytes.len() - self.return_address) as u8;
            Piece::Catch { since_return, label: edge.label, moves: Span::default() }
        } else {
            Piece::Jump { condition, label: edge.label, moves: Span::default() }
        });
        let piece = self.data.pieces.len() as u32 - 1;
        let is_head = self.program.labels[edge.label as usize].loop_end != 0;
        match self.data.loops.get(self.data.last_waiting[edge.label as usize] as usize).filter(|_| is_head).copied() {
            Some(OpenLoop { start, head, .. }) => {
                let state = self.state;
                self.resolve(edge, piece, &state, &head, start);
            }
            None => self.wait(index, piece),
        }
        if condition.is_some() {
            self.live = self.data.lifetimes.live_after.pop().expect("each branch has a set");
            self.release_dead();
        }
    }

    fn wait(&mut self, edge: u32, piece: u32) {
        let last = &mut self.data.last_waiting[self.program.edges[edge as usize].label as usize];
        let next = std::mem::replace(last, self.data.waiting.len() as u32);
        self.data.waiting.push(Waiting { state: self.state, edge, piece, next });
    }

    /// Each of its edges is the only one to its label, which so takes over the state as it is.
    pub fn table(&mut self, instruction: &Instruction) {
        let machine = self.encoder.machine;
        let index = self.fetch(instruction.first, self.allocatable[0], 0, false);
        self.finish_sources(instruction, instruction.sources(), 0);
        let first = self.program.tables[instruction.immediate as usize].first_entry;
        let scale = machine.pointer_bytes().ilog2() as u8;
        let fixup = Some(Target::JumpTargets(first));
        self.encoder.emit_digit(
            isa::JMP,
            Rm::Memory(Address { base: machine.context(), index, scale, offset: 0, fixup }),
            0,
        );
        self.add_piece(Piece::Stop);
        self.program.edges_from(instruction).for_each(|edge| self.wait(edge, NONE));
    }

    pub fn label(&mut self, label: u32) {
        let at_label = self.data.lifetimes.labels[label as usize];
        let loop_end = self.program.labels[label as usize].loop_end;
        let waiting = |&index: &u32| Some(self.data.waiting[index as usize].next).filter(|&next| next != NONE);
        let edges: SmallVec<[u32; 8]> =
            std::iter::successors(Some(self.data.last_waiting[label as usize]), waiting).collect();
        self.release_all(Mask::MAX);
        self.live = at_label.live;
        // A home that another path has used since is the live value's again.
        for value in at_label.live.iter().map(|number| self.owners[number]) {
            if let Some(home) = self.data.homes.get_mut(self.data.whereabouts[value.index()].home as usize) {
                home.holder = value;
            }
        }

        // The edge with the most in registers has most likely made no call, and so is the common one.
        let fullness = |&&index: &&u32| self.data.waiting[index as usize].state.occupied.count_ones();
        let chosen =
            &self.data.waiting[*edges.iter().rev().max_by_key(fullness).expect("the label is reached") as usize];
        let state = chosen.state;
        let edge = self.program.edges[chosen.edge as usize];
        let is_simple = edges.len() == 1 && loop_end == 0;
        for register in registers(state.occupied) {
            let value = state.values[usize::from(register)];
            if self.is_live(value, &at_label.live, self.position) {
                match if is_simple {
                    Some(state.dirty & 1 << register != 0)
                } else {
                    self.keeps(value, register, &edges, &at_label)
                } {
                    Some(is_dirty) => self.occupy(register, value, is_dirty),
                    None => continue,
                }
            }
        }
        for (phi, argument) in self.program.passed(edge) {
            if self.is_used(phi) {
                self.begin(phi, self.data.whereabouts.get(argument.index()).map_or(NONE, |it| it.home));
            }
        }
        if loop_end == 0 {
            self.place_phis(edge, &state, &edges, &at_label);
        } else {
            self.plan_loop(edge, &state, &at_label, loop_end);
        }

        let settled = self.state;
        if !is_simple || !self.program.phis(label).is_empty() {
            for &index in &edges {
                let Waiting { state, edge, piece, .. } = self.data.waiting[index as usize];
                self.resolve(self.program.edges[edge as usize], piece, &state, &settled, self.position);
            }
        }
        self.data.pieces.push(Piece::Label { label, is_aligned: loop_end != 0 && !at_label.has_calls });
        if loop_end != 0 {
            self.data.last_waiting[label as usize] = self.data.loops.len() as u32;
            self.data.loops.push(OpenLoop { start: self.position, end: loop_end, head: settled });
        }
    }

    /// A phi's users may all be in code that cannot be reached.
    fn is_used(&self, phi: Reg) -> bool {
        self.life(phi).end > self.life(phi).start
    }

    fn is_wanted(&self, value: Reg, at_label: &AtLabel) -> bool {
        let number = self.life(value).number;
        number >= LOCAL || at_label.wanted.contains(number.into())
    }

    /// Whether a value is dirty after a merge, if it keeps its register.
    fn keeps(&self, value: Reg, register: Physical, edges: &[u32], at_label: &AtLabel) -> Option<bool> {
        let mut is_dirty = false;
        let is_constant = self.life(value).number == CONSTANT;
        for state in edges.iter().map(|&index| &self.data.waiting[index as usize].state) {
            match if state.values[usize::from(register)] == value { Some(register) } else { state.find(value) } {
                Some(held) => is_dirty |= state.dirty & 1 << held != 0,
                None if !is_constant && self.is_wanted(value, at_label) => {}
                None => return None,
            }
        }
        Some(is_dirty)
    }

    fn shares_home(&self, phi: Reg, argument: Reg) -> bool {
        argument == Reg::NONE || self.data.whereabouts[argument.index()].home == self.data.whereabouts[phi.index()].home
    }

    /// A phi takes over its argument's register on the chosen edge. Those that cannot, take what is left.
    fn place_phis(&mut self, edge: Edge, state: &State, edges: &[u32], at_label: &AtLabel) {
        for is_second_round in [false, true] {
            for (index, (phi, argument)) in self.program.passed(edge).enumerate() {
                if self.location(phi) != NO_REGISTER || !self.is_used(phi) {
                    continue;
                }
                let free = self.class_mask(phi) & !self.state.occupied;
                let held = state.find(argument).filter(|_| argument != Reg::NONE);
                let register = match held {
                    Some(register) if free & 1 << register != 0 => register,
                    _ if !is_second_round || free == 0 => continue,
                    None if self.shares_home(phi, argument) && !self.is_wanted(phi, at_label) => continue,
                    _ => self.take(free, [self.preference(phi), 0], 0),
                };
                let is_dirty = edges.iter().any(|&waiting| {
                    let Waiting { state, edge, .. } = &self.data.waiting[waiting as usize];
                    let argument = self.program.lists[self.program.edges[*edge as usize].arguments as usize + index];
                    !self.shares_home(phi, argument)
                        || state.find(argument).is_some_and(|held| state.dirty & bit(held) != 0)
                });
                self.occupy(register, phi, is_dirty);
            }
        }
    }

    /// The head of a loop gives registers to what the loop reads soonest, and to the rest only if there is room.
    fn plan_loop(&mut self, edge: Edge, entry: &State, at_label: &AtLabel, loop_end: u32) {
        let phis = self.program.phis(edge.label);
        let start = self.position;
        let memory_base = Some(Reg(0)).filter(|_| !at_label.has_calls);
        debug_assert!(self.program.registers[0].1 == Origin::MemoryBase);
        let invariants = at_label.live.iter().map(|number| self.owners[number]).chain(memory_base);
        let mut candidates: SmallVec<[(u32, Reg); 32]> = SmallVec::new();
        for value in invariants.chain(phis.iter().copied().filter(|&phi| self.is_used(phi))) {
            let life = self.life(value);
            let is_phi = life.start == start;
            let is_read = life.next_use < loop_end;
            let order = match is_read && self.is_wanted(value, at_label) {
                true if is_phi => life.next_use - start,
                true => 2 * (life.next_use - start),
                false if at_label.has_calls && !(is_phi && self.is_wanted(value, at_label)) => continue,
                false if is_phi => 2 * (loop_end - start),
                false if entry.find(value).is_some() => NONE,
                false => continue,
            };
            candidates.push((order, value));
        }
        candidates.sort_by_key(|&(order, _)| order);

        let totals = self.allocatable.map(|mask| mask.count_ones());
        let mut taken = [0; 2];
        let mut needed = at_label.pressure.map(u32::from);
        candidates.retain(|&mut (order, value)| {
            let class = self.program.registers[value.index()].0 as usize;
            let fits = if order == NONE { needed[class] + LEFT_FREE } else { taken[class] + LEFT_FREE } < totals[class];
            taken[class] += u32::from(fits);
            needed[class] += u32::from(fits && self.life(value).start != start);
            fits
        });
        self.release_all(Mask::MAX);
        // Invariants stay where they are, then phis take their arguments' registers, then the rest take any.
        for round in 0..3 {
            for &(_, value) in &candidates {
                let class = self.program.registers[value.index()].0 as usize;
                let is_phi = self.life(value).start == start;
                let argument =
                    || self.program.passed(edge).find(|&(phi, _)| phi == value).map(|(_, argument)| argument);
                let source = if is_phi && round == 1 { argument().filter(|&it| it != Reg::NONE) } else { Some(value) };
                let held = source.and_then(|source| entry.find(source));
                let free = self.allocatable[class] & !self.state.occupied;
                let register = match held {
                    _ if self.location(value) != NO_REGISTER => continue,
                    Some(register) if free & 1 << register != 0 => register,
                    _ if round < 2 => continue,
                    _ => self.take(free, [self.preference(value), 0], 0),
                };
                // If an invariant may have to give way, it is better stored once, before the loop.
                let is_tight = at_label.has_calls || needed[class] + LEFT_FREE > totals[class];
                self.occupy(
                    register,
                    value,
                    is_phi || !is_tight && held.is_some_and(|held| entry.dirty & 1 << held != 0),
                );
            }
        }
        for &phi in phis {
            let register = self.location(phi);
            let life = &mut self.data.lifetimes.lives[phi.index()];
            life.root = phi;
            life.preferred = register;
        }
    }

    /// Writes the moves of an edge, from one state to that of the label at `position`.
    fn resolve(&mut self, edge: Edge, piece: u32, from: &State, to: &State, position: u32) {
        let live = self.data.lifetimes.labels[edge.label as usize].live;
        for register in registers(from.dirty) {
            let value = from.values[usize::from(register)];
            let stays = if to.values[usize::from(register)] == value { Some(register) } else { to.find(value) };
            if stays.is_none_or(|register| to.dirty & 1 << register == 0)
                && self.life(value).start < position
                && self.is_live(value, &live, position)
            {
                self.move_to_home(value, value, register);
            }
        }
        let mut rest = to.occupied;
        for (phi, argument) in self.program.passed(edge) {
            let register = to.find(phi);
            rest &= !register.map_or(0, bit);
            if argument == Reg::NONE || !self.is_used(phi) {
                continue;
            }
            let held = from.find(argument).unwrap_or(NO_REGISTER);
            match register {
                Some(register) => self.move_to_register(register, argument, held),
                None if self.shares_home(phi, argument) && from.dirty & bit(held) == 0 => {}
                None => self.move_to_home(phi, argument, held),
            }
        }
        for register in registers(rest).filter(|&it| from.values[usize::from(it)] != to.values[usize::from(it)]) {
            let value = to.values[usize::from(register)];
            self.move_to_register(register, value, from.find(value).unwrap_or(NO_REGISTER));
        }
        self.emit_moves();
        let span = self.take_span();
        if let Piece::Jump { moves, .. } | Piece::Catch { moves, .. } = &mut self.data.pieces[piece as usize] {
            *moves = span;
        }
    }
}
