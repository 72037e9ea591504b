//! What a stack shows, by the names of the library functions in it.

use sparktop_model::inspection::{Effort, Phase};
use sparktop_model::stack::{Location, Primitive, Role};

const TOKIO_LOOPS: [&str; 4] = [
    "multi_thread::worker::run",
    "multi_thread::worker::Context::run",
    "multi_thread::worker::Context::park",
    "multi_thread::park::Parker::park",
];
const TOKIO_LOCAL_LOOPS: [&str; 6] = [
    "current_thread::CoreGuard",
    "current_thread::Context::",
    "current_thread::CurrentThread::block_on",
    "current_thread::block_on",
    "task::local::LocalSet::tick",
    "task::local::tick",
];
const TOKIO_POLLS: [&str; 3] = [
    "tokio::runtime::task::raw::poll",
    "tokio::runtime::task::harness::poll",
    "Harness<T,S>::poll",
];
const RAYON_IDLE: [&str; 4] = [
    "rayon_core::sleep::Sleep::sleep",
    "rayon_core::sleep::Sleep::no_work_found",
    "WorkerThread::wait_until",
    "WorkerThread::find_work",
];
const RAYON_JOBS: [&str; 2] = ["rayon_core::job::Job>::execute", "rayon_core::job::execute"];
const RAYON_ROOTS: [&str; 2] =
    ["rayon_core::registry::ThreadBuilder::run", "rayon_core::registry::main_loop"];
const SPARK_JOBS: [&str; 2] =
    ["sparktop::runtime::spark::halves::job::", "sparktop::runtime::spark::thunk::"];
const GO_IDLE: [&str; 5] = [
    "runtime.goschedImpl",
    "runtime.findRunnable",
    "runtime.findrunnable",
    "runtime.stopm",
    "runtime.schedule",
];

/// Within a poll, but before or after its future.
const SCHEDULING: [&str; 9] = [
    "tokio::runtime::",
    "tokio::loom::",
    "sparktop::runtime::",
    "sparktop::stats::",
    "sparktop::finally::",
    "crossbeam_utils::",
    "core::",
    "std::",
    "__mem",
];
/// Its `write` wakes another worker, and moves no data.
const UNPARK: &str = "tokio::runtime::scheduler::multi_thread::park::Unparker::unpark";
/// These come first, since a condition takes its mutex again.
const LOCKS: [(&str, Primitive); 17] = [
    ("Mutex::lock_contended", Primitive::Mutex),
    ("RawMutex::lock_slow", Primitive::Mutex),
    ("pthread_mutex_lock", Primitive::Mutex),
    ("pthread_mutex_timedlock", Primitive::Mutex),
    ("pthread_mutex_clocklock", Primitive::Mutex),
    ("lll_lock_wait", Primitive::Mutex),
    ("once::futex::Once::call", Primitive::Mutex),
    ("RwLock::read_contended", Primitive::ReadLock),
    ("RawRwLock::lock_shared_slow", Primitive::ReadLock),
    ("RawRwLock::lock_upgradable_slow", Primitive::ReadLock),
    ("pthread_rwlock_rdlock", Primitive::ReadLock),
    ("RwLock::write_contended", Primitive::WriteLock),
    ("RawRwLock::lock_exclusive_slow", Primitive::WriteLock),
    ("RawRwLock::wait_for_readers", Primitive::WriteLock),
    ("RawRwLock::upgrade_slow", Primitive::WriteLock),
    ("pthread_rwlock_wrlock", Primitive::WriteLock),
    ("take_gil", Primitive::InterpreterLock),
];
const JOINS: [&str; 9] = [
    "JoinHandle",
    "JoinInner",
    "Thread::join",
    "thread::join",
    "pthread_join",
    "pthread_clockjoin",
    "thread::scoped",
    "LockLatch",
    "Barrier",
];
const CHANNELS: [&str; 5] =
    ["::mpsc::", "::mpmc::", "crossbeam_channel::", "flume::", "async_channel::"];
const CONDITIONS: [&str; 5] =
    ["Condvar", "pthread_cond_", "condition_variable", "block_on", "thread::park"];

const UNLOCKING: [&str; 7] = [
    "Mutex::wake",
    "unlock_slow",
    "lll_lock_wake",
    "wake_writer_or_readers",
    "lockSlow",
    "unlock_exclusive_slow",
    "unlock_shared_slow",
];
const COLLECTING: [&str; 8] = [
    "runtime.gcBgMarkWorker",
    "runtime.gcAssistAlloc",
    "runtime.gcDrain",
    "runtime.gcStart",
    "runtime.gcMark",
    "runtime.bgsweep",
    "runtime.bgscavenge",
    "runtime.sweepone",
];
/// A name with one of these words moves data or hands on work.
const PASSING: [&str; 16] = [
    "send", "sendto", "sendmsg", "write", "writev", "read", "readv", "recvfrom", "recvmsg",
    "spawn", "net", "io", "goready", "newproc", "release", "syscall6",
];
const NOTIFYING: [&str; 3] = ["notify_one", "notify_all", "notify_waiters"];
const POLLING: [&str; 22] = [
    "sparktop::time::",
    "sparktop::runtime::hints::yield",
    "tokio::task::coop::",
    "yield_now",
    "sched_yield",
    "spin_loop",
    "_mm_pause",
    "try_recv",
    "try_lock",
    "trylock",
    "epoll_wait",
    "__poll",
    "__select",
    "runtime.Gosched",
    "runtime.selectgo",
    "runtime.selectnb",
    "runtime.chanrecv",
    "tokio::sync::",
    "tokio::time::",
    "tokio::macros::",
    "core::future::poll_fn",
    "futures_util::",
];

/// All that the rules need to know of one stack.
#[derive(Clone, Debug)]
pub(crate) struct Marks {
    pub(crate) role: Option<Role>,
    pub(crate) phase: Phase,
    /// What it waits for, if it is in a futex.
    pub(crate) primitive: Option<Primitive>,
    pub(crate) lock_maker: Option<LockMaker>,
    /// What it does, if it runs.
    pub(crate) effort: Effort,
    pub(crate) entry: Option<Location>,
    /// The index of the location that is a task's poll.
    pub(crate) poll: Option<usize>,
    /// Whether it is inside a `block_on`.
    pub(crate) blocks_on: bool,
}

/// Each has its futex somewhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LockMaker {
    Std,
    ParkingLot,
    Pthreads,
}

fn has(location: &Location, parts: &[&str]) -> bool {
    !location.own && parts.iter().any(|it| location.function.contains(it))
}

impl Marks {
    /// `may_block_in_place` is for a program that has that function, in a build that hides inlined calls.
    pub(crate) fn of(stack: &[Location], may_block_in_place: bool) -> Self {
        let first_own = stack.iter().position(|it| it.own);
        let (role, phase, boundary) = place(stack, may_block_in_place);
        let inner = &stack[..first_own.unwrap_or(stack.len()).min(boundary.unwrap_or(usize::MAX))];
        let lock = inner.iter().find_map(|it| LOCKS.iter().find(|(name, _)| has(it, &[name])));
        let within = match role {
            // A job may have been stolen by another that waits.
            Some(Role::RayonWorker) => first_own.and_then(|own| {
                Some(own + stack[own..].iter().position(|it| has(it, &["rayon"]))?)
            }),
            _ => boundary,
        };

        Self {
            role,
            phase,
            primitive: lock.map(|it| it.1).or_else(|| inner.iter().rev().find_map(other_wait)),
            lock_maker: lock.map(|(name, _)| match name {
                _ if name.starts_with("Raw") => LockMaker::ParkingLot,
                _ if name.contains("::") => LockMaker::Std,
                _ => LockMaker::Pthreads,
            }),
            effort: match phase {
                _ if stack.iter().any(|it| has(it, &COLLECTING)) => Effort::Collecting,
                Phase::Idle | Phase::Joining => Effort::Scheduling,
                Phase::Working
                    if role.is_some_and(Role::polls_tasks)
                        && first_own.is_none_or(|own| Some(own) > boundary)
                        && inner
                            .iter()
                            .rev()
                            .take_while(|it| !has(it, &[UNPARK]))
                            .all(|it| has(it, &SCHEDULING)) =>
                {
                    Effort::Scheduling
                }
                _ if lock.is_some() || inner.iter().any(|it| has(it, &UNLOCKING)) => {
                    Effort::Locking
                }
                _ => effort(inner),
            },
            entry: stack[..within.unwrap_or(stack.len())]
                .iter()
                .rfind(|it| it.own && !it.is_go_wrapper())
                .cloned(),
            poll: boundary.filter(|_| role == Some(Role::TokioWorker)),
            blocks_on: stack.iter().any(|it| has(it, &["::block_on"])),
        }
    }
}

/// Also gives the index at which the work in hand was called.
fn place(stack: &[Location], may_block_in_place: bool) -> (Option<Role>, Phase, Option<usize>) {
    let innermost = |parts: &[&str]| stack.iter().position(|it| has(it, parts));
    let outermost = |parts: &[&str]| stack.iter().rposition(|it| has(it, parts));
    let poll_within = |end: usize| stack[..end].iter().rposition(|it| has(it, &TOKIO_POLLS));
    let has_own_within = |end: usize| stack[..end].iter().any(|it| it.own);
    let (role, work) = if let Some(root) = outermost(&TOKIO_LOOPS) {
        let phase = match innermost(&["block_in_place", "exit_runtime"]) {
            Some(_) => return (Some(Role::BlockingPool), Phase::Working, poll_within(root)),
            None if may_block_in_place => Phase::MaybeInPlace,
            None => Phase::Working,
        };
        (Role::TokioWorker, poll_within(root).map(|at| (phase, at)))
    } else if let Some(root) = outermost(&TOKIO_LOCAL_LOOPS) {
        let driving = has_own_within(root).then_some((Phase::Driving, root));
        (Role::TokioWorker, poll_within(root).map(|at| (Phase::Working, at)).or(driving))
    } else if let Some(root) = outermost(&[
        "tokio::runtime::blocking::pool::Inner::run",
        "tokio::runtime::blocking::pool::run",
        "sparktop::runtime::task::blocking::BlockingPool::serve",
    ]) {
        (
            Role::BlockingPool,
            poll_within(root)
                .or(has_own_within(root).then_some(root))
                .map(|at| (Phase::Working, at)),
        )
    } else if innermost(&RAYON_ROOTS).or(innermost(&RAYON_JOBS)).is_some() {
        let (job, idle) =
            (innermost(&RAYON_JOBS), innermost(&RAYON_IDLE).filter(|&at| !has_own_within(at)));
        (
            Role::RayonWorker,
            job.map(|job| {
                (if idle.is_some_and(|at| at < job) { Phase::Joining } else { Phase::Working }, job)
            }),
        )
    } else if let Some(root) = outermost(&["sparktop::runtime::worker::"]) {
        let poll = stack[..root].iter().rposition(|it| {
            has(
                it,
                &["sparktop::runtime::task::cell::run", "sparktop::runtime::task::supervised::"],
            )
        });
        let within = &stack[..poll.unwrap_or(root)];
        let phase = match within.iter().position(|it| {
            has(it, &["sparktop::runtime::sleep::Sleep", "sparktop::runtime::spark::"])
        }) {
            Some(at)
                if !has_own_within(at)
                    && has_own_within(root)
                    && has(&stack[at], &["::sleep::"]) =>
            {
                Some(Phase::Joining)
            }
            // A worker's whole loop runs within that module too, as the owner of its pool.
            Some(at)
                if !has(&stack[at], &["::sleep::"])
                    && (poll.is_some() || innermost(&SPARK_JOBS).is_some()) =>
            {
                Some(Phase::Sparking)
            }
            _ if poll.is_some() => Some(Phase::Working),
            _ => has_own_within(root).then_some(Phase::Sparking),
        };
        (Role::SparktopWorker, phase.map(|it| (it, poll.unwrap_or(root))))
    } else if innermost(&GO_IDLE).is_some() {
        (Role::GoWorker, None)
    } else if let Some(root) = outermost(&["runtime.goexit"]) {
        (Role::GoWorker, Some((Phase::Working, root)))
    } else {
        return (None, Phase::Plain, None);
    };
    (Some(role), work.map_or(Phase::Idle, |it| it.0), work.map(|it| it.1))
}

fn other_wait(location: &Location) -> Option<Primitive> {
    Some(match location {
        it if has(it, &CHANNELS) && has(it, &["::send", "::reserve"]) => Primitive::Send,
        it if has(it, &CHANNELS) => Primitive::Receive,
        it if has(it, &JOINS) => Primitive::Join,
        it if has(it, &CONDITIONS) => Primitive::Condition,
        it if has(it, &["sem_wait", "sem_timedwait", "sem_clockwait"]) => Primitive::Semaphore,
        _ => return None,
    })
}

/// `inner` has the library calls within the innermost of the program's own.
fn effort(inner: &[Location]) -> Effort {
    // `ptr::read` and its like move nothing out of the thread.
    let words = || {
        inner
            .iter()
            .filter(|it| !has(it, &["core::", "block::Block"]))
            .flat_map(|it| it.function.split(|it: char| !it.is_alphanumeric()))
    };
    let is_load = |it: &Location| {
        has(it, &["atomic"]) && has(it, &["load", "Load", "compare_exchange", "CompareAndSwap"])
    };
    if inner.iter().any(|it| has(it, &["runtime.mallocgc"])) {
        Effort::Allocating
    } else if inner.last().is_some_and(|it| has(it, &["wake_by_ref"])) {
        // The program's own future asks to be polled again.
        Effort::Polling
    } else if inner.iter().any(|it| has(it, &NOTIFYING))
        || words().any(|word| PASSING.iter().any(|it| word.eq_ignore_ascii_case(it)))
    {
        Effort::Passing
    } else if inner.iter().any(|it| has(it, &POLLING)) || inner.last().is_some_and(is_load) {
        Effort::Polling
    } else {
        Effort::Work
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_is_sparking_only_inside_a_spark() {
        let marks = |inner: &[&str]| {
            let outer = [
                "worker::Worker::work_as_processor",
                "spark::halves::Halves::own",
                "worker::thread::serve",
            ];
            let stack = Vec::from_iter(inner.iter().chain(&outer).map(|&name| Location {
                function: format!("sparktop::runtime::{name}").into(),
                own: name == "own",
                ..Location::default()
            }));
            let Marks { phase, effort, .. } = Marks::of(&stack, false);
            (phase, effort)
        };
        assert_eq!(marks(&["queue::Owner<T>::pop"]), (Phase::Idle, Effort::Scheduling));
        assert_eq!(marks(&["spark::pool::Pool::steal"]), (Phase::Idle, Effort::Scheduling));
        assert_eq!(marks(&["own", "task::cell::run"]), (Phase::Working, Effort::Work));
        assert_eq!(
            marks(&["own", "spark::halves::fork::fork", "task::cell::run"]).0,
            Phase::Sparking
        );
        assert_eq!(marks(&["spark::halves::job::Job<F,R>::run"]).0, Phase::Sparking);
    }
}
