//! Loop analysis: how each value changes from trip to trip, and how many trips there are.
//!
//! Values are read into interned [`Expr`]s whose leaves are phis and loads. Every cycle of the SSA
//! graph passes through a loop's phis, so those are classified first, each strongly connected
//! component after the ones that it needs. Any other value's class follows from its expression.
//! All arithmetic is modulo the size, so wrap-around is never assumed away.

mod class;
mod exits;
mod expression;
mod guards;
mod solve;
mod trips;

pub use class::Class;
pub use expression::{Expr, Expressions, Node};
pub use trips::{Count, Trips};

use rustc_hash::FxHashMap;

use super::{Knowledge, Liveness};
use crate::ir::{Function, Op, Shader, Value};

/// One worker's buffers, and the expressions of the function that it last looked at.
#[derive(Default)]
pub struct Induction {
    pub expressions: Expressions,
    knowledge: Knowledge,
    /// Within the current loop.
    classes: FxHashMap<Expr, Class>,
}

/// The analysis of one loop.
pub struct Loop<'a> {
    state: &'a mut Induction,
    shader: &'a Shader,
    function: &'a Function,
    liveness: &'a Liveness,
    opening: Value,
    /// The live phis at its head.
    phis: Vec<Value>,
}

/// The opening marker of each live loop, outer ones first.
pub fn loops<'a>(function: &'a Function, liveness: &'a Liveness) -> impl DoubleEndedIterator<Item = Value> + 'a {
    function.markers().iter().copied().filter(|&value| function.op(value) == Op::Loop && liveness.is_live(value))
}

impl Induction {
    pub fn reset(&mut self, shader: &Shader, function: &Function) {
        self.expressions.reset(shader, function);
        self.knowledge.reset(shader);
    }

    pub fn analyze<'a>(
        &'a mut self,
        shader: &'a Shader,
        function: &'a Function,
        liveness: &'a Liveness,
        opening: Value,
    ) -> Loop<'a> {
        self.classes.clear();
        self.classes.shrink_to(128);
        self.expressions.opening = opening;
        let phis = function.phis(opening).filter(|&phi| liveness.is_live(phi)).collect();
        let mut analysis = Loop { state: self, shader, function, liveness, opening, phis };
        analysis.classify_phis();
        analysis
    }
}

impl Loop<'_> {
    pub fn phis(&self) -> &[Value] {
        &self.phis
    }

    pub fn expressions(&mut self) -> &mut Expressions {
        &mut self.state.expressions
    }

    fn read(&mut self, value: Value) -> Expr {
        self.state.expressions.read(self.function, value)
    }

    fn is_invariant(&self, expr: Expr) -> bool {
        self.state.expressions.changes_after(expr) <= self.opening.0
    }
}

#[cfg(test)]
mod tests;
