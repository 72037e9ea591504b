//! Workers that are kept from their tasks: by one long poll, or by blocking calls that add up.

use std::collections::{HashMap, VecDeque};

use super::by_key::{grouped, heaviest};
use super::contention::SHORTEN;
use super::episodes::Episodes;
use super::recent::{Activity, LONGEST_NS, Recent, SHORTEST_NS, Site, Spell, main_stack, span_of};
use super::waits::WaitGraph;
use crate::evidence::HeldWorker;
use crate::finding::{Finding, FindingKind, Measure};
use crate::findings::{Excess, MS, Manner, advice};
use crate::frame::{Hold, Runtime};
use crate::inspection::{Census, Inspection, PartyId, Phase, ThreadView, Wait};
use crate::stack::{Group, Location, Primitive, Role, Stack};

/// For a poll while other work waits.
const LONG_POLL_NS: u64 = 100 * MS;
/// Of one worker's time.
const BLOCKED_SHARE: f64 = 0.1;
/// For a Haskell thread, which the kernel may have kept from yielding.
const UNYIELDING_NS: u64 = 600 * MS;
/// With so many wakes in the last seconds, a runtime has other things to do.
const LIVELY: u64 = 20;
const MOST_HELD: usize = 32;
const MOST_STACKS: usize = 64;

/// The workers' stretches in one poll, or where that cannot be told in one task's code.
#[derive(Default)]
pub(super) struct Polls {
    lasting: HashMap<u32, Stretch>,
    /// Those that have ended since the latest judgement.
    ended: Vec<Stretch>,
    held: VecDeque<HeldWorker>,
}

#[derive(Clone)]
struct Stretch {
    tid: u32,
    role: Role,
    from_ns: u64,
    until_ns: u64,
    entry: Option<Location>,
    /// At least how long its latest poll has been.
    poll_ns: u64,
    /// Its time on a CPU or asleep in that poll, which is the poll's own doing.
    own_ns: u64,
    keeps_others_waiting: bool,
    is_in_place: bool,
    stacks: HashMap<(Stack, Option<Wait>), u64>,
}

impl Stretch {
    fn add(&mut self, stack: &Stack, wait: Option<Wait>, ns: u64) {
        let key = (stack.clone(), wait);
        if self.stacks.len() < MOST_STACKS || self.stacks.contains_key(&key) {
            *self.stacks.entry(key).or_default() += ns;
        }
        self.own_ns += ns;
    }

    fn main(&self) -> Option<(&Stack, Option<Wait>)> {
        let (site, _) = heaviest(self.stacks.iter().map(|(key, &ns)| (Site::of(&key.0), ns)))?;
        let there = self.stacks.iter().filter(|(key, _)| Site::of(&key.0) == site);
        there.max_by_key(|(key, ns)| (**ns, key.0.id())).map(|(key, _)| (&key.0, key.1))
    }

    fn held(&self) -> Option<HeldWorker> {
        let (stack, wait) = self.main().filter(|_| self.until_ns - self.from_ns >= LONG_POLL_NS)?;
        let (stack, waits_for_lock) = (stack.clone(), wait.is_some_and(|it| it.on.is_lock()));
        Some(HeldWorker {
            tid: self.tid,
            from_ns: self.from_ns,
            until_ns: self.until_ns,
            stack,
            waits_for_lock,
        })
    }
}

impl Polls {
    pub(super) fn observe(&mut self, look: &Inspection, census: Option<&Census>, recent: &Recent) {
        let mut before = std::mem::take(&mut self.lasting);
        let is_in_poll =
            |it: &&ThreadView| matches!(it.phase, Some(Phase::Working | Phase::MaybeInPlace));
        let others_wait =
            look.threads.iter().any(|it| it.poll_ns > 0) && other_work_waits(look, census, recent);
        for thread in look.threads.iter().filter(is_in_poll) {
            let Some(role) = thread.role.filter(|it| it.polls_tasks()) else { continue };
            let samples = look.samples.iter().filter(|it| it.tid == thread.tid);
            let entry = samples.clone().next_back().and_then(|it| it.entry.clone());
            let goes_on = |it: &Stretch| {
                let is_same_task = entry.is_none()
                    || it.entry.is_none()
                    || entry.as_ref().map(|it| &it.function)
                        == it.entry.as_ref().map(|it| &it.function);
                thread.poll_ns >= it.poll_ns && (thread.poll_ns > 0 || is_same_task)
            };
            let (known, over) =
                before.remove(&thread.tid).into_iter().partition::<Vec<_>, _>(goes_on);
            over.into_iter().for_each(|it| self.end(it));
            let from_ns = look.ns.saturating_sub(thread.poll_ns);
            let mut stretch = known.into_iter().next().unwrap_or_else(|| Stretch {
                tid: thread.tid,
                role,
                from_ns,
                until_ns: from_ns,
                entry: None,
                poll_ns: 0,
                own_ns: 0,
                keeps_others_waiting: false,
                is_in_place: false,
                stacks: HashMap::new(),
            });
            if thread.poll_ns == 0 {
                (stretch.own_ns, stretch.keeps_others_waiting) = (0, false);
            }
            samples.for_each(|it| stretch.add(&it.stack, None, it.cpu_ns));
            match thread.party.wait {
                Some(wait) => {
                    stretch.add(&thread.party.stack, Some(wait), look.ns - stretch.until_ns)
                }
                // Where there are no samples, the task's chain stands for its stack.
                None if stretch.stacks.is_empty() || stretch.entry.is_none() && entry.is_none() => {
                    stretch.add(&thread.party.stack, None, thread.runnable_ns / 2);
                }
                None => {}
            }
            stretch.keeps_others_waiting |= others_wait && thread.poll_ns >= LONG_POLL_NS / 2;
            stretch.is_in_place = thread.phase == Some(Phase::MaybeInPlace);
            (stretch.until_ns, stretch.poll_ns) = (look.ns, thread.poll_ns);
            stretch.entry = entry.or(stretch.entry);
            self.lasting.insert(thread.tid, stretch);
        }
        before.into_values().for_each(|it| self.end(it));
    }

    fn end(&mut self, stretch: Stretch) {
        self.held.extend(stretch.held());
        self.held.drain(..self.held.len().saturating_sub(MOST_HELD));
        self.ended.extend(Some(stretch).filter(|it| it.poll_ns >= LONG_POLL_NS));
    }

    pub(super) fn held(&self) -> Vec<HeldWorker> {
        let lasting = self.lasting.values().filter_map(Stretch::held).take(MOST_HELD);
        self.held.iter().cloned().chain(lasting).collect()
    }

    pub(super) fn judge(&mut self, graph: &WaitGraph, episodes: &mut Episodes) {
        let ended = std::mem::take(&mut self.ended);
        let all =
            ended.iter().map(|it| (it, true)).chain(self.lasting.values().map(|it| (it, false)));
        for (poll, has_ended) in all.filter(|(it, _)| it.poll_ns >= LONG_POLL_NS) {
            let Some((stack, wait)) = poll.main() else { continue };
            let finding = match wait {
                Some(wait) if wait.on.is_lock() => of_lock_wait(graph, poll, stack, has_ended),
                _ => of_long_poll(graph, poll, stack, wait.map(|it| it.on)),
            };
            finding.into_iter().for_each(|it| episodes.report(Some(Site::of(stack)), it));
        }
    }
}

/// Whether tasks suffer from the polls that are under way.
fn other_work_waits(look: &Inspection, census: Option<&Census>, recent: &Recent) -> bool {
    let workers = || look.threads.iter().filter(|it| it.role == Some(Role::TokioWorker));
    let are_all_held = workers().all(|it| it.poll_ns > 0);
    // A parked worker that is not in the driver hears of no timer and no socket.
    let serves_events = |it: &ThreadView| {
        it.poll_ns == 0
            && it.party.wait.is_none_or(|wait| wait.has_way_out || it.call != Some("futex"))
    };
    let is_driver_idle = !workers().any(serves_events);
    match census {
        Some(census) => {
            let expects_events = census
                .groups
                .iter()
                .any(|it| matches!(it.on, Some(Primitive::Socket | Primitive::Accept)));
            census.has_overdue_work || (is_driver_idle && expects_events)
        }
        None => {
            let is_lively =
                recent.last(SHORTEST_NS).moments().map(|it| it.tokio_switches).sum::<u64>()
                    >= LIVELY;
            (are_all_held && workers().count() > 1) || (is_driver_idle && is_lively)
        }
    }
}

fn runtime_of(role: Option<Role>) -> Runtime {
    if role == Some(Role::SparktopWorker) { Runtime::Sparktop } else { Runtime::Tokio }
}

fn of_long_poll(
    graph: &WaitGraph,
    poll: &Stretch,
    stack: &Stack,
    on: Option<Primitive>,
) -> Option<Finding> {
    let threshold_ns = match on {
        // A cluster times its own polls, and has stand-ins for the work that waits.
        _ if poll.role == Role::SparktopWorker => return None,
        _ if poll.keeps_others_waiting
            && (!poll.is_in_place
                || graph.threads.iter().all(|it| it.role != Some(poll.role) || it.poll_ns > 0)) =>
        {
            LONG_POLL_NS
        }
        Some(_) if !poll.is_in_place => Hold::LONG_NS,
        _ => return None,
    };
    (poll.poll_ns >= threshold_ns && poll.own_ns >= threshold_ns * 3 / 4).then_some(())?;
    let (doing, manner) = match on {
        Some(on) => (format!("waiting for {}", on.words()), Manner::Asleep),
        None => ("computing, while other tasks waited".to_owned(), Manner::Computing),
    };
    let excess = Excess {
        value: poll.poll_ns as f64,
        threshold: threshold_ns as f64,
        unit: Measure::Nanoseconds,
    };
    let advice = if manner == Manner::Asleep {
        advice::blocking(&Runtime::Tokio)
    } else {
        advice::hog(&Runtime::Tokio, manner)
    };
    let symptom =
        excess.told(&format!("One poll kept a worker for at least {{}}, {doing}"), advice);
    Some(
        symptom
            .into_finding(FindingKind::Hog, poll.until_ns - poll.poll_ns, poll.until_ns)
            .blaming(stack),
    )
}

/// The worker is the victim. Until its holder is seen at work or the wait ends, it may be a deadlock.
fn of_lock_wait(
    graph: &WaitGraph,
    poll: &Stretch,
    stack: &Stack,
    has_ended: bool,
) -> Option<Finding> {
    let waiter = graph.parties().find(|it| it.id == PartyId::Thread(poll.tid) && !has_ended);
    let holder = waiter.and_then(|it| graph.holder(graph.queue_of(it)?));
    let holder = holder.filter(|it| {
        it.party.wait.is_none_or(|wait| wait.on.is_external())
            && it.party.still_ns >= poll.poll_ns / 2
    });
    let threshold_ns = if poll.keeps_others_waiting { LONG_POLL_NS } else { Hold::LONG_NS };
    ((has_ended || holder.is_some()) && !poll.is_in_place && poll.poll_ns >= threshold_ns)
        .then_some(())?;
    let held = holder.map(|it| {
        let doing = it
            .party
            .wait
            .map_or("computed".to_owned(), |it| format!("waited for {}", it.on.words()));
        format!(
            " that {} {}kept while it {doing}",
            graph.name(it.party.id),
            if it.is_certain { "" } else { "probably " }
        )
    });
    let fact =
        format!("A worker stood still for a lock{}, for at least {{}}", held.unwrap_or_default());
    // What is known only as it ends must not replace what was seen of the holder.
    let value = if has_ended { threshold_ns } else { poll.poll_ns } as f64;
    let excess = Excess {
        value: poll.poll_ns as f64,
        threshold: threshold_ns as f64,
        unit: Measure::Nanoseconds,
    };
    let mut finding = excess.told(&fact, SHORTEN).into_finding(
        FindingKind::Contention,
        poll.until_ns - poll.poll_ns,
        poll.until_ns,
    );
    finding.value = value;
    finding.others = vec![Group {
        count: 1,
        waits_on: Some(Primitive::Mutex.waits_on()),
        stack: stack.clone(),
        ..Group::default()
    }];
    Some(match holder {
        Some(holder) => {
            let finding = finding.blaming(&holder.party.stack);
            Finding {
                blame: holder.since.filter(|it| it.own).cloned().or(finding.blame.clone()),
                ..finding
            }
        }
        None => finding,
    })
}

pub(super) fn judge_blocking(recent: &Recent, episodes: &mut Episodes) {
    let Some(window) = recent.window(LONGEST_NS) else { return };
    let is_blocking = |it: &&Spell| matches!(it.activity, Activity::Waiting { wait, is_in_poll: true } if !wait.on.is_lock());
    let spells = Vec::from_iter(window.spells().filter(is_blocking));
    // They are samples, so the share must be clear of the threshold by more than chance.
    let (share, count) = (window.threads_worth(spells.iter().copied()), spells.len() as f64);
    if count < 4.0 || share * (1.0 - 1.2 / count.sqrt()) < BLOCKED_SHARE {
        return;
    }
    let by_site = grouped(spells.iter().map(|&it| (it.site(), it)));
    let most = by_site.iter().map(|it| it.1.len()).max().unwrap_or(0);
    for (site, there) in by_site.into_iter().filter(|it| 2 * it.1.len() >= most) {
        let (Some(stack), Some(wait)) = (main_stack(there.iter().copied()), there[0].wait()) else {
            continue;
        };
        let excess = Excess { value: share, threshold: BLOCKED_SHARE, unit: Measure::Share };
        let fact = format!(
            "Polls waited for {}, and blocking calls took {{}} of a worker's time",
            wait.on.words()
        );
        let (from_ns, until_ns) = span_of(&there);
        let symptom = excess.told(&fact, advice::blocking(&runtime_of(there[0].role)));
        episodes.report(
            Some(site),
            symptom.into_finding(FindingKind::Hog, from_ns, until_ns).blaming(&stack),
        );
    }
}

pub(super) fn judge_unyielding(look: &Inspection, episodes: &mut Episodes) {
    for it in look.unyielding.iter().filter(|it| it.ns >= UNYIELDING_NS) {
        let excess = Excess {
            value: it.ns as f64,
            threshold: UNYIELDING_NS as f64,
            unit: Measure::Nanoseconds,
        };
        let fact = format!(
            "A thread that does not allocate has kept capability {} from the others for {{}}",
            it.capability
        );
        let symptom = excess.told(&fact, advice::hog(&Runtime::Ghc, Manner::Computing));
        let finding =
            symptom.into_finding(FindingKind::Hog, look.ns.saturating_sub(it.ns), look.ns);
        episodes.report(
            it.capability,
            Finding { stack: Some(it.stack.clone()), ..finding.blaming(&it.stack) },
        );
    }
}
