//! Finds launches that a shader can be judged on, and that together reach as much of it as they can.
//!
//! Random inputs tend to leave at the first bounds check, or to race. So this works as a fuzzer does: a launch that
//! reaches new instructions, or makes many more trips in a loop, is kept, and later ones are made by changing a few of
//! its parameters. Only the unoptimized IR runs here, so the launches don't depend on the passes that they test.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::compare::is_observable;
use super::inputs::{Candidate, Inputs, Kind};
use super::{Program, Settings};
use crate::check::interpret::Interpreter;
use crate::check::launch::{Engine, Fault, Outcome};
use crate::ir::{Op, Properties};

/// The first launches are new ones, and kept whatever they reach: ordinary ones, and then those with edge values.
const ORDINARY_LAUNCHES: usize = 2;
const EDGE_LAUNCHES: usize = 2;
/// For each unit of effort, the launches with floats far from 1.
const WIDE_LAUNCHES: u64 = 2;
/// The search ends after this many attempts in a row find nothing, and the second number more if all is missing.
const PATIENCE: [u64; 2] = [16, 400];
/// How many times the patience a shader with loops gets. Unrolled, a loop has code that only its later trips reach.
const LOOP_PATIENCE: u64 = 3;
/// The steps of a new launch. One that is made from another may take a few times those of its parent, up to the second.
const LAUNCH_STEPS: [u64; 2] = [60_000, 1_000_000];
/// The steps of all launches together, and how many more if all is missing.
const SEARCH_STEPS: [u64; 2] = [1_500_000, 16_000_000];

/// A wide launch that has a flaw is drawn again, up to this many times in all.
const WIDE_ATTEMPTS: usize = 3;

const NO_EFFECT: &str = "it stores and exports nothing";

/// Why two engines may rightly disagree on a launch.
pub fn flaw(outcome: &Outcome) -> Option<&'static str> {
    match &outcome.fault {
        _ if outcome.doubts.whole_run.is_some() => outcome.doubts.whole_run,
        _ if outcome.memory.events().raced => Some("invocations race"),
        Some(Fault::Budget) => Some("it runs too long"),
        Some(Fault::Error(_) | Fault::Unsupported(_)) => Some("the interpreter can't run it"),
        None => None,
    }
}

/// Gives `check` each launch that is worth it, with its outcome, until that fails. With `wants_wide`, the last ones
/// are of the kind `Wide`.
///
/// The inner error is the commonest reason why no launch could be judged.
pub fn search<E>(
    source: Program,
    wave_size: u8,
    settings: Settings,
    wants_wide: bool,
    mut check: impl FnMut(&mut Candidate, &Outcome) -> Result<(), E>,
) -> Result<Result<(), &'static str>, E> {
    let Program { shader, function } = source;
    let inputs = Inputs::new(shader, function);
    let mut rng = Rng::with_seed(settings.seed);
    let interpreter = Interpreter::new(shader, function, wave_size).stopping_at_doubts();
    let scout = Interpreter::new(shader, function, wave_size).stopping_at_doubts().scouting();
    // The instructions that no kept launch has reached, and those that not even a flawed one has.
    let mut missing: Vec<usize> =
        function.values().filter(|&value| !function.op(value).is(Properties::FLOATING)).map(|it| it.index()).collect();
    let mut unseen = missing.clone();
    // Each loop's end, and the most trips that a kept launch has made in it.
    let mut loops: Vec<(usize, u32)> =
        function.values().filter(|&value| function.op(value) == Op::EndLoop).map(|it| (it.index(), 0)).collect();
    let patience = if loops.is_empty() { PATIENCE } else { [LOOP_PATIENCE * PATIENCE[0], PATIENCE[1]] };
    let mut parents = Vec::<(Candidate, u64)>::new();
    let mut flaws = BTreeMap::<&str, u32>::new();
    // The parents that are ordinary launches with no flaw.
    let mut sound = Vec::new();
    let mut kept = [0; 2];
    let mut steps = 0;
    let mut idle = 0;
    let waves = u64::from(shader.workgroup_invocations().div_ceil(wave_size.into()).clamp(1, 32));
    let all = missing.len();
    let launch_steps = LAUNCH_STEPS[0].max(4 * waves * function.len() as u64);
    let budget = |parent: Option<&(Candidate, u64)>| {
        parent.map_or(0, |(_, steps)| LAUNCH_STEPS[1].min(4 * steps)).max(launch_steps)
    };
    loop {
        let limit =
            |[least, more]: [u64; 2]| settings.effort * (least + more * missing.len() as u64 / all.max(1) as u64);
        let has_enough = kept[0] >= ORDINARY_LAUNCHES && kept[1] >= EDGE_LAUNCHES;
        if has_enough && missing.is_empty() && loops.is_empty()
            || idle >= limit(patience)
            || steps >= limit(SEARCH_STEPS)
        {
            break;
        }
        let wants_edges = kept[0] > kept[1] && kept[1] < EDGE_LAUNCHES && idle % 4 != 3;
        // Later parents tend to reach further.
        let mut pick = || rng.usize(..parents.len().max(1));
        let parent = parents.get(pick().max(pick())).filter(|_| (has_enough || idle >= 2) && rng.u32(..5) != 0);
        let mut candidate = match parent {
            None => inputs.fresh(rng.u64(..), wants_edges),
            Some((parent, _)) if wants_edges => inputs.with_edges(parent, rng.u64(..)),
            Some((parent, _)) => inputs.mutate(parent, rng.u64(..)),
        };
        candidate.launch.budget = budget(parent);
        idle += 1;
        let has_edges = usize::from(candidate.kind == Kind::Edges);
        let is_needed = kept[has_edges] < [ORDINARY_LAUNCHES, EDGE_LAUNCHES][has_edges];
        let goes_further = |outcome: &Outcome| loops.iter().any(|&(end, most)| outcome.executed[end] / 3 > most);
        // Most launches reach nothing new, and a scout tells that in a part of the time.
        if !is_needed && kept[0] > 0 {
            let scouted = scout.run(&candidate.launch);
            let reaches = |instructions: &[usize]| instructions.iter().any(|&index| scouted.executed[index] != 0);
            let is_sound = flaw(&scouted).is_none() && !scouted.doubts.read_outside;
            if !(reaches(&unseen) || is_sound && (reaches(&missing) || goes_further(&scouted))) {
                steps += scouted.steps;
                continue;
            }
        }
        let outcome = interpreter.run(&candidate.launch);
        steps += outcome.steps;
        let flaw = (outcome.doubts.read_outside.then_some("a load is out of bounds").or(flaw(&outcome)))
            .or_else(|| (!is_observable(&candidate.launch, &outcome)).then_some(NO_EFFECT));
        let reaches = |instructions: &mut Vec<usize>| {
            let before = instructions.len();
            instructions.retain(|&index| outcome.executed[index] == 0);
            instructions.len() < before
        };
        let mut is_progress = reaches(&mut unseen);
        match flaw {
            Some(flaw) => *flaws.entry(flaw).or_default() += 1,
            None => {
                if reaches(&mut missing) || goes_further(&outcome) || is_needed {
                    kept[has_edges] += 1;
                    is_progress = true;
                    loops.iter_mut().for_each(|(end, most)| *most = outcome.executed[*end].max(*most));
                    check(&mut candidate, &outcome)?;
                }
            }
        }
        if is_progress {
            idle = 0;
            if candidate.kind == Kind::Ordinary && flaw.is_none() {
                sound.push(parents.len());
            }
            parents.push((candidate, outcome.steps));
        }
    }
    // `x = min(x, 1000.0)` changes nothing in an ordinary launch, so a wide one takes its place.
    let is_quiet = kept[0] == 0 && flaws.contains_key(NO_EFFECT);
    let wide_launches = if wants_wide && kept[0] > 0 || is_quiet { WIDE_LAUNCHES * settings.effort } else { 0 };
    let mut sound = sound.iter().rev().cycle().map(|&index| &parents[index]);
    for turn in 0..wide_launches {
        let attempt = |_| {
            let parent = sound.next();
            let mut candidate = inputs.widened(parent.map(|(parent, _)| parent), rng.u64(..), turn);
            candidate.launch.budget = budget(parent);
            let outcome = interpreter.run(&candidate.launch);
            (flaw(&outcome).is_none() && !outcome.doubts.read_outside).then_some((candidate, outcome))
        };
        let found = (0..WIDE_ATTEMPTS).find_map(attempt);
        let Some((mut candidate, outcome)) = found.filter(|(it, outcome)| is_observable(&it.launch, outcome)) else {
            continue;
        };
        if kept[0] == 0 {
            candidate.kind = Kind::Ordinary;
            kept[0] = 1;
        }
        check(&mut candidate, &outcome)?;
    }
    let commonest = flaws.into_iter().max_by_key(|&(_, count)| count).filter(|_| kept == [0; 2]);
    Ok(commonest.map_or(Ok(()), |(flaw, _)| Err(flaw)))
}
