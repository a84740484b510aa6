//! The scalar unit: arithmetic and program control.

use super::program::Step;
use super::wave::{Message, Scalar, State};
use super::{Execution, FaultKind, Outcome, ones, signed, whole_quads};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Generation, Opcode, Reg, Traits, Type, message};
use crate::ir::Denormals;

const MODE_REGISTER: i32 = 1;
const PACKER_REGISTER: i32 = 25;

impl std::ops::Not for Scalar {
    type Output = Self;

    fn not(self) -> Self {
        Self { bits: !self.bits, ..self }
    }
}

/// A defined zero wins over an undefined bit.
fn and(a: Scalar, b: Scalar) -> Scalar {
    let undefined = (a.undefined | b.undefined) & (a.bits | a.undefined) & (b.bits | b.undefined);
    Scalar { bits: a.bits & b.bits, undefined }
}

fn or(a: Scalar, b: Scalar) -> Scalar {
    !and(!a, !b)
}

fn xor(a: Scalar, b: Scalar) -> Scalar {
    Scalar { bits: a.bits ^ b.bits, undefined: a.undefined | b.undefined }
}

fn is_nonzero(value: Scalar) -> Scalar {
    let certain = value.bits & !value.undefined != 0;
    Scalar { bits: (value.bits != 0).into(), undefined: (value.undefined != 0 && !certain).into() }
}

/// The opcodes that keep track of single undefined bits. For those that save exec, `b` is exec.
fn bitwise(opcode: Opcode, a: Scalar, b: Scalar, scc: Scalar) -> Option<Scalar> {
    Some(match opcode {
        s_mov_b32 | s_mov_b64 => a,
        s_not_b32 | s_not_b64 => !a,
        s_and_b32 | s_and_b64 | s_and_saveexec_b32 | s_and_saveexec_b64 => and(a, b),
        s_or_b32 | s_or_b64 | s_or_saveexec_b32 | s_or_saveexec_b64 => or(a, b),
        s_xor_b32 | s_xor_b64 | s_xor_saveexec_b32 | s_xor_saveexec_b64 => xor(a, b),
        s_nand_b32 | s_nand_b64 | s_nand_saveexec_b32 | s_nand_saveexec_b64 => !and(a, b),
        s_nor_b32 | s_nor_b64 | s_nor_saveexec_b32 | s_nor_saveexec_b64 => !or(a, b),
        s_xnor_b32 | s_xnor_b64 | s_xnor_saveexec_b32 | s_xnor_saveexec_b64 => !xor(a, b),
        s_andn2_b32 | s_andn2_b64 | s_andn2_saveexec_b32 | s_andn2_saveexec_b64 => and(a, !b),
        s_andn2_wrexec_b32 | s_andn2_wrexec_b64 => and(a, !b),
        s_andn1_saveexec_b32 | s_andn1_saveexec_b64 | s_andn1_wrexec_b32 | s_andn1_wrexec_b64 => and(!a, b),
        s_orn2_b32 | s_orn2_b64 | s_orn2_saveexec_b32 | s_orn2_saveexec_b64 => or(a, !b),
        s_orn1_saveexec_b32 | s_orn1_saveexec_b64 => or(!a, b),
        s_wqm_b32 | s_wqm_b64 => {
            let undefined = whole_quads(a.undefined) & !whole_quads(a.bits & !a.undefined);
            Scalar { bits: whole_quads(a.bits), undefined }
        }
        s_cselect_b32 | s_cselect_b64 | s_cmov_b32 | s_cmov_b64 | s_cmovk_i32 => {
            let chosen = if scc.bits != 0 { a } else { b };
            Scalar { undefined: chosen.undefined | scc.undefined.wrapping_neg(), ..chosen }
        }
        _ => return None,
    })
}

/// The result, and SCC unless that says whether the result is nonzero. `width` is the bits of `a`.
fn arithmetic(opcode: Opcode, a: u64, b: u64, carry: u64, width: u32) -> Option<(u64, Option<bool>)> {
    let signed_a = signed(a, width);
    let signed_b = signed(b, 32);
    let count = b as u32 & (width - 1);
    let carrying = |sum: u64| Some((sum, Some(sum >> 32 != 0)));
    let overflowing = |sum: i64| Some((sum as u64, Some(i32::try_from(sum).is_err())));
    let choosing = |first: bool| Some((if first { a } else { b }, Some(first)));
    let position = |zeros: u32| if zeros >= width { !0 } else { zeros.into() };
    let length = (b as u32 >> 16 & 0x7f).min(width);
    let result = match opcode {
        s_add_u32 => return carrying(a + b),
        s_addc_u32 => return carrying(a + b + carry),
        s_sub_u32 => return carrying(a.wrapping_sub(b)),
        s_subb_u32 => return carrying(a.wrapping_sub(b + carry)),
        s_lshl1_add_u32 => return carrying((a << 1) + b),
        s_lshl2_add_u32 => return carrying((a << 2) + b),
        s_lshl3_add_u32 => return carrying((a << 3) + b),
        s_lshl4_add_u32 => return carrying((a << 4) + b),
        s_add_i32 | s_addk_i32 => return overflowing(signed_a + signed_b),
        s_sub_i32 => return overflowing(signed_a - signed_b),
        s_min_i32 => return choosing(signed_a < signed_b),
        s_min_u32 => return choosing(a < b),
        s_max_i32 => return choosing(signed_a > signed_b),
        s_max_u32 => return choosing(a > b),
        s_movk_i32 => a,
        s_mul_i32 | s_mulk_i32 => a * b,
        s_mul_hi_u32 => (a * b) >> 32,
        s_mul_hi_i32 => ((signed_a * signed_b) >> 32) as u64,
        s_abs_i32 => signed_a.unsigned_abs(),
        s_absdiff_i32 => signed(a.wrapping_sub(b), 32).unsigned_abs(),
        s_lshl_b32 | s_lshl_b64 => a << count,
        s_lshr_b32 | s_lshr_b64 => a >> count,
        s_ashr_i32 | s_ashr_i64 => (signed_a >> count) as u64,
        s_bfm_b32 => ones(a as u32 & 31) << count,
        s_bfm_b64 => ones(a as u32 & 63) << (b & 63),
        s_bfe_u32 | s_bfe_u64 => a >> count & ones(length),
        s_bfe_i32 | s_bfe_i64 => signed((signed_a >> count) as u64, length) as u64,
        s_pack_ll_b32_b16 => a & 0xffff | b << 16,
        s_pack_lh_b32_b16 => a & 0xffff | b & !0xffff,
        s_pack_hl_b32_b16 => a >> 16 | b << 16,
        s_pack_hh_b32_b16 => a >> 16 | b & !0xffff,
        s_brev_b32 | s_brev_b64 => (a << (64 - width)).reverse_bits(),
        s_bcnt0_i32_b32 | s_bcnt0_i32_b64 => (width - a.count_ones()).into(),
        s_bcnt1_i32_b32 | s_bcnt1_i32_b64 => a.count_ones().into(),
        s_ff0_i32_b32 | s_ff0_i32_b64 => position(a.trailing_ones()),
        s_ff1_i32_b32 | s_ff1_i32_b64 => position(a.trailing_zeros()),
        s_flbit_i32_b32 | s_flbit_i32_b64 => position(a.leading_zeros() - (64 - width)),
        s_flbit_i32 | s_flbit_i32_i64 => position((signed_a ^ signed_a >> 63).leading_zeros() - (64 - width)),
        s_sext_i32_i8 => signed(a, 8) as u64,
        s_sext_i32_i16 => signed(a, 16) as u64,
        s_bitset0_b32 => b & !(1 << (a & 31)),
        s_bitset0_b64 => b & !(1 << (a & 63)),
        s_bitset1_b32 => b | 1 << (a & 31),
        s_bitset1_b64 => b | 1 << (a & 63),
        s_bitcmp0_b32 | s_bitcmp0_b64 => !a >> count & 1,
        s_bitcmp1_b32 | s_bitcmp1_b64 => a >> count & 1,
        s_quadmask_b32 | s_quadmask_b64 => (0..16).map(|quad| u64::from(a >> (4 * quad) & 15 != 0) << quad).sum(),
        s_bitreplicate_b64_b32 => (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum(),
        _ if opcode.outcomes() != 0 => {
            let order = if opcode.sources()[0] == Type::I32 { signed_a.cmp(&signed_b) } else { a.cmp(&b) };
            (opcode.outcomes() >> (order as i8 + 1) & 1).into()
        }
        _ => return None,
    };
    Some((result, None))
}

impl Execution<'_> {
    /// Each reading is later than the one before.
    pub(super) fn read_clock(&mut self, dwords: u8) {
        self.wave.time += 1000;
        self.wave.write_scalar(self.result_reg(), dwords, Scalar::known(self.wave.time));
    }

    pub(super) fn scalar(&mut self) -> Outcome {
        let opcode = self.opcode();
        let dwords = opcode.results().first().map_or(1, |ty| ty.dwords());
        let mut a = self.scalar_source(0);
        let mut b = self.scalar_source(1);
        if opcode.format() == Format::Sopk {
            let immediate = Scalar::known((self.instruction.immediate as u32).into());
            (a, b) = if matches!(opcode, s_movk_i32 | s_cmovk_i32) { (immediate, a) } else { (a, immediate) };
        } else if opcode.is(Traits::READS_EXEC) {
            b = self.wave.scalar(Reg::EXEC, dwords);
        }
        let scc = if opcode.is(Traits::READS_SCC) { self.wave.scalar(Reg::SCC, 1) } else { Scalar::known(0) };
        let width = opcode.sources().first().map_or(32, |ty| 32 * u32::from(ty.dwords()));
        let (mut result, condition) = if let Some(result) = bitwise(opcode, a, b, scc) {
            (result, None)
        } else if let Some((bits, condition)) = arithmetic(opcode, a.bits, b.bits, scc.bits, width) {
            let relevant = match opcode {
                s_bitcmp0_b32 | s_bitcmp0_b64 | s_bitcmp1_b32 | s_bitcmp1_b64 => 1 << (b.bits as u32 & (width - 1)),
                _ => !0,
            };
            let undefined = u64::from(a.undefined & relevant | b.undefined | scc.undefined != 0);
            let condition = condition.map(|condition| Scalar { bits: condition.into(), undefined });
            (Scalar { bits, undefined: undefined.wrapping_neg() }, condition)
        } else {
            return self.special_scalar(a);
        };
        result = and(result, Scalar::known(ones(32 * u32::from(dwords))));
        if opcode.is(Traits::WRITES_SCC) {
            self.wave.write_scalar(Reg::SCC, 1, condition.unwrap_or_else(|| is_nonzero(result)));
        }
        if let Some(reg) = self.instruction.results[0] {
            let saves_exec = opcode.is(Traits::WRITES_EXEC)
                && !matches!(opcode, s_andn1_wrexec_b32 | s_andn1_wrexec_b64 | s_andn2_wrexec_b32 | s_andn2_wrexec_b64);
            self.wave.write_scalar(reg, dwords, if saves_exec { b } else { result });
        }
        if opcode.is(Traits::WRITES_EXEC) {
            self.wave.write_scalar(Reg::EXEC, dwords, result);
        }
        Ok(())
    }

    fn special_scalar(&mut self, source: Scalar) -> Outcome {
        let opcode = self.opcode();
        let field = self.instruction.immediate;
        let register = field & 63;
        let shift = field >> 6 & 31;
        let mask = ones((field >> 11 & 31) as u32 + 1);
        match opcode {
            s_waitcnt_vscnt | s_waitcnt_vmcnt | s_waitcnt_expcnt | s_waitcnt_lgkmcnt => {}
            s_barrier_signal => self.wave.has_signalled = true,
            s_getpc_b64 | s_setpc_b64 | s_swappc_b64 => {
                if let Some(reg) = self.instruction.results[0] {
                    self.wave.write_scalar(reg, 2, Scalar::known(self.program.address_after(self.wave.next - 1)));
                }
                if opcode == s_setpc_b64 && self.wave.may_leave {
                    if self.wave.waits.has_pending() {
                        return FaultKind::Wait.because("it leaves its code while a load is under way");
                    }
                    self.wave.jump = Some(source.defined("the address")?);
                    self.wave.state = State::Ended;
                } else if opcode != s_getpc_b64 {
                    self.wave.next = self.program.step_at(source.defined("the address")?)?;
                }
            }
            s_movrels_b32 => {
                let value = self.wave.scalar(self.indexed(self.source_reg(0))?, 1);
                self.wave.write_scalar(self.result_reg(), 1, value);
            }
            s_movreld_b32 => self.wave.write_scalar(self.indexed(self.result_reg())?, 1, source),
            s_getreg_b32 if matches!(register, 29 | 30) => self.read_clock(1),
            s_sendmsg_rtn_b64 => self.read_clock(2),
            s_getreg_b32 if register == MODE_REGISTER => {
                self.wave.write_scalar(self.result_reg(), 1, Scalar::known(self.mode() >> shift & mask));
            }
            s_setreg_b32 if register == PACKER_REGISTER || (register, shift) == (MODE_REGISTER, 24) => {
                self.wave.packer = Some((source.defined("the packer")? & mask) as u32);
            }
            s_setreg_b32 | s_setreg_imm32_b32 if register == MODE_REGISTER => {
                self.set_mode(self.mode() & !(mask << shift) | (source.defined("the mode")? & mask) << shift)?;
            }
            s_setreg_b32 if matches!(register, 20 | 21) => {
                self.wave.flat_scratch[register as usize - 20] = Some(source.defined("the base of scratch")? as u32);
            }
            _ => return self.unsupported(),
        }
        Ok(())
    }

    /// The register m0 places after `base`.
    pub(super) fn indexed(&self, base: Reg) -> Outcome<Reg> {
        let resources = self.program.resources;
        let index = u64::from(base.0) + self.wave.scalar(Reg::M0, 1).defined("m0")?;
        if index >= u64::from(if base.is_vgpr() { Reg::vgpr(resources.vgprs).0 } else { resources.sgprs }) {
            return FaultKind::Illegal.because("m0 leads beyond the declared registers");
        }
        Ok(Reg(index as u16))
    }

    /// The low byte of MODE: two bits of rounding, then two of denormals, each for f32 and for the other sizes.
    fn mode(&self) -> u64 {
        let kept = |bits| if self.wave.denormals.flushes(bits) { 0 } else { 3 };
        kept(32) << 4 | kept(16) << 6
    }

    fn set_mode(&mut self, mode: u64) -> Outcome {
        if mode & 15 != 0 || (mode ^ mode >> 1) & 0x50 != 0 {
            return FaultKind::Unsupported.because("the emulator rounds to nearest, and flushes both ways or neither");
        }
        self.wave.denormals =
            Denormals(if mode & 0x30 == 0 { 32 } else { 0 } | if mode & 0xc0 == 0 { 16 | 64 } else { 0 });
        Ok(())
    }

    pub(super) fn control(&mut self, step: &Step) -> Outcome {
        let opcode = self.opcode();
        let immediate = self.instruction.immediate as u64;
        match opcode {
            s_endpgm => self.wave.state = State::Ended,
            s_barrier_wait if !std::mem::take(&mut self.wave.has_signalled) => {
                return FaultKind::Illegal.because("it waits at a barrier that it has not signalled");
            }
            s_barrier | s_barrier_wait => {
                self.wave.state = State::AtBarrier;
                self.wave.has_passed_barrier = true;
            }
            s_round_mode => self.set_mode(self.mode() | immediate & 15)?,
            s_denorm_mode => self.set_mode((immediate & 15) << 4)?,
            s_sendmsg if immediate as i32 == message::FREE_VGPRS && self.wave.waits.is_writing_scratch() => {
                return FaultKind::Wait.because("it frees its scratch memory without waiting for a store to that");
            }
            s_sendmsg => self.wave.messages.push(Message {
                id: immediate as i32,
                m0: self.wave.scalar(Reg::M0, 1).bits as u32,
                is_after_barrier: self.wave.has_passed_barrier,
                is_after_export: !self.wave.exports.is_empty(),
                lanes: self.exec,
                passes_stores: self.wave.waits.is_writing_global(),
            }),
            s_cbranch_vccz | s_cbranch_vccnz
                if self.machine.generation <= Generation::Gfx700 && self.wave.waits.is_loading_scalars() =>
            {
                return FaultKind::Hazard.because("hazard: a scalar load under way corrupts vccz");
            }
            s_sleep => self.wave.set_sgprs(Reg::LEAVING_WAVE.0, &[self.wave.leaving_wave().wrapping_add(1) % 1024]),
            s_wait_event => {
                let is_gfx1201 = self.machine.generation >= Generation::Gfx1201;
                self.wave.has_awaited_exports |= if is_gfx1201 { immediate & 2 != 0 } else { immediate & 1 == 0 };
            }
            s_trap | s_code_end => return FaultKind::Illegal.because("the wave trapped"),
            _ if opcode.is(Traits::BRANCH) => {
                let tested = match opcode {
                    s_branch => Scalar::known(1),
                    s_cbranch_scc0 | s_cbranch_scc1 => self.wave.scalar(Reg::SCC, 1),
                    s_cbranch_vccz | s_cbranch_vccnz => self.wave.scalar(Reg::VCC, self.machine.mask_dwords()),
                    _ => Scalar::known(self.exec),
                };
                let on_zero = matches!(opcode, s_cbranch_scc0 | s_cbranch_vccz | s_cbranch_execz);
                if (is_nonzero(tested).defined("the condition")? == 0) == on_zero {
                    self.wave.next = step.target;
                }
            }
            // Waits and hints.
            _ => {}
        }
        Ok(())
    }
}
