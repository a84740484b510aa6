//! HLSL, as far as glslang takes it.

use rustc_hash::FxHashSet;
use spirv::Decoration;

use super::crash::{Survival, shortened};
use super::glslang::{Glslang, Hlsl, NO_ENTRY_POINT};
use super::headers::{Headers, quotable};
use super::link::decorate;
use super::log::diagnosis;
use super::modern_hlsl::rewrite;
use super::module::Module;
use super::reflect::{Notes, ResourceKind};
use super::stage::{Request, preamble};
use super::tokens::Tokens;
use crate::support::error::{Error, Result};

/// What ends a message about a source that another compiler may take.
pub const ADVICE: &str = "; for HLSL that glslang lacks, pass --hlsl-compiler dxc or slangc";

/// How a resource came by its binding, from the strongest claim to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// Written for Vulkan, where two resources at one binding are meant.
    Attribute,
    /// Direct3D numbers `b`, `s`, `t` and `u` apart.
    Register,
    None,
}

pub fn compile(
    glslang: &mut Glslang,
    request: &Request,
    entry: &str,
    headers: &mut Headers,
) -> Result<(Vec<u32>, Notes)> {
    let file = &request.setting.file.name;
    let compiled = preprocess(glslang, request, entry, headers).and_then(|shader| {
        let text = rewrite(&shader.text);
        Ok(bind(&glslang.compile_hlsl(shader, &text)?, &text))
    });
    match compiled {
        Ok(bound) => Ok(bound),
        Err(log) if log.contains(NO_ENTRY_POINT) && !log.contains("ERROR: ") => {
            Err(Error::invalid(format!("there is no function `{entry}`; --entry names another")).at(file))
        }
        Err(log) => {
            let error = diagnosis(&log, file);
            let is_of_preprocessor = error.message.contains("'#");
            Err(if is_of_preprocessor { error } else { Error { message: error.message + ADVICE, ..error } })
        }
    }
}

fn preprocess(glslang: &mut Glslang, request: &Request, entry: &str, headers: &mut Headers) -> Result<Hlsl, String> {
    let text = format!("#line 1 \"{}\"\n{}\n", quotable(&request.setting.file.name), request.sources[0].text);
    let mut includer = |name: &str, from: &str, quoted: bool| headers.find(name, from, quoted);
    glslang.preprocess_hlsl(entry, &preamble(&request.setting.defines), &text, &mut includer)
}

/// Compiles the first statements of the source, and drops what comes of it.
pub fn try_start(request: &Request, count: usize, headers: &mut Headers) -> Option<Survival> {
    let mut glslang = Glslang::new(request.kind, request.setting.environment).ok()?;
    let shader = preprocess(&mut glslang, request, request.hlsl_entry.as_ref()?, headers).ok()?;
    let (start, survival) = shortened(&rewrite(&shader.text), count);
    shader.attempt(&start);
    Some(survival)
}

/// Another compiler's module, with bindings of their own for the registers that it has given one. `text` is its source.
pub fn with_registers_apart(words: Vec<u32>, text: &str) -> Vec<u32> {
    let (bound, notes) = bind(&words, text);
    if notes.moved_bindings.is_empty() { words } else { bound }
}

/// The names that are declared with a `vk::binding`, and those with a `register`.
///
/// The SPIR-V does not tell: glslang gives binding 0 to whatever has neither.
fn claims(text: &str) -> [FxHashSet<&str>; 2] {
    let tokens = Tokens::new(text);
    let mut claims = <[FxHashSet<&str>; 2]>::default();
    let mut name = "";
    let mut has_attribute = false;
    let mut depth = 0u32;
    for index in tokens.indices() {
        match [tokens.before(index), tokens.get(index), tokens.get(index + 1)] {
            [_, ";" | "{" | "}", _] => (has_attribute, depth) = (false, 0),
            [_, "[" | "(", _] => depth += 1,
            [_, "]" | ")", _] => depth = depth.saturating_sub(1),
            [":", "binding", "("] | ["(" | ",", "binding", "="] => has_attribute = true,
            [":", "register", "("] => _ = claims[Claim::Register as usize].insert(name),
            [before, word, ":" | "[" | "," | ";" | "{"] if before != ":" && depth == 0 => {
                name = word;
                claims[Claim::Attribute as usize].extend(has_attribute.then_some(word));
            }
            _ => {}
        }
    }
    claims
}

/// Keeps the bindings that the source names, unless two registers meet, and gives the lowest free ones to the rest.
///
/// Names decide the order, so that all entry points of a file agree.
fn bind(words: &[u32], text: &str) -> (Vec<u32>, Notes) {
    let module = Module::new(words);
    let [attributes, registers] = claims(text);
    let resources = module.variables.iter().filter(|variable| ResourceKind::of(&module, variable).is_some());
    let mut resources = Vec::from_iter(resources.map(|variable| {
        let number = |decoration| module.decoration(variable.id, None, decoration).unwrap_or(0);
        let name = module.own_name(variable);
        let binding = number(Decoration::Binding);
        let claim = match &name[..] {
            name if attributes.contains(name) => Claim::Attribute,
            name if registers.contains(name) || binding != 0 => Claim::Register,
            _ => Claim::None,
        };
        (claim, name, variable.id, number(Decoration::DescriptorSet), binding)
    }));
    resources.sort_unstable();
    let mut notes = Notes { is_hlsl: true, ..Notes::default() };
    let mut taken = FxHashSet::default();
    resources.retain(|(claim, name, _, set, binding)| {
        let stays = *claim != Claim::None && (taken.insert((*set, *binding)) || *claim == Claim::Attribute);
        if stays {
            notes.bound_names.push(name.clone());
        } else if *claim == Claim::Register {
            notes.moved_bindings.push((name.clone(), *binding));
        }
        !stays
    });
    let free = |(_, _, id, set, _)| (id, Decoration::Binding, (0..).find(|&binding| taken.insert((set, binding))));
    (decorate(words, resources.into_iter().map(free)), notes)
}

/// Whether a text that has failed as GLSL has words that only HLSL has.
pub fn resembles(text: &str) -> bool {
    !text.contains("#version") && ["SV_", "cbuffer", "float4", "[numthreads"].iter().any(|word| text.contains(word))
}
