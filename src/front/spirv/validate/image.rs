//! The types and the image operands of instructions on images.

use rspirv::grammar::OperandKind;
use spirv::{Capability, Dim, ImageOperands, Op as Spv, StorageClass};

use super::Checker;
use super::types::Class;
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::Row;

struct Image {
    texel: u32,
    dimension: Option<Dim>,
    is_arrayed: bool,
    is_multisampled: bool,
    /// 1 for sampling, 2 for storage, or 0 for either.
    usage: u32,
}

impl Image {
    /// The coordinates within one layer.
    fn axes(&self) -> u32 {
        match self.dimension {
            Some(Dim::Dim1D | Dim::DimBuffer) => 1,
            Some(Dim::Dim3D | Dim::DimCube) => 3,
            _ => 2,
        }
    }
}

/// What an instruction does with texels.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    SampleImplicitly,
    SampleExplicitly,
    Gather,
    Fetch,
    Read,
    Write,
}

fn action(op: Spv) -> Option<Action> {
    Some(match op {
        Spv::ImageSampleImplicitLod | Spv::ImageSampleDrefImplicitLod => Action::SampleImplicitly,
        Spv::ImageSampleProjImplicitLod | Spv::ImageSampleProjDrefImplicitLod => Action::SampleImplicitly,
        Spv::ImageSampleExplicitLod | Spv::ImageSampleDrefExplicitLod => Action::SampleExplicitly,
        Spv::ImageSampleProjExplicitLod | Spv::ImageSampleProjDrefExplicitLod => Action::SampleExplicitly,
        Spv::ImageGather | Spv::ImageDrefGather => Action::Gather,
        Spv::ImageFetch => Action::Fetch,
        Spv::ImageRead => Action::Read,
        Spv::ImageWrite => Action::Write,
        _ => return None,
    })
}

impl Checker<'_> {
    fn image(&self, ty: u32) -> Result<Image> {
        let w = self.as_type(ty, Spv::TypeImage).ok_or_else(|| Error::invalid("it is given no image"))?;
        let dimension = Dim::from_u32(w[1]);
        Ok(Image { texel: w[0], dimension, is_arrayed: w[3] != 0, is_multisampled: w[4] != 0, usage: w[5] })
    }

    /// The image type in the type of a sampled image.
    fn image_in(&self, ty: u32) -> Result<u32> {
        let found = self.as_type(ty, Spv::TypeSampledImage).map(|w| w[0]);
        found.ok_or_else(|| Error::invalid("it needs a sampled image"))
    }

    pub fn check_image(&self, row: &Row, w: &[u32]) -> Result<()> {
        if let Some(action) = action(row.op) {
            return self.check_texel_access(action, row, w);
        }
        match row.op {
            Spv::SampledImage => {
                let given = self.image(self.type_of(w[3]))?;
                let wanted = self.image(self.image_in(w[1])?)?;
                let fits = given.texel == wanted.texel && given.dimension == wanted.dimension && given.usage != 2;
                require(fits, "its image does not fit its type")?;
                require(self.op(self.type_of(w[4])) == Spv::TypeSampler, "it is given no sampler")
            }
            Spv::Image => require(self.image_in(self.type_of(w[3]))? == w[1], "its image is of another type"),
            Spv::ImageTexelPointer => {
                let image = self.image(self.pointee_of(w[3])?)?;
                let is_texel = |(class, pointee)| {
                    let is_vector = self.op(pointee) == Spv::TypeVector;
                    class == StorageClass::Image as u32 && (pointee == image.texel || is_vector)
                };
                require(self.pointer(w[1]).is_some_and(is_texel), "it does not point to a texel of its image")?;
                require(self.numbers_of(w[4]).is_some_and(|it| it.class == Class::Integer), "its place is no integer")
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod => {
                let image = self.image(self.type_of(w[3]))?;
                let axes = if image.dimension == Some(Dim::DimCube) { 2 } else { image.axes() };
                let fits =
                    self.numbers(w[1]).is_some_and(|it| it.is(Class::Integer, axes + u32::from(image.is_arrayed)));
                require(fits, "its result does not fit its image")?;
                let has_no_levels =
                    image.is_multisampled || matches!(image.dimension, Some(Dim::DimBuffer | Dim::DimRect));
                match w.get(4) {
                    Some(&level) => {
                        require(!has_no_levels && self.is_scalar(level, Class::Integer), "it has no such level")
                    }
                    None => require(has_no_levels || image.usage != 1, "its image needs a level"),
                }
            }
            _ => Ok(()),
        }
    }

    fn check_texel_access(&self, action: Action, row: &Row, w: &[u32]) -> Result<()> {
        let operands = &w[row.first_operand()..];
        let samples = matches!(action, Action::SampleImplicitly | Action::SampleExplicitly | Action::Gather);
        let ty = self.type_of(operands[0]);
        let image = self.image(if samples { self.image_in(ty)? } else { ty })?;
        match action {
            Action::Read | Action::Write => require(image.usage != 1, "its image is not for storage")?,
            Action::Fetch => require(image.usage != 2, "its image is for storage")?,
            _ => require(!image.is_multisampled, "a multisampled image cannot be sampled")?,
        }

        let texel = if action == Action::Write { self.type_of(operands[2]) } else { w[1] };
        let texel = self.numbers(texel).ok_or_else(|| Error::invalid("its texel is not made of numbers"))?;
        let is_open = self.op(image.texel) == Spv::TypeVoid;
        require(is_open || texel.lane == image.texel, "its texel is not of its image's type")?;
        let compares = row.name.contains("Dref");
        let lanes = if compares && action != Action::Gather { 1 } else { 4 };
        let is_any_size = action == Action::Write || action == Action::Read && !self.is_for_vulkan || is_open;
        require(is_any_size || texel.lanes == lanes, "its texel has the wrong number of lanes")?;
        require(!compares || self.is_scalar(operands[2], Class::Float), "its reference is not a float")?;

        let class = if samples { Class::Float } else { Class::Integer };
        let is_face = !samples && image.dimension == Some(Dim::DimCube);
        let axes = image.axes() + u32::from(image.is_arrayed && !is_face) + u32::from(row.name.contains("Proj"));
        let takes_either = row.op == Spv::ImageSampleExplicitLod || is_open;
        let fits =
            self.numbers_of(operands[1]).is_some_and(|it| (it.class == class || takes_either) && it.lanes >= axes);
        require(fits, "its coordinates do not fit its image")?;

        let fixed = row.operands.iter().take_while(|operand| operand.kind != OperandKind::ImageOperands).count();
        let (&mask, parameters) = operands[fixed..].split_first().unwrap_or((&0, &[]));
        let mask = ImageOperands::from_bits_truncate(mask);
        let takes_bias = action == Action::SampleImplicitly
            || row.op == Spv::ImageGather && self.has(Capability::ImageGatherBiasLodAMD);
        require(takes_bias || !mask.contains(ImageOperands::BIAS), "it cannot take a bias")?;
        self.check_image_operands(action, &image, mask, parameters)
    }

    fn check_image_operands(&self, action: Action, image: &Image, mask: ImageOperands, ids: &[u32]) -> Result<()> {
        let has_level = mask.intersects(ImageOperands::LOD | ImageOperands::GRAD);
        match action {
            Action::SampleExplicitly => require(has_level, "it has neither a level nor gradients")?,
            Action::SampleImplicitly => require(!has_level, "it cannot take a level or gradients")?,
            _ => {}
        }
        let needs_sample = image.is_multisampled && image.dimension != Some(Dim::DimTileImageDataEXT);
        require(!needs_sample || mask.contains(ImageOperands::SAMPLE), "it lacks the sample of its image")?;
        let mut ids = ids.iter().copied();
        for operand in mask.iter().take_while(|operand| operand.bits() <= ImageOperands::MIN_LOD.bits()) {
            let mut next_is = |class, lanes| {
                let id = ids.next().unwrap_or(0);
                let is_constant = self.op(id).is_constant();
                let must_be_constant = operand.intersects(ImageOperands::CONST_OFFSET | ImageOperands::CONST_OFFSETS);
                let ty = self.element(self.type_of(id)).unwrap_or(self.type_of(id));
                self.numbers(ty).is_some_and(|it| it.is(class, lanes)) && (is_constant || !must_be_constant)
            };
            let fits = match operand {
                ImageOperands::LOD if matches!(action, Action::Fetch | Action::Read | Action::Write) => {
                    next_is(Class::Integer, 1)
                }
                ImageOperands::GRAD => next_is(Class::Float, image.axes()) && next_is(Class::Float, image.axes()),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    next_is(Class::Integer, image.axes()) && image.dimension != Some(Dim::DimCube)
                }
                ImageOperands::CONST_OFFSETS => next_is(Class::Integer, 2) && action == Action::Gather,
                ImageOperands::SAMPLE => next_is(Class::Integer, 1) && image.is_multisampled,
                _ => next_is(Class::Float, 1),
            };
            if !fits {
                let name = operand.iter_names().map(|(name, _)| name).next().unwrap_or_default();
                return Err(Error::invalid(format!("its operand {name} does not fit it, or must be a constant")));
            }
        }
        Ok(())
    }
}
