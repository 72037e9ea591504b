//! Time ranges: as users type them, as instants, and as a cut through a stream of frames.

mod excerpt;
mod moment;
mod period;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

pub(crate) use excerpt::FURTHEST_MS;
pub(super) use excerpt::{Excerpt, Taken};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use moment::Moment;
pub use period::Period;
use sparktop_model::frame::FrameData;
use sparktop_model::units;

/// One end of a [`Range`]. It is part of the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    UnixMs(u64),
    /// Since each source's own start.
    ElapsedNs(u64),
}

/// A [`Period`] whose days have been settled.
#[derive(Clone, Debug)]
pub struct Range {
    pub(crate) from: Option<Bound>,
    pub(crate) until: Option<Bound>,
    pub(crate) zone: Zone,
}

impl Range {
    /// All of time.
    pub(super) fn unbounded() -> Self {
        Self { from: None, until: None, zone: Zone(TimeZone::UTC) }
    }

    /// As values of the frame's `elapsed_ns`. `None` if it ends before the source starts, or if it
    /// has a date and the frame has none.
    fn in_times_of(&self, frame: &FrameData) -> Option<RangeInclusive<u64>> {
        // A date stands for its whole millisecond.
        let ns = |bound, within: i128| match bound {
            Bound::ElapsedNs(ns) => Some(i128::from(ns)),
            Bound::UnixMs(ms) => Some(
                (i128::from(ms) - i128::from(frame.source.started_unix_ms?)) * 1_000_000 + within,
            ),
        };
        let from = self.from.map_or(Some(0), |it| ns(it, 0))?;
        let until = self.until.map_or(Some(i128::MAX), |it| ns(it, 999_999))?;
        let [from, last] = [from, until].map(|ns| ns.clamp(0, u64::MAX.into()) as u64);
        (until >= 0).then_some(from..=last)
    }

    /// The wall-clock times outside which it holds no frame.
    pub(crate) fn unix_ms(&self) -> (u64, u64) {
        let or = |bound, open| if let Some(Bound::UnixMs(ms)) = bound { ms } else { open };
        (or(self.from, 0), or(self.until, u64::MAX))
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = |bound| match bound {
            Bound::UnixMs(ms) => self.zone.time(ms),
            Bound::ElapsedNs(ns) => format!("{} after the start", units::time(ns)),
        };
        match (self.from, self.until) {
            (Some(Bound::UnixMs(from)), Some(Bound::UnixMs(until))) => {
                write!(f, "from {}", self.zone.stretch(from, until))
            }
            (Some(from), Some(until)) => write!(f, "from {} to {}", text(from), text(until)),
            (Some(from), None) => write!(f, "from {} on", text(from)),
            (None, Some(until)) => write!(f, "until {}", text(until)),
            (None, None) => f.write_str("at any time"),
        }
    }
}

/// The time zone in which times are read and shown.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Zone {
    /// That of `TZ`, else of the system, else UTC.
    pub fn local() -> Self {
        Self(TimeZone::try_system().unwrap_or(TimeZone::UTC))
    }

    /// Such as `Europe/Berlin`, or the present offset if it has no name.
    pub fn name(&self) -> String {
        let offset =
            || Timestamp::now().to_zoned_datetime(self.0.clone()).strftime("%Z").to_string();
        self.0.iana_name().map_or_else(offset, str::to_owned)
    }

    /// `2026-03-01 02:00:00 +01:00`, which `--from` accepts.
    pub fn time(&self, unix_ms: u64) -> String {
        self.format(unix_ms, "%F %T %:z")
    }

    /// As RFC 3339 has it.
    pub fn timestamp(&self, unix_ms: u64) -> String {
        self.format(unix_ms, "%FT%T%.3f%:z")
    }

    /// Both ends with their offsets, which differ if the clocks changed in between.
    pub fn stretch(&self, from_ms: u64, until_ms: u64) -> String {
        let name = self.0.iana_name().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("{} to {}{name}", self.time(from_ms), self.time(until_ms))
    }

    /// Writes out the wall-clock times of the frame's findings.
    pub fn date_findings(&self, frame: &mut FrameData) {
        for finding in &mut frame.findings {
            finding.from = finding.from_unix_ms.map(|ms| self.timestamp(ms));
            finding.until = finding.until_unix_ms.map(|ms| self.timestamp(ms));
        }
    }

    fn format(&self, unix_ms: u64, form: &str) -> String {
        instant(unix_ms).to_zoned_datetime(self.0.clone()).strftime(form).to_string()
    }
}

fn instant(unix_ms: u64) -> Timestamp {
    let instant = i64::try_from(unix_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    instant.unwrap_or(Timestamp::MAX)
}
