//! A module as text. What the grammar does not explain is shown as words, each after a `!`.

use rspirv::binary::Disassemble;
use rspirv::dr::ModuleHeader;
use rspirv::grammar::{ExtendedInstruction, OperandKind as Kind, ext_inst_table};
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use super::debug::is_extended;
use crate::ir::sign_extend;
use crate::support::error::Result;
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::is_id;
use crate::support::spirv::grammar::{Grammar, Row};
use crate::support::spirv::instructions;
use crate::support::spirv::operands::{each_operand, enumerant};

/// Fails only if the words cannot be split into instructions.
pub fn disassemble(code: &[u32]) -> Result<String> {
    let instructions = instructions(code)?;
    let header = ModuleHeader { version: code[1], generator: code[2], ..ModuleHeader::new(code[3]) };
    let mut text = header.disassemble() + "\n";
    let mut printer = Printer::default();
    for instruction in instructions {
        let (_, w) = instruction?;
        let row = Grammar::get().row(w[0]).filter(|row| w.len() >= row.least_words.into());
        match row.map(|row| printer.line(row, w)) {
            Some(Ok(line)) => text += &line,
            _ => text += &Vec::from_iter(w.iter().map(|word| format!("!{word:#x}"))).join(" "),
        }
        text.push('\n');
    }
    Ok(text)
}

#[derive(Default)]
struct Printer<'a> {
    /// The declarations of types of numbers, and the imports.
    definitions: FxHashMap<u32, &'a [u32]>,
    /// The values that are integers of over 32 bits.
    wide_values: rustc_hash::FxHashSet<u32>,
}

impl<'a> Printer<'a> {
    fn line(&mut self, row: &Row, w: &'a [u32]) -> Result<String> {
        if matches!(row.op, Spv::TypeInt | Spv::TypeFloat | Spv::ExtInstImport) {
            self.definitions.insert(w[1], w);
        } else if row.has_type && row.has_result && self.definitions.get(&w[1]).is_some_and(|ty| ty[2] > 32) {
            self.wide_values.insert(w[2]);
        }
        let extended = is_extended(row.op).then(|| self.extended(w[3], w[4])).flatten();
        let case_words = 1 + usize::from(row.op == Spv::Switch && self.wide_values.contains(&w[1]));
        let mut operands = Vec::new();
        each_operand(row, w, case_words, |kind, words| {
            // The last operand of an extended instruction may repeat.
            let own = extended.zip(operands.len().checked_sub(2));
            let own = own.and_then(|(it, position)| it.operands.get(position).or(it.operands.last()));
            operands.push(match (own.map_or(kind, |own| own.kind), extended) {
                (Kind::LiteralExtInstInteger, Some(instruction)) => instruction.opname.to_owned(),
                (kind, _) => self.operand(kind, words, w[1]),
            });
            Ok(())
        })?;
        let mut line = if row.has_result { format!("%{} = ", w[row.first_operand() - 1]) } else { String::new() };
        line += &grammar::name(w[0]);
        if row.has_type {
            line += &format!("  %{}{}", w[1], if operands.is_empty() { "" } else { " " });
        }
        for operand in operands {
            line.push(' ');
            line += &operand;
        }
        Ok(line)
    }

    fn extended(&self, set: u32, number: u32) -> Option<&'static ExtendedInstruction<'static>> {
        let name = grammar::string(&self.definitions.get(&set)?[2..]);
        // Each version of the debug information keeps the instructions of the one before.
        let name = if crate::support::spirv::debug_info::is_debug_info(&name) {
            "NonSemantic.Shader.DebugInfo.100"
        } else {
            &name
        };
        ext_inst_table(name)?.lookup_opcode(number)
    }

    /// `ty` is the result's type, if the instruction has one.
    fn operand(&self, kind: Kind, words: &[u32], ty: u32) -> String {
        let bits = u64::from(words[0]) | u64::from(words.get(1).copied().unwrap_or(0)) << 32;
        match kind {
            _ if is_id(kind) || kind == Kind::PairIdRefIdRef => format!("%{}", words[0]),
            Kind::LiteralString => format!("{:?}", grammar::string(words)),
            Kind::LiteralFloat => f32::from_bits(words[0]).to_string(),
            Kind::LiteralContextDependentNumber => self.number(bits, ty),
            Kind::LiteralSpecConstantOpInteger => grammar::name(words[0]).trim_start_matches("Op").to_owned(),
            _ => enumerant(kind, words[0]).map_or_else(|| bits.to_string(), |known| known.disassemble()),
        }
    }

    fn number(&self, bits: u64, ty: u32) -> String {
        match self.definitions.get(&ty).map(|w| (Spv::from_u32(w[0] & 0xffff), &w[2..])) {
            Some((Some(Spv::TypeFloat), [16])) => half::f16::from_bits(bits as u16).to_string(),
            Some((Some(Spv::TypeFloat), [32])) => f32::from_bits(bits as u32).to_string(),
            Some((Some(Spv::TypeFloat), [64])) => f64::from_bits(bits).to_string(),
            Some((Some(Spv::TypeInt), &[size @ 1..=64, 1])) => sign_extend(bits, size as u8).to_string(),
            _ => bits.to_string(),
        }
    }
}
