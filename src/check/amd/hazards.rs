//! Checks the sequences that the hardware gets wrong unless the program separates them. gfx1030 has none.

use super::program::{Span, Step};
use super::{FaultKind, Outcome};
use crate::back::amd::isa::Generation;
use crate::back::amd::isa::Generation::*;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Format, Machine, Operand, Reg, Traits, Type, WAITS_FOR_MEMORY, Wait};

pub(super) enum Hazards {
    None,
    Gcn(Box<Gcn>),
    Gfx1010(Rdna1),
    Gfx1100(Box<Rdna3>),
}

impl Hazards {
    pub fn new(machine: Machine) -> Self {
        match machine.generation {
            Gfx1030 => Self::None,
            Gfx1010 => Self::Gfx1010(Rdna1::default()),
            Gfx1100 | Gfx1150 | Gfx1201 => Self::Gfx1100(Box::default()),
            _ => Self::Gcn(Box::default()),
        }
    }

    #[inline]
    pub fn issue(&mut self, step: &Step, machine: Machine) -> Outcome {
        let found = match self {
            Self::None => return Ok(()),
            Self::Gcn(state) => state.issue(step, machine.generation),
            Self::Gfx1010(state) => state.issue(step, machine),
            Self::Gfx1100(state) => state.issue(step, machine),
        };
        found.or_else(|hazard| FaultKind::Hazard.because(format!("hazard: {hazard}")))
    }
}

type Found = Result<(), &'static str>;

fn forbid(condition: bool, hazard: &'static str) -> Found {
    if condition { Err(hazard) } else { Ok(()) }
}

/// The scalar registers among `spans`, without SCC.
fn sgprs(spans: &[Span]) -> u128 {
    spans.iter().flat_map(|span| span.indices()).filter(|&index| index < 128).fold(0, |set, index| set | 1 << index)
}

fn vgprs(spans: &[Span]) -> impl Iterator<Item = usize> {
    spans.iter().flat_map(|span| span.indices()).filter_map(|index| index.checked_sub(256))
}

const EXEC: u128 = 3 << Reg::EXEC.0;
const VCC: u128 = 3 << Reg::VCC.0;

/// A time for each register of a file. 0 is long ago.
struct Times([u64; 256]);

impl Default for Times {
    fn default() -> Self {
        Self([0; 256])
    }
}

/// gfx600 to gfx900, where a hazard passes after a number of wait states.
#[derive(Default)]
pub(super) struct Gcn {
    now: u64,
    sgpr_by_valu: Times,
    sgpr_by_salu: Times,
    vgpr_by_valu: Times,
    vgpr_in_wide_store: Times,
    vgpr_interpolated: Times,
    /// By hardware register.
    set: Times,
}

impl Gcn {
    fn issue(&mut self, step: &Step, generation: Generation) -> Found {
        let instruction = &step.instruction;
        let opcode = step.instruction.opcode;
        let format = step.instruction.opcode.format();
        self.now += 1;
        let now = self.now;
        let within = |times: &Times, index: usize, states: u64| times.0[index] != 0 && now - times.0[index] <= states;
        let scalar_reads = || step.reads.iter().flat_map(|span| span.indices()).filter(|&index| index < 128);
        let reads_fresh = |times, states| scalar_reads().any(|index| within(times, index, states));

        forbid(
            format.is_vector_memory() && reads_fresh(&self.sgpr_by_valu, 5),
            "VALU wrote its SGPR within 5 wait states",
        )?;
        if generation == Gfx600 && format == Format::Smem {
            forbid(reads_fresh(&self.sgpr_by_valu, 4), "VALU wrote its SGPR within 4 wait states")?;
            let descriptor = step.reads.iter().filter(|span| span.dwords == 4).flat_map(|span| span.indices());
            forbid(
                { descriptor }.any(|index| within(&self.sgpr_by_salu, index, 4)),
                "SALU wrote its descriptor within 4 wait states",
            )?;
        }
        if let (v_readlane_b32 | v_writelane_b32, Operand::Reg(lane)) = (opcode, instruction.sources[1]) {
            forbid(within(&self.sgpr_by_valu, lane.index(), 4), "VALU wrote its lane number within 4 wait states")?;
        }
        if generation == Gfx600 && matches!(opcode, v_readlane_b32 | v_readfirstlane_b32) {
            let fresh = vgprs(&step.reads).any(|index| within(&self.vgpr_interpolated, index, 1));
            forbid(fresh, "it reads a lane of what was interpolated just before")?;
        }
        let fresh_vcc = within(&self.sgpr_by_valu, Reg::VCC.index(), 4);
        forbid(
            format == Format::Valu && opcode.is(Traits::READS_VCC) && fresh_vcc,
            "VALU wrote vcc within 4 wait states",
        )?;
        if matches!(instruction.extra, Extra::Dpp16 { .. }) {
            let fresh = vgprs(&step.reads[..1]).any(|index| within(&self.vgpr_by_valu, index, 2));
            forbid(fresh, "VALU wrote the source of DPP within 2 wait states")?;
            forbid(within(&self.sgpr_by_valu, Reg::EXEC.index(), 5), "VALU wrote exec within 5 wait states of DPP")?;
        }
        let minds_m0 =
            opcode == s_sendmsg && generation >= Gfx803 || opcode.is(Traits::READS_M0) && generation == Gfx900;
        forbid(minds_m0 && within(&self.sgpr_by_salu, Reg::M0.index(), 1), "SALU wrote m0 just before")?;
        let overwrites =
            format.is_vector_alu() && vgprs(&step.writes).any(|index| within(&self.vgpr_in_wide_store, index, 1));
        forbid(overwrites, "it overwrites the data of the wide store just before")?;
        if matches!(opcode, s_getreg_b32 | s_setreg_b32 | s_setreg_imm32_b32) {
            let register = instruction.immediate as usize & 63;
            let sets = opcode != s_getreg_b32;
            forbid(
                within(&self.set, register, if sets && generation <= Gfx700 { 1 } else { 2 }),
                "the register was just set",
            )?;
            self.set.0[register] = if sets { now } else { 0 };
        }

        for index in step.writes.iter().flat_map(|span| span.indices()) {
            match index.checked_sub(256) {
                Some(vgpr) if format.is_vector_alu() => self.vgpr_by_valu.0[vgpr] = now,
                Some(_) => {}
                // Only the latest write counts.
                None => {
                    self.sgpr_by_valu.0[index] = if format.is_vector_alu() { now } else { 0 };
                    self.sgpr_by_salu.0[index] = if format.is_scalar_alu() { now } else { 0 };
                }
            }
        }
        if format == Format::Vintrp {
            vgprs(&step.writes).for_each(|index| self.vgpr_interpolated.0[index] = now);
        }
        if opcode.writes_memory() && generation > Gfx600 {
            // A buffer store with an SGPR offset takes long enough by itself.
            let data = match format {
                Format::Mubuf | Format::Mtbuf if instruction.sources[3].reg().is_none() => Some(0),
                Format::Flat | Format::Global | Format::Scratch => Some(1),
                _ => None,
            };
            if let Some(data) = data.filter(|&data| opcode.sources()[data].dwords() > 2) {
                let span = instruction.sources[data]
                    .reg()
                    .map(|first| Span { first, dwords: opcode.sources()[data].dwords() });
                vgprs(span.as_slice()).for_each(|index| self.vgpr_in_wide_store.0[index] = now);
            }
        } else if opcode == s_nop {
            self.now += instruction.immediate as u64 & 7;
        }
        Ok(())
    }
}

/// What `s_waitcnt_depctr` waits to reach zero.
#[derive(Default)]
struct Dependencies {
    vector_results: bool,
    memory_sources: bool,
    scalar_results: bool,
    /// The SGPRs whose writes by the vector unit are waited for.
    sgprs_by_vector: u128,
}

impl Dependencies {
    fn of(step: &Step) -> Self {
        let zero = |mask: i32| step.instruction.opcode == s_waitcnt_depctr && step.instruction.immediate & mask == 0;
        let vcc = if zero(2) { VCC } else { 0 };
        let others = if zero(0xe00) { !VCC } else { 0 };
        Self {
            vector_results: zero(0xf000),
            memory_sources: zero(0x1c),
            scalar_results: zero(1),
            sgprs_by_vector: vcc | others,
        }
    }
}

/// Which of vector loads, vector stores and LDS a wait drains.
fn drained(step: &Step, generation: Generation) -> [bool; 3] {
    let wait = Wait::of(&step.instruction, generation).unwrap_or(Wait::NONE);
    [wait.vm == 0 || wait.sample == 0, wait.vs == 0, wait.lgkm == 0]
}

/// The index of a memory instruction in [`drained`].
fn memory_kind(step: &Step) -> Option<usize> {
    match step.instruction.opcode.format() {
        Format::Ds => Some(2),
        format if format.is_vector_memory() => Some(step.writes.is_empty().into()),
        _ => None,
    }
}

/// `v_permlane` may run with the exec from before a `v_cmpx`, unless other vector arithmetic is between them.
fn check_permlane(after_cmpx: &mut bool, step: &Step) -> Found {
    let opcode = step.instruction.opcode;
    let permutes = matches!(opcode, v_permlane16_b32 | v_permlanex16_b32 | v_permlane64_b32);
    forbid(permutes && *after_cmpx, "v_permlane follows v_cmpx")?;
    if opcode.format().is_vector_alu() && opcode != v_nop {
        *after_cmpx = opcode.results() == [Type::Mask] && sgprs(&step.writes) & EXEC != 0;
    }
    Ok(())
}

/// gfx1010, where a hazard lasts until a certain kind of instruction ends it.
#[derive(Default)]
pub(super) struct Rdna1 {
    read_by_memory: [u128; 3],
    read_by_smem: u128,
    exec_read_by_scalar: bool,
    after_cmpx: bool,
    /// Whether there was a vector memory access, and an LDS access: since the last branch, and before one.
    accesses: [bool; 2],
    accesses_before_branch: [bool; 2],
    after_long_image: bool,
    after_writelane: bool,
}

impl Rdna1 {
    fn issue(&mut self, step: &Step, machine: Machine) -> Found {
        let instruction = &step.instruction;
        let opcode = step.instruction.opcode;
        let format = step.instruction.opcode.format();
        let reads = sgprs(&step.reads);
        let writes = sgprs(&step.writes);
        let waited = Dependencies::of(step);
        let drained = drained(step, machine.generation);
        check_permlane(&mut self.after_cmpx, step)?;
        forbid(opcode.is(Traits::BRANCH) && instruction.immediate == 0x3f, "a branch has the offset 0x3f")?;

        // LLVM leaves the exec of `s_and_saveexec` alone, so that write is taken to be safe.
        let named = if opcode.is(Traits::WRITES_EXEC) { writes & !EXEC } else { writes };
        let in_use = self.read_by_memory.iter().any(|&read| read & named != 0);
        forbid(format.is_scalar() && in_use, "it overwrites an SGPR that a memory instruction may still read")?;
        for (read, drained) in self.read_by_memory.iter_mut().zip(drained) {
            *read = if drained || waited.memory_sources || format.is_vector_alu() { 0 } else { *read };
        }
        if let Some(kind) = memory_kind(step) {
            self.read_by_memory[kind] |= reads | EXEC;
            let lds = usize::from(format == Format::Ds);
            if format != Format::Flat {
                forbid(self.accesses_before_branch[1 - lds], "a branch is between an LDS and a vector memory access")?;
                self.accesses = [lds == 0, lds == 1];
                self.accesses_before_branch = [false; 2];
            }
        } else if opcode.is(Traits::BRANCH) {
            self.accesses_before_branch = [0, 1].map(|kind| self.accesses_before_branch[kind] || self.accesses[kind]);
        } else if drained[1] {
            (self.accesses, self.accesses_before_branch) = Default::default();
        }

        if format.is_vector_alu() {
            forbid(writes & self.read_by_smem != 0, "it overwrites an SGPR that a scalar load may still read")?;
            forbid(writes & EXEC != 0 && self.exec_read_by_scalar, "it writes exec, which SALU may still read")?;
            self.exec_read_by_scalar &= writes == 0;
        } else if format == Format::Smem {
            self.read_by_smem |= reads;
        } else if drained[2] || format.is_scalar_alu() && !opcode.name().starts_with("s_waitcnt") {
            self.read_by_smem = 0;
        }
        self.exec_read_by_scalar &= !waited.scalar_results;
        self.exec_read_by_scalar |= format.is_scalar_alu() && reads & EXEC != 0;

        let odd_offset = matches!(format, Format::Mubuf | Format::Mtbuf) && instruction.immediate & 6 != 0;
        forbid(self.after_long_image && odd_offset, "a buffer access follows a long image instruction")?;
        forbid(self.after_writelane && format == Format::Mimg && step.length > 2, "NSA follows v_writelane")?;
        self.after_long_image = format == Format::Mimg && step.length > 3;
        self.after_writelane = opcode == v_writelane_b32;
        Ok(())
    }
}

/// gfx1100. Times count vector arithmetic instructions.
#[derive(Default)]
pub(super) struct Rdna3 {
    /// The result of the last vector instruction, if that multiplied matrices.
    product: Option<Span>,
    sgprs: StaleSgprs,
    /// The vector instructions so far that finish in order, and how many they were when each VGPR was last used.
    in_order: u64,
    in_order_at_use: Times,
    now: u64,
    /// All vector arithmetic up to this time has finished.
    settled: u64,
    written: Times,
    used: Times,
    by_transcendental: Times,
    /// The last two, the latest first.
    transcendentals: [u64; 2],
    /// When SALU wrote exec, each time that may still matter.
    exec_writes: Vec<u64>,
    read_by_memory: [Vec<usize>; 3],
    read_as_mask: u128,
    rewritten_by_scalar: u128,
    rewritten_by_vector: u128,
    after_cmpx: bool,
}

impl Rdna3 {
    fn issue(&mut self, step: &Step, machine: Machine) -> Found {
        let opcode = step.instruction.opcode;
        let format = step.instruction.opcode.format();
        let waited = Dependencies::of(step);
        if format.is_vector_alu() {
            let is_product = opcode.is(Traits::MATRIX);
            let is_factor = |product: Span| is_product && step.reads[..2].iter().any(|factor| factor.overlaps(product));
            forbid(self.product.is_some_and(is_factor), "a product of matrices is a factor of the very next")?;
            self.product = step.writes.first().copied().filter(|_| is_product);
        }
        check_permlane(&mut self.after_cmpx, step)?;
        if machine.generation >= Gfx1201 {
            self.sgprs.check(step, &waited)?;
        } else if machine.wave_size == 64 {
            self.check_masks(step, &waited)?;
        }
        for (read, drained) in self.read_by_memory.iter_mut().zip(drained(step, machine.generation)) {
            let waits_itself = format == Format::Ldsdir && step.instruction.immediate & WAITS_FOR_MEMORY != 0;
            if drained || waited.memory_sources || waits_itself || format.is_vector_alu() || format == Format::Exp {
                read.clear();
            }
        }
        if format.is_vector_alu() {
            return self.arithmetic(step, machine);
        }
        if format == Format::Ldsdir {
            for vgpr in vgprs(&step.writes) {
                let in_use = self.read_by_memory.iter().any(|read| read.contains(&vgpr));
                forbid(in_use, "it overwrites a VGPR that a memory instruction may still read")?;
                // Transcendentals finish out of order, so only the others prove that an earlier instruction is done.
                let used = self.used.0[vgpr];
                let allowed = step.instruction.immediate as u64 & 15;
                let safe = self.in_order.saturating_sub(self.in_order_at_use.0[vgpr]);
                forbid(used > self.settled && self.now - used < 15 && allowed > safe, "its wait_vdst is too large")?;
            }
        }
        if let Some(kind) = memory_kind(step) {
            self.read_by_memory[kind].extend(vgprs(&step.reads).chain(vgprs(&step.writes)));
        }
        let waits_for_all = format == Format::Ldsdir && step.instruction.immediate & 15 == 0;
        if waited.vector_results || waits_for_all || memory_kind(step).is_some() || format == Format::Exp {
            self.settled = self.now;
            self.rewritten_by_vector = 0;
        }
        if opcode.format().is_scalar_alu() && sgprs(&step.writes) & EXEC != 0 {
            self.exec_writes.retain(|&time| time + 8 > self.now && time != self.now);
            self.exec_writes.push(self.now);
        }
        Ok(())
    }

    fn arithmetic(&mut self, step: &Step, machine: Machine) -> Found {
        let now = self.now;
        let settled = self.settled;
        for vgpr in vgprs(&step.reads) {
            let time = self.by_transcendental.0[vgpr];
            let recent =
                machine.generation == Gfx1100 && time > settled && now - time <= 5 && time >= self.transcendentals[1];
            forbid(recent && time == self.written.0[vgpr], "it reads the result of a transcendental too soon")?;
        }
        if machine.wave_size == 64 && machine.generation < Gfx1201 {
            let times = || vgprs(&step.reads).map(|vgpr| self.written.0[vgpr]).filter(|&time| time > settled);
            for (first, second) in times().flat_map(|first| times().map(move |second| (first, second))) {
                let between = self.exec_writes.iter().any(|time| (first..second).contains(time));
                forbid(
                    between && second - first <= 3 && now - second <= 4,
                    "its sources were written around a change of exec",
                )?;
            }
        }
        // A pair counts once.
        self.now += u64::from(step.length != 0);
        vgprs(&step.reads).chain(vgprs(&step.writes)).for_each(|vgpr| self.used.0[vgpr] = now + 1);
        let is_in_order = !step.instruction.opcode.is(Traits::TRANSCENDENTAL);
        self.in_order += u64::from(is_in_order && step.length != 0);
        let count = if is_in_order { self.in_order + u64::from(step.length == 0) } else { u64::MAX };
        vgprs(&step.reads).chain(vgprs(&step.writes)).for_each(|vgpr| self.in_order_at_use.0[vgpr] = count);
        vgprs(&step.writes).for_each(|vgpr| self.written.0[vgpr] = now + 1);
        let opcode = step.instruction.opcode;
        if opcode.is(Traits::TRANSCENDENTAL) {
            vgprs(&step.writes).for_each(|vgpr| self.by_transcendental.0[vgpr] = now + 1);
            self.transcendentals = [now + 1, self.transcendentals[0]];
        }
        Ok(())
    }

    /// In wave64: VALU reads a lane mask, either unit overwrites it, and the next reader may get the old one.
    fn check_masks(&mut self, step: &Step, waited: &Dependencies) -> Found {
        let instruction = &step.instruction;
        let format = step.instruction.opcode.format();
        let reads = sgprs(&step.reads) & !EXEC;
        let writes = sgprs(&step.writes);
        if waited.scalar_results {
            self.rewritten_by_scalar = 0;
        }
        self.rewritten_by_vector &= !waited.sgprs_by_vector;
        if format.is_scalar_alu() || format.is_vector_alu() {
            let by_scalar = reads & self.rewritten_by_scalar != 0;
            forbid(by_scalar, "it reads a lane mask that SALU overwrote while VALU was reading it")?;
            let by_vector = reads & self.rewritten_by_vector != 0;
            forbid(by_vector, "it reads a lane mask that VALU overwrote while VALU was reading it")?;
        }
        if format.is_scalar() {
            self.rewritten_by_scalar |= if format.is_scalar_alu() { writes & self.read_as_mask } else { 0 };
            // The scalar unit waits by itself for the vector unit's writes of vcc, or of all other SGPRs.
            let touched = if format == Format::Smem { !0 } else { (reads | writes) & !EXEC };
            self.rewritten_by_vector &= if touched & VCC != 0 { !VCC } else { !0 };
            self.rewritten_by_vector &= if touched & !VCC != 0 { VCC } else { !0 };
        } else if format.is_vector_alu() {
            // Any later read of an SGPR waits for the earlier one.
            if reads != 0 {
                self.read_as_mask = 0;
            }
            self.rewritten_by_vector |= writes & self.read_as_mask;
            let mask =
                if instruction.opcode.is(Traits::READS_VCC) { Some(Reg::VCC) } else { instruction.sources[2].reg() };
            if instruction.opcode.is(Traits::READS_VCC) || instruction.opcode.sources().get(2) == Some(&Type::Mask) {
                self.read_as_mask |= sgprs(mask.map(|first| Span { first, dwords: 2 }).as_slice()) & !EXEC;
            }
        }
        Ok(())
    }
}

/// gfx1201: once the vector unit has read a pair of SGPRs, a reader can miss a later write to it.
#[derive(Default)]
struct StaleSgprs {
    read_pairs: u64,
    /// The scalar instructions so far, and when each register was written by one.
    now: u64,
    by_scalar: Times,
    settled: u64,
    by_vector: u128,
}

impl StaleSgprs {
    fn check(&mut self, step: &Step, waited: &Dependencies) -> Found {
        let format = step.instruction.opcode.format();
        let at_risk = |spans: &[Span]| {
            Vec::from_iter(spans.iter().flat_map(|it| it.indices()).filter(|&it| it < Reg::M0.index()))
        };
        let reads = at_risk(&step.reads);
        if format.is_vector_alu() || format.is_scalar_alu() {
            let least = if format.is_scalar_alu() { 10 } else { 11 };
            let is_fresh =
                |&index: &usize| self.by_scalar.0[index] > self.settled && self.now - self.by_scalar.0[index] < least;
            forbid(reads.iter().any(is_fresh), "SALU has just written an SGPR that VALU has read")?;
        }
        self.by_vector &= !waited.sgprs_by_vector;
        if waited.scalar_results {
            self.settled = self.now;
        }
        // Only the first result is at risk.
        let result = at_risk(&step.writes[..step.instruction.results[0].iter().len().min(step.writes.len())]);
        if format.is_vector_alu() {
            forbid(sgprs(&step.reads) & self.by_vector != 0, "VALU has written an SGPR that VALU has read")?;
            reads.iter().for_each(|index| self.read_pairs |= 1 << (index / 2));
            result
                .iter()
                .filter(|&index| self.read_pairs >> (index / 2) & 1 != 0)
                .for_each(|index| self.by_vector |= 1 << index);
        } else if format.is_scalar_alu() {
            self.now += 1;
            result
                .iter()
                .filter(|&index| self.read_pairs >> (index / 2) & 1 != 0)
                .for_each(|&index| self.by_scalar.0[index] = self.now);
            // It waits by itself for the vector unit's writes of vcc, or of all other SGPRs.
            let touched = sgprs(&step.reads) | sgprs(&step.writes);
            self.by_vector &= if touched & VCC != 0 { !VCC } else { !0 };
            self.by_vector &= if touched & ((1 << Reg::VCC.0) - 1) != 0 { VCC } else { !0 };
        } else if format == Format::Smem || format.is_vector_memory() {
            self.by_vector = 0;
        } else if matches!(step.instruction.opcode, s_cbranch_vccz | s_cbranch_vccnz) {
            self.by_vector &= !VCC;
        }
        Ok(())
    }
}
