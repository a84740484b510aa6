//! The GLSL front end: dialects, includes, linking, reflection and the cache.

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{STORE, Sandbox, outside, store};

fn reflection(sandbox: &Sandbox, file: &str, stage: &str) -> Value {
    sandbox.run(&format!("extract {file} -o spirv --reflect --force")).exits(0);
    serde_json::from_slice(&sandbox.read(&format!("spirv/{file}.{stage}.json"))).unwrap()
}

/// The values at `keys` of each object in a list.
fn pick(list: &Value, keys: &[&str]) -> Value {
    list.as_array().unwrap().iter().map(|item| keys.iter().map(|&key| item[key].clone()).collect::<Value>()).collect()
}

#[test]
fn the_extracted_samples_are_valid_for_vulkan() {
    let sandbox = Sandbox::new();
    sandbox.run("extract $SAMPLES --root $SAMPLES -o plain --strict").exits(0);
    sandbox.run("extract $SAMPLES/video.shader_test --root $SAMPLES -o lines -g").exits(0);
    let names_source = |path| String::from_utf8_lossy(&sandbox.read(path)).contains("video.shader_test");
    assert!(names_source("lines/video.shader_test.vertex.spv") && !names_source("plain/video.shader_test.vertex.spv"));
    for name in sandbox.files(".").into_keys().filter(|name| name.ends_with(".spv")) {
        let validation =
            outside(Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(sandbox.path(&name)));
        let Some(output) = validation else { return };
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Each old fragment shader, and what it means in GLSL for Vulkan.
const DIALECTS: &[(&str, &str)] = &[
    (
        "uniform sampler2D texture; varying vec2 sample; void main() { gl_FragColor = texture2D(texture, sample); }",
        "uniform sampler2D t; in vec2 p; void main() { o = texture(t, p); }",
    ),
    (
        "uniform sampler2DShadow t; varying vec4 p; void main() { gl_FragData[0] = shadow2DProj(t, p); }",
        "uniform sampler2DShadow t; in vec4 p; void main() { o = vec4(vec3(textureProj(t, p)), 1.0); }",
    ),
    (
        "#version 140\nuniform sampler2DRect t; in vec2 p; void main() { gl_FragColor = texture(t, p); }",
        "uniform sampler2D t; in vec2 p; void main() { o = texture(t, p / vec2(textureSize(t, 0))); }",
    ),
    (
        "#version 140\nuniform sampler2DRect t; flat in ivec2 p; void main() { gl_FragColor = texelFetch(t, p); }",
        "uniform sampler2D t; flat in ivec2 p; void main() { o = texelFetch(t, p, 0); }",
    ),
    (
        "#version 100\nprecision highp float; invariant varying vec4 p; vec4 round(vec4 x) { return floor(x); }\n\
         void main() {\n#ifdef GL_ES\ngl_FragColor = round(p) + float(__VERSION__);\n#endif\n}",
        "in vec4 p; void main() { o = floor(p) + 100.0; }",
    ),
    (
        "#version 150\nlayout(pixel_center_integer) in vec4 gl_FragCoord; void main() { gl_FragColor = gl_FragCoord; }",
        "void main() { o = gl_FragCoord - vec4(0.5, 0.5, 0.0, 0.0); }",
    ),
    (
        "varying vec4 gl_TexCoord[2]; void main() { gl_FragColor = gl_TextureMatrix[1] * gl_TexCoord[1]; }",
        "in vec4 p[2]; uniform U { mat4 m[8]; }; void main() { o = m[1] * p[1]; }",
    ),
];

#[test]
fn old_dialects_compile_to_the_code_of_what_they_mean() {
    let sandbox = Sandbox::new();
    for (index, (old, new)) in DIALECTS.iter().enumerate() {
        sandbox.write(&format!("old{index}.frag"), old);
        sandbox.write(&format!("new{index}.frag"), format!("#version 450\nout vec4 o; {new}"));
    }
    let rows = sandbox.compile(". --strict", 0);
    for (index, (old, _)) in DIALECTS.iter().enumerate() {
        assert_eq!(
            rows[&format!("old{index}.frag")]["code_hash"],
            rows[&format!("new{index}.frag")]["code_hash"],
            "{old}"
        );
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let sandbox = Sandbox::new();
    let script = "[require]\nGLSL ES >= 3.00\n[vertex shader]\n\n#version 300 es\n#define ONE \\\n1.0\nvoid main() { gl_Position = vec4(ONE); }\n";
    sandbox.write("plain.shader_test", script).write("crlf.shader_test", script.replace('\n', "\r\n"));
    sandbox.write("cr.shader_test", script.replace('\n', "\r"));
    sandbox.write("bom.shader_test", format!("\u{feff}{script}"));
    sandbox.write("latin1.shader_test", [script.as_bytes(), b"// caf\xe9"].concat());
    let rows = sandbox.compile(". --strict", 0);
    assert!(rows.len() == 5 && rows.values().all(|row| row["input_hash"] == rows["plain.shader_test"]["input_hash"]));
}

#[test]
fn errors_point_at_the_line_of_the_users_file() {
    let sandbox = Sandbox::new();
    let body = "varying vec4 sample;\nvoid main() {\ngl_FragColor = gl_Color * sample.q.y;\n}\n";
    sandbox.write("a.shader_test", format!("[require]\nGLSL >= 1.20\n\n[fragment shader]\n/*\n*/\n{body}"));
    sandbox
        .write("b.frag", format!("#version 100\n#include \"sub/ok.glsl\"\n{body}"))
        .write("sub/ok.glsl", "precision highp float;");
    sandbox
        .write("c.frag", "#version 120\n#include \"sub/bad.glsl\"\n")
        .write("sub/bad.glsl", format!("#include \"ok.glsl\"\n{body}"));
    let rows = sandbox.compile("a.shader_test b.frag c.frag", 1);
    for (file, place) in
        [("a.shader_test", "a.shader_test:9: "), ("b.frag", "b.frag:5: "), ("c.frag", "sub/bad.glsl:4: ")]
    {
        assert!(rows[file]["message"].starts_with(place), "{:?}", rows[file]);
    }
}

#[test]
fn the_cache_follows_everything_that_went_in() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.comp", format!("#version 450\n#include \"value.glsl\"\n{STORE}"));
    let compiles_as = |arguments: &str, value: &str| {
        let rows = sandbox.write("expected.comp", store(value)).compile(&format!("src expected.comp {arguments}"), 0);
        assert_eq!(rows["src/a.comp"]["code_hash"], rows["expected.comp"]["code_hash"], "{arguments}: {value}");
    };
    sandbox.write("lib/value.glsl", "#define VALUE BASE");
    compiles_as("-I lib -DBASE=1u --no-cache", "1u");
    assert!(!sandbox.path("cache").exists());
    compiles_as("-I lib -DBASE=1u", "1u");
    compiles_as("-I lib -DBASE=2u", "2u");
    sandbox.write("lib/value.glsl", "#define VALUE 3u");
    compiles_as("-I lib -DBASE=2u", "3u");
    // A new header beside the source hides the one that was found before.
    sandbox.write("src/value.glsl", "#define VALUE 4u");
    compiles_as("-I lib -DBASE=2u", "4u");

    let entries = sandbox.files("cache");
    assert!(!entries.is_empty());
    for (name, mut bytes) in entries {
        bytes.iter_mut().rev().step_by(100).take(1000).for_each(|byte| *byte ^= 1);
        sandbox.write(&format!("cache/{name}"), bytes);
    }
    compiles_as("-I lib -DBASE=2u", "4u");
}

#[test]
fn varyings_are_matched_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.shader_test",
        "[vertex shader]\nvarying mat3 m; varying float f;
         void main() { gl_FrontColor = gl_Color; gl_TexCoord[2] = gl_Vertex; }
         [fragment shader]\nvarying float f; varying mat3 m;
         void main() { gl_FragColor = gl_Color + gl_TexCoord[0]; }",
    );
    let keys = ["name", "location"];
    let outputs = pick(&reflection(&sandbox, "a.shader_test", "vertex")["outputs"], &keys);
    assert_eq!(outputs, json!([["gl_FrontColor", 0], ["gl_TexCoord", 1], ["m", 4], ["f", 7]]));
    let inputs = pick(&reflection(&sandbox, "a.shader_test", "fragment")["inputs"], &keys);
    assert_eq!(inputs, json!([["gl_Color", 0], ["gl_TexCoord", 1], ["f", 7], ["m", 4]]));
}

#[test]
fn loose_uniforms_are_reflected_with_offsets_and_initializers() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.frag",
        "#version 130\nstruct S { bool b; vec2 v; };
         uniform float plain, scale = 2.0 * 0.5; uniform int list[] = int[](4, 5); uniform S s = S(true, vec2(0.0, 2.0));
         void main() { gl_FragColor = vec4(plain * scale, list[1], s.v); }",
    );
    let members = &reflection(&sandbox, "a.frag", "fragment")["resources"][0]["members"];
    let expected = json!([
        ["plain", 0, null, null],
        ["scale", 4, null, [1f32.to_bits()]],
        ["list", 16, 2, [4, 5]],
        ["s.b", 48, null, [1]],
        ["s.v", 56, null, [0, 2f32.to_bits()]]
    ]);
    assert_eq!(pick(members, &["name", "offset", "array_length", "initializer"]), expected);
}

#[test]
fn bindings_keep_clear_of_each_other() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.comp",
        "#version 430\nlayout(local_size_x = 1) in;
         layout(binding = 0) writeonly uniform image2D image; layout(binding = 0) uniform sampler2D bound; uniform sampler2D free;
         void main() { imageStore(image, ivec2(0), texture(bound, vec2(0)) + texture(free, vec2(0))); }",
    );
    let resources =
        pick(&reflection(&sandbox, "a.comp", "compute")["resources"], &["name", "binding", "declared_binding"]);
    assert_eq!(resources, json!([["image", 0, 0], ["bound", 1, 0], ["free", 2, null]]));
}

#[test]
fn hlsl_keeps_its_registers_and_bindings() {
    let source = "#define SLOT(n) register(t##n)
        StructuredBuffer<float> first, second;
        Texture2D high : register(t7), low[2] : SLOT(0), loose;
        [[vk::binding(0, 1)]] Texture2D image; [[vk::binding(0, 1)]] SamplerState its_sampler;
        Texture2D spaced : register(t0, space2);
        RWStructuredBuffer<float> written : register(u7);
        cbuffer Scene : register(b3) { float gain; };
        [numthreads(1, 1, 1)] void main() { written[0] = second[0] * gain + first[0] + high[uint2(0, 0)].x; }
        [numthreads(1, 1, 1)] void other() { written[1] = loose[uint2(0, 0)].x + first[0]; }";
    let expected = json!([
        ["Scene", 0, 3, 3],
        ["first", 0, 2, null],
        ["high", 0, 7, 7],
        ["image", 1, 0, 0],
        ["its_sampler", 1, 0, 0],
        ["loose", 0, 4, null],
        ["low", 0, 0, 0],
        ["second", 0, 5, null],
        ["spaced", 2, 0, 0],
        ["written", 0, 1, 7]
    ]);
    let sandbox = Sandbox::new();
    for entry in ["main", "other"] {
        sandbox
            .write("a.comp", source)
            .run(&format!("extract a.comp --language hlsl --entry {entry} -o {entry} --reflect"))
            .exits(0);
        let (_, text) = sandbox.files(entry).into_iter().find(|(name, _)| name.ends_with(".json")).unwrap();
        let reflection: Value = serde_json::from_slice(&text).unwrap();
        let mut resources = pick(&reflection["resources"], &["name", "set", "binding", "declared_binding"]);
        resources.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(resources, expected, "{entry}");
    }
}
