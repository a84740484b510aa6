//! Rewrites preprocessed GLSL of any version into GLSL for Vulkan.
//!
//! Everything before desktop 4.50 and ES 3.10 becomes 4.50. The rewrites look at what the tokens say and not at the
//! version, because extensions bring newer features to older versions. They leave valid Vulkan GLSL as it is.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::reflect::Notes;
use super::tokens::{PREFIX, Tokens, directive, is_word};
use super::{ShaderKind, Version, fixed_function, textures};

/// In front of the name of the variable that holds a uniform's initializer.
pub const INITIALIZER: &str = "initializer_of_";

/// Words that are ordinary names in some older version. As keywords, all but `layout` stand before another word.
const LATER_KEYWORDS: &str = "active atomic_uint buffer centroid coherent common filter flat layout noperspective \
    partition patch precise readonly resource restrict sample sampler samplerShadow shared smooth subpassInput \
    subroutine superp texture1D texture1DArray texture2D texture2DArray texture2DMS texture2DRect texture3D \
    textureBuffer textureCube textureCubeArray uint writeonly image1D image2D image3D imageCube imageBuffer \
    highp mediump lowp precision mat2x2 mat2x3 mat2x4 mat3x2 mat3x3 mat3x4 mat4x2 mat4x3 mat4x4";

/// Built-in functions that shaders for earlier versions define for themselves, by the desktop version that added them.
const LATER_FUNCTIONS: &[(u32, &str)] = &[
    (120, "outerProduct transpose"),
    (130, "acosh asinh atanh cosh isinf isnan modf round roundEven sinh tanh trunc"),
    (140, "inverse"),
    (150, "determinant"),
    (330, "floatBitsToInt floatBitsToUint intBitsToFloat uintBitsToFloat"),
    (400, "bitCount bitfieldExtract bitfieldInsert bitfieldReverse findLSB findMSB fma frexp ldexp textureGather"),
    (400, "packSnorm4x8 packUnorm2x16 packUnorm4x8 unpackSnorm4x8 unpackUnorm2x16 unpackUnorm4x8"),
    (420, "packHalf2x16 packSnorm2x16 unpackHalf2x16 unpackSnorm2x16"),
];

pub struct Upgraded {
    pub text: String,
    /// If uniforms have initializers: the text with a variable beside each, from which to read the value.
    pub with_initializers: Option<String>,
}

/// `is_part` says that other sources will be linked into the same stage.
pub fn upgrade(source: &str, kind: ShaderKind, version: Version, is_part: bool, notes: &mut Notes) -> Upgraded {
    let mut tokens = Tokens::new(source);
    let declarations = tokens.declarations();
    let layouts = layouts(&tokens);
    let own_names = rename_later_keywords(&mut tokens, &layouts);
    rename_later_functions(&mut tokens, version);
    let mut prelude = textures::upgrade(&mut tokens, &own_names);
    prelude += &fixed_function::upgrade(&mut tokens, &declarations, kind, is_part);
    upgrade_layouts(&mut tokens, &layouts, notes);
    for declaration in &declarations {
        upgrade_qualifiers(&mut tokens, declaration.clone(), kind, notes);
    }
    upgrade_directives(&mut tokens, version, &prelude);

    let probes: Vec<_> = declarations.iter().flat_map(|range| take_initializers(&mut tokens, range.clone())).collect();
    let text = tokens.print();
    for (semicolon, probe) in &probes {
        tokens.append(*semicolon, probe);
    }
    Upgraded { text, with_initializers: (!probes.is_empty()).then(|| tokens.print()) }
}

fn upgrade_directives(tokens: &mut Tokens, version: Version, prelude: &str) {
    for index in tokens.indices() {
        let text = tokens.get(index);
        if !text.starts_with('#') {
            continue;
        }
        match directive(text)[..] {
            ["version", ..] if version.es && version.number >= 310 => {
                tokens.append(index, &format!("\nprecision highp float; {prelude}"));
            }
            ["version", ..] => tokens.replace(index, format!("#version {}\n{prelude}", version.number.max(450))),
            ["line", number, ..] if version.line_names_itself() => {
                if let Ok(line) = number.parse::<u32>() {
                    tokens.replace(index, text.replacen(number, &line.saturating_add(1).to_string(), 1));
                }
            }
            // glslang's preprocessor prints a pragma without its spaces.
            ["pragma", "STDGLinvariant(all)"] => tokens.replace(index, "#pragma STDGL invariant(all)"),
            _ => {}
        }
    }
}

/// The insides of every `layout(...)`, in order.
fn layouts(tokens: &Tokens) -> Vec<Range<usize>> {
    let starts = tokens.indices().filter(|&index| tokens.get(index) == "layout" && tokens.get(index + 1) == "(");
    starts.filter_map(|index| Some(index + 2..tokens.closing(index + 1)?)).collect()
}

/// Gives another name to what the shader declares as `sample`, `buffer` and the like. Returns those names.
fn rename_later_keywords<'a>(tokens: &mut Tokens<'a>, layouts: &[Range<usize>]) -> FxHashSet<&'a str> {
    let keywords: FxHashSet<&str> = LATER_KEYWORDS.split_whitespace().collect();
    let in_layout = |index: usize| {
        let next = layouts.partition_point(|layout| layout.end <= index);
        layouts.get(next).is_some_and(|layout| layout.start <= index + 2)
    };
    let uses: Vec<usize> = tokens
        .indices()
        .filter(|&index| keywords.contains(tokens.get(index)) && !is_word(tokens.get(index + 1)) && !in_layout(index))
        .collect();
    let mut declared = FxHashSet::default();
    for &index in &uses {
        let before = tokens.before(index);
        let after = tokens.get(index + 1);
        // `highp uint[2] a`, `return uint(x)` and `layout(std430) buffer;` declare no name.
        let after_type = is_word(before) && !is_qualifier_or_statement(before);
        if (after_type && matches!(after, ";" | "=" | "," | ")" | "[" | "("))
            || (before == "," && matches!(after, ";" | "="))
        {
            declared.insert(tokens.get(index));
        }
    }
    for index in uses {
        if declared.contains(tokens.get(index)) {
            tokens.rename(index);
        }
    }
    declared
}

/// Gives another name to the shader's own `inverse`, `round` and the like.
fn rename_later_functions(tokens: &mut Tokens, version: Version) {
    let number = if version.es && version.number >= 300 { version.number + 30 } else { version.number };
    let later: FxHashSet<&str> =
        LATER_FUNCTIONS.iter().filter(|(since, _)| *since > number).flat_map(|(_, names)| names.split(' ')).collect();
    // At global scope, only a function's declaration has a word in front of a call.
    let is_declared = |&index: &usize| tokens.get(index + 1) == "(" && is_word(tokens.before(index));
    let declared = tokens.outermost(tokens.indices()).filter(is_declared).map(|index| tokens.get(index));
    let own: FxHashSet<&str> = declared.filter(|name| later.contains(name)).collect();
    for index in tokens.indices() {
        if own.contains(tokens.get(index)) {
            tokens.rename(index);
        }
    }
}

/// Whether a name after this word is being used and not declared.
pub fn is_qualifier_or_statement(word: &str) -> bool {
    const WORDS: &str = "return else do case const in out inout uniform buffer shared flat precise highp mediump lowp \
        readonly writeonly coherent volatile restrict nonuniformEXT";
    WORDS.split_whitespace().any(|other| other == word)
}

fn upgrade_layouts(tokens: &mut Tokens, layouts: &[Range<usize>], notes: &mut Notes) {
    let mut integer_centre = None;
    for item in layouts.iter().flat_map(|layout| tokens.split(layout.clone())).collect::<Vec<_>>() {
        match tokens.get(item.start) {
            // The driver may choose these two layouts, and std140 is a valid choice.
            "shared" | "packed" => tokens.replace(item.start, "std140"),
            "set" => notes.names_sets = true,
            "origin_upper_left" => notes.origin_upper_left = true,
            "pixel_center_integer" => {
                tokens.replace(item.start, "origin_upper_left");
                integer_centre = Some(item.start);
            }
            _ => {}
        }
    }
    // Vulkan's pixel centres are always at halves.
    for index in integer_centre.map_or(0..0, |start| start..tokens.indices().end) {
        if tokens.get(index) == "gl_FragCoord" && tokens.before(index) != "vec4" {
            tokens.replace(index, "(gl_FragCoord - vec4(0.5, 0.5, 0.0, 0.0))");
        }
    }
}

fn upgrade_qualifiers(tokens: &mut Tokens, declaration: Range<usize>, kind: ShaderKind, notes: &mut Notes) {
    let outer: Vec<usize> = tokens.outermost(declaration.clone()).collect();
    if tokens.text(declaration.clone()).is_empty() {
        return;
    }
    let is_output = outer.iter().any(|&index| tokens.get(index) == "out");
    for &index in &outer {
        match (tokens.get(index), kind) {
            ("attribute", ShaderKind::Vertex) => tokens.replace(index, "in"),
            // GL_EXT_gpu_shader4 writes a colour output as `varying out`.
            ("varying", ShaderKind::Fragment) => tokens.replace(index, if is_output { "" } else { "in" }),
            ("varying", ShaderKind::Vertex) => tokens.replace(index, "out"),
            // Old versions repeat the vertex shader's `invariant` on the input, where it means nothing.
            ("invariant", ShaderKind::Fragment) if !is_output => {
                let names_only = outer.len() == 2 || tokens.get(index + 2) == ",";
                tokens.remove(if names_only { declaration.start..declaration.end + 1 } else { index..index + 1 });
            }
            _ => {}
        }
    }
    let has_binding = declaration.clone().any(|index| tokens.get(index) == "binding" && tokens.get(index + 1) == "=");
    if has_binding {
        let words = outer.iter().map(|&index| tokens.get(index)).filter(|token| is_word(token));
        notes.bound_names.extend(words.map(str::to_owned));
    }
}

/// Takes the initializers off a declaration of uniforms, since a block's members can have none. Returns the
/// declaration of a variable for each, with the token that it should follow.
fn take_initializers(tokens: &mut Tokens, declaration: Range<usize>) -> Vec<(usize, String)> {
    let Some(keyword) = tokens.outermost(declaration.clone()).find(|&index| tokens.get(index) == "uniform") else {
        return Vec::new();
    };
    let mut probes = Vec::new();
    let mut type_name = None;
    for declarator in tokens.split(keyword + 1..declaration.end) {
        let equals = tokens.outermost(declarator.clone()).find(|&index| tokens.get(index) == "=");
        let head = declarator.start..equals.unwrap_or(declarator.end);
        let words: Vec<usize> = tokens.outermost(head.clone()).filter(|&index| is_word(tokens.get(index))).collect();
        let Some((&name, type_words)) = words.split_last() else { continue };
        let type_name = type_name.get_or_insert_with(|| match type_words.last() {
            Some(&word) if tokens.get(word + 1) == "{" => tokens.text(word..word + 1),
            Some(&word) => tokens.text(word..name),
            None => String::new(),
        });
        let Some(equals) = equals else { continue };
        let probe = format!("{PREFIX}{INITIALIZER}{}", tokens.get(name));
        probes.push((declaration.end, format!(" {type_name} {probe}{};", tokens.text(name + 1..declarator.end))));
        // `float a[] = float[](1.0, 2.0)` takes its length from the initializer.
        let list = tokens.outermost(equals..declarator.end).filter(|&index| matches!(tokens.get(index), "(" | "{"));
        if let Some(open) = list.last()
            && let Some(empty) = head.clone().find(|&index| tokens.get(index) == "[" && tokens.get(index + 1) == "]")
        {
            let length = tokens.split(open + 1..declarator.end - 1).len();
            tokens.append(empty, &length.to_string());
        }
        tokens.remove(equals..declarator.end);
    }
    probes
}
