//! Runs shaders, to check the compiler.

pub mod amd;
pub mod events;
pub mod image;
pub mod interpret;
pub mod launch;
pub mod memory;
pub mod module;
pub mod module_verifier;
pub mod rays;
pub mod script;
pub mod tester;
pub mod verifier;
pub mod verify;
pub mod vulkan;
pub mod witness;

/// The lanes of a mask, lowest first.
#[inline]
fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize & 63);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Every lane of each quad that has one.
fn whole_quads(mask: u64) -> u64 {
    ((mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111) * 15
}
