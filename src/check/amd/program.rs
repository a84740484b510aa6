//! A program, decoded once and checked for all that needs no run.

use smallvec::SmallVec;

use super::{Fault, FaultKind, Outcome, sequences};
use crate::back::amd::assemble::MachineCode;
use crate::back::amd::isa;
use crate::back::amd::isa::{Instruction, Machine, Reg, Traits};
use crate::ir::Denormals;

/// Where the code seems to be, to `s_getpc_b64` and to loads of its constant data. A driver keeps all code in 4 GiB.
const CODE_ADDRESS: u64 = 0x7d00_7fff_ff00;

/// What a program declares to the hardware.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// Without vcc.
    pub sgprs: u16,
    pub vgprs: u16,
    /// VGPRs of 32 lanes that both halves of a wave64 see, on gfx10. They follow `vgprs`, rounded up to the granule.
    pub shared_vgprs: u8,
    /// Bytes for a workgroup.
    pub lds: u32,
    /// Bytes for a lane.
    pub scratch: u32,
    pub denormals: Denormals,
}

/// Neighbouring registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    pub first: Reg,
    pub dwords: u8,
}

impl Span {
    #[inline]
    pub fn indices(self) -> std::ops::Range<usize> {
        self.first.index()..self.first.index() + usize::from(self.dwords)
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first.0 < other.first.0 + u16::from(other.dwords) && other.first.0 < self.first.0 + u16::from(self.dwords)
    }
}

pub(super) struct Step {
    pub instruction: Instruction,
    /// In dwords.
    pub position: usize,
    /// 0 for the first of two that issue together.
    pub length: usize,
    /// The step that a branch goes to.
    pub target: usize,
    pub reads: SmallVec<[Span; 5]>,
    pub writes: SmallVec<[Span; 3]>,
}

pub struct DecodedProgram {
    pub(super) machine: Machine,
    pub(super) resources: Resources,
    pub(super) steps: Vec<Step>,
    bytes: Vec<u8>,
}

impl DecodedProgram {
    /// Fails if an instruction is illegal, reached or not.
    pub fn new(code: &MachineCode, resources: Resources) -> Outcome<Self> {
        let machine = code.machine;
        let instructions = code.decode().or_else(|error| FaultKind::Unsupported.because(error.message))?;
        let ends = instructions.iter().skip(1).map(|&(position, _)| position).chain([code.code_size as usize / 4]);
        let steps = instructions.iter().zip(ends).map(|(&(position, instruction), end)| {
            let mut reads = SmallVec::new();
            let mut writes = SmallVec::new();
            instruction.for_each_read(machine, |first, dwords| reads.push(Span { first, dwords }));
            instruction.for_each_write(machine, |first, dwords| writes.push(Span { first, dwords }));
            Step { instruction, position, length: end - position, target: 0, reads, writes }
        });
        let mut program = Self { machine, resources, steps: steps.collect(), bytes: code.bytes() };
        let mut words = Vec::new();
        for at in 0..program.steps.len() {
            words.clear();
            program.check(at, &mut words).map_err(|fault| program.blame(at, fault))?;
        }
        Ok(program)
    }

    fn check(&mut self, at: usize, words: &mut Vec<u32>) -> Outcome {
        let step = &self.steps[at];
        isa::encode(&step.instruction, self.machine, words)
            .or_else(|error| FaultKind::Illegal.because(error.message))?;
        let Resources { sgprs, vgprs, .. } = self.resources;
        for span in step.reads.iter().chain(&step.writes) {
            let (limit, count, file) = match span.first.is_vgpr() {
                true => (Reg::vgpr(vgprs), vgprs, "VGPRs"),
                false => (Reg::sgpr(sgprs), sgprs, "SGPRs"),
            };
            let special = (Reg::VCC..=Reg::SCC).contains(&span.first)
                || sgprs == Reg::VCC.0 && span.indices().end <= Reg::VCC.index() + 2
                || span.first.is_flat_scratch(self.machine.generation)
                || span.indices().all(|index| self.shared_vgprs().contains(&index));
            if span.indices().end > limit.index() && !special {
                let register = span.first.display(span.dwords, self.machine.generation);
                return FaultKind::Illegal.because(format!("{register} is beyond the {count} {file} declared"));
            }
        }
        sequences::check(&self.steps, at, self.machine)?;
        if step.instruction.opcode.is(Traits::BRANCH) {
            let distance = i64::from(step.instruction.immediate) * 4;
            self.steps[at].target = self.step_at(self.address_after(at).wrapping_add_signed(distance))?;
        }
        Ok(())
    }

    /// The numbers of the shared VGPRs.
    pub(super) fn shared_vgprs(&self) -> std::ops::Range<usize> {
        let first = Reg::vgpr(self.resources.vgprs.next_multiple_of(self.machine.generation.limits().vgpr_granule));
        first.index()..first.index() + usize::from(self.resources.shared_vgprs)
    }

    pub(super) fn address_after(&self, at: usize) -> u64 {
        CODE_ADDRESS + 4 * (self.steps[at].position + self.steps[at].length) as u64
    }

    pub(super) fn step_at(&self, address: u64) -> Outcome<usize> {
        let start = |step: &Step| CODE_ADDRESS + 4 * step.position as u64;
        let at = self.steps.partition_point(|step| start(step) < address);
        if self.steps.get(at).map(start) != Some(address) {
            return FaultKind::Illegal.because("it jumps to where no instruction starts");
        }
        Ok(at)
    }

    /// Reads from the code's own bytes, if the address is among them.
    #[inline]
    pub(super) fn constant(&self, address: u64, size: usize) -> Option<u64> {
        let offset = address.checked_sub(CODE_ADDRESS)? as usize;
        let mut value = [0; 8];
        value[..size].copy_from_slice(self.bytes.get(offset..)?.get(..size)?);
        Some(u64::from_le_bytes(value))
    }

    /// An instruction and its offset.
    pub fn describe(&self, at: usize) -> String {
        self.steps.get(at).map_or("the end".into(), |step| {
            format!("`{}` at {:#x}", step.instruction.display(self.machine), step.position * 4)
        })
    }

    #[cold]
    pub(super) fn blame(&self, at: usize, fault: Fault) -> Fault {
        Fault { message: format!("{}: {}", self.describe(at), fault.message), ..fault }
    }
}
