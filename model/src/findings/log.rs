//! The findings of a whole run, in bounded memory.

use super::causes;
use crate::finding::{Finding, FindingKind};
use crate::frame::FrameData;

const MOST_FINDINGS: usize = 200;

/// One source's findings so far, in the order in which they began.
#[derive(Clone, Debug, Default)]
pub struct FindingLog {
    findings: Vec<Finding>,
    dropped: u64,
}

impl FindingLog {
    /// Takes the findings of the source's next frame. Those that are not among them have ended, or
    /// if they were provisional have been disproved.
    pub fn follow(&mut self, findings: &[Finding]) {
        self.findings.retain(|it| !(it.active && it.provisional));
        self.findings.iter_mut().for_each(|it| it.active = false);
        findings.iter().for_each(|it| self.put(it.clone()));
        if !findings.is_empty() {
            causes::fold(&mut self.findings);
        }
    }

    /// Those that it has kept.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// As it was at this time of the source, but for the findings that were active then.
    pub fn before(&self, ns: u64) -> Self {
        let ended = self.findings.iter().filter(|it| it.until_ns <= ns).cloned();
        Self { findings: ended.collect(), dropped: self.dropped }
    }

    /// Gives the frame all of them, and a note if some were dropped.
    pub fn give_to(&self, frame: &mut FrameData) {
        frame.findings.clone_from(&self.findings);
        causes::fold(&mut frame.findings);
        causes::rank(&mut frame.findings);
        frame.notes.extend(self.note().filter(|note| !frame.notes.contains(note)));
    }

    /// Says how many were dropped, if any were.
    pub fn note(&self) -> Option<String> {
        let dropped = self.dropped;
        (dropped > 0).then(|| {
            format!("The {dropped} shortest findings are left out; a shorter range has them.")
        })
    }

    pub(super) fn put(&mut self, finding: Finding) {
        if let Some(known) = self.findings.iter_mut().rfind(|it| it.is_same_as(&finding)) {
            let earlier = std::mem::replace(known, finding);
            return known.add_consequences(&earlier.consequences);
        }
        let place = self.findings.partition_point(|it| it.from_ns <= finding.from_ns);
        self.findings.insert(place, finding);
        if self.findings.len() > MOST_FINDINGS {
            self.drop_one();
        }
    }

    /// The shortest of the commonest kind goes, so that neither a kind nor the worst stall is lost.
    fn drop_one(&mut self) {
        let count =
            |kind: &&FindingKind| self.findings.iter().filter(|it| it.kind == **kind).count();
        let commonest = FindingKind::ALL.iter().max_by_key(count);
        let weight = |it: &Finding| (it.active, it.length_ns());
        let of_kind =
            self.findings.iter().enumerate().filter(|(_, it)| Some(&it.kind) == commonest);
        if let Some((place, _)) = of_kind.min_by_key(|(_, it)| weight(it)) {
            self.findings.remove(place);
            self.dropped += 1;
        }
    }
}
