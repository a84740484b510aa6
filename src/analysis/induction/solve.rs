//! Arithmetic modulo a power of two.

pub fn power(mut base: u64, mut exponent: u64) -> u64 {
    let mut result = 1u64;
    while exponent != 0 {
        result = if exponent % 2 == 1 { result.wrapping_mul(base) } else { result };
        base = base.wrapping_mul(base);
        exponent /= 2;
    }
    result
}

/// The number whose product with an odd one is 1.
pub fn inverse(odd: u64) -> u64 {
    power(odd, (1 << 62) - 1)
}

/// The first n for which `start + n * step` is in the range of `length` numbers from `low`, all modulo `2^bits`.
pub fn first_in_range(start: u64, step: u64, low: u64, length: u128, bits: u8) -> Option<u64> {
    let modulus = 1u128 << bits;
    let distance = u128::from(low.wrapping_sub(start)) % modulus;
    match length {
        0 => None,
        _ if distance == 0 || distance + length > modulus => Some(0),
        _ => first_multiple(step.into(), modulus, distance, distance + length - 1).map(|n| n as u64),
    }
}

/// The first n with `low <= n * step % modulus <= high`, by a descent like Euclid's.
fn first_multiple(step: u128, modulus: u128, low: u128, high: u128) -> Option<u128> {
    if step == 0 {
        return None;
    }
    if low.next_multiple_of(step) <= high {
        return Some(low.div_ceil(step));
    }
    // No multiple is in the range, so find how often the sum has to wrap first.
    let wraps = first_multiple(modulus % step, step, step - high % step, step - low % step)?;
    Some((low + wraps * modulus).div_ceil(step))
}
