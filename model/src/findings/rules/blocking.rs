//! Polls that block again and again, each too briefly to be a hog by itself.

use crate::finding::Measure;
use crate::findings::advice;
use crate::findings::reading::{SLOW_POLL_NS, Step};
use crate::findings::symptom::Symptom;
use crate::findings::usage::Manner;
use crate::frame::Site;
use crate::units::time;

/// The cores' worth of time that those polls must take.
const LEAST_HELD: f64 = 0.1;
/// The same for a whole run, however quiet: their time in all, and its share of the busy time.
const LEAST_HELD_NS: f64 = 1e9;
const LEAST_OF_BUSY: f64 = 0.1;
/// The timer ticks three times as often, but not in a process that is stopped.
const LONGEST_TICK_NS: f64 = 30e6;

pub(super) fn slow_polls(step: &Step) -> Option<Symptom> {
    holding_for(step, LEAST_HELD * step.ns())
}

pub(super) fn slow_polls_of_a_run(run: &Step) -> Option<Symptom> {
    let busy_ns: f64 = run.usages().map(|it| it.busy_ns as f64).sum();
    holding_for(run, LEAST_HELD_NS.max(LEAST_OF_BUSY * busy_ns))
}

fn holding_for(step: &Step, least_ns: f64) -> Option<Symptom> {
    let slow = step.after.slow_sites.iter().filter_map(|now| {
        let was = step.before.slow_sites.iter().find(|was| was.site == now.site);
        let rise = |read: fn(&Site) -> Option<u64>| {
            Some(read(now)?.checked_sub(was.map_or(Some(0), read)?)? as f64)
        };
        let (held_ns, polls) = (rise(|it| it.timed_run_ns)?, rise(|it| it.timed_runs)?);
        let was_seen = rise(|it| Some(it.samples))? * LONGEST_TICK_NS >= held_ns;
        let mean = step.excess(held_ns / polls, SLOW_POLL_NS, Measure::Nanoseconds)?;
        (was_seen && step.reaches(held_ns, least_ns)).then_some((held_ns, mean, now))
    });
    let (held_ns, mean, site) = slow.max_by(|one, other| one.0.total_cmp(&other.0))?;
    // Polls that compute are as long on any machine that is busy enough.
    let asleep_ns: f64 = step.usages().filter_map(|it| it.asleep_ns()).map(|ns| ns as f64).sum();
    let throttled_ns = step.rise_of(|it| it.process.throttled_ns).unwrap_or(0.0);
    if asleep_ns - throttled_ns < held_ns / 2.0 {
        return None;
    }
    let (name, longest) = (&site.site, time(site.longest_run_ns));
    let fact = format!(
        "Polls of {name:.200} held a processor, asleep, for up to {longest} and on average {{}}"
    );
    let advice = advice::hog(&step.frame.source.runtime, Manner::Asleep);
    Some(mean.told(&fact, advice).at(Some(name.clone())))
}
