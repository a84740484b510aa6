//! Runs a `.wast` script.

use std::sync::Arc;

use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

use super::{Engine, ModuleProgram, Stop};
use crate::front::wasm;
use crate::ir::float;
use crate::ir::module::{Kind, Sort};
use crate::support::error::{Error, Result, Status};

/// The module that the specification's tests import from.
const SPECTEST: &str = r#"(module
  (func (export "print")) (func (export "print_i32") (param i32)) (func (export "print_i64") (param i64))
  (func (export "print_f32") (param f32)) (func (export "print_f64") (param f64))
  (func (export "print_i32_f32") (param i32 f32)) (func (export "print_f64_f64") (param f64 f64))
  (global (export "global_i32") i32 (i32.const 666)) (global (export "global_i64") i64 (i64.const 666))
  (global (export "global_f32") f32 (f32.const 666.6)) (global (export "global_f64") f64 (f64.const 666.6))
  (table (export "table") 10 20 funcref) (memory (export "memory") 1 2))"#;

/// A module has one memory, so those that import `spectest`'s shared one get this in place of the other.
const SHARED_MEMORY: [&str; 2] = [r#"(export "memory") 1 2"#, r#"(export "shared_memory") 1 2 shared"#];

/// An assertion, or another command that did not succeed.
pub struct Assertion {
    pub line: usize,
    pub outcome: Result<(), Fault>,
}

#[derive(Clone)]
pub enum Fault {
    Failed(String),
    Skipped(String),
}

/// Why a command gave no values.
#[derive(Clone)]
enum Refusal {
    Compiler(Error),
    Engine(Stop),
    Script(Fault),
}

#[derive(Clone)]
struct Instance {
    number: usize,
    program: Arc<ModuleProgram>,
    /// Whether anything but the next module's start may need it.
    is_kept: bool,
}

struct Runner<'a> {
    engine: &'a mut dyn Engine,
    compile: &'a dyn Fn(&[u8]) -> Result<Arc<ModuleProgram>>,
    /// Each module with its name, or what kept it from being instantiated.
    modules: Vec<(Option<String>, Result<Instance, Fault>)>,
    registry: Vec<(String, usize)>,
    /// The `spectest` with the shared memory.
    shared_spectest: usize,
    /// The names that skipped modules were registered by, with the reason.
    missing: Vec<(String, Fault)>,
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Fault {
        match refusal {
            Refusal::Compiler(Error { status: Status::Unsupported, message }) => Fault::Skipped(format!(
                "the module {}",
                message.split(": ").find(|part| part.starts_with("needs")).unwrap_or(&message)
            )),
            Refusal::Compiler(error) => Fault::Failed(format!("{}: {error}", error.status.name())),
            Refusal::Engine(stop @ Stop::Lacks(_)) => Fault::Skipped(stop.to_string()),
            Refusal::Engine(stop) => Fault::Failed(stop.to_string()),
            Refusal::Script(fault) => fault,
        }
    }
}

fn failed(message: String) -> Refusal {
    Refusal::Script(Fault::Failed(message))
}

fn later_proposal() -> Refusal {
    Refusal::Script(Fault::Skipped("the command needs threads in the script, or a later proposal".to_owned()))
}

/// Fails if the script cannot be read.
pub fn run(
    text: &str,
    engine: &mut dyn Engine,
    compile: &dyn Fn(&[u8]) -> Result<Arc<ModuleProgram>>,
) -> Result<Vec<Assertion>> {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(|error| wasm::text_error(&error, text))?;
    let script = parser::parse::<Wast>(&buffer).map_err(|error| wasm::text_error(&error, text))?;
    let mut spectest = |text: &str| {
        engine.instantiate(&compile(&wasm::assemble(text)?)?, &[]).map_err(|stop| Error::unsupported(stop.to_string()))
    };
    let registry = vec![("spectest".to_owned(), spectest(SPECTEST)?)];
    let shared_spectest = spectest(&SPECTEST.replace(SHARED_MEMORY[0], SHARED_MEMORY[1]))?;
    let mut runner = Runner { engine, compile, modules: Vec::new(), registry, shared_spectest, missing: Vec::new() };
    let mut assertions = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for directive in script.directives {
        let offset = directive.span().offset().max(counted);
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        let is_assertion = !matches!(
            directive,
            WastDirective::Module(_)
                | WastDirective::ModuleDefinition(_)
                | WastDirective::Register { .. }
                | WastDirective::Invoke(_)
        );
        let result = runner.directive(directive);
        let has_crashed = matches!(result, Err(Refusal::Engine(Stop::Crash(_))));
        if is_assertion || result.is_err() {
            assertions.push(Assertion { line, outcome: result.map_err(Fault::from) });
        }
        if has_crashed {
            break;
        }
    }
    Ok(assertions)
}

impl Runner<'_> {
    fn directive(&mut self, directive: WastDirective) -> Result<(), Refusal> {
        match directive {
            WastDirective::Module(module) => {
                if let Some((None, Ok(Instance { number, is_kept: false, .. }))) = self.modules.last() {
                    self.engine.release(*number).map_err(Refusal::Engine)?;
                }
                let name = module.name().map(|name| name.name().to_owned());
                let instance = self.instantiate(module);
                self.modules.push((name, instance.clone().map_err(Fault::from)));
                instance.map(drop)
            }
            WastDirective::ModuleDefinition(module) => self.compile(module).map(drop),
            WastDirective::Register { name, module, .. } => {
                match self.instance(module).map(|instance| (instance.number, instance.is_kept = true)) {
                    Ok((number, ())) => self.registry.push((name.to_owned(), number)),
                    Err(Refusal::Script(fault @ Fault::Skipped(_))) => self.missing.push((name.to_owned(), fault)),
                    Err(refusal) => return Err(refusal),
                }
                Ok(())
            }
            WastDirective::Invoke(invocation) => self.invoke(&invocation).map(drop),
            WastDirective::AssertReturn { exec, results: expected, .. } => {
                let results = self.execute(exec)?;
                let holds = |(&(kind, bits), expected): (&(Kind, u128), &WastRet)| matches!(expected, WastRet::Core(expected) if is_match(kind, bits, expected));
                if results.len() == expected.len() && results.iter().zip(&expected).all(holds) {
                    return Ok(());
                }
                Err(failed(format!("expected {expected:?}, and got {}", describe(&results))))
            }
            WastDirective::AssertTrap { exec, message, .. } => expect_stop(self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => expect_stop(self.invoke(&call), message),
            WastDirective::AssertUnlinkable { module, message, .. } => {
                expect_stop(self.execute(WastExecute::Wat(module)), message)
            }
            WastDirective::AssertException { exec, .. } => {
                expect_stop(self.execute(exec), &Stop::Exception.to_string())
            }
            // Whatever needs a later proposal is not valid in this version.
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => match self.compile(module) {
                Err(Refusal::Compiler(Error { status: Status::Invalid | Status::Unsupported, .. })) => Ok(()),
                Err(refusal) => Err(refusal),
                Ok(_) => Err(failed(format!("expected `{message}`, and the module was accepted"))),
            },
            _ => Err(later_proposal()),
        }
    }

    fn compile(&self, mut module: QuoteWat) -> Result<Arc<ModuleProgram>, Refusal> {
        let bytes = module.encode().map_err(|error| Error::invalid(error.message()));
        bytes.and_then(|bytes| (self.compile)(&bytes)).map_err(Refusal::Compiler)
    }

    fn instantiate(&mut self, module: QuoteWat) -> Result<Instance, Refusal> {
        let program = self.compile(module)?;
        let imports = &program.module.imports;
        if let Some((_, fault)) = self.missing.iter().find(|(name, _)| imports.iter().any(|it| it.module == *name)) {
            return Err(Refusal::Script(fault.clone()));
        }
        // Through any other import, it may hand out references to its functions.
        let is_kept = imports.iter().any(|import| import.sort == Sort::Table || import.module != "spectest");
        let mut registry = self.registry.clone();
        if imports.iter().any(|import| import.module == "spectest" && import.name == "shared_memory") {
            registry[0].1 = self.shared_spectest;
        }
        let number = self.engine.instantiate(&program, &registry).map_err(Refusal::Engine)?;
        Ok(Instance { number, program, is_kept })
    }

    fn instance(&mut self, name: Option<Id>) -> Result<&mut Instance, Refusal> {
        let name = name.map(|name| name.name());
        let found = self.modules.iter_mut().rfind(|(own, _)| name.is_none() || own.as_deref() == name);
        let (_, instance) = found.ok_or_else(|| failed("there is no such module".to_owned()))?;
        instance.as_mut().map_err(|fault| Refusal::Script(fault.clone()))
    }

    fn execute(&mut self, execution: WastExecute) -> Result<Vec<(Kind, u128)>, Refusal> {
        match execution {
            WastExecute::Invoke(invocation) => self.invoke(&invocation),
            WastExecute::Wat(module) => self.instantiate(QuoteWat::Wat(module)).map(|_| Vec::new()),
            WastExecute::Get { module, global, .. } => self.evaluate(module, Sort::Global, global, &[]),
        }
    }

    fn invoke(&mut self, invocation: &WastInvoke) -> Result<Vec<(Kind, u128)>, Refusal> {
        self.instance(invocation.module)?;
        let arguments: Option<Vec<_>> = invocation.args.iter().map(argument).collect();
        self.evaluate(invocation.module, Sort::Function, invocation.name, &arguments.ok_or_else(later_proposal)?)
    }

    fn evaluate(
        &mut self,
        module: Option<Id>,
        sort: Sort,
        name: &str,
        arguments: &[(Kind, u128)],
    ) -> Result<Vec<(Kind, u128)>, Refusal> {
        let Instance { number, program, .. } = self.instance(module)?.clone();
        let module = &program.module;
        let export = module.exports.iter().position(|export| export.name == name && export.sort == sort);
        let export = export.ok_or_else(|| failed(format!("the module has no such export as {name:?}")))?;
        let (index, (kinds, bits)): (_, (Vec<_>, Vec<_>)) =
            (module.exports[export].index, arguments.iter().copied().unzip());
        let results = match sort {
            Sort::Global => vec![module.globals[index as usize].kind],
            _ if module.signature(index).parameters == kinds => module.signature(index).results.clone(),
            _ => return Err(failed(format!("{name:?} takes other arguments"))),
        };
        Ok(results.into_iter().zip(self.engine.evaluate(number, export, &bits).map_err(Refusal::Engine)?).collect())
    }
}

fn expect_stop(result: Result<Vec<(Kind, u128)>, Refusal>, message: &str) -> Result<(), Refusal> {
    match result {
        // A script may give a message's first words, or add an index to it.
        Err(Refusal::Engine(
            stop @ (Stop::Trap(_) | Stop::Exception | Stop::UnknownImport | Stop::IncompatibleImport),
        )) => match stop.to_string() {
            own if own.starts_with(message) || message.starts_with(&own) => Ok(()),
            own => Err(failed(format!("expected `{message}`, and got `{own}`"))),
        },
        Err(refusal) => Err(refusal),
        Ok(results) => Err(failed(format!("expected `{message}`, and got {}", describe(&results)))),
    }
}

pub(super) fn describe(values: &[(Kind, u128)]) -> String {
    format!("({})", Vec::from_iter(values.iter().map(|(kind, bits)| format!("{} {bits:#x}", kind.name()))).join(", "))
}

/// The host's reference of number n is n + 1, since zero is null.
fn argument(argument: &WastArg) -> Option<(Kind, u128)> {
    use wast::core::{AbstractHeapType, HeapType};
    Some(match argument {
        WastArg::Core(WastArgCore::I32(number)) => (Kind::I32, (*number as u32).into()),
        WastArg::Core(WastArgCore::I64(number)) => (Kind::I64, (*number as u64).into()),
        WastArg::Core(WastArgCore::F32(number)) => (Kind::F32, number.bits.into()),
        WastArg::Core(WastArgCore::F64(number)) => (Kind::F64, number.bits.into()),
        WastArg::Core(WastArgCore::V128(vector)) => (Kind::V128, u128::from_le_bytes(vector.to_le_bytes())),
        WastArg::Core(WastArgCore::RefNull(HeapType::Abstract { ty: AbstractHeapType::Func, .. })) => {
            (Kind::FuncRef, 0)
        }
        WastArg::Core(WastArgCore::RefNull(HeapType::Abstract { ty: AbstractHeapType::Exn, .. })) => (Kind::ExnRef, 0),
        WastArg::Core(WastArgCore::RefNull(_)) => (Kind::ExternRef, 0),
        WastArg::Core(WastArgCore::RefExtern(number)) => (Kind::ExternRef, u128::from(*number) + 1),
        _ => return None,
    })
}

fn is_float_match<T>(found: u128, size: u8, expected: &NanPattern<T>, bits_of: impl Fn(&T) -> u64) -> bool {
    let found = found as u64 & u64::MAX >> (64 - size);
    let quiet = float::encode(f64::NAN, size);
    match expected {
        NanPattern::CanonicalNan => found & !float::sign_bit(size) == quiet,
        NanPattern::ArithmeticNan => found & quiet == quiet,
        NanPattern::Value(value) => found == bits_of(value),
    }
}

fn is_match(kind: Kind, found: u128, expected: &WastRetCore) -> bool {
    let is_bytes = |bytes: &[u8]| found.to_le_bytes() == bytes;
    match (kind, expected) {
        (Kind::I32, WastRetCore::I32(number)) => found == u128::from(*number as u32),
        (Kind::I64, WastRetCore::I64(number)) => found == u128::from(*number as u64),
        (Kind::F32, WastRetCore::F32(pattern)) => is_float_match(found, 32, pattern, |it| it.bits.into()),
        (Kind::F64, WastRetCore::F64(pattern)) => is_float_match(found, 64, pattern, |it| it.bits),
        (Kind::V128, WastRetCore::V128(pattern)) => match pattern {
            V128Pattern::I8x16(lanes) => is_bytes(bytemuck::cast_slice(lanes)),
            V128Pattern::I16x8(lanes) => is_bytes(bytemuck::cast_slice(lanes)),
            V128Pattern::I32x4(lanes) => is_bytes(bytemuck::cast_slice(lanes)),
            V128Pattern::I64x2(lanes) => is_bytes(bytemuck::cast_slice(lanes)),
            V128Pattern::F32x4(lanes) => {
                (0..).zip(lanes).all(|(at, lane)| is_float_match(found >> (32 * at), 32, lane, |it| it.bits.into()))
            }
            V128Pattern::F64x2(lanes) => {
                (0..).zip(lanes).all(|(at, lane)| is_float_match(found >> (64 * at), 64, lane, |it| it.bits))
            }
        },
        (_, WastRetCore::RefNull(_)) if kind.is_reference() => found == 0,
        (Kind::ExternRef, WastRetCore::RefExtern(Some(number))) => found == u128::from(*number) + 1,
        (Kind::ExternRef, WastRetCore::RefExtern(None)) | (Kind::FuncRef, WastRetCore::RefFunc(_)) => found != 0,
        (_, WastRetCore::Either(choices)) => choices.iter().any(|choice| is_match(kind, found, choice)),
        _ => false,
    }
}
