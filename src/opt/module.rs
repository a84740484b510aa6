//! The optimizer's plan for a function of a module.
//!
//! The front end has already applied the rules, and the compiler that made the module has chosen between branches
//! and selects. So only small inner loops are looked at, and a function is swept only if they have work.

use super::{Optimizer, Sweep, loops};
use crate::analysis::Liveness;
use crate::error::Result;
use crate::ir::{Builder, Function, Op, Shader};

/// The most instructions in a loop that is analyzed. This also keeps deep nests from taking quadratic time.
const MAX_LOOP_LENGTH: u32 = 100;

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
        let enabled = |pass: &str| !self.disabled.iter().any(|name| name == pass);
        let allowed = loops::Allowed {
            unroll: enabled("unroll"),
            closed_forms: false,
            hoist: enabled("hoist"),
            describe: self.describes_loops,
            max_length: MAX_LOOP_LENGTH,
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
