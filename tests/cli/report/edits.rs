//! What `report` and `diff` tell the person who has edited a shader

use super::{json, two_runs};
use crate::sandbox::{Sandbox, store};

const HEADER: &str = "// Helpers.\n#define STEPS 1\nuint shade(uint x) {\n    return x + 1;\n}
uint repeat(uint x) {\n    for (int i = 0; i < STEPS; i++) x = x * x + 1;\n    return x;\n}\n";

/// Twelve shaders of which ten call `shade`, before and after their header is edited.
fn edited(old: &str, new: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 0..12 {
        let function = if number < 10 { "shade" } else { "repeat" };
        let source = store(&format!("{function}(b[gl_GlobalInvocationID.x + {number}])"));
        let source = source.replacen("layout", "#include \"lib/shade.h\"\nlayout", 1);
        sandbox.write(&format!("game/s{number}.comp"), source);
    }
    for (run, header) in [("before", HEADER.to_owned()), ("after", HEADER.replace(old, new))] {
        sandbox.write("game/lib/shade.h", header.replace('\n', "\r\n"));
        sandbox.run(&format!("compile game --root game --emit asm,ir -o {run}")).exits(0);
    }
    // The runs are enough.
    std::fs::remove_dir_all(sandbox.path("game")).unwrap();
    sandbox
}

#[test]
fn the_comment_fits_a_screen_and_names_the_line_and_the_shaders() {
    let sandbox = edited("    return x + 1;", "    // ``` <b>\n    return 999 / x % 77;");
    let comment = sandbox.run("report before after --format markdown --fail-on any:instructions").exits(1).stdout;
    let (open, folded) = comment.split_once("<details>").unwrap();
    assert!(open.lines().count() < 30 && folded.trim_end().ends_with("</details>"), "{comment}");
    for wanted in
        ["10 of 12 shaders are worse", "@@ lib/shade.h:4, in 10 shaders", "- return x + 1;", "| s0.comp compute |"]
    {
        assert!(open.contains(wanted), "{wanted}: {comment}");
    }
    assert!(!["inconclusive", "Work by pass", "correlation"].iter().any(|word| comment.contains(word)), "{comment}");

    // The lines below the edit have moved, and cost what they did.
    let lines = &json(&sandbox, "before after")["comparisons"][0]["lines"];
    let in_header = lines.as_array().unwrap().iter().filter(|line| line["source"] == "lib/shade.h");
    let found = Vec::from_iter(in_header.map(|line| json!([line["line"], line["text"], line["shaders"]])));
    assert_eq!(found, [json!([5, "return 999 / x % 77;", 10])]);
}

#[test]
fn an_edit_to_a_macro_is_named_beside_the_line_that_pays_for_it() {
    let text = edited("STEPS 1", "STEPS 9").run("report before after").exits(0);
    assert!(
        text.stdout.starts_with("gfx1030: 2 of 12 shaders are worse, and none is better. In total: instructions +")
    );
    text.prints("@@ lib/shade.h:2, in 2 shaders @@\n  - #define STEPS 1\n  + #define STEPS 9\n")
        .prints("lib/shade.h:7  for (int i = 0; i < STEPS; i++)");
}

#[test]
fn a_loop_that_is_no_longer_unrolled_is_judged_by_its_time() {
    let sandbox = edited("STEPS 1", "STEPS 997");
    sandbox.run("report before after").exits(0).prints("2 of 12 shaders are worse").prints("loop count changed: 2");
}

#[test]
fn a_change_of_the_compiler_is_blamed_on_rules() {
    let text = two_runs().run("report before after").exits(0);
    assert!(text.stdout.starts_with("gfx1030: 3 of 5 shaders are worse") && !text.stdout.contains("Edited"));
    text.prints("udiv_pow2 -1").prints("Work by pass");
}

#[test]
fn a_run_keeps_each_header_once_or_not_at_all() {
    let sandbox = edited("STEPS 1", "STEPS 2");
    let rows = sandbox.table("after/sources");
    let of_header = Vec::from_iter(rows.iter().filter(|row| row["source"] == "lib/shade.h"));
    assert_eq!((rows.len(), of_header.len()), (24, 12));
    assert_eq!(Vec::from_iter(of_header.iter().filter_map(|row| row.get("text"))), [&HEADER.replace("S 1", "S 2")]);
    sandbox.write("a.comp", store("1")).run("compile a.comp --no-sources").exits(0);
    assert!(sandbox.table("run/sources").is_empty());
}

#[test]
fn a_diff_leaves_out_what_was_only_renumbered() {
    let sandbox = edited("    return x + 1;", "\n    return (x ^ 0x1234) + 1;");
    let changed = |arguments: &str| {
        let diff = sandbox.run(&format!("diff before after {arguments}")).exits(0).stdout;
        let lines = diff.lines().skip(2).filter(|line| line.starts_with(['+', '-']) && !line[1..].starts_with(';'));
        Vec::from_iter(lines.map(str::to_owned))
    };
    let ir = changed("s3.comp --ir");
    assert!(ir.len() == 1 && ir[0].contains("ixor"), "{ir:?}");
    assert!(changed("s3.comp --ir --exact").len() > 3 && changed("s3.comp").concat().contains("0x1234"));
    sandbox.run("diff before after s11.comp").exits(0).prints("differs only in its numbering");
    sandbox.run("diff before before s1?.comp").exits(0).prints("s10.comp").prints("s11.comp").prints("is the same");
    sandbox.run("diff before after 3.comp").exits(2).complains("no shader of both runs matches");
    sandbox.write("a.comp", store("1")).run("compile a.comp").exits(0);
    sandbox.run("diff run run a.comp").exits(2).complains("compile it with --emit asm");
}

#[test]
fn an_edit_behind_a_constant_is_named_and_can_be_compiled_both_ways() {
    let sandbox = Sandbox::new();
    let compile = |run: &str, hidden: &str, flags: &str| {
        let constants =
            "layout(constant_id = 3) const bool FOG = false; layout(constant_id = 1) const int TAPS = -4;\nlayout";
        sandbox.write("in/a.comp", store(&format!("FOG ? {hidden} : TAPS")).replacen("layout", constants, 1));
        let wgsl = "override fog = false; @group(0) @binding(0) var<storage, read_write> b: array<u32>;
            @compute @workgroup_size(1) fn main() { if fog { b[0] = HIDDEN; } }";
        sandbox.write("in/b.wgsl", wgsl.replace("HIDDEN", hidden));
        sandbox.run(&format!("compile in --root in --force -o {run} {flags}")).exits(0);
        let describe =
            |row: crate::sandbox::Row| format!("{} {} {:?}", row["file"], row["variant"], row.get("open_constants"));
        let mut rows = Vec::from_iter(sandbox.table(&format!("{run}/units")).into_iter().map(describe));
        rows.sort();
        rows
    };
    let open = compile("before", "b[1]", "");
    assert_eq!(open, [r#"a.comp  Some("1:TAPS=-4 3:FOG=false")"#, r#"b.wgsl  Some("fog=false")"#]);
    compile("after", "b[1] / b[2]", "");
    let report = sandbox.run("report before after --fail-on any:instructions").exits(0);
    report.prints("The source of 2 shaders changed, and the code did not: ").prints("--both-ways");

    let both = compile("before", "b[1]", "--both-ways");
    assert_eq!([&both[1], &both[3]], [r#"a.comp FOG=true Some("1:TAPS=-4")"#, "b.wgsl fog=true None"]);
    sandbox.write("in/shadermill.toml", "both_ways = true\n[[shader]]\nfiles = ['*.comp', '*.wgsl']");
    assert_eq!(compile("after", "b[1] / b[2]", ""), both);
    sandbox.run("report before after --fail-on any:instructions").exits(1).prints("2 of 4 past the limit");
    sandbox.run("verify in -v").exits(0).prints("fog=true");
    sandbox.run("show in/a.comp --both-ways --variant FOG=true").exits(0).prints("v_rcp");
    assert_eq!(compile("set", "b[1]", "--specialize 3=true")[0], r#"a.comp  Some("1:TAPS=-4")"#);
}

#[test]
fn one_run_is_summed_up() {
    let sandbox = Sandbox::new();
    let array = "0; uint a[999]; for (uint i = 0; i < b[1]; i++) a[b[i]] = i; b[0] = a[b[2]]";
    let shared = store("table[b[0]] += 1; barrier(); b[1] = table[b[2]]").replacen(
        "layout",
        "shared uint table[8000];\nlayout",
        1,
    );
    sandbox.write("in/spills.comp", store(array)).write("in/hungry.comp", shared).write("in/broken.comp", store("no"));
    sandbox.run("compile in --root in").exits(1);
    let overview = &json(&sandbox, "run")["comparisons"][0]["overview"];
    let firsts = ["lowest_occupancy", "most_spills", "failed"].map(|list| &overview[list][0]["file"]);
    assert_eq!(firsts, ["hungry.comp", "spills.comp", "broken.comp"]);
    sandbox.run("report run").exits(0).prints("gfx1030: 2 shaders compiled, and 1 failed.").prints("Largest:");
    sandbox.run("report run --format markdown").exits(0).prints("| broken.comp compute | invalid: ");
}
