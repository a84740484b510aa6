//! Translates exceptions, in both forms, to branches.
//!
//! The body of a construct that catches stands in a block, its *handler*. Each call in it is followed by
//! `if thrown { break }`, and the code after that block tests the tags in turn. The exception itself stays with the
//! runtime, unless something needs a reference to it.

use wasmparser::{Catch, Operator};

use super::control::{Row, Shape};
use super::function::Translator;
use super::locals::Role;
use crate::ir::module::{Kind, Service};
use crate::ir::{Bits, Hint, Label, Op, Type, Value};

#[derive(Clone, Copy)]
pub(super) struct Handler {
    label: Label,
    row: Row,
}

/// One of the clauses of a `try_table`.
pub(super) struct Clause {
    /// Absent if it takes every exception.
    tag: Option<u32>,
    gives_reference: bool,
    pub depth: u32,
}

impl Clause {
    pub fn all<'a>(operator: &'a Operator) -> impl Iterator<Item = Clause> + 'a {
        let Operator::TryTable { try_table } = operator else { unreachable!("the survey has found one there") };
        try_table.catches.iter().map(|catch| match *catch {
            Catch::One { tag, label } => Clause { tag: Some(tag), gives_reference: false, depth: label },
            Catch::OneRef { tag, label } => Clause { tag: Some(tag), gives_reference: true, depth: label },
            Catch::All { label } => Clause { tag: None, gives_reference: false, depth: label },
            Catch::AllRef { label } => Clause { tag: None, gives_reference: true, depth: label },
        })
    }
}

/// The clause of a `try` that is being read.
#[derive(Clone, Copy)]
pub(super) struct OpenClause {
    /// Whether it stands in an `if` on its tag.
    has_test: bool,
    /// The locals that it may assign, and where their values for the next clause are saved.
    assigned: Bits,
    saved: usize,
    /// The reference for `rethrow`, or `NONE` if there is none.
    exception: Value,
}

impl Translator<'_> {
    /// Gives its place among the reader's handlers.
    pub fn open_handler(&mut self, locals: Bits) -> u32 {
        let label = self.builder.begin_block();
        self.state.handlers.push(Handler { label, row: Row { locals, values: 0 } });
        self.state.handlers.len() as u32 - 1
    }

    #[inline]
    fn handler(&self) -> Option<Handler> {
        self.state.frames[self.target(0)].handler.map(|index| self.state.handlers[index as usize])
    }

    fn go_to(&mut self, handler: Handler) {
        self.gather(handler.row);
        self.builder.break_to(handler.label, &self.state.row);
    }

    /// Follows each call.
    #[inline]
    pub fn catch_what_was_thrown(&mut self) {
        let Some(handler) = self.handler() else { return };
        let thrown = self.builder.emit(Op::Thrown, Type::BOOL, &[], 0);
        self.builder.begin_if(thrown, Hint::None);
        self.go_to(handler);
        self.builder.end(&[]);
    }

    pub fn throw(&mut self, tag: u32) {
        self.raise(Service::Throw, tag, self.module.payload(tag).len());
    }

    pub fn throw_reference(&mut self) {
        self.raise(Service::Rethrow, 0, 1);
    }

    pub fn rethrow(&mut self, target: usize) {
        let Shape::Clause(clause) = self.state.frames[target].shape else { unreachable!("the body is valid") };
        self.push(clause.exception);
        self.throw_reference();
    }

    fn raise(&mut self, service: Service, tag: u32, operands: usize) {
        let handler = self.handler();
        self.service(service, [tag, handler.is_none().into()], operands, &[]);
        match handler {
            Some(handler) => self.go_to(handler),
            None => self.stop(),
        }
    }

    /// Goes to the end of the innermost construct, if here can be reached.
    fn leave_construct(&mut self) {
        if self.builder.is_reachable() {
            self.branch(self.target(0));
        }
    }

    /// What follows runs if the body has thrown, and what it throws goes further out.
    fn end_body(&mut self) {
        let top = self.target(0);
        let handler = self.state.handlers.pop().expect("the body has one");
        self.leave_construct();
        self.merge(self.state.frames[top].height, handler.row, handler.row);
        self.state.frames[top].handler = self.state.frames[top - 1].handler;
    }

    /// Opens an `if` on the current exception's tag, and puts what it carries on the stack.
    fn test_tag(&mut self, tag: u32) {
        self.service(Service::HasTag, [tag, 0], 0, &[Kind::I32]);
        let has_tag = self.pop_condition();
        self.builder.begin_if(has_tag, Hint::None);
        let payload = self.module.payload(tag);
        if !payload.is_empty() {
            self.service(Service::Payload, [tag, 0], 0, payload);
        }
    }

    /// Reads `catch`, or without a tag `catch_all`.
    pub fn start_clause(&mut self, tag: Option<u32>) {
        let top = self.target(0);
        let (assigned, exception) = match self.state.frames[top].shape {
            Shape::Try(index) => {
                let construct = self.state.survey.constructs[index];
                self.end_body();
                if construct.is_rethrown && self.builder.is_reachable() {
                    self.service(Service::Capture, [0, 0], 0, &[Kind::ExnRef]);
                    (construct.assigned, self.pop())
                } else {
                    (construct.assigned, Value::NONE)
                }
            }
            Shape::Clause(clause) => {
                self.end_clause(clause);
                (clause.assigned, clause.exception)
            }
            _ => unreachable!("the body is valid"),
        };
        let tested = tag.filter(|_| self.builder.is_reachable());
        let saved = self.save(assigned);
        self.state.frames[top].shape =
            Shape::Clause(OpenClause { has_test: tested.is_some(), assigned, saved, exception });
        if let Some(tag) = tested {
            self.test_tag(tag);
        }
    }

    fn end_clause(&mut self, clause: OpenClause) {
        self.leave_construct();
        if clause.has_test {
            self.builder.end(&[]);
        }
        self.restore(self.state.frames[self.target(0)].height, clause.assigned, clause.saved);
    }

    /// Reads the `end` of a construct that catches. An exception that no clause takes goes on.
    pub fn finish_catching(&mut self, operators: &[Operator]) {
        match self.state.frames[self.target(0)].shape {
            Shape::Clause(clause) => self.end_clause(clause),
            Shape::Try(index) => {
                let Role::Table(start) = self.state.survey.constructs[index].role else {
                    unreachable!("a `try` that catches has a clause")
                };
                self.end_body();
                Clause::all(&operators[start as usize]).for_each(|clause| self.branch_by_clause(clause));
            }
            _ => unreachable!("it catches"),
        }
        match self.handler() {
            _ if !self.builder.is_reachable() => {}
            Some(handler) => self.go_to(handler),
            None => {
                self.service(Service::Unwind, [0, 0], 0, &[]);
                self.stop();
            }
        }
    }

    fn branch_by_clause(&mut self, clause: Clause) {
        if !self.builder.is_reachable() {
            return;
        }
        let height = self.state.stack.len();
        if let Some(tag) = clause.tag {
            self.test_tag(tag);
        }
        if clause.gives_reference {
            self.service(Service::Capture, [0, 0], 0, &[Kind::ExnRef]);
        }
        // The depth is counted from outside the `try_table`.
        self.branch(self.target(clause.depth + 1));
        if clause.tag.is_some() {
            self.builder.end(&[]);
        }
        self.state.stack.truncate(height);
    }
}
