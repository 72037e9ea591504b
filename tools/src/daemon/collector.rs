//! Taking frames from sockets to the source table and the archive.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sparktop_model::findings::Tracker;
use sparktop_model::frame::{Frame, Source};

use super::archive::{Archive, ArchiveCounts, QueuePermit};
use super::notes::LogSender;
use super::source_table::{Identity, SourceStatus, SourceTable, Standing};
use super::stacks::{Helpers, ProgramStacks};
use crate::sources::os::ProcessSampler;
use crate::sources::process::ProcessProbe;
use crate::sources::socket::{Connection, ConnectionError};
use crate::stacks::origin_ns;

/// How long a dump waits for fresh frames from all sources together, and from each batch in any case.
const PATIENCE: Duration = Duration::from_secs(1);
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// The further connections that a dump has open at once.
pub(super) const AT_ONCE: usize = 64;
/// A publisher that ignores the interval is read no more often than this.
const LEAST_GAP: Duration = Duration::from_millis(100);

/// What the daemon's threads share.
pub(super) struct Collector {
    interval: Duration,
    sources: Mutex<SourceTable>,
    followed: Mutex<HashMap<PathBuf, Arc<Followed>>>,
    sampled: Mutex<Vec<Arc<SampledProcess>>>,
    /// How many sockets and folders the latest search could not use.
    refused: Mutex<usize>,
    helpers: Option<Arc<Helpers>>,
    pub(super) archive: Archive,
    pub(super) notes: LogSender,
}

/// Everything that the daemon knows at one moment.
#[derive(Default)]
pub(super) struct Status {
    pub(super) sources: Vec<SourceStatus>,
    pub(super) sources_seen: u64,
    pub(super) refused: usize,
    pub(super) history: ArchiveCounts,
}

/// A source that has sent a frame and is still connected.
struct Followed {
    identity: Arc<Identity>,
    permit: QueuePermit,
    /// Locked while a frame is taken in, so that frames are stored in order. `None` once it has left.
    intake: Mutex<Option<Intake>>,
}

/// A process that does not publish, and has not ended.
struct SampledProcess {
    /// Locked until its frame is taken in, so that no later one overtakes that.
    sampler: Mutex<ProcessSampler>,
    source: Followed,
}

struct Intake {
    probe: Option<ProcessProbe>,
    tracker: Tracker,
    stacks: Option<ProgramStacks>,
}

impl Followed {
    fn new(source: &Source, peer: Option<u32>, stacks: Option<ProgramStacks>) -> Self {
        let probe = peer.filter(|_| !source.is_relayed()).map(ProcessProbe::new);
        Self {
            identity: Arc::new(Identity::of(source, peer)),
            permit: QueuePermit::default(),
            intake: Mutex::new(Some(Intake {
                probe,
                tracker: Tracker::with_earlier_holds(),
                stacks,
            })),
        }
    }
}

impl Collector {
    pub(super) fn new(
        interval: Duration,
        reads_stacks: bool,
        archive: Archive,
        notes: LogSender,
    ) -> Self {
        let (sources, followed, sampled, refused) = Default::default();
        Self {
            interval,
            sources,
            followed,
            sampled,
            refused,
            helpers: reads_stacks.then(Arc::default),
            archive,
            notes,
        }
    }

    pub(super) fn status(&self, now: Instant) -> Status {
        let (refused, history) = (*self.refused.lock(), self.archive.counts());
        let table = self.sources.lock();
        let sources = table.statuses(self.interval, now);
        Status { sources, sources_seen: table.seen, refused, history }
    }

    /// Ends a round of searching, in which so many places were `refused`.
    pub(super) fn tidy(&self, refused: usize) {
        *self.refused.lock() = refused;
        self.sources.lock().expire(Instant::now());
    }

    /// Collects from one socket for as long as frames come. An error is the publisher's fault.
    pub(super) fn follow(&self, socket: &Path, mut from: Connection) -> Result<(), String> {
        let first = match from.wait() {
            Ok(frame) => frame,
            Err(_) if !socket.exists() => return Ok(()),
            Err(error) => return Err(error.to_string()),
        };
        // Nothing is written to a socket before it has proved to be a publisher's.
        from.ask_for(self.interval);
        let stacks = from.pid().and_then(|peer| {
            self.read_stacks(
                first.source.process_behind(Some(peer))?,
                first.source.is_relayed().then_some(peer),
            )
        });
        let followed = Arc::new(Followed::new(&first.source, from.pid(), stacks));
        self.followed.lock().insert(socket.to_owned(), Arc::clone(&followed));
        self.greet(&followed);
        let outcome = self.receive(first, &mut from, &followed);
        self.followed.lock().remove(socket);
        self.part(&followed);
        outcome
    }

    /// Collects the kernel's view of a process until that ends.
    pub(super) fn follow_process(&self, mut sampler: ProcessSampler) {
        sampler.set_interval(self.interval);
        let first = sampler.sample();
        let (source, mut has_ended) =
            (Followed::new(&first.source, None, self.read_stacks(sampler.pid(), None)), first.last);
        self.greet(&source);
        let process = Arc::new(SampledProcess { sampler: Mutex::new(sampler), source });
        self.sampled.lock().push(Arc::clone(&process));
        self.take_in(first, &process.source);
        let due = || process.sampler.lock().due();
        while !has_ended {
            while let Some(wait) = due().checked_duration_since(Instant::now()) {
                thread::sleep(wait);
            }
            has_ended = self.sample(&process);
        }
        self.sampled.lock().retain(|it| !Arc::ptr_eq(it, &process));
        self.part(&process.source);
    }

    fn read_stacks(&self, pid: u32, named_by: Option<u32>) -> Option<ProgramStacks> {
        ProgramStacks::read(self.helpers.as_ref()?, pid, named_by)
    }

    /// Takes in a frame of this moment, and tells whether it is the last.
    fn sample(&self, process: &SampledProcess) -> bool {
        let mut sampler = process.sampler.lock();
        let frame = sampler.sample();
        let is_last = frame.last;
        self.take_in(frame, &process.source);
        is_last
    }

    fn greet(&self, source: &Followed) {
        self.notes.say(&format!("{} {}", source.identity, Standing::Live.meaning()));
    }

    fn part(&self, source: &Followed) {
        let who = &source.identity;
        source.intake.lock().take();
        if let Some(standing) = self.sources.lock().part(who, Instant::now()) {
            self.notes.say(&format!("{who} {}", standing.meaning()));
        }
    }

    fn receive(&self, first: Frame, from: &mut Connection, to: &Followed) -> Result<(), String> {
        let (source, gap) = (Arc::clone(&first.source), LEAST_GAP.min(self.interval / 2));
        let mut frame = first;
        loop {
            let (is_last, earliest) = (frame.last, Instant::now() + gap);
            self.take_in(frame, to);
            if is_last {
                return Ok(());
            }
            frame = match from.wait() {
                Ok(frame) if frame.source.id == source.id => frame,
                Ok(_) => return Err("it sent frames of more than one source".to_owned()),
                Err(ConnectionError::Closed) => return Ok(()),
                Err(error) => return Err(error.to_string()),
            };
            if !frame.last {
                thread::sleep(earliest.saturating_duration_since(Instant::now()));
            }
        }
    }

    fn take_in(&self, mut frame: Frame, source: &Followed) {
        let mut intake = source.intake.lock();
        let Some(Intake { probe, tracker, stacks }) = &mut *intake else { return };
        if let Some(probe) = probe {
            frame.process = probe.read();
        }
        if let Some(evidence) = stacks.as_mut().and_then(|it| it.latest(&frame)) {
            tracker.hear(evidence, origin_ns(&frame));
        }
        tracker.judge(&mut frame);
        let is_held = frame.processors.iter().any(|it| it.held_by_task_ns().is_some());
        if is_held || frame.findings.iter().any(|it| it.active) {
            stacks.iter().for_each(|it| it.alert());
        }
        let frame = Arc::new(frame);
        let is_news = self.sources.lock().hear(&source.identity, &frame, Instant::now());
        if is_news {
            self.archive.keep(frame, &source.permit);
        }
    }

    /// Gets a frame of this moment from every source that answers, and returns those that do not.
    /// A new connection is sent one at once, whatever the interval.
    pub(super) fn refresh(&self) -> Vec<Arc<Identity>> {
        let sampled = self.sampled.lock().clone();
        sampled.iter().for_each(|process| _ = self.sample(process));
        let mut mute = Vec::new();
        let followed = Vec::from_iter(self.followed.lock().clone());
        let deadline = Instant::now() + PATIENCE;
        for batch in followed.chunks(AT_ONCE) {
            let calls = Vec::from_iter(batch.iter().map(|(socket, _)| Connection::open(socket)));
            let deadline = deadline.max(Instant::now() + LEAST_PATIENCE);
            for (call, (_, source)) in calls.into_iter().zip(batch) {
                let patience = deadline.saturating_duration_since(Instant::now());
                if let Ok(mut call) = call
                    && let Ok(Some(frame)) = call.receive(patience.max(Duration::from_millis(1)))
                    && Identity::of(&frame.source, call.pid()) == *source.identity
                {
                    self.take_in(frame, source);
                } else {
                    mute.push(Arc::clone(&source.identity));
                }
            }
        }
        mute
    }
}
