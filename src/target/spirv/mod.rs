//! Writes SPIR-V from the vector form. `docs/spirv-output.md` says what is kept.
//!
//! The input module's global section is copied, so the interface cannot change, and the entry point
//! is written as one function. [`typing`] first gives each value a SPIR-V type. Then one sweep
//! emits the instructions, except those that only rearrange lanes or members: these wait until
//! something uses them, so that they can merge into shuffles or vanish.

mod arithmetic;
mod carried;
mod control;
mod declarations;
mod operands;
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

type Words = SmallVec<[u32; 8]>;

/// One worker's buffers.
#[derive(Default)]
pub struct Writer {
    declarations: Declarations,
    typing: Typing,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    /// The function's `OpVariable`s, and the instructions after them.
    variables: Vec<u32>,
    body: Vec<u32>,
    /// The id of each value that has been emitted, and of each private variable.
    ids: Vec<u32>,
    variable_ids: Vec<u32>,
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
}

/// Appends an instruction.
fn put(words: &mut Vec<u32>, op: Spv, head: &[u32], rest: &[u32]) {
    words.push(((1 + head.len() + rest.len()) as u32) << 16 | op as u32);
    words.extend(head.iter().chain(rest));
}

/// The instructions in words that are known to be well framed.
fn instructions(mut words: &[u32]) -> impl Iterator<Item = (Spv, &[u32])> {
    std::iter::from_fn(move || {
        let instruction = words.split_off(..*words.first()? as usize >> 16)?;
        Some((Spv::from_u32(instruction[0] & 0xffff)?, instruction))
    })
}

impl Writer {
    /// `binary` asks for the bytes of the file too.
    pub fn run(&mut self, shader: &Shader, function: &Function, liveness: &Liveness, binary: bool) -> Result<Output> {
        let Writer { declarations, typing, buffers } = self;
        if shader.carried.globals.is_empty() {
            return Err(Error::unsupported("SPIR-V is written only from SPIR-V or GLSL, not from IR text"));
        }
        declarations.read(&shader.carried);
        typing.infer(shader, function, liveness, declarations);
        buffers.reset(shader, function);
        let (entry, location) = (declarations.new_id(), Location::default());
        let block = control::Block::entry(entry);
        Scribe { shader, function, liveness, typing, declarations, out: buffers, block, arm: 0, location }
            .write_body()?;

        let mut code = Vec::with_capacity(shader.carried.globals.len() + buffers.body.len() + 256);
        declarations.write(&shader.carried, &mut code)?;
        let start = code.len();
        put(&mut code, Spv::Function, &shader.carried.function[1..], &[]);
        put(&mut code, Spv::Label, &[entry], &[]);
        code.extend(buffers.variables.iter().chain(&buffers.body));
        put(&mut code, Spv::FunctionEnd, &[], &[]);

        let mut statistics = Statistics { code_size: 4 * code.len() as u32, ..Statistics::default() };
        for (op, _) in instructions(&code[start..]) {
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
        if std::mem::replace(&mut self.location, location) != location {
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
        let key: Words = [op as u32, ty].iter().chain(operands).copied().collect();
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
