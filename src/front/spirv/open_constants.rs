//! The specialization constants that a module leaves to the application.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spirv::{Decoration, Op as Spv};

use crate::front::words::{instructions, string};
use crate::ir::{float, sign_extend};

/// A specialization constant, or an override in WGSL. It has an id, a name or both.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenConstant {
    pub id: Option<u32>,
    pub name: Option<String>,
    /// As `--specialize` would give it.
    pub default: String,
}

impl OpenConstant {
    /// What a value for it is given under.
    pub fn key(&self) -> String {
        self.id.map(|id| id.to_string()).or_else(|| self.name.clone()).unwrap_or_default()
    }

    pub fn is_called(&self, key: &str) -> bool {
        self.key() == key || self.name.as_deref() == Some(key)
    }
}

/// `3:FOG=false`, without what it lacks.
impl fmt::Display for OpenConstant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, &self.name) {
            (Some(id), Some(name)) => write!(f, "{id}:{name}={}", self.default),
            _ => write!(f, "{}={}", self.key(), self.default),
        }
    }
}

/// One for each id, in their order.
pub fn open_constants(words: &[u32]) -> Vec<OpenConstant> {
    let spec_id = |(op, words): (Spv, &[u32])| match *words {
        [_, target, kind, id] if op == Spv::Decorate && kind == Decoration::SpecId as u32 => Some((target, id)),
        _ => None,
    };
    let ids = FxHashMap::from_iter(instructions(words).take_while(|(op, _)| !op.is_type()).filter_map(spec_id));
    if ids.is_empty() {
        return Vec::new();
    }
    let mut names = FxHashMap::default();
    let mut types = FxHashMap::default();
    let mut constants = Vec::new();
    for (op, words) in instructions(words).take_while(|&(op, _)| op != Spv::Function) {
        let default = match (op, &words[1..]) {
            (Spv::Name, [target, name @ ..]) if ids.contains_key(target) => {
                names.insert(*target, string(name));
                continue;
            }
            (Spv::TypeInt | Spv::TypeFloat, [ty, operands @ ..]) => {
                types.insert(*ty, (op, operands));
                continue;
            }
            (Spv::SpecConstantTrue, [_, _]) => "true".to_owned(),
            (Spv::SpecConstantFalse, [_, _]) => "false".to_owned(),
            (Spv::SpecConstant, [ty, _, literal @ ..]) => number(types.get(ty).copied(), literal),
            _ => continue,
        };
        let name = names.remove(&words[2]).filter(|name| !name.is_empty());
        constants.extend(ids.get(&words[2]).map(|&id| OpenConstant { id: Some(id), name, default }));
    }
    constants.sort_by_key(|constant| (constant.id, constant.name.is_none()));
    constants.dedup_by_key(|constant| constant.id);
    constants
}

fn number(ty: Option<(Spv, &[u32])>, literal: &[u32]) -> String {
    let bits = literal.iter().take(2).rfold(0, |high, &low| high << 32 | u64::from(low));
    match ty {
        Some((Spv::TypeFloat, &[size @ (16 | 32)])) => format!("{:?}", float::decode(bits, size as u8) as f32),
        Some((Spv::TypeFloat, [64])) => format!("{:?}", f64::from_bits(bits)),
        Some((Spv::TypeInt, &[size @ 1..=64, 1])) => sign_extend(bits, size as u8).to_string(),
        _ => bits.to_string(),
    }
}
