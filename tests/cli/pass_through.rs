//! A valid module that cannot be optimized does not break a build.

use std::process::Command;

use crate::sandbox::{Sandbox, outside};

/// A library for OpenCL, which the optimizer will never read.
const KERNEL: &str = r#"OpCapability Kernel
OpCapability Addresses
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
OpName %main "SECRET"
OpDecorate %count SpecId 7
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%count = OpSpecConstant %uint 1
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
OpReturn
OpFunctionEnd"#;

const LIBRARY: &str = r#"OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
OpDecorate %twice LinkageAttributes "twice" Export
%uint = OpTypeInt 32 0
%signature = OpTypeFunction %uint %uint
%twice = OpFunction %uint None %signature
%x = OpFunctionParameter %uint
%start = OpLabel
%y = OpIAdd %uint %x %x
OpReturnValue %y
OpFunctionEnd"#;

/// A sandbox with the module as `a.spv`.
fn assembled(text: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let source = sandbox.write("a.spvasm", text).path("a.spvasm");
    let output = outside(
        Command::new("spirv-as").args(["--target-env", "spv1.3"]).arg(source).arg("-o").arg(sandbox.path("a.spv")),
    )?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(sandbox)
}

#[test]
fn what_cannot_be_optimized_is_written_unchanged() {
    for (text, cause) in [(KERNEL, "OpenCL kernels"), (LIBRARY, "no entry point")] {
        let Some(sandbox) = assembled(text) else { return };
        let input = sandbox.read("a.spv");
        sandbox
            .run("opt a.spv -o b.spv")
            .exits(0)
            .complains("warning: a.spv: passed through unchanged")
            .complains(cause);
        assert_eq!(sandbox.read("b.spv"), input);
        assert_eq!(shadermill::optimize_spirv(&input, &Default::default()).unwrap(), input);

        // The second time, it comes from the cache.
        for _ in 0..2 {
            sandbox.run("compile a.spv -t spirv,gfx1030 --emit bin --force").exits(0).complains("passed through");
            let [amd, spirv] = &sandbox.table("run/units")[..] else { panic!("there is a row for each target") };
            assert_eq!([&amd["status"], &amd["passed_through"]], ["unsupported", "false"]);
            assert_eq!([&spirv["status"], &spirv["passed_through"]], ["ok", "true"]);
            assert!(spirv["warning"].contains(cause));
            assert_eq!(Vec::from_iter(sandbox.files("run/code/spirv").into_values()), [&input[..]]);
        }
    }
}

#[test]
fn what_passes_through_is_still_specialized_and_stripped() {
    let Some(sandbox) = assembled(KERNEL) else { return };
    sandbox.run("opt a.spv -o b.spv --strip-debug --specialize 7=123456").exits(0);
    let text = outside(Command::new("spirv-dis").arg(sandbox.path("b.spv"))).unwrap().stdout;
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("OpConstant %uint 123456") && !text.contains("Spec") && !text.contains("SECRET"), "{text}");
}

#[test]
fn a_damaged_module_does_not_pass_through() {
    let Some(sandbox) = assembled(KERNEL) else { return };
    let whole = sandbox.read("a.spv");
    for cut in [4, 8, 12] {
        sandbox.write("cut.spv", &whole[..whole.len() - cut]).run("opt cut.spv -o b.spv").exits(1).complains("invalid");
        assert!(!sandbox.path("b.spv").exists());
    }
}
