//! From the verdicts on single steps to a finding that does not flicker.
//!
//! Note "Steps": a step ends at the first frame that is 450 ms after its start, so at any interval
//! up to 1 s it is at most 1 s long. A fault of 3 s spoils up to one step at each end, and fills
//! those between. So a finding needs faulty steps for as long as is certain to be left: 1.9 s if
//! they are short, and never under 1.4 s.

use super::MS;
use super::symptom::Symptom;
use crate::finding::{Finding, FindingKind};

pub(super) const STEP_NS: u64 = 450 * MS;
/// A finding ends when it has not been seen for so long.
pub(crate) const LINGER_NS: u64 = 1900 * MS;

#[derive(Default)]
pub(super) struct Streak {
    /// The time in faulty steps, less twice that in sound ones.
    lead_ns: u64,
    /// The fault so far, whether or not it has lasted long enough.
    suspect: Option<Finding>,
    /// Whether any step of it was sure. Until then its figures may tell of something else.
    has_been_sure: bool,
    is_found: bool,
}

impl Streak {
    pub(super) fn finding(&self) -> Option<&Finding> {
        self.suspect.as_ref().filter(|_| self.is_found)
    }

    /// Takes the verdict on a step, and gives back a finding that it ends.
    pub(super) fn advance(
        &mut self,
        kind: FindingKind,
        (from_ns, until_ns): (u64, u64),
        symptom: Option<Symptom>,
    ) -> Option<Finding> {
        let step_ns = until_ns - from_ns;
        let Some(symptom) = symptom else {
            self.lead_ns = self.lead_ns.saturating_sub(step_ns.saturating_mul(2));
            let is_over = match self.finding() {
                Some(finding) => until_ns - finding.until_ns >= LINGER_NS,
                None => self.lead_ns == 0,
            };
            let over = is_over.then(|| std::mem::take(self))?;
            return over.suspect.filter(|_| over.is_found);
        };
        self.lead_ns = self.lead_ns.saturating_add(step_ns);
        self.is_found |= symptom.is_sure && self.lead_ns >= needed_ns(kind, step_ns);
        let has_been_sure = self.has_been_sure;
        self.has_been_sure |= symptom.is_sure;
        let seen = symptom.into_finding(kind, from_ns, until_ns);
        match &mut self.suspect {
            Some(suspect) if has_been_sure => suspect.extend(seen),
            Some(suspect) => *suspect = Finding { from_ns: suspect.from_ns, ..seen },
            None => self.suspect = Some(seen),
        }
        None
    }
}

/// See Note "Steps".
fn needed_ns(kind: FindingKind, step_ns: u64) -> u64 {
    match kind {
        // One loop can drop all of a program's sparks in a millisecond.
        FindingKind::SparkOverflow => 0,
        // Between the daemon's frames, one computation of a second or two would fill a step.
        FindingKind::Serial if step_ns > 1500 * MS => 2900 * MS,
        _ => (2900 * MS).saturating_sub(step_ns.saturating_mul(2)).clamp(1400 * MS, 1900 * MS),
    }
}
