//! What glslang writes invalidly from HLSL: repaired where it has one plain meaning, and else refused.
//!
//! The writer repairs one more: a texel offset that is constant only after inlining. What is neither repaired nor
//! refused here reaches the output, which is validated.

use spirv::{Capability, GlslStd450Op as Glsl, ImageOperands, Op as Spv};

use super::item::{InstructionSet, Item};
use super::module::Module;
use super::translator::{MAX_WORK, Translator};
use super::types::{Kind, Number, TypeRef};
use super::{arithmetic, glsl};
use crate::ir::{Access, Op, Part, Properties, Space, Template, Value, Values};
use crate::support::error::Result;
use crate::support::error::require;
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::Row;
use crate::support::spirv::put;
use crate::support::spirv::{HEADER_WORDS, instructions};

impl Translator<'_> {
    fn is_float(&self, id: u32) -> bool {
        self.type_of(id).is_ok_and(|ty| self.types[ty].number == Number::Float)
    }

    /// Whether a call into GLSL.std.450 is HLSL's `ldexp`, whose exponent is a float, or its `mad` of integers.
    pub fn is_hlsl_function(&self, function: u32, operands: &[u32]) -> bool {
        match *operands {
            [_, exponent] => function == Glsl::Ldexp as u32 && self.is_float(exponent),
            [_, _, _] => function == Glsl::Fma as u32 && !operands.iter().any(|&id| self.is_float(id)),
            _ => false,
        }
    }

    pub fn hlsl_function(&mut self, function: u32, operands: &[u32]) -> Result<Value> {
        if function == Glsl::Ldexp as u32 {
            let [x, exponent] = self.operands(operands)?;
            let scale = self.e.op(Op::Fexp2, &[exponent]);
            return Ok(self.e.fmul(x, scale));
        }
        let [a, b, addend] = self.operands(operands)?;
        let product = self.e.op(Op::Imul, &[a, b]);
        Ok(self.e.iadd(product, addend))
    }

    /// The type that an atomic operation works on, if its bits do not depend on signedness. Those of a
    /// `RWByteAddressBuffer` come with the type of whatever they are given.
    pub fn type_of_atomic(&self, op: Spv, w: &[u32]) -> Option<TypeRef> {
        let is_atomic = (Spv::AtomicExchange..=Spv::AtomicXor).contains(&op);
        if !is_atomic || (Spv::AtomicSMin..=Spv::AtomicUMax).contains(&op) {
            return None;
        }
        self.pointee(self.type_of(w[3]).ok()?).ok()
    }

    /// Whether the value `id` is an integer that differs from the type `wanted` in its signedness alone.
    pub fn has_other_signedness(&self, id: u32, wanted: TypeRef) -> bool {
        let Ok(own) = self.type_of(id).map(|ty| &self.types[ty]) else { return false };
        let wanted = &self.types[wanted];
        let signs = [own.number, wanted.number];
        let differ = signs == [Number::Signed, Number::Unsigned] || signs == [Number::Unsigned, Number::Signed];
        differ && own.kind == Kind::Scalar && own.leaf == wanted.leaf
    }

    /// `EvaluateAttributeSnapped` is given an input's value, where SPIR-V needs its place. This finds the place.
    pub fn place_of_input(&mut self, id: u32) -> Result<Option<(Part, Values)>> {
        if !matches!(self.types[self.type_of(id)?].kind, Kind::Scalar | Kind::Vector) {
            return Ok(None);
        }
        let value = self.leaf(id)?;
        let function = self.e.function();
        if function.op(value) != Op::Load {
            return Ok(None);
        }
        let access: Access = function.fields(value);
        // Inputs are read as push constants are.
        let load = self.shader.carried.templates.get(access.offset as usize).filter(|_| access.space == Space::Push);
        Ok(load.map(|load: &Template| (load.parts[0], Values::from_slice(function.operands(value)))))
    }

    /// Old versions of glslang store a structure from a buffer to a variable whose type has no layout.
    fn have_same_leaves(&self, first: TypeRef, second: TypeRef) -> bool {
        let leaves = |ty| {
            let mut leaves = Vec::new();
            self.types.each_leaf(ty, &mut |leaf| leaves.push((leaf.leaf, leaf.number == Number::Float)));
            leaves
        };
        let is_small = |ty: TypeRef| self.types[ty].is_plain && u64::from(self.types[ty].leaves) <= MAX_WORK;
        first == second || is_small(first) && is_small(second) && leaves(first) == leaves(second)
    }

    /// Refuses an instruction that takes floats for integers or integers for floats, and is to become the IR's own ops.
    /// The IR has no types, so the writer would cast the bits and give a valid module that means something else.
    pub fn check_classes(&self, row: &Row, w: &[u32]) -> Result<()> {
        let all_are = |ids: &[u32], is_float: bool| ids.iter().all(|&id| self.is_float(id) == is_float);
        let is_leaf = || self.type_named(w[1]).is_ok_and(|ty| self.types[ty].is_leaf());
        let fits_op = |op: Op, operands: &[u32]| {
            self.is_float(w[2]) == op.is(Properties::FLOAT_RESULT)
                && all_are(operands, op.is(Properties::FLOAT_OPERANDS))
        };
        let fits = match row.op {
            Spv::Store => {
                let pointee = self.pointee(self.type_of(w[1])?)?;
                self.have_same_leaves(self.type_of(w[2])?, pointee)
            }
            Spv::CompositeConstruct if is_leaf() => all_are(&w[3..], self.is_float(w[2])),
            Spv::VectorShuffle | Spv::CompositeInsert if is_leaf() => all_are(&w[3..5], self.is_float(w[2])),
            Spv::Select => all_are(&w[4..6], self.is_float(w[2])),
            Spv::FDiv => fits_op(Op::Fdiv, &w[3..]),
            Spv::ExtInst if matches!(self.items.entry(w[3]).item, Item::Instructions(InstructionSet::Glsl)) => {
                let op = Glsl::from_u32(w[4]).and_then(glsl::direct);
                self.is_hlsl_function(w[4], &w[5..]) || op.is_none_or(|op| fits_op(op, &w[5..]))
            }
            op => arithmetic::direct(op).is_none_or(|(op, _)| fits_op(op, &w[3..])),
        };
        require(fits, "its operands and result do not fit each other")
    }
}

/// `GatherCmp` has its reference a second time, as a bias, which no such gather can take. For that bias glslang also
/// asks for an extension of AMD's. This gives the module without both, if it has such a gather.
pub fn without_false_biases(module: &Module, words: &[u32]) -> Result<Option<Vec<u32>>> {
    const EXTENSION: &str = "SPV_AMD_texture_gather_bias_lod";
    let capability = Capability::ImageGatherBiasLodAMD as u32;
    if !module.capabilities.contains(&capability) {
        return Ok(None);
    }
    let all = instructions(words)?.map(|found| found.map(|(_, w)| (grammar::op(w[0]), w)));
    let all: Vec<_> = all.collect::<Result<_>>()?;
    let has_any = |w: &[u32], operands: ImageOperands| w.len() > 7 && w[6] & operands.bits() != 0;
    let is_false = |op, w| matches!(op, Some(Spv::ImageDrefGather)) && has_any(w, ImageOperands::BIAS);
    if !all.iter().any(|&(op, w)| is_false(op, w)) {
        return Ok(None);
    }
    let needs_extension = all.iter().any(|&(op, w)| {
        matches!(op, Some(Spv::ImageGather | Spv::ImageSparseGather))
            && has_any(w, ImageOperands::BIAS | ImageOperands::LOD)
    });
    let mut out = words[..HEADER_WORDS].to_vec();
    for (op, w) in all {
        match op {
            Some(Spv::Capability) if w[1] == capability && !needs_extension => {}
            Some(Spv::Extension) if grammar::string(&w[1..]) == EXTENSION && !needs_extension => {}
            _ if is_false(op, w) => {
                let mask = w[6] & !ImageOperands::BIAS.bits();
                let rest = if mask == 0 { Vec::new() } else { [&[mask], &w[8..]].concat() };
                put(&mut out, Spv::ImageDrefGather, &w[1..6], &rest);
            }
            _ => out.extend(w),
        }
    }
    Ok(Some(out))
}
