//! Turns accesses to inputs and outputs into ones to LDS and to rings.
//!
//! A *dword* here is a component's number among all locations: four times its location, plus its own.

use std::ops::Range;

use super::writer::{Address, Writer};
use super::{Body, Given};
use crate::back::amd::rings::vertex_slot;
use crate::ir::{Access, Op, Packed, Slot, Space, Type, Value, Values};

const DWORDS: usize = 4 * Slot::LOCATIONS;

/// The dwords that an access at a constant place is to, or that one at another place can reach.
fn reach(access: Access, lanes: u8, is_constant: bool) -> Range<usize> {
    let first = access.offset as usize / 4;
    // An index may be out of bounds where it cannot run.
    let bound = if access.reach == 0 { DWORDS } else { DWORDS.min(usize::from(access.reach) + 1) };
    first.min(bound)..if is_constant { bound.min(first + usize::from(lanes)) } else { bound }
}

/// Some dwords of a vertex or a primitive, side by side.
pub struct Packing([bool; DWORDS]);

impl Body<'_> {
    /// What each load or each store in a space can reach, and whether its place is constant.
    fn reached(&self, op: Op, space: Space) -> impl Iterator<Item = (Range<usize>, bool)> {
        let function = self.function;
        let accesses = self
            .live()
            .filter(move |&value| function.op(value) == op && function.fields::<Access>(value).space == space);
        accesses.map(move |value| {
            let data = if op == Op::Load { value } else { function.operand(value, 2) };
            let is_constant = function.constant(function.operand(value, 1)).is_some();
            (reach(function.fields(value), function.ty(data).lanes, is_constant), is_constant)
        })
    }

    pub fn packing(&self, op: Op, space: Space) -> Packing {
        let mut packing = Packing([false; DWORDS]);
        self.reached(op, space).for_each(|(range, _)| packing.0[range].fill(true));
        packing
    }

    /// Adds all that a store can reach if it can reach any of them, so that its index works as it is.
    pub fn widen(&self, packing: &mut Packing, space: Space) {
        let mut indexed = Vec::from_iter(self.reached(Op::Store, space).filter(|(_, is_constant)| !is_constant));
        while let Some(next) = indexed.iter().position(|(range, _)| packing.0[range.clone()].contains(&true)) {
            packing.0[indexed.swap_remove(next).0].fill(true);
        }
    }
}

impl Packing {
    pub fn add(&mut self, slot: Slot) {
        self.0[4 * usize::from(slot.location) + usize::from(slot.component)] = true;
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..DWORDS).filter(|&dword| self.0[dword]).map(|dword| Slot::at(4 * dword as u32))
    }

    pub fn bytes(&self) -> u32 {
        4 * self.slots().count() as u32
    }

    /// Where a slot is, if it is one of them.
    pub fn offset(&self, slot: Slot) -> Option<u32> {
        self.slots().position(|other| other == slot).map(|index| 4 * index as u32)
    }

    /// How many slots of 16 bytes a vertex has between stages, if it ends with the last of these.
    pub fn vertex_slots(&self) -> u32 {
        self.slots().filter_map(|slot| vertex_slot(slot.location)).max().map_or(0, |last| last + 1)
    }

    /// Loads all from a vertex or a primitive in LDS.
    pub fn load_all(&self, writer: &mut Writer, start: Address) -> Vec<(Slot, Value)> {
        let slots = Vec::from_iter(self.slots());
        let mut values = Vec::with_capacity(slots.len());
        for some in slots.chunks(4) {
            let loaded = writer.load(Type::new(32, some.len() as u8), start.plus(4 * values.len() as u32));
            values.extend(some.iter().copied().zip(writer.lanes(loaded)));
        }
        values
    }
}

/// A load or a store of inputs or outputs.
pub struct Varying {
    pub space: Space,
    /// The vertex or the primitive.
    pub index: Value,
    /// The bytes to add to its slots.
    pub place: Value,
    pub access: Access,
    lanes: u8,
    data: Option<Value>,
    is_constant: bool,
}

impl Varying {
    pub fn of(writer: &Writer, given: Given) -> Option<Self> {
        let access: Access = matches!(given.op, Op::Load | Op::Store).then(|| given.fields())?;
        let data = given.operands.get(2).copied();
        access.space.has_locations().then(|| Varying {
            space: access.space,
            index: given.operands[0],
            place: given.operands[1],
            access,
            lanes: data.map_or(given.ty, |data| writer.ty(data)).lanes,
            data,
            is_constant: writer.function().constant(given.operands[1]).is_some(),
        })
    }

    pub fn is_store(&self) -> bool {
        self.data.is_some()
    }

    /// Whether all its lanes are at the location of the first.
    pub fn keeps_to_locations(&self) -> bool {
        self.is_constant || self.access.align_log2 >= 4
    }

    /// Makes the access wherever `locate` has each slot, and gives what was loaded. Lanes that are side by side
    /// there go together. One that has no address is dropped, or is undefined.
    pub fn make(&self, writer: &mut Writer, mut locate: impl FnMut(&mut Writer, Slot) -> Option<Address>) -> Value {
        let dwords = reach(self.access, self.lanes, true);
        let mut addresses = Vec::from_iter(dwords.map(|dword| locate(writer, Slot::at(4 * dword as u32))));
        addresses.resize(self.lanes.into(), None);
        let follows = |a: &Option<Address>, b: &Option<Address>| {
            a.zip(*b).is_some_and(|(a, b)| a.place == b.place && a.offset + 4 == b.offset)
        };
        let data = self.data.map(|data| writer.lanes(data));
        let mut loaded = Values::new();
        let mut done = 0;
        for run in addresses.chunk_by(follows) {
            let ty = Type::new(32, run.len() as u8);
            match (run[0], &data) {
                (Some(address), Some(data)) => {
                    let piece = writer.vector(&data[done..done + run.len()]);
                    writer.store(address, piece);
                }
                (None, Some(_)) => {}
                (address, None) => {
                    let piece = match address {
                        Some(address) => writer.load(ty, address),
                        None => writer.undef(ty),
                    };
                    loaded.extend(writer.lanes(piece));
                }
            }
            done += run.len();
        }
        if self.is_store() { Value::NONE } else { writer.vector(&loaded) }
    }

    /// Makes a store one dword at a time.
    pub fn make_apart(&self, writer: &mut Writer, locate: impl Fn(Slot) -> Option<Address>) {
        let data = self.data.map(|data| writer.lanes(data)).unwrap_or_default();
        for (dword, data) in reach(self.access, self.lanes, true).zip(data) {
            locate(Slot::at(4 * dword as u32)).into_iter().for_each(|address| writer.store(address, data));
        }
    }

    /// Makes it in a vertex or a primitive in LDS, whose slots are where `offset` says.
    pub fn make_in_lds(&self, writer: &mut Writer, start: Address, offset: impl Fn(Slot) -> Option<u32>) -> Value {
        let start = Address { place: writer.add(start.place, self.place), ..start };
        self.make(writer, |_, slot| Some(start.plus(offset(slot)?)))
    }
}

/// Where a slot is in a vertex that the stage before has left in LDS.
pub fn input_offset(slot: Slot) -> Option<u32> {
    Some(vertex_slot(slot.location)? * Slot::BYTES + 4 * u32::from(slot.component))
}

pub fn output(writer: &mut Writer, slot: Slot, value: Value) {
    writer.emit(Op::Output, Type::VOID, &[value], slot.pack());
}
