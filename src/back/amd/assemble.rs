//! Turns a stream of instructions and labels into code, and code into assembly text.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::cost;
use super::isa::{self, Generation, Instruction, Machine, Opcode, Operand, Reg, Traits};
use crate::back::output::Cost;
use crate::ir::Location;
use crate::support::error::{Error, Result};
use crate::support::work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// Labels are numbered from 0, in the order that they were made.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

const UNBOUND: usize = usize::MAX;

/// In a program with a branch that is too long to encode, an *island* of `s_branch`es stands every so many dwords.
const HOP: usize = 12_000;
/// The branches in one island. A hop and the islands at both its ends must be within the reach of a branch.
const MAX_ISLAND: usize = 10_000;

/// Positions are in dwords.
pub struct Assembler {
    machine: Machine,
    words: Vec<u32>,
    instructions: u32,
    /// Each instruction with its position, for the estimates.
    listing: Vec<(usize, Instruction)>,
    /// Each run of instructions from one source line: where it starts, the line, and how many they are.
    lines: Vec<(usize, Location, u32)>,
    labels: Vec<usize>,
    branches: Vec<(usize, Label)>,
    /// The additions after `s_getpc_b64`. Their literal starts as an offset into the data.
    data_uses: Vec<usize>,
}

/// A finished program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineCode {
    pub machine: Machine,
    /// The instructions, then any constant data.
    pub words: Vec<u32>,
    /// The bytes that the instructions take.
    pub code_size: u32,
    pub instructions: u32,
    pub cost: Cost,
    /// Each run of instructions from one source line.
    pub lines: Vec<(Location, u32)>,
}

impl Assembler {
    pub fn new(machine: Machine) -> Self {
        let words = Vec::with_capacity(256);
        Self {
            machine,
            words,
            instructions: 0,
            listing: Vec::with_capacity(128),
            lines: Vec::new(),
            labels: Vec::new(),
            branches: Vec::new(),
            data_uses: Vec::new(),
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Says where in the source the next instructions come from.
    pub fn locate(&mut self, location: Location) {
        self.lines.pop_if(|&mut (.., count)| count == 0);
        if self.lines.last().is_none_or(|&(_, last, _)| last != location) {
            self.lines.push((self.words.len(), location, 0));
        }
    }

    /// Puts `label` before the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.words.len();
    }

    #[inline]
    pub fn push(&mut self, instruction: &Instruction) -> Result<()> {
        self.count(instruction);
        isa::encode(instruction, self.machine, &mut self.words)
    }

    /// Two that issue together count as one.
    pub fn push_pair(&mut self, pair: &[Instruction; 2]) -> Result<()> {
        self.count(&pair[0]);
        self.listing.push((self.words.len(), pair[1]));
        isa::encode_pair(pair, self.machine, &mut self.words)
            .ok_or_else(|| Error::internal("a pair cannot issue together"))
    }

    #[inline]
    fn count(&mut self, instruction: &Instruction) {
        self.instructions += 1;
        self.lines.last_mut().into_iter().for_each(|(.., count)| *count += 1);
        self.listing.push((self.words.len(), *instruction));
    }

    /// `s_branch` or an `s_cbranch`, over any distance.
    pub fn branch(&mut self, opcode: Opcode, target: Label) -> Result<()> {
        if !opcode.is(Traits::BRANCH) {
            return Err(Error::internal(format!("{} is not a branch", opcode.name())));
        }
        self.branches.push((self.words.len(), target));
        self.push(&Instruction::new(opcode, &[], &[]))
    }

    /// Puts the address of byte `offset` of the constant data into an SGPR pair. Clobbers SCC.
    ///
    /// `wait`, of one dword, goes between reading the program counter and adding to it.
    pub fn data_address(&mut self, pair: Reg, offset: u32, wait: Option<&Instruction>) -> Result<()> {
        self.push(&Instruction::new(Opcode::s_getpc_b64, &[pair], &[]))?;
        wait.map_or(Ok(()), |wait| self.push(wait))?;
        let offset = offset + 4 * u32::from(wait.is_some());
        self.data_uses.push(self.words.len());
        // The driver keeps all code in one aligned 4 GiB, so nothing carries.
        self.push(&Instruction::new(Opcode::s_add_u32, &[pair], &[pair.into(), Operand::Literal(offset)]))?;
        if self.machine.generation >= isa::Generation::Gfx1201 {
            // It gives the 48 bits of the address without their sign.
            self.push(&Instruction::new(Opcode::s_sext_i32_i16, &[pair.plus(1)], &[pair.plus(1).into()]))?;
        }
        Ok(())
    }

    /// Resolves the branches and appends the constant data.
    pub fn finish(mut self, data: &[u8]) -> Result<MachineCode> {
        if self.branches.iter().any(|(_, label)| self.labels[label.0 as usize] == UNBOUND) {
            return Err(Error::internal("a branch goes to a label that was never bound"));
        }
        let mut cost = self.measure();
        self.relax()?;
        cost.branches = self.branches.len() as u32;
        for &(at, label) in &self.branches {
            self.words[at] |= u32::from(self.distance(at, label) as u16);
        }
        let code_size = self.words.len() as u32 * 4;
        if !data.is_empty() {
            // The gap keeps the distance to the data above 64, so that its text isn't taken for an inline constant.
            let start = (self.words.len() + 16).next_multiple_of(16);
            self.words.resize(start, 0);
            for &at in &self.data_uses {
                self.words[at + 1] = self.words[at + 1].wrapping_add((start - at) as u32 * 4);
            }
            let dword = |bytes: &[u8]| bytes.iter().rev().fold(0, |dword, &byte| dword << 8 | u32::from(byte));
            self.words.extend(data.chunks(4).map(dword));
        }
        Ok(MachineCode {
            machine: self.machine,
            words: self.words,
            code_size,
            instructions: self.instructions,
            cost,
            lines: self.lines.iter().filter(|run| run.2 > 0).map(|&(_, location, count)| (location, count)).collect(),
        })
    }

    /// Comes before long branches are broken up, whose hops back would look like loops.
    fn measure(&mut self) -> Cost {
        for &(at, label) in &self.branches {
            let index = self.listing.partition_point(|&(position, _)| position < at);
            self.listing[index].1.immediate = self.distance(at, label) as i32;
        }
        cost::measure(&self.listing, self.machine)
    }

    fn distance(&self, at: usize, label: Label) -> isize {
        self.labels[label.0 as usize] as isize - at as isize - 1
    }

    /// Inserts instructions until every branch can be encoded.
    fn relax(&mut self) -> Result<()> {
        loop {
            let distances = || self.branches.iter().map(|&(at, label)| (at, self.distance(at, label)));
            if distances().any(|(_, distance)| i16::try_from(distance).is_err()) {
                self.add_islands()?;
                continue;
            }
            // This generation mishandles exactly this offset.
            let is_gfx1010 = self.machine.generation == Generation::Gfx1010;
            let mishandled = distances().filter(|&(_, distance)| is_gfx1010 && distance == 0x3f);
            let nop = Instruction::new(Opcode::s_nop, &[], &[]);
            let mut nops = Vec::from_iter(mishandled.map(|(at, _)| (at + 1, nop)));
            if nops.is_empty() {
                return Ok(());
            }
            nops.sort_unstable_by_key(|&(at, _)| at);
            self.insert(&nops)?;
        }
    }

    /// Sends each long branch from island to island, which other code steps over. That needs no register.
    fn add_islands(&mut self) -> Result<()> {
        let mut places = self.gaps()?;
        places.dedup_by(|next, last| *next < *last + HOP);
        // For each island, the label that each of its branches goes on to, and that branch's own.
        let mut islands: Vec<Vec<(Label, Label)>> = vec![Vec::new(); places.len()];
        let mut landings = FxHashMap::default();
        for index in 0..self.branches.len() {
            let (from, mut target) = self.branches[index];
            let to = self.labels[target.index()];
            let [start, end] = [from, to].map(|position| places.partition_point(|&place| place <= position));
            let crossed = if from.abs_diff(to) > HOP { start.abs_diff(end) } else { 0 };
            work::spend(crossed);
            for island in (0..crossed).map(|step| if to > from { end - 1 - step } else { end + step }) {
                target = *landings.entry((island, target.0)).or_insert_with(|| {
                    let landing = self.label();
                    islands[island].push((target, landing));
                    landing
                });
                if islands[island].len() > MAX_ISLAND {
                    return Err(Error::limit(format!("long branches to over {MAX_ISLAND} labels pass one place")));
                }
            }
            self.branches[index].1 = target;
        }
        // On gfx1010, a branch between LDS and buffer accesses is a hazard without this wait.
        let is_gfx1010 = self.machine.generation == Generation::Gfx1010;
        let wait = is_gfx1010.then(|| Instruction::new(Opcode::s_waitcnt_vscnt, &[], &[]));
        let mut added = Vec::new();
        let mut skips = Vec::new();
        for (&place, hops) in places.iter().zip(&islands).filter(|(_, hops)| !hops.is_empty()) {
            added.extend(wait.map(|wait| (place, wait)));
            skips.push((place + added.len(), hops));
            added.extend(std::iter::repeat_n((place, Instruction::new(Opcode::s_branch, &[], &[])), 1 + hops.len()));
        }
        self.insert(&added)?;
        for (skip, hops) in skips {
            let past = self.label();
            self.labels[past.index()] = skip + 1 + hops.len();
            self.branches.push((skip, past));
            for (at, &(onward, landing)) in (skip + 1..).zip(hops) {
                self.labels[landing.index()] = at;
                self.branches.push((at, onward));
            }
        }
        Ok(())
    }

    /// The places between instructions where more can go: not in a clause, nor after `s_getpc_b64`.
    fn gaps(&self) -> Result<Vec<usize>> {
        let mut gaps = Vec::new();
        let mut at = 0;
        let mut bound = 0;
        while at < self.words.len() {
            let (instruction, length) = match isa::decode_pair(&self.words[at..], self.machine).transpose()? {
                Some(([first, _], length)) => (first, length),
                None => isa::decode(&self.words[at..], self.machine)?,
            };
            if bound == 0 {
                gaps.push(at);
            }
            bound = match instruction.opcode {
                Opcode::s_clause => (instruction.immediate & 63) + 1,
                Opcode::s_getpc_b64 | Opcode::s_waitcnt_depctr => 1,
                _ => (bound - 1).max(0),
            };
            at += length;
        }
        Ok(gaps)
    }

    /// Puts each instruction, which is of one dword, in front of what is at its position. The positions are sorted.
    fn insert(&mut self, added: &[(usize, Instruction)]) -> Result<()> {
        work::spend(self.words.len());
        let mut words = Vec::with_capacity(self.words.len() + added.len());
        let mut copied = 0;
        for (at, instruction) in added {
            words.extend_from_slice(&self.words[std::mem::replace(&mut copied, *at)..*at]);
            isa::encode(instruction, self.machine, &mut words)?;

            if let Some(run) = self.lines.partition_point(|(start, ..)| start < at).checked_sub(1) {
                self.lines[run].2 += 1;
            }
        }
        words.extend_from_slice(&self.words[copied..]);
        debug_assert_eq!(words.len(), self.words.len() + added.len());
        self.words = words;
        self.instructions += added.len() as u32;
        let branches = self.branches.iter_mut().map(|it| &mut it.0);
        let lines = self.lines.iter_mut().map(|it| &mut it.0);
        for position in branches.chain(lines).chain(&mut self.labels).chain(&mut self.data_uses) {
            if *position != UNBOUND {
                *position += added.partition_point(|(at, _)| at <= position);
            }
        }
        Ok(())
    }
}

/// A user's name as a symbol. Bytes that could end a quoted name, or make it one of the assembler's own, become `%XX`.
pub(super) fn symbol_name(name: &str) -> String {
    let mut symbol = String::new();
    for (index, byte) in name.bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || byte == b'_' || index > 0 && b".-$".contains(&byte) {
            symbol.push(byte.into());
        } else {
            _ = write!(symbol, "%{byte:02X}");
        }
    }
    if symbol.is_empty() { "%".into() } else { symbol }
}

impl MachineCode {
    /// Code from elsewhere, of which nothing has been counted.
    pub fn from_bytes(machine: Machine, bytes: &[u8], code_size: u32) -> Self {
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Self { machine, words, code_size, instructions: 0, cost: Cost::default(), lines: Vec::new() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The instructions, each with its position in dwords.
    pub fn decode(&self) -> Result<Vec<(usize, Instruction)>> {
        let words = &self.words[..self.code_size as usize / 4];
        let mut instructions = Vec::with_capacity(self.instructions as usize);
        let mut at = 0;
        while at < words.len() {
            if let Some((pair, length)) = isa::decode_pair(&words[at..], self.machine).transpose()? {
                instructions.extend(pair.map(|half| (at, half)));
                at += length;
                continue;
            }
            let (instruction, length) = isa::decode(&words[at..], self.machine)?;
            instructions.push((at, instruction));
            at += length;
        }
        Ok(instructions)
    }

    /// Assembly that llvm-mc turns into the same bytes. It is decoded from them, so it can't disagree with them.
    pub fn text(&self, symbol: &str) -> Result<String> {
        let instructions = self.decode()?;
        let target = |(at, instruction): &(usize, Instruction)| {
            instruction.opcode.is(Traits::BRANCH).then(|| at.wrapping_add_signed(instruction.immediate as isize + 1))
        };
        let mut targets: Vec<usize> = instructions.iter().filter_map(target).collect();
        targets.sort_unstable();
        targets.dedup();

        let symbol = symbol_name(symbol);
        let machine = self.machine;
        let end = self.code_size as usize / 4;
        let mut text = format!("; {}, wave{}\n\t.text\n", machine.generation.name(), machine.wave_size);
        _ = writeln!(text, "\t.globl \"{symbol}\"\n\t.p2align 8\n\t.type \"{symbol}\",@function\n\"{symbol}\":");
        let label = |text: &mut String, at| _ = targets.binary_search(&at).map(|label| writeln!(text, ".L{label}:"));
        let mut issued = instructions.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(together) = issued.next() {
            let entry @ (at, instruction) = &together[0];
            label(&mut text, *at);
            if let [(_, first), (_, second)] = together {
                _ = writeln!(text, "\t{} :: {}", first.display_as_half(machine), second.display_as_half(machine));
                continue;
            }
            _ = match target(entry).and_then(|target| targets.binary_search(&target).ok()) {
                Some(label) => writeln!(text, "\t{} .L{label}", instruction.opcode.mnemonic(machine.generation)),
                None if instruction.has_spelling(machine) => writeln!(text, "\t{}", instruction.display(machine)),
                None => {
                    let words = &self.words[*at..issued.peek().map_or(end, |next| next[0].0)];
                    writeln!(text, "\t{} ; {}", directive(words), instruction.display(machine))
                }
            };
        }
        label(&mut text, end);
        for words in self.words[end..].chunks(4) {
            _ = writeln!(text, "\t{}", directive(words));
        }
        Ok(text)
    }
}

fn directive(words: &[u32]) -> String {
    format!(".long {}", words.iter().map(|word| format!("{word:#010x}")).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::super::isa::tests::{assert_llvm_agrees, machines};
    use super::*;

    fn fill(assembler: &mut Assembler, count: usize) {
        let filler = Instruction::new(Opcode::s_mov_b32, &[Reg::sgpr(0)], &[Operand::Constant(1)]);
        (0..count).for_each(|_| assembler.push(&filler).unwrap());
    }

    /// The first instruction other than a branch that the branch at `index` leads to.
    fn landing(instructions: &[(usize, Instruction)], mut index: usize) -> Instruction {
        while let (at, branch) = instructions[index]
            && branch.opcode.is(Traits::BRANCH)
        {
            let target = at.wrapping_add_signed(branch.immediate as isize + 1);
            index = instructions.binary_search_by_key(&target, |(at, _)| *at).unwrap();
        }
        instructions[index].1
    }

    #[test]
    fn branches_and_data_are_reached_at_any_distance() {
        for (machine, distance) in machines().flat_map(|machine| [(machine, 0x3e), (machine, 70_000)]) {
            let mut assembler = Assembler::new(machine);
            let top = assembler.label();
            let bottom = assembler.label();
            assembler.data_address(Reg::sgpr(2), 4, None).unwrap();
            assembler.bind(top);
            assembler.push(&Instruction::new(Opcode::s_sleep, &[], &[])).unwrap();
            assembler.branch(Opcode::s_cbranch_execz, bottom).unwrap();
            fill(&mut assembler, distance);
            assembler.branch(Opcode::s_cbranch_scc1, top).unwrap();
            assembler.bind(bottom);
            assembler.push(&Instruction::new(Opcode::s_endpgm, &[], &[])).unwrap();
            let code = assembler.finish(&[1, 0, 0, 0, 2, 3]).unwrap();

            let instructions = code.decode().unwrap();
            assert_eq!(instructions.len(), code.instructions as usize);
            let find = |opcode| instructions.iter().position(|(_, found)| found.opcode == opcode).unwrap();
            assert_eq!(landing(&instructions, find(Opcode::s_cbranch_execz)).opcode, Opcode::s_endpgm);
            assert_eq!(landing(&instructions, find(Opcode::s_cbranch_scc1)).opcode, Opcode::s_sleep);
            assert_eq!(code.words[1 + code.words[2] as usize / 4], 0x302);
            let risky = instructions[find(Opcode::s_cbranch_execz)].1.immediate == 0x3f;
            assert_eq!(risky, distance == 0x3e && machine.generation != Generation::Gfx1010);
            if distance < HOP || machine.generation == Generation::Gfx1010 {
                assert_llvm_agrees(&code, "main");
            }
        }
    }

    #[test]
    fn any_name_is_only_a_symbol() {
        let mut assembler = Assembler::new(Machine { generation: Generation::Gfx1030, wave_size: 64 });
        fill(&mut assembler, 1);
        let code = assembler.finish(&[]).unwrap();
        for name in ["", "v0", ".text", ".L0", "s_endpgm", "a\":\ns_nop 0\n\"b", "é ;\\\0"] {
            assert_llvm_agrees(&code, name);
        }
    }
}
