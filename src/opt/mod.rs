//! Target-independent passes, one per file.
//!
//! No pass edits a function. Each one plans, and [`Sweep`] carries out all the plans in one copy
//! through the builder, which folds and numbers what it is given. Dead code is simply not copied.

mod flatten;
mod plan;
mod promote;
mod structure;
mod sweep;

pub use plan::{Action, Plan};
pub use sweep::Sweep;

use crate::analysis::Liveness;
use crate::error::Result;
use crate::ir::{Builder, Form, Function, Shader};

/// The passes that `--disable` can name.
pub const PASSES: &[&str] = &["promote", "structure", "flatten"];

/// A function that still has work after this many sweeps is left as it is.
const MAX_SWEEPS: usize = 12;

/// One worker's buffers.
#[derive(Default)]
pub struct Optimizer {
    pub disabled: Vec<String>,
    plan: Plan,
    sweep: Sweep,
}

impl Optimizer {
    /// Sweeps until no pass has work left. `liveness` is left valid for the result.
    pub fn run(
        &mut self,
        shader: &Shader,
        function: &mut Function,
        liveness: &mut Liveness,
        builder: &mut Builder,
    ) -> Result<()> {
        for sweeps in 0..MAX_SWEEPS {
            liveness.compute(function);
            // The rules need a sweep, and some need one that knows the uses. The scalar form's lowering is such a sweep.
            let rules_have_run = sweeps > 0 && (builder.knows_uses || shader.form == Form::Scalar);
            if !self.make_plan(shader, function, liveness) && rules_have_run {
                return Ok(());
            }
            self.sweep.run(shader, function, liveness, &self.plan, builder, &mut Sweep::copy)?;
        }
        liveness.compute(function);
        Ok(())
    }

    /// Whether any pass has work.
    fn make_plan(&mut self, shader: &Shader, function: &Function, liveness: &Liveness) -> bool {
        let enabled = |pass: &str| !self.disabled.iter().any(|name| name == pass);
        let plan = &mut self.plan;
        plan.reset(function);
        if enabled("promote") {
            plan.promote(shader, function, liveness, promote::Indexing::Constant);
        }
        if enabled("structure") {
            plan.restructure(function, liveness);
        }
        if enabled("flatten") {
            plan.flatten(function, liveness);
        }
        // Selects on an index are the last resort: any other work may make the index constant.
        if enabled("promote") && !plan.has_work() && plan.promotion.has_indexed_arrays {
            plan.promote(shader, function, liveness, promote::Indexing::Selects);
        }
        plan.has_work()
    }
}

#[cfg(test)]
mod tests;
