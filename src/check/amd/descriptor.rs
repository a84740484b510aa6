//! Descriptors, as a driver would write them for the emulator's memory and images.
//!
//! The fields that a shader can read are the hardware's. Where the address of an image would be is its index.

use crate::back::amd::isa::{BufferFormat, Dim, Generation, Numeric};
use crate::check::image::Image;
use crate::ir::Dimension;

/// The base addresses of texel buffers, which are images to the model, start here.
const TEXEL_BUFFERS: u64 = 0x7e00 << 32;
const IMAGES: u32 = 0x1a6e_0000;
/// It has the bit that truncates coordinates, which a gather must clear.
const SAMPLER_TAG: u32 = 0x5a3b_1e00;
const TRUNCATES: u32 = 1 << 27;
/// In dword 6 of an image's descriptor: which of the forms below it has.
const FORM_SHIFT: u32 = 20;

/// How a descriptor shows an image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Each pixel has its samples in an order of its own.
    Compressed,
    /// The FMASK, which gives that order.
    Mask,
    /// A shader has changed the format of an image of integers, so that it reads as floats.
    Scaled,
}

/// Where a compressed image keeps a sample. Doing this twice gives the sample back.
pub(super) fn stored_sample([x, y, _]: [u32; 3], sample: u32, image: &Image) -> u32 {
    sample ^ (x ^ y ^ 1) & (image.samples - 1)
}

/// Channels x, y, z and w from themselves.
const IDENTITY: u32 = 0xfac;
const ADD_LANE: u32 = 1 << 23;

/// How an access is held to `records`. Before gfx1010 that follows from the instruction and the stride.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RangeCheck {
    IndexAndOffset,
    Index,
    None,
    Bytes,
}

fn dwords(
    generation: Generation,
    address: u64,
    stride: u32,
    records: u32,
    format: BufferFormat,
    check: RangeCheck,
) -> [u32; 4] {
    let number = u32::from(format.number(generation).unwrap_or(0));
    let channels = format.bits.iter().filter(|&&bits| bits != 0).count() as u32;
    // Absent channels read 0, but w reads 1.
    let swizzle = IDENTITY & ((1 << (3 * channels)) - 1) | u32::from(channels < 4) << 9;
    let rest = match generation {
        _ if generation >= Generation::Gfx1100 => number << 12 | (check as u32) << 28,
        Generation::Gfx1010 | Generation::Gfx1030 => number << 12 | 1 << 24 | (check as u32) << 28,
        _ => (number >> 4) << 12 | (number & 15) << 15,
    };
    [address as u32, (address >> 32) as u32 & 0xffff | stride << 16, records, swizzle | rest]
}

const DWORDS: BufferFormat = BufferFormat { bits: [32; 4], numeric: Numeric::Uint };

/// A uniform or storage buffer of `size` bytes.
pub fn buffer(generation: Generation, address: u64, size: u32) -> [u32; 4] {
    dwords(generation, address, 0, size, DWORDS, RangeCheck::Bytes)
}

/// `count` elements, `stride` bytes apart, that are reached by index.
pub fn vertex_buffer(generation: Generation, address: u64, stride: u32, count: u32, format: BufferFormat) -> [u32; 4] {
    let records = if generation.limits().records_in_bytes { count * stride } else { count };
    dwords(generation, address, stride, records, format, RangeCheck::Index)
}

/// The elements of the attribute ring that are interleaved, and the bytes of each piece.
const RING_GROUP: u32 = 32;
const RING_PIECE: u32 = 16;

/// The ring that a geometry shader emits to, with the dwords of 16 lanes interleaved. The shader adds its size.
pub fn geometry_ring(generation: Generation, address: u64) -> [u32; 4] {
    let [low, high, records, fields] = dwords(generation, address, 0, 0, DWORDS, RangeCheck::None);
    let piece = if generation < Generation::Gfx900 { 1 << 19 } else { 0 };
    [low, high | 1 << 31, records, fields | ADD_LANE | piece | 1 << 21]
}

/// The attribute ring of gfx1100. The shader fills in the stride.
pub fn attribute_ring(address: u64) -> [u32; 4] {
    let [low, high, records, fields] = dwords(Generation::Gfx1100, address, 0, !0, DWORDS, RangeCheck::None);
    [low, high | (RING_PIECE.ilog2() - 1) << 30, records, fields | (RING_GROUP.ilog2() - 3) << 21]
}

/// Where the hardware looks in the ring for one of the `parameters` of a vertex or primitive.
pub fn ring_offset(index: u32, parameter: u32, parameters: u32) -> u32 {
    ((index / RING_GROUP * parameters + parameter) * RING_GROUP + index % RING_GROUP) * RING_PIECE
}

/// Any descriptor that adds the lane to the index leads to the wave's scratch memory. This is one.
#[cfg(test)]
pub fn scratch(generation: Generation) -> [u32; 4] {
    let [low, high, records, fields] = buffer(generation, 0, !0);
    [low, high | 1 << if generation >= Generation::Gfx1100 { 30 } else { 31 }, records, fields | ADD_LANE]
}

/// The texel buffer `memory.images[index]`.
pub fn texel_buffer(generation: Generation, index: usize, image: &Image) -> [u32; 4] {
    vertex_buffer(generation, TEXEL_BUFFERS + index as u64 * 256, 16, image.extent[0], DWORDS)
}

/// The image `memory.images[index]`.
pub fn image(generation: Generation, index: usize, image: &Image, form: Form) -> [u32; 8] {
    let form = (form as u32) << FORM_SHIFT;
    let [width, height, depth] =
        std::array::from_fn(|axis| if axis < image.axes() { image.extent[axis] - 1 } else { 0 });
    let last_layer = if image.dimension == Dimension::D3 { depth } else { image.layers - 1 };
    let last_level = if image.samples > 1 { image.samples.ilog2() } else { image.levels - 1 };
    let [level_shift, format_shift] = if generation >= Generation::Gfx1201 { [15, 17] } else { [16, 20] };
    let shape = IDENTITY | last_level << level_shift | (8 + dim(generation, image) as u32) << 28;
    let address = IMAGES + index as u32;
    if generation >= Generation::Gfx1010 {
        let format = u32::from(DWORDS.number(generation).unwrap_or(0));
        [address, format << format_shift | width << 30, width >> 2 | height << 14, shape, last_layer, 0, form, !0]
    } else {
        let last_array = if generation < Generation::Gfx900 { (image.layers - 1) << 13 } else { 0 };
        let numeric = if image.integer { Numeric::Uint } else { Numeric::Float };
        // Half of the images of integers have bytes.
        let format = if image.integer && image.seed.is_multiple_of(2) { 10 } else { 14 };
        [address, format << 20 | (numeric as u32) << 26, width | height << 14, shape, last_layer, last_array, form, !0]
    }
}

/// The sampler that the image model knows as `id`.
pub fn sampler(id: u32) -> [u32; 4] {
    [SAMPLER_TAG, id, 0, 0]
}

/// The same as a gather must have it.
pub(super) fn sampler_for_gather(id: u32) -> [u32; 4] {
    [SAMPLER_TAG & !TRUNCATES, id, 0, 0]
}

/// gfx900 has no images of one dimension: they are one texel high.
pub(super) fn dim(generation: Generation, image: &Image) -> Dim {
    let flat = generation.limits().images_1d && image.axes() == 1;
    match (image.dimension, image.arrayed, image.samples > 1) {
        (Dimension::D3, ..) => Dim::D3,
        (Dimension::Cube, ..) => Dim::Cube,
        (_, false, _) if flat => Dim::D1,
        (_, true, _) if flat => Dim::D1Array,
        (_, false, false) => Dim::D2,
        (_, true, false) => Dim::D2Array,
        (_, false, true) => Dim::D2Msaa,
        (_, true, true) => Dim::D2MsaaArray,
    }
}

/// The image that all eight dwords describe.
pub(super) fn find_image(generation: Generation, dwords: [u32; 8], images: &[Image]) -> Option<(usize, Form)> {
    let index = dwords[0].wrapping_sub(IMAGES) as usize;
    let form = *[Form::Plain, Form::Compressed, Form::Mask].get((dwords[6] >> FORM_SHIFT) as usize)?;
    let mut expected = image(generation, index, images.get(index)?, form);
    if expected == dwords {
        return Some((index, form));
    }
    // Only channels of up to 16 bits have the scaled formats, whose numbers are 2 less.
    let has_bytes = generation < Generation::Gfx1010 && expected[1] >> 20 & 63 == 10;
    expected[1] = expected[1].wrapping_sub(2 << 26);
    (has_bytes && expected == dwords).then_some((index, Form::Scaled))
}

/// The fields of a buffer descriptor.
pub(super) struct Buffer {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    /// Three bits for each channel: 0, 1, or from 4 on a channel in memory.
    pub swizzle: u32,
    pub format: u8,
    pub check: RangeCheck,
    pub private: bool,
    /// Whether each lane's number is added to the index.
    pub adds_lane: bool,
    /// If elements are interleaved: the bytes of each piece, and the indices in each group.
    pub interleave: Option<(u64, u64)>,
}

impl Buffer {
    pub fn new([low, high, records, fields]: [u32; 4], generation: Generation) -> Self {
        use RangeCheck::*;
        let piece = match generation {
            _ if generation >= Generation::Gfx1100 => Some(2 << (high >> 30)).filter(|_| high >> 30 != 0),
            Generation::Gfx600 | Generation::Gfx700 | Generation::Gfx803 => {
                Some(2 << (fields >> 19 & 3)).filter(|_| high >> 31 != 0)
            }
            _ => Some(4).filter(|_| high >> 31 != 0),
        };
        Self {
            base: u64::from(high & 0xffff) << 32 | u64::from(low),
            stride: (high >> 16 & 0x3fff).into(),
            records: records.into(),
            swizzle: fields & 0xfff,
            format: if generation >= Generation::Gfx1010 {
                fields >> 12 & 127
            } else {
                fields >> 15 & 15 | fields >> 8 & 0x70
            } as u8,
            check: [IndexAndOffset, Index, None, Bytes][fields as usize >> 28 & 3],
            private: fields & ADD_LANE != 0 && high >> 16 & 0x3fff == 0,
            adds_lane: fields & ADD_LANE != 0,
            interleave: piece.map(|piece| (piece, 8 << (fields >> 21 & 3))),
        }
    }

    /// The index of the image that a texel buffer is.
    pub fn texels(&self, images: &[Image]) -> Option<usize> {
        Some((self.base.checked_sub(TEXEL_BUFFERS)? / 256) as usize).filter(|&index| index < images.len())
    }
}
