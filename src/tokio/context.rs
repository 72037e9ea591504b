//! Reading the context that Tokio keeps for another thread: which runtime it is in, and doing what.
//!
//! Note "Context": Tokio's metrics do not say which thread a worker has, nor whether anybody drives a
//! current-thread runtime, nor anything of a `LocalSet`. Its thread-locals do. Their layout is
//! private, so we learn it by experiment: a scratch thread copies its own while it takes a scratch
//! runtime through each state, and a field is the one place that changes as that field must. If there
//! is no such place, or several, nothing is claimed. Copies go through `/proc/self/mem`, so a wrong
//! or stale address is an error and no fault, and no value is ever followed as a pointer.

use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::thread;

use tokio::runtime::{Builder, Handle};
use tokio::task::{self, LocalSet};

use crate::stats::kernel::KernelThread;
use crate::sys;

const WORD: usize = size_of::<usize>();
/// No pointer is smaller.
const PAGE: usize = 4096;
const MOST_BYTES: usize = 1 << 20;

/// The address of a thread-local of ours, from which Tokio's lie at fixed distances.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Anchor(usize);

impl Anchor {
    pub(super) fn of_this_thread() -> Self {
        thread_local!(static ANCHOR: Cell<u8> = const { Cell::new(0) });
        ANCHOR.with(|it| Self(it.as_ptr().addr()))
    }

    /// The distance to it from the thread's robust list.
    fn distance_of_this_thread() -> Option<usize> {
        // `/proc` may be that of another pid namespace.
        let has_the_same_ids = std::fs::read_link("/proc/self").ok()?
            == std::path::Path::new(&std::process::id().to_string());
        let head = sys::robust_list_head(0).filter(|_| has_the_same_ids)?;
        Some(Self::of_this_thread().0.wrapping_sub(head))
    }
}

/// What one thread's context says.
#[derive(Clone, Copy)]
pub(super) struct ThreadContext {
    /// Tells one runtime from another. It is stale unless the thread `is_inside` one.
    pub(super) runtime: usize,
    /// In `block_on` or a worker's loop, and not in `block_in_place`.
    pub(super) is_inside: bool,
    pub(super) has_scheduler: bool,
    /// Between polls a worker's thread has the task that runs its loop.
    pub(super) task: Option<u64>,
    /// Whether it has the budget that comes with a poll.
    pub(super) is_polling: bool,
    pub(super) has_local_set: bool,
}

/// This process's memory. It is not kept open, as a forked child would inherit it.
pub(super) struct OwnMemory(File);

impl OwnMemory {
    pub(super) fn open() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self)
    }

    fn copy(&self, addresses: Range<usize>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; addresses.len()];
        self.0.read_exact_at(&mut bytes, addresses.start as u64).ok().map(|()| bytes)
    }
}

/// See Note "Context".
pub(super) struct Layout {
    /// From the anchor to the first field, and the bytes from there to the end of the last.
    start: usize,
    length: usize,
    /// These count from that start.
    runtime: usize,
    scheduler: usize,
    task: usize,
    local_set: usize,
    budget: usize,
    /// With its value outside any runtime.
    inside: (usize, u8),
    /// From any thread's robust list to its anchor, if that is the same for all.
    distance: Option<usize>,
}

impl Layout {
    pub(super) fn get() -> Option<&'static Self> {
        static LAYOUT: OnceLock<Option<Layout>> = OnceLock::new();

        let learn = || {
            let scratch = thread::Builder::new().name("sparktop-probe".into()).spawn(Self::learn);
            let layout = scratch.ok()?.join().ok()??;
            let distance =
                layout.distance.filter(|&it| Some(it) == Anchor::distance_of_this_thread());
            Some(Self { distance, ..layout })
        };
        LAYOUT.get_or_init(learn).as_ref()
    }

    fn learn() -> Option<Self> {
        let anchor = Anchor::of_this_thread().0;
        let block = sys::thread_locals_around(anchor).filter(|it| it.len() <= MOST_BYTES)?;
        let (first, end) = (block.start.next_multiple_of(WORD), block.end);
        let copy = move || OwnMemory::open()?.copy(first..end);
        let [one, other] = [(); 2].map(|()| Builder::new_current_thread().build().ok());
        let (one, other) = (one?, other?);

        let local = LocalSet::new();
        let (in_task, id) =
            local.block_on(&one, local.spawn_local(async move { (copy(), task::id()) })).ok()?;
        let (in_task, id, idle) = (in_task?, id.to_string().parse::<usize>().ok()?, copy()?);
        let [near_one, near_other] = [&one, &other].map(|runtime| {
            let _entered = runtime.enter();
            copy()
        });
        let (near_one, near_other) = (near_one?, near_other?);
        let (driving, waiting) =
            (one.block_on(async { copy() })?, one.handle().block_on(async { copy() })?);

        let copies = [&idle, &near_one, &near_other, &waiting, &driving, &in_task];
        let only_word = |fits: &dyn Fn([usize; 6]) -> bool| {
            let places = (0..idle.len() / WORD).map(|it| it * WORD);
            only(places.filter(|&at| fits(copies.map(|copy| word(copy, at)))))
        };
        let runtime = only_word(&|[_, one, other, waiting, driving, _]| {
            one.min(other) >= PAGE && one != other && [waiting, driving] == [one; 2]
        })?;
        let scheduler = only_word(&|it| it[..4] == [0; 4] && it[4].min(it[5]) >= PAGE)?;
        let task = only_word(&|it| it == [0, 0, 0, 0, 0, id])?;
        let local_set = only_word(&|it| it[..5] == [0; 5] && it[5] >= PAGE && it[5] != id)?;
        // Three states in one byte: outside, and inside with or without leave to block in place.
        let inside = only((0..idle.len()).filter(|&at| {
            let [idle, one, other, waiting, driving, in_task] = copies.map(|copy| copy[at]);
            let mut states = [idle, waiting, driving];
            states.sort_unstable();
            states == [0, 1, 2] && [one, other, in_task] == [idle, idle, driving]
        }))?;

        let budget =
            only((0..idle.len()).filter(|&at| copies.map(|copy| copy[at]) == [0, 0, 0, 1, 1, 1]))?;

        let places =
            [runtime, scheduler, task, local_set, inside, budget].map(|at| at / WORD * WORD);
        let (least, most) = (places.into_iter().min()?, places.into_iter().max()?);
        Some(Self {
            start: (first + least).wrapping_sub(anchor),
            length: most - least + WORD,
            runtime: runtime - least,
            scheduler: scheduler - least,
            task: task - least,
            local_set: local_set - least,
            budget: budget - least,
            inside: (inside - least, idle[inside]),
            distance: Anchor::distance_of_this_thread(),
        })
    }

    /// Whether [`Self::anchor_of`] works. It needs glibc, and not to be in a library loaded late.
    pub(super) fn finds_threads(&self) -> bool {
        self.distance.is_some()
    }

    pub(super) fn anchor_of(&self, thread: &KernelThread) -> Option<Anchor> {
        Some(Anchor(self.distance?.wrapping_add(sys::robust_list_head(thread.tid)?)))
    }

    pub(super) fn read(&self, memory: &OwnMemory, anchor: Anchor) -> Option<ThreadContext> {
        let start = anchor.0.wrapping_add(self.start);
        let copy = memory.copy(start..start.checked_add(self.length)?)?;
        Some(ThreadContext {
            runtime: word(&copy, self.runtime),
            is_inside: copy[self.inside.0] != self.inside.1,
            has_scheduler: word(&copy, self.scheduler) != 0,
            task: Some(word(&copy, self.task) as u64).filter(|&id| id != 0),
            is_polling: copy[self.budget] == 1,
            has_local_set: word(&copy, self.local_set) != 0,
        })
    }

    /// What [`ThreadContext::runtime`] is for this one.
    pub(super) fn identify(&self, runtime: &Handle) -> Option<usize> {
        let _entered = runtime.enter();
        Some(self.read(&OwnMemory::open()?, Anchor::of_this_thread())?.runtime)
    }
}

fn word(copy: &[u8], at: usize) -> usize {
    copy[at..].first_chunk().map_or(0, |bytes| usize::from_ne_bytes(*bytes))
}

fn only(mut places: impl Iterator<Item = usize>) -> Option<usize> {
    places.next().filter(|_| places.next().is_none())
}
