//! A process's descendants as they come and go, with a CPU time that never falls.

use std::collections::HashSet;
use std::io;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sparktop_inspect::proc::{ProcDir, ProcFs, Resident, Stat, is_gone};
use sparktop_model::process_name::ProcessName;
use sparktop_model::units::nanoseconds;

use super::cpu_time;

const MOST_MEMBERS: usize = 4096;
/// A search reads a file for each thread, and is followed by a rest of this many times its cost.
const REST_FACTOR: u32 = 200;

/// Our children that are no part of the program that we run. `None` unless we adopt its orphans.
static HELPERS: Mutex<Option<Vec<u32>>> = Mutex::new(None);

/// Starts a child that is no part of the program that we run. From then on any other child of ours is that
/// program or one of its orphans.
pub fn spawn_helper(command: &mut Command) -> io::Result<Child> {
    let mut helpers = HELPERS.lock();
    command.spawn().inspect(|child| helpers.get_or_insert_default().push(child.id()))
}

/// One that has been seen stays among them when its parent ends. Our own process is never among them.
#[derive(Debug)]
pub(crate) struct Descendants {
    proc: ProcFs,
    /// The root, and then each after its parent.
    members: Vec<Member>,
    /// Whether the root was our child from the first. One that becomes so is an orphan, and the others are not its own.
    is_our_child: bool,
    /// Of those that ended after their parents.
    orphans_ns: u64,
    cpu_ns: u64,
    /// The newest pid on the machine, before each of the last two searches.
    newest: [Option<i32>; 2],
    next_search: Instant,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) pid: u32,
    pub(crate) stat: Stat,
    pub(crate) own_ns: u64,
    /// What its ended children had used when they were last seen. The kernel has the whole figure,
    /// unless it ignores SIGCHLD.
    seen_ended_ns: u64,
    has_had_children: bool,
}

/// The part of a process tree that lies outside some of its subtrees.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RestOfTree {
    /// The age of the oldest that lives and has had no children.
    pub oldest_leaf: Duration,
    /// The CPU time of the others, which may be only waiting.
    pub parents_cpu_ns: u64,
}

impl Member {
    fn read(proc: &ProcFs, pid: u32) -> Option<Self> {
        let stat = proc.process(pid).stat().ok()?;
        Some(Self {
            pid,
            stat,
            own_ns: cpu_time::of_process(pid).map_or(0, nanoseconds),
            seen_ended_ns: 0,
            has_had_children: false,
        })
    }

    pub(crate) fn name(&self) -> ProcessName {
        ProcessName { pid: self.pid, name: self.stat.name.clone() }
    }

    /// Whether it does little but start others and wait for them, as a script or `make` does.
    pub(crate) fn is_mere_parent(&self) -> bool {
        const MOST_CPU_NS: u64 = 50_000_000;

        self.has_had_children && self.stat.threads == 1 && self.own_ns < MOST_CPU_NS
    }

    /// False if it is gone.
    fn refresh(&mut self, proc: &ProcFs) -> bool {
        let own_ns = cpu_time::of_process(self.pid).map_or(0, nanoseconds);
        match proc.process(self.pid).stat() {
            Ok(stat) if stat.started_ticks == self.stat.started_ticks => {
                (self.stat, self.own_ns) = (stat, self.own_ns.max(own_ns));
                true
            }
            Ok(_) => false,
            Err(error) => !is_gone(&error),
        }
    }

    fn ended_ns(&self) -> u64 {
        self.stat.reaped_cpu_ns.max(self.seen_ended_ns)
    }
}

impl Descendants {
    pub(crate) fn of(root: u32) -> Self {
        let proc = ProcFs::default();
        let members = Vec::from_iter(Member::read(&proc, root));
        Self {
            proc,
            is_our_child: members.first().is_some_and(|it| it.stat.parent == std::process::id()),
            members,
            orphans_ns: 0,
            cpu_ns: 0,
            newest: [None; 2],
            next_search: Instant::now(),
        }
    }

    pub(crate) fn root(&self) -> Option<&Member> {
        self.members.first()
    }

    /// Each after its parent. Some may be zombies.
    pub(crate) fn all(&self) -> &[Member] {
        self.members.get(1..).unwrap_or_default()
    }

    /// With that of those that have ended.
    pub(crate) fn cpu_ns(&self) -> u64 {
        self.cpu_ns
    }

    /// With the root's. What they may share counts as much as the one that has the most of it.
    pub(crate) fn rss_bytes(&self) -> Option<u64> {
        let all = self.members.iter().filter_map(|it| self.proc.process(it.pid).resident().ok());
        let add = |sum: Resident, it: Resident| Resident {
            shared: sum.shared.max(it.shared),
            private: sum.private + it.private,
        };
        all.reduce(add).map(|it| it.shared + it.private).filter(|&it| it > 0)
    }

    pub(crate) fn refresh(&mut self) {
        // Parents come first, so that a child which is reaped meanwhile is not counted twice.
        let are_there = Vec::from_iter(self.members.iter_mut().map(|it| it.refresh(&self.proc)));
        for place in (1..are_there.len()).rev().filter(|&it| !are_there[it]) {
            let gone = self.members.remove(place);
            let parent = self.members.iter_mut().find(|it| it.pid == gone.stat.parent);
            *parent.map_or(&mut self.orphans_ns, |it| &mut it.seen_ended_ns) +=
                gone.own_ns + gone.ended_ns();
        }
        if are_there.first() == Some(&true) {
            self.search();
        }
        let own = self.all().iter().map(|it| it.own_ns);
        let sum: u64 = own.chain(self.members.iter().map(Member::ended_ns)).sum();
        self.cpu_ns = self.cpu_ns.max(sum + self.orphans_ns);
    }

    fn search(&mut self) {
        // A child gets its pid before it is listed, so each new pid is followed by two searches.
        let newest = self.proc.setting("kernel/ns_last_pid");
        if Instant::now() < self.next_search || (newest.is_some() && self.newest == [newest; 2]) {
            return;
        }
        self.newest = [self.newest[1], newest];
        let mut known = HashSet::<u32>::from_iter(
            self.members.iter().map(|it| it.pid).chain([std::process::id()]),
        );
        let (began, mut next) = (cpu_time::of_this_thread(), 0);
        if self.is_our_child
            && let Some(helpers) = &*HELPERS.lock()
        {
            known.extend(helpers);
            self.add_children(&self.proc.own(), &mut known);
        }
        while let Some(process) = self.members.get(next).map(|it| self.proc.process(it.pid)) {
            let has_new = self.add_children(&process, &mut known);
            self.members[next].has_had_children |= has_new;
            next += 1;
        }
        self.next_search =
            Instant::now() + cpu_time::of_this_thread().saturating_sub(began) * REST_FACTOR;
    }

    /// Returns whether any was new.
    fn add_children(&mut self, parent: &ProcDir, known: &mut HashSet<u32>) -> bool {
        let before = self.members.len();
        for child in parent.children_of_threads() {
            if self.members.len() < MOST_MEMBERS && known.insert(child) {
                // A shell that has become sparktop by `exec` may have left it older children.
                let since = self.root().map(|it| it.stat.started_ticks);
                self.members.extend(
                    Member::read(&self.proc, child)
                        .filter(|it| Some(it.stat.started_ticks) >= since),
                );
            }
        }
        self.members.len() > before
    }

    pub(crate) fn rest_without(&self, subtrees: &HashSet<u32>) -> RestOfTree {
        let (mut rest, mut left_out) = (RestOfTree::default(), subtrees.clone());
        for member in &self.members {
            if left_out.contains(&member.pid) || left_out.contains(&member.stat.parent) {
                left_out.insert(member.pid);
            } else if member.has_had_children {
                rest.parents_cpu_ns += member.own_ns;
            } else if !member.stat.has_ended() {
                rest.oldest_leaf = rest.oldest_leaf.max(member.stat.age());
            }
        }
        rest
    }

    /// The end of the chain of those that do little but wait for their only child, as a script does.
    pub(crate) fn wrapped(&self) -> Option<&Member> {
        let only_child = |parent: &&Member| {
            let mut children = self.all().iter().filter(|it| it.stat.parent == parent.pid);
            children.next().filter(|_| parent.is_mere_parent() && children.next().is_none())
        };
        std::iter::successors(self.members.first(), only_child)
            .take(self.members.len())
            .skip(1)
            .last()
    }
}
