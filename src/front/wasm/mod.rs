//! WebAssembly 2.0, with SIMD, relaxed SIMD, exceptions, threads and tail calls, to IR.
//!
//! [`decode`] validates all but the function bodies. Each body is then validated on its own by [`Body::validate`], and
//! once all have passed, translated by a [`Reader`]. So the bodies of one module can go to many threads.

mod atomic;
mod control;
mod declarations;
mod exceptions;
mod function;
mod locals;
mod numeric;
mod vector;

use wasmparser::{
    BinaryReaderError, FuncToValidate, FuncValidatorAllocations, FunctionBody, Validator, ValidatorResources,
    WasmFeatures,
};

pub use declarations::decode;
pub use function::Reader;

use crate::ir::module::Module;
use crate::support::error::{Error, Result};
use crate::support::work;

const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::THREADS)
    .union(WasmFeatures::RELAXED_SIMD)
    .union(WasmFeatures::TAIL_CALL);

/// A module whose bodies are still to be read.
pub struct Decoded<'a> {
    pub module: Module,
    pub bodies: Vec<Body<'a>>,
    bytes: &'a [u8],
}

pub struct Body<'a> {
    validation: FuncToValidate<ValidatorResources>,
    code: FunctionBody<'a>,
    /// The most parameters and results of any of the module's types.
    widest_signature: usize,
}

impl Body<'_> {
    /// The index of its function.
    pub fn index(&self) -> u32 {
        self.validation.index
    }

    pub fn size(&self) -> usize {
        self.code.as_bytes().len()
    }

    /// Fails if it is not valid, and tells whether it makes tail calls.
    pub fn validate(&self, buffers: &mut FuncValidatorAllocations) -> Result<bool> {
        // A call of two bytes takes the validator a step for each parameter and result.
        work::spend(self.size() * (self.widest_signature / 64) * 16);
        let mut validate = |features| {
            let FuncToValidate { ref resources, index, ty, .. } = self.validation;
            let mut validator =
                FuncToValidate { resources, index, ty, features }.into_validator(std::mem::take(buffers));
            let result = validator.validate(&self.code);
            *buffers = validator.into_allocations();
            result
        };
        if validate(FEATURES - WasmFeatures::TAIL_CALL).is_ok() {
            return Ok(false);
        }
        validate(FEATURES)?;
        Ok(true)
    }
}

/// How many operators the function bodies have. Nothing is validated.
pub fn count_operators(bytes: &[u8]) -> u64 {
    let count = |payload| match payload {
        wasmparser::Payload::CodeSectionEntry(body) => {
            body.get_operators_reader().map_or(0, |operators| operators.into_iter().map_while(Result::ok).count())
        }
        _ => 0,
    };
    wasmparser::Parser::new(0).parse_all(bytes).map_while(Result::ok).map(count).sum::<usize>() as u64
}

/// The binary form of a module's text.
pub fn assemble(text: &str) -> Result<Vec<u8>> {
    let encode = || wast::parser::parse::<wast::Wat>(&wast::parser::ParseBuffer::new(text)?)?.encode();
    encode().map_err(|error| text_error(&error, text))
}

/// A fault in the text of a module or a script, with its place.
pub fn text_error(error: &wast::Error, text: &str) -> Error {
    let (line, column) = error.span().linecol_in(text);
    Error::invalid(format!("line {}, column {}: {}", line + 1, column + 1, error.message()))
}

/// A fault that the validator found, before it is known whether a later proposal would allow it.
impl From<BinaryReaderError> for Error {
    fn from(error: BinaryReaderError) -> Error {
        Error::invalid(format!("at offset {:#x}: {}", error.offset(), error.message()))
    }
}

impl Decoded<'_> {
    /// The module's error, given that of a body.
    pub fn explain(&self, error: Error) -> Error {
        explain(self.bytes, error)
    }
}

/// A module that is valid with later proposals is unsupported, and not invalid.
#[cold]
fn explain(bytes: &[u8], error: Error) -> Error {
    let validate = |features| Validator::new_with_features(features).validate_all(bytes).map(drop);
    if wasmparser::Parser::is_component(bytes) {
        return Error::unsupported("a component, of the component-model proposal");
    }
    if error.status != crate::support::error::Status::Invalid || validate(WasmFeatures::all()).is_err() {
        return error;
    }
    let named = validate(FEATURES).err().and_then(|error| error.missing_wasm_feature());
    let is_needed = |&feature: &WasmFeatures| validate(WasmFeatures::all() - feature).is_err();
    let needed = named.unwrap_or_else(|| (WasmFeatures::all() - FEATURES).iter().filter(is_needed).collect());
    let names: Vec<_> = needed.iter_names().map(|(name, _)| name.to_lowercase().replace('_', "-")).collect();
    Error::unsupported(format!("needs the {} proposal: {error}", names.join(" and the ")))
}
