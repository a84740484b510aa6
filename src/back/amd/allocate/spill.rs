//! Lowers register pressure: SGPRs go to the lanes of VGPRs, and VGPRs to scratch memory.
//!
//! A spilled group is stored after each definition and reloaded before its uses. The groups chosen
//! are those that free the most slots for each such move, with moves inside loops counting more.
//! Constants and descriptors are made again instead, and don't count as spilled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::ranges::Ranges;
use crate::back::amd::isa::Format;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Bank, Inst, Kind, Membership, Temp};
use crate::back::amd::program::MachineProgram;
use crate::back::amd::scratch;

/// How long a reloaded value is kept for further uses.
const REUSE_DISTANCE: usize = 12;
/// How many times more often a loop's body is taken to run than the code around it.
const LOOP_WEIGHT: u64 = 8;
/// How many pointers may be kept, for what was loaded through them to be loaded again.
const MAX_POINTERS: usize = 3;
const NOT_SPILLED: u32 = u32::MAX;

/// Spills until at most `goal` registers of `bank` are live anywhere, and gives the dwords spilled.
pub fn spill(program: &mut MachineProgram, ranges: &Ranges, bank: Bank, goal: u16) -> u32 {
    let recipes = recipes(program, bank);
    let mut chosen = choose(program, ranges, &recipes, bank, goal);
    let remade: FxHashMap<_, _> =
        chosen.extract_if(.., |first| recipes.contains_key(first)).map(|first| (first, recipes[&first])).collect();
    let (slots, count) = assign_slots(program, ranges, &chosen);
    let mut spiller = Spiller {
        bank,
        slots,
        remade,
        holders: Vec::new(),
        scratch_start: program.counts.scratch.next_multiple_of(4),
        recent: Vec::new(),
    };
    if bank == Bank::Vector {
        program.counts.scratch = spiller.scratch_start + 4 * count;
    } else {
        for _ in 0..count.div_ceil(program.machine.wave_size.into()) {
            spiller.holders.push(program.group(Bank::Vector, 1));
            let holder = program.temps.last_mut().expect("it was just made");
            holder.whole_wave = true;
            holder.stays = true;
        }
    }
    // Helper lanes have vector arguments too, so those are stored only once the helpers run.
    let helpers = program
        .iter()
        .filter(|(_, row)| row.kind != Kind::Removed)
        .position(|(opcode, _)| matches!(opcode, s_wqm_b32 | s_wqm_b64));
    let stored_at = helpers.filter(|_| bank == Bank::Vector).map_or(0, |position| position + 1);
    let mut positions = 0..;
    program.rewrite(|program, ref inst| {
        if positions.next() == Some(stored_at) {
            program.extend(spiller.holders.iter().map(|&holder| Inst::pseudo(Kind::Define, holder, Arg::None)));
            for (argument, _) in program.arguments.clone() {
                spiller.store(program, argument, argument);
                program.temps[argument.index()].stays |= spiller.slot(argument).is_some();
            }
        }
        spiller.rewrite(program, *inst);
    });
    spiller.slots.iter().filter(|&&slot| slot != NOT_SPILLED).count() as u32
}

/// By its first temp, each group that one instruction can make again anywhere.
type Recipes = FxHashMap<usize, Inst>;

/// Finds the constants, and the loads through the first few pointers. Those pointers then stay in registers.
fn recipes(program: &mut MachineProgram, bank: Bank) -> Recipes {
    let mut definitions = vec![0u32; program.temps.len()];
    program.rows.iter().flat_map(|row| row.definitions()).for_each(|temp| definitions[temp.index()] += 1);
    let mut recipes = Recipes::default();
    let mut pointers = Vec::new();
    for position in 0..program.len() {
        let inst = &program.get(position);
        let Arg::Temp(first, length) = inst.results[0] else { continue };
        let group = program.temps[first.index()];
        let is_fixed =
            |arg: Arg| arg.temps().all(|temp| definitions[temp.index()] == 1 && !program.temps[temp.index()].is_phi);
        let is_free = match (inst.kind, inst.sources) {
            _ if first.bank() != bank || group.length != length || group.stays || !is_fixed(inst.results[0]) => false,
            (Kind::Copy, [Arg::Constant(_), ..]) => true,
            (Kind::Real, [pointer @ Arg::Temp(base, 2), Arg::None, ..]) if inst.opcode.format() == Format::Smem => {
                if !pointers.contains(&base)
                    && pointers.len() < MAX_POINTERS
                    && is_fixed(pointer)
                    && !recipes.contains_key(&base.index())
                {
                    pointers.push(base);
                }
                pointers.contains(&base)
            }
            _ => false,
        };
        recipes.extend(is_free.then_some((first.index(), *inst)));
    }
    pointers.into_iter().for_each(|pointer| program.keep_in_registers(pointer));
    recipes
}

fn members(program: &MachineProgram, first: usize) -> std::ops::Range<usize> {
    first..first + usize::from(program.temps[first].length)
}

/// The first temp of each group to spill.
fn choose(program: &MachineProgram, ranges: &Ranges, recipes: &Recipes, bank: Bank, goal: u16) -> Vec<usize> {
    let mut moves = vec![0u64; program.temps.len()];
    let mut depth = 0;
    for inst in &*program.rows {
        depth = depth + u32::from(inst.kind == Kind::LoopHeader) - u32::from(inst.kind == Kind::LoopEnd);
        if !matches!(inst.kind, Kind::Keep | Kind::Define | Kind::Removed) {
            let mut count =
                |temp: Temp| moves[program.temps[temp.index()].first.index()] += LOOP_WEIGHT.pow(depth.min(6));
            inst.definitions().for_each(&mut count);
            inst.for_each_use(program.scattered, count);
        }
    }
    // One instruction makes a whole group again, and nothing is stored.
    for &first in recipes.keys() {
        moves[first] /= 2 * u64::from(program.temps[first].length);
    }
    // Each range as its start, its end and its group.
    let mut life = vec![0u64; program.temps.len()];
    let mut all = Vec::new();
    for (temp, group) in program.temps.iter().enumerate().filter(|(_, group)| group.first.bank() == bank) {
        for range in ranges.of(temp) {
            life[group.first.index()] += u64::from(range.end - range.start);
            all.push((range.start, range.end, group.first.index()));
        }
    }
    all.sort_unstable();

    let mut chosen = Vec::new();
    let mut is_chosen = vec![false; program.temps.len()];
    // The live ranges by their ends, and those that could be spilled by their worth. Both keep what has been chosen.
    let mut ending = BinaryHeap::<Reverse<(u32, usize)>>::new();
    let mut candidates = BinaryHeap::new();
    let mut live = 0;
    let mut live_of_group = vec![0usize; program.temps.len()];
    for (order, &(start, end, group)) in all.iter().enumerate() {
        while let Some(&Reverse((_, ended))) = ending.peek().filter(|&&Reverse((end, _))| end <= start) {
            ending.pop();
            if !is_chosen[ended] {
                live_of_group[ended] -= 1;
                live -= 1;
            }
        }
        if !is_chosen[group] {
            live_of_group[group] += 1;
            live += 1;
            ending.push(Reverse((end, group)));
            if !program.temps[group].stays && end > start + 1 {
                candidates.push((256 * life[group] / moves[group].max(1), order));
            }
        }
        if live > goal.into() {
            let mut best_first = std::iter::from_fn(|| candidates.pop()).map(|(_, order)| all[order]);
            if let Some((.., best)) = best_first.find(|&(_, end, group)| !is_chosen[group] && end > start + 1) {
                live -= live_of_group[best];
                is_chosen[best] = true;
                chosen.push(best);
            }
        }
    }
    chosen
}

/// The slot of each temp, and the number of slots. Temps whose lives are apart share one.
fn assign_slots(program: &MachineProgram, ranges: &Ranges, chosen: &[usize]) -> (Vec<u32>, u32) {
    let hull = |temp| {
        Some((ranges.of(temp).map(|range| range.start).min()?, ranges.of(temp).map(|range| range.end).max()?, temp))
    };
    let mut lives: Vec<_> = chosen.iter().flat_map(|&first| members(program, first)).filter_map(hull).collect();
    lives.sort_unstable();
    let mut slots = vec![NOT_SPILLED; program.temps.len()];
    let mut busy: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
    for (start, end, temp) in lives {
        let is_one_free = busy.peek().is_some_and(|&Reverse((end, _))| end <= start);
        slots[temp] = if is_one_free { busy.pop().expect("it was seen").0.1 } else { busy.len() as u32 };
        busy.push(Reverse((end, slots[temp])));
    }
    (slots, busy.len() as u32)
}

/// A short-lived copy of a spilled group.
struct StandIn {
    original: Temp,
    first: Temp,
    /// A bit for each dword that it holds.
    loaded: u16,
    made_at: usize,
}

struct Spiller {
    bank: Bank,
    slots: Vec<u32>,
    remade: Recipes,
    /// The VGPRs whose lanes are the slots of SGPRs.
    holders: Vec<Arg>,
    scratch_start: u32,
    recent: Vec<StandIn>,
}

impl Spiller {
    fn slot(&self, temp: Temp) -> Option<u32> {
        self.slots.get(temp.index()).copied().filter(|&slot| slot != NOT_SPILLED)
    }

    fn rewrite(&mut self, program: &mut MachineProgram, mut inst: Inst) {
        if matches!(inst.kind, Kind::Keep | Kind::Define)
            && inst.definitions().chain(inst.sources[0].temps()).any(|temp| self.slot(temp).is_some())
        {
            return;
        }
        if matches!(inst.results[0], Arg::Temp(first, _) if self.remade.contains_key(&first.index())) {
            return;
        }
        let position = program.len();
        self.recent.retain(|stand_in| position - stand_in.made_at <= REUSE_DISTANCE);
        for source in &mut inst.sources {
            if let Arg::Scattered(start, length) = *source {
                for index in start as usize..start as usize + usize::from(length) {
                    program.scattered[index] = self.reload(program, program.scattered[index]);
                }
            } else if let Arg::Temp(_, length) = *source {
                let reloaded: smallvec::SmallVec<[Temp; 8]> =
                    source.temps().map(|temp| self.reload(program, temp)).collect();
                *source = Arg::Temp(reloaded[0], length);
            }
        }
        let originals = inst.results;
        for result in &mut inst.results {
            if let Arg::Temp(first, length) = *result
                && self.slot(first).is_some()
            {
                let renamed: smallvec::SmallVec<[Temp; 8]> =
                    result.temps().map(|temp| self.stand_in(program, temp).0).collect();
                *result = Arg::Temp(renamed[0], length);
            }
        }
        program.push(inst);
        for (original, renamed) in originals.iter().flat_map(|original| original.temps()).zip(inst.definitions()) {
            self.store(program, original, renamed);
        }
        // Past a label or a change of exec, a stand-in may not hold what the lanes need.
        if !matches!(inst.kind, Kind::Real | Kind::Copy) || inst.writes_exec() {
            self.recent.clear();
        }
    }

    /// The temp that stands for a spilled one here, and whether it held the value before this call.
    fn stand_in(&mut self, program: &mut MachineProgram, temp: Temp) -> (Temp, bool) {
        let group = program.temps[temp.index()];
        let index = self.recent.iter().position(|stand_in| stand_in.original == group.first).unwrap_or_else(|| {
            let Arg::Temp(first, _) = program.group(self.bank, group.length) else { unreachable!("a group is temps") };
            program.keep_in_registers(first);
            self.recent.push(StandIn { original: group.first, first, loaded: 0, made_at: program.len() });
            self.recent.len() - 1
        });
        let stand_in = &mut self.recent[index];
        let offset = (temp.index() - group.first.index()) as u8;
        let was_loaded = stand_in.loaded >> offset & 1 != 0;
        stand_in.loaded |= 1 << offset;
        (stand_in.first.plus(offset), was_loaded)
    }

    fn reload(&mut self, program: &mut MachineProgram, temp: Temp) -> Temp {
        if let Some(&recipe) = self.remade.get(&program.temps[temp.index()].first.index()) {
            let (stand_in, is_loaded) = self.stand_in(program, temp);
            if !is_loaded {
                let Membership { first, length, .. } = program.temps[stand_in.index()];
                program.push(Inst { results: [Arg::Temp(first, length), Arg::None], ..recipe });
                self.recent.iter_mut().filter(|other| other.first == first).for_each(|whole| whole.loaded = u16::MAX);
            }
            return stand_in;
        }
        let Some(slot) = self.slot(temp) else { return temp };
        let (stand_in, is_loaded) = self.stand_in(program, temp);
        if !is_loaded {
            let ([holder, place], offset) = self.locate(program, slot);
            let opcode = if self.bank == Bank::Scalar { v_readlane_b32 } else { scratch_load_dword };
            program.push(Inst { immediate: offset, ..Inst::new(opcode, Arg::Temp(stand_in, 1), &[holder, place]) });
        }
        stand_in
    }

    fn store(&self, program: &mut MachineProgram, original: Temp, from: Temp) {
        let Some(slot) = self.slot(original) else { return };
        let ([holder, place], offset) = self.locate(program, slot);
        let from = Arg::Temp(from, 1);
        program.push(match self.bank {
            Bank::Scalar => Inst::new(v_writelane_b32, holder, &[from, place, holder]),
            Bank::Vector => {
                Inst { immediate: offset, ..Inst::new(scratch_store_dword, Arg::None, &[Arg::None, from, place]) }
            }
        });
    }

    /// A slot as a VGPR and a lane, or as the two address operands and the offset of a scratch instruction.
    fn locate(&self, program: &mut MachineProgram, slot: u32) -> ([Arg; 2], i32) {
        let lanes = u32::from(program.machine.wave_size);
        if self.bank == Bank::Scalar {
            return ([self.holders[(slot / lanes) as usize], Arg::Constant(slot % lanes)], 0);
        }
        let offset = (self.scratch_start + 4 * slot) as i32;
        if offset as u32 <= scratch::max_offset(program.machine.generation) {
            return ([Arg::None; 2], offset);
        }
        let address = program.group(Bank::Scalar, 1);
        program.push(Inst::copy(address, Arg::Constant(scratch::scalar_address(program.machine, offset as u32))));
        ([Arg::None, address], 0)
    }
}
