//! A hint for a runtime whose polls have no names, and whose workers are busy without a CPU.

use std::time::Duration;

use crate::cpu_time;
use crate::stats::catalogue::Counter;
use crate::stats::frame::FrameData;

/// Less busy time than this is no reason for a hint.
const LEAST_BUSY: Duration = Duration::from_secs(1);
/// Busy time for each part of CPU time. Ordinary neighbours stay below it.
const BUSY_PER_CPU: u32 = 10;

const HINT: &str = "Workers are busy but use almost no CPU, so tasks may be making blocking calls. \
    Wrap them in sparktop::label to learn which.";

/// It is no finding, since many short blocking calls and a long wait for a CPU look the same.
pub(super) struct BlockingHint {
    cpu_at_start: Duration,
}

impl BlockingHint {
    pub(super) fn starting_now() -> Self {
        Self { cpu_at_start: cpu_time::of_process() }
    }

    pub(super) fn for_frame(&self, frame: &FrameData) -> Option<&'static str> {
        let busy = Duration::from_nanos(frame.total.get(Counter::TimeBusy)?);
        let cpu = cpu_time::of_process().saturating_sub(self.cpu_at_start);
        (frame.sites.is_empty() && seems_to_block(busy, cpu)).then_some(HINT)
    }
}

fn seems_to_block(busy: Duration, cpu: Duration) -> bool {
    busy >= LEAST_BUSY && cpu < busy / BUSY_PER_CPU
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_much_busy_time_with_little_cpu_gets_the_hint() {
        let ms = Duration::from_millis;
        let cases = [(7000, 80), (7000, 1400), (900, 0)];
        assert_eq!(
            cases.map(|(busy, cpu)| seems_to_block(ms(busy), ms(cpu))),
            [true, false, false]
        );
    }
}
