//! Helper lanes, discards, and the end of a wave.

use super::Selector;
use super::boolean::{AND, AND_NOT, AND_SAVE_EXEC, NOT, OR, WHOLE_QUADS};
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
    /// If a loop may hold them up, the lanes that have terminated and go on as helpers.
    terminated: Option<Arg>,
    first_terminate: Option<Value>,
    /// Where a wave goes when it has no lane left.
    pub exit: Option<u32>,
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
        let mut with_helpers = (0..=end.0).map(Value).filter(|&value| liveness.is_live(value));
        self.helpers.first_terminate = with_helpers.find(|&value| function.op(value) == Op::Terminate);
        let mut later = (self.helpers.first_terminate.unwrap_or(end).0..=end.0).map(Value);
        if self.helpers.first_terminate.is_some() && later.any(|value| function.op(value) == Op::EndLoop) {
            let terminated = self.new_mask();
            self.push(Inst::copy(terminated, Arg::ZERO));
            self.helpers.terminated = Some(terminated);
        }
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
        if !matches!(self.shader.stage, Stage::Fragment | Stage::Task) {
            return Err(self.unsupported(value));
        }
        self.abi.discards = true;
        let condition = self.function.operand(value, 0);
        let mut lanes = self.get(condition);
        if self.is_in_divergent_scope() {
            lanes = self.mask_op(AND, &[lanes, Arg::EXEC]);
        }
        if let Some(live) = self.helpers.live {
            self.set_mask(live, AND_NOT, &[live, lanes]);
            let exit = self.exit_label();
            self.branch(s_cbranch_scc0, exit);
            // Shaders do take derivatives after a discard, as HLSL lets them, so its lanes go on as helpers.
            if let Some(terminated) = self.helpers.terminated.filter(|_| self.function.op(value) == Op::Terminate) {
                self.set_mask(terminated, OR, &[terminated, lanes]);
            }
            return Ok(());
        }
        self.escape(0, lanes);
        self.remove_from_exec(condition);
        self.skip_ahead(s_cbranch_execz);
        Ok(())
    }

    /// At the end of a trip, stops the terminated lanes that no lane of their quad needs in the loop. They may never
    /// leave it otherwise, as in `if (n == 0) discard; while (i != n) ...`.
    pub(super) fn stop_idle_helpers(&mut self, end_of_loop: Value) {
        let Some((live, terminated)) = self.helpers.live.zip(self.helpers.terminated) else { return };
        let is_after_terminate = self.helpers.first_terminate.is_some_and(|first| first < end_of_loop);
        // If all lanes of the wave go round together, those that live end the loop.
        if !is_after_terminate || !self.is_in_divergent_scope() {
            return;
        }
        let working = self.mask_op(AND, &[live, Arg::EXEC]);
        let quads = self.mask_op(WHOLE_QUADS, &[working]);
        let others = self.mask_op(AND_NOT, &[Arg::EXEC, quads]);
        let idle = self.mask_op(AND, &[others, terminated]);
        self.escape(0, idle);
        self.set_mask(Arg::EXEC, AND_NOT, &[Arg::EXEC, idle]);
        self.skip_ahead(s_cbranch_execz);
    }

    pub(super) fn end_program(&mut self) {
        match self.helpers.exit {
            exit if self.shader.stage == Stage::Fragment && exit.or(self.section.early_exit).is_some() => {
                self.op(s_endpgm, &[]);
                if let Some(early_exit) = self.section.early_exit {
                    self.bind(Kind::Label, early_exit);
                    self.leave_section();
                }
                exit.into_iter().for_each(|exit| self.bind(Kind::Label, exit));
                self.push(Inst::copy(Arg::EXEC, Arg::ZERO));
                self.null_export();
            }
            Some(exit) => self.bind(Kind::Label, exit),
            None if self.program.opcodes.last() == Some(&s_setpc_b64) => return,
            None => {}
        }
        self.op(s_endpgm, &[]);
    }
}
