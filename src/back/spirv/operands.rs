//! Turns values into ids: declares constants, casts, and rebuilds shuffles and aggregates.

use smallvec::SmallVec;
use spirv::{Decoration, Op as Spv};

use super::typing::{Sort, template};
use super::{Scribe, Words};
use crate::ir::{Op, Part, Template, Type, Value};

/// Where one lane of a vector comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Constant,
    Lane(Value, u32),
    Scalar,
}

impl<'a> Scribe<'a> {
    /// The template of an instruction that takes one step into an aggregate, or builds one from its parts.
    fn structural(&self, value: Value, op: Spv) -> Option<&'a Template> {
        template(self.shader, self.function, value).filter(|template| template.is_structural && template.op == op)
    }

    /// Whether a value is made where it is used. Such values nest only as deep as types do.
    pub(super) fn waits_for_use(&self, value: Value) -> bool {
        let function = self.function;
        match function.op(value) {
            Op::Vec | Op::Extract => true,
            // A branch takes it in by swapping its targets.
            Op::Inot => function.ty(value) == Type::BOOL && function.op(function.operand(value, 0)) != Op::Inot,
            _ => template(self.shader, function, value).is_some_and(|it| it.is_structural || it.makes_handle),
        }
    }

    pub(super) fn type_id(&mut self, sort: Sort, value: Value) -> u32 {
        self.declarations.type_id(sort, self.function.ty(value))
    }

    /// The id of `value` as a `sort`.
    pub(super) fn operand(&mut self, value: Value, sort: Sort) -> u32 {
        let function = self.function;
        let own = self.typing.sort(value).unwrap_or(sort);
        let id = match function.op(value) {
            Op::Const => return self.declarations.constant(sort, function.ty(value), function.immediate(value)),
            Op::Undef => {
                let ty = self.type_id(sort, value);
                return self.declarations.undef(ty);
            }
            _ if !self.waits_for_use(value) => self.out.ids[value.index()],
            Op::Vec => self.relaxing(value, |this| this.vector(value, own)),
            Op::Inot => {
                let ty = self.type_id(own, value);
                let operand = self.operand(function.operand(value, 0), own);
                self.shared(Spv::LogicalNot, ty, &[operand])
            }
            Op::Opaque if self.structural(value, Spv::CompositeConstruct).is_some() => self.aggregate(value, own),
            _ => self.relaxing(value, |this| this.part(value, own)),
        };
        if own == sort {
            return id;
        }
        let ty = self.type_id(sort, value);
        self.shared(Spv::Bitcast, ty, &[id])
    }

    /// Gives the id that `write` does, and decorates it if it is new and `value` is relaxed.
    pub(super) fn relaxing(&mut self, value: Value, write: impl FnOnce(&mut Self) -> u32) -> u32 {
        let first_new = self.declarations.next_id();
        let id = write(self);
        if id >= first_new && self.relaxed.contains(value) {
            self.declarations.decorate(id, &[Decoration::RelaxedPrecision as u32]);
        }
        id
    }

    pub(super) fn as_it_is(&mut self, value: Value) -> u32 {
        self.operand(value, self.typing.settled(self.function, value))
    }

    pub(super) fn integer(&mut self, value: Value) -> u32 {
        self.operand(value, self.typing.integer(value))
    }

    /// The aggregate or vector that a value is extracted from, and its index there.
    fn whole_of(&self, value: Value) -> Option<(Value, u32)> {
        let index = match self.function.op(value) {
            Op::Extract => self.function.immediate(value) as u32,
            _ => match self.structural(value, Spv::CompositeExtract)?.parts[1] {
                Part::Word(index) => index,
                _ => return None,
            },
        };
        Some((self.function.operand(value, 0), index))
    }

    /// Steps that follow each other become one `OpCompositeExtract`.
    fn part(&mut self, value: Value, sort: Sort) -> u32 {
        let mut whole = value;
        let mut operands = Words::new();
        while let Some((outer, index)) = self.whole_of(whole) {
            operands.push(index);
            whole = outer;
        }
        operands.push(self.as_it_is(whole));
        operands.reverse();
        let ty = self.type_id(sort, value);
        self.shared(Spv::CompositeExtract, ty, &operands)
    }

    /// The token that an aggregate was taken from, if it is put back together unchanged.
    fn original(&self, value: Value) -> Value {
        let Some(template) = self.structural(value, Spv::CompositeConstruct) else { return value };
        let mut sources = self.function.operands(value).iter().map(|&part| self.whole_of(self.original(part)));
        match sources.next() {
            Some(Some((whole, 0))) if self.typing.sort(whole) == Some(Sort::Token(template.ty)) => {
                if (1..).zip(sources).all(|(index, source)| source == Some((whole, index))) { whole } else { value }
            }
            _ => value,
        }
    }

    fn is_constant(&self, value: Value) -> bool {
        match self.function.op(value) {
            Op::Const | Op::Undef => true,
            op if op == Op::Vec || self.structural(value, Spv::CompositeConstruct).is_some() => {
                self.function.operands(value).iter().all(|&part| self.is_constant(part))
            }
            _ => false,
        }
    }

    fn aggregate(&mut self, value: Value, sort: Sort) -> u32 {
        let original = self.original(value);
        if original != value {
            return self.operand(original, sort);
        }
        let types = template(self.shader, self.function, value).into_iter().flat_map(|template| &template.parts);
        let parts = types.zip(self.function.operands(value)).filter_map(|(part, &operand)| match *part {
            Part::Value(ty) => Some(self.operand(operand, self.declarations.sort_of(ty, self.function.ty(operand)))),
            _ => None,
        });
        let parts: Words = parts.collect();
        self.construct(value, sort, &parts)
    }

    fn construct(&mut self, value: Value, sort: Sort, parts: &[u32]) -> u32 {
        let ty = self.type_id(sort, value);
        if self.is_constant(value) {
            self.declarations.declare(Spv::ConstantComposite, Some(ty), parts)
        } else {
            self.shared(Spv::CompositeConstruct, ty, parts)
        }
    }

    /// The scalar that is in every lane of a vector, if it is not a constant.
    pub(super) fn splatted(&self, value: Value) -> Option<Value> {
        let lanes = self.function.operands(value);
        (self.function.op(value) == Op::Vec && lanes.iter().all(|&lane| lane == lanes[0])).then(|| lanes[0])
    }

    /// The fewest instructions that put a vector together: a shuffle, an insertion or a construction.
    fn vector(&mut self, value: Value, sort: Sort) -> u32 {
        let function = self.function;
        let lanes = self.function.operands(value);
        let origin = |&lane: &Value| match function.op(lane) {
            Op::Const | Op::Undef => Origin::Constant,
            Op::Extract => Origin::Lane(function.operand(lane, 0), function.immediate(lane) as u32),
            _ => Origin::Scalar,
        };
        let origins: SmallVec<[Origin; 4]> = lanes.iter().map(origin).collect();
        let mut sources: SmallVec<[Value; 4]> = SmallVec::new();
        for origin in &origins {
            if let Origin::Lane(source, _) = *origin
                && !sources.contains(&source)
            {
                sources.push(source);
            }
        }
        let ty = self.type_id(sort, value);
        let has_constants = origins.contains(&Origin::Constant);
        if !sources.is_empty() && !origins.contains(&Origin::Scalar) && sources.len() + usize::from(has_constants) <= 2
        {
            return self.shuffle(value, sort, &sources, &origins);
        }
        for &source in sources.iter().filter(|&&source| function.ty(source) == function.ty(value)) {
            let mut moved = (0..).zip(&origins).filter(|&(lane, &origin)| origin != Origin::Lane(source, lane));
            if let (Some((lane, _)), None) = (moved.next(), moved.next()) {
                let operands = [self.operand(lanes[lane as usize], sort), self.operand(source, sort), lane];
                return self.shared(Spv::CompositeInsert, ty, &operands);
            }
        }
        let mut parts = Words::new();
        let mut lane = 0;
        while lane < lanes.len() {
            let run = match origins[lane] {
                Origin::Lane(source, _) => {
                    let run = (0..)
                        .zip(&origins[lane..])
                        .take_while(|&(index, &origin)| origin == Origin::Lane(source, index))
                        .count();
                    (run == usize::from(function.ty(source).lanes)).then_some((source, run))
                }
                _ => None,
            };
            let (part, width) = run.unwrap_or((lanes[lane], 1));
            parts.push(self.operand(part, sort));
            lane += width;
        }
        self.construct(value, sort, &parts)
    }

    /// If there is one source, the other is a vector of the constant lanes.
    fn shuffle(&mut self, value: Value, sort: Sort, sources: &[Value], origins: &[Origin]) -> u32 {
        let ty = self.type_id(sort, value);
        let first = self.operand(sources[0], sort);
        let lanes = self.function.operands(value);
        let second = match origins.iter().position(|&origin| origin == Origin::Constant) {
            Some(filler) => {
                let constant = |(&lane, &origin)| {
                    self.operand(if origin == Origin::Constant { lane } else { lanes[filler] }, sort)
                };
                let constants: Words = lanes.iter().zip(origins).map(constant).collect();
                self.declarations.declare(Spv::ConstantComposite, Some(ty), &constants)
            }
            None => self.operand(sources[sources.len() - 1], sort),
        };
        let skipped = u32::from(self.function.ty(sources[0]).lanes);
        let selectors = (0..).zip(origins).map(|(position, origin)| match *origin {
            Origin::Lane(source, lane) if source == sources[0] => lane,
            Origin::Lane(_, lane) => skipped + lane,
            _ => skipped + position,
        });
        let operands: Words = [first, second].into_iter().chain(selectors).collect();
        self.shared(Spv::VectorShuffle, ty, &operands)
    }
}
