//! Decides which values the scalar unit computes.

use super::Source;
use super::scalar_float::scalar_float_opcode;
use crate::analysis::Dependents;
use crate::back::amd::isa::{Generation, Opcode};
use crate::ir::{Access, Code, Flags, Op, Properties, Space, Value};

/// The uniform dwords that may be live at once. SGPRs spill to the lanes of VGPRs, which hold a few times as many; VGPRs
/// spill to memory, which has no such end.
const MAX_UNIFORM: usize = 2048;

/// A value is in VGPRs if it is divergent, or needs an op that only the vector unit has, or comes
/// from such a value. A boolean that is none of these is a mask of all zeros or all ones.
#[derive(Default)]
pub struct Banks {
    vector: Vec<bool>,
    dependents: Dependents,
}

impl Banks {
    #[inline]
    pub fn is_vector(&self, value: Value) -> bool {
        self.vector[value.index()]
    }

    pub fn compute(&mut self, source: Source, generation: Generation) {
        let Source { function, liveness, .. } = source;
        self.vector.clear();
        self.vector.resize(function.len(), false);
        let live = || function.values().filter(|&value| liveness.is_live(value));
        if function.len() > 2 * MAX_UNIFORM {
            self.move_excess(source);
        }
        for value in live() {
            self.vector[value.index()] |= self.needs_vector(source, value, generation);
        }
        let is_stale = |this: &Self, value| !this.is_vector(value) && this.needs_vector(source, value, generation);
        if !function.loop_phis().any(|phi| liveness.is_live(phi) && is_stale(self, phi)) {
            return;
        }
        self.dependents.reset(function);
        for value in live().filter(|value| !self.vector[value.index()]) {
            self.dependents.add(value, function.operands(value));
        }
        self.dependents.stale.extend(function.loop_phis().filter(|&phi| liveness.is_live(phi)));
        while let Some(value) = self.dependents.stale.pop() {
            if is_stale(self, value) {
                self.vector[value.index()] = true;
                self.dependents.changed(value);
            }
        }
    }

    /// Puts a uniform value in VGPRs if too many others are live where it is made.
    fn move_excess(&mut self, Source { function, liveness, divergence, .. }: Source) {
        let live = || function.values().filter(|&value| liveness.is_live(value));
        let mut last_uses = vec![Value(0); function.len()];
        for user in live() {
            for &operand in function.operands(user) {
                let place = if operand >= user { function.closing(liveness.parent(user)) } else { user };
                last_uses[operand.index()] = last_uses[operand.index()].max(place);
            }
        }
        let mut held = 0;
        let mut freed = vec![0; function.len()];
        for value in function.values() {
            held -= freed[value.index()];
            let op = function.op(value);
            let ty = function.ty(value);
            let can_move = match op {
                Op::Load => function.fields::<Access>(value).space != Space::Push,
                Op::F2u | Op::F2i => false,
                _ => op == Op::Phi || op.is(Properties::ARITHMETIC),
            };
            if !can_move || ty.bits == 1 || last_uses[value.index()] <= value || divergence.is_divergent(value) {
                continue;
            }
            self.vector[value.index()] = held >= MAX_UNIFORM;
            if held < MAX_UNIFORM {
                let dwords = ty.bytes().div_ceil(4) as usize;
                held += dwords;
                freed[last_uses[value.index()].index()] += dwords;
            }
        }
    }

    #[inline(always)]
    fn needs_vector(&self, source: Source, value: Value, generation: Generation) -> bool {
        let function = source.function;
        let compares_pairs = || Opcode::s_cmp_eq_u64.exists_on(generation);
        let inherits = || function.operands(value).iter().any(|&operand| self.is_vector(operand));
        let is_divergent = source.divergence.is_divergent(value);
        match function.op(value) {
            // Here a descriptor in VGPRs means that its uses loop over the indices.
            Op::Descriptor => is_divergent && function.flags(value).contains(Flags::NON_UNIFORM),
            _ if is_divergent => true,
            Op::Load => !is_scalar_load(function.fields(value), function.ty(value).bits),
            Op::Image | Op::Intersect => true,
            // Integers feed addresses and loop counters, which are worth a move to the scalar unit.
            Op::F2u | Op::F2i => false,
            Op::Ballot | Op::ReadFirst | Op::ReadLane | Op::Reduce | Op::BufferSize | Op::Address | Op::Ring => false,
            Op::Ieq | Op::Ine if !compares_pairs() && function.ty(function.operand(value, 0)).bits == 64 => true,
            op if op.is(Properties::ARITHMETIC) => !has_scalar_form(function, value, generation) || inherits(),
            _ => inherits(),
        }
    }
}

/// The scalar cache does not see the shader's own stores.
fn is_scalar_load(access: Access, bits: u8) -> bool {
    let is_constant = access.read_only || matches!(access.space, Space::Push | Space::Uniform | Space::Constant);
    is_constant && !access.coherent && bits == 32 && !matches!(access.space, Space::Private | Space::Shared)
}

fn has_scalar_form(function: &Code, value: Value, generation: Generation) -> bool {
    use Op::*;
    let operands = function.operands(value);
    match function.op(value) {
        Imin | Imax | Umin | Umax | Ilt | Ige | Ult | Uge => function.ty(operands[0]).bits == 32,
        Ubfe | Ibfe => operands[1..].iter().all(|&count| function.op(count) == Const),
        Fneg | Fabs => true,
        Umul24 | Sdot4 | Udot4 | BitSelect => false,
        op if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) => {
            scalar_float_opcode(function, value, generation).is_some()
        }
        _ => true,
    }
}
