//! The whole `shadermill` command line, with two more columns in `units`.
//!
//! ```sh
//! cargo run --example add_statistic -- compile datasets/shaders -o run
//! cargo run --example add_statistic -- report run --fail-on 'loads<=20'
//! ```

use std::process::ExitCode;

use shadermill::columns::{Divergent, Op, Ops, Uses};
use shadermill::{Functions, Pipeline, Statistic};

fn count_loads(functions: Functions<(&Ops, &Uses, &mut Statistic)>) {
    for (ops, uses, statistic) in functions {
        let loads = ops.iter().filter(|&(value, op)| matches!(op, Op::Load | Op::LinearLoad) && uses.is_live(value));
        statistic.set(loads.count() as u32);
    }
}

/// Only the AMD targets have the column `Divergent`, so for the others this figure is null.
fn count_divergent_ifs(functions: Functions<(&Ops, &Divergent, &mut Statistic)>) {
    for (ops, divergent, statistic) in functions {
        let ifs = ops.iter().filter(|&(value, op)| op == Op::If && divergent.is_divergent(value));
        statistic.set(ifs.count() as u32);
    }
}

fn main() -> ExitCode {
    Pipeline::standard()
        .add_statistic("loads", count_loads)
        .add_statistic("divergent_ifs", count_divergent_ifs)
        .run_cli()
}
