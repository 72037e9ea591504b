//! Indexing a log's events for the timeline, while the replay already plays.

use std::io;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use sparktop_tools::sources::eventlog::EventLog;
use sparktop_tools::timeline::{Timeline, TimelineBuilder};

use crate::console::spawn;
use crate::dashboard::Events;
use crate::error::Error;

const EVENTS_PER_REPORT: u64 = 1 << 20;

/// Gives reports of progress, and then the outcome.
pub fn start(log: EventLog) -> Result<Receiver<Events>, Error> {
    let (reports, receiver) = bounded(1);
    spawn("indexer", move || {
        let outcome = match index(log, &reports) {
            Ok(timeline) => Events::Ready(Arc::new(timeline)),
            Err(error) => Events::Failed(format!("cannot use a temporary file in TMPDIR: {error}")),
        };
        drop(reports.send(outcome));
    })?;
    Ok(receiver)
}

fn index(mut log: EventLog, reports: &Sender<Events>) -> io::Result<Timeline> {
    let (mut builder, all) = (TimelineBuilder::new()?, log.facts().events.max(1));
    for done in 0.. {
        if done % EVENTS_PER_REPORT == 0 {
            drop(reports.try_send(Events::Indexing(done as f64 / all as f64)));
        }
        let Some(timed) = log.next() else { break };
        builder.add(timed.time_ns, timed.capability, timed.event)?;
    }
    builder.finish()
}
