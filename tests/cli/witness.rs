//! `verify --against radv`

use crate::hardware::with_shaders;
use crate::sandbox::{GENERATIONS, Sandbox, store};

/// The number before `what` in the closing tally.
fn tally(stdout: &str, what: &str) -> u32 {
    let part = stdout.lines().last().unwrap().split(", ").find_map(|part| part.strip_suffix(what));
    part.unwrap().trim().parse().unwrap()
}

/// ACO's code is known to work on hardware, so each of the emulator's checks must let it through.
#[test]
fn acos_code_passes_the_emulator_and_agrees_with_ours() {
    let sandbox = with_shaders();
    for target in GENERATIONS.into_iter().filter(|target| sandbox.has_witness_for(target)) {
        let stdout =
            sandbox.run(&format!("verify $SAMPLES rules --against radv -t {target} --effort 1")).exits(0).stdout;
        // Before gfx803 RADV has no floats of 16 bits, which two samples use.
        let lacking = if target == "gfx600" || target == "gfx700" { 2 } else { 0 };
        assert_eq!(tally(&stdout, "skipped"), lacking, "{stdout}");
        assert!(tally(&stdout, "passed") > 40, "{stdout}");
    }
}

#[test]
fn the_ratio_of_executed_instructions_is_printed() {
    let sandbox = Sandbox::new();
    if !sandbox.has_witness_for("gfx1030") {
        return;
    }
    sandbox.write(
        "a.comp",
        store("(b[gl_GlobalInvocationID.x] + 5u - 5u) * 1u + 0u / 3u + b[gl_GlobalInvocationID.x] / 7u"),
    );
    let ratio = |options: &str| {
        let stdout = sandbox.run(&format!("verify a.comp --against radv -v {options}")).exits(0).stdout;
        let line = stdout.lines().nth_back(1).unwrap();
        let figure = line.strip_prefix("Executed ").unwrap().strip_suffix("x the driver's instructions").unwrap();
        assert!(stdout.contains(&format!("; executed {figure}x")), "{stdout}");
        let modelled = stdout.lines().nth_back(2).unwrap().strip_prefix("Modelled ").unwrap();
        assert!(stdout.contains(&format!("; modelled {modelled}")), "{stdout}");
        figure.parse::<f64>().unwrap()
    };
    let optimized = ratio("");
    assert!((0.6..1.4).contains(&optimized) && ratio("-O0") > optimized, "{optimized}");
}
