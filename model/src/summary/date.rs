//! Dates in UTC. Time zones would add a large crate to every program that links the library.

/// Such as `2026-03-01 02:00:00`, or `None` after the year 9999.
pub(super) fn utc(unix_ms: u64) -> Option<String> {
    let seconds = unix_ms / 1000;
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let mut days = seconds / 86_400;
    for year in 1970..=9999 {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let months = [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        for (month, length) in (1..).zip(months) {
            if days < length {
                let day = days + 1;
                return Some(format!(
                    "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"
                ));
            }
            days -= length;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_agree_with_jiff_past_2100() {
        for ms in (0..4_200_000_000_000).step_by(999_999_937) {
            let expected = jiff::Timestamp::from_millisecond(ms).unwrap().strftime("%F %T");
            assert_eq!(utc(ms as u64), Some(expected.to_string()));
        }
        assert_eq!(utc(951_868_799_999).unwrap(), "2000-02-29 23:59:59");
        assert_eq!(utc(u64::MAX), None);
    }
}
