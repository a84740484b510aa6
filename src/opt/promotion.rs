//! The plan for private variables that become SSA values.
//!
//! Each scalar or vector of a variable becomes a *cell*, which splits structures and arrays. The
//! sweep tracks the value in every cell, and merges the cells that a construct stores to as it
//! merges the construct's own phis.

use crate::analysis::Uses;
use crate::ir::{
    Access, Builder, Code, Column, Form, Op, Packed, Properties, Shader, Space, Type, Value, check_merged,
};
use crate::support::work;
use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

/// The bytes of the largest array that an unknown index selects from. A larger one stays in memory.
const MAX_SELECTED_BYTES: u32 = 128;

/// Which variables to promote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Indexing {
    /// Those whose places are all constant.
    Constant,
    /// Small arrays too.
    Selects,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unused,
    Constant,
    /// Indexed, with a cell for each element from this one on.
    Selected(u32),
    InMemory,
}

#[derive(Clone, Copy)]
struct Cell {
    ty: Type,
    first: Value,
    last: Value,
    last_store: Value,
}

const UNTOUCHED: Cell = Cell { ty: Type::VOID, first: Value::NONE, last: Value(0), last_store: Value(0) };

#[derive(Default, Component)]
pub struct Promotion {
    /// Whether `Indexing::Selects` would promote more.
    pub has_indexed_arrays: bool,
    /// Whether any private variable is left in memory.
    pub has_memory: bool,
    variables: Vec<State>,
    /// The first cells stand for the start of each variable.
    cells: Vec<Cell>,
    /// From a cell and an offset or index to the cell there.
    inner_cells: FxHashMap<(u32, u64), u32>,
    /// Each promoted access with its cell, or the first of them if it selects.
    accesses: Vec<(Value, u32)>,
    cell_of_access: Column<u32>,
    /// Each construct with each cell that it merges, sorted.
    carried: Vec<(Value, u32)>,
}

/// The variable that a load or store accesses, if it is private.
#[inline(always)]
pub(super) fn private_variable(function: &Code, value: Value) -> Option<usize> {
    let is_access = matches!(function.op(value), Op::Load | Op::Store | Op::Atomic);
    (is_access && function.fields::<Access>(value).space == Space::Private)
        .then(|| function.immediate(function.operand(value, 0)) as usize)
}

/// The place of an access and the type that it moves.
fn place_and_type(function: &Code, access: Value) -> (&[Value], Type) {
    match (function.op(access), function.operands(access)) {
        (Op::Store, [_, place @ .., data]) => (place, function.ty(*data)),
        (_, operands) => (&operands[1..], function.ty(access)),
    }
}

impl Promotion {
    pub(super) fn plan(&mut self, shader: &Shader, function: &Code, liveness: &Uses, indexing: Indexing) {
        self.clear();
        if shader.variables.iter().any(|variable| variable.space == Space::Private) {
            work::spend(function.len());
            self.classify(shader, function, liveness, indexing);
        }
        if !self.is_empty() {
            self.assign_cells(shader, function);
            self.find_carried(shader, function, liveness);
        }
        work::count_decisions(usize::from(!self.is_empty()));
    }
    pub fn clear(&mut self) {
        self.accesses.clear();
        self.carried.clear();
        self.cells.clear();
        self.has_indexed_arrays = false;
        self.has_memory = false;
    }

    pub fn is_empty(&self) -> bool {
        self.accesses.is_empty()
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// Whether the load or store is one that goes away.
    #[inline]
    pub fn covers(&self, function: &Code, access: Value) -> bool {
        !self.is_empty()
            && private_variable(function, access).is_some_and(|variable| self.variables[variable] != State::InMemory)
    }

    /// The cells that a construct merges.
    pub fn carried(&self, opening: Value) -> impl Iterator<Item = usize> + '_ {
        let start = self.carried.partition_point(|&(marker, _)| marker < opening);
        self.carried[start..].iter().take_while(move |&&(marker, _)| marker == opening).map(|&(_, cell)| cell as usize)
    }

    /// What a cell holds. `contents` has `NONE` for one that was never stored to.
    #[inline]
    pub fn read(&self, contents: &[Value], cell: usize, builder: &mut Builder) -> Value {
        if contents[cell] == Value::NONE { builder.undef(self.cells[cell].ty) } else { contents[cell] }
    }

    /// Carries out a covered load or store on `contents`. `operands` are its operands in the new function.
    pub fn access(
        &self,
        shader: &Shader,
        function: &Code,
        access: Value,
        operands: &[Value],
        contents: &mut [Value],
        builder: &mut Builder,
    ) -> Value {
        let first = self.cell_of_access[access] as usize;
        let stored = (function.op(access) == Op::Store).then(|| operands[operands.len() - 1]);
        let Some(count) = self.selected_cells(shader, function, access) else {
            contents[first] = stored.unwrap_or_else(|| self.read(contents, first, builder));
            return if stored.is_some() { Value::NONE } else { contents[first] };
        };
        let offset = Access::unpack(function.immediate(access)).offset;
        let mut loaded = Value::NONE;
        for index in 0..count {
            let cell = first + index as usize;
            let old = self.read(contents, cell, builder);
            let place = (index * self.cells[cell].ty.bytes()).wrapping_sub(offset);
            let is_here = builder.op_constant(Op::Ieq, operands[1], place.into());
            match stored {
                Some(data) => contents[cell] = builder.select(is_here, data, old),
                None if index == 0 => loaded = old,
                None => loaded = builder.select(is_here, old, loaded),
            }
        }
        loaded
    }

    /// How many cells an access selects from, if its variable is indexed.
    fn selected_cells(&self, shader: &Shader, function: &Code, access: Value) -> Option<u32> {
        let variable = private_variable(function, access)?;
        let State::Selected(_) = self.variables[variable] else { return None };
        Some(shader.variables[variable].size / shader.variables[variable].element?.bytes())
    }

    fn classify(&mut self, shader: &Shader, function: &Code, liveness: &Uses, indexing: Indexing) {
        self.variables.clear();
        self.variables.resize(shader.variables.len(), State::Unused);
        self.cells.resize(shader.variables.len(), UNTOUCHED);
        for value in function.values() {
            if function.op(value).is(Properties::ARITHMETIC | Properties::FLOATING) || !liveness.is_live(value) {
                continue;
            }
            let Some(index) = private_variable(function, value) else {
                // An opaque instruction may do anything with a variable that it is given.
                if matches!(function.op(value), Op::Opaque | Op::OpaqueConvergent | Op::OpaqueEffect) {
                    for &operand in
                        function.operands(value).iter().filter(|&&operand| function.op(operand) == Op::Variable)
                    {
                        self.variables[function.immediate(operand) as usize] = State::InMemory;
                    }
                }
                continue;
            };
            self.accesses.push((value, 0));
            let (place, ty) = place_and_type(function, value);
            let variable = &shader.variables[index];
            let is_small_array = shader.form == Form::Scalar
                && variable.element == Some(ty)
                && (ty.bytes()..=MAX_SELECTED_BYTES).contains(&variable.size);
            self.variables[index] = match self.variables[index] {
                _ if function.op(value) == Op::Atomic => State::InMemory,
                State::Unused | State::Constant if place.iter().all(|&step| function.op(step) == Op::Const) => {
                    State::Constant
                }
                State::Unused | State::Constant if is_small_array && indexing == Indexing::Selects => {
                    let first = self.cells.len();
                    self.cells.resize(first + (variable.size / ty.bytes()) as usize, Cell { ty, ..UNTOUCHED });
                    State::Selected(first as u32)
                }
                State::Unused | State::Constant => {
                    self.has_indexed_arrays |= is_small_array;
                    State::InMemory
                }
                state => state,
            };
        }
        self.drop_accesses_in_memory(function);
    }

    fn drop_accesses_in_memory(&mut self, function: &Code) {
        let in_memory =
            |access| private_variable(function, access).is_some_and(|index| self.variables[index] == State::InMemory);
        let count = self.accesses.len();
        self.accesses.retain(|&(access, _)| !in_memory(access));
        self.has_memory |= self.accesses.len() < count;
    }

    fn assign_cells(&mut self, shader: &Shader, function: &Code) {
        self.inner_cells.clear();
        self.cell_of_access.grow(function.len(), 0);
        for at in 0..self.accesses.len() {
            let access = self.accesses[at].0;
            let variable = private_variable(function, access).expect("only these were collected");
            let (place, ty) = place_and_type(function, access);
            let first = match (self.variables[variable], shader.form) {
                (State::Selected(first), _) => first,
                (_, Form::Vector | Form::Module) => {
                    place.iter().fold(variable as u32, |cell, &step| self.inner_cell(cell, function.immediate(step)))
                }
                (_, Form::Scalar) => {
                    match function.fields::<Access>(access).offset.wrapping_add(function.immediate(place[0]) as u32) {
                        0 => variable as u32,
                        offset => self.inner_cell(variable as u32, offset.into()),
                    }
                }
            };
            self.accesses[at] = (access, first);
            self.cell_of_access[access] = first;
            let count = self.selected_cells(shader, function, access).unwrap_or(1);
            for cell in &mut self.cells[first as usize..(first + count) as usize] {
                // An index past the end of an array, in code that never runs, can land on another member.
                if cell.ty != ty && cell.ty != Type::VOID {
                    self.variables[variable] = State::InMemory;
                }
                *cell = Cell { ty, first: cell.first.min(access), last: access, ..*cell };
            }
        }
        self.drop_accesses_in_memory(function);
    }

    fn inner_cell(&mut self, outer: u32, step: u64) -> u32 {
        *self.inner_cells.entry((outer, step)).or_insert_with(|| {
            self.cells.push(UNTOUCHED);
            self.cells.len() as u32 - 1
        })
    }

    fn find_carried(&mut self, shader: &Shader, function: &Code, liveness: &Uses) {
        for &(access, first) in self.accesses.iter().filter(|&&(access, _)| function.op(access) == Op::Store) {
            let selected = self.selected_cells(shader, function, access);
            for index in first..first + selected.unwrap_or(1) {
                let cell = &mut self.cells[index as usize];
                // A cell whose first store is visible to all its accesses holds nothing before it or outside its arm.
                let is_local = selected.is_none()
                    && function.op(cell.first) == Op::Store
                    && cell.last < end_of_arm(function, liveness, cell.first);
                let merged_up_to = if is_local { cell.last_store.max(cell.first) } else { cell.last_store };
                let mut around = liveness.parent(access);
                while around != Value::NONE && around >= merged_up_to {
                    self.carried.push((around, index));
                    around = liveness.parent(around);
                }
                check_merged(self.carried.len());
                cell.last_store = access;
            }
        }
        self.carried.sort_unstable();
    }
}

pub(super) fn end_of_arm(function: &Code, liveness: &Uses, value: Value) -> Value {
    match liveness.parent(value) {
        Value::NONE => function.end(),
        opening if value < function.link(opening).target => function.link(opening).target,
        opening => function.closing(opening),
    }
}
