//! The AMD back end: each combine where it fires and where its guard stops it, and spilling.

use crate::sandbox::Sandbox;

fn shader(statements: &str) -> String {
    format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_KHR_shader_subgroup_quad : require
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer In {{ uint data[]; }};
        layout(binding = 1) buffer Out {{ uint results[]; }};
        layout(push_constant) uniform Push {{ uint p, q; }};
        #define F(x) floatBitsToUint(x)
        void main() {{
            uint i = gl_LocalInvocationIndex, a = data[i], b = data[i + 64], c = data[i + 128];
            float x = uintBitsToFloat(a), y = uintBitsToFloat(b), z = uintBitsToFloat(c);
            f16vec2 h = unpackFloat2x16(a), k = unpackFloat2x16(b);
            {statements}
        }}"
    )
}

/// A combine, an expression where it fires, and one where it must not.
const COMBINES: &[(&str, &str, &str)] = &[
    ("amd_add3", "a + b + c", "(a + b + c) ^ (a + b)"),
    ("amd_or3", "a | b | c", "(a | b | c) - (a | b)"),
    ("amd_xor3", "a ^ b ^ c", "(a ^ b ^ c) - (a ^ b)"),
    ("amd_and_or", "a & b | c", "(a | b) & c"),
    ("amd_lshl_or", "a << 3 | c", "a >> 3 | c"),
    ("amd_lshl_add", "(a << 3) + c", "(a << 3) - c"),
    ("amd_add_lshl", "(a + b) << c", "c << (a + b)"),
    ("amd_xad", "(a ^ b) + c", "(a + b) ^ c"),
    ("amd_mad24", "(a >> 9) * (b >> 9) + c", "(a >> 7) * (b >> 9) + c"),
    ("amd_xnor", "~(a ^ b)", "~(a ^ b) - (a ^ b)"),
    ("amd_and_not", "a & ~b", "(a & ~b) - ~b"),
    ("amd_or_not", "a | ~b", "(a | ~b) - ~b"),
    ("amd_min3", "F(min(min(x, -y), z))", "F(min(-min(x, y), z))"),
    ("amd_max3", "max(max(a, b), c)", "max(uint(max(int(a), int(b))), c)"),
    ("amd_med3", "F(min(max(x, 2.0), 4.0))", "F(max(min(x, 4.0), 2.0))"),
    ("amd_scalar_not", "p & ~q", "(p & ~q) - ~q"),
    ("amd_scalar_shift_add", "(p << 4) + q", "(p << 5) + q"),
    ("amd_carry_in", "a + uint(b < c)", "uint(b < c) - a"),
    ("amd_clamp", "F(clamp(x * y, 0.0, 1.0))", "F(clamp(-(x * y), 0.0, 1.0))"),
    ("amd_convert_byte", "F(float(a >> 8 & 255))", "F(float(a >> 4 & 255))"),
    ("amd_mixed_precision", "F(float(h.x) * y)", "F(min(float(h.x), y))"),
    ("amd_high_half", "F(float(fma(h.y, k.x, k.x)))", "F(float(fma(h.x, k.x, k.x)))"),
    ("amd_sdwa", "(a >> 16) - b", "(a >> 15) - b"),
    ("amd_dpp", "subgroupQuadSwapHorizontal(a) - b", "subgroupQuadSwapHorizontal(a) * b"),
];

#[test]
fn each_combine_fires_where_it_may_and_keeps_the_meaning() {
    let sandbox = Sandbox::new();
    for (name, fires, stopped) in COMBINES {
        for (kind, expression) in [("fires", fires), ("stopped", stopped)] {
            sandbox.write(&format!("in/{name}.{kind}.comp"), shader(&format!("results[i] = {expression};")));
        }
    }
    sandbox.compile("in --root in", 0);
    let fired = sandbox.table("run/rules");
    let has_fired = |name: &str, kind: &str| {
        fired.iter().any(|row| row["file"] == format!("{name}.{kind}.comp") && row["rule"] == name)
    };
    let wrong: Vec<_> =
        COMBINES.iter().filter(|(name, ..)| !has_fired(name, "fires") || has_fired(name, "stopped")).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
    assert!(
        sandbox
            .run("verify in")
            .exits(0)
            .stdout
            .ends_with(&format!("{} passed, 0 failed, 0 skipped\n", 2 * COMBINES.len()))
    );
}

#[test]
fn values_past_the_registers_are_spilled_and_come_back() {
    // All are live across a loop, which changes some of them.
    let each = |count: u32, line: &dyn Fn(u32) -> String| (0..count).map(line).collect::<String>();
    let source = shader(&format!(
        "{}{} for (uint n = 0; n < (a & 3); n++) {{ v0 += v299 ^ s7; v150 ^= v1 + s139; results[i + 64] = v0; }} uint r = 0; {}{} results[i] = r;",
        each(300, &|n| format!("uint v{n} = a * {} ^ b;", 2 * n + 3)),
        each(140, &|n| format!("uint s{n} = p * {} ^ q;", 2 * n + 3)),
        each(300, &|n| format!("r = r * 3 ^ v{n};")),
        each(140, &|n| format!("r = r * 5 ^ s{n};")),
    ));
    let sandbox = Sandbox::new();
    let row = &sandbox.write("full.comp", source).compile("full.comp", 0)["full.comp"];
    let figure = |name: &str| row[name].parse::<u32>().unwrap();
    assert!(
        (44..80).contains(&figure("spilled_vgprs"))
            && (34..70).contains(&figure("spilled_sgprs"))
            && figure("scratch") > 0,
        "{row:?}"
    );
    let others = sandbox.run("verify full.comp -t gfx600,gfx803,gfx900,gfx1010,gfx1100").exits(0);
    assert!(others.stdout.ends_with("5 passed, 0 failed, 0 skipped\n"));
    for wave in [32, 64] {
        assert!(
            sandbox
                .run(&format!("verify full.comp --wave {wave}"))
                .exits(0)
                .stdout
                .ends_with("1 passed, 0 failed, 0 skipped\n")
        );
    }
}
