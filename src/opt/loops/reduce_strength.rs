//! Gives a product that grows by the same amount on each trip a variable of its own.
//!
//! That takes a register and still an instruction, so it pays only at 64 bits, where a product is five.

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use super::Loops;
use crate::analysis::induction::{Analyzer, Class, Expr, Loop};
use crate::ir::{Form, Op, Type, Value};
use crate::support::Functions;
use crate::support::work;

/// The products of one loop that are looked at.
const MAX_PRODUCTS: usize = 2;

/// A value that becomes a variable of its loop.
#[derive(Clone, Copy)]
pub struct NewVariable {
    pub product: Value,
    pub start: Expr,
    pub step: Expr,
}

/// By loop.
#[derive(Default, Component)]
pub struct Reduced(pub(in crate::opt) FxHashMap<Value, Vec<NewVariable>>);

/// Reduces the products of the current loop.
pub fn reduce_strength(functions: Functions<(Analyzer, &Loops, &mut Reduced)>) {
    for (mut analyzer, loops, reduced) in functions {
        if loops.current.is_some() && analyzer.shader.form == Form::Scalar {
            reduce(&mut analyzer.latest(), reduced);
        }
    }
}

fn reduce(analysis: &mut Loop, reduced: &mut Reduced) {
    let Loop { function, liveness, opening, .. } = *analysis;
    let is_product = |&value: &Value| {
        function.op(value) == Op::Imul
            && function.ty(value) == Type::B64
            && liveness.is_live(value)
            && liveness.parent(value) == opening
    };
    for product in (opening.0..function.closing(opening).0).map(Value).filter(is_product).take(MAX_PRODUCTS) {
        if let Class::Polynomial(coefficients) = analysis.class(product)
            && let [start, step] = coefficients[..]
            && analysis.is_available_outside(start)
            && analysis.is_available_outside(step)
        {
            reduced.0.entry(opening).or_default().push(NewVariable { product, start, step });
            work::count_decisions(1);
        }
    }
}
