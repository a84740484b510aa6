//! A pass with a mistake in it, and how `verify` finds that.
//!
//! ```sh
//! cargo run --example wrong_pass -- verify shaders
//! ```

use std::process::ExitCode;

use shadermill::columns::{Code, Edits, Op, Uses};
use shadermill::{Functions, Pipeline};

/// Wrong for operands of 2^31 or more.
fn signed_divisions(functions: Functions<(Code, &Uses, &mut Edits)>) {
    for (code, uses, edits) in functions {
        for division in code.values().filter(|&value| code.op(value) == Op::Udiv && uses.is_live(value)) {
            let signed = edits.emit(Op::Idiv, code.ty(division), code.operands(division), 0);
            edits.replace(division, signed);
        }
    }
}

fn main() -> ExitCode {
    Pipeline::standard().add_pass("signed_divisions", signed_divisions).run_cli()
}
