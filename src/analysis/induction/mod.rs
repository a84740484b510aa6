//! Loop analysis: how each value changes from trip to trip, and how many trips there are.
//!
//! Values are read into interned [`Expr`]s whose leaves are phis and loads. Every cycle of the SSA
//! graph passes through a loop's phis, so those are classified first, each strongly connected
//! component after the ones that it needs. Any other value's class follows from its expression.
//! All arithmetic is modulo the size, so wrap-around is never assumed away.

mod class;
mod cycles;
mod division;
mod exits;
mod expression;
mod guards;
mod ranges;
mod solve;
mod trips;

pub use class::Class;
pub use expression::{Expr, Expressions, Node};
pub use trips::{Count, Trips};

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use super::{Labels, Uses};
use crate::ir::{Code, CodeRef, Op, Shader, Value};
use crate::support::view;

/// A function's expressions, and the classes of those in the loop that was last analyzed.
#[derive(Default, Component)]
pub struct Induction {
    pub expressions: Expressions,
    /// Within the current loop.
    classes: FxHashMap<Expr, Class>,
}

/// The analysis of one loop.
pub struct Loop<'a> {
    state: &'a mut Induction,
    labels: &'a mut Labels,
    pub shader: &'a Shader,
    pub function: &'a Code,
    pub liveness: &'a Uses,
    pub opening: Value,
    /// The live phis at its head.
    phis: Vec<Value>,
}

/// The opening marker of each live loop, outer ones first.
pub fn loops<'a>(function: &'a Code, liveness: &'a Uses) -> impl DoubleEndedIterator<Item = Value> + 'a {
    function.markers().iter().copied().filter(|&value| function.op(value) == Op::Loop && liveness.is_live(value))
}

/// The columns that the analysis of loops reads, and those that it fills in as it is asked.
pub struct Analyzer<'a> {
    pub code: CodeRef<'a>,
    pub shader: &'a Shader,
    pub uses: &'a Uses,
    pub labels: &'a mut Labels,
    pub induction: &'a mut Induction,
}

view!(Analyzer {
code: Code,
shader: &'static Shader,
uses: &'static Uses,
labels: &'static mut Labels,
induction: &'static mut Induction,
});

impl Analyzer<'_> {
    /// Forgets what was known of the function before its last sweep.
    pub fn reset(&mut self) {
        self.induction.expressions.reset(self.shader, &self.code);
        self.labels.reset(self.shader);
    }

    pub fn analyze(&mut self, opening: Value) -> Loop<'_> {
        self.induction.classes.clear();
        self.induction.classes.shrink_to(128);
        self.induction.expressions.opening = opening;
        let mut analysis = self.latest();
        analysis.classify_phis();
        analysis
    }

    /// The loop that was last analyzed, for further questions.
    pub fn latest(&mut self) -> Loop<'_> {
        let opening = self.induction.expressions.opening;
        Loop {
            phis: self.code.phis(opening).filter(|&phi| self.uses.is_live(phi)).collect(),
            state: self.induction,
            labels: self.labels,
            shader: self.shader,
            function: &self.code,
            liveness: self.uses,
            opening,
        }
    }
}

impl Loop<'_> {
    pub fn phis(&self) -> &[Value] {
        &self.phis
    }

    pub fn expressions(&mut self) -> &mut Expressions {
        &mut self.state.expressions
    }

    /// Whether an expression can be computed in front of the loop.
    pub fn is_available_outside(&self, expr: Expr) -> bool {
        let mut leaves = Vec::new();
        self.state.expressions.leaves(expr, &mut leaves);
        leaves.iter().all(|&leaf| leaf < self.opening)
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
