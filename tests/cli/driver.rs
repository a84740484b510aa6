//! `test` and `verify` of SPIR-V on a Vulkan driver.

use std::process::Command;

use crate::sandbox::{Sandbox, store};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const SUM: &str = "[compute shader]
#version 450
layout(binding = 0) buffer B { uint a, b; };
void main() { a = a * b; }

[test]
ssbo 0 subdata uint 0 6 7
compute 1 1 1
probe ssbo uint 0 0 == 42
";

/// A sandbox, unless there is no driver and `CI` is not set.
fn with_driver() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let outcome = sandbox.write("probe.shader_test", SUM).run("test probe.shader_test -t spirv");
    if outcome.stderr.contains("no Vulkan driver") && std::env::var_os("CI").is_none() {
        eprintln!("skipped: there is no Vulkan driver");
        return None;
    }
    outcome.exits(0).prints("1 passed");
    Some(sandbox)
}

fn run_with(sandbox: &Sandbox, (name, value): (&str, &str), arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shadermill"));
    command.args(arguments.split(' ')).arg("--no-cache").current_dir(sandbox.path(""));
    let output = command.env_remove("VK_DRIVER_FILES").env(name, value).output().unwrap();
    format!("{:?} {}", output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
}

#[test]
fn without_a_driver_the_message_says_how_to_get_one() {
    let sandbox = Sandbox::new();
    sandbox.write("a.shader_test", SUM);
    for command in ["test", "verify"] {
        let text = run_with(&sandbox, ("VK_ICD_FILENAMES", "none.json"), &format!("{command} a.shader_test -t spirv"));
        assert!(text.starts_with("Some(2)") && text.contains("mesa-vulkan-drivers"), "{text}");
    }
}

#[test]
fn the_scripts_pass_on_the_driver() {
    let Some(sandbox) = with_driver() else { return };
    let outcome = sandbox.run(&format!("test {ROOT}/tests/cases {ROOT}/tests/scripts -t spirv -v")).exits(0);
    // Lavapipe is wrong in the first two and lacks an extension of the third. The last is not written as SPIR-V.
    let expected = ["loop-float-step", "loop-value-used-after", "vendor-functions", "mixed-dot-product"];
    let mut skipped = outcome.stdout.lines().filter(|line| line.starts_with("skipped"));
    assert!(skipped.all(|line| expected.iter().any(|name| line.contains(name))), "{}", outcome.stdout);
    sandbox.write("a.shader_test", SUM.replace("42", "43")).run("test a.shader_test -t spirv").exits(1);
}

#[test]
fn a_false_rule_shows_in_buffers_images_vertices_and_pixels() {
    let Some(sandbox) = with_driver() else { return };
    let image = "layout(binding = 0, r32ui) uniform uimage2D image;
        void main() { imageStore(image, ivec2(1), imageLoad(image, ivec2(2)) * imageLoad(image, ivec2(3))); }";
    let vertex = "layout(location = 0) in vec4 a; void main() { gl_Position = a * a.yzwx; }";
    let fragment =
        "layout(binding = 0) uniform sampler2D t; layout(location = 0) in vec2 a; layout(location = 1) out vec4 c;
        void main() { c = texture(t, a * a.yx); }";
    for (name, source) in [("s/image.comp", image), ("s/a.vert", vertex), ("s/a.frag", fragment)] {
        sandbox.write(name, format!("#version 450\n{source}"));
    }
    sandbox.write("s/buffer.comp", store("gl_GlobalInvocationID.x * gl_LocalInvocationIndex"));
    sandbox.write("false.rules", "integers: (imul a b) => (iadd a b)\nfloats: (fmul a b) => (fadd a b)\n");
    sandbox.run("verify s -t spirv").exits(0).prints("4 passed, 0 failed, 0 skipped");
    sandbox.run("verify s -t spirv --rules false.rules").exits(1).prints("0 passed, 4 failed, 0 skipped");
    assert!(sandbox.files("mismatches").contains_key("s/a.frag.main.fragment.spirv/optimized.spvasm"));
    sandbox.run("test probe.shader_test -t spirv --rules false.rules").exits(1).prints("the original module passes");
}

#[test]
fn a_hang_of_the_driver_costs_one_script() {
    let Some(sandbox) = with_driver() else { return };
    // The larger file runs first.
    let endless = SUM.replace("compute 1 1 1", "compute 65535 65535 1").replace("a = a * b", "atomicAdd(a, b)");
    sandbox.write("endless.shader_test", endless);
    let text = run_with(&sandbox, ("SHADERMILL_DRIVER_SECONDS", "4"), "test . -t spirv -j 1 -v");
    assert!(text.contains("more than 4 seconds") && text.contains("1 passed, 0 failed, 1 skipped"), "{text}");
}
