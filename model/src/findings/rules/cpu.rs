//! CPU time that is wasted, or that the kernel does not give.

use crate::catalogue::Counter;
use crate::finding::Measure;
use crate::findings::advice;
use crate::findings::reading::Step;
use crate::findings::symptom::Symptom;
use crate::units::percent;

const OVERHEAD_SHARE: f64 = 0.5;
/// A program that uses fewer cores than this is as good as idle.
const LEAST_CPU: f64 = 0.05;
/// Fewer sleeps a second than this cost little, whatever their share.
const LEAST_SLEEPS: f64 = 2000.0;
/// To sleep until a socket or a timer is ready is no waste. Another processor watches meanwhile, and may help.
const SLEEPS_PER_EVENT: f64 = 3.0;
/// Fewer cores than this search at little cost, whatever their share.
const LEAST_SEARCH: f64 = 0.3;
/// In a second of CPU time. A sleep and its wake take some microseconds.
const MOST_SLEEPS: f64 = 40_000.0;

/// With fewer cores than this, they may be those of a light load on timers.
const LEAST_UNTIMED_CPU: f64 = 0.25;
const THROTTLED_SHARE: f64 = 0.25;
/// Threads that want to run, for each CPU that the process may use.
const THREADS_PER_CPU: f64 = 2.5;
/// Of the time in which the threads could run. Ordinary neighbours stay below it.
const WAITING_SHARE: f64 = 0.9;
/// The same on a single CPU, which the kernel cannot trade for a quieter one.
const WAITING_SHARE_ON_ONE_CPU: f64 = 0.7;
/// In cores. A program that mostly sleeps waits after each wake, and loses little by it.
const LEAST_DEMAND: f64 = 0.9;

pub(super) fn sleep_thrash(step: &Step) -> Option<Symptom> {
    let of_process = || Some(step.rise_of(|it| it.process.cpu_ns)? / step.ns());
    let cpu = step.cores(Counter::OsCpu).filter(|&it| it > 0.0).or_else(of_process);
    let cpu = cpu.filter(|&it| step.reaches(it, LEAST_CPU))?;
    let sleeps = step.rate(Counter::SleepHalts).or(step.rate(Counter::OsSwitchesVoluntary))?;
    let advice = advice::sleep_thrash(&step.frame.source.runtime);
    let symptom = match step.cores(Counter::TimeSearch).zip(step.cores(Counter::TimeBusy)) {
        Some((search, busy)) => {
            let search = (search - step.cores(Counter::SparksWait).unwrap_or(0.0)).max(0.0);
            // Busy and search time go on while the thread waits for a CPU.
            let on_cpu = cpu / (cpu + step.cores(Counter::OsWait).unwrap_or(0.0));
            let events =
                [Counter::IoEvents, Counter::TimersFired].map(|it| step.rate(it).unwrap_or(0.0));
            let needless = sleeps - SLEEPS_PER_EVENT * (events[0] + events[1]);
            let is_restless =
                step.reaches(needless, LEAST_SLEEPS) || step.reaches(search * on_cpu, LEAST_SEARCH);
            step.excess(
                (1.0 - busy / cpu).max(search / (search + busy)),
                OVERHEAD_SHARE,
                Measure::Share,
            )
            .filter(|_| is_restless)?
            .told("Halting, waking and searching took {} of the CPU time", advice)
        }
        None => step
            .excess(sleeps / cpu, MOST_SLEEPS, Measure::PerSecond)
            .filter(|_| step.reaches(cpu, LEAST_UNTIMED_CPU))?
            .told("Threads slept and woke {} times in each second of CPU time", advice),
    };
    Some(symptom.at(step.main_site(|it| &it.ticks)))
}

pub(super) fn starved(step: &Step) -> Option<Symptom> {
    throttled(step).or_else(|| kept_waiting(step))
}

fn throttled(step: &Step) -> Option<Symptom> {
    let quota = step.after.process.cpu_quota?;
    // The group is older than the process, and may be held back for the sake of its other members.
    let held_ns =
        step.after.process.throttled_ns?.checked_sub(step.before.process.throttled_ns?)?;
    let cpu_ns = step.rise_of(|it| it.process.cpu_ns).or(step.rise(Counter::OsCpu))?;
    let share = held_ns as f64 / (held_ns as f64 + cpu_ns);
    let is_ours = step.reaches(cpu_ns / step.ns(), quota / 2.0);
    let excess = step.excess(share, THROTTLED_SHARE, Measure::Share).filter(|_| is_ours)?;
    let fact =
        format!("A CPU quota of {} throttled the threads for {{}} of their time", percent(quota));
    let fewer = advice::fewer_threads(&step.frame.source.runtime);
    Some(excess.told(&fact, &format!("{fewer} to fit the quota, or raise that.")))
}

/// The cores' worth of time in which threads waited for a CPU, and in which they could run.
fn waiting_and_demand(step: &Step) -> Option<(f64, f64)> {
    if let Some(waiting) = step.cores(Counter::OsWait) {
        return Some((waiting, waiting + step.cores(Counter::OsCpu)?));
    }
    // Without the kernel's view, busy workers may be asleep, but hardly while the CPUs are full.
    let (busy, cpu) =
        (step.cores(Counter::TimeBusy)?, step.rise_of(|it| it.process.cpu_ns)? / step.ns());
    (cpu >= step.after.process.allowed_cpu_count()? as f64 / 2.0).then_some((busy - cpu, busy))
}

fn kept_waiting(step: &Step) -> Option<Symptom> {
    let ((waiting, demand), cpus) =
        (waiting_and_demand(step)?, step.after.process.allowed_cpu_count());
    if let Some(cpus) = cpus
        && demand >= THREADS_PER_CPU * cpus as f64
    {
        let excess = step.excess(waiting / demand, 1.0 - 1.0 / THREADS_PER_CPU, Measure::Share)?;
        let plural = if cpus == 1 { "" } else { "s" };
        let fact = format!(
            "{demand:.0} threads shared {cpus} CPU{plural}, and waited for {{}} of their time"
        );
        let fewer = advice::fewer_threads(&step.frame.source.runtime);
        return Some(excess.told(&fact, &format!("{fewer} to {cpus}, or allow more CPUs.")));
    }
    // Its threshold is so near what neighbours cause that a lenient one would never let go.
    let strict = Step { is_found: false, ..*step };
    let threshold = if cpus == Some(1) { WAITING_SHARE_ON_ONE_CPU } else { WAITING_SHARE };
    let excess = strict.excess(waiting / demand, threshold, Measure::Share)?;
    let symptom = || {
        excess
            .told("Threads that could run waited for a CPU for {} of their time", advice::NEIGHBOUR)
    };
    step.reaches(demand, LEAST_DEMAND).then(symptom)
}
