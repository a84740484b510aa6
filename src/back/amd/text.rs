//! The text form of machine IR, for reading.

use std::fmt::{self, Write};

use bevy_ecs::world::EntityRef;

use super::isa::{Extra, Modifiers};
use super::mir::{Arg, Inst, Kind, Temp};
use super::program::{Opcodes, Rows, Tables};

pub fn text(function: EntityRef) -> String {
    let (opcodes, rows, tables) = function.components::<(&Opcodes, &Rows, &Tables)>();
    let mut out = String::new();
    for (temp, reg) in &tables.arguments {
        let _ = writeln!(out, "; {temp} arrives in {}", Arg::Fixed(*reg));
    }
    for (&opcode, row) in opcodes.0.iter().zip(&rows.0).filter(|(_, row)| row.kind != Kind::Removed) {
        let _ = write_instruction(&row.with_opcode(opcode), &tables.scattered, &mut out);
        if row.location.line() != 0 && !matches!(row.kind, Kind::Label | Kind::LoopHeader) {
            out.pop();
            let _ = writeln!(out, " line={}:{}", row.location.file(), row.location.line());
        }
    }
    out
}

fn write_instruction(inst: &Inst, scattered: &[Temp], out: &mut String) -> fmt::Result {
    match inst.kind {
        Kind::Label => return writeln!(out, "L{}:", inst.immediate),
        Kind::LoopHeader => return writeln!(out, "L{}: ; loop", inst.immediate),
        Kind::Branch => return writeln!(out, "  {} L{}", inst.opcode.name(), inst.immediate),
        _ => out.push(' '),
    }
    for result in inst.results.iter().filter(|&&result| result != Arg::None) {
        write!(out, " {result} =")?;
    }
    match inst.kind {
        Kind::Real => write!(out, " {}", inst.opcode.name())?,
        kind => write!(out, " {}", format!("{kind:?}").to_lowercase())?,
    }
    let given = inst.sources.iter().rposition(|&source| source != Arg::None).map_or(0, |last| last + 1);
    for (index, source) in inst.sources[..given].iter().enumerate() {
        let sign = if inst.modifiers.neg >> index & 1 != 0 { "-" } else { "" };
        match *source {
            Arg::Scattered(start, length) => {
                let temps: Vec<_> = scattered[start as usize..][..length.into()].iter().map(Temp::to_string).collect();
                write!(out, " [{}]", temps.join(" "))?
            }
            _ if inst.modifiers.abs >> index & 1 != 0 => write!(out, " {sign}|{source}|")?,
            _ => write!(out, " {sign}{source}")?,
        }
    }
    if inst.immediate != 0 {
        write!(out, " +{}", inst.immediate)?;
    }
    inst.flags.iter_names().try_for_each(|(name, _)| write!(out, " {}", name.to_lowercase()))?;
    let Modifiers { opsel, opsel_hi, omod, .. } = inst.modifiers;
    if opsel | opsel_hi != 0 {
        write!(out, " opsel={opsel:#b},{opsel_hi:#b}")?;
    }
    if omod != Default::default() {
        write!(out, " {}", format!("{omod:?}").to_lowercase())?;
    }
    if inst.extra != Extra::None {
        write!(out, " {:?}", inst.extra)?;
    }
    writeln!(out)
}
