//! Polls that hold a processor. A program sends the holds that it has [`kept`]. For an eventlog or
//! any other source without them, they are [`inferred`].
//!
//! A long poll is no hog if it is in a `join`, or if the kernel kept its thread off the CPU, or the
//! whole process was stopped.

mod inferred;
mod kept;
mod long_poll;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::inferred::Inference;
pub use self::kept::is_hog;
use self::long_poll::{Held, LongPoll};
use super::streak::LINGER_NS;
use crate::finding::{Finding, FindingKind};
use crate::frame::{FrameData, Hold, Runtime};

const MOST_AT_ONCE: usize = 256;

#[derive(Default)]
pub(super) struct Hogs {
    inference: Inference,
    /// The ended holds in the frame before. `None` if those in the next are of the past.
    judged: Option<Vec<Hold>>,
    active: Vec<Hog>,
}

/// The long polls of one site that follow closely on each other.
struct Hog {
    worst: LongPoll,
    bounds: (u64, u64),
    /// The latest poll of each, by when it was last seen.
    last_held: Vec<(Held, u64)>,
    /// The most that were held at one time.
    held_together: BTreeSet<Held>,
    polls: u64,
}

impl Hog {
    fn new(first: LongPoll) -> Self {
        let (last_held, held_together) = Default::default();
        let mut hog =
            Self { bounds: first.bounds, worst: first.clone(), last_held, held_together, polls: 0 };
        hog.add(first);
        hog
    }

    fn takes(&self, poll: &LongPoll) -> bool {
        let began_ns = poll.bounds.1.saturating_sub(poll.ns);
        self.worst.site == poll.site && began_ns.saturating_sub(self.bounds.1) < LINGER_NS
    }

    fn add(&mut self, poll: LongPoll) {
        let goes_on =
            |&(it, until_ns): &(Held, u64)| Some(it) == poll.held && until_ns > poll.bounds.0;
        let is_new = match poll.held {
            Some(_) => !self.last_held.iter().any(goes_on),
            None => poll.bounds.0 >= self.bounds.1,
        };
        self.polls = (self.polls + u64::from(is_new)).max(1);
        self.bounds.1 = self.bounds.1.max(poll.bounds.1);
        self.last_held.retain(|&(it, until_ns)| Some(it) != poll.held && until_ns > poll.bounds.0);
        self.last_held.extend(poll.held.map(|it| (it, poll.bounds.1)));
        let is_worst = poll.severity() >= self.worst.severity();
        if self.last_held.len() + usize::from(is_worst) > self.held_together.len() {
            self.held_together = self.last_held.iter().map(|it| it.0).collect();
        }
        if is_worst {
            self.worst = poll;
        }
    }

    fn finding(&self, runtime: &Runtime) -> Finding {
        let symptom = self.worst.symptom(&self.held_together, runtime);
        let finding = symptom.into_finding(FindingKind::Hog, self.bounds.0, self.bounds.1);
        Finding { count: self.polls, ..finding }
    }
}

impl Hogs {
    /// Holds that ended before the first frame count if it `is_from_start` or `takes_earlier`.
    pub(super) fn new(is_from_start: bool, takes_earlier: bool) -> Self {
        let judged = (is_from_start || takes_earlier).then(Vec::new);
        Self { inference: Inference::new(is_from_start), judged, active: Vec::new() }
    }

    pub(super) fn findings<'a>(
        &'a self,
        runtime: &'a Runtime,
    ) -> impl Iterator<Item = Finding> + 'a {
        self.active.iter().map(|hog| hog.finding(runtime))
    }

    pub(super) fn has(&self, site: Option<&Arc<str>>) -> bool {
        self.active.iter().any(|it| it.worst.site.as_ref() == site)
    }

    /// Gives back the findings that have ended. One may have begun since the frame before, too.
    pub(super) fn observe(&mut self, frame: &FrameData) -> Vec<Finding> {
        let mut polls = match &frame.holds {
            Some(holds) => self.new_among(holds),
            None => self.inference.observe(frame),
        };
        polls.sort_by_key(|poll| poll.bounds.0);
        for poll in polls {
            match self.active.iter().position(|hog| hog.takes(&poll)) {
                Some(known) => self.active[known].add(poll),
                None if self.active.len() < MOST_AT_ONCE => self.active.push(Hog::new(poll)),
                None => {}
            }
        }
        let is_over = |hog: &mut Hog| frame.elapsed_ns.saturating_sub(hog.bounds.1) >= LINGER_NS;
        self.active.extract_if(.., is_over).map(|hog| hog.finding(&frame.source.runtime)).collect()
    }

    fn new_among(&mut self, holds: &[Hold]) -> Vec<LongPoll> {
        let key = |hold: &Hold| (hold.from_ns, hold.processor, hold.tid);
        let mut ended = Vec::from_iter(holds.iter().filter(|it| it.ended).cloned());
        ended.sort_by_key(key);
        let before = self.judged.replace(ended);
        let is_unjudged = |hold: &Hold| {
            before.as_ref().is_some_and(|all| all.binary_search_by_key(&key(hold), key).is_err())
        };
        holds.iter().filter(|it| !it.ended || is_unjudged(it)).filter_map(kept::judge).collect()
    }
}
