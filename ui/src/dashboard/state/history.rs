//! The recent past, for graphs and for rewinding, in bounded memory.

use std::collections::VecDeque;
use std::sync::Arc;

use sparktop::Frame;
use sparktop_model::findings::FindingLog;
use sparktop_model::frame::{ProcessorData, Site};
use sparktop_model::sparks::{Fate, SparkDepth, SparkProfile, SparkSite};
use sparktop_model::window::{Digest, Load, Shape, Window};

use crate::source::{Caption, Update};

/// How many intervals a graph shows.
pub const TREND_POINTS: usize = 120;
/// Ten minutes at the default interval.
const MOST_MOMENTS: usize = 2400;
/// Large frames reach this first: the steal matrix of 256 processors can take a megabyte.
const MOST_BYTES: usize = 32 << 20;

/// Everything needed to draw one point in time, with no need of its neighbours.
pub struct Snapshot {
    pub frame: Arc<Frame>,
    pub caption: Option<Caption>,
    /// The intervals that led up to it, oldest first.
    pub trend: Vec<Arc<Digest>>,
    /// What the source has had up to here.
    pub shape: Shape,
    pub findings: Arc<FindingLog>,
    previous: Arc<Frame>,
    number: usize,
    bytes: usize,
}

impl Snapshot {
    /// The interval that ended here. It is empty for the first frame.
    pub fn interval(&self) -> Window<'_> {
        Window::between(&self.previous, &self.frame)
    }
}

#[derive(Default)]
pub struct Snapshots {
    moments: VecDeque<Arc<Snapshot>>,
    bytes: usize,
    /// Moments share it for as long as nothing is active.
    findings: Arc<FindingLog>,
}

impl Snapshots {
    /// It begins in the middle of a run, which has had these findings.
    pub fn after(findings: FindingLog) -> Self {
        Self { findings: Arc::new(findings), ..Self::default() }
    }

    pub fn newest(&self) -> Option<&Arc<Snapshot>> {
        self.moments.back()
    }

    pub fn push(&mut self, Update { frame, caption }: Update) {
        let (previous, number, kept) = match self.newest() {
            Some(newest) => {
                let kept = &newest.trend[newest.trend.len().saturating_sub(TREND_POINTS - 1)..];
                (Arc::clone(&newest.frame), newest.number + 1, kept)
            }
            None => (Arc::clone(&frame), 0, [].as_slice()),
        };
        let digest = Window::between(&previous, &frame).digest().map(Arc::new);
        let trend = kept.iter().cloned().chain(digest).collect();
        let mut bytes = bytes_for(&frame);
        let mut shape = self.newest().map(|newest| newest.shape.clone()).unwrap_or_default();
        shape.learn(&frame);
        if !frame.findings.is_empty() || self.findings.findings().iter().any(|it| it.active) {
            Arc::make_mut(&mut self.findings).follow(&frame.findings);
            bytes += size_of_val(self.findings.findings());
        }
        let findings = Arc::clone(&self.findings);
        let moment = Snapshot { frame, caption, trend, shape, findings, previous, number, bytes };
        self.moments.push_back(Arc::new(moment));
        self.bytes += bytes;
        while self.moments.len() > MOST_MOMENTS
            || (self.bytes > MOST_BYTES && self.moments.len() > 1)
        {
            self.bytes -= self.moments.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }

    /// The moment so many frames from another, as far as they are kept. `None` is past the newest.
    pub fn seek(&self, from: Arc<Snapshot>, frames: isize) -> Option<Arc<Snapshot>> {
        let oldest = self.moments.front()?.number;
        if frames < 0 && from.number < oldest {
            return Some(from);
        }
        self.moments.get(from.number.saturating_add_signed(frames).saturating_sub(oldest)).cloned()
    }
}

/// About how much memory it takes to keep a frame's moment.
fn bytes_for(frame: &Frame) -> usize {
    // Tree nodes are about half full.
    const PER_VICTIM: usize = 2 * size_of::<(u32, u64)>();
    let thefts = frame.processors.iter().flat_map(|it| [&it.stolen_from, &it.sparks_stolen_from]);
    let victims = thefts.flatten().map(|victims| victims.len());
    let latencies = frame.latency.all().into_iter().flatten();
    let buckets = latencies.filter_map(|it| it.histogram()).map(|it| it.distinct_values());
    size_of::<(Snapshot, Frame, Digest, [Arc<Digest>; TREND_POINTS])>()
        + frame.processors.len() * size_of::<(ProcessorData, Load)>()
        + victims.sum::<usize>() * PER_VICTIM
        + buckets.sum::<usize>() * size_of::<u64>()
        + frame.sites.iter().map(|it| size_of::<Site>() + it.site.len()).sum::<usize>()
        + frame.sparks.as_ref().map_or(0, bytes_for_sparks)
}

fn bytes_for_sparks(profile: &SparkProfile) -> usize {
    // A site's fates take one tree node, which has room for eleven.
    const PER_SITE: usize = size_of::<(SparkSite, [(Fate, u64); 11])>();
    profile.sites.iter().map(|it| PER_SITE + it.site.len()).sum::<usize>()
        + profile.depths.len() * size_of::<SparkDepth>()
}

#[cfg(test)]
mod tests {
    use sparktop_model::frame::FrameData;

    use super::*;

    fn filled(frames: usize, processors: u32) -> Snapshots {
        let mut frame = FrameData::empty(Arc::default());
        let stolen_from = Some((0..processors).map(|victim| (victim, 1)).collect());
        let processor = ProcessorData { stolen_from, ..ProcessorData::default() };
        frame.processors = vec![processor.into(); processors as usize];
        let mut history = Snapshots::default();
        for _ in 0..frames {
            frame.elapsed_ns += 1;
            history.push(Update { frame: Arc::new(frame.clone().into()), caption: None });
        }
        history
    }

    #[test]
    fn small_frames_are_bounded_by_their_number() {
        assert_eq!(filled(MOST_MOMENTS + 10, 1).moments.len(), MOST_MOMENTS);
    }

    #[test]
    fn large_frames_are_bounded_by_their_size_and_still_fill_the_graphs() {
        let history = filled(TREND_POINTS + 10, 256);
        assert!(history.bytes <= MOST_BYTES && history.moments.len() < TREND_POINTS / 2);
        assert_eq!(history.newest().unwrap().trend.len(), TREND_POINTS);
    }

    #[test]
    fn spark_profiles_and_thefts_count_towards_the_size() {
        let mut frame = Frame::clone(&filled(1, 1).newest().unwrap().frame);
        let plain = bytes_for(&frame);
        frame.processors[0].sparks_stolen_from = Some([(1, 1)].into());
        let with_thefts = bytes_for(&frame);
        frame.sparks.get_or_insert_default().sites = vec![SparkSite::default(); 1000];
        assert!(plain < with_thefts);
        assert!(bytes_for(&frame) > with_thefts + 1000 * size_of::<SparkSite>());
    }

    #[test]
    fn a_moment_that_has_left_the_history_leads_only_forward() {
        let forgotten = Arc::clone(filled(1, 1).newest().unwrap());
        let history = filled(MOST_MOMENTS + 10, 1);
        let reached = |frames| history.seek(Arc::clone(&forgotten), frames).map(|it| it.number);
        assert_eq!([-1, 1, 9999].map(reached), [Some(0), Some(10), None]);
    }
}
