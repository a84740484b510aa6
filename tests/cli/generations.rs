//! What differs between the AMD generations, and several of them in one run.

use std::path::Path;

use crate::sandbox::{GENERATIONS, Sandbox};

const ALL: [&str; 9] = GENERATIONS;

fn compute(declarations: &str, statements: &str) -> String {
    format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_subgroup_extended_types_float16 : require
        #extension GL_EXT_shader_subgroup_extended_types_int64 : require
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        layout(local_size_x = 8, local_size_y = 8) in;
        layout(binding = 0) readonly buffer In {{ uint data[128]; }};
        layout(binding = 1) writeonly buffer Out {{ uvec2 results[64]; }};
        {declarations}
        #define F(x) floatBitsToUint(x)
        void main() {{
            uint i = gl_LocalInvocationID.x + 8 * gl_LocalInvocationID.y, a = data[i], b = data[i + 64];
            float x = uintBitsToFloat(a), y = uintBitsToFloat(b);
            {statements}
        }}"
    )
}

/// Each of these takes a way of its own on some generation.
fn special_cases() -> Vec<(&'static str, String)> {
    let plain = |statements| compute("", statements);
    vec![
        ("denormals.comp", plain("results[i] = uvec2(F(max(uintBitsToFloat(a & 0x80ffffff), -y)), F(min(x, y) * y));")),
        ("sine.comp", plain("results[i] = uvec2(F(sin(x * 999.0)), F(cos(y)));")),
        (
            "rounding.comp",
            plain(
                "double d = x; dvec4 r = dvec4(floor(d), ceil(d), trunc(d), roundEven(d));
                results[i] = unpackDouble2x32(i < 8 ? fract(d) : r[i & 3]);",
            ),
        ),
        (
            "halves.comp",
            plain(
                "f16vec2 h = unpackFloat2x16(a), k = unpackFloat2x16(b);
                results[i] = uvec2(packFloat2x16(fma(h, k, fract(h))), packFloat2x16(subgroupAdd(k)));",
            ),
        ),
        (
            "lanes.comp",
            plain(
                "uvec2 r = uvec2(b);
                if (i != 5) r = uvec2(F(subgroupExclusiveAdd(x)), subgroupInclusiveMax(uint64_t(a) * b) >> 9);
                results[i] = r ^ uvec2(subgroupShuffle(a, b & 63), subgroupShuffleXor(b, 8) + subgroupMin(a));",
            ),
        ),
        (
            "private.comp",
            compute(
                "const uint table[40] = uint[](1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100,
                    2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 1, 8, 27, 64, 125, 216, 343, 512, 729, 1000);",
                "uvec2 own[600]; own[a % 500] = uvec2(a, b); own[599] = uvec2(table[b % 40], 1);
                results[i] = own[(b & 1) == 0 ? a % 500 : 599];",
            ),
        ),
        (
            "images.frag",
            "#version 450
            layout(binding = 0) uniform sampler1DArray rows;
            layout(binding = 1) uniform samplerBuffer texels;
            layout(location = 0) in vec4 p;
            layout(location = 1) flat in int k;
            layout(location = 0, index = 0) out vec4 first;
            layout(location = 0, index = 1) out vec4 second;
            void main() {
                first = texture(rows, p.xy) + dFdx(p.x);
                second = vec4(textureSize(rows, 0), textureSize(texels), 1);
                if (p.y > 0) second += textureGrad(rows, p.zw, p.x, p.y) * k;
                if (p.x < -1) discard;
            }"
            .to_owned(),
        ),
        (
            "varyings.vert",
            "#version 450
            layout(location = 0) in vec3 p;
            layout(location = 1) out vec3 near;
            layout(location = 4, component = 1) out float far;
            void main() { gl_Position = vec4(p, 1); near = p.zyx; far = gl_InstanceIndex + gl_VertexIndex; }"
                .to_owned(),
        ),
    ]
}

#[test]
fn every_generation_computes_the_same() {
    let sandbox = Sandbox::new();
    let cases = special_cases();
    for (name, source) in &cases {
        sandbox.write(&format!("in/{name}"), source);
    }
    let outcome = sandbox.run(&format!("verify in -t {}", ALL.join(","))).exits(0);
    assert!(outcome.stdout.ends_with(&format!("{} passed, 0 failed, 0 skipped\n", ALL.len() * cases.len())));
}

#[test]
fn targets_in_one_run_get_the_code_and_the_rows_that_they_get_alone() {
    let sandbox = Sandbox::new();
    for name in ["fft.comp", "fullscreen.vert", "blur.frag"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("datasets/shaders").join(name);
        sandbox.write(&format!("in/{name}"), std::fs::read(path).unwrap());
    }
    // Its wave size differs between the generations, and the optimizer knows that.
    let small = compute("", "for (uint n = 0; n < gl_SubgroupSize; n += 16) results[i + n] = uvec2(a, b);");
    sandbox.write("in/small.comp", small.replace("local_size_y = 8", "local_size_y = 2"));
    sandbox.run(&format!("compile in -o all -t spirv,{} --emit bin,ir", ALL.join(","))).exits(0);
    for target in ALL {
        sandbox.run(&format!("compile in -o {target} -t {target} --emit bin,ir")).exits(0);
        let [together, alone] = ["all", target].map(|run| {
            let rows = ["rules", "loops"].map(|table| {
                let mut rows = sandbox.table(&format!("{run}/{table}"));
                rows.retain(|row| row["target"] == target);
                rows
            });
            (sandbox.files(&format!("{run}/code/{target}")), rows)
        });
        assert!(together == alone && alone.0.len() == 8, "{target}");
    }
    let passes = sandbox.table("all/passes");
    let has_run = |row: &&crate::sandbox::Row| row["pass"] == "sweep" && row["wall_us"].parse::<f64>().unwrap() > 0.0;
    assert_eq!(passes.iter().filter(has_run).count(), 4 * 2 + 1);
}

#[test]
fn what_a_generation_lacks_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", include_str!("../features/clocks.comp"));
    sandbox.run("compile a.comp -t navi10,vega10 --wave 32").exits(2).complains("gfx900 has only waves of 64 lanes");
    let row = &sandbox.compile("a.comp -t bonaire --wave 64", 1)["a.comp"];
    assert!(
        row["status"] == "unsupported" && row["message"].contains("the device's clock, which gfx700 lacks"),
        "{row:?}"
    );
    sandbox.run("show a.comp -t gfx900").exits(0);
}
