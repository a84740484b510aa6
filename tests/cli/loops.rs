//! Loop analysis and what uses it. Every shader that ends is also run before and after compilation, by `verify`.

use crate::sandbox::Sandbox;

/// `n`, `u` and `f` are the same in all lanes and `x` is not. `put` has an effect, and `r` is stored at the end.
const SHADER: &str = "#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#define KEEP [[dont_unroll]]
layout(local_size_x = 4) in;
layout(push_constant) uniform P { int n; uint u; float f; };
layout(binding = 0) buffer Out { uint outputs[]; };
layout(binding = 1) readonly buffer In { uint inputs[]; };
#define put(value) outputs[x] = outputs[x] * 31u + uint(value)
void main() { uint x = gl_LocalInvocationID.x, r = 0u;
BODY
outputs[x + 4u] = r; }
";

struct Case {
    sandbox: Sandbox,
    /// What `show --loops` prints, with `%` for each value.
    report: String,
}

impl Case {
    #[track_caller]
    fn unverified(body: &str) -> Case {
        let sandbox = Sandbox::new();
        sandbox.write("a.comp", SHADER.replace("BODY", body));
        let shown = sandbox.run("show a.comp --loops --validate").exits(0).stdout;
        let parts: Vec<_> = shown.split('%').map(|part| part.trim_start_matches(char::is_numeric)).collect();
        Case { sandbox, report: parts.join("%") }
    }

    #[track_caller]
    fn new(body: &str) -> Case {
        let case = Case::unverified(body);
        let verified = case.sandbox.run("verify a.comp").exits(0).stdout;
        assert!(verified.ends_with("1 passed, 0 failed, 0 skipped\n"), "{body}\n{verified}");
        case
    }

    #[track_caller]
    fn says(self, text: &str) -> Case {
        assert!(self.report.contains(text), "`{text}` is not in:\n{}", self.report);
        self
    }

    /// The optimizer leaves dead code for the next pass to drop, so this is the code after that.
    fn optimized(&self) -> String {
        self.sandbox.run("show a.comp --after lower").exits(0).stdout
    }

    /// How often a word is in the optimized code: outside all loops, and inside one.
    #[track_caller]
    fn has(self, word: &str, expected: [usize; 2]) -> Case {
        let code = self.optimized();
        let mut counts = [0; 2];
        let mut depth = 0;
        for found in code.lines().filter(|line| !line.starts_with("variable")).flat_map(str::split_whitespace) {
            counts[usize::from(depth > 0)] += usize::from(found == word);
            depth += i32::from(found == "loop") - i32::from(found == "end_loop");
        }
        assert_eq!(counts, expected, "`{word}` in:\n{code}{}", self.report);
        self
    }
}

/// A test for each line.
macro_rules! cases {
    ($($name:ident: $body:expr => $($check:ident($($argument:expr),*)).+;)*) => {
        $(#[test] fn $name() { Case::new(&$body)$(.$check($($argument),*))+; })*
    };
}

/// A loop that stays, around an update of `k`.
fn updating(declaration: &str, update: &str) -> String {
    format!("{declaration}; KEEP for (int i = 0; i < 9; i++) {{ put(k); {update}; }}")
}

mod classes {
    use super::*;

    cases! {
        invariant: updating("int k = n", "k = k + i + n - i - n") => says("% invariant: %\n");
        linear: updating("int k = n", "k += 5; k -= 2") => says("linear: from % by 3").says("by 1, in [0, 9]");
        linear_by_a_variable: updating("int k = 1", "k -= 2 * n") => says("linear: from 1 by -2*%");
        linear_in_both_arms: updating("int k = 0", "if (inputs[i] > x) { put(1); k += 2; } else { k += 2; }")
            => says("linear: from 0 by 2");
        unknown_in_one_arm: updating("int k = 0", "if (inputs[i] > x) k += 2") => says("% unknown");
        polynomial: updating("int k = 7", "k += 2 * i + 1") => says("polynomial: from 7 with differences 1, 2");
        cubic: updating("int k = 0", "k += i * i") => says("polynomial: from 0 with differences 0, 1, 2");
        geometric: updating("int k = n", "k *= 3") => says("geometric: from % by imul 3");
        geometric_by_shifts: updating("uint k = u", "k >>= 2") => says("geometric: from % by ushr 2");
        wrap_around: updating("int k = n", "k = i") => says("wrap-around: %, then linear: from 0 by 1");
        wrap_around_twice: updating("int k = 50, l = 60", "k = l; l = i")
            => says("wrap-around: 50, then wrap-around: 60, then linear");
        wrap_around_by_a_mask: updating("uint k = u", "k %= 8u") => says("then invariant: iand(%, 7)");
        geometric_by_division: updating("int k = 123456", "k /= 10") => says("geometric: from 123456 by idiv 10");
        wrap_around_by_a_remainder: updating("int k = 100", "k %= 7") => says("wrap-around: 100, then invariant: 2");
        from_a_wrap_around: "int k = n, l = 0; KEEP for (int i = 0; i < 9; i++) { put(l); l = k + 100; k = i; }"
            => says("wrap-around: 0, then wrap-around: % + 100, then linear: from 100 by 1");
        periodic_by_xor: updating("int k = 1", "k ^= 6") => says("periodic: 1, 7, in [1, 7]\n");
        periodic_by_subtraction: updating("int k = 1", "k = n - k") => says("periodic: 1, % - 1\n");
        periodic_by_a_compare: updating("int k = 0", "k = int(k == 0)") => says("periodic: 0, 1, in [0, 1]\n");
        periodic_by_negation: updating("bool k = true", "k = !k") => says("periodic: 1, 0\n");
        periodic_by_rotation: updating("int k = 1, l = 2, m = n", "int t = k; k = l; l = m; m = t")
            => says("periodic: 1, 2, %\n").says("periodic: %, 1, 2\n");
    }
}

mod counts {
    use super::*;

    cases! {
        exact: "KEEP for (int i = 20; i >= -3; i -= 4) put(i);" => says("trips: 6\n");
        tested_after_the_update: "int i = 0; KEEP do put(i); while (++i < 5);" => says("trips: 4\n");
        wrapping: "KEEP for (uint i = 0xfffffffdu; i != 3u; i += 2u) put(i);" => says("trips: 3\n");
        wide: "KEEP for (int64_t i = 0; i < 1l << 40; i += 1l << 37) put(i >> 32);" => says("trips: 8\n");
        symbolic: "KEEP for (int i = 0; i < n; i++) put(i);" => says("trips: %, entered if ilt(0, %), at most");
        symbolic_and_perhaps_endless: "KEEP for (uint i = 0u; i <= u; i++) put(i);" => says("trips: % + 1, finite if");
        symbolic_stride: "KEEP for (uint i = x; i < u; i += 4u) put(i);" => says("udiv(").says("finite if");
        both_sides_move: "KEEP for (int i = 0, k = n; i < k; i++, k--) put(i ^ k);"
            => says("trips: udiv(% - 1, 2) + 1, entered if ilt(0, %), at most 1073741824\n");
        widened: "KEEP for (int16_t i = -5s; int(i) < 4000; i += 3s) put(i);" => says("trips: 1335\n");
        widened_beside_a_wide_limit: "KEEP for (uint8_t i = uint8_t(0); uint(i) < u; i++) put(i);" => says("finite if");
        float: "KEEP for (float t = 0.0; t < 3.0; t += 0.1) put(t * 9.0);" => says("trips: 31\n");
        multiplied: "KEEP for (int i = 1; i < 1000; i *= 3) put(i);" => says("trips: 7\n");
        shifted: "KEEP for (int i = n; i > 0; i >>= 1) put(i);" => says("trips: at most 32\n");
        shifted_under_min: "KEEP for (uint i = 1u; i < min(u, 256u); i <<= 1) put(i);" => says("at most 8\n");
        limited_by_min: "KEEP for (int i = 0; i < min(n, 6); i++) put(i);" => says(", at most 6\n");
        limited_by_max: "KEEP for (int i = 9; i > max(n, 2); i--) put(i);" => says(", at most 7\n");
        limited_by_a_guard: "if (n < 6) { KEEP for (int i = 0; i < n; i++) put(i); }" => says(", at most 5\n");
        not_by_its_other_arm: "if (n < 6) put(1); else { KEEP for (int i = 0; i < n; i++) put(i); }"
            => says(", at most 2147483647\n");
        the_rest_of_a_tiling: "if (x + 4u <= u || x >= u) return; KEEP for (uint i = 0u; i < u - x; i++) put(i);"
            => says(", at most 3\n");
        not_without_its_lower_guard: "if (x + 4u <= u) return; KEEP for (uint i = 0u; i < u - x; i++) put(i);"
            => says(", at most 4294967295\n");
        over_the_subgroups: "KEEP for (uint i = 0u; i < gl_NumSubgroups + 2u; i++) put(i);" => says("trips: 3\n");
        compound: "KEEP for (int i = 0; i < n && i < 20; i++) put(i);" => says("umin(").says(", at most 20\n");
        short_circuit: "KEEP for (int i = 0; i < 7 && inputs[i] > x; i++) put(i);" => says("trips: at most 7\n");
        short_circuit_exit: "KEEP for (int i = 0;; i++) { if (i > 6 || inputs[i] < x) break; put(i); }"
            => says("trips: at most 7\n");
        no_bound_from_an_alternative: "KEEP for (int i = 0; i < 2 || inputs[i] > x; i++) put(i);"
            => says("trips: unknown\n");
        two_exits: "KEEP for (int i = 0; i < 9; i++) { put(i); if (i * 2 == 8) break; }" => says("trips: 4\n");
        bounded: "KEEP for (int i = 0; i < 9; i++) { if (inputs[i] == x) break; put(i); }"
            => says("trips: at most 9\n");
        a_skipped_test_counts_for_nothing:
            "KEEP for (int i = 0; i < 9; i++) { if (inputs[i] > x) continue; if (i == 2) break; put(i); }"
            => says("trips: at most 9\n");
        guess: "const uint a[5] = uint[](8u, 1u, 3u, 4u, 0u); for (int i = 0; a[i] > x; i++) put(i);"
            => says("trips: perhaps 5\n").says("kept: the count is not known");
        unknown: "for (uint i = u; i != 0u; i &= i - 1u) put(i);" => says("trips: unknown\n");
    }

    #[test]
    fn narrowed_by_a_cast() {
        Case::unverified("for (int i = -32768; i < 32767; i = int(int16_t(i + 1))) put(i);").says("trips: 65535\n");
    }

    #[test]
    fn infinite() {
        Case::unverified("for (int i = 0; i != 7; i += 2) put(i);").says("trips: infinite\n").has("loop", [1, 0]);
        Case::unverified("for (float t = 1e9; t < 2e9; t += 1.0) put(t);").says("trips: infinite\n");
    }
}

mod unrolling {
    use super::*;

    cases! {
        full: "for (int i = 0; i < 5; i++) put(inputs[i]);" => says(": unrolled\n").has("loop", [0, 0]);
        by_a_bound: "for (int i = 0; i < min(n, 3); i++) put(inputs[i]);" => has("loop", [0, 0]).has("store", [4, 0]);
        with_an_exit_for_some_lanes: "for (int i = 0; i < 4; i++) { if (inputs[i] < x) break; r += inputs[i]; }"
            => has("loop", [0, 0]);
        left_only_by_a_return: "for (int i = 0;; i++) { put(i); if (i == 3) return; }" => has("loop", [0, 0]);
        too_many_trips: "for (int i = 0; i < 211; i++) put(i);" => says("kept: too many trips");
        so_that_loads_wait_together: "for (int i = 0; i < 400; i++) r = r * x + inputs[i];" => says("unrolled in part");
        too_costly: "for (uint i = 1u; i < 32u; i++) put(inputs[i] / u + inputs[i + 1u] / (x + i));"
            => says("kept: unrolling it would cost too much");
        asked_for: "[[unroll]] for (int i = 0; i < 40; i++) put(i);" => has("loop", [0, 0]);
        forbidden: "KEEP for (int i = 0; i < 2; i++) put(i);" => says("asks not to").has("loop", [1, 0]);
        in_part: "[[unroll]] for (uint i = 0u; i < 604u; i++) if (i == u) put(r = (x ^ i) / i / u / x / r / i / u / x);"
            => says("unrolled in part").has("store", [1, 4]).has("break", [0, 1]);
        bounds_from_the_outer_counter: "for (int i = 0; i < 4; i++) for (int j = i; j < 2 * i; j++) put(inputs[j]);"
            => has("loop", [0, 0]);
        arrays_go_to_registers:
            "uint a[48]; for (int i = 0; i < 48; i++) a[i] = inputs[i]; for (int i = 47; i >= 0; i--) r = r * x + a[i];"
            => has("loop", [0, 0]).has("space=private", [0, 0]);
    }

    #[test]
    fn the_size_budget_holds_against_hints() {
        let nest = ["i", "j", "k"].map(|name| format!("[[unroll]] for (uint {name} = 0u; {name} < 101u; {name}++)"));
        let case = Case::unverified(&format!("{} r = (r ^ i) * j + k + x;", nest.join(" "))).says("budget is spent");
        assert!(case.optimized().lines().count() < 60_000);
    }

    #[test]
    fn it_can_be_turned_off_and_the_table_says_what_happened() {
        let sandbox = Case::unverified("for (int i = 0; i < 5; i++) put(i);").sandbox;
        for (flags, decision) in [("", "unrolled"), ("--disable unroll", "kept: unrolling is off")] {
            sandbox.compile(&format!("a.comp {flags}"), 0);
            let rows = sandbox.table("run/loops");
            assert_eq!(rows.len(), 1);
            assert_eq!(["count", "trips", "decision"].map(|column| &rows[0][column]), ["exact", "5", decision]);
        }
    }
}

/// `MARK` is a store that nothing else resembles.
mod ranges {
    use super::*;

    const MARK: &str = "0x1111111:32";

    fn guarded(header: &str, guard: &str) -> String {
        format!("KEEP for ({header}) {{ put(i); if ({guard}) outputs[8] = 0x1111111u; }}")
    }

    cases! {
        inside_the_body: guarded("int i = 0; i < 100; i++", "i > 99") => has(MARK, [0, 0]);
        not_at_the_last_trip: guarded("int i = 0; i < 100; i++", "i > 98") => has(MARK, [0, 1]);
        symbolic: guarded("int i = 0; i < n; i++", "i >= n") => has(MARK, [0, 0]);
        symbolic_and_unsigned: guarded("int i = 0; i < n; i++", "uint(i) >= uint(n)") => has(MARK, [0, 0]);
        not_one_ahead: guarded("int i = 0; i < n; i++", "i + 1 >= n") => has(MARK, [0, 1]);
        not_from_below_zero: guarded("int i = -2; i < n; i++", "uint(i) >= uint(n)") => has(MARK, [0, 1]);
        downwards: guarded("int i = n; i > 0; i--", "i > n") => has(MARK, [0, 0]);
        periodic: guarded("int i = 0, k = 0; i < 100; i++, k = 1 - k", "k > 1") => has(MARK, [0, 0]);
        geometric: guarded("int i = 0, k = 1000; i < n; i++, k /= 3", "k > 1000") => has(MARK, [0, 0]);
        polynomial: guarded("int i = 0, k = 0; i < 10; k += i, i++", "k > 45") => has(MARK, [0, 0]);
        wrap_around: guarded("int i = 0, k = 5; i < 100; k = i, i++", "k > 100") => has(MARK, [0, 0]);
        a_clamp: "KEEP for (int i = 0; i < 100; i++) put(clamp(i, 0, 99));" => has("imin", [0, 0]).has("imax", [0, 0]);
        after_an_exit: "if (x + u >= 9u) return; put(min(x + u, 8u));" => has("umin", [0, 0]);
        a_short_product: "if (inputs[x] < 4096u) put(inputs[x] * (u & 255u) >> 1);" => has("umul24", [1, 0]);
        the_last_value_of_a_loop_with_effects: "for (int i = 0; i < n; i++) { put(i); r += 3u; }" => has("phi", [0, 1]);
    }
}

mod other_uses {
    use super::*;

    cases! {
        invariants_are_hoisted: "for (int i = 0; i < n; i++) put(inputs[i] + (u ^ x));" => has("ixor", [1, 0]);
        out_of_a_whole_nest: "for (int i = 0; i < n; i++) for (int j = i; j < n; j++) put(u ^ x);" => has("ixor", [1, 0]);
        convergent_ops_stay: "for (uint i = 0u; i < x + (u & 63u); i++) put(subgroupAdd(x));" => has("reduce", [0, 1]);
        loads_that_may_fault_stay: "for (int i = 0; i < n; i++) r = r * r + inputs[u];" => has("space=storage", [1, 1]);
        hoisting_minds_registers:
            format!("for (int i = 0; i < n; i++) {{ {} }}", String::from_iter((1..=20).map(|k| format!("r = r * r + (x ^ {k}u);"))))
            => has("ixor", [11, 9]);
        closed_sum: "for (int i = 0; i < n; i++) r += uint(i) + x;" => says("closed form").has("loop", [0, 0]);
        closed_cubic: "for (uint i = 0u; i < 100u; i++) r += i * i;" => says("closed form").has("0x5029e:32", [1, 0]);
        closed_power: "r = u; for (int i = 0; i < 50; i++) r *= 3u;" => says("closed form");
        closed_rotation: "uint k = 5u, l = x; for (int i = 0; i < n; i++) { uint t = r; r = k; k = l; l = t; }"
            => says("closed form");
        closed_wrap_around: "r = 77u; for (uint i = x; i < u; i++) r = i;" => says("closed form");
        closed_nest: "for (int i = 0; i < n; i++) for (uint j = 0u; j < u; j++) r += x;" => has("loop", [0, 0]);
        no_closed_form_for_what_may_not_end: "for (uint i = 0u; i <= u; i++) r += i;" => has("loop", [1, 0]);
        no_closed_form_for_floats: "float t = 0.0; for (int i = 0; i < n; i++) t += f; r = floatBitsToUint(t);"
            => has("loop", [1, 0]);
        an_empty_loop_goes: "uint k = u; for (int i = 0; i < n; i++) k *= k;" => has("loop", [0, 0]);
        wide_products_become_sums: "for (uint64_t i = 0ul; i < uint64_t(u); i++) put(i * 0x123456789ul >> 20);"
            => has("imul", [0, 1]).has("umul_high", [0, 0]);
        narrow_products_stay: "for (uint i = 0u; i < u; i++) put(i * 12345u);" => has("phi", [0, 1]);
        the_range_decides_a_compare: "KEEP for (int i = 0; i < 100; i++) { if (i >= 0 && i < 200) put(i); else put(inputs[i]); }"
            => has("if", [0, 1]);
        the_range_leaves_others: "KEEP for (int i = 0; i < 100; i++) { if (i < 99) put(i); else put(inputs[i]); }"
            => has("if", [0, 2]);
    }
}
