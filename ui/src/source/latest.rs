//! What has been heard of a cluster in another process, and how fresh that is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop::Frame;
use sparktop_model::units;
use sparktop_tools::sources::process::ProcessProbe;
use sparktop_tools::sources::socket::ConnectionError;

use super::{Cause, Lapse};

/// How often a silence is looked into, and its age brought up to date.
pub const PULSE: Duration = Duration::from_millis(100);
/// How much later than due a frame may be before the numbers stop passing as live.
const LATE: Duration = Duration::from_secs(1);
/// How long a dump or the summary waits for a fresh frame.
pub const PATIENCE: Duration = Duration::from_millis(500);

pub struct LatestFrame {
    pub latest: Arc<Frame>,
    pub heard: Instant,
    /// Why the connection broke, if that was before the last frame.
    pub broken: Option<ConnectionError>,
    probe: Option<ProcessProbe>,
}

impl LatestFrame {
    pub fn new(first: Frame, pid: Option<u32>) -> Self {
        let mut probe = pid.map(ProcessProbe::new);
        let latest = with_process(first, &mut probe);
        Self { latest, heard: Instant::now(), broken: None, probe }
    }

    pub fn hear(&mut self, frame: Frame) -> Arc<Frame> {
        // A relay repeats its latest frame while its program is silent.
        if !(frame.source.is_relayed() && frame.seq == self.latest.seq) {
            self.heard = Instant::now();
        }
        self.latest = self.complete(frame);
        Arc::clone(&self.latest)
    }

    /// Adds what the cluster does not know of its process.
    pub fn complete(&mut self, frame: Frame) -> Arc<Frame> {
        with_process(frame, &mut self.probe)
    }

    pub fn is_over(&self) -> bool {
        self.latest.last || self.broken.is_some()
    }

    /// Whether its process is still there. One that has ended holds no memory.
    pub fn is_running(&mut self) -> bool {
        self.probe.as_mut().and_then(ProcessProbe::read).is_some_and(|it| it.rss_bytes.is_some())
    }

    pub fn lapse(&mut self, interval: Duration) -> Option<Lapse> {
        let age = self.heard.elapsed();
        // A source may have a pace of its own.
        let interval = interval.max(Duration::from_nanos(self.latest.interval_ns));
        let cause = match self.broken {
            Some(_) => Cause::Gone,
            None if self.latest.last => Cause::Ended,
            None if age > PULSE && self.probe.as_mut().is_some_and(ProcessProbe::is_stopped) => {
                Cause::Stopped
            }
            None if age > interval + LATE => Cause::Silent,
            None => return None,
        };
        Some(Lapse { cause, age })
    }

    /// Says so if the latest frame has to stand in for the last.
    pub fn warning(&self, who: &str) -> Option<String> {
        let why = self.broken.as_ref().map_or("it does not answer".to_owned(), ToString::to_string);
        let age = units::time(units::nanoseconds(self.heard.elapsed()));
        (!self.latest.last).then(|| {
            format!("{who} sent no last frame ({why}), so this is its latest, from {age} ago")
        })
    }
}

fn with_process(mut frame: Frame, probe: &mut Option<ProcessProbe>) -> Arc<Frame> {
    if frame.process.is_none() || !frame.source.is_relayed() {
        frame.process = probe.as_mut().and_then(ProcessProbe::read);
    } else if let Some(process) = &mut frame.process {
        process.local_pid = process.local_pid.or(probe.as_ref().map(ProcessProbe::pid));
    }
    Arc::new(frame)
}

/// The lapse that the output knows of.
#[derive(Default)]
pub struct ReportedLapse(Option<(Cause, u64)>);

impl ReportedLapse {
    /// Each change is a redraw, so an age counts as changed only by whole seconds.
    pub fn is_news(&mut self, lapse: Option<Lapse>) -> bool {
        let news = lapse.map(|lapse| (lapse.cause, lapse.age.as_secs()));
        std::mem::replace(&mut self.0, news) != news
    }
}
