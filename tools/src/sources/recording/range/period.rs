//! Settling which instants a user means.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ToSpan};
use sparktop_model::units::nanoseconds;

use super::moment::{Day, Moment, MomentForm};
use super::{Bound, Range, Zone, instant};
use crate::sources::recording::RecordingError;

/// A clock time up to this long before a recording begins means its beginning, not the next day.
const LEAD: SignedDuration = SignedDuration::from_hours(1);

/// The time that a user asks for.
#[derive(Clone, Debug)]
pub struct Period {
    from: Option<Moment>,
    until: Option<Moment>,
    zone: Zone,
    now: Timestamp,
}

impl Period {
    /// An end that is left out is open. A zone that only one end names holds for both.
    pub fn new(from: Option<Moment>, until: Option<Moment>) -> Self {
        Self::at(from, until, Zone::local(), Timestamp::now())
    }

    pub(super) fn at(
        from: Option<Moment>,
        until: Option<Moment>,
        local: Zone,
        now: Timestamp,
    ) -> Self {
        let named = from.iter().chain(&until).find_map(|moment| moment.zone.clone());
        Self { from, until, zone: named.map_or(local, Zone), now }
    }

    /// Whether it has an end at all.
    pub fn is_bounded(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }

    /// The zone in which to answer.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// In a store, a clock time is the most recent such.
    pub fn in_store(&self) -> Result<Range, RecordingError> {
        self.settle(None)
    }

    /// In a recording, which may be weeks old, it is the first such.
    pub(crate) fn in_recording(&self, first_ms: Option<u64>) -> Result<Range, RecordingError> {
        self.settle(Some(first_ms.map_or(self.now, instant)))
    }

    fn settle(&self, recorded: Option<Timestamp>) -> Result<Range, RecordingError> {
        let from = self.from.as_ref().map(|from| self.start(from, recorded));
        let until = self.until.as_ref().map(|until| self.end(until, from, recorded));
        let range = Range { from, until, zone: self.zone.clone() };
        match from.zip(until) {
            Some(
                (Bound::UnixMs(from), Bound::UnixMs(until))
                | (Bound::ElapsedNs(from), Bound::ElapsedNs(until)),
            ) if from >= until => Err(RecordingError::Backwards(range.to_string())),
            _ => Ok(range),
        }
    }

    fn start(&self, from: &Moment, recorded: Option<Timestamp>) -> Bound {
        let MomentForm::Clock(time) = from.form else { return self.plain(from, recorded) };
        let end = self.until.as_ref().and_then(|until| match (until.form, recorded) {
            (MomentForm::Clock(_) | MomentForm::After(_), None) => None,
            (MomentForm::After(length), Some(first)) => {
                let earliest = first.checked_sub(length).ok()?;
                self.occurrences(from, time, earliest)
                    .find(|&it| it > earliest)?
                    .checked_add(length)
                    .ok()
            }
            _ => match self.end(until, None, recorded) {
                Bound::UnixMs(ms) => Some(instant(ms)),
                Bound::ElapsedNs(_) => None,
            },
        });
        bound(match (end, recorded) {
            (Some(end), _) => self.occurrences(from, time, end).filter(|&it| it < end).last(),
            (None, Some(first)) => {
                self.occurrences(from, time, first).find(|it| it.duration_until(first) < LEAD)
            }
            (None, None) => self.most_recent(from, time),
        })
    }

    fn end(&self, until: &Moment, from: Option<Bound>, recorded: Option<Timestamp>) -> Bound {
        let start = if let Some(Bound::UnixMs(ms)) = from { Some(instant(ms)) } else { None };
        match (until.form, from) {
            (MomentForm::After(length), Some(Bound::ElapsedNs(ns))) => {
                Bound::ElapsedNs(ns.saturating_add(nanoseconds(length)))
            }
            (MomentForm::After(length), Some(Bound::UnixMs(ms))) => {
                Bound::UnixMs(ms.saturating_add(nanoseconds(length) / 1_000_000))
            }
            (MomentForm::Clock(time), _) => bound(match start.or(recorded) {
                Some(start) => self.occurrences(until, time, start).find(|&it| it > start),
                None => self.most_recent(until, time),
            }),
            (MomentForm::Dated(day, None), _) => {
                let next = self.date(until, day).tomorrow().unwrap_or(Date::MAX);
                bound(self.readings(until, next, Time::MIN).next())
            }
            (MomentForm::Dated(day, Some(time)), _) => {
                let readings = || self.readings(until, self.date(until, day), time);
                bound(readings().find(|&it| Some(it) > start).or(readings().next()))
            }
            _ => self.plain(until, recorded),
        }
    }

    /// What a moment means by itself.
    fn plain(&self, moment: &Moment, recorded: Option<Timestamp>) -> Bound {
        let ago = |length: Duration| bound(self.now.checked_sub(length).ok());
        match moment.form {
            MomentForm::Exact(instant) => bound(Some(instant)),
            MomentForm::Ago(length) => ago(length),
            MomentForm::Bare(length) if recorded.is_none() => ago(length),
            MomentForm::Bare(length) | MomentForm::After(length) => {
                Bound::ElapsedNs(nanoseconds(length))
            }
            MomentForm::Clock(time) => bound(self.most_recent(moment, time)),
            MomentForm::Dated(day, time) => bound(
                self.readings(moment, self.date(moment, day), time.unwrap_or(Time::MIN)).next(),
            ),
        }
    }

    fn most_recent(&self, moment: &Moment, time: Time) -> Option<Timestamp> {
        self.occurrences(moment, time, self.now).filter(|&it| it <= self.now).last()
    }

    /// When clocks show this time in the days around `near`, in order.
    fn occurrences(
        &self,
        moment: &Moment,
        time: Time,
        near: Timestamp,
    ) -> impl Iterator<Item = Timestamp> {
        let middle = self.zone_of(moment).to_datetime(near).date();
        let dates = (-1..=1).filter_map(move |days: i8| middle.checked_add(days.days()).ok());
        dates.flat_map(move |date| self.readings(moment, date, time))
    }

    /// A time that clocks show twice gives both. One that they skip is read as if they had not.
    fn readings(&self, moment: &Moment, date: Date, time: Time) -> impl Iterator<Item = Timestamp> {
        let reading = self.zone_of(moment).to_ambiguous_timestamp(date.to_datetime(time));
        [reading.compatible(), reading.later()].into_iter().map(|it| it.unwrap_or(Timestamp::MAX))
    }

    fn date(&self, moment: &Moment, day: Day) -> Date {
        let today = self.zone_of(moment).to_datetime(self.now).date();
        match day {
            Day::Today => today,
            Day::Yesterday => today.yesterday().unwrap_or(today),
            Day::On(date) => date,
        }
    }

    fn zone_of<'a>(&'a self, moment: &'a Moment) -> &'a jiff::tz::TimeZone {
        moment.zone.as_ref().unwrap_or(&self.zone.0)
    }
}

/// No frame is from before 1970.
fn bound(instant: Option<Timestamp>) -> Bound {
    Bound::UnixMs(instant.and_then(|it| it.as_millisecond().try_into().ok()).unwrap_or(0))
}
