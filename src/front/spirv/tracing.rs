//! The stages of a ray tracing pipeline: their built-in inputs, the data that they hand to each other, and their calls.
//!
//! Data that a shader hands on is a private variable, which is copied to the stack for each call, and back after it.

use spirv::{BuiltIn, Op as Spv, StorageClass};

use super::item::Item;
use super::pointer::{Pointer, Root};
use super::private::Role;
use super::structure::OfInstance;
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::ray::{Call, Callee, handed, verdict, word};
use crate::ir::{Builtin, Label, Op, Packed, Space, Stage, Type, Value, Values, Variable};
use crate::support::error::{Error, Result, require};

/// The bytes of a payload, or of other data for a call.
const MAX_HANDED: u32 = 1 << 14;

#[derive(Default)]
pub struct Tracing {
    /// The attributes that an intersection shader reports, and the field with the distance of its nearest hit.
    attributes: Option<Pointer>,
    furthest: Option<u32>,
    /// The block around an any-hit shader, and the field with its verdict.
    exit: Option<(Label, u32)>,
}

impl Translator<'_> {
    fn ray_words(&mut self, first: u8, count: u8) -> Values {
        (first..first + count).map(|word| self.system_value(Builtin::Ray, word.into())).collect()
    }

    fn ray_vector(&mut self, first: u8, count: u8) -> Value {
        let words = self.ray_words(first, count);
        self.e.vector(&words)
    }

    fn ray_address(&mut self, first: u8) -> Value {
        let halves = self.ray_words(first, 2);
        self.e.op(Op::Pack, &halves)
    }

    /// A leaf of a built-in input: a column, if that is a matrix. `None` if it is none of a ray's.
    pub fn ray_input(&mut self, builtin: BuiltIn, leaf: u32) -> Result<Option<Value>> {
        let stage = self.shader.stage;
        let has_ray = !matches!(stage, Stage::RayGeneration | Stage::Callable);
        let has_hit = has_ray && stage != Stage::Miss;
        let (is_known, value) = match builtin {
            BuiltIn::LaunchIdKHR | BuiltIn::LaunchSizeKHR => {
                let name = if builtin == BuiltIn::LaunchIdKHR { Builtin::LaunchId } else { Builtin::LaunchSize };
                let axes = [0, 1, 2].map(|axis| self.system_value(name, axis));
                (true, self.e.vector(&axes))
            }
            BuiltIn::WorldRayOriginKHR => (has_ray, self.ray_vector(word::ORIGIN, 3)),
            BuiltIn::WorldRayDirectionKHR => (has_ray, self.ray_vector(word::DIRECTION, 3)),
            BuiltIn::RayTminKHR => (has_ray, self.ray_vector(word::NEAREST, 1)),
            BuiltIn::RayTmaxKHR | BuiltIn::HitTNV => match self.modes.tracing.furthest {
                Some(field) => (true, self.unspill(field)),
                None => (has_ray, self.ray_vector(word::FURTHEST, 1)),
            },
            BuiltIn::IncomingRayFlagsKHR | BuiltIn::CullMaskKHR => {
                let both = self.ray_vector(word::FLAGS, 1);
                let is_mask = builtin == BuiltIn::CullMaskKHR;
                (has_ray, if is_mask { self.e.op_constant(Op::Ushr, both, 24) } else { self.e.index_in(both) })
            }
            BuiltIn::HitKindKHR => (has_hit && stage != Stage::Intersection, self.ray_vector(word::HIT_KIND, 1)),
            BuiltIn::PrimitiveId => (has_hit, self.ray_vector(word::PRIMITIVE, 1)),
            BuiltIn::RayGeometryIndexKHR => (has_hit, self.ray_vector(word::GEOMETRY, 1)),
            _ => {
                let question = match builtin {
                    BuiltIn::InstanceId => OfInstance::Index,
                    BuiltIn::InstanceCustomIndexKHR => OfInstance::CustomIndex,
                    BuiltIn::ObjectToWorldKHR => OfInstance::ObjectToWorld,
                    BuiltIn::WorldToObjectKHR => OfInstance::WorldToObject,
                    BuiltIn::ObjectRayOriginKHR => OfInstance::Origin(self.ray_vector(word::ORIGIN, 3)),
                    BuiltIn::ObjectRayDirectionKHR => OfInstance::Direction(self.ray_vector(word::DIRECTION, 3)),
                    BuiltIn::HitTriangleVertexPositionsKHR => OfInstance::Corners(self.ray_vector(word::LEAF, 1)),
                    _ => return Ok(None),
                };
                let instance = self.ray_address(word::INSTANCE);
                let leaves = self.e.of_instance(instance, question);
                (
                    has_hit,
                    *leaves.get(leaf as usize).ok_or_else(|| Error::invalid("the built-in input has another type"))?,
                )
            }
        };
        require(is_known, "the built-in input belongs to another stage").map(|()| Some(value))
    }

    /// A pointer to a `ty` at the start of one of the variables on the stack.
    fn on_stack(&mut self, ty: TypeRef, binding: u32) -> Result<Pointer> {
        let size = self.types[ty].size.saturating_add(3) & !3;
        if size > MAX_HANDED {
            return Err(Error::limit(format!("a shader hands another over {MAX_HANDED} bytes")));
        }
        let known = self.shader.variables.iter().position(|it| (it.space, it.binding) == (Space::Stack, binding));
        let new = Variable { space: Space::Stack, binding, ..Variable::default() };
        let index = known.map_or_else(|| self.add_variable(new), |index| index as u32);
        let variable = &mut self.shader.variables[index as usize];
        variable.size = variable.size.max(size);
        Ok(Pointer::new(ty, Root::Memory(Space::Stack), index))
    }

    /// Does nothing unless the variable is of one of the classes that only these stages have.
    pub fn declare_ray_data(&mut self, ty: TypeRef, id: u32, class: StorageClass) -> Result<Item> {
        use StorageClass::*;
        let ty = self.pointee(ty)?;
        let pointer = match class {
            RayPayloadKHR | CallableDataKHR => self.allocate(ty, Role::Plain, id)?,
            HitAttributeKHR if self.shader.stage == Stage::Intersection => {
                let pointer = self.allocate(ty, Role::Plain, id)?;
                *self.modes.tracing.attributes.insert(pointer)
            }
            HitAttributeKHR => self.on_stack(ty, handed::ATTRIBUTES)?,
            IncomingRayPayloadKHR | IncomingCallableDataKHR => self.on_stack(ty, handed::INCOMING)?,
            ShaderRecordBufferKHR => {
                let base = self.ray_address(word::RECORD);
                Pointer { base, align_log2: 4, ..Pointer::new(ty, Root::Global, 0) }
            }
            _ => return Ok(Item::None),
        };
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    pub fn begin_tracing(&mut self) {
        if self.shader.stage == Stage::Intersection {
            let furthest = self.ray_vector(word::FURTHEST, 1);
            self.modes.tracing.furthest = Some(self.spill(furthest));
        } else if self.shader.stage == Stage::AnyHit {
            let accept = self.e.u32(verdict::ACCEPT);
            let field = self.spill(accept);
            self.modes.tracing.exit = Some((self.begin_block(), field));
        }
    }

    pub fn end_tracing(&mut self) {
        let Some((_, field)) = self.modes.tracing.exit else { return };
        self.end_construct();
        if self.e.is_reachable() {
            let verdict = self.unspill(field);
            self.e.emit(Op::Output, Type::VOID, &[verdict], 0);
        }
    }

    /// Ends an any-hit shader, from whatever function.
    pub fn give_verdict(&mut self, op: Spv) -> Result<()> {
        let (exit, field) = self.modes.tracing.exit.ok_or_else(|| Error::invalid("it belongs in an any-hit shader"))?;
        let verdict = self.e.u32(if op == Spv::IgnoreIntersectionKHR { verdict::IGNORE } else { verdict::END_RAY });
        self.assign(field, verdict);
        self.flush();
        self.e.break_to(exit, &[]);
        Ok(())
    }

    fn copy_between(&mut self, from: &Pointer, to: &Pointer) -> Result<()> {
        let value = self.load(from)?;
        let leaves = self.items.values(value);
        self.store(to, &leaves)
    }

    fn call_shader(&mut self, callee: Callee, operands: &[Value], data: Option<Pointer>) -> Result<Value> {
        let is_allowed = match self.shader.stage {
            Stage::RayGeneration | Stage::ClosestHit | Stage::Miss => callee != Callee::Report,
            Stage::Callable => callee == Callee::Callable,
            stage => stage == Stage::Intersection && callee == Callee::Report,
        };
        require(is_allowed, "it belongs in another stage")?;
        let places = data.map(|own| self.on_stack(own.ty, handed::OUTGOING).map(|shared| (own, shared))).transpose()?;
        if let Some((own, shared)) = &places {
            self.copy_between(own, shared)?;
        }
        let operands: Values = operands.iter().map(|&operand| self.e.expect(operand, Type::B32)).collect();
        let result = self.e.emit(Op::CallShader, Type::B32, &operands, Call { callee }.pack());
        if let Some((own, shared)) = places.filter(|_| callee != Callee::Report) {
            self.copy_between(&shared, &own)?;
        }
        Ok(result)
    }

    pub fn trace_ray(&mut self, w: &[u32]) -> Result<()> {
        let [structure, flags, mask, offset, stride, miss, origin, nearest, direction, furthest] = self.operands(w)?;
        let payload = self.pointer(w[10])?;
        let e = &mut self.e;
        let structure = e.expect(structure, Type::B64);
        let halves = [e.convert(Op::U2u, 32, structure), e.op(Op::HighHalf, &[structure])];
        // Each field is a value, the bits of it that count, and where they go.
        let mut join = |fields: &[(Value, u64, u64)]| {
            fields.iter().fold(e.u32(0), |word, &(value, bits, shift)| {
                let kept = e.op_constant(Op::Iand, value, (1 << bits) - 1);
                let moved = e.op_constant(Op::Ishl, kept, shift);
                e.ior(word, moved)
            })
        };
        let packed = [join(&[(flags, 24, 0), (mask, 8, 24)]), join(&[(offset, 4, 0), (stride, 4, 4), (miss, 16, 16)])];
        let mut words: Values = halves.into_iter().chain(packed).collect();
        for (vector, distance) in [(origin, nearest), (direction, furthest)] {
            let vector = e.expect(vector, Type::new(32, 3));
            words.extend(e.lanes(vector).into_iter().chain([distance]));
        }
        self.call_shader(Callee::Trace, &words, Some(payload)).map(drop)
    }

    pub fn execute_callable(&mut self, w: &[u32]) -> Result<()> {
        let index = self.leaf(w[0])?;
        let data = self.pointer(w[1])?;
        self.call_shader(Callee::Callable, &[index], Some(data)).map(drop)
    }

    pub fn report_intersection(&mut self, w: &[u32]) -> Result<Value> {
        let [distance, kind] = self.operands(w)?;
        let answer = self.call_shader(Callee::Report, &[distance, kind], self.modes.tracing.attributes)?;
        let is_accepted = self.e.op_constant(Op::Ine, answer, 0);
        let field = self.modes.tracing.furthest.expect("only an intersection shader reports");
        let before = self.unspill(field);
        let furthest = self.e.select(is_accepted, distance, before);
        self.assign(field, furthest);
        Ok(is_accepted)
    }

    /// An acceleration structure is its address.
    pub fn load_structure(&mut self, pointer: &Pointer) -> Value {
        let descriptor = self.descriptor(pointer, false);
        self.e.emit(Op::Address, Type::B64, &[descriptor], 0)
    }

    pub fn structure_at(&mut self, w: &[u32]) -> Result<Value> {
        let [address] = self.operands(w)?;
        let halves = self.e.lanes(address);
        Ok(if halves.len() == 2 { self.e.op(Op::Pack, &halves) } else { address })
    }
}
