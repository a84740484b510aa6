//! What the hardware and RADV's ABI demand of the code, and the data for launching it.
//!
//! The expected values are those of ACO's code for such shaders. `witness.rs` runs the same shaders beside it.

use crate::sandbox::{GENERATIONS, Sandbox};

const FRAGMENT_HEAD: &str = "#version 450
layout(location = 0) in vec2 at;
layout(binding = 0) uniform sampler2D picture;
";

/// By file name. Those that are fragment shaders follow `FRAGMENT_HEAD`.
const SHADERS: [(&str, &str); 13] = [
    (
        "uniform.comp",
        "layout(local_size_x = 32) in;
        layout(push_constant) uniform Push { float scale, bias; };
        layout(binding = 0) buffer Values { vec4 values[]; };
        void main() {
            uint index = gl_GlobalInvocationID.x + 64 * gl_WorkGroupID.y + 128 * gl_WorkGroupID.z;
            float factor = sqrt(scale * scale + 1.5);
            vec4 value = values[index];
            values[index] = bias * scale < 0.25 ? value * value.yzwx : value + factor;
        }",
    ),
    (
        "bytes.comp",
        "#extension GL_EXT_shader_8bit_storage : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
        void main() { bytes[gl_LocalInvocationID.x] = uint8_t(7); }",
    ),
    (
        "coherent.comp",
        "layout(local_size_x = 128) in;
        layout(binding = 0) coherent buffer Words { uint words[]; };
        layout(binding = 1, rg32f) writeonly uniform image1D line;
        void main() {
            words[gl_LocalInvocationIndex] = 3;
            imageStore(line, int(gl_LocalInvocationIndex), vec4(1, 2, 3, 4));
        }",
    ),
    (
        "doubles.comp",
        "layout(local_size_x = 64) in;
        layout(binding = 0) buffer Doubles { dvec2 pairs[]; };
        layout(binding = 1) buffer Floats { vec2 results[]; };
        void main() {
            dvec2 pair = pairs[gl_LocalInvocationID.x];
            results[gl_LocalInvocationID.x] = vec2(pair.x / pair.y, sqrt(abs(pair.x)));
        }",
    ),
    (
        "waves.comp",
        "#extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 256) in;
        layout(binding = 0) buffer Words { uint words[]; };
        shared uint count;
        void main() {
            if (gl_LocalInvocationIndex == 0) count = 0;
            barrier();
            atomicAdd(count, 1);
            barrier();
            words[gl_LocalInvocationIndex] = gl_SubgroupID + 8 * gl_NumSubgroups + 64 * count;
        }",
    ),
    (
        "viewport.vert",
        "#extension GL_ARB_shader_viewport_layer_array : require
        layout(location = 0) in vec4 place;
        void main() { gl_Position = place; gl_ViewportIndex = gl_InstanceIndex & 7; }",
    ),
    ("bare.vert", "layout(location = 0) in vec4 place;\nvoid main() { gl_Position = place.wzyx; }"),
    ("depth.frag", "void main() { if (at.x > 0.5) discard; gl_FragDepth = at.y; }"),
    ("mask.frag", "void main() { gl_SampleMask[0] = at.x > 0.0 ? 5 : 10; }"),
    (
        "gap.frag",
        "layout(location = 1) out vec4 one;
        layout(location = 4) out vec4 four;
        void main() { one = textureGather(picture, at, 2); four = at.xyxy; }",
    ),
    (
        "layer.frag",
        "layout(input_attachment_index = 0, binding = 1) uniform subpassInput earlier;
        layout(location = 0) out vec4 color;
        void main() { color = subpassLoad(earlier); }",
    ),
    (
        "samples.frag",
        "layout(binding = 1) uniform sampler2DMS many;
        layout(location = 0) out vec4 color;
        void main() { color = texelFetch(many, ivec2(gl_FragCoord.xy) & 15, at.x > 0.0 ? 1 : 2); }",
    ),
    (
        "clip-then-loop.frag",
        "#extension GL_EXT_demote_to_helper_invocation : require
        layout(push_constant) uniform Taps { int taps; };
        layout(location = 0) out vec4 color;
        void main() {
            if (at.x * 64.0 - floor(at.x * 64.0) < 0.5) discard;
            color = vec4(0);
            for (int tap = 0; tap < (taps & 7); tap++) color += texture(picture, at + color.xy);
        }",
    ),
];

/// A sandbox with those shaders in the folder `rules`.
pub fn with_shaders() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in SHADERS {
        let head = if name.ends_with(".frag") { FRAGMENT_HEAD } else { "#version 450\n" };
        sandbox.write(&format!("rules/{name}"), format!("{head}{text}\n"));
    }
    sandbox
}

#[test]
fn the_code_has_what_the_hardware_needs() {
    let sandbox = with_shaders();
    for (file, target, opcode, expected) in [
        ("bytes.comp", "gfx600", "buffer_store_byte", "glc"),
        ("coherent.comp", "gfx1030", "buffer_store_dword", "glc"),
        ("coherent.comp", "gfx1030", "image_store", "dmask:0x3"),
        ("coherent.comp", "gfx1100", "s_sendmsg", ""),
        ("doubles.comp", "gfx1100", "s_delay_alu", ""),
        ("waves.comp", "gfx1030", "s_bfe_u32", "0x50014"),
        ("viewport.vert", "gfx803", "exp pos1", "off, off, off, v"),
        ("viewport.vert", "gfx900", "exp pos1", "off, off, v"),
        ("bare.vert", "gfx1010", "exp prim", "done"),
        ("bare.vert", "gfx1100", "buffer_store_b128", "offset:16"),
        ("depth.frag", "gfx1100", "exp mrtz off", "done"),
        ("mask.frag", "gfx1030", "exp mrtz", "compr"),
        ("gap.frag", "gfx1030", "exp mrt1", "done"),
        ("gap.frag", "gfx1030", "s_andn2_b32", "0x8000000"),
        ("layer.frag", "gfx1030", "image_load", "2D_ARRAY"),
        ("uniform.comp", "gfx1100", "v_dual_", " :: v_dual_"),
        ("uniform.comp", "gfx1150", "s_cmp_lt_f32", ""),
        ("uniform.comp", "gfx1201", "v_s_sqrt_f32", ""),
        ("uniform.comp", "rx9070", "s_wait_kmcnt", "0"),
        ("waves.comp", "gfx1201", "s_bfe_u32", "ttmp8"),
        ("waves.comp", "gfx1201", "s_barrier_signal", "-1"),
        ("coherent.comp", "gfx1201", "buffer_store_b32", "scope:SCOPE_DEV"),
        ("gap.frag", "gfx1150", "s_setprio", "0"),
        ("gap.frag", "gfx1201", "s_wait_samplecnt", ""),
        ("samples.frag", "steam-deck", "v_cndmask_b32", "0x76543210"),
    ] {
        let listing = sandbox.run(&format!("show rules/{file} -t {target}")).exits(0).stdout;
        let is_there = listing.lines().any(|line| line.trim_start().starts_with(opcode) && line.contains(expected));
        assert!(is_there, "no `{opcode}` with `{expected}` in: {listing}");
    }
}

#[test]
fn those_shaders_pass_the_emulator_on_every_generation() {
    let targets = GENERATIONS.join(",");
    with_shaders().run(&format!("verify rules -t {targets} --effort 1")).exits(0).prints(" 0 failed, 0 skipped");
}

#[test]
fn doubles_are_divided_to_their_last_place_and_zero_to_the_zero_is_one() {
    let script = "[compute shader]
        #version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Values { double seven, ratio, root, inverse_root; float zero, power; };
        void main() { ratio = 2.0lf / seven; root = sqrt(seven); inverse_root = inversesqrt(seven); power = pow(zero, zero); }
        [test]
        ssbo 0 64
        ssbo 0 subdata double 0 7.0
        ssbo 0 subdata float 32 0.0
        compute 1 1 1
        tolerance 0.0000000000000005
        probe ssbo double 0 8 ~= 0.2857142857142857 2.6457513110645907 0.3779644730092272
        probe ssbo float 0 36 == 1.0";
    let sandbox = Sandbox::new();
    sandbox.write("a.vk_shader_test", Vec::from_iter(script.lines().map(str::trim)).join("\n"));
    sandbox.run("test a.vk_shader_test -t gfx600,gfx900,gfx1100").exits(0).prints(" 0 failed, 0 skipped");
}

#[test]
fn the_table_and_the_object_say_how_to_launch_the_code() {
    let sandbox = Sandbox::new();
    let source = "#version 450
        layout(local_size_x = 8, local_size_y = 4) in;
        layout(set = 1, binding = 0) buffer Words { uint words[]; };
        layout(set = 1, binding = 1, r32ui) uniform uimage2D picture;
        layout(push_constant) uniform Push { uint unused, added; };
        shared uint passed[32];
        void main() {
            passed[gl_LocalInvocationIndex] = imageLoad(picture, ivec2(gl_LocalInvocationID.xy)).x;
            barrier();
            words[gl_WorkGroupID.y] = passed[added];
        }";
    sandbox.write("a.comp", source).run("compile a.comp --emit bin").exits(0);
    let rows = sandbox.table("run/launch");
    let cell = |kind: &str, name: &str, column: &str| {
        let row = rows.iter().find(|row| row["kind"] == kind && row["name"] == name);
        row.unwrap_or_else(|| panic!("no {kind} {name} in {rows:?}"))[column].clone()
    };
    for (name, register) in [("set 1", "s2"), ("push_constant 1", "s3"), ("workgroup_id y", "s4"), ("local_id y", "v1")]
    {
        assert_eq!(cell("argument", name, "register"), register);
    }
    for (name, value) in [("user_sgprs", "4"), ("lds", "512"), ("wave_size", "32"), ("workgroup_size_y", "4")] {
        assert_eq!(cell("resource", name, "value"), value);
    }
    assert_eq!(cell("descriptor", "set 1 binding 1", "value"), "32");

    let object = sandbox.files("run/code").into_values().next().unwrap();
    let text = String::from_utf8_lossy(&object);
    assert!(text.contains(".shadermill.launch") && text.contains("push_constant 1"), "{text}");
}
