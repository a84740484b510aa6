//! Translates control flow.
//!
//! A construct that nothing branches to leaves no trace. A branch to a loop breaks out of a block around its body,
//! unless it is the only one and stands last: then the loop's exit is `if !condition { break }`, which is the form
//! that the loop analysis reads. `return` and `unreachable` break out of a block around the whole function.

use wasmparser::{BlockType, BrTable, Operator};

use super::function::Translator;
use super::locals::Role;
use crate::ir::module::{Indirect, Trap};
use crate::ir::{Bits, Hint, Label, Op, Type, Value};

/// An open construct. The *row* of an edge holds some locals, and then the top of the stack.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// The height of the stack below its parameters.
    pub height: usize,
    /// The block that a branch to it leaves, and that edge's row.
    label: Option<Label>,
    at_label: Row,
    at_end: Row,
    pub shape: Shape,
    /// Which of the reader's handlers gets an exception from here.
    pub handler: Option<u32>,
    /// What is live at the head of this loop, or of any around it.
    pub live_in_loops: Bits,
    /// While a `br_table` is read, the number of its case that leads here.
    case: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub locals: Bits,
    pub values: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Plain,
    /// In the first arm, with the locals that it may assign and where their old values are saved.
    Then(Bits, usize),
    Else,
    Loop(Label),
    /// In the body of a `try` or a `try_table`, which is this construct of the survey.
    Try(usize),
    Clause(super::exceptions::OpenClause),
}

impl Translator<'_> {
    pub fn body(&mut self, operators: &[Operator], results: usize) {
        let label = self.builder.begin_block();
        let row = Row { locals: Bits::default(), values: results };
        self.state.frames.clear();
        self.state.frames.push(Frame {
            height: 0,
            label: Some(label),
            at_label: row,
            at_end: row,
            shape: Shape::Plain,
            live_in_loops: Bits::default(),
            handler: None,
            case: None,
        });
        self.opened = 1;
        // The constructs that have been opened in unreachable code.
        let mut skipped = 0;
        for operator in &operators[..operators.len() - 1] {
            match *operator {
                Operator::End | Operator::Delegate { .. } if skipped > 0 => skipped -= 1,
                Operator::End | Operator::Delegate { .. } => self.close(operators),
                Operator::Catch { tag_index } if skipped == 0 => self.start_clause(Some(tag_index)),
                Operator::CatchAll if skipped == 0 => self.start_clause(None),
                Operator::Else if skipped == 0 => self.start_else(),
                _ if !self.builder.is_reachable() => {
                    if let Operator::Block { .. }
                    | Operator::Loop { .. }
                    | Operator::If { .. }
                    | Operator::Try { .. }
                    | Operator::TryTable { .. } = operator
                    {
                        skipped += 1;
                        self.opened += 1;
                    }
                }
                Operator::Block { blockty } | Operator::Loop { blockty } | Operator::Try { blockty } => {
                    self.open(blockty, None)
                }
                Operator::TryTable { ref try_table } => self.open(try_table.ty, None),
                Operator::Throw { tag_index } => self.throw(tag_index),
                Operator::ThrowRef => self.throw_reference(),
                Operator::Rethrow { relative_depth } => self.rethrow(self.target(relative_depth)),
                Operator::ReturnCall { function_index } => {
                    self.call_function(Op::TailCall, function_index);
                    self.stop();
                }
                Operator::ReturnCallIndirect { type_index, table_index } => {
                    self.call_through_table(
                        Op::TailCallIndirect,
                        Indirect { signature: type_index, table: table_index },
                    );
                    self.stop();
                }
                Operator::If { blockty } => {
                    let condition = self.pop_condition();
                    self.open(blockty, Some(condition));
                }
                Operator::Br { relative_depth } => self.branch(self.target(relative_depth)),
                Operator::BrIf { relative_depth } => self.branch_if(self.target(relative_depth)),
                Operator::BrTable { ref targets } => self.branch_by_table(targets),
                Operator::Return => self.branch(0),
                Operator::Unreachable => {
                    let always = self.builder.constant(Type::BOOL, 1);
                    self.trap_if(always, Trap::Unreachable);
                    self.stop();
                }
                _ => self.operator(operator),
            }
        }
        if self.builder.is_reachable() {
            self.branch(0);
        }
        self.builder.end(&[]);
    }

    /// Follows an instruction after which the function does not go on.
    pub fn stop(&mut self) {
        self.builder.break_to(self.state.frames[0].label.expect("the function has one"), &[]);
    }

    pub fn target(&self, depth: u32) -> usize {
        self.state.frames.len() - 1 - depth as usize
    }

    /// Makes the row of an edge from here, if here can be reached.
    pub fn gather(&mut self, row: Row) {
        self.state.row.clear();
        if !self.builder.is_reachable() {
            return;
        }
        for number in row.locals.iter() {
            let value = self.local_value(self.state.survey.tracked[number] as usize);
            // Uses errs on the safe side, so an inner construct may have known that the local is dead.
            let value = if self.builder.is_visible(value) { value } else { self.builder.undef(self.builder.ty(value)) };
            self.state.row.push(value);
        }
        self.add_to_row(row.values);
    }

    /// Takes the locals and the top of the stack from a row.
    pub fn scatter(&mut self, height: usize, row: Row, values: &[Value]) {
        let state = &mut *self.state;
        let mut values = values.iter().copied();
        for (number, value) in row.locals.iter().zip(&mut values) {
            state.locals[state.survey.tracked[number] as usize] = value;
        }
        state.stack.truncate(height);
        state.stack.extend(values);
    }

    /// Closes the builder's innermost construct.
    pub fn merge(&mut self, height: usize, into_end: Row, out: Row) {
        self.gather(into_end);
        let merged = self.builder.end(&self.state.row);
        self.scatter(height, out, &merged);
    }

    fn open(&mut self, ty: BlockType, condition: Option<Value>) {
        let (parameters, results) = match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let signature = &self.module.signatures[index as usize];
                (signature.parameters.len(), signature.results.len())
            }
        };
        self.count_passed(parameters);
        let construct = self.state.survey.constructs[self.opened];
        self.opened += 1;
        let Frame { live_in_loops, handler, .. } = self.state.frames[self.target(0)];
        let at_end = Row { locals: construct.assigned & (construct.live_after | live_in_loops), values: results };
        let height = self.state.stack.len() - parameters;
        let mut frame = Frame {
            height,
            label: None,
            at_label: at_end,
            at_end,
            shape: Shape::Plain,
            handler,
            live_in_loops,
            case: None,
        };
        let catches = matches!(construct.role, Role::Try(_) | Role::Table(_));
        let mut needs_block = construct.branches > 0 || catches;
        if construct.role == Role::Loop && needs_block {
            frame.live_in_loops |= construct.live_before;
            frame.at_label = Row { locals: construct.assigned & frame.live_in_loops, values: parameters };
            self.gather(frame.at_label);
            let mut row = std::mem::take(&mut self.state.row);
            frame.shape = Shape::Loop(self.builder.begin_loop(Hint::None, &mut row));
            self.scatter(height, frame.at_label, &row);
            self.state.row = row;
            self.builder.emit(Op::Progress, Type::VOID, &[], 0);
            needs_block = construct.branches > 1 || !construct.ends_with_branch;
        }
        frame.label = needs_block.then(|| self.builder.begin_block());
        if let Some(condition) = condition {
            self.builder.begin_if(condition, Hint::None);
            frame.shape = Shape::Then(construct.assigned, self.save(construct.assigned));
            self.state.saved.extend_from_slice(&self.state.stack[height..]);
        } else if catches {
            frame.shape = Shape::Try(self.opened - 1);
            frame.handler = Some(self.open_handler(construct.assigned & (construct.live_before | live_in_loops)));
        } else if let Role::Delegate(depth) = construct.role {
            frame.handler = self.state.frames[self.target(depth)].handler;
        }
        self.state.frames.push(frame);
    }

    /// Saves the values of some locals, and tells where.
    pub fn save(&mut self, locals: Bits) -> usize {
        let state = &mut *self.state;
        let start = state.saved.len();
        state.saved.extend(locals.iter().map(|number| state.locals[state.survey.tracked[number] as usize]));
        start
    }

    /// Takes back those locals, and as the stack above `height` whatever was saved after them.
    pub fn restore(&mut self, height: usize, locals: Bits, start: usize) {
        let mut saved = std::mem::take(&mut self.state.saved);
        self.scatter(height, Row { locals, values: 0 }, &saved[start..]);
        saved.truncate(start);
        self.state.saved = saved;
    }

    fn start_else(&mut self) {
        let top = self.target(0);
        let Frame { height, at_end, shape: Shape::Then(locals, start), .. } = self.state.frames[top] else {
            unreachable!("the body is valid")
        };
        // After a first arm that leaves, the second needs no `else`, and what it makes needs no phis.
        self.state.frames[top].shape = if self.builder.is_reachable() {
            self.gather(at_end);
            self.builder.begin_else(&self.state.row);
            Shape::Else
        } else {
            self.builder.end(&[]);
            Shape::Plain
        };
        self.restore(height, locals, start);
    }

    fn close(&mut self, operators: &[Operator]) {
        match self.state.frames[self.target(0)].shape {
            Shape::Then(..) => self.start_else(),
            Shape::Try(_) | Shape::Clause(_) => self.finish_catching(operators),
            _ => {}
        }
        let Frame { height, label, at_label, at_end, shape, .. } = self.state.frames.pop().expect("the body is valid");
        match shape {
            Shape::Else => self.merge(height, at_end, at_end),
            Shape::Loop(exit) if label.is_some() && self.builder.is_reachable() => {
                self.gather(at_end);
                self.builder.break_to(exit, &self.state.row);
            }
            _ => {}
        }
        if label.is_some() {
            self.merge(height, at_label, at_label);
        }
        if let Shape::Loop(_) = shape {
            self.merge(height, at_label, at_end);
        }
    }

    /// A branch to a loop without a label stands last, and simply runs into the end.
    pub fn branch(&mut self, target: usize) {
        let Frame { label: Some(label), at_label, .. } = self.state.frames[target] else { return };
        self.gather(at_label);
        if target == 0 {
            self.builder.emit(Op::Return, Type::VOID, &self.state.row, 0);
            self.state.row.clear();
        }
        self.builder.break_to(label, &self.state.row);
    }

    fn branch_if(&mut self, target: usize) {
        let condition = self.pop_condition();
        let frame = &self.state.frames[target];
        if let (None, Shape::Loop(exit), at_end, values) =
            (frame.label, frame.shape, frame.at_end, frame.at_label.values)
        {
            // The loop's parameters are on the stack too, and by its type they are the top of its results.
            debug_assert!(values <= at_end.values);
            let leaves = self.builder.op(Op::Inot, &[condition]);
            self.builder.begin_if(leaves, Hint::None);
            self.gather(at_end);
            self.builder.break_to(exit, &self.state.row);
        } else if let Some(constant) = self.builder.function().constant(condition) {
            return if constant != 0 {
                self.branch(target)
            };
        } else {
            self.builder.begin_if(condition, Hint::None);
            self.branch(target);
        }
        self.builder.end(&[]);
    }

    fn branch_by_table(&mut self, table: &BrTable) {
        let index = self.pop();
        let default = self.target(table.default());
        let entries: Vec<usize> = table.targets().flatten().map(|depth| self.target(depth)).collect();
        if let Some(constant) = self.builder.function().constant(index) {
            return self.branch(entries.get(constant as usize).copied().unwrap_or(default));
        }
        let mut targets = Vec::new();
        for &target in entries.iter().filter(|&&target| target != default) {
            self.state.frames[target].case.get_or_insert_with(|| {
                targets.push(target);
                targets.len() as u32 - 1
            });
        }
        let last = targets.len() as u32;
        let mut operands = vec![index];
        for &target in entries.iter().chain([&default]) {
            operands.push(self.builder.u32(self.state.frames[target].case.unwrap_or(last)));
        }
        if last > 0 {
            let chosen = self.builder.emit(Op::Switch, Type::B32, &operands, last.into());
            for (case, target) in (0..).zip(targets) {
                self.state.frames[target].case = None;
                let is_chosen = self.builder.emit(Op::Case, Type::BOOL, &[chosen], case);
                self.builder.begin_if(is_chosen, Hint::None);
                self.branch(target);
                self.builder.end(&[]);
            }
        }
        self.branch(default);
    }
}
