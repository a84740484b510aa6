//! What `bench` prints.

use std::io::{self, Write};

use indicatif::HumanCount;

use super::profile::{PassTotal, Profile};
use crate::cli::summary::plural;
use crate::run::stats::{Rounds, Throughput, quantile};
use crate::support::text_table::Table;

pub fn write(out: &mut dyn Write, throughput: &Throughput, profile: &Profile) -> io::Result<()> {
    let Throughput { warmup, repeats, input_instructions, instructions, floor, scaling } = throughput;
    writeln!(out, "{} instructions read, {} written", HumanCount(*input_instructions), HumanCount(*instructions))?;
    writeln!(out, "\nThe median of {}, after {warmup} to warm up:", plural(*repeats as usize, "round"))?;
    by_threads(throughput).write_text(out, "  ")?;
    writeln!(
        out,
        "\nThe floor, reading and decoding only: {:.4} s on {}, spread {}. Compiling takes {:.1}x that.",
        floor.median_wall_seconds(),
        plural(scaling[0].threads.into(), "thread"),
        spread(floor),
        scaling[0].rounds.median_wall_seconds() / floor.median_wall_seconds()
    )?;
    for target in &profile.targets {
        let passes = Vec::from_iter(profile.passes.iter().filter(|pass| pass.target == *target));
        if !passes.is_empty() {
            writeln!(out, "\nPasses for {}:", target.name())?;
            by_pass(&passes).write_text(out, "  ")?;
        }
    }
    let [median, p99, most] = [0.5, 0.99, 1.0].map(|fraction| quantile(&profile.cpu_us, fraction) / 1e3);
    writeln!(out, "\nCPU time of a unit: median {median:.3} ms, p99 {p99:.3} ms, slowest {most:.3} ms")?;
    if !profile.slowest.is_empty() {
        slowest(profile).write_text(out, "  ")?;
    }
    writeln!(out)
}

fn by_threads(Throughput { scaling, .. }: &Throughput) -> Table {
    let mut table = Table::new([
        ">threads",
        ">seconds",
        ">spread",
        ">CPU seconds",
        ">units/s",
        ">instructions/s",
        ">speedup",
        ">scaling",
        ">peak MB",
    ]);
    table.rows.extend(scaling.iter().map(|scale| {
        let speedup = scale.units_per_second / scaling[0].units_per_second;
        vec![
            scale.threads.to_string(),
            format!("{:.4}", scale.rounds.median_wall_seconds()),
            spread(&scale.rounds),
            format!("{:.4}", scale.rounds.median_cpu_seconds()),
            rate(scale.units_per_second),
            rate(scale.instructions_per_second),
            format!("{speedup:.2}x"),
            format!("{:.0}%", speedup * f64::from(scaling[0].threads) / f64::from(scale.threads) * 100.0),
            scale.peak_memory_bytes.map_or("-".to_owned(), |bytes| format!("{:.0}", bytes as f64 / 1e6)),
        ]
    }));
    table
}

fn spread(rounds: &Rounds) -> String {
    rounds.spread().map_or("unknown".to_owned(), |spread| format!("{:.0}%", spread * 100.0))
}

/// One large module compiles at well under a unit a second.
fn rate(per_second: f64) -> String {
    if per_second < 100.0 { format!("{per_second:.2}") } else { HumanCount(per_second.round() as u64).to_string() }
}

fn by_pass(passes: &[&PassTotal]) -> Table {
    let (all_time, all_work) = passes.iter().fold((0, 0), |sum, pass| (sum.0 + pass.nanoseconds, sum.1 + pass.work));
    let row = |(name, nanoseconds, work): (&str, u64, u64)| {
        vec![
            name.to_owned(),
            format!("{:.2}", nanoseconds as f64 / 1e6),
            format!("{:.1}%", nanoseconds as f64 * 100.0 / all_time.max(1) as f64),
            HumanCount(work).to_string(),
            if work == 0 { "-".to_owned() } else { format!("{:.1}", nanoseconds as f64 / work as f64) },
        ]
    };
    let mut table = Table::new(["<pass", ">ms", ">share", ">work", ">ns/step"]);
    let each = passes.iter().map(|pass| (pass.name, pass.nanoseconds, pass.work));
    table.rows.extend(each.chain([("all", all_time, all_work)]).map(row));
    table
}

fn slowest(profile: &Profile) -> Table {
    let mut table = Table::new([">ms", ">work", ">instructions", "<slowest pass", "<unit"]);
    table.rows.extend(profile.slowest.iter().map(|unit| {
        vec![
            format!("{:.3}", unit.cpu_us / 1e3),
            HumanCount(unit.work).to_string(),
            HumanCount(unit.instructions.into()).to_string(),
            unit.slowest_pass.to_owned(),
            unit.name.clone(),
        ]
    }));
    table
}
