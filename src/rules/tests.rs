use super::rule::Size;
use super::*;

fn parse(text: &str) -> Result<RuleSet, String> {
    RuleSet::parse([("test.rules", text)])
}

#[test]
fn sizes_flow_up_from_the_pattern_and_down_from_the_result() {
    let set = parse(
        "join: (ior (u2u@64 a@32) (ishl (u2u b@32) 32)) => (pack a b)\nhalve: (high_half (pack a b)) => (iadd b 0)",
    )
    .unwrap();
    assert!(set.rules[0].nodes.iter().all(|node| matches!(node.size, Size::Fixed(32 | 64))));
    let sizes: Vec<u8> = set.rules[1].instances().map(|instance| instance.sizes[set.rules[1].replacement]).collect();
    assert_eq!(sizes, [8, 16, 32]);
}

#[test]
fn a_fault_is_shown_at_its_place() {
    for (rule, message, column) in [
        ("r: (iadd a@16 b@32) => a", "this must have 32 bits, and also 16", 15),
        ("r: (iadd a b) => (ubfe a b b)", "this must have 32 bits, but the pattern matches other sizes too", 24),
        ("r: (ieq (u2u a) b) => (ieq a b)", "this ties together two sizes that are independent", 30),
        ("r: (iadd a b) => (u2u (u2u a))", "nothing decides the size of this", 23),
        ("r: (iadd a b) => c", "the pattern has no such variable", 18),
        ("r: (iadd a) => a", "`iadd` takes 2 operands", 4),
        ("r: (udiv a b) if is_pow2(b) => a", "this must be made of constants", 26),
        ("r: (fadd a 0.0) if lowering, no_nan => a", "a lowering rule must hold without permissions", 37),
        ("r: (load a) => a", "this is not an arithmetic op", 5),
    ] {
        let fault = parse(&format!("# A comment\n{rule}\n")).unwrap_err();
        assert!(fault.contains(message) && fault.contains(&format!("test.rules:2:{column}")), "{rule}\n{fault}");
    }
}

#[test]
fn a_file_may_have_a_byte_order_mark_carriage_returns_and_capitals() {
    let set = parse("\u{feff}one: (IADD a 0X0) IF AMD => a # why\r\n\r\ntwo: (imul a 1) => a\r\n").unwrap();
    assert_eq!(Vec::from_iter(set.rules.iter().map(|rule| &rule.place)), ["test.rules:1", "test.rules:3"]);
}

#[test]
fn checking_refutes_wrong_rules_of_every_kind() {
    for rule in [
        "r: (fadd a 0.0) if any_denormal => a",
        "r: (fmul a 1.0) => a",
        "r: (udiv (ineg a) 2) => (ineg (udiv a 2))",
        "r: (idiv a #b) if is_pow2(b) => (ishr a (log2 b))",
        "r: (ior (imul a 4) 4) => (iadd (imul a 4) 4)",
        "r: (fmax (fmin a 1.0) 0.0) => (fsat a)",
        "r: (fadd (fmul a b) c) if contract => (ffma a c b)",
        "r: (udiv a@32 #b) if (ult 1 (bit_count b)) => (ushr (umul_high a (short_magic b)) (log2 b))",
    ] {
        assert!(parse(rule).unwrap().rules[0].check().unwrap_err().starts_with("with a@"), "{rule}");
    }
}
