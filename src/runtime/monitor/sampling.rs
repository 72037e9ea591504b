//! Timing a random sample of polls.
//!
//! Note "Sampling": each push draws a random number, and the task is timed if the number's low bits
//! are zero. So there is no stride for a ring of tasks to lock on to. The number of bits is the
//! same on all processors, which keeps one moment's samples unbiased. It follows the load: a quiet
//! cluster times every poll, and a busy one about 20,000 a second on its busiest processor.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use sparktop_model::catalogue::Counter;
use sparktop_model::frame::Site;
use sparktop_model::latency::{Latencies, Latency};
use sparktop_model::units::nanoseconds;

use crate::lock::Unpoisoned;
use crate::runtime::shared::Shared;
use crate::stats::site::SiteId;

/// The time between two timed polls that the pace aims at.
const SPACING: Duration = Duration::from_micros(50);
/// At least one poll in 2¹⁰ is timed.
const DRAW_BITS: u32 = 10;
const DRAW_MASK: u32 = (1 << DRAW_BITS) - 1;
/// How often the timer sets the pace anew.
const PACE_PERIOD: Duration = Duration::from_millis(100);
/// Samples that a worker gathers before it adds them to the profile. A timed poll gives two.
const BATCH: usize = 256;
/// Samples that it gathers while the profile is in use, before it waits for its turn.
const MOST_BUFFERED: usize = 64 * BATCH;

/// The bits of a draw that must be zero.
#[derive(Default)]
pub(super) struct SamplingMask(CachePadded<AtomicU32>);

impl SamplingMask {
    #[inline]
    fn picks(&self, draw: u32) -> bool {
        draw & self.0.load(Relaxed) == 0
    }

    /// The mask that suits a worker that makes `polls` in `elapsed`.
    fn suiting(polls: u64, elapsed: Duration) -> u32 {
        let stride = u128::from(polls) * SPACING.as_nanos() / elapsed.as_nanos().max(1);
        (stride.clamp(1, u128::from(DRAW_MASK)) as u32).next_power_of_two() - 1
    }
}

/// The timer's side of the pace. Workers slow it at once in a burst, and this lets it recover.
pub(super) struct PaceKeeper {
    since: Instant,
    runs: Vec<u64>,
}

impl PaceKeeper {
    pub(super) fn new(shared: &Shared) -> Self {
        Self { since: shared.started, runs: vec![0; shared.remotes.len()] }
    }

    pub(super) fn adjust(&mut self, shared: &Shared, now: Instant) {
        let elapsed = now.saturating_duration_since(self.since);
        if elapsed < PACE_PERIOD {
            return;
        }
        self.since = now;
        let new_runs = shared.remotes.iter().zip(&mut self.runs).map(|(remote, earlier)| {
            let runs = remote.counters.get(Counter::TasksRuns);
            runs - std::mem::replace(earlier, runs)
        });
        shared
            .monitor
            .pace
            .0
            .store(SamplingMask::suiting(new_runs.max().unwrap_or(0), elapsed), Relaxed);
    }
}

/// When a sampled task became ready, with its draw in the low bits. Zero for other tasks.
#[derive(Default)]
pub(crate) struct ReadyStamp(AtomicU64);

impl ReadyStamp {
    #[inline]
    pub(crate) fn stamp(&self, shared: &Shared, draw: u32) {
        if shared.monitor.pace.picks(draw) {
            self.set(shared, draw);
        }
    }

    #[cold]
    fn set(&self, shared: &Shared, draw: u32) {
        self.0.store(Self::clock(shared) | u64::from(draw & DRAW_MASK), Relaxed);
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Clears the stamp, and returns its age if the task is still picked. A burst is stamped before
    /// the pace has slowed, and would otherwise outweigh everything after it.
    pub(crate) fn take_wait_ns(&self, shared: &Shared) -> Option<u64> {
        let stamp = self.0.swap(0, Relaxed);
        let ready = stamp & !u64::from(DRAW_MASK);
        let picked = shared.monitor.pace.picks(stamp as u32);
        picked.then(|| Self::clock(shared).wrapping_sub(ready) >> DRAW_BITS)
    }

    /// It wraps after 208 days, which a difference does not notice.
    fn clock(shared: &Shared) -> u64 {
        nanoseconds(shared.started.elapsed()) << DRAW_BITS
    }
}

pub(crate) enum PollSample {
    Wait { wait_ns: u64 },
    Run { site: SiteId, run_ns: u64, wait_ns: u64 },
}

/// One worker's samples that are not yet in the profile.
#[derive(Default)]
pub(crate) struct SampleBuffer(Mutex<PendingSamples>);

#[derive(Default)]
struct PendingSamples {
    samples: Vec<PollSample>,
    /// The time and the worker's count of polls at the first of them.
    opened: Option<(Instant, u64)>,
}

impl SampleBuffer {
    /// `runs` is the worker's count of polls.
    pub(crate) fn record(&self, shared: &Shared, runs: u64, sample: PollSample) {
        let mut buffer = self.0.lock().unpoisoned();
        let (since, runs_before) = *buffer.opened.get_or_insert_with(|| (Instant::now(), runs));
        buffer.samples.push(sample);
        if !buffer.samples.len().is_multiple_of(BATCH) {
            return;
        }
        let monitor = &shared.monitor;
        monitor
            .pace
            .0
            .fetch_max(SamplingMask::suiting(runs - runs_before, since.elapsed()), Relaxed);
        let profile = match buffer.samples.len() {
            ..MOST_BUFFERED => monitor.profile.try_lock().ok(),
            _ => Some(monitor.profile.lock().unpoisoned()),
        };
        if let Some(mut profile) = profile {
            profile.absorb(&buffer.samples);
            buffer.samples.clear();
            buffer.opened = None;
        }
    }

    /// Moves the samples to the profile.
    pub(super) fn flush(&self, shared: &Shared) {
        let samples = std::mem::take(&mut *self.0.lock().unpoisoned()).samples;
        if !samples.is_empty() {
            shared.monitor.profile.lock().unpoisoned().absorb(&samples);
        }
    }
}

/// Everything sampled since the cluster began.
#[derive(Default)]
pub(super) struct PollProfile {
    ready_wait: Latency,
    run: Latency,
    sites: HashMap<SiteId, Site>,
}

impl PollProfile {
    fn absorb(&mut self, samples: &[PollSample]) {
        for sample in samples {
            match *sample {
                PollSample::Wait { wait_ns } => self.ready_wait.record(wait_ns),
                PollSample::Run { site, run_ns, wait_ns } => {
                    self.run.record(run_ns);
                    self.site(site).add_timed_run(run_ns, Some(wait_ns));
                }
            }
        }
    }

    /// A tick that stands for `step` found a worker in a poll of `site` that has lasted at least `so_far`.
    pub(super) fn saw_running(&mut self, site: SiteId, step: Duration, so_far: Duration) {
        self.site(site).add_tick(nanoseconds(step), nanoseconds(so_far));
    }

    fn site(&mut self, id: SiteId) -> &mut Site {
        self.sites.entry(id).or_insert_with(|| Site {
            site: id.name(),
            busy_ns: Some(0),
            timed_runs: Some(0),
            timed_run_ns: Some(0),
            timed_wait_ns: Some(0),
            ..Site::default()
        })
    }

    pub(super) fn latencies(&self) -> Latencies {
        Latencies {
            ready_wait: Some(self.ready_wait.clone()),
            run: Some(self.run.clone()),
            ..Latencies::default()
        }
    }

    pub(super) fn sites(&self) -> Vec<Site> {
        self.sites.values().cloned().collect()
    }
}
