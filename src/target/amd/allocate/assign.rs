//! Gives each web its registers.

use super::coalesce::Webs;
use super::ranges::Ranges;
use crate::target::amd::isa::{Format, Reg, Type};
use crate::target::amd::legalize::short_multiply_adds;
use crate::target::amd::mir::{Arg, Bank, Kind, Program, Temp};

const UNASSIGNED: u16 = u16::MAX;
/// A lane mask that lives no longer than this prefers vcc, which the short encodings need.
const MAX_VCC_LIFE: u32 = 12;

/// A set of the registers of one bank.
#[derive(Clone, Copy, Default)]
struct Set([u128; 2]);

impl Set {
    #[inline]
    fn union(self, other: Set) -> Set {
        Set([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    fn only(index: u16) -> Set {
        Set(if index < 128 { [1 << index, 0] } else { [0, 1 << (index - 128)] })
    }

    fn contains(self, index: u16) -> bool {
        self.0[usize::from(index / 128)] >> (index % 128) & 1 != 0
    }

    #[inline]
    fn shifted_down(self, count: u32) -> Set {
        if count == 0 { self } else { Set([self.0[0] >> count | self.0[1] << (128 - count), self.0[1] >> count]) }
    }

    fn first_absent(self) -> u16 {
        (if self.0[0] == u128::MAX { 128 + self.0[1].trailing_ones() } else { self.0[0].trailing_ones() }) as u16
    }
}

#[derive(Clone, Copy)]
enum Hint {
    None,
    Vcc,
    /// The register of this temp, if that has one by then.
    Same(u32),
}

#[derive(Default)]
pub struct Assignment {
    /// By temp, the index in its bank.
    registers: Vec<u16>,
    hints: Vec<Hint>,
    /// By bank and slot, the registers that are taken.
    taken: [Vec<Set>; 2],
    pub used: [u16; 2],
}

impl Assignment {
    #[inline]
    pub fn register(&self, temp: Temp) -> Reg {
        let index = self.registers[temp.index()];
        if temp.bank() == Bank::Vector { Reg::vgpr(index) } else { Reg::sgpr(index) }
    }

    /// Fails with the bank that has run out.
    pub fn run(&mut self, program: &Program, ranges: &Ranges, webs: &Webs, limits: [u16; 2]) -> Result<(), Bank> {
        self.registers.clear();
        self.registers.resize(program.temps.len(), UNASSIGNED);
        for taken in &mut self.taken {
            taken.clear();
            taken.resize(program.instructions.len() + 2, Set::default());
        }
        self.used = [0; 2];
        self.find_hints(program);
        for &(temp, reg) in &program.arguments {
            self.take(ranges, temp.bank(), temp.index(), reg.0 % 256);
        }
        for is_wide_turn in [true, false] {
            for (root, web) in webs.nodes.iter().enumerate() {
                if web.root as usize == root
                    && (web.high > web.low) == is_wide_turn
                    && self.registers[root] == UNASSIGNED
                {
                    let bank = program.temps[root].first.bank();
                    self.place(ranges, webs, root, bank, limits[bank as usize]).ok_or(bank)?;
                }
            }
        }
        Ok(())
    }

    fn find_hints(&mut self, program: &Program) {
        self.hints.clear();
        self.hints.resize(program.temps.len(), Hint::None);
        for inst in &program.instructions {
            // A multiply-add has a short form that overwrites its addend.
            let twin = match inst.kind {
                Kind::Copy => inst.sources[0],
                Kind::Real if short_multiply_adds(inst.opcode, program.machine.generation).is_some() => inst.sources[2],
                Kind::Real if inst.opcode.format() == Format::Valu => {
                    let masks = inst
                        .results
                        .iter()
                        .zip(inst.opcode.results())
                        .chain(inst.sources.iter().zip(inst.opcode.sources()));
                    for (mask, _) in masks.filter(|&(_, &ty)| ty == Type::Mask) {
                        mask.temps().take(1).for_each(|temp| self.hints[temp.index()] = Hint::Vcc);
                    }
                    continue;
                }
                _ => continue,
            };
            if let (Arg::Temp(a, _), Arg::Temp(b, _)) = (inst.results[0], twin)
                && a.bank() == b.bank()
            {
                self.hints[a.index()] = Hint::Same(b.index() as u32);
                if matches!(self.hints[b.index()], Hint::None) {
                    self.hints[b.index()] = Hint::Same(a.index() as u32);
                }
            }
        }
    }

    fn place(&mut self, ranges: &Ranges, webs: &Webs, root: usize, bank: Bank, limit: u16) -> Option<()> {
        let web = webs.nodes[root];
        let (width, align) = ((web.high - web.low + 1) as u16, i16::from(web.align));
        // The places where the web's lowest register cannot go.
        let mut blocked = Set::default();
        let mut life = 0;
        for (temp, offset) in webs.members(root) {
            for range in ranges.of(temp) {
                let slots = &self.taken[bank as usize][range.start as usize..range.end as usize];
                let taken = slots.iter().fold(Set::default(), |all, &slot| all.union(slot));
                blocked = blocked.union(taken.shifted_down((offset - web.low) as u32));
                life = life.max(range.end - range.start);
            }
        }
        if life == 0 {
            return Some(());
        }
        if align > 1 {
            let aligned = if align == 2 { u128::MAX / 3 } else { u128::MAX / 15 };
            blocked.0[0] |= !(aligned << web.low.rem_euclid(align));
        }
        let hinted = webs.members(root).find_map(|(temp, offset)| {
            let start = match self.hints[temp] {
                Hint::Vcc if life <= MAX_VCC_LIFE && width <= 2 => Reg::VCC.0,
                Hint::Same(other) => self.registers[other as usize]
                    .checked_sub((offset - web.low) as u16)
                    .filter(|&start| start <= limit - width)?,
                _ => return None,
            };
            Some(start).filter(|&start| !blocked.contains(start))
        });
        let start = hinted.or_else(|| Some(blocked.first_absent()).filter(|&start| start + width <= limit))?;
        for (temp, offset) in webs.members(root) {
            self.take(ranges, bank, temp, start + (offset - web.low) as u16);
        }
        Some(())
    }

    #[inline]
    fn take(&mut self, ranges: &Ranges, bank: Bank, temp: usize, index: u16) {
        self.registers[temp] = index;
        let register = Set::only(index);
        for range in ranges.of(temp) {
            for slot in &mut self.taken[bank as usize][range.start as usize..range.end as usize] {
                *slot = slot.union(register);
            }
            if bank == Bank::Vector || index < Reg::VCC.0 {
                self.used[bank as usize] = self.used[bank as usize].max(index + 1);
            }
        }
    }
}
