//! Turns a function's columns into rows of the `values` table.

use bevy_ecs::component::Component;
use serde::{Deserialize, Serialize};

use crate::analysis::{Divergent, Facts, FloatFacts, Labels, Uses};
use crate::ir::{Code, Op, Properties, Shader, Type, Value};
use crate::support::Functions;

/// One live value. `schemas/values.toml` defines the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ValueRecord {
    /// Its function's place among those that a module defines.
    pub function: u32,
    pub id: u32,
    /// Its place in `Op::ALL`.
    pub(super) op: u8,
    pub operands: Vec<u32>,
    pub bit_size: u8,
    pub lanes: u8,
    pub immediate: u64,
    pub labels: String,
    pub uses: u8,
    pub divergent: Option<bool>,
    pub source: Option<String>,
    pub line: u32,
}

impl ValueRecord {
    pub fn op(&self) -> Op {
        Op::ALL[usize::from(self.op)]
    }
}

#[derive(Default, Component)]
pub struct ValueRecords(pub Vec<ValueRecord>);

#[expect(clippy::type_complexity, reason = "a system's signature names its columns")]
pub fn values(functions: Functions<(Code, &Shader, &Uses, &Labels, Option<&Divergent>, &mut ValueRecords)>) {
    for (code, shader, uses, labels, divergent, records) in functions {
        let record = |value: Value| {
            let op = code.op(value);
            let ty = code.ty(value);
            // A constant stands where it was first needed, and belongs to no line.
            let location = if op.is(Properties::FLOATING) { Default::default() } else { code.location(value) };
            ValueRecord {
                function: 0,
                id: value.0,
                op: op as u8,
                operands: code.operands(value).iter().map(|operand| operand.0).collect(),
                bit_size: ty.bits,
                lanes: ty.lanes,
                immediate: code.immediate(value),
                labels: if ty == Type::VOID { String::new() } else { describe(labels[value], ty) },
                uses: uses[value],
                divergent: divergent.map(|divergent| divergent.is_divergent(value)),
                source: shader.files.get(location.file() as usize).filter(|_| location.line() != 0).cloned(),
                line: location.line(),
            }
        };
        records.0 = code.values().filter(|&value| uses.is_kept(&code, value)).map(record).collect();
    }
}

/// A word for each fact that is not true of every value of the type.
fn describe(facts: Facts, ty: Type) -> String {
    let any = Facts::unknown(ty.bits);
    let mut words = Vec::new();
    if facts.possible != any.possible {
        words.push(format!("may_be_one={:#x}", facts.possible));
    }
    if facts.ones != any.ones {
        words.push(format!("ones={:#x}", facts.ones));
    }
    if facts.unsigned != any.unsigned {
        words.push(format!("unsigned={}..{}", facts.unsigned.0, facts.unsigned.1));
    }
    if facts.signed != any.signed {
        words.push(format!("signed={}..{}", facts.signed.0, facts.signed.1));
    }
    let classes = FloatFacts::all().iter_names().filter(|&(_, class)| facts.float.contains(class));
    words.extend(classes.map(|(name, _)| name.to_lowercase()));
    words.join(" ")
}
