//! Fixes specialization constants in a module's words, as a driver does when it makes a pipeline.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op as Spv};

use crate::ir::{float, sign_extend};
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::{HEADER_WORDS, instructions};

/// The module with a plain constant for each that `value` has bits for, given its `SpecId` and its result id.
pub fn specialize(words: &[u32], value: impl Fn(u32, u32) -> Option<u64>) -> Result<Vec<u32>> {
    let instructions = instructions(words)?;
    let mut fixed = words[..HEADER_WORDS].to_vec();
    let mut values = FxHashMap::default();
    let mut narrow = Vec::new();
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

/// A value for a specialization constant, which takes the constant's type.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(untagged, expecting = "a number, true or false")]
pub enum Constant {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// What `--specialize` gives in hexadecimal: a float's bits too.
    #[serde(skip)]
    Bits(u64),
}

impl std::fmt::Display for Constant {
    /// As [`Constant::parse`] reads it.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bits(bits) => write!(f, "{bits:#x}"),
        }
    }
}

impl Constant {
    /// Reads a value of `--specialize`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().map(Self::Bits);
        }
        let boolean = text.parse().map(Self::Boolean).ok();
        // As an integer, -0 would lose its sign.
        let integer = text.parse().map(Self::Integer).ok().filter(|_| text != "-0");
        let large = text.parse().map(Self::Bits).ok();
        boolean.or(integer).or(large).or_else(|| text.parse().map(Self::Float).ok())
    }

    pub fn number(self) -> f64 {
        match self {
            Self::Boolean(value) => value.into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
            Self::Bits(bits) => bits as f64,
        }
    }
}

/// The same, for the values of `--specialize`. The last one for an id holds.
pub fn specialize_by_id(words: &[u32], given: &[(u32, String)]) -> Result<Vec<u32>> {
    let value = |(id, text): &(u32, String)| match Constant::parse(text) {
        Some(value) => Ok((id.to_string(), value)),
        None => Err(Error::invalid(format!("the specialization constant {id} cannot be {text}"))),
    };
    specialize_named(words, &given.iter().rev().map(value).collect::<Result<Vec<_>>>()?)
}

/// The same, for values by `SpecId` or by name. A name stands for its id, which other constants may share.
pub fn specialize_named(words: &[u32], values: &[(String, Constant)]) -> Result<Vec<u32>> {
    let mut keys = Vec::new();
    let mut spec_ids = FxHashMap::default();
    let mut types = FxHashMap::default();
    let mut bits = FxHashMap::default();
    for instruction in instructions(words)? {
        let (_, w) = instruction?;
        match (Spv::from_u32(w[0] & 0xffff), &w[1..]) {
            (Some(Spv::Function), _) => break,
            (Some(Spv::Name), [id, name @ ..]) => keys.push((*id, grammar::string(name))),
            (Some(Spv::Decorate), &[id, decoration, spec_id]) if decoration == Decoration::SpecId as u32 => {
                keys.push((id, spec_id.to_string()));
                spec_ids.insert(id, spec_id);
            }
            (Some(op @ (Spv::TypeInt | Spv::TypeFloat)), &[id, size @ (8 | 16 | 32 | 64), ..]) => {
                types.insert(id, (op == Spv::TypeFloat && size > 8, size as u8));
            }
            (Some(Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse), &[ty, id, ..]) => {
                let names = keys
                    .iter()
                    .filter(|(other, _)| spec_ids.get(other).is_some_and(|it| Some(it) == spec_ids.get(&id)));
                let Some((name, value)) =
                    names.filter_map(|(_, key)| values.iter().find(|(name, _)| name == key)).next()
                else {
                    continue;
                };
                let value = match (*value, types.get(&ty).copied().unwrap_or((false, 1))) {
                    (Constant::Bits(bits), (_, size)) if bits >> (size - 1) >> 1 == 0 => bits,
                    (value @ (Constant::Boolean(_) | Constant::Integer(_) | Constant::Float(_)), (true, size)) => {
                        float::encode(value.number(), size)
                    }
                    (Constant::Boolean(value), _) => value.into(),
                    (Constant::Integer(value), (_, size))
                        if value >> (size - 1) == -1 && size > 1 || value >> (size - 1) >> 1 == 0 =>
                    {
                        value as u64 & u64::MAX >> (64 - size)
                    }
                    (value, _) => {
                        return Err(Error::invalid(format!("the specialization constant {name} cannot be {value}")));
                    }
                };
                bits.insert(id, value);
            }
            _ => {}
        }
    }
    specialize(words, |_, id| bits.get(&id).copied())
}
