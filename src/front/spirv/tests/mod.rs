//! Modules written as text, run on the interpreter as they are read and after a trip through the SPIR-V target.

mod random_control;

use std::collections::HashMap;
use std::sync::Arc;

use spirv::GlslStd450Op as Glsl;

use crate::back::Target;
use crate::check::interpret::Interpreter;
use crate::check::launch::{Engine, Launch, Work};
use crate::ir::{Builder, Form, Function, Op, Shader, Space, validate};
use crate::pipeline::{Input, Options, ShaderCompiler};
use crate::support::error::{Result, Status};
use crate::support::spirv::grammar::Grammar;

/// A compute shader of one invocation for each word of `%data`. `%slot` points to its word, which `%x` holds.
const PROLOGUE: &str = "
    Capability 1
    %glsl = ExtInstImport 'GLSL.std.450
    MemoryModel 0 1
    EntryPoint 5 %main 'main %id
    ExecutionMode %main 17 1 1 1
    Decorate %id 11 28; Decorate %words 6 4; Decorate %Data 2; MemberDecorate %Data 0 35 0
    Decorate %data 34 0; Decorate %data 33 0
    DECORATIONS
    %void = TypeVoid; %bool = TypeBool; %uint = TypeInt 32 0; %float = TypeFloat 32; %uvec3 = TypeVector %uint 3
    %words = TypeRuntimeArray %uint; %Data = TypeStruct %words; %action = TypeFunction %void
    %to_id = TypePointer 1 %uvec3; %to_data = TypePointer 12 %Data; %to_word = TypePointer 12 %uint
    %local = TypePointer 7 %uint
    %0 = Constant %uint 0; %1 = Constant %uint 1; %2 = Constant %uint 2; %3 = Constant %uint 3; %4 = Constant %uint 4
    %id = Variable %to_id 1; %data = Variable %to_data 12
    GLOBALS
    %main = Function %void 0 %action; %entry = Label
    %ids = Load %uvec3 %id; %index = CompositeExtract %uint %ids 0
    %slot = AccessChain %to_word %data %0 %index; %x = Load %uint %slot
";

/// Instructions end at a newline or a semicolon. An operand is a `%name`, a number or a `'string`.
fn assemble(decorations: &str, globals: &str, body: &str) -> Vec<u32> {
    let text = PROLOGUE.replace("DECORATIONS", decorations).replace("GLOBALS", globals) + body;
    let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0300, 0, 0, 0];
    let mut ids = HashMap::new();
    for line in text.split(['\n', ';']).filter(|line| !line.trim().is_empty()) {
        let (result, line) = line.split_once('=').map_or((None, line), |(result, rest)| (Some(result.trim()), rest));
        let mut tokens: Vec<&str> = line.split_whitespace().collect();
        let name = tokens.remove(0);
        let op = rspirv::grammar::INSTRUCTION_TABLE.iter().find(|row| row.opname == name).expect(name).opcode as u32;
        if let Some(result) = result {
            tokens.insert(Grammar::get().row(op).unwrap().has_type.into(), result);
        }
        let start = words.len();
        words.push(op);
        for token in tokens {
            if let Some(string) = token.strip_prefix('\'') {
                let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
                words.extend(format!("{string}\0").as_bytes().chunks(4).map(word));
            } else {
                let next = ids.len() as u32 + 1;
                words.push(token.parse().unwrap_or_else(|_| *ids.entry(token).or_insert(next)));
            }
        }
        words[start] |= ((words.len() - start) as u32) << 16;
    }
    words[3] = ids.len() as u32 + 1;
    words
}

fn read(words: &[u32]) -> Result<(Shader, Function)> {
    let mut builder = Builder::default();
    let mut shader = Shader::default();
    let options = super::Options {
        matrices: &|_| unreachable!("no test has any"),
        form: Form::Scalar,
        specialization: &[],
        exact_float: false,
    };
    super::Reader::default().read(words, 0, &options, &mut builder, &mut shader)?;
    let function = builder.finish();
    validate(&shader, &function).unwrap();
    Ok((shader, function))
}

fn run(words: &[u32], inputs: &[u32]) -> Vec<u32> {
    let (shader, function) = read(words).unwrap();
    let mut launch = Launch::new(Work::Dispatch([inputs.len() as u32, 1, 1]), 10_000_000);
    let buffer = launch.add_buffer(inputs.iter().flat_map(|word| word.to_le_bytes()).collect(), true);
    launch.descriptor_mut(0, 0, 0).buffer = buffer;
    let outcome = Interpreter::new(&shader, &function, 32).run(&launch);
    assert!(outcome.fault.is_none(), "{:?}", outcome.fault);
    outcome.memory.global.bytes(buffer.address).as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

fn rewrite(words: &[u32], unoptimized: bool) -> Vec<u32> {
    let mut compiler = ShaderCompiler::new(Arc::new(Options { unoptimized, ..Options::default() }));
    compiler.compile(Input::Spirv(words, 0), Target::Spirv).result.unwrap().code
}

#[track_caller]
fn assert_computes(words: &[u32], inputs: &[u32], expected: &[u32]) {
    assert_eq!(run(words, inputs), expected, "as it is");
    assert_eq!(run(&rewrite(words, true), inputs), expected, "rewritten");
    let optimized = rewrite(words, false);
    assert_eq!(run(&optimized, inputs), expected, "optimized");
    assert_eq!(run(&rewrite(&optimized, false), inputs), expected, "optimized twice");
}

#[test]
fn arms_meet_before_their_merge_block() {
    // The second arm can also go straight to the merge block.
    let selection = "%low = ULessThan %bool %x %2; SelectionMerge %merge 0; BranchConditional %low %yes %no
        %yes = Label; Branch %both
        %no = Label; %skips = IEqual %bool %x %3; BranchConditional %skips %merge %both
        %both = Label; %a = Phi %uint %1 %yes %4 %no; %b = IAdd %uint %a %x; Branch %merge
        %merge = Label; %c = Phi %uint %0 %no %b %both; Store %slot %c; Return; FunctionEnd";
    assert_computes(&assemble("", "", selection), &[0, 1, 2, 3, 4], &[1, 2, 6, 0, 8]);
    let loop_header =
        "Branch %head; %head = Label; %n = Phi %uint %0 %entry %m %next; %s = Phi %uint %0 %entry %t %next
        %low = ULessThan %bool %n %x; LoopMerge %exit %next 0; BranchConditional %low %yes %no
        %yes = Label; Branch %both
        %no = Label; %skips = IEqual %bool %n %1; BranchConditional %skips %next %both
        %both = Label; %a = Phi %uint %4 %yes %1 %no; %b = IAdd %uint %s %a; Branch %next
        %next = Label; %t = Phi %uint %s %no %b %both; %m = IAdd %uint %n %1
        %done = IEqual %bool %m %3; BranchConditional %done %exit %head
        %exit = Label; Store %slot %t; Return; FunctionEnd";
    assert_computes(&assemble("", "", loop_header), &[0, 1, 2, 3], &[2, 5, 9, 12]);
    let cycle = "%low = ULessThan %bool %x %2; SelectionMerge %merge 0; BranchConditional %low %merge %no
        %no = Label; Branch %more; %more = Label; SelectionMerge %end 0; BranchConditional %low %yes %back
        %yes = Label; Branch %end; %back = Label; Branch %no; %end = Label; Branch %merge
        %merge = Label; Return; FunctionEnd";
    assert!(read(&assemble("", "", cycle)).is_err_and(|error| error.message.ends_with("not structured")));
}

#[test]
fn phis_swap_and_values_outlive_their_loop() {
    let body = "Branch %head; %head = Label
        %a = Phi %uint %1 %entry %b %next; %b = Phi %uint %2 %entry %a %next; %n = Phi %uint %0 %entry %m %next
        %twice = IAdd %uint %a %a; %target = AccessChain %to_word %data %0 %index
        %done = IEqual %bool %n %x; LoopMerge %exit %next 0; BranchConditional %done %exit %next
        %next = Label; %m = IAdd %uint %n %1; Branch %head
        %exit = Label; Store %target %twice; Return; FunctionEnd";
    assert_computes(&assemble("", "", body), &[0, 1, 2, 3], &[2, 4, 2, 4]);
}

#[test]
fn a_variable_with_one_constant_is_a_table() {
    let globals = "%Table = TypeArray %uint %3; %to_table = TypePointer 6 %Table; %to_element = TypePointer 6 %uint
        %first = Variable %to_table 6; %second = Variable %to_table 6; %table = ConstantComposite %Table %4 %0 %3";
    let body = "Store %first %table; Store %second %table
        %p = AccessChain %to_element %first %x; %q = AccessChain %to_element %second %x
        %a = Load %uint %p; %b = Load %uint %q; %sum = IAdd %uint %a %b; Store %slot %sum; Return; FunctionEnd";
    let words = assemble("", globals, body);
    assert_computes(&words, &[0, 1, 2], &[8, 0, 6]);
    let spaces: Vec<Space> = read(&words).unwrap().0.variables.iter().map(|variable| variable.space).collect();
    assert_eq!(spaces, [Space::Storage, Space::Constant]);
}

#[test]
fn a_row_major_matrix_is_read_across_its_rows() {
    let decorations = "Decorate %View 2; MemberDecorate %View 0 35 0; MemberDecorate %View 0 4
        MemberDecorate %View 0 7 16; Decorate %view 34 0; Decorate %view 33 0";
    let globals = "%vec2 = TypeVector %float 2; %mat3x2 = TypeMatrix %vec2 3; %View = TypeStruct %mat3x2
        %to_view = TypePointer 12 %View; %to_column = TypePointer 12 %vec2; %view = Variable %to_view 12";
    let body = "%is_last = IEqual %bool %x %2; SelectionMerge %end 0; BranchConditional %is_last %then %end
        %then = Label; %p = AccessChain %to_column %view %0 %x; %column = Load %vec2 %p
        %low = CompositeExtract %float %column 1; %bits = Bitcast %uint %low; Store %slot %bits; Branch %end
        %end = Label; Return; FunctionEnd";
    let inputs = [10, 11, 12, 13, 14, 15, 16, 2];
    let expected = [10, 11, 12, 13, 14, 15, 16, 16];
    assert_computes(&assemble(decorations, globals, body), &inputs, &expected);
}

#[test]
fn a_bit_field_may_be_empty_or_whole() {
    let globals = "%pattern = Constant %uint 2863311530";
    for (instruction, expected) in [
        ("BitFieldUExtract %uint %pattern", [0, 0xa, 0xaaaa_aaaa]),
        ("BitFieldSExtract %uint %pattern", [0, 0xffff_fffa, 0xaaaa_aaaa]),
        ("BitFieldInsert %uint %pattern %3", [0xaaaa_aaaa, 0xaaaa_aaa3, 3]),
    ] {
        let body = format!("%y = {instruction} %0 %x; Store %slot %y; Return; FunctionEnd");
        assert_computes(&assemble("", globals, &body), &[0, 4, 32], &expected);
    }
}

#[test]
fn functions_are_as_precise_as_vulkan_asks() {
    type Case = (Glsl, fn(f64) -> f64, f32, f32);
    let cases: [Case; 11] = [
        (Glsl::Asin, f64::asin, -1.0, 1.0),
        (Glsl::Acos, f64::acos, -1.0, 1.0),
        (Glsl::Atan, f64::atan, -8.0, 8.0),
        (Glsl::Tan, f64::tan, -1.5, 1.5),
        (Glsl::Sinh, f64::sinh, -8.0, 8.0),
        (Glsl::Cosh, f64::cosh, -8.0, 8.0),
        (Glsl::Tanh, f64::tanh, -128.0, 128.0),
        (Glsl::Asinh, f64::asinh, -8.0, 8.0),
        (Glsl::Acosh, f64::acosh, 1.0, 9.0),
        (Glsl::Atanh, f64::atanh, -0.875, 0.875),
        (Glsl::FSign, |x| if x == 0.0 { 0.0 } else { x.signum() }, -1.0, 1.0),
    ];
    for (function, exact, low, high) in cases {
        let body = format!(
            "%f = Bitcast %float %x; %g = ExtInst %float %glsl {} %f; %y = Bitcast %uint %g
            Store %slot %y; Return; FunctionEnd",
            function as u32
        );
        let inputs: Vec<u32> = (0..=256).map(|step| (low + (high - low) * step as f32 / 256.0).to_bits()).collect();
        for (&input, output) in inputs.iter().zip(run(&assemble("", "", &body), &inputs)) {
            let x = f64::from(f32::from_bits(input));
            let y = f64::from(f32::from_bits(output));
            // 4096 units in the last place, at the least.
            assert!((y - exact(x)).abs() <= exact(x).abs() / 4096.0, "{function:?}({x}) is {y}");
        }
    }
}

#[test]
fn straight_code_needs_no_variable() {
    let globals = "%own = TypePointer 6 %uint; %v = Variable %own 6";
    let body = "Store %v %x; %r = FunctionCall %void %f; %y = Load %uint %v; Store %slot %y; Return; FunctionEnd
        %f = Function %void 0 %action; %l = Label; %a = Load %uint %v; %b = IAdd %uint %a %a; Store %v %b
        Return; FunctionEnd";
    let words = assemble("", globals, body);
    assert_computes(&words, &[21], &[42]);
    let function = read(&words).unwrap().1;
    assert!(function.values().all(|value| function.op(value) != Op::Variable));
}

#[test]
fn errors_name_their_cause_and_place() {
    let doubling: String = (0..40)
        .map(|n| {
            let calls = format!("%a{n} = FunctionCall %void %f{0}; %b{n} = FunctionCall %void %f{0}", n + 1);
            format!("%f{n} = Function %void 0 %action; %l{n} = Label; {calls}; Return; FunctionEnd;")
        })
        .collect();
    let doubling = format!(
        "%r = FunctionCall %void %f0; Return; FunctionEnd; {doubling}
        %f40 = Function %void 0 %action; %last = Label; Return; FunctionEnd"
    );
    for (body, status, message) in [
        ("Line %file 7 0; %y = FAdd %float %x %ids", Status::Invalid, "a.comp:7: OpFAdd at word"),
        ("%y = IAdd %uint %x %z", Status::Invalid, "is not defined before its use"),
        ("%y = FunctionCall %void %main", Status::Invalid, "the call is recursive"),
        ("Branch %again; %again = Label; Branch %again", Status::Invalid, "not structured"),
        ("%y = GroupNonUniformPartitionEXT %uint %3", Status::Unsupported, "OpGroupNonUniformPartition"),
        (&doubling, Status::Limit, "over 2000000 instructions after inlining"),
    ] {
        let end = if body.ends_with("FunctionEnd") { "" } else { "; Return; FunctionEnd" };
        let error = read(&assemble("%file = String 'a.comp", "", &format!("{body}{end}"))).unwrap_err();
        assert!(error.status == status && error.message.contains(message), "{error:?}");
    }
}
