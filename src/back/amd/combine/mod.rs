//! The optimizer on machine IR: folds the instruction that makes an operand into the one that uses it.
//!
//! One forward pass labels each temp with its definition and combines. A backward pass then drops what is left
//! unused, and takes back the combines that did not pay. Every combine is exact, so the code computes just what
//! the final IR says.

mod compare;
mod exec;
mod float;
mod fuse;
mod lanes;
mod lds;
mod names;
mod packed;
mod parts;
mod repeats;
mod scc;

use std::sync::LazyLock;

use bevy_ecs::component::Component;
use bevy_ecs::system::Local;

pub use names::{COMBINE_NAMES, Combine, Combines};

use super::dead::TempUses;
use super::isa::{Format, Generation, Opcode, Reg, Traits, Type};
use super::legalize::{copies_needed, is_available};
use super::mir::{Arg, Bank, Inst, Kind, Membership, Notes, Row, Temp};
use super::program::MachineProgram;
use crate::ir::{Denormals, Shader};
use crate::support::Functions;
use Combine::*;
use Opcode::*;

/// The label of a temp that has no definition, or several. Otherwise it is the position of the definition.
const NOWHERE: u32 = u32::MAX;
const SEVERAL: u32 = u32::MAX - 1;

/// What is known at one instruction about those before it.
#[derive(Clone, Copy)]
struct View<'a> {
    opcodes: &'a [Opcode],
    rows: &'a [Row],
    labels: &'a [u32],
    temps: &'a [Membership],
    uses: &'a TempUses,
    same_exec_since: usize,
    generation: Generation,
    denormals: Denormals,
}

/// The instruction that makes an operand.
#[derive(Clone, Copy)]
struct Producer<'a> {
    inst: Inst,
    position: usize,
    /// The operand of the user that it makes.
    operand: usize,
    is_single_use: bool,
    /// Whether the same lanes are active there and at the user.
    has_same_exec: bool,
    view: &'a View<'a>,
}

impl View<'_> {
    fn earlier(&self, position: usize) -> Inst {
        self.rows[position].with_opcode(self.opcodes[position])
    }

    /// Whether an operand holds the same wherever it can be read.
    #[inline]
    fn is_stable(&self, source: Arg) -> bool {
        let is_stable = |temp: Temp| self.labels[temp.index()] != SEVERAL || self.temps[temp.index()].is_phi;
        match source {
            Arg::Fixed(_) | Arg::Shared(_) => false,
            Arg::Temp(temp, 1) => is_stable(temp),
            Arg::Temp(..) => source.temps().all(is_stable),
            _ => true,
        }
    }

    /// The producer of an operand, if its work could as well be done at the user.
    #[inline]
    fn producer(&self, user: &Inst, operand: usize) -> Option<Producer<'_>> {
        let Arg::Temp(temp, _) = user.sources[operand] else { return None };
        let position = self.labels[temp.index()] as usize;
        let row = self.rows.get(position)?;
        let opcode = self.opcodes[position];
        let is_whole = row.results[0] == user.sources[operand] && row.kept_as(opcode).is_none();
        (is_whole && row.sources.iter().all(|&source| self.is_stable(source))).then(|| Producer {
            inst: row.with_opcode(opcode),
            position,
            operand,
            is_single_use: self.uses.of(temp) == 1,
            has_same_exec: position >= self.same_exec_since,
            view: self,
        })
    }
}

/// Gives the instruction that does the work of a user and of one of its producers. A result that nothing reads is `NULL`.
type Apply = fn(&Inst, &Producer) -> Option<Inst>;

/// Which instruction of the two a combine is looked up by.
enum Key {
    User(&'static [Opcode]),
    Producer(&'static [Opcode]),
}

/// The opcodes that can take a byte or a word out of a dword.
const EXTRACTS: &[Opcode] = &[v_and_b32, s_and_b32, v_lshrrev_b32, s_lshr_b32, v_ashrrev_i32, v_bfe_u32, v_bfe_i32];
const FLOAT_SUMS: &[Opcode] = &[v_add_f32, v_sub_f32, v_add_f16, v_sub_f16, v_add_f64];
const FLOAT_PRODUCTS: &[Opcode] = &[v_mul_f16, v_mul_f32, v_mul_f64];
const EXTREMES: &[Opcode] = &[v_min_f32, v_max_f32, v_min_f16, v_max_f16, v_min_i32, v_max_i32, v_min_u32, v_max_u32];
const MASK_LOGIC: &[Opcode] = &[
    s_and_b32,
    s_and_b64,
    s_or_b32,
    s_or_b64,
    s_andn2_b32,
    s_andn2_b64,
    s_orn2_b32,
    s_orn2_b64,
    s_nand_b32,
    s_nand_b64,
    s_nor_b32,
    s_nor_b64,
];

/// The combines that take more than a row of `fuse::FUSIONS`. They are tried after those, in this order.
const COMBINES: &[(Combine, Key, Apply)] = &[
    (amd_copy, Key::Producer(&[s_nop]), lanes::copy),
    (amd_clamp, Key::User(FLOAT_SUMS), float::clamp),
    (amd_omod, Key::User(&[v_mul_f32, v_mul_f16]), float::output_scale),
    (amd_canonicalize, Key::User(FLOAT_PRODUCTS), float::canonicalize),
    (amd_mad, Key::Producer(&[v_mul_f16, v_mul_f32, v_mul_legacy_f32]), float::mad),
    (amd_med3, Key::User(EXTREMES), fuse::median),
    (amd_min3, Key::User(&[v_min_f32, v_min_f16]), fuse::negated_extreme),
    (amd_max3, Key::User(&[v_max_f32, v_max_f16]), fuse::negated_extreme),
    (amd_carry_in, Key::Producer(&[v_cndmask_b32, v_bcnt_u32_b32]), fuse::carry_in),
    (amd_scalar_shift_add, Key::User(&[s_add_u32]), fuse::scalar_shift_add),
    (amd_scalar_pack, Key::User(&[s_pack_ll_b32_b16, s_pack_lh_b32_b16, s_pack_hl_b32_b16]), parts::scalar_pack),
    (amd_mad16, Key::User(&[v_mad_u32_u24, v_add_nc_u32]), parts::mad16),
    (amd_convert_byte, Key::User(&[v_cvt_f32_u32, v_cvt_f32_i32]), parts::convert_byte),
    (amd_mixed_precision, Key::Producer(&[v_cvt_f32_f16]), float::mixed_precision),
    (amd_mixed_result, Key::User(&[v_cvt_f16_f32]), float::mixed_result),
    (amd_permute, Key::User(&[v_perm_b32]), parts::permute),
    (amd_insert, Key::User(&[v_perm_b32]), parts::insert_half),
    (amd_high_half, Key::Producer(EXTRACTS), parts::high_half),
    (amd_sdwa, Key::Producer(EXTRACTS), parts::sdwa),
    (amd_insert, Key::User(&[v_and_b32, v_lshlrev_b32]), parts::insert_field),
    (amd_dpp, Key::Producer(&[v_mov_b32]), lanes::dpp),
    (amd_compare_merge, Key::User(MASK_LOGIC), compare::merge),
    (amd_bit_test, Key::User(&[v_cmp_ne_u32]), compare::bit_test),
];

/// By opcode, a bit for each fusion and each of `COMBINES` that it can be the user in, and the producer in.
static CANDIDATES: LazyLock<Vec<[u128; 2]>> = LazyLock::new(|| {
    let mut candidates = vec![[0; 2]; Opcode::ALL.len()];
    let mut anywhere = [0; 2];
    for (index, fusion) in fuse::FUSIONS.iter().enumerate() {
        candidates[fusion.outer as usize][0] |= 1 << index;
        candidates[fusion.inner as usize][1] |= 1 << index;
    }
    for (index, (_, key, _)) in (fuse::FUSIONS.len()..).zip(COMBINES) {
        let (side, opcodes) = match key {
            Key::User(opcodes) => (0, opcodes),
            Key::Producer(opcodes) => (1, opcodes),
        };
        opcodes.iter().for_each(|&opcode| candidates[opcode as usize][side] |= 1 << index);
        anywhere[1 - side] |= 1 << index;
    }
    candidates.iter().map(|own| [own[0] | anywhere[0], own[1] | anywhere[1]]).collect()
});

/// The uses must be up to date, and are left so.
pub fn combine(
    functions: Functions<(&Shader, MachineProgram, &mut TempUses, &mut TempLabels)>,
    mut combiner: Local<Combiner>,
) {
    for (shader, mut program, uses, labels) in functions {
        let program = &mut program;
        combiner.run(program, uses, labels, shader.denormals);
    }
}

/// The column of each temp's label: the position of its definition, `NOWHERE` or `SEVERAL`.
#[derive(Default, Component)]
pub struct TempLabels(Vec<u32>);

#[derive(Default)]
pub struct Combiner {
    /// Each sum that took in a product with other uses: its position, what it was, and the product.
    shared_products: Vec<(usize, Inst, Temp)>,
    halves: packed::Halves,
}

impl Combiner {
    fn run(
        &mut self,
        program: &mut MachineProgram,
        uses: &mut TempUses,
        labels: &mut TempLabels,
        denormals: Denormals,
    ) {
        if exec::drop_needless_restores(program) {
            uses.remove_dead_code(program);
        }
        let before = program.combines.total();
        self.combine_forwards(program, uses, &mut labels.0, denormals);
        // Older generations get temps for unread results, whether or not anything fires.
        if program.combines.total() > before || !program.machine.generation.limits().wave32 {
            uses.remove_dead_code(program);
        }
        let mut has_changed = false;
        for (position, sum, product) in self.shared_products.drain(..) {
            if program.rows[position].kind == Kind::Real && uses.of(product) > 0 && program.combines.fire(amd_undo_mad)
            {
                program.set(position, sum);
                has_changed = true;
            }
        }
        has_changed |= repeats::share(program, uses);
        if lds::pair_accesses(program) || has_changed {
            uses.remove_dead_code(program);
        }
    }

    fn combine_forwards(
        &mut self,
        program: &mut MachineProgram,
        uses: &TempUses,
        labels: &mut Vec<u32>,
        denormals: Denormals,
    ) {
        labels.clear();
        labels.resize(program.temps.len(), NOWHERE);
        self.halves.clear();
        let generation = program.machine.generation;
        // The temp that exec was last set from, while both still hold that.
        let mut exec_copy = Arg::None;
        let mut same_exec_since = 0;
        for position in 0..program.len() {
            let kind = program.rows[position].kind;
            if kind == Kind::Removed {
                continue;
            }
            if kind == Kind::Real && is_arithmetic_or_compare(program.opcodes[position]) {
                let (opcodes, [opcode, later_opcodes @ ..]) = program.opcodes.split_at_mut(position) else {
                    unreachable!("it is there")
                };
                let (rows, [row, later_rows @ ..]) = program.rows.split_at_mut(position) else {
                    unreachable!("it is there")
                };
                let view =
                    View { opcodes, rows, labels, temps: program.temps, uses, same_exec_since, generation, denormals };
                let mut later = scc::Later { opcodes: later_opcodes, rows: later_rows };
                let mut inst = row.with_opcode(*opcode);
                let change = self.combine_one(&mut inst, &view, &mut later, exec_copy, program.combines);
                *opcode = inst.opcode;
                *row = inst.with_opcode(());
                if let Some((earlier, changed)) = change {
                    program.set(earlier, changed);
                }
            }

            let opcode = program.opcodes[position];
            let inst = &program.rows[position];
            if inst.writes_exec_as(opcode) || matches!(inst.kind, Kind::Label | Kind::LoopHeader) {
                same_exec_since = position;
                exec_copy =
                    if inst.kind == Kind::Copy && inst.results[0] == Arg::EXEC { inst.sources[0] } else { Arg::None };
                self.halves.clear();
            } else if exec_copy != Arg::None && inst.results[0] == exec_copy {
                exec_copy = Arg::None;
            }
            let temps = &program.temps[..];
            inst.for_each_definition(|temp| {
                let is_only = !uses.is_rewritten(temp) && !temps[temp.index()].stays;
                // The second step of an interpolation is the only one that anything reads.
                let is_final = opcode == v_interp_p2_f32;
                let is_value = matches!(inst.kind, Kind::Real | Kind::Copy) && !temps[temp.index()].is_phi;
                labels[temp.index()] = if (is_only || is_final) && is_value { position as u32 } else { SEVERAL };
            });
            if !generation.limits().wave32 {
                give_results_a_place(program, position);
            }
        }
    }

    /// Combines an instruction with those before it. Gives the position of one of those, and what it must become.
    #[inline]
    fn combine_one(
        &mut self,
        inst: &mut Inst,
        view: &View,
        later: &mut scc::Later,
        exec_copy: Arg,
        combines: &mut Combines,
    ) -> Option<(usize, Inst)> {
        let position = view.rows.len();
        let feeds_scc = inst.writes_scc() && later.readers().next().is_some();
        if inst.opcode.format().is_scalar_alu()
            && (feeds_scc || inst.writes_exec() || inst.sources.contains(&Arg::EXEC))
        {
            scc::reuse(inst, later, view, combines);
            return exec::simplify(inst, feeds_scc, exec_copy, view, combines);
        }
        if !is_arithmetic(inst) || inst.has_effect() {
            return None;
        }
        while let Some(Found { combine, combined, shared_result }) = find_combine(inst, view, combines) {
            // What a later combine leaves unused is gone by the time that the sum would come back.
            self.shared_products.pop_if(|&mut (at, ..)| at == position);
            if let (amd_mad, Arg::Temp(product, _)) = (combine, shared_result) {
                self.shared_products.push((position, *inst, product));
            }
            let notes = combined.notes | inst.notes & Notes::NARROW;
            *inst =
                Inst { results: [inst.results[0], combined.results[1]], location: inst.location, notes, ..combined };
            if inst.kind != Kind::Real {
                break;
            }
        }
        float::half_literals(inst, view.generation, combines);
        self.halves.pair(inst, position, view, combines)
    }
}

fn is_arithmetic(inst: &Inst) -> bool {
    matches!(inst.opcode.format(), Format::Valu | Format::Vop3p | Format::Sop1 | Format::Sop2)
}

fn is_arithmetic_or_compare(opcode: Opcode) -> bool {
    let format = opcode.format();
    matches!(format, Format::Valu | Format::Vop3p) || format.is_scalar_alu()
}

/// A combine that applies.
struct Found {
    combine: Combine,
    combined: Inst,
    /// The producer's result, if it has other uses.
    shared_result: Arg,
}

#[inline]
fn find_combine(user: &Inst, view: &View, combines: &mut Combines) -> Option<Found> {
    let generation = view.generation;
    let candidates = &*CANDIDATES;
    let as_user = candidates[user.opcode as usize][0];
    for (operand, source) in user.sources[..user.opcode.sources().len()].iter().enumerate() {
        let Arg::Temp(temp, _) = source else { continue };
        let Some(&made_by) = view.opcodes.get(view.labels[temp.index()] as usize) else { continue };
        let mut left = as_user & candidates[made_by as usize][1];
        if left == 0 {
            continue;
        }
        let Some(producer) = &view.producer(user, operand) else { continue };
        while left != 0 {
            let index = left.trailing_zeros() as usize;
            left &= left - 1;
            crate::support::work::spend(1);
            let (combine, combined) = match fuse::FUSIONS.get(index) {
                Some(fusion) => (fusion.combine, fusion.apply(user, producer)),
                None => {
                    let (combine, _, apply) = &COMBINES[index - fuse::FUSIONS.len()];
                    (*combine, apply(user, producer))
                }
            };
            // A combine saves at most one instruction, so it may not cost another.
            let is_cheap = |combined: &Inst| {
                let saved = if producer.is_single_use { copies_needed(&producer.inst, generation) } else { 0 };
                copies_needed(combined, generation) <= copies_needed(user, generation) + saved
            };
            if let Some(combined) =
                combined.filter(|combined| is_available(combined.opcode, generation) && is_cheap(combined))
                && combines.fire(combine)
            {
                let shared_result = if producer.is_single_use { Arg::None } else { producer.inst.results[0] };
                return Some(Found { combine, combined, shared_result });
            }
        }
    }
    None
}

/// Older generations have no register that discards a result.
fn give_results_a_place(program: &mut MachineProgram, position: usize) {
    let opcode = program.opcodes[position];
    let results = program.rows[position].results;
    for (index, &ty) in
        opcode.results().iter().enumerate().filter(|&(index, _)| results[index] == Arg::Fixed(Reg::NULL))
    {
        let dwords = if ty == Type::Mask { program.machine.mask_dwords() } else { ty.dwords() };
        program.rows[position].results[index] = program.group(Bank::Scalar, dwords);
    }
}

/// Whether an opcode is one that has no longer form, or that overwrites an operand.
fn is_rigid(opcode: Opcode) -> bool {
    opcode.is(Traits::TIED | Traits::SCALAR_RESULT | Traits::SHORT_ONLY)
}
