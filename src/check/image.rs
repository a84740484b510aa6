//! The model of images that the interpreter and the emulator share.
//!
//! No texels are filtered. A sample is a smooth function of the image, the sampler and every operand, with no clamping
//! or wrapping to hide a difference, so that sampling the wrong place gives another result. A fetch gives what was
//! stored there, or else a value that depends on the place. Every texel has four 32-bit channels.
//!
//! Coordinates are the hardware's: the layer follows the axes, and a sampled cube takes s, t and `face + 8 * layer`.
//! Those that the image doesn't have are ignored.

use std::collections::BTreeMap;

use super::events::Events;
use crate::ir::Dimension;

/// The coordinates of a texel, and its level, or its sample if the image is multisampled.
pub type Place = ([u32; 3], u32);

#[derive(Clone, Debug)]
pub struct Image {
    /// Makes the contents differ from those of other images.
    pub seed: u32,
    pub dimension: Dimension,
    pub arrayed: bool,
    /// Width, height and depth at level 0. Those that the image doesn't have are ignored.
    pub extent: [u32; 3],
    /// For cubes, whole cubes.
    pub layers: u32,
    pub levels: u32,
    /// A power of two; more than 1 makes it multisampled.
    pub samples: u32,
    /// Channels are integers below 256 rather than floats in [0, 1].
    pub integer: bool,
    /// Those that a store fills. It leaves zeros in the others.
    pub channels: u8,
    pub written: BTreeMap<Place, [u32; 4]>,
    /// Races on images are not detected.
    pub events: Events,
}

/// Where a sample's level comes from.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    Explicit(f32),
    /// The derivatives of the coordinates along x and y, and a bias.
    Gradients([[f32; 3]; 2], f32),
}

impl Level {
    /// From the coordinates in the first three lanes of a quad, which all four lanes share.
    pub fn implicit([origin, right, below]: [[f32; 3]; 3], bias: f32) -> Self {
        Self::Gradients([right, below].map(|other| std::array::from_fn(|axis| other[axis] - origin[axis])), bias)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Any number that tells samplers apart.
    pub sampler: u32,
    pub coordinates: [f32; 3],
    pub level: Level,
    pub min_level: Option<f32>,
    /// In texels. Only the low six bits count, as on the hardware.
    pub offset: [i32; 3],
    pub compare: Option<f32>,
}

/// Whether a sparse access that would give this texel finds it in memory. About one in ten does not.
pub fn is_resident(texel: [u32; 4], is_integer: bool) -> bool {
    if is_integer { texel[0] >= 8 } else { f32::from_bits(texel[0]) >= 1.0 / 32.0 }
}

fn finite(value: f32) -> f64 {
    if value.is_finite() { value.into() } else { 0.0 }
}

/// What a finite number has after its point, with its sign. It is much faster than `% 1.0`.
#[inline]
fn fraction(number: f64) -> f64 {
    if number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64 { number - number as i64 as f64 } else { 0.0 }
}

impl Image {
    /// A float image of 64 by 32 by 16 (cubes are square, buffers longer), with 5 layers and 5 levels where it can.
    pub fn new(seed: u32, dimension: Dimension, arrayed: bool, multisampled: bool) -> Self {
        let extent = match dimension {
            Dimension::Buffer => [4096, 1, 1],
            Dimension::Cube => [64, 64, 1],
            _ => [64, 32, 16],
        };
        Self {
            seed,
            dimension,
            arrayed,
            extent,
            layers: if arrayed { 5 } else { 1 },
            levels: if multisampled || dimension == Dimension::Buffer { 1 } else { 5 },
            samples: if multisampled { 4 } else { 1 },
            integer: false,
            channels: 4,
            written: BTreeMap::new(),
            events: Events::default(),
        }
    }

    pub fn axes(&self) -> usize {
        self.dimension.axes().into()
    }

    fn coordinates(&self) -> usize {
        self.axes() + usize::from(self.arrayed || self.dimension == Dimension::Cube)
    }

    /// The size along each axis, then the layers if it is arrayed, then zeros.
    pub fn size(&self, level: u32) -> [u32; 3] {
        std::array::from_fn(|axis| match axis {
            _ if axis < self.axes() => self.extent[axis].unbounded_shr(level).max(1),
            _ if axis == self.axes() && self.arrayed => self.layers,
            _ => 0,
        })
    }

    fn unclamped_level(&self, level: Level) -> f64 {
        match level {
            Level::Explicit(level) => finite(level),
            Level::Gradients(gradients, bias) => {
                let squared = |gradient: [f32; 3]| -> f64 {
                    (0..self.axes())
                        .map(|axis| finite(gradient[axis]) * f64::from(self.extent[axis]))
                        .map(|x| x * x)
                        .sum()
                };
                // Both directions count, unlike on hardware, so that an error in the smaller one shows.
                let [x, y] = gradients.map(squared);
                0.5 * (x + 0.5 * y + 1e-6).log2() + finite(bias)
            }
        }
    }

    /// The level that sampling would use: within the image's levels, and before that.
    pub fn query_level(&self, level: Level) -> [u32; 2] {
        let level = self.unclamped_level(level);
        [level.clamp(0.0, f64::from(self.levels - 1)), level].map(|level| (level as f32).to_bits())
    }

    /// A wave through the inputs, whose direction and phase depend on the image, `salt` and the channel.
    fn wave(&self, salt: u32, channel: usize, inputs: [f64; 5], integer: bool) -> u32 {
        let key = [self.seed, salt, channel as u32].map(u32::to_le_bytes);
        let bytes = xxhash_rust::xxh3::xxh3_64(key.as_flattened()).to_le_bytes();
        let random = |index: usize| f64::from(bytes[index]) / 256.0;
        let turns: f64 = (0..inputs.len()).map(|index| fraction(inputs[index] * (0.3 + random(index)))).sum();
        let ramp = (2.0 * fraction(random(7) + turns).abs() - 1.0).abs();
        let value = ramp * ramp * (3.0 - 2.0 * ramp);
        if integer { (value * 255.0) as u32 } else { (value as f32).to_bits() }
    }

    fn inputs(&self, sample: &Sample) -> [f64; 5] {
        let [x, y, z] = std::array::from_fn(|axis| {
            let offset = f64::from(sample.offset[axis] << 26 >> 26) / f64::from(self.extent[axis]);
            match axis {
                _ if axis < self.axes() => finite(sample.coordinates[axis]) + offset,
                _ if axis < self.coordinates() => finite(sample.coordinates[axis]) / 8.0,
                _ => 0.0,
            }
        });
        let level = self.unclamped_level(sample.level).max(sample.min_level.map_or(f64::MIN, finite));
        [x, y, z, level / 8.0, sample.compare.map_or(0.0, |compare| 1.0 + finite(compare))]
    }

    /// With a compare value, only the first channel means anything.
    pub fn sample(&self, sample: &Sample) -> [u32; 4] {
        let inputs = self.inputs(sample);
        let integer = self.integer && sample.compare.is_none();
        std::array::from_fn(|channel| self.wave(sample.sampler, channel, inputs, integer))
    }

    /// One channel of the four texels around the place.
    pub fn gather(&self, sample: &Sample, channel: usize) -> [u32; 4] {
        let mut corner = *sample;
        (0..2).for_each(|axis| corner.coordinates[axis] -= 0.5 / self.extent[axis] as f32);
        self.gather_from_corner(&corner, channel)
    }

    /// The same, where the place is that of the least of the four.
    pub fn gather_from_corner(&self, sample: &Sample, channel: usize) -> [u32; 4] {
        let channel = if sample.compare.is_some() { 0 } else { channel };
        [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]].map(|corner| {
            let mut inputs = self.inputs(sample);
            (0..2).for_each(|axis| inputs[axis] += corner[axis] / f64::from(self.extent[axis]));
            self.wave(sample.sampler, channel, inputs, self.integer && sample.compare.is_none())
        })
    }

    /// Drops the coordinates that the image lacks, and says whether the place is inside.
    fn locate(&mut self, (mut coordinates, level): Place) -> (Place, bool) {
        coordinates[self.coordinates()..].fill(0);
        let mut size = self.size(if self.samples > 1 { 0 } else { level });
        if self.dimension == Dimension::Cube {
            size[2] = 6 * self.layers;
        }
        let inside =
            level < self.levels.max(self.samples) && (0..self.coordinates()).all(|at| coordinates[at] < size[at]);
        self.events.out_of_bounds |= !inside;
        ((coordinates, level), inside)
    }

    /// A place outside the image has a value too, though reading it is noted.
    pub fn fetch(&mut self, place: Place) -> [u32; 4] {
        let (place @ (coordinates, level), _) = self.locate(place);
        self.written.get(&place).copied().unwrap_or_else(|| {
            let [x, y, z] = coordinates.map(|coordinate| f64::from(coordinate as i32) / 16.0);
            std::array::from_fn(|channel| self.wave(!0, channel, [x, y, z, f64::from(level) / 8.0, 0.0], self.integer))
        })
    }

    /// A store outside the image is kept too, so that two runs can be compared on where it went.
    pub fn store(&mut self, place: Place, mut texel: [u32; 4]) {
        texel[self.channels.into()..].fill(0);
        let (place, _) = self.locate(place);
        self.written.insert(place, texel);
        self.events.stored = true;
    }

    /// Updates the first channel, or with `wide` the first two, and gives the old value.
    pub fn atomic(&mut self, place: Place, wide: bool, update: impl FnOnce(u64) -> u64) -> u64 {
        let mut texel = self.fetch(place);
        let old = u64::from(texel[0]) | if wide { u64::from(texel[1]) << 32 } else { 0 };
        let new = update(old);
        texel[0] = new as u32;
        if wide {
            texel[1] = (new >> 32) as u32;
        }
        self.store(place, texel);
        old
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: Sample = Sample {
        sampler: 1,
        coordinates: [0.25, 0.5, 1.0],
        level: Level::Explicit(0.0),
        min_level: None,
        offset: [0; 3],
        compare: None,
    };

    #[test]
    fn every_operand_changes_a_sample() {
        let image = Image::new(1, Dimension::D2, true, false);
        let gradients = [[0.1, 0.0, 0.0], [0.0, 0.01, 0.0]];
        let samples = [
            BASE,
            Sample { sampler: 2, ..BASE },
            Sample { coordinates: [0.5, 0.25, 1.0], ..BASE },
            Sample { coordinates: [0.25, 0.5, 2.0], ..BASE },
            Sample { level: Level::Explicit(1.0), ..BASE },
            Sample { level: Level::Gradients(gradients, 0.0), ..BASE },
            Sample { level: Level::Gradients(gradients, 1.0), ..BASE },
            Sample { level: Level::Gradients([gradients[1], gradients[0]], 0.0), ..BASE },
            Sample { min_level: Some(2.0), ..BASE },
            Sample { offset: [0, -1, 0], ..BASE },
            Sample { compare: Some(0.0), ..BASE },
        ];
        let mut seen: Vec<u32> = samples.iter().map(|sample| image.sample(sample)[0]).collect();
        seen.push(Image::new(2, Dimension::D2, true, false).sample(&BASE)[0]);
        seen.extend(image.gather(&BASE, 0));
        assert_eq!(seen.iter().collect::<std::collections::BTreeSet<_>>().len(), seen.len());
    }

    #[test]
    fn a_small_step_makes_a_small_change() {
        let image = Image::new(1, Dimension::D1, false, false);
        let at = |step: i32| f32::from_bits(image.sample(&Sample { coordinates: [step as f32 / 1e3; 3], ..BASE })[2]);
        assert!((-3000..3000).all(|step| (at(step) - at(step + 1)).abs() < 0.005));
    }

    #[test]
    fn stores_and_atomics_are_read_back() {
        let mut image = Image::new(1, Dimension::D2, false, false);
        image.store(([3, 4, 99], 0), [1, 2, 3, 4]);
        assert_eq!(image.atomic(([3, 4, 0], 0), false, |old| old + 5), 1);
        assert_eq!(image.fetch(([3, 4, 0], 0)), [6, 2, 3, 4]);
        assert!(!image.events.out_of_bounds);
        image.fetch(([3, 16, 0], 1));
        assert!(image.events.out_of_bounds);
    }
}
