//! What the frames of one Go process carry forward.

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::FrameData;
use sparktop_model::units;

#[derive(Debug, Default)]
pub(super) struct GoTotals {
    /// Of every P that there has been. One that goes and comes back counts on from where it was.
    slices: Vec<Slices>,
    /// Those of Ps that have gone.
    retired_slices: u64,
    /// The most goroutines seen runnable, and when.
    peak: (u64, u64),
}

#[derive(Clone, Debug, Default)]
struct Slices {
    /// The runtime's count, which wraps.
    ticks: u32,
    count: u64,
}

impl GoTotals {
    /// Whether no P's count would fall.
    pub(super) fn can_reach(&self, ticks: &[u32]) -> bool {
        ticks.iter().zip(&self.slices).all(|(now, was)| now.wrapping_sub(was.ticks) <= u32::MAX / 2)
    }

    /// Gives a frame that has its rows and gauges its counters and notes. `ticks` may be empty.
    pub(super) fn complete(&mut self, frame: &mut FrameData, ticks: &[u32]) {
        if !ticks.is_empty() {
            self.count_slices(ticks, frame);
        }
        frame.add_up();
        if let Some(ready) = frame.gauges.get(Gauge::TasksReady).filter(|&it| it > self.peak.0) {
            self.peak = (ready, frame.elapsed_ns);
        }
        let (most, when) = (self.peak.0, units::time(self.peak.1));
        frame.notes.push(
            "Go has queues and threads to show, but no busy time, steals or latency.".to_owned(),
        );
        frame.notes.extend(
            (most > 0)
                .then(|| format!("The most goroutines seen runnable were {most}, at {when}.")),
        );
    }

    fn count_slices(&mut self, ticks: &[u32], frame: &mut FrameData) {
        self.slices.resize(self.slices.len().max(ticks.len()), Slices::default());
        for ((slices, &ticks), row) in self.slices.iter_mut().zip(ticks).zip(&mut frame.processors)
        {
            // A P that has come back may be a new one, which counts from 0.
            let rise = ticks.wrapping_sub(slices.ticks);
            slices.count +=
                u64::from(if rise > u32::MAX / 2 && slices.ticks > 0 { ticks } else { rise });
            slices.ticks = ticks;
            row.counters.set(Counter::TasksSlices, slices.count);
        }
        for gone in &mut self.slices[ticks.len()..] {
            self.retired_slices += std::mem::take(&mut gone.count);
        }
        frame.outside.set(Counter::TasksSlices, self.retired_slices);
    }
}
