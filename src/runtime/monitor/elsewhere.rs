//! Noticing that a program's work is not on its cluster, which would otherwise just look idle.

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::FrameData;
use sparktop_model::units::{nanoseconds, percent};

use crate::cpu_time;

/// A shorter stretch may be a program's start.
const STRETCH_NS: u64 = 1_000_000_000;
/// Other threads must use so much of a core, and so many times what the cluster does.
const LEAST_CORES: f64 = 0.25;
const LEAST_RATIO: f64 = 4.0;

#[derive(Clone, Copy)]
struct CpuTimes {
    elapsed_ns: u64,
    process_ns: u64,
    cluster_ns: u64,
}

pub(super) struct WorkElsewhere {
    start: CpuTimes,
    /// The beginning of the present stretch, and what the one before showed.
    mark: CpuTimes,
    note: Option<String>,
}

impl WorkElsewhere {
    pub(super) fn starting_now() -> Self {
        let start = CpuTimes {
            elapsed_ns: 0,
            process_ns: nanoseconds(cpu_time::of_process()),
            cluster_ns: 0,
        };
        Self { start, mark: start, note: None }
    }

    /// Of the latest stretch, or for the last frame of the whole run.
    pub(super) fn note(&mut self, frame: &FrameData) -> Option<String> {
        let (cluster_ns, process_ns) =
            (frame.total.get(Counter::OsCpu)?, nanoseconds(cpu_time::of_process()));
        let now = CpuTimes { elapsed_ns: frame.elapsed_ns, process_ns, cluster_ns };
        let since = if frame.last { self.start } else { self.mark };
        if now.elapsed_ns - since.elapsed_ns >= STRETCH_NS {
            (self.mark, self.note) = (now, describe(since, now));
        }
        self.note.clone()
    }
}

fn describe(since: CpuTimes, now: CpuTimes) -> Option<String> {
    let cores = |of: fn(CpuTimes) -> u64| {
        of(now).saturating_sub(of(since)) as f64 / (now.elapsed_ns - since.elapsed_ns) as f64
    };
    let inside = cores(|it| it.cluster_ns);
    let outside = cores(|it| it.process_ns) - inside;
    (outside >= LEAST_CORES.max(LEAST_RATIO * inside)).then(|| {
        format!(
            "The work runs outside this cluster: other threads use {} of a core, and its processors {}. They may be \
             another runtime's, as under async-compat, or those of block_on or blocking calls; `sparktop why` shows which.",
            percent(outside),
            percent(inside)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_much_work_that_is_mostly_outside_is_told() {
        let times =
            |elapsed_ns, process_ns, cluster_ns| CpuTimes { elapsed_ns, process_ns, cluster_ns };
        let note = |process_ns: u64, cluster_ns| {
            describe(times(0, 500, 0), times(100, 500 + process_ns, cluster_ns))
        };
        assert!(note(150, 10).unwrap().contains("use 140% of a core, and its processors 10%."));
        assert_eq!([note(20, 0), note(150, 50)], [None, None]);
    }
}
