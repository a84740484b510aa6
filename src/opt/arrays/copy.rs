//! Reads the original of an array that is a copy of memory which does not change meanwhile.
//!
//! Each element has *coordinates* in the original: its byte in the scalar form, and its path in the vector form. They
//! must follow from its index in at most two steps, as they do for an array of matrices in an array of structures.

use smallvec::{SmallVec, smallvec};

use super::{Array, Element};
use crate::analysis::Uses;
use crate::ir::{Access, Code, Form, Op, Packed, Part, Shader, Space, Template, Type, Value, Values};
use crate::opt::Edits;
use crate::opt::promotion::{end_of_arm, private_variable};

type Coordinates = SmallVec<[u32; 4]>;

/// Where one element comes from.
struct Origin {
    load: Value,
    /// The operands of that load which all elements must share.
    shared: Values,
    coordinates: Coordinates,
}

/// A coordinate is `start + index % run * inner + index / run * outer`.
struct Pattern {
    run: u32,
    start: Coordinates,
    inner: Coordinates,
    outer: Coordinates,
}

/// Gives the space of the original, if there is one to read.
pub(super) fn forward(
    code: &Code,
    shader: &mut Shader,
    uses: &Uses,
    arrays: &[Array],
    variable: usize,
    elements: &[Element],
    edits: &mut Edits,
) -> Option<Space> {
    let array = &arrays[variable];
    let ty = code.ty(elements[0].data);
    let is_whole = elements.iter().map(|element| element.index).eq(0..shader.variables[variable].size / ty.bytes());
    // All of it is stored in one arm, and read later in that arm. So the stores' operands are visible at each load.
    let end = end_of_arm(code, uses, array.stores[0]);
    let last_store = *array.stores.last()?;
    let is_in_order = array.stores.iter().all(|&store| uses.parent(store) == uses.parent(last_store) && store < end)
        && array.loads.iter().all(|load| (last_store..end).contains(load));
    (is_whole && is_in_order).then_some(())?;

    let origins: Vec<Origin> = elements.iter().map(|it| origin(code, shader, it.data)).collect::<Option<_>>()?;
    let first = &origins[0];
    let kind = |load| Access { offset: 0, align_log2: 0, ..code.fields(load) };
    let is_alike = |other: &Origin| {
        other.shared == first.shared
            && kind(other.load) == kind(first.load)
            && (shader.form == Form::Scalar || other.load == first.load)
    };
    let earliest = origins.iter().map(|origin| origin.load).min()?;
    let is_stable = match private_variable(code, first.load) {
        Some(original) => {
            let Array { stores, escapes, .. } = &arrays[original];
            let is_beside = |origin: &Origin| uses.parent(origin.load) == uses.parent(last_store);
            // If the original is forwarded in this round too, its stores are gone afterwards.
            let is_settled = edits.replacement(first.load).is_none();
            !escapes
                && is_settled
                && origins.iter().all(is_beside)
                && !stores.iter().any(|it| (earliest..end).contains(it))
        }
        None => kind(first.load).read_only && !kind(first.load).space.has_locations(),
    };
    (is_stable && origins.iter().all(is_alike)).then_some(())?;

    let pattern = Pattern::of(&origins)?;
    let align_log2 = origins.iter().map(|origin| code.fields::<Access>(origin.load).align_log2).min()?;
    let access = match shader.form {
        Form::Scalar => Access { offset: pattern.start[0], align_log2, ..code.fields(first.load) },
        _ => deeper_access(code, shader, first, elements[0].data),
    };
    for &load in &array.loads {
        let operands = pattern.operands(code, shader.form, first, load, edits);
        let read = edits.emit(Op::Load, ty, &operands, access.pack());
        edits.replace(load, read);
    }
    elements.iter().for_each(|element| edits.remove(element.store));
    Some(access.space)
}

fn origin(code: &Code, shader: &Shader, data: Value) -> Option<Origin> {
    if shader.form == Form::Scalar {
        let (Op::Load, shared) = (code.op(data), code.operands(data)) else { return None };
        return Some(Origin {
            load: data,
            shared: shared.into(),
            coordinates: smallvec![code.fields::<Access>(data).offset],
        });
    }
    // An aggregate is loaded whole, and taken apart a step at a time.
    let mut coordinates = Coordinates::new();
    let mut whole = data;
    while code.op(whole) == Op::Opaque {
        let Template { is_structural: true, parts, .. } = &shader.carried.templates[code.immediate(whole) as usize]
        else {
            return None;
        };
        let [Part::Value(_), Part::Word(index)] = parts[..] else { return None };
        coordinates.insert(0, index);
        whole = code.operand(whole, 0);
    }
    let is_carried = |access: Access| !matches!(access.space, Space::Private | Space::Constant);
    let is_short = code.operands(whole).len() + coordinates.len() < u8::MAX.into();
    (code.op(whole) == Op::Load && is_carried(code.fields(whole)) && !coordinates.is_empty() && is_short)
        .then(|| Origin { load: whole, shared: code.operands(whole).into(), coordinates })
}

/// In the vector form, the access for one leaf of what a load gives whole.
fn deeper_access(code: &Code, shader: &mut Shader, origin: &Origin, leaf: Value) -> Access {
    let access: Access = code.fields(origin.load);
    let templates = &mut shader.carried.templates;
    let mut template =
        Template { ty: templates[code.immediate(leaf) as usize].ty, ..templates[access.offset as usize].clone() };
    // What follows the pointer is a promise about the alignment of the whole.
    template.parts.truncate(1);
    if let Part::Pointer { ty, steps, .. } = &mut template.parts[0] {
        *ty = 0;
        *steps += origin.coordinates.len() as u8;
    }
    templates.push(template);
    Access { offset: templates.len() as u32 - 1, ..access }
}

impl Pattern {
    fn of(origins: &[Origin]) -> Option<Pattern> {
        let start = origins[0].coordinates.clone();
        let distance = |index: usize| -> Option<Coordinates> {
            let coordinates = origins.get(index).map_or(&start, |origin| &origin.coordinates);
            coordinates.iter().zip(&start).map(|(coordinate, &start)| coordinate.checked_sub(start)).collect()
        };
        let inner = distance(1)?;
        let mut pattern = Pattern { run: origins.len() as u32, start: start.clone(), outer: distance(0)?, inner };
        if let Some(run) = pattern.first_exception(origins) {
            pattern.run = run;
            pattern.outer = distance(run as usize)?;
        }
        pattern.first_exception(origins).is_none().then_some(pattern)
    }

    fn first_exception(&self, origins: &[Origin]) -> Option<u32> {
        let follows = |index: u32, origin: &Origin| {
            let expected = (0..self.start.len()).map(|at| {
                let [start, inner, outer] = [&self.start, &self.inner, &self.outer].map(|it| u64::from(it[at]));
                start + u64::from(index % self.run) * inner + u64::from(index / self.run) * outer
            });
            expected.eq(origin.coordinates.iter().map(|&coordinate| u64::from(coordinate)))
        };
        (0..).zip(origins).find(|&(index, origin)| !follows(index, origin)).map(|(index, _)| index)
    }

    /// Those of the load that gives what a load from the copy does.
    fn operands(&self, code: &Code, form: Form, origin: &Origin, load: Value, edits: &mut Edits) -> Values {
        let mut operands = origin.shared.clone();
        let size = code.ty(load).bytes();
        let place = code.operand(load, 1);
        if form != Form::Scalar {
            for at in 0..self.start.len() {
                let distance = self.distance(at, place, edits);
                operands.push(with_constant(edits, Op::Iadd, distance, self.start[at]));
            }
            return operands;
        }
        let byte = with_constant(edits, Op::Iadd, place, code.fields::<Access>(load).offset);
        let distance = match self.inner[0] == size && self.outer[0] == 0 {
            true => byte,
            false => {
                let index = with_constant(edits, Op::Udiv, byte, size);
                self.distance(0, index, edits)
            }
        };
        operands[1] = edits.emit(Op::Iadd, Type::B32, &[operands[1], distance], 0);
        operands
    }

    /// How far one coordinate of an element is from the first element's.
    fn distance(&self, at: usize, index: Value, edits: &mut Edits) -> Value {
        let is_one_run = self.outer.iter().all(|&outer| outer == 0);
        let within = if is_one_run { index } else { with_constant(edits, Op::Umod, index, self.run) };
        let runs = with_constant(edits, Op::Udiv, index, self.run);
        // The member of a structure must be a constant, with or without the rules.
        let [inner, outer] = [(within, self.inner[at]), (runs, self.outer[at])].map(|(count, step)| match step {
            0 => edits.constant(Type::B32, 0),
            _ => with_constant(edits, Op::Imul, count, step),
        });
        edits.emit(Op::Iadd, Type::B32, &[inner, outer], 0)
    }
}

fn with_constant(edits: &mut Edits, op: Op, value: Value, constant: u32) -> Value {
    let constant = edits.constant(Type::B32, constant.into());
    edits.emit(op, Type::B32, &[value, constant], 0)
}
