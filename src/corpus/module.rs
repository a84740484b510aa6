//! What a file has been read as.

use super::discover::{Format, Input};
use crate::front::Environment;
use crate::front::fossilize::PipelineStage;
use crate::front::glsl::{Shader, ShaderKind};
use crate::front::spirv::OpenConstant;
use crate::ir;
use crate::support::error::{Error, Result};

/// A whole `.spv`, `.wasm`, `.wat` or `.ir` file, or one stage of a source file.
pub enum Module {
    Binary {
        words: Vec<u32>,
        hash: u64,
    },
    /// What naga, slangc, dxc or a manifest's command has made of a source.
    Generated {
        words: Vec<u32>,
        /// WGSL's that no manifest has set. They are plain constants by now.
        overrides: Vec<OpenConstant>,
    },
    Compiled(ShaderKind, Shader),
    Recorded(PipelineStage),
    /// IR text, and what it says.
    Ir(Vec<u8>, Box<(ir::Shader, ir::Function)>),
    /// A WebAssembly module in its binary form, unless it cannot be read.
    Wasm(Result<Vec<u8>>),
    /// Another with some of its boolean constants flipped, and the name of that variant.
    Flipped(String, Box<Module>),
    /// The names are empty where the file does not tell them.
    Failed {
        /// `None` if it has not been read that far.
        entry: Option<String>,
        stage: &'static str,
        error: Error,
    },
}

impl Module {
    pub fn binary(words: Vec<u32>) -> Self {
        Self::Binary { hash: xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&words)), words }
    }

    pub(super) fn of_stage((kind, shader): (ShaderKind, Result<Shader>)) -> Self {
        match shader {
            Ok(shader) => Self::Compiled(kind, shader),
            Err(error) => Self::Failed { entry: None, stage: kind.name(), error },
        }
    }

    /// Its SPIR-V, if it has any.
    pub fn words(&self) -> Option<&[u32]> {
        match self {
            Self::Binary { words, .. } | Self::Generated { words, .. } | Self::Compiled(_, Shader { words, .. }) => {
                Some(words)
            }
            Self::Recorded(stage) => stage.words.as_deref().ok(),
            Self::Flipped(_, module) => module.words(),
            Self::Ir(..) | Self::Wasm(_) | Self::Failed { .. } => None,
        }
    }

    /// The same with other SPIR-V.
    pub(super) fn with_words(&self, words: Vec<u32>) -> Self {
        match self {
            Self::Binary { .. } => Self::binary(words),
            Self::Compiled(kind, shader) => Self::Compiled(*kind, shader.with_words(words)),
            Self::Recorded(stage) => Self::Recorded(PipelineStage { words: Ok(words), ..stage.clone() }),
            _ => Self::Generated { words, overrides: Vec::new() },
        }
    }

    /// Makes it a failure if the environment does not take its SPIR-V.
    pub(super) fn check_version(&mut self, environment: Environment, input: &Input) {
        let Some(Err(error)) = self.words().map(|words| environment.check(words)) else { return };
        match self {
            Self::Recorded(stage) => stage.words = Err(error),
            Self::Compiled(kind, _) => *self = Self::of_stage((*kind, Err(error.at(&input.name)))),
            _ => *self = failed(input, error.at(&input.name)),
        }
    }
}

/// Stands for an input that could not be read, with as much of its units' key as is known.
pub(super) fn failed(input: &Input, error: Error) -> Module {
    match (input.format, &input.pipeline) {
        (Format::Wasm | Format::Wat | Format::Wast, _) => Module::Wasm(Err(error)),
        (Format::Glsl(kind) | Format::Hlsl(kind), _) => Module::of_stage((kind, Err(error))),
        (_, Some(_)) => Module::Recorded(PipelineStage::failed(input.variant(), error)),
        _ => Module::Failed { entry: None, stage: "", error },
    }
}

/// The words of a module in either byte order.
pub fn decode_spirv(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let words = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => {
            chunks.iter().map(|&word| u32::from_le_bytes(word)).collect()
        }
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => {
            chunks.iter().map(|&word| u32::from_be_bytes(word)).collect()
        }
        _ if bytes.is_empty() => return Err(Error::invalid("the file is empty")),
        _ => return Err(Error::invalid("not SPIR-V: the file does not start with the magic number")),
    };
    if !rest.is_empty() {
        return Err(Error::invalid(format!("truncated: {} bytes are not a whole number of words", bytes.len())));
    }
    Ok(words)
}
