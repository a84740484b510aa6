//! The stages of a ray tracing pipeline, which end by jumping to whatever runs next. `docs/amd-rays.md` has the convention.
//!
//! A call saves what is live in the shader's frame, leaves a handle to come back to, and ends the shader. So the shader
//! has one *part* for its start and one for each call, with a copy of all that can follow. The handle's tag picks the part.

use rustc_hash::FxHashMap;

use super::Body;
use super::crossing::{Crossing, edge_row, is_given};
use super::writer::Writer;
use crate::back::amd::abi::Argument;
use crate::back::amd::tracing::{self, HANDLE_BYTES, Priority, RECORD_OFFSET};
use crate::ir::ray::{Call, Callee, handed, word};
use crate::ir::{
    Access, Builtin, Code, Flags, Hint, Label, Op, Packed, Properties, Shader, Space, Stage, SystemValue, Type, Value,
    Values,
};
use crate::support::error::{Error, Result};

/// The instructions that all parts together may have.
const MAX_SIZE: usize = 2_000_000;
const MAX_FRAME: u32 = 1 << 17;

/// Where things are from the stack pointer on. The handle to return to comes first, and then what a call saves.
struct Frame {
    /// By variable.
    offsets: Vec<u32>,
    outgoing: u32,
    size: u32,
}

impl Frame {
    fn new(body: &Body, crossing: &Crossing) -> Result<Self> {
        let saved = crossing.calls.iter().map(|call| call.saved.iter().map(|it| it.dwords(body.function)).sum::<u32>());
        let mut size = HANDLE_BYTES + 4 * saved.max().unwrap_or(0);
        let mut offsets = vec![0; body.shader.variables.len()];
        let mut outgoing = 0;
        for value in body.live().filter(|&value| body.function.op(value) == Op::Variable) {
            let index = body.function.immediate(value) as usize;
            let variable = &body.shader.variables[index];
            let is_outgoing = (variable.space, variable.binding) == (Space::Stack, handed::OUTGOING);
            if is_outgoing || variable.space == Space::Private {
                offsets[index] = size;
                outgoing = if is_outgoing { size } else { outgoing };
                size = size.saturating_add(variable.size).min(MAX_FRAME + 1).next_multiple_of(4);
            }
        }
        if size > MAX_FRAME {
            return Err(Error::limit(format!("the shader needs more than {MAX_FRAME} bytes of private memory")));
        }
        Ok(Self { offsets, outgoing, size: if crossing.calls.is_empty() { 0 } else { size } })
    }
}

/// A construct of the shader that is open in the copy.
struct Open {
    opening: Value,
    /// It was open already where the part starts. What is left of its arm, or of its trip, is in a block.
    is_resumed: bool,
    /// This copy of a loop goes on after a trip that was resumed, and so ends the block of that.
    follows_trip: bool,
}

struct Parts<'a, 'w> {
    writer: &'a mut Writer<'w>,
    shader: &'a Shader,
    function: &'a Code,
    body: &'a Body<'a>,
    crossing: &'a Crossing,
    frame: &'a Frame,
    /// What each of the shader's values is in the part in hand.
    copies: Vec<Value>,
    open: Vec<Open>,
    labels: FxHashMap<Value, Label>,
    /// The block around all parts. Its edges carry what the next shader is given.
    exit: Label,
    stack_pointer: Value,
    verdict: Option<Value>,
}

pub fn wrap(writer: &mut Writer, body: Body) -> Result<()> {
    writer.machine.generation.require_rdna2("ray tracing shaders")?;
    let crossing = &Crossing::find(&body);
    let frame = &Frame::new(&body, crossing)?;
    writer.abi.stack_frame = frame.size;
    writer.abi.hands_on = body.shader.stage != Stage::RayGeneration || !crossing.calls.is_empty();
    let exit = writer.begin_block();
    let mut parts = Parts {
        writer,
        shader: body.shader,
        function: body.function,
        body: &body,
        crossing,
        frame,
        copies: vec![Value::NONE; body.function.len()],
        open: Vec::new(),
        labels: FxHashMap::default(),
        exit,
        stack_pointer: Value::NONE,
        verdict: None,
    };
    for index in 0..crossing.calls.len() {
        let part = parts.writer.field(Argument::CurrentHandle(1), tracing::PART);
        let is_here = parts.writer.op_constant(Op::Ieq, part, index as u64 + 1);
        parts.writer.begin_if(is_here, Hint::Never);
        parts.resume(index)?;
        parts.writer.end(&[]);
    }
    parts.stack_pointer = parts.writer.argument(Argument::StackPointer);
    parts.copy_from(Value(0))?;
    let handed = writer.end(&[]);
    if !handed.is_empty() {
        writer.emit(Op::HandOn, Type::VOID, &handed, 0);
    }
    Ok(())
}

impl Parts<'_, '_> {
    fn on_stack(&mut self, offset: u32) -> ([Value; 2], u64) {
        let access = Access { offset, space: Space::Stack, align_log2: 2, ..Access::default() };
        ([self.writer.u32(0), self.stack_pointer], access.pack())
    }

    fn store(&mut self, offset: u32, dwords: &[Value]) {
        let ([base, place], access) = self.on_stack(offset);
        let data = self.writer.vector(dwords);
        self.writer.emit(Op::Store, Type::VOID, &[base, place, data], access);
    }

    fn load(&mut self, offset: u32, dwords: u32) -> Values {
        let (operands, access) = self.on_stack(offset);
        let loaded = self.writer.emit(Op::Load, Type::new(32, dwords as u8), &operands, access);
        self.writer.lanes(loaded)
    }

    /// The copy of a value. What was not worth saving is made again.
    fn get(&mut self, value: Value) -> Value {
        let copy = self.copies[value.index()];
        if copy != Value::NONE && self.writer.is_visible(copy) {
            return copy;
        }
        let made = match self.function.op(value) {
            Op::Variable if is_given(self.shader, self.function, value) => {
                let is_data =
                    self.shader.variables[self.function.immediate(value) as usize].binding == handed::INCOMING;
                self.writer.argument(if is_data { Argument::Data } else { Argument::Attributes })
            }
            Op::Builtin => match self.function.fields(value) {
                SystemValue { name: Builtin::Ray, component } => self.writer.argument(Argument::RayWord(component)),
                SystemValue { name: Builtin::LaunchId, component } => {
                    self.writer.argument(Argument::LaunchId(component))
                }
                SystemValue { name: Builtin::LaunchSize, component } => {
                    self.writer.argument(Argument::LaunchSize(component))
                }
                _ => self.copy(value),
            },
            _ => self.copy(value),
        };
        self.copies[value.index()] = made;
        made
    }

    fn get_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn copy(&mut self, value: Value) -> Value {
        let function = self.function;
        let mut operands = self.get_all(function.operands(value));
        let mut immediate = function.immediate(value);
        self.writer.flags = Flags::empty();
        if matches!(function.op(value), Op::Load | Op::Store) {
            immediate = self.moved_to_stack(value, &mut operands).pack();
        }
        self.writer.imitate(function, value);
        if function.op(value) == Op::Descriptor && self.frame.size > 0 {
            // Lanes that come back together may have left on different trips.
            self.writer.flags |= Flags::NON_UNIFORM;
        }
        let copy = self.writer.emit(function.op(value), function.ty(value), &operands, immediate);
        self.writer.flags = Flags::empty();
        copy
    }

    /// Private memory is on the stack too, if another shader may run before this one ends.
    fn moved_to_stack(&mut self, value: Value, operands: &mut [Value]) -> Access {
        let access: Access = self.function.fields(value);
        if access.space != Space::Stack && (access.space != Space::Private || self.frame.size == 0) {
            return access;
        }
        let base = self.function.operand(value, 0);
        let start = if is_given(self.shader, self.function, base) { operands[0] } else { self.stack_pointer };
        operands[0] = self.writer.u32(0);
        operands[1] = self.writer.add(start, operands[1]);
        let offset = access.offset.wrapping_add(self.frame.offsets[self.function.immediate(base) as usize]);
        Access { space: Space::Stack, offset, align_log2: access.align_log2.min(2), ..access }
    }

    fn row(&mut self, marker: Value) -> Values {
        match self.writer.is_reachable() {
            true => self.get_all(&edge_row(self.body, marker)),
            false => Values::new(),
        }
    }

    fn define_phis(&mut self, marker: Value, merged: &[Value]) {
        let phis = self.function.phis(marker).filter(|&phi| self.body.uses.is_live(phi));
        phis.zip(merged).for_each(|(phi, &copy)| self.copies[phi.index()] = copy);
    }

    fn begin_loop(&mut self, opening: Value, mut carried: Values, follows_trip: bool) {
        let label = self.writer.begin_loop(self.function.link(opening).hint, &mut carried);
        self.define_phis(opening, &carried);
        self.labels.insert(opening, label);
        self.open.push(Open { opening, is_resumed: false, follows_trip });
    }

    /// Emits a marker or a `break`, and gives the position to go on from.
    fn control(&mut self, marker: Value) -> Value {
        let function = self.function;
        let op = function.op(marker);
        let row = self.row(marker);
        match op {
            Op::If => {
                let condition = self.get(function.operand(marker, 0));
                self.writer.begin_if(condition, function.link(marker).hint);
            }
            Op::Block => _ = self.labels.insert(marker, self.writer.begin_block()),
            Op::Loop => self.begin_loop(marker, row, false),
            Op::Break => self.writer.break_to(self.labels[&function.link(marker).target], &row),
            _ => return self.end_arm(marker, row),
        }
        if matches!(op, Op::If | Op::Block) {
            self.open.push(Open { opening: marker, is_resumed: false, follows_trip: false });
        }
        marker.next()
    }

    fn end_arm(&mut self, marker: Value, row: Values) -> Value {
        let op = self.function.op(marker);
        let &Open { opening, is_resumed, follows_trip } = self.open.last().expect("a construct is open");
        if op == Op::Else && !is_resumed {
            self.writer.begin_else(&row);
            return marker.next();
        }
        self.open.pop();
        if op == Op::EndLoop && is_resumed && self.writer.is_reachable() {
            self.begin_loop(opening, row, true);
            return opening.next();
        }
        let mut merged = self.writer.end(&row);
        if follows_trip {
            merged = self.writer.end(&merged);
        }
        let closing = self.function.closing(opening);
        self.define_phis(closing, &merged);
        closing.next()
    }

    /// Copies all that can run from `position` on.
    fn copy_from(&mut self, mut position: Value) -> Result<()> {
        let function = self.function;
        while position < function.end() {
            if self.writer.function().len() > MAX_SIZE {
                return Err(Error::limit(format!(
                    "the shader has over {MAX_SIZE} instructions with a part for each call"
                )));
            }
            let op = function.op(position);
            let ends_arm = matches!(op, Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop);
            let runs = self.writer.is_reachable() && self.body.uses.is_live(position);
            position = match op {
                Op::If | Op::Block | Op::Loop if !runs => function.closing(position).next(),
                _ if ends_arm || runs && op.is(Properties::CONTROL) => self.control(position),
                _ => {
                    if runs {
                        self.instruction(position);
                    }
                    position.next()
                }
            };
        }
        if self.writer.is_reachable() {
            self.go_back();
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value) {
        match self.function.op(value) {
            Op::Phi | Op::Builtin => {}
            op if op.is(Properties::FLOATING) => {}
            Op::CallShader => self.call(value),
            Op::Output => self.verdict = Some(self.get(self.function.operand(value, 0))),
            _ => self.copies[value.index()] = self.copy(value),
        }
    }

    /// Ends the part. What is not given stays undefined.
    fn hand_on(&mut self, given: &[(Argument, Value)]) {
        let undefined = self.writer.undef(Type::B32);
        let value = |wanted| given.iter().find(|(argument, _)| *argument == wanted).map_or(undefined, |it| it.1);
        let row = Values::from_iter(tracing::handed_on().map(value).filter(|_| self.writer.abi.hands_on));
        self.writer.break_to(self.exit, &row);
    }

    fn go_back(&mut self) {
        self.writer.location = Default::default();
        let handle = self.load(0, 2);
        let mut given = vec![(Argument::Handle(0), handle[0]), (Argument::Handle(1), handle[1])];
        given.push((Argument::StackPointer, self.stack_pointer));
        given.extend(self.verdict.take().map(|verdict| (Argument::RayWord(0), verdict)));
        self.hand_on(&given);
    }

    /// The handle of a callable shader, and the address of its record.
    fn callable(&mut self, index: Value) -> ([Value; 2], Values) {
        let writer = &mut *self.writer;
        let [low, high, stride] = [0, 1, 2].map(|part| writer.argument(Argument::Callables(part)));
        let table = writer.op(Op::Pack, &[low, high]);
        let distance = writer.product(index, stride);
        let access = Access { space: Space::Global, align_log2: 3, read_only: true, ..Access::default() };
        let handle = writer.emit(Op::Load, Type::new(32, 2), &[table, distance], access.pack());
        let distance = writer.add_constant(distance, RECORD_OFFSET);
        let distance = writer.convert(Op::U2u, 64, distance);
        let record = writer.op(Op::Iadd, &[table, distance]);
        let halves = [writer.convert(Op::U2u, 32, record), writer.op(Op::HighHalf, &[record])];
        ([0, 1].map(|half| writer.extract(handle, half)), Values::from_slice(&halves))
    }

    fn call(&mut self, call: Value) {
        let index = self.crossing.calls.partition_point(|other| other.position < call);
        self.writer.location = self.function.location(call);
        let mut dwords = Values::new();
        for saved in &self.crossing.calls[index].saved {
            let value = self.get(saved.value);
            saved.split(self.writer, value, &mut dwords);
        }
        for (offset, some) in (HANDLE_BYTES..).step_by(16).zip(dwords.chunks(4)) {
            self.store(offset, some);
        }
        let tag = Priority::of(self.shader.stage).tag(index as u32 + 1);
        let back = [self.writer.argument(Argument::CurrentHandle(0)), self.writer.u32(tag)];
        self.store(self.frame.size, &back);

        let callee = self.function.fields::<Call>(call).callee;
        let mut words = self.get_all(self.function.operands(call));
        let handle = if callee == Callee::Callable {
            let (handle, record) = self.callable(words[0]);
            words = record;
            handle
        } else {
            [self.writer.argument(Argument::Traversal), self.writer.u32(Priority::Traversal.tag(callee as u32))]
        };
        let mut given = vec![(Argument::Handle(0), handle[0]), (Argument::Handle(1), handle[1])];
        given.push((Argument::StackPointer, self.writer.add_constant(self.stack_pointer, self.frame.size)));
        given.push((Argument::Data, self.writer.add_constant(self.stack_pointer, self.frame.outgoing)));
        given.extend((word::RECORD..).map(Argument::RayWord).zip(words));
        self.hand_on(&given);
    }

    /// Emits the part that follows a call.
    fn resume(&mut self, index: usize) -> Result<()> {
        let call = &self.crossing.calls[index];
        self.writer.location = self.function.location(call.position);
        let above = self.writer.argument(Argument::StackPointer);
        self.stack_pointer = self.writer.add_constant(above, self.frame.size.wrapping_neg());
        let count: u32 = call.saved.iter().map(|saved| saved.dwords(self.function)).sum();
        let pieces = (0..count).step_by(4).map(|first| self.load(HANDLE_BYTES + 4 * first, 4.min(count - first)));
        let mut dwords = pieces.flatten().collect::<Values>().into_iter();
        for saved in &call.saved {
            self.copies[saved.value.index()] = saved.join(self.writer, self.function, &mut dwords);
        }
        self.copies[call.position.index()] = self.writer.argument(Argument::RayWord(0));
        for &opening in &call.around {
            self.labels.insert(opening, self.writer.begin_block());
            self.open.push(Open { opening, is_resumed: true, follows_trip: false });
        }
        self.copy_from(call.position.next())?;
        self.copies.fill(Value::NONE);
        Ok(())
    }
}
