//! Ray queries. Each is a private variable with the state of a walk through an acceleration structure, which
//! [`super::traversal`] makes.

use spirv::{Op as Spv, RayFlags};

use super::item::{Item, is_not};
use super::pointer::{Pointer, Root};
use super::private::Place;
use super::structure::OfInstance;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::ray::node;
use crate::ir::{Hint, Op, Type, Value, Values};
use crate::support::error::{Error, Result, require};

/// The nodes that a query can put off. Beyond that it forgets the oldest, and finds them again through their parents.
pub const STACK_ENTRIES: u32 = 64;

/// The fields of a query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    TopTree,
    Flags,
    /// In the high byte.
    Mask,
    WorldOrigin,
    WorldDirection,
    Nearest,
    IsSearching,
    /// The tree that the walk is in, and the ray in its space.
    Tree,
    Origin,
    Direction,
    /// The node to visit next, if that is known, and the one that was visited last.
    Next,
    Last,
    /// The nodes that have been put off, and how many of those are forgotten.
    Depth,
    Forgotten,
    /// Of the instance that the walk is in: its id, its flags, and the depth at which it was entered, or -1.
    InstanceId,
    InstanceFlags,
    InstanceDepth,
    IsOpaque,
    Stack,
    Candidate(Hit),
    Committed(Hit),
}

/// The fields of an intersection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hit {
    Kind,
    Distance,
    Instance,
    Leaf,
    Primitive,
    Geometry,
    Weights,
    IsFront,
}

/// The values of `Hit::Kind`, which are SPIR-V's for a committed intersection.
pub const NO_HIT: u32 = 0;
pub const TRIANGLE_HIT: u32 = 1;
pub const PROCEDURAL_HIT: u32 = 2;

impl Hit {
    const ALL: [Hit; 8] = {
        use Hit::*;
        [Kind, Distance, Instance, Leaf, Primitive, Geometry, Weights, IsFront]
    };

    fn ty(self) -> Type {
        match self {
            Hit::Instance => Type::B64,
            Hit::Weights => Type::new(32, 2),
            Hit::IsFront => Type::BOOL,
            _ => Type::B32,
        }
    }
}

impl State {
    /// In the order of a variable's fields.
    pub fn all() -> impl Iterator<Item = State> {
        use State::*;
        let ray = [TopTree, Flags, Mask, WorldOrigin, WorldDirection, Nearest, IsSearching];
        let walk = [Tree, Origin, Direction, Next, Last, Depth, Forgotten, Stack];
        let own = ray.into_iter().chain(walk).chain([InstanceId, InstanceFlags, InstanceDepth, IsOpaque]);
        own.chain(Hit::ALL.map(Candidate)).chain(Hit::ALL.map(Committed))
    }

    /// The type of its elements, and how many they are.
    pub fn shape(self) -> (Type, u32) {
        use State::*;
        match self {
            Stack => (Type::B32, STACK_ENTRIES),
            TopTree | Tree => (Type::B64, 1),
            WorldOrigin | WorldDirection | Origin | Direction => (Type::new(32, 3), 1),
            IsSearching | IsOpaque => (Type::BOOL, 1),
            Candidate(field) | Committed(field) => (field.ty(), 1),
            _ => (Type::B32, 1),
        }
    }
}

/// One query, and the translator that emits what is done to it.
pub struct Query<'t, 'a> {
    pub t: &'t mut Translator<'a>,
    pointer: Pointer,
}

impl Query<'_, '_> {
    fn place(&self, state: State) -> Place {
        let index = State::all().position(|other| other == state).expect("it has every field") as u32;
        let scale = state.shape().1;
        Place { field: self.pointer.variable + index, index: self.pointer.offset.saturating_mul(scale), scale }
    }

    pub fn get(&mut self, state: State) -> Value {
        self.t.read_plain(self.place(state), self.pointer.dynamic)
    }

    pub fn set(&mut self, state: State, value: Value) {
        self.t.write(self.place(state), self.pointer.dynamic, value, u16::MAX);
    }

    pub fn set_number(&mut self, state: State, number: u32) {
        let value = self.t.e.constant(state.shape().0, number.into());
        self.set(state, value);
    }

    /// The place of the stack's entry at a depth, and its dynamic index.
    pub fn entry(&mut self, depth: Value) -> (Place, Value) {
        let within = self.t.e.op_constant(Op::Iand, depth, (STACK_ENTRIES - 1).into());
        (
            Place { scale: 1, ..self.place(State::Stack) },
            self.t.e.scaled_sum(self.pointer.dynamic, STACK_ENTRIES, within),
        )
    }

    pub fn has_flag(&mut self, flag: RayFlags) -> Value {
        let flags = self.get(State::Flags);
        self.t.e.has_bits(flags, flag.bits())
    }

    pub fn when(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        self.t.begin_if(condition, Hint::None);
        emit(self);
        self.t.end_construct();
    }

    pub fn either(&mut self, condition: Value, first: impl FnOnce(&mut Self), second: impl FnOnce(&mut Self)) {
        self.t.begin_if(condition, Hint::None);
        first(self);
        self.t.begin_else();
        second(self);
        self.t.end_construct();
    }

    /// Puts the walk in the top-level tree.
    pub fn enter_world(&mut self) {
        let pairs = [
            (State::Tree, State::TopTree),
            (State::Origin, State::WorldOrigin),
            (State::Direction, State::WorldDirection),
        ];
        for (own, world) in pairs {
            let value = self.get(world);
            self.set(own, value);
        }
        self.set_number(State::InstanceDepth, u32::MAX);
    }

    fn initialize(&mut self, [structure, flags, mask, origin, nearest, direction, furthest]: [Value; 7]) {
        let structure = self.t.e.expect(structure, Type::B64);
        // A null descriptor stands for a scene with nothing in it.
        let exists = self.t.e.op_constant(Op::Ine, structure, 0);
        self.set_number(State::TopTree, 0);
        self.when(exists, |query| {
            let tree = query.t.e.top_tree(structure);
            query.set(State::TopTree, tree);
        });
        let mask = self.t.e.op_constant(Op::Ishl, mask, 24);
        let given = [
            (State::IsSearching, exists),
            (State::Flags, flags),
            (State::Mask, mask),
            (State::WorldOrigin, origin),
            (State::WorldDirection, direction),
            (State::Nearest, nearest),
            (State::Committed(Hit::Distance), furthest),
            // A load that is made whether or not there is a hit must not fault.
            (State::Committed(Hit::Instance), structure),
            (State::Candidate(Hit::Instance), structure),
        ];
        given.into_iter().for_each(|(state, value)| self.set(state, value));
        self.enter_world();

        self.set_number(State::Committed(Hit::Kind), NO_HIT);
        self.set_number(State::Next, node::ROOT);
        self.set_number(State::Depth, 0);
        self.set_number(State::Forgotten, 0);
    }

    /// Makes the candidate the committed intersection. Gives whether the search goes on.
    pub fn commit(&mut self) -> Value {
        for field in Hit::ALL {
            let value = self.get(State::Candidate(field));
            self.set(State::Committed(field), value);
        }
        let is_enough = self.has_flag(RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
        self.t.e.inot(is_enough)
    }

    fn confirm(&mut self) {
        let wants_more = self.commit();
        let was_searching = self.get(State::IsSearching);
        let is_searching = self.t.e.iand(was_searching, wants_more);
        self.set(State::IsSearching, is_searching);
    }

    fn generate(&mut self, distance: Value) {
        let [nearest, furthest] = [State::Nearest, State::Committed(Hit::Distance)].map(|state| self.get(state));
        let e = &mut self.t.e;
        let bounds = [e.op(Op::Fge, &[distance, nearest]), e.op(Op::Fge, &[furthest, distance])];
        let is_within = e.op(Op::Iand, &bounds);
        self.when(is_within, |query| {
            query.confirm();
            query.set(State::Committed(Hit::Distance), distance);
        });
    }

    /// The leaves of what an instruction asks about one of the two intersections.
    fn of_hit(&mut self, op: Spv, is_committed: bool) -> Result<Values> {
        use Spv::*;
        let hit = if is_committed { State::Committed } else { State::Candidate };
        let question = match op {
            RayQueryGetIntersectionInstanceIdKHR => OfInstance::Index,
            RayQueryGetIntersectionInstanceCustomIndexKHR => OfInstance::CustomIndex,
            RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => OfInstance::TableOffset,
            RayQueryGetIntersectionObjectToWorldKHR => OfInstance::ObjectToWorld,
            RayQueryGetIntersectionWorldToObjectKHR => OfInstance::WorldToObject,
            RayQueryGetIntersectionObjectRayOriginKHR => OfInstance::Origin(self.get(State::WorldOrigin)),
            RayQueryGetIntersectionObjectRayDirectionKHR => OfInstance::Direction(self.get(State::WorldDirection)),
            RayQueryGetIntersectionTriangleVertexPositionsKHR => OfInstance::Corners(self.get(hit(Hit::Leaf))),
            _ => {
                let field = match op {
                    RayQueryGetIntersectionTypeKHR => Hit::Kind,
                    RayQueryGetIntersectionTKHR => Hit::Distance,
                    RayQueryGetIntersectionPrimitiveIndexKHR => Hit::Primitive,
                    RayQueryGetIntersectionGeometryIndexKHR => Hit::Geometry,
                    RayQueryGetIntersectionBarycentricsKHR => Hit::Weights,
                    RayQueryGetIntersectionFrontFaceKHR => Hit::IsFront,
                    _ => return Err(Error::unsupported("this target lacks the instruction")),
                };
                let value = self.get(hit(field));
                // A candidate's kinds count from 0.
                let is_lower = field == Hit::Kind && !is_committed;
                return Ok(Values::from_slice(&[if is_lower {
                    self.t.e.op_constant(Op::Isub, value, 1)
                } else {
                    value
                }]));
            }
        };
        let instance = self.get(hit(Hit::Instance));
        Ok(self.t.e.of_instance(instance, question))
    }
}

pub fn is_about_query(op: Spv) -> bool {
    (Spv::RayQueryInitializeKHR..=Spv::RayQueryGetIntersectionTypeKHR).contains(&op)
        || (Spv::RayQueryGetRayTMinKHR..=Spv::RayQueryGetIntersectionWorldToObjectKHR).contains(&op)
        || op == Spv::RayQueryGetIntersectionTriangleVertexPositionsKHR
}

impl<'a> Translator<'a> {
    fn ray_query(&mut self, id: u32) -> Result<Query<'_, 'a>> {
        let pointer = self.pointer(id)?;
        if pointer.root != Root::Private || self.types[pointer.ty].kind != Kind::RayQuery {
            return Err(is_not(id, "a ray query"));
        }
        self.e.flags = self.flags_of(0);
        Ok(Query { t: self, pointer })
    }

    /// `w` are the query and the other operands.
    pub fn query_statement(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        match op {
            Spv::RayQueryInitializeKHR => {
                let operands = self.operands(&w[1..])?;
                self.ray_query(w[0])?.initialize(operands)
            }
            Spv::RayQueryGenerateIntersectionKHR => {
                let [distance] = self.operands(&w[1..])?;
                let distance = self.e.expect(distance, Type::B32);
                self.ray_query(w[0])?.generate(distance)
            }
            Spv::RayQueryConfirmIntersectionKHR => self.ray_query(w[0])?.confirm(),
            _ => self.ray_query(w[0])?.set_number(State::IsSearching, 0),
        }
        Ok(())
    }

    pub fn query_expression(&mut self, op: Spv, ty: TypeRef, w: &[u32]) -> Result<Item> {
        let state = match op {
            Spv::RayQueryProceedKHR => {
                self.ray_query(w[0])?.proceed();
                State::IsSearching
            }
            Spv::RayQueryGetRayTMinKHR => State::Nearest,
            Spv::RayQueryGetRayFlagsKHR => State::Flags,
            Spv::RayQueryGetWorldRayOriginKHR => State::WorldOrigin,
            Spv::RayQueryGetWorldRayDirectionKHR => State::WorldDirection,
            Spv::RayQueryGetIntersectionCandidateAABBOpaqueKHR => State::IsOpaque,
            _ => {
                require(w.len() > 1, "it has too few operands")?;
                let is_committed = self.literal(w[1])? != 0;
                let leaves = self.ray_query(w[0])?.of_hit(op, is_committed)?;
                return Ok(self.gather(ty, &leaves));
            }
        };
        Ok(Item::Leaf(self.ray_query(w[0])?.get(state)))
    }
}
