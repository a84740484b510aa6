//! `--link`: the stages of a program together.

use crate::sandbox::Sandbox;

const PROGRAM: &str = "[vertex shader]
#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 unread;
layout(location = 1) out vec2 half_read;
layout(location = 2) out vec2 constant;
layout(location = 3) out float behind_constant;
void main() {
    gl_Position = position;
    unread = sin(position);
    half_read = vec2(position.z + 0.25, exp(position.y));
    constant = vec2(0.5, 0);
    behind_constant = log(position.w);
}

[fragment shader]
#version 450
layout(location = 1) in vec2 half_read;
layout(location = 2) in vec2 constant;
layout(location = 3) in float behind_constant;
layout(location = 0) out vec4 color;
void main() { color = vec4(half_read.x, constant.x, constant.y > 0 ? behind_constant : 1, 1); }

[test]
draw rect -1 -1 2 2
probe all rgba 0.25 0.5 1 1
";

#[test]
fn unread_varyings_go_with_their_work_and_constant_ones_are_folded() {
    let sandbox = Sandbox::new();
    sandbox.write("a.shader_test", PROGRAM);
    let count = |flags: &str, start: &str| {
        let listing = sandbox.run(&format!("show a.shader_test {flags}")).exits(0).stdout;
        listing.lines().filter(|line| line.trim().starts_with(start)).count()
    };
    let kinds = ["v_sin", "v_exp", "v_log", "exp param", "v_interp_p1"];
    assert_eq!(kinds.map(|start| count("", start)), [4, 1, 1, 5, 4]);
    assert_eq!(kinds.map(|start| count("--link", start)), [0, 0, 0, 1, 1]);
    sandbox.run("test a.shader_test --link -t interp,gfx600,gfx1030,gfx1100").exits(0).prints("4 passed, 0 failed");
    sandbox.run("verify a.shader_test --link -t gfx1030,gfx1100").exits(0).prints("4 passed, 0 failed");
    sandbox.run("compile a.shader_test --link").exits(0);
    assert!(String::from_utf8(sandbox.read("run/run.json")).unwrap().contains("\"link\": true"));
    sandbox.run("compile a.shader_test --link -t spirv").exits(2).complains("--link is for the AMD targets");
}

#[test]
fn a_stage_whose_partner_fails_or_is_not_next_stays_whole() {
    let sandbox = Sandbox::new();
    let between = format!("[geometry shader]\n{}\n{PROGRAM}", crate::sandbox::GEOMETRY);
    for source in [PROGRAM.replace("color = ", "oops = "), between] {
        sandbox.write("a.shader_test", source).run("show a.shader_test --link --stage vertex").exits(0).prints("v_sin");
    }
}
