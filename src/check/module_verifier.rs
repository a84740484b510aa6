//! Compiles the modules of `test` and `verify`, and has `check::module` run them.

use std::sync::Arc;

use super::module::script;
use super::module::script::Assertion;
use super::module::verify::{Comparison, compare, stubs};
use super::module::{Engine, Interpreter, ModuleProgram, Native, Runners};
use super::verify::{Differing, Drift, Mismatch, Report, Settings, Verdict};
use crate::back::x86::Width;
use crate::front::wasm;
use crate::pipeline::{ModuleCompiler, ModuleSource, Options, Schedule};
use crate::support::error::Result;

/// The instructions that the interpreter gives one call of a script.
const SCRIPT_FUEL: u64 = 500_000_000;

/// Makes programs for the interpreter without a width, and else for that machine.
fn compiler(options: &Options, width: Option<Width>) -> impl Fn(ModuleSource) -> Result<Arc<ModuleProgram>> + use<> {
    let options = Options { analysis_only: width.is_none(), snapshots: width.is_none(), ..options.clone() };
    let schedule = Arc::new(Schedule::new(&options));
    let compiler = ModuleCompiler::new(Arc::new(options), schedule);
    move |source| {
        let mut built = compiler.build(source, width.unwrap_or_default())?;
        Ok(Arc::new(ModuleProgram { functions: built.take_functions(), module: built.module, image: built.image }))
    }
}

/// Runs a `.wast` script natively, or without a width on the interpreter.
pub fn test_script(text: &str, width: Option<Width>, options: &Options, runners: &Runners) -> Result<Vec<Assertion>> {
    let mut engine: Box<dyn Engine> = match width {
        Some(width) => Box::new(Native::start(runners, width)?),
        None => Box::new(Interpreter::new(SCRIPT_FUEL)),
    };
    let compile = compiler(options, width);
    script::run(text, &mut *engine, &|bytes| compile(ModuleSource::Wasm(bytes)))
}

/// Compares the machine code of a module with its unoptimized IR.
pub fn verify_module(
    source: ModuleSource,
    width: Width,
    options: &Options,
    settings: Settings,
    runners: &Runners,
) -> Result<Report> {
    let interpreted = compiler(&Options { unoptimized: true, ..options.clone() }, None);
    let reference = interpreted(source)?;
    let run = |options: &Options| -> Result<Comparison> {
        let native = compiler(options, Some(width));
        let mut imported = Vec::new();
        for (name, text) in stubs(&reference.module) {
            let bytes = wasm::assemble(&text)?;
            imported.push((name, [interpreted(ModuleSource::Wasm(&bytes))?, native(ModuleSource::Wasm(&bytes))?]));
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
            let culprit = Schedule::new(options).suspects().into_iter().map(String::from).find(passes_without);
            Verdict::Failed(Mismatch {
                is_exact: true,
                differing: Differing::MachineCode,
                difference,
                culprit,
                inputs: String::new(),
            })
        }
        None if calls > 0 => Verdict::Passed(Drift::None),
        None => Verdict::Skipped(obstacle.unwrap_or_else(|| "it exports no function".to_owned())),
    };
    Ok(Report { executed, ..Report::new(verdict, instructions) })
}
