//! Processors whose time goes to something else than the program's work.

use std::ops::RangeInclusive;

use crate::catalogue::Counter;
use crate::finding::Measure;
use crate::findings::advice;
use crate::findings::reading::{Reading, Step};
use crate::findings::symptom::Symptom;
use crate::frame::{ProcessorFrame, State};

/// The share of the processors beyond the first that must be idle.
const OTHERS_IDLE: f64 = 0.8;
/// The cores' worth of work that is "about one", if one processor does nearly all of it.
const ABOUT_ONE: RangeInclusive<f64> = 0.75..=1.3;
/// The same if the work moves about. A light load on all processors can look like that.
const CLOSE_TO_ONE: RangeInclusive<f64> = 0.88..=1.12;
/// The looks in a row that must find one processor at work, with and without times to back them.
const LOOKS: [u32; 2] = [3, 8];
/// With fewer cores' worth of CPU than this, a busy processor is asleep, even among neighbours.
const NO_CPU: f64 = 0.04;

const GC_SHARE: f64 = 0.4;
const LEAST_GC_NS: f64 = 100e6;

pub(super) fn serial(step: &Step) -> Option<Symptom> {
    let (processors, rows) = (step.processors(), &step.frame.processors);
    if processors < 2 || step.after.process.cpu_quota.is_some_and(|cores| cores <= 1.0) {
        return None;
    }
    let (row, [share, gc]) = step.busiest()?;
    let outside_gc = (1.0 - gc).max(0.5);
    let busy = step.cores(Counter::TimeBusy).map(|cores| cores / outside_gc);
    let runnable =
        step.cores(Counter::OsCpu).map(|it| it + step.cores(Counter::OsWait).unwrap_or(0.0));
    // A processor without a state may only be late with its times. One that sleeps does no work.
    let is_late =
        busy.is_some() && !step.frame.last && rows.iter().any(|it| it.state == State::Unknown);
    let is_seen = |row: &ProcessorFrame| row.os_state.is_some();
    let sleeps = runnable.is_some_and(|cores| cores < 0.5) && rows.iter().all(is_seen);
    let uses_no_cpu =
        step.rise_of(|it| it.process.cpu_ns).is_some_and(|ns| ns < NO_CPU * step.ns());
    if is_late || sleeps || (uses_no_cpu && runnable.is_none_or(|cores| cores < 0.5)) {
        return None;
    }
    let is_one_row = share / outside_gc >= *ABOUT_ONE.start();
    // A runtime's helper threads wait for a CPU too, so waiting only makes up for the first core.
    let of_threads =
        runnable.zip(step.cores(Counter::OsCpu)).map(|(all, cpu)| all.min(cpu.max(1.0)));
    let (working, lone_worker) = (busy.or(of_threads), step.lone_worker);
    let is_alone = lone_worker.looks > 0 && lone_worker.since_ns <= step.before.ns;
    let is_sure = match working {
        Some(cores) if (is_one_row || step.is_found) && ABOUT_ONE.contains(&cores) => true,
        Some(cores) if is_alone && CLOSE_TO_ONE.contains(&cores) => lone_worker.looks >= LOOKS[0],
        None if is_alone => lone_worker.looks >= LOOKS[1],
        _ => return None,
    };
    let others = processors - 1;
    let idle = 1.0 - (working.unwrap_or(1.0) - 1.0).max(0.0) / others as f64;
    let rest =
        if others == 1 { "the other was".into() } else { format!("the other {others} were") };
    let fact = format!("About one processor worked, and {rest} idle for {{}} of the time");
    let excess = step.excess(idle, OTHERS_IDLE, Measure::Share)?;
    let site = step.main_site(|it| &it.ticks).or(rows[row].0.site.clone().filter(|_| is_one_row));
    Some(excess.told(&fact, advice::serial(&step.frame.source.runtime)).at(site).sure_if(is_sure))
}

pub(super) fn gc_bound(step: &Step) -> Option<Symptom> {
    let (_, [_, share]) = step.busiest().filter(|(_, [_, gc])| step.reaches(*gc, GC_SHARE))?;
    let paused_ns = |it: &Reading| {
        let pauses = it.gc_pause.as_ref()?.histogram()?;
        Some((pauses.mean() * pauses.len() as f64) as u64)
    };
    let share = step.rise_of(paused_ns).map_or(share, |ns| share.min(ns / step.ns()));
    let excess = step
        .excess(share, GC_SHARE, Measure::Share)
        .filter(|_| share * step.ns() >= LEAST_GC_NS)?;
    Some(excess.told(
        "Garbage collection took {} of the time",
        advice::gc_bound(&step.frame.source.runtime, step.processors()),
    ))
}
