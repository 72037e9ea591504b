//! One worker's state, busy time and hold, from what Tokio publishes of it.
//!
//! Note "Progress": a worker publishes its numbers when it parks or unparks, and every `event_interval`
//! turns of its loop: 61 by default, of up to four polls each. So a blocked one is awake with numbers that stand still. That time is booked as busy
//! while it passes, and taken off what Tokio publishes afterwards. It proves no single long poll,
//! because many shorter ones look the same.

use std::time::{Duration, Instant};

use sparktop_model::frame::State;

/// From this length on, a worker's row shows its silence.
const SILENCE: Duration = Duration::from_millis(250);
/// Busy time that is published late is booked as soon as there is room, up to this much.
const MOST_OWED: Duration = Duration::from_millis(100);

/// The numbers that every build of Tokio publishes for a worker.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Published {
    pub(super) busy: Duration,
    pub(super) parks_and_unparks: u64,
}

impl Published {
    pub(super) fn is_parked(self) -> bool {
        self.parks_and_unparks % 2 == 1
    }
}

/// What one look at a worker found.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub(super) at: Instant,
    pub(super) published: Published,
    /// Those that hooks or labels have seen.
    pub(super) polls_begun: u64,
    /// False if nothing could be holding it. A runtime that has shut down, or that nobody drives,
    /// also has numbers that stand still.
    pub(super) may_have_work: bool,
}

pub(super) struct Progress {
    pub(super) latest: Observation,
    pub(super) state: State,
    pub(super) busy: Duration,
    /// Booked, and not yet published.
    advanced: Duration,
    /// Published, and not yet booked.
    owed: Duration,
    pub(super) silent_since: Instant,
}

impl Progress {
    pub(super) fn new(first: Observation) -> Self {
        let zero = Duration::ZERO;
        let (state, silent_since) = (State::Unknown, first.at);
        Self { latest: first, state, busy: zero, advanced: zero, owed: zero, silent_since }
    }

    /// See Note "Progress".
    pub(super) fn update(&mut self, look: Observation) {
        let before = std::mem::replace(&mut self.latest, look);
        let gap = look.at - before.at;
        let has_published = look.published != before.published;
        self.state = match look.published.is_parked() {
            true => State::Halted,
            false if has_published || look.may_have_work => State::Running,
            false => State::Unknown,
        };
        let stands_still = !has_published && self.state == State::Running && before.may_have_work;
        if has_published {
            let rise = look.published.busy.saturating_sub(before.published.busy);
            self.owed += rise.saturating_sub(std::mem::take(&mut self.advanced));
        } else if stands_still {
            self.owed += gap;
            self.advanced += gap;
        }
        let booked = self.owed.min(gap);
        self.busy += booked;
        self.owed = (self.owed - booked).min(MOST_OWED);
        if !stands_still || look.polls_begun != before.polls_begun {
            self.silent_since = look.at;
        }
    }

    /// Whether the latest look found it awake, with no sign of progress since the one before.
    pub(super) fn stands_still(&self) -> bool {
        self.silent_since < self.latest.at
    }

    /// At least how long it has been awake with no sign of progress, once that is too long.
    pub(super) fn silence(&self) -> Option<Duration> {
        Some(self.latest.at - self.silent_since).filter(|&silence| silence >= SILENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks every 10 ms. `published` gives the busy ms and the parks and unparks at a time in ms.
    fn follow(may_have_work: bool, published: impl Fn(u64) -> (u64, u64)) -> Vec<(u64, bool)> {
        let start = Instant::now();
        let look = |ms: u64| {
            let (busy_ms, parks_and_unparks) = published(ms);
            let published = Published { busy: Duration::from_millis(busy_ms), parks_and_unparks };
            Observation {
                at: start + Duration::from_millis(ms),
                published,
                polls_begun: 0,
                may_have_work,
            }
        };
        let mut progress = Progress::new(look(0));
        let step = |tick: u64| {
            progress.update(look(tick * 10));
            (progress.busy.as_millis() as u64, progress.silence().is_some())
        };
        (0..=200).map(step).collect()
    }

    #[test]
    fn a_blocked_worker_is_busy_meanwhile_and_not_again_when_tokio_says_so() {
        let seen = follow(true, |ms| if ms < 1000 { (0, 2) } else { (1000, 3) });
        assert_eq!([seen[20], seen[50]], [(200, false), (500, true)]);
        assert_eq!([seen[100], seen[200]], [(1000, false), (1000, false)]);
    }

    #[test]
    fn polls_of_four_milliseconds_are_full_load_and_no_hold() {
        let seen = follow(true, |ms| (ms / 244 * 244, 2));
        assert!(seen.iter().all(|&(_, held)| !held));
        assert!((1980..=2000).contains(&seen[200].0), "{seen:?}");
    }

    #[test]
    fn a_parked_worker_and_one_with_no_work_are_neither_busy_nor_held() {
        for seen in [follow(true, |_| (70, 5)), follow(false, |_| (70, 4))] {
            assert!(seen.iter().all(|&it| it == (0, false)));
        }
    }
}
