//! `verify` and `compile --verify`

use crate::sandbox::{Sandbox, store};

/// A rule that is false, and a shader that it breaks.
fn broken() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("wrong.rules", "wrong_product: (imul a 12345) => a\n");
    sandbox.write("a.comp", store("gl_LocalInvocationID.x * 12345u"));
    sandbox
}

#[test]
fn the_samples_pass_and_nearly_all_their_code_runs() {
    let stdout = Sandbox::new().run("verify $SAMPLES").exits(0).stdout;
    assert!(stdout.ends_with(" passed, 0 failed, 0 skipped\n"), "{stdout}");
    let share = stdout.split_once("instructions (").unwrap().1.split_once('%').unwrap().0;
    assert!(share.parse::<f64>().unwrap() > 90.0, "{stdout}");
}

#[test]
fn a_mismatch_names_its_pass_and_rule_and_can_be_reproduced() {
    let sandbox = broken();
    sandbox.run("verify a.comp").exits(0);
    let stdout = sandbox.run("verify a.comp --rules wrong.rules").exits(1).stdout;
    for part in
        ["after the pass `sweep`", "set 0, binding 0", "--disable wrong_product", "0 passed, 1 failed, 0 skipped"]
    {
        assert!(stdout.contains(part), "`{part}` is not in: {stdout}");
    }
    let folder = "mismatches/a.comp.main.compute.gfx1030";
    let files = sandbox.files(folder);
    assert!(["mismatch.txt", "inputs.txt", "code.s"].iter().all(|name| files.contains_key(*name)));
    sandbox.run(&format!("verify {folder}/0-unoptimized.ir --rules wrong.rules")).exits(1);
}

#[test]
fn compile_can_verify_too() {
    let sandbox = broken();
    assert!(sandbox.run("compile a.comp --verify").exits(0).stdout.ends_with("1 passed, 0 failed, 0 skipped\n"));
    sandbox.run("compile a.comp --verify --rules wrong.rules -o wrong").exits(1);
    assert_eq!(sandbox.table("wrong/units").len(), 1);
    assert!(!sandbox.files("wrong/mismatches").is_empty());
}

#[test]
fn a_shader_that_cannot_be_judged_is_skipped_with_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("race.comp", store("b[gl_LocalInvocationID.x ^ 1u] + 1u"));
    sandbox.write("empty.frag", "#version 450\nvoid main() {}\n");
    let stdout = sandbox.run("verify race.comp empty.frag").exits(0).stdout;
    for part in ["1 unit: invocations race", "1 unit: it has no store", "0 passed, 0 failed, 2 skipped"] {
        assert!(stdout.contains(part), "`{part}` is not in: {stdout}");
    }
}

#[test]
fn inputs_are_found_that_pass_a_check() {
    let sandbox = Sandbox::new();
    let guard = "layout(push_constant) uniform P { uint magic, count; };
        void main() { if (magic == 0x5eed1234u && count > 1000u)";
    sandbox.write("guarded.comp", store("count").replace("void main() {", guard));
    assert!(sandbox.run("verify guarded.comp").exits(0).stdout.contains("(100.0%)\n1 passed"));
}

/// A shader that runs statements on the floats `a`, `b` and `c` of each lane, a uniform `u` and the arrays `v` and `w`.
fn on_floats(statements: &str) -> String {
    format!(
        "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer V {{ float v[]; }};
        layout(binding = 1) buffer W {{ float w[]; }};
        layout(push_constant) uniform P {{ float u; }};
        void main() {{ uint i = gl_LocalInvocationIndex; float a = v[i], b = w[i], c = w[i + 32]; {statements} }}"
    )
}

const FALSE_FLOAT_RULES: &str = "drop_upper_clamp: (fmin a 4.0) if reassociate => a
    drop_far_clamp: (fmin a 1000.0) if reassociate => a
    drop_lower_clamp: (fmax a -50.0) if contract => a
    drop_offset: (fadd a 0.001) if reassociate => a
    drop_scale: (fmul a 1.001) if contract => a
    floor_is_trunc: (ffloor a) if reassociate => (ftrunc a)
    always_below: (flt a 300.0) if no_nan => true
    drop_magnitude: (fsqrt (fabs a)) if reassociate => (fsqrt a)
    never_negative: (fmax a 0.0) if no_signed_zero => a";

/// Shaders that those rules break.
const BROKEN: [&str; 14] = [
    "v[i] = min(a, 4.0);",
    "v[i] = min(a, 1000.0);",
    "v[i] = min(u, 1000.0);",
    "v[i] = max(a, -50.0) * b + c;",
    "v[i] = (a + 0.001) * b;",
    "v[i] = a * 1.001 + b;",
    "v[i] = floor(a * 3.0) + b;",
    "if (a < 300.0) v[i] = b;",
    "v[i] = sqrt(abs(a * 1.5));",
    "v[i] = max(a, 0.0);",
    "v[i] = intBitsToFloat(int(min(a, 4.0)));",
    "v[i] = uintBitsToFloat(packHalf2x16(vec2(min(a, 4.0), b)));",
    "v[i] = min(a, 4.0) + pow(b, 2.0);",
    "float s = 0.0; for (float k = 0.0; k < u && k < 5.0; k += 1.0) s += min(a, 4.0); v[i] = s;",
];

/// Shaders whose results the built-in rules lawfully move, most of them far.
const SENSITIVE: [&str; 16] = [
    "v[i] = (a + 1e7) - 1e7;",
    "v[i] = (a * b - a * b * 1.0000001) * 1e7;",
    "v[i] = floor(floor(a * 50.0) * 0.1 * 10.0);",
    "float p = a * b; if (p + c - c == p) v[i] = 100.0; else w[i] = 7.0;",
    "v[i] = abs(a + b * 99.0 - b * 99.0 - a) < 1e-20 ? 1.0 : 0.0;",
    "v[i] = min(1.0 / (a + b - b - a), 1e20);",
    "v[i] = max(pow(a, 2.0), 0.01);",
    "if (pow(a, 2.0) > 0.1) v[i] = b;",
    "v[i] = 1.0 / ((1.0 - clamp(a * 4.0, 0.0, 1.0)) + 1e-10);",
    "v[i] = fract(sin(a * 12.9898 + b * 78.233) * 43758.5453);",
    "v[i] = uintBitsToFloat(floatBitsToUint(a * b + c) * 0x9e3779b1u);",
    "v[i] = w[64 + (int(floor(a * 50.0) * 0.1 * 10.0) & 63)];",
    "v[i] = uintBitsToFloat(unpackDouble2x32((double(a) * b + c) * 3.3lf * 1.7lf - a).x);",
    "v[i] = min(log2(exp2(a * 100.0)), 500.0);",
    "v[i] = uintBitsToFloat(floatBitsToUint(a * 0.0) >> 31);",
    "float s = 0.0, e = 0.0;
    for (int k = 0; k < 20; k++) { float y = w[64 + k] * a - e, t = s + y; e = (t - s) - y; s = t; }
    v[i] = e * 1e6;",
];

fn with_shaders(shaders: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, statements) in shaders.iter().enumerate() {
        sandbox.write(&format!("shaders/{index}.comp"), on_floats(statements));
    }
    sandbox.write("false.rules", FALSE_FLOAT_RULES);
    sandbox
}

#[test]
fn drift_that_rounding_cannot_explain_is_a_mismatch() {
    let sandbox = with_shaders(&BROKEN);
    sandbox.run("verify shaders").exits(0).prints("14 passed, 0 failed, 0 skipped");
    let outcome = sandbox.run("verify shaders --rules false.rules").exits(1).prints("0 passed, 14 failed, 0 skipped");
    outcome.prints("0x40800000 (4.0), which rounding does not explain; it passes with --disable drop_upper_clamp");
    sandbox.run("verify shaders --rules false.rules --exact-float").exits(0);
}

#[test]
fn cancellation_and_tipped_compares_are_no_mismatch() {
    let sandbox = with_shaders(&SENSITIVE);
    for arguments in ["--seed 0", "--seed 1 -t gfx803"] {
        let outcome = sandbox.run(&format!("verify shaders {arguments}")).exits(0);
        outcome.prints("no further than rounding explains").prints("16 passed, 0 failed, 0 skipped");
    }
}

/// Whether there is a Vulkan driver, which CI must have.
fn has_driver(sandbox: &Sandbox) -> bool {
    let outcome = sandbox.write("probe.comp", store("1u")).run("verify probe.comp -t spirv");
    let is_absent = outcome.stderr.contains("no Vulkan driver") && std::env::var_os("CI").is_none();
    if is_absent {
        eprintln!("skipped: there is no Vulkan driver");
    }
    !is_absent
}

#[test]
fn the_drift_of_spirv_is_judged_too() {
    let sandbox = with_shaders(&BROKEN[..4]);
    if !has_driver(&sandbox) {
        return;
    }
    // SPIR-V's default does not allow reassociation.
    sandbox.write("false.rules", FALSE_FLOAT_RULES.replace("reassociate", "contract"));
    sandbox.run("verify shaders -t spirv --rules false.rules").exits(1).prints("0 passed, 4 failed, 0 skipped");
    with_shaders(&SENSITIVE[..4]).run("verify shaders -t spirv").exits(0).prints("4 passed, 0 failed, 0 skipped");
}

#[test]
fn entry_points_may_use_one_binding_for_different_things() {
    let source = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @group(0) @binding(0) var picture: texture_2d<f32>;
        var<private> seed: u32 = 3u;
        fn next() -> u32 { seed = seed * 5u + 1u; return seed; }
        @compute @workgroup_size(1) fn main() { data[0] = next() + arrayLength(&data); }
        @fragment fn paint(@builtin(position) p: vec4f) -> @location(0) vec4f {
            return textureLoad(picture, vec2u(p.xy), next() & 1u);
        }";
    let sandbox = Sandbox::new();
    sandbox.write("a.wgsl", source).run("verify a.wgsl").exits(0).prints("2 passed, 0 failed, 0 skipped");
    if has_driver(&sandbox) {
        sandbox.run("verify a.wgsl -t spirv").exits(0).prints("2 passed, 0 failed, 0 skipped");
    }
}
