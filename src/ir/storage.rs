//! Reads and writes all columns of a function under one length, so that one bounds check covers a value.
//!
//! This is the IR's only `unsafe`. A [`Code`] holds a pointer into each column. It is handed out only by reference, from
//! a [`CodeRef`] that borrows the columns or a [`Function`] that owns them, so it cannot outlive them or see them change.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use bevy_ecs::query::QueryItem;
use bevy_ecs::world::EntityRef;

use super::columns::{INLINE, LONG, operand_list};
use super::instruction::{Instruction, Row};
use super::{
    BitSizes, CodeColumns, FlagSets, Flags, Immediates, Location, Locations, Markers, Op, Operands, Ops, Properties,
    Type, Value,
};
use crate::support::{Columns, view};

/// The columns that most passes read, together: ops, operands, bit sizes, flags, immediates and locations.
pub struct Code {
    /// Each of the next seven points to this many elements.
    len: usize,
    ops: NonNull<Op>,
    counts: NonNull<u8>,
    inline: NonNull<[Value; INLINE]>,
    bit_sizes: NonNull<Type>,
    flags: NonNull<Flags>,
    immediates: NonNull<u64>,
    locations: NonNull<Location>,
    long_lists: NonNull<[Value]>,
    markers: NonNull<[Value]>,
}

// SAFETY: it stands for shared references to plain data, or in a `Function` for the data itself.
unsafe impl Send for Code {}
// SAFETY: nothing is written through a shared reference to it.
unsafe impl Sync for Code {}

impl Code {
    /// The number of values, dead ones included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// A value's place in one of this code's own columns.
    #[inline(always)]
    fn place<T>(&self, column: NonNull<T>, value: Value) -> NonNull<T> {
        if value.index() >= self.len {
            no_such_value(value);
        }
        // SAFETY: the column has `len` elements.
        unsafe { column.add(value.index()) }
    }

    #[inline(always)]
    fn cell<T>(&self, column: NonNull<T>, value: Value) -> &T {
        // SAFETY: the element is initialized, and nothing writes it while `self` is borrowed.
        unsafe { self.place(column, value).as_ref() }
    }

    /// A value's operation.
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        *self.cell(self.ops, value)
    }

    /// A value's bit size and number of lanes.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        *self.cell(self.bit_sizes, value)
    }

    /// An instruction's permissions and promises.
    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        *self.cell(self.flags, value)
    }

    /// A constant's bits, the lane that `extract` takes, or the packed fields of another op.
    #[inline]
    pub fn immediate(&self, value: Value) -> u64 {
        *self.cell(self.immediates, value)
    }

    /// An instruction's source line.
    #[inline]
    pub fn location(&self, value: Value) -> Location {
        *self.cell(self.locations, value)
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        // SAFETY: the list is live and unchanged for as long as `self` is borrowed.
        let long_lists = unsafe { self.long_lists.as_ref() };
        operand_list(self.cell(self.inline, value), *self.cell(self.counts, value), long_lists)
    }

    /// The operands of an instruction that has at most four, filled up with `NONE`.
    #[inline]
    pub(crate) fn few_operands(&self, value: Value) -> [Value; INLINE] {
        *self.cell(self.inline, value)
    }

    /// The markers and breaks, in order.
    #[inline]
    pub(crate) fn markers(&self) -> &[Value] {
        // SAFETY: the list is live and unchanged for as long as `self` is borrowed.
        unsafe { self.markers.as_ref() }
    }

    /// Whether a value is this very instruction.
    #[inline(always)]
    pub(super) fn is_row(&self, value: Value, row: &Row) -> bool {
        self.op(value) == row.op
            && self.few_operands(value) == row.operands
            && self.immediate(value) == row.immediate
            && self.ty(value) == row.ty
            && self.flags(value) == row.flags
            && *self.cell(self.counts, value) == row.count
    }
}

#[cold]
#[inline(never)]
fn no_such_value(value: Value) -> ! {
    panic!("the function has no value {value:?}")
}

/// The [`Code`] of a function's components.
pub struct CodeRef<'a>(Code, PhantomData<&'a Ops>);

type Parts<'a> = (&'a Ops, &'a Operands, &'a BitSizes, &'a FlagSets, &'a Immediates, &'a Locations, &'a Markers);

impl<'a> CodeRef<'a> {
    #[inline]
    fn new((ops, operands, bit_sizes, flags, immediates, locations, markers): Parts<'a>) -> Self {
        let len = ops.len();
        #[inline(always)]
        fn start<T>(column: &[T], len: usize) -> NonNull<T> {
            NonNull::from(&column[..len]).cast()
        }
        let code = Code {
            len,
            ops: start(&ops.0.0, len),
            counts: start(&operands.counts.0, len),
            inline: start(&operands.inline.0, len),
            bit_sizes: start(&bit_sizes.0.0, len),
            flags: start(&flags.0.0, len),
            immediates: start(&immediates.0.0, len),
            locations: start(&locations.0.0, len),
            long_lists: NonNull::from(&operands.long_lists[..]),
            markers: NonNull::from(&markers.0[..]),
        };
        Self(code, PhantomData)
    }

    pub(crate) fn of(function: EntityRef<'a>) -> Self {
        Self::new(function.components::<<Code as Columns>::Query>())
    }
}

impl Deref for CodeRef<'_> {
    type Target = Code;

    #[inline]
    fn deref(&self) -> &Code {
        &self.0
    }
}

impl Columns for Code {
    type Query = Parts<'static>;
    type Item<'w> = CodeRef<'w>;

    #[inline]
    fn item<'w>(found: QueryItem<'w, '_, Self::Query>) -> CodeRef<'w> {
        CodeRef::new(found)
    }
}

/// The same components, for a system that replaces a function's instructions.
pub struct CodeMut<'a> {
    ops: &'a mut Ops,
    operands: &'a mut Operands,
    bit_sizes: &'a mut BitSizes,
    flags: &'a mut FlagSets,
    immediates: &'a mut Immediates,
    locations: &'a mut Locations,
    markers: &'a mut Markers,
}

view!(CodeMut {
    ops: &'static mut Ops,
    operands: &'static mut Operands,
    bit_sizes: &'static mut BitSizes,
    flags: &'static mut FlagSets,
    immediates: &'static mut Immediates,
    locations: &'static mut Locations,
    markers: &'static mut Markers,
});

impl CodeMut<'_> {
    #[inline]
    pub fn read(&self) -> CodeRef<'_> {
        CodeRef::new((
            self.ops,
            self.operands,
            self.bit_sizes,
            self.flags,
            self.immediates,
            self.locations,
            self.markers,
        ))
    }

    /// Takes the instructions of `function`, which is left empty, with the old ones' buffers.
    pub fn take_from(&mut self, function: &mut Function) {
        function.set_lengths();
        let columns = &mut function.columns;
        std::mem::swap(self.ops, &mut columns.ops);
        std::mem::swap(self.operands, &mut columns.operands);
        std::mem::swap(self.bit_sizes, &mut columns.bit_sizes);
        std::mem::swap(self.flags, &mut columns.flags);
        std::mem::swap(self.immediates, &mut columns.immediates);
        std::mem::swap(self.locations, &mut columns.locations);
        std::mem::swap(self.markers, &mut columns.markers);
        function.clear();
    }

    pub fn copy_from(&mut self, code: &Code) {
        self.take_from(&mut Function::from(code));
    }

    /// Takes permissions away from every instruction.
    pub fn clear_flags(&mut self, cleared: Flags) {
        self.flags.0.0.iter_mut().for_each(|flags| flags.remove(cleared));
    }
}

/// A function that is no entity: one that is being built, a snapshot, or what IR text says.
pub struct Function {
    /// The vectors' own lengths lag behind `code.len`, which counts for all of them.
    columns: CodeColumns,
    code: Code,
    /// The least capacity of any column.
    room: usize,
}

/// Does the same to the vector of each column.
macro_rules! for_each_column {
    ($columns:expr, |$vector:ident| $action:expr) => {
        for_each_column!(@ $columns, $vector, $action, (ops.0) (operands.counts) (operands.inline) (bit_sizes.0) (flags.0)
            (immediates.0) (locations.0))
    };
    (@ $columns:expr, $vector:ident, $action:expr, $(($($path:tt)*))*) => {{$({
        let $vector = &mut $columns.$($path)*.0;
        $action;
    })*}};
}

impl Default for Function {
    fn default() -> Self {
        let mut columns = CodeColumns::default();
        Self { code: point_into(&mut columns, 0), columns, room: 0 }
    }
}

fn point_into(columns: &mut CodeColumns, len: usize) -> Code {
    fn start<T>(vector: &mut Vec<T>) -> NonNull<T> {
        NonNull::new(vector.as_mut_ptr()).expect("a vector's pointer is not null")
    }
    Code {
        len,
        ops: start(&mut columns.ops.0.0),
        counts: start(&mut columns.operands.counts.0),
        inline: start(&mut columns.operands.inline.0),
        bit_sizes: start(&mut columns.bit_sizes.0.0),
        flags: start(&mut columns.flags.0.0),
        immediates: start(&mut columns.immediates.0.0),
        locations: start(&mut columns.locations.0.0),
        long_lists: NonNull::from(&columns.operands.long_lists[..]),
        markers: NonNull::from(&columns.markers.0[..]),
    }
}

impl Deref for Function {
    type Target = Code;

    #[inline]
    fn deref(&self) -> &Code {
        &self.code
    }
}

impl Function {
    /// Its code, as a system would get it.
    #[cfg(test)]
    pub fn as_ref(&self) -> CodeRef<'_> {
        CodeRef(Code { ..self.code }, PhantomData)
    }

    fn set_lengths(&mut self) {
        let len = self.code.len;
        // SAFETY: `push_row` has written this many elements, within each vector's capacity.
        for_each_column!(self.columns, |vector| unsafe { vector.set_len(len) });
    }

    /// Brings `code` and `room` up to date, after the vectors have been replaced or have moved.
    fn point_anew(&mut self, len: usize) {
        self.room = usize::MAX;
        for_each_column!(self.columns, |vector| self.room = self.room.min(vector.capacity()));
        self.code = point_into(&mut self.columns, len);
    }

    /// Empties the function and keeps its buffers.
    pub(super) fn clear(&mut self) {
        self.columns.operands.long_lists.clear();
        self.columns.markers.0.clear();
        self.point_anew(0);
    }

    /// Makes room for this many values in all.
    #[cold]
    fn grow(&mut self, room: usize) {
        let len = self.code.len;
        self.set_lengths();
        for_each_column!(self.columns, |vector| vector.reserve_exact(room - len));
        self.point_anew(len);
    }

    /// The row must not be a marker's.
    #[inline(always)]
    pub(super) fn push_row(&mut self, row: Row, location: Location) -> Value {
        let index = self.code.len;
        if index >= self.room {
            self.grow((2 * index).max(256));
        }
        let Code { ops, counts, inline, bit_sizes, flags, immediates, locations, .. } = self.code;
        // SAFETY: every column has room for this element, and `self` is borrowed by nobody else.
        unsafe {
            ops.add(index).write(row.op);
            counts.add(index).write(row.count);
            inline.add(index).write(row.operands);
            bit_sizes.add(index).write(row.ty);
            flags.add(index).write(row.flags);
            immediates.add(index).write(row.immediate);
            locations.add(index).write(location);
        }
        self.code.len = index + 1;
        Value(index as u32)
    }

    pub(super) fn push(&mut self, instruction: Instruction, location: Location) -> Value {
        let row = Row::new(instruction).unwrap_or_else(|| {
            let Instruction { op, ty, flags, immediate, operands } = instruction;
            let long_lists = &mut self.columns.operands.long_lists;
            let start = Value(long_lists.len() as u32);
            long_lists.extend_from_slice(operands);
            self.code.long_lists = NonNull::from(&long_lists[..]);
            let operands = [start, Value(long_lists.len() as u32), Value::NONE, Value::NONE];
            Row { op, count: LONG, ty, flags, immediate, operands }
        });
        if row.op.is(Properties::CONTROL) {
            let markers = &mut self.columns.markers.0;
            markers.push(self.code.end());
            self.code.markers = NonNull::from(&markers[..]);
        }
        self.push_row(row, location)
    }

    fn cell_mut<T>(&mut self, column: NonNull<T>, value: Value) -> &mut T {
        // SAFETY: the element is initialized, the pointer is the vector's own, and `self` is borrowed by nobody else.
        unsafe { self.code.place(column, value).as_mut() }
    }

    pub(super) fn set_immediate(&mut self, value: Value, immediate: u64) {
        *self.cell_mut(self.code.immediates, value) = immediate;
    }

    pub(super) fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        if *self.cell(self.code.counts, value) != LONG {
            self.cell_mut(self.code.inline, value)[index] = operand;
            return;
        }
        let [start, ..] = self.few_operands(value);
        let long_lists = &mut self.columns.operands.long_lists;
        long_lists[start.index() + index] = operand;
        self.code.long_lists = NonNull::from(&long_lists[..]);
    }
}

impl From<&Code> for Function {
    fn from(code: &Code) -> Self {
        let mut copy = Function::default();
        copy.grow(code.len);
        for value in code.values() {
            copy.push(code.instruction(value), code.location(value));
        }
        copy
    }
}

impl Clone for Function {
    fn clone(&self) -> Self {
        Self::from(&self.code)
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.values().map(|value| self.instruction(value))).finish()
    }
}

#[cfg(test)]
mod tests {
    use bevy_ecs::world::World;

    use super::*;

    #[test]
    fn what_is_pushed_is_read_back_from_a_function_and_from_its_components() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut world = World::new();
        let entity = world.spawn(CodeColumns::default()).id();
        let mut function = Function::default();
        // Each function is built in the buffers of the one before the last.
        for length in [0, 700, 3, 256, 257, 2000] {
            let lists = Vec::from_iter(
                (0..length).map(|_| Vec::from_iter((0..random.u32(..7)).map(|_| Value(random.u32(..99))))),
            );
            let instruction = |value: Value| Instruction {
                op: Op::ALL[value.index() % Op::ALL.len()],
                ty: Type::new(value.0 as u8, 2),
                flags: Flags::from_bits_truncate(value.0 as u16),
                immediate: u64::MAX - u64::from(value.0),
                operands: &lists[value.index()],
            };
            let check = |code: &Code| {
                assert_eq!(code.len(), length as usize);
                for value in code.values() {
                    assert_eq!(code.instruction(value), instruction(value));
                    assert_eq!(code.location(value).line(), value.0);
                }
                assert!(
                    code.values()
                        .filter(|&value| code.op(value).is(Properties::CONTROL))
                        .eq(code.markers().iter().copied())
                );
            };
            for value in (0..length).map(Value) {
                assert_eq!(function.push(instruction(value), Location::new(0, value.0)), value);
            }
            check(&function);
            check(&function.clone());
            let mut query = world.query::<<CodeMut as Columns>::Query>();
            CodeMut::item(query.get_mut(&mut world, entity).unwrap()).take_from(&mut function);
            check(&CodeRef::of(world.entity(entity)));
            assert_eq!(function.len(), 0);
        }
    }

    #[test]
    #[should_panic(expected = "has no value %0")]
    fn a_value_past_the_end_is_refused_although_there_is_room() {
        let mut function = Function::default();
        function.grow(8);
        function.op(Value(0));
    }
}
