//! The walk of a ray query: a loop that visits one node on each trip, until there is a candidate or nothing is left.
//!
//! A box gives the children that the ray enters, nearest first. The walk goes on with the first and puts off the others
//! on a stack. That is a ring, so a deep tree makes it forget the oldest. When only those are left the walk climbs: it
//! visits the parent of the last node again, and takes the child after that one.

use spirv::RayFlags;

use super::query::{Hit, PROCEDURAL_HIT, Query, STACK_ENTRIES, State, TRIANGLE_HIT};
use crate::ir::ray::node;
use crate::ir::{Hint, Label, Op, Type, Value};

/// The node that a trip is at.
#[derive(Clone, Copy)]
struct Visit {
    id: Value,
    /// The hardware's name for it, and what the hardware says about it.
    name: Value,
    answer: Value,
    exit: Label,
}

impl Query<'_, '_> {
    pub fn proceed(&mut self) {
        let is_searching = self.get(State::IsSearching);
        self.when(is_searching, |query| {
            let direction = query.get(State::Direction);
            let inverse = query.t.e.op(Op::Frcp, &[direction]);
            let inverse = query.t.spill(inverse);
            let exit = query.t.begin_loop(Hint::Never);
            query.trip(inverse, exit);
            query.t.end_construct();
        });
    }

    fn leave(&mut self, exit: Label) {
        self.t.flush();
        self.t.e.break_to(exit, &[]);
    }

    fn finish_when(&mut self, condition: Value, exit: Label) {
        self.when(condition, |query| {
            query.set_number(State::IsSearching, 0);
            query.leave(exit);
        });
    }

    fn is_node(&mut self, id: Value) -> Value {
        self.t.e.op_constant(Op::Ine, id, node::NONE.into())
    }

    fn is_no_node(&mut self, id: Value) -> Value {
        self.t.e.op_constant(Op::Ieq, id, node::NONE.into())
    }

    /// `inverse` is the field with the reciprocals of the direction.
    fn invert_direction(&mut self, inverse: u32) {
        let direction = self.get(State::Direction);
        let reciprocals = self.t.e.op(Op::Frcp, &[direction]);
        self.t.assign(inverse, reciprocals);
    }

    fn trip(&mut self, inverse: u32, exit: Label) {
        let none = self.t.e.u32(node::NONE);
        let climbed_from = self.t.spill(none);
        let next = self.get(State::Next);
        let is_unknown = self.is_no_node(next);
        self.when(is_unknown, |query| query.find_next(inverse, climbed_from, exit));

        let id = self.get(State::Next);
        self.set(State::Last, id);
        self.set(State::Next, none);
        let tree = self.get(State::Tree);
        let name = self.t.e.node_name(tree, id);
        let [furthest, origin, direction] =
            [State::Committed(Hit::Distance), State::Origin, State::Direction].map(|state| self.get(state));
        let ray = [name, furthest, origin, direction, self.t.unspill(inverse)];
        let visit = Visit { id, name, answer: self.t.e.emit(Op::Intersect, Type::new(32, 4), &ray, 0), exit };

        let kind = self.t.e.op_constant(Op::Iand, id, node::KIND_BITS.into());
        let [is_triangle, is_box, is_instance] = [node::FIRST_BOX, node::INSTANCE, node::PROCEDURAL]
            .map(|next_kind| self.t.e.op_constant(Op::Ult, kind, next_kind.into()));
        let others = |query: &mut Self| {
            let rare = |query: &mut Self| {
                query.either(is_instance, |query| query.instance(visit, inverse), |query| query.procedural(visit))
            };
            query.either(is_box, |query| query.open_box(visit, climbed_from), rare)
        };
        self.either(is_triangle, |query| query.triangle(visit), others);
    }

    fn find_next(&mut self, inverse: u32, climbed_from: u32, exit: Label) {
        let [depth, instance_depth, last] = [State::Depth, State::InstanceDepth, State::Last].map(|it| self.get(it));
        let is_empty = self.t.e.op_constant(Op::Ieq, depth, 0);
        self.finish_when(is_empty, exit);

        // An instance is done when all that it has put off is taken again, or when the walk has climbed out of it.
        let e = &mut self.t.e;
        let is_drained = e.op(Op::Ige, &[instance_depth, depth]);
        let at_root = [e.op_constant(Op::Ieq, last, node::ROOT.into()), e.op_constant(Op::Ige, instance_depth, 0)];
        let has_climbed_out = e.op(Op::Iand, &at_root);
        let is_done = e.ior(is_drained, has_climbed_out);
        self.t.begin_if(is_done, Hint::Never);
        let instance = self.get(State::InstanceId);
        self.set(State::Last, instance);
        self.enter_world();
        self.invert_direction(inverse);
        self.t.end_construct();

        let forgotten = self.get(State::Forgotten);
        let is_kept = self.t.e.op(Op::Ilt, &[forgotten, depth]);
        let take = |query: &mut Self| {
            let depth = query.t.e.op_constant(Op::Isub, depth, 1);
            let (place, index) = query.entry(depth);
            let id = query.t.read_plain(place, index);
            query.set(State::Depth, depth);
            query.set(State::Next, id);
        };
        let climb = |query: &mut Self| {
            let [tree, last] = [State::Tree, State::Last].map(|state| query.get(state));
            let parent = query.t.e.parent_of(tree, last);
            let is_top = query.is_no_node(parent);
            query.finish_when(is_top, exit);
            query.t.assign(climbed_from, last);
            query.set(State::Next, parent);
        };
        self.either(is_kept, take, climb);
    }

    fn open_box(&mut self, visit: Visit, climbed_from: u32) {
        let children = self.t.e.lanes(visit.answer);
        let from = self.t.unspill(climbed_from);
        let is_first_time = self.is_no_node(from);
        let descend = |query: &mut Self| {
            query.put_off(&children[1..]);
            query.set(State::Next, children[0]);
        };
        let go_on = |query: &mut Self| {
            let e = &mut query.t.e;
            let next = children.windows(2).fold(e.u32(node::NONE), |next, pair| {
                let is_finished = e.op(Op::Ieq, &[pair[0], from]);
                e.select(is_finished, pair[1], next)
            });
            query.set(State::Next, next);
        };
        self.either(is_first_time, descend, go_on);
    }

    /// The last goes on the stack first. None that is a node comes after one that is not.
    fn put_off(&mut self, children: &[Value]) {
        let Some((&first, later)) = children.split_first() else { return };
        let exists = self.is_node(first);
        self.when(exists, |query| {
            query.put_off(later);
            let depth = query.get(State::Depth);
            let (place, index) = query.entry(depth);
            query.t.write(place, index, first, u16::MAX);
            let depth = query.t.e.op_constant(Op::Iadd, depth, 1);
            query.set(State::Depth, depth);
            if later.len() == 2 {
                let overwritten = query.t.e.op_constant(Op::Isub, depth, STACK_ENTRIES.into());
                let forgotten = query.get(State::Forgotten);
                let forgotten = query.t.e.op(Op::Imax, &[forgotten, overwritten]);
                query.set(State::Forgotten, forgotten);
            }
        });
    }

    fn instance(&mut self, visit: Visit, inverse: u32) {
        let mask = self.get(State::Mask);
        let e = &mut self.t.e;
        let instance = e.node_address(visit.name);
        let tree = e.load_from_node(instance, 0, Type::B64);
        let [own_mask, flags] =
            [node::CUSTOM_INDEX, node::INSTANCE_FLAGS].map(|at| e.load_from_node(instance, at, Type::B32));
        let common = e.iand(own_mask, mask);
        let is_seen = e.op_constant(Op::Ine, common, 0);
        self.when(is_seen, |query| {
            let [origin, direction, depth] =
                [State::WorldOrigin, State::WorldDirection, State::Depth].map(|it| query.get(it));
            let entered = [
                (State::Origin, query.t.e.in_object_space(instance, origin, true)),
                (State::Direction, query.t.e.in_object_space(instance, direction, false)),
                (State::Tree, tree),
                (State::InstanceId, visit.id),
                (State::InstanceFlags, flags),
                (State::InstanceDepth, depth),
                (State::Candidate(Hit::Instance), instance),
            ];
            entered.into_iter().for_each(|(state, value)| query.set(state, value));
            query.set_number(State::Next, node::ROOT);
            query.invert_direction(inverse);
        });
    }

    /// Whether the flag for what `condition` says is set.
    fn is_culled(&mut self, condition: Value, flags: [RayFlags; 2]) -> Value {
        let [if_true, if_false] = flags.map(|flag| self.has_flag(flag));
        self.t.e.select(condition, if_true, if_false)
    }

    fn unless(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        let opposite = self.t.e.inot(condition);
        self.when(opposite, emit);
    }

    /// Makes a leaf the candidate and runs `emit`, unless the ray skips those that are as opaque as it is.
    fn propose(&mut self, visit: Visit, kind: u32, emit: impl FnOnce(&mut Self, Value)) {
        let instance_flags = self.get(State::InstanceFlags);
        let [forces, forbids] = [RayFlags::OPAQUE_KHR, RayFlags::NO_OPAQUE_KHR].map(|flag| self.has_flag(flag));
        let e = &mut self.t.e;
        let address = e.node_address(visit.name);
        let offset = if kind == TRIANGLE_HIT { node::TRIANGLE_INDICES } else { 0 };
        let [primitive, geometry] = [0, 4].map(|part| e.load_from_node(address, offset + part, Type::B32));
        let flags = e.ior(geometry, instance_flags);
        let by_itself = e.op_constant(Op::Uge, flags, (node::OPAQUE | node::MAY_BE_OPAQUE).into());
        let terms = [e.ior(by_itself, forces), e.inot(forbids)];
        let is_opaque = e.op(Op::Iand, &terms);
        let is_culled = self.is_culled(is_opaque, [RayFlags::CULL_OPAQUE_KHR, RayFlags::CULL_NO_OPAQUE_KHR]);
        self.unless(is_culled, |query| {
            let geometry = query.t.e.index_in(geometry);
            query.set_number(State::Candidate(Hit::Kind), kind);
            query.set(State::Candidate(Hit::Leaf), visit.id);
            query.set(State::Candidate(Hit::Primitive), primitive);
            query.set(State::Candidate(Hit::Geometry), geometry);
            emit(query, is_opaque);
        });
    }

    fn procedural(&mut self, visit: Visit) {
        let is_skipped = self.has_flag(RayFlags::SKIP_AAB_BS_KHR);
        self.unless(is_skipped, |query| {
            query.propose(visit, PROCEDURAL_HIT, |query, is_opaque| {
                query.set(State::IsOpaque, is_opaque);
                query.leave(visit.exit);
            })
        });
    }

    /// The hardware gives the distance and two weights as fractions, whose denominator is positive on the front.
    fn triangle(&mut self, visit: Visit) {
        let [nearest, furthest, flags] =
            [State::Nearest, State::Committed(Hit::Distance), State::InstanceFlags].map(|state| self.get(state));
        let is_skipped = self.has_flag(RayFlags::SKIP_TRIANGLES_KHR);
        let e = &mut self.t.e;
        let parts = e.lanes(visit.answer);
        let distance = e.divide(parts[0], parts[1]);
        let bounds = [e.flt(nearest, distance), e.flt(distance, furthest)];
        let is_within = e.op(Op::Iand, &bounds);
        let zero = e.number(distance, 0.0);
        let sides = [e.flt(zero, parts[1]), e.has_bits(flags, node::FLIPPED)];
        let is_front = e.op(Op::Ixor, &sides);
        let is_two_sided = e.has_bits(flags, node::TWO_SIDED);
        let faces = [RayFlags::CULL_FRONT_FACING_TRIANGLES_KHR, RayFlags::CULL_BACK_FACING_TRIANGLES_KHR];
        let faces_away = self.is_culled(is_front, faces);
        let e = &mut self.t.e;
        let [faces_ray, is_wanted] = [faces_away, is_skipped].map(|condition| e.inot(condition));
        let is_seen = e.ior(faces_ray, is_two_sided);
        let is_hit = [is_seen, is_wanted].into_iter().fold(is_within, |all, condition| e.iand(all, condition));

        let found = |query: &mut Self, is_opaque| {
            let weights = query.t.e.vector_of(2, |e, lane| e.divide(parts[2 + lane as usize], parts[1]));
            query.set(State::Candidate(Hit::Distance), distance);
            query.set(State::Candidate(Hit::Weights), weights);
            query.set(State::Candidate(Hit::IsFront), is_front);
            query.unless(is_opaque, |query| query.leave(visit.exit));
            let wants_more = query.commit();
            let is_enough = query.t.e.inot(wants_more);
            query.finish_when(is_enough, visit.exit);
        };
        self.when(is_hit, |query| query.propose(visit, TRIANGLE_HIT, found));
    }
}
