//! The optimizer on machine IR: folds the instruction that makes an operand into the one that uses it.
//!
//! Every combine is exact, so the code computes just what the final IR says. Each has a name, which
//! `--disable` and the `rules` table know. What a combine leaves unused goes with the dead code.

mod fuse;
mod operands;

use bevy_ecs::component::Component;

use super::dead::Uses;
use super::isa::{Format, Generation, Opcode, Traits};
use super::legalize::copies_needed;
use super::mir::{Arg, Inst, Kind, Program};

/// A temp that has no definition, or several.
const NOWHERE: u32 = u32::MAX;
const SEVERAL: u32 = u32::MAX - 1;

/// What a combine sees of the instruction that makes an operand.
#[derive(Clone, Copy)]
struct Producer<'a> {
    inst: &'a Inst,
    /// The operand of the user that it makes.
    operand: usize,
    is_single_use: bool,
    /// Whether the same lanes are active there and at the user.
    has_same_exec: bool,
    generation: Generation,
}

/// Gives the instruction that does the work of a user and of one of its producers.
type Apply = fn(&Inst, Producer) -> Option<Inst>;

/// The combines that are not in `fuse::FUSIONS`, in the order that they are tried.
const OTHERS: &[(&str, Apply)] = &[
    ("amd_clamp", operands::clamp),
    ("amd_med3", fuse::median),
    ("amd_carry_in", fuse::carry_in),
    ("amd_scalar_shift_add", fuse::scalar_shift_add),
    ("amd_convert_byte", operands::convert_byte),
    ("amd_mixed_precision", operands::mixed_precision),
    ("amd_high_half", operands::high_half),
    ("amd_sdwa", operands::sdwa),
    ("amd_dpp", operands::dpp),
];

/// The name of each combine. Several rows of a table may share one.
pub fn combine_names() -> impl Iterator<Item = &'static str> {
    fuse::FUSIONS.iter().map(|fusion| fusion.name).chain(OTHERS.iter().map(|&(name, _)| name))
}

#[derive(Default, Component)]
pub struct Combiner {
    /// A bit for each of `combine_names`.
    disabled: u128,
    /// By temp, the position of its one definition.
    definitions: Vec<u32>,
    /// The index of each combine that has fired, once for each time.
    fired: Vec<u8>,
}

impl Combiner {
    pub fn new(disabled: &[String]) -> Self {
        let bits = combine_names().enumerate().filter(|(_, name)| disabled.iter().any(|other| other == name));
        Combiner { disabled: bits.map(|(index, _)| 1 << index).sum(), ..Combiner::default() }
    }

    /// Each combine that fired in the last run, as the index of the first with its name, and how often.
    pub fn firings(&mut self) -> impl Iterator<Item = (usize, u32)> {
        for index in &mut self.fired {
            let name = fuse::FUSIONS.get(usize::from(*index)).map(|fusion| fusion.name);
            *index =
                fuse::FUSIONS.iter().position(|fusion| Some(fusion.name) == name).map_or(*index, |first| first as u8);
        }
        self.fired.sort_unstable();
        self.fired.chunk_by(|a, b| a == b).map(|same| (same[0].into(), same.len() as u32))
    }

    pub fn run(&mut self, program: &mut Program, uses: &Uses) {
        self.fired.clear();
        self.definitions.clear();
        self.definitions.resize(program.temps.len(), NOWHERE);
        let generation = program.machine.generation;
        let mut same_exec_since = 0;
        for position in 0..program.instructions.len() {
            let (earlier, rest) = program.instructions.split_at_mut(position);
            let (inst, later) = rest.split_first_mut().expect("the position is in range");
            if inst.kind == Kind::Removed {
                continue;
            }
            let feeds_scc = inst.writes_scc() && later.first().is_some_and(|next| next.opcode.is(Traits::READS_SCC));
            let is_arithmetic =
                matches!(inst.opcode.format(), Format::Valu | Format::Vop3p | Format::Sop1 | Format::Sop2);
            let mut operand =
                if inst.kind == Kind::Real && is_arithmetic && !feeds_scc && !inst.has_effect() { 0 } else { 3 };
            while operand < 3 {
                let Arg::Temp(temp, _) = inst.sources[operand] else {
                    operand += 1;
                    continue;
                };
                let made_at = self.definitions[temp.index()] as usize;
                // An operand of the producer that is written twice may hold something else by now.
                let is_stable = |source: &Arg| {
                    source
                        .temps()
                        .all(|temp| self.definitions[temp.index()] != SEVERAL || program.temps[temp.index()].is_phi)
                };
                let producer = earlier.get(made_at).filter(|made| {
                    made.kind == Kind::Real
                        && made.results[0] == inst.sources[operand]
                        && made.sources.iter().all(is_stable)
                });
                let producer = producer.map(|made| Producer {
                    inst: made,
                    operand,
                    is_single_use: uses.of(temp) == 1,
                    has_same_exec: made_at >= same_exec_since,
                    generation,
                });
                match producer.and_then(|producer| self.combine(inst, producer)) {
                    Some((index, combined)) => {
                        *inst = Inst {
                            results: [inst.results[0], combined.results[1]],
                            location: inst.location,
                            ..combined
                        };
                        self.fired.push(index as u8);
                        operand = 0;
                    }
                    None => operand += 1,
                }
            }
            if inst.writes_exec() || !matches!(inst.kind, Kind::Real | Kind::Copy) {
                same_exec_since = position;
            }
            for temp in inst.definitions() {
                let is_first = self.definitions[temp.index()] == NOWHERE && !program.temps[temp.index()].stays;
                // The second step of an interpolation is the only one that anything reads.
                let is_final = inst.opcode == Opcode::v_interp_p2_f32;
                self.definitions[temp.index()] = if is_first || is_final { position as u32 } else { SEVERAL };
            }
        }
    }

    #[inline]
    fn combine(&self, user: &Inst, producer: Producer) -> Option<(usize, Inst)> {
        let generation = producer.generation;
        let accept = |index: usize, combined: Inst| {
            // A combine saves one instruction, so it may not cost another.
            let is_cheap = copies_needed(&combined, generation)
                <= copies_needed(user, generation) + copies_needed(producer.inst, generation);
            (self.disabled >> index & 1 == 0 && combined.opcode.exists_on(generation) && is_cheap)
                .then_some((index, combined))
        };
        if producer.is_single_use {
            let fusions = fuse::FUSIONS
                .iter()
                .enumerate()
                .filter(|(_, fusion)| (fusion.outer, fusion.inner) == (user.opcode, producer.inst.opcode));
            if let Some(found) =
                fusions.into_iter().find_map(|(index, fusion)| accept(index, fusion.apply(user, producer)?))
            {
                return Some(found);
            }
        }
        (fuse::FUSIONS.len()..).zip(OTHERS).find_map(|(index, (_, apply))| accept(index, apply(user, producer)?))
    }
}
