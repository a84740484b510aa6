//! Finds the results that are `RelaxedPrecision`.
//!
//! Phis, the selects made of them and lane operations have no flags in the IR. One that only passes on relaxed results,
//! and constants that 16 bits hold, is relaxed itself: a driver could have narrowed all that goes into it already.

use half::f16;
use spirv::{Decoration, Op as Spv};

use super::typing::{Sort, Typing, template};
use crate::analysis::Uses;
use crate::ir::{Code, Flags, Op, Properties, Shader, Value};

/// Each round follows one more back edge. After these, no phi is relaxed.
const MAX_ROUNDS: usize = 8;

#[derive(Default)]
pub struct Relaxed(Vec<bool>);

/// Whether an arithmetic op with these flags is relaxed when its result is a `sort`.
fn is_relaxed(flags: Flags, sort: Sort) -> bool {
    match sort {
        Sort::Float | Sort::Bool => flags.contains(Flags::RELAXED),
        Sort::Signed => flags.contains(Flags::RELAXED_SIGNED),
        Sort::Unsigned => flags.contains(Flags::RELAXED_UNSIGNED),
        Sort::Token(_) => false,
    }
}

fn fits_16_bits(function: &Code, value: Value, sort: Sort) -> bool {
    if function.op(value) == Op::Vec {
        return function.operands(value).iter().all(|&lane| fits_16_bits(function, lane, sort));
    }
    let Some(bits) = function.constant(value).map(|bits| bits as u32) else { return function.op(value) == Op::Undef };
    match sort {
        Sort::Signed => i16::try_from(bits as i32).is_ok(),
        Sort::Unsigned => u16::try_from(bits).is_ok(),
        _ => {
            let half = f16::from_f32(f32::from_bits(bits));
            half.to_f32().to_bits() == bits && (half.is_normal() || bits == 0)
        }
    }
}

impl Relaxed {
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index()) == Some(&true)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn infer(&mut self, shader: &Shader, function: &Code, liveness: &Uses, typing: &Typing) {
        self.0.resize(function.len(), false);
        let mut passing = Vec::new();
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let Some(sort) = typing.sort(value) else { continue };
            let template = template(shader, function, value);
            let is_step = template.is_some_and(|it| it.is_structural && it.op == Spv::CompositeExtract);
            let is_own = match template {
                Some(template) => template.has_decoration(Decoration::RelaxedPrecision),
                None => function.op(value).is(Properties::ARITHMETIC) && is_relaxed(function.flags(value), sort),
            };
            let moves = is_step || matches!(function.op(value), Op::Phi | Op::Bcsel | Op::Vec | Op::Extract);
            let may_inherit = moves && !is_own && function.ty(value).bits == 32;
            self.0[value.index()] = is_own || may_inherit;
            passing.extend(may_inherit.then_some((value, sort, is_step)));
        }
        for _ in 0..MAX_ROUNDS {
            passing.retain(|&(value, ..)| self.contains(value));
            let mut has_changed = false;
            for &(value, sort, is_step) in &passing {
                let operands = &function.operands(value)[usize::from(function.op(value) == Op::Bcsel)..];
                let passes =
                    |&operand: &Value| self.contains(operand) && (is_step || typing.sort(operand) == Some(sort));
                let is_harmless = |operand: &Value| passes(operand) || fits_16_bits(function, *operand, sort);
                if !(operands.iter().any(passes) && operands.iter().all(is_harmless)) {
                    self.0[value.index()] = false;
                    has_changed = true;
                }
            }
            if !has_changed {
                return;
            }
        }
        self.clear();
    }
}
