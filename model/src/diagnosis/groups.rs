//! Threads and tasks by stack, the most telling first.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::by_key::grouped;
use super::growth::{Crowd, Growth};
use super::waits::{Turnover, WaitGraph};
use crate::inspection::{Census, Inspection, Phase, Resource, TaskGroup, ThreadView};
use crate::stack::{Group, Primitive, WaitsOn};

const MOST_GROUPS: usize = 1000;

pub(super) fn of_threads(
    look: &Inspection,
    census: Option<&Census>,
    growth: &Growth,
) -> Vec<Group> {
    let graph = WaitGraph::new(look, census, &mut Turnover::default());
    let resource = |it: &ThreadView| it.party.wait?.resource;
    let sharers = HashMap::<_, _>::from_iter(grouped(
        look.threads.iter().filter_map(|it| Some((resource(it)?, ()))),
    ));
    // Threads that each wait for a thing of their own still belong together.
    let shared = |it: &ThreadView| {
        resource(it)
            .filter(|at| sharers[at].len() > 1 || it.party.wait.is_some_and(|it| it.on.is_lock()))
    };
    let mut numbers = Vec::<Resource>::new();
    let key = |it: &ThreadView| {
        (it.party.stack.clone(), it.party.wait.map(|it| it.on), shared(it), it.role, it.call)
    };
    let group = |((stack, on, resource, role, call), members): (_, Vec<&ThreadView>)| {
        let on: Option<Primitive> = on;
        let number = Option::map(resource, |it| {
            let place = numbers.iter().position(|known| *known == it).unwrap_or(numbers.len());
            numbers.extend((place == numbers.len()).then_some(it));
            format!(" #{}", place + 1)
        });
        let holder = graph
            .queue_of(&members[0].party)
            .filter(|it| it.on.is_lock())
            .and_then(|it| graph.holder(it))
            .filter(|it| !it.is_bystander());
        let holder = holder.map(|it| {
            format!(
                ", {}held by {}",
                if it.is_certain { "" } else { "probably " },
                graph.name(it.party.id)
            )
        });
        let detail = match on {
            Some(Primitive::Work) => "parked".to_owned(),
            Some(on) => format!(
                "waiting for {}{}{}",
                on.words(),
                number.unwrap_or_default(),
                holder.unwrap_or_default()
            ),
            None => "running".to_owned(),
        };
        Group {
            process: None,
            count: members.len() as u64,
            waits_on: on.map(Primitive::waits_on),
            detail: Some(detail.into()),
            call: Option::map(call, Into::into),
            name: Some(members[0].name.clone()),
            role,
            tids: members.iter().map(|it| it.tid).collect(),
            waited_ns: members.iter().map(|it| it.party.still_ns).max().filter(|_| on.is_some()),
            growth: on.and_then(|on| {
                growth.of(&Crowd { stack: Clone::clone(&stack), on, are_threads: true })
            }),
            created: None,
            stack,
        }
    };
    let mut groups =
        Vec::from_iter(grouped(look.threads.iter().map(|it| (key(it), it))).into_iter().map(group));
    let is_blocked_in_poll = |group: &Group| {
        group.role.is_some_and(|it| it.polls_tasks())
            && look
                .threads
                .iter()
                .any(|it| Some(&it.tid) == group.tids.first() && it.phase == Some(Phase::Working))
    };
    groups.sort_by_cached_key(|it| {
        (if is_blocked_in_poll(it) { 0 } else { suspicion(it) }, Reverse(it.count))
    });
    Group::keep_first(&mut groups, MOST_GROUPS);
    groups
}

pub(super) fn of_tasks(census: &Census, growth: &Growth) -> Vec<Group> {
    let group = |it: &TaskGroup| {
        let crowd = it.on.map(|on| Crowd { stack: it.stack.clone(), on, are_threads: false });
        let group = Group { growth: crowd.and_then(|it| growth.of(&it)), ..Group::from(it) };
        (if it.neglect.is_some() { 0 } else { suspicion(&group) }, group)
    };
    let mut groups = Vec::from_iter(census.groups.iter().map(group));
    groups.sort_by_key(|(suspicion, it)| {
        ((*suspicion).min(3), Reverse(it.count), *suspicion, it.stack.id())
    });
    let mut groups = groups.into_iter().map(|it| it.1).collect();
    Group::keep_first(&mut groups, MOST_GROUPS);
    groups
}

/// Lower is more.
fn suspicion(group: &Group) -> u8 {
    match group.waits_on {
        Some(WaitsOn::Lock) => 1,
        _ if group.growth > Some(1.0) => 2,
        None => 3,
        Some(WaitsOn::Work) => 6,
        Some(_) if group.stack.own().is_some() => 4,
        Some(_) => 5,
    }
}
