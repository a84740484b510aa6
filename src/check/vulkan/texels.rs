//! The image formats that a launch's texels can be stored in.

use ash::vk::Format as Vk;
use half::f16;
use spirv::ImageFormat;

use crate::front::glsl::reflect::Scalar;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy)]
enum Channel {
    Word,
    Half,
    Unorm8,
}

#[derive(Clone, Copy)]
pub struct Format {
    pub vulkan: Vk,
    channel: Channel,
    channels: usize,
}

impl Format {
    pub const DEPTH: Format = Format { vulkan: Vk::D32_SFLOAT, channel: Channel::Word, channels: 1 };

    /// Four channels of 32 bits.
    pub fn full(scalar: Scalar) -> Self {
        let vulkan = match scalar {
            Scalar::Float => Vk::R32G32B32A32_SFLOAT,
            Scalar::Signed => Vk::R32G32B32A32_SINT,
            Scalar::Unsigned => Vk::R32G32B32A32_UINT,
        };
        Self { vulkan, channel: Channel::Word, channels: 4 }
    }

    /// The one that an image type declares.
    pub fn declared(format: u32, scalar: Scalar) -> Result<Self> {
        let (vulkan, channel, channels) = match ImageFormat::from_u32(format).unwrap_or(ImageFormat::Unknown) {
            ImageFormat::Unknown | ImageFormat::Rgba32f | ImageFormat::Rgba32i | ImageFormat::Rgba32ui => {
                return Ok(Self::full(scalar));
            }
            ImageFormat::Rg32f => (Vk::R32G32_SFLOAT, Channel::Word, 2),
            ImageFormat::R32f => (Vk::R32_SFLOAT, Channel::Word, 1),
            ImageFormat::R32i => (Vk::R32_SINT, Channel::Word, 1),
            ImageFormat::R32ui => (Vk::R32_UINT, Channel::Word, 1),
            ImageFormat::Rgba16f => (Vk::R16G16B16A16_SFLOAT, Channel::Half, 4),
            ImageFormat::Rg16f => (Vk::R16G16_SFLOAT, Channel::Half, 2),
            ImageFormat::R16f => (Vk::R16_SFLOAT, Channel::Half, 1),
            ImageFormat::Rgba8 => (Vk::R8G8B8A8_UNORM, Channel::Unorm8, 4),
            ImageFormat::Rg8 => (Vk::R8G8_UNORM, Channel::Unorm8, 2),
            ImageFormat::R8 => (Vk::R8_UNORM, Channel::Unorm8, 1),
            other => return Err(Error::unsupported(format!("the driver is given no image of the format {other:?}"))),
        };
        Ok(Self { vulkan, channel, channels })
    }

    pub fn encode(self, texel: [u32; 4], bytes: &mut Vec<u8>) {
        for &bits in &texel[..self.channels] {
            match self.channel {
                Channel::Word => bytes.extend_from_slice(&bits.to_le_bytes()),
                Channel::Half => bytes.extend_from_slice(&f16::from_f32(f32::from_bits(bits)).to_le_bytes()),
                Channel::Unorm8 => bytes.push((f32::from_bits(bits) * 255.0).round() as u8),
            }
        }
    }

    /// The texel with the given index.
    pub fn decode(self, bytes: &[u8], index: usize) -> [u32; 4] {
        std::array::from_fn(|channel| {
            let at = index * self.channels + channel;
            match self.channel {
                _ if channel >= self.channels => {
                    if channel == 3 {
                        1f32.to_bits()
                    } else {
                        0
                    }
                }
                Channel::Word => u32::from_le_bytes(bytes.as_chunks().0[at]),
                Channel::Half => f16::from_le_bytes(bytes.as_chunks().0[at]).to_f32().to_bits(),
                Channel::Unorm8 => (f32::from(bytes[at]) / 255.0).to_bits(),
            }
        })
    }
}
