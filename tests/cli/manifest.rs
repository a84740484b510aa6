//! `shadermill.toml`: variants, errors, commands and budgets.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{Sandbox, store};

/// The code hash of each unit, by its file and variant.
fn hashes(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let rows = sandbox.table("run/units");
    rows.iter().map(|row| (format!("{} {}", row["file"], row["variant"]), row["code_hash"].clone())).collect()
}

fn hash_of(value: &str) -> String {
    Sandbox::new().write("a.comp", store(value)).compile("a.comp", 0)["a.comp"]["code_hash"].clone()
}

const MATRIX: &str = r#"
include_paths = ["include"]
defines = { BASE = 100, EXTRA = 0 }

[[shader]]
files = "passes/*_pass.glsl"
exclude = "**/old_*"
stage = "compute"
skip = [{ quality = "high", SIZE = 2 }]
[shader.matrix]
quality = { low = {}, high = { defines = { EXTRA = 10 } } }
SIZE = [1, 2]
"#;

fn tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("game/passes/a_pass.glsl", store("SUM").replace("450\n", "450\n#include <sum.glsl>\n"));
    sandbox
        .write("game/passes/old_pass.glsl", "broken")
        .write("game/include/sum.glsl", "#define SUM BASE + EXTRA + SIZE");
    sandbox.write("game/shadermill.toml", MATRIX);
    sandbox
}

#[test]
fn each_variant_of_a_matrix_is_a_unit_and_follows_its_header() {
    let sandbox = tree();
    let expected = |values: [&str; 3]| {
        let names = ["high-SIZE=1", "low-SIZE=1", "low-SIZE=2"].map(|name| format!("game/passes/a_pass.glsl {name}"));
        BTreeMap::from_iter(names.into_iter().zip(values.map(hash_of)))
    };
    sandbox
        .run("compile game/shadermill.toml")
        .exits(0)
        .prints("3 units from 1 file")
        .prints("Ignored 2 files that the manifest");
    assert_eq!(hashes(&sandbox), expected(["111", "101", "102"]));
    // Found in its folder, saved as Windows does, and with the header edited behind the cache.
    sandbox.write("game/shadermill.toml", format!("\u{feff}{}", MATRIX.replace('\n', "\r\n")));
    sandbox
        .write("game/include/sum.glsl", "#define SUM BASE + EXTRA - SIZE")
        .run("compile game --force -D BASE=200")
        .exits(0);
    assert_eq!(hashes(&sandbox), expected(["209", "199", "198"]));
    sandbox.run("show game/shadermill.toml").exits(2).complains("3 variants");
    sandbox.run("show game/shadermill.toml --variant low-SIZE=2").exits(0).prints("0x62");
    sandbox.run("extract game -o out").exits(0);
    assert_eq!(sandbox.files("out").len(), 3);
    sandbox.run("verify game").exits(0).prints("3 passed, 0 failed");
}

#[test]
fn specialization_goes_by_id_or_name_and_takes_the_constants_type() {
    let source = store("uint(N * SCALE) + uint(FLAG)").replace(
        "450\n",
        "450\nlayout(constant_id = 3) const int N = 1; layout(constant_id = 4) const float SCALE = 1; layout(constant_id = 5) const bool FLAG = false;\n",
    );
    let sandbox = Sandbox::new();
    let manifest = |values: &str| format!("[[shader]]\nfiles = ['a.comp']\nvariants.v.specialize = {{ {values} }}");
    sandbox.write("a.comp", source).write("shadermill.toml", manifest("3 = -4, SCALE = -2.5, FLAG = true"));
    sandbox.run("compile shadermill.toml").exits(0);
    assert_eq!(hashes(&sandbox)["a.comp v"], hash_of("11"));
    sandbox
        .write("shadermill.toml", manifest("N = 0.5"))
        .run("compile shadermill.toml --force")
        .exits(1)
        .complains("N cannot be 0.5");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let sandbox = tree();
    for (old, new, message) in [
        ("stage =", "stag =", ":8: unknown field `stag`"),
        ("\"compute\"", "\"pixel\"", ":8: `pixel` is no stage"),
        ("stage = \"compute\"", "", ":6: cannot tell how to compile"),
        ("*_pass", "*_step", ":6: no file in game matches"),
        ("*_pass", "[_pass", ":6: error parsing glob"),
        ("SIZE = 2 }", "SIZE = 3 }", ":9: the matrix has no `SIZE = 3`"),
        ("EXTRA = 10", "EXTRA = [1]", ":11: a macro's value is"),
        ("EXTRA = 10", "\"1X\" = 1", ":11: a macro's name"),
        ("[1, 2]", "[2, 1, 1]", ":6: passes/a_pass.glsl has the variant `high-SIZE=1`"),
        ("[1, 2]", "7", ":12: invalid type"),
        ("[1, 2]", &format!("{:?}", Vec::from_iter(0..40_000)), ":6: the matrix has more than 65536"),
        ("include_paths", "version = 2\ninclude_paths", "its version is 2"),
        ("include_paths", "root = 'gone'\ninclude_paths", ":2: game/gone is not a folder"),
    ] {
        sandbox.write("game/shadermill.toml", MATRIX.replace(old, new)).run("compile game").exits(2).complains(message);
    }
}

#[test]
fn a_command_gets_its_arguments_as_they_are_and_runs_only_from_a_named_manifest() {
    let sandbox = Sandbox::new();
    sandbox.write("made.comp", store("7")).run("extract made.comp -o game/made").exits(0);
    sandbox.write("game/tool", "#!/bin/sh\nprintf '%s\\n' \"$@\" >heard\n[ $2 != -DN=2 ] || { echo 'x:3: error: no' >&2; exit 1; }\ncp made/*.spv \"$1\"\n");
    std::fs::set_permissions(sandbox.path("game/tool"), PermissionsExt::from_mode(0o755)).unwrap();
    let manifest = "[[shader]]\nfiles = '*.slang'\ncommand = ['./tool', '{output}', '-D{define}', '{input}', '$HOME;{stage}']\n\
                    stage = 'comp'\ndefines = { N = 1, O = 'a b' }";
    sandbox.write("game/$(x) {stage}.slang", "").write("game/shadermill.toml", manifest);
    sandbox.run("compile game --strict").exits(1).complains("only if you name game/shadermill.toml");
    assert!(!sandbox.path("game/heard").exists());
    sandbox.run("compile game/shadermill.toml --force").exits(0);
    assert_eq!(hashes(&sandbox)["game/$(x) {stage}.slang "], hash_of("7"));
    let heard = String::from_utf8(sandbox.read("game/heard")).unwrap();
    let input = sandbox.path("game").canonicalize().unwrap().join("$(x) {stage}.slang");
    assert_eq!(Vec::from_iter(heard.lines().skip(1)), ["-DN=1", "-DO=a b", input.to_str().unwrap(), "$HOME;compute"]);
    sandbox.run("compile game/shadermill.toml --force -D O=1 -D N=2").exits(0);
    sandbox.write("game/shadermill.toml", manifest.replace("N = 1", "N = 2"));
    sandbox.run("compile game/shadermill.toml --force").exits(1).complains("x:3: error: no");
    sandbox.write("game/shadermill.toml", manifest.replace("./tool", "./absent"));
    sandbox.run("compile game/shadermill.toml --force").exits(1).complains("cannot run ./absent");
}

#[cfg(feature = "report")]
#[test]
fn budgets_go_with_the_run_to_report() {
    let sandbox = tree();
    let with = |budget: &str| {
        sandbox.write("game/shadermill.toml", format!("budgets = ['{budget}']\n{MATRIX}")).run("compile game --force")
    };
    with("passes/**:instructions<=3").exits(0);
    sandbox.run("report run").exits(1).complains("a_pass.glsl");
    with("instructions<=300").exits(0);
    sandbox.run("report run").exits(0);
    with("instructions").exits(2).complains("shadermill.toml:1: expected a budget");
    with("vgpr<=64").exits(2).complains("shadermill.toml:1: no measure is named `vgpr`");
    with("pases/**:vgprs<=64").exits(2).complains("`pases/**` in this budget matches none");
    with("!absent.glsl:vgprs<=64").exits(2).complains("`absent.glsl` in this budget matches none");
    with("waves_per_simd<=8").exits(0).complains("higher is better for waves_per_simd");

    sandbox.write("game/passes/b_pass.glsl", store("1"));
    with("passes/**:!passes/a_pass.glsl:instructions<=3").exits(0);
    let report = sandbox.run("report run --format json").stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let gate = &report["comparisons"][0]["gates"][0];
    assert_eq!(gate["gate"], "game/passes/**:!game/passes/a_pass.glsl:instructions<=3");
    assert!(gate["compared"] == 3 && !gate["offenders"].to_string().contains("a_pass"), "{gate}");
}
