//! HLSL as it is written today, and the compilers from the path: slangc and dxc.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::sandbox::{Outcome, Sandbox, outside};

fn compute(declarations: &str, body: &str) -> String {
    format!(
        "RWStructuredBuffer<uint4> cells : register(u0);\n{declarations}
        [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex) {{ uint4 a = cells[i], b = cells[i + 8];\n{body} }}"
    )
}

/// Whether two sources give the same machine code. The first is also verified, and written as SPIR-V.
fn assert_alike(one: &str, other: &str) {
    let sandbox = Sandbox::new();
    let rows = sandbox.write("a.comp.hlsl", one).write("b.comp.hlsl", other).compile(". --root .", 0);
    assert_eq!(rows["a.comp.hlsl"]["code_hash"], rows["b.comp.hlsl"]["code_hash"], "{one}");
    sandbox.run("verify a.comp.hlsl").exits(0).prints("1 passed");
    let written = sandbox.compile("a.comp.hlsl -t spirv --emit bin", 0);
    assert_eq!(written["a.comp.hlsl"]["passed_through"], "false");
    let module = sandbox.path("run/code/spirv/a.comp.hlsl.main.compute.spv");
    let checked = outside(Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(module));
    assert!(checked.as_ref().is_none_or(|output| output.status.success()), "{checked:?}");
}

#[test]
fn select_and_and_or_work_on_each_lane() {
    let modern =
        "cells[i] = select(or(and(a < b, a > 3), b == 7), select(i > 2, a, vector<uint, 4>(1, 2, 3, 4)), b + 1).wzyx;";
    let old = "cells[i] = (a < b && a > 3 || b == 7 ? (i > 2 ? a : uint4(1, 2, 3, 4)) : b + 1).wzyx;";
    assert_alike(&compute("", modern), &compute("", old));
    let own = "uint4 select(uint4 x, uint4 y, uint4 z) { return x + y * z; }";
    assert_alike(&compute(own, "cells[i] = select(a, b, a);"), &compute("", "cells[i] = a + b * a;"));
}

#[test]
fn a_scalar_is_widened_for_a_wide_store() {
    let with = |value: &str| compute("RWByteAddressBuffer bytes;", &format!("bytes.Store3(12 * i, {value});"));
    assert_alike(&with("a.x"), &with("a.xxx"));
}

#[test]
fn textures_and_samplers_may_be_in_structures_arrays_and_static_variables() {
    let resources =
        "Texture2D first : register(t1); Texture2D second : register(t2); SamplerState smooth_ : register(s3);";
    let types = "struct Layer { Texture2D image; float2 scale; };
        struct Material { float weights[2]; Layer layers[2]; SamplerState filter; };
        static Texture2D spare;
        Layer layer(Texture2D image, float scale) { Layer made = { image, float2(scale, 3) }; return made; }
        float4 look(Material m, float2 uv) {
            Layer top = m.layers[1];
            return top.image.SampleLevel(m.filter, uv * m.layers[0].scale, 0) * m.weights[1] + spare.Load(0);
        }";
    let wrapped = "Material m; m.filter = smooth_; m.weights[1] = b.x; spare = first;
        m.layers[0] = layer(first, 2); m.layers[1] = layer(second, 5); cells[i] = asuint(look(m, a.xy));";
    let plain =
        "float w = b.x; cells[i] = asuint(second.SampleLevel(smooth_, a.xy * float2(2, 3), 0) * w + first.Load(0));";
    assert_alike(&compute(&format!("{resources}{types}"), wrapped), &compute(resources, plain));

    let chosen = "Layer l = layer(first, 1); if (a.x > 1) l.image = second; cells[i] = l.image.Load(0);";
    let sandbox = Sandbox::new();
    sandbox.write("a.comp.hlsl", compute(&format!("{resources}{types}"), chosen));
    sandbox.run("compile a.comp.hlsl").exits(1).complains("depends on control flow");
}

#[test]
fn where_glslang_cannot_go_on_the_message_has_the_line_and_a_way_out() {
    let sandbox = Sandbox::new();
    // A function of that name keeps the scalar from being widened.
    sandbox.write(
        "lib/crash.hlsli",
        "void Store2() {}\nRWByteAddressBuffer bytes;\nvoid f() {\n  bytes.Store2(8, 0);\n}\n",
    );
    sandbox.write("crash.comp.hlsl", compute("#include \"lib\\crash.hlsli\"", "f();"));
    sandbox.write("generic.comp.hlsl", compute("\ntemplate<typename T> T twice(T x) { return x + x; }", ""));
    let rows = sandbox.compile(". --root .", 1);
    for (file, place) in
        [("crash.comp.hlsl", "lib/crash.hlsli:4: glslang crashed"), ("generic.comp.hlsl", "generic.comp.hlsl:3: ")]
    {
        let message = &rows[file]["message"];
        assert!(message.starts_with(place) && message.ends_with("--hlsl-compiler dxc or slangc"), "{message}");
    }
}

/// Puts a script in front of the path under a compiler's name. It notes each call in `calls`.
fn wrap(sandbox: &Sandbox, name: &str, script: &str) {
    let path = format!("bin/{name}");
    sandbox.write(&path, format!("#!/bin/sh\necho \"$@\" >> {}\n{script}", sandbox.path("calls").display()));
    std::fs::set_permissions(sandbox.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn run_wrapped(sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox.shell(&format!("OUTER=$PATH PATH=$PWD/bin:$PATH $SHADERMILL {arguments}"))
}

fn calls(sandbox: &Sandbox) -> usize {
    sandbox.read("calls").iter().filter(|&&byte| byte == b'\n').count()
}

#[test]
fn slang_goes_through_slangc_and_is_cached_by_the_files_that_it_reads() {
    if outside(Command::new("slangc").arg("-v")).is_none() {
        return;
    }
    let sandbox = Sandbox::new();
    wrap(&sandbox, "slangc", "PATH=$OUTER exec slangc \"$@\"");
    let shader = "import scale;\nRWStructuredBuffer<float> b;
        [shader(\"compute\")] [numthreads(64, 1, 1)] void first(uint i : SV_GroupIndex) { b[i] = scale(b[i]); }
        [shader(\"fragment\")] float4 second(sample float2 uv : UV) : SV_Target { return uv.xyxy; }";
    sandbox
        .write("in/my shader.slang", shader)
        .write("lib/scale.slang", "public float scale(float x) { return x * 3; }");
    let compile = || run_wrapped(&sandbox, "compile in lib -I lib -t gfx1030,spirv --force");
    compile().exits(0).prints("4 units from 1 file").prints("as headers");
    assert!(sandbox.table("run/lines").iter().any(|row| row["source"] == "lib/scale.slang"));
    compile().exits(0);
    assert_eq!(calls(&sandbox), 1);

    sandbox.write("lib/scale.slang", "public float scale(float x) { return x * 5; }");
    compile().exits(0);
    assert_eq!(calls(&sandbox), 2);
    // This one is found first.
    sandbox
        .write("in/scale.slang", "public float scale(float x) {\nreturn one;\n}\npublic float other() { return two; }");
    compile().exits(1).complains("in/scale.slang:2:");
    let message = &sandbox.table("run/units")[0]["message"];
    assert!(message.contains("'one'") && message.contains("'two'"), "{message}");
}

#[test]
fn hlsl_goes_to_slangc_with_its_registers_apart() {
    if outside(Command::new("slangc").arg("-v")).is_none() {
        return;
    }
    let sandbox = Sandbox::new();
    let declarations = "Texture2D<uint4> image : register(t0); T same<T>(T x) { return x; }";
    sandbox.write("in/a.hlsl", compute(declarations, "cells[i] = same(a) + image.Load(0) + EXTRA;"));
    sandbox.write("in/shadermill.toml", "hlsl_compiler = 'slangc'\n[[shader]]\nfiles = '*.hlsl'\nstage = 'compute'");
    sandbox.run("verify in -D EXTRA=2").exits(0).prints("1 passed");
    sandbox.run("compile in -D EXTRA=2 --emit ir").exits(0);
    assert!(
        String::from_utf8(sandbox.read("run/code/gfx1030/in/a.hlsl.main.compute.ir")).unwrap().contains("binding=1")
    );
    sandbox.run("compile in --force --hlsl-compiler glslang").exits(1);
    sandbox.write("in/shadermill.toml", "hlsl_compiler = './mine'\n[[shader]]\nfiles = '*.hlsl'");
    sandbox.run("compile in --force").exits(2).complains("expected one of `glslang`, `dxc`, `slangc`");
}

/// No DXC is at hand, so a script stands in for it.
#[test]
fn dxc_gets_its_flags_and_a_missing_compiler_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp.hlsl", compute("", "cells[i] = a + b;")).run("extract a.comp.hlsl -o made").exits(0);
    sandbox
        .shell("PATH=/nowhere $SHADERMILL compile a.comp.hlsl --hlsl-compiler dxc")
        .exits(1)
        .complains("it needs dxc");
    let script = "source=$1; while [ $# -gt 2 ]; do shift; done
        if [ $1 = -Fo ]; then cp made/*.spv $2; else echo \"out: $source\" > $2; fi";
    wrap(&sandbox, "dxc", script);
    for _ in 0..2 {
        run_wrapped(&sandbox, "compile a.comp.hlsl --hlsl-compiler dxc -D A=1 --force").exits(0).prints("1 ok");
    }
    let arguments = String::from_utf8(sandbox.read("calls")).unwrap();
    assert!(arguments.contains(" -spirv -fspv-debug=line -fspv-target-env=vulkan1.2 -T cs_6_6 -E main -DA=1 -Fo "));
    assert_eq!(calls(&sandbox), 2);
}
