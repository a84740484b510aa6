//! Describes a module to the runtime: a stream of 32-bit words that `shadermill_instantiate` reads in order.
//!
//! A list starts with its length. Bytes start with theirs, and are followed by at least one zero, up to a whole word.

use super::abi::Layout;
use super::{Machine, Thunk};
use crate::ir::module::{Initial, Limits, Module, Segment, Sort};

/// Goes up with every change to the stream, the context or the calling convention.
const VERSION: u32 = 2;
/// For a maximum, a start function or a destination that is absent.
const ABSENT: u32 = u32::MAX;

pub struct Descriptor<'a> {
    pub machine: Machine,
    pub module: &'a Module,
    pub layout: Layout,
    /// The offset in the code of each function that the module defines.
    pub functions: &'a [u32],
    pub thunk: &'a dyn Fn(Thunk) -> u32,
    pub pool: &'a [u128],
    pub jump_targets: &'a [u32],
    /// For unwinding: the start of each function and thunk with the size of its frame, and the return address of each
    /// call that is caught with where it lands. Both are in rising order, and the end of the code follows the frames.
    pub frames: &'a [[u32; 2]],
    pub landings: &'a [[u32; 2]],
}

#[derive(Default)]
struct Stream(Vec<u8>);

impl Stream {
    fn words(&mut self, words: &[u32]) {
        self.0.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.words(&[bytes.len() as u32]);
        self.0.extend_from_slice(bytes);
        self.0.resize((self.0.len() + 1).next_multiple_of(4), 0);
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.words(&[items.len() as u32]);
        items.for_each(|item| write(self, item));
    }

    fn limits(&mut self, Limits { minimum, maximum, is_shared }: Limits) {
        self.words(&[minimum, maximum.is_some().into(), maximum.unwrap_or(ABSENT), is_shared.into()]);
    }

    /// Two words, but for bits that do not fit one.
    fn initial(&mut self, initial: Initial) {
        match initial {
            Initial::Global(index) => self.words(&[0, index]),
            Initial::Function(index) => self.words(&[1, index]),
            Initial::Bits(bits @ ..=0xffff_ffff) => self.words(&[2, bits as u32]),
            Initial::Bits(bits) => {
                self.words(&[3, bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32])
            }
        }
    }

    fn destination<T>(&mut self, segment: &Segment<T>) {
        let (index, offset) = segment.destination.unwrap_or((ABSENT, Initial::Bits(0)));
        self.words(&[index]);
        self.initial(offset);
    }
}

impl Descriptor<'_> {
    pub fn write(&self) -> Vec<u8> {
        let module = self.module;
        let mut out = Stream::default();
        let Layout { globals, tables, signatures, functions, end } = self.layout;
        let size =
            end as usize + size_of_val(self.pool) + self.jump_targets.len() * self.machine.pointer_bytes() as usize;
        out.words(&[VERSION, self.machine.pointer_bytes() as u32, self.machine.cpu as u32, size as u32]);
        out.words(&[globals, tables, signatures, functions, end].map(|offset| offset as u32));
        out.bytes(&Vec::from_iter(self.pool.iter().flat_map(|constant| constant.to_le_bytes())));
        out.list(self.jump_targets, |out, &target| out.words(&[target]));
        out.list(self.frames, |out, frame| out.words(frame));
        out.list(self.landings, |out, landing| out.words(landing));
        out.list(&module.signatures, |out, signature| {
            let letters = |kinds: &[_]| kinds.iter().map(|&kind| b"iIfFvrexn"[kind as usize]).collect::<Vec<_>>();
            out.bytes(&[letters(&signature.parameters), letters(&signature.results)].join(&b':'));
        });
        out.list(0..module.functions.len() as u32, |out, index| {
            let own = index.checked_sub(module.imported_functions).map(|own| self.functions[own as usize]);
            out.words(&[module.functions[index as usize], own.unwrap_or_else(|| (self.thunk)(Thunk::Exit(index)))]);
        });
        out.list(&module.tags, |out, &signature| out.words(&[signature]));
        let write_type = |out: &mut Stream, sort: Sort, index: u32| match sort {
            Sort::Function | Sort::Tag => {}
            Sort::Table => {
                out.words(&[module.tables[index as usize].0 as u32]);
                out.limits(module.tables[index as usize].1);
            }
            Sort::Memory => module.memory.into_iter().for_each(|limits| out.limits(limits)),
            Sort::Global => {
                let global = module.globals[index as usize];
                out.words(&[(global.kind as u32) << 1 | u32::from(global.is_mutable)]);
            }
        };
        out.words(&[module.imported_functions]);
        out.list(&module.imports, |out, import| {
            out.words(&[import.sort as u32, import.index]);
            out.bytes(import.module.as_bytes());
            out.bytes(import.name.as_bytes());
            write_type(out, import.sort, import.index);
        });
        for (sort, count) in [(Sort::Table, module.tables.len()), (Sort::Memory, module.memory.iter().count())] {
            let imported = module.imports.iter().filter(|import| import.sort == sort).count();
            out.list(imported as u32..count as u32, |out, index| {
                out.words(&[index]);
                write_type(out, sort, index);
            });
        }
        let own: Vec<_> =
            (0..).zip(&module.globals).filter_map(|(index, global)| Some((index, global.initial?))).collect();
        out.words(&[(module.globals.len() - own.len()) as u32]);
        out.list(own, |out, (_, initial)| out.initial(initial));
        out.list(&module.exports, |out, export| {
            out.words(&[export.sort as u32, export.index]);
            out.bytes(export.name.as_bytes());
            match export.sort {
                Sort::Function => out.words(&[(self.thunk)(Thunk::Entry(export.index))]),
                Sort::Global => write_type(out, export.sort, export.index),
                _ => out.words(&[0]),
            }
        });
        out.list(&module.elements, |out, segment| {
            out.destination(segment);
            out.list(&segment.items, |out, &item| out.initial(item));
        });
        out.list(&module.data, |out, segment| {
            out.destination(segment);
            out.bytes(&segment.items);
        });
        out.words(&[module.start.map_or(ABSENT, |start| (self.thunk)(Thunk::Entry(start)))]);
        out.0
    }
}
