//! Finds where the wave must wait for a load's result, or for an export to have read its operands.

use smallvec::SmallVec;

use super::isa::{Counters, Format, Instruction, Machine, Opcode, Reg, Wait};
use super::mir::Fence;

/// Operations on one counter finish in order, except scalar loads, which before gfx1201 share theirs with LDS.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Vector,
    Lds,
    Scalar,
    /// Scalar loads and samples, where they have counters of their own.
    ScalarAlone,
    Sample,
    Intersection,
    Export,
    /// Flat accesses raise two counters, and may pass others on both.
    Flat,
    /// The data that a store on gfx600 has yet to read.
    StoreData,
    /// `lds_param_load`.
    Parameter,
}

/// Registers that an unfinished operation will write, or for an export and the data of a store, read.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pending {
    queue: Queue,
    first: Reg,
    dwords: u8,
    /// The operations that have joined its queue since: what the counter must fall to.
    younger: u8,
}

/// What is unfinished at one place in the program.
#[derive(Clone, Default)]
pub struct Unfinished {
    pending: SmallVec<[Pending; 16]>,
    /// The `footprint` of all that is pending, and perhaps of more.
    footprint: u64,
    lds_writes: bool,
    stores: bool,
}

/// A hash of a run of registers. Runs that overlap have a bit in common.
#[inline]
fn footprint(first: Reg, dwords: u8) -> u64 {
    // VGPRs start in the middle, so that low ones are told from low SGPRs.
    (!(u64::MAX << dwords.min(63))).rotate_left(u32::from(first.0 + (first.0 >> 8 << 5)))
}

impl Pending {
    fn add_to(self, wait: &mut Wait) {
        match self.queue {
            Queue::Vector => wait.vm = wait.vm.min(self.younger),
            Queue::Lds => wait.lgkm = wait.lgkm.min(self.younger),
            Queue::Scalar => wait.lgkm = 0,
            Queue::ScalarAlone => wait.km = 0,
            Queue::Sample => wait.sample = wait.sample.min(self.younger),
            Queue::Intersection => wait.bvh = 0,
            Queue::Export => wait.exp = 0,
            Queue::Flat => (wait.vm, wait.lgkm) = (0, 0),
            Queue::StoreData | Queue::Parameter => wait.exp = wait.exp.min(self.younger),
        }
    }

    fn survives(self, wait: Wait) -> bool {
        let mut own = Wait::NONE;
        self.add_to(&mut own);
        wait.vm > own.vm
            || wait.lgkm > own.lgkm
            || wait.exp > own.exp
            || wait.sample > own.sample
            || wait.km > own.km
            || wait.bvh > own.bvh
    }

    fn same_registers(self, other: Pending) -> bool {
        (self.queue, self.first, self.dwords) == (other.queue, other.first, other.dwords)
    }
}

impl Unfinished {
    /// The wait that an instruction needs before it.
    #[inline]
    pub fn wait_for(&self, instruction: &Instruction, machine: Machine) -> Wait {
        if self.footprint == 0 { Wait::NONE } else { self.wait_for_registers(instruction, machine) }
    }

    fn wait_for_registers(&self, instruction: &Instruction, machine: Machine) -> Wait {
        let mut wait = Wait::NONE;
        let all = &self.pending[..];
        let mut touch = |first: Reg, dwords: u8, is_write: bool| {
            if footprint(first, dwords) & self.footprint == 0 {
                return;
            }
            for pending in all {
                let overlaps = first.0 < pending.first.0 + u16::from(pending.dwords)
                    && pending.first.0 < first.0 + u16::from(dwords);
                if overlaps && (is_write || !matches!(pending.queue, Queue::Export | Queue::StoreData)) {
                    pending.add_to(&mut wait);
                }
            }
        };
        instruction.for_each_read(machine, |first, dwords| touch(first, dwords, false));
        instruction.for_each_write(machine, |first, dwords| touch(first, dwords, true));
        wait
    }

    pub fn wait_for_fence(&mut self, fence: Fence, machine: Machine) -> Wait {
        let mut wait = Wait::NONE;
        let has = |queue| self.pending.iter().any(|pending| pending.queue == queue);
        if fence.contains(Fence::LDS) && (self.lds_writes || has(Queue::Lds)) {
            wait.lgkm = 0;
        }
        if fence.contains(Fence::LOADS) && has(Queue::Sample) {
            wait.sample = 0;
        }
        let stores = fence.contains(Fence::STORES) && std::mem::take(&mut self.stores);
        let has_counter = machine.generation.limits().store_counter;
        if fence.contains(Fence::LOADS) && (has(Queue::Vector) || has(Queue::Flat)) || stores && !has_counter {
            wait.vm = 0;
        }
        if stores && has_counter {
            wait.vs = 0;
        }
        wait
    }

    /// The wait after which nothing is unfinished that was not at the loop's header, where waits are already placed.
    pub fn wait_for_back_edge(&self, header: &Unfinished) -> Wait {
        let mut wait = Wait::NONE;
        for pending in &self.pending {
            if !header.pending.iter().any(|known| known.same_registers(*pending) && known.younger <= pending.younger) {
                pending.add_to(&mut wait);
            }
        }
        wait
    }

    /// Writes are not followed around a loop, so any may be unfinished at its header.
    pub fn enter_loop(&mut self) {
        self.lds_writes = true;
        self.stores = true;
    }

    pub fn wait(&mut self, wait: Wait) {
        self.pending.retain(|pending| pending.survives(wait));
        self.lds_writes &= wait.lgkm != 0;
        self.find_footprint();
    }

    fn find_footprint(&mut self) {
        self.footprint = self.pending.iter().fold(0, |all, pending| all | footprint(pending.first, pending.dwords));
    }

    #[inline]
    pub fn issue(&mut self, instruction: &Instruction, machine: Machine) {
        let counters = instruction.counters(machine.generation);
        let queue = match instruction.opcode.format() {
            // Nothing waits for a message.
            _ if counters.is_empty() || instruction.opcode == Opcode::s_sendmsg => return,
            _ if counters == Counters::KM => Queue::ScalarAlone,
            _ if counters == Counters::SAMPLE => Queue::Sample,
            _ if counters == Counters::BVH => Queue::Intersection,
            Format::Smem | Format::Sop1 => Queue::Scalar,
            Format::Ds => Queue::Lds,
            Format::Exp => Queue::Export,
            Format::Ldsdir => Queue::Parameter,
            Format::Flat => Queue::Flat,
            _ if counters.contains(Counters::VM) => Queue::Vector,
            _ => return self.stores = true,
        };
        let writes_memory = instruction.opcode.writes_memory();
        self.lds_writes |= queue == Queue::Lds && writes_memory;
        self.stores |= queue != Queue::Lds && writes_memory && instruction.results[0].is_none();
        self.age(queue, machine);
        let mut add = |first, dwords| {
            self.footprint |= footprint(first, dwords);
            self.pending.push(Pending { queue, first, dwords, younger: 0 })
        };
        if queue == Queue::Export {
            // An export reads exec as late as it does its operands.
            add(Reg::EXEC, 2);
            instruction.for_each_read(machine, add)
        } else {
            instruction.for_each_write(machine, add)
        }
        if let Some(first) = instruction.sources[0].reg().filter(|_| writes_memory && counters.contains(Counters::EXP))
        {
            self.age(Queue::StoreData, machine);
            let dwords = instruction.source_dwords(0, machine);
            // Data that is stored again has only the later store to wait for.
            let data = Pending { queue: Queue::StoreData, first, dwords, younger: 0 };
            self.pending.retain(|pending| !pending.same_registers(data));
            self.pending.push(data);
            self.footprint |= footprint(first, dwords);
        }
    }

    /// Counts one more operation in a queue.
    #[inline]
    fn age(&mut self, queue: Queue, machine: Machine) {
        // A count at the top of the counter's range would wait for nothing.
        let no_wait = machine.generation.limits().no_wait;
        let most = match queue {
            Queue::Vector => no_wait.vm,
            Queue::Sample => no_wait.sample,
            Queue::StoreData | Queue::Parameter => no_wait.exp,
            _ => no_wait.lgkm,
        } - 1;
        for pending in self.pending.iter_mut().filter(|pending| pending.queue == queue) {
            pending.younger = most.min(pending.younger + 1);
        }
    }

    /// Adds what is unfinished on another path to the same place.
    pub fn merge(&mut self, other: &Unfinished) {
        for &theirs in &other.pending {
            match self.pending.iter_mut().find(|ours| ours.same_registers(theirs)) {
                Some(ours) => ours.younger = ours.younger.min(theirs.younger),
                None => self.pending.push(theirs),
            }
        }
        self.footprint |= other.footprint;
        self.lds_writes |= other.lds_writes;
        self.stores |= other.stores;
    }
}
