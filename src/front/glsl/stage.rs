//! One stage from its sources to SPIR-V. This is the work of a helper process.

use serde::{Deserialize, Serialize};

use super::crash::Survival;
use super::glslang::Glslang;
use super::headers::{Headers, Include, quotable};
use super::log::{diagnosis, warnings};
use super::module::{Module, Variable};
use super::reflect::{self, Notes, ResourceKind};
use super::tokens::{Tokens, directive};
use super::upgrade::{Upgraded, upgrade};
use super::{Setting, Shader, ShaderKind, Version, hlsl};
use crate::front::source_text;
use crate::support::error::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub setting: Setting,
    pub kind: ShaderKind,
    /// Separately compiled parts of the stage.
    pub sources: Vec<Source>,
    /// What an OpenGL script requires, which is the version of a source without `#version`.
    pub required: Option<Version>,
    /// The function to compile, if the source is HLSL.
    pub hlsl_entry: Option<String>,
    /// To find a crash: how many statements of the HLSL to compile. The reply then has no shader.
    pub only_statements: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub first_line: u32,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub shader: Result<Shader>,
    pub includes: Vec<Include>,
    pub survival: Option<Survival>,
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
    let mut headers = Headers::new(&request.setting.file, &request.setting.include_folders);
    if let Some(count) = request.only_statements {
        let survival = hlsl::try_start(request, count, &mut headers);
        return Reply { shader: Err(Error::internal("it was only tried")), includes: Vec::new(), survival };
    }
    let mut shader = compile_stage(request, &mut headers);
    if let Err(error) = &mut shader
        && request.hlsl_entry.is_none()
        && hlsl::resembles(&request.sources[0].text)
    {
        error.message += "; if this is HLSL, say so with --language hlsl or in a shadermill.toml";
    }
    Reply { shader, includes: headers.tried, survival: None }
}

fn compile_stage(request: &Request, headers: &mut Headers) -> Result<Shader> {
    let kind = request.kind;
    let file = &request.setting.file.name;
    let mut glslang = Glslang::new(kind, request.setting.environment).map_err(|error| error.at(file))?;
    let (words, notes) = match &request.hlsl_entry {
        Some(entry) => hlsl::compile(&mut glslang, request, entry, headers)?,
        None => compile_glsl(&mut glslang, request, headers)?,
    };
    Ok(Shader { words: source_text::without_text(&words), warnings: warnings(&glslang.log, file), notes: Some(notes) })
}

fn compile_glsl(glslang: &mut Glslang, request: &Request, headers: &mut Headers) -> Result<(Vec<u32>, Notes)> {
    let kind = request.kind;
    let file = &request.setting.file.name;
    let mut notes = Notes::default();
    let mut parts: Vec<Upgraded> = Vec::new();
    for source in &request.sources {
        let (text, version) = preprocess(glslang, request, source, headers)?;
        parts.push(upgrade(&text, kind, version, request.sources.len() > 1, &mut notes));
    }
    let failure = |log: String| diagnosis(&log, file);
    let words = glslang.compile(parts.iter().map(|part| &part.text[..])).map_err(failure)?;
    let module = Module::new(&words);
    let is_nested =
        |variable: &&Variable| module.array(variable.pointee).is_some_and(|(inner, _)| module.array(inner).is_some());
    if let Some(variable) =
        module.variables.iter().filter(is_nested).find(|variable| ResourceKind::of(&module, variable).is_some())
    {
        let name = module.interface_name(variable);
        return Err(Error::unsupported(format!("{file}: '{name}': Vulkan has no arrays of arrays of descriptors")));
    }
    if parts.iter().any(|part| part.with_initializers.is_some()) {
        let texts = parts.iter().map(|part| &part.with_initializers.as_ref().unwrap_or(&part.text)[..]);
        notes.initializers = reflect::initializers(&glslang.compile(texts).map_err(failure)?);
    }
    Ok((words, notes))
}

/// Preprocesses a source as the version that it claims, so that `__VERSION__` and `GL_ES` choose what they would.
fn preprocess(
    glslang: &mut Glslang,
    request: &Request,
    source: &Source,
    headers: &mut Headers,
) -> Result<(String, Version)> {
    let file = &request.setting.file.name;
    let mut tokens = Tokens::new(&source.text);
    let mut version = request.required.unwrap_or(Version { number: 110, es: false });
    let mut profile = "";
    let mut preamble = String::new();
    let mut has_macros = ["__", "\\", "\""].iter().any(|sign| source.text.contains(sign));
    for index in tokens.indices() {
        let token = tokens.get(index);
        if !token.starts_with('#') {
            // The compiler defines these, by the version.
            has_macros |= token.starts_with("GL_") || token == "VULKAN";
            continue;
        }
        match directive(token)[..] {
            ["version", ref words @ ..] if index == 0 => {
                let place = format!("{file}:{}", source.first_line + tokens.line(index));
                (version, profile) = parse_version(words).map_err(|error| error.at(place))?;
            }
            ["extension", name, _] if ABSORBED_EXTENSIONS.contains(&name) => {
                preamble += &format!("#define {name} 1\n");
            }
            ["extension", _, _] => continue,
            _ => {
                has_macros = true;
                continue;
            }
        }
        tokens.replace(index, "");
    }
    // ES 3.00 is upgraded to the desktop's GLSL. Only there does glslang have what is absorbed, and atomic counters.
    let needs_desktop = !preamble.is_empty() || source.text.contains("atomic_uint");
    let upgrade_from = if version.es && needs_desktop { Version { number: 300, es: true } } else { version };
    preamble += &self::preamble(&request.setting.defines);
    if version.es && version.number >= 300 {
        profile = "es";
    }
    let text = format!(
        "#version {} {profile}\n#extension GL_GOOGLE_include_directive : enable\n#line {} \"{}\"\n{}\n",
        version.number,
        source.first_line - u32::from(version.line_names_itself()),
        quotable(file),
        tokens.print()
    );
    // Every version has these two stages, so the preprocessor would have nothing to expand and nothing to refuse.
    if !has_macros && preamble.is_empty() && matches!(request.kind, ShaderKind::Vertex | ShaderKind::Fragment) {
        return Ok((text, upgrade_from));
    }
    let for_vulkan = request.required.is_none()
        && profile != "compatibility"
        && version.number >= if version.es { 310 } else { 140 };
    // GL_ARB_compute_shader works in versions for which glslang has no compute stage.
    let early_compute = request.kind == ShaderKind::Compute && !version.es && version.number < 420;
    let kind = if early_compute { ShaderKind::Vertex } else { request.kind };

    let mut includer = |name: &str, from: &str, quoted: bool| headers.find(name, from, quoted);
    match glslang.preprocess(kind, for_vulkan, &preamble, &text, &mut includer) {
        Ok(text) => Ok((text, upgrade_from)),
        Err(log) => Err(diagnosis(&log, file)),
    }
}

pub(super) fn preamble(defines: &[String]) -> String {
    defines.iter().map(|define| format!("#define {}\n", define.replacen('=', " ", 1))).collect()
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
