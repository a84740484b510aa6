//! What a round costs the process.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};

use crate::run::stats::Rounds;
use crate::run::threads::threads;

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Runs `work` on new threads, as a new process would, and adds its times to `rounds`.
pub fn time<T: Send>(count: u16, rounds: Option<&mut Rounds>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = threads(count).build().context("cannot start the threads")?;
    let cpu_before = cpu_seconds();
    let started = Instant::now();
    let result = pool.install(work)?;
    if let Some(rounds) = rounds {
        rounds.wall_seconds.push(started.elapsed().as_secs_f64());
        rounds.cpu_seconds.push(cpu_seconds() - cpu_before);
    }
    Ok(result)
}

/// With that of the helper processes that have ended, as all do with their round.
fn cpu_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // The program's name comes first, in parentheses. Then `cutime` and `cstime` are the 14th and 15th fields.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let helper_ticks: f64 = fields.skip(13).take(2).filter_map(|field| field.parse::<f64>().ok()).sum();
    let own = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    own.as_secs_f64() + helper_ticks / TICKS_PER_SECOND
}

/// The largest resident size so far.
pub fn peak_memory_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}
