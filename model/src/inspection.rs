//! One look into a running program: facts, from which [`diagnosis`](crate::diagnosis) judges.
//! Times are those of the machine's monotonic clock. Nothing here is ever stored.

use std::sync::Arc;

use crate::stack::{Coverage, Group, Location, Primitive, Role, Stack};
use crate::values::{Counters, Gauges};

/// What one look found.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// When it was taken.
    pub ns: u64,
    /// How long the process had lived by then.
    pub age_ns: u64,
    /// Whether it is one of a series that comes as often as can be afforded.
    pub is_close: bool,
    /// All of them.
    pub threads: Vec<ThreadView>,
    /// What ran since the look before.
    pub samples: Vec<CpuSample>,
    /// Present if the tasks or goroutines were read anew.
    pub census: Option<Census>,
    /// Haskell threads that were asked to yield, have not, and hold others up.
    pub unyielding: Vec<UnyieldingLoop>,
    /// What its runtime counts, if that was read anew.
    pub readings: Option<Readings>,
    /// Of all looks so far.
    pub coverage: Coverage,
}

/// A thread, task or goroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartyId {
    /// By the kernel's id.
    Thread(u32),
    /// By its runtime's.
    Task(u64),
    /// The future that this thread blocks on.
    BlockOn(u32),
    /// By Go's.
    Goroutine(u64),
}

/// What parties can wait for, and hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// A lock or a channel.
    Address(u64),
    /// The end of this one.
    End(PartyId),
}

/// One that waits or holds.
#[derive(Clone, Debug)]
pub struct Party {
    /// Which.
    pub id: PartyId,
    /// Empty if it runs and has not been sampled.
    pub stack: Stack,
    /// `None` while it runs, or is ready to.
    pub wait: Option<Wait>,
    /// Only those that anybody waits for need be here.
    pub claims: Vec<Claim>,
    /// At least how long it has been in this wait, or has been without one.
    pub still_ns: u64,
}

/// The most telling thing that a party waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wait {
    /// Its kind.
    pub on: Primitive,
    /// Which one, if that is known.
    pub resource: Option<Resource>,
    /// Whether a timeout, or another branch, can end the wait too.
    pub has_way_out: bool,
}

/// A sign that a party holds a lock, a permit, or a channel's receiving end.
#[derive(Clone, Debug)]
pub struct Claim {
    /// What it holds.
    pub resource: Resource,
    /// If not, its stack only has the address, as a bystander's may.
    pub is_certain: bool,
    /// Where it took it.
    pub since: Option<Location>,
}

/// Where in its scheduler's loop a thread is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// It has no scheduler.
    #[default]
    Plain,
    /// Parked, or looking for work.
    Idle,
    /// In a poll, a job or a blocking call.
    Working,
    /// In the future of `block_on`, on the thread that would run the tasks.
    Driving,
    /// In a spark, which may take its time.
    Sparking,
    /// In a poll that may have handed its worker on, with `block_in_place`.
    MaybeInPlace,
    /// In a job that waits for a stolen one.
    Joining,
}

/// One thread.
#[derive(Clone, Debug)]
pub struct ThreadView {
    /// The kernel's id.
    pub tid: u32,
    /// The kernel's name for it.
    pub name: Arc<str>,
    /// What it waits for and holds.
    pub party: Party,
    /// The system call of its wait.
    pub call: Option<&'static str>,
    /// What its stacks have shown it to be.
    pub role: Option<Role>,
    /// `None` if it runs and has not been sampled.
    pub phase: Option<Phase>,
    /// Its time on a CPU or waiting for one, since the look before.
    pub runnable_ns: u64,
    /// How often it has got a CPU since then.
    pub switches: u64,
    /// At least how long it has been in one poll.
    pub poll_ns: u64,
}

/// What a running thread spent its time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Its own code, or a library's on its behalf.
    Work,
    /// Handing something to another task or thread.
    Passing,
    /// Looking whether there is anything to do, or yielding.
    Polling,
    /// Getting or handing over a lock that another wants.
    Locking,
    /// Its scheduler's own loop.
    Scheduling,
    /// Getting memory from a collected heap.
    Allocating,
    /// Collecting that heap.
    Collecting,
}

/// A running thread at one moment.
#[derive(Clone, Debug)]
pub struct CpuSample {
    /// The thread.
    pub tid: u32,
    /// Where it was.
    pub stack: Stack,
    /// The outermost of the program's own calls in this poll or job.
    pub entry: Option<Location>,
    /// What for.
    pub effort: Effort,
    /// The CPU time that it stands for.
    pub cpu_ns: u64,
    /// The same with the waits for a CPU.
    pub runnable_ns: u64,
}

/// All tasks or goroutines, over the moment that it took to read them.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// Those with one stack and one kind of wait.
    pub groups: Vec<TaskGroup>,
    /// Those that wait for or hold something that a party can hold, within a bound.
    pub parties: Vec<Party>,
    /// Whether a task has been ready, or its timer due, since the census before.
    pub has_overdue_work: bool,
    /// Those of Tokio's runtimes.
    pub pools: Vec<BlockingPool>,
}

/// Tasks that are alike.
#[derive(Clone, Debug, Default)]
pub struct TaskGroup {
    /// The chain of awaits, or a goroutine's calls.
    pub stack: Stack,
    /// `None` for those that run, or are ready to.
    pub on: Option<Primitive>,
    /// Whether a timer ends their wait before long.
    pub is_timed: bool,
    /// Whether one has been woken since the census before, and has come back to this wait.
    pub loops: bool,
    /// How many.
    pub count: u64,
    /// The longest that one has been still.
    pub still_ns: u64,
    /// What else is known of that one's wait.
    pub detail: Option<String>,
    /// Their innermost label.
    pub label: Option<Arc<str>>,
    /// Where they were started.
    pub created: Option<Location>,
    /// Why nothing will wake them.
    pub neglect: Option<Neglect>,
}

/// Why nothing will wake a task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Neglect {
    /// None of its wakers exists.
    NoWaker,
    /// A future of it was given a lock or slot, and is not polled. This place owns that future.
    Unpolled(Primitive, Option<Location>),
    /// It waits on a nil channel.
    NilChannel,
}

/// Threads for blocking calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockingPool {
    /// Calls that wait for a thread.
    pub queued: u64,
    /// The most threads that it makes.
    pub limit: u64,
}

/// A Haskell thread that keeps its capability.
#[derive(Clone, Debug)]
pub struct UnyieldingLoop {
    /// Which.
    pub capability: u32,
    /// For at least how long.
    pub ns: u64,
    /// Where it was sampled.
    pub stack: Stack,
}

/// A runtime's own counters.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Readings {
    /// Of the whole process.
    pub counters: Counters,
    /// The same.
    pub gauges: Gauges,
}

impl From<&TaskGroup> for Group {
    fn from(group: &TaskGroup) -> Self {
        let doing = group
            .on
            .map_or("running or ready".to_owned(), |it| format!("waiting for {}", it.words()));
        let detail = [doing].into_iter().chain(group.detail.clone());
        Self {
            count: group.count,
            waits_on: group.on.map(Primitive::waits_on),
            detail: Some(Vec::from_iter(detail).join(", ").into()),
            name: group.label.clone(),
            waited_ns: group.on.map(|_| group.still_ns),
            created: group.created.clone(),
            stack: group.stack.clone(),
            ..Self::default()
        }
    }
}
