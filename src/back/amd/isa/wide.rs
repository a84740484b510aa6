//! The vector memory instructions of gfx1201, which have three dwords. Bits are numbered through all three.

use super::encode::{Checked, Encoder, require};
use super::{Dim, Extra, Flags, Format, Image, Instruction, Machine, Operand, Reg, Traits, layout};

const BUFFER: u32 = 0b11_0001;
const FLAT: u32 = 0b11_1011;
const IMAGE: u32 = 0b11_0100;
const SAMPLE: u32 = 0b11_1001;
/// In the order of their numbers.
const SEGMENTS: [Format; 3] = [Format::Flat, Format::Scratch, Format::Global];
/// Marks the opcode of a buffer instruction that has its own format.
const TYPED: u32 = 0x80;

// Where the fields start.
const BASE: u8 = 0;
const DIM: u8 = 0;
const SHORT_DESCRIPTOR: u8 = 4;
const OPCODE: u8 = 14;
const DMASK: u8 = 22;
const SEGMENT: u8 = 24;
const TAG: u8 = 26;
const DATA: u8 = 32;
const DESCRIPTOR: u8 = 41;
const HAS_VGPR: u8 = 49;
/// A buffer's format, a sampler, or the data of a flat store.
const EXTRA: u8 = 55;
const ADDRESS: u8 = 64;
const OFFSET: u8 = 72;
/// The VGPRs of an image's address. A sample lacks the fifth.
const ADDRESSES: [u8; 5] = [64, 72, 80, 88, 56];

const CACHE_FLAGS: [(Flags, u8); 3] = [(Flags::DLC, 50), (Flags::DEVICE_SCOPE, 51), (Flags::GLC, 52)];

fn flags_of(tag: u32) -> impl Iterator<Item = (Flags, u8)> {
    let own: &[_] = match tag {
        BUFFER => &[(Flags::TFE, 22), (Flags::OFFEN, 62), (Flags::IDXEN, 63)],
        IMAGE => &[(Flags::D16, 5), (Flags::A16, 6), (Flags::TFE, 55)],
        SAMPLE => &[(Flags::TFE, 3), (Flags::D16, 5), (Flags::A16, 6), (Flags::UNORM, 13)],
        _ => &[],
    };
    own.iter().copied().chain(CACHE_FLAGS)
}

fn at(shift: u8, value: u32) -> u128 {
    u128::from(value) << shift
}

impl Encoder<'_> {
    pub(super) fn wide(&mut self, number: u32, out: &mut Vec<u32>) -> Checked {
        let instruction = self.instruction;
        let opcode = instruction.opcode;
        self.check_unusual()?;
        require(instruction.modifiers.is_empty(), "the format takes no modifiers")?;
        let (tag, fields) = match (opcode.format(), instruction.extra) {
            (Format::Mubuf, Extra::None) => (BUFFER, self.wide_buffer()? | at(EXTRA, 1)),
            (Format::Mtbuf, Extra::Format(format @ 0..128)) => {
                (BUFFER, self.wide_buffer()? | at(OPCODE, TYPED) | at(EXTRA, format.into()))
            }
            (Format::Mimg, Extra::Image(image)) => {
                (if opcode.has_sampler() { SAMPLE } else { IMAGE }, self.wide_image(image)?)
            }
            (Format::Flat | Format::Global | Format::Scratch, Extra::None) => (FLAT, self.wide_flat()?),
            _ => return Err("its extra fields don't suit the format"),
        };
        let mut word = at(TAG, tag) | at(OPCODE, number) | fields;
        let mut flags = instruction.flags;
        if opcode.atomic().is_some() {
            flags.set(Flags::GLC, instruction.results[0].is_some());
        }
        for (flag, bit) in flags_of(tag) {
            word |= at(bit, flags.contains(flag).into());
            flags.remove(flag);
        }
        require(flags.is_empty(), "the format lacks one of the flags")?;
        out.extend([0, 32, 64].map(|shift| (word >> shift) as u32));
        Ok(())
    }

    fn source_vgpr(&self, index: usize) -> Checked<u32> {
        self.vgpr(self.instruction.sources[index].reg(), self.instruction.source_dwords(index, self.machine))
    }

    fn source_sgpr(&self, index: usize) -> Checked<u32> {
        self.sgpr(self.instruction.sources[index].reg(), self.instruction.source_dwords(index, self.machine))
    }

    fn result_vgpr(&self) -> Checked<u32> {
        self.vgpr(self.instruction.results[0], self.instruction.result_dwords(0, self.machine))
    }

    /// The one field for the data and the result of a buffer or an image instruction, and its descriptor.
    fn data_and_descriptor(&self) -> Checked<u128> {
        let Instruction { opcode, results, sources, .. } = self.instruction;
        let is_tied = results[0].is_none() || results[0] == sources[0].reg();
        require(!opcode.writes_memory() || is_tied, "the result must be the data register")?;
        let data = if opcode.writes_memory() { self.source_vgpr(0)? } else { self.result_vgpr()? };
        Ok(at(DATA, data) | at(DESCRIPTOR, self.source_sgpr(self.instruction.address_index() + 1)?))
    }

    fn null(&self) -> u32 {
        layout::renumber(Reg::NULL.0, self.machine.generation).into()
    }

    fn wide_buffer(&self) -> Checked<u128> {
        let instruction = self.instruction;
        let first = instruction.address_index();
        let address = match (instruction.sources[first], instruction.source_dwords(first, self.machine)) {
            (Operand::None, 0) => 0,
            (_, 0) => return Err("an address needs offen or idxen"),
            _ => self.source_vgpr(first)?,
        };
        let scalar_offset = match instruction.sources[first + 2] {
            Operand::Constant(0) => self.null(),
            Operand::Reg(Reg::NULL) => return Err("an offset of null is written 0"),
            _ => self.source_sgpr(first + 2)?,
        };
        let offset = self.immediate(0, 0x7f_ffff)? as u32;
        Ok(self.data_and_descriptor()? | at(BASE, scalar_offset) | at(ADDRESS, address) | at(OFFSET, offset))
    }

    fn wide_flat(&self) -> Checked<u128> {
        let Instruction { opcode, results, sources, .. } = self.instruction;
        let format = opcode.format();
        let segment = SEGMENTS.iter().position(|&it| it == format).unwrap_or(0) as u32;
        let Some(last) = opcode.sources().len().checked_sub(1) else {
            return self.immediate(0, 0).map(|_| at(SEGMENT, segment) | at(BASE, self.null()));
        };
        let range = &self.machine.generation.limits().global_offset;
        let offset = self.immediate(*range.start(), *range.end())? as u32 & 0xff_ffff;
        let mut word = at(SEGMENT, segment) | at(OFFSET, offset);
        let has_sgpr = format != Format::Flat && sources[last] != Operand::None;
        require(!has_sgpr || sources[last].reg() < Some(Reg::M0), "the base must be an SGPR")?;
        word |= at(BASE, if has_sgpr { self.source_sgpr(last)? } else { self.null() });
        if format != Format::Scratch || sources[0] != Operand::None {
            word |= at(ADDRESS, self.source_vgpr(0)?) | at(HAS_VGPR, (format == Format::Scratch).into());
        }
        if opcode.writes_memory() {
            word |= at(EXTRA, self.source_vgpr(1)?);
        }
        if results[0].is_some() || !opcode.writes_memory() {
            word |= at(DATA, self.result_vgpr()?);
        }
        Ok(word)
    }

    fn wide_image(&self, image: Image) -> Checked<u128> {
        let instruction = self.instruction;
        self.check_image(image)?;
        self.immediate(0, 0)?;
        let first = instruction.address_index();
        let count = usize::from(instruction.source_dwords(first, self.machine));
        let start = self.vgpr(instruction.sources[first].reg(), 1)?;
        let named = instruction.named_addresses(self.machine.generation);
        require(image.fits(start, count, named.clone()), "too many separate addresses")?;
        require((0..count).all(|index| image.vgpr(start, index) < 256), "a VGPR is out of range")?;
        let addresses: u128 = named.zip(ADDRESSES).map(|(index, field)| at(field, image.vgpr(start, index))).sum();
        let sampler = if instruction.opcode.has_sampler() { self.source_sgpr(2)? } else { 0 };
        let shape = at(DIM, image.dim as u32)
            | at(DMASK, image.dmask.into())
            | at(SHORT_DESCRIPTOR, instruction.opcode.is(Traits::RAY).into());
        Ok(self.data_and_descriptor()? | addresses | at(EXTRA, sampler) | shape)
    }
}

/// Whether an instruction of gfx1201 that starts with this dword is one of these.
pub(super) fn is_wide(first: u32) -> bool {
    matches!(first >> TAG, BUFFER | FLAT | IMAGE | SAMPLE)
}

/// `start` gives an empty instruction for a format and a number.
pub(super) fn decode(
    dwords: [u32; 3],
    machine: Machine,
    start: impl Fn(Format, u32) -> Checked<Instruction>,
) -> Checked<Instruction> {
    let word = dwords.iter().rev().fold(0, |word, &dword| word << 32 | u128::from(dword));
    let field = |shift: u8, width: u8| (word >> shift) as u32 & ((1 << width) - 1);
    let vgpr = |shift| Reg::vgpr(field(shift, 8) as u16);
    let sgpr = |shift| Reg(layout::renumber(field(shift, 7) as u16, machine.generation));
    let tag = field(TAG, 6);
    let number = field(OPCODE, 8);
    let mut instruction = match tag {
        BUFFER if number >> 4 == TYPED >> 4 => start(Format::Mtbuf, number - TYPED),
        BUFFER => start(Format::Mubuf, number),
        FLAT => start(*SEGMENTS.get(field(SEGMENT, 2) as usize).ok_or("unknown format")?, number),
        _ => start(Format::Mimg, number),
    }?;
    let opcode = instruction.opcode;
    flags_of(tag).for_each(|(flag, bit)| instruction.flags.set(flag, field(bit, 1) != 0));
    let is_silent = opcode.atomic().is_some() && !instruction.flags.contains(Flags::GLC);
    instruction.results[0] = (!opcode.results().is_empty() && !is_silent).then(|| vgpr(DATA));
    if tag != IMAGE && tag != SAMPLE {
        instruction.immediate = dwords[2] as i32 >> 8;
    }
    let base = Some(sgpr(BASE)).filter(|&base| base != Reg::NULL).map(Operand::Reg);
    let address = Operand::Reg(vgpr(ADDRESS));
    let data = opcode.writes_memory().then(|| Operand::Reg(vgpr(if tag == FLAT { EXTRA } else { DATA })));
    let descriptor = Some(sgpr(DESCRIPTOR).into());
    let sources = match tag {
        BUFFER => {
            let has_address = instruction.flags.intersects(Flags::OFFEN | Flags::IDXEN);
            let address = if has_address { address } else { Operand::None };
            [data, Some(address), descriptor, base.or(Some(Operand::Constant(0)))]
        }
        FLAT if opcode.format() == Format::Scratch && field(HAS_VGPR, 1) == 0 => {
            [Some(Operand::None), data, base, None]
        }
        FLAT => [Some(address), data, base, None],
        _ => [data, Some(address), descriptor, Some(sgpr(EXTRA).into())],
    };
    for (source, operand) in instruction.sources[..opcode.sources().len()].iter_mut().zip(sources.into_iter().flatten())
    {
        *source = operand;
    }
    if opcode.format() == Format::Mtbuf {
        instruction.extra = Extra::Format(field(EXTRA, 7) as u8);
    } else if opcode.format() == Format::Mimg {
        require(opcode.has_sampler() == (tag == SAMPLE), "unknown opcode")?;
        let mut image = Image { dmask: field(DMASK, 4) as u8, dim: Dim::ALL[field(DIM, 3) as usize], scattered: None };
        let shaped = instruction.with_extra(Extra::Image(image));
        let named = shaped.named_addresses(machine.generation).zip(ADDRESSES.map(|shift| field(shift, 8) as u8));
        image.scatter(field(ADDRESS, 8) as u8, shaped.image_address_dwords().into(), named);
        instruction.extra = Extra::Image(image);
    }
    Ok(instruction)
}
