//! Which process a sample is of. Lines name none, yet a program may be restarted, and every Go
//! process under a wrapper writes to the same stream.
//!
//! Each process counts time from its own start and writes once a period. So a sample goes to the
//! run whose start it implies, where lines have the time of day, and else to the run that is due.

use std::sync::Arc;

use sparktop_model::frame::{Frame, Runtime, Source};

use super::run::GoProcess;
use super::sample::SchedSample;

/// Past this many, the run that has been silent longest is taken to have ended.
const MOST_AT_ONCE: usize = 64;
/// How far the delays with which lines are stamped commonly differ.
const JITTER_MS: u64 = 50;

#[derive(Default)]
pub(super) struct GoProcesses {
    /// The one heard from last comes first. Each has the reading of `clock_ms` at its start.
    open: Vec<(GoProcess, i64)>,
    begun: u64,
    /// The least time that can have passed since the stream began.
    clock_ms: i64,
    /// The latest period that any run has shown.
    period_ms: Option<u64>,
}

impl GoProcesses {
    pub(super) fn frame(&mut self, sample: &SchedSample, torn: u64) -> Frame {
        let ms = sample.header.ms as i64;
        let misfits = self.open.iter().enumerate().filter_map(|(place, (run, start_ms))| {
            Some((self.misfit(run, *start_ms, sample)?, place))
        });
        let (mut run, start_ms) = match misfits.min() {
            Some((_, place)) => self.open.remove(place),
            None => (self.begin(sample), i64::MIN),
        };
        let start_ms = start_ms.max(self.clock_ms - ms);
        self.clock_ms = start_ms.saturating_add(ms).min(i64::MAX / 2);
        let frame = run.frame(sample, torn);
        self.period_ms = run.period_ms.or(self.period_ms);
        self.open.insert(0, (run, start_ms));
        self.open.truncate(MOST_AT_ONCE);
        frame
    }

    /// How badly the sample would continue the run, or `None` if it cannot.
    fn misfit(&self, run: &GoProcess, start_ms: i64, sample: &SchedSample) -> Option<(u64, u64)> {
        let SchedSample { header, envelope, .. } = sample;
        let gap_ms = run.gap_to(sample)?;
        let by_clock = start_ms + header.ms as i64 - self.clock_ms;
        let period_ms = run.period_ms.or(self.period_ms).unwrap_or(gap_ms);
        let starts = run.source.started_unix_ms.zip(envelope.unix_ms);
        let skew_ms = starts.map(|(start, now)| now.abs_diff(start.saturating_add(header.ms)));
        if skew_ms.is_none() && envelope.name.is_none() && by_clock < -2 * period_ms as i64 {
            return None;
        }
        let is_due = gap_ms.abs_diff(period_ms) <= period_ms / 2 || run.is_panic(sample);
        let lateness = if is_due { 0 } else { gap_ms.abs_diff(period_ms) };
        Some((skew_ms.unwrap_or(0) / JITTER_MS, lateness))
    }

    fn begin(&mut self, SchedSample { header, envelope, .. }: &SchedSample) -> GoProcess {
        self.begun += 1;
        let source = Source {
            simulated: false,
            id: format!("go-{}", self.begun),
            runtime: Runtime::Go,
            name: envelope.name.clone().unwrap_or_else(|| "go".to_owned()),
            pid: envelope.pid,
            host: None,
            started_unix_ms: envelope.unix_ms.and_then(|now| now.checked_sub(header.ms)),
        };
        GoProcess::new(Arc::new(source))
    }

    pub(super) fn has_left_behind(&self, source: &Source) -> bool {
        self.open.iter().find(|(run, _)| run.source.id == source.id).is_none_or(|(run, start)| {
            let silence_ms = self.clock_ms - start - run.reached_ms as i64;
            self.period_ms.is_some_and(|period_ms| silence_ms > 3 * period_ms as i64)
        })
    }
}
