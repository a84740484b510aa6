//! Floats on the scalar unit. Each instruction computes what one of the vector unit does in a lane.

use std::sync::LazyLock;

use super::vector::Work;
use super::wave::Scalar;
use super::{Execution, Outcome, ones};
use crate::back::amd::isa::{Format, Instruction, Modifiers, Opcode, Reg};

/// By opcode.
static TWINS: LazyLock<Vec<Option<Opcode>>> = LazyLock::new(|| {
    let twin = |opcode: &Opcode| {
        let has_float = opcode.results().iter().chain(opcode.sources()).any(|ty| ty.is_float());
        let work = opcode.name().strip_prefix("v_s_").or(opcode.name().strip_prefix("s_")).filter(|_| has_float)?;
        let work = work.replace("pk_rtz", "pkrtz").replace("cvt_hi", "cvt");
        Opcode::ALL.iter().copied().find(|other| other.name().strip_prefix("v_") == Some(&work))
    };
    Opcode::ALL.iter().map(twin).collect()
});

/// The vector opcode that does the same, if this one computes one float for the wave.
#[inline]
pub(super) fn twin(opcode: Opcode) -> Option<Opcode> {
    TWINS[opcode as usize]
}

impl Execution<'_> {
    pub(super) fn scalar_float(&mut self, twin: Opcode, work: &mut Work) -> Outcome {
        let own = self.instruction;
        let opsel = u8::from(own.opcode == Opcode::s_cvt_hi_f32_f16);
        let instruction = &Instruction { opcode: twin, modifiers: Modifiers { opsel, ..own.modifiers }, ..*own };
        let in_one_lane = Execution { instruction, exec: 1, wave: self.wave, memory: self.memory, ..*self };
        let (bits, is_undefined) = in_one_lane.first_lane(work)?;
        let (reg, width) = match own.opcode.results() {
            _ if own.opcode.format() == Format::Sopc => (Reg::SCC, 1),
            [ty] if ty.is_16_bit() => (self.result_reg(), 16),
            _ => (self.result_reg(), 32),
        };
        let undefined = if is_undefined { ones(width) } else { 0 };
        self.wave.write_scalar(reg, 1, Scalar { bits: bits & ones(width), undefined });
        Ok(())
    }
}
