//! Interprets the IR of a module's functions.

use rustc_hash::FxHashMap;

use super::store::span;
use super::{Interpreter, Stop};
use crate::ir::module::{Cause, Cell, Indirect, Linear, Region, Request, Service, Simd, Trap, Update, VectorOp};
use crate::ir::{Code, Denormals, Op, Properties, Value, evaluate, float, sign_extend, simd};

/// Calls recurse on the thread's own stack.
const MAX_DEPTH: u32 = 1500;

/// One call.
struct Frame<'a> {
    function: &'a Code,
    instance: usize,
    arguments: &'a [u128],
    values: Vec<u128>,
    cells: FxHashMap<u32, u128>,
    /// Those of the latest call.
    results: Vec<u128>,
    has_thrown: bool,
}

/// How a function's own code ends.
enum Exit {
    Return(Vec<u128>),
    TailCall { callee: usize, arguments: Vec<u128> },
}

impl Frame<'_> {
    fn get(&self, value: Value) -> u128 {
        self.function.constant(value).map_or(self.values[value.index()], u128::from)
    }

    fn operands(&self, value: Value) -> Vec<u128> {
        self.function.operands(value).iter().map(|&operand| self.get(operand)).collect()
    }

    /// Takes an edge into a marker, and gives the instruction after that.
    fn take_edge(&mut self, marker: Value, edge: u32) -> Value {
        let function = self.function;
        let merged: Vec<_> =
            function.phis(marker).map(|phi| (phi, self.get(function.operand(phi, edge as usize)))).collect();
        merged.into_iter().for_each(|(phi, bits)| self.values[phi.index()] = bits);
        marker.next()
    }

    fn follow(&mut self, marker: Value) -> Value {
        let function = self.function;
        let link = self.function.link(marker);
        match function.op(marker) {
            Op::If if self.get(function.operand(marker, 0)) == 0 => {
                self.take_edge(link.target, function.link(link.target).edge.saturating_sub(1))
            }
            Op::If | Op::Block => marker.next(),
            Op::Loop => self.take_edge(marker, 0),
            Op::Else => self.take_edge(link.target, 0),
            Op::EndLoop => self.take_edge(link.target, 1),
            Op::Break => self.take_edge(function.closing(link.target), link.edge),
            Op::EndIf if function.link(link.target).target == marker => self.take_edge(marker, 0),
            _ => self.take_edge(marker, link.edge - 1),
        }
    }
}

impl Interpreter {
    pub(super) fn call(&mut self, callee: usize, arguments: &[u128]) -> Result<Vec<u128>, Stop> {
        if self.depth == MAX_DEPTH {
            return Err(Stop::Trap(Trap::Stack));
        }
        self.depth += 1;
        let mut exit = self.enter(callee, arguments);
        let results = loop {
            match exit {
                Ok(Exit::TailCall { callee, arguments }) => exit = self.enter(callee, &arguments),
                Ok(Exit::Return(results)) => break Ok(results),
                Err(stop) => break Err(stop),
            }
        };
        self.depth -= 1;
        results
    }

    fn enter(&mut self, callee: usize, arguments: &[u128]) -> Result<Exit, Stop> {
        let (instance, index) = self.functions[callee];
        let program = self.instances[instance].program.clone();
        let defined = (index - program.module.imported_functions) as usize;
        let function = &program.functions[defined];
        self.executed[instance][defined].resize(function.len(), false);
        let values = vec![0; function.len()];
        let cells = FxHashMap::default();
        let mut frame = Frame { function, instance, arguments, values, cells, results: Vec::new(), has_thrown: false };
        self.run(&mut frame, defined)
    }

    fn run(&mut self, frame: &mut Frame, defined: usize) -> Result<Exit, Stop> {
        let function = frame.function;
        let mut cursor = Value(0);
        while cursor < function.end() {
            self.fuel = self.fuel.checked_sub(1).ok_or(Stop::Lacks("more time"))?;
            self.executed[frame.instance][defined][cursor.index()] = true;
            match function.op(cursor) {
                op if op.is(Properties::CONTROL) => {
                    cursor = frame.follow(cursor);
                    continue;
                }
                Op::Phi | Op::Const | Op::Undef | Op::Progress | Op::Fence => {}
                Op::Return => return Ok(Exit::Return(frame.operands(cursor))),
                Op::TailCall | Op::TailCallIndirect => {
                    let mut arguments = frame.operands(cursor);
                    let callee = self.callee(frame, cursor, &mut arguments)?;
                    return Ok(Exit::TailCall { callee, arguments });
                }
                Op::Call | Op::CallIndirect => {
                    let mut arguments = frame.operands(cursor);
                    let callee = self.callee(frame, cursor, &mut arguments)?;
                    let results = self.call(callee, &arguments);
                    frame.has_thrown = results == Err(Stop::Exception) && function.thrown_after(cursor).is_some();
                    frame.results = if frame.has_thrown { Vec::new() } else { results? };
                    frame.values[cursor.index()] = frame.results.first().copied().unwrap_or_default();
                }
                _ => frame.values[cursor.index()] = self.instruction(frame, cursor)?,
            }
            cursor = cursor.next();
        }
        Err(Stop::Trap(Trap::Unreachable))
    }

    fn callee(&mut self, frame: &Frame, call: Value, arguments: &mut Vec<u128>) -> Result<usize, Stop> {
        if matches!(frame.function.op(call), Op::Call | Op::TailCall) {
            return Ok(self.instances[frame.instance].functions[frame.function.immediate(call) as usize]);
        }
        let Indirect { signature, table } = frame.function.fields(call);
        let index = arguments.pop().unwrap_or_default();
        let reference =
            *self.table(frame.instance, table).get(index as usize).ok_or(Stop::Trap(Trap::UndefinedElement))?;
        let callee = reference.checked_sub(1).ok_or(Stop::Trap(Trap::NullElement))? as usize;
        let (module, index) = self.module_of(callee);
        let expected = &self.instances[frame.instance].program.module.signatures[signature as usize];
        if module.signature(index) == expected { Ok(callee) } else { Err(Stop::Trap(Trap::Signature)) }
    }

    fn atomic(&mut self, instance: usize, access: Linear, [address, a, b]: [u128; 3]) -> Result<u128, Stop> {
        let memory = self.memory(instance);
        let range = span(address + u128::from(access.offset), access.bytes.into(), memory.len(), Trap::Memory)?;
        let bytes = &mut memory[range];
        let old = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let new = match access.update {
            Update::Store | Update::Exchange => a,
            Update::Add => old + a,
            Update::And => old & a,
            Update::Or => old | a,
            Update::Xor => old ^ a,
            Update::CompareExchange if *bytes == a.to_le_bytes()[..bytes.len()] => b,
            Update::CompareExchange | Update::Load => old,
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..access.bytes.into()]);
        Ok(old)
    }

    #[inline(never)]
    fn instruction(&mut self, frame: &mut Frame, value: Value) -> Result<u128, Stop> {
        let function = frame.function;
        let op = function.op(value);
        let ty = function.ty(value);
        let operands = function.operands(value);
        let immediate = function.immediate(value);
        let all @ [a, b, c, _] = [0, 1, 2, 3].map(|index| operands.get(index).map_or(0, |&operand| frame.get(operand)));
        let Cell { index, region, .. } = function.fields(value);
        Ok(match op {
            Op::Parameter => frame.arguments[index as usize],
            Op::Result if frame.has_thrown => 0,
            Op::Result => frame.results[immediate as usize],
            Op::Thrown => std::mem::take(&mut frame.has_thrown).into(),
            Op::Trap if a != 0 => return Err(Stop::Trap(function.fields::<Cause>(value).cause)),
            Op::Trap => 0,
            Op::Service if function.fields::<Request>(value).name as u8 >= Service::Throw as u8 => {
                frame.results = self.serve_exceptions(frame.instance, function.fields(value), frame.operands(value))?;
                frame.results.first().copied().unwrap_or_default()
            }
            Op::LinearAtomic => self.atomic(frame.instance, function.fields(value), [a, b, c])?,
            Op::Service => self.serve(frame.instance, function.fields(value), [a, b, c])?,
            Op::Switch => frame.get(operands[(a as usize + 1).min(operands.len() - 1)]),
            Op::Case => (a == u128::from(immediate)).into(),
            Op::Get | Op::Set => {
                let cell = match region {
                    Region::Global => &mut self.globals[self.instances[frame.instance].globals[index as usize]].0,
                    _ => frame.cells.entry(index).or_default(),
                };
                *cell = if op == Op::Set { a } else { *cell };
                *cell
            }
            Op::LinearLoad | Op::LinearStore => {
                let Linear { offset, bytes, signed, .. } = function.fields(value);
                let memory = self.memory(frame.instance);
                let range = span(a + u128::from(offset), bytes.into(), memory.len(), Trap::Memory)?;
                if op == Op::LinearStore {
                    memory[range.clone()].copy_from_slice(&b.to_le_bytes()[..range.len()]);
                }
                let bits = memory[range].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                if signed && bytes < 8 && op == Op::LinearLoad {
                    (sign_extend(bits as u64, 8 * bytes) as u64 & ty.mask()).into()
                } else {
                    bits
                }
            }
            Op::Simd => {
                let fields @ Simd { op, bits, .. } = function.fields(value);
                let result = simd::evaluate(fields, all);
                let bits = if op >= VectorOp::Demote { 96 - bits } else { bits };
                let is_nan = |lane: u8| float::decode((result >> (lane * bits)) as u64, bits).is_nan();
                self.has_made_nan |= op >= VectorOp::Fadd && op != VectorOp::ToInteger && (0..128 / bits).any(is_nan);
                result
            }
            // What is undefined is only computed for a select to drop.
            _ => {
                let operands = [a, b, c].map(|operand| operand as u64);
                let result =
                    evaluate(op, ty.bits, function.ty(function.operand(value, 0)).bits, operands, Denormals(0));
                let rounds = op.is(Properties::FLOAT_RESULT) && !matches!(op, Op::Fneg | Op::Fabs | Op::Fcopysign);
                self.has_made_nan |= rounds && result.is_some_and(|bits| float::decode(bits, ty.bits).is_nan());
                result.unwrap_or_default().into()
            }
        })
    }
}
