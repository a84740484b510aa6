//! The section of a fragment shader that runs in the order of the primitives, where those overlap.
//!
//! A wave enters and leaves it once. So the section grows to take in the constructs that its ends are in.

use super::Selector;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Generation, Opcode, Reg, message};
use crate::back::amd::mir::{Arg, Fence, Kind};
use crate::ir::{Barrier, Op, Stage, Value};
use crate::support::error::{Error, Result};

#[derive(Default)]
pub struct Section {
    /// Its first instruction and its last, until they are passed.
    start: Option<Value>,
    end: Option<Value>,
    /// Where a wave goes that has lost its last lane before the end.
    pub early_exit: Option<u32>,
}

impl Selector<'_> {
    pub(super) fn find_section(&mut self) -> Result<()> {
        let Self { function, liveness, .. } = *self;
        if self.shader.stage != Stage::Fragment {
            return Ok(());
        }
        let is_end = |&value: &Value| function.op(value) == Op::Barrier && function.fields::<Barrier>(value).interlocks;
        let mut ends = function.values().filter(is_end).filter(|&value| liveness.is_live(value));
        let Some(first) = ends.next() else { return Ok(()) };
        if self.machine.generation < Generation::Gfx900 {
            return Err(Error::unsupported("fragment interlock needs gfx900 or later"));
        }
        let outermost = |value| {
            let outer = |&inner: &Value| Some(liveness.parent(inner)).filter(|&outer| outer != Value::NONE);
            std::iter::successors(outer(&value), outer).last()
        };
        let last = ends.next_back().unwrap_or(first);
        self.section.start = Some(outermost(first).unwrap_or(first));
        self.section.end = Some(outermost(last).map_or(last, |opening| function.closing(opening)));
        self.abi.interlocks = true;
        Ok(())
    }

    /// Enters or leaves the section, if that is due before the instruction `next`.
    #[inline]
    pub(super) fn follow_section(&mut self, next: Value) {
        if self.section.start.take_if(|start| next >= *start).is_some() {
            self.wait_for_overlapped();
            self.fence(Fence::empty());
        }
        if self.section.end.take_if(|end| next > *end).is_some() {
            self.leave_section();
            self.section.early_exit = self.helpers.exit.take();
        }
    }

    /// From gfx1100 on it is the wave's last export that lets the next in.
    pub(super) fn leave_section(&mut self) {
        self.fence(Fence::STORES | Fence::LOADS);
        if self.machine.generation < Generation::Gfx1100 {
            self.with_immediate(s_sendmsg, &[], message::SECTION_DONE);
        }
    }

    fn with_immediate(&mut self, opcode: Opcode, sources: &[Arg], immediate: i32) {
        self.set(Arg::None, opcode, sources).immediate = immediate;
    }

    fn wait_for_overlapped(&mut self) {
        match self.machine.generation {
            Generation::Gfx1201 => self.with_immediate(s_wait_event, &[], 2),
            Generation::Gfx1100 | Generation::Gfx1150 => self.with_immediate(s_wait_event, &[], 0),
            _ => self.poll_packer(),
        }
    }

    /// Waves leave their packer in order, and have ids of ten bits. This waits until the last that it overlaps is gone.
    fn poll_packer(&mut self) {
        const ID_BITS: Arg = Arg::Constant(0x3ff);
        let is_gfx900 = self.machine.generation == Generation::Gfx900;
        let collision = self.argument(Argument::Collision);
        let done = self.program.label();
        // A wave that overlaps none would wait for ever.
        self.op(s_bitcmp1_b32, &[collision, Arg::Constant(31)]);
        self.branch(s_cbranch_scc0, done);

        // gfx900 has a bit of MODE for each packer. Later chips have a register, with the packer above a bit that is set.
        let packer = self.op(s_bfe_u32, &[collision, Arg::Constant(if is_gfx900 { 1 } else { 2 } << 16 | 28)]);
        let (join, field) =
            if is_gfx900 { (s_add_i32, 1 << 11 | 24 << 6 | 1) } else { (s_lshl1_add_u32, 2 << 11 | 25) };
        let setting = self.op(join, &[packer, Arg::Constant(1)]);
        self.with_immediate(s_setreg_b32, &[setting], field);

        let mut overlapped = self.op(s_bfe_u32, &[collision, Arg::Constant(10 << 16 | 16)]);
        if is_gfx900 {
            // It gives one less if the ids have wrapped round since that wave.
            let own = self.op(s_and_b32, &[collision, ID_BITS]);
            self.op(s_cmp_gt_u32, &[overlapped, own]);
            overlapped = self.op(s_addc_u32, &[overlapped, Arg::ZERO]);
        }
        // With this added, ids rise without wrapping up to the wave's own, which is the greatest number.
        let shift = self.op(s_nand_b32, &[collision, ID_BITS]);
        let overlapped = self.op(s_add_i32, &[overlapped, shift]);

        let header = self.program.label();
        self.bind(Kind::LoopHeader, header);
        let leaving = self.op(s_add_i32, &[Arg::Fixed(Reg::LEAVING_WAVE), shift]);
        self.op(s_cmp_lt_u32, &[overlapped, leaving]);
        self.branch(s_cbranch_scc1, done);
        // From gfx1010 on, a wave that leaves wakes those that sleep.
        self.with_immediate(s_sleep, &[], if is_gfx900 { 3 } else { 0xffff });
        self.branch(s_branch, header);
        self.bind(Kind::LoopEnd, header);
        self.bind(Kind::Label, done);
        self.program.counts.loops += 1;
    }
}
