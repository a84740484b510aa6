//! Which files of a tree are shaders, and the languages besides GLSL.

use crate::sandbox::{Sandbox, store};

const HLSL: &str = "#include \"tint.hlsli\"
Texture2D image : register(t0);
SamplerState linear_sampler : register(s0);
cbuffer Scene : register(b0) { float4 gain; };
float4 Vertex(float3 position : POSITION) : SV_Position { return float4(position, 1); }
float4 Pixel(float2 uv : TEXCOORD0) : SV_Target { return image.Sample(linear_sampler, uv) * gain * TINT; }";

const WGSL: &str = "override factor: u32 = 3;
@group(0) @binding(0) var<storage, read_write> b: array<u32>;
@compute @workgroup_size(64) fn first(@builtin(local_invocation_index) i: u32) { b[i] *= factor; }
@compute @workgroup_size(64) fn second(@builtin(local_invocation_index) i: u32) { b[i] = 1u; }";

fn files(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    sandbox.compile(arguments, 0).into_keys().collect()
}

#[test]
fn stages_come_from_names_and_pragmas_and_the_rest_is_counted_by_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a.COMP.glsl", store("1")).write("t/no_stage.glsl", store("2")).write("t/ui/c.comp", store("3"));
    sandbox.write("t/b.glsl", store("4").replace("450\n", "450\r\n # pragma shader_stage( compute )\r\n"));
    sandbox
        .write("t/common.glsl", "// used by main()\nfloat domain(float x);")
        .write("t/x.metal", "")
        .write("t/notes.txt", "");
    sandbox.write("t/v.vert", "#version 450\nvoid main() { gl_Position = vec4(1); }");
    std::os::unix::fs::symlink("..", sandbox.path("t/ui/up")).unwrap();
    let outcome = sandbox.run("compile t").exits(0).complains("loop").prints("4 units from 4 files");
    let reasons = ["without an entry point", "with no stage", "in languages that", "of other kinds"];
    reasons.into_iter().fold(outcome, |outcome, reason| outcome.prints(&format!("Ignored 1 file {reason}")));
    assert_eq!(files(&sandbox, "t --stage comp"), ["t/a.COMP.glsl", "t/b.glsl", "t/no_stage.glsl", "t/ui/c.comp"]);
    assert_eq!(files(&sandbox, "t --include ui/** --include *.vert"), ["t/ui/c.comp", "t/v.vert"]);
    assert_eq!(files(&sandbox, "t --exclude *.glsl --exclude t/ui/*"), ["t/v.vert"]);
    sandbox.run("compile t --include *.frag").exits(2).complains("Ignored 4 files by --include");
    sandbox.run("compile t/no_stage.glsl").exits(2).complains("--stage");
    sandbox.run("compile t/x.metal").exits(2).complains("command that makes SPIR-V in a shadermill.toml");
}

#[test]
fn a_source_beside_its_own_spirv_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a.comp", store("1")).run("extract t --root t -o out").exits(0);
    sandbox.write("t/other.spv", sandbox.read("out/a.comp.compute.spv"));
    assert_eq!(sandbox.run("compile t").exits(0).stderr, "");
    sandbox
        .write("t/a.comp.spv", sandbox.read("t/other.spv"))
        .run("compile t --force")
        .exits(0)
        .complains("t/a.comp.spv is beside its source");
}

#[test]
fn hlsl_compiles_by_its_entry_point_whatever_the_file_is_called() {
    let sandbox = Sandbox::new();
    sandbox.write("tint.hlsli", "#define TINT (2 * LEVEL)").write("s.hlsl", HLSL).write("s.frag", HLSL);
    sandbox.run("compile s.frag").exits(1).complains("if this is HLSL, say so with --language hlsl");
    let named = sandbox.compile("s.frag --language hlsl --entry Pixel -D LEVEL=1", 0);
    assert_eq!(named["s.frag"]["entry"], "Pixel");
    let manifest = "defines.LEVEL = 1\n[[shader]]\nfiles = 's.hlsl'\n[shader.variants]\n\
                    v = { stage = 'vertex', entry = 'Vertex' }\np = { stage = 'fragment', entry = 'Pixel' }";
    sandbox.write("shadermill.toml", manifest).run("verify shadermill.toml").exits(0).prints("2 passed");
    assert_eq!(sandbox.compile("shadermill.toml --stage frag", 0)["s.hlsl"]["code_hash"], named["s.frag"]["code_hash"]);
    sandbox.run("show s.hlsl --stage frag --entry Pixel -D LEVEL=1").exits(0).prints("; s.hlsl:6: float4 Pixel");
    sandbox.run("show s.hlsl --stage frag --entry Absent -D LEVEL=1").exits(1).complains("no function `Absent`");
    sandbox.run("show s.hlsl --stage frag --entry Pixel").exits(1).complains("s.hlsl:6");
}

#[test]
fn wgsl_gives_a_unit_for_each_entry_point() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.wgsl", format!("\u{feff}{}", WGSL.replace('\n', "\r\n")))
        .run("verify a.wgsl")
        .exits(0)
        .prints("2 passed");
    assert_eq!(sandbox.compile("a.wgsl --entry second", 0)["a.wgsl"]["entry"], "second");
    sandbox.write("shadermill.toml", "[[shader]]\nfiles = 'a.wgsl'\nentry = 'first'\nspecialize.factor = 1001");
    sandbox.run("show shadermill.toml").exits(0).prints("0x3e9").prints("a.wgsl:3: @compute");
    sandbox.write("shadermill.toml", "[[shader]]\nfiles = 'a.wgsl'\nentry = 'third'");
    sandbox.run("compile shadermill.toml --force").exits(1).complains("no such entry point");
    sandbox.run("extract a.wgsl -o out").exits(0);
    sandbox.run("compile out/a.wgsl.spv --force").exits(0).prints("2 units");
    sandbox.write("a.wgsl", WGSL.replace("1u;", "1.5;")).run("show a.wgsl").exits(1).complains("a.wgsl:4");
    sandbox
        .write("a.wgsl", format!("#import x\n{WGSL}"))
        .run("show a.wgsl")
        .exits(1)
        .complains("a.wgsl:1: WGSL has no directives");
}

#[test]
fn every_spelling_of_a_folder_gives_the_same_files() {
    let sandbox = Sandbox::new();
    sandbox.write("e/a.wat", "(module)").write("e/f/b.wat", "(module)");
    for folder in ["e/", "e/.", "e//", "./e/./", "e/f/..", "e/f/../.", "."] {
        assert_eq!(files(&sandbox, folder), ["e/a.wat", "e/f/b.wat"], "{folder}");
    }
    sandbox.write("e/shadermill.toml", "root = './'\n[[shader]]\nfiles = ['a.wat', 'f/b.wat']");
    assert_eq!(files(&sandbox, "e"), ["e/a.wat", "e/f/b.wat"]);
}
