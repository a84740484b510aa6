//! The time that each pass takes, for less than it costs to ask for the thread's CPU time.

use std::time::{Duration, Instant};

use crate::batch::units::thread_time;

/// A thread that loses its core loses it for longer than this, so a shorter lap is CPU time throughout.
const SHORT_LAP: Duration = Duration::from_micros(100);

pub struct Clock {
    lap_started: Instant,
    /// The last moment at which the CPU time was read, and what it was.
    reading: (Instant, Duration),
}

impl Clock {
    pub fn start() -> Self {
        let (cpu_time, now) = (thread_time(), Instant::now());
        Clock { lap_started: now, reading: (now, cpu_time) }
    }

    /// The time since the last lap: by the wall, and on the CPU.
    pub fn lap(&mut self) -> (Duration, Duration) {
        let now = Instant::now();
        let lap = now - std::mem::replace(&mut self.lap_started, now);
        if lap < SHORT_LAP {
            return (lap, lap);
        }
        let (then, cpu_time) = std::mem::replace(&mut self.reading, (now, thread_time()));
        let lost = (now - then).saturating_sub(self.reading.1.saturating_sub(cpu_time));
        (lap, lap.saturating_sub(lost))
    }
}
