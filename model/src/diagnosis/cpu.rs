//! CPU time that buys nothing, or that only one worker gets: `spin`, `serial` and `gc-bound`.

use super::by_key::{grouped, heaviest};
use super::episodes::Episodes;
use super::recent::{Activity, Recent, RecentWindow, Spell, WINDOW_NS, main_stack, span_of};
use crate::finding::{Finding, FindingKind, Measure};
use crate::findings::{Excess, advice};
use crate::frame::Runtime;
use crate::inspection::Effort;
use crate::stack::{Location, Role};

/// Of a task's or thread's CPU time.
const POLLING_SHARE: f64 = 0.75;
/// The same of all the workers together, for a task that is only known to yield.
const YIELDING_SHARE: f64 = 0.9;
/// With more than this going to sends and writes, things are getting done.
const MOST_PASSING: f64 = 0.02;
/// In cores.
const LEAST_SPINNING: f64 = 0.4;
const LEAST_SAMPLES: usize = 15;
/// Of the time.
const LONE_SHARE: f64 = 0.65;
/// In cores, with the program's other threads.
const MOST_BESIDE_LONE: f64 = 1.45;
const COLLECTING_SHARE: f64 = 0.25;
const LEAST_CORES: f64 = 0.5;

pub(super) fn judge(recent: &Recent, episodes: &mut Episodes) {
    let Some(window) = recent.window(WINDOW_NS) else { return };
    let running = Vec::from_iter(window.spells().filter(|it| it.effort().is_some()));
    spin(window, &running, episodes);
    [serial(window, &running), gc_bound(window, &running)]
        .into_iter()
        .flatten()
        .for_each(|it| episodes.report((), it));
}

fn entry(spell: &Spell) -> Option<&Location> {
    if let Activity::Running { entry, .. } = &spell.activity { entry.as_ref() } else { None }
}

fn spin(window: RecentWindow, running: &[&Spell], episodes: &mut Episodes) {
    let worth = |spells: &[&Spell], effort| {
        window.threads_worth(spells.iter().copied().filter(|it| it.effort() == Some(effort)))
    };
    let on_workers = Vec::from_iter(
        running
            .iter()
            .copied()
            .filter(|it| it.role.is_some_and(|it| it.polls_tasks() || it == Role::GoWorker)),
    );
    let scheduling = worth(&on_workers, Effort::Scheduling);
    let in_tasks = window.threads_worth(on_workers.iter().copied()) - scheduling;
    let in_own_code = running.iter().filter(|it| it.effort() != Some(Effort::Scheduling));
    for (function, spells) in
        grouped(in_own_code.filter_map(|&it| Some((&entry(it)?.function, it))))
    {
        let all = window.threads_worth(spells.iter().copied());
        // Each task is charged for the scheduler's time in proportion to its own.
        let is_task = on_workers.iter().any(|it| std::ptr::eq(*it, spells[0]));
        let overhead =
            if is_task && in_tasks > 0.0 { scheduling * (all / in_tasks).min(1.0) } else { 0.0 };
        // A line that mostly polls does so with its own instructions too, which are many in a debug build.
        let lines =
            grouped(spells.iter().map(|&it| (it.stack.own().filter(|it| it.line.is_some()), it)));
        let polling_of = |(line, there): &(Option<_>, Vec<_>)| match (
            worth(there, Effort::Polling),
            worth(there, Effort::Work),
        ) {
            (polling, work) if line.is_some() && polling >= work => polling + work,
            (polling, _) => polling,
        };
        let (polling, passing) =
            (lines.iter().map(polling_of).sum::<f64>(), worth(&spells, Effort::Passing));
        let share = (polling + overhead) / (all + overhead);
        let is_spinning = share >= POLLING_SHARE
            && polling + overhead >= LEAST_SPINNING
            && passing <= MOST_PASSING * all;
        let polls = spells.iter().copied().filter(|it| it.effort() == Some(Effort::Polling));
        let Some(stack) =
            main_stack(polls).filter(|_| is_spinning && spells.len() >= LEAST_SAMPLES)
        else {
            continue;
        };
        episodes.report(function, spinning(all + overhead, share, &spells).blaming(&stack));
    }
    // A task that only yields is hardly ever caught in its own code.
    let (all, useless) = (in_tasks + scheduling, scheduling + worth(&on_workers, Effort::Polling));
    let yielding = heaviest(window.censuses().filter_map(|it| Some((it.yielding.as_ref()?, 1))));
    let restless = heaviest(window.censuses().filter_map(|it| Some((it.restless.as_ref()?, 1))));
    let never_rests = |&(_, times): &(_, u64)| {
        times as f64 >= YIELDING_SHARE * window.censuses().count() as f64
            && worth(&on_workers, Effort::Passing) <= MOST_PASSING * all
    };
    if let Some((stack, _)) =
        yielding.or(restless.filter(never_rests)).filter(|&(_, times)| times >= 2)
        && useless >= LEAST_SPINNING
        && useless >= YIELDING_SHARE * all
        && on_workers.len() >= LEAST_SAMPLES
        && episodes.reported().all(|it| it.kind != FindingKind::Spin)
    {
        let entry = stack.locations().iter().rfind(|it| it.own && !it.is_go_wrapper());
        entry.into_iter().for_each(|it| {
            episodes.report(&it.function, spinning(all, useless / all, &on_workers).blaming(stack))
        });
    }
}

fn spinning(cores: f64, share: f64, spells: &[&Spell]) -> Finding {
    let excess = Excess { value: share, threshold: POLLING_SHARE, unit: Measure::Share };
    let fact = format!(
        "A loop keeps {cores:.1} cores busy, and {{}} of that goes on polling and yielding"
    );
    let advice = "Make it wait: leave out a branch that is always ready, and block or sleep in place of trying again.";
    let (from_ns, until_ns) = span_of(spells);
    excess.told(&fact, advice).into_finding(FindingKind::Spin, from_ns, until_ns)
}

fn serial(window: RecentWindow, running: &[&Spell]) -> Option<Finding> {
    let workers = window.moments().last().map(|it| it.rayon_workers).filter(|&count| count > 1)?;
    // Small jobs that come one at a time are a light load, and move from worker to worker.
    let pairs = window.moments().zip(window.moments().skip(1));
    let lone = Vec::from_iter(
        pairs
            .filter(|(was, now)| now.lone_worker.is_some() && was.lone_worker == now.lone_worker)
            .map(|it| it.1),
    );
    let lone_ns = lone.iter().map(|it| it.length_ns as f64).sum::<f64>();
    let cores = lone.iter().map(|it| it.runnable_ns as f64).sum::<f64>() / lone_ns;
    (lone_ns >= LONE_SHARE * window.ns && (0.9..=MOST_BESIDE_LONE).contains(&cores))
        .then_some(())?;
    let excess = Excess {
        value: (lone_ns / window.ns).min(1.0),
        threshold: LONE_SHARE,
        unit: Measure::Share,
    };
    let advice = "Split the work into smaller pieces, as with_max_len does, so that the others can steal some.";
    let symptom = excess.told(
        &format!("One of Rayon's {workers} workers worked alone for {{}} of the time"),
        advice,
    );
    let finding =
        symptom.into_finding(FindingKind::Serial, lone.first()?.at_ns, lone.last()?.at_ns);
    // The piece that was not split is the job, and not what it calls.
    let jobs = running.iter().copied().filter(|it| it.role == Some(Role::RayonWorker));
    let Some((job, _)) = heaviest(jobs.clone().filter_map(|it| Some((entry(it)?, it.length_ns))))
    else {
        return Some(finding);
    };
    Some(Finding {
        blame: Some(job.clone()),
        stack: main_stack(jobs.filter(|it| entry(it) == Some(job))),
        ..finding
    })
}

fn gc_bound(window: RecentWindow, running: &[&Spell]) -> Option<Finding> {
    let cpu_ns = |it: &&Spell| {
        if let Activity::Running { cpu_ns, .. } = it.activity { cpu_ns as f64 } else { 0.0 }
    };
    let collecting = Vec::from_iter(
        running.iter().copied().filter(|it| it.effort() == Some(Effort::Collecting)),
    );
    let share =
        collecting.iter().map(cpu_ns).sum::<f64>() / running.iter().map(cpu_ns).sum::<f64>();
    let (from_ns, until_ns) = span_of(&collecting);
    // One collection of a large heap is no fault, so they must go on throughout.
    let tenths = grouped(
        collecting.iter().map(|it| ((it.at_ns - window.from_ns) * 10 / window.ns as u64, ())),
    );
    (share >= COLLECTING_SHARE
        && tenths.len() >= 8
        && window.threads_worth(running.iter().copied()) >= LEAST_CORES)
        .then_some(())?;
    let excess = Excess { value: share, threshold: COLLECTING_SHARE, unit: Measure::Share };
    let symptom = excess
        .told("Garbage collection took {} of the CPU time", advice::gc_bound(&Runtime::Go, 0));
    let finding = symptom.into_finding(FindingKind::GcBound, from_ns, until_ns);
    let allocating = running
        .iter()
        .copied()
        .filter(|it| matches!(it.effort(), Some(Effort::Allocating | Effort::Collecting)));
    let stack = main_stack(allocating.filter(|it| it.stack.own().is_some()));
    Some(finding.blaming(&stack.unwrap_or_default()))
}
