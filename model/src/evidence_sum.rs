//! The evidence of a process and of its descendants, as that of one program.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::evidence::Evidence;
use crate::finding::Finding;
use crate::process_name::ProcessName;
use crate::stack::{Group, Profile, ProfileEntry, Stack, WaitsOn};

/// Further stacks of descendants share one entry of the profile.
const MOST_STACKS: usize = 4000;
const MOST_ENDED_FINDINGS: usize = 64;
const MOST_GROUPS: usize = 400;
const MOST_NOTES: usize = 4;

/// It keeps what descendants have left behind, so that no total falls when one ends.
#[derive(Default)]
pub struct EvidenceSum {
    ended: Evidence,
    ended_notes: Vec<(ProcessName, String)>,
    /// The stacks of descendants that have an entry of their own. Once in, one stays.
    admitted: HashSet<u64>,
}

impl EvidenceSum {
    /// Takes the last that will be known of a descendant.
    pub fn retire(&mut self, process: &ProcessName, last: &Evidence) {
        let mut ended = std::mem::take(&mut self.ended);
        let proven = last.findings.iter().filter(|it| !(it.active && it.provisional));
        ended.findings.extend(proven.map(|it| Finding { active: false, ..named(it, process) }));
        ended.findings.drain(..ended.findings.len().saturating_sub(MOST_ENDED_FINDINGS));
        for note in &last.coverage.unseen {
            if self.ended_notes.len() < MOST_NOTES
                && self.ended_notes.iter().all(|it| it.1 != *note)
            {
                self.ended_notes.push((process.clone(), note.clone()));
            }
        }
        add_totals(&mut ended, last);
        ended.profile = self.profile(&ended, [last]);
        self.ended = ended;
    }

    /// Descendants' workers and counters count only `with_workers`: they are no part of a scheduler's own.
    pub fn total(
        &mut self,
        root: &Evidence,
        living: &[(&ProcessName, &Evidence)],
        with_workers: bool,
    ) -> Evidence {
        let (mut sum, ended) = (root.clone(), std::mem::take(&mut self.ended));
        sum.findings.extend(ended.findings.iter().cloned());
        for &(process, child) in living {
            sum.findings.extend(child.findings.iter().map(|it| named(it, process)));
            for (all, more) in [(&mut sum.threads, &child.threads), (&mut sum.tasks, &child.tasks)]
            {
                let Some(more) = more else { continue };
                all.get_or_insert_default().extend(
                    more.iter().map(|it| Group { process: Some(process.clone()), ..it.clone() }),
                );
            }
            sum.serves_sockets |= child.serves_sockets;
            add_notes(&mut sum, child.coverage.unseen.iter().map(|note| (process, note)));
            if with_workers {
                sum.workers.extend(child.workers.iter().cloned());
                sum.readings.gauges.add_all(&child.readings.gauges);
                sum.held.extend(child.held.iter().cloned());
                sum.source_texts.extend(child.source_texts.iter().cloned());
                sum.hottest = sum.hottest.or(child.hottest.clone());
            }
        }
        add_notes(&mut sum, self.ended_notes.iter().map(|(process, note)| (process, note)));
        let others = || living.iter().map(|it| it.1).chain([&ended]);
        others().for_each(|it| add_totals(&mut sum, it));
        if !with_workers {
            (sum.busy_ns, sum.readings) = (root.busy_ns, root.readings.clone());
        }
        sum.profile = self.profile(root, others());
        for groups in sum.threads.iter_mut().chain(&mut sum.tasks) {
            // A parent mostly waits for its children, which says the least.
            groups.sort_by_key(|it| {
                (it.waits_on.is_some_and(|on| on != WaitsOn::Lock), it.process.is_none())
            });
            Group::keep_first(groups, MOST_GROUPS);
        }
        self.ended = ended;
        sum
    }

    fn profile<'a>(
        &mut self,
        first: &Evidence,
        others: impl IntoIterator<Item = &'a Evidence>,
    ) -> Option<Arc<Profile>> {
        let entries_of = |it: &'a Evidence| it.profile.iter().flat_map(|it| &it.entries);
        let first = first.profile.iter().flat_map(|it| &it.entries);
        let mut entries = BTreeMap::from_iter(first.map(|it| (it.stack.id(), it.clone())));
        let rest = Stack::of_the_rest();
        for more in others.into_iter().flat_map(entries_of) {
            if self.admitted.len() < MOST_STACKS {
                self.admitted.insert(more.stack.id());
            }
            let stack = if self.admitted.contains(&more.stack.id()) { &more.stack } else { &rest };
            let entry = entries.entry(stack.id()).or_insert_with(|| ProfileEntry {
                stack: stack.clone(),
                cpu_ns: 0,
                wait_ns: 0,
            });
            entry.cpu_ns = entry.cpu_ns.saturating_add(more.cpu_ns);
            entry.wait_ns = entry.wait_ns.saturating_add(more.wait_ns);
        }
        (!entries.is_empty())
            .then(|| Arc::new(Profile { partial: false, entries: entries.into_values().collect() }))
    }
}

fn named(finding: &Finding, process: &ProcessName) -> Finding {
    Finding { process: Some(process.clone()), ..finding.clone() }
}

/// Workers of one program all lack the same, which is said once.
fn add_notes<'a>(sum: &mut Evidence, notes: impl Iterator<Item = (&'a ProcessName, &'a String)>) {
    let unseen = &mut sum.coverage.unseen;
    for (process, note) in notes {
        if unseen.len() < MOST_NOTES && unseen.iter().all(|it| !it.ends_with(note)) {
            unseen.push(format!("In {process}: {note}"));
        }
    }
}

fn add_totals(sum: &mut Evidence, more: &Evidence) {
    sum.busy_ns = [sum.busy_ns, more.busy_ns].into_iter().flatten().reduce(u64::saturating_add);
    sum.readings.counters.add_all(&more.readings.counters);
    let (all, more) = (&mut sum.coverage, &more.coverage);
    for (all, more) in
        [(&mut all.whole, more.whole), (&mut all.cut, more.cut), (&mut all.torn, more.torn)]
    {
        *all = all.saturating_add(more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::FindingKind;
    use crate::stack::Location;

    fn busy(functions: std::ops::Range<usize>) -> Evidence {
        let entry = |number| ProfileEntry {
            cpu_ns: 10,
            wait_ns: 0,
            stack: Stack::new([Location {
                function: format!("f{number}").into(),
                ..Location::default()
            }]),
        };
        Evidence {
            busy_ns: Some(7),
            findings: vec![Finding::new(FindingKind::Spin, "It spins.".into())],
            profile: Some(Arc::new(Profile {
                partial: false,
                entries: functions.map(entry).collect(),
            })),
            ..Evidence::default()
        }
    }

    #[test]
    fn a_child_that_ends_leaves_its_time_and_its_findings() {
        let (mut sum, root, child) = (EvidenceSum::default(), busy(0..1), busy(0..2 * MOST_STACKS));
        let name = ProcessName { pid: 9, name: "worker".into() };
        let before = sum.total(&root, &[(&name, &child)], true);
        sum.retire(&name, &child);
        let after = sum.total(&root, &[], true);
        assert!(before.profile == after.profile && after.busy_ns == Some(14));
        let entries = &after.profile.unwrap().entries;
        assert_eq!(entries.len(), MOST_STACKS + 1);
        assert_eq!(entries.iter().map(|it| it.cpu_ns).sum::<u64>(), 10 + 20 * MOST_STACKS as u64);
        let found = |it: &Vec<Finding>| Vec::from_iter(it.iter().map(|it| (it.pid(), it.active)));
        assert_eq!(found(&before.findings), [(None, true), (Some(9), true)]);
        assert_eq!(found(&after.findings), [(None, true), (Some(9), false)]);
        assert_eq!(sum.total(&root, &[], false).busy_ns, Some(7));
    }
}
