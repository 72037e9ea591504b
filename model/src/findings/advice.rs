//! The next step for each fault. This alone asks which runtime a source is, to name its own means.

use super::usage::Manner;
use crate::frame::Runtime::{self, *};

pub(crate) const NO_PROGRESS: &str = "Move blocking calls and long computations to spawn_blocking. \
    To learn which work it is, wrap it in sparktop::label.";
pub(crate) const BLOCKING_POOL: &str =
    "Raise max_blocking_threads, or limit the calls to spawn_blocking with a semaphore.";
pub(crate) const NEIGHBOUR: &str =
    "Use fewer threads, or give the program CPUs that other processes do not use.";

pub(crate) fn hog(runtime: &Runtime, manner: Manner) -> &'static str {
    match (runtime, manner) {
        (Ghc, _) => {
            "Compile loops that do not allocate with -fno-omit-yields, and import slow foreign calls as safe."
        }
        (Tokio, Manner::Asleep) => {
            "Move the blocking call to spawn_blocking. If it waits for a lock, find the holder."
        }
        (Tokio, _) => "Move the work to spawn_blocking, or call yield_now().await in its loop.",
        (Sparktop, Manner::Asleep) => {
            "Move the blocking call to spawn_blocking. If it waits for a lock, find the holder."
        }
        (Sparktop, Manner::Computing) => {
            "Call checkpoint().await in its loop, or move it to spawn_blocking."
        }
        (Sparktop, Manner::Unknown) => {
            "Call checkpoint().await in a long loop, and move a blocking call to spawn_blocking."
        }
        (Go | Os | Unknown(_), _) => "Move long or blocking work off the scheduler's threads.",
    }
}

/// For a call that stacks have shown to be no wait for a lock.
pub(crate) fn blocking(runtime: &Runtime) -> &'static str {
    match runtime {
        Tokio => "Move the call to spawn_blocking, or use its async form.",
        Sparktop => "Move the call to spawn_blocking, or use its async form.",
        Ghc | Go | Os | Unknown(_) => hog(runtime, Manner::Asleep),
    }
}

pub(crate) fn backlog(runtime: &Runtime) -> &'static str {
    match runtime {
        Go => "Limit the goroutines in flight with a worker pool or a semaphore, or add CPUs.",
        Ghc => "Limit the threads in flight with a worker pool or a QSem, or raise -N.",
        Sparktop | Tokio | Os | Unknown(_) => {
            "Limit the tasks in flight with a semaphore or a bounded channel, or add processors."
        }
    }
}

pub(crate) fn serial(runtime: &Runtime) -> &'static str {
    match runtime {
        Go => "Split the work among goroutines, and look for a lock that they all need.",
        Ghc => "Split the work with par or forkIO, and check that its sparks do not fizzle.",
        Tokio => "Split the work among spawned tasks, and look for a lock that they all need.",
        Sparktop => "Split the work with spawn or join, and look for a lock that all tasks need.",
        Os | Unknown(_) => {
            "Split the work among the workers, and look for a lock that they all need."
        }
    }
}

pub(crate) fn sleep_thrash(runtime: &Runtime) -> &'static str {
    match runtime {
        Go => "Hand work over in batches, or lower GOMAXPROCS.",
        Os | Tokio | Unknown(_) => "Hand work over in batches, or use fewer worker threads.",
        Sparktop | Ghc => "Hand work over in batches, or use fewer processors.",
    }
}

pub(crate) fn spark_overflow(runtime: &Runtime) -> &'static str {
    match runtime {
        Ghc => "Spark chunks with parListChunk or use parBuffer, or enlarge the pool with +RTS -e.",
        Sparktop => "Make fewer and larger sparks, or raise Builder::spark_pool.",
        Tokio | Go | Os | Unknown(_) => "Make fewer and larger sparks.",
    }
}

pub(crate) fn spark_waste(runtime: &Runtime) -> &'static str {
    match runtime {
        Ghc => {
            "Spark the very values that are used later, as parMap does, and do other work before you need them."
        }
        Sparktop | Tokio | Go | Os | Unknown(_) => {
            "Keep each thunk that you spark, and do other work before you force it."
        }
    }
}

pub(crate) fn tiny_sparks(runtime: &Runtime) -> &'static str {
    match runtime {
        Ghc => "Use sequential code below a cut-off, or spark chunks with parListChunk.",
        Sparktop => "Use sequential code below a cut-off; the Sparks tab says how far to raise it.",
        Tokio | Go | Os | Unknown(_) => "Use sequential code below a cut-off.",
    }
}

pub(crate) fn fewer_threads(runtime: &Runtime) -> &'static str {
    match runtime {
        Go => "Lower GOMAXPROCS",
        Tokio => "Lower worker_threads",
        Sparktop => "Lower Builder::processors",
        Ghc | Os | Unknown(_) => "Lower the number of threads",
    }
}

pub(crate) fn gc_bound(runtime: &Runtime, processors: usize) -> &'static str {
    match runtime {
        Ghc if processors <= 1 => {
            "Enlarge the allocation area with +RTS -A64m, or keep less alive."
        }
        Ghc => {
            "Enlarge the allocation area with +RTS -A64m, or keep less alive. On a busy machine, add -qg."
        }
        Go => "Reuse what is allocated here, as sync.Pool does, or raise GOGC.",
        Sparktop | Tokio | Os | Unknown(_) => "Allocate less, or keep less alive.",
    }
}
