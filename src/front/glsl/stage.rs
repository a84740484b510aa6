//! One stage from its sources to SPIR-V. This is the work of a helper process.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::module::{Module, Variable};
use super::reflect::{self, Notes, ResourceKind};
use super::tokens::{PREFIX, Tokens, directive};
use super::upgrade::{Upgraded, upgrade};
use super::{Options, Shader, ShaderKind, Version, glslang, hlsl};
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub path: String,
    pub kind: ShaderKind,
    /// Separately compiled parts of the stage.
    pub sources: Vec<Source>,
    /// What an OpenGL script requires, which is the version of a source without `#version`.
    pub required: Option<Version>,
    /// The function to compile, if the source is HLSL.
    pub hlsl_entry: Option<String>,
    pub options: Options,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub first_line: u32,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub shader: Result<Shader>,
    pub includes: Vec<Include>,
}

/// A place where `#include` looked, and what it found.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Include {
    pub path: PathBuf,
    hash: Option<u128>,
}

impl Include {
    fn read(path: &Path) -> (Self, Option<Vec<u8>>) {
        // Reading a device or a pipe might never end.
        let bytes = path.is_file().then(|| fs::read(path).ok()).flatten();
        (Self { path: path.to_owned(), hash: bytes.as_deref().map(xxh3_128) }, bytes)
    }

    pub fn is_current(&self) -> bool {
        Self::read(&self.path).0 == *self
    }
}

/// Extensions that glslang does not know by name, and that add nothing to the GLSL 4.50 which we compile.
const ABSORBED_EXTENSIONS: &[&str] = &[
    "GL_AMD_conservative_depth",
    "GL_ARB_ES3_1_compatibility",
    "GL_ARB_arrays_of_arrays",
    "GL_ARB_conservative_depth",
    "GL_ARB_cull_distance",
    "GL_ARB_draw_buffers",
    "GL_ARB_shader_precision",
    "GL_ARB_texture_query_levels",
    "GL_EXT_draw_buffers",
    "GL_EXT_draw_instanced",
    "GL_EXT_gpu_shader4",
    "GL_EXT_separate_shader_objects",
    "GL_EXT_texture_array",
    "GL_MESA_shader_integer_functions",
    "GL_NV_image_formats",
];

pub fn compile(request: &Request) -> Reply {
    let mut includes = Vec::new();
    let mut shader = compile_sources(request, &mut includes);
    if let Err(error) = &mut shader
        && request.hlsl_entry.is_none()
        && hlsl::resembles(&request.sources[0].text)
    {
        error.message += "; if this is HLSL, say so with --language hlsl or in a shadermill.toml";
    }
    Reply { shader, includes }
}

fn compile_sources(request: &Request, includes: &mut Vec<Include>) -> Result<Shader> {
    let kind = request.kind;
    if !matches!(kind, ShaderKind::Vertex | ShaderKind::Fragment | ShaderKind::Compute) {
        return Err(Error::unsupported(format!("{}: {} shaders are not supported", request.path, kind.name())));
    }
    if let Some(entry) = &request.hlsl_entry {
        return hlsl::compile(request, entry, includes);
    }
    let mut notes = Notes::default();
    let mut parts: Vec<Upgraded> = Vec::new();
    for source in &request.sources {
        let (text, version) = preprocess(request, source, includes)?;
        parts.push(upgrade(&text, kind, version, request.sources.len() > 1, &mut notes));
    }
    let failure = |log: String| diagnosis(&log, &request.path);
    let words = glslang::compile(kind, parts.iter().map(|part| &part.text[..])).map_err(failure)?;
    let module = Module::new(&words);
    let is_nested =
        |variable: &&Variable| module.array(variable.pointee).is_some_and(|(inner, _)| module.array(inner).is_some());
    if let Some(variable) =
        module.variables.iter().filter(is_nested).find(|variable| ResourceKind::of(&module, variable).is_some())
    {
        let name = module.interface_name(variable);
        return Err(Error::unsupported(format!(
            "{}: '{name}': Vulkan has no arrays of arrays of descriptors",
            request.path
        )));
    }
    if parts.iter().any(|part| part.with_initializers.is_some()) {
        let texts = parts.iter().map(|part| &part.with_initializers.as_ref().unwrap_or(&part.text)[..]);
        notes.initializers = reflect::initializers(&glslang::compile(kind, texts).map_err(failure)?);
    }
    Ok(Shader { words, notes: Some(notes) })
}

/// Preprocesses a source as the version that it claims, so that `__VERSION__` and `GL_ES` choose what they would.
fn preprocess(request: &Request, source: &Source, includes: &mut Vec<Include>) -> Result<(String, Version)> {
    let mut tokens = Tokens::new(&source.text);
    let (mut version, mut profile) = (request.required.unwrap_or(Version { number: 110, es: false }), "");
    let mut preamble = String::new();
    for index in tokens.indices() {
        match directive(tokens.get(index))[..] {
            ["version", ref words @ ..] if index == 0 => {
                let place = format!("{}:{}", request.path, source.first_line + tokens.line(index));
                (version, profile) = parse_version(words).map_err(|error| error.at(place))?;
            }
            ["extension", name, _] if ABSORBED_EXTENSIONS.contains(&name) => {
                preamble += &format!("#define {name} 1\n");
            }
            _ => continue,
        }
        tokens.replace(index, "");
    }
    // ES 3.00 is upgraded to the desktop's GLSL. Only there does glslang have what is absorbed, and atomic counters.
    let needs_desktop = !preamble.is_empty() || source.text.contains("atomic_uint");
    let upgrade_from = if version.es && needs_desktop { Version { number: 300, es: true } } else { version };
    preamble += &self::preamble(&request.options);
    if version.es && version.number >= 300 {
        profile = "es";
    }
    let text = format!(
        "#version {} {profile}\n#extension GL_GOOGLE_include_directive : enable\n#line {} \"{}\"\n{}\n",
        version.number,
        source.first_line - u32::from(version.line_names_itself()),
        quotable(Path::new(&request.path)),
        tokens.print()
    );
    let for_vulkan = request.required.is_none()
        && profile != "compatibility"
        && version.number >= if version.es { 310 } else { 140 };
    // GL_ARB_compute_shader works in versions for which glslang has no compute stage.
    let early_compute = request.kind == ShaderKind::Compute && !version.es && version.number < 420;
    let kind = if early_compute { ShaderKind::Vertex } else { request.kind };

    let mut includer = |name: &str, from: &str, quoted: bool| find_header(request, includes, name, from, quoted);
    match glslang::preprocess(kind, for_vulkan, &preamble, &text, &mut includer) {
        Ok(text) => Ok((text, upgrade_from)),
        Err(log) => Err(diagnosis(&log, &request.path)),
    }
}

pub(super) fn preamble(options: &Options) -> String {
    options.defines.iter().map(|define| format!("#define {}\n", define.replacen('=', " ", 1))).collect()
}

/// The name and the text of a header. Each place that is tried goes into `includes`.
pub(super) fn find_header(
    request: &Request,
    includes: &mut Vec<Include>,
    name: &str,
    from: &str,
    quoted: bool,
) -> Option<(String, String)> {
    // glslang asks again, as if for `<name>`, when the quoted form is not found.
    let beside = [Path::new(if from.is_empty() { request.path.as_str() } else { from }).parent()?.to_owned()];
    let folders = if quoted { &beside[..] } else { &request.options.include_paths };
    folders.iter().find_map(|folder| {
        let path = folder.join(name);
        let (include, bytes) = Include::read(&path);
        if !includes.contains(&include) {
            includes.push(include);
        }
        Some((quotable(&path), super::decode(&bytes?).into_owned() + "\n"))
    })
}

impl Version {
    /// Before GLSL 3.30, `#line 7` numbers its own line and not the next.
    pub(super) fn line_names_itself(self) -> bool {
        !self.es && self.number < 330
    }
}

fn parse_version<'a>(words: &[&'a str]) -> Result<(Version, &'a str)> {
    let number = words.first().and_then(|word| word.parse().ok()).unwrap_or(0);
    let profile = words.get(1).copied().unwrap_or_default();
    let es = match (number, profile) {
        (100, "") | (300 | 310 | 320, "es") => true,
        (110 | 120 | 130 | 140, "") => false,
        (150 | 330 | 400 | 410 | 420 | 430 | 440 | 450 | 460, "" | "core" | "compatibility") => false,
        _ => return Err(Error::invalid(format!("'#version {}' is not a version of GLSL", words.join(" ")))),
    };
    Ok((Version { number, es }, profile))
}

/// A path as it can stand in a `#line` directive.
pub(super) fn quotable(path: &Path) -> String {
    path.to_string_lossy().replace(['"', '\\', '\n', '\r'], "?")
}

/// The first error of glslang's log. The later ones mostly follow from it.
pub(super) fn diagnosis(log: &str, path: &str) -> Error {
    let mut lines = log.lines().skip_while(|line| !line.starts_with("ERROR: "));
    let Some(first) = lines.next() else {
        return Error::internal(format!("{path}: glslang failed without an error"));
    };
    let mut message = first["ERROR: ".len()..].trim().to_owned();
    if message.ends_with(':') {
        // The linker names the culprit on the next line.
        message = format!("{message} {}", lines.next().unwrap_or_default().trim());
    }
    let message = message.replace(PREFIX, "").replace(" '' : ", " ").replace("' : ", "': ").replace("  ", " ");
    let has_place = message
        .split(": ")
        .next()
        .and_then(|place| place.rsplit_once(':'))
        .is_some_and(|(file, line)| line.parse::<u32>().is_ok() && file.parse::<i32>().is_err());
    let lacking =
        ["extension not supported", "generating SPIR-V", "not supported by glslang", "targeted SPIR-V version"];
    let error = if lacking.iter().any(|phrase| message.contains(phrase)) {
        Error::unsupported(message)
    } else if ["includes nest over", "includes number over"].iter().any(|phrase| message.contains(phrase)) {
        Error::limit(message.replace("'#error': ", ""))
    } else if message.ends_with("memory exhausted") {
        // That is how its parser says that its stack is full.
        Error::limit(message.replace("memory exhausted", "it nests too deep for glslang"))
    } else {
        Error::invalid(message)
    };
    if has_place { error } else { error.at(path) }
}
