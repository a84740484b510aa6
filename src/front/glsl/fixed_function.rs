//! The built-in variables of OpenGL that Vulkan lacks.
//!
//! Each one that a shader uses becomes an ordinary input, output or uniform. Reflection shows it under its `gl_` name.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ShaderKind;
use super::tokens::{PREFIX, Tokens};

const TEXTURE_UNITS: usize = 8;
const DRAW_BUFFERS: usize = 8;

/// Built-ins with another spelling or a fixed value.
fn replacement(name: &str) -> Option<&'static str> {
    Some(match name {
        "gl_VertexID" => "gl_VertexIndex",
        "gl_InstanceID" | "gl_InstanceIDARB" | "gl_InstanceIDEXT" => "gl_InstanceIndex",
        "gl_FragDepthEXT" => "gl_FragDepth",
        "gl_MaxLights" | "gl_MaxClipPlanes" | "gl_MaxTextureUnits" | "gl_MaxTextureCoords" => "8",
        "gl_MaxVaryingFloats" => "64",
        _ => return None,
    })
}

/// The structures of the fixed-function state.
const STRUCTURES: &[(&str, &str)] = &[
    ("gl_DepthRangeParameters", "float near, far, diff;"),
    ("gl_FogParameters", "vec4 color; float density, start, end, scale;"),
    ("gl_LightModelParameters", "vec4 ambient;"),
    ("gl_LightModelProducts", "vec4 sceneColor;"),
    ("gl_LightProducts", "vec4 ambient, diffuse, specular;"),
    (
        "gl_LightSourceParameters",
        "vec4 ambient, diffuse, specular, position, halfVector; vec3 spotDirection; float spotExponent, spotCutoff, \
         spotCosCutoff, constantAttenuation, linearAttenuation, quadraticAttenuation;",
    ),
    ("gl_MaterialParameters", "vec4 emission, ambient, diffuse, specular; float shininess;"),
    (
        "gl_PointParameters",
        "float size, sizeMin, sizeMax, fadeThresholdSize, distanceConstantAttenuation, distanceLinearAttenuation, \
         distanceQuadraticAttenuation;",
    ),
];

/// The storage, type and array size of a built-in, given its name without `gl_`.
fn variable(name: &str, kind: ShaderKind) -> Option<(&'static str, &'static str, Option<usize>)> {
    use ShaderKind::{Fragment, Vertex};
    let untransposed = name.strip_suffix("Transpose").unwrap_or(name);
    match untransposed.strip_suffix("Inverse").unwrap_or(untransposed) {
        "ModelViewMatrix" | "ProjectionMatrix" | "ModelViewProjectionMatrix" => return Some(("uniform", "mat4", None)),
        "TextureMatrix" => return Some(("uniform", "mat4", Some(TEXTURE_UNITS))),
        _ => {}
    }
    let is_numbered = |stem: &str, last: &[&str]| name.strip_prefix(stem).is_some_and(|rest| last.contains(&rest));
    let planes = ["S", "T", "R", "Q"];
    Some(match (name, kind) {
        ("Vertex", Vertex) | ("Color" | "SecondaryColor", Vertex | Fragment) => ("in", "vec4", None),
        ("Normal", Vertex) => ("in", "vec3", None),
        ("FogCoord", Vertex) | ("FogFragCoord", Fragment) => ("in", "float", None),
        (_, Vertex) if is_numbered("MultiTexCoord", &["0", "1", "2", "3", "4", "5", "6", "7"]) => ("in", "vec4", None),
        ("FrontColor" | "BackColor" | "FrontSecondaryColor" | "BackSecondaryColor", Vertex) => ("out", "vec4", None),
        ("FogFragCoord", Vertex) => ("out", "float", None),
        ("TexCoord", Vertex) => ("out", "vec4", Some(TEXTURE_UNITS)),
        ("TexCoord", Fragment) => ("in", "vec4", Some(TEXTURE_UNITS)),
        // Only user clip planes read it, and those are off unless the application turns them on.
        ("ClipVertex", Vertex) => ("", "vec4", None),
        ("FragColor", Fragment) => ("layout(location = 0) out", "vec4", None),
        ("FragData", Fragment) => ("layout(location = 0) out", "vec4", Some(DRAW_BUFFERS)),
        ("NormalMatrix", _) => ("uniform", "mat3", None),
        ("NormalScale", _) => ("uniform", "float", None),
        ("NumSamples", Fragment) => ("uniform", "int", None),
        ("ClipPlane" | "TextureEnvColor", _) => ("uniform", "vec4", Some(8)),
        _ if is_numbered("EyePlane", &planes) || is_numbered("ObjectPlane", &planes) => ("uniform", "vec4", Some(8)),
        ("DepthRange", _) => ("uniform", "gl_DepthRangeParameters", None),
        ("Fog", _) => ("uniform", "gl_FogParameters", None),
        ("Point", _) => ("uniform", "gl_PointParameters", None),
        ("FrontMaterial" | "BackMaterial", _) => ("uniform", "gl_MaterialParameters", None),
        ("LightSource", _) => ("uniform", "gl_LightSourceParameters", Some(8)),
        ("LightModel", _) => ("uniform", "gl_LightModelParameters", None),
        ("FrontLightModelProduct" | "BackLightModelProduct", _) => ("uniform", "gl_LightModelProducts", None),
        ("FrontLightProduct" | "BackLightProduct", _) => ("uniform", "gl_LightProducts", Some(8)),
        _ => return None,
    })
}

/// The name under which the vertex shader writes what a fragment shader reads as `name`.
pub fn written_as(name: &str) -> &str {
    match name {
        "gl_Color" => "gl_FrontColor",
        "gl_SecondaryColor" => "gl_FrontSecondaryColor",
        _ => name,
    }
}

/// What a shader does with a built-in.
#[derive(Default)]
struct Usage {
    /// One more than the highest index, or `usize::MAX` when an index is not a literal.
    length: usize,
    interpolation: &'static str,
}

/// Renames the built-ins and returns their declarations. The parts of a stage must agree on an array's length, so
/// `is_part` gives each array its full one.
pub fn upgrade(tokens: &mut Tokens, declarations: &[Range<usize>], kind: ShaderKind, is_part: bool) -> String {
    let is_variable = |token: &str| token.strip_prefix("gl_").is_some_and(|name| variable(name, kind).is_some());
    let mut used: BTreeMap<&str, Usage> = BTreeMap::new();
    let mut structures = Vec::new();
    let own_ftransform =
        tokens.indices().any(|index| tokens.get(index) == "ftransform" && tokens.before(index) == "vec4");
    for index in tokens.indices() {
        let token = tokens.get(index);
        if token == "ftransform" && !own_ftransform && kind == ShaderKind::Vertex && tokens.get(index + 2) == ")" {
            tokens.remove(index..index + 3);
            tokens.replace(index, format!("({PREFIX}gl_ModelViewProjectionMatrix * {PREFIX}gl_Vertex)"));
            used.entry("gl_ModelViewProjectionMatrix").or_default();
            used.entry("gl_Vertex").or_default();
        } else if !token.starts_with("gl_") {
            continue;
        } else if let Some(text) = replacement(token) {
            tokens.replace(index, text);
        } else if STRUCTURES.iter().any(|(name, _)| *name == token) {
            tokens.rename(index);
            structures.push(token);
        } else if is_variable(token) {
            tokens.rename(index);
            let literal = (tokens.get(index + 1) == "[" && tokens.get(index + 3) == "]").then(|| tokens.get(index + 2));
            // In `varying vec4 gl_TexCoord[2];` the number is the length itself.
            let length = literal.and_then(|text| text.parse::<usize>().ok()).filter(|_| !is_part);
            let length = length.map(|number| number.saturating_add(usize::from(tokens.before(index) != "vec4")));
            let usage = used.entry(token).or_default();
            usage.length = usage.length.max(length.unwrap_or(usize::MAX));
        }
    }
    for declaration in declarations {
        let words: Vec<&str> = tokens.outermost(declaration.clone()).map(|index| tokens.get(index)).collect();
        let redeclared = words.iter().find(|word| is_variable(word));
        if let Some(usage) = redeclared.and_then(|name| used.get_mut(name))
            && words.iter().any(|word| matches!(*word, "varying" | "in" | "out"))
        {
            usage.interpolation = ["flat", "noperspective"].into_iter().find(|word| words.contains(word)).unwrap_or("");
            tokens.remove(declaration.start..declaration.end + 1);
        }
    }

    let mut variables = String::new();
    for (name, usage) in used {
        let Some((storage, type_name, length)) = variable(&name["gl_".len()..], kind) else { continue };
        // Inputs and outputs cost a location for each element, so they get no more than they use.
        let length = length.map(|full| if storage == "uniform" { full } else { usage.length.clamp(1, full) });
        let length = length.map(|length| format!("[{length}]")).unwrap_or_default();
        let prefix = if type_name.starts_with("gl_") { PREFIX } else { "" };
        variables += &format!("{} {storage} {prefix}{type_name} {PREFIX}{name}{length}; ", usage.interpolation);
        structures.push(type_name);
    }
    let structures = STRUCTURES.iter().filter(|(name, _)| structures.contains(name));
    structures.map(|(name, members)| format!("struct {PREFIX}{name} {{ {members} }}; ")).collect::<String>()
        + &variables
}
