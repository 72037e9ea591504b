//! Sparks that are too many, too small or of no use.

use std::ops::Range;

use crate::catalogue::{Counter, Gauge};
use crate::finding::Measure;
use crate::findings::advice;
use crate::findings::reading::Step;
use crate::findings::symptom::Symptom;

const OVERFLOWED_SHARE: f64 = 0.1;
const LEAST_OVERFLOWED: f64 = 1000.0;

const WASTED_SHARE: f64 = 0.8;
const LEAST_WASTED: f64 = 20.0;
/// In cores.
const LONE_WORKER: Range<f64> = 0.3..1.35;

const MAKING_SHARE: f64 = 0.2;
/// In a second of work, where the cost of a spark is not measured.
const MOST_SPARKS: f64 = 4e6;
/// With less work than this, in cores and in all, nothing much is lost.
const LEAST_BUSY: f64 = 0.2;
const LEAST_BUSY_NS: f64 = 80e6;

pub(super) fn overflow(step: &Step) -> Option<Symptom> {
    let dropped =
        step.rise(Counter::SparksOverflowed).filter(|&it| step.reaches(it, LEAST_OVERFLOWED))?;
    let excess = step.excess(dropped / step.spark_calls()?, OVERFLOWED_SHARE, Measure::Share)?;
    let advice = advice::spark_overflow(&step.frame.source.runtime);
    let symptom = excess.told("{} of the sparks were dropped at a full pool", advice);
    Some(symptom.at(step.main_site(|it| &it.overflows)))
}

pub(super) fn waste(step: &Step) -> Option<Symptom> {
    let lost = step.rise_of(|it| it.total.sum([Counter::SparksPruned, Counter::SparksFizzled]))?;
    let lost = lost - step.rise(Counter::SparksInlined).unwrap_or(0.0);
    let share = lost / (lost + step.rise(Counter::SparksConverted)?);
    // Sparks also fizzle where every processor has work already, or there is only one.
    let working = step.cores(Counter::TimeBusy).or_else(|| step.cores(Counter::OsCpu))?;
    let processors = match step.processors() {
        0 => step.after.gauges.get(Gauge::ProcessorsAlive)? as usize,
        rows => rows,
    };
    let is_lone = processors > 1 && LONE_WORKER.contains(&working);
    let excess = step.excess(share, WASTED_SHARE, Measure::Share)?;
    let advice = advice::spark_waste(&step.frame.source.runtime);
    (is_lone && step.reaches(lost, LEAST_WASTED) && working * step.ns() >= LEAST_BUSY_NS).then(
        || {
            let fact =
                "{} of the sparks were collected or fizzled, so about one processor did the work";
            excess.told(fact, advice).at(step.main_site(|it| &it.sparks))
        },
    )
}

pub(super) fn tiny(step: &Step) -> Option<Symptom> {
    let busy_ns = step.rise(Counter::TimeBusy).or_else(|| step.rise(Counter::OsCpu))?;
    // Busy time goes on while the kernel gives the CPU to somebody else.
    let work_ns = busy_ns.min(step.rise(Counter::OsCpu).unwrap_or(f64::MAX));
    if busy_ns < LEAST_BUSY_NS.max(LEAST_BUSY * step.ns()) {
        return None;
    }
    let advice = advice::tiny_sparks(&step.frame.source.runtime);
    let symptom = match step.making_ns() {
        Some(ns) => step
            .excess(ns / work_ns.max(ns), MAKING_SHARE, Measure::Share)?
            .told("Making sparks took {} of the work", advice),
        None => step
            .excess(step.spark_calls()? * 1e9 / work_ns, MOST_SPARKS, Measure::PerSecond)?
            .told("{} sparks were made in each second of work", advice),
    };
    Some(symptom.at(step.main_site(|it| &it.sparks)))
}
