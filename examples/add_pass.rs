//! The whole `shadermill` command line, with one more pass and a column that shows its effect.
//!
//! ```sh
//! cargo run --example add_pass -- compile shaders -o before --disable narrow_divisions
//! cargo run --example add_pass -- compile shaders -o after
//! cargo run --example add_pass -- report before after
//! cargo run --example add_pass -- verify shaders
//! ```

use std::process::ExitCode;

use shadermill::columns::{Code, Edits, Labels, Op, Type, Uses, Value};
use shadermill::{Functions, Pipeline, Statistic};

fn is_wide_division(code: &Code, uses: &Uses, value: Value) -> bool {
    matches!(code.op(value), Op::Udiv | Op::Umod) && code.ty(value).bits == 64 && uses.is_live(value)
}

/// Divides at 32 bits where both operands of a 64-bit division are known to fit. No GPU has a 64-bit divider.
fn narrow_divisions(functions: Functions<(Code, &Uses, &Labels, &mut Edits)>) {
    for (code, uses, labels, edits) in functions {
        let fits = |&operand: &Value| labels[operand].unsigned.1 <= u32::MAX.into();
        for division in code.values().filter(|&value| is_wide_division(&code, uses, value)) {
            if !code.operands(division).iter().all(fits) {
                continue;
            }
            let wide = code.ty(division);
            let narrow = Type { bits: 32, ..wide };
            let operands = [0, 1].map(|index| edits.emit(Op::U2u, narrow, &[code.operand(division, index)], 0));
            let result = edits.emit(code.op(division), narrow, &operands, 0);
            let widened = edits.emit(Op::U2u, wide, &[result], 0);
            edits.replace(division, widened);
        }
    }
}

fn count_wide_divisions(functions: Functions<(Code, &Uses, &mut Statistic)>) {
    for (code, uses, statistic) in functions {
        statistic.set(code.values().filter(|&value| is_wide_division(&code, uses, value)).count() as u32);
    }
}

fn main() -> ExitCode {
    Pipeline::standard()
        .add_pass("narrow_divisions", narrow_divisions)
        .add_statistic("wide_divisions", count_wide_divisions)
        .run_cli()
}
