//! GLSL and HLSL to SPIR-V, through glslang.
//!
//! Each stage goes to a [`helper`] process, so that a crash inside glslang costs that stage alone. There [`stage`]
//! preprocesses it in its own dialect, [`upgrade`] rewrites the tokens into GLSL for Vulkan, and glslang compiles the
//! result. Back in this process, [`link`] gives the stages of a program their locations and bindings. glslang costs
//! more than the rest of the compiler together, so the linked program goes into the [`cache`].

mod cache;
mod crash;
mod fixed_function;
#[cfg_attr(not(feature = "sources"), path = "no_glslang.rs")]
mod glslang;
mod headers;
mod hlsl;
mod link;
mod log;
mod modern_hlsl;
pub mod module;
mod overflow;
pub mod reflect;
mod stage;
mod textures;
mod tokens;
mod upgrade;

use std::borrow::Cow;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::headers::Include;
pub use self::hlsl::with_registers_apart;
pub use self::reflect::Reflection;
pub use super::dialect::{ShaderKind, Version};
use super::shader_test::{Content, Script, Section};
use super::{Environment, Place};
use crate::support::cache::Cache;
use crate::support::error::{Error, Result, Status};
use crate::support::helper;
use crate::support::helper::Helper;
use crate::support::watchdog;

/// The argument that makes this program glslang's helper.
pub const HELPER_COMMAND: &str = "glslang-helper";

/// glslang frees all that it has made after each shader. With this, the C library keeps those blocks at hand.
const MALLOC_TUNING: &str =
    "glibc.malloc.tcache_count=65535:glibc.malloc.trim_threshold=33554432:glibc.malloc.mmap_threshold=8388608";

pub fn serve() -> std::io::Result<()> {
    watchdog::start();
    helper::serve(|request| watchdog::compiling(|| stage::compile(&request)))
}

/// What holds for all stages of a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub file: Place,
    pub include_folders: Vec<Place>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub environment: Environment,
}

/// Checks `NAME` or `NAME=VALUE`.
pub fn parse_define(text: &str) -> Result<String, &'static str> {
    if !text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        Err("a macro's name starts with a letter or an underscore")
    } else if text.contains(['\n', '\r']) {
        Err("a macro takes one line")
    } else {
        Ok(text.to_owned())
    }
}

/// One compiled stage of a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shader {
    /// SPIR-V for Vulkan, with `OpLine`.
    pub words: Vec<u32>,
    /// glslang's, each with its place.
    pub warnings: Vec<String>,
    /// `None` when the script gave the words themselves, which may then be anything.
    notes: Option<reflect::Notes>,
}

impl Shader {
    pub fn with_words(&self, words: Vec<u32>) -> Self {
        Self { words, warnings: self.warnings.clone(), notes: self.notes.clone() }
    }

    /// The shader's interface, by the names that its source uses. It is empty for a shader that had no source.
    pub fn reflect(&self) -> Reflection {
        self.notes.as_ref().map(|notes| reflect::reflect(&self.words, notes)).unwrap_or_default()
    }
}

/// The stages of one file, in pipeline order. Each fails alone.
pub type Program = Vec<(ShaderKind, Result<Shader>)>;

/// Turns a file's bytes into text. Comments are often in some other encoding than UTF-8.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let is_utf8 = matches!(text, Cow::Borrowed(_));
    // In GLSL a carriage return ends a line, with or without a line feed.
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text };
    if is_utf8 { text } else { String::from_iter(text.split_inclusive('\n').map(without_half_letter)).into() }
}

/// In Shift-JIS, GBK and Big5 the second byte of a letter may be that of a backslash. At the end of a comment it would
/// make the next line a comment too.
fn without_half_letter(line: &str) -> Cow<'_, str> {
    match line.strip_suffix("\\\n") {
        Some(start) if start.ends_with(|letter: char| !letter.is_ascii()) => format!("{start}\n").into(),
        _ => line.into(),
    }
}

const PASSTHROUGH: &str = "#version 450\nin vec4 piglit_vertex;\nvoid main() { gl_Position = piglit_vertex; }\n";

/// One thread's way to glslang. The helper process starts on the first cache miss and ends with this value.
pub struct Frontend {
    pub cache: Option<&'static Cache>,
    pub helper: Helper,
    /// Where `#include` looked for the last program.
    pub includes: Vec<PathBuf>,
}

impl Frontend {
    pub fn new(use_cache: bool) -> Self {
        Self {
            cache: use_cache.then(Cache::shared).flatten(),
            helper: Helper::new("glslang", HELPER_COMMAND, watchdog::STALLED)
                .with_variable("GLIBC_TUNABLES", MALLOC_TUNING),
            includes: Vec::new(),
        }
    }

    /// Compiles a file that holds one stage.
    pub fn compile_file(&mut self, setting: &Setting, kind: ShaderKind, text: &str) -> Program {
        let script = Script { sections: vec![Section { content: Content::Glsl(kind), first_line: 1, text }] };
        self.compile_script(setting, &script)
    }

    pub fn compile_hlsl(&mut self, setting: &Setting, kind: ShaderKind, entry: &str, text: &str) -> Program {
        self.compile_stages(&[stage::Request {
            setting: setting.clone(),
            kind,
            sources: vec![stage::Source { first_line: 1, text: text.to_owned() }],
            required: None,
            hlsl_entry: Some(entry.to_owned()),
            only_statements: None,
        }])
    }

    /// Compiles and links the shader sections of a script.
    pub fn compile_script(&mut self, setting: &Setting, script: &Script) -> Program {
        let required = script.required_glsl();
        let mut requests = Vec::new();
        let mut program = Program::new();
        for kind in ShaderKind::ALL {
            let sources = sources(script, kind);
            if sources.is_empty() {
                program.extend(other_language(&setting.file.name, script, kind).map(|shader| (kind, shader)));
            } else {
                requests.push(stage::Request {
                    setting: setting.clone(),
                    kind,
                    sources,
                    required,
                    hlsl_entry: None,
                    only_statements: None,
                });
            }
        }
        program.extend(self.compile_stages(&requests));
        program.sort_by_key(|(kind, _)| *kind);
        program
    }

    /// The helper's own failure, with its place.
    fn explain_failure(&mut self, request: &stage::Request, mut error: Error) -> Error {
        let mut place = None;
        if request.hlsl_entry.is_some() && error.status == Status::Internal {
            place = crash::search(|count| {
                let shortened = stage::Request { only_statements: Some(count), ..request.clone() };
                self.helper.ask::<stage::Reply>(&shortened).ok()?.survival
            });
            error.message += hlsl::ADVICE;
        }
        error.at(place.as_ref().unwrap_or(&request.setting.file.name))
    }

    fn compile_stages(&mut self, requests: &[stage::Request]) -> Program {
        let slot = self.cache.and_then(|cache| cache::Slot::new(cache, requests));
        if let Some((includes, program)) = slot.as_ref().and_then(cache::Slot::load) {
            self.includes = Vec::from_iter(includes.into_iter().map(|include| include.path));
            return program;
        }
        let mut program = Program::new();
        let mut includes = Vec::new();
        let mut repeatable = true;
        for request in requests {
            let stage_slot = self.cache.and_then(|cache| cache::StageSlot::new(cache, request));
            if let Some(shader) = stage_slot.as_ref().and_then(cache::StageSlot::load) {
                program.push((request.kind, Ok(shader)));
                continue;
            }
            let reply = self.helper.ask_or_answer(request, stage::compile).unwrap_or_else(|error| {
                // A helper may also die of the machine's state, which the next run need not share.
                repeatable = false;
                stage::Reply { shader: Err(self.explain_failure(request, error)), includes: Vec::new(), survival: None }
            });
            if let (Some(slot), Ok(shader)) = (stage_slot, &reply.shader) {
                slot.store(shader);
            }
            includes.extend(reply.includes);
            program.push((request.kind, reply.shader));
        }
        link::link(&mut program);
        if let Some(slot) = slot.filter(|_| repeatable) {
            slot.store(&includes, &program);
        }
        self.includes = Vec::from_iter(includes.into_iter().map(|include| include.path));
        program
    }
}

fn sources(script: &Script, kind: ShaderKind) -> Vec<stage::Source> {
    let source = |section: &Section| {
        let text = match section.content {
            Content::Glsl(of) if of == kind => section.text,
            Content::Passthrough if kind == ShaderKind::Vertex => PASSTHROUGH,
            _ => return None,
        };
        Some(stage::Source { first_line: section.first_line, text: text.to_owned() })
    };
    script.sections.iter().filter_map(source).collect()
}

/// The stage `kind` of a script that has no GLSL for it.
fn other_language(file: &str, script: &Script, kind: ShaderKind) -> Option<Result<Shader>> {
    let place = |line: u32| format!("{file}:{line}");
    script.sections.iter().find_map(|section| match section.content {
        Content::Foreign(of, language) if of == kind => {
            Some(Err(Error::unsupported(format!("{language} is not supported")).at(place(section.first_line - 1))))
        }
        Content::Binary(of) if of == kind => {
            let texts = section.lines().flat_map(|(line, text)| text.split_whitespace().map(move |word| (line, word)));
            let words = texts.map(|(line, word)| {
                u32::from_str_radix(word, 16)
                    .map_err(|_| Error::invalid(format!("'{word}' is not a hexadecimal word")).at(place(line)))
            });
            Some(words.collect::<Result<_>>().map(|words| Shader { words, warnings: Vec::new(), notes: None }))
        }
        _ => None,
    })
}
