//! An `ok` module is valid: what a front end gets wrong is repaired, or refused with its reason.

use std::process::Command;

use super::{case, checked_text, extracted, tool};
use crate::sandbox::{Sandbox, outside};

const RESOURCES: &str = "Texture2D picture; Texture2D<float> depths; SamplerState near; SamplerComparisonState less;
    RWByteAddressBuffer bytes; RWStructuredBuffer<int> numbers; RWTexture2D<float4> canvas; cbuffer C { float f; int n; };
    float4 beside(int2 offset) { return picture.SampleLevel(near, f, 0, offset); }
    void put(RWStructuredBuffer<int> into, int value) { into[0] = value; }\n";

fn compute(statement: &str) -> (&'static str, String) {
    ("a.comp.hlsl", format!("{RESOURCES}[numthreads(1, 1, 1)] void main() {{ uint old; {statement}; }}"))
}

fn pixel(parameters: &str, result: &str) -> (&'static str, String) {
    ("a.frag.hlsl", format!("float4 main({parameters}) : SV_Target {{ return {result}; }}"))
}

/// The text of what a source becomes, which must be valid.
fn repaired(name: &str, source: &str) -> Option<String> {
    let sandbox = Sandbox::new();
    sandbox.write(name, source).run(&format!("compile {name} -t spirv --emit bin --strict")).exits(0);
    sandbox.write("out.spv", sandbox.files("run/code").into_values().next().unwrap());
    checked_text(&sandbox, "out.spv", None)
}

#[test]
fn hlsl_with_one_plain_meaning_is_repaired() {
    let cases = [
        (("a.comp.hlsl", case("byte-address-atomic.comp.hlsl")), "OpAtomicIAdd %uint"),
        (compute("bytes.InterlockedOr(0, n)"), "OpAtomicOr %uint"),
        (compute("bytes.InterlockedCompareExchange(0, 1, 2, old)"), "%uint_0 %uint_2 %uint_1\n"),
        (compute("numbers[0] = mad(n, n, 3)"), "OpIMul"),
        (compute("canvas[int2(0, 0)] = ldexp(f, f)"), "Exp2"),
        (compute("canvas[int2(0, 0)] = beside(int2(1, 2))"), "Lod|ConstOffset"),
        (compute("canvas[int2(0, 0)] = depths.GatherCmp(less, f, f)"), "OpImageDrefGather"),
        (compute("canvas[int2(0, 0)] = depths.GatherCmp(less, f, f, int2(1, 0))"), " ConstOffset %"),
        (compute("put(numbers, n)"), "OpStore"),
        (pixel("float4 c : C", "EvaluateAttributeSnapped(c, int2(1, 2))"), "InterpolateAtOffset %c"),
        (pixel("float4 c : C", "EvaluateAttributeAtCentroid(c)"), "InterpolateAtCentroid %c"),
    ];
    for ((name, source), expected) in cases {
        let Some(text) = repaired(name, &source) else { return };
        assert!(text.contains(expected) && !text.contains("AMD"), "`{expected}` is not in {text}");
    }
}

#[test]
fn other_invalid_hlsl_gets_a_row_that_says_why() {
    let cases = [
        // Which comparison is meant is not plain.
        (compute("bytes.InterlockedMin(0, n, old)"), "a.comp.hlsl:5: OpAtomicUMin"),
        (compute("bytes.InterlockedAdd(0, f, old)"), "its value is of another type"),
        (compute("canvas[int2(0, 0)] = picture.GatherRed(near, f, n, n, n, n)"), "must be a constant"),
        (pixel("float2 p : SV_Position", "p.xyxy"), "`p`: the built-in FragCoord has another type"),
        (pixel("bool b : B", "b"), "cannot be a boolean"),
        (pixel("float4 c : C", "EvaluateAttributeAtCentroid(c * 2)"), "it needs a pointer to an input"),
        (
            pixel("[[vk::location(1)]] float4 a : A, [[vk::location(1)]] float4 b : B", "a + b"),
            "location 1 is taken twice",
        ),
    ];
    for ((name, source), reason) in cases {
        let row = &Sandbox::new().write(name, &source).compile(&format!("{name} -t spirv"), 1)[name];
        assert!(row["status"] == "invalid" && row["message"].contains(reason), "{source}: {row:?}");
    }
}

#[test]
fn shared_memory_from_wgsl_has_no_layout() {
    let source = "struct Pair { a: u32, b: array<f32, 2> }
        @group(0) @binding(0) var<storage, read_write> pairs: array<Pair>;
        var<workgroup> tile: array<Pair, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            tile[i] = pairs[i];
            workgroupBarrier();
            pairs[i] = tile[63 - i];
        }";
    let Some(text) = repaired("a.wgsl", source) else { return };
    assert!(text.contains("ArrayStride 12") && text.contains(" Workgroup"), "{text}");
}

#[test]
fn what_old_versions_of_glslang_wrote_is_repaired() {
    let source = "#version 450
        struct Pair { int a; float b; };
        layout(binding = 0) buffer B { Pair pairs[]; };
        void main() { Pair own = pairs[1]; pairs[0].a = own.a + pairs.length(); }";
    let sandbox = extracted("a.comp", source);
    let Some(()) = tool(&sandbox, "spirv-dis --no-indent in.spv -o in.spvasm") else { return };
    let text = String::from_utf8(sandbox.read("in.spvasm")).unwrap();
    assert!(text.contains("OpArrayLength %uint") && text.contains("OpCopyLogical %Pair "), "{text}");
    let old = text.replace("OpArrayLength %uint", "OpArrayLength %int");
    sandbox.write("in.spvasm", old.replace("OpCopyLogical %Pair ", "OpCopyObject %Pair_0 "));
    tool(&sandbox, "spirv-as --target-env vulkan1.2 in.spvasm -o in.spv");
    sandbox.run("opt in.spv -o out.spv").exits(0);
    assert!(checked_text(&sandbox, "out.spv", None).unwrap().contains("OpArrayLength %uint"));
}

/// Each change makes a module that spirv-val refuses.
#[test]
fn damage_that_would_reach_the_output_is_invalid() {
    let source = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) buffer B { mat4 m; uint count; };
        layout(location = 0) in vec4 place;
        layout(location = 1) flat in int level;
        layout(location = 0) out vec4 color;
        void main() { color = m * sin(place) + texelFetch(picture, ivec2(atomicAdd(count, 1u)), level) + dFdx(place); }";
    let sandbox = extracted("a.frag", source);
    let Some(()) = tool(&sandbox, "spirv-dis --no-indent in.spv -o in.spvasm") else { return };
    let text = String::from_utf8(sandbox.read("in.spvasm")).unwrap();
    for (old, new, reason) in [
        ("OpMatrixTimesVector", "OpOuterProduct", "the shapes of its operands do not fit"),
        (" Sin ", " SSign ", "SSign: its result is of the wrong kind of type"),
        ("OpFAdd", "OpIAdd", "do not fit each other"),
        ("OpDPdx", "OpDPdxFine", "it needs the capability DerivativeControl"),
        ("OpAtomicIAdd", "OpAtomicFAddEXT", "it needs the capability"),
        ("OpImageFetch", "OpImageRead", "its image is not for storage"),
        ("OpDecorate %level Flat", "", "`level`: it must be flat"),
        ("%level Location 1", "%level Location 0", "location 0 is taken twice"),
        ("1 Offset 64", "1 Offset 60", "overlaps the one before it"),
        ("OpDecorate %picture Binding 0", "", "it lacks a set or a binding"),
        ("OpExecutionMode %main OriginUpperLeft", "", "it has no origin"),
        ("\"main\" %color", "\"main\"", "does not list it"),
    ] {
        assert!(text.contains(old), "`{old}` is not in {text}");
        sandbox.write("bad.spvasm", text.replace(old, new));
        tool(&sandbox, "spirv-as --target-env vulkan1.2 bad.spvasm -o bad.spv");
        // Vulkan's rules are applied to what glslang made, so the module gets its generator back.
        let mut module = sandbox.read("bad.spv");
        module[8..12].copy_from_slice(&sandbox.read("in.spv")[8..12]);
        let mut peer = Command::new("spirv-val");
        peer.args(["--target-env", "vulkan1.2"]).arg(sandbox.write("bad.spv", module).path("bad.spv"));
        assert!(outside(&mut peer).is_none_or(|output| !output.status.success()), "{new} is valid");
        sandbox.run("opt bad.spv -o no.spv").exits(1).complains("invalid").complains(reason);
    }
}
