//! The threads outside the cluster, of which a trace has only the moments when they touch it.
//!
//! The first that waits for the cluster is the *main* thread. Its time counts as serial work while the
//! cluster has nothing to do, and as nothing while the two overlap: then it is most often asleep. The
//! others are *sources* of events, such as timers, which a faster machine does not hurry.

use super::{BodyKind, BodyStep, Op, SiteNumber, push_step};

/// A moment of the trace.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TraceTime {
    /// Since the cluster was first given work.
    pub(super) ns: u64,
    /// How much of that it had nothing running.
    pub(super) idle_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct Outsider {
    /// Each operation, when it came, and the stretch of the thread's own time before it.
    deeds: Vec<(Op, u64, TraceTime)>,
    latest: TraceTime,
    is_waiting: bool,
    /// Of the time since `latest`.
    without_cpu_ns: u64,
    pub(super) has_waited: bool,
    /// The wakes that its next resumption is due to.
    pub(super) wakes: Vec<Op>,
}

impl Outsider {
    pub(super) fn does(&mut self, op: Op, now: TraceTime) {
        // A wait that seemed to be for a timer was for this.
        if matches!(op, Op::Await(_) | Op::Need(_)) {
            self.deeds.pop_if(|(op, ..)| matches!(op, Op::Delay(_)));
        }
        let earlier = std::mem::replace(&mut self.latest, now);
        let idle_ns = (now.idle_ns - earlier.idle_ns)
            .saturating_sub(std::mem::take(&mut self.without_cpu_ns));
        let stretch = TraceTime { ns: now.ns - earlier.ns, idle_ns };
        self.deeds.push((op, now.ns, stretch));
    }

    /// The time up to now is accounted for elsewhere.
    pub(super) fn skip_to(&mut self, now: TraceTime) {
        (self.latest, self.without_cpu_ns) = (now, 0);
    }

    pub(super) fn lacked_a_cpu(&mut self, ns: u64) {
        self.without_cpu_ns = self.without_cpu_ns.saturating_add(ns);
    }

    pub(super) fn waits(&mut self, now: TraceTime) {
        self.does(Op::Nothing, now);
        (self.is_waiting, self.has_waited) = (true, true);
    }

    pub(super) fn resumes(&mut self, now: TraceTime) {
        if std::mem::take(&mut self.is_waiting) {
            let waited = Op::Delay(microseconds(now.ns - self.latest.ns));
            self.skip_to(now);
            let causes =
                if self.wakes.is_empty() { vec![waited] } else { std::mem::take(&mut self.wakes) };
            causes.into_iter().for_each(|cause| self.does(cause, now));
        }
    }

    pub(super) fn into_steps(mut self, kind: BodyKind, site: SiteNumber) -> Vec<BodyStep> {
        // What it does after the last work that it starts or waits for is not part of the run.
        while self.deeds.pop_if(|(op, ..)| matches!(op, Op::Nothing | Op::Delay(_))).is_some() {}
        let (mut steps, mut owed_ns) = (Vec::new(), 0);
        for (op, at_ns, stretch) in self.deeds {
            if kind == BodyKind::Main {
                push_step(&mut steps, stretch.idle_ns, site, op);
                continue;
            }
            owed_ns += stretch.ns;
            if owed_ns >= 1000 {
                let pause = match self.has_waited {
                    true => Op::Delay(microseconds(owed_ns)),
                    false => Op::Until(microseconds(at_ns)),
                };
                push_step(&mut steps, 0, site, pause);
                owed_ns %= 1000;
            }
            push_step(&mut steps, 0, site, op);
        }
        steps
    }
}

fn microseconds(ns: u64) -> u32 {
    u32::try_from(ns / 1000).unwrap_or(u32::MAX)
}
