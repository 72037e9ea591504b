//! The timer thread. It runs no user code, so it goes on while every processor is stuck.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::Parker;
use sparktop_model::catalogue::Counter;

use super::sampling::PaceKeeper;
use super::{preempt, tally};
use crate::lock::Unpoisoned;
use crate::runtime::fence;
use crate::runtime::remote::Remote;
use crate::runtime::shared::Shared;
use crate::stats::holds::LONGEST_LOOK;

pub(crate) fn start_timer(shared: Arc<Shared>, alarm: Parker) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("sparktop-timer".into()).spawn(move || keep_time(&shared, &alarm))
}

fn keep_time(shared: &Arc<Shared>, alarm: &Parker) {
    let monitor = &shared.monitor;
    let slice = shared.settings.time_slice;
    let mut pace_keeper = PaceKeeper::new(shared);
    let mut last_tally = shared.started;
    let mut next_tick = Instant::now() + slice;
    // Every tick is a look at the holds, and a long slice has more.
    let look_after = |now: Instant, next_tick: Instant| next_tick.min(now + LONGEST_LOOK);
    let mut next_look = look_after(Instant::now(), next_tick);
    let mut relief = preempt::Relief::default();
    let mut paused = false;
    let mut halts_at_last_look = 0;
    while !monitor.is_timer_stopped() {
        let now = Instant::now();
        let mut may_pause = paused;
        if paused {
            // Ticks go on in their old rhythm. Starting a slice after each wake would never sample
            // work that is shorter than that.
            next_tick = latest_beat(next_tick - slice, slice, now) + slice;
            next_look = look_after(now, next_tick);
        } else if now >= next_look {
            if now >= next_tick {
                tick(shared);
                // A whole slice lies between two ticks, however late this one was.
                next_tick = Instant::now() + slice;
            }
            monitor.hogs.lock().unpoisoned().look(shared);
            next_look = look_after(now, next_tick);
            // While work comes in every slice, being woken would cost more than ticking on.
            let halts =
                shared.remotes.iter().map(|remote| remote.counters.get(Counter::SleepHalts)).sum();
            may_pause = std::mem::replace(&mut halts_at_last_look, halts) == halts;
        }
        paused = may_pause
            && !shared.stand_in_remotes().iter().any(Remote::is_occupied)
            && shared.sleep.pause_ticks_if_parked(shared.processors());
        pace_keeper.adjust(shared, now);

        let interval = monitor.interval();
        if now >= last_tally + interval {
            last_tally = latest_beat(last_tally, interval, now);
            tally::publish(shared);
        }
        let next_tally = last_tally + interval;
        let next = if paused { next_tally } else { next_tally.min(next_look) };
        alarm.park_deadline(if relief.look(shared) {
            next.min(Instant::now() + preempt::RELIEF_PACE)
        } else {
            next
        });
    }
}

fn tick(shared: &Arc<Shared>) {
    preempt::tick(shared);
    if shared.settings.membarrier && fence::heavy_works() {
        shared.sleep.spare_fences_if_all_busy();
    }
    if shared.unfenced_workers.any() {
        // Lets each worker notice if its sparks have become rarer.
        shared.force_slow_paths();
    }
}

/// The last time up to `now` that is a whole number of periods after `origin`.
fn latest_beat(origin: Instant, period: Duration, now: Instant) -> Instant {
    let overshoot = now.saturating_duration_since(origin).as_nanos() % period.as_nanos();
    now - Duration::from_nanos_u128(overshoot)
}
