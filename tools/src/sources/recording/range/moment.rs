//! A time as a user types it.

use std::str::FromStr;
use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

const ACCEPTED: &str = "a time such as 02:00, 2:30pm, 'yesterday 23:50', 2026-03-01, \
    '2026-03-01 02:00 UTC', '10m ago', +10m or now";

/// One end of a [`Period`](super::Period). What it means can depend on the other end.
#[derive(Clone, Debug)]
pub struct Moment {
    pub(super) form: MomentForm,
    pub(super) zone: Option<TimeZone>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum MomentForm {
    Exact(Timestamp),
    /// `10m ago`, `-10m` or `now`.
    Ago(Duration),
    /// `+10m`.
    After(Duration),
    /// `10m`.
    Bare(Duration),
    Clock(Time),
    Dated(Day, Option<Time>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Day {
    Today,
    Yesterday,
    On(Date),
}

impl FromStr for Moment {
    /// What would be accepted.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let plain = form(text).map(|form| Self { form, zone: None });
        plain.or_else(|| with_zone(text)).ok_or(ACCEPTED)
    }
}

fn with_zone(text: &str) -> Option<Moment> {
    if let Ok(zoned) = text.parse::<jiff::ZonedDateTime>() {
        let zone = Some(zoned.time_zone().clone());
        return Some(Moment { form: MomentForm::Exact(zoned.timestamp()), zone });
    }
    let mut starts = text.rmatch_indices([' ', '+', '-', 'Z', 'z']).map(|(at, _)| at).take(4);
    starts.find_map(|at| {
        let form = form(text[..at].trim_end())?;
        let zone = match text[at..].trim_start() {
            "Z" | "z" => TimeZone::UTC,
            // The zones that are called CET or EST are not what people mean by those letters.
            name if name.contains('/') || name.starts_with(['+', '-']) => {
                DateTimeParser::new().parse_time_zone(name).ok()?
            }
            name => ["UTC", "GMT"].contains(&&*name.to_uppercase()).then_some(TimeZone::UTC)?,
        };
        let is_civil = matches!(form, MomentForm::Clock(_) | MomentForm::Dated(..));
        is_civil.then_some(Moment { form, zone: Some(zone) })
    })
}

fn form(text: &str) -> Option<MomentForm> {
    let text = text.to_ascii_lowercase();
    if text == "now" {
        Some(MomentForm::Ago(Duration::ZERO))
    } else if let Some(seconds) = text.strip_prefix('@') {
        Timestamp::from_second(seconds.parse().ok()?).ok().map(MomentForm::Exact)
    } else if let Some(before) = text.strip_suffix("ago").or(text.strip_prefix('-')) {
        length(before).map(MomentForm::Ago)
    } else if let Some(after) = text.strip_prefix('+') {
        length(after).map(MomentForm::After)
    } else {
        let bare = || length(&text).map(MomentForm::Bare);
        clock(&text).map(MomentForm::Clock).or_else(|| dated(&text)).or_else(bare)
    }
}

fn length(text: &str) -> Option<Duration> {
    // jiff would take a mistyped clock time such as 25:00:00 for a length.
    let span: Span = Some(text.trim()).filter(|it| !it.contains(':'))?.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn dated(text: &str) -> Option<MomentForm> {
    let (day, rest) = if let Some(rest) = text.strip_prefix("today") {
        (Day::Today, rest)
    } else if let Some(rest) = text.strip_prefix("yesterday") {
        (Day::Yesterday, rest)
    } else {
        let (date, rest) = text.split_once([' ', 't']).unwrap_or((text, ""));
        let date = Date::strptime("%Y-%m-%d", date.replace('/', "-")).ok();
        // With a shorter year, nobody can tell which number is the day.
        (Day::On(date.filter(|date| date.year() >= 1000)?), rest)
    };
    let time = if rest.is_empty() { None } else { Some(clock(rest)?) };
    Some(MomentForm::Dated(day, time))
}

fn clock(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    let forms = ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p", "%I:%M:%S%p"];
    forms.into_iter().find_map(|form| Time::strptime(form, &text).ok())
}
