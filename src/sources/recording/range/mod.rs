//! Time ranges: as users type them, as instants, and as a cut through a stream of frames.

mod excerpt;
mod moment;
mod period;
#[cfg(test)]
mod tests;

pub(super) use excerpt::Excerpt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use moment::Moment;
pub use period::Period;

use crate::stats::frame::FrameData;
use crate::stats::units;

/// One end of a [`Range`]. It is part of the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    UnixMs(u64),
    /// Since each source's own start.
    ElapsedNs(u64),
}

impl Bound {
    /// The frame's time and the bound's, on one scale. `None` if the frame does not know the date.
    fn beside(self, frame: &FrameData) -> Option<(u64, u64)> {
        match self {
            Self::UnixMs(ms) => Some((frame.unix_ms()?, ms)),
            Self::ElapsedNs(ns) => Some((frame.elapsed_ns, ns)),
        }
    }
}

/// A [`Period`] whose days have been settled.
#[derive(Clone, Debug)]
pub struct Range {
    pub(crate) from: Option<Bound>,
    pub(crate) until: Option<Bound>,
    pub(crate) zone: Zone,
}

impl Range {
    fn holds(&self, frame: &FrameData) -> bool {
        let passes = |bound: Option<Bound>, test: fn((u64, u64)) -> bool| {
            bound.is_none_or(|bound| bound.beside(frame).is_some_and(test))
        };
        passes(self.from, |(it, from)| it >= from) && passes(self.until, |(it, until)| it <= until)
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

impl FrameData {
    /// The wall-clock time at which it was made, if its source says when it started.
    pub fn unix_ms(&self) -> Option<u64> {
        self.source.unix_ms_at(self.elapsed_ns)
    }
}
