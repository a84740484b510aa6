//! Joins the functions of a module.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::abi::{AX, BP, BX, CELL_BYTES, DI, DX, Helper, Layout, MEMORY, SI, SP, instance};
use super::assemble::{ALIGNMENT, FunctionCode, add_to_word};
use super::descriptor::Descriptor;
use super::encode::{Encoder, Fixup, Rm, Target};
use super::isa::{self, Alu};
use super::{Machine, Thunk};
use crate::ir::module::{Module, Trap};
use crate::support::error::{Error, Result};

/// Keeps every distance within 32 bits.
const MAX_BYTES: usize = 1 << 30;

/// A compiled module: all that the runtime needs to instantiate it.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub machine: Machine,
    /// It starts with the stub that the runtime enters by.
    pub code: Vec<u8>,
    pub descriptor: Vec<u8>,
    /// Each stub, function and thunk, in order.
    pub symbols: Vec<(String, Range<usize>)>,
}

/// `functions` has the code of each function that the module defines, and then of each of `thunks`.
pub fn link(machine: Machine, module: &Module, thunks: &[Thunk], functions: &[FunctionCode]) -> Result<Image> {
    if functions.iter().map(|code| code.bytes.len() + 8 * code.jump_targets.len()).sum::<usize>() > MAX_BYTES {
        return Err(Error::limit(format!("the module's code is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let (Encoder { bytes: mut code, .. }, mut symbols) = stubs(machine);
    let stub_count = symbols.len();
    code.reserve_exact(functions.iter().map(|function| function.bytes.len() + ALIGNMENT).sum());
    let layout = Layout::new(machine, module);
    let defined = (module.imported_functions..module.functions.len() as u32).map(|index| module.function_name(index));
    let thunk_names = thunks.iter().map(|thunk| match *thunk {
        Thunk::Exit(index) => format!("exit:{}", module.function_name(index)),
        Thunk::Entry(index) => format!("entry:{}", module.function_name(index)),
    });
    let mut pool = Vec::new();
    let mut pool_indices = FxHashMap::default();
    for (function, name) in functions.iter().zip(defined.chain(thunk_names)) {
        code.resize(code.len().next_multiple_of(ALIGNMENT), 0xcc);
        symbols.push((name, code.len()..code.len() + function.bytes.len()));
        code.extend_from_slice(&function.bytes);
        for &constant in &function.pool {
            pool_indices.entry(constant).or_insert_with(|| {
                pool.push(constant);
                pool.len() as i32 - 1
            });
        }
    }

    let starts: Vec<u32> = symbols[stub_count..].iter().map(|(_, range)| range.start as u32).collect();
    let (own, thunk_starts) = starts.split_at(functions.len() - thunks.len());
    let targets_offset = layout.end + pool.len() as i32 * CELL_BYTES;
    let mut jump_targets = Vec::new();
    let mut frames = Vec::with_capacity(functions.len());
    let mut landings = Vec::new();
    for (function, &start) in functions.iter().zip(&starts) {
        for &Fixup { offset, target } in &function.fixups {
            let place = (start + offset) as usize;
            let distance = |to: usize| to as i32 - (place as i32 + 4);
            let word = match target {
                Target::Pooled(index) => layout.end + pool_indices[&function.pool[index as usize]] * CELL_BYTES,
                Target::JumpTargets(first) => {
                    targets_offset + (jump_targets.len() as i32 + first as i32) * machine.pointer_bytes()
                }
                Target::Function(index) => distance(own[(index - module.imported_functions) as usize] as usize),
                Target::Trap(cause) => distance(symbols[1 + cause as usize].1.start),
                Target::Incoming => unreachable!("the assembler knows the frame"),
            };
            add_to_word(&mut code, place, word);
        }
        frames.push([start, function.figures.frame_size]);
        landings.extend(function.landings.iter().map(|it| [start + it.return_address, start + it.target]));
        jump_targets.extend(function.jump_targets.iter().map(|offset| start + offset));
    }
    frames.push([code.len() as u32, 0]);
    let thunk = |thunk: Thunk| thunk_starts[thunks.binary_search(&thunk).expect("the module needs it")];
    let descriptor = Descriptor {
        machine,
        module,
        layout,
        functions: own,
        thunk: &thunk,
        pool: &pool,
        jump_targets: &jump_targets,
        frames: &frames,
        landings: &landings,
    };
    Ok(Image { machine, descriptor: descriptor.write(), code, symbols })
}

/// The way in from C, `enter(instance, code)`, and then the way out for each trap.
fn stubs(machine: Machine) -> (Encoder, Vec<(String, Range<usize>)>) {
    let mut out = Encoder { machine, ..Encoder::default() };
    let is_64 = machine.is_64();
    let (saved, padding): (&[u8], _) = if is_64 { (&[BX, BP, 12, 13, 14, 15], 8) } else { (&[BX, BP, SI, DI], 12) };
    saved.iter().for_each(|&register| out.short(0x50, register, false));
    out.release_stack(-padding);
    out.load(machine.context(), if is_64 { Rm::Register(DI) } else { Rm::at(SP, 32) });
    if is_64 {
        out.load(MEMORY, out.context_field(instance::MEMORY_BASE));
    }
    out.emit_digit(isa::CALL, if is_64 { Rm::Register(SI) } else { Rm::at(SP, 36) }, 0);
    out.release_stack(padding);
    saved.iter().rev().for_each(|&register| out.short(0x58, register, false));
    out.raw(&[0xc3]);
    let mut symbols = vec![("enter".to_owned(), 0..out.bytes.len())];

    for &cause in Trap::ALL {
        let start = out.bytes.len();
        // A large frame may have taken the stack pointer past the end of the stack.
        if cause == Trap::Stack {
            out.load(SP, out.context_field(instance::STACK_LIMIT));
        }
        out.emit_digit(Alu::And.immediate().wide(is_64), Rm::Register(SP), -CELL_BYTES);
        out.integer(SI, Helper::Trap as u64, false);
        out.integer(DX, cause.status().into(), false);
        if is_64 {
            out.load(DI, Rm::Register(machine.context()));
        } else {
            [AX, DX, SI, machine.context()].into_iter().for_each(|register| out.short(0x50, register, false));
        }
        out.emit_digit(isa::CALL, out.context_field(instance::SERVE), 0);
        symbols.push((format!("trap:{}", cause.name()), start..out.bytes.len()));
    }
    (out, symbols)
}
