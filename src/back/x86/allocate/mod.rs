//! Register allocation, and the encoding of what it has allocated, in one forward walk.
//!
//! A live value is in a register or in its *home* on the stack. When registers run out, the value whose next use is
//! farthest gives way, and is stored if its home does not hold it yet. So a live range is split wherever it pays, and
//! a call on a rare path costs the common one nothing. Each edge keeps the state that it leaves with; when the walk
//! reaches the label, it settles on one state and writes each edge's moves.

mod calls;
mod instruction;
mod labels;
mod lifetimes;
mod moves;

use std::collections::VecDeque;

use super::abi::{CELL_BYTES, MEMORY, Mask, NO_REGISTER, Physical, SP, instance};
use super::assemble::{Piece, Span};
use super::encode::{Address, Encoder, Rm, Target};
use super::isa;
use super::mir::{Base, Class, MachineProgram, Opcodes, Origin, Reg, Shape};
use crate::ir::Bits;
use lifetimes::{CONSTANT, LOCAL, Life, Lifetimes, NEVER, UNNUMBERED};

const NONE: u32 = u32::MAX;

/// What the registers hold.
#[derive(Clone, Copy)]
struct State {
    values: [Reg; 32],
    occupied: Mask,
    /// Those whose value is not in its home.
    dirty: Mask,
}

impl State {
    const EMPTY: State = State { values: [Reg::NONE; 32], occupied: 0, dirty: 0 };

    #[inline]
    fn find(&self, value: Reg) -> Option<Physical> {
        registers(self.occupied).find(|&register| self.values[usize::from(register) % 32] == value)
    }
}

#[inline]
fn registers(mut mask: Mask) -> impl Iterator<Item = Physical> {
    std::iter::from_fn(move || {
        let register = (mask != 0).then(|| mask.trailing_zeros() as Physical)?;
        mask &= mask - 1;
        Some(register)
    })
}

/// The bit of a register, or none for `NO_REGISTER`.
#[inline]
fn bit(register: Physical) -> Mask {
    1u32.checked_shl(register.into()).unwrap_or(0)
}

#[derive(Clone, Copy)]
struct Whereabouts {
    register: Physical,
    /// Where it was last, which is where an edge is likely to want it.
    last_register: Physical,
    last_use: u32,
    home: u32,
    /// The home that those with this root try first.
    shared_home: u32,
}

/// A stack slot, which is laid out when it is first needed. Values that are never live together may share it.
#[derive(Clone, Copy)]
struct Home {
    offset: Option<i32>,
    holder: Reg,
}

/// An edge that waits for its label.
struct Waiting {
    state: State,
    edge: u32,
    /// Its jump, among the pieces.
    piece: u32,
    next: u32,
}

#[derive(Clone, Copy)]
struct OpenLoop {
    start: u32,
    end: u32,
    head: State,
}

/// Gives each function's values their registers, and encodes its instructions as it goes.
pub fn allocate(functions: crate::support::Functions<(&Opcodes, &mut MachineProgram, &mut Allocation, &mut Encoder)>) {
    for (opcodes, program, allocation, encoder) in functions {
        allocation.run(opcodes, program, encoder);
    }
}

/// What allocation has made of a function, and its buffers.
#[derive(Default, bevy_ecs::component::Component)]
pub struct Allocation {
    pub pieces: Vec<Piece>,
    /// The bytes of the frame, without the return address.
    pub frame_bytes: i32,
    pub spills: u32,
    pub reloads: u32,
    lifetimes: Lifetimes,
    whereabouts: Vec<Whereabouts>,
    homes: Vec<Home>,
    /// By class, the slots of values that merge with none, each with the position from which it is free.
    slots: [VecDeque<(i32, u32)>; 2],
    waiting: Vec<Waiting>,
    /// By label, the last of its waiting edges. For the head of an open loop, its place in `loops`.
    last_waiting: Vec<u32>,
    loops: Vec<OpenLoop>,
    moves: Vec<moves::Move>,
}

/// An allocation under way.
struct Allocator<'a> {
    data: &'a mut Allocation,
    program: &'a MachineProgram,
    encoder: &'a mut Encoder,
    allocatable: [Mask; 2],
    state: State,
    position: u32,
    /// The numbers that are live, and the value that has each.
    live: Bits,
    owners: [Reg; Bits::CAPACITY],
    /// Where the bytes and the fixups that are in no piece yet begin.
    mark: (u32, u32),
    /// The slot that breaks cycles of moves.
    spare_slot: Option<i32>,
    /// Where the latest call returns to, among the encoder's bytes.
    return_address: usize,
}

impl Allocation {
    pub fn run(&mut self, opcodes: &Opcodes, program: &mut MachineProgram, encoder: &mut Encoder) {
        self.lifetimes.compute(opcodes, program);
        let nowhere = Whereabouts {
            register: NO_REGISTER,
            last_register: NO_REGISTER,
            last_use: 0,
            home: NONE,
            shared_home: NONE,
        };
        self.whereabouts.clear();
        self.whereabouts.resize(program.registers.len(), nowhere);
        self.last_waiting.clear();
        self.last_waiting.resize(program.labels.len(), NONE);
        self.pieces.clear();
        self.homes.clear();
        self.slots.iter_mut().for_each(VecDeque::clear);
        self.waiting.clear();
        self.frame_bytes = program.outgoing_bytes + program.frame_bytes;
        self.spills = 0;
        self.reloads = 0;
        let mut allocator = Allocator {
            allocatable: encoder.machine.allocatable(),
            data: self,
            program,
            encoder,
            state: State::EMPTY,
            position: 0,
            live: Bits::default(),
            owners: [Reg::NONE; Bits::CAPACITY],
            mark: (0, 0),
            spare_slot: None,
            return_address: 0,
        };
        for (position, (row, &opcode)) in (0..).zip(program.instructions.iter().zip(&opcodes.0)) {
            let instruction = &row.with_opcode(opcode);
            allocator.position = position;
            match instruction.shape {
                Shape::Removed => {}
                Shape::Label => allocator.label(instruction.immediate as u32),
                Shape::LoopEnd => drop(allocator.data.loops.pop()),
                Shape::Jump(condition) => allocator.jump(condition, instruction.immediate as u32),
                Shape::Table => allocator.table(instruction),
                Shape::Trap(condition, cause) => {
                    allocator.encoder.long_jump(condition, 0, Some(Target::Trap(cause)));
                    if condition.is_none() {
                        allocator.add_piece(Piece::Stop);
                    }
                }
                Shape::Call | Shape::Return => allocator.call(instruction),
                _ => allocator.instruction(instruction),
            }
        }
    }
}

impl Allocator<'_> {
    #[inline]
    fn life(&self, value: Reg) -> &Life {
        &self.data.lifetimes.lives[value.index()]
    }

    #[inline]
    fn location(&self, value: Reg) -> Physical {
        self.data.whereabouts[value.index()].register
    }

    #[inline]
    fn class_mask(&self, value: Reg) -> Mask {
        self.allocatable[self.program.registers[value.index()].0 as usize]
    }

    /// Whether a value is live at a position where these numbers are.
    #[inline]
    fn is_live(&self, value: Reg, numbers: &Bits, position: u32) -> bool {
        let life = self.life(value);
        life.end > position
            && (life.number == CONSTANT
                || life.start <= position && (life.number >= LOCAL || numbers.contains(life.number.into())))
    }

    /// The code since the last span.
    fn take_span(&mut self) -> Span {
        let now = (self.encoder.bytes.len() as u32, self.encoder.fixups.len() as u32);
        let (bytes, fixups) = std::mem::replace(&mut self.mark, now);
        Span { bytes: (bytes, now.0), fixups: (fixups, now.1) }
    }

    fn add_piece(&mut self, piece: Piece) {
        let code = self.take_span();
        if !code.is_empty() {
            self.data.pieces.push(Piece::FunctionCode(code));
        }
        self.data.pieces.push(piece);
    }

    #[inline]
    fn occupy(&mut self, register: Physical, value: Reg, is_dirty: bool) {
        self.state.values[usize::from(register)] = value;
        self.state.occupied |= 1 << register;
        self.state.dirty = self.state.dirty & !(1 << register) | u32::from(is_dirty) << register;
        let whereabouts = &mut self.data.whereabouts[value.index()];
        whereabouts.register = register;
        whereabouts.last_register = register;
    }

    /// Forgets what a register holds.
    #[inline]
    fn release(&mut self, register: Physical) {
        let value = std::mem::replace(&mut self.state.values[usize::from(register)], Reg::NONE);
        self.data.whereabouts[value.index()].register = NO_REGISTER;
        self.state.occupied &= !(1 << register);
        self.state.dirty &= !(1 << register);
    }

    fn release_all(&mut self, mask: Mask) {
        registers(self.state.occupied & mask).for_each(|register| self.release(register));
    }

    /// Releases the registers of the values that are dead where these numbers are live.
    fn release_dead(&mut self) {
        for register in registers(self.state.occupied) {
            if !self.is_live(self.state.values[usize::from(register)], &self.live, self.position) {
                self.release(register);
            }
        }
    }

    fn spill(&mut self, register: Physical) {
        if self.state.dirty & 1 << register != 0 {
            let slot = self.slot(self.state.values[usize::from(register)]);
            self.encoder.store(register, Rm::at(SP, slot));
            self.state.dirty &= !(1 << register);
            self.data.spills += 1;
        }
    }

    /// Moves a value to a free register.
    fn relocate(&mut self, from: Physical, to: Physical) {
        let value = self.state.values[usize::from(from)];
        let is_dirty = self.state.dirty & 1 << from != 0;
        self.encoder.load(to, Rm::Register(from));
        self.release(from);
        self.occupy(to, value, is_dirty);
    }

    /// Empties a register, into a free one outside `avoided` if there is one.
    fn vacate(&mut self, register: Physical, avoided: Mask) {
        let value = self.state.values[usize::from(register)];
        if value == Reg::NONE {
            return;
        }
        match registers(self.class_mask(value) & !self.state.occupied & !avoided).next() {
            Some(free) if self.life(value).number != CONSTANT => self.relocate(register, free),
            _ => {
                self.spill(register);
                self.release(register);
            }
        }
    }

    /// How far off a value's next use is. In a loop that may be on the next trip.
    #[inline]
    fn distance(&self, value: Reg) -> u32 {
        let life = self.life(value);
        let last_use = self.data.whereabouts[value.index()].last_use;
        let ahead = life.next_use.min(self.program.instructions.len() as u32).saturating_sub(self.position);
        match self.data.loops.last() {
            Some(&OpenLoop { start, end, .. }) if life.next_use > end => match life.start < start {
                true if last_use < start => ahead + (1 << 24),
                true => end - self.position + last_use - start,
                false if life.merges => end - self.position + 4,
                false => ahead + end - start,
            },
            _ if life.next_use == NEVER => life.end.saturating_sub(self.position) + 4,
            _ => ahead,
        }
    }

    /// A free register of the mask, made free if need be. `wishes` are tried in turn.
    #[inline]
    fn take(&mut self, mask: Mask, wishes: [Mask; 2], locked: Mask) -> Physical {
        let free = mask & !self.state.occupied;
        if free == 0 {
            return self.evict(mask, locked);
        }
        // The value that a loop's head has in a register will want it back.
        let unclaimed = self.data.loops.last().map_or(Mask::MAX, |open| !open.head.occupied);
        let choices = [wishes[0], wishes[1], unclaimed].into_iter().map(|wish| wish & free);
        choices.into_iter().find(|&choice| choice != 0).unwrap_or(free).trailing_zeros() as Physical
    }

    fn evict(&mut self, mask: Mask, locked: Mask) -> Physical {
        let worth = |&register: &Physical| {
            let value = self.state.values[usize::from(register)];
            let is_clean = self.state.dirty & 1 << register == 0;
            u64::from(self.distance(value)) << (u32::from(is_clean) + u32::from(self.life(value).number == CONSTANT))
        };
        let victim = registers(mask).max_by_key(worth).expect("an instruction leaves a register over");
        self.vacate(victim, locked);
        victim
    }

    /// The register that a value, or those that it merges with, would best be in.
    #[inline]
    fn preference(&self, value: Reg) -> Mask {
        bit(self.life(self.life(value).root).preferred)
    }

    /// Brings a value into a register of the mask.
    #[inline]
    fn fetch(&mut self, value: Reg, mask: Mask, locked: Mask, keeps_flags: bool) -> Physical {
        let current = self.location(value);
        if bit(current) & mask != 0 {
            return current;
        }
        let wishes = [bit(self.data.whereabouts[value.index()].last_register), self.preference(value)];
        let register = self.take(mask & !locked, wishes, locked);
        if current == NO_REGISTER {
            self.copy_to(register, value, keeps_flags);
            self.occupy(register, value, false);
        } else {
            self.relocate(current, register);
        }
        register
    }

    /// Fills a register with a value from wherever that is, and keeps no record of it.
    fn copy_to(&mut self, register: Physical, value: Reg, keeps_flags: bool) {
        match (self.location(value), self.program.registers[value.index()].1) {
            (NO_REGISTER, Origin::Computed) => {
                let slot = self.slot(value);
                self.encoder.load(register, Rm::at(SP, slot));
                self.data.reloads += 1;
            }
            (NO_REGISTER, origin) => self.make_constant(register, origin, keeps_flags),
            (current, _) if current != register => self.encoder.load(register, Rm::Register(current)),
            _ => {}
        }
    }

    fn make_constant(&mut self, register: Physical, origin: Origin, keeps_flags: bool) {
        match origin {
            Origin::Integer(bits) => self.encoder.integer(register, bits, keeps_flags),
            Origin::Pooled(index) if self.program.pool[index as usize] == 0 => {
                self.encoder.encode(isa::XOR, register, register, Rm::Register(register), 0)
            }
            Origin::Pooled(index) => self.encoder.load(register, self.pooled(index)),
            _ => self.encoder.load(register, self.encoder.context_field(instance::MEMORY_BASE)),
        }
    }

    fn pooled(&self, index: u32) -> Rm {
        let base = self.encoder.machine.context();
        let fixup = Some(Target::Pooled(index));
        Rm::Memory(Address { base, index: NO_REGISTER, scale: 0, offset: 0, fixup })
    }

    #[inline]
    fn address(&self, operand: super::mir::Operand, register: Physical, index: Physical) -> Address {
        let (base, start, fixup) = match operand.base {
            Base::Direct | Base::Register => (register, 0, None),
            Base::Memory => (MEMORY, 0, None),
            Base::Context => (self.encoder.machine.context(), 0, None),
            Base::Outgoing => (SP, 0, None),
            Base::Frame => (SP, self.program.outgoing_bytes, None),
            Base::Incoming => (SP, 0, Some(Target::Incoming)),
        };
        Address { base, index, scale: operand.scale, offset: start + operand.offset, fixup }
    }

    /// Starts the life of a value, and picks its home if it is to share one.
    #[inline]
    fn begin(&mut self, value: Reg, wished_home: u32) {
        let life = *self.life(value);
        if life.merges {
            self.choose_home(value, wished_home);
        }
        if let Some(owner) = self.owners.get_mut(usize::from(life.number)) {
            *owner = value;
            self.live.insert(life.number.into());
        }
    }

    /// A phi and its arguments need no moves between them while they are on the stack, if they have one home.
    fn choose_home(&mut self, value: Reg, wished_home: u32) {
        let Life { root, number, .. } = *self.life(value);
        let is_free = |&home: &u32| {
            let holder = self.data.homes.get(home as usize).map(|home| home.holder);
            holder
                .is_some_and(|holder| !self.is_live(holder, &self.live, self.position) || self.has_lost_number(holder))
        };
        let shared = self.data.whereabouts[root.index()].shared_home;
        let home =
            [shared, wished_home].into_iter().filter(|_| number != UNNUMBERED).find(is_free).unwrap_or_else(|| {
                self.data.homes.push(Home { offset: None, holder: value });
                self.data.homes.len() as u32 - 1
            });
        self.data.homes[home as usize].holder = value;
        self.data.whereabouts[value.index()].home = home;
        if number != UNNUMBERED {
            self.data.whereabouts[value.index()].shared_home = home;
            if shared == NONE {
                self.data.whereabouts[root.index()].shared_home = home;
            }
        }
    }

    fn has_lost_number(&self, value: Reg) -> bool {
        self.owners.get(usize::from(self.life(value).number)).is_some_and(|&owner| owner != value)
    }

    fn new_slot(&mut self, class: Class) -> i32 {
        let bytes = if class == Class::Vector { CELL_BYTES } else { self.encoder.machine.pointer_bytes() };
        let offset = (self.data.frame_bytes + bytes - 1) & -bytes;
        self.data.frame_bytes = offset + bytes;
        offset
    }

    /// The offset of a value's home from the stack pointer.
    fn slot(&mut self, value: Reg) -> i32 {
        let class = self.program.registers[value.index()].0;
        let life = *self.life(value);
        if self.data.whereabouts[value.index()].home == NONE {
            self.data.whereabouts[value.index()].home = self.data.homes.len() as u32;
            self.data.homes.push(Home { offset: None, holder: value });
        }
        let home = self.data.whereabouts[value.index()].home as usize;
        if let Some(offset) = self.data.homes[home].offset {
            return offset;
        }
        // Looking at only a few of the oldest keeps this from being quadratic.
        let slots = &mut self.data.slots[class as usize];
        let reused = (0..slots.len().min(4)).filter(|_| !life.merges).find_map(|_| {
            let oldest = slots.pop_front_if(|&mut (_, free_from)| free_from < life.start);
            slots.rotate_left(usize::from(oldest.is_none()));
            oldest
        });
        let offset = reused.map_or_else(|| self.new_slot(class), |(offset, _)| offset);
        if !life.merges {
            self.data.slots[class as usize].push_back((offset, life.end));
        }
        *self.data.homes[home].offset.insert(offset)
    }
}
