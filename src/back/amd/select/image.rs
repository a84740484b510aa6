//! Images and texel buffers.

use std::sync::LazyLock;

use super::memory::{Unit, atomic_opcode};
use super::{Args, Selector};
use crate::back::amd::abi;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Dim, Extra, Flags, Image, Limits, Traits};
use crate::back::amd::mir::{Arg, Bank, Inst, Notes};
use crate::ir::{AtomicOp, Binding, Dimension, ImageAccess, ImageOp, ImageOperand, Op, Space, Value};
use crate::support::error::{Error, Result};

/// An address of more dwords than this is put in consecutive registers, which takes fewer bytes of code.
const MAX_SCATTERED: usize = 5;

/// The sample and gather opcodes, which differ in their traits.
static SAMPLES: LazyLock<Vec<Opcode>> = LazyLock::new(|| {
    let samples = |opcode: &Opcode| opcode.name().starts_with("image_sample") || opcode.is(Traits::GATHER);
    Opcode::ALL.iter().copied().filter(samples).collect()
});

fn sample_opcode(wanted: Traits) -> Option<Opcode> {
    let variants = Traits::OFFSET
        | Traits::BIAS
        | Traits::COMPARE
        | Traits::DERIVATIVES
        | Traits::LOD
        | Traits::LOD_CLAMP
        | Traits::LOD_ZERO
        | Traits::GATHER;
    SAMPLES.iter().copied().find(|opcode| opcode.traits() & variants == wanted)
}

fn image_atomic(op: AtomicOp) -> Option<Opcode> {
    Some(match op {
        AtomicOp::Add => image_atomic_add,
        AtomicOp::Imin => image_atomic_smin,
        AtomicOp::Imax => image_atomic_smax,
        AtomicOp::Umin => image_atomic_umin,
        AtomicOp::Umax => image_atomic_umax,
        AtomicOp::And => image_atomic_and,
        AtomicOp::Or => image_atomic_or,
        AtomicOp::Xor => image_atomic_xor,
        AtomicOp::Exchange => image_atomic_swap,
        AtomicOp::CompareExchange => image_atomic_cmpswap,
        AtomicOp::Fmin => image_atomic_fmin,
        AtomicOp::Fmax => image_atomic_fmax,
        AtomicOp::Fadd => return None,
    })
}

/// Whether an image of one dimension has a second to the hardware.
fn is_padded(access: ImageAccess, limits: &Limits) -> bool {
    access.dimension == Dimension::D1 && !limits.images_1d
}

pub(super) fn dim(access: ImageAccess, limits: &Limits) -> Dim {
    let is_texel = matches!(access.op, ImageOp::Fetch | ImageOp::Store | ImageOp::Atomic);
    let dimension = if is_padded(access, limits) { Dimension::D2 } else { access.dimension };
    match (dimension, access.arrayed && access.op != ImageOp::QueryLod, access.multisampled) {
        (Dimension::Cube, ..) if is_texel => Dim::D2Array,
        (Dimension::Cube, ..) => Dim::Cube,
        (Dimension::D3, ..) => Dim::D3,
        (Dimension::D2, false, false) => Dim::D2,
        (Dimension::D2, true, false) => Dim::D2Array,
        (Dimension::D2, false, true) => Dim::D2Msaa,
        (Dimension::D2, true, true) => Dim::D2MsaaArray,
        (_, false, _) => Dim::D1,
        (_, true, _) => Dim::D1Array,
    }
}

impl Selector<'_> {
    pub(super) fn image_operand(&self, value: Value, operand: ImageOperand) -> Option<Value> {
        self.function.fields::<ImageAccess>(value).find(operand, self.function.operands(value))
    }

    /// The dwords of those of `operands` that the instruction has.
    fn image_dwords(&self, value: Value, operands: &[ImageOperand]) -> Args {
        operands
            .iter()
            .filter_map(|&operand| self.image_operand(value, operand))
            .flat_map(|operand| self.dwords(operand))
            .collect()
    }

    /// A store's data without the channels at its end that the image lacks, or that the hardware fills in.
    fn stored_channels(&self, value: Value) -> Args {
        let mut texel = self.image_dwords(value, &[ImageOperand::Data]);
        texel.truncate(self.function.fields::<ImageAccess>(value).stored_channels().into());
        let filler = if self.limits().stores_fill_with_zero { Arg::ZERO } else { texel[0] };
        texel.truncate(1 + texel.iter().rposition(|&channel| channel != filler).unwrap_or(0));
        texel
    }

    /// The channels of the result that are used.
    fn used_channels(&self, value: Value) -> u8 {
        (self.liveness.used_lanes(value) as u8 & ((1 << self.function.ty(value).lanes.min(4)) - 1)).max(1)
    }

    pub(super) fn image(&mut self, value: Value) -> Result<()> {
        use ImageOperand as Operand;
        let access: ImageAccess = self.function.fields(value);
        let descriptors = &self.function.operands(value)[..1 + usize::from(access.has(Operand::Sampler))];
        if access.dimension == Dimension::Buffer {
            return self.texel_buffer(value);
        }
        let lod = self.image_operand(value, Operand::Lod).filter(|&lod| self.function.constant(lod) != Some(0));
        let mut address = self.image_dwords(value, &[Operand::Coordinates, Operand::SampleIndex]);
        let is_sampled = matches!(access.op, ImageOp::Sample | ImageOp::Gather | ImageOp::QueryLod);
        if access.multisampled && (is_sampled || lod.is_some() && access.op != ImageOp::Size) {
            return Err(Error::invalid("a multisampled image cannot be sampled, and has no levels"));
        }
        let dim = dim(access, self.limits());
        let is_padded = is_padded(access, self.limits());
        if is_padded && !address.is_empty() {
            let middle = if access.has(Operand::Sampler) && access.op != ImageOp::Fetch { 0.5f32.to_bits() } else { 0 };
            address.insert(1, Arg::Constant(middle));
        }
        address.resize(dim.coordinates().into(), Arg::ZERO);
        if access.op == ImageOp::Fetch && access.multisampled && self.may_have_fmask(descriptors[0]) {
            self.look_up_sample(descriptors[0], &mut address);
        }
        address.extend(lod.map(|lod| self.get(lod)));
        let mut dmask = self.used_channels(value);
        let is_sparse = self.function.ty(value).lanes == ImageAccess::SPARSE_LANES;
        let is_skewed = access.integer && !self.limits().integer_gather;
        let may_scale = is_skewed && access.dimension == Dimension::Cube;
        let mut data = Arg::None;
        let mut result = None;
        let opcode = match access.op {
            ImageOp::Samples => {
                self.query_descriptor(value, descriptors[0], |selector, descriptor| {
                    let [first, width] = selector.limits().last_level;
                    let log2 = selector.op(s_bfe_u32, &[descriptor.slice(3, 1), Arg::Constant(width << 16 | first)]);
                    selector.op(s_lshl_b32, &[Arg::Constant(1), log2])
                });
                return Ok(());
            }
            ImageOp::Size | ImageOp::Levels => {
                address = Args::from_slice(&[lod.map_or(Arg::ZERO, |lod| self.get(lod))]);
                dmask = if access.op == ImageOp::Levels { 0b1000 } else { dmask };
                image_get_resinfo
            }
            ImageOp::QueryLod => image_get_lod,
            ImageOp::Fetch => [image_load, image_load_mip][usize::from(lod.is_some())],
            ImageOp::Store => {
                let texel = self.stored_channels(value);
                dmask = (1 << texel.len()) - 1;
                data = self.run(Bank::Vector, &texel);
                [image_store, image_store_mip][usize::from(lod.is_some())]
            }
            ImageOp::Atomic => {
                (data, result) = self.image_atomic_data(value);
                dmask = (1 << data.temps().count()) - 1;
                image_atomic(access.atomic).ok_or_else(|| Error::unsupported("a float atomic add on an image"))?
            }

            ImageOp::Sample | ImageOp::Gather => {
                if access.op == ImageOp::Gather {
                    dmask = if access.has(Operand::Compare) { 1 } else { 1 << access.channel };
                }
                if is_skewed {
                    self.move_to_corner(value, &mut address);
                }
                self.sample_address(value, lod.is_some(), &mut address)?
            }
        };
        if !self.has(opcode) {
            return Err(Error::unsupported(format!("`{}` on {}", opcode.name(), self.machine.generation.name())));
        }
        let channels = if access.op == ImageOp::Gather { 0b1111 } else { dmask };
        if is_padded && access.op == ImageOp::Size {
            // The layers come after the height.
            dmask = dmask & 1 | (dmask & 2) << 1;
        }
        if is_sparse {
            // Texels that are not in memory are not written, and must read as zeros.
            let zeros = self.copy_of(Bank::Vector, &[Arg::ZERO; 5][..=channels.count_ones() as usize]);
            self.keep_in_registers(zeros);
            result = Some(zeros);
        } else if data == Arg::None {
            result = Some(self.program.group(Bank::Vector, channels.count_ones() as u8));
        }
        let address = self.image_address(&address);
        if access.has_implicit_lod() && descriptors.iter().any(|&descriptor| self.bank(descriptor) == Bank::Vector) {
            self.keep_in_registers(address);
        }
        let descriptors = &descriptors[..if opcode.sources().len() == 3 && data == Arg::None { 2 } else { 1 }];
        self.with_descriptors(descriptors, |selector, descriptors| {
            let mut sources: Args = [data, address].into_iter().filter(|&source| source != Arg::None).collect();
            sources.extend_from_slice(descriptors);
            if access.op == ImageOp::Gather {
                sources[2] = selector.sampler_that_rounds(sources[2]);
            }
            if may_scale {
                sources[1] = selector.scaled_if_bytes(sources[1]);
            }
            let mut inst = Inst::new(opcode, result.unwrap_or(Arg::None), &sources);
            inst.flags.set(Flags::TFE, is_sparse);
            inst.extra = Extra::Image(Image { dmask, dim, scattered: None });
            inst.flags.set(Flags::UNORM, descriptors.len() == 1 && !selector.limits().has_scopes);
            selector.emit_image(inst, access);
        });
        if (access.op, access.dimension) == (ImageOp::Size, Dimension::Cube) && channels & 0b100 != 0 {
            // The hardware counts faces, six to a cube.
            let mut size: Args = result.iter().flat_map(|run| run.temps()).map(|temp| Arg::Temp(temp, 1)).collect();
            let faces = size.pop().expect("the layers are the last channel");
            size.push(self.integer(Bank::Vector, Op::UmulHigh, &[faces, Arg::Constant(u32::MAX / 6 + 1)]));
            result = Some(self.copy_of(Bank::Vector, &size));
        }
        match result {
            Some(run) if data == Arg::None && access.op != ImageOp::Levels => {
                self.define_channels(value, run, channels)
            }
            _ => self.define_run(value, result.unwrap_or(Arg::None)),
        }
        if may_scale {
            self.unscale(value);
        }
        Ok(())
    }

    fn emit_image(&mut self, mut inst: Inst, access: ImageAccess) {
        inst.flags |= self.cache_flags(inst.opcode, access.coherent);
        inst.notes.set(Notes::READ_ONLY, access.read_only);
        if inst.opcode.writes_memory() {
            return self.exactly(|selector| _ = selector.push(inst));
        }
        self.push(inst);
    }

    /// A gather takes the texels that linear filtering would, whatever filter its sampler has.
    fn sampler_that_rounds(&mut self, sampler: Arg) -> Arg {
        let mut dwords = [0, 1, 2, 3].map(|index| sampler.slice(index, 1));
        dwords[0] = self.op(s_andn2_b32, &[dwords[0], Arg::Constant(abi::TRUNC_COORD)]);
        self.copy_of(Bank::Scalar, &dwords)
    }

    /// The driver expands an image before a shader may store to it.
    fn may_have_fmask(&self, image: Value) -> bool {
        let variable = self.function.fields::<Binding>(image).variable as usize;
        self.limits().fmask && self.shader.variables[variable].space != Space::StorageImage
    }

    /// Replaces the sample at the end of an address by the place where the image keeps it.
    fn look_up_sample(&mut self, image: Value, address: &mut Args) {
        /// The mask has four bits for each sample. This one leaves each where it is.
        const IN_ORDER: u32 = 0x7654_3210;
        let sample = address.pop().expect("it has a sample");
        let dim = if address.len() == 2 { Dim::D2 } else { Dim::D2Array };
        let pixel = self.image_address(address);
        let mask = self.with_fmask(image, |selector, fmask| {
            let loaded = selector.program.group(Bank::Vector, 1);
            let load = selector.set(loaded, image_load, &[pixel, fmask]);
            load.extra = Extra::Image(Image { dmask: 1, dim, scattered: None });
            load.flags = Flags::UNORM;
            // An image without a mask has a descriptor of zeros for it.
            let has_mask = selector.op(v_cmp_ne_u32, &[Arg::ZERO, fmask.slice(1, 1)]);
            selector.op(v_cndmask_b32, &[Arg::Constant(IN_ORDER), loaded, has_mask])
        });
        let first_bit = self.integer(Bank::Vector, Op::Ishl, &[sample, Arg::Constant(2)]);
        address.push(self.op(v_bfe_u32, &[mask, first_bit, Arg::Constant(3)]));
    }

    /// Gives the channels in `mask` the dwords of `run`, in order.
    fn define_channels(&mut self, value: Value, run: Arg, mask: u8) {
        let mut loaded = run.temps().map(|temp| Arg::Temp(temp, 1));
        let channels = [0, 1, 2, 3]
            .map(|channel| (mask >> channel & 1 != 0).then(|| loaded.next()).flatten().unwrap_or(Arg::ZERO));
        self.define(value, &channels);
        // What is left is a sparse load's code.
        self.state.dwords.extend(loaded);
    }

    fn image_atomic_data(&mut self, value: Value) -> (Arg, Option<Arg>) {
        let operands = [ImageOperand::Data, ImageOperand::Expected].map(|operand| self.image_operand(value, operand));
        let operands: Vec<Value> = operands.into_iter().flatten().collect();
        self.atomic_data(&operands, self.width(operands[0]) as u8, self.is_result_used(value))
    }

    /// Puts the rest of a sample's address around its coordinates and level, and picks the opcode.
    fn sample_address(&mut self, value: Value, has_lod: bool, address: &mut Args) -> Result<Opcode> {
        use ImageOperand as Operand;
        let access: ImageAccess = self.function.fields(value);
        let offset = self.texel_offset(&self.image_dwords(value, &[Operand::Offset]));
        let mut before = self.image_dwords(value, &[Operand::Bias, Operand::Compare]);
        for gradient in [Operand::GradientX, Operand::GradientY].into_iter().filter(|&gradient| access.has(gradient)) {
            before.extend(self.image_dwords(value, &[gradient]));
            before.extend(is_padded(access, self.limits()).then_some(Arg::ZERO));
        }
        address.insert_many(0, offset.into_iter().chain(before));
        address.extend(self.image_dwords(value, &[Operand::MinLod]));
        let is_explicit = !access.has_implicit_lod() && !access.has(Operand::GradientX);
        let mut traits = Traits::empty();
        traits.set(Traits::GATHER, access.op == ImageOp::Gather);
        traits.set(Traits::OFFSET, offset.is_some());
        traits.set(Traits::BIAS, access.has(Operand::Bias));
        traits.set(Traits::COMPARE, access.has(Operand::Compare));
        traits.set(Traits::DERIVATIVES, access.has(Operand::GradientX));
        traits.set(Traits::LOD_CLAMP, access.has(Operand::MinLod));
        traits.set(if has_lod { Traits::LOD } else { Traits::LOD_ZERO }, is_explicit);
        sample_opcode(traits)
            .ok_or_else(|| Error::unsupported(format!("an image sample with these operands together: {traits:?}")))
    }

    /// Packs offsets into six bits of a byte each, unless all are zero.
    fn texel_offset(&mut self, offsets: &[Arg]) -> Option<Arg> {
        let fields = || offsets.iter().zip([0, 8, 16]);
        let known = fields()
            .map(|(&offset, shift)| if let Arg::Constant(offset) = offset { (offset & 63) << shift } else { 0 });
        let mut packed = Arg::Constant(known.sum());
        for (&offset, shift) in fields().filter(|(offset, _)| matches!(offset, Arg::Temp(..))) {
            let field = self.integer(Bank::Vector, Op::Iand, &[offset, Arg::Constant(63)]);
            packed = self.shift_or(field, shift, packed);
        }
        Some(packed).filter(|&packed| packed != Arg::ZERO)
    }

    /// `high << shift | low` in a VGPR.
    pub(super) fn shift_or(&mut self, high: Arg, shift: u32, low: Arg) -> Arg {
        if self.has(v_lshl_or_b32) {
            return self.op(v_lshl_or_b32, &[high, Arg::Constant(shift), low]);
        }
        let shifted = if shift == 0 { high } else { self.op(v_lshlrev_b32, &[Arg::Constant(shift), high]) };
        if low == Arg::ZERO { shifted } else { self.op(v_or_b32, &[low, shifted]) }
    }

    fn image_address(&mut self, dwords: &[Arg]) -> Arg {
        let most = MAX_SCATTERED.min(self.machine.generation.limits().image_addresses.into());
        if dwords.len() == 1 || dwords.len() > most {
            return self.run(Bank::Vector, dwords);
        }
        let start = self.program.scattered.len() as u32;
        for &dword in dwords {
            let temp = self.run(Bank::Vector, &[dword]).temps();
            self.program.scattered.extend(temp);
        }
        Arg::Scattered(start, dwords.len() as u8)
    }

    fn texel_buffer(&mut self, value: Value) -> Result<()> {
        let (access, descriptor): (ImageAccess, _) = (self.function.fields(value), self.function.operand(value, 0));
        let (opcode, data, result) = match access.op {
            _ if access.arrayed => return Err(Error::invalid("a texel buffer has no layers")),
            _ if self.function.ty(value).lanes == ImageAccess::SPARSE_LANES => {
                return Err(Error::unsupported("asking whether the texels of a buffer are resident"));
            }
            ImageOp::Size => {
                self.texel_buffer_size(value);
                return Ok(());
            }
            ImageOp::Fetch => {
                let opcodes =
                    [buffer_load_format_x, buffer_load_format_xy, buffer_load_format_xyz, buffer_load_format_xyzw];
                let last = self.used_channels(value).ilog2() as u8;
                (opcodes[usize::from(last)], None, Some(self.program.group(Bank::Vector, last + 1)))
            }
            ImageOp::Store => {
                let opcodes =
                    [buffer_store_format_x, buffer_store_format_xy, buffer_store_format_xyz, buffer_store_format_xyzw];
                let texel = self.stored_channels(value);
                (opcodes[texel.len() - 1], Some(self.run(Bank::Vector, &texel)), None)
            }
            ImageOp::Atomic => {
                let opcode = atomic_opcode(
                    access.atomic,
                    Unit::Buffer,
                    self.function.ty(value).bits,
                    true,
                    self.machine.generation,
                );
                let (data, result) = self.image_atomic_data(value);
                (
                    opcode.ok_or_else(|| {
                        Error::unsupported(format!(
                            "the atomic `{}` on a texel buffer for {}",
                            access.atomic.name(),
                            self.machine.generation.name()
                        ))
                    })?,
                    Some(data),
                    result,
                )
            }
            op => return Err(Error::invalid(format!("`{}` on a texel buffer", op.name()))),
        };
        let index = self.run(Bank::Vector, &self.image_dwords(value, &[ImageOperand::Coordinates])[..1]);
        let result = result.unwrap_or(Arg::None);
        self.with_descriptors(&[descriptor], |selector, descriptors| {
            let sources: Args = data.into_iter().chain([index, descriptors[0], Arg::ZERO]).collect();
            selector.emit_image(Inst { flags: Flags::IDXEN, ..Inst::new(opcode, result, &sources) }, access);
        });
        self.define_channels(value, result, 0b1111);
        Ok(())
    }
}
