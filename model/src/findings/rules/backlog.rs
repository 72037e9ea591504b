//! Work that waits: by its measured waits, by its queue's length over its rate, or by its growth.

use crate::catalogue::{Counter, Gauge};
use crate::finding::Measure;
use crate::findings::advice;
use crate::findings::reading::Step;
use crate::findings::symptom::{Excess, Symptom};

const LONG_WAIT_NS: f64 = 200e6;
/// The share of the polls that must have waited so long.
const SHARE_OF_POLLS: f64 = 0.1;
/// Below this busy share, a queue that a frame sees is a passing burst.
const SATURATED: f64 = 0.75;
/// A worker that does not time its waits may be so many polls ahead of its count.
const UNPUBLISHED_POLLS: f64 = 61.0;
/// The length from which a growing queue is a fault.
const LONG_QUEUE: f64 = 32.0;
const CALLS_PER_BLOCKING_THREAD: f64 = 100.0;

const TASKS: usize = 0;
const BLOCKING: usize = 1;

pub(super) fn backlog(step: &Step) -> Option<Symptom> {
    let (advice, estimate_ns) =
        (advice::backlog(&step.frame.source.runtime), estimated_wait_ns(step));
    let long = |ns: Option<f64>| step.excess(ns?, LONG_WAIT_NS, Measure::Nanoseconds);
    let drains_quickly = estimate_ns.is_some_and(|ns| ns < LONG_WAIT_NS / 4.0);
    let of_tasks = if let Some(wait) = long(measured_wait_ns(step)) {
        Some(wait.told("A tenth of the ready tasks waited {} or more for a processor", advice))
    } else if let Some(wait) = long(estimate_ns.filter(|_| is_saturated(step))) {
        let ready = step.after.queues[TASKS].length;
        Some(wait.told(
            &format!(
                "With {ready} in the queues, at the present pace a ready task waits about {{}}"
            ),
            advice,
        ))
    } else {
        growth(step, TASKS, "The queue of ready tasks kept growing, to {}", advice)
            .filter(|_| !drains_quickly)
    };
    let of_tasks = of_tasks.map(|it| it.at(step.main_site(|it| &it.ticks)));
    match of_tasks {
        Some(symptom) if symptom.is_sure => Some(symptom),
        unsure => of_blocking_pool(step).or(unsure),
    }
}

fn of_blocking_pool(step: &Step) -> Option<Symptom> {
    // Read from outside, it comes with the stacks that make it a `pool-full`.
    (!step.frame.rows_are_threads()).then_some(())?;
    let advice = advice::BLOCKING_POOL;
    let most =
        step.after.gauges.get(Gauge::BlockingThreads)?.max(1) as f64 * CALLS_PER_BLOCKING_THREAD;
    match step.excess(standing(step, BLOCKING), most, Measure::Count) {
        Some(calls) => Some(calls.told("{} calls stood in the queue of the blocking pool", advice)),
        None => {
            growth(step, BLOCKING, "The queue of the blocking pool kept growing, to {}", advice)
        }
    }
}

fn measured_wait_ns(step: &Step) -> Option<f64> {
    let now = step.after.ready_wait.as_ref()?;
    // Unpacking a histogram is dear, and most have never had a long wait.
    if !step.reaches(now.max_ns()? as f64, LONG_WAIT_NS) {
        return None;
    }
    let mut waits = now.histogram()?.clone();
    match &step.before.ready_wait {
        Some(was) => waits.subtract(was.histogram()?).ok()?,
        None if step.before.ns == 0 => {}
        None => return None,
    }
    // Over a long step, the waits of one burst at start-up would pass for a lasting fault.
    let lasts = step.ns() < 2e9 || is_saturated(step);
    (lasts && !waits.is_empty()).then(|| waits.value_at_quantile(1.0 - SHARE_OF_POLLS) as f64)
}

/// By Little's law.
fn estimated_wait_ns(step: &Step) -> Option<f64> {
    let unpublished = match step.after.ready_wait {
        Some(_) => 0.0,
        None => UNPUBLISHED_POLLS * step.processors() as f64,
    };
    let runs = step.rise(Counter::TasksRuns).map(|runs| runs + unpublished);
    let (runs, standing) = (runs.or(step.rise(Counter::TasksSlices))?, standing(step, TASKS));
    Some(if runs > 0.0 { standing / runs } else { standing.min(1.0) } * step.ns())
}

fn is_saturated(step: &Step) -> bool {
    match step.cores(Counter::TimeBusy) {
        Some(busy) => busy >= SATURATED * step.processors() as f64,
        None => step.after.gauges.get(Gauge::ProcessorsIdle) == Some(0),
    }
}

/// The lesser of a queue's lengths at the two ends.
fn standing(step: &Step, queue: usize) -> f64 {
    step.before.queues[queue].length.min(step.after.queues[queue].length) as f64
}

/// A queue that only jumps about seldom sets one record after another, and one that fills at
/// start-up stops short. Once found, it must only stay about as long as it was.
fn growth(step: &Step, queue: usize, fact: &str, advice: &str) -> Option<Symptom> {
    let (was, now) = (step.before.queues[queue], step.after.queues[queue]);
    let length = now.length as f64;
    let is_record = length >= was.high * 1.01 + 2.0 && now.growth >= was.growth / 3.0;
    let stays = step.is_found && length >= LONG_QUEUE && step.reaches(length, was.high);
    // One step cannot tell growth from a jump.
    let is_sure = length >= LONG_QUEUE && was.growth > 0.0;
    let excess = Excess { value: length, threshold: LONG_QUEUE, unit: Measure::Count };
    (is_record || stays).then(|| excess.told(fact, advice).sure_if(is_sure))
}
