//! Tests of the compiler by the verifier, and of the verifier by planted bugs.

mod operations;
mod planted;
mod program;
mod rays;
mod resources;

use std::path::Path;

use super::{Report, Settings, Verdict};
use crate::back::Target;
use crate::check::verifier::Verifier;
use crate::corpus::module::Module;
use crate::corpus::units::units;
use crate::ir::{Function, Shader, text};
use crate::pipeline::{Input, Options, ShaderCompiler};
use crate::support::error::Status;

const SETTINGS: Settings = Settings { seed: 0, effort: 1 };

fn amd_targets() -> impl Iterator<Item = Target> {
    Target::all().filter(|target| matches!(target, Target::Amd(_)))
}

fn wave_sizes(target: Target) -> std::slice::Iter<'static, u8> {
    if matches!(target, Target::Amd(generation) if generation.limits().wave32) { [64, 32].iter() } else { [64].iter() }
}

/// Fails with what is wrong, and gives the reason for a skip.
fn check(program: (Shader, Function), options: &Options, target: Target) -> Result<Option<String>, String> {
    let module = Module::Ir(Vec::new(), Box::new(program));
    let (Report { verdict, .. }, _) = Verifier::new(options, SETTINGS, &Default::default())
        .verify(&units(&module)[0], target)
        .map_err(|error| error.message)?;
    match verdict {
        Verdict::Passed(_) => Ok(None),
        Verdict::Skipped(reason) => Ok(Some(reason)),
        Verdict::Failed(mismatch) => Err(mismatch.to_string()),
    }
}

/// `RANDOM_PROGRAMS=1000..2000` picks other seeds. With `SAVE_PROGRAMS=FOLDER` all are saved there for
/// `shadermill verify`, and only the first is checked here.
#[test]
fn random_programs_keep_their_meaning() {
    let seeds = std::env::var("RANDOM_PROGRAMS").map_or(0..56, |range| {
        let (first, end) = range.split_once("..").expect("RANDOM_PROGRAMS is FIRST..END");
        first.parse().unwrap()..end.parse::<u64>().unwrap()
    });
    let (targets, mut failures, mut skipped): (Vec<_>, _, _) = (amd_targets().collect(), Vec::new(), Vec::new());
    for seed in seeds.clone() {
        let program = program::generate(seed);
        let target = targets[(seed / 2) as usize % targets.len()];
        let wave_size = *wave_sizes(target).nth_back(seed as usize % 2).unwrap_or(&64);
        let options = Options { wave_size: Some(wave_size), unoptimized: seed % 11 == 0, ..Options::default() };
        let source = text::print(&program.0, &program.1);
        if let Some(folder) = std::env::var_os("SAVE_PROGRAMS") {
            std::fs::write(Path::new(&folder).join(format!("{seed}.ir")), &source).unwrap();
            if seed != seeds.start {
                continue;
            }
        }
        match check(program, &options, target) {
            Ok(reason) => skipped.extend(reason.map(|reason| (seed, reason))),
            Err(fault) => {
                let path = std::env::temp_dir().join(format!("shadermill-random-{seed}.ir"));
                std::fs::write(&path, source).unwrap();
                let level = u8::from(!options.unoptimized);
                failures.push(format!("{} -t {} --wave {wave_size} -O{level}: {fault}", path.display(), target.name()));
            }
        }
    }
    assert!(failures.is_empty(), "`shadermill verify` fails on:\n{}", failures.join("\n"));
    assert!(skipped.len() <= seeds.count() / 20, "too many can't be judged: {skipped:?}");
}

#[test]
fn random_programs_spill_both_kinds_of_register() {
    let mut compiler = ShaderCompiler::new(Options::default().into());
    let spills: Vec<_> = (0..60)
        .map(program::generate)
        .map(|(shader, function)| compiler.compile(Input::Ir(&shader, &function), Target::GFX1030).result.unwrap())
        .map(|output| [output.statistics.spilled_sgprs, output.statistics.spilled_vgprs])
        .collect();
    assert!((0..2).all(|kind| spills.iter().any(|counts| counts[kind] > Some(0))), "{spills:?}");
}

/// Encoding refuses whatever is illegal, and takes far less time than running does.
#[test]
fn random_programs_compile_for_every_generation() {
    let mut compiler = ShaderCompiler::new(Options::default().into());
    for (seed, target) in (100..130).flat_map(|seed| amd_targets().map(move |target| (seed, target))) {
        let (shader, function) = program::generate(seed);
        let error = compiler.compile(Input::Ir(&shader, &function), target).result.err();
        assert!(
            error.as_ref().is_none_or(|error| error.status == Status::Unsupported),
            "{seed} on {}: {error:?}",
            target.name()
        );
    }
}

/// Each file is a program that once came out wrong, and says how.
#[test]
fn past_mismatches_stay_fixed() {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/verify").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let program = text::parse(&std::fs::read_to_string(&path).unwrap()).unwrap();
        for (target, wave_size) in amd_targets().flat_map(|target| wave_sizes(target).map(move |&size| (target, size)))
        {
            let options = Options { wave_size: Some(wave_size), ..Options::default() };
            assert_eq!(check(program.clone(), &options, target), Ok(None), "{} on {}", path.display(), target.name());
        }
    }
}

/// The position lives longest, so it is spilled first, and its derivative needs it in the helper lanes too.
#[test]
fn a_spilled_argument_is_kept_for_helper_lanes() {
    let mut source = "shadermill-ir 1\nshader stage=fragment form=scalar workgroup=1,1,1 flush=32\n".to_owned();
    source += "%0:32 = builtin name=frag_coord\n%1:32 = builtin name=subgroup_lane\n";
    source.extend((2..300).map(|at| format!("%{at}:32 = umul_high %{} 0xfffffff1:32\n", at - 1)));
    source.extend((300..598).map(|at| format!("%{at}:32 = imul_high %{} %{}\n", at - 1, 599 - at)));
    source += "%598:32 = u2f %597\n%599:32 = fadd %598 %0\n%600:32 = ddx_fine %599\noutput %600\n";
    for target in amd_targets() {
        assert_eq!(check(text::parse(&source).unwrap(), &Options::default(), target), Ok(None), "{}", target.name());
    }
}
