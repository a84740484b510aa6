//! Rules from the user's files, and `rules check` and `rules prove`.

use std::process::Command;

use crate::sandbox::{Sandbox, outside, store};

const SHADER: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_LocalInvocationIndex, a = data[i], b = data[i + 64];
    data[i] = (a & b) + (a | b) + a / 8;
}";

#[test]
fn a_rule_from_a_file_fires_is_counted_and_can_be_disabled() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.comp", SHADER).write("mine.rules", "and_plus_or: (iadd (iand a b) (ior a b)) => (iadd a b)\n");
    let compile = |arguments: &str| {
        let rows = sandbox.compile(&format!("sum.comp {arguments}"), 0);
        let rules: Vec<String> =
            sandbox.table("run/rules").into_iter().map(|row| format!("{}={}", row["rule"], row["firings"])).collect();
        (rows["sum.comp"]["instructions"].parse::<u32>().unwrap(), rules)
    };
    let (plain, _) = compile("--validate");
    let (better, fired) = compile("--rules mine.rules");
    assert!(
        better < plain && fired.contains(&"and_plus_or=1".into()) && fired.contains(&"udiv_pow2=1".into()),
        "{fired:?}"
    );
    let (same, fired) = compile("--rules mine.rules --disable and_plus_or");
    assert!(same == plain && !fired.contains(&"and_plus_or=1".into()));
    sandbox.run("compile sum.comp -o other --disable and_plus_or").exits(2).complains("no rule or pass is named");
}

#[test]
fn among_many_literals_only_the_equal_one_matches() {
    let sandbox = Sandbox::new();
    let rules = (-20..20).map(|n| format!("n{}: (imul a {}) => (imul a 3)\n", n + 20, n * 1000 + 1));
    let rules = String::from_iter(rules.filter(|rule| !rule.contains("a 1)"))) + "any: (ixor a #b) => a\n";
    let rules = rules + &String::from_iter((1..20).map(|n| format!("x{n}: (ixor a {n}) => a\n")));
    let body = "data[i] = a * uint(-6999) + b * 7002u + (a ^ 999u);";
    sandbox.write("a.comp", SHADER.replace("data[i] = (a & b) + (a | b) + a / 8;", body)).write("mine.rules", rules);
    sandbox.compile("a.comp --rules mine.rules", 0);
    let fired = sandbox.table("run/rules").into_iter().map(|row| row["rule"].clone());
    let mine = fired.filter(|rule| rule == "any" || rule[1..].parse::<u8>().is_ok());
    assert_eq!(Vec::from_iter(mine), ["n13", "any"]);
}

#[test]
fn rules_that_undo_each_other_are_stopped_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.comp", SHADER).write("loop.rules", "there: (iand a b) => (inot (ior (inot a) (inot b)))\n");
    let row = &sandbox.compile("sum.comp --rules loop.rules", 1)["sum.comp"];
    assert_eq!(row["status"], "limit");
    assert!(row["message"].contains("there (loop.rules:1)") && row["message"].contains("ior_complements"), "{row:?}");
}

#[test]
fn a_faulty_file_is_refused_before_anything_is_compiled() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.comp", SHADER).write("bad.rules", "\nwide: (iadd a@16 b@32) => a\n");
    sandbox.run("compile sum.comp -o run --rules bad.rules").exits(2).complains("bad.rules:2:18");
    assert!(!sandbox.path("run").exists());
}

#[test]
fn every_built_in_rule_passes_the_check() {
    let report = Sandbox::new().run("rules check").exits(0).stdout;
    assert!(report.lines().count() > 300 && report.ends_with(" 0 false\n"));
}

/// The line of each rule in the report of a command.
fn verdicts(sandbox: &Sandbox, arguments: &str, code: i32) -> Vec<String> {
    let report = sandbox.run(arguments).exits(code).stdout;
    report.lines().filter(|line| line.contains(".rules:")).map(str::to_owned).collect()
}

#[test]
fn false_rules_of_every_kind_fail_the_check() {
    let sandbox = Sandbox::new();
    let rules = include_str!("../rules/false.rules");
    let lines = verdicts(sandbox.write("false.rules", rules), "rules check false.rules", 1);
    assert_eq!(lines.len(), rules.matches("=>").count());
    assert_eq!(lines.iter().find(|line| !line.contains("FALSE: with ")), None);
}

#[test]
fn true_rules_of_every_kind_pass_the_check() {
    let sandbox = Sandbox::new();
    let rules = include_str!("../rules/true.rules");
    let lines = verdicts(sandbox.write("true.rules", rules), "rules check true.rules", 0);
    assert_eq!(lines.len(), rules.matches("=>").count());
}

#[test]
fn the_solver_works_over_the_reals_and_keeps_the_bits_of_integers() {
    if outside(Command::new("z3").arg("--version")).is_none() {
        return;
    }
    let sandbox = Sandbox::new();
    let true_rules = "big_factors: (fmul (fmul a #b) #c) if reassociate, (flt 2.0 b) => (fmul a (fmul b c))
        scaled: (fmul (fmin a b) #c) if reassociate, (flt 100.0 c) => (fmin (fmul a c) (fmul b c))
        roots: (frcp (fsqrt a)) if reassociate => (frsq a)";
    let lines = verdicts(sandbox.write("true.rules", true_rules), "rules prove true.rules", 0);
    assert!(lines.len() == 3 && lines.iter().all(|line| line.ends_with("proved over the reals")), "{lines:?}");

    // No drawn value meets this condition, or refutes one of the rules after it.
    let rare = "rare: (iadd a@32 #b) if (ieq (imul b 0x9e3779b1) 0x12345678) => (iadd b a)";
    sandbox.write("rare.rules", rare).run("rules prove rare.rules").exits(0).prints("rare: proved");
    let false_rules = "one_real: (feq (fadd (fmul (fadd a@32 -17.0) 12.0) 301.0) 15115.0) if reassociate => false
        one_nan: (ior a@32 0x7fc00000) => (bcsel (ieq (imul a 0x9e3779b1) 0x12345678) (fneg (ior a 0x7fc00000)) (ior a 0x7fc00000))";
    sandbox.write("false.rules", false_rules).run("rules check false.rules").exits(0);
    let lines = verdicts(&sandbox, "rules prove false.rules", 1);
    assert!(lines[0].contains("FALSE: with a@32 = 0x449c7000 (1251.5)") && lines[1].contains("FALSE"), "{lines:?}");
}

#[test]
fn a_float_matches_the_nearest_one_of_each_size() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("floatBitsToUint(uintBitsToFloat(b[64]) * 0.1)"));
    sandbox.write("mine.rules", "tenth: (fmul a 1e-1) => (fmul a 0.5)\n").compile("a.comp --rules mine.rules", 0);
    assert!(sandbox.table("run/rules").iter().any(|row| row["rule"] == "tenth"));
}

#[test]
fn the_solver_proves_refutes_and_never_counts_a_time_out() {
    if outside(Command::new("z3").arg("--version")).is_none() {
        return;
    }
    let rules = "true_one: (iadd (iand a b) (ior a b)) => (iadd a b)
        one_value: (ieq (imul a@32 0x9e3779b1) 0x12345678) => false
        plus_zero: (fadd a 0.0) => a
        halved: (udiv (ineg a) 2) => (ineg (udiv a 2))
        allowed: (fadd a 0.0) if no_signed_zero, any_denormal => a
        too_hard: (udiv a@64 #b) if has_short_magic(b) => (ushr (umul_high a (short_magic b)) (log2 b))";
    let report =
        Sandbox::new().write("some.rules", rules).run("rules prove some.rules --width 32 --timeout 5").exits(1).stdout;
    for expected in [
        "true_one: proved",
        "one_value: FALSE: with a@32 = 0x",
        "plus_zero: FALSE: with a@",
        "halved: FALSE: with a@8 = 0x1, the pattern is 0x7f and the replacement 0x0",
        "allowed: inexact under no_signed_zero, any_denormal",
        "no proof at 64 bits",
        "1 proved, 1 tested only, 1 inexact, 3 false",
    ] {
        assert!(report.contains(expected), "{expected}\n{report}");
    }
}
