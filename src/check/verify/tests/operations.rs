//! The arithmetic and the operations across lanes of a random program.

use super::program::{Generator, Kind, TEXTURE, Typed};
use crate::ir::{
    Binding, Builtin, Combiner, Flags, ImageAccess, ImageOperand, Op, Packed, Properties, Reduction, Scan, Size, Type,
    Value,
};

const FLOATS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -4.0, 0.3, 255.0, f64::INFINITY];

impl Generator {
    fn constant(&mut self, kind: Kind) -> Value {
        let ty = kind.ty();
        let any = self.rng.u64(..);
        let power = 1 << self.rng.u8(..kind.ty().bits);
        let integer =
            self.pick(&[0, 1, 2, 3, 7, 8, 16, 24, 31, 32, 255, 0xffff, !0, !15, power, power - 1, !power, any]);
        let float = self.pick(&FLOATS);
        if matches!(kind, Kind::Float(_)) { self.builder.float(ty, float) } else { self.builder.constant(ty, integer) }
    }

    /// A visible value, a constant or a new input. Recent values are likelier, which makes chains for rules to match.
    pub fn operand(&mut self, kind: Kind, is_uniform: bool) -> Value {
        let skipped = self.pick(&[0, 0, 0, 1, 1, 2, 4, 9]);
        let mut fitting =
            self.pool.iter().rev().filter(|typed| typed.kind == kind && (typed.is_uniform || !is_uniform));
        match fitting.nth(skipped).map(|typed| typed.value) {
            _ if kind != Kind::Bool && self.one_in(5) => self.constant(kind),
            Some(value) => value,
            None => self.input(kind, is_uniform).value,
        }
    }

    /// Bits that depend on all of a value, but not on which NaN it is.
    pub fn as_integer(&mut self, typed: Typed, bits: u8) -> Value {
        let mut value = typed.value;
        if typed.kind == Kind::Bool {
            let [one, zero] = [1, 0].map(|number| self.builder.constant(Type::scalar(bits), number));
            return self.builder.select(value, one, zero);
        }
        if let Kind::Float(_) = typed.kind {
            let flags = std::mem::take(&mut self.builder.flags);
            let is_nan = self.builder.op(Op::Fneu, &[value, value]);
            let other = self.builder.constant(typed.kind.ty(), 77);
            value = self.builder.select(is_nan, other, value);
            self.builder.flags = flags;
        }
        if typed.kind.ty().bits == 64 && bits < 64 {
            let halves = [self.builder.convert(Op::U2u, 32, value), self.builder.op(Op::HighHalf, &[value])];
            value = self.builder.op(Op::Iadd, &halves);
        }
        self.builder.convert(Op::U2u, bits, value)
    }

    /// The kinds of an op's operands where `T` has `shared` bits, if it can give `result` then.
    fn signature(op: Op, shared: u8, result: Kind) -> Option<Vec<Kind>> {
        let is_logical = matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Ieq | Op::Ine | Op::Bcsel);
        let kind = |size: Size, is_float: bool| match size.resolve(shared).unwrap_or(result.ty().bits) {
            1 if is_logical || size == Size::Bits(1) => Some(Kind::Bool),
            bits @ (16 | 32 | 64) if is_float => Some(Kind::Float(bits)),
            bits @ (8 | 16 | 32 | 64) if !is_float => Some(Kind::Int(bits)),
            _ => None,
        };
        // The front end expands a division, and SPIR-V has these four for 16 and 32 bits alone.
        if op == Op::Fdiv || op.is(Properties::MODULE) || shared == 64 && (Op::Fexp2..=Op::FcosTurns).contains(&op) {
            return None;
        }
        let selects_floats = op == Op::Bcsel && matches!(result, Kind::Float(_));
        let reads_floats = op.is(Properties::FLOAT_OPERANDS) || selects_floats;
        let operands = op
            .operand_sizes()
            .iter()
            .map(|&size| kind(size, reads_floats && (op, size) != (Op::Ldexp, Size::Bits(32))));
        let is_legal = kind(op.result_size(), op.is(Properties::FLOAT_RESULT) || selects_floats) == Some(result);
        operands.collect::<Option<_>>().filter(|_| is_legal && (shared > 1 || is_logical))
    }

    /// Any arithmetic op that gives `kind`, with operands that it is defined on.
    pub fn operation(&mut self, kind: Kind, is_uniform: bool) -> Typed {
        const COMMON: [Op; 12] = [
            Op::Iadd,
            Op::Iand,
            Op::Ior,
            Op::Ishl,
            Op::Ushr,
            Op::Imul,
            Op::Bcsel,
            Op::Fadd,
            Op::Fmul,
            Op::Fneg,
            Op::Fmax,
            Op::Fmin,
        ];
        let (op, kinds) = loop {
            let op = if self.one_in(8) { self.pick(&COMMON) } else { self.pick(Op::ALL) };
            let other = self.kind();
            let shared = self.pick(&[kind, other]).ty().bits;
            if let Some(kinds) = op.is(Properties::ARITHMETIC).then(|| Self::signature(op, shared, kind)).flatten() {
                break (op, kinds);
            }
        };
        let mut operands: Vec<Value> = kinds.iter().map(|&kind| self.operand(kind, is_uniform)).collect();
        match op {
            Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => {
                let next = self.builder.op_constant(Op::Iadd, operands[1], 1);
                let is_risky = self.builder.op_constant(Op::Ult, next, 2);
                let safe = self.builder.constant(kind.ty(), 7);
                operands[1] = self.builder.select(is_risky, safe, operands[1]);
            }
            Op::F2u | Op::F2i | Op::PackHalf if kind != Kind::Int(32) || op == Op::PackHalf => {
                let most = if op == Op::PackHalf {
                    1e5
                } else {
                    2f64.powi((kind.ty().bits.min(kinds[0].ty().bits) - 2).into())
                };
                let flags = std::mem::replace(&mut self.builder.flags, Flags::empty());
                for operand in &mut operands {
                    let [low, high] =
                        [if op == Op::F2u { 0.0 } else { -most }, most].map(|it| self.builder.float(kinds[0].ty(), it));
                    let raised = self.builder.op(Op::Fmax, &[*operand, low]);
                    *operand = self.builder.op(Op::Fmin, &[raised, high]);
                }
                self.builder.flags = flags;
            }
            _ => {}
        }
        let typed = Typed { value: self.builder.emit(op, kind.ty(), &operands, 0), kind, is_uniform };
        self.pool.push(typed);
        typed
    }

    pub fn across_lanes(&mut self) {
        let mut kind = self.kind();
        let is_uniform = self.one_in(5);
        let source = self.operand(kind, is_uniform);
        let ty = kind.ty();
        let (op, value) = match self.rng.u32(..8) {
            0 => {
                let condition = self.operand(Kind::Bool, is_uniform);
                kind = Kind::Int(64);
                (Op::Ballot, self.builder.emit(Op::Ballot, Type::B64, &[condition], 0))
            }
            1 => (Op::ReadFirst, self.builder.emit(Op::ReadFirst, ty, &[source], 0)),
            2 => {
                let lane = self.below(32, true);
                let lane = self.builder.emit(Op::ReadFirst, Type::B32, &[lane], 0);
                (Op::ReadLane, self.builder.emit(Op::ReadLane, ty, &[source, lane], 0))
            }
            3 => {
                let own = self.builtin(Builtin::SubgroupLane, 0);
                let flips = self.rng.u64(..64);
                let lane = if self.rng.bool() {
                    self.below(64, false)
                } else {
                    self.builder.op_constant(Op::Ixor, own, flips)
                };
                (Op::Shuffle, self.builder.emit(Op::Shuffle, ty, &[source, lane], 0))
            }
            4 => (Op::QuadSwizzle, self.builder.emit(Op::QuadSwizzle, ty, &[source], self.rng.u64(..256))),
            _ => {
                let combiner = self.pick(match kind {
                    Kind::Bool => &[Combiner::Iand, Combiner::Ior, Combiner::Ixor],
                    Kind::Int(_) => &Combiner::ALL[..Combiner::Fadd as usize],
                    Kind::Float(_) => &Combiner::ALL[Combiner::Fadd as usize..],
                });
                let scan = self.pick(Scan::ALL);
                let cluster = if scan == Scan::Total { self.pick(&[0, 0, 0, 1, 2, 4, 8, 16, 32, 64]) } else { 0 };
                (Op::Reduce, self.builder.emit(Op::Reduce, ty, &[source], Reduction { combiner, scan, cluster }.pack()))
            }
        };
        let typed = Typed { value, kind, is_uniform: matches!(op, Op::Ballot | Op::ReadFirst) };
        // Helper lanes take no part, so in a fragment shader there may be no first lane.
        let is_defined =
            matches!(op, Op::Ballot | Op::ReadFirst | Op::Reduce) && self.shader.stage != crate::ir::Stage::Fragment;
        if is_defined { self.pool.push(typed) } else { self.observe(typed) }
    }

    /// A derivative, a sample or a discard.
    pub fn use_quad(&mut self) {
        let kind = Kind::Float(32);
        let [x, y] = [0, 1].map(|_| self.operand(kind, false));
        let value = match self.pick(&[
            Op::DdxCoarse,
            Op::DdyCoarse,
            Op::DdxFine,
            Op::DdyFine,
            Op::Image,
            Op::Image,
            Op::Demote,
            Op::Terminate,
        ]) {
            Op::Image => {
                let image = self.base(TEXTURE, 1).0;
                let zero = self.builder.u32(0);
                let sampler = self.builder.emit(
                    Op::Descriptor,
                    Type::B32,
                    &[zero],
                    Binding { variable: TEXTURE, sampler: true }.pack(),
                );
                let operands = [image, sampler, self.builder.vector(&[x, y])];
                let present = (2 << ImageOperand::Coordinates as u16) - 1;
                let access = ImageAccess { operands: present, read_only: true, ..ImageAccess::default() };
                let texel = self.builder.emit(Op::Image, Type::new(32, 4), &operands, access.pack());
                self.builder.extract(texel, self.rng.u8(..4))
            }
            op @ (Op::Demote | Op::Terminate) => {
                let number = self.below(8, false);
                let condition = self.builder.op_constant(Op::Ieq, number, 5);
                self.builder.emit(op, Type::VOID, &[condition], 0);
                return;
            }
            op => self.builder.emit(op, Type::B32, &[x], 0),
        };
        self.observe(Typed { value, kind, is_uniform: false });
    }
}
