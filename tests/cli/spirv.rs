//! SPIR-V in and out.

use std::process::Command;

use crate::opt::further_faults;
use crate::sandbox::{Sandbox, outside};

/// Requires that `spirv-val` and the further rules accept every module of the run.
fn assert_valid(sandbox: &Sandbox) {
    for name in sandbox.files("run/code/spirv").into_keys().filter(|name| name.ends_with(".spv")) {
        let mut command = Command::new("spirv-val");
        command
            .args(["--target-env", "vulkan1.2", "--scalar-block-layout"])
            .arg(sandbox.path("run/code/spirv").join(&name));
        let Some(output) = outside(&mut command) else { return };
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(further_faults(&sandbox.path("run/code/spirv").join(&name), None).unwrap_or_default(), "", "{name}");
    }
}

/// The text of what a shader becomes, which must be valid.
fn optimize(name: &str, source: &str, options: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(name, source).run(&format!("compile {name} -t spirv --emit asm,bin --strict {options}")).exits(0);
    assert_valid(&sandbox);
    let (_, text) = sandbox.files("run/code/spirv").into_iter().find(|(name, _)| !name.ends_with(".spv")).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn the_samples_become_valid_modules_that_compile_again() {
    for level in ["-O0", "-O1"] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("compile $SAMPLES --root $SAMPLES -t spirv --emit bin --strict {level}")).exits(0);
        assert_valid(&sandbox);
        for (name, module) in sandbox.files("run/code/spirv") {
            sandbox.write(&format!("again/{name}"), module);
        }
        sandbox.run("compile again -o second -t spirv -t gfx1030 --strict").exits(0);
        assert_eq!(sandbox.table("second/units").len(), 2 * sandbox.table("run/units").len());
    }
}

#[test]
fn a_specialization_constant_stays_open_unless_it_is_given() {
    let source = "#version 450
        layout(constant_id = 3) const int COUNT = 4;
        layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer B { float b[]; };
        void main() {
            float sums[COUNT + 1];
            for (int i = 0; i <= COUNT; i++) sums[i] = b[i];
            b[0] = COUNT > 2 ? sums[int(b[1])] : sin(b[2]);
        }";
    let open = optimize("a.comp", source, "");
    assert!(open.contains("SpecId 3") && open.contains("Sin"), "{open}");
    let fixed = optimize("a.comp", source, "--specialize 3=7");
    assert!(!fixed.contains("SpecId 3") && fixed.contains("SpecId 0") && !fixed.contains("Sin"), "{fixed}");

    let sandbox = Sandbox::new();
    sandbox.write("a.comp", source);
    let message = &sandbox.compile("a.comp --specialize 3=0.5", 1)["a.comp"]["message"];
    assert!(message.contains("constant 3 is an integer, which `0.5` does not fit"), "{message}");
}

#[test]
fn decorations_that_change_the_meaning_are_kept() {
    let source = "#version 450
        #extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D textures[];
        layout(location = 0) flat in int which;
        layout(location = 1) in mediump vec2 place;
        layout(location = 0) out vec4 color;
        vec4 fetch(int index) { if (index < 0) discard; return texture(textures[nonuniformEXT(index)], place * place); }
        void main() { precise vec4 sum = fetch(which) + place.x; color = sum; }";
    let text = optimize("a.frag", source, "");
    for kept in ["NoContraction", "NonUniform\n", "RelaxedPrecision", "Flat", "\"textures\""] {
        assert!(text.contains(kept), "{kept} is not in {text}");
    }
    assert!(!text.contains("OpFunctionCall"));
}

#[test]
fn only_what_feeds_an_invariant_output_loses_its_float_permissions() {
    let source = "#version 450
        layout(location = 0) in vec2 a;
        layout(location = 0) out float other;
        invariant gl_Position;
        void scale(inout float x) { x *= a.y; }
        void main() { float x = a.x; scale(x); gl_Position = vec4(x); other = a.x - a.y; }";
    let sandbox = Sandbox::new();
    let text = sandbox.write("a.vert", source).run("show a.vert --after read").exits(0).stdout;
    let is_fast = |op| text.lines().find(|line| line.contains(op)).unwrap().contains("fast");
    assert!(!is_fast("fmul") && is_fast("fsub"), "{text}");
}

#[test]
fn the_length_of_a_cooperative_matrix_stays_open() {
    let source = "#version 450
        #extension GL_NV_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = 64) in;
        layout(constant_id = 0) const int SIDE = 16;
        layout(binding = 0) buffer B { int b[]; };
        fcoopmatNV<32, gl_ScopeSubgroup, SIDE, SIDE> sums;
        int counts[sums.length()];
        void main() { counts[b[1]] = 1; b[0] = counts[b[2]]; }";
    let text = optimize("a.comp", source, "");
    assert!(text.lines().any(|line| line.contains("OpSpecConstantOp") && line.contains("MatrixLength")), "{text}");
}

/// A pixel shader whose `main` has these statements.
fn hlsl_with_textures(statements: &str) -> String {
    format!(
        "Texture2D a : register(t0), b : register(t1), many[4] : register(t2); SamplerState near : register(s7);
        cbuffer C : register(b8) {{ int i, j; }};
        float4 look(Texture2D t, SamplerState s, float2 p) {{ return t.Sample(s, p); }}
        void pick(int n, out Texture2D t) {{ t = many[n]; }}
        float4 main(float2 p : P) : SV_Target {{ {statements} }}"
    )
}

#[test]
fn hlsl_passes_textures_through_variables() {
    let direct = "float4 sum = a.Sample(near, p) - b.Sample(near, p.yx);
        for (int n = 0; n < i; n++) sum += many[i].Sample(near, p) * many[j].Sample(near, sum.xy);
        return sum;";
    let passed = "Texture2D t = a, u = t, first, second; t = b;
        float4 sum = look(u, near, p) - look(t, near, p.yx);
        for (int n = 0; n < i; n++) { pick(i, first); pick(j, second); sum += look(first, near, p) * look(second, near, sum.xy); }
        return sum;";
    let sandbox = Sandbox::new();
    sandbox.write("direct.frag", hlsl_with_textures(direct)).write("passed.frag", hlsl_with_textures(passed));
    sandbox.run("compile . --language hlsl -t spirv --emit bin --strict").exits(0);
    assert_valid(&sandbox);
    sandbox.write("again.spv", sandbox.read("run/code/spirv/passed.frag.main.fragment.spv"));
    let rows = sandbox.compile("direct.frag passed.frag again.spv --language hlsl --strict", 0);
    assert!(
        rows.len() == 3 && rows.values().all(|row| row["code_hash"] == rows["direct.frag"]["code_hash"]),
        "{rows:?}"
    );
}

#[test]
fn a_texture_that_cannot_be_traced_is_unsupported() {
    for statements in [
        "Texture2D t = a; if (i > 0) t = b; return t.Sample(near, p);",
        "Texture2D t; if (i > 0) t = a; else t = b; return t.Sample(near, p);",
        "Texture2D t = a; for (int n = 0; n < i; n++) { p = t.Sample(near, p).xy; t = b; } return p.xyxy;",
        "struct Pair { Texture2D t; float x; } pair; pair.t = a; if (i > 0) pair.t = b; return pair.t.Sample(near, p);",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.frag", hlsl_with_textures(statements));
        // What glslang has written is not valid as it stands, so it cannot pass through.
        sandbox.run("compile a.frag --language hlsl -t spirv,gfx1030").exits(1).prints("1 invalid, 1 unsupported");
    }
}

#[test]
fn a_sampler_loses_its_opengl_location() {
    let source = "#version 430
        layout(location = 7) uniform sampler2D image;
        layout(location = 2) out vec4 color;
        void main() { color = texture(image, vec2(0.5)); }";
    let text = optimize("a.frag", source, "");
    assert!(text.contains("Location 2") && !text.contains("Location 7"), "{text}");
}

#[test]
fn a_decoration_that_cannot_be_kept_is_named() {
    let source = |array: &str| {
        format!(
            "#version 450
            #extension GL_QCOM_image_processing : require
            layout(set = 0, binding = 0) uniform sampler2D images{};
            layout(location = 0) out vec4 color;
            void main() {{ color = textureBlockMatchSSDQCOM(images{array}, uvec2(0), images{array}, uvec2(1), uvec2(2)); }}",
            array.replace('0', "2")
        )
    };
    assert!(optimize("a.frag", &source(""), "").contains("BlockMatchTextureQCOM"));
    let row = &Sandbox::new().write("a.frag", source("[0]")).compile("a.frag -t spirv", 0)["a.frag"];
    assert!(row["passed_through"] == "true" && row["warning"].contains("SPV_QCOM_image_processing"), "{row:?}");
}
