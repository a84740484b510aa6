//! Puts a function's pieces in order: its prologue and epilogues, the moves of its edges, and its jumps, each as
//! short as it can be.

use super::abi::{CELL_BYTES, SP, instance};
use super::allocate::Allocation;
use super::encode::{Encoder, Fixup, Rm, Target};
use super::isa::{Alu, Condition};
use super::mir::MachineProgram;
use crate::ir::module::Trap;

/// The head of a loop without calls is aligned to this, as is each function.
pub const ALIGNMENT: usize = 16;
/// A function without calls may use this much of the stack unchecked. The runtime leaves far more below the limit.
const UNCHECKED_FRAME_BYTES: i32 = 256;

/// Some of an encoder's bytes, and the fixups in them.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub bytes: (u32, u32),
    pub fixups: (u32, u32),
}

impl Span {
    pub fn is_empty(self) -> bool {
        self.bytes.0 == self.bytes.1
    }
}

#[derive(Clone, Copy)]
pub enum Piece {
    FunctionCode(Span),
    Label {
        label: u32,
        is_aligned: bool,
    },
    /// `moves` run only if the jump is taken.
    Jump {
        condition: Option<Condition>,
        label: u32,
        moves: Span,
    },
    /// Takes no bytes. It stands so many after a call, and tells where to go if that throws.
    Catch {
        since_return: u8,
        label: u32,
        moves: Span,
    },
    /// Gives the frame back.
    Epilogue,
    /// The code before it does not run on.
    Stop,
}

/// Lays out each function's code, with its prologue and the shortest jumps.
pub fn assemble(
    functions: crate::support::Functions<(&MachineProgram, &Allocation, &Encoder, &mut FunctionCode)>,
    mut assembler: bevy_ecs::system::Local<Assembler>,
) {
    for (program, allocation, encoder, code) in functions {
        *code = assembler.run(program, allocation, encoder);
    }
}

/// One function's machine code.
#[derive(Clone, Default, bevy_ecs::component::Component)]
pub struct FunctionCode {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    pub pool: Vec<u128>,
    /// The offset of each entry of each jump table.
    pub jump_targets: Vec<u32>,
    /// In the order of their calls.
    pub landings: Vec<Landing>,
    pub figures: Figures,
}

/// A call whose exceptions are caught.
#[derive(Clone, Copy)]
pub struct Landing {
    pub return_address: u32,
    pub target: u32,
}

/// `schemas/functions.toml` defines these.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Figures {
    pub instructions: u32,
    pub code_size: u32,
    pub loops: u32,
    pub spills: u32,
    pub reloads: u32,
    pub frame_size: u32,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// The label that a jump to this one may as well go to.
    forward: u32,
    is_used: bool,
    offset: u32,
}

/// One worker's buffers.
#[derive(Default)]
pub struct Assembler {
    pieces: Vec<Piece>,
    /// The moves of forward branches, which stand after the function's own code.
    detours: Vec<Piece>,
    marks: Vec<Mark>,
    /// By piece.
    is_short: Vec<bool>,
    out: Encoder,
}

impl Assembler {
    pub fn run(&mut self, program: &MachineProgram, allocation: &Allocation, source: &Encoder) -> FunctionCode {
        self.marks.clear();
        self.marks.extend((0..program.labels.len() as u32).map(|forward| Mark { forward, ..Mark::default() }));
        self.place_moves(&allocation.pieces);
        self.thread_jumps(program);
        self.drop_needless_jumps();
        self.is_short.clear();
        self.is_short.resize(self.pieces.len(), false);
        // Sizes only shrink, so a jump that is short in one round stays in range.
        (0..2).for_each(|_| self.shorten_jumps());

        let machine = source.machine;
        let has_calls = program.has_calls;
        let context_bytes = if program.catches { machine.pointer_bytes() } else { 0 };
        // At each call the stack pointer is a multiple of 16.
        let frame = match allocation.frame_bytes + context_bytes {
            0 if !has_calls => 0,
            bytes => ((bytes + machine.pointer_bytes() + CELL_BYTES - 1) & -CELL_BYTES) - machine.pointer_bytes(),
        };
        self.out.reset(machine);
        if frame > 0 {
            self.out.release_stack(-frame);
        }
        if has_calls || frame > UNCHECKED_FRAME_BYTES {
            self.out.emit(
                Alu::Compare.reading().wide(machine.is_64()),
                SP,
                self.out.context_field(instance::STACK_LIMIT),
            );
            self.out.long_jump(Some(Condition::BELOW), 0, Some(Target::Trap(Trap::Stack)));
        }
        // The runtime takes the context from the top of the frame, when it lands there.
        if program.catches {
            self.out.store(machine.context(), Rm::at(SP, frame - context_bytes));
        }
        let landings = self.write(source, frame);
        let entries = program.entries.iter();
        FunctionCode {
            bytes: self.out.bytes.clone(),
            fixups: self.out.fixups.clone(),
            pool: program.pool.clone(),
            jump_targets: entries
                .map(|&label| self.marks[self.marks[label as usize].forward as usize].offset)
                .collect(),
            landings,
            figures: Figures {
                instructions: source.instructions + self.out.instructions,
                code_size: self.out.bytes.len() as u32,
                loops: program.loops,
                spills: allocation.spills,
                reloads: allocation.reloads,
                frame_size: frame as u32,
            },
        }
    }

    fn new_label(&mut self) -> u32 {
        self.marks.push(Mark { forward: self.marks.len() as u32, ..Mark::default() });
        self.marks.len() as u32 - 1
    }

    /// Leaves no jump with moves. Those of a back edge stay in line, where they cost the loop no second jump.
    fn place_moves(&mut self, pieces: &[Piece]) {
        self.pieces.clear();
        let jump = |condition, label| Piece::Jump { condition, label, moves: Span::default() };
        let plain = |label| Piece::Label { label, is_aligned: false };
        for &piece in pieces {
            match piece {
                Piece::Jump { condition: None, label, moves } if !moves.is_empty() => {
                    self.pieces.extend([Piece::FunctionCode(moves), jump(None, label)])
                }
                Piece::Jump { condition: Some(condition), label, moves } if !moves.is_empty() => {
                    let extra = self.new_label();
                    if self.marks[label as usize].offset != 0 {
                        let skip = jump(Some(condition.holding(false)), extra);
                        self.pieces.extend([skip, Piece::FunctionCode(moves), jump(None, label), plain(extra)]);
                    } else {
                        self.pieces.push(jump(Some(condition), extra));
                        self.detours.extend([plain(extra), Piece::FunctionCode(moves), jump(None, label)]);
                    }
                }
                Piece::Catch { since_return, label, moves } => {
                    let extra = self.new_label();
                    self.pieces.push(Piece::Catch { since_return, label: extra, moves: Span::default() });
                    self.detours.push(plain(extra));
                    self.detours.extend((!moves.is_empty()).then_some(Piece::FunctionCode(moves)));
                    self.detours.push(jump(None, label));
                }
                Piece::Label { label, .. } => {
                    self.marks[label as usize].offset = 1;
                    self.pieces.push(piece);
                }
                _ => self.pieces.push(piece),
            }
        }
        self.pieces.append(&mut self.detours);
    }

    /// Points each jump past the jumps that it would land on.
    fn thread_jumps(&mut self, program: &MachineProgram) {
        let mut next_jump = None;
        for &piece in self.pieces.iter().rev() {
            match piece {
                Piece::Jump { condition: None, label, .. } => next_jump = Some(self.marks[label as usize].forward),
                // The head of a loop stays, since jumps to it have been seen already.
                Piece::Label { label, .. } if program.labels.get(label as usize).is_some_and(|it| it.loop_end != 0) => {
                    next_jump = None
                }
                Piece::Label { label, .. } => self.marks[label as usize].forward = *next_jump.get_or_insert(label),
                _ => next_jump = None,
            }
        }
        let jumps = self.pieces.iter_mut().filter_map(|piece| {
            if let Piece::Jump { label, .. } | Piece::Catch { label, .. } = piece { Some(label) } else { None }
        });
        for label in jumps {
            *label = self.marks[*label as usize].forward;
            self.marks[*label as usize].is_used = true;
        }
        for &entry in &program.entries {
            let label = self.marks[entry as usize].forward;
            self.marks[label as usize].is_used = true;
        }
    }

    /// Drops jumps that cannot be reached or go to what comes next, and turns a branch over a jump into one branch.
    fn drop_needless_jumps(&mut self) {
        let mut kept = 0;
        for index in 0..self.pieces.len() {
            let piece = self.pieces[index];
            match (piece, &mut self.pieces[..kept]) {
                (Piece::Label { label, .. }, _) if !self.marks[label as usize].is_used => continue,
                (Piece::Jump { .. }, [.., Piece::Jump { condition: None, .. } | Piece::Stop]) => {
                    continue;
                }
                (
                    Piece::Label { label, .. },
                    [
                        ..,
                        Piece::Jump { condition: Some(condition), label: over, .. },
                        Piece::Jump { condition: None, label: far, .. },
                    ],
                ) if *over == label => {
                    *condition = condition.holding(false);
                    *over = *far;
                    kept -= 1;
                }
                (Piece::Label { label, .. }, [.., Piece::Jump { label: next, .. }]) if *next == label => kept -= 1,
                _ => {}
            }
            self.pieces[kept] = piece;
            kept += 1;
        }
        self.pieces.truncate(kept);
    }

    /// Measures with every size at its most.
    fn shorten_jumps(&mut self) {
        let size = |piece: &Piece, is_short: bool| match *piece {
            Piece::FunctionCode(span) => span.bytes.1 - span.bytes.0,
            Piece::Label { is_aligned: true, .. } => ALIGNMENT as u32 - 1,
            Piece::Jump { .. } if is_short => 2,
            Piece::Jump { .. } => 6,
            Piece::Epilogue => 7,
            _ => 0,
        };
        let mut offset = 0;
        for (piece, &is_short) in self.pieces.iter().zip(&self.is_short) {
            offset += size(piece, is_short);
            if let Piece::Label { label, .. } = *piece {
                self.marks[label as usize].offset = offset;
            }
        }
        offset = 0;
        for (piece, is_short) in self.pieces.iter().zip(&mut self.is_short) {
            offset += size(piece, *is_short);
            if let Piece::Jump { label, .. } = *piece {
                *is_short |= self.marks[label as usize].offset.abs_diff(offset) < 128;
            }
        }
    }

    fn write(&mut self, source: &Encoder, frame: i32) -> Vec<Landing> {
        let out = &mut self.out;
        let mut landings = Vec::new();
        let mut jumps = Vec::new();
        for (&piece, &is_short) in self.pieces.iter().zip(&self.is_short) {
            match piece {
                Piece::FunctionCode(Span { bytes, fixups }) => {
                    let start = out.bytes.len() as u32;
                    out.bytes.extend_from_slice(&source.bytes[bytes.0 as usize..bytes.1 as usize]);
                    for &Fixup { offset, target } in &source.fixups[fixups.0 as usize..fixups.1 as usize] {
                        let offset = offset - bytes.0 + start;
                        match target {
                            Target::Incoming => {
                                add_to_word(&mut out.bytes, offset as usize, frame + source.machine.pointer_bytes())
                            }
                            _ => out.fixups.push(Fixup { offset, target }),
                        }
                    }
                }
                Piece::Label { label, is_aligned } => {
                    out.pad(if is_aligned { out.bytes.len().wrapping_neg() % ALIGNMENT } else { 0 });
                    self.marks[label as usize].offset = out.bytes.len() as u32;
                }
                Piece::Jump { condition, label, .. } => {
                    if is_short {
                        out.short_jump(condition, 0)
                    } else {
                        out.long_jump(condition, 0, None)
                    }
                    jumps.push((out.bytes.len(), label, is_short));
                }
                Piece::Catch { since_return, label, .. } => {
                    landings.push((out.bytes.len() as u32 - u32::from(since_return), label))
                }
                Piece::Epilogue if frame > 0 => out.release_stack(frame),
                Piece::Epilogue | Piece::Stop => {}
            }
        }
        for (end, label, is_short) in jumps {
            let distance = self.marks[label as usize].offset as i32 - end as i32;
            match is_short {
                true => out.bytes[end - 1] = i8::try_from(distance).expect("it was measured") as u8,
                false => add_to_word(&mut out.bytes, end - 4, distance),
            }
        }
        let place = |(return_address, label)| Landing { return_address, target: self.marks[label as usize].offset };
        landings.into_iter().map(place).collect()
    }
}

pub fn add_to_word(bytes: &mut [u8], offset: usize, addend: i32) {
    let word = bytes[offset..].first_chunk_mut().expect("a fixup is inside its code");
    *word = (i32::from_le_bytes(*word) + addend).to_le_bytes();
}
