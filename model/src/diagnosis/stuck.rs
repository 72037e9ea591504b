//! Tasks that nothing will wake.

use super::episodes::Episodes;
use super::waits::counted;
use crate::finding::{Finding, FindingKind};
use crate::findings::MS;
use crate::inspection::{Census, Neglect};
use crate::stack::{Group, Primitive};
use crate::units::time;

/// It spans several reads, which cannot all be torn alike.
const STUCK_NS: u64 = 1000 * MS;
const MOST_OTHERS: usize = 6;

pub(super) fn judge(now_ns: u64, census: &Census, episodes: &mut Episodes) {
    for group in census.groups.iter().filter(|it| it.still_ns >= STUCK_NS) {
        let Some(neglect) = &group.neglect else { continue };
        let (tasks, length) = (counted(group.count, "task"), time(group.still_ns));
        let (fact, advice) = match neglect {
            Neglect::NoWaker => (
                format!(
                    "No waker exists for {tasks}, which returned Pending at least {length} ago."
                ),
                "Have the future keep the waker before it returns Pending, and call it when it can go on.",
            ),
            Neglect::Unpolled(on, _) => (
                format!(
                    "A future was granted {}, and for {length} its task has awaited something else and not polled it.",
                    on.words()
                ),
                "Spawn that future, or go on polling it while the other branch runs, or drop it first.",
            ),
            Neglect::NilChannel => (
                format!(
                    "For {length}, {} waited on a nil channel, which never wakes anybody.",
                    counted(group.count, "goroutine")
                ),
                "Make the channel before you use it.",
            ),
        };
        let span = now_ns.saturating_sub(group.still_ns)..=now_ns;
        let mut finding = Finding::lasting(FindingKind::Stuck, (&fact, advice), span, STUCK_NS)
            .blaming(&group.stack);
        if let Neglect::Unpolled(on, owner) = neglect {
            finding.blame = owner.clone().or(finding.blame);
            finding.others = victims(census, *on, group.still_ns, |it| *it != group.stack);
        }
        // One that only waits for a long timer or a slow peer will get round to it.
        finding.provisional = group.is_timed || group.on.is_some_and(Primitive::is_external);
        episodes.report(group.stack.id(), finding);
    }
}

fn victims(
    census: &Census,
    on: Primitive,
    still_ns: u64,
    is_other: impl Fn(&crate::stack::Stack) -> bool,
) -> Vec<Group> {
    let waiting = census
        .groups
        .iter()
        .filter(|it| it.on == Some(on) && it.still_ns >= still_ns / 2 && is_other(&it.stack));
    waiting.take(MOST_OTHERS).map(Group::from).collect()
}
