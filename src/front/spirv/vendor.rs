//! The arithmetic of vendors' extensions: AMD's minimum, maximum and median of three, Intel's integer functions, and
//! Valve's dot product.

use spirv::Op as Spv;

use super::emitter::Emitter;
use super::item::Item;
use super::translator::Translator;
use crate::ir::{Form, Op, Value};
use crate::support::error::require;
use crate::support::error::{Error, Result};

impl Translator<'_> {
    /// A function of `SPV_AMD_shader_trinary_minmax`.
    pub fn trinary(&mut self, function: u32, w: &[u32]) -> Result<Value> {
        require((1..=9).contains(&function) && w.len() == 3, "it is no minimum, maximum or median of three")?;
        // They come in threes of float, unsigned and signed: minimum, maximum and median.
        let position = function as usize - 1;
        let [min, max] = [[Op::Fmin, Op::Fmax], [Op::Umin, Op::Umax], [Op::Imin, Op::Imax]][position % 3];
        let [x, y, z] = self.operands(w)?;
        let e = &mut self.e;
        Ok(match position / 3 {
            0 => e.clamp(min, min, [x, y, z]),
            1 => e.clamp(max, max, [x, y, z]),
            _ => {
                let low = e.op(min, &[x, y]);
                let high = e.op(max, &[x, y]);
                e.clamp(max, min, [z, low, high])
            }
        })
    }

    /// `SPV_VALVE_mixed_float_dot_product`: two pairs of halves, multiplied and added to a float. `w` is the whole
    /// instruction.
    pub fn mixed_dot(&mut self, w: &[u32]) -> Result<()> {
        if self.form() == Form::Vector {
            return Err(Error::unsupported("it cannot be written as SPIR-V"));
        }
        let ty = self.type_named(w[1])?;
        let id = w[2];
        self.e.flags = self.flags_of(id);
        let [a, b, addend] = self.operands(&w[3..])?;
        let e = &mut self.e;
        let is_pair = |value| (e.ty(value).bits, e.ty(value).lanes) == (16, 2);
        require(is_pair(a) && is_pair(b), "its factors are no pairs of 16-bit floats")?;
        let sum = (0..2).fold(addend, |sum, lane| {
            let [a, b] = [a, b].map(|pair| {
                let half = e.extract(pair, lane);
                e.convert(Op::F2f, 32, half)
            });
            let product = e.fmul(a, b);
            e.fadd(sum, product)
        });
        self.define(id, ty, Item::Leaf(sum))
    }

    /// An instruction of `SPV_INTEL_shader_integer_functions2`.
    pub fn integer_function(&mut self, op: Spv, w: &[u32]) -> Result<Value> {
        if let Spv::UCountLeadingZerosINTEL | Spv::UCountTrailingZerosINTEL = op {
            let operands = self.operands(w)?;
            return Ok(self.e.lanewise(operands, |e, [x]| e.count_zeros(op == Spv::UCountLeadingZerosINTEL, x)));
        }
        let operands = self.operands(w)?;
        Ok(self.e.lanewise(operands, |e, operands| e.integer_function(op, operands)))
    }
}

impl Emitter<'_> {
    /// The searches give -1 for zero, whose count is the size.
    fn count_zeros(&mut self, leading: bool, x: Value) -> Value {
        let bits = self.ty(x).bits;
        let count = if leading {
            let top = self.u32(u32::from(bits).wrapping_sub(1));
            let position = self.op(Op::UfindMsb, &[x]);
            self.isub(top, position)
        } else {
            let position = self.op(Op::FindLsb, &[x]);
            self.op_constant(Op::Umin, position, bits.into())
        };
        self.convert(Op::U2u, bits, count)
    }

    fn integer_function(&mut self, op: Spv, [a, b]: [Value; 2]) -> Value {
        use Spv::*;
        let signed = matches!(
            op,
            AbsISubINTEL | IAddSatINTEL | ISubSatINTEL | IAverageINTEL | IAverageRoundedINTEL | IMul32x16INTEL
        );
        let [min, max, shift, widen] =
            if signed { [Op::Imin, Op::Imax, Op::Ishr, Op::I2i] } else { [Op::Umin, Op::Umax, Op::Ushr, Op::U2u] };
        match op {
            AbsISubINTEL | AbsUSubINTEL => {
                let high = self.op(max, &[a, b]);
                let low = self.op(min, &[a, b]);
                self.isub(high, low)
            }
            IAddSatINTEL | UAddSatINTEL => self.add_saturating(signed, a, b),
            // a - b is ~(~a + b), and the complement swaps the two bounds.
            ISubSatINTEL | USubSatINTEL => {
                let complement = self.inot(a);
                let sum = self.add_saturating(signed, complement, b);
                self.inot(sum)
            }
            IMul32x16INTEL | UMul32x16INTEL => {
                let bits = self.ty(a).bits;
                let low = self.convert(Op::U2u, 16, b);
                let factor = self.convert(widen, bits, low);
                self.op(Op::Imul, &[a, factor])
            }
            // a + b is both 2 * (a & b) + (a ^ b) and 2 * (a | b) - (a ^ b), and neither half overflows.
            _ => {
                let rounds_up = matches!(op, IAverageRoundedINTEL | UAverageRoundedINTEL);
                let [merge, correct] = if rounds_up { [Op::Ior, Op::Isub] } else { [Op::Iand, Op::Iadd] };
                let merged = self.op(merge, &[a, b]);
                let differing = self.op(Op::Ixor, &[a, b]);
                let half = self.op_constant(shift, differing, 1);
                self.op(correct, &[merged, half])
            }
        }
    }
}
