//! What a driver or a debugger needs of an optimized module, beyond what spirv-val checks.

use super::{assembled, case, compiled, extracted, further_faults, shipped, tool};
use crate::sandbox::Sandbox;

const STORAGE: &str = "#version 450\nlayout(binding = 0) buffer B { float x, y, z, result; };\n";

/// The instruction of each result that is `RelaxedPrecision`, from its opcode on.
fn relaxed(text: &str) -> Vec<&str> {
    let ids = text.lines().filter_map(|line| line.strip_prefix("OpDecorate ")?.strip_suffix(" RelaxedPrecision"));
    ids.filter_map(|id| text.lines().find_map(|line| line.strip_prefix(id)?.strip_prefix(" = "))).collect()
}

fn has_relaxed(text: &str, start: &str) -> bool {
    relaxed(text).iter().any(|instruction| instruction.starts_with(start))
}

#[test]
fn a_literal_is_not_taken_for_an_id() {
    let Some(sandbox) = assembled(&case("spec-op-number-taken-for-id.spvasm")) else { return };
    assert!(!shipped(&sandbox).unwrap().contains("OpTypeInt"), "the constant %169 is not used");
    sandbox.run("compile in.spv -t spirv --emit asm --strict").exits(0);
    let text = String::from_utf8(sandbox.files("run/code").into_values().next().unwrap()).unwrap();
    assert!(text.contains("%13 = OpSpecConstantOp  %5  Select %10 %11 %12\n"), "{text}");
}

#[test]
fn masks_and_indices_keep_nothing_alive() {
    // Each small number that is a literal below is also the id of an array type, or of what only that needs.
    let unused = String::from_iter((2..40).map(|id| format!("%{id} = OpTypeArray %double %1\n")));
    let Some(sandbox) = assembled(&format!(
        r#"OpCapability Shader
        OpCapability Float64
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %picture %out
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %picture DescriptorSet 3
        OpDecorate %picture Binding 5
        OpDecorate %out Location 7
        OpDecorate %pair SpecId 9
        %void = OpTypeVoid
        %double = OpTypeFloat 64
        %uint = OpTypeInt 32 0
        %1 = OpConstant %uint 6
        {unused}
        %float = OpTypeFloat 32
        %vec4 = OpTypeVector %float 4
        %pair = OpSpecConstant %float 2
        %four = OpSpecConstantComposite %vec4 %pair %pair %pair %pair
        %mixed = OpSpecConstantOp %vec4 VectorShuffle %four %four 7 2 5 3
        %level = OpSpecConstantOp %float CompositeExtract %mixed 3
        %image = OpTypeImage %float 2D 0 0 0 1 Unknown
        %sampled = OpTypeSampledImage %image
        %to_sampled = OpTypePointer UniformConstant %sampled
        %to_out = OpTypePointer Output %vec4
        %picture = OpVariable %to_sampled UniformConstant
        %out = OpVariable %to_out Output
        %Main = OpTypeFunction %void
        %main = OpFunction %void None %Main
        %entry = OpLabel
        %loaded = OpLoad %sampled %picture
        %texel = OpImageSampleExplicitLod %vec4 %loaded %mixed Lod %level
        OpStore %out %texel Aligned|Nontemporal 16
        OpReturn
        OpFunctionEnd"#
    )) else {
        return;
    };
    let Some(text) = shipped(&sandbox) else { return };
    assert!(!text.contains("OpTypeArray") && text.contains("Aligned|Nontemporal 16"), "{text}");
}

#[test]
fn a_resource_that_nothing_lists_or_reads_keeps_its_binding() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", "#version 450\nlayout(binding = 5) uniform sampler2D idle;\nvoid main() {}");
    let Some(text) = tool(&sandbox, "glslang -V a.comp -o in.spv").and_then(|()| shipped(&sandbox)) else { return };
    assert!(text.contains("OpDecorate %idle Binding 5"), "{text}");
}

#[test]
fn relaxed_integers_keep_their_signedness() {
    let Some(sandbox) = compiled("mediump-int-keeps-sign.comp", "") else { return };
    let Some(text) = shipped(&sandbox) else { return };
    for kept in ["OpConvertFToS %int", "OpIAdd %int", "OpPhi %int"] {
        assert!(has_relaxed(&text, kept), "{kept} is not relaxed in {text}");
    }
    assert!(!has_relaxed(&text, "OpPhi %float"), "`total` is highp in {text}");

    let Some(sandbox) = compiled("mediump-int-blur.frag", "") else { return };
    let Some(text) = shipped(&sandbox) else { return };
    for kept in ["OpIAdd %int", "OpPhi %int", "OpPhi %v4float", "OpCompositeConstruct %v2float"] {
        assert!(has_relaxed(&text, kept), "{kept} is not relaxed in {text}");
    }
    assert!(!relaxed(&text).iter().any(|instruction| instruction.contains(" %uint ")), "{text}");
}

#[test]
fn the_steps_of_a_rewritten_integer_are_not_relaxed() {
    // As (n * 8) + 240,000, the product would not fit 16 bits, though every step of the source does.
    let source = "#version 310 es
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer B { mediump int n; mediump uint u; };
        void main() { n = (n + 30000) * 8; u = u ^ uint(n); }";
    let Some(text) = shipped(&extracted("a.comp", source)) else { return };
    assert!(text.contains("240000") && !has_relaxed(&text, "OpShift") && !has_relaxed(&text, "OpIAdd"), "{text}");
    assert!(has_relaxed(&text, "OpBitwiseXor %uint"), "{text}");
}

#[test]
fn a_phi_of_a_precise_value_is_not_relaxed() {
    for first in ["high", "0.1234567"] {
        let source = format!(
            "#version 310 es
            layout(local_size_x = 1) in;
            layout(std430, binding = 0) buffer B {{ highp float high; mediump float low; highp int count; }};
            void main() {{ highp float x = {first}; for (int i = 0; i < count; i++) {{ low = x; x = low * low; }} high = x; }}"
        );
        let Some(text) = shipped(&extracted("a.comp", &source)) else { return };
        assert!(text.contains("OpPhi %float") && !has_relaxed(&text, "OpPhi"), "{text}");
    }
}

#[test]
fn an_image_is_loaded_in_each_block_that_uses_it() {
    let Some(sandbox) = compiled("image-stays-in-block.frag", "") else { return };
    let Some(text) = shipped(&sandbox) else { return };
    assert_eq!(text.lines().filter(|line| line.contains("OpLoad") && line.ends_with("%picture")).count(), 2);
}

const NON_UNIFORM: &str = "#version 450
    #extension GL_EXT_nonuniform_qualifier : require
    layout(binding = 0) uniform texture2D textures[];
    layout(binding = 1) uniform sampler near;
    layout(binding = 2, r32ui) uniform uimage2D counts[];
    layout(binding = 3) buffer B { vec4 tint; } tints[];
    layout(location = 0) flat in int which;
    layout(location = 0) out vec4 color;
    void main() {
        color = textureLod(sampler2D(textures[nonuniformEXT(which)], near), vec2(0.5), 0.0);
        if (color.a < 0.5) color += textureLod(sampler2D(textures[nonuniformEXT(which)], near), color.xy, 0.0);
        color += tints[nonuniformEXT(which + 1)].tint + imageAtomicAdd(counts[nonuniformEXT(which)], ivec2(0), 1u);
    }";

#[test]
fn non_uniform_reaches_the_operand_of_each_access() {
    let Some(text) = shipped(&extracted("a.frag", NON_UNIFORM)) else { return };
    let results = text.lines().filter_map(|line| line.split_once(" = "));
    let operands = results.filter(|(_, it)| it.starts_with("OpSampledImage") || it.starts_with("OpImageTexelPointer"));
    let marked = operands.filter(|(id, _)| text.contains(&format!("OpDecorate {id} NonUniform")));
    assert_eq!(marked.count(), 3, "{text}");
}

#[test]
fn the_further_rules_find_planted_faults() {
    /// Changes an optimized module's text, and gives what the checker says of the result.
    fn planted(sandbox: &Sandbox, change: impl Fn(&str) -> String) -> Option<String> {
        sandbox.run("opt in.spv -o out.spv").exits(0);
        tool(sandbox, "spirv-dis --raw-id --no-indent out.spv -o out.spvasm")?;
        sandbox.write("bad.spvasm", change(&String::from_utf8(sandbox.read("out.spvasm")).unwrap()));
        tool(sandbox, "spirv-as --target-env vulkan1.2 --preserve-numeric-ids bad.spvasm -o bad.spv")?;
        further_faults(&sandbox.path("bad.spv"), Some(&sandbox.path("in.spv")))
    }
    fn results<'a>(text: &'a str, opcode: &str) -> Vec<&'a str> {
        text.lines().filter_map(|line| line.split_once(&format!(" = {opcode} ")).map(|(id, _)| id)).collect()
    }
    let sandbox = extracted("a.frag", NON_UNIFORM);
    let shares = |text: &str| {
        let ids = results(text, "OpSampledImage");
        text.replace(&format!(" {} %", ids[1]), &format!(" {} %", ids[0]))
    };
    let Some(faults) = planted(&sandbox, shares) else { return };
    assert!(faults.contains("is used outside its block"), "{faults}");
    let unmarks =
        |text: &str| text.replace(&format!("OpDecorate {} NonUniform", results(text, "OpSampledImage")[0]), "");
    assert!(planted(&sandbox, unmarks).unwrap().contains("of OpImageSampleExplicitLod lacks NonUniform"));
    let rebinds = |text: &str| text.replace("Binding 3", "Binding 4");
    assert!(planted(&sandbox, rebinds).unwrap().contains("Binding 3 is gone"));
    let unmarks_all = |text: &str| text.replace(" NonUniform\n", " Restrict\n");
    assert!(planted(&sandbox, unmarks_all).unwrap().contains("OpLoad has lost NonUniform"));

    let Some(sandbox) = compiled("mediump-int-blur.frag", "") else { return };
    let unsigns = |text: &str| text.replace("OpTypeInt 32 1", "OpTypeInt 32 0").replace(" -8\n", " 8\n");
    assert!(planted(&sandbox, unsigns).unwrap().contains("a relaxed integer is unsigned"));
}

#[test]
fn source_and_lines_stay_until_they_are_stripped() {
    for (flag, line) in [("-gVS", "DebugLine"), ("-gV", "DebugLine"), ("-g", "OpLine")] {
        let Some(sandbox) = compiled("debug-info-kept.frag", flag) else { return };
        let Some(text) = shipped(&sandbox) else { return };
        let at_line_8 = |it: &str| it.contains(line) && it.split(' ').any(|word| word == "8" || word == "%uint_8");
        let mut second_sample = text.lines().take_while(|it| !it.ends_with("Lod %float_1"));
        assert!(second_sample.any(at_line_8), "{text}");
        assert_eq!(text.contains("if (color.a < 0.5)"), flag != "-gV", "{text}");
        for kept in ["DebugCompilationUnit", "DebugFunctionDefinition", "DebugScope", "DebugGlobalVariable"] {
            assert_eq!(text.contains(kept), flag != "-g", "{kept} in {text}");
        }
        let stripped = String::from_utf8_lossy(&sandbox.read("again.spv")).into_owned();
        assert!(!["DebugInfo", "color", "debug-info-kept"].iter().any(|gone| stripped.contains(gone)));
        let rows = sandbox.compile("out.spv again.spv -t spirv --strict", 0);
        assert_eq!(rows["out.spv"]["instructions"], rows["again.spv"]["instructions"]);
    }
}

#[test]
fn other_non_semantic_instructions_stay() {
    let Some(sandbox) = assembled(
        r#"OpCapability Shader
        OpExtension "SPV_KHR_non_semantic_info"
        %notes = OpExtInstImport "NonSemantic.Studio.Notes"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %text = OpString "a note"
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %seven = OpConstant %uint 7
        %note = OpExtInst %void %notes 1 %text %seven
        %Main = OpTypeFunction %void
        %main = OpFunction %void None %Main
        %entry = OpLabel
        %sum = OpIAdd %uint %seven %seven
        %mark = OpExtInst %void %notes 2 %note %sum
        OpReturn
        OpFunctionEnd"#,
    ) else {
        return;
    };
    let Some(text) = shipped(&sandbox) else { return };
    assert!(text.matches("OpExtInst ").count() == 2 && text.contains("a note") && text.contains("%uint_14"), "{text}");
}

#[test]
fn an_export_is_never_dropped_and_a_library_is_not_invalid() {
    let whole = case("exported-function.spvasm");
    let library = whole.replace("OpEntryPoint", ";").replace("OpExecutionMode", ";");
    for text in [whole, library] {
        let sandbox = Sandbox::new();
        let Some(()) = tool(sandbox.write("in.spvasm", text), "spirv-as in.spvasm -o in.spv") else { return };
        let row = &sandbox.compile("in.spv -t spirv --emit bin", 0)["in.spv"];
        if row["status"] != "unsupported" {
            assert_eq!(sandbox.files("run/code").into_values().next(), Some(sandbox.read("in.spv")), "{row:?}");
        }
    }
}

#[test]
fn values_that_cannot_be_taken_apart_pass_through_phis() {
    let Some(sandbox) = compiled("coop-accumulate.comp", "") else { return };
    let Some(()) = tool(&sandbox, "spirv-opt -O in.spv -o in.spv") else { return };
    let Some(text) = shipped(&sandbox) else { return };
    assert!(text.matches("OpPhi").count() >= 2 && sandbox.read("in.spv") != sandbox.read("out.spv"), "{text}");

    let source = "#version 450
        layout(constant_id = 0) const int COUNT = 4;
        layout(binding = 0) buffer B { int which; float result; };
        shared float first[COUNT], second[COUNT];
        float[COUNT] pick(float a[COUNT], float b[COUNT]) { if (which > 0) return a; return b; }
        void main() { result = pick(first, second)[which]; }";
    let sandbox = extracted("a.comp", source);
    assert!(!shipped(&sandbox).unwrap().contains("OpFunctionCall"));
    let Some(()) = tool(&sandbox, "spirv-opt -O in.spv -o in.spv") else { return };
    assert!(shipped(&sandbox).unwrap().contains("OpPhi %_arr_float_COUNT"));
}

#[test]
fn a_descriptor_heap_is_optimized() {
    let source = case("descriptor-heap.comp")
        .replace("= 1u", "= seven()")
        .replace("void main", "uint seven() { return 7u; }\nvoid main");
    let sandbox = Sandbox::new();
    let Some(()) = tool(sandbox.write("a.comp", source), "glslang --target-env vulkan1.2 a.comp -o in.spv") else {
        return;
    };
    let Some(text) = shipped(&sandbox) else { return };
    assert!(
        text.contains("OpConstantSizeOfEXT") && text.contains("%uint_7") && !text.contains("OpFunctionCall"),
        "{text}"
    );
}

/// The float instructions that are left of a statement.
fn float_work(statement: &str) -> Option<String> {
    let source = format!("{STORAGE}void main() {{ float x = x, y = y, z = z; {statement}; }}");
    let text = shipped(&extracted("a.comp", &source))?;
    let code = text.lines().skip_while(|line| !line.contains("OpLabel")).filter_map(|line| line.split_once(" = Op"));
    // An extended instruction has its name after its type and its set.
    let names = code.filter_map(|(_, rest)| rest.split(' ').nth(if rest.starts_with("ExtInst") { 3 } else { 0 }));
    Some(Vec::from_iter(names.filter(|name| !["Label", "AccessChain", "Load"].contains(name))).join(" "))
}

/// What is expected here is what `spirv-opt -O` leaves, or more.
#[test]
fn floats_are_no_looser_than_with_spirv_opt() {
    for (statement, left) in [
        ("float t = x + y; result = (t - x) - y", "FAdd FSub FSub"),
        ("result = x - (x - y)", "FSub FSub"),
        ("result = float(isnan(x - x))", "FSub IsNan Select"),
        ("result = x * y + z", "FMul FAdd"),
        ("result = x * y + x * z", "FMul FMul FAdd"),
        ("result = x / y", "FDiv"),
        ("result = -(x - y)", "FSub FNegate"),
        ("result = x < y ? x : y", "FOrdLessThan Select"),
        ("result = !(x < y) ? z : y", "FOrdLessThan Select"),
        ("result = x - y < 0.0 ? z : y", "FSub FOrdLessThan Select"),
        ("result = max(min(x, 1.0), 0.0)", "FMin FMax"),
        ("result = sqrt(x) * sqrt(x)", "Sqrt FMul"),
        ("result = x - floor(x)", "Floor FSub"),
        ("result = x * float(y < z)", "FOrdLessThan Select FMul"),
        ("result = fma(x, 0.0, y)", "Fma"),
        ("result = (x + 0.5) * 3.0 + 1.0", "FAdd FMul FAdd"),
        ("result = (x + 0.0) * 1.0", ""),
        ("result = x * 0.0", ""),
    ] {
        let Some(found) = float_work(statement) else { return };
        assert_eq!(found, left, "{statement}");
    }
}

#[test]
fn a_module_can_grant_more_and_withhold_the_rest() {
    let module = |mode: &str, decoration: &str| {
        format!(
            r#"OpCapability Shader
            OpCapability FloatControls2
            OpExtension "SPV_KHR_float_controls2"
            OpMemoryModel Logical GLSL450
            OpEntryPoint Vertex %main "main" %in %out
            {mode}
            OpDecorate %in Location 0
            OpDecorate %out Location 0
            {decoration}
            %void = OpTypeVoid
            %float = OpTypeFloat 32
            %uint = OpTypeInt 32 0
            %finite = OpConstant %uint 3
            %to_in = OpTypePointer Input %float
            %to_out = OpTypePointer Output %float
            %in = OpVariable %to_in Input
            %out = OpVariable %to_out Output
            %Main = OpTypeFunction %void
            %main = OpFunction %void None %Main
            %entry = OpLabel
            %x = OpLoad %float %in
            %none = OpFSub %float %x %x
            OpStore %out %none
            OpReturn
            OpFunctionEnd"#
        )
    };
    let default = "OpExecutionModeId %main FPFastMathDefault %float %finite";
    for (mode, granted, is_folded) in
        [("", "NotNaN|NotInf", true), (default, "", true), (default, "None", false), ("", "AllowContract", false)]
    {
        let decoration =
            if granted.is_empty() { String::new() } else { format!("OpDecorate %none FPFastMathMode {granted}") };
        let Some(sandbox) = assembled(&module(mode, &decoration)) else { return };
        let Some(text) = shipped(&sandbox) else { return };
        assert_eq!(!text.contains("OpFSub"), is_folded, "{text}");
        assert!(is_folded || text.contains(&format!("FPFastMathMode {granted}\n")), "{text}");
    }
}

#[test]
fn constant_doubles_need_no_integers_of_their_size() {
    let source = "#version 450
        layout(binding = 0) buffer B { int n; double d; };
        void main() { double a[40]; for (int i = 0; i < n; i++) a[i] = n > 3 ? 1.0lf : 2.0lf; d = a[n]; }";
    let Some(text) = shipped(&extracted("a.comp", source)) else { return };
    assert!(text.contains("OpSelect %double"), "{text}");
}
