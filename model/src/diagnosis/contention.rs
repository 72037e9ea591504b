//! Locks for which much time goes on waiting.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::by_key::{grouped, heaviest};
use super::episodes::Episodes;
use super::recent::{
    Activity, HolderSighting, Recent, RecentWindow, Site, Spell, WINDOW_NS, main_stack, span_of,
};
use crate::finding::{Finding, FindingKind, Measure};
use crate::findings::Excess;
use crate::inspection::{Effort, Resource};
use crate::stack::{Group, Primitive, Stack, WaitsOn};

/// Of the time in which the threads that use the lock wait for it or run.
const THREADS_SHARE: f64 = 0.2;
const LEAST_THREADS: f64 = 0.25;
/// Tasks are cheap, so more of them may wait.
const TASKS_SHARE: f64 = 0.6;
const LEAST_TASKS: f64 = 1.5;
/// Of the time in which anybody must be in the queue.
const STANDING: f64 = 0.6;
/// A shorter queue than this is a fault only if it keeps its members from going idle.
const LONG_QUEUE: f64 = 4.0;
const LONG_QUEUE_SHARE: f64 = 0.4;
/// Of the time in which threads that use under so many cores must have one in the queue.
const SATURATED: (f64, f64) = (0.25, 0.9);
const MOST_OTHERS: usize = 6;

pub(super) const SHORTEN: &str =
    "Do the slow work outside the lock, take it less often, or split it into several.";
const PROCESSES: &str =
    "Use processes in place of threads, or move the work to code that releases that lock.";

pub(super) fn judge(recent: &Recent, undecided: &HashSet<Resource>, episodes: &mut Episodes) {
    let Some(window) = recent.window(WINDOW_NS) else { return };
    let is_at_lock = |it: &&Spell| match it.activity {
        Activity::Waiting { wait, .. } => {
            wait.on.is_lock() && wait.resource.is_none_or(|it| !undecided.contains(&it))
        }
        Activity::Running { effort, .. } => effort == Effort::Locking,
    };
    for spells in by_lock(window.spells().filter(is_at_lock)) {
        let resources = HashSet::<_>::from_iter(spells.iter().filter_map(|it| it.wait()?.resource));
        let holders =
            Vec::from_iter(window.holders().filter(|it| resources.contains(&it.resource)));
        let is_idle = 3 * holders.iter().filter(|it| it.is_idle).count() > holders.len();
        if let Some(finding) = (!is_idle).then(|| finding(window, &spells, &holders)).flatten() {
            episodes.report(main_stack(spells.iter().copied()).map(|it| Site::of(&it)), finding);
        }
    }
}

/// A running thread does not tell which lock it is at, so lines that share one are taken together.
fn by_lock<'a>(spells: impl Iterator<Item = &'a Spell>) -> Vec<Vec<&'a Spell>> {
    let mut locks = Vec::<(HashSet<Resource>, Vec<&Spell>)>::new();
    for (_, mut spells) in grouped(spells.map(|it| (it.site(), it))) {
        let mut resources = HashSet::from_iter(spells.iter().filter_map(|it| it.wait()?.resource));
        for (more, others) in
            Vec::from_iter(locks.extract_if(.., |it| !it.0.is_disjoint(&resources)))
        {
            resources.extend(more);
            spells.extend(others);
        }
        spells.sort_by_key(|it| it.at_ns);
        locks.push((resources, spells));
    }
    locks.into_iter().map(|it| it.1).collect()
}

fn finding(
    window: RecentWindow,
    spells: &[&Spell],
    holders: &[&HolderSighting],
) -> Option<Finding> {
    let waiting = window.threads_worth(spells.iter().copied());
    let on = spells.iter().find_map(|it| it.wait()).map_or(Primitive::Mutex, |it| it.on);
    let are_tasks = spells.iter().any(|it| it.tid.is_none() && it.length_ns > 0);
    let is_go = spells
        .iter()
        .any(|it| it.stack.locations().iter().any(|it| it.function.starts_with("sync.")));
    let (noun, share, threshold, least) = match are_tasks {
        true => (
            if is_go { "Goroutines" } else { "Tasks" },
            share_of_tasks(window, spells)?,
            if waiting < LONG_QUEUE { TASKS_SHARE } else { LONG_QUEUE_SHARE },
            LEAST_TASKS,
        ),
        false => {
            let tids = HashSet::<_>::from_iter(spells.iter().map(|it| it.tid));
            let is_at_work = |it: &&Spell| {
                tids.contains(&it.tid) && it.effort().is_some_and(|it| it != Effort::Locking)
            };
            let sampled = window.threads_worth(window.spells().filter(|it| it.effort().is_some()));
            let runnable =
                window.moments().map(|it| it.runnable_ns as f64).sum::<f64>() / window.ns;
            // What could not be sampled may have been theirs.
            let working = window.threads_worth(window.spells().filter(is_at_work))
                + (runnable - sampled).max(0.0);
            let with_queue = spells.chunk_by(|one, other| one.at_ns == other.at_ns).count() as f64;
            let keeps_up = working < SATURATED.0
                && with_queue < SATURATED.1 * window.moments().count() as f64
                && waiting < LONG_QUEUE;
            (!keeps_up || spells.iter().any(|it| it.role.is_some())).then_some(())?;
            ("Threads", waiting / (waiting + working), THREADS_SHARE, LEAST_THREADS)
        }
    };
    (waiting >= least && share >= threshold).then_some(())?;

    let waiters = main_stack(spells.iter().copied())?;
    let holder = heaviest(
        holders.iter().filter(|it| !it.stack.is_empty()).map(|it| (Site::of(&it.stack), 1)),
    )
    .and_then(|(site, _)| holders.iter().rfind(|it| Site::of(&it.stack) == site));
    let function = |stack: &Stack| stack.own().map(|it| it.function.clone());
    let is_among_waiters = |it: &HolderSighting| {
        spells.iter().any(|spell| {
            it.stack
                .locations()
                .iter()
                .any(|call| Some(&call.function) == function(&spell.stack).as_ref())
        })
    };
    let holder = holder.filter(|it| {
        on != Primitive::InterpreterLock
            && (it.since.is_some() || it.waits_for.is_some() || !is_among_waiters(it))
    });
    let held = holder.map(|it| {
        let doing =
            it.waits_for.map_or("computes".to_owned(), |on| format!("waits for {}", on.words()));
        format!(
            ", which its holder {}keeps while it {doing}",
            if it.is_certain { "" } else { "probably " }
        )
    });
    let fact = format!(
        "{noun} spent {{}} of their time waiting for {}{}",
        lock_words(on),
        held.unwrap_or_default()
    );
    let advice = if on == Primitive::InterpreterLock { PROCESSES } else { SHORTEN };
    let (from_ns, until_ns) = span_of(spells);
    let excess = Excess { value: share, threshold, unit: Measure::Share };
    let mut finding =
        excess.told(&fact, advice).into_finding(FindingKind::Contention, from_ns, until_ns);
    finding.others = victims(window, spells);
    // Those that keep getting through are the holders too. One that never has is only a victim.
    let passes =
        spells.iter().any(|it| it.effort().is_some()) || are_tasks || has_turnover(window, spells);
    Some(match holder {
        Some(holder) => {
            let finding = finding.blaming(&holder.stack);
            Finding {
                blame: holder.since.clone().filter(|it| it.own).or(finding.blame.clone()),
                ..finding
            }
        }
        None if on == Primitive::InterpreterLock => Finding { stack: Some(waiters), ..finding },
        None if passes => finding.blaming(&waiters),
        None => finding,
    })
}

fn lock_words(on: Primitive) -> &'static str {
    match on {
        Primitive::Mutex => "one mutex",
        Primitive::InterpreterLock => on.words(),
        _ => "one read-write lock",
    }
}

fn share_of_tasks(window: RecentWindow, spells: &[&Spell]) -> Option<f64> {
    let censuses = Vec::from_iter(window.censuses());
    let with_queue =
        censuses.iter().filter(|census| spells.iter().any(|it| it.at_ns == census.at_ns)).count();
    let running =
        censuses.iter().map(|it| it.length_ns as f64 * it.running as f64).sum::<f64>() / window.ns;
    let waiting = window.threads_worth(spells.iter().copied());
    let peers =
        spells.iter().map(|it| it.peers).max().filter(|_| waiting < LONG_QUEUE).unwrap_or(0);
    (with_queue >= 2 && with_queue as f64 >= STANDING * censuses.len() as f64)
        .then(|| waiting / (waiting + running).max(peers as f64))
}

/// Whether some thread has been in the queue, then out of it, and then in it again.
fn has_turnover(window: RecentWindow, spells: &[&Spell]) -> bool {
    grouped(spells.iter().map(|it| (it.tid, it.at_ns))).iter().any(|(_, times)| {
        window
            .moments()
            .filter(|it| (times[0]..=times[times.len() - 1]).contains(&it.at_ns))
            .count()
            > times.len()
    })
}

fn victims(window: RecentWindow, spells: &[&Spell]) -> Vec<Group> {
    let group = |(_, there): (Site, Vec<&Spell>)| {
        let threads = HashSet::<_>::from_iter(there.iter().filter_map(|it| it.tid)).len() as u64;
        let count = threads.max(there.iter().map(|it| it.count).max()?);
        let stack = main_stack(there.iter().copied())?;
        let weight = (window.threads_worth(there) * 1e3) as u64;
        Some((weight, Group { count, waits_on: Some(WaitsOn::Lock), stack, ..Group::default() }))
    };
    let mut groups = Vec::from_iter(
        grouped(spells.iter().map(|&it| (it.site(), it))).into_iter().filter_map(group),
    );
    groups.sort_by_key(|it| Reverse(it.0));
    groups.into_iter().take(MOST_OTHERS).map(|it| it.1).collect()
}
