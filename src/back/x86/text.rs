//! Assembly text, in the GNU assembler's syntax. It is decoded from the bytes, so it shows what will really run.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, SymbolResolver, SymbolResult};
use rustc_hash::FxHashSet;

use super::Image;

/// Names the target of a jump or a call after its offset.
struct Labels;

impl SymbolResolver for Labels {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        _: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        (instruction.near_branch_target() != 0).then(|| SymbolResult::with_string(address, format!(".L{address:x}")))
    }
}

/// The symbols for which `is_wanted` holds. A name comes from the input, so it stands only in a comment.
pub fn assembly(image: &Image, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut formatter = GasFormatter::with_options(Some(Box::new(Labels)), None);
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_space_after_operand_separator(true);
    formatter.options_mut().set_first_operand_char_index(8);
    let mut out = String::from("\t.text\n");
    let name_at = |offset: u64| image.symbols.binary_search_by_key(&offset, |(_, range)| range.start as u64).ok();
    for (name, range) in image.symbols.iter().filter(|(name, _)| is_wanted(name)) {
        let bitness = 8 * image.machine.pointer_bytes() as u32;
        let bytes = &image.code[range.clone()];
        let instructions: Vec<_> =
            Decoder::with_ip(bitness, bytes, range.start as u64, DecoderOptions::NONE).into_iter().collect();
        let targets: FxHashSet<u64> = instructions.iter().map(Instruction::near_branch_target).collect();
        let _ = writeln!(out, "\n# {}", name.escape_debug());
        // What follows a jump without being the target of one is reached through a table.
        let mut follows_jump = true;
        for instruction in &instructions {
            if follows_jump || targets.contains(&instruction.ip()) {
                let _ = writeln!(out, ".L{:x}:", instruction.ip());
            }
            out.push('\t');
            formatter.format(instruction, &mut out);
            if let Some(callee) = name_at(instruction.near_branch_target()).filter(|&index| index > 0) {
                let _ = write!(out, "  # {}", image.symbols[callee].0.escape_debug());
            }
            out.push('\n');
            follows_jump = matches!(instruction.mnemonic(), iced_x86::Mnemonic::Jmp | iced_x86::Mnemonic::Ret);
        }
    }
    out
}
