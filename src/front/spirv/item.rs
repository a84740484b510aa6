//! What each id stands for while its function is being translated.

use super::handle::Handle;
use super::module::Marks;
use super::pointer::{Pointer, Root};
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::{Form, Op, Value, Values};
use crate::support::error::require;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Default)]
pub enum Item {
    #[default]
    None,
    Type(TypeRef),
    /// A scalar, a vector or a buffer address.
    Leaf(Value),
    /// A matrix, an array or a structure: its leaves in order, as a range of `Items::leaves`.
    Aggregate {
        start: u32,
        count: u32,
    },
    /// An index into `Items::pointers`. An image or a sampler is the pointer that it was loaded from.
    Pointer(u32),
    SampledImage {
        image: u32,
        sampler: u32,
    },
    /// In the vector form, the word offset of an instruction that is read where its result is used.
    Deferred(u32),
    /// In the vector form, one of the shader's variables that is kept whole.
    Variable(u32),
    /// A variable that holds an image or a sampler, as an index into `Items::handles`.
    Handle(u32),
    /// A structure or an array that holds some, or a variable of one: a range of `Items::parts`.
    Parts {
        start: u32,
        count: u32,
    },
    Instructions(InstructionSet),
    /// A string that names one of the shader's files.
    File(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    Glsl,
    Trinary,
    /// A set that is ignored.
    NonSemantic,
    /// Debug information whose lines are followed.
    Lines,
    /// A set that takes only ids, so that the vector form can carry it.
    Carried,
    Other,
}

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub item: Item,
    /// Of a label, the call that last entered it; of a phi, the call that `home` is for; of a function, 1 while it runs.
    pub stamp: u32,
    /// Of a label, one more than the frame that it ends; of a phi, its variable's first field.
    pub home: u32,
    /// Of an id that escapes, one more than the first of the fields that keep its values.
    spill: u32,
}

#[derive(Default)]
pub struct Items {
    entries: Vec<Entry>,
    pub leaves: Vec<Value>,
    pub pointers: Vec<Pointer>,
    pub handles: Vec<Handle>,
    parts: Vec<Item>,
}

impl Items {
    pub fn clear(&mut self, ids: usize) {
        self.entries.clear();
        // The last entry takes what is written for ids that the module never defines.
        self.entries.resize(ids + 1, Entry::default());
        self.leaves.clear();
        self.pointers.clear();
        self.handles.clear();
        self.parts.clear();
    }

    #[inline]
    pub fn entry(&self, id: u32) -> Entry {
        self.entries.get(id as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn entry_mut(&mut self, id: u32) -> &mut Entry {
        let last = self.entries.len() - 1;
        &mut self.entries[last.min(id as usize)]
    }

    pub fn aggregate(&mut self, leaves: &[Value]) -> Item {
        let start = self.leaves.len() as u32;
        self.leaves.extend_from_slice(leaves);
        Item::Aggregate { start, count: leaves.len() as u32 }
    }

    pub fn list(&mut self, parts: &[Item]) -> Item {
        let start = self.parts.len() as u32;
        self.parts.extend_from_slice(parts);
        Item::Parts { start, count: parts.len() as u32 }
    }

    /// Empty for what is no list.
    pub fn parts_of(&self, list: Item) -> &[Item] {
        if let Item::Parts { start, count } = list { &self.parts[start as usize..][..count as usize] } else { &[] }
    }

    pub fn add_pointer(&mut self, pointer: Pointer) -> u32 {
        self.pointers.push(pointer);
        self.pointers.len() as u32 - 1
    }

    /// The IR values in an item.
    pub fn values(&self, item: Item) -> Values {
        let of_pointer =
            |index: u32| self.pointers[index as usize].values().into_iter().filter(|&value| value != Value::NONE);
        match item {
            Item::Leaf(value) => Values::from_slice(&[value]),
            Item::Aggregate { start, count } => Values::from_slice(&self.leaves[start as usize..][..count as usize]),
            Item::Pointer(index) => of_pointer(index).collect(),
            Item::SampledImage { image, sampler } => of_pointer(image).chain(of_pointer(sampler)).collect(),
            Item::Parts { .. } => self.parts_of(item).iter().flat_map(|&part| self.values(part)).collect(),
            _ => Values::new(),
        }
    }

    /// The same item with other values.
    fn with_values(&mut self, item: Item, values: &[Value]) -> Item {
        let mut rest = values.iter().copied();
        let mut copy = |items: &mut Items, index: u32| {
            let mut pointer = items.pointers[index as usize];
            pointer.set_values(
                pointer.values().map(|old| if old == Value::NONE { old } else { rest.next().unwrap_or(old) }),
            );
            items.add_pointer(pointer)
        };
        match item {
            Item::Leaf(_) => Item::Leaf(values[0]),
            Item::Aggregate { .. } => self.aggregate(values),
            Item::Pointer(index) => Item::Pointer(copy(self, index)),
            Item::SampledImage { image, sampler } => {
                Item::SampledImage { image: copy(self, image), sampler: copy(self, sampler) }
            }
            _ => item,
        }
    }
}

#[cold]
pub fn is_not(id: u32, what: &str) -> Error {
    Error::invalid(format!("%{id} is not {what}"))
}

impl Translator<'_> {
    #[inline]
    pub fn type_named(&self, id: u32) -> Result<TypeRef> {
        match self.items.entry(id).item {
            Item::Type(ty) => Ok(ty),
            _ => Err(is_not(id, "a type")),
        }
    }

    #[inline]
    pub fn type_of(&self, id: u32) -> Result<TypeRef> {
        self.type_named(self.module.id(id).ty).map_err(|_| is_not(id, "a value"))
    }

    /// Gives `id` its meaning, which must be of the type `ty`.
    #[inline(always)]
    pub fn define(&mut self, id: u32, ty: TypeRef, item: Item) -> Result<()> {
        let info = &self.types[ty];
        let fits = match item {
            Item::Leaf(value) => self.e.ty(value) == info.leaf || !info.is_plain && self.form() == Form::Vector,
            Item::Aggregate { count, .. } => info.is_plain && !info.is_leaf() && info.leaves == count,
            _ => true,
        };
        require(fits && !self.e.mistyped, "its operands and result do not fit each other")?;
        self.items.entry_mut(id).item = item;
        if self.module.is_marked(id, Marks::ESCAPES) {
            self.keep_for_later(id, item);
        }
        Ok(())
    }

    #[cold]
    fn keep_for_later(&mut self, id: u32, item: Item) {
        self.items.entry_mut(id).spill = self.next_field() + 1;
        for value in self.items.values(item) {
            self.spill(value);
        }
    }

    /// What `id` stands for, made of values that are visible here.
    #[inline(always)]
    pub fn item(&mut self, id: u32) -> Result<Item> {
        let is_visible = |value: Value| value == Value::NONE || self.e.is_visible(value);
        match self.items.entry(id).item {
            item @ Item::Leaf(value) if self.e.is_visible(value) => Ok(item),
            item @ Item::Pointer(index) if self.items.pointers[index as usize].values().into_iter().all(is_visible) => {
                Ok(item)
            }
            _ => self.item_slowly(id),
        }
    }

    /// The same, for use after the function in hand has been inlined again, which changes a deferred one's operands.
    pub fn lasting_item(&mut self, id: u32) -> Result<Item> {
        match self.item(id)? {
            Item::Deferred(_) => self.materialize(id).map(Item::Leaf),
            item => Ok(item),
        }
    }

    fn item_slowly(&mut self, id: u32) -> Result<Item> {
        let item = self.items.entry(id).item;
        let is_visible = |&value: &Value| value == Value::NONE || self.e.is_visible(value);
        let visible = match item {
            Item::Leaf(_) | Item::Pointer(_) => false,
            Item::Aggregate { count, .. } => {
                self.work += u64::from(count / 16);
                self.is_constant(id) || self.items.values(item).iter().all(|&value| self.e.is_visible(value))
            }
            Item::SampledImage { .. } => self.items.values(item).iter().all(is_visible),
            Item::Parts { .. } if self.items.values(item).iter().all(is_visible) => true,
            Item::Parts { .. } => return Err(Error::unsupported("a structure with an image that leaves its branch")),
            Item::Deferred(_) | Item::Variable(_) | Item::Handle(_) => true,
            _ => return self.declare_late(id),
        };
        if visible { Ok(item) } else { self.recover(id) }
    }

    fn is_constant(&self, id: u32) -> bool {
        self.module.is_marked(id, Marks::CONSTANT)
    }

    /// Brings back an id whose values have gone out of scope.
    #[cold]
    fn recover(&mut self, id: u32) -> Result<Item> {
        let Entry { item, spill, .. } = self.items.entry(id);
        if spill == 0 {
            self.module.mark(id, Marks::ESCAPES);
            self.must_repeat = true;
        }
        let mut values = self.items.values(item);
        for (field, value) in (spill..).zip(&mut values) {
            if !self.e.is_visible(*value) {
                let ty = self.e.ty(*value);
                *value = if spill == 0 { self.e.undef(ty) } else { self.unspill(field - 1) };
            }
        }
        Ok(self.items.with_values(item, &values))
    }

    #[inline]
    pub fn leaf(&mut self, id: u32) -> Result<Value> {
        match self.items.entry(id).item {
            Item::Leaf(value) if self.e.is_visible(value) => Ok(value),
            _ => self.leaf_slowly(id),
        }
    }

    fn leaf_slowly(&mut self, id: u32) -> Result<Value> {
        match self.item(id)? {
            Item::Leaf(value) => Ok(value),
            Item::Pointer(index) if self.items.pointers[index as usize].root == Root::Global => {
                let Pointer { base, offset, .. } = self.items.pointers[index as usize];
                Ok(if offset == 0 { base } else { self.e.op_constant(Op::Iadd, base, offset.into()) })
            }
            Item::Pointer(index) if self.types[self.type_of(id)?].is_leaf() && self.form() == Form::Scalar => {
                let pointer = self.items.pointers[index as usize];
                Ok(self.value_of_pointer(&pointer))
            }
            Item::Aggregate { .. } => Err(is_not(id, "a scalar or a vector")),
            Item::Deferred(_) if self.types[self.type_of(id)?].is_leaf() => self.materialize(id),
            _ => Err(Error::unsupported(format!(
                "%{id} is a logical pointer or an image that is chosen or stored at run time"
            ))),
        }
    }

    /// The first `N` operands, which must be scalars or vectors.
    #[inline]
    pub fn operands<const N: usize>(&mut self, ids: &[u32]) -> Result<[Value; N]> {
        require(ids.len() >= N, "it has too few operands")?;
        let mut values = [Value::NONE; N];
        for (value, &id) in values.iter_mut().zip(ids) {
            *value = self.leaf(id)?;
        }
        Ok(values)
    }

    /// The leaves of any plain value.
    pub fn leaves(&mut self, id: u32) -> Result<Values> {
        match self.item(id)? {
            item @ Item::Aggregate { count, .. } => self.charge(count).map(|()| self.items.values(item)),
            Item::Leaf(value) => Ok(Values::from_slice(&[value])),
            _ => Ok(Values::from_slice(&[self.leaf(id)?])),
        }
    }

    /// The value of type `ty` that has these leaves.
    pub fn gather(&mut self, ty: TypeRef, leaves: &[Value]) -> Item {
        match leaves {
            &[leaf] if self.types[ty].is_leaf() => Item::Leaf(leaf),
            _ => self.items.aggregate(leaves),
        }
    }

    /// The number that an integer constant holds.
    pub fn literal(&mut self, id: u32) -> Result<u32> {
        let value = self.leaf(id)?;
        self.e.function().constant(value).map(|number| number as u32).ok_or_else(|| is_not(id, "a constant"))
    }

    /// Checks that values of `ty` can be taken apart, and charges for their leaves.
    pub fn charge_leaves(&mut self, ty: TypeRef) -> Result<()> {
        let info = &self.types[ty];
        if !info.is_plain {
            let kinds = "a logical pointer, an image, a ray query or an array of no fixed length";
            return Err(Error::unsupported(format!("%{} holds {kinds}, and is used as a value", info.id)));
        }
        self.charge(info.leaves)
    }
}
