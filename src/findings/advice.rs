//! The next step for each fault. This alone asks which runtime a source is, to name its own means.

use super::hogs::Manner;
use crate::stats::frame::Source;

pub(super) const NO_PROGRESS: &str = "Move blocking calls and long computations to spawn_blocking. \
    To learn which work it is, wrap it in sparktop::label.";
pub(super) const BLOCKING_POOL: &str =
    "Raise max_blocking_threads, or limit the calls to spawn_blocking with a semaphore.";
pub(super) const NEIGHBOUR: &str =
    "Use fewer threads, or give the program CPUs that other processes do not use.";

pub(super) fn hog(source: &Source, manner: Manner) -> &'static str {
    match (&*source.runtime, manner) {
        ("ghc", _) => {
            "Compile loops that do not allocate with -fno-omit-yields, and import slow foreign calls as safe."
        }
        ("tokio", Manner::Asleep) => {
            "Move the blocking call to spawn_blocking. If it waits for a lock, find the holder."
        }
        ("tokio", _) => "Move the work to spawn_blocking, or call yield_now().await in its loop.",
        (_, Manner::Asleep) => {
            "Move the blocking call to blocking::unblock. If it waits for a lock, find the holder."
        }
        (_, Manner::Computing) => {
            "Call checkpoint().await in its loop, or move it to blocking::unblock."
        }
        (_, Manner::Unknown) => {
            "Call checkpoint().await in a long loop, and move a blocking call to blocking::unblock."
        }
    }
}

pub(super) fn backlog(source: &Source) -> &'static str {
    match &*source.runtime {
        "go" => "Limit the goroutines in flight with a worker pool or a semaphore, or add CPUs.",
        "ghc" => "Limit the threads in flight with a worker pool or a QSem, or raise -N.",
        _ => "Limit the tasks in flight with a semaphore or a bounded channel, or add processors.",
    }
}

pub(super) fn serial(source: &Source) -> &'static str {
    match &*source.runtime {
        "go" => "Split the work among goroutines, and look for a lock that they all need.",
        "ghc" => "Split the work with par or forkIO, and check that its sparks do not fizzle.",
        "tokio" => "Split the work among spawned tasks, and look for a lock that they all need.",
        _ => "Split the work with spawn or join, and look for a lock that all tasks need.",
    }
}

pub(super) fn sleep_thrash(source: &Source) -> &'static str {
    match &*source.runtime {
        "go" => "Hand work over in batches, or lower GOMAXPROCS.",
        "os" | "tokio" => "Hand work over in batches, or use fewer worker threads.",
        _ => "Hand work over in batches, or use fewer processors.",
    }
}

pub(super) fn spark_overflow(source: &Source) -> &'static str {
    match &*source.runtime {
        "ghc" => {
            "Spark chunks with parListChunk or use parBuffer, or enlarge the pool with +RTS -e."
        }
        _ => "Make fewer and larger sparks, or raise Builder::spark_pool.",
    }
}

pub(super) fn tiny_sparks(source: &Source) -> &'static str {
    match &*source.runtime {
        "ghc" => "Use sequential code below a cut-off, or spark chunks with parListChunk.",
        _ => "Use sequential code below a cut-off; the Sparks tab says how far to raise it.",
    }
}

pub(super) fn fewer_threads(source: &Source) -> &'static str {
    match &*source.runtime {
        "go" => "Lower GOMAXPROCS",
        "tokio" => "Lower worker_threads",
        "sparktop" => "Lower Builder::processors",
        _ => "Lower the number of threads",
    }
}

pub(super) fn gc_bound(processors: usize) -> &'static str {
    match processors {
        ..=1 => "Enlarge the allocation area with +RTS -A64m, or keep less alive.",
        _ => {
            "Enlarge the allocation area with +RTS -A64m, or keep less alive. On a busy machine, add -qg."
        }
    }
}
