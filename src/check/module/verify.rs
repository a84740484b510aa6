//! Calls each exported function of a module with seeded arguments, on the interpreter and natively, and compares.
//!
//! The interpreter goes first. A call that it cannot finish is not made natively, and both sides start afresh.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::script::describe;
use super::{Engine, Interpreter, ModuleProgram, Native, Stop};
use crate::check::verify::Settings;
use crate::ir::module::{Kind, Limits, Module, Sort, Trap};
use crate::ir::{Properties, float};
use crate::support::error::{Error, Result};

/// For each unit of effort: the calls of each function, and the instructions that one may take.
const CALLS: u64 = 8;
const FUEL: u64 = 500_000;

pub struct Comparison {
    /// The calls that were compared.
    pub calls: u64,
    pub mismatch: Option<String>,
    /// Why the latest call that was not compared was not.
    pub obstacle: Option<String>,
    pub instructions: u64,
    pub executed: u64,
}

/// For each module that is imported from, the text of one that stands in for it. Its functions give zeros.
pub fn stubs(module: &Module) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::<_, BTreeMap<_, _>>::new();
    let limits = |Limits { minimum, maximum, is_shared }| {
        let maximum = maximum.map_or(String::new(), |most| most.to_string());
        format!("{minimum} {maximum}{}", if is_shared { " shared" } else { "" })
    };
    let list =
        |word: &str, kinds: &[Kind]| String::from_iter(kinds.iter().map(|kind| format!("({word} {})", kind.name())));
    let zero = |kind: Kind| match kind {
        Kind::V128 => "(v128.const i64x2 0 0)".to_owned(),
        Kind::NullExnRef => "(ref.null noexn)".to_owned(),
        _ if kind.is_reference() => format!("(ref.null {})", kind.name().trim_end_matches("ref")),
        _ => format!("({}.const 0)", kind.name()),
    };
    for import in &module.imports {
        let name = import.name.bytes().fold(String::new(), |name, byte| name + &format!("\\{byte:02x}"));
        let (word, rest) = match import.sort {
            Sort::Function => {
                let signature = module.signature(import.index);
                let text = list("param", &signature.parameters) + &list("result", &signature.results);
                ("func", signature.results.iter().fold(text, |text, &kind| text + &zero(kind)))
            }
            Sort::Table => {
                let (kind, size) = module.tables[import.index as usize];
                ("table", format!("{} {}", limits(size), kind.name()))
            }
            Sort::Tag => ("tag", list("param", module.payload(import.index))),
            Sort::Memory => ("memory", module.memory.map(limits).unwrap_or_default()),
            Sort::Global => {
                let kind = module.globals[import.index as usize].kind;
                let is_mutable = module.globals[import.index as usize].is_mutable;
                (
                    "global",
                    if is_mutable { format!("(mut {})", kind.name()) } else { kind.name().to_owned() } + &zero(kind),
                )
            }
        };
        fields
            .entry(import.module.clone())
            .or_default()
            .insert(&import.name, format!("({word} (export \"{name}\") {rest})"));
    }
    fields
        .into_iter()
        .map(|(name, fields)| (name, format!("(module {})", String::from_iter(fields.into_values()))))
        .collect()
}

/// Small numbers, which make addresses and trip counts that work, the edges of each range, and any bits.
fn draw(random: &mut fastrand::Rng, kind: Kind) -> u128 {
    let ty = kind.ty();
    let bits = match (kind, random.u8(..8)) {
        _ if kind.is_reference() => 0,
        (Kind::V128, choice) => {
            let lane = [Kind::I32, Kind::I64, Kind::F32, Kind::F64][usize::from(choice % 4)];
            return (0..128).step_by(lane.ty().bits.into()).map(|shift| draw(random, lane) << shift).sum();
        }
        (_, 0) => random.u64(..),
        (Kind::F32 | Kind::F64, 1) => {
            let edges =
                [0.0, -0.0, 0.5, f64::INFINITY, f64::NAN, 2f64.powi(31), -(2f64.powi(63)), 2f64.powi(32), 1e-40];
            float::encode(edges[random.usize(..edges.len())], ty.bits)
        }
        (Kind::F32 | Kind::F64, _) => float::encode((random.f64() - 0.3) * 10f64.powi(random.i32(-1..4)), ty.bits),
        (_, 1) => (1u64 << random.u8(..ty.bits)).wrapping_sub(random.u64(..2)),
        (_, 2) => random.i64(-4..0) as u64,
        (_, 3..6) => random.u64(..20),
        _ => random.u64(..1 << 14) * 4,
    };
    (bits & ty.mask()).into()
}

/// How a call ended.
type Outcome = Result<Vec<u128>, Stop>;

fn are_same(kinds: &[Kind], expected: &Outcome, found: &Outcome) -> bool {
    let (Ok(expected), Ok(found)) = (expected, found) else { return expected == found };
    kinds.iter().zip(expected.iter().zip(found)).all(|(kind, (&expected, &found))| match kind {
        Kind::FuncRef | Kind::ExnRef => (expected == 0) == (found == 0),
        Kind::F32 | Kind::F64 if expected != found => {
            [expected, found].iter().all(|&bits| float::decode(bits as u64, kind.ty().bits).is_nan())
        }
        _ => expected == found,
    })
}

fn instantiate(
    engine: &mut dyn Engine,
    side: usize,
    own: &[Arc<ModuleProgram>; 2],
    stubs: &[(String, [Arc<ModuleProgram>; 2])],
) -> Result<Vec<usize>, Stop> {
    let mut registry = Vec::new();
    for (name, programs) in stubs {
        registry.push((name.clone(), engine.instantiate(&programs[side], &[])?));
    }
    let instance = engine.instantiate(&own[side], &registry)?;
    Ok([instance].into_iter().chain(registry.into_iter().map(|(_, stub)| stub)).collect())
}

/// Each program comes as IR and then as machine code.
pub fn compare(
    own: &[Arc<ModuleProgram>; 2],
    stubs: &[(String, [Arc<ModuleProgram>; 2])],
    native: &mut Native,
    settings: Settings,
) -> Result<Comparison> {
    let module = &own[0].module;
    let exports = module.exports.iter().enumerate().filter(|(_, export)| export.sort == Sort::Function);
    let mut pending =
        exports.flat_map(|export| (0..CALLS * settings.effort).map(move |round| (export, round))).peekable();
    let mut random = fastrand::Rng::with_seed(settings.seed);
    let mut executed = vec![Vec::new(); own[0].functions.len()];
    let mut result = Comparison { calls: 0, mismatch: None, obstacle: None, instructions: 0, executed: 0 };
    let lost = |stop: Stop| Error::internal(stop.to_string());
    while pending.peek().is_some() && result.mismatch.is_none() {
        let mut interpreter = Interpreter::new(FUEL * settings.effort);
        let interpreted = match instantiate(&mut interpreter, 0, own, stubs) {
            Ok(instances) => instances[0],
            Err(stop) => {
                result.obstacle = Some(format!("it cannot be instantiated: {stop}"));
                break;
            }
        };
        let instances = match instantiate(native, 1, own, stubs) {
            Ok(instances) => instances,
            Err(stop @ Stop::Lacks(_)) => return Err(Error::unsupported(stop.to_string())),
            Err(stop) => return Ok(Comparison { mismatch: Some(format!("instantiation gives `{stop}`")), ..result }),
        };
        for ((index, export), round) in pending.by_ref() {
            let signature = module.signature(export.index);
            let arguments: Vec<_> = signature.parameters.iter().map(|&kind| draw(&mut random, kind)).collect();
            let expected = interpreter.evaluate(interpreted, index, &arguments);
            if let Err(stop @ (Stop::Lacks(_) | Stop::Trap(Trap::Stack))) = &expected {
                result.obstacle = Some(format!("the interpreter cannot finish its calls: {stop}"));
                break;
            }
            let found = native.evaluate(instances[0], index, &arguments);
            let show = |kinds: &[Kind], bits: &[u128]| {
                describe(&Vec::from_iter(kinds.iter().copied().zip(bits.iter().copied())))
            };
            let tell = |outcome: &Outcome| {
                outcome.as_ref().map_or_else(|stop| format!("`{stop}`"), |bits| show(&signature.results, bits))
            };
            let mut difference = (!are_same(&signature.results, &expected, &found))
                .then(|| format!("gives {}, and not {}", tell(&found), tell(&expected)));
            // A large memory is compared only after the last call of each function.
            let memory = interpreter.memory(interpreted);
            if difference.is_none() && (memory.len() <= 1 << 20 || round + 1 == CALLS * settings.effort) {
                let native = native.memory(instances[0]).map_err(lost)?;
                let first = || native.iter().zip(&*memory).take_while(|(a, b)| a == b).count();
                difference = (native != memory).then(|| format!("leaves other memory, first at {:#x}", first()));
            }
            match difference {
                Some(_) if interpreter.has_made_nan && !matches!(found, Err(Stop::Crash(_))) => {
                    result.obstacle = Some("its results depend on the bits of a NaN".to_owned())
                }
                Some(difference) => {
                    let call = format!("{:?} {}", export.name, show(&signature.parameters, &arguments));
                    result.mismatch = Some(format!("call {}, {call}, {difference}", result.calls + 1));
                }
                None => {
                    result.calls += 1;
                    continue;
                }
            }
            break;
        }
        for (all, now) in executed.iter_mut().zip(&interpreter.executed[interpreted]) {
            all.resize(all.len().max(now.len()), false);
            all.iter_mut().zip(now).for_each(|(all, now)| *all |= now);
        }
        if result.mismatch.is_none() {
            instances.into_iter().try_for_each(|instance| native.release(instance)).map_err(lost)?;
        }
    }
    for (function, executed) in own[0].functions.iter().zip(&executed) {
        for value in
            function.values().filter(|&value| !function.op(value).is(Properties::FLOATING | Properties::CONTROL))
        {
            result.instructions += 1;
            result.executed += u64::from(executed.get(value.index()) == Some(&true));
        }
    }
    Ok(result)
}
