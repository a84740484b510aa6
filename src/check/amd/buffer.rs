//! Accesses through a buffer descriptor: addressing, range checks and formats.

use super::descriptor::{Buffer, RangeCheck};
use super::float::HALF;
use super::memory::{Place, piece_size};
use super::{Execution, FaultKind, Outcome, lanes_of, ones, signed};
use crate::back::amd::isa::{BufferFormat, Extra, Flags, Generation, Numeric, Traits};

/// The parts of one lane's address.
#[derive(Clone, Copy)]
struct Address {
    index: u64,
    offset: u64,
    scalar_offset: u64,
    /// The 64-bit address of `addr64`, which is not checked.
    pointer: Option<u64>,
}

/// A channel in memory, as a register holds it.
fn unpack(stored: u64, bits: u32, numeric: Numeric) -> u32 {
    let float = |value: f64| (value as f32).to_bits();
    match numeric {
        Numeric::Unorm => float(stored as f64 / ones(bits) as f64),
        Numeric::Snorm => float((signed(stored, bits) as f64 / ones(bits - 1) as f64).max(-1.0)),
        Numeric::Uscaled => float(stored as f64),
        Numeric::Sscaled => float(signed(stored, bits) as f64),
        Numeric::Sint => signed(stored, bits) as u32,
        // Floats of 10 and 11 bits are halves without the sign and the last places.
        Numeric::Float if bits < 32 => float(HALF.read(stored << 15u32.saturating_sub(bits))),
        Numeric::Float | Numeric::Uint => stored as u32,
    }
}

fn pack(value: u32, bits: u32, numeric: Numeric) -> u64 {
    let float = f64::from(f32::from_bits(value));
    let most = ones(bits);
    let most_signed = ones(bits - 1) as i64;
    most & match numeric {
        Numeric::Unorm => (float.clamp(0.0, 1.0) * most as f64).round_ties_even() as u64,
        Numeric::Snorm => (float.clamp(-1.0, 1.0) * most_signed as f64).round_ties_even() as i64 as u64,
        Numeric::Uscaled => (float as u64).min(most),
        Numeric::Sscaled => (float as i64).clamp(!most_signed, most_signed) as u64,
        Numeric::Uint => u64::from(value).min(most),
        Numeric::Sint => i64::from(value as i32).clamp(!most_signed, most_signed) as u64,
        Numeric::Float if bits == 32 => value.into(),
        Numeric::Float if bits == 16 => HALF.write(float),
        Numeric::Float => HALF.write_toward_zero(float.max(0.0)) >> (15 - bits),
    }
}

impl Execution<'_> {
    pub(super) fn buffer(&mut self) -> Outcome {
        let opcode = self.opcode();
        let flags = self.instruction.flags;
        let first = self.instruction.address_index();
        if opcode.sources().is_empty() || self.exec == 0 {
            return Ok(());
        }
        if flags.contains(Flags::TFE) {
            return self.unsupported();
        }
        let mut buffer = Buffer::new(self.descriptor(first + 1)?, self.machine.generation);
        if self.machine.generation < Generation::Gfx1010 {
            let indexed = buffer.stride != 0 && flags.contains(Flags::IDXEN);
            let in_bytes = self.machine.generation == Generation::Gfx803 && buffer.interleave.is_none();
            buffer.check = if indexed && !in_bytes { RangeCheck::Index } else { RangeCheck::Bytes };
        }
        if let Extra::Format(format) = self.instruction.extra {
            buffer.format = format;
        }
        self.require_address(first)?;
        if opcode.writes_memory() && !buffer.private {
            self.require_data(0)?;
            if buffer.interleave.is_some() {
                self.wave.waits.mark_ring_store();
            }
        }
        let mut scalar_offset = self.scalar_source(first + 2).defined("the offset")?;
        if let Some(own) = self.wave.scratch_base.filter(|_| buffer.private) {
            scalar_offset = (buffer.base + scalar_offset).wrapping_sub(own & ones(48));
        }
        let is_bounded = !buffer.private && buffer.stride == 0 && buffer.records != ones(32);
        if self.machine.generation <= Generation::Gfx700
            && is_bounded
            && self.instruction.sources[first + 2].reg().is_some()
        {
            return FaultKind::Hazard.because("hazard: an offset in an SGPR escapes the bounds check");
        }
        let texels = buffer.texels(&self.memory.images);
        let is_image_coherent = texels.is_some_and(|image| self.coherent.images.contains(&image));
        self.require_coherence(is_image_coherent || self.coherent.buffers.contains(&buffer.base))?;
        let format =
            opcode.is(Traits::FORMATTED).then(|| BufferFormat::from_number(buffer.format, self.machine.generation));
        let generation = self.machine.generation;
        let wave_size = self.machine.wave_size;
        let size = piece_size(opcode) as u64;

        for lane in lanes_of(self.exec) {
            let own = self.instruction.sources[first]
                .reg()
                .map_or(0, |reg| self.wave.lane(reg, self.source_dwords(first), lane));
            let (index, offset) = match (flags.contains(Flags::IDXEN), flags.contains(Flags::OFFEN)) {
                (true, _) => (own & ones(32), own >> 32),
                (false, has_offset) => (0, if has_offset { own } else { 0 }),
            };
            let index = index + if buffer.adds_lane { lane as u64 } else { 0 };
            let offset = (offset + self.instruction.immediate as u64) & ones(32);
            let address =
                Address { index, offset, scalar_offset, pointer: flags.contains(Flags::ADDR64).then_some(own) };
            let place = |piece, size| locate(&buffer, address, piece, size, generation, wave_size);
            match (texels, format) {
                (Some(image), _) if offset + scalar_offset == 0 && (format.is_some() || opcode.atomic().is_some()) => {
                    let channels = if format.is_some() { ones(opcode.components() as u32) as u8 } else { 0 };
                    self.texel(image, ([index as u32, 0, 0], 0), lane, channels, opcode.is(Traits::LOW_HALF));
                }
                (Some(_), _) => {
                    return FaultKind::Illegal.because("a texel buffer is reached by index and format alone");
                }
                (None, Some(format)) => self.formatted(lane, format, buffer.swizzle, place),
                (None, None) => self.transfer(0, lane, |piece| place(piece, size)),
            }
        }
        Ok(())
    }

    /// An invalid format, as in a null descriptor, reads zeros and writes nothing.
    fn formatted(
        &mut self,
        lane: usize,
        format: Option<BufferFormat>,
        swizzle: u32,
        place: impl Fn(u64, u64) -> Place,
    ) {
        let opcode = self.opcode();
        let BufferFormat { bits, numeric } = format.unwrap_or(BufferFormat { bits: [0; 4], numeric: Numeric::Uint });
        let bits = bits.map(u32::from);
        let integer = matches!(numeric, Numeric::Uint | Numeric::Sint);
        let starts: [u32; 4] = std::array::from_fn(|channel| bits[..channel].iter().sum());
        let bytes = u64::from(bits.iter().sum::<u32>() / 8);
        let pieces = (0..bytes).step_by(4).map(|at| (at, place(at, bytes.min(4)), bytes.min(4) as usize));
        let channels = ones(opcode.components() as u32) as u8;
        let narrow = opcode.is(Traits::LOW_HALF);
        if opcode.is(Traits::STORE) {
            let texel = self.read_texel(lane, channels, narrow, integer);
            let present = (0..4).filter(|&channel| bits[channel] != 0);
            let element: u128 = present.map(|at| u128::from(pack(texel[at], bits[at], numeric)) << starts[at]).sum();
            pieces.for_each(|(at, place, size)| self.write(place, lane, size, (element >> (8 * at)) as u32, false));
            return;
        }
        let element: u128 =
            pieces.map(|(at, place, size)| u128::from(self.read(place, lane, size).unwrap_or(0)) << (8 * at)).sum();
        let one = if integer { 1 } else { 1f32.to_bits() };
        let texel = std::array::from_fn(|channel| {
            // An instruction that has its own format ignores the descriptor's selection of channels.
            let selector =
                if self.instruction.extra == Extra::None { swizzle as usize >> (3 * channel) & 7 } else { 4 + channel };
            match selector.checked_sub(4) {
                Some(from) if bits[from] != 0 => {
                    unpack((element >> starts[from]) as u64 & ones(bits[from]), bits[from], numeric)
                }
                Some(3) => one,
                None if selector == 1 => one,
                _ => 0,
            }
        });
        self.write_texel(lane, texel, channels, narrow, integer, false);
    }
}

/// Where the `size` bytes at `piece` within an access are.
fn locate(buffer: &Buffer, address: Address, piece: u64, size: u64, generation: Generation, wave_size: u8) -> Place {
    let Address { index, scalar_offset, .. } = address;
    let offset = address.offset + piece;
    if buffer.private {
        // The base and the scalar offset count the bytes of all lanes.
        return Place::Scratch(offset.wrapping_add(scalar_offset / u64::from(wave_size)));
    }
    let within = match buffer.interleave {
        Some((piece, group)) => {
            (index / group * buffer.stride + offset / piece * piece) * group + index % group * piece + offset % piece
        }
        None => index * buffer.stride + offset,
    };
    let inside = match buffer.check {
        _ if address.pointer.is_some() => true,
        RangeCheck::None => buffer.records != 0,
        RangeCheck::Index => index < buffer.records,
        RangeCheck::Bytes if buffer.interleave.is_none() => {
            // The first two generations leave the scalar offset out of the check.
            within + size + if generation > Generation::Gfx700 { scalar_offset } else { 0 } <= buffer.records
        }
        _ => index < buffer.records && offset + size <= buffer.stride,
    };
    let start = buffer.base.wrapping_add(address.pointer.unwrap_or(0));
    if inside { Place::Global(start.wrapping_add(scalar_offset + within)) } else { Place::Outside }
}
