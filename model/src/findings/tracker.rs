//! Following one source through its frames.

use std::sync::Arc;

use super::causes;
use super::hogs::Hogs;
use super::reading::{LoneWorker, Reading, Step};
use super::rules::rules_for;
use super::run::RunFindings;
use super::stacks::StackFindings;
use super::streak::{STEP_NS, Streak};
use crate::evidence::Evidence;
use crate::finding::FindingKind::Hog;
use crate::finding::{Finding, FindingKind};
use crate::frame::FrameData;

/// Works out the findings of one source. It goes by the frames' own times, so they may come at any
/// interval, and passes over one that goes back in time.
#[derive(Default)]
pub struct Tracker {
    is_from_start: bool,
    takes_earlier_holds: bool,
    past: Option<Box<Past>>,
    streaks: [Streak; FindingKind::ALL.len()],
    hogs: Hogs,
    lone_worker: LoneWorker,
    /// Its log has those that have ended.
    run: RunFindings,
    /// Those that the latest frame was the first to tell of in full, though they are over.
    just_ended: Vec<Finding>,
    active: Vec<Finding>,
    stacks: Option<StackFindings>,
    /// The active ones that stacks have shown.
    active_in_stacks: Vec<Finding>,
}

struct Past {
    /// Where the present step began.
    mark: Reading,
    reached_ns: u64,
}

impl Tracker {
    /// For a program's own frames, of which the first may come at any age.
    pub fn from_start() -> Self {
        Self { is_from_start: true, ..Self::default() }
    }

    /// For a history, which also wants the stalls from before its first frame.
    pub fn with_earlier_holds() -> Self {
        Self { takes_earlier_holds: true, ..Self::default() }
    }

    /// Observes the frame, and gives it the active findings, or all of them if it is the last.
    pub fn annotate(&mut self, frame: &mut FrameData) {
        self.stacks.iter().for_each(|stacks| stacks.complete(frame));
        self.observe(frame);
        if let Some(stacks) = &mut self.stacks {
            let (active, ended) = stacks.findings(frame);
            ended.iter().for_each(|it| self.run.log.put(it.clone()));
            self.just_ended.extend(ended);
            self.active_in_stacks = active;
        }
        if frame.last {
            return self.conclude(frame);
        }
        let all = self.just_ended.iter().chain(&self.active).chain(&self.active_in_stacks);
        frame.findings = all.cloned().collect();
        causes::fold(&mut frame.findings);
        causes::rank(&mut frame.findings);
    }

    /// Takes what the stacks of its process show, for the frames from now on. `origin_ns` is the
    /// time of the evidence's clock at which the source's was zero.
    pub fn hear(&mut self, evidence: Arc<Evidence>, origin_ns: u64) {
        let stacks =
            self.stacks.get_or_insert_with(|| StackFindings::new(Arc::clone(&evidence), origin_ns));
        stacks.evidence = evidence;
    }

    /// The same for a tool that watches live, whose findings later readers keep.
    pub fn judge(&mut self, frame: &mut FrameData) {
        self.annotate(frame);
        frame.judged = true;
    }

    /// Takes the next frame into account.
    pub fn observe(&mut self, frame: &FrameData) {
        let now_ns = frame.elapsed_ns;
        if self.past.as_ref().is_some_and(|past| now_ns <= past.reached_ns) {
            return;
        }
        let past = self.past.get_or_insert_with(|| {
            if !self.is_from_start {
                self.run = RunFindings::starting_at(frame);
            }
            self.hogs = Hogs::new(self.run.start().is_none(), self.takes_earlier_holds);
            let mark = self.run.start().map_or_else(Reading::start, Reading::clone);
            Box::new(Past { mark, reached_ns: now_ns })
        });
        past.reached_ns = now_ns;
        self.lone_worker.look(frame);
        let mut ended = self.hogs.observe(frame);
        if now_ns - past.mark.ns >= STEP_NS {
            let (before, after) = (&past.mark, Reading::of(frame, Some(&past.mark)));
            for (&kind, streak) in FindingKind::ALL.iter().zip(&mut self.streaks) {
                let (lone_worker, is_found) = (self.lone_worker, streak.finding().is_some());
                let step = Step { before, after: &after, frame, lone_worker, is_found };
                let is_told = |site: Option<&_>| {
                    self.hogs.has(site) || ended.iter().any(|it| it.site.as_ref() == site)
                };
                let symptom = (rules_for(kind).of_step)(&step);
                let symptom = symptom.filter(|it| kind != Hog || !is_told(it.site.as_ref()));
                let symptom = symptom
                    .filter(|_| !self.stacks.as_ref().is_some_and(|it| it.acquits(kind, frame)));
                ended.extend(streak.advance(kind, (before.ns, now_ns), symptom));
            }
            past.mark = after;
        }
        self.just_ended.clear();
        let complete = |finding: Finding| {
            let mut finding = finding.dated(&frame.source);
            if let Some(was) = self.active.iter().find(|it| it.is_same_as(&finding)) {
                (finding.blame, finding.stack) = (was.blame.clone(), was.stack.clone());
                finding.source_text.clone_from(&was.source_text);
            }
            self.stacks.iter().for_each(|stacks| stacks.explain(&mut finding, frame));
            finding
        };
        for finding in ended.into_iter().map(complete) {
            let was_told = self.active.contains(&finding);
            let finding = Finding { active: false, ..finding };
            self.just_ended.extend((!was_told).then(|| finding.clone()));
            self.run.log.put(finding);
        }
        let lasting = self.streaks.iter().filter_map(Streak::finding).cloned();
        let active = self.hogs.findings(&frame.source.runtime).chain(lasting);
        self.active = active.map(complete).collect();
    }

    /// Gives the frame that was observed last the findings of the whole run.
    pub fn conclude(&self, frame: &mut FrameData) {
        let mut run = self.run.clone();
        self.active.iter().chain(&self.active_in_stacks).for_each(|it| run.log.put(it.clone()));
        run.conclude(frame);
    }
}
