//! The runtimes that are compared, each started afresh for every run.

use std::thread;

use async_executor::Executor;
use futures_lite::future;
use sparktop_workloads::tasks::{Runtime, Sparktop};

use crate::support::on_watched_cluster;

pub trait Peer: Runtime {
    /// Runs `future` on the calling thread, beside this many worker threads.
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T;
}

impl Peer for Sparktop {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        on_watched_cluster(workers, |cluster| cluster.block_on(future))
    }
}

/// Tokio's multi-thread runtime. Its I/O driver is off, which only saves it time.
pub struct Tokio;

impl Runtime for Tokio {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(future);
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        tokio::task::yield_now()
    }
}

impl Peer for Tokio {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).build();
        runtime.expect("a Tokio runtime").block_on(future)
    }
}

/// Tokio with a yield that wakes its own task, in place of Tokio's own.
pub struct TokioSelfWake;

impl Runtime for TokioSelfWake {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        Tokio::spawn(future);
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }
}

impl Peer for TokioSelfWake {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        Tokio::block_on(workers, future)
    }
}

pub struct AsyncExecutor;

static EXECUTOR: Executor<'static> = Executor::new();

impl Runtime for AsyncExecutor {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        EXECUTOR.spawn(future).detach();
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }
}

impl Peer for AsyncExecutor {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        let (running, stopped) = async_channel::bounded::<()>(1);
        thread::scope(|scope| {
            for _ in 0..workers {
                scope.spawn(|| future::block_on(EXECUTOR.run(stopped.recv())));
            }
            let result = future::block_on(future);
            drop(running);
            result
        })
    }
}
