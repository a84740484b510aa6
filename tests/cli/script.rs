//! `shadermill test`

use crate::sandbox::{Outcome, Sandbox};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

const COMPUTE: &str = "[compute shader]
#version 450
layout(binding = 0) buffer B { int b[]; };
void main() { b[0] += 2; }
[test]
";

const GREEN: &str = "[require]
GLSL >= 1.10
[fragment shader]
uniform float green;
void main() { gl_FragColor = vec4(0.0, green, 0.0, 1.0); }
[test]
";

/// The names and texts of the scripts in a folder of `tests`.
fn scripts(folder: &str) -> Vec<(String, String)> {
    let read = |entry: std::fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), std::fs::read_to_string(entry.path()).unwrap())
    };
    std::fs::read_dir(format!("{TESTS}/{folder}")).unwrap().map(|entry| read(entry.unwrap())).collect()
}

#[track_caller]
fn assert_ends(outcome: &Outcome, [passed, failed, skipped]: [usize; 3]) {
    let last = format!("{passed} passed, {failed} failed, {skipped} skipped");
    assert_eq!(outcome.stdout.lines().last(), Some(last.as_str()), "{}", outcome.stdout);
}

/// Runs one script for each case, and checks that its line has the verdict and the text.
#[track_caller]
fn assert_all(verdict: &str, code: i32, cases: &[(String, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, (script, _)) in cases.iter().enumerate() {
        sandbox.write(&format!("in/{index}.shader_test"), script);
    }
    let outcome = sandbox.run("test in -v").exits(code);
    for (index, (_, text)) in cases.iter().enumerate() {
        let start = format!("{verdict}: in/{index}.shader_test (gfx1030): ");
        let is_found = outcome.stdout.lines().any(|line| line.starts_with(&start) && line.contains(text));
        assert!(is_found, "no `{start}...{text}` in:\n{}", outcome.stdout);
    }
    sandbox
}

#[test]
fn our_scripts_pass_on_both_engines_however_they_are_compiled() {
    let sandbox = Sandbox::new();
    let all = [scripts("cases"), scripts("scripts")].concat();
    for (name, text) in &all {
        sandbox.write(&format!("in/{name}"), text);
    }
    for flags in ["", "-O0", "--exact-float", "--wave 32", "--wave 64"] {
        assert_ends(&sandbox.run(&format!("test in -t interp,gfx1030 {flags}")).exits(0), [2 * all.len(), 0, 0]);
    }
    let others = "test in -t gfx600,gfx700,gfx803,gfx900,gfx1010,gfx1100,gfx1150,gfx1201";
    assert_ends(&sandbox.run(others).exits(0), [8 * all.len(), 0, 0]);
    assert_ends(&sandbox.run("test in -t gfx1010,gfx1100,gfx1201 --wave 32").exits(0), [3 * all.len(), 0, 0]);
}

#[test]
fn every_probe_of_our_scripts_can_fail() {
    let sandbox = Sandbox::new();
    let mut expected = Vec::new();
    for (name, text) in scripts("scripts") {
        let lines: Vec<&str> = text.lines().collect();
        for (index, line) in
            lines.iter().enumerate().filter(|(_, line)| line.starts_with(['p', 'r']) && line.contains("probe "))
        {
            let wrong = format!("{} -99", line.rsplit_once(' ').unwrap().0);
            let changed = [&lines[..index], &[wrong.as_str()], &lines[index + 1..]].concat();
            sandbox.write(&format!("in/{index}-{name}"), changed.join("\n"));
            expected.push(format!("failed: in/{index}-{name} (interp): line {}: at ", index + 1));
        }
    }
    let outcome = sandbox.run("test in -t interp").exits(1);
    assert_ends(&outcome, [0, expected.len(), 0]);
    assert!(expected.len() > 20 && expected.iter().all(|line| outcome.stdout.contains(line)), "{}", outcome.stdout);
}

#[test]
fn a_wrong_rule_fails_a_script() {
    let sandbox = Sandbox::new();
    sandbox.write("a.shader_test", format!("{COMPUTE}ssbo 0 4\ncompute 1 1 1\nprobe ssbo int 0 0 == 2"));
    sandbox.write("wrong.rules", "wrong: (iadd a 2) => (ixor a 3)\n");
    assert_ends(&sandbox.run("test a.shader_test -t interp -t navi21").exits(0), [2, 0, 0]);
    assert_ends(&sandbox.run("test a.shader_test -t interp,gfx1030 --rules wrong.rules").exits(1), [0, 2, 0]);
}

#[test]
fn failures_name_the_line_and_the_cause() {
    let compute = |test: &str| format!("{COMPUTE}{test}");
    let green = |test: &str| format!("{GREEN}{test}");
    let nearly_all = "uniform float green 1\ndraw rect -1 -1 2 2\nuniform float green 0\ndraw rect ortho 200 7 1 1\n";
    let cases = [
        (compute("ssbo 0 4\ncompute 2 1 1\nprobe ssbo int 0 0 >= 5"), "line 8: at byte 0, expected >= 5, observed 4"),
        (compute("ssbo 0 4\nprobe ssbo int 0 4 == 0"), "line 7: the probe reads past the buffer's 4 bytes"),
        (compute("ssbo 0 subdata float 0 nan\nprobe ssbo float 0 0 ~= 0"), "observed NaN"),
        (compute("probe ssbo int 0 0 == 0"), "no such buffer"),
        (compute("porbe ssbo int 0 0 == 0"), "line 6: cannot make sense of the command `porbe"),
        (compute("ssbo 0 subdata vec3 0 1 2"), "3 numbers at a time"),
        (compute("ssbo 0 4000000000"), "at most 256 MiB"),
        (compute("draw rect -1 -1 2 2"), "no vertex shader"),
        (COMPUTE.replace("+= 2", "+= c") + "link success", ":4: 'c': undeclared identifier"),
        (
            green(&format!("{nearly_all}probe all rgb 0 1 0")),
            "at (200, 7), expected [0.0, 1.0, 0.0], observed [0.0, 0.0, 0.0]",
        ),
        (green("uniform float blue 1"), "no shader has the uniform `blue`"),
        (green("uniform vec2 green 1 1"), "another type"),
        (green("probe rgb 250 0 0 0 0"), "outside the 250 by 250 pixels"),
        (green("probe rect rgb (0, 0, 0, 0) (1, 1, 1)"), "the probe is empty"),
        (green("draw arrays GL_TRIANGLES 0 4000000000"), "at most 65536 vertices"),
        ("[require]\nfbsize 100000 1\n".to_owned(), "from 1 to 4096 pixels"),
    ];
    assert_all("failed", 1, &cases);
}

#[test]
fn what_checks_nothing_or_needs_more_is_skipped_with_the_reason() {
    let probed = "draw rect -1 -1 2 2\nprobe all rgb 0 0 0";
    let sampling = GREEN.replace("float green", "sampler2D s").replace("green", "texture2D(s, vec2(0.5)).g");
    let cases = [
        (format!("{COMPUTE}ssbo 0 4\ncompute 1 1 1"), "it has no probe"),
        (format!("{GREEN}link success"), "it has no probe"),
        (format!("{GREEN}link error"), "doesn't look for"),
        (GREEN.replace("green;", "blue;") + "link error", "refused as it expects"),
        (format!("{GREEN}enable GL_DEPTH_TEST\n{probed}"), "the command `enable`"),
        (format!("{GREEN}draw arrays GL_QUADS 0 4\n{probed}"), "it draws GL_QUADS"),
        (sampling + probed, "it samples a texture"),
    ];
    let outcome = assert_all("skipped", 0, &cases).run("test in --strict").exits(1);
    assert!(outcome.stdout.contains("Skipped 2: it has no probe\n"), "{}", outcome.stdout);
    assert_ends(&outcome, [0, 0, cases.len()]);
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    let saved = |(_, text): (String, String)| (format!("\u{feff}{}", text.replace('\n', " \r\n")), "probes");
    assert_all("passed", 0, &Vec::from_iter(scripts("scripts").into_iter().map(saved)));
}

#[test]
fn wrong_usage_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", "").write("a.shader_test", COMPUTE);
    sandbox.run("test in").exits(2).complains("found no scripts");
    sandbox.run("test in/a.comp a.shader_test").exits(2).complains("in/a.comp is not a script");
    sandbox.run("test a.shader_test -t vulkan").exits(2).complains("scripts run on interp, gfx");
}
