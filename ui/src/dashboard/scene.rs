//! What the panels draw from: one moment, seen as rates or as totals.

use sparktop_model::catalogue::{Counter, Metric, Unit};
use sparktop_model::finding::Finding;
use sparktop_model::frame::FrameData;
use sparktop_model::units;
use sparktop_model::units::or_absent;
use sparktop_model::window::{Change, Digest, Shape, Window};
use sparktop_tools::sources::recording::RecordedFinding;

use super::state::{Mode, Snapshot};
use crate::control::Playback;

pub struct Scene<'a> {
    pub frame: &'a FrameData,
    /// What there is to show, which decides the layout.
    pub shape: &'a Shape,
    /// The source's findings up to here, past ones too.
    pub findings: &'a [Finding],
    /// In a replay, those of the whole recording, and the place in it.
    pub recorded: &'a [RecordedFinding],
    pub place_ns: u64,
    pub mode: Mode,
    pub folded: bool,
    /// The last interval, or the source's whole life.
    pub window: Window<'a>,
    /// How the totals changed in that window.
    pub total: Change,
    pub work: WorkKinds,
    moment: &'a Snapshot,
}

/// The kinds of work in the window and in the graphs, which decide what gets the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKinds {
    /// Also when there is no work at all.
    Tasks,
    Sparks,
    Both,
}

/// A number and how it reads. One that the source lacks reads as a dash.
#[derive(Clone, Debug)]
pub struct Figure {
    pub value: Option<f64>,
    pub text: String,
}

/// A value per interval, oldest first.
pub type Series = Vec<Option<f64>>;

impl<'a> Scene<'a> {
    pub fn new(moment: &'a Snapshot, mode: Mode, folded: bool) -> Self {
        let window = match mode {
            Mode::Rate => moment.interval(),
            Mode::Total => Window::since_start(&moment.frame),
        };
        let total = window.total();
        let has = |counters: &[Counter]| {
            let mut changes = moment.trend.iter().map(|it| &it.total).chain([&total]);
            changes.any(|change| change.delta(counters) > Some(0))
        };
        let counts = |counters| moment.shape.total.counts(counters);
        let has_only_sparks = counts(&Counter::SPARK_CALLS) && !counts(&[Counter::TasksRuns]);
        let work = match (has(&[Counter::TasksRuns]), has(&Counter::SPARK_CALLS)) {
            (_, false) if has_only_sparks => WorkKinds::Sparks,
            (_, false) => WorkKinds::Tasks,
            (false, true) => WorkKinds::Sparks,
            (true, true) => WorkKinds::Both,
        };
        Self {
            frame: &moment.frame,
            shape: &moment.shape,
            findings: moment.findings.findings(),
            recorded: &[],
            place_ns: 0,
            mode,
            folded,
            window,
            total,
            work,
            moment,
        }
    }

    pub fn in_recording(self, recorded: &'a [RecordedFinding], playback: Option<Playback>) -> Self {
        Self { recorded, place_ns: playback.map_or(0, |it| it.now_ns), ..self }
    }

    /// Those of this source that a replay has yet to reach.
    pub fn findings_ahead(&self) -> impl Iterator<Item = &'a Finding> {
        let ahead = self
            .recorded
            .iter()
            .filter(|it| it.place_ns > self.place_ns && it.source_id == self.frame.source.id);
        ahead.map(|it| &it.finding)
    }

    /// The last interval, whatever the mode.
    pub fn interval(&self) -> Window<'a> {
        self.moment.interval()
    }

    /// The title for a [`Self::figure`].
    pub fn title(&self, noun: &str) -> String {
        match self.mode {
            Mode::Rate => format!("{noun}/s"),
            Mode::Total => noun.to_owned(),
        }
    }

    /// The rate or the total of some counters of one unit, as the mode says.
    pub fn figure(&self, change: &Change, counters: &[Counter]) -> Figure {
        let unit = counters.first().map_or(Unit::Count, |counter| counter.unit());
        match self.mode {
            Mode::Rate => Figure::rate(change.rate(counters), unit),
            Mode::Total => Figure::amount(change.delta(counters), unit),
        }
    }

    /// Like [`Self::figure`], for a number of events in the window that no one counter gives.
    pub fn count(&self, events: Option<u64>) -> Figure {
        match self.mode {
            Mode::Rate => Figure::rate(events.map(|it| self.total.per_second(it)), Unit::Count),
            Mode::Total => Figure::count(events),
        }
    }

    /// The recent intervals, oldest first.
    pub fn trend(&self) -> impl Iterator<Item = &Digest> {
        self.moment.trend.iter().map(|digest| &**digest)
    }

    pub fn series(&self, value: impl Fn(&Digest) -> Option<f64>) -> Series {
        self.trend().map(value).collect()
    }

    /// The time that a [`Self::series`] covers.
    pub fn series_span_ns(&self) -> u64 {
        self.trend().map(|digest| digest.elapsed_ns).fold(0, u64::saturating_add)
    }
}

impl Figure {
    pub fn amount(value: Option<u64>, unit: Unit) -> Self {
        let text = or_absent(value, |value| units::amount(value, unit));
        Self { value: value.map(|value| value as f64), text }
    }

    pub fn count(value: Option<u64>) -> Self {
        Self::amount(value, Unit::Count)
    }

    pub fn time(ns: Option<u64>) -> Self {
        Self::amount(ns, Unit::Nanoseconds)
    }

    pub fn rate(value: Option<f64>, unit: Unit) -> Self {
        let text = or_absent(value, |value| match unit {
            Unit::Count => units::rate(value),
            Unit::Nanoseconds => units::time(value as u64),
            Unit::Bytes => units::bytes(value as u64),
        });
        Self { value, text }
    }

    pub fn percent(value: Option<f64>) -> Self {
        Self { value, text: or_absent(value, units::percent) }
    }
}
