//! The runtimes that are compared, each started afresh for every run.

use std::net::TcpStream;
use std::time::Duration;
use std::{io, thread};

use async_executor::Executor;
use futures_lite::future;
use sparktop_workloads::tasks::{Socket, Sparktop, TaskRuntime};
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::on_watched_cluster;

pub trait Peer: TaskRuntime {
    /// Runs `future` on the calling thread, beside this many worker threads.
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T;
}

impl Peer for Sparktop {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        on_watched_cluster(workers, |cluster| cluster.block_on(future))
    }
}

/// Tokio's multi-thread runtime. Without `DRIVERS` it has no I/O and no timers, which only saves it time.
/// With `SELF_WAKE` a yield wakes its own task, in place of Tokio's own way.
pub struct TokioWith<const DRIVERS: bool, const SELF_WAKE: bool>;

pub type Tokio = TokioWith<false, false>;
pub type TokioSelfWake = TokioWith<false, true>;
/// As `#[tokio::main]` has it.
pub type TokioWithIo = TokioWith<true, false>;

impl<const DRIVERS: bool, const SELF_WAKE: bool> TaskRuntime for TokioWith<DRIVERS, SELF_WAKE> {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(future);
    }

    async fn yield_now() {
        if SELF_WAKE { future::yield_now().await } else { tokio::task::yield_now().await }
    }

    fn register(stream: TcpStream) -> io::Result<impl Socket> {
        stream.set_nonblocking(true)?;
        Ok(tokio::net::TcpStream::from_std(stream)?.compat())
    }

    async fn within(limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        tokio::time::timeout(limit, future).await.is_ok()
    }
}

impl<const DRIVERS: bool, const SELF_WAKE: bool> Peer for TokioWith<DRIVERS, SELF_WAKE> {
    fn block_on<T>(workers: usize, future: impl Future<Output = T>) -> T {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        if DRIVERS {
            builder.enable_all();
        }
        builder.worker_threads(workers).build().expect("a Tokio runtime").block_on(future)
    }
}

pub struct AsyncExecutor;

static EXECUTOR: Executor<'static> = Executor::new();

impl TaskRuntime for AsyncExecutor {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        EXECUTOR.spawn(future).detach();
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }

    fn register(stream: TcpStream) -> io::Result<impl Socket> {
        async_io::Async::new(stream)
    }

    async fn within(limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        let done = async {
            future.await;
            true
        };
        let late = async {
            async_io::Timer::after(limit).await;
            false
        };
        future::or(done, late).await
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
