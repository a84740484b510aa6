//! Image instructions: takes their addresses apart for the image model.

use smallvec::SmallVec;

use super::descriptor::Form;
use super::float::HALF;
use super::memory::combine;
use super::{Execution, FaultKind, Outcome, descriptor, lanes_of, ones, signed, whole_quads};
use crate::back::amd::isa::{Dim, Extra, Flags, Generation, Image, Opcode, Reg, Traits};
use crate::check::image::{Level, Place, Sample, is_resident};
use crate::check::rays::intersect;
use crate::ir::Dimension;

/// One lane's address, part by part. The parts that the opcode lacks are zero.
#[derive(Default)]
struct Address {
    offset: u32,
    bias: u32,
    compare: u32,
    gradients: [[u32; 3]; 2],
    coordinates: [u32; 4],
    /// The level, or the least level.
    level: u32,
}

/// How to read an instruction's address.
struct Layout {
    registers: SmallVec<[Reg; 13]>,
    dim: Dim,
    /// The second coordinate is a filler, as on gfx900 for an image of one dimension.
    padded: bool,
}

impl Execution<'_> {
    fn intersect(&mut self, fields: Image) -> Outcome {
        // The nodes start at 0 and have no end. Boxes sort their children, and triangles give their weights.
        const NEEDED: [u32; 4] = [0, 1 << 31, u32::MAX, 0x8100_03ff];
        // From gfx1100 on these choose another order of the children.
        const ORDER: u32 = 3 << 21;
        let mut dwords: [u32; 4] = self.descriptor(1)?;
        dwords[1] &= !ORDER;
        if dwords != NEEDED {
            return FaultKind::Illegal.because(format!("{dwords:08x?} does not describe all nodes"));
        }
        let start = u32::from(self.source_reg(0).0 - 256);
        let registers: [Reg; 12] = std::array::from_fn(|at| Reg::vgpr(fields.vgpr(start, at) as u16));
        self.require_defined(
            registers.iter().fold(0, |lanes, &reg| lanes | self.wave.vector(reg).undefined),
            "the ray",
        )?;
        for lane in lanes_of(self.exec) {
            let operands = registers.map(|reg| self.wave.vector(reg).lanes[lane]);
            let answer =
                intersect(&self.memory.global, operands).or_else(|reason| FaultKind::Illegal.because(reason))?;
            for (dword, value) in (0..).zip(answer.unwrap_or_default()) {
                self.wave.vector_mut(self.result_reg().plus(dword)).set(lane, value, answer.is_none());
            }
        }
        Ok(())
    }

    pub(super) fn image(&mut self) -> Outcome {
        let opcode = self.opcode();
        let generation = self.machine.generation;
        let first = self.instruction.address_index();
        let Extra::Image(fields) = self.instruction.extra else { return self.unsupported() };
        if self.exec == 0 {
            return Ok(());
        }
        let narrow = self.instruction.flags.contains(Flags::D16);
        if narrow && generation < Generation::Gfx900 {
            return self.unsupported();
        }
        if opcode.is(Traits::RAY) {
            return self.intersect(fields);
        }
        let dwords = self.descriptor(first + 1)?;
        if dwords == [0; 8] {
            // A null descriptor reads zeros.
            if let Some(reg) = self.instruction.results[0] {
                for dword in 0..self.instruction.result_dwords(0, self.machine) {
                    lanes_of(self.exec).for_each(|lane| self.wave.write_lane(reg.plus(dword.into()), 1, lane, 0));
                }
            }
            return Ok(());
        }
        let Some((index, form)) = descriptor::find_image(generation, dwords, &self.memory.images) else {
            return FaultKind::Illegal.because(format!("{dwords:08x?} describes no image"));
        };
        self.require_coherence(self.coherent.images.contains(&index))?;
        let layout = self.layout(fields, index, form)?;
        let undefined = layout.registers.iter().fold(0, |lanes, &reg| lanes | self.wave.vector(reg).undefined);
        if first == 0 && opcode.sources().len() == 3 {
            return self.sample(index, form, &layout, fields.dmask, undefined);
        }
        self.require_defined(undefined, "the address")?;
        if opcode.writes_memory() {
            self.require_data(0)?;
        }
        for lane in lanes_of(self.exec) {
            let Address { coordinates: [x, y, z, w], level, .. } = self.address(&layout, lane, false);
            if opcode == Opcode::image_get_resinfo {
                self.write_texel(lane, self.size(index, level, &layout), fields.dmask, false, true, false);
                continue;
            }
            let image = &self.memory.images[index];
            let stored = |sample| descriptor::stored_sample([x, y, z], sample, image);
            if form == Form::Mask {
                let mask = (0..image.samples).map(|sample| stored(sample) << (4 * sample)).sum();
                self.write_texel(lane, [mask; 4], fields.dmask, narrow, true, false);
                continue;
            }
            let sample = |given| if form == Form::Compressed { stored(given) } else { given };
            let place = match layout.dim {
                Dim::D2Msaa => ([x, y, 0], sample(z)),
                Dim::D2MsaaArray => ([x, y, z], sample(w)),
                _ => ([x, y, z], level),
            };
            self.texel(index, place, lane, fields.dmask, narrow);
        }
        Ok(())
    }

    fn layout(&self, fields: Image, index: usize, form: Form) -> Outcome<Layout> {
        let generation = self.machine.generation;
        let image = &self.memory.images[index];
        let dim = match descriptor::dim(generation, image) {
            Dim::D2Msaa if form == Form::Mask => Dim::D2,
            Dim::D2MsaaArray if form == Form::Mask => Dim::D2Array,
            dim => dim,
        };
        let matches = match (fields.dim, dim) {
            _ if self.opcode() == Opcode::image_get_resinfo => true,
            _ if generation < Generation::Gfx1010 => fields.dim.is_layered() == dim.is_layered(),
            // Without a sampler, a cube is an array of faces.
            (Dim::D2Array, Dim::Cube) => self.opcode().sources().len() < 3 || self.opcode().writes_memory(),
            (given, actual) => given == actual,
        };
        if !matches {
            return FaultKind::Illegal.because(format!("the image is {dim:?}"));
        }
        // Before gfx1010, only now is the length of the address known.
        let complete = self.instruction.with_extra(Extra::Image(Image { dim, ..fields }));
        let first = self.source_reg(complete.address_index());
        let registers =
            (0..complete.source_dwords(complete.address_index(), self.machine)).map(|at| match fields.scattered {
                Some(rest) if at > 0 => Reg::vgpr(rest[usize::from(at) - 1].into()),
                _ => first.plus(at.into()),
            });
        let layout = Layout { registers: registers.collect(), dim, padded: usize::from(dim.axes()) > image.axes() };
        for &reg in &layout.registers {
            if reg >= Reg::vgpr(self.program.resources.vgprs) {
                return FaultKind::Illegal.because("the address is beyond the declared VGPRs");
            }
            self.wave.waits.check_read(self.program, reg, self.exec, self.wave.next - 1)?;
        }
        Ok(layout)
    }

    fn address(&self, layout: &Layout, lane: usize, floats: bool) -> Address {
        let opcode = self.opcode();
        let packed = self.instruction.flags.contains(Flags::A16);
        let mut dwords = layout.registers.iter().map(|&reg| self.wave.vector(reg).lanes[lane]);
        let mut next = |present: bool| if present { dwords.next().unwrap_or(0) } else { 0 };
        let widen = |half: u32| match (packed, floats) {
            (false, _) => half,
            (true, true) => (HALF.read(half.into()) as f32).to_bits(),
            (true, false) => half & 0xffff,
        };
        let mut address = Address {
            offset: next(opcode.is(Traits::OFFSET)),
            bias: widen(next(opcode.is(Traits::BIAS))),
            compare: next(opcode.is(Traits::COMPARE)),
            ..Address::default()
        };
        for gradient in &mut address.gradients {
            gradient[..layout.dim.axes().into()].fill_with(|| next(opcode.is(Traits::DERIVATIVES)));
        }
        let count = if opcode == Opcode::image_get_resinfo { 0 } else { layout.dim.coordinates().into() };
        let level = opcode.is(Traits::LOD | Traits::LOD_CLAMP).then_some(&mut address.level);
        let mut dword = 0;
        for (at, part) in address.coordinates[..count].iter_mut().chain(level).enumerate() {
            dword = if packed && at % 2 == 1 { dword >> 16 } else { next(true) };
            *part = widen(dword);
        }
        if layout.padded {
            address.coordinates.copy_within(2.., 1);
        }
        address
    }

    /// An undefined coordinate, in the lane or in those that give its derivatives, makes the result undefined.
    fn sample(&mut self, index: usize, form: Form, layout: &Layout, dmask: u8, mut undefined: u64) -> Outcome {
        let opcode = self.opcode();
        let dwords: [u32; 4] = self.descriptor(2)?;
        let gathers = opcode.is(Traits::GATHER);
        if gathers && dwords == descriptor::sampler(dwords[1]) {
            return FaultKind::Illegal.because("a gather's sampler truncates coordinates, and so picks other texels");
        } else if dwords
            != if gathers { descriptor::sampler_for_gather(dwords[1]) } else { descriptor::sampler(dwords[1]) }
        {
            return FaultKind::Illegal.because(format!("{dwords:08x?} describes no sampler"));
        }
        // All addresses are read first, since the result may take their registers.
        let quads = whole_quads(self.exec);
        let addresses: Vec<Address> =
            (0..64 - quads.leading_zeros() as usize).map(|lane| self.address(layout, lane, true)).collect();
        let coordinates = |lane: usize| std::array::from_fn(|axis| f32::from_bits(addresses[lane].coordinates[axis]));
        let implicit = !opcode.is(Traits::LOD | Traits::LOD_ZERO | Traits::DERIVATIVES);
        if implicit && !self.instruction.flags.contains(Flags::A16) {
            let before =
                (opcode.traits() & (Traits::OFFSET | Traits::BIAS | Traits::COMPARE)).bits().count_ones() as usize;
            for &reg in &layout.registers[before..before + self.memory.images[index].axes()] {
                undefined |= whole_quads(self.wave.vector(reg).undefined & 0x7777_7777_7777_7777);
            }
        }
        for lane in lanes_of(self.exec) {
            let address = &addresses[lane];
            let image = &self.memory.images[index];
            let level = f32::from_bits(address.level);
            let sample = Sample {
                sampler: dwords[1],
                coordinates: coordinates(lane),
                level: match () {
                    _ if implicit => {
                        Level::implicit([0, 1, 2].map(|at| coordinates(lane & !3 | at)), f32::from_bits(address.bias))
                    }
                    _ if opcode.is(Traits::DERIVATIVES) => {
                        Level::Gradients(address.gradients.map(|parts| parts.map(f32::from_bits)), 0.0)
                    }
                    _ => Level::Explicit(level),
                },
                min_level: opcode.is(Traits::LOD_CLAMP).then_some(level),
                offset: [0, 8, 16].map(|at| (address.offset >> at) as i32),
                compare: opcode.is(Traits::COMPARE).then_some(f32::from_bits(address.compare)),
            };
            let (texel, channels) = if opcode == Opcode::image_get_lod {
                let [clamped, unclamped] = image.query_level(sample.level);
                ([clamped, unclamped, 0, 0], dmask)
            } else if gathers && form == Form::Scaled {
                let texels = image.gather(&sample, dmask.trailing_zeros() as usize);
                (texels.map(|texel| (texel as f32).to_bits()), 15)
            } else if gathers && image.integer && self.machine.generation < Generation::Gfx900 {
                // It takes the nearest texel for the first, as if there were no filter.
                (image.gather_from_corner(&sample, dmask.trailing_zeros() as usize), 15)
            } else if gathers {
                (image.gather(&sample, dmask.trailing_zeros() as usize), 15)
            } else {
                (image.sample(&sample), dmask)
            };
            let narrow = self.instruction.flags.contains(Flags::D16);
            let integer = image.integer;
            self.write_texel(lane, texel, channels, narrow, integer, undefined >> lane & 1 != 0);
        }
        Ok(())
    }

    /// The hardware counts the faces of a cube array, not its cubes.
    fn size(&self, index: usize, level: u32, layout: &Layout) -> [u32; 4] {
        let image = &self.memory.images[index];
        let [x, y, z] = image.size(level).map(|size| size.max(1));
        match image.dimension {
            Dimension::Cube => [x, y, 6 * z, image.levels],
            _ if layout.padded => [x, 1, y, image.levels],
            _ => [x, y, z, image.levels],
        }
    }

    /// One lane's fetch, store or atomic.
    pub(super) fn texel(&mut self, index: usize, place: Place, lane: usize, channels: u8, narrow: bool) {
        let integer = self.memory.images[index].integer;
        if let Some(atomic) = self.opcode().atomic() {
            let (dwords, data, comparand) = self.atomic_operands(0, lane);
            let update = |old| combine(atomic, 32 * u32::from(dwords), old, data, comparand);
            let old = self.memory.images[index].atomic(place, dwords == 2, update);
            if let Some(reg) = self.instruction.results[0] {
                self.wave.write_lane(reg, dwords, lane, old);
            }
        } else if self.opcode().is(Traits::STORE) {
            let texel = self.read_texel(lane, channels, narrow, integer);
            self.memory.images[index].store(place, texel);
        } else {
            let texel = self.memory.images[index].fetch(place);
            self.write_texel(lane, texel, channels, narrow, integer, false);
        }
    }

    /// The data of a store. The channels that it leaves out are zero, or on gfx1201 copies of its first.
    pub(super) fn read_texel(&self, lane: usize, channels: u8, narrow: bool, integer: bool) -> [u32; 4] {
        let mut texel = [0; 4];
        for (at, channel) in (0..).zip(lanes_of(channels.into())) {
            let dword = self.wave.lane(self.source_reg(0).plus(at >> u16::from(narrow)), 1, lane);
            let half = dword >> (16 * (at & 1));
            texel[channel] = match (narrow, integer) {
                (false, _) => dword as u32,
                (true, true) => signed(half, 16) as u32,
                (true, false) => (HALF.read(half) as f32).to_bits(),
            };
        }
        if self.machine.generation >= Generation::Gfx1201 {
            let first = texel[channels.trailing_zeros() as usize % 4];
            lanes_of(u64::from(!channels & 15)).for_each(|channel| texel[channel] = first);
        }
        texel
    }

    /// Puts the chosen channels into neighbouring registers, or halves if `narrow`.
    pub(super) fn write_texel(
        &mut self,
        lane: usize,
        texel: [u32; 4],
        channels: u8,
        narrow: bool,
        integer: bool,
        undefined: bool,
    ) {
        if self.instruction.flags.contains(Flags::TFE) {
            let status = self.result_reg().plus(u16::from(self.instruction.result_dwords(0, self.machine)) - 1);
            let is_missing = !is_resident(texel, integer);
            self.wave.vector_mut(status).set(lane, is_missing.into(), undefined);
            // The other registers then keep what they had.
            if is_missing {
                return;
            }
        }
        for (at, channel) in (0..).zip(lanes_of(channels.into())) {
            let register = self.wave.vector_mut(self.result_reg().plus(at >> u16::from(narrow)));
            let mut value = texel[channel];
            if narrow {
                let half = if integer { u64::from(value) & ones(16) } else { HALF.write(f32::from_bits(value).into()) };
                value = register.lanes[lane] & !(0xffff << (16 * (at & 1))) | (half as u32) << (16 * (at & 1));
            }
            register.set(lane, value, undefined);
        }
    }
}
