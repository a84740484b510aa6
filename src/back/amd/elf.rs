//! Wraps code in a relocatable AMDGPU ELF object.

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::assemble::{MachineCode, symbol_name};
use crate::back::output::LaunchItem;
use crate::support::error::{Error, Result};

/// The section that holds the rows of the table `launch`, as JSON.
const LAUNCH_SECTION: &str = ".shadermill.launch";

/// Each program starts at a multiple of this.
const ALIGNMENT: usize = 256;
const S_NOP: u32 = 0xbf80_0000;

/// An object with the code and the data of each program in `.text`, their symbols, and what a loader must know.
pub fn object(programs: &[(&MachineCode, &str)], launch: &[LaunchItem]) -> Result<Vec<u8>> {
    // The crate knows no AMDGPU. Any 64-bit machine gives the same file but for `e_machine`, which is set below.
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    object.flags = FileFlags::Elf {
        os_abi: elf::OsAbi(OS_ABI_MESA),
        abi_version: 0,
        e_flags: elf::FileFlags(programs[0].0.machine.generation.limits().elf_machine),
    };
    let text = object.section_id(StandardSection::Text);
    let mut bytes = Vec::new();
    let mut starts = Vec::new();
    for (code, _) in programs {
        while bytes.len() % ALIGNMENT != 0 {
            bytes.extend(S_NOP.to_le_bytes());
        }
        starts.push(bytes.len() as u32);
        bytes.extend(code.bytes());
    }
    object.append_section_data(text, &bytes, ALIGNMENT as u64);
    let notes = object.add_section(Vec::new(), LAUNCH_SECTION.into(), SectionKind::Other);
    object.append_section_data(notes, &serde_json::to_vec(launch).expect("it is plain data"), 1);
    let mut add = |name: String, value: u32, size: u32, kind, scope| {
        let name = name.into_bytes();
        let value = value.into();
        let size = size.into();
        let section = SymbolSection::Section(text);
        object.add_symbol(Symbol { name, value, size, kind, scope, weak: false, section, flags: SymbolFlags::None });
    };
    for (&(code, symbol), start) in programs.iter().zip(starts) {
        add(symbol_name(symbol), start, code.code_size, SymbolKind::Text, SymbolScope::Dynamic);
        // Without a symbol of its own, the data would be disassembled.
        let data_size = code.words.len() as u32 * 4 - code.code_size;
        if data_size > 0 {
            add(".constants".into(), start + code.code_size, data_size, SymbolKind::Data, SymbolScope::Compilation);
        }
    }
    let mut bytes = object.write().map_err(|error| Error::internal(format!("can't write the ELF object: {error}")))?;
    bytes[18..20].copy_from_slice(&MACHINE_AMDGPU.to_le_bytes());
    Ok(bytes)
}

const MACHINE_AMDGPU: u16 = 224;
const OS_ABI_MESA: u8 = 66;

#[cfg(test)]
mod tests {
    use super::super::assemble::Assembler;
    use super::super::isa::tests::{machines, run_tool};
    use super::super::isa::{Generation, Instruction, Opcode, Reg};

    #[test]
    fn objdump_reads_the_object() {
        // LLVM has no disassembler for the first two generations.
        for machine in machines().filter(|machine| machine.generation >= Generation::Gfx803) {
            let mut assembler = Assembler::new(machine);
            assembler.data_address(Reg::sgpr(4), 0, None).unwrap();
            assembler.push(&Instruction::new(Opcode::s_endpgm, &[], &[])).unwrap();
            let object = super::object(&[(&assembler.finish(&[0xff; 8]).unwrap(), "shade")], &[]).unwrap();
            let Some(listing) = run_tool("llvm-objdump-19", &["-d", "-"], &object) else { return };
            let listing = String::from_utf8(listing).unwrap();
            for expected in ["elf64-amdgpu", "<shade>:", "s_getpc_b64 s[4:5]", "s_endpgm", "<.constants>:"] {
                assert!(listing.contains(expected), "{expected} is not in {listing}");
            }
        }
    }
}
