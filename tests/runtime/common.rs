//! Tools for the tests. They wait on conditions, and a deadline only turns a hang into a failure.

use std::future::poll_fn;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use sparktop::{Builder, Cluster, Frame, JoinError, JoinHandle};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// Shutdown waits long enough that a slow machine never makes it leave a thread behind.
pub fn builder(processors: usize) -> Builder {
    Cluster::builder().processors(processors).shutdown_timeout(PATIENCE)
}

/// A cluster with no stand-ins, which would cover up a lost wake-up or a starved task.
pub fn cluster(processors: usize) -> Cluster {
    builder(processors).max_stand_ins(0).build().unwrap()
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    for tries in 0.. {
        if holds() {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        if tries < 100 { thread::yield_now() } else { thread::sleep(Duration::from_millis(1)) }
    }
}

/// Runs what would block for ever if the test failed.
#[track_caller]
pub fn finishes(what: &str, work: impl FnOnce() + Send + 'static) {
    let thread = thread::spawn(work);
    until(&format!("the end of {what}"), || thread.is_finished());
    thread.join().unwrap();
}

/// The first snapshot of which `holds` is true.
#[track_caller]
pub fn frame_when(cluster: &Cluster, what: &str, holds: impl Fn(&Frame) -> bool) -> Frame {
    let mut frame = cluster.snapshot();
    until(what, || {
        frame = cluster.snapshot();
        holds(&frame)
    });
    frame
}

#[track_caller]
pub fn result_of<T>(task: JoinHandle<T>) -> Result<T, JoinError> {
    until("the task has ended", || task.is_finished());
    futures_lite::future::block_on(task)
}

#[track_caller]
pub fn get(frame: &Frame, name: &str) -> u64 {
    frame.get(name).unwrap_or_else(|| panic!("{name} is absent"))
}

pub fn json(frame: &Frame) -> Value {
    serde_json::to_value(frame).unwrap()
}

pub fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

/// Unwinds without the panic hook's message.
pub fn fail(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

/// It makes `fib(n + 1) - 1` joins.
pub fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = sparktop::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// A join whose first half blocks until another thread has started the second.
pub fn stolen<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let started = Gate::default();
    let first = || {
        started.block();
        a()
    };
    let second = || {
        started.open();
        b()
    };
    sparktop::join(first, second)
}

/// Counts events across threads.
#[derive(Clone, Default)]
pub struct Tally(Arc<AtomicUsize>);

impl Tally {
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// Adds one when the result is dropped.
    pub fn on_drop(&self) -> impl Send + use<> {
        let tally = self.clone();
        OnDrop(move || _ = tally.add())
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Threads and tasks can wait here until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    open: bool,
    arrivals: usize,
    wakers: Vec<Waker>,
}

impl Gate {
    pub fn open(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.open = true;
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        self.0.1.notify_all();
        wakers.into_iter().for_each(Waker::wake);
    }

    pub fn is_open(&self) -> bool {
        self.0.0.lock().unwrap().open
    }

    /// Blocks the thread.
    pub fn block(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.arrivals += 1;
        let (state, _) = self.0.1.wait_timeout_while(state, 2 * PATIENCE, |it| !it.open).unwrap();
        assert!(state.open, "the gate never opened");
    }

    /// Parks the task.
    pub fn wait(&self) -> impl Future<Output = ()> + Send + use<> {
        let gate = self.clone();
        poll_fn(move |cx| {
            let mut state = gate.0.0.lock().unwrap();
            if state.open {
                return Poll::Ready(());
            }
            state.arrivals += 1;
            state.wakers.push(cx.waker().clone());
            Poll::Pending
        })
    }

    #[track_caller]
    pub fn until_arrived(&self, waiters: usize) {
        until("all have reached the gate", || self.0.0.lock().unwrap().arrivals >= waiters);
    }

    /// Holds this many processors of the cluster until the gate opens.
    #[track_caller]
    pub fn holding(cluster: &Cluster, processors: usize) -> Self {
        let gate = Self::default();
        for gate in vec![gate.clone(); processors] {
            cluster.spawn(async move { gate.block() });
        }
        gate.until_arrived(processors);
        gate
    }
}
