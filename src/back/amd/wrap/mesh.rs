//! Task and mesh shaders.
//!
//! A task is a compute shader that writes to two rings. A mesh keeps its outputs in LDS. At its end each lane exports
//! a vertex and a primitive, so its group may have more lanes than the shader has invocations.

use super::varyings::{Packing, Varying, output};
use super::writer::{Address, Writer};
use super::{Body, Given};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Generation;
use crate::back::amd::lower::divide;
use crate::back::amd::rings::{MESH_COUNTS_BYTES, NO_PRIMITIVE, PAYLOAD_BYTES, Ring, TASK_ENTRIES};
use crate::back::amd::stage::group_invocations;
use crate::ir::{
    Access, Barrier, Builtin, Hint, Op, Packed, Scope, Shader, Slot, Space, SystemValue, Type, Value, Values,
};
use crate::support::error::{Error, Result};

/// What an NGG shader can address.
const MAX_LDS: u32 = 32 << 10;
/// LDS starts with the numbers of vertices and primitives, the workgroup's index, and whether the shader has ended.
const COUNTS: u32 = 0;
const WORKGROUP: u32 = 8;
const ENDED: u32 = 12;
const HEADER: u32 = 16;

fn check(writer: &Writer, shader: &Shader) -> Result<()> {
    if shader.variables.iter().any(|it| it.space == Space::Payload && it.size > PAYLOAD_BYTES) {
        return Err(Error::limit(format!("a task's payload has at most {PAYLOAD_BYTES} bytes")));
    }
    writer.machine.generation.require_rdna2("task and mesh shaders")
}

/// A ring, from one of its entries on.
fn entry_of(writer: &mut Writer, table: fn(u8) -> Argument, ring: Ring, entry: Value) -> Value {
    let wrapped = writer.op_constant(Op::Iand, entry, (TASK_ENTRIES - 1).into());
    let offset = writer.times(wrapped, if ring == Ring::Payloads { PAYLOAD_BYTES } else { MESH_COUNTS_BYTES });
    writer.ring(table, ring, offset)
}

/// Moves an access to the payload into its ring. The two stages run on different queues, so no cache may keep it.
fn to_payload(writer: &mut Writer, given: Given, ring: Value) -> Option<Value> {
    let access: Access = matches!(given.op, Op::Load | Op::Store | Op::Atomic).then(|| given.fields())?;
    (access.space == Space::Payload).then(|| {
        let operands: Values = [ring].into_iter().chain(given.operands[1..].iter().copied()).collect();
        let access = Access { space: Space::Ring, coherent: given.op != Op::Atomic, ..access };
        writer.emit(given.op, given.ty, &operands, access.pack())
    })
}

pub fn task(writer: &mut Writer, mut body: Body) -> Result<()> {
    check(writer, body.shader)?;
    let index = (0..3).rev().fold(writer.u32(0), |index, axis| {
        let [count, id] = [Builtin::WorkgroupCount, Builtin::WorkgroupId].map(|name| writer.builtin(name, axis));
        let before = writer.product(index, count);
        writer.add(before, id)
    });
    let first_entry = writer.argument(Argument::RingEntry);
    let entry = writer.add(first_entry, index);
    let payload = entry_of(writer, Argument::TaskRings, Ring::Payloads, entry);
    let is_one_wave = body.shader.workgroup_invocations() <= writer.wave_size();
    body.copy(writer, |writer, given| {
        if given.op != Op::LaunchMeshes {
            return to_payload(writer, given, payload);
        }
        writer.release(Scope::Workgroup);
        let wave = if is_one_wave { writer.u32(0) } else { writer.builtin(Builtin::SubgroupId, 0) };
        let is_first_wave = writer.op_constant(Op::Ieq, wave, 0);
        writer.only_if(is_first_wave, |writer| {
            writer.in_first_lane(|writer| ask_for_meshes(writer, entry, given.operands))
        });
        Some(Value::NONE)
    })
}

fn ask_for_meshes(writer: &mut Writer, entry: Value, counts: &[Value]) {
    let ring = Some(entry_of(writer, Argument::TaskRings, Ring::MeshCounts, entry));
    let zero = writer.u32(0);
    let start = Address { ring, place: zero, offset: 0 };
    // The hardware is quickest to pass over an entry whose first count is zero.
    let least = writer.op(Op::Umin, &counts[1..]);
    let is_empty = writer.op_constant(Op::Ieq, least, 0);
    let first = writer.select(is_empty, zero, counts[0]);
    let counts = writer.vector(&[first, counts[1], counts[2]]);
    writer.store_for(true, start, counts);
    // The entry is ready once this bit has flipped, which it does each time round the ring.
    writer.release(Scope::Invocation);
    let lap = writer.bits(entry, [TASK_ENTRIES.ilog2(), 1]);
    let lap = writer.convert(Op::U2u, 8, lap);
    writer.store_for(true, start.plus(12), lap);
}

/// The vertices or the primitives in LDS.
struct Array {
    packing: Packing,
    start: u32,
    stride: u32,
}

impl Array {
    fn new(body: &Body, space: Space, start: u32) -> Self {
        let mut packing = body.packing(Op::Store, space);
        body.packing(Op::Load, space).slots().for_each(|slot| packing.add(slot));
        // An odd number of dwords keeps lanes out of each other's banks.
        Self { stride: packing.bytes() | 4, packing, start }
    }

    fn at(&self, writer: &mut Writer, index: Value) -> Address {
        let zero = writer.u32(0);
        Address::lds(writer.step_by(zero, index, self.stride), self.start)
    }
}

struct Mesh<'a> {
    shader: &'a Shader,
    vertices: Array,
    primitives: Array,
    /// The index in the group of the wave's first lane, and of each lane.
    first: Value,
    index: Value,
    header: Address,
    workgroup: [Value; 3],
    /// Whether waves without an invocation must keep the others company at their barriers.
    has_bystanders: bool,
}

pub fn mesh(writer: &mut Writer, mut body: Body) -> Result<()> {
    let shader = body.shader;
    check(writer, shader)?;
    let mesh = Mesh::new(writer, &body)?;
    let entry = writer.argument(Argument::RingEntry);
    let payload = entry_of(writer, Argument::Rings, Ring::Payloads, entry);
    let invocations = shader.workgroup_invocations();
    let lanes = writer.abi.group_size.next_multiple_of(writer.wave_size());

    let is_first_wave = writer.op_constant(Op::Ieq, mesh.first, 0);
    let zeros = writer.constant(Type::new(32, 2), 0);
    writer.only_if(is_first_wave, |writer| writer.store(mesh.header.plus(COUNTS), zeros));
    if mesh.has_bystanders {
        mesh.set_ended(writer, 0);
        let has_invocation = writer.op_constant(Op::Ult, mesh.first, invocations.into());
        writer.begin_if(has_invocation, Hint::None);
    }
    if invocations < lanes {
        let is_invocation = writer.op_constant(Op::Ult, mesh.index, invocations.into());
        writer.begin_if(is_invocation, Hint::None);
    }
    body.copy(writer, |writer, given| mesh.replace(writer, given).or_else(|| to_payload(writer, given, payload)))?;
    if invocations < lanes {
        writer.end(&[]);
    }
    if mesh.has_bystanders {
        mesh.stand_by(writer);
    }
    if writer.is_reachable() {
        writer.barrier(Scope::Workgroup);
        mesh.export(writer);
    }
    Ok(())
}

impl<'a> Mesh<'a> {
    fn new(writer: &mut Writer, body: &Body<'a>) -> Result<Self> {
        let shader = body.shader;
        let vertices = Array::new(body, Space::VertexOutput, HEADER);
        let after_vertices = HEADER + vertices.stride * u32::from(shader.primitives.vertices);
        let primitives = Array::new(body, Space::PrimitiveOutput, after_vertices);
        writer.abi.reserved_lds = after_vertices + primitives.stride * u32::from(shader.primitives.count);
        writer.abi.per_primitive = primitives.packing.slots().fold(0, |mask, slot| mask | 1 << slot.location);
        let shared = shader.variables.iter().filter(|it| it.space == Space::Shared).map(|it| u64::from(it.size) + 15);
        if shared.sum::<u64>() + u64::from(writer.abi.reserved_lds) > MAX_LDS.into() {
            return Err(Error::limit(format!("a mesh's outputs and shared memory have {MAX_LDS} bytes together")));
        }

        let size = writer.wave_size();
        writer.abi.group_size = group_invocations(writer.machine.generation, shader);
        let waves = writer.abi.group_size.div_ceil(size);
        let first = if waves == 1 { writer.u32(0) } else { writer.first_index() };
        let lane = writer.builtin(Builtin::SubgroupLane, 0);
        let header = Address::lds(writer.u32(0), 0);
        let function = body.function;
        let is_id = |value| {
            function.op(value) == Op::Builtin && function.fields::<SystemValue>(value).name == Builtin::WorkgroupId
        };
        let workgroup = if body.live().any(is_id) { workgroup_id(writer, header, first) } else { [Value::NONE; 3] };
        let meets = |value| {
            function.op(value) == Op::Barrier && function.fields::<Barrier>(value).execution >= Scope::Workgroup
        };
        let working_waves = shader.workgroup_invocations().div_ceil(size);
        let has_bystanders = (2..waves).contains(&working_waves) && body.live().any(meets);
        Ok(Self {
            shader,
            vertices,
            primitives,
            first,
            index: writer.add(first, lane),
            header,
            workgroup,
            has_bystanders,
        })
    }

    fn replace(&self, writer: &mut Writer, given: Given) -> Option<Value> {
        Some(match given.builtin().map(|it| (it.name, usize::from(it.component))) {
            Some((Builtin::SubgroupId, _)) => writer.wave_index(),
            Some((Builtin::WorkgroupId, axis)) => self.workgroup[axis],
            Some((Builtin::LocalId, axis)) => {
                let size = self.shader.workgroup_size;
                let [rest, _] = writer.divide(self.index, size[..axis].iter().product());
                if size[axis + 1..].iter().all(|&later| later == 1) { rest } else { writer.divide(rest, size[axis])[1] }
            }
            _ if given.op == Op::Barrier => self.barrier(writer, given.fields()),
            _ if given.op == Op::OutputCounts => {
                // All invocations give the same. The first wave has also cleared them.
                let is_first_wave = writer.op_constant(Op::Ieq, self.first, 0);
                let counts = writer.vector(given.operands);
                writer.only_if(is_first_wave, |writer| writer.store(self.header.plus(COUNTS), counts));
                Value::NONE
            }
            _ => {
                let varying = Varying::of(writer, given)?;
                let array = if varying.space == Space::VertexOutput { &self.vertices } else { &self.primitives };
                let start = array.at(writer, varying.index);
                varying.make_in_lds(writer, start, |slot| array.packing.offset(slot))
            }
        })
    }

    fn barrier(&self, writer: &mut Writer, barrier: Barrier) -> Value {
        if self.shader.workgroup_invocations() <= writer.wave_size() {
            let narrowed = |scope| if scope == Scope::Workgroup { Scope::Subgroup } else { scope };
            let execution = barrier.execution.min(Scope::Subgroup);
            return writer.emit(
                Op::Barrier,
                Type::VOID,
                &[],
                Barrier { execution, memory: narrowed(barrier.memory), ..barrier }.pack(),
            );
        }
        if self.has_bystanders && barrier.execution >= Scope::Workgroup {
            writer.barrier(Scope::Workgroup);
        }
        writer.emit(Op::Barrier, Type::VOID, &[], barrier.pack())
    }

    fn set_ended(&self, writer: &mut Writer, ended: u32) {
        let is_first_wave = writer.op_constant(Op::Ieq, self.first, 0);
        let ended = writer.u32(ended);
        writer.only_if(is_first_wave, |writer| writer.store(self.header.plus(ENDED), ended));
    }

    /// Ends the arm of the waves that have invocations. Each of their barriers is two, and between those the other
    /// waves look whether the shader has ended.
    fn stand_by(&self, writer: &mut Writer) {
        if writer.is_reachable() {
            self.set_ended(writer, 1);
            writer.barrier(Scope::Workgroup);
            writer.barrier(Scope::Workgroup);
        }
        writer.begin_else(&[]);
        let exit = writer.begin_loop(Hint::Never, &mut []);
        writer.barrier(Scope::Workgroup);
        let ended = writer.load(Type::B32, self.header.plus(ENDED));
        let ended = writer.read_first(ended);
        writer.barrier(Scope::Workgroup);
        let has_ended = writer.op_constant(Op::Ine, ended, 0);
        writer.only_if(has_ended, |writer| writer.break_to(exit, &[]));
        writer.end(&[]);
        writer.end(&[]);
    }

    fn export(&self, writer: &mut Writer) {
        let counts = writer.load(Type::new(32, 2), self.header.plus(COUNTS));
        let [vertices, primitives] = [0, 1].map(|lane| {
            let count = writer.extract(counts, lane);
            writer.read_first(count)
        });
        // Either without the other would hang the hardware.
        let least = writer.op(Op::Umin, &[vertices, primitives]);
        let is_empty = writer.op_constant(Op::Ieq, least, 0);
        let counts = [vertices, primitives].map(|count| writer.select(is_empty, least, count));

        let mut values = Vec::new();
        for array in [&self.primitives, &self.vertices] {
            let start = array.at(writer, self.index);
            values.extend(array.packing.load_all(writer, start));
        }
        let find = |location, component| {
            values.iter().find(|&&(slot, _)| slot == Slot { location, component }).map(|&(_, it)| it)
        };
        // So would an index past the last vertex.
        let last = writer.add_constant(counts[0], u32::MAX);
        let corners =
            (0..self.shader.primitives.output.vertices() as u8).map(|corner| match find(Slot::INDICES, corner) {
                Some(index) => writer.op(Op::Umin, &[index, last]),
                None => writer.u32(0),
            });
        let corners = Vec::from_iter(corners);
        let mut word = writer.primitive_word(&corners);
        if let Some(culled) = find(Slot::CULLED, 0) {
            let bit = writer.times(culled, NO_PRIMITIVE);
            word = writer.op(Op::Ior, &[word, bit]);
        }
        writer.export(counts, self.first, word);
        for (slot, value) in
            values.into_iter().filter(|(slot, _)| !matches!(slot.location, Slot::INDICES | Slot::CULLED))
        {
            output(writer, slot, value);
        }
    }
}

/// On gfx1030 only the group's first lane is told, and only its index among all workgroups.
fn workgroup_id(writer: &mut Writer, header: Address, first: Value) -> [Value; 3] {
    if writer.machine.generation >= Generation::Gfx1100 {
        let fields = [(Argument::MeshId, 0), (Argument::MeshId, 16), (Argument::RingOffset, 16)];
        return fields.map(|(argument, bit)| writer.field(argument, [bit, 16]));
    }
    let id = writer.argument(Argument::VertexId);
    let mut index = writer.read_first(id);
    if writer.function().constant(first).is_none() {
        let is_first_wave = writer.op_constant(Op::Ieq, first, 0);
        writer.only_if(is_first_wave, |writer| writer.store(header.plus(WORKGROUP), index));
        writer.barrier(Scope::Workgroup);
        let loaded = writer.load(Type::B32, header.plus(WORKGROUP));
        index = writer.read_first(loaded);
    }
    let [width, height] = [0, 1].map(|axis| writer.builtin(Builtin::WorkgroupCount, axis));
    // Most dispatches are one row, which needs no division.
    let is_in_first_row = writer.op(Op::Ult, &[index, width]);
    let zero = writer.u32(0);
    writer.begin_if(is_in_first_row, Hint::None);
    writer.begin_else(&[index, zero, zero]);
    let [x, y] = [width, height].map(|count| {
        let quotient = divide::lower(writer, Op::Udiv, index, count);
        let whole = writer.product(quotient, count);
        let rest = std::mem::replace(&mut index, quotient);
        writer.op(Op::Isub, &[rest, whole])
    });
    let id = writer.end(&[x, y, index]);
    [id[0], id[1], id[2]]
}
