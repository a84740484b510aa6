//! What a shader takes its inputs for. The IR has no types, so this follows each loaded value to its uses.

use std::collections::BTreeMap;

use bitflags::bitflags;

use crate::ir::matrix::{Elements, Matrices};
use crate::ir::ray::{Call, Callee};
use crate::ir::{
    Access, Binding, Code, Dimension, ImageAccess, ImageOp, ImageOperand, Op, Properties, Reduction, Shader, Slot,
    Space, Value, evaluate, float,
};

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Use: u8 {
        const FLOAT = 1 << 0;
        const INTEGER = 1 << 1;
        /// It has a say in a branch.
        const BRANCH = 1 << 2;
        /// It has a say in an address.
        const INDEX = 1 << 3;
        /// A 64-bit address, or its low half.
        const POINTER = 1 << 4;
        const POINTER_HIGH = 1 << 5;
        /// It is masked or shifted right, which keeps an index small whatever it is.
        const PACKED = 1 << 6;
        /// It holds two 16-bit floats.
        const HALVES = 1 << 7;
        const STEERS = Self::BRANCH.bits() | Self::INDEX.bits();
    }
}

/// The bytes at `offset + n * stride` for every n, or at `offset` alone if the stride is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// First, so that the arrays sort by how sparse they are.
    pub stride: u32,
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// All that is reached by address.
    Heap,
    Push,
    Payload,
    /// A variable on the stack, by its binding. It is an array, with an element for each invocation.
    Handed(u32),
    /// A set and a binding.
    Bound(u32, u32),
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub space: Space,
    /// The declared size, and descriptors; 0 for a runtime array of them.
    pub size: u32,
    pub count: u32,
    pub is_written: bool,
    /// Whether a load or a store is not coherent.
    pub is_cached: bool,
    /// With the constants that each is compared with.
    pub fields: BTreeMap<Field, (Use, Vec<u64>)>,
    /// Each dimension, arrayed and multisampled that an image is used with.
    pub shapes: Vec<(Dimension, bool, bool)>,
    pub texels: Use,
    /// Whether it is an image of integers, where a gather says so.
    pub has_integers: Option<bool>,
    /// The most channels that a store says the image lacks.
    pub lacking_channels: u8,
}

#[derive(Default)]
pub struct Usage {
    pub resources: BTreeMap<Resource, Layout>,
    /// By location and component.
    pub inputs: BTreeMap<u8, [Use; 4]>,
    /// The same for what belongs to a whole patch.
    pub patch_inputs: BTreeMap<u8, [Use; 4]>,
    /// The last vertex of a patch that a constant names.
    pub last_vertex: u32,
    /// Those of the constants that are used as floats, but for zeros and infinities.
    pub magnitudes: Vec<f64>,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// For each scalar, a number and a modulus that it is congruent to. A modulus of 0 makes it a constant.
fn congruences(shader: &Shader, function: &Code) -> Vec<(u64, u64)> {
    let mut known: Vec<(u64, u64)> = Vec::with_capacity(function.len());
    for value in function.values() {
        let op = function.op(value);
        let operands = function.operands(value);
        let operand = |index: usize| operands.get(index).map_or((0, 0), |it| *known.get(it.index()).unwrap_or(&(0, 1)));
        let (a, m) = operand(0);
        let (b, n) = operand(1);
        let (c, k) = operand(2);
        known.push(match op {
            Op::Const => (function.immediate(value), 0),
            _ if op.is(Properties::ARITHMETIC) && m | n | k == 0 => {
                let sizes = [value, operands[0]].map(|value| function.ty(value).bits);
                evaluate(op, sizes[0], sizes[1], [a, b, c], shader.denormals).map_or((0, 1), |bits| (bits, 0))
            }
            Op::Iadd => (a.wrapping_add(b), gcd(m, n)),
            Op::Imul if m == 0 || n == 0 => (a.wrapping_mul(b), m.wrapping_mul(b) | n.wrapping_mul(a)),
            Op::Ishl if n == 0 => (a << (b & 31), m << (b & 31)),
            _ => (0, 1),
        });
    }
    known
}

/// What the indices that are added to a pointer are multiples of, or 0 if there is none.
fn steps_in_address(function: &Code, known: &[(u64, u64)], address: Value) -> u64 {
    match function.op(address) {
        Op::Iadd => {
            function.operands(address).iter().fold(0, |all, &term| gcd(all, steps_in_address(function, known, term)))
        }
        Op::Imul | Op::Ishl => known[address.index()].1,
        _ => 0,
    }
}

/// The uses of each component of each value, and of what each variable holds.
struct Flow<'a> {
    function: &'a Code,
    uses: Vec<[Use; 16]>,
    variables: Vec<Use>,
}

impl Flow<'_> {
    fn add(&mut self, value: Value, added: Use) {
        self.uses[value.index()].iter_mut().for_each(|uses| *uses |= added);
    }

    fn all(&self, value: Value) -> Use {
        self.uses[value.index()].iter().copied().collect()
    }

    fn pass_back(&mut self, value: Value) {
        let function = self.function;
        let op = function.op(value);
        let operands = function.operands(value);
        let own = self.uses[value.index()];
        let steers = own[0] & Use::STEERS;
        let pointer = own[0] & Use::POINTER;
        match op {
            Op::Extract => self.uses[operands[0].index()][function.immediate(value) as usize] |= own[0],
            Op::Vec => operands.iter().zip(own).for_each(|(&operand, uses)| self.add(operand, uses)),
            Op::If | Op::Terminate | Op::Demote => self.add(operands[0], Use::BRANCH),
            Op::Descriptor => self.add(operands[0], Use::INTEGER | Use::INDEX),
            Op::OutputCounts => operands.iter().for_each(|&count| self.add(count, Use::INTEGER | Use::STEERS)),
            Op::CallShader if function.fields::<Call>(value).callee == Callee::Callable => {
                self.add(operands[0], Use::INTEGER | Use::INDEX)
            }
            Op::Intersect => operands[1..].iter().for_each(|&operand| self.add(operand, Use::FLOAT)),
            Op::Load | Op::Store if function.fields::<Access>(value).space.has_locations() => {
                let is_index =
                    op == Op::Store && Slot::at(function.fields::<Access>(value).offset).location == Slot::INDICES;
                let indices = &operands[..2 + usize::from(is_index)];
                indices.iter().for_each(|&index| self.add(index, Use::INTEGER | Use::INDEX));
            }
            Op::Load | Op::Store | Op::Atomic => {
                self.add(operands[1], Use::INTEGER | Use::INDEX);
                match (function.op(operands[0]), function.immediate(operands[0]) as usize) {
                    (Op::Variable, index) if op == Op::Load => {
                        let uses = self.all(value);
                        self.variables[index] |= uses;
                    }
                    (Op::Variable, index) => self.add(operands[2], self.variables[index]),
                    (Op::Descriptor, _) => {}
                    _ => self.add(operands[0], Use::POINTER),
                }
            }
            Op::Image | Op::ImageWrite => {
                let access: ImageAccess = function.fields(value);
                let kind = if access.has(ImageOperand::Sampler) { Use::FLOAT } else { Use::INTEGER | Use::INDEX };
                let place = [ImageOperand::Coordinates, ImageOperand::Lod, ImageOperand::SampleIndex];
                place.iter().filter_map(|&name| access.find(name, operands)).for_each(|it| self.add(it, kind));
            }
            Op::Pack if !pointer.is_empty() => {
                self.add(operands[0], Use::POINTER);
                self.add(operands[1], Use::POINTER_HIGH);
            }
            Op::Iadd if !pointer.is_empty() => {
                let is_offset = |it: Value| matches!(function.op(it), Op::U2u | Op::I2i | Op::Imul | Op::Ishl);
                for &operand in operands {
                    self.add(operand, if is_offset(operand) { Use::INTEGER | Use::INDEX } else { pointer });
                }
            }
            Op::MatrixMultiply => {
                let elements = function.fields::<Matrices>(value).elements;
                let [factor, sum] =
                    if elements == Elements::Integer { [Use::INTEGER; 2] } else { [Use::HALVES, Use::FLOAT] };
                operands.iter().zip([factor, factor, sum]).for_each(|(&operand, uses)| self.add(operand, uses));
            }
            Op::Pack if own[0].contains(Use::HALVES) => operands.iter().for_each(|&half| self.add(half, Use::FLOAT)),
            Op::Bcsel => {
                self.add(operands[0], steers);
                operands[1..].iter().for_each(|&operand| self.add(operand, own[0]));
            }
            Op::Phi => operands.iter().for_each(|&operand| self.add(operand, own[0])),
            Op::Reduce if function.fields::<Reduction>(value).combiner.op().is(Properties::FLOAT_RESULT) => {
                self.add(operands[0], Use::FLOAT | steers)
            }
            Op::U2u | Op::HighHalf if own[0].contains(Use::FLOAT) && function.ty(value).bits == 16 => {
                self.add(operands[0], Use::HALVES)
            }
            Op::Iand | Op::Ushr | Op::Ishr | Op::Ubfe | Op::Ibfe => {
                self.add(operands[0], Use::INTEGER | Use::PACKED | steers);
                operands[1..].iter().for_each(|&operand| self.add(operand, Use::INTEGER | steers));
            }
            _ if op.is(Properties::FLOAT_OPERANDS) => operands.iter().for_each(|&it| self.add(it, Use::FLOAT | steers)),
            _ if op.is(Properties::ARITHMETIC) => {
                let kept = if matches!(op, Op::U2u | Op::I2i) { own[0] & Use::PACKED } else { Use::empty() };
                operands.iter().for_each(|&operand| self.add(operand, Use::INTEGER | steers | kept))
            }
            _ => operands.iter().take(1).for_each(|&operand| self.add(operand, own[0])),
        }
    }
}

impl Usage {
    pub fn of(shader: &Shader, function: &Code) -> Self {
        let variables = vec![Use::empty(); shader.variables.len()];
        let mut flow = Flow { function, uses: vec![Default::default(); function.len()], variables };
        // A second sweep follows back edges, and stores that come after their loads.
        function.values().rev().chain(function.values().rev()).for_each(|value| flow.pass_back(value));

        let known = congruences(shader, function);
        let mut compared = BTreeMap::<(Value, usize), Vec<u64>>::new();
        for value in function.values().filter(|&value| (Op::Ieq..=Op::Fge).contains(&function.op(value))) {
            for side in 0..2 {
                let subject = function.operand(value, side);
                let other = function.operand(value, 1 - side);
                let key = match function.op(subject) {
                    Op::Extract => (function.operand(subject, 0), function.immediate(subject) as usize),
                    _ => (subject, 0),
                };
                if let (constant, 0) = known[other.index()] {
                    compared.entry(key).or_default().push(constant);
                }
            }
        }

        let mut usage = Self::default();
        let leads_to_nodes = super::rays::leads_to_nodes(shader, function);
        for value in function.values() {
            let op = function.op(value);
            let operands = function.operands(value);
            match op {
                Op::Load if function.fields::<Access>(value).space.has_locations() => usage.add_varying(&flow, value),
                Op::Store if function.fields::<Access>(value).space.has_locations() => {}
                Op::Input | Op::Interpolate | Op::Corner => {
                    let slot: Slot = function.fields(value);
                    let kind = if op == Op::Interpolate { Use::FLOAT } else { flow.all(value) };
                    usage.inputs.entry(slot.location).or_default()[usize::from(slot.component)] |= kind;
                }
                Op::Const if flow.all(value).contains(Use::FLOAT) && function.ty(value).bits >= 16 => {
                    let bits = function.ty(value).bits;
                    let magnitude = float::decode(float::flush(function.immediate(value), bits), bits).abs();
                    usage.magnitudes.extend(magnitude.is_normal().then_some(magnitude));
                }
                Op::Descriptor => drop(usage.layout(shader, function, value)),
                // What is read and written through the address is not known.
                Op::Address => {
                    let layout = usage.layout(shader, function, operands[0]);
                    layout.is_written = true;
                    layout.is_cached = true;
                    layout.fields.entry(Field { stride: 4, offset: 0, bytes: 4 }).or_default();
                }
                Op::Image | Op::ImageWrite => {
                    let access: ImageAccess = function.fields(value);
                    let layout = usage.layout(shader, function, operands[0]);
                    let shape = (access.dimension, access.arrayed, access.multisampled);
                    let is_query = matches!(access.op, ImageOp::Size | ImageOp::Levels | ImageOp::Samples);
                    layout.is_cached |= !access.coherent && access.op != ImageOp::Atomic && !is_query;
                    if access.op == ImageOp::Store {
                        layout.lacking_channels = layout.lacking_channels.max(4 - access.stored_channels());
                    }
                    if access.op == ImageOp::Gather {
                        layout.has_integers = Some(access.integer);
                    }
                    if !layout.shapes.contains(&shape) {
                        layout.shapes.push(shape);
                    }
                    if matches!(access.op, ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch | ImageOp::Atomic) {
                        layout.texels |= flow.all(value);
                    }
                }
                Op::Load | Op::Store | Op::Atomic => {
                    let access: Access = function.fields(value);
                    if matches!(access.space, Space::Private | Space::Shared | Space::Constant)
                        || access.space == Space::Global && leads_to_nodes[operands[0].index()]
                    {
                        continue;
                    }
                    let layout = usage.layout(shader, function, operands[0]);
                    let ty = function.ty(value);
                    let (place, stride) = known[operands[1].index()];
                    let stride = match access.space {
                        Space::Stack => gcd(stride, layout.size.into()),
                        Space::Global => gcd(stride, steps_in_address(function, &known, operands[0])),
                        _ => stride,
                    };
                    layout.is_written |= op != Op::Load;
                    layout.is_cached |= !access.coherent && op != Op::Atomic;
                    // A store has no type of its own, but makes a buffer an array.
                    let (components, bytes) = if op == Op::Store { (1, 0) } else { (ty.lanes.into(), ty.lane_bytes()) };
                    for component in 0..components {
                        let offset = (place as u32).wrapping_add(access.offset).wrapping_add(component as u32 * bytes);
                        let stride = if stride == 0 { 0 } else { (stride as u32).max(bytes).max(1) };
                        let field = Field { stride, offset: offset.checked_rem(stride).unwrap_or(offset), bytes };
                        let (uses, constants) = layout.fields.entry(field).or_default();
                        *uses |= flow.uses[value.index()][component];
                        constants.extend(compared.remove(&(value, component)).unwrap_or_default());
                    }
                }
                _ => {}
            }
        }
        usage
    }

    fn add_varying(&mut self, flow: &Flow, load: Value) {
        let function = flow.function;
        let access: Access = function.fields(load);
        let inputs = match access.space {
            Space::VertexInput => &mut self.inputs,
            Space::PatchInput => &mut self.patch_inputs,
            _ => return,
        };
        let first = access.offset / 4;
        let last = (first + u32::from(function.ty(load).lanes) - 1).max(access.reach.into());
        for slot in (first..=last.min(4 * Slot::LOCATIONS as u32 - 1)).map(|dword| Slot::at(4 * dword)) {
            inputs.entry(slot.location).or_default()[usize::from(slot.component)] |= flow.all(load);
        }
        let vertex = function.constant(function.operand(load, 0)).unwrap_or(0).min(31);
        self.last_vertex = self.last_vertex.max(vertex as u32);
    }

    /// The layout of what a base leads to.
    fn layout(&mut self, shader: &Shader, function: &Code, base: Value) -> &mut Layout {
        let is_named = matches!(function.op(base), Op::Descriptor | Op::Variable);
        let Some(variable) = is_named.then(|| &shader.variables[function.fields::<Binding>(base).variable as usize])
        else {
            return self
                .resources
                .entry(Resource::Heap)
                .or_insert(Layout { space: Space::Global, ..Layout::default() });
        };
        let resource = match variable.space {
            Space::Push => Resource::Push,
            Space::Payload => Resource::Payload,
            Space::Stack => Resource::Handed(variable.binding),
            _ => Resource::Bound(variable.set, variable.binding),
        };
        let layout = self.resources.entry(resource).or_default();
        layout.space = variable.space;
        layout.size = layout.size.max(variable.size);
        layout.count = layout.count.max(variable.count);
        layout
    }
}
