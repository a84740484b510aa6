//! Private variables. Unoptimized IR does little but load and store them, so they are kept as registers are.
//!
//! A variable is cut into *cells* of the size of its smallest access, which is nearly always that of all its accesses.

use super::Execution;
use super::registers::Lane;
use crate::check::lanes_of;
use crate::ir::{Access, Code, Op, Shader, Space, Type, Value};

pub struct Cells {
    /// By variable, its first cell and the bytes in each.
    variables: Vec<(usize, u32)>,
    pub count: usize,
}

/// The type that a load or a store moves.
fn moved(function: &Code, value: Value) -> Type {
    function.ty(if function.op(value) == Op::Store { function.operand(value, 2) } else { value })
}

impl Cells {
    pub fn new(shader: &Shader, function: &Code) -> Self {
        let mut variables = vec![(0, u32::MAX); shader.variables.len()];
        for value in function.values().filter(|&value| matches!(function.op(value), Op::Load | Op::Store)) {
            if function.fields::<Access>(value).space == Space::Private {
                let bytes = &mut variables[function.immediate(function.operand(value, 0)) as usize].1;
                *bytes = moved(function, value).lane_bytes().min(*bytes);
            }
        }
        let mut count = 0;
        for ((first, bytes), variable) in variables.iter_mut().zip(&shader.variables) {
            *first = count;
            count += (variable.size / *bytes) as usize;
        }
        Self { variables, count }
    }
}

impl Execution<'_> {
    pub(super) fn private(&mut self, value: Value) {
        let function = self.function;
        let active = self.wave.active;
        let (access, operands): (Access, _) = (function.fields(value), function.operands(value));
        let variable = function.immediate(operands[0]) as usize;
        let ty = moved(function, value);
        let (first, cell_bytes) = self.program.cells.variables[variable];
        let size = self.program.shader.variables[variable].size;
        let is_load = function.op(value) == Op::Load;
        let parts = (ty.lane_bytes() / cell_bytes) as usize;
        let place = self.register(operands[1], 0);
        let is_whole = place.is_uniform() && parts == 1;
        if place.inexact() & active != 0 {
            self.doubt("an address depends on an undefined value");
        }
        for lane in lanes_of(if is_whole { active & active.wrapping_neg() } else { active }) {
            let sum = self.register(operands[1], 0).bits(lane) + u64::from(access.offset);
            let start = if access.wraps { sum & u64::from(u32::MAX) } else { sum };
            let is_inside = start + u64::from(ty.bytes()) <= size.into() && start as u32 & (cell_bytes - 1) == 0;
            for component in 0..usize::from(ty.lanes) {
                let cell = first + (start >> cell_bytes.ilog2()) as usize + component * parts;
                let index = self.program.assignment.of(if is_load { value } else { operands[2] }, component);
                let register = &mut self.wave.registers[index];
                let cells = &mut self.wave.private;
                match (is_load, is_inside, is_whole) {
                    (false, false, _) => self.doubt("a store is out of bounds"),
                    (false, true, true) => cells[cell].merge(register, active, self.wave.start.all_lanes()),
                    (false, true, false) => {
                        let Lane { bits, poison, nan } = register.get(lane);
                        for (part, cell) in (0..).zip(&mut cells[cell..cell + parts]) {
                            let bits = bits >> (8 * cell_bytes * part) & u64::MAX >> (64 - 8 * cell_bytes);
                            cell.set(lane, Lane { bits, poison: poison || nan && parts > 1, nan });
                        }
                    }
                    (true, false, _) => {
                        self.outcome.doubts.read_outside = true;
                        if is_whole { register.set_all(Lane::POISON) } else { register.set(lane, Lane::POISON) }
                    }
                    (true, true, true) => register.assign(&cells[cell], active),
                    (true, true, false) => {
                        let pieces = cells[cell..cell + parts].iter().rev().map(|cell| cell.get(lane));
                        let join = |high: Lane, low: Lane| Lane {
                            bits: high.bits << (8 * cell_bytes) | low.bits,
                            poison: high.poison || low.poison || high.nan || low.nan,
                            nan: false,
                        };
                        register.set(lane, pieces.reduce(join).expect("an access has a cell"));
                    }
                }
            }
        }
    }
}
