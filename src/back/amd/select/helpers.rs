//! Helper lanes, discards, and the end of a wave.

use super::Selector;
use super::boolean::{AND, AND_NOT, AND_SAVE_EXEC, NOT, WHOLE_QUADS};
use crate::back::amd::combine::Combine;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Inst, Kind};
use crate::ir::{Access, ImageAccess, Op, Properties, Space, Stage, Value};
use crate::support::error::Result;

/// The state of a fragment shader's helper lanes.
#[derive(Default)]
pub struct Helpers {
    /// While helpers run, the lanes that are not helpers.
    live: Option<Arg>,
    /// Helpers run up to here, which is outside all constructs.
    needed_until: Option<Value>,
    last_loop_end: Option<Value>,
    /// Where a wave goes when it has no lane left.
    exit: Option<u32>,
}

impl Selector<'_> {
    pub(super) fn exit_label(&mut self) -> u32 {
        *self.helpers.exit.get_or_insert_with(|| self.program.label())
    }

    /// Turns the helper lanes on, if anything takes a derivative.
    pub(super) fn begin_helpers(&mut self) {
        let function = self.function;
        let liveness = self.liveness;
        if self.shader.stage != Stage::Fragment {
            return;
        }
        let needs_helpers = |&value: &Value| match function.op(value) {
            Op::QuadSwizzle | Op::IsHelper => liveness.is_live(value),
            Op::Image => liveness.is_live(value) && function.fields::<ImageAccess>(value).has_implicit_lod(),
            _ => false,
        };
        let Some(last) = function.values().rfind(needs_helpers) else { return };
        // Exports leave the helpers out by themselves, so they may run on if nothing else can tell them apart.
        let tells_apart = |value: Value| match function.op(value) {
            Op::Output | Op::QuadSwizzle => false,
            // A helper's values may be outside a primitive's, and keep a loop going for long.
            Op::Loop => value > last,
            Op::Load => function.fields::<Access>(value).space == Space::Global,
            op => op.is(Properties::EFFECT | Properties::CONVERGENT),
        };
        if !function.values().any(|value| liveness.is_live(value) && tells_apart(value))
            && self.program.combines.fire(Combine::amd_whole_quads)
        {
            return self.set_mask(Arg::EXEC, WHOLE_QUADS, &[Arg::EXEC]);
        }
        let around = std::iter::successors(Some(last), |&inner| {
            Some(liveness.parent(inner)).filter(|&outer| outer != Value::NONE)
        });
        let end = around.skip(1).last().map_or(last, |outermost| function.closing(outermost));
        self.helpers.needed_until = Some(end);
        self.helpers.last_loop_end = (0..=end.0).map(Value).rfind(|&value| function.op(value) == Op::EndLoop);
        self.helpers.live = Some(self.save_exec());
        self.set_mask(Arg::EXEC, WHOLE_QUADS, &[Arg::EXEC]);
    }

    /// Turns the helper lanes off, if nothing from `next` on needs them.
    #[inline]
    pub(super) fn leave_whole_quad_mode(&mut self, next: Value) {
        if self.helpers.needed_until.is_some_and(|end| next > end) {
            self.helpers.needed_until = None;
            let live = self.helpers.live.take().expect("helpers were running");
            self.push(Inst::copy(Arg::EXEC, live));
        }
    }

    /// Runs `emit` without the helper lanes.
    pub(super) fn exactly<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let saved = self.helpers.live.map(|live| self.mask_op(AND_SAVE_EXEC, &[live]));
        let result = emit(self);
        if let Some(saved) = saved {
            self.push(Inst::copy(Arg::EXEC, saved));
        }
        result
    }

    /// The active lanes that are not helpers.
    pub(super) fn real_lanes(&mut self) -> Arg {
        self.helpers.live.map_or(Arg::EXEC, |live| self.mask_op(AND, &[live, Arg::EXEC]))
    }

    pub(super) fn is_helper(&mut self, value: Value) {
        let mask = self.helpers.live.map_or(Arg::ZERO, |live| self.mask_op(NOT, &[live]));
        self.define(value, &[mask]);
    }

    pub(super) fn discard(&mut self, value: Value) -> Result<()> {
        if self.shader.stage != Stage::Fragment {
            return Err(self.unsupported(value));
        }
        let condition = self.function.operand(value, 0);
        let mut lanes = self.get(condition);
        if self.is_in_divergent_scope() {
            lanes = self.mask_op(AND, &[lanes, Arg::EXEC]);
        }
        if let Some(live) = self.helpers.live {
            self.set_mask(live, AND_NOT, &[live, lanes]);
            let exit = self.exit_label();
            self.branch(s_cbranch_scc0, exit);
            // Shaders do take derivatives after a discard, so its lanes go on as helpers. Not into
            // a loop, though, which the discard may have been keeping them out of.
            if self.function.op(value) == Op::Demote || self.helpers.last_loop_end.is_none_or(|end| end < value) {
                return Ok(());
            }
        }
        self.escape(0, lanes);
        self.remove_from_exec(condition);
        self.skip_ahead(s_cbranch_execz);
        Ok(())
    }

    pub(super) fn end_program(&mut self) {
        self.op(s_endpgm, &[]);
        if let Some(exit) = self.helpers.exit {
            self.bind(Kind::Label, exit);
            if self.shader.stage == Stage::Fragment {
                self.push(Inst::copy(Arg::EXEC, Arg::ZERO));
                self.null_export();
            }
            self.op(s_endpgm, &[]);
        }
    }
}
