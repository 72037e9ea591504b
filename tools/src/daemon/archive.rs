//! Writing history on a thread of its own, and keeping count of what the disk refuses.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use sparktop_model::frame::Frame;

use super::notes::LogSender;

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
pub(super) struct ArchiveCounts {
    pub(super) stored: u64,
    pub(super) lost: u64,
    /// Why frames are being lost now.
    pub(super) fault: Option<String>,
    last_loss: Option<Instant>,
}

/// One source's place in the queue. Each of its waiting frames holds a clone.
#[derive(Clone, Default)]
pub(super) struct QueuePermit(Arc<()>);

enum Job {
    Store(Arc<Frame>, QueuePermit),
    /// Dropped once the store is closed.
    Close(Sender<()>),
}

pub(super) struct Archive {
    jobs: Sender<Job>,
    state: Arc<ArchiveState>,
}

struct ArchiveState {
    counts: Mutex<ArchiveCounts>,
    notes: LogSender,
}

impl Archive {
    pub(super) fn start(
        mut append: impl FnMut(&Frame) -> io::Result<()> + Send + 'static,
        notes: LogSender,
    ) -> io::Result<Self> {
        let (jobs, queue) = bounded(BACKLOG);
        let state = Arc::new(ArchiveState { counts: Mutex::default(), notes });
        let archive = Self { jobs, state: Arc::clone(&state) };
        super::spawn("archive", move || {
            for job in queue {
                match job {
                    Job::Store(frame, _permit) => state.enter(append(&frame), Instant::now()),
                    Job::Close(closed) => return drop((append, closed)),
                }
            }
        })?;
        Ok(archive)
    }

    /// Never waits. A last frame may pass its source's limit.
    pub(super) fn keep(&self, frame: Arc<Frame>, permit: &QueuePermit) {
        let has_room = frame.last || Arc::strong_count(&permit.0) <= BACKLOG_OF_ONE;
        if !has_room
            || self.jobs.try_send(Job::Store(frame, permit.clone())).is_err_and(|it| it.is_full())
        {
            self.state.enter(Err(io::Error::other("the disk does not keep up")), Instant::now());
        }
    }

    pub(super) fn counts(&self) -> ArchiveCounts {
        self.state.counts.lock().clone()
    }

    /// Writes what waits, unless the disk is stuck. Later frames are ignored.
    pub(super) fn close(&self) {
        let (deadline, (closed, wait)) = (Instant::now() + FAREWELL, bounded(0));
        let _ = self.jobs.send_deadline(Job::Close(closed), deadline);
        if wait.recv_deadline(deadline).is_err_and(|it| it.is_timeout()) {
            self.state.notes.say("the disk does not answer, so the latest frames are not stored");
        }
    }
}

impl ArchiveState {
    fn enter(&self, outcome: io::Result<()>, now: Instant) {
        let mut counts = self.counts.lock();
        match outcome {
            Ok(()) => {
                counts.stored += 1;
                if counts.last_loss.take_if(|loss| now >= *loss + RECOVERY).is_some() {
                    counts.fault = None;
                    self.notes.say("history is being stored again");
                }
            }
            Err(error) => {
                (counts.lost, counts.last_loss) = (counts.lost + 1, Some(now));
                if counts.fault.replace(error.to_string()).is_none() {
                    self.notes.say(&format!("cannot store history: {error}; still serving"));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sparktop_model::frame::FrameData;

    use super::*;

    #[test]
    fn a_stuck_disk_holds_nobody_up_and_costs_a_bounded_queue() {
        let (release, stuck) = bounded::<()>(0);
        let append = move |_: &Frame| stuck.recv().or(Ok(()));
        let archive = Archive::start(append, LogSender::channel().0).unwrap();
        let frame =
            |last| Arc::new(Frame::from(FrameData { last, ..FrameData::empty(Arc::default()) }));
        let (permit, other) = (QueuePermit::default(), QueuePermit::default());
        (1..=100).for_each(|count| archive.keep(frame(count == 100), &permit));
        archive.keep(frame(false), &other);
        assert_eq!(archive.counts().fault.as_deref(), Some("the disk does not keep up"));
        drop(release);
        archive.close();
        assert_eq!((archive.counts().stored, archive.counts().lost), (34, 67));
    }

    #[test]
    fn a_fault_that_comes_and_goes_is_told_once() {
        let ((notes, noted), start) = (LogSender::channel(), Instant::now());
        let state = ArchiveState { counts: Mutex::default(), notes };
        for second in 0..20 {
            let fails = second < 10 && second % 2 == 0;
            let outcome = if fails { Err(io::Error::other("full")) } else { Ok(()) };
            state.enter(outcome, start + Duration::from_secs(second));
        }
        assert_eq!(
            Vec::from_iter(noted.try_iter()),
            ["cannot store history: full; still serving", "history is being stored again"]
        );
        assert_eq!(state.counts.lock().fault, None);
    }
}
