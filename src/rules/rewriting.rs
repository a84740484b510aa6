//! The builder that the rewriting systems share, and what the rules know and have done for each function.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use super::{Phase, Rewriter, RuleSet, Setting};
use crate::ir::Builder;
use crate::support::error::Result;

/// One function's dealings with the rules.
#[derive(Clone, Component)]
pub struct RuleUse {
    /// What its target lets the rules of each phase do.
    pub early: Setting,
    pub main: Setting,
    pub late: Setting,
    /// Each rule that has fired, and how often. A rule is here once for each sweep in which it has.
    pub firings: Vec<(u32, u32)>,
}

/// It holds nothing about a function from one pass to the next, since other functions come between.
#[derive(Resource)]
pub struct Rewriting(Builder);

impl Rewriting {
    /// Without `optimizing`, the builder only folds constants.
    pub fn new(optimizing: bool, rules: Option<Arc<RuleSet>>, disabled: &[String]) -> Self {
        let mut builder = Builder::default();
        builder.optimizing = optimizing;
        if let Some(rules) = rules {
            builder.simplifier = Some(Box::new(Rewriter::new(rules, disabled)));
        }
        Self(builder)
    }

    fn rewriter(&mut self) -> Option<&mut Rewriter> {
        (self.0.simplifier.as_deref_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// Lends out the builder, which then applies the rules of one phase.
    pub fn with_rules<T>(
        &mut self,
        rules: &mut RuleUse,
        phase: Phase,
        build: impl FnOnce(&mut Builder) -> Result<T>,
    ) -> Result<T> {
        if let Some(rewriter) = self.rewriter() {
            rewriter.setting = match phase {
                Phase::Early => rules.early,
                Phase::Main => rules.main,
                _ => rules.late,
            };
        }
        let result = build(&mut self.0);
        let Some(rewriter) = self.rewriter() else { return result };
        rules.firings.extend(rewriter.take_firings());
        rewriter.check_progress().and(result)
    }
}
