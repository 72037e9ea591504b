//! One side of a comparison, read in one pass and in bounded memory.

use std::sync::Arc;

use serde::Serialize;
use sparktop_model::catalogue::Counter::{OsCpu, OsWait};
use sparktop_model::finding::Finding;
use sparktop_model::findings::RunFindings;
use sparktop_model::frame::{FrameData, Source};
use sparktop_model::units::share;

use super::checkpoint::{Checkpoint, RunPart};
use crate::sources::recording::{Reader, RecordingError, is_publisher};

/// See Note "Parts".
pub(super) const MOST_PARTS: usize = 10;
pub(super) const FEWEST_PARTS: usize = 5;
/// A part of less than a few of the kernel's time slices shows only who had the CPU.
pub(super) const SHORTEST_PART_NS: u64 = 20_000_000;
/// Enough that each cut lands near its place.
const MOST_MARKS: usize = 80;
/// A source whose first frame comes within this time, or within two intervals, was seen from its start.
const YOUNG_NS: u64 = 1_000_000_000;

/// What a comparison needs of one source's frames.
#[derive(Debug, Serialize)]
pub struct ComparedRun {
    /// Whose frames they are.
    pub source: Arc<Source>,
    /// Their mean number to a tenth, unless the rows are threads.
    pub processors: Option<f64>,
    /// How many frames were counted.
    pub frames: u64,
    /// The source's age where counting begins. It is 0 unless the recording began late.
    pub from_ns: u64,
    /// How many parts it is cut into.
    pub parts: usize,
    /// Those of the whole run, as `report` gives them.
    pub findings: Vec<Finding>,
    /// A line for the user about each kind of thing that was left out.
    #[serde(skip)]
    pub skipped: Vec<String>,
    #[serde(skip)]
    pub(super) notes: Vec<String>,
    #[serde(skip)]
    pub(super) peak_rss_bytes: Option<u64>,
    /// The bounds of the parts, from the first frame to the last.
    #[serde(skip)]
    cuts: Vec<Checkpoint>,
}

impl ComparedRun {
    /// Of several sources it takes the first that a scheduler made, else the first.
    pub fn read(reader: &mut Reader) -> Result<Self, RecordingError> {
        let first = reader.next_frame()?.ok_or(RecordingError::Empty)?;
        let (mut reading, mut of_others, mut out_of_order) = (RunBuilder::new(first.into()), 0, 0);
        while let Some(frame) = reader.next_frame()? {
            if frame.source.id == reading.frame.source.id {
                match frame.elapsed_ns >= reading.latest.elapsed_ns() {
                    true => reading.add(frame.into()),
                    false => out_of_order += 1,
                }
            } else if is_publisher(&frame.source) && !is_publisher(&reading.frame.source) {
                of_others += std::mem::replace(&mut reading, RunBuilder::new(frame.into())).frames;
            } else {
                of_others += 1;
            }
        }
        let mut skipped = reader.notes();
        if of_others > 0 {
            let Source { name, id, .. } = &*reading.frame.source;
            skipped.insert(
                0,
                format!("of several sources this is `{name}` (id {id}); --source picks another"),
            );
        }
        if out_of_order > 0 {
            skipped.push(format!("skipped {out_of_order} frames that go back in time"));
        }
        Ok(reading.finish(skipped))
    }

    /// Whether it has too few parts to show its own variation.
    pub fn is_too_short(&self) -> bool {
        self.parts < FEWEST_PARTS
    }

    /// The share of the time in which its threads could run that they had a CPU.
    pub(super) fn granted(&self) -> Option<f64> {
        let change = self.whole().change;
        let (cpu_ns, wait_ns) = (change.delta(&[OsCpu])?, change.delta(&[OsWait])?);
        share(Some(cpu_ns), cpu_ns.checked_add(wait_ns)).filter(|&share| share > 0.0)
    }

    /// The cores' worth of time in which its threads waited for a CPU.
    pub(super) fn waiting(&self) -> Option<f64> {
        self.whole().change.cores(OsWait)
    }

    pub(super) fn wall_ns(&self) -> u64 {
        self.whole().window.elapsed_ns().unwrap_or(0)
    }

    pub(super) fn whole(&self) -> RunPart<'_> {
        let last = self.cuts.last().expect("a run has a frame");
        RunPart::new(self.cuts.first().filter(|_| self.from_ns > 0), last)
    }

    pub(super) fn each_part(&self) -> impl Iterator<Item = RunPart<'_>> {
        self.cuts.array_windows().map(|[from, to]| RunPart::new(Some(from), to))
    }
}

struct RunBuilder {
    /// The latest.
    frame: FrameData,
    findings: RunFindings,
    began_late: bool,
    frames: u64,
    /// The first frame, and later ones at least `step_ns` apart.
    marks: Vec<Checkpoint>,
    step_ns: u64,
    latest: Checkpoint,
    peak_rss_bytes: Option<u64>,
}

impl RunBuilder {
    fn new(first: FrameData) -> Self {
        let (mark, mut findings) =
            (Checkpoint::new(&first, None), RunFindings::starting_at(&first));
        findings.log.follow(&first.findings);
        Self {
            findings,
            began_late: first.elapsed_ns > YOUNG_NS.max(first.interval_ns.saturating_mul(2)),
            frames: 1,
            marks: vec![mark.clone()],
            step_ns: 1,
            latest: mark,
            peak_rss_bytes: rss_bytes(&first),
            frame: first,
        }
    }

    fn add(&mut self, frame: FrameData) {
        self.frames += 1;
        self.findings.log.follow(&frame.findings);
        self.peak_rss_bytes = self.peak_rss_bytes.max(rss_bytes(&frame));
        self.latest = Checkpoint::new(&frame, Some(&self.latest));
        self.frame = frame;
        let kept_ns = self.marks.last().map_or(0, Checkpoint::elapsed_ns);
        if self.latest.elapsed_ns() - kept_ns >= self.step_ns {
            self.marks.push(self.latest.clone());
        }
        while self.marks.len() > MOST_MARKS {
            self.step_ns = self.step_ns.saturating_mul(2);
            self.marks.dedup_by(|next, kept| next.elapsed_ns() - kept.elapsed_ns() < self.step_ns);
        }
    }

    fn finish(mut self, skipped: Vec<String>) -> ComparedRun {
        self.findings.conclude(&mut self.frame);
        let cuts = cut(&self.marks, self.latest);
        let mut run = ComparedRun {
            source: self.frame.source,
            processors: None,
            frames: self.frames,
            from_ns: if self.began_late && cuts.len() > 1 { cuts[0].elapsed_ns() } else { 0 },
            parts: cuts.len() - 1,
            skipped,
            notes: self.frame.notes,
            findings: self.frame.findings,
            peak_rss_bytes: self.peak_rss_bytes,
            cuts,
        };
        run.processors = run.whole().processors().map(|mean| (mean * 10.0).round() / 10.0);
        run
    }
}

/// The marks nearest to even steps, with no part under half a step.
fn cut(marks: &[Checkpoint], last: Checkpoint) -> Vec<Checkpoint> {
    let (start_ns, end_ns) = (marks[0].elapsed_ns(), last.elapsed_ns());
    if start_ns == end_ns {
        return vec![last];
    }
    let most = MOST_PARTS.min(marks.len() - 1) as u64;
    let parts = most.min((end_ns - start_ns) / SHORTEST_PART_NS).max(1);
    let step_ns = (end_ns - start_ns) / parts;
    let (mut cuts, mut reached_ns) = (vec![marks[0].clone()], start_ns);
    for due_ns in (1..parts).map(|part| start_ns + part * step_ns) {
        let nearest = marks.iter().min_by_key(|it| it.elapsed_ns().abs_diff(due_ns));
        let nearest = nearest.expect("there is a first mark");
        let at_ns = nearest.elapsed_ns();
        if (at_ns - reached_ns).min(end_ns - at_ns) >= step_ns / 2 {
            cuts.push(nearest.clone());
            reached_ns = at_ns;
        }
    }
    cuts.push(last);
    cuts
}

fn rss_bytes(frame: &FrameData) -> Option<u64> {
    frame.process.as_ref()?.rss_bytes
}
