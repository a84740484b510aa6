//! The AMD back end: spilling, and the statistics.

use crate::sandbox::Sandbox;

pub fn shader(statements: &str) -> String {
    format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_KHR_shader_subgroup_quad : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_EXT_control_flow_attributes : require
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer In {{ uint data[]; }};
        layout(binding = 1) buffer Out {{ uint results[]; }};
        layout(push_constant) uniform Push {{ uint p, q; }};
        shared uint table[1024];
        #define LANE gl_SubgroupInvocationID
        #define F(x) floatBitsToUint(x)
        void main() {{
            uint i = gl_LocalInvocationIndex, a = data[i], b = data[i + 64], c = data[i + 128];
            float x = uintBitsToFloat(a), y = uintBitsToFloat(b), z = uintBitsToFloat(c);
            f16vec2 h = unpackFloat2x16(a), k = unpackFloat2x16(b);
            {statements}
        }}"
    )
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

#[test]
fn the_counts_are_those_of_the_listing_and_the_estimates_follow_loads_and_loops() {
    let sandbox = Sandbox::new();
    sandbox.write("in/mixed.comp", shader("table[i] = a; barrier(); if (b < p) results[i] = table[i ^ 1] * c;"));
    sandbox.write("in/side_by_side.comp", shader("results[i] = data[a] + data[b];"));
    sandbox.write("in/in_turn.comp", shader("results[i] = data[data[a] + b];"));
    sandbox.write("in/loop.comp", shader("for (uint n = 0; n < p; n++) a = data[a] + b; results[i] = a;"));
    let rows = sandbox.compile("in --root in --emit asm", 0);
    let figure = |file: &str, name: &str| rows[&format!("{file}.comp")][name].parse::<usize>().unwrap();
    let listing = String::from_utf8(sandbox.read("run/code/gfx1030/mixed.comp.main.compute.s")).unwrap();
    let count = |starts: &[&str]| {
        listing.lines().filter(|line| starts.iter().any(|start| line.trim().starts_with(start))).count()
    };
    for (name, starts) in [
        ("valu", &["v_"][..]),
        ("vmem", &["buffer_"]),
        ("smem", &["s_load"]),
        ("lds_instructions", &["ds_"]),
        ("branches", &["s_cbranch", "s_branch"]),
    ] {
        assert!(figure("mixed", name) == count(starts) && count(starts) > 0, "{name} in\n{listing}");
    }
    let other = count(&["s_load", "s_cbranch", "s_branch", "s_waitcnt", "s_clause", "s_barrier", "s_endpgm"]);
    assert_eq!(figure("mixed", "salu"), count(&["s_"]) - other);
    let instructions = Vec::from_iter(listing.lines().filter(|line| line.starts_with('\t')));
    let clauses =
        instructions.windows(2).filter(|pair| !pair[0].contains("buffer_") && pair[1].contains("buffer_")).count();
    // A load takes 320 cycles, and a loop runs 8 times, with 32 cycles for each jump back.
    assert_eq!(["side_by_side", "in_turn", "loop"].map(|file| figure(file, "latency") / 320), [2, 3, 10]);
    assert_eq!(["mixed", "in_turn"].map(|file| figure(file, "vmem_clauses")), [clauses, 4]);
    assert!(figure("loop", "inv_throughput") > 2 * figure("in_turn", "inv_throughput"));
    assert_eq!(figure("side_by_side", "presched_vgprs"), 3);
}

#[test]
fn the_estimates_know_trips_and_stalls_and_name_the_unit_that_bounds() {
    let sandbox = Sandbox::new();
    let repeated = |trips: u32, body: &str| {
        shader(&format!(
            "[[dont_unroll]] for (uint n = 0; n < {trips}; n++) {{ {body} }} results[i] = a ^ F(x + y + z);"
        ))
    };
    sandbox.write("in/loads_20.comp", repeated(20, "a = data[a];"));
    sandbox.write("in/loads_50.comp", repeated(50, "a = data[a];"));
    sandbox.write("in/chain.comp", repeated(100, &"x = x * x + y;".repeat(12)));
    sandbox.write("in/apart.comp", repeated(100, &"x = x * x + 0.5; y = y * y + 0.5; z = z * z + 0.5;".repeat(4)));
    sandbox.write("in/roots.comp", repeated(100, &"x = sqrt(x); y = sqrt(y);".repeat(8)));
    let rows = sandbox.compile("in --root in --wave 32", 0);
    let cell = |file: &str, name: &str| rows[&format!("{file}.comp")][name].as_str();
    let latency = |file: &str| cell(file, "latency").parse::<u32>().unwrap();

    // A load takes 320 cycles, a taken branch 32, and a result of arithmetic 5.
    assert!((352..375).contains(&((latency("loads_50") - latency("loads_20")) / 30)));
    assert!(latency("chain") > latency("apart") + 100 * 12 * 2);
    assert_eq!(["loads_50", "apart", "roots"].map(|file| cell(file, "bound")), ["latency", "valu", "transcendental"]);
}

#[test]
fn scans_under_a_divergent_if_in_a_loop_share_their_registers() {
    let scans = "a = subgroupExclusiveAdd(a) ^ i;".repeat(20);
    let source = shader(&format!("for (uint n = 0; n < (p & 3); n++) if (a > q) {{ {scans} }} results[i] = a;"));
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", source.replace("subgroup_quad", "subgroup_arithmetic"));
    for target in ["gfx600", "gfx700", "gfx1030"] {
        let row = &sandbox.compile(&format!("a.comp -t {target}"), 0)["a.comp"];
        assert!(row["vgprs"].parse::<u32>().unwrap() <= 16, "{row:?}");
        sandbox.run(&format!("verify a.comp -t {target} --effort 1")).exits(0).prints("1 passed");
    }
}

#[test]
fn loads_start_early_only_as_far_as_that_costs_no_wave() {
    let sum = String::from_iter((1..=80).map(|n| format!("a = a * b ^ data[i * 3 + {}];", n * 256)));
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", shader(&format!("{sum} results[i] = a;")));
    let figure = |flags: &str, name: &str| sandbox.compile(flags, 0)["a.comp"][name].parse::<u32>().unwrap();
    assert_eq!(figure("a.comp", "waves_per_simd"), 32);
    assert!(4 * figure("a.comp", "latency") < figure("a.comp --disable schedule", "latency"));
}

/// Each column of three takes four aligned SGPRs, so the gaps fill the file before the values do.
#[test]
fn loads_start_early_only_as_far_as_that_spills_no_sgpr() {
    let products = String::from_iter((0..12).map(|n| format!("o[{n}] = m[{}] * m[{}] * p;", 2 * n, 2 * n + 1)));
    let source = format!(
        "#version 450
        layout(location = 0) in vec3 p; layout(location = 0) out vec3 o[12];
        layout(binding = 0) uniform U {{ mat3 m[24]; }};
        void main() {{ gl_Position = vec4(p, 1); {products} }}"
    );
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.write("a.vert", source).compile("a.vert -t gfx1201", 0)["a.vert"]["spilled_sgprs"], "0");
    assert!(sandbox.run("verify a.vert -t gfx1201").exits(0).stdout.ends_with("1 passed, 0 failed, 0 skipped\n"));
}

#[test]
fn descriptors_past_the_registers_are_loaded_again_and_not_spilled() {
    let each = |line: &dyn Fn(u32) -> String| (0..32).map(line).collect::<String>();
    let source = format!(
        "#version 450
        layout(local_size_x = 64) in;
        {} void main() {{ uint i = gl_LocalInvocationIndex, r = 0; {} {} }}",
        each(&|n| format!("layout(binding = {n}) buffer B{n} {{ uint d{n}[]; }};")),
        each(&|n| format!("r += d{n}[i];")),
        each(&|n| format!("d{n}[i] = r + {n};")),
    );
    let sandbox = Sandbox::new();
    let row = &sandbox.write("many.comp", source).compile("many.comp", 0)["many.comp"];
    assert!(row["presched_sgprs"].parse::<u32>().unwrap() > 106 && row["spilled_sgprs"] == "0", "{row:?}");
    assert!(sandbox.run("verify many.comp").exits(0).stdout.ends_with("1 passed, 0 failed, 0 skipped\n"));
}

#[test]
fn read_only_memory_is_read_again_if_a_store_may_reach_it() {
    let loads = |declarations: &str| {
        let source = format!(
            "#version 450
            #extension GL_EXT_spirv_intrinsics : require
            #extension GL_EXT_buffer_reference : require
            {declarations}
            void main() {{ b.y = a.x + 1; b.z = a.x; }}"
        );
        let outcome = Sandbox::new().write("a.comp", source).run("show a.comp").exits(0);
        outcome.stdout.matches("_load_dword ").count()
    };
    let bound = "layout(binding = 0) @ readonly buffer A { int x; } a; layout(binding = 1) @ buffer B { int y, z; } b;";
    assert_eq!(loads(&bound.replace('@', "")), 1);
    // Decoration 20 is `Aliased`.
    assert_eq!(loads(&bound.replace('@', "spirv_decorate(20)")), 2);
    let addressed = "layout(buffer_reference) readonly buffer A { int x; };
        layout(buffer_reference) buffer B { int y, z; };
        layout(push_constant) uniform Addresses { A a; B b; };";
    assert_eq!(loads(addressed), 2);
}

#[test]
fn views_of_mutable_descriptors_have_one_stride() {
    let source = "#version 450
        #extension GL_EXT_samplerless_texture_functions : require
        layout(set = 0, binding = 0) uniform texture2D images[8];
        layout(set = 0, binding = 0) buffer B { float x; } buffers[8];
        void main() { buffers[3].x = texelFetch(images[5], ivec2(0), 0).x; }";
    let sandbox = Sandbox::new();
    let code = sandbox.write("a.comp", source).run("show a.comp").exits(0).stdout;
    for (load, element) in [("s_load_dwordx4", 3), ("s_load_dwordx8", 5)] {
        let offset = format!("{:#x}", 64 * element);
        assert!(code.lines().any(|line| line.contains(load) && line.contains(&offset)), "{code}");
    }
    assert!(sandbox.run("verify a.comp").exits(0).stdout.contains("descriptors of different kinds share a binding"));
}
