//! Numbers and foreign text as people read them: three significant figures and a prefix.

use std::time::Duration;

use bytesize::ByteSize;

use super::catalogue::Unit;

/// Stands for a value that the source does not have.
pub const ABSENT: &str = "–";

/// Formats `value`, or gives [`ABSENT`].
pub fn or_absent<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| ABSENT.to_owned(), format)
}

/// A whole number: `999`, `1.00k`, `12.3M`. At most 5 characters.
pub fn count(value: u64) -> String {
    if value < 1000 {
        return value.to_string();
    }
    scaled(
        value as f64,
        &[("", 1e3), ("k", 1e3), ("M", 1e3), ("G", 1e3), ("T", 1e3), ("P", 1e3)],
        "E",
    )
}

/// Events a second: `0`, `0.4`, `12`, `1.20M`. At most 5 characters.
pub fn rate(per_second: f64) -> String {
    if per_second > 0.0 && per_second < 0.05 {
        "<0.1".to_owned()
    } else if per_second > 0.0 && per_second < 9.95 {
        format!("{per_second:.1}")
    } else {
        count(per_second.round() as u64)
    }
}

/// A length of time: `900ns`, `41.0µs`, `1.20s`, `3.50min`.
pub fn time(ns: u64) -> String {
    if ns < 1000 {
        return format!("{ns}ns");
    }
    let steps = [("ns", 1e3), ("µs", 1e3), ("ms", 1e3), ("s", 60.0), ("min", 60.0), ("h", 24.0)];
    scaled(ns as f64, &steps, "d")
}

/// A reading in its own unit.
pub fn amount(value: u64, unit: Unit) -> String {
    match unit {
        Unit::Count => count(value),
        Unit::Nanoseconds => time(value),
        Unit::Bytes => bytes(value),
    }
}

/// An amount of memory, in powers of 1024: `512B`, `38.0MiB`.
pub fn bytes(value: u64) -> String {
    if value < 1000 {
        return format!("{value}B");
    }
    let steps = [("B", 1024.0), ("KiB", 1024.0), ("MiB", 1024.0), ("GiB", 1024.0), ("TiB", 1024.0)];
    scaled(value as f64, &steps, "PiB")
}

/// A share, where 1.0 is `100%`. Only exactly none reads `0%`.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".to_owned() } else { format!("{:.0}%", share * 100.0) }
}

/// `part ÷ whole`, if both are known and there is a whole.
pub fn share(part: Option<u64>, whole: Option<u64>) -> Option<f64> {
    Some(part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
}

/// A duration in whole nanoseconds, as frames hold times.
pub fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Text from a watched program, with whatever could steer a terminal written out as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Climbs `steps` of (unit, how many make the next unit) until three figures are enough.
fn scaled(mut value: f64, steps: &[(&str, f64)], largest: &str) -> String {
    let mut unit = largest;
    for &(step_unit, per_next) in steps {
        if value < 999.5 {
            unit = step_unit;
            break;
        }
        value /= per_next;
    }
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{unit}")
}

/// What [`parse_size_limit`] accepts, for an error message.
pub const SIZE_LIMITS: &str = "a size of at least 64K, such as 500M or 2GiB";

/// The bytes that a trace or a store may take. `K` is 1,000 and `KiB` 1,024.
pub fn parse_size_limit(text: &str) -> Option<u64> {
    /// Room for a trace's header, or for a few segments.
    const LEAST: ByteSize = ByteSize::kb(64);

    text.parse::<ByteSize>().ok().filter(|&size| size >= LEAST).map(|size| size.as_u64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_limits_have_units_and_a_floor() {
        let sizes = ["64K", "65536", "2 MiB", "1G", "1.5 GiB", "100kb"].map(parse_size_limit);
        assert_eq!(sizes, [64_000, 65_536, 2 << 20, 1_000_000_000, 3 << 29, 100_000].map(Some));
        assert_eq!(["", "63999", "-1", "G", "lots"].map(parse_size_limit), [None; 5]);
    }

    #[test]
    fn rounding_carries_into_the_next_prefix() {
        let counts = [999, 1000, 9_996, 99_960, 999_499, 999_500, u64::MAX].map(count);
        assert_eq!(counts, ["999", "1.00k", "10.0k", "100k", "999k", "1.00M", "18.4E"]);
        let times = [0, 41_000, 999_600, 1_200_000_000, 1_200_000_000_000].map(time);
        assert_eq!(times, ["0ns", "41.0µs", "1.00ms", "1.20s", "20.0min"]);
        assert_eq!([512, 1010, 39_845_888].map(bytes), ["512B", "0.99KiB", "38.0MiB"]);
    }

    #[test]
    fn a_little_never_reads_as_nothing() {
        assert_eq!([0.0, 0.001, 0.5].map(percent), ["0%", "<1%", "50%"]);
        assert_eq!([0.0, 0.01, 0.4, 12.2].map(rate), ["0", "<0.1", "0.4", "12"]);
    }

    #[test]
    fn foreign_text_cannot_steer_a_terminal() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }
}
