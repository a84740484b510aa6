//! The ops that `wrap` has put around a shader, and the clocks.

use super::Selector;
use super::ngg::Made;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Generation, Reg};
use crate::back::amd::mir::{Arg, Bank, Inst};
use crate::ir::{Op, Passed, Scope, Value};
use crate::support::error::{Error, Result};

/// The operand of `s_getreg_b32` for so many low bits of a hardware register.
const fn hardware_register(id: i32, bits: i32) -> i32 {
    (bits - 1) << 11 | id
}

impl Selector<'_> {
    pub(super) fn wrapped(&mut self, value: Value) {
        let operands = self.function.operands(value);
        let result = match self.function.op(value) {
            Op::Argument => self.argument(self.abi.passed[usize::from(self.function.fields::<Passed>(value).index)]),
            Op::Ring => self.run(Bank::Scalar, &self.dwords(operands[0])),
            Op::FirstLanes => self.first_lanes(self.get(operands[0])),
            Op::LanesBelow => {
                let [low, high, start] = [0, 1, 2].map(|index| self.get(operands[index]));
                let sum = self.op(v_mbcnt_lo_u32_b32, &[low, start]);
                if self.machine.wave_size == 64 { self.op(v_mbcnt_hi_u32_b32, &[high, sum]) } else { sum }
            }
            Op::Message => {
                let data = self.scalar(self.get(operands[0]));
                self.push(Inst::copy(Arg::Fixed(Reg::M0), data));
                self.set(Arg::None, s_sendmsg, &[]).immediate = self.function.immediate(value) as i32;
                return;
            }
            _ => {
                let counts = [0, 1].map(|index| self.scalar(self.get(operands[index])));
                self.interface.made = Some(Made { counts, vertices: self.get(operands[2]) });
                return;
            }
        };
        self.define(value, &[result]);
    }

    fn first_lanes(&mut self, count: Arg) -> Arg {
        let dwords = self.machine.mask_dwords();
        if let Arg::Constant(count) = count {
            let mask = !u64::MAX.unbounded_shl(count);
            return self.copy_of(Bank::Scalar, &[mask as u32, (mask >> 32) as u32].map(Arg::Constant)[..dwords.into()]);
        }
        let count = self.scalar(count);
        let field = self.op(s_lshl_b32, &[count, Arg::Constant(16)]);
        self.op(s_bfe_u64, &[Arg::ONES, field]).slice(0, dwords)
    }

    fn read_register(&mut self, register: i32) -> Arg {
        let result = self.op(s_getreg_b32, &[]);
        self.last().immediate = register;
        result
    }

    pub(super) fn clock(&mut self, value: Value) -> Result<()> {
        const CYCLES: i32 = 29;
        const HIGH_CYCLES: i32 = 30;
        let generation = self.machine.generation;
        let is_of_device = self.function.immediate(value) == Scope::Device as u64;
        let time = match is_of_device {
            false if generation >= Generation::Gfx1201 => {
                // If the high half moves on between the reads, the low one has just passed zero.
                let [before, low, high] =
                    [HIGH_CYCLES, CYCLES, HIGH_CYCLES].map(|id| self.read_register(hardware_register(id, 32)));
                self.op(s_cmp_eq_u32, &[before, high]);
                let low = self.op(s_cselect_b32, &[low, Arg::ZERO]);
                self.copy_of(Bank::Scalar, &[low, high])
            }
            false if generation >= Generation::Gfx1030 => {
                let low = self.read_register(hardware_register(CYCLES, 20));
                self.copy_of(Bank::Scalar, &[low, Arg::ZERO])
            }
            false => self.op(s_memtime, &[]),
            true if self.has(s_memrealtime) => self.op(s_memrealtime, &[]),
            true if self.has(s_sendmsg_rtn_b64) => self.op(s_sendmsg_rtn_b64, &[]),
            true => return Err(Error::unsupported(format!("the device's clock, which {} lacks", generation.name()))),
        };
        self.define_run(value, time);
        Ok(())
    }
}
