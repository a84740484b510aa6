//! Turns the private variables whose places are all constant into SSA values.

use super::promotion::{Indexing, Promotion};
use crate::analysis::Uses;
use crate::ir::{Code, Shader};
use crate::support::Functions;

pub fn promote(functions: Functions<(Code, &Shader, &Uses, &mut Promotion)>) {
    for (code, shader, uses, promotion) in functions {
        promotion.plan(shader, &code, uses, Indexing::Constant);
    }
}
