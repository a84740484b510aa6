//! Prints the figures of `.spv` or `.wasm` files for one target: `cargo run --example compile gfx1030 a.spv b.spv`.

use std::error::Error;
use std::{env, fs};

use shadermill::{Compiler, Options, Status};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let target = arguments.next().ok_or("usage: compile TARGET FILE...")?.parse()?;
    let mut compiler = Compiler::new(&Options::default());
    for path in arguments {
        match compiler.compile(&path, &fs::read(&path)?, target) {
            Ok(units) => {
                for unit in units {
                    println!(
                        "{path} {} {}: {} bytes, {:?}",
                        unit.stage,
                        unit.entry,
                        unit.binary.len(),
                        unit.statistics
                    );
                }
            }
            Err(error) if error.status() == Status::Unsupported => println!("skipped {error}"),
            Err(error) => return Err(error.to_string().into()),
        }
    }
    Ok(())
}
