//! A hint for a runtime whose polls have no names, and whose workers are busy without a CPU.

use std::time::{Duration, Instant};

/// The least time over which it is judged.
const WINDOW: Duration = Duration::from_secs(1);
/// Busy time for each part of CPU time. Ordinary neighbours stay below it.
const BUSY_PER_CPU: u32 = 10;
/// Workers must be busy for one part in so many of the time.
const TIME_PER_BUSY: u32 = 20;
/// The hint goes when no worker has been busy for so long.
const LULL: Duration = Duration::from_millis(200);

const NOW: &str = "Workers are busy but use almost no CPU, so tasks may be making blocking calls. \
    Wrap them in sparktop::label to learn which.";
const AT_TIMES: &str = "At times workers were busy but used almost no CPU, so tasks may have made \
    blocking calls. Wrap them in sparktop::label to learn which.";

/// The workers' busy time and the process's CPU time, up to one moment.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) at: Instant,
    pub(super) busy: Duration,
    pub(super) cpu: Duration,
}

/// It is no finding, since many short blocking calls and a long wait for a CPU look the same.
pub(super) struct BlockingHint {
    window_start: Usage,
    /// The first look that found the present busy time.
    last_busy: Usage,
    holds: bool,
    has_held: bool,
}

impl BlockingHint {
    pub(super) fn new(start: Usage) -> Self {
        Self { window_start: start, last_busy: start, holds: false, has_held: false }
    }

    pub(super) fn look(&mut self, now: Usage) {
        if now.busy > self.last_busy.busy {
            self.last_busy = now;
        }
        if now.at - self.window_start.at >= WINDOW {
            let start = std::mem::replace(&mut self.window_start, now);
            let (busy, cpu) = (now.busy - start.busy, now.cpu.saturating_sub(start.cpu));
            self.holds = busy >= (now.at - start.at) / TIME_PER_BUSY && cpu < busy / BUSY_PER_CPU;
            self.has_held |= self.holds;
        }
    }

    pub(super) fn note(&self, now: Instant, is_last: bool) -> Option<&'static str> {
        match is_last {
            true => self.has_held.then_some(AT_TIMES),
            false => (self.holds && now - self.last_busy.at < LULL).then_some(NOW),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The notes after 3 s of such use in each second, and after so many ms of rest.
    fn notes(busy_ms: u64, cpu_ms: u64, rest_ms: u64) -> [Option<&'static str>; 2] {
        let (start, us) = (Instant::now(), Duration::from_micros);
        let usage = |ms: u64| Usage {
            at: start + us(ms * 1000),
            busy: us(ms.min(3000) * busy_ms),
            cpu: us(ms.min(3000) * cpu_ms),
        };
        let mut hint = BlockingHint::new(usage(0));
        (0..=3000 + rest_ms).step_by(25).for_each(|ms| hint.look(usage(ms)));
        [false, true].map(|is_last| hint.note(usage(3000 + rest_ms).at, is_last))
    }

    #[test]
    fn only_much_busy_time_with_little_cpu_gets_the_hint_and_only_while_it_lasts() {
        assert_eq!(notes(700, 8, 0), [Some(NOW), Some(AT_TIMES)]);
        assert_eq!(notes(700, 8, 250), [None, Some(AT_TIMES)]);
        assert_eq!([notes(700, 140, 0), notes(20, 0, 0)], [[None; 2]; 2]);
    }
}
