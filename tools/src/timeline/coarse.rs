//! A chart from frames, which say how much of each interval was busy but not which part.

use std::io;
use std::ops::Range;

use sparktop_model::frame::{FrameData, ProcessorData};
use sparktop_model::window::Digest;

use super::{Chart, LaneState, LaneSummary};

/// Busy time, or else time on a CPU, counts as running, and the rest as halted. Both are spread
/// evenly over their interval.
pub struct Coarse<'a> {
    rows: Vec<&'a ProcessorData>,
    /// Oldest first.
    intervals: Vec<(Range<u64>, &'a Digest)>,
}

impl<'a> Coarse<'a> {
    /// The `trend` leads up to the frame. `None` if it says of no processor how busy it was.
    pub fn new(frame: &'a FrameData, trend: impl Iterator<Item = &'a Digest>) -> Option<Self> {
        let mut intervals: Vec<_> = trend.map(|digest| (0..0, digest)).collect();
        let mut end_ns = frame.elapsed_ns;
        for (span, digest) in intervals.iter_mut().rev() {
            *span = end_ns.saturating_sub(digest.elapsed_ns)..end_ns;
            end_ns = span.start;
        }
        let mut loads = intervals.iter().flat_map(|(_, digest)| &digest.loads);
        let is_known = loads.any(|load| load.busy.or(load.cpu).is_some());
        let rows = frame.processors.iter().map(|it| &**it).collect();
        is_known.then_some(Self { rows, intervals })
    }
}

impl Chart for Coarse<'_> {
    fn span(&self) -> Range<u64> {
        self.intervals[0].0.start..self.intervals[self.intervals.len() - 1].0.end
    }

    fn lanes(&self) -> usize {
        self.rows.len()
    }

    fn processors(&self) -> usize {
        self.rows.len()
    }

    fn name(&self, lane: usize) -> String {
        let row = self.rows[lane];
        row.name.as_deref().map_or_else(|| format!("#{}", row.id), str::to_owned)
    }

    fn tallies(&self, lane: Option<usize>, edges: &[u64]) -> io::Result<Vec<LaneSummary>> {
        let mut tallies = vec![LaneSummary::default(); edges.len().saturating_sub(1)];
        for (span, digest) in &self.intervals {
            let loads = match lane {
                Some(lane) => digest.load(self.rows[lane].id).map_or(&[][..], std::slice::from_ref),
                None => &digest.loads,
            };
            let shares = loads.iter().filter_map(|load| load.busy.or(load.cpu));
            let (busy, idle) = shares
                .map(|share| f64::from(share.min(1.0)))
                .fold((0.0, 0.0), |(busy, idle), share| (busy + share, idle + 1.0 - share));
            for (tally, cell) in tallies.iter_mut().zip(edges.windows(2)) {
                let overlap = cell[1].min(span.end).saturating_sub(cell[0].max(span.start)) as f64;
                for (activity, share) in [(LaneState::Running, busy), (LaneState::Halted, idle)] {
                    let spent = &mut tally.spent_ns[activity as usize];
                    *spent = spent.saturating_add((overlap * share).round() as u64);
                }
            }
        }
        Ok(tallies)
    }
}
