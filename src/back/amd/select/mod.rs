//! Instruction selection: from lowered IR to machine IR, in one sweep.
//!
//! A value is a list of dwords, each a temp or a constant. A boolean is a lane mask, whose bits for
//! inactive lanes mean nothing. Selection ignores the constant bus and may emit what nobody reads;
//! later passes legalize and clean up.

mod arithmetic;
mod banks;
mod boolean;
mod control;
mod denormals;
mod descriptor;
mod gather;
mod helpers;
mod image;
mod interface;
mod interlock;
mod lanes;
mod matrix;
mod memory;
mod ngg;
mod outputs;
mod phis;
mod rays;
mod reduce;
mod scalar_float;
mod subgroup;
mod wrapped;

use smallvec::SmallVec;

use super::abi::{Abi, Argument};
use super::combine::Combine;
use super::isa::{self, Limits, Machine, Opcode, Traits};
use super::mir::{Arg, Bank, Inst, Kind, Row, Temp};
use super::program::MachineProgram;
use super::stage::HardwareStage;
use crate::analysis::{Divergent, Uses};
use crate::ir::{Code, Location, Op, Properties, Shader, Value};
use crate::support::error::{Error, Result};
use banks::Banks;
pub use memory::has_atomic;

/// How long a copy of a scalar in a VGPR is kept for another use.
const BROADCAST_REUSE_DISTANCE: usize = 16;
/// The phis of a construct are copied on each of its edges, and a discard changes each mask that is saved around it.
const MAX_INSTRUCTIONS: usize = 4_000_000;

type Args = SmallVec<[Arg; 8]>;

/// Turns each function's IR into machine instructions on virtual registers.
pub fn select(
    functions: crate::support::Functions<(Code, &Shader, &Uses, &Divergent, MachineProgram, &mut Abi)>,
    mut selection: bevy_ecs::system::Local<Selection>,
) -> Result<()> {
    for (code, shader, liveness, divergence, program, abi) in functions {
        selection.run(Source { shader, function: &code, liveness, divergence }, program, abi)?;
    }
    Ok(())
}

/// The function to select from, and what is known about it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub shader: &'a Shader,
    pub function: &'a Code,
    pub liveness: &'a Uses,
    pub divergence: &'a Divergent,
}

/// One worker's buffers.
#[derive(Default)]
pub struct Selection {
    banks: Banks,
    /// Where each value's dwords start in `dwords`.
    starts: Vec<u32>,
    dwords: Vec<Arg>,
    scopes: Vec<control::Scope>,
    /// The 64-bit form of each address argument, while it is in scope, with the depth that it was made at.
    pointers: Vec<(Argument, Arg, usize)>,
    /// Scalars that have been copied to VGPRs under the current exec, the copies, and where each was last used.
    broadcasts: Vec<(Args, Arg, usize)>,
    /// The results of `min` and `max` with their denormals flushed, in order, and as they were before.
    flushed: Vec<(Temp, Arg)>,
    /// The groups of VGPRs that reductions inside divergent control flow work in.
    wave_pool: Vec<Temp>,
}

struct Selector<'a> {
    shader: &'a Shader,
    function: &'a Code,
    liveness: &'a Uses,
    divergence: &'a Divergent,
    machine: Machine,
    state: &'a mut Selection,
    program: MachineProgram<'a>,
    abi: &'a mut Abi,
    location: Location,
    helpers: helpers::Helpers,
    interface: interface::Interface,
    section: interlock::Section,
    /// VGPRs for whole-wave code inside divergent control flow.
    wave_temps: [Arg; 2],
}

impl Selection {
    pub fn run(&mut self, source: Source, mut program: MachineProgram, abi: &mut Abi) -> Result<()> {
        let Source { shader, function, liveness, divergence } = source;
        let machine = program.machine;
        program.reset();
        if !super::stage::is_wrapped(shader.stage) {
            abi.reset(shader)?;
        }
        program.counts.lds = abi.reserved_lds;
        self.banks.compute(source, machine.generation);
        self.starts.resize(function.len().max(self.starts.len()), 0);
        self.dwords.clear();
        self.scopes.clear();
        self.pointers.clear();
        self.broadcasts.clear();
        self.flushed.clear();
        self.wave_pool.clear();
        let mut selector = Selector {
            shader,
            function,
            liveness,
            divergence,
            machine,
            state: self,
            program,
            abi,
            location: Location::default(),
            helpers: Default::default(),
            interface: Default::default(),
            section: Default::default(),
            wave_temps: [Arg::None; 2],
        };
        selector.begin_helpers();
        selector.begin_interface()?;
        selector.find_section()?;
        selector.follow_section(Value(0));
        let mut value = Value(0);
        while value < function.end() {
            selector.location = function.location(value);
            selector.note_if_outermost();
            let op = function.op(value);
            if op.is(Properties::CONTROL) {
                value = selector.control(value);
            } else if liveness.is_live(value) && op != Op::Phi && !op.is(Properties::FLOATING) {
                selector.instruction(value).map_err(|error| match shader.describe(function.location(value)) {
                    Some(place) => error.at(place),
                    None => error,
                })?;
            }
            if selector.program.len() > MAX_INSTRUCTIONS {
                return Err(Error::limit(format!("the shader has over {MAX_INSTRUCTIONS} machine instructions")));
            }
            value = value.next();
            selector.leave_whole_quad_mode(value);
            selector.follow_section(value);
        }
        selector.note_if_outermost();
        selector.end_interface();
        selector.end_program();
        Ok(())
    }
}

impl Selector<'_> {
    fn instruction(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let operands = function.operands(value);
        match function.op(value) {
            op if op.is(Properties::ARITHMETIC) => return self.arithmetic(value),
            Op::Vec => {
                self.define(value, &[]);
                for &lane in operands {
                    for half in 0..self.width(lane) {
                        self.state.dwords.push(self.dword(lane, half));
                    }
                }
            }
            Op::Extract => {
                let width = self.width(value);
                self.define(value, &[]);
                for half in 0..width {
                    self.state.dwords.push(self.dword(operands[0], function.immediate(value) as usize * width + half));
                }
            }
            Op::Descriptor => self.select_descriptor(value),
            Op::BufferSize => self.buffer_size(value),
            Op::Load => return self.load(value),
            Op::Store => return self.store(value),
            Op::Atomic => return self.atomic(value),
            Op::Barrier => self.barrier(function.fields(value)),
            Op::Image | Op::ImageWrite => return self.image(value),
            Op::Builtin => return self.builtin(value),
            Op::Input | Op::Interpolate | Op::Corner => return self.input(value),
            Op::Clock => return self.clock(value),
            Op::Address => self.address_in_descriptor(value),
            Op::Intersect => return self.intersect(value),
            Op::HandOn => self.hand_on(value),
            op if op.is(Properties::WRAPPED) => self.wrapped(value),
            Op::Output => return self.output(value),
            Op::Terminate | Op::Demote => return self.discard(value),
            Op::IsHelper => self.is_helper(value),
            Op::Ballot => self.ballot(value),
            Op::ReadFirst | Op::ReadLane | Op::Shuffle | Op::QuadSwizzle => self.move_across_lanes(value),
            Op::Reduce => self.reduce(value),
            Op::MatrixMultiply => return self.multiply_matrices(value),
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// The parts of a ray tracing shader each start anew.
    #[inline]
    fn note_if_outermost(&mut self) {
        let position = self.program.len() as u32;
        if self.state.scopes.is_empty() && self.program.outermost.last() != Some(&position) && !self.abi.hands_on {
            self.program.outermost.push(position);
        }
    }

    #[cold]
    fn unsupported(&self, value: Value) -> Error {
        let typed = self.function.operands(value).last().map_or(value, |&operand| operand);
        let op = self.function.op(value).name();
        let bits = self.function.ty(typed).bits;
        Error::unsupported(format!(
            "`{op}` on {bits}-bit values in a {} shader for {}",
            self.shader.stage.name(),
            self.machine.generation.name()
        ))
    }

    fn limits(&self) -> &'static Limits {
        self.machine.generation.limits()
    }

    fn hardware_stage(&self) -> HardwareStage {
        HardwareStage::of(self.machine.generation, self.shader.stage)
    }

    fn has(&self, opcode: Opcode) -> bool {
        opcode.exists_on(self.machine.generation)
    }

    // Values.

    /// The entries that a value has in `dwords`. A lane mask is one entry.
    fn width(&self, value: Value) -> usize {
        let ty = self.function.ty(value);
        usize::from(ty.lanes) << u8::from(ty.bits == 64)
    }

    fn bank(&self, value: Value) -> Bank {
        if self.state.banks.is_vector(value) { Bank::Vector } else { Bank::Scalar }
    }

    #[inline]
    fn define(&mut self, value: Value, dwords: &[Arg]) {
        self.state.starts[value.index()] = self.state.dwords.len() as u32;
        for &dword in dwords {
            self.state.dwords.push(dword);
        }
    }

    /// Makes `value` the dwords of a run.
    fn define_run(&mut self, value: Value, run: Arg) {
        self.state.starts[value.index()] = self.state.dwords.len() as u32;
        for temp in run.temps() {
            self.state.dwords.push(Arg::Temp(temp, 1));
        }
    }

    #[inline(always)]
    fn dword(&self, value: Value, index: usize) -> Arg {
        match self.function.op(value) {
            Op::Undef => Arg::ZERO,
            Op::Const => {
                let bits = self.function.immediate(value);
                let size = self.function.ty(value).bits;
                // The bits above a narrow value are free: these make small negative numbers inline.
                Arg::Constant(if size == 64 {
                    bits >> (32 * (index % 2))
                } else {
                    crate::ir::sign_extend(bits, size) as u64
                } as u32)
            }
            _ => self.state.dwords[self.state.starts[value.index()] as usize + index],
        }
    }

    /// A value of one dword, or a lane mask.
    #[inline]
    fn get(&self, value: Value) -> Arg {
        self.dword(value, 0)
    }

    fn dwords(&self, value: Value) -> Args {
        if self.function.op(value).is(Properties::FLOATING) {
            return (0..self.width(value)).map(|index| self.dword(value, index)).collect();
        }
        Args::from_slice(&self.state.dwords[self.state.starts[value.index()] as usize..][..self.width(value)])
    }

    /// Dwords as one run in `bank`, copied there unless they are one already.
    fn run(&mut self, bank: Bank, dwords: &[Arg]) -> Arg {
        let length = dwords.len() as u8;
        if let Arg::Temp(first, _) = dwords[0] {
            let group = self.program.temps[first.index()];
            let start = first.index() - group.first.index();
            let is_aligned = bank == Bank::Vector || start.is_multiple_of(dwords.len().next_power_of_two().min(4));
            let is_run = (0..length).all(|index| dwords[usize::from(index)] == Arg::Temp(first.plus(index), 1));
            let is_in_place =
                first.bank() == bank && is_run && is_aligned && start + dwords.len() <= group.length.into();
            if is_in_place && (length == 1 || self.program.combines.fire(Combine::amd_vector)) {
                return Arg::Temp(first, length);
            }
        }
        if bank == Bank::Scalar || dwords.iter().any(|dword| dword.is_vector()) {
            return self.copy_of(bank, dwords);
        }
        let position = self.program.len();
        self.state.broadcasts.retain(|&(.., used_at)| position - used_at <= BROADCAST_REUSE_DISTANCE);
        if let Some((_, run, used_at)) = self.state.broadcasts.iter_mut().find(|(other, ..)| other[..] == *dwords) {
            *used_at = position;
            return *run;
        }
        let run = self.copy_of(bank, dwords);
        self.state.broadcasts.push((dwords.into(), run, position));
        run
    }

    /// A new run with these dwords.
    fn copy_of(&mut self, bank: Bank, dwords: &[Arg]) -> Arg {
        let run = self.program.group(bank, dwords.len() as u8);
        for (temp, &dword) in run.temps().zip(dwords) {
            self.push(Inst::copy(Arg::Temp(temp, 1), dword));
        }
        run
    }

    /// A whole value in VGPRs.
    fn vgprs(&mut self, value: Value) -> Arg {
        self.run(Bank::Vector, &self.dwords(value))
    }

    /// A dword that all lanes agree on, as an SGPR or a constant.
    fn scalar(&mut self, dword: Arg) -> Arg {
        if dword.is_vector() { self.copy_of(Bank::Scalar, &[dword]) } else { dword }
    }

    /// Two dwords as a 64-bit operand, in the bank that they are in.
    fn pair(&mut self, dwords: &[Arg], is_float: bool) -> Arg {
        match *dwords {
            [Arg::Constant(0), high @ Arg::Constant(_)] if is_float => high,
            [Arg::Constant(low), Arg::Constant(high)]
                if !is_float && (-16..=64).contains(&(i64::from(high as i32) << 32 | i64::from(low))) =>
            {
                dwords[0]
            }
            _ => {
                self.run(if dwords.iter().any(|dword| dword.is_vector()) { Bank::Vector } else { Bank::Scalar }, dwords)
            }
        }
    }

    fn argument(&mut self, argument: Argument) -> Arg {
        if let Some(&(_, temp)) = self.program.requested.iter().find(|(other, _)| *other == argument) {
            return Arg::Temp(temp, 1);
        }
        let temp = self.program.group(if argument.is_vector() { Bank::Vector } else { Bank::Scalar }, 1);
        self.program.requested.extend(temp.temps().map(|temp| (argument, temp)));
        temp
    }

    // Instructions.

    #[inline]
    fn push(&mut self, inst: Inst) -> &mut Row {
        if !self.state.broadcasts.is_empty() && (inst.writes_exec() || !matches!(inst.kind, Kind::Real | Kind::Copy)) {
            self.state.broadcasts.clear();
        }
        self.program.push(Inst { location: self.location, ..inst });
        self.last()
    }

    #[inline]
    fn last(&mut self) -> &mut Row {
        self.program.rows.last_mut().expect("something was emitted")
    }

    #[inline]
    fn set(&mut self, result: Arg, opcode: Opcode, sources: &[Arg]) -> &mut Row {
        self.push(Inst::new(opcode, result, sources))
    }

    /// Emits an instruction with new temps for its results, and gives the first.
    #[inline]
    fn op(&mut self, opcode: Opcode, sources: &[Arg]) -> Arg {
        let is_scalar = opcode.format().is_scalar() || opcode.is(Traits::SCALAR_RESULT);
        let mut inst = Inst::new(opcode, Arg::None, sources);
        for (result, &ty) in inst.results.iter_mut().zip(opcode.results()) {
            *result = match ty {
                isa::Type::Mask => self.new_mask(),
                _ => self.program.group(if is_scalar { Bank::Scalar } else { Bank::Vector }, ty.dwords()),
            };
        }
        self.push(inst).results[0]
    }

    fn keep_in_registers(&mut self, operand: Arg) {
        let mut temps = SmallVec::<[_; 8]>::new();
        Inst::copy(Arg::None, operand).for_each_use(self.program.scattered, |temp| temps.push(temp));
        temps.into_iter().for_each(|temp| self.program.keep_in_registers(temp));
    }

    fn new_mask(&mut self) -> Arg {
        self.program.group(Bank::Scalar, self.machine.mask_dwords())
    }
}
