//! Fixes specialization constants in a module's words, as a driver does when it makes a pipeline.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op as Spv};

use super::module::{HEADER_WORDS, instructions};
use crate::error::Result;
use crate::ir::sign_extend;

/// The module with a plain constant for each that `value` has bits for, given its `SpecId` and its result id.
pub fn specialize(words: &[u32], value: impl Fn(u32, u32) -> Option<u64>) -> Result<Vec<u32>> {
    let instructions = instructions(words)?;
    let (mut fixed, mut values, mut narrow) = (words[..HEADER_WORDS].to_vec(), FxHashMap::default(), Vec::new());
    for instruction in instructions {
        let (_, w) = instruction?;
        let first = |op: Spv| w[0] & !0xffff | op as u32;
        match (Spv::from_u32(w[0] & 0xffff), &w[1..]) {
            (Some(Spv::Decorate), &[id, decoration, spec_id]) if decoration == Decoration::SpecId as u32 => {
                match value(spec_id, id) {
                    Some(bits) => drop(values.insert(id, bits)),
                    None => fixed.extend(w),
                }
            }
            (Some(Spv::SpecConstantTrue | Spv::SpecConstantFalse), &[ty, id]) if values.contains_key(&id) => {
                fixed.extend([first(if values[&id] == 0 { Spv::ConstantFalse } else { Spv::ConstantTrue }), ty, id]);
            }
            (Some(Spv::SpecConstant), &[ty, id, _] | &[ty, id, _, _]) if values.contains_key(&id) => {
                // A narrow signed literal fills its word with its sign.
                let size = narrow.iter().find(|&&(signed, _)| signed == ty).map_or(64, |&(_, size)| size);
                let bits = sign_extend(values[&id], size);
                fixed.extend(&[first(Spv::Constant), ty, id, bits as u32, (bits >> 32) as u32][..w.len()]);
            }
            (op, operands) => {
                if let (Some(Spv::TypeInt), &[id, size @ (8 | 16), 1]) = (op, operands) {
                    narrow.push((id, size as u8));
                }
                fixed.extend(w);
            }
        }
    }
    Ok(fixed)
}
