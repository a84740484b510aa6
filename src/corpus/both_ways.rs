//! The further variants of a shader in which its boolean constants have their other values.

use crate::front::spirv::{Constant, OpenConstant};

/// So many constants get every combination. Of more, each is flipped alone.
const MAX_COMBINED: usize = 4;

pub struct Flip {
    /// What the variant's name ends in.
    pub label: String,
    pub values: Vec<(String, Constant)>,
}

pub fn flips(open: &[OpenConstant]) -> Vec<Flip> {
    let booleans = Vec::from_iter(open.iter().filter_map(|it| Some((it, !it.default.parse::<bool>().ok()?))));
    let flip = |is_flipped: &dyn Fn(usize) -> bool| {
        let mut labels = Vec::new();
        let mut values = Vec::new();
        for (_, &(constant, value)) in booleans.iter().enumerate().filter(|&(index, _)| is_flipped(index)) {
            labels.push(format!("{}={value}", constant.name.clone().unwrap_or_else(|| constant.key())));
            values.push((constant.key(), Constant::Boolean(value)));
        }
        Flip { label: labels.join("-"), values }
    };
    if booleans.len() <= MAX_COMBINED {
        (1..1 << booleans.len()).map(|set: u32| flip(&|index| set >> index & 1 != 0)).collect()
    } else {
        (0..booleans.len()).map(|one| flip(&|index| index == one)).collect()
    }
}
