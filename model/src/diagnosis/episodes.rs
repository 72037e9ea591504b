//! From verdicts of the moment to findings that begin, last and end.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use crate::finding::{Finding, FindingKind, Measure};
use crate::findings::LINGER_NS;
use crate::stack::Stack;

const MOST_ACTIVE: usize = 32;
const MOST_ENDED: usize = 64;

#[derive(Default)]
pub(super) struct Episodes {
    now_ns: u64,
    all: Vec<Episode>,
}

struct Episode {
    /// What it is about, within its kind.
    subject: u64,
    finding: Finding,
    /// The time of the latest verdict for it.
    confirmed_ns: u64,
}

impl Episodes {
    pub(super) fn begin(&mut self, now_ns: u64) {
        self.now_ns = now_ns;
    }

    /// A provisional finding vanishes at the first judgement that does not report it again.
    pub(super) fn report(&mut self, subject: impl Hash, mut finding: Finding) {
        let mut hasher = DefaultHasher::new();
        subject.hash(&mut hasher);
        let (subject, confirmed_ns) = (hasher.finish(), self.now_ns);
        let goes_on = |it: &&mut Episode| {
            (it.subject, it.finding.kind) == (subject, finding.kind)
                && finding.from_ns < it.finding.until_ns.saturating_add(LINGER_NS)
        };
        if let Some(known) = self.all.iter_mut().rfind(goes_on) {
            // A rule may go on seeing what is over.
            if known.finding.active {
                known.finding.count += u64::from(finding.from_ns > known.finding.until_ns);
                let is_provisional = finding.provisional;
                if known.finding.provisional && !is_provisional {
                    known.finding.value = 0.0;
                }
                known.finding.extend(finding);
                (known.finding.provisional, known.confirmed_ns) = (is_provisional, confirmed_ns);
                return;
            }
            finding.from_ns = known.finding.until_ns.saturating_add(1);
            if finding.until_ns < finding.from_ns {
                return;
            }
        }
        if self.all.iter().filter(|it| it.finding.active).count() < MOST_ACTIVE {
            // Frames tell findings apart by their kinds and beginnings.
            while self.all.iter().any(|it| it.finding.from_ns == finding.from_ns) {
                finding.from_ns -= 1;
            }
            self.all.push(Episode { subject, finding, confirmed_ns });
        }
    }

    /// Ends a judgement.
    pub(super) fn settle(&mut self) {
        let now_ns = self.now_ns;
        self.all.retain(|it| !it.finding.provisional || it.confirmed_ns == now_ns);
        for Episode { finding, .. } in &mut self.all {
            finding.active &=
                finding.provisional || now_ns.saturating_sub(finding.until_ns) < LINGER_NS;
        }
        let mut excess =
            self.all.iter().filter(|it| !it.finding.active).count().saturating_sub(MOST_ENDED);
        self.all.retain(|it| {
            let goes = !it.finding.active && excess > 0;
            excess -= usize::from(goes);
            !goes
        });
    }

    /// Those of this judgement so far.
    pub(super) fn reported(&self) -> impl Iterator<Item = &Finding> {
        self.all.iter().filter(|it| it.confirmed_ns == self.now_ns).map(|it| &it.finding)
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        self.all.iter().map(|it| it.finding.clone()).collect()
    }
}

impl Finding {
    /// One whose value is how long it has lasted. `fact` is a whole sentence.
    pub(super) fn lasting(
        kind: FindingKind,
        (fact, advice): (&str, &str),
        span: RangeInclusive<u64>,
        threshold_ns: u64,
    ) -> Self {
        let (from_ns, until_ns) = span.into_inner();
        Self {
            advice: Some(advice.into()),
            value: (until_ns - from_ns) as f64,
            threshold: threshold_ns as f64,
            unit: Measure::Nanoseconds,
            from_ns,
            until_ns,
            ..Self::new(kind, format!("{fact} {advice}").into())
        }
    }

    /// With this stack, and its innermost own line for the blame.
    pub(super) fn blaming(self, stack: &Stack) -> Self {
        let stack = Some(stack.clone()).filter(|it| !it.is_empty());
        Self { blame: stack.as_ref().and_then(Stack::own).cloned(), stack, ..self }
    }
}
