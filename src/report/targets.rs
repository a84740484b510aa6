//! Which target of one side is compared with which of the other.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::input::Side;
use super::selection::Selection;
use crate::support::printable;

/// Without `-t`, each target that two runs share is compared with itself: a sum over targets would mean nothing.
pub fn choose<'a>(
    before: &'a Side,
    after: &'a Side,
    given: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<[Selection<'a>; 2]>> {
    let old = before.targets();
    let new = after.targets();
    let mut tried = new.clone();
    tried.extend(after.failures.iter().map(|failure| failure.key.target.as_str()));
    let pair = |one, other| [Selection { side: before, target: one }, Selection { side: after, target: other }];
    let are_runs = before.run().is_some() && after.run().is_some();
    let shared: Vec<&str> = old.intersection(&tried).copied().collect();

    match given {
        [] if are_runs && !shared.is_empty() => {
            for target in old.difference(&tried) {
                let count = before.keys.iter().filter(|key| key.target == *target).count();
                let target = printable(target);
                warnings
                    .push(format!("only {} has the target {target}, whose {count} rows are not compared", before.name));
            }
            for target in new.difference(&old) {
                warnings.push(format!("only {} has the target {}", after.name, printable(target)));
            }
            // On a new target too, a budget holds and a new shader may fail.
            let added = tried.difference(&old).copied();
            Ok(shared.into_iter().chain(added).map(|target| pair(target, target)).collect())
        }
        [] => {
            let one = only(before, &old)?;
            let other = only(after, if new.is_empty() { &tried } else { &new })?;
            if are_runs && !one.is_empty() && !other.is_empty() {
                warnings.push(printable(&format!("the runs have different targets, {one} and {other}")));
            }
            Ok(vec![pair(one, other)])
        }
        [both] => Ok(vec![pair(named(before, &old, both)?, named(after, &tried, both)?)]),
        [one, other] => Ok(vec![pair(named(before, &old, one)?, named(after, &tried, other)?)]),
        _ => bail!("-t takes one target for both sides, or one for each"),
    }
}

fn list(targets: &BTreeSet<&str>) -> String {
    printable(&Vec::from_iter(targets.iter().copied()).join(", "))
}

fn only<'a>(side: &Side, targets: &BTreeSet<&'a str>) -> Result<&'a str> {
    ensure!(targets.len() <= 1, "{} has the targets {}; choose with -t", side.name, list(targets));
    Ok(targets.first().copied().unwrap_or_default())
}

/// Another tool's output has one target, whatever it is called.
fn named<'a>(side: &Side, targets: &BTreeSet<&'a str>, name: &str) -> Result<&'a str> {
    match targets.get(name) {
        Some(target) => Ok(target),
        None if side.run().is_none() => Ok(""),
        None => bail!("-t: {} has nothing for {name}; its targets are {}", side.name, list(targets)),
    }
}
