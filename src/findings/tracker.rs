//! Following one source through its frames.

use super::hogs::Hogs;
use super::reading::{Reading, Solitude, Step};
use super::rules::{OF_WHOLE_RUNS, RULES};
use super::streak::{STEP_NS, Streak};
use super::{Log, MS};
use crate::stats::finding::Finding;
use crate::stats::finding::FindingKind::Hog;
use crate::stats::frame::FrameData;

/// A source that is first seen at up to this age is judged from its start. What an older one did
/// before is not of the present.
const YOUNG_NS: u64 = 1500 * MS;

/// Works out the findings of one source. It goes by the frames' own times, so they may come at any
/// interval, and passes over one that goes back in time.
#[derive(Default)]
pub struct Tracker {
    is_from_start: bool,
    past: Option<Box<Past>>,
    streaks: [Streak; RULES.len()],
    hogs: Hogs,
    solitude: Solitude,
    ended: Log,
}

struct Past {
    first: Reading,
    /// Where the present step began.
    mark: Reading,
    reached_ns: u64,
}

impl Tracker {
    /// For a program's own frames, of which the first may come at any age.
    pub(crate) fn from_start() -> Self {
        Self { is_from_start: true, ..Self::default() }
    }

    /// Observes the frame, and gives it the active findings, or all of them if it is the last.
    pub fn annotate(&mut self, frame: &mut FrameData) {
        self.observe(frame);
        if frame.last {
            return self.conclude(frame);
        }
        frame.findings = self.active().map(|it| it.clone().dated(&frame.source)).collect();
    }

    /// Takes the next frame into account.
    pub fn observe(&mut self, frame: &FrameData) {
        let now_ns = frame.elapsed_ns;
        if self.past.as_ref().is_some_and(|past| now_ns <= past.reached_ns) {
            return;
        }
        let past = self.past.get_or_insert_with(|| {
            let is_whole = self.is_from_start || frame.last || now_ns <= YOUNG_NS;
            self.hogs = Hogs::new(is_whole);
            let first = if is_whole { Reading::start() } else { Reading::of(frame, None) };
            Box::new(Past { mark: first.clone(), first, reached_ns: now_ns })
        });
        past.reached_ns = now_ns;
        self.solitude.look(frame);
        let mut ended = self.hogs.observe(frame);
        if now_ns - past.mark.ns >= STEP_NS {
            let (before, after) = (&past.mark, Reading::of(frame, Some(&past.mark)));
            for (&(kind, rule), streak) in RULES.iter().zip(&mut self.streaks) {
                let (solitude, is_found) = (self.solitude, streak.finding().is_some());
                let symptom = rule(&Step { before, after: &after, frame, solitude, is_found });
                let symptom = symptom.filter(|it| kind != Hog || !self.hogs.has(it.site.as_ref()));
                ended.extend(streak.advance(kind, (before.ns, now_ns), symptom));
            }
            past.mark = after;
        }
        for finding in ended {
            self.ended.put(Finding { active: false, ..finding.dated(&frame.source) });
        }
    }

    /// Gives the frame that was observed last the findings of the whole run.
    pub fn conclude(&self, frame: &mut FrameData) {
        let mut log = self.ended.clone();
        self.active().for_each(|it| log.put(it.clone().dated(&frame.source)));
        if let Some(past) = self.past.as_ref().filter(|it| it.first.ns < frame.elapsed_ns) {
            let (before, after, solitude) = (&past.first, &Reading::of(frame, None), self.solitude);
            let run = Step { before, after, frame, solitude, is_found: false };
            for (kind, rule) in OF_WHOLE_RUNS {
                if log.findings().iter().all(|it| it.kind != kind)
                    && let Some(symptom) = rule(&run)
                {
                    let finding = symptom.into_finding(kind, before.ns, after.ns);
                    log.put(Finding { active: false, ..finding.dated(&frame.source) });
                }
            }
        }
        frame.findings = log.findings().to_vec();
        frame.notes.extend(log.note().filter(|note| !frame.notes.contains(note)));
    }

    fn active(&self) -> impl Iterator<Item = &Finding> {
        self.hogs.findings().iter().chain(self.streaks.iter().filter_map(Streak::finding))
    }
}
