//! `shadermill opt`, and what must hold of every module that it writes.

mod shipping;
mod validity;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Module, Operand, load_bytes};
use spirv::{Op, StorageClass};

use crate::sandbox::{Sandbox, outside, store};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const STAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stages");

fn case(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/tests/spirv/{name}")).unwrap()
}

/// Leaves in `in.spv` what glslang's own program makes of a case, with one more flag or none.
fn compiled(name: &str, flag: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    tool(sandbox.write(name, case(name)), &format!("glslang --target-env vulkan1.2 {flag} {name} -o in.spv"))?;
    Some(sandbox)
}

/// What `benches/further_rules.py` finds in a module, which was made from `original`. `None` if it cannot run.
pub fn further_faults(module: &Path, original: Option<&Path>) -> Option<String> {
    outside(Command::new("spirv-dis").arg("--version"))?;
    let script = format!("{ROOT}/benches/further_rules.py");
    let output = outside(Command::new("python3").arg(script).arg(module).args(original))?;
    assert_eq!(output.status.success(), output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The text of a module, which must pass spirv-val and the further rules.
fn checked_text(sandbox: &Sandbox, name: &str, original: Option<&str>) -> Option<String> {
    tool(sandbox, &format!("spirv-val --target-env vulkan1.2 {name}"))?;
    let faults = further_faults(&sandbox.path(name), original.map(|name| sandbox.path(name)).as_deref());
    assert_eq!(faults.unwrap_or_default(), "");
    tool(sandbox, &format!("spirv-dis --no-indent {name} -o text.spvasm"))?;
    Some(String::from_utf8(sandbox.read("text.spvasm")).unwrap())
}

/// Optimizes `in.spv` into `out.spv`, and strips that into `again.spv`. Gives the text of the first, once both are checked.
fn shipped(sandbox: &Sandbox) -> Option<String> {
    sandbox.run("opt in.spv -o out.spv").exits(0);
    sandbox.run("opt --strip out.spv -o again.spv").exits(0);
    tool(sandbox, "spirv-val --target-env vulkan1.2 again.spv");
    checked_text(sandbox, "out.spv", Some("in.spv"))
}

/// Runs a program of Khronos in the sandbox, which must succeed. `None` if it is not installed.
fn tool(sandbox: &Sandbox, line: &str) -> Option<()> {
    let mut words = line.split_whitespace();
    let output = outside(Command::new(words.next().unwrap()).args(words).current_dir(sandbox.path("")))?;
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Some(())
}

/// Leaves a shader's SPIR-V in `in.spv`.
fn extracted(name: &str, source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, source).run(&format!("extract {name} -g -o out")).exits(0);
    sandbox.write("in.spv", sandbox.files("out").into_values().next().unwrap());
    sandbox
}

pub fn assembled(text: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    tool(
        sandbox.write("in.spvasm", text),
        "spirv-as --target-env vulkan1.2 --preserve-numeric-ids in.spvasm -o in.spv",
    )?;
    tool(&sandbox, "spirv-val --target-env vulkan1.2 in.spv").map(|()| sandbox)
}

/// A module without the extended instructions outside its blocks, which rspirv does not read.
fn declarations(bytes: &[u8]) -> Module {
    let mut kept = bytes[..20].to_vec();
    let mut rest = &bytes[20..];
    let mut is_in_block = false;
    while let &[a, b, c, d, ..] = rest {
        let instruction = rest.split_off(..4 * usize::from(u16::from_le_bytes([c, d]))).unwrap();
        let op = Op::from_u32(u16::from_le_bytes([a, b]).into()).unwrap();
        is_in_block = op == Op::Label || is_in_block && !rspirv::grammar::reflect::is_block_terminator(op);
        if is_in_block || !matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            kept.extend(instruction);
        }
    }
    load_bytes(kept).unwrap()
}

/// All that an application or another stage can see of a module, in the ids that it has there.
fn interface(module: &Module) -> BTreeSet<String> {
    let is_private = |it: &Instruction| it.operands[0] == Operand::StorageClass(StorageClass::Private);
    let variables = module.types_global_values.iter().filter(|it| it.class.opcode == Op::Variable);
    let hidden: Vec<_> = variables.filter(|it| is_private(it)).filter_map(|it| it.result_id).collect();
    let mut ids = BTreeSet::new();
    let mut lines = BTreeSet::new();
    for global in module.types_global_values.iter().rev() {
        let Some(id) = global.result_id.filter(|id| !hidden.contains(id)) else { continue };
        if matches!(global.class.opcode, Op::Variable | Op::SpecConstant) || ids.contains(&id) {
            ids.extend(global.operands.iter().filter_map(Operand::id_ref_any).chain(global.result_type).chain([id]));
            lines.insert(global.disassemble());
        }
    }
    let notes = module.annotations.iter().chain(&module.debug_names);
    let notes = notes.filter(|note| ids.contains(&note.operands[0].unwrap_id_ref()));
    lines.extend(notes.chain(&module.capabilities).chain(&module.execution_modes).map(Disassemble::disassemble));
    for mut entry in module.entry_points.iter().cloned() {
        entry.operands.retain(|operand| operand.id_ref_any().is_none_or(|id| !hidden.contains(&id)));
        lines.insert(entry.disassemble());
    }
    lines
}

/// Optimizes `in.spv` into a valid module with the same interface, which can be optimized again.
fn optimized(sandbox: &Sandbox) -> Module {
    shipped(sandbox);
    let before = declarations(&sandbox.read("in.spv"));
    let after = declarations(&sandbox.read("out.spv"));
    assert_eq!(interface(&before), interface(&after));
    after
}

/// The opcodes in functions, in order, with a space after each.
fn opcodes(module: &Module, is_wanted: impl Fn(&str) -> bool) -> String {
    let names = module.functions.iter().flat_map(|function| function.all_inst_iter()).map(|it| it.class.opname);
    names.filter(|name| is_wanted(name)).flat_map(|name| [name, " "]).collect()
}

#[test]
fn every_stage_keeps_its_interface_and_the_order_of_its_effects() {
    let expected = [
        ("strips.geom", &"Store Store EmitVertex ".repeat(3)[..]),
        ("patches.tesc", "Store ControlBarrier Load Store"),
        ("patches.tese", "Store Store"),
        ("cull.task", "ControlBarrier Load EmitMeshTasksEXT Load EmitMeshTasksEXT"),
        ("fans.mesh", "SetMeshOutputsEXT Store Store Store Load Store"),
        ("camera.rgen", "TraceRayKHR Load GroupNonUniformBallot Store ExecuteCallableKHR Load"),
        ("slab.rint", "ReportIntersectionKHR Load ReportIntersectionKHR"),
        ("foliage.rahit", "IgnoreIntersectionKHR Load Load Store"),
        ("surface.rchit", "Load Store"),
        ("sky.rmiss", "Load Store"),
        ("grade.rcall", "Load Store"),
        ("shadow.frag", "RayQueryProceedKHR RayQueryConfirmIntersectionKHR RayQueryGetIntersectionTypeKHR Store"),
    ];
    assert_eq!(expected.len(), fs::read_dir(STAGES).unwrap().count());
    for (name, effects) in expected {
        // With and without full debug information.
        for debug in ["-g", "-gVS"] {
            let sandbox = Sandbox::new();
            sandbox.write(name, fs::read(format!("{STAGES}/{name}")).unwrap());
            let Some(()) = tool(&sandbox, &format!("glslang {debug} --target-env vulkan1.2 {name} -o in.spv")) else {
                return;
            };
            let module = optimized(&sandbox);
            let found = opcodes(&module, |opcode| effects.split(' ').any(|it| it == opcode));
            assert!(found.contains(effects), "{name} has {found}");
            assert_eq!(module.functions.len(), 1);
        }
    }
}

#[test]
fn all_entry_points_survive_and_may_share_functions() {
    let Some(sandbox) = assembled(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %first "first" %out
        OpEntryPoint GLCompute %second "second" %out
        OpEntryPoint Vertex %third "first" %out
        OpEntryPoint Vertex %third "alias" %out
        OpExecutionMode %first LocalSize 1 1 1
        OpExecutionMode %second LocalSize 8 1 1
        OpDecorate %count SpecId 0
        OpDecorate %Out Block
        OpMemberDecorate %Out 0 Offset 0
        OpDecorate %out DescriptorSet 0
        OpDecorate %out Binding 0
        OpDecorate %whole RelaxedPrecision
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %three = OpConstant %uint 3
        %count = OpSpecConstant %uint 4
        %Array = OpTypeArray %uint %count
        %Out = OpTypeStruct %uint
        %to_Out = OpTypePointer StorageBuffer %Out
        %to_word = OpTypePointer StorageBuffer %uint
        %to_Array = OpTypePointer Function %Array
        %to_own = OpTypePointer Function %uint
        %out = OpVariable %to_Out StorageBuffer
        %Main = OpTypeFunction %void
        %Put = OpTypeFunction %void %uint
        %put = OpFunction %void None %Put
        %value = OpFunctionParameter %uint
        %l0 = OpLabel
        %whole = OpVariable %to_Array Function
        %cell = OpAccessChain %to_own %whole %zero
        %square = OpIMul %uint %value %value
        OpStore %cell %square
        %back = OpLoad %uint %cell
        %place = OpAccessChain %to_word %out %zero
        OpStore %place %back
        OpReturn
        OpFunctionEnd
        %first = OpFunction %void None %Main
        %l1 = OpLabel
        %c1 = OpFunctionCall %void %put %three
        OpReturn
        OpFunctionEnd
        %second = OpFunction %void None %Main
        %l2 = OpLabel
        %c2 = OpFunctionCall %void %put %three
        OpReturn
        OpFunctionEnd
        %third = OpFunction %void None %Main
        %l3 = OpLabel
        OpReturn
        OpFunctionEnd"#,
    ) else {
        return;
    };
    let module = optimized(&sandbox);
    assert_eq!((module.entry_points.len(), module.functions.len()), (4, 3));
    assert_eq!(opcodes(&module, |name| matches!(name, "Variable" | "IMul")), "Variable Variable ");
    assert_eq!(module.disassemble().matches("RelaxedPrecision").count(), 2);
}

#[test]
fn what_nothing_uses_is_dropped_and_names_only_on_request() {
    let source = "#version 450
        struct Scratch { dmat2 unused; };
        layout(binding = 0) buffer Totals { uint total; };
        void main() { Scratch scratch; scratch.unused = dmat2(1); total = 1234 + int(scratch.unused[0].x); }";
    let sandbox = extracted("a.comp", source);
    let text = optimized(&sandbox).disassemble();
    assert!(["1235", "\"total\"", "OpLine"].iter().all(|kept| text.contains(kept)), "{text}");
    assert!(!["1234", "Scratch", "OpTypeMatrix"].iter().any(|gone| text.contains(gone)), "{text}");
    sandbox.run("compile in.spv -t spirv --strip --emit bin").exits(0);
    for stripped in [sandbox.read("again.spv"), sandbox.files("run/code").into_values().next().unwrap()] {
        let text = load_bytes(stripped).unwrap().disassemble();
        assert!(!["Name", "OpLine", "OpString", "OpSource"].iter().any(|gone| text.contains(gone)), "{text}");
    }
}

#[test]
fn the_spellings_of_spirv_opt_pipes_and_the_library_agree() {
    let sandbox = extracted("a.comp", &store("7"));
    sandbox.run("opt in.spv --strip -o plain.spv").exits(0);
    for flags in ["-O --target-env=vulkan1.2", "-Os -O --target-env spv1.6 --preserve-bindings --scalar-block-layout"] {
        sandbox.run(&format!("opt --strip-debug {flags} in.spv -o out.spv")).exits(0);
        assert_eq!(sandbox.read("out.spv"), sandbox.read("plain.spv"));
    }
    let mut piped = Command::new(env!("CARGO_BIN_EXE_shadermill"));
    piped.args(["opt", "--strip", "-O", "-", "-o", "-"]).stdin(File::open(sandbox.path("in.spv")).unwrap());
    assert_eq!(piped.output().unwrap().stdout, sandbox.read("plain.spv"));
    let mut options = shadermill::Options::default();
    options.strip = true;
    assert_eq!(shadermill::optimize_spirv(&sandbox.read("in.spv"), &options).unwrap(), sandbox.read("plain.spv"));
    assert!(shadermill::optimize_spirv(b"text", &options).unwrap_err().to_string().contains("not SPIR-V"));

    sandbox.run("opt --loop-fusion in.spv -o no.spv").exits(2).complains("--loop-fusion");
    sandbox.run("opt --target-env=vulkan1.1 in.spv -o no.spv").exits(1).complains("SPIR-V 1.5, and vulkan1.1");
    sandbox.write("cut.spv", &sandbox.read("in.spv")[..400]).run("opt cut.spv -o no.spv").exits(1).complains("cut.spv");
    assert!(!sandbox.path("no.spv").exists());
}

#[test]
fn what_spirv_leaves_undefined_stays_under_its_guard() {
    let guarded = [
        ("if (x < 9.0) n = int(x);", "ConvertFToS"),
        ("if (x < 9.0) n = 7 / count;", "SDiv"),
        ("if (x < 9.0) n = maybe_unbound;", "AccessChain"),
        ("for (int i = 0; i < count; i++) b[i] = int(x);", "ConvertFToS"),
        ("for (int i = 0; i < count; i++) b[i] = maybe_unbound;", "Load"),
        ("n = 9; for (int i = 0; i < count; i++) n %= divisor;", "SMod"),
    ];
    for (statement, opcode) in guarded {
        let source = format!(
            "#version 450
            layout(push_constant) uniform P {{ float x; int count, divisor; }};
            layout(binding = 0) buffer B {{ int b[]; }};
            layout(binding = 1) uniform U {{ int maybe_unbound; }};
            void main() {{ int n = 0; {statement} b[0] = n; }}"
        );
        let found =
            opcodes(&optimized(&extracted("a.comp", &source)), |name| [opcode, "BranchConditional"].contains(&name));
        assert!(found.contains(&format!("BranchConditional {opcode}")), "{statement} has {found}");
    }
}

#[test]
fn a_buffer_is_read_again_after_a_store_by_address() {
    let source = "#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Word { int word; };
        layout(binding = 0) buffer B { Word address; int a, b; };
        void main() { address.word = a + 1; b = a; }";
    let found = opcodes(&optimized(&extracted("a.comp", source)), |name| matches!(name, "Load" | "Store"));
    assert_eq!(found, "Load Load Store Load Store ");
}

#[test]
fn rounding_to_zero_and_promises_about_nan_are_kept() {
    let Some(sandbox) = assembled(
        r#"OpCapability Shader
        OpCapability RoundingModeRTZ
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %near "near" %in %out
        OpEntryPoint Vertex %down "down" %out
        OpExecutionMode %down RoundingModeRTZ 32
        OpDecorate %in Location 0
        OpDecorate %out Location 0
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %one = OpConstant %float 1
        %little = OpConstant %float 1e-7
        %to_in = OpTypePointer Input %float
        %to_out = OpTypePointer Output %float
        %in = OpVariable %to_in Input
        %out = OpVariable %to_out Output
        %Main = OpTypeFunction %void
        %near = OpFunction %void None %Main
        %l0 = OpLabel
        %x = OpLoad %float %in
        %least = OpExtInst %float %glsl NMin %x %one
        OpStore %out %least
        OpReturn
        OpFunctionEnd
        %down = OpFunction %void None %Main
        %l1 = OpLabel
        %sum = OpFAdd %float %one %little
        OpStore %out %sum
        OpReturn
        OpFunctionEnd"#,
    ) else {
        return;
    };
    let text = optimized(&sandbox).disassemble();
    assert!(text.contains("NMin") && text.contains("OpFAdd"), "{text}");
}
