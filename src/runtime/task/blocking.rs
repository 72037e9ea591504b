//! The pool of threads for blocking calls. It has none until a call needs one, and loses them when idle.
//!
//! A call has a task's handle, but is no task: it is in no ready queue, and has counters of its own.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{self, Poll};
use std::{io, thread};

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::values::{Counters, Gauges};

use super::cell::{self, Job, TaskRef};
use super::join::{JoinError, JoinHandle};
use super::panics::drop_quietly;
use super::{Home, Meta, Task};
use crate::lock::Unpoisoned;
use crate::runtime::cluster::Handle;
use crate::runtime::context::Context;

#[derive(Default)]
pub(crate) struct BlockingPool {
    /// No call is run or dropped under this lock.
    state: Mutex<PoolState>,
    has_news: Condvar,
}

#[derive(Default)]
struct PoolState {
    queue: VecDeque<Task>,
    threads: usize,
    /// Those that are not in a call, also while they start or wake.
    idle: usize,
    is_closed: bool,
    spawned: u64,
    completed: u64,
    cancelled: u64,
}

/// It never returns `Pending`, so it has no waker.
struct Call<F>(Option<F>);

impl<F> Unpin for Call<F> {}

impl<F: FnOnce() -> R + Send + 'static, R: Send + 'static> Job<Meta> for Call<F> {
    type Output = Result<R, JoinError>;

    fn poll(
        mut self: Pin<&mut Self>,
        task: &TaskRef<Meta>,
        _: &mut task::Context<'_>,
    ) -> Poll<Self::Output> {
        let work = self.0.take().expect("a call is made once");
        let (is_wanted, mut result) = (!task.is_aborted(), Err(JoinError::cancelled()));
        match is_wanted {
            true => {
                result = panic::catch_unwind(AssertUnwindSafe(work)).map_err(JoinError::panicked)
            }
            false => drop_quietly(work),
        }
        // A drop can block too, so the thread is not idle until it is over.
        if !task.has_handle() {
            drop_quietly(std::mem::replace(&mut result, Err(JoinError::cancelled())));
        }
        // Before the handle learns of it.
        let mut state = task.metadata().home.shared.blocking.state.lock().unpoisoned();
        *if is_wanted { &mut state.completed } else { &mut state.cancelled } += 1;
        state.idle += 1;
        Poll::Ready(result)
    }

    fn cancel(mut self: Pin<&mut Self>, _: &TaskRef<Meta>) -> Self::Output {
        drop_quietly(self.0.take());
        Err(JoinError::cancelled())
    }
}

pub(crate) fn spawn_blocking<R: Send + 'static>(
    home: &Arc<Home>,
    work: impl FnOnce() -> R + Send + 'static,
    location: &'static Location<'static>,
) -> JoinHandle<R> {
    let (call, task) = cell::allocate(Call(Some(work)), || Meta {
        is_blocking_call: true,
        ..Meta::new(Arc::clone(home), location)
    });
    if let Err(error) = home.shared.blocking.submit(home, call) {
        panic!("the system refuses a thread for sparktop::spawn_blocking: {error}");
    }
    JoinHandle { task }
}

impl BlockingPool {
    /// It fails only if the call would have no thread at all.
    fn submit(&self, home: &Arc<Home>, call: Task) -> io::Result<()> {
        let (settings, mut state) = (&home.shared.settings, self.state.lock().unpoisoned());
        let mut outcome = Ok(());
        if !state.is_closed
            && state.queue.len() >= state.idle
            && state.threads < settings.max_blocking_threads
        {
            let (handle, thread) = (
                Handle { home: Arc::clone(home) },
                thread::Builder::new().name("sparktop-block".into()),
            );
            let serve = move || {
                Context::BlockOn(&handle).enter(|| handle.home.shared.blocking.serve(&handle.home))
            };
            match thread.stack_size(settings.stack_size).spawn(serve) {
                Ok(_) => (state.threads, state.idle) = (state.threads + 1, state.idle + 1),
                Err(error) if state.threads == 0 => outcome = Err(error),
                Err(_) => {}
            }
        }
        if state.is_closed || outcome.is_err() {
            drop(state);
            call.cancel();
            return outcome;
        }
        state.queue.push_back(call);
        state.spawned += 1;
        drop(state);
        self.has_news.notify_one();
        Ok(())
    }

    fn serve(&self, home: &Home) {
        loop {
            let (state, patience) =
                (self.state.lock().unpoisoned(), home.shared.settings.thread_keep_alive);
            let has_nothing = |it: &mut PoolState| it.queue.is_empty() && !it.is_closed;
            let (mut state, _) =
                self.has_news.wait_timeout_while(state, patience, has_nothing).unpoisoned();
            let Some(call) = state.queue.pop_front() else {
                (state.threads, state.idle) = (state.threads - 1, state.idle - 1);
                return;
            };
            state.idle -= 1;
            drop(state);
            _ = call.run();
        }
    }

    /// Cancels the calls that have not begun, and refuses new ones.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock().unpoisoned();
        let waiting = std::mem::take(&mut state.queue);
        (state.is_closed, state.cancelled) = (true, state.cancelled + waiting.len() as u64);
        drop(state);
        self.has_news.notify_all();
        waiting.into_iter().for_each(Task::cancel);
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.state.lock().unpoisoned().threads > 0
    }

    /// Both are of one moment.
    pub(crate) fn read(&self) -> (Counters, Gauges) {
        let state = self.state.lock().unpoisoned();
        let counters = [
            (Counter::BlockingSpawned, state.spawned),
            (Counter::BlockingCompleted, state.completed),
            (Counter::BlockingCancelled, state.cancelled),
        ];
        let gauges = [
            (Gauge::BlockingThreads, state.threads),
            (Gauge::BlockingIdle, state.idle),
            (Gauge::BlockingQueued, state.queue.len()),
        ];
        (
            counters.into_iter().collect(),
            gauges.into_iter().map(|(gauge, level)| (gauge, level as u64)).collect(),
        )
    }
}
