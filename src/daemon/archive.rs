//! Writing history on a thread of its own, and keeping count of what the disk refuses.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};

use super::notes::Notes;
use crate::lock::Unpoisoned;
use crate::stats::frame::Frame;

/// The frames that may wait for the disk: of one source, and of all.
const BACKLOG_OF_ONE: usize = 32;
const BACKLOG: usize = 8192;
/// A nearly full disk takes some frames and refuses others, so a fault is over only after this
/// long without a loss.
const RECOVERY: Duration = Duration::from_secs(3);
/// How long the daemon's end waits for the disk.
const FAREWELL: Duration = Duration::from_secs(5);

/// What became of the frames so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub(super) stored: u64,
    pub(super) lost: u64,
    /// Why frames are being lost now.
    pub(super) fault: Option<String>,
    last_loss: Option<Instant>,
}

/// One source's place in the queue. Each of its waiting frames holds a clone.
#[derive(Clone, Default)]
pub(super) struct Ticket(Arc<()>);

enum Job {
    Store(Arc<Frame>, Ticket),
    /// Dropped once the store is closed.
    Close(Sender<()>),
}

pub(super) struct Archive {
    jobs: Sender<Job>,
    ledger: Arc<Ledger>,
}

struct Ledger {
    tally: Mutex<Tally>,
    notes: Notes,
}

impl Archive {
    pub(super) fn start(
        mut append: impl FnMut(&Frame) -> io::Result<()> + Send + 'static,
        notes: Notes,
    ) -> io::Result<Self> {
        let (jobs, queue) = bounded(BACKLOG);
        let ledger = Arc::new(Ledger { tally: Mutex::default(), notes });
        let archive = Self { jobs, ledger: Arc::clone(&ledger) };
        super::spawn("archive", move || {
            for job in queue {
                match job {
                    Job::Store(frame, _ticket) => ledger.enter(append(&frame), Instant::now()),
                    Job::Close(closed) => return drop((append, closed)),
                }
            }
        })?;
        Ok(archive)
    }

    /// Never waits. A last frame may pass its source's limit.
    pub(super) fn keep(&self, frame: Arc<Frame>, ticket: &Ticket) {
        let has_room = frame.last || Arc::strong_count(&ticket.0) <= BACKLOG_OF_ONE;
        if !has_room
            || self.jobs.try_send(Job::Store(frame, ticket.clone())).is_err_and(|it| it.is_full())
        {
            self.ledger.enter(Err(io::Error::other("the disk does not keep up")), Instant::now());
        }
    }

    pub(super) fn tally(&self) -> Tally {
        self.ledger.tally.lock().unpoisoned().clone()
    }

    /// Writes what waits, unless the disk is stuck. Later frames are ignored.
    pub(super) fn close(&self) {
        let (deadline, (closed, wait)) = (Instant::now() + FAREWELL, bounded(0));
        let _ = self.jobs.send_deadline(Job::Close(closed), deadline);
        if wait.recv_deadline(deadline).is_err_and(|it| it.is_timeout()) {
            self.ledger.notes.say("the disk does not answer, so the latest frames are not stored");
        }
    }
}

impl Ledger {
    fn enter(&self, outcome: io::Result<()>, now: Instant) {
        let mut tally = self.tally.lock().unpoisoned();
        match outcome {
            Ok(()) => {
                tally.stored += 1;
                if tally.last_loss.take_if(|loss| now >= *loss + RECOVERY).is_some() {
                    tally.fault = None;
                    self.notes.say("history is being stored again");
                }
            }
            Err(error) => {
                (tally.lost, tally.last_loss) = (tally.lost + 1, Some(now));
                if tally.fault.replace(error.to_string()).is_none() {
                    self.notes.say(&format!("cannot store history: {error}; still serving"));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::frame::FrameData;

    #[test]
    fn a_stuck_disk_holds_nobody_up_and_costs_a_bounded_queue() {
        let (release, stuck) = bounded::<()>(0);
        let append = move |_: &Frame| stuck.recv().or(Ok(()));
        let archive = Archive::start(append, Notes::channel().0).unwrap();
        let frame = |last| Arc::new(Frame(FrameData { last, ..FrameData::empty(Arc::default()) }));
        let (ticket, other) = (Ticket::default(), Ticket::default());
        (1..=100).for_each(|count| archive.keep(frame(count == 100), &ticket));
        archive.keep(frame(false), &other);
        assert_eq!(archive.tally().fault.as_deref(), Some("the disk does not keep up"));
        drop(release);
        archive.close();
        assert_eq!((archive.tally().stored, archive.tally().lost), (34, 67));
    }

    #[test]
    fn a_fault_that_comes_and_goes_is_told_once() {
        let ((notes, noted), start) = (Notes::channel(), Instant::now());
        let ledger = Ledger { tally: Mutex::default(), notes };
        for second in 0..20 {
            let fails = second < 10 && second % 2 == 0;
            let outcome = if fails { Err(io::Error::other("full")) } else { Ok(()) };
            ledger.enter(outcome, start + Duration::from_secs(second));
        }
        assert_eq!(
            Vec::from_iter(noted.try_iter()),
            ["cannot store history: full; still serving", "history is being stored again"]
        );
        assert_eq!(ledger.tally.lock().unwrap().fault, None);
    }
}
