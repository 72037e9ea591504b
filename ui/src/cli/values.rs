//! Reading the values of options. Each error says what is accepted.

use std::ops::RangeInclusive;
use std::time::Duration;

use sparktop::internal::TALLY_INTERVALS;

const DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_hours(365 * 24);

pub fn interval(text: &str) -> Result<Duration, String> {
    time(text, TALLY_INTERVALS)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    time(text, DURATIONS)
}

/// A bare number is seconds, as for `top` and `sleep`.
fn time(text: &str, accepted: RangeInclusive<Duration>) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|time| accepted.contains(time)).ok_or_else(|| {
        let (least, hours) = (accepted.start(), accepted.end().as_secs() / 3600);
        format!("a time from {least:?} to {hours}h, such as 250ms, 1.5s or 2m")
    })
}

pub fn whole_number(
    accepted: RangeInclusive<u64>,
) -> impl Fn(&str) -> Result<u64, String> + Clone + Send + Sync {
    move |text| {
        let number = text.parse().ok().filter(|number| accepted.contains(number));
        number.ok_or_else(|| {
            format!("a whole number from {} to {}", accepted.start(), accepted.end())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units_fractions_and_bare_seconds() {
        let read = ["250ms", "1.5s", "2m", "3", "0.25", "1m 30s"].map(|it| interval(it).unwrap());
        assert_eq!(read.map(|time| time.as_millis()), [250, 1500, 120_000, 3000, 250, 90_000]);
    }

    #[test]
    fn nonsense_and_extremes_are_refused() {
        for text in ["banana", "", "0", "0s", "-1", "nan", "inf", "1e300", "1us", "25h"] {
            assert!(interval(text).unwrap_err().contains("from 1ms to 24h"), "{text}");
        }
    }
}
