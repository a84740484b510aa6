//! Optimizes a SPIR-V module, as a build script might: `cargo run --example optimize IN.spv OUT.spv`.

use std::error::Error;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: optimize IN.spv OUT.spv".into());
    };
    let mut options = shadermill::Options::default();
    options.strip = true;
    fs::write(output, shadermill::optimize_spirv(&fs::read(input)?, &options)?)?;
    Ok(())
}
