//! Watching a cluster from beside it: the timer thread, sampling, and the tally into frames.

mod elsewhere;
mod hogs;
mod kernel_record;
mod preempt;
mod sampling;
mod spark_sampling;
mod tally;
mod timer;

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::Unparker;
use sparktop_model::units::nanoseconds;

use self::hogs::HogWatch;
pub(crate) use self::kernel_record::KernelRecord;
use self::preempt::SeenWorks;
use self::sampling::{PollProfile, SamplingMask};
pub(crate) use self::sampling::{PollSample, ReadyStamp, SampleBuffer};
use self::spark_sampling::SparkTotals;
pub(crate) use self::spark_sampling::{
    Picked, SparkPicker, SparkSample, SparkSampleBuffer, Stopwatch,
};
use self::tally::Tally;
pub(crate) use self::tally::{finish, snapshot};
pub(crate) use self::timer::start_timer;
use super::builder::Settings;
use crate::publish::Outlet;
use crate::stats::stream::{Broadcast, Subscription};

/// Locks are taken in the order of the fields. Of these, workers take only `profile`.
pub(crate) struct Monitor {
    tally: Mutex<Tally>,
    hogs: Mutex<HogWatch>,
    seen: Mutex<SeenWorks>,
    profile: Mutex<PollProfile>,
    sparks: Mutex<SparkTotals>,
    outlet: Outlet,
    pace: SamplingMask,
    broadcast: Broadcast,
    interval_ns: AtomicU64,
    timer: Unparker,
    timer_stopped: AtomicBool,
}

impl Monitor {
    pub(crate) fn new(settings: &Settings, started: Instant, timer: Unparker) -> Self {
        let workers = settings.processors + settings.max_stand_ins;
        Self {
            tally: Mutex::new(Tally::new(settings.name.clone())),
            hogs: Mutex::new(HogWatch::new(started, settings.processors, workers)),
            seen: Mutex::new(SeenWorks::new(workers)),
            profile: Mutex::default(),
            sparks: Mutex::default(),
            outlet: Outlet::new(settings.reporting),
            pace: SamplingMask::default(),
            broadcast: Broadcast::default(),
            interval_ns: AtomicU64::new(nanoseconds(settings.reporting.tally_interval)),
            timer,
            timer_stopped: AtomicBool::new(false),
        }
    }

    pub(crate) fn subscribe(&self) -> Subscription {
        self.broadcast.subscribe()
    }

    fn interval(&self) -> Duration {
        Duration::from_nanos(self.interval_ns.load(Relaxed))
    }

    pub(crate) fn set_interval(&self, interval: Duration) {
        self.interval_ns.store(nanoseconds(interval), Relaxed);
        self.wake_timer();
    }

    /// Makes the timer work out anew when it is next due.
    pub(crate) fn wake_timer(&self) {
        self.timer.unpark();
    }

    pub(crate) fn stop_timer(&self) {
        self.timer_stopped.store(true, Release);
        self.wake_timer();
    }

    fn is_timer_stopped(&self) -> bool {
        self.timer_stopped.load(Acquire)
    }
}
