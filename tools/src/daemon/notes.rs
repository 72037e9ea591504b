//! The daemon's log.

use crossbeam_channel::{Receiver, Sender, bounded};
use sparktop_model::units::printable;

/// Lines that wait for the reader. Further ones are dropped.
const BACKLOG: usize = 4096;

#[derive(Clone)]
pub(super) struct LogSender(Sender<String>);

impl LogSender {
    pub(super) fn channel() -> (Self, Receiver<String>) {
        let (sender, receiver) = bounded(BACKLOG);
        (Self(sender), receiver)
    }

    /// The line may hold other programs' text.
    pub(super) fn say(&self, line: &str) {
        let _ = self.0.try_send(printable(line));
    }
}
