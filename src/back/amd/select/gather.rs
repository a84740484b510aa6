//! Gathers from images of integers, before gfx900.
//!
//! The hardware takes those for images that cannot be filtered, and so gathers from half a texel further on. Moving the
//! coordinates back puts that right, except at the edges of a cube's faces. So a cube of bytes is read as floats instead.

use super::Selector;
use super::image::dim;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Flags, Image};
use crate::back::amd::mir::{Arg, Bank};
use crate::ir::{Dimension, ImageAccess, ImageOperand, Value};

/// The field of an image's second dword that has the sizes of its channels, and its value for four bytes.
const DATA_FORMAT: u32 = 6 << 16 | 20;
const FOUR_BYTES: u32 = 10;
/// How much less that dword is if integers are read as floats of the same value.
const TO_SCALED: u32 = 2 << 26;
/// In a sampler's first dword: its coordinates count texels.
const UNNORMALIZED_BIT: u32 = 15;

impl Selector<'_> {
    fn compare_with_bytes(&mut self, image: Arg) {
        let format = self.op(s_bfe_u32, &[image.slice(1, 1), Arg::Constant(DATA_FORMAT)]);
        self.op(s_cmp_eq_u32, &[format, Arg::Constant(FOUR_BYTES)]);
    }

    /// `chosen` in the lanes where SCC is set, and `other` elsewhere.
    fn choose_by_scc(&mut self, chosen: Arg, other: Arg) -> Arg {
        let mask = self.op(s_cselect_b64, &[Arg::Constant(u32::MAX), Arg::ZERO]);
        self.op(v_cndmask_b32, &[other, chosen, mask])
    }

    pub(super) fn move_to_corner(&mut self, gather: Value, address: &mut [Arg]) {
        let access: ImageAccess = self.function.fields(gather);
        let descriptors = &self.function.operands(gather)[..2];
        let level = self.run(Bank::Vector, &[Arg::ZERO]);
        let moved = self.with_descriptors(descriptors, |selector, descriptors| {
            let size = selector.program.group(Bank::Vector, 2);
            let dim = dim(access, selector.limits());
            let query = selector.set(size, image_get_resinfo, &[level, descriptors[0]]);
            query.extra = Extra::Image(Image { dmask: 0b11, dim, scattered: None });
            query.flags = Flags::UNORM;
            [0, 1].map(|axis| {
                let texels = selector.op(v_cvt_f32_u32, &[size.slice(axis, 1)]);
                let step = selector.op(v_rcp_f32, &[texels]);
                let step = if access.dimension == Dimension::Cube {
                    selector.compare_with_bytes(descriptors[0]);
                    selector.choose_by_scc(Arg::ZERO, step)
                } else {
                    selector.op(s_bitcmp1_b32, &[descriptors[1].slice(0, 1), Arg::Constant(UNNORMALIZED_BIT)]);
                    selector.choose_by_scc(Arg::Constant(1f32.to_bits()), step)
                };
                selector.op(v_mad_f32, &[step, Arg::Constant((-0.5f32).to_bits()), address[usize::from(axis)]])
            })
        });
        address[..2].copy_from_slice(&moved);
    }

    pub(super) fn scaled_if_bytes(&mut self, image: Arg) -> Arg {
        let mut dwords: [Arg; 8] = std::array::from_fn(|index| image.slice(index as u8, 1));
        self.compare_with_bytes(image);
        let change = self.op(s_cselect_b32, &[Arg::Constant(TO_SCALED), Arg::ZERO]);
        dwords[1] = self.op(s_sub_u32, &[dwords[1], change]);
        self.copy_of(Bank::Scalar, &dwords)
    }

    /// Turns what was gathered back into integers, if it was read as floats.
    pub(super) fn unscale(&mut self, gather: Value) {
        let image = self.image_operand(gather, ImageOperand::Image).expect("it has an image");
        let mut dwords = self.dwords(gather);
        self.with_descriptors(&[image], |selector, descriptors| {
            for texel in &mut dwords[..4] {
                let converted = selector.op(v_cvt_i32_f32, &[*texel]);
                selector.compare_with_bytes(descriptors[0]);
                *texel = selector.choose_by_scc(converted, *texel);
            }
        });
        self.define(gather, &dwords);
    }
}
