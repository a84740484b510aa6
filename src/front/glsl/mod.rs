//! GLSL and HLSL to SPIR-V, through glslang.
//!
//! Each stage goes to a [`helper`] process, so that a crash inside glslang costs that stage alone. There [`stage`]
//! preprocesses it in its own dialect, [`upgrade`] rewrites the tokens into GLSL for Vulkan, and glslang compiles the
//! result. Back in this process, [`link`] gives the stages of a program their locations and bindings. glslang costs
//! more than the rest of the compiler together, so the linked program goes into the [`cache`].

mod cache;
mod fixed_function;
mod glslang;
mod hlsl;
mod link;
pub mod module;
pub mod reflect;
mod stage;
mod textures;
mod tokens;
mod upgrade;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::module::without_lines;
pub use self::reflect::Reflection;
use super::shader_test::{Content, Script, Section};
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::helper::{self, Helper};

/// The argument that makes this program glslang's helper.
pub const HELPER_COMMAND: &str = "glslang-helper";

/// The largest real shaders take glslang a second or two. Structures that double at each level take it for ever.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub fn serve() -> std::io::Result<()> {
    crate::watchdog::start();
    helper::serve(|request| stage::compile(&request))
}

/// The stages that a file's extension or a script's section can name. The compiler takes three of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ShaderKind {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Compute,
}

impl ShaderKind {
    pub const ALL: [Self; 6] = [
        Self::Vertex,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Geometry,
        Self::Fragment,
        Self::Compute,
    ];

    pub fn name(self) -> &'static str {
        ["vertex", "tessellation_control", "tessellation_evaluation", "geometry", "fragment", "compute"][self as usize]
    }

    pub fn extension(self) -> &'static str {
        ["vert", "tesc", "tese", "geom", "frag", "comp"][self as usize]
    }
}

/// A GLSL version as `#version` writes it: 110, or 300 with `es`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub es: bool,
}

/// What `-I` and `-D` say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub include_paths: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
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

impl Options {
    /// These and then `other`'s folders, and `other`'s value for a macro that both define.
    pub fn with(&self, other: &Options) -> Options {
        let name = |define: &'_ String| define.split('=').next().map(str::to_owned);
        let kept = self.defines.iter().filter(|own| other.defines.iter().all(|define| name(define) != name(own)));
        Options {
            include_paths: [&self.include_paths[..], &other.include_paths].concat(),
            defines: kept.chain(&other.defines).cloned().collect(),
        }
    }
}

/// One compiled stage of a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shader {
    /// SPIR-V for Vulkan 1.2, with `OpLine`.
    pub words: Vec<u32>,
    /// `None` when the script gave the words themselves, which may then be anything.
    notes: Option<reflect::Notes>,
}

impl Shader {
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
    // In GLSL a carriage return ends a line, with or without a line feed.
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

const PASSTHROUGH: &str = "#version 450\nin vec4 piglit_vertex;\nvoid main() { gl_Position = piglit_vertex; }\n";

/// One thread's way to glslang. The helper process starts on the first cache miss and ends with this value.
pub struct Frontend {
    cache: Option<&'static Cache>,
    pub helper: Helper,
    /// Where `#include` looked for the last program.
    pub includes: Vec<PathBuf>,
}

impl Frontend {
    pub fn new(use_cache: bool) -> Self {
        Self {
            cache: use_cache.then(Cache::shared).flatten(),
            helper: Helper::new("glslang", HELPER_COMMAND, TIME_LIMIT),
            includes: Vec::new(),
        }
    }

    /// Compiles a file that holds one stage.
    pub fn compile_file(&mut self, path: &Path, kind: ShaderKind, text: &str, options: &Options) -> Program {
        let script = Script { sections: vec![Section { content: Content::Glsl(kind), first_line: 1, text }] };
        self.compile_script(path, &script, options)
    }

    pub fn compile_hlsl(
        &mut self,
        path: &Path,
        kind: ShaderKind,
        entry: &str,
        text: &str,
        options: &Options,
    ) -> Program {
        let (path, sources) =
            (path.to_string_lossy().into_owned(), vec![stage::Source { first_line: 1, text: text.to_owned() }]);
        let hlsl_entry = Some(entry.to_owned());
        self.compile_stages(&[stage::Request {
            path,
            kind,
            sources,
            required: None,
            hlsl_entry,
            options: options.clone(),
        }])
    }

    /// Compiles and links the shader sections of a script. `path` names it in messages and anchors `#include`.
    pub fn compile_script(&mut self, path: &Path, script: &Script, options: &Options) -> Program {
        let required = script.required_glsl();
        let (mut requests, mut program) = (Vec::new(), Program::new());
        for kind in ShaderKind::ALL {
            let sources = sources(script, kind);
            if sources.is_empty() {
                program.extend(other_language(path, script, kind).map(|shader| (kind, shader)));
            } else {
                let path = path.to_string_lossy().into_owned();
                requests.push(stage::Request {
                    path,
                    kind,
                    sources,
                    required,
                    hlsl_entry: None,
                    options: options.clone(),
                });
            }
        }
        program.extend(self.compile_stages(&requests));
        program.sort_by_key(|(kind, _)| *kind);
        program
    }

    fn compile_stages(&mut self, requests: &[stage::Request]) -> Program {
        let slot = self.cache.and_then(|cache| cache::Slot::new(cache, requests));
        if let Some((includes, program)) = slot.as_ref().and_then(cache::Slot::load) {
            self.includes = Vec::from_iter(includes.into_iter().map(|include| include.path));
            return program;
        }
        let (mut program, mut includes, mut repeatable) = (Program::new(), Vec::new(), true);
        for request in requests {
            let reply = self.helper.ask::<stage::Reply>(request).unwrap_or_else(|error| {
                // A helper may also die of the machine's state, which the next run need not share.
                repeatable = false;
                stage::Reply { shader: Err(error.at(&request.path)), includes: Vec::new() }
            });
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
fn other_language(path: &Path, script: &Script, kind: ShaderKind) -> Option<Result<Shader>> {
    let place = |line: u32| format!("{}:{line}", path.display());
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
            Some(words.collect::<Result<_>>().map(|words| Shader { words, notes: None }))
        }
        _ => None,
    })
}
