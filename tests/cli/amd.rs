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
    // A load takes 320 cycles, and a loop runs 8 times.
    assert_eq!(["side_by_side", "in_turn", "loop"].map(|file| figure(file, "latency") / 320), [2, 3, 9]);
    assert_eq!(["side_by_side", "in_turn"].map(|file| figure(file, "vmem_clauses")), [3, 4]);
    assert!(figure("loop", "inv_throughput") > 2 * figure("in_turn", "inv_throughput"));
    assert_eq!(figure("side_by_side", "presched_vgprs"), 3);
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
