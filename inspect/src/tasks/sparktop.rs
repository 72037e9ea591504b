//! sparktop's clusters. Each thread's `CURRENT` leads to its cluster, and its `RUNNING` to its task.

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::inspection::BlockingPool;

use super::Unlisted;
use crate::dwarf::{DebugInfo, Type, Value};
use crate::elf::Elf;
use crate::memory::{Memory, words_of};
use crate::threads::Threads;

const MOST_PROCESSORS: u64 = 4096;
const MOST_TASKS: u64 = 8 << 20;
const RING_SLOTS: u64 = 1024;

/// A type, and an address or an offset.
type Typed = (Rc<Type>, u64);

pub(super) struct Clusters {
    /// The two thread-locals, and how far each lies below the thread pointer.
    current: Typed,
    running: Typed,
    /// The type of a task's header.
    pub(super) header: Rc<Type>,
    /// By thread: its cluster's shared state, and its task.
    threads: HashMap<u32, (Option<Typed>, Option<u64>)>,
}

impl Clusters {
    pub(super) fn find(debug: &DebugInfo, elf: &Elf) -> Result<Self, Unlisted> {
        let unknown = Unlisted::UnknownLayout("context");
        let below = |(of_type, offset): Typed| {
            Some((of_type, elf.thread_locals_size()?.checked_sub(offset)?))
        };
        let current = debug
            .thread_local(&["sparktop", "runtime", "context", "CURRENT"])
            .ok_or(Unlisted::NoDebugInfo)?;
        let running = debug
            .thread_local(&["sparktop", "runtime", "task", "cell", "waker", "RUNNING"])
            .ok_or(unknown)?;
        let header = Rc::clone(&debug.route(&running.0, "task.*").ok_or(unknown)?.target);
        let (current, running) = below(current).zip(below(running)).ok_or(unknown)?;
        Ok(Self { current, running, header, threads: HashMap::default() })
    }

    pub(super) fn retain(&mut self, threads: &Threads) {
        self.threads.retain(|tid, _| threads.all.contains_key(tid));
    }

    pub(super) fn look(
        &mut self,
        (debug, memory): (&DebugInfo, &dyn Memory),
        pointer: u64,
        tid: u32,
    ) {
        let local = |(of_type, below): &Typed| Value {
            debug,
            memory,
            of_type: Rc::clone(of_type),
            address: pointer.wrapping_sub(*below),
        };
        let shared =
            local(&self.current).part("*").and_then(|it| it.variant()).and_then(|context| {
                match &*context.of_type.name {
                    "Worker" => context.part("__0.shared.*"),
                    _ => context.part("__0.home.shared.*.data"),
                }
            });
        let task = local(&self.running).number("task").filter(|&it| it != 0);
        self.threads.insert(tid, (shared.map(|it| (it.of_type, it.address)), task));
    }

    /// Those that any thread is in.
    pub(super) fn all<'a>(&self, debug: &'a DebugInfo, memory: &'a dyn Memory) -> Vec<Cluster<'a>> {
        let all = std::collections::BTreeMap::from_iter(
            self.threads.values().filter_map(|it| it.0.clone()).map(|it| (it.1, it.0)),
        );
        all.into_iter()
            .map(|(address, of_type)| Cluster(Value { debug, memory, of_type, address }))
            .collect()
    }

    pub(super) fn is_in(&self, tid: u32, cluster: &Cluster) -> bool {
        self.threads
            .get(&tid)
            .and_then(|it| it.0.as_ref())
            .is_some_and(|it| it.1 == cluster.0.address)
    }

    /// Each thread that runs a task or a blocking call, with the address of that.
    pub(super) fn runners(&self) -> impl Iterator<Item = (u32, u64)> {
        self.threads.iter().filter_map(|(&tid, it)| Some((tid, it.1?)))
    }
}

pub(super) struct Cluster<'a>(Value<'a>);

impl Cluster<'_> {
    pub(super) fn pool(&self) -> Option<BlockingPool> {
        Some(BlockingPool {
            queued: self.0.number("blocking.state.queue.len")?,
            limit: self.0.number("settings.max_blocking_threads")?,
        })
    }

    /// The addresses of those that have waited, and of those that are ready. Some are both. `None` if the layout is unknown.
    pub(super) fn tasks(&self) -> Option<Vec<u64>> {
        let mut tasks = Vec::new();
        for registry in self.0.part("registries")?.items(MOST_PROCESSORS)? {
            let entries = registry.part("tasks.entries")?;
            let (of_type, first) = (
                self.0.debug.type_argument(&self.0.debug.entry(entries.of_type.id)?, "T")?,
                entries.number("ptr")?,
            );
            for index in 0..entries.number("len").filter(|&it| it <= MOST_TASKS).unwrap_or(0) {
                let address = first.wrapping_add(index * of_type.size);
                let entry =
                    Value { address, of_type: Rc::clone(&of_type), ..entries.clone() }.variant();
                tasks.extend(
                    entry
                        .filter(|it| &*it.of_type.name == "Occupied")
                        .and_then(|it| it.number("__0")),
                );
            }
        }
        for queue in self.0.part("queues")?.items(MOST_PROCESSORS)? {
            let (head, tail) = (queue.number("ring.ends.head")?, queue.number("ring.ends.tail")?);
            tasks.extend(self.circle(
                queue.number("ring.slots")?,
                RING_SLOTS,
                head,
                tail.saturating_sub(head),
            ));
            let inbox = queue.part("inbox.contents.items")?;
            tasks.extend(self.circle(
                inbox.number("ptr")?,
                inbox.number("cap")?,
                inbox.number("head")?,
                inbox.number("len")?,
            ));
        }
        Some(tasks)
    }

    /// So many pointers of a circular buffer.
    fn circle(&self, address: u64, slots: u64, head: u64, count: u64) -> Vec<u64> {
        let is_sound = (1..=slots.min(MOST_TASKS)).contains(&count) && slots <= MOST_TASKS;
        let bytes =
            is_sound.then(|| self.0.memory.bytes(address, 8 * slots as usize).ok()).flatten();
        let words = Vec::from_iter(words_of(&bytes.unwrap_or_default()));
        words
            .iter()
            .cycle()
            .skip((head % slots.max(1)) as usize)
            .take(count as usize)
            .copied()
            .collect()
    }
}
