//! Sums, means and the like, of samples large enough for rounding to matter.

/// So many values are taken at a time. Errors then grow with the number of blocks, and not with that of values.
const BLOCK: usize = 128;

/// The running sums within a block, which vector instructions add at once.
const LANES: usize = 16;

pub fn sum(values: &[f64]) -> f64 {
    let (rest, blocks) = values.split_at(values.len() % BLOCK);
    sum_blocks(blocks) + rest.iter().sum::<f64>()
}

fn sum_blocks(values: &[f64]) -> f64 {
    if values.len() > BLOCK {
        let (first, second) = values.split_at(values.len() / BLOCK / 2 * BLOCK);
        return sum_blocks(first) + sum_blocks(second);
    }
    let mut lanes = [0.0; LANES];
    for row in values.chunks(LANES) {
        lanes.iter_mut().zip(row).for_each(|(lane, value)| *lane += value);
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] += lanes[lane + width];
        }
    }
    lanes[0]
}

pub fn mean(values: &[f64]) -> f64 {
    sum(values) / values.len() as f64
}

/// That of a sample, by Chan's formula for joining blocks. It takes at least two values.
pub fn variance(values: &[f64]) -> f64 {
    let mut count = 0.0;
    let mut mean = 0.0;
    let mut squares = 0.0;
    for block in values.chunks(BLOCK) {
        let size = block.len() as f64;
        let block_mean = block.iter().sum::<f64>() / size;
        let block_squares: f64 = block.iter().map(|value| (value - block_mean) * (value - block_mean)).sum();
        let distance = block_mean - mean;
        count += size;
        mean += distance * (size / count);
        squares += block_squares + size * (block_mean - mean) * distance;
    }
    squares / (count - 1.0)
}

/// Interpolates between the two nearest values. It takes at least one value, and reorders them.
pub fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    let place = (values.len() - 1) as f64 * fraction;
    let (_, &mut lower, higher) = values.select_nth_unstable_by(place as usize, order);
    match higher.iter().copied().min_by(order) {
        Some(upper) if upper != lower && place.fract() != 0.0 => place.fract() * (upper - lower) + lower,
        _ => lower,
    }
}

/// NaN of either sign is the largest.
pub fn order(one: &f64, other: &f64) -> std::cmp::Ordering {
    one.partial_cmp(other).unwrap_or_else(|| one.is_nan().cmp(&other.is_nan()))
}
