//! A socket's place in its cluster's driver, and the operations on it, which it counts.
//!
//! An operation is counted as it first waits, or else as it ends. One that waits through a `poll_`
//! function has no future to drop, so it lasts until a later call ends it, or until the socket is dropped.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use mio::Token;
use sparktop_model::catalogue::Counter;

use super::reactor::shut_down_error;
use super::readiness::{Direction, Readiness, Slot, Waiter};
use crate::runtime::context;
use crate::runtime::task::Home;
use crate::runtime::worker::Worker;

/// It must be dropped before its socket.
pub(crate) struct Registration {
    home: Arc<Home>,
    readiness: Arc<Readiness>,
    token: Token,
    socket: RawFd,
    /// By direction.
    polled: [Progress; 2],
}

#[derive(Default)]
struct Progress {
    is_waiting: AtomicBool,
    /// An operation yields at most once, or it would never end under an executor within a task.
    has_yielded: AtomicBool,
}

/// What a call gave.
pub(crate) struct Done<T> {
    pub(crate) value: T,
    pub(crate) bytes: usize,
    /// Whether it shows that the next would block.
    pub(crate) is_short: bool,
}

impl<T> Done<T> {
    #[inline]
    pub(crate) fn without_bytes(value: T) -> Self {
        Self { value, bytes: 0, is_short: false }
    }
}

impl Done<usize> {
    #[inline]
    pub(crate) fn moved(bytes: usize) -> Self {
        Self { value: bytes, bytes, is_short: false }
    }
}

/// An operation that is a future.
struct Awaited<'a> {
    registration: &'a Registration,
    direction: Direction,
    progress: Progress,
    slot: Slot,
}

impl Awaited<'_> {
    fn advance<T>(
        &mut self,
        cx: &mut Context<'_>,
        attempt: impl FnMut() -> Option<io::Result<Done<T>>>,
    ) -> Poll<io::Result<T>> {
        self.registration.advance(self.direction, (&self.progress, &mut self.slot), cx, attempt)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.registration.cancel(self.direction, &self.progress, &self.slot);
    }
}

impl Registration {
    /// In the cluster that this thread is in.
    pub(crate) fn new(socket: &impl AsRawFd) -> io::Result<Self> {
        let outside = || {
            io::Error::other(
                "a sparktop socket needs a cluster; make it in a task or in Cluster::block_on",
            )
        };
        Self::within(context::with(|it| it.home().cloned()).ok_or_else(outside)?, socket)
    }

    /// For a connection that this listener has accepted, in case that was outside any cluster.
    pub(crate) fn beside(&self, socket: &impl AsRawFd) -> io::Result<Self> {
        Self::within(context::with(|it| Arc::clone(it.home().unwrap_or(&self.home))), socket)
    }

    fn within(home: Arc<Home>, socket: &impl AsRawFd) -> io::Result<Self> {
        refuse_if_inherited(&home)?;
        let (reactor, socket) = (super::start_reactor(&home.shared)?, socket.as_raw_fd());
        if home.shared.notices.is_closed() {
            return Err(shut_down_error());
        }
        let (token, readiness) = reactor.register(socket)?;
        Ok(Self { home, readiness, token, socket, polled: Default::default() })
    }

    /// Makes `call` whenever the socket is ready, until it would not block. Only the latest caller is woken.
    #[inline]
    pub(crate) fn poll<T>(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<Done<T>>,
    ) -> Poll<io::Result<T>> {
        let progress = &self.polled[direction as usize];
        self.advance(direction, (progress, &mut Slot::Polled), cx, || {
            self.attempt(direction, &mut call)
        })
    }

    /// The same as a future, of which any number may wait.
    pub(crate) async fn run<T>(
        &self,
        direction: Direction,
        mut call: impl FnMut() -> io::Result<Done<T>>,
    ) -> io::Result<T> {
        self.until(direction, || self.attempt(direction, &mut call)).await
    }

    /// Waits for an event, and makes no call.
    pub(crate) async fn ready(&self, direction: Direction) -> io::Result<()> {
        let is_ready = || match self.readiness.see() {
            seen if seen.is_shut_down() => Some(Err(shut_down_error())),
            seen => seen.is_ready(direction).then_some(Ok(Done::without_bytes(()))),
        };
        self.until(direction, is_ready).await
    }

    async fn until<T>(
        &self,
        direction: Direction,
        mut attempt: impl FnMut() -> Option<io::Result<Done<T>>>,
    ) -> io::Result<T> {
        let mut operation = Awaited {
            registration: self,
            direction,
            progress: Progress::default(),
            slot: Slot::Awaited(None),
        };
        poll_fn(|cx| operation.advance(cx, &mut attempt)).await
    }

    /// Makes `call` at most once. If that would block, it is no operation.
    pub(crate) fn try_now<T>(
        &self,
        direction: Direction,
        mut call: impl FnMut() -> io::Result<Done<T>>,
    ) -> io::Result<T> {
        refuse_if_inherited(&self.home)?;
        let outcome = self.attempt(direction, &mut call).ok_or(io::ErrorKind::WouldBlock)?;
        context::with(|it| {
            self.complete(it.worker_of(&self.home.shared), direction, false, outcome)
        })
    }

    /// `None` if it would block.
    #[inline]
    fn attempt<T>(
        &self,
        direction: Direction,
        call: &mut impl FnMut() -> io::Result<Done<T>>,
    ) -> Option<io::Result<Done<T>>> {
        loop {
            let seen = Some(self.readiness.see()).filter(|it| it.is_worth_a_try(direction))?;
            match if seen.is_shut_down() { Err(shut_down_error()) } else { call() } {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.readiness.clear(direction, seen)
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => {
                    // It saves the call that would only say so.
                    if outcome.as_ref().is_ok_and(|it| it.is_short) && !seen.is_irregular() {
                        self.readiness.clear(direction, seen);
                    }
                    return Some(outcome);
                }
            }
        }
    }

    #[inline]
    fn advance<T>(
        &self,
        direction: Direction,
        (progress, slot): (&Progress, &mut Slot),
        cx: &mut Context<'_>,
        mut attempt: impl FnMut() -> Option<io::Result<Done<T>>>,
    ) -> Poll<io::Result<T>> {
        refuse_if_inherited(&self.home)?;
        let shared = &*self.home.shared;
        context::with(|context| {
            if self.readiness.see().is_worth_a_try(direction)
                && !progress.has_yielded.load(Relaxed)
                && context.worker().is_some_and(Worker::yields_before_operation)
            {
                progress.has_yielded.store(true, Relaxed);
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            let worker = context.worker_of(shared);
            let outcome = loop {
                if let Some(outcome) = attempt() {
                    break outcome;
                }
                let waiter =
                    Waiter { waker: cx.waker().clone(), worker: worker.map(Worker::index) };
                if self.readiness.wait(direction, slot, waiter) {
                    if !progress.is_waiting.swap(true, Relaxed) {
                        shared.count(worker, Counter::IoOpsStarted, 1);
                        shared.count(worker, Counter::IoOpsWaited, 1);
                    }
                    return Poll::Pending;
                }
            };
            progress.has_yielded.store(false, Relaxed);
            Poll::Ready(self.complete(worker, direction, progress.end_wait(), outcome))
        })
    }

    #[inline]
    fn complete<T>(
        &self,
        worker: Option<&Worker<'_>>,
        direction: Direction,
        has_waited: bool,
        outcome: io::Result<Done<T>>,
    ) -> io::Result<T> {
        let shared = &*self.home.shared;
        if !has_waited {
            shared.count(worker, Counter::IoOpsStarted, 1);
        }
        shared.count(worker, Counter::IoOpsCompleted, 1);
        let Done { value, bytes, .. } = outcome?;
        let counter = if direction == Direction::Read {
            Counter::IoBytesRead
        } else {
            Counter::IoBytesWritten
        };
        shared.count(worker, counter, bytes as u64);
        Ok(value)
    }

    /// Ends what waits through a `poll_` function.
    pub(crate) fn cancel_polled(&self, direction: Direction) {
        self.cancel(direction, &self.polled[direction as usize], &Slot::Polled);
    }

    fn cancel(&self, direction: Direction, progress: &Progress, slot: &Slot) {
        let shared = &*self.home.shared;
        if shared.origin.is_inherited() {
            return;
        }
        self.readiness.leave(direction, slot);
        if progress.end_wait() {
            context::with(|it| shared.count(it.worker_of(shared), Counter::IoOpsCancelled, 1));
        }
    }
}

impl Progress {
    /// Returns whether there was one.
    #[inline]
    fn end_wait(&self) -> bool {
        self.is_waiting.load(Relaxed) && self.is_waiting.swap(false, Relaxed)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        [Direction::Read, Direction::Write].into_iter().for_each(|it| self.cancel_polled(it));
        // A forked child shares the parent's poller, and must leave the parent's socket in it.
        if let Some(reactor) =
            self.home.shared.driver.reactor().filter(|_| !self.home.shared.origin.is_inherited())
        {
            reactor.deregister(self.socket, self.token);
        }
    }
}

#[inline]
fn refuse_if_inherited(home: &Home) -> io::Result<()> {
    #[cold]
    fn error() -> io::Error {
        io::Error::other(
            "this socket's cluster was made before a fork, and its threads are only in the parent",
        )
    }

    if home.shared.origin.is_inherited() { Err(error()) } else { Ok(()) }
}

// A panic in user code leaves no part of a socket half changed.
impl std::panic::UnwindSafe for Registration {}
impl std::panic::RefUnwindSafe for Registration {}
