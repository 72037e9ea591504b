//! Made-up runs, written as data and sampled at any interval.

mod scenarios;
mod tracking;

use std::sync::Arc;

use super::{MS, Tracker};
use crate::catalogue::{Counter, Gauge, Metric, Unit};
use crate::finding::Finding;
use crate::frame::{Doing, FrameData, OsState, ProcessorData, ProcessorFrame, Site, Source, State};

const INTERVALS_MS: [u64; 7] = [50, 100, 250, 330, 440, 750, 1000];

/// A source of two processors that goes through phases, each with its length in ms.
///
/// A phase is a list of `ROW/NAME=VALUE`. Without a row it is of the whole source, and `*` is each
/// row. A counter has its rate, in cores if it is a time. A gauge has its level, or after `+` its
/// growth in a second. [`Self::apply`] has the other names.
struct Run<'a> {
    runtime: &'a str,
    /// What holds in all phases.
    shape: &'a str,
    phases: &'a [(u64, &'a str)],
}

impl Run<'_> {
    fn frames(&self, interval_ms: u64) -> Vec<FrameData> {
        let end_ms: u64 = self.phases.iter().map(|(ms, _)| ms).sum();
        let times = (0..end_ms).step_by(interval_ms as usize).chain([end_ms]);
        let frame =
            |ms| FrameData { interval_ns: interval_ms * MS, last: ms == end_ms, ..self.frame(ms) };
        times.map(frame).collect()
    }

    fn findings(&self, interval_ms: u64) -> Vec<Finding> {
        annotated(self.frames(interval_ms)).pop().unwrap().findings
    }

    fn frame(&self, now_ms: u64) -> FrameData {
        let source = Source {
            runtime: self.runtime.to_owned().into(),
            started_unix_ms: Some(1_000_000),
            ..Source::default()
        };
        let mut frame = FrameData { elapsed_ns: now_ms * MS, ..FrameData::empty(Arc::new(source)) };
        let name = (self.runtime == "os").then(|| "thread".into());
        let row = |id| {
            ProcessorFrame::from(ProcessorData {
                id,
                name: name.clone(),
                ..ProcessorData::default()
            })
        };
        frame.processors = vec![row(0), row(1)];
        let mut start_ms = 0;
        for &(length_ms, phase) in self.phases {
            let spent_ms = now_ms.saturating_sub(start_ms).min(length_ms);
            let is_now = (start_ms + 1..=start_ms + length_ms).contains(&now_ms.max(1));
            for word in self.shape.split_whitespace().chain(phase.split_whitespace()) {
                let (key, value) = word.split_once('=').unwrap();
                let (rows, name) = key.split_once('/').unwrap_or(("", key));
                for row in match rows {
                    "" => vec![None],
                    "*" => vec![Some(0), Some(1)],
                    row => vec![row.parse().ok()],
                } {
                    Self::apply(&mut frame, row, (name, value), spent_ms, is_now);
                }
            }
            start_ms += length_ms;
        }
        frame.add_up();
        frame
    }

    fn apply(
        frame: &mut FrameData,
        row: Option<usize>,
        (name, value): (&str, &str),
        spent_ms: u64,
        is_now: bool,
    ) {
        let number = value.parse::<f64>().unwrap_or(0.0);
        let (count, ns) =
            ((number * spent_ms as f64 / 1e3) as u64, (number * (spent_ms * MS) as f64) as u64);
        let row = row.map(|row| &mut frame.processors[row].0);
        let process = frame.process.get_or_insert_default();
        if let Some(counter) = Counter::named(name) {
            let counters = row.map_or(&mut frame.outside, |row| &mut row.counters);
            return counters.add(counter, if counter.unit() == Unit::Count { count } else { ns });
        }
        match (name, row) {
            ("cpu", _) => *process.cpu_ns.get_or_insert(0) += ns,
            ("throttled", _) => *process.throttled_ns.get_or_insert(0) += ns,
            ("quota", _) => process.cpu_quota = Some(number),
            ("making", _) => frame.sparks.get_or_insert_default().making_ns += ns,
            ("wait_ms", _) => {
                let waits = frame.latency.ready_wait.get_or_insert_default();
                (0..spent_ms / 50).for_each(|_| waits.record(number as u64 * MS));
            }
            // The phase is one poll.
            ("poll", Some(row)) => {
                if spent_ms > 0 && frame.sites.iter().all(|it| *it.site != *value) {
                    let (samples, longest_run_ns) = (spent_ms / 10, spent_ms * MS);
                    let timed_runs = Some(u64::from(!is_now));
                    frame.sites.push(Site {
                        site: value.into(),
                        samples,
                        longest_run_ns,
                        timed_runs,
                        ..Site::default()
                    });
                }
                if is_now {
                    (row.doing, row.held_ns, row.site) =
                        (Some(Doing::Task), Some(spent_ms * MS), Some(value.into()));
                }
            }
            // One processor's worth of polls of so many ms each.
            ("polls_ms", _) if spent_ms > 0 => {
                let (polls, ns) = (spent_ms / number as u64, number as u64 * MS);
                let mut site = frame.sites.pop().unwrap_or_default();
                (site.site, site.longest_run_ns) = ("GET".into(), ns);
                site.samples += spent_ms / 10;
                *site.timed_runs.get_or_insert(0) += polls;
                *site.timed_run_ns.get_or_insert(0) += polls * ns;
                frame.sites.push(site);
            }
            ("polls_ms", _) => {}
            _ if !is_now => {}
            ("cpus", _) => process.allowed_cpus = Some(value.into()),
            ("held", Some(row)) => {
                row.doing = Doing::ALL.iter().copied().find(|it| it.word() == value);
                row.held_ns = Some(spent_ms * MS);
            }
            ("state", Some(row)) => {
                row.state = *State::ALL.iter().find(|it| it.word() == value).unwrap()
            }
            ("os", Some(row)) => {
                row.os_state = OsState::ALL.iter().copied().find(|it| it.word() == value)
            }
            _ => frame.gauges.set(
                Gauge::named(name).unwrap(),
                if value.starts_with('+') { count } else { number as u64 },
            ),
        }
    }
}

fn annotated(mut frames: Vec<FrameData>) -> Vec<FrameData> {
    let mut tracker = Tracker::default();
    frames.iter_mut().for_each(|frame| tracker.annotate(frame));
    frames
}

fn kinds(findings: &[Finding]) -> String {
    Vec::from_iter(findings.iter().map(|it| it.kind.word())).join(" ")
}
