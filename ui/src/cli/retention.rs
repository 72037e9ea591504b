//! How much history the daemon keeps.

use std::time::Duration;

use clap::Args;
use sparktop_model::units::{SIZE_LIMITS, parse_size_limit};
use sparktop_tools::daemon::store::Limits;

#[derive(Args, Clone, Debug)]
pub struct Retention {
    /// Keep history for so long
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = age)]
    #[arg(allow_hyphen_values = true)]
    max_age: Duration,

    /// Keep at most so much history, deleting the oldest first
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = size)]
    #[arg(allow_hyphen_values = true)]
    max_size: u64,
}

impl Retention {
    pub fn limits(&self) -> Limits {
        Limits { max_age: self.max_age, max_bytes: self.max_size }
    }
}

/// A bare number is refused: to take days for seconds would delete the history.
fn age(text: &str) -> Result<Duration, String> {
    let age = humantime::parse_duration(text).ok().filter(|age| age.as_secs() >= 1);
    age.ok_or_else(|| "a time of at least 1s with its unit, such as 90m, 12h or 30d".to_owned())
}

fn size(text: &str) -> Result<u64, String> {
    parse_size_limit(text).ok_or_else(|| SIZE_LIMITS.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_take_units_and_refuse_what_would_keep_nothing() {
        assert_eq!(["36h", "2 weeks"].map(|it| age(it).unwrap().as_secs()), [129_600, 1_209_600]);
        let sizes = ["500M", "1.5 GiB", "100kb", "65536"].map(|it| size(it).unwrap());
        assert_eq!(sizes, [500_000_000, 3 << 29, 100_000, 65_536]);
        for text in ["", "0", "7", "-1", "lots"] {
            assert!(age(text).is_err() && size(text).is_err(), "{text}");
        }
    }
}
