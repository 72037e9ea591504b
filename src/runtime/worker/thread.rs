//! The life of a worker's thread.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::State;

use super::Worker;
use crate::lock::Unpoisoned;
use crate::runtime::context::Context;
use crate::runtime::shared::Shared;
use crate::runtime::shutdown::Reaper;
use crate::stats::block::Count;
use crate::trace::Mark;

thread_local! {
    /// The cluster and worker index of this thread. Unlike the context, it holds inside another cluster's
    /// `block_on`, and while the thread's locals are dropped.
    static WORKER_INDEX: Cell<Option<(u64, usize)>> = const { Cell::new(None) };
}

/// The calling thread's worker index, if it is a worker of this cluster.
pub(crate) fn current_worker_index(shared: &Shared) -> Option<usize> {
    WORKER_INDEX.get().filter(|&(cluster, _)| cluster == shared.id).map(|(_, index)| index)
}

/// Starts a thread for the worker `index`, which has none. The thread drops `starting` once a tally can see it.
pub(crate) fn start(
    shared: &Arc<Shared>,
    index: usize,
    starting: impl Send + 'static,
) -> io::Result<()> {
    let name = match index.checked_sub(shared.processors()) {
        None => format!("sparktop-{index}"),
        Some(stand_in) => format!("sparktop-in-{stand_in}"),
    };
    let remote = &shared.remotes[index];
    let mut thread = remote.thread.lock().unpoisoned();
    remote.set_occupied(true);
    let cluster = Arc::clone(shared);
    let builder = std::thread::Builder::new().name(name).stack_size(shared.settings.stack_size);
    let started = builder.spawn(move || live(&cluster, index, starting));
    *thread = Some(started.inspect_err(|_| remote.set_occupied(false))?);
    Ok(())
}

fn live(shared: &Arc<Shared>, index: usize, starting: impl Sized) {
    WORKER_INDEX.set(Some((shared.id, index)));
    let remote = &shared.remotes[index];
    remote.kernel.thread_starts();
    remote.pool.halves.own(|forker| {
        let worker = Worker::new(shared, index, forker);
        serve(&worker, starting);
        if let Some((trace, lane)) = shared.trace.as_ref().zip(worker.lane) {
            trace.return_lane(index, lane.into_inner());
        }
    });
    remote.timesheet.enter(State::Unknown);
    remote.kernel.thread_ends();
    remote.set_occupied(false);
}

fn serve(worker: &Worker<'_>, starting: impl Sized) {
    let (shared, remote) = (worker.shared, worker.remote);
    remote.timesheet.enter(State::Searching);
    drop(starting);
    Context::Worker(worker).enter(|| match &worker.own {
        Some(own) => worker.work_as_processor(own),
        None => {
            remote.counters.count(Counter::PreemptHandoff);
            worker.trace(|lane| lane.note(Mark::StandInBegins));
            worker.work_as_stand_in();
            worker.trace(|lane| lane.note(Mark::StandInEnds));
        }
    });

    // Shutdown may have given up on us long ago, so we clear our own queue and pool.
    if let Some(own) = &worker.own {
        Reaper::new(&worker.home).reap_queue(own.queue());
    }
    if shared.notices.is_closed() {
        remote.pool.discard_thunks(shared);
    }
}
