//! The ELF object of a module. It has two global symbols, no undefined ones and no relocations.

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

use super::Image;
use super::assemble::ALIGNMENT;
use crate::support::error::{Error, Result};

/// The symbols are `PREFIX_code` and `PREFIX_descriptor`. Each function has a local one, for debuggers and profilers.
pub fn object(image: &Image, prefix: &str) -> Result<Vec<u8>> {
    let architecture = if image.machine.is_64() { Architecture::X86_64 } else { Architecture::I386 };
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    let [text, data] = [StandardSection::Text, StandardSection::ReadOnlyData].map(|section| object.section_id(section));
    object.set_section_data(text, &image.code[..], 4 * ALIGNMENT as u64);
    object.set_section_data(data, &image.descriptor[..], 4);
    // Without this, the linker would make the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    let mut add = |name: String, section, range: std::ops::Range<usize>, scope| {
        object.add_symbol(Symbol {
            name: name.replace('\0', "?").into_bytes(),
            value: range.start as u64,
            size: range.len() as u64,
            kind: if section == text { SymbolKind::Text } else { SymbolKind::Data },
            scope,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
    };
    add(format!("{prefix}_code"), text, image.symbols[0].1.clone(), SymbolScope::Linkage);
    add(format!("{prefix}_descriptor"), data, 0..image.descriptor.len(), SymbolScope::Linkage);
    for (name, range) in &image.symbols[1..] {
        add(format!("{prefix}:{name}"), text, range.clone(), SymbolScope::Compilation);
    }
    object.write().map_err(|error| Error::internal(format!("cannot write the object: {error}")))
}
