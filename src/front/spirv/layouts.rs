//! Repairs faults of layout in a module's words, before it is read for the SPIR-V target.
//!
//! naga gives every array and structure a layout, which Vulkan forbids in shared memory. Such a type gets a *twin*
//! without one, and a value is converted where it is loaded or stored.
//!
//! glslang gives no offset to the counter of a structured buffer that is passed to a function.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, Op as Spv, StorageClass};

use super::module::Module;
use crate::support::error::Result;
use crate::support::spirv::put;
use crate::support::spirv::{HEADER_WORDS, instruction_at, instructions};

/// Types that nest deeper are refused when they are read.
const MAX_DEPTH: u8 = 64;

/// The repaired module, if it needs repair. `module` is its index.
pub fn repaired(module: &Module, words: &[u32]) -> Result<Option<Vec<u32>>> {
    let mut repair = Repair { module, words, twins: FxHashMap::default(), bound: words[3], new_globals: Vec::new() };
    let decorations = repair.missing_offsets();
    let mut changed_pointers = FxHashMap::default();
    if !module.capabilities.contains(&(Capability::WorkgroupMemoryExplicitLayoutKHR as u32)) {
        for w in module.globals.iter().map(|&at| instruction_at(words, at as usize)) {
            if w[0] & 0xffff == Spv::TypePointer as u32
                && w[2] == StorageClass::Workgroup as u32
                && let Some(twin) = repair.twin(w[3], 0)
            {
                changed_pointers.insert(w[1], Change { twin, declarations: std::mem::take(&mut repair.new_globals) });
            }
        }
    }
    if decorations.is_empty() && changed_pointers.is_empty() {
        return Ok(None);
    }
    repair.rewrite(decorations, &changed_pointers).map(Some)
}

#[derive(Clone, Copy)]
struct Twin {
    ty: u32,
    /// Its `OpConstantNull`.
    zero: u32,
}

/// What a pointer type comes to point to, and the declarations that must precede it.
struct Change {
    twin: Twin,
    declarations: Vec<u32>,
}

struct Repair<'a> {
    module: &'a Module,
    words: &'a [u32],
    /// `None` for a type that has no layout.
    twins: FxHashMap<u32, Option<Twin>>,
    bound: u32,
    new_globals: Vec<u32>,
}

impl Repair<'_> {
    fn new_id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn has_layout(&self, ty: u32) -> bool {
        let is_layout = |kind: u32| kind == Decoration::ArrayStride as u32 || kind == Decoration::Offset as u32;
        self.module.each_decoration(self.words, ty).any(|(_, decoration)| is_layout(decoration[0]))
    }

    /// An offset of 0 for each buffer that has one member, and no offset for it.
    fn missing_offsets(&self) -> Vec<u32> {
        let mut missing = Vec::new();
        let mut seen = FxHashSet::default();
        for w in self.module.variables.iter().map(|&at| instruction_at(self.words, at as usize)) {
            let is_buffer = w[3] == StorageClass::StorageBuffer as u32 || w[3] == StorageClass::Uniform as u32;
            let pointer = self.module.definition(self.words, w[1], Spv::TypePointer).filter(|_| is_buffer);
            if let Some(&[_, block, _]) =
                pointer.and_then(|it| self.module.definition(self.words, it[3], Spv::TypeStruct))
                && !self.has_layout(block)
                && seen.insert(block)
            {
                put(&mut missing, Spv::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0], &[]);
            }
        }
        missing
    }

    fn twin(&mut self, ty: u32, depth: u8) -> Option<Twin> {
        let definition = |op| Some((op, self.module.definition(self.words, ty, op)?));
        let (op, w) =
            definition(Spv::TypeArray).or_else(|| definition(Spv::TypeStruct)).filter(|_| depth < MAX_DEPTH)?;
        if let Some(&known) = self.twins.get(&ty) {
            return known;
        }
        // A damaged type may hold itself.
        self.twins.insert(ty, None);
        let parts: Vec<u32> = w[2..].iter().map(|&part| self.twin(part, depth + 1).map_or(part, |it| it.ty)).collect();
        if parts == w[2..] && !self.has_layout(ty) {
            return None;
        }
        let twin = Twin { ty: self.new_id(), zero: self.new_id() };
        put(&mut self.new_globals, op, &[twin.ty], &parts);
        put(&mut self.new_globals, Spv::ConstantNull, &[twin.ty, twin.zero], &[]);
        self.twins.insert(ty, Some(twin));
        Some(twin)
    }

    fn rewrite(&mut self, mut decorations: Vec<u32>, pointers: &FxHashMap<u32, Change>) -> Result<Vec<u32>> {
        let module = self.module;
        let words = self.words;
        let twin_at = |pointer: u32| pointers.get(&module.id(pointer).ty).map(|change| change.twin);
        let is_zero = |id: u32| module.definition(words, id, Spv::ConstantNull).is_some();
        let mut out = words[..HEADER_WORDS].to_vec();
        for instruction in instructions(words)? {
            let (_, w) = instruction?;
            let op = Spv::from_u32(w[0] & 0xffff).unwrap_or(Spv::Nop);
            if op.is_annotation() {
                out.append(&mut decorations);
            }
            match (op, &w[1..]) {
                (Spv::TypePointer, &[id, class, _]) if let Some(change) = pointers.get(&id) => {
                    out.extend(&change.declarations);
                    put(&mut out, op, &[id, class, change.twin.ty], &[]);
                }
                (Spv::Variable, &[ty, id, class, initializer])
                    if let Some(twin) = twin_at(id)
                        && is_zero(initializer) =>
                {
                    put(&mut out, op, &[ty, id, class, twin.zero], &[]);
                }
                (Spv::Load, &[ty, id, pointer, ref rest @ ..]) if let Some(twin) = twin_at(pointer) => {
                    let loaded = self.new_id();
                    put(&mut out, op, &[twin.ty, loaded, pointer], rest);
                    put(&mut out, Spv::CopyLogical, &[ty, id, loaded], &[]);
                }
                (Spv::Store, &[pointer, value, ref rest @ ..]) if let Some(twin) = twin_at(pointer) => {
                    let mut stored = twin.zero;
                    if !is_zero(value) {
                        stored = self.new_id();
                        put(&mut out, Spv::CopyLogical, &[twin.ty, stored, value], &[]);
                    }
                    put(&mut out, op, &[pointer, stored], rest);
                }
                _ => out.extend(w),
            }
        }
        out[3] = self.bound;
        Ok(out)
    }
}
