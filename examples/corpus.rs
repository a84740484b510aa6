//! Prints the most common ops of a corpus: `cargo run --example corpus datasets/shaders`.

use std::collections::BTreeMap;
use std::error::Error;

use shadermill::arrow_array::cast::AsArray;
use shadermill::{Options, Pipeline, Target};

fn main() -> Result<(), Box<dyn Error>> {
    let inputs = Vec::from_iter(std::env::args_os().skip(1));
    let mut options = Options::default();
    options.values = true;
    let tables = Pipeline::standard().compile_corpus(&inputs, &[Target::GFX1030], &options)?;

    let mut counts = BTreeMap::<&str, usize>::new();
    for batch in &tables["values"] {
        for op in batch["op"].as_string::<i32>().iter().flatten() {
            *counts.entry(op).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));

    println!("{} units", tables["units"].iter().map(|batch| batch.num_rows()).sum::<usize>());
    for (op, count) in counts.iter().take(10) {
        println!("{count:>8} {op}");
    }
    Ok(())
}
