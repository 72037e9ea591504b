//! Judging a run as one step, and gathering all its findings.

use super::MS;
use super::log::FindingLog;
use super::reading::{LoneWorker, Reading, Step};
use super::rules::rules_for;
use crate::finding::{Finding, FindingKind};
use crate::frame::FrameData;

/// A source that is first seen at up to this age is judged from its start. What an older one did
/// before is not of the present.
const YOUNG_NS: u64 = 1500 * MS;

/// The findings of a run or of part of one, from the findings that its frames have.
#[derive(Clone, Default)]
pub struct RunFindings {
    /// Those so far.
    pub log: FindingLog,
    /// Where judging begins. `None` is the source's start.
    start: Option<Box<Reading>>,
}

impl RunFindings {
    /// For a run of which this is the first frame. It has yet to be given to the log.
    pub fn starting_at(first: &FrameData) -> Self {
        let start = (!first.last && first.elapsed_ns > YOUNG_NS).then(|| Reading::of(first, None));
        Self { log: FindingLog::default(), start: start.map(Box::new) }
    }

    pub(super) fn start(&self) -> Option<&Reading> {
        self.start.as_deref()
    }

    /// Gives its latest frame all the findings, and those that only the run as a whole shows.
    pub fn conclude(&self, frame: &mut FrameData) {
        let (mut log, origin) = (self.log.clone(), Reading::start());
        let (before, after) = (self.start().unwrap_or(&origin), &Reading::of(frame, None));
        let run =
            Step { before, after, frame, lone_worker: LoneWorker::default(), is_found: false };
        for &kind in FindingKind::ALL.iter().filter(|_| before.ns < after.ns) {
            if log.findings().iter().all(|it| !it.involves(kind))
                && let Some(symptom) = rules_for(kind).of_run.and_then(|rule| rule(&run))
            {
                let finding = symptom.into_finding(kind, before.ns, after.ns);
                log.put(Finding { active: false, ..finding.dated(&frame.source) });
            }
        }
        log.give_to(frame);
    }
}
