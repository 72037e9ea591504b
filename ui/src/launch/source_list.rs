//! The clusters of a run, and which of them is shown. The frames of all are recorded.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use sparktop::Frame;
use sparktop_model::units;
use sparktop_tools::sources::relay::Relay;
use sparktop_tools::sources::socket::{Connection, ConnectionError};

use super::links::{Heard, LinkId};
use crate::source::latest::{LatestFrame, ReportedLapse};
use crate::source::{Caption, Ending, SourceEvent, Update};

/// How many ended clusters are kept for their summaries. A test suite may build thousands.
const MOST_ENDED: usize = 16;
/// Frames are cumulative, so those past this backlog can be left out.
const BACKLOG: usize = 256;
/// The shortest interval that a publisher grants.
const AT_ONCE: Duration = Duration::from_millis(10);

pub struct SourceList {
    interval: Duration,
    tell: Sender<SourceEvent>,
    connections: BTreeMap<LinkId, Connection>,
    clusters: BTreeMap<LinkId, LatestFrame>,
    /// For the sources that do not publish by themselves.
    relays: BTreeMap<LinkId, Relay>,
    shown: Option<LinkId>,
    told: ReportedLapse,
    forgotten: usize,
    /// Why a connection gave no frame at all.
    refusal: Option<ConnectionError>,
    /// Why the first relay that failed did.
    unpublished: OnceCell<String>,
}

impl SourceList {
    pub fn new(interval: Duration, tell: Sender<SourceEvent>) -> Self {
        let (connections, clusters, relays, told) = Default::default();
        Self {
            interval,
            tell,
            connections,
            clusters,
            relays,
            shown: None,
            told,
            forgotten: 0,
            refusal: None,
            unpublished: OnceCell::new(),
        }
    }

    pub fn tell(&self, news: SourceEvent) {
        let _ = self.tell.send(news);
    }

    /// Whether the session has taken all that it was told.
    pub fn is_heard(&self) -> bool {
        self.tell.is_empty()
    }

    pub fn hear(&mut self, link: LinkId, heard: Heard) {
        match heard {
            Heard::Connected(connection) => {
                connection.ask_for(self.interval);
                self.connections.insert(link, connection);
            }
            Heard::Frame(frame) => self.hear_frame(link, *frame),
            Heard::Broken(error) => {
                match self.clusters.get_mut(&link) {
                    Some(known) => known.broken = Some(error),
                    None if matches!(error, ConnectionError::Closed) => {}
                    None => self.refusal = Some(error),
                }
                self.retire(link);
            }
        }
    }

    fn hear_frame(&mut self, link: LinkId, mut frame: Frame) {
        // It may have been made before our request came, or in answer to `ask_for_frames`.
        let connection = self.connections.get(&link);
        if connection.is_some() {
            frame.interval_ns = units::nanoseconds(self.interval.max(AT_ONCE));
        }
        let is_new = !self.clusters.contains_key(&link);
        let frame = match self.clusters.get_mut(&link) {
            Some(known) => known.hear(frame),
            None => {
                let pid = frame.source.process_behind(connection.and_then(Connection::pid));
                Arc::clone(
                    &self.clusters.entry(link).or_insert(LatestFrame::new(frame, pid)).latest,
                )
            }
        };
        if connection.is_none() && !frame.last {
            let complain = |why| _ = self.unpublished.set(why);
            let start = || Relay::start(Arc::clone(&frame), self.interval, complain);
            self.relays.entry(link).or_insert_with(start);
        }
        self.relays.get(&link).into_iter().for_each(|relay| relay.update(Arc::clone(&frame)));
        if is_new && self.shown().is_none_or(LatestFrame::is_over) {
            self.shown = Some(link);
        }
        let is_last = frame.last;
        if is_last || self.tell.len() < BACKLOG {
            self.tell(match self.shown == Some(link) {
                true => SourceEvent::Frame(Update { frame, caption: self.caption() }),
                false => SourceEvent::Aside(frame),
            });
        }
        if is_last {
            self.retire(link);
        }
    }

    /// The process of a source, if that can be told.
    pub fn pid_of(&self, link: LinkId, frame: &Frame) -> Option<u32> {
        frame.source.process_behind(self.connections.get(&link).and_then(Connection::pid))
    }

    pub fn show_in_place_of(&mut self, worse: LinkId, better: LinkId) {
        if self.shown == Some(worse) && self.has(better) {
            self.show(better);
        }
    }

    pub fn has(&self, link: LinkId) -> bool {
        self.clusters.contains_key(&link)
    }

    /// Forgets a source for which there is now a better one.
    pub fn dismiss(&mut self, link: LinkId) {
        self.clusters.remove(&link);
        self.relays.remove(&link);
    }

    fn retire(&mut self, link: LinkId) {
        self.relays.remove(&link);
        self.connections.remove(&link);
        let alive = self.clusters.iter().find(|(_, known)| !known.is_over());
        if let Some((&next, _)) = alive.filter(|_| self.shown == Some(link)) {
            self.show(next);
        }
        let ended = || self.clusters.iter().filter(|(_, known)| known.is_over());
        let oldest = ended().map(|(&link, _)| link).find(|&link| Some(link) != self.shown);
        if let Some(oldest) = oldest.filter(|_| ended().count() > MOST_ENDED) {
            self.clusters.remove(&oldest);
            self.forgotten += 1;
        }
    }

    fn shown(&self) -> Option<&LatestFrame> {
        self.clusters.get(&self.shown?)
    }

    fn caption(&self) -> Option<Caption> {
        let place = self.clusters.keys().position(|&link| Some(link) == self.shown)?;
        (self.clusters.len() > 1).then(|| Caption {
            title: self.shown().map(|it| it.latest.source.name.clone()).unwrap_or_default(),
            step: Some((place + 1, self.clusters.len())),
            text: "The run has several clusters or processes. n shows the next.".to_owned(),
        })
    }

    pub fn show_next(&mut self) {
        let later = self.clusters.keys().find(|&&link| Some(link) > self.shown);
        if let Some(&next) = later.or(self.clusters.keys().next()) {
            self.show(next);
        }
    }

    pub fn show(&mut self, link: LinkId) {
        if self.shown.replace(link) != Some(link) {
            let frame = Arc::clone(&self.clusters[&link].latest);
            self.tell(SourceEvent::Turn(Update { frame, caption: self.caption() }));
            self.tell_lapse();
        }
    }

    pub fn tell_lapse(&mut self) {
        let shown = self.shown.and_then(|link| self.clusters.get_mut(&link));
        let lapse = shown.and_then(|known| known.lapse(self.interval));
        if self.told.is_news(lapse) {
            self.tell(SourceEvent::Lapse(lapse));
        }
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        self.relax();
    }

    /// Asks every cluster for a frame now, until [`Self::relax`].
    pub fn ask_for_frames(&self) {
        self.connections.values().for_each(|connection| connection.ask_for(AT_ONCE));
    }

    pub fn relax(&self) {
        self.connections.values().for_each(|connection| connection.ask_for(self.interval));
    }

    pub fn all_heard_since(&self, time: Instant) -> bool {
        let heard = |link| self.clusters.get(link).is_some_and(|known| known.heard >= time);
        self.connections.keys().all(heard)
    }

    pub fn is_running(&mut self, link: LinkId) -> bool {
        self.clusters.get_mut(&link).is_some_and(LatestFrame::is_running)
    }

    /// What they have sent so far still arrives.
    pub fn hang_up(&self) {
        self.connections.values().for_each(Connection::stop_receiving);
    }

    /// Of the clusters that are alive, or else of the one on show.
    pub fn snapshots(&self) -> Vec<Arc<Frame>> {
        let alive = Vec::from_iter(self.clusters.values().filter(|known| !known.is_over()));
        let chosen = if alive.is_empty() { Vec::from_iter(self.shown()) } else { alive };
        chosen.into_iter().map(|known| Arc::clone(&known.latest)).collect()
    }

    pub fn ending(&self) -> Ending {
        let clusters = || self.clusters.values();
        let lacking = clusters().filter_map(|known| match self.clusters.len() {
            1 => known.warning("the program"),
            _ => known.warning(&format!("`{}`", known.latest.source.name)),
        });
        let others = [
            self.unpublished.get().map(|why| format!("cannot publish what it sees: {why}")),
            self.refusal.as_ref().map(|error| format!("a cluster cannot be watched: {error}")),
            (self.forgotten > 0).then(|| {
                format!("{} earlier clusters have no summary; --record keeps all", self.forgotten)
            }),
        ];
        Ending {
            last: clusters().map(|known| Update::last(Arc::clone(&known.latest))).collect(),
            warnings: lacking.chain(others.into_iter().flatten()).collect(),
            ..Ending::default()
        }
    }
}
