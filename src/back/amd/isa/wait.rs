//! Waits for the counters of outstanding operations, and the instructions that stand for them.

use smallvec::SmallVec;

use super::Opcode::*;
use super::{Counters, Generation, Instruction, Reg};

/// How many operations of each kind may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
    /// Vector stores, from gfx1010 on.
    pub vs: u8,
    /// With `Limits::split_counters`, samples no longer count in `vm`, nor scalar loads in `lgkm`.
    pub sample: u8,
    pub km: u8,
    /// Nor do intersections count in `vm`.
    pub bvh: u8,
}

impl Wait {
    /// A wait for nothing.
    pub const NONE: Self = Self { vm: !0, exp: !0, lgkm: !0, vs: !0, sample: !0, km: !0, bvh: !0 };

    pub fn counts(self) -> [(Counters, u8); 7] {
        [
            (Counters::VM, self.vm),
            (Counters::EXP, self.exp),
            (Counters::LGKM, self.lgkm),
            (Counters::VS, self.vs),
            (Counters::SAMPLE, self.sample),
            (Counters::KM, self.km),
            (Counters::BVH, self.bvh),
        ]
    }

    /// The `immediate` of `s_waitcnt`. A count past the counter's range waits for nothing.
    pub fn pack(self, generation: Generation) -> i32 {
        let most = generation.limits().no_wait;
        let [vm, exports, lgkm] =
            [self.vm.min(most.vm), self.exp.min(most.exp), self.lgkm.min(most.lgkm)].map(i32::from);
        if generation >= Generation::Gfx1100 {
            vm << 10 | lgkm << 4 | exports
        } else {
            (vm >> 4) << 14 | lgkm << 8 | exports << 4 | vm & 15
        }
    }

    pub fn unpack(immediate: i32, generation: Generation) -> Self {
        let most = generation.limits().no_wait;
        let (vm, exports, lgkm) = if generation >= Generation::Gfx1100 {
            (immediate >> 10, immediate, immediate >> 4)
        } else {
            ((immediate >> 14) << 4 | immediate & 15, immediate >> 4, immediate >> 8)
        };
        Self { vm: vm as u8 & most.vm, exp: exports as u8 & most.exp, lgkm: lgkm as u8 & most.lgkm, ..Self::NONE }
    }

    /// What an instruction waits for, if that is all that it does.
    #[inline]
    pub fn of(instruction: &Instruction, generation: Generation) -> Option<Self> {
        let [count, upper, ..] = instruction.immediate.to_le_bytes();
        Some(match instruction.opcode {
            s_waitcnt => Self::unpack(instruction.immediate, generation),
            s_waitcnt_vmcnt | s_wait_loadcnt => Self { vm: count, ..Self::NONE },
            s_waitcnt_expcnt | s_wait_expcnt => Self { exp: count, ..Self::NONE },
            s_waitcnt_lgkmcnt | s_wait_dscnt => Self { lgkm: count, ..Self::NONE },
            s_waitcnt_vscnt | s_wait_storecnt => Self { vs: count, ..Self::NONE },
            s_wait_samplecnt => Self { sample: count, ..Self::NONE },
            s_wait_kmcnt => Self { km: count, ..Self::NONE },
            s_wait_bvhcnt => Self { bvh: count, ..Self::NONE },
            s_wait_loadcnt_dscnt => Self { vm: upper, lgkm: count, ..Self::NONE },
            s_wait_storecnt_dscnt => Self { vs: upper, lgkm: count, ..Self::NONE },
            _ => return None,
        })
    }

    pub fn instructions(mut self, generation: Generation) -> SmallVec<[Instruction; 2]> {
        let plain = |opcode, immediate| Instruction::new(opcode, &[], &[]).with_immediate(immediate);
        let mut code = SmallVec::new();
        if !generation.limits().split_counters {
            if (Self { vs: !0, ..self }) != Self::NONE {
                code.push(plain(s_waitcnt, self.pack(generation)));
            }
            if self.vs != !0 {
                code.push(Instruction::new(s_waitcnt_vscnt, &[], &[Reg::NULL.into()]).with_immediate(self.vs.into()));
            }
            return code;
        }
        for (opcode, count) in [(s_wait_loadcnt_dscnt, &mut self.vm), (s_wait_storecnt_dscnt, &mut self.vs)] {
            if *count != !0 && self.lgkm != !0 {
                code.push(plain(opcode, i32::from(*count) << 8 | i32::from(self.lgkm)));
                *count = !0;
                self.lgkm = !0;
            }
        }
        let opcodes = [
            s_wait_loadcnt,
            s_wait_expcnt,
            s_wait_dscnt,
            s_wait_storecnt,
            s_wait_samplecnt,
            s_wait_kmcnt,
            s_wait_bvhcnt,
        ];
        let wanted = opcodes.into_iter().zip(self.counts()).filter(|&(_, (_, count))| count != !0);
        code.extend(wanted.map(|(opcode, (_, count))| plain(opcode, count.into())));
        code
    }
}
