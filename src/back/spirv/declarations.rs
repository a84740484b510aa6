//! The global section: the input's, less what went with its functions, plus the types and constants that are new.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, Op as Spv, StorageClass};

use super::typing::Sort;
use super::{Words, instructions, key};
use crate::ir::{Carried, Type, sign_extend};
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::{GLSL, string_words};
use crate::support::spirv::operands::decoration_takes_ids;
use crate::support::spirv::{HEADER_WORDS, put};

/// SPIR-V's own limit on the id bound.
const MAX_IDS: u32 = 4_194_303;

#[derive(Default)]
pub struct Declarations {
    bound: u32,
    /// By id: whether the output has it.
    kept: Vec<bool>,
    /// The word offset of each `OpEntryPoint` that the output has.
    entry_points: Vec<usize>,
    /// The types of images, samplers and logical pointers.
    unmergeable: FxHashSet<u32>,
    /// The scalar and vector types.
    numbers: FxHashMap<u32, (Sort, Type)>,
    /// The few of those that functions have asked for, which most instructions do.
    asked: Vec<(Sort, Type, u32)>,
    /// Types and constants by their opcode and operands.
    known: FxHashMap<Words, u32>,
    new_globals: Vec<u32>,
    new_decorations: Vec<u32>,
    glsl: Option<u32>,
    imports_glsl: bool,
    /// With this capability, `FPFastMathMode` takes the place of `NoContraction`.
    pub has_float_controls: bool,
    pub selects_by_scalar: bool,
    pub has_relaxed: bool,
    /// The sum of the sizes at which the module may compute with integers.
    pub integer_sizes: u8,
}

impl Declarations {
    pub fn read(&mut self, carried: &Carried) {
        self.bound = carried.globals[3];
        self.kept.clear();
        self.kept.resize(carried.globals.len().min(self.bound as usize), false);
        self.numbers.clear();
        self.asked.clear();
        self.known.clear();
        self.new_globals.clear();
        self.new_decorations.clear();
        self.glsl = None;
        self.has_float_controls = false;
        self.selects_by_scalar = carried.globals[1] >= 0x1_0400;
        self.has_relaxed = false;
        self.integer_sizes = 32;
        self.entry_points.clear();
        self.unmergeable.clear();
        for (op, w) in instructions(&carried.globals[HEADER_WORDS..]) {
            match op {
                Spv::Capability => match Capability::from_u32(w[1]) {
                    Some(Capability::FloatControls2) => self.has_float_controls = true,
                    Some(Capability::Int8) => self.integer_sizes |= 8,
                    Some(Capability::Int16) => self.integer_sizes |= 16,
                    Some(Capability::Int64 | Capability::Int64Atomics) => self.integer_sizes |= 64,
                    _ => {}
                },
                Spv::ExtInstImport if w[2..] == GLSL => self.glsl = Some(w[1]),
                Spv::Decorate => self.has_relaxed |= w[2] == Decoration::RelaxedPrecision as u32,
                Spv::TypePointer | Spv::TypeUntypedPointerKHR if w[2] == StorageClass::PhysicalStorageBuffer as u32 => {
                }
                Spv::TypePointer | Spv::TypeUntypedPointerKHR | Spv::TypeAccelerationStructureKHR => {
                    self.unmergeable.insert(w[1]);
                }
                Spv::TypeImage | Spv::TypeSampler | Spv::TypeSampledImage => _ = self.unmergeable.insert(w[1]),
                Spv::TypeBool | Spv::TypeInt | Spv::TypeFloat | Spv::TypeVector => self.read_number_type(op, w),
                Spv::Constant | Spv::ConstantTrue | Spv::ConstantFalse | Spv::ConstantComposite | Spv::Undef => {
                    self.known.entry(key(op, w[1], &w[3..])).or_insert(w[2]);
                }
                _ => {}
            }
            match op {
                // Kept only if the function still names it.
                Spv::Variable if w[3] == StorageClass::Private as u32 => {}
                Spv::Variable | Spv::Undef | Spv::UntypedVariableKHR => self.keep(w[2]),
                Spv::String | Spv::ExtInstImport | Spv::DecorationGroup => self.keep(w[1]),
                _ if op.is_constant() && w.len() > 2 => self.keep(w[2]),
                _ if op.is_type() => self.keep(w[1]),
                _ => {}
            }
        }
        self.imports_glsl = self.glsl.is_some();
    }

    /// Says whether its function is still to be written, since entry points may share one.
    pub fn add_entry_point(&mut self, carried: &Carried) -> bool {
        let is_new = !self.is_kept(carried.function[2]);
        self.keep(carried.function[2]);
        self.entry_points.push(carried.entry_point);
        is_new
    }

    /// Keeps a function variable. If another entry point has taken its id, it gets a new one with its decorations.
    pub fn keep_local(&mut self, carried: &Carried, id: u32) -> u32 {
        if !self.is_kept(id) {
            self.keep(id);
            return id;
        }
        let copy = self.new_id();
        let decorations =
            instructions(&carried.globals[HEADER_WORDS..]).filter(|&(op, w)| op == Spv::Decorate && w[1] == id);
        decorations.for_each(|(_, w)| self.decorate(copy, &w[2..]));
        copy
    }

    fn read_number_type(&mut self, op: Spv, w: &[u32]) {
        let number = match (op, &w[2..]) {
            (Spv::TypeBool, _) => Some((Sort::Bool, Type::BOOL)),
            (Spv::TypeInt, &[bits, 0]) => Some((Sort::Unsigned, Type::scalar(bits as u8))),
            (Spv::TypeInt, &[bits, _]) => Some((Sort::Signed, Type::scalar(bits as u8))),
            (Spv::TypeFloat, &[bits]) => Some((Sort::Float, Type::scalar(bits as u8))),
            (Spv::TypeVector, &[lane, lanes]) => {
                self.numbers.get(&lane).map(|&(sort, ty)| (sort, Type::new(ty.bits, lanes as u8)))
            }
            _ => None,
        };
        self.numbers.extend(number.map(|number| (w[1], number)));
        self.known.insert(key(op, 0, &w[2..]), w[1]);
    }

    pub fn keep(&mut self, id: u32) {
        if id as usize >= self.kept.len() {
            self.kept.resize(id as usize + 1, false);
        }
        self.kept[id as usize] = true;
    }

    /// Whether no phi may have this type.
    pub fn cannot_be_merged(&self, ty: u32) -> bool {
        self.unmergeable.contains(&ty)
    }

    /// The id that `new_id` gives next.
    pub fn next_id(&self) -> u32 {
        self.bound
    }

    pub fn is_kept(&self, id: u32) -> bool {
        self.kept.get(id as usize) == Some(&true)
    }

    pub fn new_id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    /// The sort of a value of the IR's type `like` that has the SPIR-V type `ty`.
    pub fn sort_of(&self, ty: u32, like: Type) -> Sort {
        // A number that the module cannot compute with is a token, and so has another size.
        self.numbers.get(&ty).filter(|(_, own)| *own == like).map_or(Sort::Token(ty), |&(sort, _)| sort)
    }

    /// The integers to use where it does not matter: those that need no new type, if any.
    pub fn usual_integer(&self) -> Sort {
        if self.known.contains_key(&key(Spv::TypeInt, 0, &[32, 0])) { Sort::Unsigned } else { Sort::Signed }
    }

    pub fn glsl(&mut self) -> u32 {
        let id = self.glsl.unwrap_or_else(|| self.new_id());
        *self.glsl.insert(id)
    }

    pub fn decorate(&mut self, id: u32, decoration: &[u32]) {
        let op = if decoration_takes_ids(decoration) { Spv::DecorateId } else { Spv::Decorate };
        put(&mut self.new_decorations, op, &[id], decoration);
    }

    /// A type, or with `ty` a constant.
    pub fn declare(&mut self, op: Spv, ty: Option<u32>, operands: &[u32]) -> u32 {
        *self.known.entry(key(op, ty.unwrap_or(0), operands)).or_insert_with(|| {
            let head: Words = ty.into_iter().chain([self.bound]).collect();
            put(&mut self.new_globals, op, &head, operands);
            self.bound += 1;
            self.bound - 1
        })
    }

    /// A pointer type with the storage class of another.
    pub fn pointer_like(&mut self, carried: &Carried, other: u32, pointee: u32) -> u32 {
        let mut all = instructions(&carried.globals[HEADER_WORDS..]);
        let found = all.find(|&(op, w)| op == Spv::TypePointer && w[1] == other);
        let (_, w) = found.expect("the module declares its pointer types");
        self.declare(Spv::TypePointer, None, &[w[2], pointee])
    }

    pub fn type_id(&mut self, sort: Sort, ty: Type) -> u32 {
        if let Some(&(.., id)) = self.asked.iter().find(|known| (known.0, known.1) == (sort, ty)) {
            return id;
        }
        let lane = match sort {
            Sort::Token(id) => return id,
            Sort::Bool => self.declare(Spv::TypeBool, None, &[]),
            Sort::Float => self.declare(Spv::TypeFloat, None, &[ty.bits.into()]),
            _ => self.declare(Spv::TypeInt, None, &[ty.bits.into(), (sort == Sort::Signed).into()]),
        };
        let id = if ty.lanes == 1 { lane } else { self.declare(Spv::TypeVector, None, &[lane, ty.lanes.into()]) };
        self.asked.push((sort, ty, id));
        id
    }

    /// `pattern` in every lane.
    pub fn constant(&mut self, sort: Sort, ty: Type, pattern: u64) -> u32 {
        let id = self.type_id(sort, ty);
        match sort {
            Sort::Token(_) => self.declare(Spv::ConstantNull, Some(id), &[]),
            _ if ty.lanes > 1 => {
                let lanes = [self.constant(sort, ty.lane(), pattern); 16];
                self.declare(Spv::ConstantComposite, Some(id), &lanes[..ty.lanes.into()])
            }
            _ => {
                let (op, words) = scalar_constant(sort, ty, pattern);
                self.declare(op, Some(id), &words)
            }
        }
    }

    pub fn undef(&mut self, ty: u32) -> u32 {
        self.declare(Spv::Undef, Some(ty), &[])
    }

    pub fn write(&mut self, carried: &Carried, code: &mut Vec<u32>) -> Result<()> {
        if self.bound > MAX_IDS {
            return Err(Error::limit(format!("the output's id bound is over {MAX_IDS}")));
        }
        let globals = &carried.globals;
        code.extend([globals[0], globals[1], globals[2], self.bound, 0]);
        let specialized = |id| carried.specialized.iter().find(|&&(given, _)| given == id).map(|&(_, bits)| bits);
        let mut at = HEADER_WORDS;
        for (op, w) in instructions(&globals[HEADER_WORDS..]) {
            if !self.new_decorations.is_empty() && (op.is_type() || matches!(op, Spv::Line | Spv::NoLine)) {
                code.append(&mut self.new_decorations);
            }
            let is_wanted = match op {
                Spv::MemoryModel => {
                    self.glsl
                        .filter(|_| !self.imports_glsl)
                        .into_iter()
                        .for_each(|id| put(code, Spv::ExtInstImport, &[id], &GLSL));
                    true
                }
                Spv::EntryPoint if self.entry_points.contains(&at) => {
                    let name_end = 3 + string_words(&w[3..]);
                    let interface: Words = w[name_end..].iter().copied().filter(|&id| self.is_kept(id)).collect();
                    put(code, op, &w[1..name_end], &interface);
                    false
                }
                Spv::GroupDecorate => {
                    put(code, op, &w[1..2], &w[2..].iter().copied().filter(|&id| self.is_kept(id)).collect::<Words>());
                    false
                }
                Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse => {
                    match specialized(w[2]).zip(self.numbers.get(&w[1])) {
                        Some((bits, &(sort, ty))) => {
                            let (op, words) = scalar_constant(sort, ty, bits);
                            put(code, op, &w[1..3], &words);
                            false
                        }
                        None => true,
                    }
                }
                Spv::Decorate if w[2] == Decoration::SpecId as u32 => specialized(w[1]).is_none(),
                Spv::ExecutionMode
                | Spv::ExecutionModeId
                | Spv::Name
                | Spv::Decorate
                | Spv::DecorateId
                | Spv::DecorateString => self.is_kept(w[1]),
                Spv::Variable | Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => self.is_kept(w[2]),
                Spv::EntryPoint => false,
                _ => true,
            };
            if is_wanted {
                code.extend_from_slice(w);
            }
            at += w.len();
        }
        code.append(&mut self.new_globals);
        Ok(())
    }
}

fn scalar_constant(sort: Sort, ty: Type, pattern: u64) -> (Spv, Words) {
    let pattern = if sort == Sort::Signed { sign_extend(pattern, ty.bits) as u64 } else { pattern & ty.mask() };
    match ty.bits {
        1 => (if pattern == 0 { Spv::ConstantFalse } else { Spv::ConstantTrue }, Words::new()),
        bits => {
            (Spv::Constant, Words::from_slice(&[pattern as u32, (pattern >> 32) as u32][..1 + usize::from(bits == 64)]))
        }
    }
}
