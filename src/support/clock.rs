//! The time that each pass takes, for less than it costs to ask for the thread's CPU time.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A thread that loses its core loses it for longer than this, so a shorter lap is CPU time throughout.
const SHORT_LAP: Duration = Duration::from_micros(100);

pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub struct Clock {
    lap_started: u64,
    /// The last moment at which the CPU time was read.
    read_at: u64,
    cpu_time_then: Duration,
}

pub struct Lap {
    pub wall_time: Duration,
    pub cpu_time: Duration,
}

impl Clock {
    pub fn start() -> Self {
        let cpu_time_then = thread_time();
        let now = nanoseconds();
        Clock { lap_started: now, read_at: now, cpu_time_then }
    }

    /// The time since the last lap.
    #[inline]
    pub fn lap(&mut self) -> Lap {
        let now = nanoseconds();
        let wall_time = Duration::from_nanos(now - std::mem::replace(&mut self.lap_started, now));
        if wall_time < SHORT_LAP {
            return Lap { wall_time, cpu_time: wall_time };
        }
        let earlier = std::mem::replace(&mut self.cpu_time_then, thread_time());
        let passed = Duration::from_nanos(now - std::mem::replace(&mut self.read_at, now));
        let lost = passed.saturating_sub(self.cpu_time_then.saturating_sub(earlier));
        Lap { wall_time, cpu_time: wall_time.saturating_sub(lost) }
    }
}

/// The wall clock as a plain number, which is cheaper to subtract than an `Instant`.
#[inline]
fn nanoseconds() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
