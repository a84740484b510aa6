//! Turns a small private array with an unknown index into a value for each element, and selects between those.

use super::plan::PlanMut;
use super::promotion::Indexing;
use crate::analysis::Uses;
use crate::ir::{Code, Shader};
use crate::support::Functions;

/// It is the last resort, for a round without other work: any other work may make the index constant.
pub fn promote_arrays(functions: Functions<(Code, &Shader, &Uses, PlanMut)>) {
    for (code, shader, uses, plan) in functions {
        if plan.promotion.has_indexed_arrays && !plan.read().has_work() {
            plan.promotion.plan(shader, &code, uses, Indexing::Selects);
        }
    }
}
