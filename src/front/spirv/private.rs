//! One invocation's own variables.
//!
//! A variable is split into *fields*: one for each leaf of its type with the array indices left
//! out. So `struct { vec3 a; float b[2]; }[4]` is a field of 4 `vec3` and one of 8 floats. Each
//! field is a dense array of one type, and becomes an IR variable of its own if it is needed.
//!
//! Most are never needed. Each element has a *cell* that remembers its value, so loads cost nothing
//! and stores wait until control flow comes. What is still waiting when its function returns is
//! never stored.

use super::item::Item;
use super::pointer::{Pointer, Root};
use super::query::State;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::{Access, Form, Op, Packed, Space, Type, Value, Values, Variable};
use crate::support::error::require;
use crate::support::error::{Error, Result};

const NONE: u32 = u32::MAX;
/// A longer array has no cells: each dynamic store would have to forget them all.
const MAX_CELLS: u32 = 64;
const MAX_FIELD_BYTES: u32 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Its cells hold constants for good.
    Table,
    /// Its cells are read from their ports.
    Input,
    Output,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub ty: Type,
    count: u32,
    pub role: Role,
    first_cell: u32,
    variable: u32,
    /// The id of its variable.
    pub source: u32,
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// `NONE` before the first store.
    known: Value,
    /// The arm in which `known` was learnt.
    arm: u32,
    field: u32,
    waiting: bool,
    /// The lanes that are stored to anywhere.
    pub written: u16,
    /// Of an input, its port.
    pub port: u32,
}

/// An element of a field: `index + dynamic * scale`, given the pointer's dynamic index.
#[derive(Clone, Copy)]
pub struct Place {
    pub field: u32,
    pub index: u32,
    pub scale: u32,
}

#[derive(Default)]
pub struct Privates {
    pub fields: Vec<Field>,
    cells: Vec<Cell>,
    waiting: Vec<u32>,
    /// Arms are numbered as they open. Arm 0 is never open.
    arm_is_open: Vec<bool>,
    /// Each open arm, with the first arm of the innermost loop around it.
    arms: Vec<(u32, u32)>,
}

impl Privates {
    pub fn clear(&mut self) {
        self.fields.clear();
        self.cells.clear();
        self.waiting.clear();
        self.arm_is_open.clear();
        self.arm_is_open.push(false);
        self.arms.clear();
        self.open_arm(true);
    }

    pub fn open_arm(&mut self, is_loop: bool) {
        let arm = self.arm_is_open.len() as u32;
        self.arm_is_open.push(true);
        self.arms.push((arm, if is_loop { arm } else { self.arm().1 }));
    }

    pub fn close_arm(&mut self) {
        if let Some((arm, _)) = self.arms.pop() {
            self.arm_is_open[arm as usize] = false;
        }
    }

    #[inline]
    fn arm(&self) -> (u32, u32) {
        self.arms[self.arms.len() - 1]
    }

    pub fn current_arm(&self) -> u32 {
        self.arm().0
    }

    pub fn is_open(&self, arm: u32) -> bool {
        self.arm_is_open[arm as usize]
    }

    /// What was learnt outside a loop is void in it: the last trip may have stored something else.
    #[inline]
    fn is_current(&self, cell: &Cell) -> bool {
        self.is_open(cell.arm) && cell.arm >= self.arm().1
    }

    /// Drops the stores that wait for fields from `first_field` on.
    pub fn abandon(&mut self, first_field: u32) {
        crate::support::work::spend(self.waiting.len() / 8);
        self.waiting.retain(|&cell| {
            let cell = &mut self.cells[cell as usize];
            cell.waiting &= cell.field < first_field;
            cell.waiting
        });
    }

    pub fn cell_mut(&mut self, place: Place) -> &mut Cell {
        &mut self.cells[(self.fields[place.field as usize].first_cell + place.index) as usize]
    }

    fn cells_of(&self, field: &Field) -> std::ops::Range<usize> {
        if field.first_cell == NONE {
            0..0
        } else {
            field.first_cell as usize..(field.first_cell + field.count) as usize
        }
    }

    fn add_field(&mut self, ty: Type, count: u32, role: Role, source: u32) {
        let field = self.fields.len() as u32;
        let arm = self.current_arm();
        let has_cells = count <= MAX_CELLS || role != Role::Plain;
        let first_cell = if has_cells { self.cells.len() as u32 } else { NONE };
        let cell = Cell { known: Value::NONE, arm, field, waiting: false, written: 0, port: 0 };
        self.cells.extend(std::iter::repeat_n(cell, if has_cells { count as usize } else { 0 }));
        self.fields.push(Field { ty, count, role, first_cell, variable: NONE, source });
    }
}

impl Translator<'_> {
    pub fn next_field(&self) -> u32 {
        self.privates.fields.len() as u32
    }

    /// What kind of private variable a pointer is into, if it is into one.
    #[inline]
    pub fn role(&self, pointer: &Pointer) -> Option<Role> {
        (pointer.root == Root::Private).then(|| self.privates.fields[pointer.variable as usize].role)
    }

    /// Makes the fields of a new variable, and gives a pointer to it.
    pub fn allocate(&mut self, ty: TypeRef, role: Role, source: u32) -> Result<Pointer> {
        let first = self.next_field();
        let info = &self.types[ty];
        if self.is_token(ty) {
            self.privates.add_field(Type::B32, 1, role, source);
            return Ok(Pointer::new(ty, Root::Private, first));
        } else if info.holds_query {
            self.charge(info.fields.saturating_mul(MAX_CELLS))?;
        } else if info.is_plain && role == Role::Plain {
            self.charge(info.leaves.min(info.fields.saturating_mul(MAX_CELLS)))?;
        } else {
            self.charge_leaves(ty)?;
        }
        self.add_fields(ty, 1, role, source)?;
        Ok(Pointer::new(ty, Root::Private, first))
    }

    /// Only the variable of a phi or of a function's result has such a type: the module's own are kept whole.
    #[inline]
    fn is_token(&self, ty: TypeRef) -> bool {
        self.types[ty].is_token() && self.form() == Form::Vector
    }

    fn add_fields(&mut self, ty: TypeRef, count: u32, role: Role, source: u32) -> Result<()> {
        let info = &self.types[ty];
        match info.kind {
            Kind::Array | Kind::Matrix => {
                self.add_fields(info.element, count.saturating_mul(info.length), role, source)
            }
            Kind::Struct => (0..info.length)
                .try_for_each(|index| self.add_fields(self.types.member(ty, index)?.ty, count, role, source)),
            Kind::RayQuery => State::all()
                .map(State::shape)
                .try_for_each(|(ty, each)| self.add_field(ty, count.saturating_mul(each), role, source)),
            _ if info.is_leaf() => self.add_field(info.leaf, count, role, source),
            _ => self.charge_leaves(ty),
        }
    }

    fn add_field(&mut self, ty: Type, count: u32, role: Role, source: u32) -> Result<()> {
        if count.saturating_mul(ty.bytes()) > MAX_FIELD_BYTES {
            return Err(Error::limit(format!("a private array is over {MAX_FIELD_BYTES} bytes")));
        }
        self.privates.add_field(ty, count, role, source);
        Ok(())
    }

    /// The places of the leaves of a `ty` at `at`, in order.
    pub fn places(&self, ty: TypeRef, at: Place, out: &mut Vec<Place>) {
        let info = &self.types[ty];
        match info.kind {
            Kind::Array | Kind::Matrix => {
                let first = at.index.wrapping_mul(info.length);
                let scale = at.scale.wrapping_mul(info.length);
                (0..info.length)
                    .for_each(|n| self.places(info.element, Place { index: first.wrapping_add(n), scale, ..at }, out));
            }
            Kind::Struct => {
                for member in self.types.members(ty) {
                    self.places(member.ty, Place { field: at.field + member.first_field, ..at }, out);
                }
            }
            _ => out.push(at),
        }
    }

    pub fn places_of(&mut self, pointer: &Pointer) -> Result<Vec<Place>> {
        self.charge_leaves(pointer.ty)?;
        let mut places = Vec::with_capacity(self.types[pointer.ty].leaves as usize);
        self.places(pointer.ty, pointer.place(), &mut places);
        Ok(places)
    }

    /// An `OpVariable` of the class Function or Private.
    pub fn declare_private(&mut self, ty: TypeRef, id: u32, w: &[u32]) -> Result<Item> {
        let ty = self.pointee(ty)?;
        let mut table = Values::new();
        if let Some(constant) = self.only_constant(id) {
            if let known @ Item::Pointer(_) = self.items.entry(id).item {
                return Ok(known);
            }
            table = self.leaves(constant)?;
        }
        let is_table =
            !table.is_empty() && table.iter().all(|&leaf| self.constant_lanes(leaf).all(|lane| lane.is_some()));
        if !is_table {
            self.module.mark(id, super::module::Marks::WRITTEN);
        }
        let pointer = self.allocate(ty, if is_table { Role::Table } else { Role::Plain }, id)?;
        if is_table {
            let places = self.places_of(&pointer)?;
            require(places.len() == table.len(), "its constant is of another type")?;
            for (place, leaf) in places.into_iter().zip(table) {
                let leaf = self.e.expect(leaf, self.privates.fields[place.field as usize].ty);
                self.privates.cell_mut(place).known = leaf;
            }
        } else if let Some(&initializer) = w.get(1) {
            let leaves = self.leaves(initializer)?;
            self.store_private(&pointer, &leaves)?;
        }
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    fn constant_lanes(&self, value: Value) -> impl Iterator<Item = Option<u64>> {
        let function = self.e.function();
        (0..function.ty(value).lanes.into()).map(move |lane| match function.op(value) {
            Op::Vec => function.constant(function.operand(value, lane)),
            _ => function.constant(value),
        })
    }

    #[inline]
    pub fn load_private(&mut self, pointer: &Pointer) -> Result<Item> {
        if self.types[pointer.ty].is_leaf() || self.is_token(pointer.ty) {
            let leaf = self.read(pointer.place(), pointer.dynamic)?;
            return Ok(Item::Leaf(if pointer.lane == Value::NONE {
                leaf
            } else {
                self.e.extract_dynamic(leaf, pointer.lane)
            }));
        }
        let places = self.places_of(pointer)?;
        let leaves = places.into_iter().map(|place| self.read(place, pointer.dynamic)).collect::<Result<Values>>()?;
        Ok(self.items.aggregate(&leaves))
    }

    #[inline]
    pub fn store_private(&mut self, pointer: &Pointer, leaves: &[Value]) -> Result<()> {
        if let (&[token], true) = (leaves, self.is_token(pointer.ty)) {
            self.write(pointer.place(), Value::NONE, token, u16::MAX);
            return Ok(());
        }
        require(leaves.len() == self.types[pointer.ty].leaves as usize, "the value is not of the pointer's type")?;
        if pointer.lane != Value::NONE {
            let old = self.read(pointer.place(), pointer.dynamic)?;
            let new = self.e.insert_dynamic(old, leaves[0], pointer.lane);
            let lanes = self.e.function().constant(pointer.lane).map_or(u16::MAX, |lane| 1 << (lane & 15));
            self.write(pointer.place(), pointer.dynamic, new, lanes);
        } else if self.types[pointer.ty].is_leaf() {
            self.write(pointer.place(), pointer.dynamic, leaves[0], u16::MAX);
        } else {
            for (place, &leaf) in self.places_of(pointer)?.into_iter().zip(leaves) {
                self.write(place, pointer.dynamic, leaf, u16::MAX);
            }
        }
        Ok(())
    }

    /// Keeps a value in a field of its own, and gives that.
    pub fn spill(&mut self, value: Value) -> u32 {
        let field = self.next_field();
        self.privates.add_field(self.e.ty(value), 1, Role::Plain, 0);
        self.assign(field, value);
        field
    }

    /// Gives another value to a field that `spill` has made.
    pub fn assign(&mut self, field: u32, value: Value) {
        self.write(Place { field, index: 0, scale: 1 }, Value::NONE, value, u16::MAX);
    }

    pub fn unspill(&mut self, field: u32) -> Value {
        self.read_own(Place { field, index: 0, scale: 1 })
    }

    #[inline]
    fn read(&mut self, place: Place, dynamic: Value) -> Result<Value> {
        let field = self.privates.fields[place.field as usize];
        if place.index >= field.count {
            // Valid where it cannot run, as in a loop of no trips.
            return Ok(self.e.undef(field.ty));
        }
        match (field.role, dynamic == Value::NONE) {
            (Role::Input, true) => {
                let port = self.privates.cell_mut(place).port;
                self.read_port(port)
            }
            (Role::Input, false) => {
                let indices = (place.index..field.count).step_by(place.scale as usize);
                let candidates = indices
                    .map(|index| self.read(Place { index, ..place }, Value::NONE))
                    .collect::<Result<Values>>()?;
                Ok(self.e.choose(&candidates, dynamic))
            }
            (Role::Table, true) => Ok(self.privates.cell_mut(place).known),
            _ => Ok(self.read_plain(place, dynamic)),
        }
    }

    /// Reads an element that is no input.
    #[inline]
    pub fn read_plain(&mut self, place: Place, dynamic: Value) -> Value {
        let field = self.privates.fields[place.field as usize];
        if dynamic == Value::NONE && field.first_cell != NONE && place.index < field.count {
            return self.read_own(place);
        }
        self.flush_field(place.field);
        self.access(place, dynamic, Value::NONE)
    }

    /// Reads an element that has a cell.
    #[inline]
    pub fn read_own(&mut self, place: Place) -> Value {
        let cell = *self.privates.cell_mut(place);
        if self.privates.is_current(&cell) {
            let ty = self.privates.fields[place.field as usize].ty;
            return if cell.known == Value::NONE { self.e.undef(ty) } else { cell.known };
        }
        let known = self.access(place, Value::NONE, Value::NONE);
        let arm = self.privates.current_arm();
        *self.privates.cell_mut(place) = Cell { known, arm, ..cell };
        known
    }

    #[inline]
    pub fn write(&mut self, place: Place, dynamic: Value, value: Value, lanes: u16) {
        let field = self.privates.fields[place.field as usize];
        let value = self.e.expect(value, field.ty);
        self.e.mistyped |= field.role == Role::Input;
        if place.index >= field.count || field.role == Role::Table {
            return;
        }
        if dynamic == Value::NONE && field.first_cell != NONE {
            let arm = self.privates.current_arm();
            let cell = self.privates.cell_mut(place);
            cell.known = value;
            cell.arm = arm;
            cell.written |= lanes;
            if !std::mem::replace(&mut cell.waiting, true) {
                self.privates.waiting.push(field.first_cell + place.index);
            }
            return;
        }
        self.flush_field(place.field);
        let cells = self.privates.cells_of(&field);
        for cell in &mut self.privates.cells[cells] {
            cell.arm = 0;
            cell.written |= lanes;
        }
        self.access(place, dynamic, value);
    }

    /// Makes the stores that wait. Control flow must follow no store that does.
    #[inline]
    pub fn flush(&mut self) {
        for position in 0..self.privates.waiting.len() {
            self.flush_cell(self.privates.waiting[position] as usize);
        }
        self.privates.waiting.clear();
    }

    fn flush_field(&mut self, field: u32) {
        let field = self.privates.fields[field as usize];
        if field.role != Role::Table {
            self.privates.cells_of(&field).for_each(|cell| self.flush_cell(cell));
        }
    }

    fn flush_cell(&mut self, cell: usize) {
        let Cell { known, field, waiting, .. } = self.privates.cells[cell];
        if waiting {
            self.privates.cells[cell].waiting = false;
            let index = cell as u32 - self.privates.fields[field as usize].first_cell;
            self.access(Place { field, index, scale: 1 }, Value::NONE, known);
        }
    }

    /// Emits a store of `data`, or without any a load.
    fn access(&mut self, place: Place, dynamic: Value, data: Value) -> Value {
        let Field { ty, role, .. } = self.privates.fields[place.field as usize];
        let variable = self.variable_of(place.field);
        let read_only = role == Role::Table;
        let space = if read_only { Space::Constant } else { Space::Private };
        let align_log2 = ty.bytes().trailing_zeros() as u8;
        let (place, offset) = match self.form() {
            Form::Scalar => (
                self.e.scaled_sum(dynamic, place.scale.wrapping_mul(ty.bytes()), Value::NONE),
                place.index * ty.bytes(),
            ),
            // The path is the element's index.
            Form::Vector | Form::Module => {
                let index = if place.index == 0 { Value::NONE } else { self.e.u32(place.index) };
                (self.e.scaled_sum(dynamic, place.scale, index), 0)
            }
        };
        let access = Access { offset, space, align_log2, read_only, ..Access::default() };
        let base = self.e.variable(variable);
        let place = self.e.or_zero(place);
        if data != Value::NONE {
            self.e.emit(Op::Store, Type::VOID, &[base, place, data], access.pack())
        } else if read_only {
            self.load_leaf(ty, base, place, access)
        } else {
            self.e.emit(Op::Load, ty, &[base, place], access.pack())
        }
    }

    fn variable_of(&mut self, index: u32) -> u32 {
        let field = self.privates.fields[index as usize];
        if field.variable != NONE {
            return field.variable;
        }
        let size = field.count * field.ty.bytes();
        let source = field.source;
        let mut variable = Variable { size, element: Some(field.ty), source, ..Variable::default() };
        let mut same = None;
        if field.role == Role::Table {
            let lanes = self.privates.cells[self.privates.cells_of(&field)]
                .iter()
                .flat_map(|cell| self.constant_lanes(cell.known));
            let bytes =
                |lane: Option<u64>| lane.unwrap_or(0).to_le_bytes().into_iter().take(field.ty.lane_bytes() as usize);
            let element = Some(super::memory::in_memory(field.ty));
            variable = Variable { space: Space::Constant, data: lanes.flat_map(bytes).collect(), element, ..variable };
            same =
                self.shader.variables.iter().position(|other| other.data == variable.data && other.element == element);
        }
        let variable = same.map_or_else(|| self.add_variable(variable), |same| same as u32);
        self.privates.fields[index as usize].variable = variable;
        variable
    }
}
