//! Target-independent passes, one per file.
//!
//! No pass edits a function. Each one plans, and [`Sweep`] carries out all the plans in one copy
//! through the builder, which folds and numbers what it is given. Dead code is simply not copied.

mod flatten;
pub mod link;
mod loops;
mod module;
mod plan;
mod promote;
mod structure;
mod sweep;

pub use loops::LoopRecord;
pub use plan::{Action, Plan};
pub use sweep::Sweep;

use crate::analysis::Liveness;
use crate::error::Result;
use crate::ir::{Builder, Builtin, Form, Function, Op, Properties, Shader, SystemValue, Value};

/// The passes that `--disable` can name.
pub const PASSES: &[&str] = &["promote", "structure", "flatten", "unroll", "closed_forms", "hoist"];

/// A function that still has work after this many sweeps is left as it is.
const MAX_SWEEPS: usize = 24;

/// One worker's buffers.
#[derive(Default)]
pub struct Optimizer {
    pub disabled: Vec<String>,
    /// Whether to fill in `LoopRecord::description`.
    pub describes_loops: bool,
    /// The lanes in a subgroup, if the target fixes that. Loops over the subgroups need it for their counts.
    pub subgroup_size: Option<u32>,
    /// What the last run made of each loop.
    pub loops: Vec<LoopRecord>,
    /// How often each of `PASSES` has acted, since these were last taken.
    pub firings: [u32; PASSES.len()],
    /// How many of `loops` are about loops that are gone.
    vanished: usize,
    has_hoisted: bool,
    plan: Plan,
    sweep: Sweep,
}

fn is_float_work(op: Op) -> bool {
    op.is(Properties::FLOAT_OPERANDS) || !op.is(Properties::ARITHMETIC | Properties::CONTROL) || op == Op::Bcsel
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
        self.loops.clear();
        (self.vanished, self.has_hoisted) = (0, false);
        let subgroup_size = self.subgroup_size;
        let mut copy = |builder: &mut Builder, old: &Function, value: Value, operands: &[Value]| match subgroup_size {
            Some(size)
                if old.op(value) == Op::Builtin && old.fields::<SystemValue>(value).name == Builtin::SubgroupSize =>
            {
                builder.u32(size)
            }
            _ => Sweep::copy(builder, old, value, operands),
        };
        for sweeps in 0..MAX_SWEEPS {
            liveness.compute(function);
            // The rules need a sweep that knows the uses. The scalar form gets one when it is lowered, which is
            // soon enough for floats; but divisions and addresses must be simple before they are lowered.
            let rules_have_run = match shader.form {
                Form::Scalar => sweeps > 0 || function.values().all(|value| is_float_work(function.op(value))),
                Form::Vector | Form::Module => sweeps > 0 && builder.knows_uses,
            };
            if !self.make_plan(shader, function, liveness) && rules_have_run {
                return Ok(());
            }
            self.sweep.run(shader, function, liveness, &self.plan, builder, &mut copy)?;
        }
        liveness.compute(function);
        Ok(())
    }

    /// Whether any pass has work.
    fn make_plan(&mut self, shader: &Shader, function: &mut Function, liveness: &Liveness) -> bool {
        let enabled = |pass: &str| !self.disabled.iter().any(|name| name == pass);
        let plan = &mut self.plan;
        plan.reset(function);
        plan.form = shader.form;
        if enabled("promote") {
            plan.promote(shader, function, liveness, promote::Indexing::Constant);
        }
        if enabled("structure") {
            plan.restructure(function, liveness);
        }
        let structure = plan.decisions;
        if enabled("flatten") {
            plan.flatten(function, liveness);
        }
        let flatten = plan.decisions - structure;
        // A counter may be in a variable still.
        if plan.promotion.is_empty() {
            let allowed = loops::Allowed {
                unroll: enabled("unroll"),
                closed_forms: enabled("closed_forms"),
                // A driver hoists by its own costs, and what SPIR-V leaves undefined must not leave its loop.
                hoist: enabled("hoist") && !self.has_hoisted && shader.form != Form::Vector,
                describe: self.describes_loops,
                analyzes: |_, _| true,
            };
            self.loops.truncate(self.vanished);
            self.vanished += plan.optimize_loops(shader, function, liveness, allowed, &mut self.loops);
            self.has_hoisted |= !plan.hoisted.is_empty();
        }
        // Selects on an index are the last resort: any other work may make the index constant.
        if enabled("promote") && !plan.has_work() && plan.promotion.has_indexed_arrays {
            plan.promote(shader, function, liveness, promote::Indexing::Selects);
        }
        let (promote, unroll) = (usize::from(!plan.promotion.is_empty()), plan.decisions - structure - flatten);
        let counts = [promote, structure, flatten, unroll, plan.last_values.len(), plan.hoisted.len()];
        self.firings.iter_mut().zip(counts).for_each(|(firings, count)| *firings += count as u32);
        plan.has_work()
    }
}
