//! Writes SPIR-V from the vector form. `docs/spirv-output.md` says what is kept.
//!
//! The input module's global section is copied, so the interface cannot change, and each entry point
//! is written as one function. [`typing`] first gives each value a SPIR-V type. Then one sweep
//! emits the instructions, except those that only rearrange lanes or members: these wait until
//! something uses them, so that they can merge into shuffles or vanish. Last, [`prune`] drops the globals that
//! nothing uses, and the result is validated.

mod arithmetic;
mod carried;
mod control;
mod debug;
mod declarations;
mod disassemble;
mod handles;
mod operands;
mod prune;
mod relaxed;
mod system;
mod typing;
mod unchanged;

pub use system::{Share, write};

pub use arithmetic::is_native;
pub use disassemble::disassemble;
pub use unchanged::unchanged;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op as Spv;

use super::Output;
use crate::analysis::Uses;
use crate::ir::{Code, Location, Op, Properties, Shader, Value};
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::put;
use declarations::Declarations;
use typing::Typing;

type Words = SmallVec<[u32; 8]>;

/// One worker's buffers.
#[derive(Default)]
pub struct Writer {
    declarations: Declarations,
    extended: debug::Extended,
    typing: Typing,
    relaxed: relaxed::Relaxed,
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
    /// Each image or sampler, with the last block that it was written in.
    handles: FxHashMap<Value, (u32, handles::Handle)>,
    arm_is_open: Vec<bool>,
    frames: Vec<control::Frame>,
}

/// The writing of one function.
struct Scribe<'a> {
    shader: &'a Shader,
    function: &'a Code,
    liveness: &'a Uses,
    typing: &'a Typing,
    relaxed: &'a relaxed::Relaxed,
    extended: &'a debug::Extended,
    declarations: &'a mut Declarations,
    out: &'a mut Buffers,
    block: control::Block,
    arm: u32,
    /// What the last `OpLine` of this block said.
    location: Location,
    writes_lines: bool,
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
        Some((grammar::op(instruction[0])?, instruction))
    })
}

impl Writer {
    /// Starts a module, with or without debug information.
    pub fn start(&mut self, strips: bool) {
        self.strips = strips;
        self.functions.clear();
    }

    /// Adds an entry point. All those of one module must have been read from the same input.
    pub fn add_entry_point(&mut self, shader: &Shader, function: &Code, liveness: &Uses) -> Result<()> {
        let Writer { declarations, extended, typing, relaxed, buffers, functions, strips, .. } = self;
        if shader.carried.globals.is_empty() {
            return Err(Error::unsupported("SPIR-V is written only from SPIR-V or GLSL, not from IR text"));
        } else if functions.is_empty() {
            declarations.read(&shader.carried);
            extended.read(&shader.carried.globals);
        }
        if !declarations.add_entry_point(&shader.carried) {
            return Ok(());
        }
        typing.infer(shader, function, liveness, declarations);
        relaxed.clear();
        if declarations.has_relaxed {
            relaxed.infer(shader, function, liveness, typing);
        }
        buffers.reset(shader, function);
        let entry = declarations.new_id();
        let location = Location::default();
        let block = control::Block::entry(entry);
        let writes_lines = !*strips;
        Scribe {
            shader,
            function,
            liveness,
            typing,
            relaxed,
            extended,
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
        for id in self.extended.survivors(&shader.carried, &self.declarations, self.strips)? {
            self.declarations.keep(id);
        }
        self.declarations.write(&shader.carried, &mut code)?;
        self.pruner.run(&mut code, &self.functions, self.strips)?;
        code.extend(&self.functions);
        unchanged::output(code, binary)
    }
}

impl Buffers {
    fn reset(&mut self, shader: &Shader, function: &Code) {
        self.variables.clear();
        self.body.clear();
        self.ids.clear();
        self.ids.resize(function.len(), 0);
        self.variable_ids.clear();
        self.variable_ids.resize(shader.variables.len(), 0);
        self.locals.clear();
        self.shared.clear();
        self.handles.clear();
        self.arm_is_open.clear();
        self.arm_is_open.push(true);
        self.frames.clear();
    }
}

impl Scribe<'_> {
    fn write_body(&mut self) -> Result<()> {
        self.check_merges()?;
        self.define_debug_function();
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
