//! The life of a worker's thread.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use super::Worker;
use crate::lock::Unpoisoned;
use crate::runtime::context::Context;
use crate::runtime::shared::Shared;
use crate::runtime::shutdown::Reaper;
use crate::stats::block::Count;
use crate::stats::catalogue::Counter;
use crate::stats::frame::State;
use crate::trace::Mark;

thread_local! {
    /// The cluster and seat of this thread. Unlike the context, it holds inside another cluster's
    /// `block_on`, and while the thread's locals are dropped.
    static SEAT: Cell<Option<(u64, usize)>> = const { Cell::new(None) };
}

/// The calling thread's seat, if it is a worker of this cluster.
pub(crate) fn current_seat(shared: &Shared) -> Option<usize> {
    SEAT.get().filter(|&(cluster, _)| cluster == shared.id).map(|(_, seat)| seat)
}

/// Starts a thread in the empty seat `index`. The thread drops `starting` once a tally can see it.
pub(crate) fn start(
    shared: &Arc<Shared>,
    index: usize,
    starting: impl Send + 'static,
) -> io::Result<()> {
    let name = match index.checked_sub(shared.processors()) {
        None => format!("sparktop-{index}"),
        Some(stand_in) => format!("sparktop-in-{stand_in}"),
    };
    let seat = &shared.seats[index];
    let mut thread = seat.thread.lock().unpoisoned();
    seat.set_occupied(true);
    let cluster = Arc::clone(shared);
    let started =
        std::thread::Builder::new().name(name).spawn(move || live(&cluster, index, starting));
    *thread = Some(started.inspect_err(|_| seat.set_occupied(false))?);
    Ok(())
}

fn live(shared: &Arc<Shared>, index: usize, starting: impl Sized) {
    SEAT.set(Some((shared.id, index)));
    let seat = &shared.seats[index];
    seat.kernel.thread_starts();
    seat.pool.halves.own(|forker| {
        let worker = Worker::new(shared, index, forker);
        serve(&worker, starting);
        if let Some((trace, lane)) = shared.trace.as_ref().zip(worker.lane) {
            trace.take_back(index, lane.into_inner());
        }
    });
    seat.timesheet.enter(State::Unknown);
    seat.kernel.thread_ends();
    seat.set_occupied(false);
}

fn serve(worker: &Worker<'_>, starting: impl Sized) {
    let (shared, seat) = (worker.shared, worker.seat);
    seat.timesheet.enter(State::Searching);
    drop(starting);
    Context::Worker(worker).enter(|| match &worker.own {
        Some(own) => worker.work_as_processor(own),
        None => {
            seat.counters.count(Counter::PreemptHandoff);
            worker.trace(|lane| lane.note(Mark::StandInBegins));
            worker.work_as_stand_in();
            worker.trace(|lane| lane.note(Mark::StandInEnds));
        }
    });

    // Shutdown may have given up on us long ago, so we clear our own queue and pool.
    if let Some(own) = &worker.own {
        Reaper::new(&worker.home).reap_queue(own.queue());
    }
    if shared.bulletin.is_closed() {
        seat.pool.discard_thunks(shared);
    }
}
