//! Queues that stand still, and why.
//!
//! From each we follow the holders to the end. A circle of certain holders is a proof. Anything less
//! has to last, is told with "probably", and is taken back if the queue ever moves.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::by_key::grouped;
use super::episodes::Episodes;
use super::waits::{Holder, Queue, WaitGraph, capitalised, counted};
use crate::finding::{Finding, FindingKind};
use crate::findings::MS;
use crate::inspection::{Party, PartyId, Resource};
use crate::stack::{Primitive, Role};
use crate::units::time;

/// Two reads this far apart cannot both be torn alike.
const PROOF_NS: u64 = 250 * MS;
const PROBABLE_NS: u64 = 2500 * MS;
/// For a channel, at which waiting is meant.
const NO_ROOM_NS: u64 = 3500 * MS;
/// The same if its receiver may only be slow.
const NO_ROOM_FROM_THE_BUSY_NS: u64 = 120_000 * MS;
const LONGEST_CHAIN: usize = 64;

const ORDER: &str =
    "Take the locks in one order everywhere, or release the first before you wait for the second.";
const AGAIN: &str = "Release it first, or hand on the guard that you have.";
const RECEIVE: &str = "Go on receiving while you send, or make one of the channels unbounded.";
const AT_ONCE: &str = "Take all the permits that one piece of work needs at once.";
const RELEASE: &str = "Look for a path that keeps the lock while it waits, or that takes it twice.";
const DRAIN: &str = "Have the receiver go on receiving, or drop it so that the senders fail.";

/// A queue, and who it waits for.
type Link<'g, 'a> = (&'g Queue<'a>, Holder<'a>);

enum End<'g, 'a> {
    /// Each holder waits in the next queue, and the last in the first.
    Circle(Vec<Link<'g, 'a>>),
    /// This holder is in no queue that stands still.
    Holder(Link<'g, 'a>),
    /// Nobody is known to hold this.
    Unheld(&'g Queue<'a>),
}

impl End<'_, '_> {
    fn subject(&self) -> Option<Resource> {
        match self {
            Self::Circle(links) => links.iter().map(|it| it.0.resource).min(),
            Self::Holder((queue, _)) | Self::Unheld(queue) => Some(queue.resource),
        }
    }
}

/// Gives the locks that stand still with no holder at work, and so are no case of contention.
pub(super) fn judge(graph: &WaitGraph, episodes: &mut Episodes) -> HashSet<Resource> {
    let frozen = graph.queues.iter().filter(|it| it.frozen_ns >= PROOF_NS);
    let (neglected, frozen) = frozen.partition::<Vec<_>, _>(|it| graph.is_neglected(it));
    let frozen = frozen.into_iter();
    let ends = frozen.map(|queue| (queue, follow(graph, queue)));
    let mut undecided = HashSet::from_iter(neglected.iter().map(|it| it.resource));
    for (subject, mut behind) in grouped(ends.map(|it| (it.1.subject(), it))) {
        let queues = Vec::from_iter(behind.iter().map(|it| it.0));
        let (is_undecided, finding) = match behind.swap_remove(0).1 {
            End::Circle(links) => (true, of_circle(graph, links, &queues)),
            End::Holder(link) => of_holder(graph, link, &queues),
            End::Unheld(queue) => of_unheld(graph, queue, &queues),
        };
        undecided.extend(queues.iter().filter(|_| is_undecided).map(|it| it.resource));
        finding.into_iter().for_each(|finding| episodes.report(subject, finding));
    }
    undecided
}

fn is_blocked(party: &Party) -> bool {
    party.still_ns >= PROOF_NS
        && party.wait.is_some_and(|it| !it.has_way_out && !it.on.is_external())
}

fn follow<'g, 'a>(graph: &'g WaitGraph<'a>, mut queue: &'g Queue<'a>) -> End<'g, 'a> {
    let mut links = Vec::<Link>::new();
    loop {
        if let Some(start) = links.iter().position(|it| it.0.resource == queue.resource) {
            return End::Circle(links.split_off(start));
        }
        let Some(likeliest) = graph.holder(queue) else { return End::Unheld(queue) };
        // Any that can still let go may end the wait. Of bystanders, only one that has been at the
        // same thing for as long can have held on all the time.
        let can_let_go = |it: &&Holder| {
            !is_blocked(it.party)
                && (it.is_certain
                    || !queue.on.is_lock()
                    || it.party.still_ns >= queue.frozen_ns / 2)
        };
        let in_queue = |it: &Holder| graph.queue_of(it.party).filter(|it| it.frozen_ns >= PROOF_NS);
        if let Some(&free) = graph.claimants(queue).iter().find(can_let_go) {
            return End::Holder((
                queue,
                Holder { is_certain: free.is_certain && likeliest.is_certain, ..free },
            ));
        }
        // One that waits for a thread's end has its addresses too, and is seldom the holder.
        let in_lock_queue = |it: &&Holder| in_queue(it).is_some_and(|it| it.on.is_lock());
        let holder = match likeliest.is_certain || in_lock_queue(&&likeliest) {
            true => likeliest,
            false => graph
                .claimants(queue)
                .iter()
                .find(in_lock_queue)
                .map_or(likeliest, |it| Holder { is_certain: false, ..*it }),
        };
        if !holder.is_certain && !is_blocked(holder.party) {
            return End::Unheld(queue);
        }
        match in_queue(&holder).filter(|_| links.len() < LONGEST_CHAIN) {
            Some(next) => links.push((std::mem::replace(&mut queue, next), holder)),
            None => return End::Holder((queue, holder)),
        }
    }
}

fn of_circle(graph: &WaitGraph, mut links: Vec<Link>, behind: &[&Queue]) -> Option<Finding> {
    // The same story whichever queue it was found from, and a lock's holder first.
    let first =
        (0..links.len()).min_by_key(|&at| (!links[at].0.on.is_lock(), links[at].1.party.id))?;
    links.rotate_left(first);
    let is_proven =
        links.iter().all(|(queue, holder)| holder.is_certain && queue.on != Primitive::Semaphore);
    let threshold_ns = if is_proven { PROOF_NS } else { PROBABLE_NS };
    let frozen_ns =
        links.iter().map(|it| it.1.party.still_ns).min().filter(|&ns| ns >= threshold_ns)?;
    let (culprit, probably) = (links[0].1.party, if is_proven { "" } else { "probably " });
    let (fact, advice) = match &links[..] {
        [(queue, _)] => {
            let wanted = culprit.wait?.on;
            let through = match (wanted, queue.on) {
                (Primitive::ReadLock, Primitive::WriteLock) => {
                    "behind a writer, which waits for the read lock that it holds already"
                }
                (Primitive::Send, _) => "that only it can make",
                _ => "that it holds itself",
            };
            (
                format!(
                    "{} {probably}waits for {} {through}",
                    graph.name(culprit.id),
                    wanted.words()
                ),
                match queue.on {
                    Primitive::Send => RECEIVE,
                    Primitive::Semaphore => AT_ONCE,
                    _ => AGAIN,
                },
            )
        }
        _ => (
            format!(
                "{} {probably}wait for each other",
                counted(links.len() as u64, culprit.id.noun())
            ),
            if links.iter().all(|it| it.0.on == Primitive::Send) { RECEIVE } else { ORDER },
        ),
    };
    let tell = |(queue, holder): &Link| story(graph, queue, *holder);
    let partners = links[1..].iter().map(|it| it.1.party);
    let is_outside = |party: &&Party| links.iter().all(|it| it.1.party.id != party.id);
    let mut finding = finding(
        graph,
        FindingKind::Deadlock,
        (&fact, advice),
        frozen_ns,
        threshold_ns,
        waiters(behind).filter(is_outside),
    );
    finding.others.splice(
        ..0,
        partners.flat_map(|it| graph.groups([it])).map(|it| crate::stack::Group { count: 1, ..it }),
    );
    Some(Finding {
        story: links.iter().map(tell).collect(),
        provisional: !is_proven,
        ..finding.blaming(&culprit.stack)
    })
}

fn of_holder(
    graph: &WaitGraph,
    (queue, holder): Link,
    behind: &[&Queue],
) -> (bool, Option<Finding>) {
    let (party, is_task) = (holder.party, matches!(holder.party.id, PartyId::Task(_)));
    if queue.on.is_lock() && graph.takes_turns(queue) {
        return (true, None);
    }
    let blocks_workers =
        is_task && matches!(queue.waiters[0].id, PartyId::Thread(_)) && graph.has_no_free_worker();
    let (kind, threshold_ns, fact, advice) = match queue.on {
        _ if queue.on.is_lock() && holder.is_bystander() => return of_unheld(graph, queue, behind),
        _ if queue.on.is_lock() && blocks_workers => {
            let fact = format!(
                "every worker waits for {} that {} keeps across an await",
                queue.on.words(),
                graph.name(party.id)
            );
            (
                FindingKind::Deadlock,
                PROOF_NS,
                fact,
                "Drop the guard before the await, or use an async mutex.",
            )
        }
        _ if queue.on.is_lock() && is_blocked(party) => {
            let awaited = party.wait.map_or("", |it| it.on.words());
            let fact = format!(
                "{} keeps {} while it waits for {awaited}, probably for ever",
                graph.name(party.id),
                queue.on.words()
            );
            (FindingKind::Deadlock, PROBABLE_NS, fact, "Release the lock before that wait.")
        }
        Primitive::Send => {
            let fact = format!(
                "a channel is full, and {} probably does not receive from it any more",
                graph.name(party.id)
            );
            (
                FindingKind::Stuck,
                if is_blocked(party) { NO_ROOM_NS } else { NO_ROOM_FROM_THE_BUSY_NS },
                fact,
                DRAIN,
            )
        }
        // A thread that goes about its business may keep one other parked in this way.
        _ => {
            return (
                queue.waiters.len() == 1
                    && party.still_ns < queue.frozen_ns / 2
                    && !is_worker(graph, queue.waiters[0]),
                None,
            );
        }
    };
    let finding = (queue.frozen_ns >= threshold_ns).then(|| {
        let finding =
            finding(graph, kind, (&fact, advice), queue.frozen_ns, threshold_ns, waiters(behind))
                .blaming(&party.stack);
        let blame = holder.since.cloned().filter(|_| blocks_workers).or(finding.blame.clone());
        Finding {
            story: vec![story(graph, queue, holder)],
            blame,
            provisional: !blocks_workers || !holder.is_certain,
            ..finding
        }
    });
    (true, finding)
}

fn of_unheld(graph: &WaitGraph, queue: &Queue, behind: &[&Queue]) -> (bool, Option<Finding>) {
    // A writer among readers is most often the victim of one that reads again, and crowds are victims too.
    let unlikelihood = |it: &&&Party| (Reverse(it.wait.map(|it| it.on)), graph.crowd(it), it.id);
    let Some(first) = queue.waiters.iter().filter(|it| is_blocked(it)).min_by_key(unlikelihood)
    else {
        return (false, None);
    };
    if graph.has_unseen_worker(queue.frozen_ns) {
        return (false, None);
    }
    let (who, what) = (graph.name(first.id), first.wait.map_or(queue.on, |it| it.on).words());
    let is_behind_writer = queue.on == Primitive::WriteLock
        && first.wait.is_some_and(|it| it.on == Primitive::ReadLock);
    let is_pool_at_work = || {
        graph.threads.iter().any(|it| {
            it.role == Some(Role::BlockingPool)
                && it.party.wait.is_none_or(|it| it.on != Primitive::Work)
        })
    };
    let (kind, threshold_ns, fact, advice) = match queue.on {
        Primitive::InterpreterLock => return (false, None),
        _ if queue.on.is_lock() && !graph.takes_turns(queue) => (
            FindingKind::Deadlock,
            PROBABLE_NS,
            match is_behind_writer {
                true => {
                    format!("{who} waits for {what} behind a writer, and probably has one already")
                }
                false => format!("{who} waits for {what} that will probably never be released"),
            },
            RELEASE,
        ),
        // A lone goroutine that sends may be a generator.
        Primitive::Send
            if !is_pool_at_work() && (queue.waiters.len() > 1 || first.id.noun() == "task") =>
        {
            (
                FindingKind::Stuck,
                NO_ROOM_NS,
                format!("{who} waits for {what}, which probably nobody makes"),
                DRAIN,
            )
        }
        _ => return (true, None),
    };
    let finding = (queue.frozen_ns >= threshold_ns).then(|| {
        let others = waiters(behind).filter(|it| it.id != first.id);
        let finding = finding(graph, kind, (&fact, advice), queue.frozen_ns, threshold_ns, others);
        Finding { provisional: true, ..finding.blaming(&first.stack) }
    });
    (true, finding)
}

fn is_worker(graph: &WaitGraph, party: &Party) -> bool {
    party.id.noun() != "thread"
        || graph.threads.iter().any(|it| it.party.id == party.id && it.role.is_some())
}

fn waiters<'a>(queues: &[&Queue<'a>]) -> impl Iterator<Item = &'a Party> {
    queues.iter().flat_map(|it| it.waiters.iter().copied())
}

fn finding<'a>(
    graph: &WaitGraph<'a>,
    kind: FindingKind,
    (fact, advice): (&str, &str),
    frozen_ns: u64,
    threshold_ns: u64,
    victims: impl Iterator<Item = &'a Party>,
) -> Finding {
    let others = graph.groups(victims);
    let behind = match others.iter().map(|it| it.count).sum::<u64>() {
        0 => String::new(),
        count => format!(", with {count} more behind"),
    };
    let fact = format!("{}; nothing has moved for {}{behind}.", capitalised(fact), time(frozen_ns));
    let span = graph.now_ns.saturating_sub(frozen_ns)..=graph.now_ns;
    Finding { others, ..Finding::lasting(kind, (&fact, advice), span, threshold_ns) }
}

fn story(graph: &WaitGraph, queue: &Queue, holder: Holder) -> String {
    let probably = if holder.is_certain { "" } else { "probably " };
    let holds = match queue.on {
        Primitive::Join | Primitive::BlockingCall => "is waited for".to_owned(),
        Primitive::Send => format!("{probably}has the receiver of a full channel"),
        Primitive::Semaphore => format!("{probably}holds a permit"),
        Primitive::Mutex => format!("{probably}holds a mutex"),
        _ => format!("{probably}holds a read-write lock"),
    };
    let since = holder.since.map(|it| format!(" since {}", it.place())).unwrap_or_default();
    let doing =
        holder.party.wait.map_or("runs".to_owned(), |it| format!("waits for {}", it.on.words()));
    let at = holder.party.stack.own().map(|it| format!(" at {it}")).unwrap_or_default();
    capitalised(&format!("{} {holds}{since}, and {doing}{at}.", graph.name(holder.party.id)))
}
