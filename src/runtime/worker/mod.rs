//! The loop of a processor or stand-in, and what the tasks that it runs may ask of it.

mod converting;
mod driving;
mod help;
mod poll;
mod search;
mod sparking;
mod thread;
mod traced;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sparktop_model::catalogue::{Counter, Route};
use sparktop_model::frame::Doing;

pub(crate) use self::converting::await_thunk;
use self::driving::DriverState;
use self::help::Helper;
use self::poll::PollState;
use self::search::{Found, SearchRound};
use self::sparking::SparkState;
pub(crate) use self::sparking::{CurrentWorker, offer_thunk};
pub(crate) use self::thread::{current_worker_index, start};
use super::queue::{Owner, QueuePart, Stolen};
use super::remote::Remote;
use super::shared::Shared;
use super::sleep::Work;
use super::spark::halves::Forker;
use super::task::{self, Home, OwnHome, Task};
use crate::stats::block::Count;
use crate::trace::{Lane, Mark};

/// The part of a worker that only its own thread touches.
pub(crate) struct Worker<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) remote: &'a Remote,
    pub(crate) home: OwnHome,
    index: usize,
    /// `None` for a stand-in.
    own: Option<Owner<'a, Task>>,
    sparks: SparkState<'a>,
    /// Whether the latest sleep was so long that spinning before it was a waste.
    slept_long: Cell<bool>,
    poll: PollState,
    driving: DriverState,
    random: Cell<u64>,
    /// Present if the cluster is traced.
    lane: Option<RefCell<Box<Lane>>>,
}

impl<'a> Worker<'a> {
    fn new(shared: &'a Arc<Shared>, index: usize, forker: &'a Forker<'a>) -> Self {
        let own = shared.queues.get(index).map(|queue| queue.owner());
        Self {
            shared,
            remote: &shared.remotes[index],
            home: OwnHome::new(Home::new(Arc::clone(shared), own.is_some().then_some(index))),
            index,
            own,
            sparks: SparkState::new(&shared.remotes[index], forker),
            slept_long: Cell::new(false),
            poll: PollState::default(),
            driving: DriverState::new(shared.started),
            random: Cell::new(fastrand::u64(..)),
            lane: shared.trace.as_ref().map(|trace| trace.borrow_lane(index).into()),
        }
    }

    fn work_as_processor(&self, own: &Owner<'a, Task>) {
        let mut helper = Helper::new(self.index);
        let mut generation = 0;
        self.work(|| {
            let latest = self.shared.notices.generation();
            let has_notices = std::mem::replace(&mut generation, latest) != latest;
            if has_notices && !self.act_on_notices() {
                return None;
            }
            self.attend_driver(has_notices);
            let task = helper.help(self, own, has_notices).or_else(|| self.pop_local(own));
            task.or_else(|| self.look_if_events_are_expected().then(|| self.pop_local(own))?)
        });
    }

    fn work_as_stand_in(&self) {
        self.work(|| {
            self.act_on_notices().then_some(())?;
            self.attend_driver(false);
            self.sweep(&mut SearchRound::default())
        });
    }

    /// Returns whether to go on. An `install` gets its turn here, even when tasks never run out.
    #[inline(never)]
    fn act_on_notices(&self) -> bool {
        self.end_unfenced();
        let goes_on = !self.must_leave();
        if goes_on && let Some(closure) = self.shared.installs.take() {
            if self.own.as_ref().is_some_and(|own| !own.queue().is_empty()) {
                // We leave our own tasks waiting, which Note "Requeue" does not allow for.
                self.announce(Work::Any);
            }
            self.run_install(closure);
            if self.shared.installs.any_wait() {
                // Several may have come in one generation.
                self.shared.notices.post();
            }
        }
        goes_on
    }

    /// Works until the worker must leave. It searches whenever `at_hand` gives none.
    #[inline]
    fn work(&self, mut at_hand: impl FnMut() -> Option<Task>) {
        while let Some(found) = self.search() {
            match found {
                Found::Task(task) => self.run(task),
                Found::Install(closure) => self.run_install(closure),
                Found::Spark(spark) => {
                    self.remote.activity.begin(Some(Doing::Spark));
                    self.run_spark(spark);
                }
            }
            while let Some(task) = at_hand() {
                self.run(task);
            }
        }
    }

    #[inline]
    pub(crate) fn index(&self) -> u16 {
        self.index as u16
    }

    fn must_leave(&self) -> bool {
        self.shared.notices.is_closed() || self.remote.dismissed.load(Relaxed)
    }

    #[inline(always)]
    fn run(&self, task: Task) {
        self.remote.activity.begin(Some(Doing::Task));
        if task.is_aborted() || self.shared.notices.is_closed() {
            task.cancel();
        } else if let Some(woken) = task.run() {
            self.push_between_polls(woken);
        }
        // Only now, so that the wake of whoever awaits it is part of it.
        self.trace(Lane::finish);
    }

    #[inline]
    fn pop_local(&self, own: &Owner<'a, Task>) -> Option<Task> {
        let task = own.pop();
        self.remote.counters.count_try(Route::POP_LOCAL, task.is_some());
        task
    }

    /// Takes from another processor's queue: half of it, or one task if we have no queue.
    fn take_from(&self, victim: usize, first: QueuePart, route: Route) -> Option<Task> {
        let queue = &self.shared.queues[victim];
        let stolen = match &self.own {
            Some(own) => own.steal(queue, first),
            None => queue.pop(first).map(|task| Stolen { task, moved: 0 }),
        };
        self.remote.counters.count_try(route, stolen.is_some());
        let Stolen { task, moved } = stolen?;
        self.remote.counters.add(Counter::PopMoved, moved);
        self.remote.tasks_stolen_from.count(victim);
        self.trace(|lane| {
            lane.note_in_order(Mark::StealTasks { victim: victim as u16, tasks: moved as u32 + 1 })
        });
        Some(task)
    }

    #[inline]
    pub(crate) fn wake(&self, task: Task) {
        self.trace(|lane| lane.wake(&task.metadata().traced, self.index as u16));
        self.push(task);
    }

    /// Makes a task ready during a poll, which may go on to block.
    #[inline]
    pub(crate) fn push(&self, task: Task) {
        if let Some(work) = self.enqueue(task) {
            self.announce(work);
        }
    }

    /// Makes ready the task that we have just polled. See Note "Requeue".
    #[inline(always)]
    fn push_between_polls(&self, task: Task) {
        self.trace(|lane| lane.requeue(&task.metadata().traced));
        if let Some(overflowed @ Work::For(_)) = self.enqueue(task) {
            self.announce(overflowed);
        }
    }

    /// Returns what remains to be announced.
    #[inline(always)]
    fn enqueue(&self, task: Task) -> Option<Work> {
        let Some(own) = &self.own else {
            task::send(self.shared, task);
            return None;
        };
        task.metadata().ready.stamp(self.shared, self.random());
        let pushed = own.push(task);
        self.remote.counters.count_try(Route::PUSH_LOCAL, pushed.is_ok());
        match pushed {
            Ok(1) => Some(Work::Lone),
            Ok(_) => Some(Work::Any),
            Err(task) => self.overflow(own, task),
        }
    }

    #[inline(never)]
    fn overflow(&self, own: &Owner<'a, Task>, task: Task) -> Option<Work> {
        let counters = &self.remote.counters;
        let sent = own.queue().send(task, || counters.count_try(Route::PUSH_SHARE, true));
        let Err(task) = sent else { return Some(Work::For(self.index)) };
        counters.count_try(Route::PUSH_SHARE, false);
        task.cancel();
        None
    }

    #[inline]
    fn announce(&self, work: Work) {
        self.shared.sleep.announce(work, &self.remote.counters);
    }

    #[inline]
    fn random(&self) -> u32 {
        let mut generator = fastrand::Rng::with_seed(self.random.get());
        let number = generator.u32(..);
        self.random.set(generator.get_seed());
        number
    }

    fn random_below(&self, bound: usize) -> usize {
        ((u64::from(self.random()) * bound as u64) >> u32::BITS) as usize
    }
}
