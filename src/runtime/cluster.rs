//! The cluster as its user holds it.

use std::panic::Location;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{self as std_task, Poll, Wake, Waker};
use std::{fmt, io, thread};

use crossbeam_utils::sync::{Parker, Unparker, WaitGroup};
use sparktop_model::frame::Frame;

use super::builder::{Builder, Settings};
use super::context::{self, Context};
use super::shared::Shared;
use super::task::{self, Home, JoinHandle};
use super::{monitor, shutdown, spark, tracing, worker};
use crate::environment::BuildError;
use crate::publish::{self, Hooks};
use crate::stats::stream::Subscription;
use crate::trace::{self, Mark};

/// A set of processors that run tasks and count what they do. Dropping it shuts it down.
///
/// A forked child has none of its threads. There, dropping it does nothing, and using it panics.
pub struct Cluster {
    handle: Handle,
    /// `None` after shutdown.
    services: Option<Services>,
}

/// What runs beside the processors.
#[derive(Default)]
struct Services {
    timer: Option<thread::JoinHandle<()>>,
    hooks: Option<Hooks>,
}

/// Spawns tasks on a [`Cluster`] from anywhere. It does not keep the cluster running.
#[derive(Clone)]
pub struct Handle {
    pub(crate) home: Arc<Home>,
}

impl Cluster {
    /// Starts with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn start(settings: Settings) -> Result<Self, BuildError> {
        if settings.membarrier {
            super::fence::register();
        }
        let (trace, alarm) = (tracing::start(&settings)?, Parker::new());
        let shared = Arc::new(Shared::new(settings, alarm.unparker().clone(), trace));
        let handle = Handle { home: Home::new(Arc::clone(&shared), None) };
        // If a thread is refused, dropping this stops the ones before it.
        let mut cluster = Self { handle, services: Some(Services::default()) };
        let services = cluster.services.get_or_insert_default();
        Self::start_threads(&shared, services, alarm).map_err(BuildError::Thread)?;
        Ok(cluster)
    }

    fn start_threads(
        shared: &Arc<Shared>,
        services: &mut Services,
        alarm: Parker,
    ) -> io::Result<()> {
        let starting = WaitGroup::new();
        for processor in 0..shared.processors() {
            worker::start(shared, processor, starting.clone())?;
        }
        services.timer = Some(monitor::start_timer(Arc::clone(shared), alarm)?);
        starting.wait();
        services.hooks = Some(publish::start(Arc::clone(shared) as _)?);
        Ok(())
    }

    /// Runs `future` on the calling thread until it ends. [`spawn`] works inside it.
    ///
    /// The future is not a task: it is not on a processor, and no counter sees its polls.
    ///
    /// # Panics
    /// On one of this cluster's own threads, which it would block.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        /// With the cluster and the waiting thread's id, if it is traced.
        struct Unpark(Unparker, Option<(Weak<Shared>, u32)>);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                if let Some((shared, outsider)) = &self.1
                    && let Some(shared) = shared.upgrade()
                {
                    let outsider = *outsider;
                    shared.trace_from_here(|lane| lane.note(Mark::WakeOutsider { outsider }));
                }
                self.0.unpark();
            }
        }

        assert!(
            worker::current_worker_index(self.shared()).is_none(),
            "Cluster::block_on was called on one of the cluster's own processors, which it would \
             block; use `.await` there instead",
        );
        let (shared, parker) = (self.shared(), Parker::new());
        let outsider = shared
            .trace
            .as_ref()
            .map(|_| (Arc::downgrade(&self.handle.home.shared), trace::outsider()));
        let waker = Waker::from(Arc::new(Unpark(parker.unparker().clone(), outsider)));
        Context::BlockOn(&self.handle).enter(|| {
            let mut future = pin!(future.into_future());
            loop {
                match future.as_mut().poll(&mut std_task::Context::from_waker(&waker)) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => {
                        shared.trace(None, |lane| lane.note(Mark::OutsiderWaits));
                        parker.park();
                        shared.trace(None, |lane| lane.note_in_order(Mark::OutsiderResumes));
                    }
                }
            }
        })
    }

    /// Runs `work` on a processor, where [`join`](crate::join) and sparks are parallel, and blocks
    /// until it returns. On one of the cluster's own threads it runs in place.
    ///
    /// The closure may borrow, and counts as neither a task nor a spark. Its panic comes out here.
    #[track_caller]
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let shared = self.shared();
        if worker::current_worker_index(shared).is_none() {
            return spark::install(shared, Location::caller(), None, work);
        }
        context::within_own_worker(work)
    }

    /// Starts a task. The caller's file and line become its spawn site.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.handle.spawn(future)
    }

    /// Runs `work` on a thread that may block. See [`spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(work)
    }

    /// A way to spawn here that can be cloned and sent.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Tallies the counters now. It works even while every processor is stuck.
    #[track_caller]
    pub fn snapshot(&self) -> Frame {
        monitor::snapshot(self.shared())
    }

    /// A stream of frames, one per tally interval, that ends with the cluster's last.
    #[track_caller]
    pub fn subscribe(&self) -> Subscription {
        self.shared().monitor.subscribe()
    }

    /// Changes the time between frames, to the nearest accepted value.
    #[doc(hidden)]
    pub fn set_tally_interval(&self, interval: std::time::Duration) {
        let accepted = publish::TALLY_INTERVALS;
        self.shared().monitor.set_interval(interval.clamp(*accepted.start(), *accepted.end()));
    }

    /// Cancels every task that is left, stops the threads, and returns the last frame.
    ///
    /// It waits up to the shutdown timeout for polls in progress. Threads that are still stuck then
    /// are left behind, and their tasks stay `alive` in the frame.
    #[track_caller]
    pub fn shutdown(mut self) -> Frame {
        self.stop();
        self.snapshot()
    }

    fn stop(&mut self) {
        if self.handle.home.shared.origin.is_inherited() {
            // Its threads, its socket and its trace are the parent's.
            return std::mem::forget(self.services.take());
        }
        let Some(Services { timer, hooks }) = self.services.take() else { return };
        shutdown::shut_down(&self.handle.home);
        self.shared().monitor.stop_timer();
        // If it panicked, it has said so itself.
        let _ = timer.map(thread::JoinHandle::join);
        match &hooks {
            Some(_) => monitor::finish(self.shared()),
            // A cluster whose start failed has nothing to report.
            None => tracing::finish(self.shared()),
        }
    }

    #[track_caller]
    fn shared(&self) -> &Shared {
        let shared = &self.handle.home.shared;
        shared.origin.refuse_if_inherited("cluster");
        shared
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Handle {
    /// Starts a task. Once shutdown has begun the future is dropped at once, nothing is counted,
    /// and the handle reports the task as cancelled.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.home.shared.origin.refuse_if_inherited("cluster");
        task::spawn(&self.home, future, Location::caller())
    }

    /// Runs `work` on a thread that may block. See [`spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.home.shared.origin.refuse_if_inherited("cluster");
        task::spawn_blocking(&self.home, work, Location::caller())
    }
}

/// Starts a task on the current cluster. The caller's file and line become its spawn site.
///
/// # Panics
/// Outside a task and outside [`Cluster::block_on`]. Use a [`Handle`] there.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    spawn_at(Location::caller(), future)
}

/// The same, with another's call as the spawn site.
#[inline]
#[track_caller]
pub(crate) fn spawn_at<F>(site: &'static Location<'static>, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    with_home("spawn", |home| task::spawn(home, future, site))
}

/// Runs `work` on a thread of the current cluster's blocking pool, where it holds no processor.
/// [`spawn`] works inside it. Calls wait in order once the pool is [full](Builder::max_blocking_threads).
///
/// # Panics
/// Where [`spawn`] does, and if the pool has no thread and the system refuses one.
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let location = Location::caller();
    with_home("spawn_blocking", |home| task::spawn_blocking(home, work, location))
}

/// Calls `body` with the current cluster, for the public function of this `name`.
#[inline]
#[track_caller]
fn with_home<R>(name: &str, body: impl FnOnce(&Arc<Home>) -> R) -> R {
    let result = context::with(|context| {
        let home = context.home()?;
        if let Context::BlockOn(_) = context {
            home.shared.origin.refuse_if_inherited("cluster");
        }
        Some(body(home))
    });
    let Some(result) = result else {
        panic!(
            "sparktop::{name} was called outside a cluster; call it in a task or in \
         Cluster::block_on, or use Cluster::{name} or Handle::{name}"
        )
    };
    result
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { name, processors, .. } = &self.home.shared.settings;
        f.debug_struct("Handle").field("name", name).field("processors", processors).finish()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cluster").field(&self.handle).finish()
    }
}

// A panic in user code leaves no part of a cluster half changed.
impl std::panic::UnwindSafe for Handle {}
impl std::panic::RefUnwindSafe for Handle {}
impl std::panic::UnwindSafe for Cluster {}
impl std::panic::RefUnwindSafe for Cluster {}
