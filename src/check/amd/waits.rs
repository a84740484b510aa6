//! Checks that a wave waits for each operation before it touches the operation's registers.
//!
//! A counter only says how many operations are outstanding. So a wait for at most `n` proves an operation complete if
//! `n` is 0, or if it is in a queue that completes in order and `n` more of that queue were issued after it.

use super::program::{Span, Step};
use super::{DecodedProgram, FaultKind, Outcome};
use crate::back::amd::isa::{Counters, Format, Generation, Reg, Traits, Wait, export};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    /// Vector loads, and stores where they have no counter of their own.
    Vector,
    Store,
    Lds,
    Color,
    Position,
    Parameter,
    /// gfx600's stores, until they have read their data.
    StoreData,
    ParameterLoad,
    /// Scalar loads and messages, which alone complete in any order.
    Scalar,
    /// The same, and samples, on the counters that gfx1201 has for them.
    ScalarAlone,
    Sample,
    Intersection,
}

const QUEUES: [(Queue, Counters); 12] = [
    (Queue::Vector, Counters::VM),
    (Queue::Store, Counters::VS),
    (Queue::Lds, Counters::LGKM),
    (Queue::Color, Counters::EXP),
    (Queue::Position, Counters::EXP),
    (Queue::Parameter, Counters::EXP),
    (Queue::StoreData, Counters::EXP),
    (Queue::ParameterLoad, Counters::EXP),
    (Queue::Scalar, Counters::LGKM),
    (Queue::ScalarAlone, Counters::KM),
    (Queue::Sample, Counters::SAMPLE),
    (Queue::Intersection, Counters::BVH),
];

impl Queue {
    fn is_ordered(self) -> bool {
        !matches!(self, Self::Scalar | Self::ScalarAlone)
    }
}

/// Registers that an outstanding operation has yet to write, or to read.
struct Pending {
    span: Span,
    /// Before gfx1100, the other side of a divergent branch may use the other lanes.
    lanes: u64,
    writes: bool,
    queue: Queue,
    serial: u64,
    step: usize,
}

#[derive(Default)]
pub(super) struct Waits {
    issued: [u64; QUEUES.len()],
    completed: [u64; QUEUES.len()],
    pending: Vec<Pending>,
    last_lds_write: u64,
    last_store: u64,
    last_ring_store: u64,
    last_scratch_store: u64,
}

/// The queue for each counter that an instruction raises.
fn queues(step: &Step, generation: Generation) -> impl Iterator<Item = Queue> {
    let format = step.instruction.opcode.format();
    let target = step.instruction.immediate;
    let mut counters = step.instruction.counters(generation);
    // A flat access raises lgkmcnt too, but its result depends on that only if it goes to LDS, which here it never does.
    counters.remove(if format == Format::Flat { Counters::LGKM } else { Counters::empty() });
    counters.iter().map(move |counter| match (counter, format) {
        (Counters::VS, _) => Queue::Store,
        (Counters::VM, _) => Queue::Vector,
        (Counters::SAMPLE, _) => Queue::Sample,
        (Counters::BVH, _) => Queue::Intersection,
        (Counters::KM, _) => Queue::ScalarAlone,
        (Counters::LGKM, Format::Ds) => Queue::Lds,
        (Counters::LGKM, _) => Queue::Scalar,
        (_, Format::Ldsdir) => Queue::ParameterLoad,
        (_, Format::Exp) if target >= export::PARAMETER => Queue::Parameter,
        (_, Format::Exp) if (export::POSITION..=export::PRIMITIVE).contains(&target) => Queue::Position,
        (_, Format::Exp) => Queue::Color,
        _ => Queue::StoreData,
    })
}

impl Waits {
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn is_writing_shared(&self) -> bool {
        self.last_lds_write > self.completed[Queue::Lds as usize]
    }

    /// Before gfx1010, a workgroup shares one cache that keeps its accesses in order.
    pub fn is_writing_global(&self) -> bool {
        self.last_store > self.completed[Queue::Store as usize]
    }

    /// Notes that the latest store went to an attribute ring.
    pub fn mark_ring_store(&mut self) {
        self.last_ring_store = self.last_store;
    }

    pub fn is_writing_ring(&self) -> bool {
        self.last_ring_store > self.completed[Queue::Store as usize]
    }

    pub fn is_writing_scratch(&self) -> bool {
        self.last_scratch_store > self.completed[Queue::Store as usize]
    }

    pub fn is_loading_scalars(&self) -> bool {
        self.issued[Queue::Scalar as usize] > self.completed[Queue::Scalar as usize]
    }

    /// The largest count is safe to take at its word: a wave stalls rather than overflow a counter.
    fn wait_for_all(&mut self, wait: Wait) {
        for (counter, most) in wait.counts().into_iter().filter(|&(_, most)| most != u8::MAX) {
            self.wait(counter, most.into());
        }
    }

    fn wait(&mut self, counter: Counters, most: u64) {
        for (queue, _) in QUEUES.into_iter().filter(|&(queue, own)| own == counter && (most == 0 || queue.is_ordered()))
        {
            let completed = &mut self.completed[queue as usize];
            *completed = self.issued[queue as usize].saturating_sub(most).max(*completed);
        }
        self.pending.retain(|pending| pending.serial > self.completed[pending.queue as usize]);
    }

    #[inline]
    pub fn issue(&mut self, program: &DecodedProgram, at: usize, exec: u64) -> Outcome {
        let step = &program.steps[at];
        let generation = program.machine.generation;
        let opcode = step.instruction.opcode;
        if let Some(wait) = Wait::of(&step.instruction, generation) {
            self.wait_for_all(wait);
        } else if opcode.format() == Format::Vinterp {
            self.wait(Counters::EXP, step.instruction.immediate as u64);
        }
        let lanes = if opcode.reads_exec() && !opcode.format().is_scalar() { exec } else { !0 };
        for pending in &self.pending {
            let touched = |spans: &[Span]| spans.iter().any(|span| span.overlaps(pending.span));
            let reads = pending.writes && touched(&step.reads);
            let clashes = reads || touched(&step.writes) && !follows_in_order(pending, step, program);
            if clashes && (pending.lanes & lanes != 0 || !pending.span.first.is_vgpr()) {
                return fault(pending, reads, program);
            }
        }
        if !opcode.format().is_scalar_alu() && !opcode.format().is_vector_alu()
            || opcode == crate::back::amd::isa::Opcode::s_sendmsg_rtn_b64
        {
            queues(step, generation).for_each(|queue| self.enqueue(queue, step, at, lanes, generation));
        }
        Ok(())
    }

    /// For a register that the instruction's encoding doesn't show.
    pub fn check_read(&self, program: &DecodedProgram, first: Reg, lanes: u64, reader: usize) -> Outcome {
        let mut others = self.pending.iter().filter(|pending| pending.writes && pending.step != reader);
        let clash =
            others.find(|pending| pending.lanes & lanes != 0 && pending.span.overlaps(Span { first, dwords: 1 }));
        clash.map_or(Ok(()), |pending| fault(pending, true, program))
    }

    fn enqueue(&mut self, queue: Queue, step: &Step, at: usize, lanes: u64, generation: Generation) {
        let opcode = step.instruction.opcode;
        self.issued[queue as usize] += 1;
        let serial = self.issued[queue as usize];
        let (spans, writes) = match queue {
            Queue::Color | Queue::Position | Queue::Parameter => (&step.reads[..], false),
            Queue::StoreData => (&step.reads[..1], false),
            _ => (&step.writes[..], true),
        };
        // On gfx1100 a load may disturb the lanes that it does not write.
        let held = if writes && generation >= Generation::Gfx1100 { !0 } else { lanes };
        let pending = |span| Pending { span, lanes: held, writes, queue, serial, step: at };
        self.pending.extend(spans.iter().copied().map(pending));
        match queue {
            Queue::Color | Queue::Position | Queue::Parameter => {
                self.pending.push(pending(Span { first: Reg::EXEC, dwords: 2 }))
            }
            Queue::Store if opcode.format() == Format::Scratch => self.last_scratch_store = serial,
            Queue::Lds if opcode.writes_memory() && lanes != 0 => self.last_lds_write = serial,
            Queue::Store if lanes != 0 => self.last_store = serial,
            _ => {}
        }
        // No counter goes beyond its largest value.
        if self.pending.len() > 64 {
            self.wait_for_all(generation.limits().no_wait);
        }
    }
}

/// Whether `step` will write its result after `pending` has. Samples, intersections and other loads take different paths.
fn follows_in_order(pending: &Pending, step: &Step, program: &DecodedProgram) -> bool {
    let same_queue = queues(step, program.machine.generation).any(|queue| queue == pending.queue);
    let path = |step: &Step| (step.instruction.opcode.has_sampler(), step.instruction.opcode.is(Traits::RAY));
    let same_path = path(step) == path(&program.steps[pending.step]);
    // On gfx1201 vector loads count down in order, but write their registers in any.
    let writes_in_order = program.machine.generation < Generation::Gfx1201 || pending.queue == Queue::Lds;
    pending.writes
        && pending.queue.is_ordered()
        && same_queue
        && same_path
        && writes_in_order
        && !step.instruction.opcode.is(Traits::STORE)
}

#[cold]
fn fault(pending: &Pending, reads: bool, program: &DecodedProgram) -> Outcome {
    let verb = if reads { "reads" } else { "overwrites" };
    let register = pending.span.first.display(pending.span.dwords, program.machine.generation);
    FaultKind::Wait.because(format!("it {verb} {register} without waiting for {}", program.describe(pending.step)))
}
