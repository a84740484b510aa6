//! Geometry shaders.
//!
//! Without NGG a vertex goes to a ring, and a message tells the hardware of it. With NGG each invocation has room in
//! LDS for as many vertices as it may emit. When all are done, the group has a lane for each such *place*. It closes
//! the gaps, and each lane exports a vertex and the primitive that this completes.

use super::varyings::{Packing, Varying, input_offset, output};
use super::writer::{Address, Writer};
use super::{Body, Given};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::{Generation, message};
use crate::back::amd::rings::{self, INPUT_INTERLEAVE, NO_PRIMITIVE, Ring};
use crate::back::amd::stage::{HardwareStage, group_invocations};
use crate::ir::{Builtin, Op, Primitives, Scope, Shape, Slot, Space, Type, Value};
use crate::support::error::{Error, Result};

/// A ring's stride has 14 bits.
const MAX_EMITTED_BYTES: u32 = (1 << 14) - 1;
/// The most lanes in a group.
const MAX_PLACES: u32 = 256;
/// The dword after a vertex in LDS has its number in its strip, the place that this lane is to export, and in an
/// invocation's first vertex how many it has.
const IN_STRIP: u32 = 0;
const SOURCE: u32 = 1;
const COUNT: u32 = 2;

pub fn wrap(writer: &mut Writer, body: Body) -> Result<()> {
    let generation = writer.machine.generation;
    let primitives = body.shader.primitives;
    let packing = body.packing(Op::Store, Space::VertexOutput);
    writer.abi.emitted.extend(packing.slots());
    if packing.bytes() * u32::from(primitives.vertices) > MAX_EMITTED_BYTES {
        return Err(Error::limit(format!("a geometry shader may emit {MAX_EMITTED_BYTES} bytes")));
    }
    // The driver knows better. This is for primitives that share no vertex, after a stage that writes no more than is read.
    let input_bytes =
        primitives.input.vertices() * rings::lds_stride(body.packing(Op::Load, Space::VertexInput).vertex_slots());
    let lanes = group_invocations(generation, body.shader);
    let hardware = HardwareStage::of(generation, body.shader.stage);
    if hardware == HardwareStage::Ngg {
        let vertices = u32::from(primitives.vertices.max(1));
        let taken = (lanes / vertices).div_ceil(primitives.invocations.into());
        writer.abi.reserved_lds = taken * input_bytes + 8 + lanes * (packing.bytes() + 4);
        return with_ngg(writer, body, &packing);
    }
    if hardware.is_merged() {
        let most = generation.limits().lds_size / 2;
        writer.abi.reserved_lds = most.min(lanes.div_ceil(primitives.invocations.into()) * input_bytes);
    }
    with_ring(writer, body, &packing, hardware.is_merged())
}

/// Where one of the primitive's vertices is: its index in LDS, or up to gfx803 its first dword in the ring.
fn input_vertex(writer: &mut Writer, corner: u32) -> Value {
    let generation = writer.machine.generation;
    match generation {
        _ if generation >= Generation::Gfx1201 => {
            writer.field(Argument::Connectivity(corner as u8 / 3), [9 * (corner % 3), 8])
        }
        _ if generation >= Generation::Gfx900 => {
            writer.field(Argument::Connectivity(corner as u8 / 2), [16 * (corner % 2), 16])
        }
        _ => writer.argument(Argument::Connectivity(corner as u8)),
    }
}

fn load_input(writer: &mut Writer, varying: &Varying, primitives: Primitives) -> Value {
    let last = primitives.input.vertices() - 1;
    let vertex = match writer.function().constant(varying.index) {
        Some(corner) => input_vertex(writer, last.min(corner as u32)),
        None => (0..last).fold(input_vertex(writer, last), |chosen, corner| {
            let is_it = writer.op_constant(Op::Ieq, varying.index, corner.into());
            let own = input_vertex(writer, corner);
            writer.select(is_it, own, chosen)
        }),
    };
    let zero = writer.u32(0);
    if writer.machine.generation >= Generation::Gfx900 {
        let dwords = writer.argument(Argument::VertexStride);
        let stride = writer.times(dwords, 4);
        let start = Address::lds(writer.step(zero, vertex, stride), 0);
        return varying.make_in_lds(writer, start, input_offset);
    }
    let ring = Some(writer.ring(Argument::Rings, Ring::GeometryInputs, zero));
    let start = writer.times(vertex, 4);
    let place = writer.step_by(start, varying.place, INPUT_INTERLEAVE);
    varying.make(writer, |writer, slot| {
        // Neighbours share the part that is too much for an instruction's offset.
        let offset = input_offset(slot)? * INPUT_INTERLEAVE;
        Some(Address { ring, place: writer.add_constant(place, offset & !0xfff), offset: offset & 0xfff })
    })
}

/// What stands for an input, with or without NGG.
fn input(writer: &mut Writer, given: Given, primitives: Primitives) -> Option<Value> {
    Some(match given.builtin().map(|it| it.name) {
        Some(Builtin::PrimitiveId) => writer.argument(Argument::PrimitiveId),
        Some(Builtin::InvocationId) if primitives.invocations == 1 => writer.u32(0),
        Some(Builtin::InvocationId) if writer.machine.generation >= Generation::Gfx1201 => {
            writer.field(Argument::Connectivity(0), [27, 5])
        }
        Some(Builtin::InvocationId) => writer.field(Argument::InvocationId, [0, 5]),
        _ => {
            let varying = Varying::of(writer, given).filter(|it| it.space == Space::VertexInput)?;
            load_input(writer, &varying, primitives)
        }
    })
}

fn with_ring(writer: &mut Writer, mut body: Body, packing: &Packing, is_merged: bool) -> Result<()> {
    let primitives = body.shader.primitives;
    let vertices = u32::from(primitives.vertices);
    if packing.offset(Slot { location: Slot::SHADING_RATE, component: 0 }).is_some() {
        writer.machine.generation.require_rdna2("shading rates")?;
    }
    let id = if is_merged { writer.field(Argument::Counts, [16, 8]) } else { writer.argument(Argument::GeometryWave) };
    if is_merged {
        writer.begin_second_half();
    }
    let offset = writer.argument(Argument::GeometryOffset);
    let mut descriptor = writer.descriptor(Argument::Rings, Ring::GeometryOutputs, offset);
    descriptor[1] = writer.op_constant(Op::Ior, descriptor[1], ((packing.bytes() * vertices) << 16).into());
    descriptor[2] = writer.builder.u32(writer.machine.wave_size.into());
    let ring = Some(writer.ring_from(&descriptor));
    body.copy(writer, |writer, given| {
        match given.op {
            Op::EmitVertex => writer.message(message::EMIT, id),
            Op::EndPrimitive => writer.message(message::CUT, id),
            Op::OutputCounts => {}
            _ => match Varying::of(writer, given).filter(Varying::is_store) {
                Some(varying) => {
                    // One dword of all the invocation's vertices comes after another. No two may go as one access.
                    let place = writer.times(varying.index, 4);
                    varying.make_apart(writer, |slot| {
                        Some(Address { ring, place, offset: packing.offset(slot)? * vertices })
                    });
                }
                None => return input(writer, given, primitives),
            },
        }
        Some(Value::NONE)
    })?;
    if is_merged {
        writer.end(&[]);
    }
    if writer.is_reachable() {
        writer.release(Scope::Invocation);
        writer.message(message::GEOMETRY_DONE, id);
    }
    Ok(())
}

/// A group's vertices in LDS.
struct Places {
    start: Value,
    /// Those of one invocation.
    each: u32,
    /// The bytes of a vertex, without the dword after it.
    bytes: u32,
    /// The index in the group of the wave's first lane, and of each lane.
    first: Value,
    index: Value,
}

impl Places {
    fn at(&self, writer: &mut Writer, place: Value) -> Address {
        Address::lds(writer.step_by(self.start, place, self.bytes + 4), 0)
    }

    /// The first of an invocation.
    fn of_invocation(&self, writer: &mut Writer, invocation: Value) -> Address {
        Address::lds(writer.step_by(self.start, invocation, self.each * (self.bytes + 4)), 0)
    }

    /// The invocation's vertex of this number.
    fn own(&self, writer: &mut Writer, first: Address, number: Value) -> Address {
        match writer.function().constant(number) {
            Some(number) => first.plus((number as u32).min(self.each) * (self.bytes + 4)),
            None => Address::lds(writer.step_by(first.place, number, self.bytes + 4), 0),
        }
    }

    /// Gives the number of vertices in the group, and the place of the one that each lane is to export.
    fn close_gaps(&self, writer: &mut Writer, places: Value) -> [Value; 2] {
        let [invocation, number] = writer.divide(self.index, self.each);
        let first = self.of_invocation(writer, invocation);
        let count = writer.load_narrow(16, first.plus(self.bytes + COUNT));
        let conditions = [writer.op(Op::Ult, &[self.index, places]), writer.op(Op::Ult, &[number, count])];
        let is_used = writer.op(Op::Iand, &conditions);

        let ballot = writer.emit(Op::Ballot, Type::B64, &[is_used], 0);
        let halves = [writer.convert(Op::U2u, 32, ballot), writer.op(Op::HighHalf, &[ballot])];
        let counts = halves.map(|half| writer.op(Op::BitCount, &[half]));
        let in_wave = writer.add(counts[0], counts[1]);
        let [before, total] = sum_over_waves(writer, in_wave);
        let rank = writer.emit(Op::LanesBelow, Type::B32, &[halves[0], halves[1], before], 0);
        writer.only_if(is_used, |writer| {
            let exporter = self.at(writer, rank);
            writer.store_narrow(8, exporter.plus(self.bytes + SOURCE), self.index);
        });
        writer.barrier(Scope::Workgroup);
        let own = self.at(writer, self.index);
        [total, writer.load_narrow(8, own.plus(self.bytes + SOURCE))]
    }
}

/// The sums of a number over the waves before this one, and over all waves of the group.
fn sum_over_waves(writer: &mut Writer, number: Value) -> [Value; 2] {
    let start = writer.field(Argument::LdsLayout, [16, 16]);
    let wave = writer.wave_index();
    let own = Address::lds(writer.add(start, wave), 0);
    writer.store_narrow(8, own, number);
    writer.barrier(Scope::Workgroup);
    let dwords = (MAX_PLACES / writer.wave_size() / 4) as u8;
    let bytes = writer.load(Type::new(32, dwords), Address::lds(start, 0));
    let waves = writer.field(Argument::Counts, [28, 4]);
    let sums = [wave, waves].map(|count| {
        // A one in each of the first `count` bytes. The shift is made in two steps, since it may be by 64.
        let half_shift = writer.times(count, 4);
        let all = writer.constant(Type::B64, u64::MAX / 255);
        let later = (0..2).fold(all, |ones, _| writer.op(Op::Ishl, &[ones, half_shift]));
        let ones = writer.op(Op::Ixor, &[all, later]);
        let weights = [writer.convert(Op::U2u, 32, ones), writer.op(Op::HighHalf, &[ones])];
        (0..dwords).zip(weights).fold(writer.u32(0), |sum, (dword, weight)| {
            let four = writer.extract(bytes, dword);
            writer.op(Op::Udot4, &[four, weight, sum])
        })
    });
    [sums[0], writer.read_first(sums[1])]
}

fn with_ngg(writer: &mut Writer, mut body: Body, packing: &Packing) -> Result<()> {
    let primitives = body.shader.primitives;
    let first = writer.first_index();
    let lane = writer.builtin(Builtin::SubgroupLane, 0);
    let places = Places {
        start: writer.field(Argument::LdsLayout, [0, 16]),
        each: primitives.vertices.max(1).into(),
        bytes: packing.bytes(),
        first,
        index: writer.add(first, lane),
    };
    let mut has_gaps = true;
    writer.begin_second_half();
    let own = places.of_invocation(writer, places.index);
    body.copy(writer, |writer, given| {
        match (given.op, given.operands) {
            (Op::EmitVertex, &[number, in_strip]) if primitives.output != Shape::Points => {
                let vertex = places.own(writer, own, number);
                writer.store_narrow(8, vertex.plus(places.bytes + IN_STRIP), in_strip);
            }
            (Op::OutputCounts, &[count, _]) if writer.function().constant(count) == Some(places.each.into()) => {
                has_gaps = false
            }
            (Op::OutputCounts, &[count, _]) => writer.store_narrow(16, own.plus(places.bytes + COUNT), count),
            (Op::EmitVertex | Op::EndPrimitive, _) => {}
            _ => match Varying::of(writer, given).filter(Varying::is_store) {
                Some(varying) => {
                    let vertex = places.own(writer, own, varying.index);
                    varying.make_in_lds(writer, vertex, |slot| packing.offset(slot));
                }
                None => return input(writer, given, primitives),
            },
        }
        Some(Value::NONE)
    })?;
    writer.end(&[]);
    writer.barrier(Scope::Workgroup);

    let all = writer.field(Argument::GroupCounts, [12, 9]);
    let [mut total, source] = if has_gaps { places.close_gaps(writer, all) } else { [all, places.index] };
    let vertex = places.at(writer, source);
    let mut word = completed_primitive(writer, &places, vertex, primitives.output);
    let mut values = packing.load_all(writer, vertex);
    if has_gaps && writer.machine.generation == Generation::Gfx1010 {
        // It hangs if a group exports nothing. So that sends one primitive, which a NaN keeps from being drawn.
        let is_empty = writer.op_constant(Op::Ieq, total, 0);
        let [zero, nan] = [0, u32::MAX].map(|bits| writer.u32(bits));
        total = writer.op_constant(Op::Umax, total, 1);
        word = writer.select(is_empty, zero, word);
        let x = Slot { location: Slot::POSITION, component: 0 };
        let old = values.extract_if(.., |&mut (slot, _)| slot == x).last().map_or(zero, |(_, value)| value);
        values.push((x, writer.select(is_empty, nan, old)));
    }
    writer.export([total; 2], places.first, word);
    values.into_iter().for_each(|(slot, value)| output(writer, slot, value));
    Ok(())
}

/// The export of the primitive that ends at each lane's vertex. Its other vertices are in the lanes just before.
fn completed_primitive(writer: &mut Writer, places: &Places, vertex: Address, shape: Shape) -> Value {
    let last = places.index;
    if shape == Shape::Points {
        return last;
    }
    let in_strip = writer.load_narrow(8, vertex.plus(places.bytes + IN_STRIP));
    let before = writer.add_constant(last, u32::MAX);
    let word = if shape == Shape::Lines {
        writer.primitive_word(&[before, last])
    } else {
        // Every other triangle of a strip is turned over. Its first vertex stays, since flat varyings come from that.
        let is_odd = writer.op_constant(Op::Iand, in_strip, 1);
        let corners =
            [writer.add_constant(last, u32::MAX - 1), writer.add(before, is_odd), writer.op(Op::Isub, &[last, is_odd])];
        writer.primitive_word(&corners)
    };
    let completes = writer.op_constant(Op::Uge, in_strip, (shape.vertices() - 1).into());
    let none = writer.u32(NO_PRIMITIVE);
    writer.select(completes, word, none)
}
