//! The optimizer's plan for a function of a module.
//!
//! The front end has already applied the rules, and the compiler that made the module has hoisted what pays and
//! chosen between branches and selects. So only short loops are looked at, for their ranges and counts, and a function
//! is swept only to unroll one.

use super::{Optimizer, Sweep, loops};
use crate::analysis::Liveness;
use crate::error::Result;
use crate::ir::{Builder, Function, Op, Shader, Value};

/// The most instructions in a loop that is analyzed. This also keeps deep nests from taking quadratic time.
const MAX_LOOP_LENGTH: u32 = 100;

/// Whether a short loop has a variable that starts at a constant. The others seldom have a count or a range.
fn is_counted(function: &Function, opening: Value) -> bool {
    function.closing(opening).0 - opening.0 <= MAX_LOOP_LENGTH
        && function.phis(opening).any(|phi| function.op(function.operand(phi, 0)) == Op::Const)
}

impl Optimizer {
    /// `liveness` is left valid for the result.
    pub fn run_on_module(
        &mut self,
        shader: &Shader,
        function: &mut Function,
        liveness: &mut Liveness,
        builder: &mut Builder,
    ) -> Result<()> {
        self.loops.clear();
        liveness.compute(function);
        if !function.values().any(|value| function.op(value) == Op::Loop) {
            return Ok(());
        }
        let allowed = loops::Allowed {
            unroll: !self.disabled.iter().any(|name| name == "unroll"),
            closed_forms: false,
            hoist: false,
            describe: self.describes_loops,
            analyzes: is_counted,
        };
        self.plan.reset(function);
        self.plan.optimize_loops(shader, function, liveness, allowed, &mut self.loops);
        if self.plan.has_work() {
            self.sweep.run(shader, function, liveness, &self.plan, builder, &mut Sweep::copy)?;
            liveness.compute(function);
        }
        Ok(())
    }
}
