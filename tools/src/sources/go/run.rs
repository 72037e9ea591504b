//! The frames of one Go process in a capture.

use std::sync::Arc;

use sparktop_model::catalogue::Gauge;
use sparktop_model::frame::{Frame, FrameData, ProcessorData, ProcessorFrame, Source, State};
use sparktop_model::values::Gauges;

use super::sample::SchedSample;
use super::totals::GoTotals;

pub(super) struct GoProcess {
    pub(super) source: Arc<Source>,
    pub(super) reached_ms: u64,
    /// The shortest time between two samples, since the runtime is never early.
    pub(super) period_ms: Option<u64>,
    frames: u64,
    was_detailed: bool,
    totals: GoTotals,
}

impl GoProcess {
    pub(super) fn new(source: Arc<Source>) -> Self {
        Self {
            source,
            reached_ms: 0,
            period_ms: None,
            frames: 0,
            was_detailed: false,
            totals: GoTotals::default(),
        }
    }

    /// The time from the latest sample to this one, if both can be of one process.
    pub(super) fn gap_to(&self, sample: &SchedSample) -> Option<u64> {
        let SchedSample { header, envelope, .. } = sample;
        let can_follow = (header.ms > 0 || self.is_panic(sample))
            && envelope.pid == self.source.pid
            && envelope.name.as_ref().is_none_or(|name| *name == self.source.name)
            && self.totals.can_reach(&header.ticks);
        header.ms.checked_sub(self.reached_ms).filter(|_| can_follow)
    }

    /// A dying process prints the details, whenever that is.
    pub(super) fn is_panic(&self, sample: &SchedSample) -> bool {
        sample.header.is_detailed && !self.was_detailed
    }

    pub(super) fn frame(&mut self, sample: &SchedSample, torn: u64) -> Frame {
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
        self.totals.complete(&mut frame, &header.ticks);
        frame.notes.extend(
            (torn > 0).then(|| format!("Samples dropped because other output tore them: {torn}.")),
        );
        (self.reached_ms, self.was_detailed) = (header.ms, header.is_detailed);
        self.frames += 1;
        Frame::from(frame)
    }
}

fn gauges(SchedSample { header, goroutines, .. }: &SchedSample) -> Gauges {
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

fn processors(SchedSample { header, states, .. }: &SchedSample) -> Vec<ProcessorFrame> {
    // A plain line says how many Ps are idle, but not which.
    let are_all_idle = header.idle_processors == header.processors;
    let otherwise = if are_all_idle { State::Halted } else { State::Unknown };
    let row = |(id, &queue): (u32, &u32)| {
        ProcessorFrame::from(ProcessorData {
            id,
            state: states.get(id as usize).copied().unwrap_or(otherwise),
            gauges: Gauges::from_iter([(Gauge::TasksReady, queue.into())]),
            ..ProcessorData::default()
        })
    };
    (0..).zip(&header.queues).map(row).collect()
}
