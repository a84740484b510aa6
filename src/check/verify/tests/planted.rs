//! Shows that verification can fail: plants bugs in the machine code, one at a time, and expects each to be caught.

use super::SETTINGS;
use crate::back::amd::Executable;
use crate::back::amd::isa;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Instruction, Operand, Reg};
use crate::back::{Output, Target};
use crate::check::verify::{Build, Differing, Program, Verdict, verify};
use crate::ir::{Function, Shader, text};
use crate::pipeline::{self, Input, Options, ShaderCompiler};

const COMPUTE: &str = "\
shadermill-ir 1
shader stage=compute form=scalar workgroup=128,1,1 flush=32
variable space=storage binding=0 count=1
variable space=storage binding=1 count=1
variable space=shared size=512
%0:32 = builtin name=local_id
%1:32 = descriptor 0:32
%2:32 = descriptor 0:32 variable=1
%3:32 = ishl %0 4:32
%4:32x2 = load %1 %3 space=storage align_log2=4 read_only=true
%5:32 = extract %4
%6:32 = extract %4 n=1
%7:32 = fsub %5 %6
%8:32 = fneg %5
%9:32 = ffma %8 %6 %7
%10:32 = iand %0 3:32
loop hint=never
  %11:32 = phi 0:32 %14
  %12:32 = phi %9 %15
  %13:1 = uge %11 %10
  if %13
    break 0
  end_if
  %14:32 = iadd %11 1:32
  %15:32 = fmul %12 0x3fa00000:32
end_loop
%16:32 = phi %12
%17:1 = flt %5 %6
if %17 hint=never
  store %2 %3 %16 offset=4 space=storage align_log2=2
end_if
%18:32 = ishl %0 2:32
store @2 %18 %16 space=shared align_log2=2
barrier execution=workgroup memory=workgroup shared=true
%19:32 = ixor %18 256:32
%20:32 = load @2 %19 space=shared align_log2=2
%21:32 = fadd %20 %7
store %2 %3 %21 offset=8 space=storage align_log2=2
";

const FRAGMENT: &str = "\
shadermill-ir 1
shader stage=fragment form=scalar workgroup=1,1,1 flush=32
variable space=combined_sampler count=1
%0:32 = builtin name=perspective_center
%1:32 = builtin name=perspective_center component=1
%2:32 = interpolate %0 %1
%3:32 = interpolate %0 %1 component=1
%4:32x2 = vec %2 %3
%5:32 = descriptor 0:32
%6:32 = descriptor 0:32 sampler=true
%7:32x4 = image %5 %6 %4 read_only=true operands=7
%8:32 = extract %7
%9:1 = flt %8 0x3e000000:32
demote %9
output %8
";

/// Changes an instruction if it is of the kind that the bug needs. It is given the one before too.
type Bug = fn(Instruction, Instruction) -> Option<Instruction>;

fn nothing() -> Instruction {
    Instruction::new(s_nop, &[], &[])
}

fn changed(mut instruction: Instruction, change: impl FnOnce(&mut Instruction)) -> Instruction {
    change(&mut instruction);
    instruction
}

fn writes_exec(instruction: &Instruction) -> bool {
    instruction.results[0] == Some(Reg::EXEC)
}

const BUGS: &[(&str, &str, Bug)] = &[
    ("swapped operands", COMPUTE, |it, _| (it.opcode == v_sub_f32).then(|| changed(it, |it| it.sources.swap(0, 1)))),
    ("a dropped wait", COMPUTE, |it, _| (it.opcode == s_waitcnt).then(nothing)),
    ("a lost negation", COMPUTE, |it, _| {
        let keep_length = |it: &mut Instruction| (it.modifiers.neg, it.flags) = (0, it.flags | isa::Flags::LONG);
        (it.modifiers.neg != 0).then(|| changed(it, keep_length))
    }),
    ("exec is not restored", COMPUTE, |it, _| (it.opcode == s_mov_b64 && writes_exec(&it)).then(nothing)),
    ("a live register is clobbered", COMPUTE, |it, _| {
        (it.opcode == v_xor_b32 || it.opcode == v_and_b32).then(|| changed(it, |it| it.results[0] = Some(Reg::vgpr(1))))
    }),
    ("a constant is off by one bit", COMPUTE, |it, _| {
        let is_factor = it.opcode == v_mul_f32 && matches!(it.sources[0], Operand::Literal(_) | Operand::Constant(_));
        is_factor.then(|| changed(it, |it| it.sources[0] = Operand::Literal(0x3fa0_0001)))
    }),
    ("a compare includes equality", COMPUTE, |it, _| {
        let pairs = [(v_cmp_lt_f32, v_cmp_le_f32), (v_cmpx_lt_f32, v_cmpx_le_f32)];
        pairs.into_iter().find(|&(strict, _)| strict == it.opcode).map(|(_, opcode)| Instruction { opcode, ..it })
    }),
    ("a branch is inverted", COMPUTE, |it, _| {
        (it.opcode == s_cbranch_execz).then_some(Instruction { opcode: s_cbranch_execnz, ..it })
    }),
    ("a store has the wrong offset", COMPUTE, |it, _| (it.opcode == buffer_store_dword).then(|| it.with_immediate(12))),
    ("a dropped barrier", COMPUTE, |it, _| (it.opcode == s_barrier).then(nothing)),
    ("a barrier doesn't wait for a store", COMPUTE, |it, before| {
        (it.opcode == s_waitcnt && before.opcode.format() == Format::Ds).then(nothing)
    }),
    ("helper lanes are off", FRAGMENT, |it, _| (it.opcode == s_wqm_b64).then(nothing)),
    ("a discard is lost", FRAGMENT, |it, _| {
        (it.opcode == v_cmpx_ngt_f32).then_some(Instruction { opcode: v_cmpx_neq_f32, ..it })
    }),
];

/// The output with the bug in the first instruction that can take it.
fn plant(output: &Output, bug: Bug) -> Option<Output> {
    let mut executable = Executable::of(output)?.clone();
    let code = &mut executable.code;
    let instructions = code.decode().unwrap();
    let (position, wrong) = instructions.windows(2).find_map(|pair| Some((pair[1].0, bug(pair[1].1, pair[0].1)?)))?;
    let length = isa::decode(&code.words[position..], code.machine).unwrap().1;
    let mut words = Vec::new();
    isa::encode(&wrong, code.machine, &mut words).unwrap();
    code.words[position..position + length].copy_from_slice(&words);
    Some(Output { executable: Some(std::sync::Arc::new(executable)), ..output.clone() })
}

/// The verdict on a program whose passes and output `corrupt` may change.
fn verdict(source: &str, corrupt: impl FnOnce(&mut [(Shader, Function)], &mut Output)) -> Verdict {
    let (shader, function) = text::parse(source).unwrap();
    let mut compiler = ShaderCompiler::new(Options { snapshots: true, exact_float: true, ..Options::default() }.into());
    let compiled = compiler.compile(Input::Ir(&shader, &function), Target::GFX1030);
    let ir = |snapshot: pipeline::Snapshot| match snapshot.program {
        pipeline::Program::Ir(shader, function) => Some((snapshot.pass, (*shader, *function))),
        pipeline::Program::Machine(_) => None,
    };
    let (names, mut programs): (Vec<_>, Vec<_>) = compiled.snapshots.into_iter().filter_map(ir).unzip();
    let mut output = compiled.result.unwrap();
    corrupt(&mut programs, &mut output);
    let passes =
        names.into_iter().zip(programs.iter().map(|(shader, function)| Program { shader, function })).collect();
    let build = Build { is_exact: true, passes, output: &output, witness: None };
    verify(Program { shader: &shader, function: &function }, &[build], SETTINGS).verdict
}

#[test]
fn every_planted_bug_is_caught() {
    for source in [COMPUTE, FRAGMENT] {
        assert!(matches!(verdict(source, |_, _| ()), Verdict::Passed(_)));
    }
    let is_missed = |&&(name, source, bug): &&(&str, &str, Bug)| {
        let corrupt = |_: &mut _, output: &mut Output| {
            *output = plant(output, bug).unwrap_or_else(|| panic!("no place for `{name}`"))
        };
        !matches!(verdict(source, corrupt), Verdict::Failed(_))
    };
    let missed: Vec<_> = BUGS.iter().filter(is_missed).map(|bug| bug.0).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn the_first_pass_that_differs_is_named() {
    let wrong = text::parse(&COMPUTE.replace("fsub", "fadd")).unwrap();
    let Verdict::Failed(mismatch) = verdict(COMPUTE, |programs, _| programs[1..].fill(wrong)) else {
        panic!("it passes")
    };
    assert_eq!(mismatch.differing, Differing::Pass("optimize"));
}

#[test]
fn what_cannot_be_judged_is_skipped() {
    for (from, to, reason) in [
        ("barrier execution=workgroup memory=workgroup shared=true\n", "", "invocations race"),
        ("flt %5 %6", "flt %5 undef:32", "a branch depends on an undefined value"),
        ("ixor %18 256:32", "ixor %18 512:32", "a load is out of bounds"),
        ("descriptor 0:32\n", "descriptor %0\n", "lanes pick different descriptors without NonUniform"),
        ("iadd %11 1:32", "imul %11 1:32", "it runs too long"),
    ] {
        let Verdict::Skipped(found) = verdict(&COMPUTE.replace(from, to), |_, _| ()) else { panic!("{reason}") };
        assert_eq!(found, reason);
    }
}
