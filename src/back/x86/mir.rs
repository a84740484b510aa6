//! Machine IR: x86 instructions on virtual registers, in SSA form and in their final order.
//!
//! A label takes *phis*, and each edge to it an argument for each. Every edge goes forwards, but those to the head of
//! a loop. No code runs into a label: a jump stands before it, which the assembler drops.

use std::ops::Range;

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use super::abi::Physical;
use super::isa::{Condition, Opcode};
use crate::ir::module::{Trap, Update};

/// A virtual register. One of 32 bits has zeros above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u32);

impl Reg {
    /// As an edge's argument, any bits.
    pub const NONE: Reg = Reg(u32::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
}

/// Where a register's value comes from. All but the first have no instruction, and are made wherever they are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Computed,
    Integer(u64),
    /// By its index in the pool.
    Pooled(u32),
    MemoryBase,
}

/// What an operand's address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// It is no address, but the register itself.
    Direct,
    /// The register, or zero if there is none.
    Register,
    /// The register that holds the base of linear memory.
    Memory,
    Context,
    /// The results of a call that this one makes.
    Outgoing,
    /// The results of this call.
    Incoming,
    /// The bytes of the frame that selection uses.
    Frame,
}

/// What stands in an instruction's `r/m` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub base: Base,
    /// The index is shifted left by this.
    pub scale: u8,
    pub register: Reg,
    pub index: Reg,
    pub offset: i32,
}

impl Operand {
    pub const NONE: Operand = Operand::fixed(Base::Direct, 0);

    #[inline]
    pub const fn fixed(base: Base, offset: i32) -> Operand {
        Operand { base, scale: 0, register: Reg::NONE, index: Reg::NONE, offset }
    }

    #[inline]
    pub const fn at(register: Reg, offset: i32) -> Operand {
        Operand { register, ..Operand::fixed(Base::Register, offset) }
    }

    #[inline]
    pub const fn indexed(self, index: Reg, scale: u8) -> Operand {
        Operand { index, scale, ..self }
    }

    pub const fn plus(self, bytes: i32) -> Operand {
        Operand { offset: self.offset + bytes, ..self }
    }
}

impl From<Reg> for Operand {
    #[inline]
    fn from(register: Reg) -> Operand {
        Operand { register, ..Operand::NONE }
    }
}

/// How an instruction uses its `result`, its `first` source and its `operand`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `result = op operand`.
    Fresh,
    /// `result = first op operand`. Without a VEX prefix the first two share a register.
    Tied,
    /// `result = op first`, in the `r/m` field. An operand is in the `reg` field, and its index is the count in `cl`.
    InPlace,
    /// `result = op first`, with the result in the `r/m` field.
    Outward,
    /// `op first, operand` without a result: a compare or a store.
    Effect,
    /// A product or a division of `first` in `ax` by the operand. `Receive` takes the results from `ax` and `dx`.
    Accumulate,
    /// The opcode's condition as 0 or 1.
    Flag,
    /// As `Tied` with `cmov`, on vector registers.
    VectorIf(Condition),
    /// The result is what the last instruction left in a register.
    Receive(Physical),
    /// The immediate is an index into `MachineProgram::calls`, here and in the next.
    Call,
    /// Leaves the function: for its caller, or by a tail call.
    Return,
    /// The immediate is the label.
    Label,
    /// Follows the last instruction of a loop.
    LoopEnd,
    /// The immediate is an index into `MachineProgram::edges`.
    Jump(Option<Condition>),
    /// Takes the edge of the `first`th of the labels in `MachineProgram::tables[immediate]`, which is in range.
    Table,
    Trap(Option<Condition>, Trap),
    Removed,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<O = Opcode> {
    pub shape: Shape,
    pub opcode: O,
    pub result: Reg,
    pub first: Reg,
    pub operand: Operand,
    pub immediate: i32,
}

/// An instruction as a program stores it: its opcode is in a column of its own.
pub type Row = Instruction<()>;

/// The column of each instruction's opcode. Finding lifetimes, which takes several walks, hardly reads it.
#[derive(Default, Component)]
pub struct Opcodes(pub Vec<Opcode>);

impl<O: Copy> Instruction<O> {
    #[inline]
    pub fn with_opcode(&self, opcode: Opcode) -> Instruction {
        let Instruction { shape, opcode: _, result, first, operand, immediate } = *self;
        Instruction { shape, opcode, result, first, operand, immediate }
    }
    /// The sources, any of which may be `NONE`.
    #[inline]
    pub fn sources(&self) -> [Reg; 3] {
        [self.first, self.operand.register, self.operand.index]
    }
}

#[derive(Clone, Debug)]
pub struct Label {
    /// In `MachineProgram::lists`.
    pub phis: Range<u32>,
    /// Whether an edge leads to it.
    pub is_reached: bool,
    /// For the head of a loop, the position of its `LoopEnd`. Otherwise 0.
    pub loop_end: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub label: u32,
    /// Where its arguments start in `MachineProgram::lists`.
    pub arguments: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Function(u32),
    /// A function that may come back from another instance, by its tail calls.
    TailCaller(u32),
    /// The record that `ax` points to, which may be another instance's.
    Record,
    /// The runtime's one entry point.
    Runtime,
    Caller,
    /// No call, but a `cmpxchg` on so many bytes at `si`, which wants its registers as a call does.
    Atomic(Update, u8),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// In `MachineProgram::arguments`.
    pub arguments: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub edges: Range<u32>,
    pub first_entry: u32,
}

/// The offsets of what `Base::Frame` holds: room to take vectors apart in, the context during a call, and the cells.
pub const FRAME_SCRATCH: i32 = 0;
pub const FRAME_CONTEXT: i32 = 64;
pub const FRAME_CELLS: i32 = 80;

#[derive(Default, Component)]
pub struct MachineProgram {
    /// As long as the function's [`Opcodes`].
    pub instructions: Vec<Row>,
    pub registers: Vec<(Class, Origin)>,
    pub labels: Vec<Label>,
    pub edges: Vec<Edge>,
    pub lists: Vec<Reg>,
    pub calls: Vec<Call>,
    pub arguments: Vec<(Reg, Physical)>,
    pub tables: Vec<Table>,
    /// The label of each entry of each table.
    pub entries: Vec<u32>,
    pub pool: Vec<u128>,
    pool_indices: FxHashMap<u128, u32>,
    pub outgoing_bytes: i32,
    pub frame_bytes: i32,
    pub loops: u32,
    pub has_calls: bool,
    /// Whether an edge is taken when a call throws.
    pub catches: bool,
}

#[inline]
pub fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl MachineProgram {
    pub fn clear(&mut self) {
        self.instructions.clear();
        self.registers.clear();
        self.labels.clear();
        self.edges.clear();
        self.lists.clear();
        self.calls.clear();
        self.arguments.clear();
        self.tables.clear();
        self.entries.clear();
        self.pool.clear();
        self.pool_indices.clear();
        self.outgoing_bytes = 0;
        self.frame_bytes = 0;
        self.loops = 0;
        self.has_calls = false;
        self.catches = false;
    }

    /// The text form, for reading.
    pub fn text(&self, opcodes: &Opcodes) -> String {
        let name = |register: Reg| match self.registers.get(register.index()) {
            Some((_, Origin::Computed)) => format!(" %{}", register.0),
            Some((_, origin)) => format!(" {origin:?}"),
            None => String::new(),
        };
        let line = |instruction: Instruction| {
            let Instruction { shape, opcode, result, first, operand, immediate } = instruction;
            let result = if result == Reg::NONE { String::new() } else { name(result) + " =" };
            let registers = name(operand.register) + &name(operand.index);
            let operand = match operand.base {
                Base::Direct => registers,
                base => format!(" [{base:?}{registers} <<{} {:+}]", operand.scale, operand.offset),
            };
            format!(" {result} {shape:?} {opcode:?}{}{operand} #{immediate}\n", name(first))
        };
        self.instructions
            .iter()
            .zip(&opcodes.0)
            .map(|(row, &opcode)| row.with_opcode(opcode))
            .filter(|instruction| instruction.shape != Shape::Removed)
            .map(line)
            .collect()
    }

    #[inline]
    pub fn register(&mut self, class: Class, origin: Origin) -> Reg {
        self.registers.push((class, origin));
        Reg(self.registers.len() as u32 - 1)
    }

    pub fn pooled(&mut self, bits: u128) -> Reg {
        let index = *self.pool_indices.entry(bits).or_insert_with(|| {
            self.pool.push(bits);
            self.pool.len() as u32 - 1
        });
        self.register(Class::Vector, Origin::Pooled(index))
    }

    #[inline]
    pub fn phis(&self, label: u32) -> &[Reg] {
        &self.lists[indices(&self.labels[label as usize].phis)]
    }

    /// Each phi of an edge's label, with its argument.
    #[inline]
    pub fn passed(&self, edge: Edge) -> impl Iterator<Item = (Reg, Reg)> + '_ {
        self.phis(edge.label).iter().copied().zip(self.lists[edge.arguments as usize..].iter().copied())
    }

    #[inline]
    pub fn call_arguments<O>(&self, instruction: &Instruction<O>) -> &[(Reg, Physical)] {
        &self.arguments[indices(&self.calls[instruction.immediate as usize].arguments)]
    }

    /// The edges that leave from a jump or a table.
    #[inline]
    pub fn edges_from<O>(&self, instruction: &Instruction<O>) -> Range<u32> {
        match instruction.shape {
            Shape::Table => self.tables[instruction.immediate as usize].edges.clone(),
            _ => instruction.immediate as u32..instruction.immediate as u32 + 1,
        }
    }
}
