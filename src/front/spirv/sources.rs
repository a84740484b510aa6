//! The source texts that a module carries as debug information.

use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use crate::support::spirv::debug_info::{DEBUG_INFO, DEBUG_SOURCE, DEBUG_SOURCE_CONTINUED};
use crate::support::spirv::instructions;

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}

/// Each file's name and text.
pub fn embedded_sources(words: &[u32]) -> Vec<(String, String)> {
    let mut strings = FxHashMap::default();
    let mut debug_info = None;
    let mut sources: Vec<(&[u32], Vec<u8>)> = Vec::new();
    for (_, w) in instructions(words).into_iter().flatten().map_while(Result::ok) {
        let string = |id: &u32| strings.get(id).copied().unwrap_or_default();
        let (file, text) = match (Spv::from_u32(w[0] & 0xffff), &w[1..]) {
            (Some(Spv::Function), _) => break,
            (Some(Spv::Source), [_, _, file, text @ ..]) => (Some(string(file)), text),
            (Some(Spv::SourceContinued), text) => (None, text),
            (Some(Spv::ExtInst), [_, _, set, DEBUG_SOURCE, file, text]) if debug_info == Some(set) => {
                (Some(string(file)), string(text))
            }
            (Some(Spv::ExtInst), [_, _, set, DEBUG_SOURCE_CONTINUED, text]) if debug_info == Some(set) => {
                (None, string(text))
            }
            (op, [id, text @ ..]) => {
                if op == Some(Spv::String) {
                    strings.insert(*id, text);
                } else if op == Some(Spv::ExtInstImport) && bytes(text).starts_with(DEBUG_INFO.as_bytes()) {
                    debug_info = Some(id);
                }
                continue;
            }
            _ => continue,
        };
        sources.extend(file.map(|file| (file, Vec::new())));
        sources.last_mut().into_iter().for_each(|(_, all)| all.extend(bytes(text)));
    }
    let spelled = |(file, text): (&[u32], Vec<u8>)| {
        let text = String::from_utf8_lossy(&text);
        // glslang puts notes of its own first, and then numbers the lines from 1 again.
        let notes = text.split_once("\n#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
        (crate::support::spirv::grammar::string(file), notes.map_or(&*text, |(_, own)| own).to_owned())
    };
    sources.into_iter().filter(|(_, text)| !text.is_empty()).map(spelled).collect()
}
