//! Turns allocated machine IR into bytes, with its prologue and its waits.

use super::abi::Abi;
use super::assemble::{Label, MachineCode};
use super::hazards::SafeAssembler;
use super::isa::Opcode::*;
use super::isa::{Format, Instruction, Machine, Operand, Traits, Wait, message};
use super::legalize::constant_bits;
use super::mir::{Arg, Fence, Inst, Kind};
use super::program::MachineProgram;
use super::scratch;
use super::waits::Unfinished;
use crate::ir::Location;
use crate::support::error::Result;

struct Emitter {
    machine: Machine,
    assembler: SafeAssembler,
    /// `None` where no path leads.
    unfinished: Option<Unfinished>,
    /// By label: its name in the assembler, whether it is a loop's header, and what the branches so far leave unfinished.
    labels: Vec<(Label, bool, Option<Unfinished>)>,
    /// If lines are followed, the last that the assembler was told.
    told: Option<Location>,
    has_scratch: bool,
    frees_vgprs: bool,
}

pub fn emit(program: &MachineProgram, abi: &Abi, has_lines: bool) -> Result<MachineCode> {
    let mut assembler = SafeAssembler::new(program.machine);
    let labels = (0..program.counts.labels).map(|_| Ok((assembler.label()?, false, None))).collect::<Result<_>>()?;
    let limits = program.machine.generation.limits();
    let mut emitter = Emitter {
        // The message would make a wave that steps back after its exports wait for them.
        frees_vgprs: limits.frees_vgprs && !(limits.export_priority && program.opcodes.contains(&exp)),
        machine: program.machine,
        assembler,
        unfinished: Some(Unfinished::default()),
        labels,
        has_scratch: program.counts.scratch > 0,
        told: has_lines.then(Location::default),
    };
    if has_lines {
        emitter.assembler.locate(Location::default())?;
    }
    if program.counts.scratch > 0 {
        scratch::prologue(program.machine.generation, abi).iter().try_for_each(|it| emitter.assembler.push(it))?;
    }
    for (opcode, row) in program.iter().filter(|(_, row)| row.kind != Kind::Removed) {
        let inst = &row.with_opcode(opcode);
        emitter.locate(inst.location)?;
        emitter.emit(inst)?;
    }
    emitter.assembler.finish(program.data)
}

/// A program of real instructions on real registers, without branches or scratch memory.
pub fn emit_straight(machine: Machine, instructions: &[Inst]) -> Result<MachineCode> {
    let mut emitter = Emitter {
        machine,
        assembler: SafeAssembler::new(machine),
        unfinished: Some(Unfinished::default()),
        labels: Vec::new(),
        told: None,
        has_scratch: false,
        frees_vgprs: false,
    };
    instructions.iter().try_for_each(|inst| emitter.emit(inst))?;
    emitter.assembler.finish(&[])
}

fn physical(inst: &Inst, machine: Machine) -> Instruction {
    let register = |arg| if let Arg::Fixed(reg) = arg { Some(reg) } else { None };
    let source = |index: usize| match inst.sources[index] {
        Arg::Constant(constant) => {
            Operand::Constant(constant_bits(constant, inst.opcode.sources()[index], machine.wave_size == 64))
        }
        other => register(other).map_or(Operand::None, Operand::Reg),
    };
    let Inst { opcode, flags, modifiers, immediate, extra, .. } = *inst;
    Instruction {
        opcode,
        results: inst.results.map(register),
        sources: std::array::from_fn(source),
        flags,
        modifiers,
        immediate,
        extra,
    }
}

impl Emitter {
    fn emit(&mut self, inst: &Inst) -> Result<()> {
        if matches!(inst.kind, Kind::Label | Kind::LoopHeader) {
            return self.bind(inst.immediate as usize, inst.kind == Kind::LoopHeader);
        }
        let Some(unfinished) = &mut self.unfinished else { return Ok(()) };
        match (inst.kind, inst.results[0]) {
            (Kind::Real, _) if inst.opcode == s_endpgm => self.end_wave(),
            (Kind::Real, _) if inst.opcode == s_setpc_b64 => {
                // The code there knows nothing of what is under way.
                let wait = unfinished.wait_for_back_edge(&Unfinished::default());
                self.wait(wait)?;
                self.push(Instruction::new(s_waitcnt_depctr, &[], &[]))?;
                self.push(physical(inst, self.machine))?;
                self.unfinished = None;
                Ok(())
            }
            (Kind::Real, _) if inst.opcode == s_barrier && !s_barrier.exists_on(self.machine.generation) => {
                // -1 names the workgroup's barrier.
                self.push(Instruction::new(s_barrier_signal, &[], &[Operand::Constant(u32::MAX.into())]))?;
                self.push(Instruction::new(s_barrier_wait, &[], &[]).with_immediate(0xffff))
            }
            (Kind::Real, _) => self.push(physical(inst, self.machine)),
            (Kind::Branch, _) => self.branch(inst),
            (Kind::DataAddress, Arg::Fixed(pair)) => {
                let wait = unfinished.wait_for(&Instruction::new(s_getpc_b64, &[pair], &[]), self.machine);
                self.wait(wait)?;
                self.assembler.data_address(pair)
            }
            (Kind::Fence, _) => self.fence(Fence::from_bits_retain(inst.immediate)),
            _ => Ok(()),
        }
    }

    fn fence(&mut self, fence: Fence) -> Result<()> {
        let wait = self.unfinished.as_mut().expect("a path leads here").wait_for_fence(fence, self.machine);
        self.wait(wait)
    }

    /// A wave holds its VGPRs until its stores and exports are done, unless it gives them up.
    fn end_wave(&mut self) -> Result<()> {
        if self.frees_vgprs {
            // Its scratch memory goes with them.
            if self.has_scratch {
                self.fence(Fence::STORES)?;
            }
            // The message must not follow other work directly.
            self.push(Instruction::new(s_nop, &[], &[]))?;
            self.push(Instruction::new(s_sendmsg, &[], &[]).with_immediate(message::FREE_VGPRS))?;
        }
        self.push(Instruction::new(s_endpgm, &[], &[]))?;
        self.unfinished = None;
        Ok(())
    }

    #[inline]
    fn push(&mut self, mut instruction: Instruction) -> Result<()> {
        let unfinished = self.unfinished.as_mut().expect("a path leads here");
        let mut wait = unfinished.wait_for(&instruction, self.machine);
        if instruction.opcode.format() == Format::Vinterp {
            // It has a field for this counter.
            let count = std::mem::replace(&mut wait.exp, Wait::NONE.exp);
            instruction.immediate = count.min(self.machine.generation.limits().no_wait.exp).into();
            unfinished.wait(Wait { exp: count, ..Wait::NONE });
        }
        self.wait(wait)?;
        self.unfinished.as_mut().expect("a path leads here").issue(&instruction, self.machine);
        self.assembler.push(&instruction)
    }

    #[inline(always)]
    fn wait(&mut self, wait: Wait) -> Result<()> {
        if wait == Wait::NONE { Ok(()) } else { self.emit_wait(wait) }
    }

    fn emit_wait(&mut self, wait: Wait) -> Result<()> {
        self.unfinished.as_mut().expect("a path leads here").wait(wait);
        wait.instructions(self.machine.generation).iter().try_for_each(|it| self.assembler.push(it))
    }

    #[inline]
    fn locate(&mut self, location: Location) -> Result<()> {
        match &mut self.told {
            Some(told) if *told != location => {
                *told = location;
                self.assembler.locate(location)
            }
            _ => Ok(()),
        }
    }

    fn bind(&mut self, label: usize, is_header: bool) -> Result<()> {
        let (name, known_as_header, arriving) = &mut self.labels[label];
        self.assembler.bind(*name)?;
        match (&mut self.unfinished, arriving.take()) {
            (Some(unfinished), _) if is_header => {
                unfinished.enter_loop();
                *known_as_header = true;
                *arriving = Some(unfinished.clone());
            }
            (Some(unfinished), Some(other)) => unfinished.merge(&other),
            (unfinished @ None, other) => *unfinished = other,
            _ => {}
        }
        Ok(())
    }

    fn branch(&mut self, inst: &Inst) -> Result<()> {
        debug_assert!(inst.opcode.is(Traits::BRANCH));
        let unfinished = self.unfinished.as_ref().expect("a path leads here");
        let (name, is_header, arriving) = &mut self.labels[inst.immediate as usize];
        let name = *name;
        match arriving {
            Some(header) if *is_header => {
                let wait = unfinished.wait_for_back_edge(header);
                self.wait(wait)?;
            }
            Some(other) => other.merge(unfinished),
            None => *arriving = Some(unfinished.clone()),
        }
        if inst.opcode == s_branch {
            self.unfinished = None;
        }
        self.assembler.branch(inst.opcode, name)
    }
}
