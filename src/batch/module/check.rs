//! Compiles the modules of `test` and `verify`, and has `exec::module` run them.

use std::sync::Arc;

use super::{ModuleCompiler, Source};
use crate::batch::pipeline::Options;
use crate::error::Result;
use crate::exec::module::script::{self, Assertion};
use crate::exec::module::verify::{Comparison, compare, stubs};
use crate::exec::module::{Engine, Interpreter, Native, Program, Runners};
use crate::exec::verify::{Drift, Mismatch, Report, Settings, Verdict};
use crate::front::wasm;
use crate::target::x86::Width;

/// The instructions that the interpreter gives one call of a script.
const SCRIPT_FUEL: u64 = 500_000_000;

/// Makes programs for the interpreter without a width, and else for that machine.
fn compiler(options: &Options, width: Option<Width>) -> impl Fn(Source) -> Result<Arc<Program>> + use<> {
    let options = Options { front_end_only: width.is_none(), snapshots: width.is_none(), ..options.clone() };
    let compiler = ModuleCompiler::new(Arc::new(options));
    move |source| {
        let built = compiler.build(source, width.unwrap_or_default())?;
        let functions = built.functions.into_iter().filter_map(|(_, mut finished)| finished.snapshots.pop()).collect();
        Ok(Arc::new(Program { module: built.module, functions, image: built.image }))
    }
}

/// Runs a `.wast` script natively, or without a width on the interpreter.
pub fn test_script(text: &str, width: Option<Width>, options: &Options, runners: &Runners) -> Result<Vec<Assertion>> {
    let mut engine: Box<dyn Engine> = match width {
        Some(width) => Box::new(Native::start(runners, width)?),
        None => Box::new(Interpreter::new(SCRIPT_FUEL)),
    };
    let compile = compiler(options, width);
    script::run(text, &mut *engine, &|bytes| compile(Source::Wasm(bytes)))
}

/// Compares the machine code of a module with its unoptimized IR.
pub fn verify_module(
    source: Source,
    width: Width,
    options: &Options,
    settings: Settings,
    runners: &Runners,
) -> Result<Report> {
    let interpreted = compiler(&Options { unoptimized: true, ..options.clone() }, None);
    let reference = interpreted(source)?;
    let run = |options: &Options| -> Result<Comparison> {
        let (native, mut imported) = (compiler(options, Some(width)), Vec::new());
        for (name, text) in stubs(&reference.module) {
            let bytes = wasm::assemble(&text)?;
            imported.push((name, [interpreted(Source::Wasm(&bytes))?, native(Source::Wasm(&bytes))?]));
        }
        compare(&[reference.clone(), native(source)?], &imported, &mut Native::start(runners, width)?, settings)
    };
    let Comparison { calls, mismatch, obstacle, instructions, executed } = run(options)?;
    let verdict = match mismatch {
        Some(difference) => {
            let passes_without = |name: &String| {
                let disabled = [&options.disabled[..], std::slice::from_ref(name)].concat();
                run(&Options { disabled, ..options.clone() }).is_ok_and(|it| it.mismatch.is_none())
            };
            let culprit = ["unroll", "combine", "rules"].map(String::from).into_iter().find(passes_without);
            Verdict::Failed(Mismatch { is_exact: true, pass: None, difference, culprit, inputs: String::new() })
        }
        None if calls > 0 => Verdict::Passed(Drift::None),
        None => Verdict::Skipped(obstacle.unwrap_or_else(|| "it exports no function".to_owned())),
    };
    Ok(Report { verdict, instructions, executed })
}
