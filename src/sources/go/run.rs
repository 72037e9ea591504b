//! The frames of one Go process.

use std::sync::Arc;

use super::capture::Sample;
use crate::stats::catalogue::{Counter, Gauge};
use crate::stats::frame::{Frame, FrameData, ProcessorData, ProcessorFrame, Source, State};
use crate::stats::units;
use crate::stats::values::Gauges;

pub(super) struct Run {
    pub(super) source: Arc<Source>,
    pub(super) reached_ms: u64,
    /// The shortest time between two samples, since the runtime is never early.
    pub(super) period_ms: Option<u64>,
    frames: u64,
    was_detailed: bool,
    /// Of every P that there has been. One that goes and comes back counts on from where it was.
    slices: Vec<Slices>,
    /// Those of Ps that have gone.
    retired_slices: u64,
    /// The most goroutines seen waiting, and when.
    peak: (u64, u64),
}

#[derive(Clone, Default)]
struct Slices {
    /// The runtime's count, which wraps.
    ticks: u32,
    count: u64,
}

impl Run {
    pub(super) fn new(source: Arc<Source>) -> Self {
        Self {
            source,
            reached_ms: 0,
            period_ms: None,
            frames: 0,
            was_detailed: false,
            slices: Vec::new(),
            retired_slices: 0,
            peak: (0, 0),
        }
    }

    /// The time from the latest sample to this one, if both can be of one process.
    pub(super) fn gap_to(&self, sample: &Sample) -> Option<u64> {
        let Sample { header, envelope, .. } = sample;
        let mut ticks = header.ticks.iter().zip(&self.slices);
        let can_follow = (header.ms > 0 || self.is_panic(sample))
            && envelope.pid == self.source.pid
            && envelope.name.as_ref().is_none_or(|name| *name == self.source.name)
            && ticks.all(|(now, was)| now.wrapping_sub(was.ticks) <= u32::MAX / 2);
        header.ms.checked_sub(self.reached_ms).filter(|_| can_follow)
    }

    /// A dying process prints the details, whenever that is.
    pub(super) fn is_panic(&self, sample: &Sample) -> bool {
        sample.header.is_detailed && !self.was_detailed
    }

    pub(super) fn frame(&mut self, sample: &Sample, torn: u64) -> Frame {
        let header = &sample.header;
        let gap_ms = header.ms - self.reached_ms;
        if self.frames > 0 && gap_ms > 0 && !self.is_panic(sample) {
            self.period_ms = Some(self.period_ms.map_or(gap_ms, |it| it.min(gap_ms)));
        }
        let mut frame = FrameData {
            seq: self.frames,
            elapsed_ns: header.ms * 1_000_000,
            interval_ns: self.period_ms.unwrap_or(0) * 1_000_000,
            gauges: gauges(sample),
            processors: processors(sample),
            ..FrameData::empty(Arc::clone(&self.source))
        };
        self.count_slices(&header.ticks, &mut frame);
        if let Some(ready) = frame.gauges.get(Gauge::TasksReady).filter(|&it| it > self.peak.0) {
            self.peak = (ready, frame.elapsed_ns);
        }
        frame.notes = self.notes(torn);
        (self.reached_ms, self.was_detailed) = (header.ms, header.is_detailed);
        self.frames += 1;
        Frame(frame)
    }

    fn count_slices(&mut self, ticks: &[u32], frame: &mut FrameData) {
        if ticks.is_empty() {
            return;
        }
        self.slices.resize(self.slices.len().max(ticks.len()), Slices::default());
        for ((slices, &ticks), row) in self.slices.iter_mut().zip(ticks).zip(&mut frame.processors)
        {
            slices.count += u64::from(ticks.wrapping_sub(slices.ticks));
            slices.ticks = ticks;
            row.0.counters.set(Counter::TasksSlices, slices.count);
        }
        for gone in &mut self.slices[ticks.len()..] {
            self.retired_slices += std::mem::take(&mut gone.count);
        }
        frame.outside.set(Counter::TasksSlices, self.retired_slices);
        frame.add_up();
    }

    fn notes(&self, torn: u64) -> Vec<String> {
        let (most, when) = self.peak;
        let notes = [
            Some("Go reports queues and threads, but no busy time, steals or latency.".to_owned()),
            (most > 0).then(|| {
                format!("The most goroutines seen waiting were {most}, at {}.", units::time(when))
            }),
            (torn > 0).then(|| format!("Samples dropped because other output tore them: {torn}.")),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn gauges(Sample { header, goroutines, .. }: &Sample) -> Gauges {
    let ready = header.queues.iter().chain([&header.global_queue]).map(|&it| u64::from(it)).sum();
    let levels = [
        (Gauge::TasksAlive, *goroutines),
        (Gauge::TasksReady, Some(ready)),
        (Gauge::QueueGlobal, Some(header.global_queue.into())),
        (Gauge::ThreadsAlive, Some(header.threads.into())),
        (Gauge::ThreadsIdle, header.idle_threads.map(u64::from)),
        (Gauge::ThreadsSpinning, header.spinning_threads.map(u64::from)),
        (Gauge::ProcessorsIdle, Some(header.idle_processors.into())),
    ];
    levels.into_iter().filter_map(|(gauge, level)| Some((gauge, level?))).collect()
}

fn processors(Sample { header, states, .. }: &Sample) -> Vec<ProcessorFrame> {
    // A plain line says how many Ps are idle, but not which.
    let are_all_idle = header.idle_processors == header.processors;
    let otherwise = if are_all_idle { State::Halted } else { State::Unknown };
    let row = |(id, &queue): (u32, &u32)| {
        ProcessorFrame(ProcessorData {
            id,
            state: states.get(id as usize).copied().unwrap_or(otherwise),
            gauges: Gauges::from_iter([(Gauge::TasksReady, queue.into())]),
            ..ProcessorData::default()
        })
    };
    (0..).zip(&header.queues).map(row).collect()
}
