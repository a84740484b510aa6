//! The columns that hold a function's instructions. Each is a component, and all have one length.

use std::ops::{Index, IndexMut};

use bevy_ecs::bundle::Bundle;
use bevy_ecs::component::Component;

use super::{Flags, Location, Op, Type, Value};

/// One `T` for each value of a function.
#[derive(Clone, Debug)]
pub struct Column<T>(pub(super) Vec<T>);

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Column<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Makes it `length` copies of `filler`, and keeps its buffer.
    #[inline]
    pub fn reset(&mut self, length: usize, filler: T) {
        self.0.clear();
        self.0.resize(length, filler);
    }

    /// Makes it at least this long.
    #[inline]
    pub fn grow(&mut self, length: usize, filler: T) {
        if self.0.len() < length {
            self.0.resize(length, filler);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, next: T) {
        self.0.push(next);
    }

    #[inline]
    pub fn extend(&mut self, next: impl Iterator<Item = T>) {
        self.0.extend(next);
    }

    /// `None` past the end, as for `Value::NONE`.
    #[inline]
    pub fn get(&self, value: Value) -> Option<T> {
        self.0.get(value.index()).copied()
    }

    #[inline]
    pub fn get_mut(&mut self, value: Value) -> Option<&mut T> {
        self.0.get_mut(value.index())
    }
}

impl<T> Index<Value> for Column<T> {
    type Output = T;

    #[inline]
    fn index(&self, value: Value) -> &T {
        &self.0[value.index()]
    }
}

impl<T> IndexMut<Value> for Column<T> {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut T {
        &mut self.0[value.index()]
    }
}

macro_rules! plain_columns {
    ($($(#[$doc:meta])* $name:ident: $element:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Default, Component)]
        pub struct $name(pub(super) Column<$element>);

        impl $name {
            /// Each value of the function, in order, with its entry.
            pub fn iter(&self) -> impl Iterator<Item = (Value, $element)> {
                (0..).map(Value).zip(self.0.0.iter().copied())
            }
        }

        impl Index<Value> for $name {
            type Output = $element;

            #[inline]
            fn index(&self, value: Value) -> &$element {
                &self.0[value]
            }
        }
    )*};
}

plain_columns! {
    /// The column of each value's operation.
    Ops: Op;
    /// The column of each value's bit size and number of lanes.
    BitSizes: Type;
    /// The column of each instruction's permissions and promises.
    FlagSets: Flags;
    /// The column of each instruction's immediate: a constant's bits, a lane's number, or packed fields.
    Immediates: u64;
    /// The column of each instruction's source line.
    Locations: Location;
}

/// The operands that stand in the column itself.
pub(super) const INLINE: usize = 4;
/// The count of an instruction whose operands are in the long lists.
pub(super) const LONG: u8 = u8::MAX;

/// The column of each instruction's operands.
#[derive(Default, Component)]
pub struct Operands {
    pub(super) counts: Column<u8>,
    /// Filled up with `NONE`. Of a long list, its start and its end.
    pub(super) inline: Column<[Value; INLINE]>,
    pub(super) long_lists: Vec<Value>,
}

#[inline(always)]
pub(super) fn operand_list<'a>(inline: &'a [Value; INLINE], count: u8, long_lists: &'a [Value]) -> &'a [Value] {
    match inline.get(..count.into()) {
        Some(list) => list,
        None => &long_lists[inline[0].index()..inline[1].index()],
    }
}

impl Index<Value> for Operands {
    type Output = [Value];

    #[inline]
    fn index(&self, value: Value) -> &[Value] {
        operand_list(&self.inline[value], self.counts[value], &self.long_lists)
    }
}

/// The control instructions, in order. A phi finds its marker here, without a walk past all the other phis.
#[derive(Default, Component)]
pub struct Markers(pub(super) Vec<Value>);

impl Markers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_loop(&self, ops: &Ops) -> bool {
        self.0.iter().any(|&marker| ops[marker] == Op::Loop)
    }
}

impl Ops {
    /// The number of values, dead ones included.
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Immediates {
    /// Notes the least and the greatest unsigned value of a loop's phi, if they fit in its immediate.
    pub(crate) fn set_range(&mut self, phi: Value, range: (u64, u64)) {
        if let Some(packed) = pack_range(range) {
            self.0[phi] = packed;
        }
    }
}

pub(super) fn pack_range((least, greatest): (u64, u64)) -> Option<u64> {
    (greatest < u32::MAX.into()).then(|| least << 32 | (greatest + 1))
}

/// The components of a function without instructions.
#[derive(Default, Bundle)]
pub struct CodeColumns {
    pub(super) ops: Ops,
    pub(super) operands: Operands,
    pub(super) bit_sizes: BitSizes,
    pub(super) flags: FlagSets,
    pub(super) immediates: Immediates,
    pub(super) locations: Locations,
    pub(super) markers: Markers,
}
