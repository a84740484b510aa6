//! The old texture functions, and rectangle textures, which Vulkan lacks.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{PREFIX, Tokens, is_word, nesting};
use super::upgrade::is_qualifier_or_statement;

/// Rewrites every texture call. `own_names` are the shader's own, whatever they look like. Returns declarations that
/// the new text needs.
pub fn upgrade(tokens: &mut Tokens, own_names: &FxHashSet<&str>) -> String {
    let is_call = |index: usize| tokens.get(index + 1) == "(";
    let is_declared = |index: usize| is_word(tokens.before(index)) && !is_qualifier_or_statement(tokens.before(index));
    let candidates: Vec<usize> = tokens
        .indices()
        .filter(|&index| ["tex", "shadow"].iter().any(|start| tokens.get(index).starts_with(start)))
        .collect();
    let functions: FxHashSet<&str> = candidates
        .iter()
        .filter(|&&index| is_call(index) && is_declared(index))
        .map(|&index| tokens.get(index))
        .collect();
    let is_own = |name: &str| functions.contains(name) || own_names.contains(name);
    let calls: FxHashMap<usize, String> = candidates
        .iter()
        .filter(|&&index| is_call(index) && !is_own(tokens.get(index)))
        .filter_map(|&index| Some((index, modern_name(tokens.get(index))?)))
        .collect();

    // `uniform sampler2D texture;` would hide the function that `texture2D` turns into.
    let needed: FxHashSet<&str> = calls.values().map(String::as_str).collect();
    for index in candidates {
        let name = tokens.get(index);
        if needed.contains(name) && (functions.contains(name) || tokens.get(index + 1) != "(") {
            tokens.rename(index);
        }
    }
    for (&index, modern) in &calls {
        tokens.replace(index, modern.clone());
        // The old comparisons give a vector: luminance, unless the application asks otherwise. ES's give a float.
        let old = tokens.get(index);
        if old.starts_with("shadow")
            && !old.ends_with("EXT")
            && let Some(close) = tokens.closing(index + 1)
        {
            tokens.prepend(index, "vec4(vec3(");
            tokens.append(close, "), 1.0)");
        }
    }
    upgrade_rectangles(tokens, &calls)
}

/// `texture2DProjLod` is `textureProjLod`: the sampler's type now says what the name did.
fn modern_name(old: &str) -> Option<String> {
    if old == "texture4" {
        return Some("textureGather".to_owned());
    }
    let families =
        [("textureSize", "textureSize"), ("texelFetch", "texelFetch"), ("texture", "texture"), ("shadow", "texture")];
    let (rest, family) = families.iter().find_map(|(start, family)| Some((old.strip_prefix(start)?, family)))?;
    let shapes = ["1DArray", "2DArray", "2DRect", "1D", "2D", "3D", "Cube", "Buffer"];
    let rest = shapes.iter().find_map(|shape| rest.strip_prefix(shape))?;
    let form = ["ARB", "EXT", "OES"].iter().find_map(|vendor| rest.strip_suffix(vendor)).unwrap_or(rest);
    let forms = ["", "Lod", "Grad", "Offset", "LodOffset", "GradOffset"];
    forms.contains(&form.strip_prefix("Proj").unwrap_or(form)).then(|| format!("{family}{form}"))
}

/// A rectangle texture becomes a 2D texture of one level, whose coordinates we divide by its size.
fn upgrade_rectangles(tokens: &mut Tokens, renamed_calls: &FxHashMap<usize, String>) -> String {
    let mut globals = FxHashSet::default();
    let mut parameters = FxHashMap::default();
    let mut depth = 0;
    let mut divides = false;
    for index in tokens.indices() {
        let token = tokens.get(index);
        depth += nesting(token);
        if depth == 0 && matches!(token, "}" | ";") {
            parameters.clear();
        }
        let stem = token.strip_prefix(['i', 'u']).filter(|stem| stem.starts_with(['s', 'i'])).unwrap_or(token);
        if token == "samplerExternalOES" {
            tokens.replace(index, "sampler2D");
        } else if matches!(stem, "sampler2DRect" | "sampler2DRectShadow" | "image2DRect") {
            tokens.replace(index, token.replace("Rect", ""));
        }
        if stem.starts_with("sampler") && is_word(tokens.get(index + 1)) {
            let is_rectangle = stem.starts_with("sampler2DRect");
            if depth > 0 && !is_member(tokens, index) {
                parameters.insert(tokens.get(index + 1), is_rectangle);
            } else if is_rectangle {
                let end = (index..tokens.indices().end).find(|&end| tokens.get(end) == ";").unwrap_or(index + 1);
                globals.extend(tokens.split(index + 1..end).iter().map(|name| tokens.get(name.start)));
            }
        } else if (!globals.is_empty() || !parameters.is_empty())
            && (token.starts_with("tex") || renamed_calls.contains_key(&index))
            && tokens.get(index + 1) == "("
            && let Some(close) = tokens.closing(index + 1)
        {
            let arguments = tokens.split(index + 2..close);
            let Some(sampler) = arguments.first() else { continue };
            let name = tokens.outermost(sampler.clone()).map(|at| tokens.get(at)).filter(|word| is_word(word)).last();
            if name.is_some_and(|name| parameters.get(name).copied().unwrap_or(globals.contains(name))) {
                let function = renamed_calls.get(&index).map_or(token, String::as_str);
                divides |= upgrade_rectangle_call(tokens, function, &arguments);
            }
        }
    }
    let overload =
        |size| format!("vec{size} {PREFIX}normalized(vec{size} p, ivec2 size) {{ p.xy /= vec2(size); return p; }} ");
    if divides { (2..=4).map(overload).collect() } else { String::new() }
}

/// Whether the declaration at `index` ends as a struct's member does, and not as a parameter.
fn is_member(tokens: &Tokens, index: usize) -> bool {
    (index..tokens.indices().end).map(|at| tokens.get(at)).find(|token| matches!(*token, ";" | ")")) == Some(";")
}

/// Returns whether the call now divides coordinates.
fn upgrade_rectangle_call(tokens: &mut Tokens, function: &str, arguments: &[Range<usize>]) -> bool {
    let (level_after, scaled) = match function {
        "textureSize" => (Some(0), 0),
        "texelFetch" | "texelFetchOffset" => (Some(1), 0),
        "textureGrad" | "textureGradOffset" | "textureProjGrad" | "textureProjGradOffset" => (None, 3),
        "texture" | "textureOffset" | "textureProj" | "textureProjOffset" => (None, 1),
        "textureGather" | "textureGatherOffset" | "textureGatherOffsets" => (None, 1),
        _ => (None, 0),
    };
    let sampler = tokens.text(arguments[0].clone());
    // The edits go on the commas and the bracket, because a later rewrite may replace an argument's own tokens.
    if let Some(argument) = level_after.and_then(|at| arguments.get(at)) {
        tokens.prepend(argument.end, ", 0");
    }
    for argument in arguments.iter().skip(1).take(scaled) {
        tokens.append(argument.start - 1, &format!("{PREFIX}normalized("));
        tokens.prepend(argument.end, &format!(", textureSize({sampler}, 0))"));
    }
    scaled > 0
}
