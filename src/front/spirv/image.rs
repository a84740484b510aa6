//! Image instructions in the scalar form.

use spirv::{Dim, ImageOperands, Op as Spv};

use super::decoration::Qualifiers;
use super::emitter::Emitter;
use super::item::{Item, is_not};
use super::pointer::{Pointer, Root};
use super::translator::Translator;
use super::types::{ImageType, Kind, Number, TypeRef};
use crate::ir::{
    AtomicOp, Builtin, Dimension, ImageAccess, ImageOp, ImageOperand, Op, Packed, Slot, Space, Type, Value, Values,
};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// An image instruction as it is put together.
struct Request {
    access: ImageAccess,
    image: ImageType,
    is_sparse: bool,
    /// By `ImageOperand`; `NONE` where absent.
    operands: [Value; ImageOperand::ALL.len()],
}

impl Request {
    fn get(&self, operand: ImageOperand) -> Option<Value> {
        Some(self.operands[operand as usize]).filter(|&value| value != Value::NONE)
    }

    fn set(&mut self, operand: ImageOperand, value: Value) {
        self.operands[operand as usize] = value;
    }

    /// The coordinates that name a place in one layer.
    fn axes(&self) -> u8 {
        self.access.dimension.axes() + u8::from(self.access.dimension == Dimension::Cube)
    }

    fn emit(&self, e: &mut Emitter, lanes: u8) -> Value {
        let present = (0..).zip(self.operands).filter(|&(_, value)| value != Value::NONE);
        let access = ImageAccess { operands: present.clone().map(|(bit, _)| 1u16 << bit).sum(), ..self.access };
        let operands: Values = present.map(|(_, value)| value).collect();
        let op = if matches!(access.op, ImageOp::Store | ImageOp::Atomic) { Op::ImageWrite } else { Op::Image };
        let lanes = if self.is_sparse { ImageAccess::SPARSE_LANES } else { lanes };
        e.emit(op, if lanes == 0 { Type::VOID } else { Type::new(32, lanes) }, &operands, access.pack())
    }
}

/// For an instruction that also says whether its texels are in memory, the one that does not.
pub fn dense_twin(op: Spv) -> Option<Spv> {
    Some(match op {
        Spv::ImageSparseSampleImplicitLod => Spv::ImageSampleImplicitLod,
        Spv::ImageSparseSampleExplicitLod => Spv::ImageSampleExplicitLod,
        Spv::ImageSparseSampleDrefImplicitLod => Spv::ImageSampleDrefImplicitLod,
        Spv::ImageSparseSampleDrefExplicitLod => Spv::ImageSampleDrefExplicitLod,
        Spv::ImageSparseFetch => Spv::ImageFetch,
        Spv::ImageSparseGather => Spv::ImageGather,
        Spv::ImageSparseDrefGather => Spv::ImageDrefGather,
        Spv::ImageSparseRead => Spv::ImageRead,
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn image(&mut self, op: Spv, ty: TypeRef, id: u32, w: &[u32]) -> Result<Item> {
        let is_sparse = dense_twin(op).is_some();
        let op = dense_twin(op).unwrap_or(op);
        let (mut image, mut sampler) = self.handles(w[0])?;
        match op {
            Spv::SampledImage => {
                sampler = self.handles(w[1])?.1;
                self.inherit_non_uniform(&mut image, id);
                self.inherit_non_uniform(&mut sampler, id);
                return Ok(Item::SampledImage {
                    image: self.items.add_pointer(image),
                    sampler: self.items.add_pointer(sampler),
                });
            }
            Spv::Image | Spv::ImageTexelPointer => {
                if op == Spv::ImageTexelPointer {
                    image.root = Root::Texel;
                    image.dynamic = self.as_words(w[1])?;
                    image.lane = self.as_words(w[2])?;
                }
                self.inherit_non_uniform(&mut image, id);
                return Ok(Item::Pointer(self.items.add_pointer(image)));
            }
            _ => {}
        }
        let mut request = Request { is_sparse, ..self.request(&image)? };
        let info = self.types[if is_sparse { self.types.member(ty, 1)?.ty } else { ty }];
        let texel = match op {
            Spv::ImageFetch | Spv::ImageRead | Spv::ImageWrite => self.texel_access(op, request, w)?,
            Spv::ImageQuerySizeLod | Spv::ImageQuerySize | Spv::ImageQueryLevels | Spv::ImageQuerySamples => {
                self.query(op, request, w)?
            }
            Spv::ImageQueryFormat | Spv::ImageQueryOrder => {
                return Err(Error::unsupported("this target lacks the instruction"));
            }
            _ => {
                let has_sampler = matches!(sampler.root, Root::Resource(Space::Sampler | Space::CombinedSampler));
                require(has_sampler, "its image has no sampler")?;
                request.set(ImageOperand::Sampler, self.descriptor(&sampler, true));
                self.sample(op, request, w)?
            }
        };
        if op == Spv::ImageWrite {
            return Ok(Item::None);
        }
        require(info.is_leaf(), "its result is not a scalar or a vector")?;
        if info.leaf.bits == 64 {
            return Err(Error::unsupported("64-bit images"));
        }
        let code = is_sparse.then(|| self.e.extract(texel, 4));
        let texel = self.e.first_lanes(texel, info.leaf.lanes);
        let narrow = if info.number == Number::Float { Op::F2f } else { Op::U2u };
        let texel = if info.leaf.bits == 32 { texel } else { self.e.convert(narrow, info.leaf.bits, texel) };
        Ok(code.map_or(Item::Leaf(texel), |code| self.items.aggregate(&[code, texel])))
    }

    /// The image and the sampler of `id`. Where it has only one, they are the same.
    fn handles(&mut self, id: u32) -> Result<(Pointer, Pointer)> {
        let (image, sampler) = match self.item(id)? {
            Item::Pointer(both) => (both, both),
            Item::SampledImage { image, sampler } => (image, sampler),
            _ => return Err(is_not(id, "an image or a sampler")),
        };
        let handles = [image, sampler].map(|index| self.items.pointers[index as usize]);
        let is_handle =
            |pointer: &Pointer| matches!(pointer.root, Root::Resource(_)) && self.types[pointer.ty].kind != Kind::Array;
        if handles.iter().all(is_handle) { Ok(handles.into()) } else { Err(is_not(id, "an image or a sampler")) }
    }

    fn request(&mut self, pointer: &Pointer) -> Result<Request> {
        let image = self.types[pointer.ty].image().ok_or_else(|| Error::invalid("its operand is not an image"))?;
        let dimension = match image.dimension {
            Dim::Dim1D => Dimension::D1,
            Dim::Dim2D | Dim::DimSubpassData => Dimension::D2,
            Dim::Dim3D => Dimension::D3,
            Dim::DimCube => Dimension::Cube,
            Dim::DimBuffer => Dimension::Buffer,
            other => return Err(Error::unsupported(format!("images of the kind {other:?}"))),
        };
        let coherent = pointer.qualifiers.intersects(Qualifiers::COHERENT | Qualifiers::VOLATILE);
        let unwritten = pointer.qualifiers.is_unwritten() || !(self.module.writes_images || self.module.writes_buffers);
        let read_only = !image.storage || unwritten && !coherent;
        let multisampled = image.multisampled;
        // An attachment is read in the layer that is being drawn.
        let arrayed = image.arrayed || image.dimension == Dim::DimSubpassData;
        let access = ImageAccess { dimension, arrayed, multisampled, read_only, coherent, ..ImageAccess::default() };
        let mut request = Request { access, image, is_sparse: false, operands: [Value::NONE; _] };
        request.set(ImageOperand::Image, self.descriptor(pointer, false));
        Ok(request)
    }

    /// An operand, in lanes of 32 bits.
    fn as_words(&mut self, id: u32) -> Result<Value> {
        let value = self.leaf(id)?;
        if self.e.ty(value).bits == 32 {
            return Ok(value);
        }
        let widen = [Op::U2u, Op::U2u, Op::I2i, Op::F2f][self.types[self.type_of(id)?].number as usize];
        Ok(self.e.convert(widen, 32, value))
    }

    /// Reads the optional operands. Gives the four offsets of a gather, if it has them.
    fn image_operands(&mut self, request: &mut Request, w: &[u32]) -> Result<Option<Values>> {
        let mask = ImageOperands::from_bits_retain(w.first().copied().unwrap_or(0));
        let mut ids = w.iter().skip(1).copied();
        let mut offsets = None;
        let mut next = || ids.next().ok_or_else(|| Error::invalid("it has too few operands"));
        for bit in mask.iter() {
            let (operands, lanes): (&[ImageOperand], _) = match bit {
                ImageOperands::BIAS => (&[ImageOperand::Bias], 1),
                ImageOperands::LOD => (&[ImageOperand::Lod], 1),
                ImageOperands::GRAD => (&[ImageOperand::GradientX, ImageOperand::GradientY], request.axes()),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => (&[ImageOperand::Offset], request.axes()),
                ImageOperands::SAMPLE => (&[ImageOperand::SampleIndex], 1),
                ImageOperands::MIN_LOD => (&[ImageOperand::MinLod], 1),
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS => {
                    offsets = Some(self.leaves(next()?)?);
                    continue;
                }
                ImageOperands::MAKE_TEXEL_AVAILABLE
                | ImageOperands::MAKE_TEXEL_VISIBLE
                | ImageOperands::VOLATILE_TEXEL => {
                    request.access.coherent = true;
                    request.access.read_only = false;
                    continue;
                }
                _ => continue,
            };
            for &operand in operands {
                let value = self.as_words(next()?)?;
                request.set(operand, self.e.first_lanes(value, lanes));
            }
        }
        Ok(offsets)
    }

    fn query(&mut self, op: Spv, mut request: Request, w: &[u32]) -> Result<Value> {
        let access = &mut request.access;
        access.read_only = true;
        access.coherent = false;
        let lanes;
        (access.op, lanes) = match op {
            Spv::ImageQueryLevels => (ImageOp::Levels, 1),
            Spv::ImageQuerySamples => (ImageOp::Samples, 1),
            _ => (ImageOp::Size, access.size_lanes()),
        };
        if op == Spv::ImageQuerySizeLod {
            let level = self.as_words(w[1])?;
            request.set(ImageOperand::Lod, self.e.expect(level, Type::B32));
        }
        Ok(request.emit(&mut self.e, lanes))
    }

    /// Sets integer coordinates. A cube's third is its face and layer together.
    fn set_texel(&mut self, request: &mut Request, given: Value) {
        let is_attachment = request.image.dimension == Dim::DimSubpassData;
        let layers = request.access.arrayed && request.access.dimension != Dimension::Cube && !is_attachment;
        let coordinates = self.e.first_lanes(given, request.axes() + u8::from(layers));
        let mut lanes = self.e.lanes(coordinates);
        let mut offsets = request.get(ImageOperand::Offset).map_or_else(Values::new, |offset| self.e.lanes(offset));
        if is_attachment {
            let layer = Slot { location: Slot::LAYER, component: 0 };
            lanes.push(self.e.emit(Op::Input, Type::B32, &[], layer.pack()));
            let position = [0, 1].map(|axis| self.system_value(Builtin::FragCoord, axis));
            offsets = position.into_iter().map(|coordinate| self.e.convert(Op::F2i, 32, coordinate)).collect();
        }
        for (lane, offset) in lanes.iter_mut().zip(offsets) {
            *lane = self.e.iadd(*lane, offset);
        }
        request.set(ImageOperand::Offset, Value::NONE);
        request.set(ImageOperand::Coordinates, self.e.vector(&lanes));
    }

    fn texel_access(&mut self, op: Spv, mut request: Request, w: &[u32]) -> Result<Value> {
        let writes = op == Spv::ImageWrite;
        self.image_operands(&mut request, &w[2 + usize::from(writes)..])?;
        let coordinates = self.as_words(w[1])?;
        self.set_texel(&mut request, coordinates);
        request.access.op = if writes { ImageOp::Store } else { ImageOp::Fetch };
        if writes {
            let texel = self.leaf(w[2])?;
            if self.e.ty(texel).bits == 64 {
                return Err(Error::unsupported("64-bit images"));
            }
            let texel = self.as_words(w[2])?;
            // The image drops the channels that its format lacks, and a texel must have all the others.
            let given = u32::from(self.e.ty(texel).lanes.min(request.image.channels));
            let texel = self.e.vector_of(4, |e, lane| if lane < given { e.extract(texel, lane) } else { e.u32(0) });
            request.set(ImageOperand::Data, texel);
            request.access.channel = 4 - given as u8;
            request.access.read_only = false;
        }
        Ok(request.emit(&mut self.e, if writes { 0 } else { 4 }))
    }

    pub fn texel_atomic(&mut self, texel: &Pointer, atomic: AtomicOp, data: &[Value]) -> Result<Value> {
        let mut request = self.request(texel)?;
        request.access =
            ImageAccess { op: ImageOp::Atomic, atomic, read_only: false, coherent: false, ..request.access };
        self.set_texel(&mut request, texel.dynamic);
        if request.access.multisampled {
            request.set(ImageOperand::SampleIndex, self.e.expect(texel.lane, Type::B32));
        }
        for (operand, &value) in [ImageOperand::Data, ImageOperand::Expected].into_iter().zip(data) {
            request.set(operand, value);
        }
        Ok(request.emit(&mut self.e, 1))
    }

    fn sample(&mut self, op: Spv, mut request: Request, w: &[u32]) -> Result<Value> {
        let is_projective = (Spv::ImageSampleProjImplicitLod..=Spv::ImageSampleProjDrefExplicitLod).contains(&op);
        let compares =
            matches!(op, Spv::ImageSampleDrefImplicitLod | Spv::ImageSampleDrefExplicitLod | Spv::ImageDrefGather)
                || matches!(op, Spv::ImageSampleProjDrefImplicitLod | Spv::ImageSampleProjDrefExplicitLod);
        request.access.op = match op {
            Spv::ImageGather | Spv::ImageDrefGather => ImageOp::Gather,
            Spv::ImageQueryLod => ImageOp::QueryLod,
            _ => ImageOp::Sample,
        };
        request.access.arrayed &= op != Spv::ImageQueryLod;
        request.access.integer = op == Spv::ImageGather && request.image.integer;
        if compares {
            let reference = self.as_words(w[2])?;
            request.set(ImageOperand::Compare, self.e.expect(reference, Type::B32));
        } else if op == Spv::ImageGather {
            request.access.channel = self.literal(w[2])? as u8 & 3;
        }
        let offsets = self.image_operands(&mut request, &w[2 + usize::from(compares || op == Spv::ImageGather)..])?;
        let has_level = request.get(ImageOperand::Lod).or(request.get(ImageOperand::GradientX)).is_some();
        let needs_derivatives = !has_level && request.access.op != ImageOp::Gather;
        require(!needs_derivatives || self.modes.has_derivatives, "the stage has no derivatives")?;
        let given = self.as_words(w[1])?;
        self.e.set_sampled_coordinates(&mut request, given, is_projective);
        let Some(offsets) = offsets else {
            let lanes = match request.access.op {
                ImageOp::QueryLod => 2,
                ImageOp::Sample if compares => 1,
                _ => 4,
            };
            return Ok(request.emit(&mut self.e, lanes));
        };
        require(offsets.len() == 4, "a gather has four offsets")?;
        // The texel at each offset is the last of the four that a gather reads from there.
        let e = &mut self.e;
        let gathers = [0, 1, 2, 3].map(|lane| {
            let offset = e.convert(Op::I2i, 32, offsets[lane]);
            request.set(ImageOperand::Offset, e.first_lanes(offset, 2));
            request.emit(e, 4)
        });
        let mut lanes = Values::from_slice(&gathers.map(|texels| e.extract(texels, 3)));
        if request.is_sparse {
            let codes = gathers.map(|texels| e.extract(texels, 4));
            lanes.extend(codes.into_iter().reduce(|all, code| e.ior(all, code)));
        }
        Ok(e.vector(&lanes))
    }
}

impl Emitter<'_> {
    fn first_lanes(&mut self, vector: Value, count: u8) -> Value {
        if self.ty(vector).lanes == count { vector } else { self.vector_of(count, |e, lane| e.extract(vector, lane)) }
    }

    fn set_sampled_coordinates(&mut self, request: &mut Request, given: Value, is_projective: bool) {
        let axes = u32::from(request.axes());
        let mut lanes: Values = (0..axes).map(|lane| self.extract(given, lane)).collect();
        if is_projective {
            let divisor = self.extract(given, axes);
            lanes.iter_mut().for_each(|lane| *lane = self.divide(*lane, divisor));
            if let Some(reference) = request.get(ImageOperand::Compare) {
                request.set(ImageOperand::Compare, self.divide(reference, divisor));
            }
        }
        let layer = request.access.arrayed.then(|| {
            let layer = self.extract(given, axes);
            self.op(Op::FroundEven, &[layer])
        });
        if request.access.dimension == Dimension::Cube {
            self.project_on_face(request, &mut lanes, layer);
        } else {
            lanes.extend(layer);
        }
        request.set(ImageOperand::Coordinates, self.vector(&lanes));
    }

    /// Turns a direction into s, t and the face, and its gradients into those of s and t.
    fn project_on_face(&mut self, request: &mut Request, lanes: &mut Values, layer: Option<Value>) {
        let [s, t, face, major] = [Op::CubeS, Op::CubeT, Op::CubeFace, Op::CubeMajor].map(|op| self.op(op, lanes));
        let magnitude = self.fabs(major);
        let on_face = [s, t].map(|coordinate| self.divide(coordinate, magnitude));
        for operand in [ImageOperand::GradientX, ImageOperand::GradientY] {
            let Some(gradient) = request.get(operand) else { continue };
            let (slopes, growth) = self.gradient_on_face(gradient, face, major);
            // The quotient rule, where the divisor is twice the major axis.
            let twice = self.fadd(growth, growth);
            let slopes = [0, 1].map(|axis| {
                let drift = self.fmul(on_face[axis], twice);
                let slope = self.fsub(slopes[axis], drift);
                self.divide(slope, magnitude)
            });
            request.set(operand, self.vector(&slopes));
        }
        let face = layer.map_or(face, |layer| {
            // A negative layer would land on a wrong face before the sampler could clamp it.
            let layer = self.op_number(Op::Fmax, layer, 0.0);
            let first = self.op_number(Op::Fmul, layer, 8.0);
            self.fadd(first, face)
        });
        *lanes = on_face.into_iter().map(|coordinate| self.op_number(Op::Fadd, coordinate, 1.5)).collect();
        lanes.push(face);
    }

    /// What a step in direction adds to `cube_s` and `cube_t`, and to the magnitude of the major axis.
    fn gradient_on_face(&mut self, gradient: Value, face: Value, major: Value) -> ([Value; 2], Value) {
        let [x, y, z] = [0, 1, 2].map(|lane| self.extract(gradient, lane));
        let is_x = self.op_number(Op::Flt, face, 2.0);
        let is_z = self.op_number(Op::Fge, face, 4.0);
        let is_negative = self.op_number(Op::Flt, major, 0.0);
        let [signed_x, signed_y, signed_z] = [x, y, z].map(|slope| {
            let flipped = self.fneg(slope);
            self.select(is_negative, flipped, slope)
        });
        let back = self.fneg(signed_z);
        let down = self.fneg(y);
        let [s, t, growth] =
            [[back, x, signed_x], [down, signed_z, down], [signed_x, signed_y, signed_z]].map(|[on_x, on_y, on_z]| {
                let others = self.select(is_z, on_z, on_y);
                self.select(is_x, on_x, others)
            });
        ([s, t], growth)
    }
}
