//! Writes SPIR-V from the vector form. `docs/spirv-output.md` says what is kept.
//!
//! The input module's global section is copied, so the interface cannot change, and each entry point
//! is written as one function. [`typing`] first gives each value a SPIR-V type. Then one sweep
//! emits the instructions, except those that only rearrange lanes or members: these wait until
//! something uses them, so that they can merge into shuffles or vanish. Last, [`prune`] drops the globals that
//! nothing uses.

mod arithmetic;
mod carried;
mod control;
mod declarations;
mod operands;
mod prune;
mod typing;

pub use arithmetic::is_native;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op as Spv;

use crate::analysis::Liveness;
use crate::error::{Error, Result};
use crate::ir::{Function, Location, Op, Properties, Shader, Value};
use crate::target::{Output, Statistics};
use declarations::Declarations;
use typing::Typing;

const HEADER_WORDS: usize = 5;

type Words = SmallVec<[u32; 8]>;

/// One worker's buffers.
#[derive(Default)]
pub struct Writer {
    declarations: Declarations,
    typing: Typing,
    buffers: Buffers,
    pruner: prune::Pruner,
    /// Those that have been added to the module.
    functions: Vec<u32>,
    strips: bool,
}

#[derive(Default)]
struct Buffers {
    /// The function's `OpVariable`s, and the instructions after them.
    variables: Vec<u32>,
    body: Vec<u32>,
    /// The id of each value that has been emitted, and of each private variable.
    ids: Vec<u32>,
    variable_ids: Vec<u32>,
    /// The id that each of the input's function variables has here.
    locals: FxHashMap<u32, u32>,
    /// The id of each shared instruction, and the arm that it is in.
    shared: FxHashMap<Words, (u32, u32)>,
    arm_is_open: Vec<bool>,
    frames: Vec<control::Frame>,
}

/// The writing of one function.
struct Scribe<'a> {
    shader: &'a Shader,
    function: &'a Function,
    liveness: &'a Liveness,
    typing: &'a Typing,
    declarations: &'a mut Declarations,
    out: &'a mut Buffers,
    block: control::Block,
    arm: u32,
    /// What the last `OpLine` of this block said.
    location: Location,
    writes_lines: bool,
}

/// Appends an instruction.
pub fn put(words: &mut Vec<u32>, op: Spv, head: &[u32], rest: &[u32]) {
    words.push(((1 + head.len() + rest.len()) as u32) << 16 | op as u32);
    words.extend_from_slice(head);
    words.extend_from_slice(rest);
}

/// What tells a pure instruction, a constant or a type from others. A type has 0 for `ty`.
fn key(op: Spv, ty: u32, operands: &[u32]) -> Words {
    let mut key = Words::from_slice(&[op as u32, ty]);
    key.extend_from_slice(operands);
    key
}

/// The instructions in words that are known to be well framed.
fn instructions(mut words: &[u32]) -> impl Iterator<Item = (Spv, &[u32])> {
    std::iter::from_fn(move || {
        let instruction = words.split_off(..*words.first()? as usize >> 16)?;
        Some((Spv::from_u32(instruction[0] & 0xffff)?, instruction))
    })
}

impl Writer {
    /// Starts a module, with or without debug information.
    pub fn start(&mut self, strips: bool) {
        self.strips = strips;
        self.functions.clear();
    }

    /// Adds an entry point. All those of one module must have been read from the same input.
    pub fn add_entry_point(&mut self, shader: &Shader, function: &Function, liveness: &Liveness) -> Result<()> {
        let Writer { declarations, typing, buffers, functions, strips, .. } = self;
        if shader.carried.globals.is_empty() {
            return Err(Error::unsupported("SPIR-V is written only from SPIR-V or GLSL, not from IR text"));
        } else if functions.is_empty() {
            declarations.read(&shader.carried);
        }
        if !declarations.add_entry_point(&shader.carried) {
            return Ok(());
        }
        typing.infer(shader, function, liveness, declarations);
        buffers.reset(shader, function);
        let (entry, location) = (declarations.new_id(), Location::default());
        let (block, writes_lines) = (control::Block::entry(entry), !*strips);
        Scribe {
            shader,
            function,
            liveness,
            typing,
            declarations,
            out: buffers,
            block,
            arm: 0,
            location,
            writes_lines,
        }
        .write_body()?;
        put(functions, Spv::Function, &shader.carried.function[1..], &[]);
        put(functions, Spv::Label, &[entry], &[]);
        functions.extend(&buffers.variables);
        functions.extend(&buffers.body);
        put(functions, Spv::FunctionEnd, &[], &[]);
        Ok(())
    }

    /// `shader` is any of those that were added. `binary` asks for the bytes of the file too.
    pub fn finish(&mut self, shader: &Shader, binary: bool) -> Result<Output> {
        let mut code = Vec::with_capacity(shader.carried.globals.len() + self.functions.len() + 256);
        self.declarations.write(&shader.carried, &mut code)?;
        self.pruner.run(&mut code, &self.functions, self.strips);
        code.extend(&self.functions);

        let mut statistics = Statistics { code_size: 4 * code.len() as u32, ..Statistics::default() };
        for (op, _) in instructions(&self.functions) {
            statistics.instructions += u32::from(!matches!(op, Spv::Line | Spv::NoLine));
            statistics.loops += u32::from(op == Spv::LoopMerge);
        }
        let binary = binary.then(|| code.iter().flat_map(|word| word.to_le_bytes()).collect());
        Ok(Output { code, statistics, binary, ..Output::default() })
    }
}

/// A module as text.
pub fn disassemble(code: &[u32]) -> Result<String> {
    use rspirv::binary::Disassemble;
    let module =
        rspirv::dr::load_words(code).map_err(|error| Error::unsupported(format!("its disassembly: {error}")))?;
    Ok(module.disassemble() + "\n")
}

impl Buffers {
    fn reset(&mut self, shader: &Shader, function: &Function) {
        self.variables.clear();
        self.body.clear();
        self.ids.clear();
        self.ids.resize(function.len(), 0);
        self.variable_ids.clear();
        self.variable_ids.resize(shader.variables.len(), 0);
        self.locals.clear();
        self.shared.clear();
        self.arm_is_open.clear();
        self.arm_is_open.push(true);
        self.frames.clear();
    }
}

impl Scribe<'_> {
    fn write_body(&mut self) -> Result<()> {
        let mut value = Value(0);
        while value < self.function.end() {
            let op = self.function.op(value);
            if op.is(Properties::CONTROL) {
                value = self.control(value);
            } else if self.block.is_open && self.takes_place(value) {
                self.note_location(value);
                self.out.ids[value.index()] = match op {
                    Op::Terminate | Op::Demote => self.discard(value),
                    _ if op.is(Properties::ARITHMETIC) => self.arithmetic(value)?,
                    _ => self.carried(value)?,
                };
            }
            value = value.next();
        }
        self.end_block(Spv::Return, &[]);
        Ok(())
    }

    /// Whether an instruction is emitted where it stands.
    fn takes_place(&self, value: Value) -> bool {
        let op = self.function.op(value);
        self.liveness.is_live(value) && op != Op::Phi && !op.is(Properties::FLOATING) && !self.waits_for_use(value)
    }

    fn note_location(&mut self, value: Value) {
        let location = self.function.location(value);
        if self.writes_lines && std::mem::replace(&mut self.location, location) != location {
            match self.shader.carried.files.get(location.file() as usize).filter(|_| location.line() != 0) {
                Some(&file) => self.statement(Spv::Line, &[file, location.line(), 0]),
                None => self.statement(Spv::NoLine, &[]),
            }
        }
    }

    fn statement(&mut self, op: Spv, operands: &[u32]) {
        put(&mut self.out.body, op, operands, &[]);
    }

    fn expression(&mut self, op: Spv, ty: u32, operands: &[u32]) -> u32 {
        let id = self.declarations.new_id();
        put(&mut self.out.body, op, &[ty, id], operands);
        id
    }

    /// Emits a pure instruction, unless the same one dominates this place.
    fn shared(&mut self, op: Spv, ty: u32, operands: &[u32]) -> u32 {
        let key = key(op, ty, operands);
        if let Some(&(id, arm)) = self.out.shared.get(&key)
            && self.out.arm_is_open[arm as usize]
        {
            return id;
        }
        let id = self.expression(op, ty, operands);
        self.out.shared.insert(key, (id, self.arm));
        id
    }
}
