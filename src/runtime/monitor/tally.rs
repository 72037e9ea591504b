//! Adding the counters up into a frame. It only reads them, and its cost depends on the number of
//! workers and sites, never on the number of tasks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::findings::Tracker;
use sparktop_model::frame::{
    Doing, Frame, FrameData, ProcessorData, ProcessorFrame, Runtime, Source, State,
};
use sparktop_model::sparks::SparkProfile;
use sparktop_model::units::nanoseconds;
use sparktop_model::values::{Counters, Gauges};

use super::elsewhere::WorkElsewhere;
use crate::lock::Unpoisoned;
use crate::publish::{Outlet, Reporter};
use crate::runtime::shared::Shared;
use crate::runtime::tracing;
use crate::stats::block;
use crate::stats::site::SiteId;

/// Its lock puts tallies in order, so no counter falls from one `seq` to the next.
pub(super) struct Tally {
    source: Arc<Source>,
    next_seq: u64,
    tracker: Tracker,
    elsewhere: WorkElsewhere,
    last: Option<Arc<Frame>>,
}

/// A frame of this moment, or the last frame once there is one.
pub(crate) fn snapshot(shared: &Shared) -> Frame {
    let mut tally = shared.monitor.tally.lock().unpoisoned();
    match &tally.last {
        Some(last) => Frame::clone(last),
        None => Frame::from(tally.frame(shared, false)),
    }
}

/// Sends a frame to the subscribers, if there are any.
pub(super) fn publish(shared: &Shared) {
    let broadcast = &shared.monitor.broadcast;
    if broadcast.has_readers() {
        let mut tally = shared.monitor.tally.lock().unpoisoned();
        broadcast.send(&Arc::new(Frame::from(tally.frame(shared, false))));
    }
}

/// Makes the last frame, sends it, and prints the exit summary. Only the first call does anything.
pub(crate) fn finish(shared: &Shared) {
    tracing::finish(shared);
    let mut tally = shared.monitor.tally.lock().unpoisoned();
    let last = tally.last.clone().unwrap_or_else(|| {
        let last = Arc::new(Frame::from(tally.frame(shared, true)));
        shared.monitor.broadcast.send(&last);
        tally.last.insert(last).clone()
    });
    drop(tally);
    shared.monitor.outlet.close(&last);
}

impl Reporter for Shared {
    fn outlet(&self) -> &Outlet {
        &self.monitor.outlet
    }

    fn snapshot(&self) -> Frame {
        snapshot(self)
    }

    fn finish(&self) {
        finish(self);
    }
}

impl Tally {
    pub(super) fn new(name: String) -> Self {
        let source = Arc::new(Source::starting_here(Runtime::Sparktop, name));
        Self {
            source,
            next_seq: 0,
            tracker: Tracker::from_start(),
            elsewhere: WorkElsewhere::starting_now(),
            last: None,
        }
    }

    fn frame(&mut self, shared: &Shared, last: bool) -> FrameData {
        let mut frame = FrameData { last, ..FrameData::empty(Arc::clone(&self.source)) };
        frame.seq = self.next_seq;
        self.next_seq += 1;
        frame.interval_ns = nanoseconds(shared.monitor.interval());

        // The quick readings come first and together, so that they describe one moment.
        let mut readings = block::read_blocks(&Vec::from_iter(shared.blocks()));
        for (remote, counters) in shared.remotes.iter().zip(&mut readings) {
            remote.pool.halves.add_counts_to(counters);
        }
        let mut readings = readings.into_iter();
        frame.processors = (0..shared.processors())
            .zip(&mut readings)
            .map(|(index, counters)| ProcessorFrame::from(processor(shared, index, counters)))
            .collect();
        readings.for_each(|counters| frame.outside.add_all(&counters));
        let (calls, pool) = shared.blocking.read();
        frame.outside.add_all(&calls);
        for row in &mut frame.processors {
            calls.iter().for_each(|(counter, _)| row.counters.set(counter, 0));
        }
        // Before the frame's time is read, which no hold may pass.
        let mut hogs = shared.monitor.hogs.lock().unpoisoned();
        hogs.look(shared);
        frame.holds = Some(hogs.hogs());
        drop(hogs);
        add_times(shared, &mut frame);

        add_kernel_view(shared, &mut frame);
        add_samples(shared, &mut frame);
        shared.trace.iter().for_each(|trace| trace.account_in(&mut frame));
        frame.add_up();
        frame.gauges = gauges(shared, &frame);
        frame.gauges.add_all(&pool);
        frame.sparks = shared.sparks_in_use().then(|| spark_profile(shared, &frame.total));
        let elsewhere = self.elsewhere.note(&frame);
        frame.notes.extend(elsewhere);
        self.tracker.annotate(&mut frame);
        frame
    }
}

fn processor(shared: &Shared, index: usize, counters: Counters) -> ProcessorData {
    let remote = &shared.remotes[index];
    let held = shared.monitor.seen.lock().unpoisoned().held_for(shared, index);
    let mut sparks_stolen_from = BTreeMap::new();
    remote.sparks_stolen_from.add_to(&mut sparks_stolen_from);
    let mut stolen_from = sparks_stolen_from.clone();
    remote.tasks_stolen_from.add_to(&mut stolen_from);
    ProcessorData {
        id: index as u32,
        held_ns: held.map(nanoseconds),
        site: remote.activity.site().map(SiteId::name),
        counters,
        gauges: Gauges::from_iter([
            (Gauge::TasksReady, shared.queues[index].len()),
            (Gauge::SparksRemaining, remote.pool.len() as u64),
            (Gauge::TimersPending, shared.driver.timers[index].pending()),
        ]),
        stolen_from: Some(stolen_from),
        sparks_stolen_from: Some(sparks_stolen_from),
        ..ProcessorData::default()
    }
}

/// Reads the timesheets and the elapsed time. If the kernel takes our CPU in between, they no
/// longer add up, so then it reads them again.
fn add_times(shared: &Shared, frame: &mut FrameData) {
    const TRIES: usize = 8;
    const MOST_SKEW_NS: u64 = 200_000;

    for _ in 0..TRIES {
        let before_ns = nanoseconds(shared.started.elapsed());
        for (remote, processor) in shared.remotes.iter().zip(&mut frame.processors) {
            let (state, waiting) = remote.timesheet.read(&mut processor.counters);
            processor.state = state;
            processor.doing =
                if waiting { Some(Doing::Wait) } else { remote.activity.work_id().doing() };
        }
        frame.elapsed_ns = nanoseconds(shared.started.elapsed());
        if frame.elapsed_ns - before_ns <= MOST_SKEW_NS.min(before_ns / 100) {
            break;
        }
    }
    for remote in shared.stand_in_remotes() {
        let mut times = Counters::default();
        remote.timesheet.read(&mut times);
        frame.outside.add(Counter::SparksWait, times.get(Counter::SparksWait).unwrap_or(0));
    }
}

fn add_kernel_view(shared: &Shared, frame: &mut FrameData) {
    for (remote, processor) in shared.remotes.iter().zip(&mut frame.processors) {
        let halted = processor.state == State::Halted && processor.doing.is_none();
        let halt = processor.counters.get(Counter::SleepHalts).filter(|_| halted);
        (processor.tid, processor.os_state) = remote.kernel.read(halt, &mut processor.counters);
    }
    for remote in shared.stand_in_remotes() {
        remote.kernel.read(None, &mut frame.outside);
    }
}

fn add_samples(shared: &Shared, frame: &mut FrameData) {
    shared.remotes.iter().for_each(|remote| remote.samples.flush(shared));
    let profile = shared.monitor.profile.lock().unpoisoned();
    frame.latency = profile.latencies();
    frame.sites = profile.sites();
    drop(profile);
    shared.monitor.hogs.lock().unpoisoned().count_in(&mut frame.sites);
    frame.latency.timer_late = Some(shared.driver.lateness());
    frame.sites.sort_by_key(|site| (Reverse((site.samples, site.timed_run_ns)), site.site.clone()));
}

fn spark_profile(shared: &Shared, total: &Counters) -> SparkProfile {
    let thunks = total.get(Counter::SparksThunks).unwrap_or(0);
    let joins = total.sum(Counter::SPARK_CALLS).unwrap_or(0).saturating_sub(thunks);
    let mut totals = shared.monitor.sparks.lock().unpoisoned();
    shared.remotes.iter().for_each(|remote| totals.absorb(&remote.spark_samples));
    totals.price(joins, thunks, shared.settings.membarrier);
    totals.profile()
}

fn gauges(shared: &Shared, frame: &FrameData) -> Gauges {
    let stand_ins = shared.stand_in_remotes().iter().filter(|remote| remote.is_occupied()).count();
    let ended = frame.total.sum([Counter::IoOpsCompleted, Counter::IoOpsCancelled]).unwrap_or(0);
    let mut gauges = Gauges::from_iter([
        (
            Gauge::IoWaiting,
            frame.total.get(Counter::IoOpsStarted).unwrap_or(0).saturating_sub(ended),
        ),
        (Gauge::TimersPending, shared.driver.timers[shared.processors()].pending()),
        (Gauge::TasksAlive, block::tasks_alive(|it| frame.total.get(it).unwrap_or(0))),
        (Gauge::PreemptStandIns, stand_ins as u64),
        (
            Gauge::SparksRemaining,
            shared.stand_in_remotes().iter().map(|it| it.pool.len() as u64).sum(),
        ),
    ]);
    frame.processors.iter().for_each(|processor| gauges.add_all(&processor.gauges));
    gauges
}
