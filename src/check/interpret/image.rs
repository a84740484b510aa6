//! Image instructions, on the model that the emulator shares.

use super::Execution;
use super::memory::update;
use super::registers::Lane;
use crate::check::image::{Level, Place, Sample, is_resident};
use crate::check::launch::Certainty;
use crate::check::{lanes_of, whole_quads};
use crate::ir::{ImageAccess, ImageOp, ImageOperand as Operand, Op, Value};

impl Execution<'_> {
    fn image_operand(&self, value: Value, operand: Operand) -> Option<Value> {
        self.function.fields::<ImageAccess>(value).find(operand, self.function.operands(value))
    }

    /// The components of an operand in one lane, and zeros for those that it lacks.
    fn components<const N: usize>(&self, value: Value, operand: Operand, lane: usize) -> [Lane; N] {
        let operand = self.image_operand(value, operand);
        std::array::from_fn(|component| {
            let present = operand.filter(|&operand| component < self.function.ty(operand).lanes.into());
            present.map_or(Lane::default(), |operand| self.register(operand, component).get(lane))
        })
    }

    fn words<const N: usize>(&self, value: Value, operand: Operand, lane: usize) -> [u32; N] {
        self.components(value, operand, lane).map(|component| component.bits as u32)
    }

    fn floats<const N: usize>(&self, value: Value, operand: Operand, lane: usize) -> [f32; N] {
        self.words(value, operand, lane).map(f32::from_bits)
    }

    /// The lanes in which the place is not known.
    fn unknown_lanes(&self, value: Value, access: ImageAccess) -> u64 {
        let takes_floats = access.has(Operand::Sampler);
        let mut unknown = 0;
        for &name in Operand::ALL.iter().filter(|name| (Operand::Coordinates..Operand::Data).contains(name)) {
            let Some(operand) = self.image_operand(value, name) else { continue };
            for component in 0..self.function.ty(operand).lanes.into() {
                let register = self.register(operand, component);
                unknown |= if takes_floats && name != Operand::Offset { register.poison } else { register.inexact() };
            }
        }
        if access.has_implicit_lod() {
            unknown = whole_quads(unknown | !self.wave.active);
        }
        unknown
    }

    pub(super) fn image(&mut self, value: Value) {
        let (access, ty): (ImageAccess, _) = (self.function.fields(value), self.function.ty(value));
        let writes = self.function.op(value) == Op::ImageWrite;
        let lanes = self.wave.active & if writes { self.wave.live } else { !0 };
        let unknown = self.unknown_lanes(value, access);
        if unknown & lanes != 0 && !access.has(Operand::Sampler) {
            self.doubt("a texel's place depends on an undefined value");
        }
        self.wave.unreleased[1] |= writes;
        (0..ty.lanes.into()).for_each(|component| self.register_mut(value, component).poison = !0);
        for lane in lanes_of(lanes) {
            let image = self.descriptor(self.function.operand(value, 0), lane).image.filter(|&index| {
                let image = &self.outcome.memory.images[index];
                let layers_match = image.arrayed == access.arrayed || access.op == ImageOp::QueryLod;
                image.dimension == access.dimension && layers_match && (image.samples > 1) == access.multisampled
            });
            let Some(image) = image else {
                self.doubt("an image is used as one of another kind");
                continue;
            };
            let mut channels = self.image_lane(value, access, image, lane);
            if ty.lanes == ImageAccess::SPARSE_LANES {
                let texel = channels.map(|channel| channel.bits as u32);
                let is_missing = !is_resident(texel, self.outcome.memory.images[image].integer);
                let poison = channels[0].poison || unknown >> lane & 1 != 0;
                self.register_mut(value, 4).set(lane, Lane { poison, ..Lane::exact(is_missing.into()) });
                channels = channels
                    .map(|channel| if is_missing || poison { Lane { poison, ..Lane::exact(0) } } else { channel });
            }
            for (component, channel) in channels.into_iter().enumerate().take(ty.lanes.into()) {
                let poison = channel.poison || unknown >> lane & 1 != 0;
                self.register_mut(value, component).set(lane, Lane { poison, ..channel });
            }
        }
    }

    fn image_lane(&mut self, value: Value, access: ImageAccess, index: usize, lane: usize) -> [Lane; 4] {
        let sampler = self.image_operand(value, Operand::Sampler).map(|it| self.descriptor(it, lane).sampler);
        let sample = || self.sample(value, access, sampler.unwrap_or(0), lane);
        let image = &self.outcome.memory.images[index];
        let [level] = self.words(value, if access.multisampled { Operand::SampleIndex } else { Operand::Lod }, lane);
        let words = match access.op {
            ImageOp::Sample => image.sample(&sample()),
            ImageOp::Gather => image.gather(&sample(), access.channel.into()),
            ImageOp::QueryLod => {
                let [clamped, unclamped] = image.query_level(sample().level);
                [clamped, unclamped, 0, 0]
            }
            ImageOp::Size => {
                let [x, y, z] = image.size(level);
                [x, y, z, 0]
            }
            ImageOp::Levels => [image.levels; 4],
            ImageOp::Samples => [image.samples; 4],
            ImageOp::Fetch if access.multisampled && level >= image.samples => return [Lane::POISON; 4],
            _ => return self.texel(value, access, index, (self.words(value, Operand::Coordinates, lane), level), lane),
        };
        words.map(|word| Lane::exact(word.into()))
    }

    fn sample(&self, value: Value, access: ImageAccess, sampler: u32, lane: usize) -> Sample {
        let scalar = |operand| access.has(operand).then(|| self.floats::<1>(value, operand, lane)[0]);
        let level = if access.has_implicit_lod() {
            let corners = [0, 1, 2].map(|corner| self.floats(value, Operand::Coordinates, lane & !3 | corner));
            Level::implicit(corners, scalar(Operand::Bias).unwrap_or(0.0))
        } else if access.has(Operand::GradientX) {
            Level::Gradients([Operand::GradientX, Operand::GradientY].map(|it| self.floats(value, it, lane)), 0.0)
        } else {
            Level::Explicit(scalar(Operand::Lod).unwrap_or(0.0))
        };
        Sample {
            sampler,
            coordinates: self.floats(value, Operand::Coordinates, lane),
            level,
            min_level: scalar(Operand::MinLod),
            offset: self.words(value, Operand::Offset, lane).map(|word| word as i32),
            compare: scalar(Operand::Compare),
        }
    }

    /// A fetch, a store or an atomic.
    fn texel(&mut self, value: Value, access: ImageAccess, index: usize, place: Place, lane: usize) -> [Lane; 4] {
        let mut data = self.components(value, Operand::Data, lane);
        let [expected] = self.components(value, Operand::Expected, lane);
        data = data.map(|channel| self.written(channel, lane));
        let image = &mut self.outcome.memory.images[index];
        let doubts = &mut self.outcome.doubts.texels;
        let words = image.fetch(place);
        let certainties = doubts.get(&(index, place)).copied().unwrap_or_default();
        let mut old: [Lane; 4] =
            std::array::from_fn(|at| Lane::loaded(words[at].into(), 32, [certainties[at]].into_iter()));
        if access.op == ImageOp::Fetch {
            return old;
        }
        if access.op == ImageOp::Atomic {
            let size = self.function.ty(value).bits;
            let mut texel = old;
            if size == 64 {
                old[0] =
                    Lane { bits: old[0].bits | old[1].bits << 32, poison: old[0].poison || old[1].poison, nan: false };
            }
            texel[0] = update(access.atomic, size, old[0], data[0], expected);
            if size == 64 {
                texel[1] = Lane { bits: texel[0].bits >> 32, ..texel[0] };
            }
            data = texel;
        }
        image.store(place, data.map(|channel| channel.bits as u32));
        match data.map(|channel| channel.certainty(32)) {
            [Certainty::Exact, Certainty::Exact, Certainty::Exact, Certainty::Exact] => doubts.remove(&(index, place)),
            certainties => doubts.insert((index, place), certainties),
        };
        old
    }
}
