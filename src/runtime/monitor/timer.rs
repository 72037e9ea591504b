//! The timer thread. It runs no user code, so it goes on while every processor is stuck.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::Parker;

use super::sampling::PaceKeeper;
use super::{preempt, tally};
use crate::runtime::seat::Seat;
use crate::runtime::shared::Shared;
use crate::stats::catalogue::Counter;

pub(crate) fn start_timer(shared: Arc<Shared>, alarm: Parker) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("sparktop-timer".into()).spawn(move || keep_time(&shared, &alarm))
}

fn keep_time(shared: &Arc<Shared>, alarm: &Parker) {
    let monitor = &shared.monitor;
    let slice = shared.settings.time_slice;
    let mut pace_keeper = PaceKeeper::new(shared.started);
    let mut last_tally = shared.started;
    let mut next_tick = Instant::now() + slice;
    let mut paused = false;
    let mut halts_at_last_tick = 0;
    while !monitor.is_timer_stopped() {
        let now = Instant::now();
        let mut may_pause = paused;
        if paused {
            // Ticks go on in their old rhythm. Starting a slice after each wake would never sample
            // work that is shorter than that.
            next_tick = latest_beat(next_tick - slice, slice, now) + slice;
        } else if now >= next_tick {
            preempt::tick(shared);
            if shared.hurrying.load(Relaxed) > 0 {
                // Lets each worker notice if its sparks have become rarer.
                shared.interrupt_hurries();
            }
            // A whole slice lies between two ticks, however late this one was.
            next_tick = Instant::now() + slice;
            // While work comes in every slice, being roused would cost more than ticking on.
            let halts =
                shared.seats.iter().map(|seat| seat.counters.get(Counter::SleepHalts)).sum();
            may_pause = std::mem::replace(&mut halts_at_last_tick, halts) == halts;
        }
        paused = may_pause
            && !shared.stand_in_seats().iter().any(Seat::is_occupied)
            && shared.sleep.pause_ticks_if_in_bed(shared.processors());
        pace_keeper.adjust(shared, now);

        let interval = monitor.interval();
        if now >= last_tally + interval {
            last_tally = latest_beat(last_tally, interval, now);
            tally::publish(shared);
        }
        let next_tally = last_tally + interval;
        alarm.park_deadline(if paused { next_tally } else { next_tally.min(next_tick) });
    }
}

/// The last time up to `now` that is a whole number of periods after `origin`.
fn latest_beat(origin: Instant, period: Duration, now: Instant) -> Instant {
    let overshoot = now.saturating_duration_since(origin).as_nanos() % period.as_nanos();
    now - Duration::from_nanos_u128(overshoot)
}
