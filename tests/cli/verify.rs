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
        ["after the pass `optimize`", "set 0, binding 0", "--disable wrong_product", "0 passed, 1 failed, 0 skipped"]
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
