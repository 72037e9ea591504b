//! Watching a cluster from beside it: the timer thread, sampling, and the tally into frames.

mod kernel_record;
mod preempt;
mod sampling;
mod spark_sampling;
mod tally;
mod timer;

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crossbeam_utils::sync::Unparker;

pub(crate) use self::kernel_record::KernelRecord;
use self::preempt::Holds;
use self::sampling::{Pace, Profile};
pub(crate) use self::sampling::{ReadyStamp, Sample, SampleBuffer};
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
use crate::stats::units::nanoseconds;

/// Locks are taken in the order of the fields. Of these, workers take only `profile`.
pub(crate) struct Monitor {
    tally: Mutex<Tally>,
    holds: Mutex<Holds>,
    profile: Mutex<Profile>,
    sparks: Mutex<SparkTotals>,
    outlet: Outlet,
    pace: Pace,
    broadcast: Broadcast,
    interval_ns: AtomicU64,
    timer: Unparker,
    timer_stopped: AtomicBool,
}

impl Monitor {
    pub(crate) fn new(settings: &Settings, timer: Unparker) -> Self {
        Self {
            tally: Mutex::new(Tally::new(settings.name.clone())),
            holds: Mutex::new(Holds::new(settings.processors + settings.max_stand_ins)),
            profile: Mutex::default(),
            sparks: Mutex::default(),
            outlet: Outlet::new(settings.reporting),
            pace: Pace::default(),
            broadcast: Broadcast::default(),
            interval_ns: AtomicU64::new(nanoseconds(settings.tally_interval)),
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

    #[cfg(feature = "tools")]
    pub(crate) fn set_interval(&self, interval: Duration) {
        self.interval_ns.store(nanoseconds(interval), Relaxed);
        self.rouse_timer();
    }

    /// Makes the timer work out anew when it is next due.
    pub(crate) fn rouse_timer(&self) {
        self.timer.unpark();
    }

    pub(crate) fn stop_timer(&self) {
        self.timer_stopped.store(true, Release);
        self.rouse_timer();
    }

    fn is_timer_stopped(&self) -> bool {
        self.timer_stopped.load(Acquire)
    }
}
