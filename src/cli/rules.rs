//! `shadermill rules`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::options::read_rules;
use crate::rules::{LIBRARY, Rule, Verdict};

const NEEDS_Z3: &str = "cannot run z3, which `rules prove` needs on the PATH";

/// Test or prove algebraic rules
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Solve each rule's sizes, and try it at every size on values from the whole range and around its constants
    Check {
        /// Rule files [default: the built-in rules]
        files: Vec<PathBuf>,
    },
    /// Check each rule, and prove it at every size with the z3 program
    Prove {
        /// Rule files [default: the built-in rules]
        files: Vec<PathBuf>,
        /// Only where the rule's widest value has this many bits, or as near to it as the rule allows
        #[arg(long, value_name = "BITS")]
        width: Option<u8>,
        /// Seconds for each rule and size. A rule that takes longer is tested only
        #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
        timeout: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Proved,
    TestedOnly,
    Inexact,
    False,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (Command::Check { files } | Command::Prove { files, .. }) = &args.command;
    let set = read_rules(files, if files.is_empty() { LIBRARY } else { &[] })?;
    ensure!(!set.rules.is_empty(), "the files hold no rule");
    let judge = |rule: &Rule| match args.command {
        Command::Check { .. } => Ok(tested(rule, rule.check())),
        Command::Prove { width, timeout, .. } => prove(rule, width, timeout),
    };
    let results: Vec<(Standing, String)> = set.rules.par_iter().map(judge).collect::<Result<_>>()?;
    let report: String = set
        .rules
        .iter()
        .zip(&results)
        .map(|(rule, (_, text))| format!("{}: {}: {text}\n", rule.place, rule.name))
        .collect();
    let count = |standing| results.iter().filter(|(other, _)| *other == standing).count();
    let proved = count(Standing::Proved);
    let tested = count(Standing::TestedOnly);
    let inexact = count(Standing::Inexact);
    let refuted = count(Standing::False);
    let summary = format!("{proved} proved, {tested} tested only, {inexact} inexact, {refuted} false\n");
    std::io::Write::write_all(&mut std::io::stdout(), (report + &summary).as_bytes())?;
    Ok(if refuted == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What the result of a rule's check says of it.
fn tested(rule: &Rule, checked: Result<u64, String>) -> (Standing, String) {
    let permissions: Vec<String> = rule.permissions.iter_names().map(|(name, _)| name.to_lowercase()).collect();
    match checked {
        Err(values) => (Standing::False, format!("FALSE: {values}")),
        Ok(0) => (Standing::False, "FALSE: no value that was tried meets its conditions".to_owned()),
        Ok(cases) if permissions.is_empty() => (Standing::TestedOnly, format!("tested only, on {cases} cases")),
        Ok(cases) => (Standing::Inexact, format!("inexact under {}; tested on {cases} cases", permissions.join(", "))),
    }
}

fn prove(rule: &Rule, width: Option<u8>, timeout: u32) -> Result<(Standing, String)> {
    let mut checked = rule.check();
    if checked == Ok(0) {
        checked = rule.check_with_solver(timeout).context(NEEDS_Z3)?;
    }
    let (standing, tested) = tested(rule, checked);
    if standing == Standing::False {
        return Ok((standing, tested));
    }
    let widest = |sizes: &[u8]| {
        rule.free_sizes.iter().filter(|(_, allowed)| !allowed.is_power_of_two()).map(|&(node, _)| sizes[node]).max()
    };
    let distance = |sizes: &[u8]| width.zip(widest(sizes)).map_or(0, |(width, widest)| width.abs_diff(widest));
    let nearest = rule.instances().map(|instance| distance(&instance.sizes)).min();
    let mut open = Vec::new();
    for instance in rule.instances().filter(|instance| Some(distance(&instance.sizes)) == nearest) {
        match instance.prove(timeout).context(NEEDS_Z3)? {
            Verdict::Proved => {}
            Verdict::False(values) => return Ok((Standing::False, format!("FALSE: {values}"))),
            Verdict::Open => open.push(widest(&instance.sizes).unwrap_or(instance.sizes[rule.pattern])),
        }
    }
    open.sort_unstable();
    open.dedup();
    Ok(match (standing, &open[..]) {
        (_, []) if rule.is_approximate() => (standing, format!("{tested}; proved over the reals")),
        (Standing::Inexact, []) => (standing, format!("{tested}; proved given those")),
        (_, []) => (Standing::Proved, "proved".to_owned()),
        _ => (
            standing,
            format!("{tested}; no proof at {} bits", Vec::from_iter(open.iter().map(u8::to_string)).join(", ")),
        ),
    })
}
