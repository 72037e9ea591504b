//! The `stat` file of a process or a thread.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use crate::stats::frame::OsState;
use crate::stats::kernel::parse_state;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stat {
    pub(super) name: Arc<str>,
    pub(super) state: Option<OsState>,
    /// Since the machine's start.
    pub(super) started_ticks: u64,
    pub(super) has_waited_for_children: bool,
}

impl Stat {
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let mut buffer = [0; 2048];
        let length = File::open(folder.join("stat"))?.read(&mut buffer)?;
        let stat = Self::parse(&String::from_utf8_lossy(&buffer[..length]));
        stat.ok_or_else(|| io::Error::other("its stat file has an unknown form"))
    }

    /// The name may hold anything, but nothing after it holds a `)`. proc_pid_stat(5) numbers the rest.
    fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let field = |number: usize| rest.split_ascii_whitespace().nth(number - 3)?.parse().ok();
        Some(Self {
            name: name.into(),
            state: parse_state(text),
            started_ticks: field(22)?,
            has_waited_for_children: field(11)? > 0,
        })
    }

    /// Of a process this speaks for its first thread alone, which may end before the others.
    pub(super) fn has_ended(&self) -> bool {
        self.state == Some(OsState::Ended)
    }

    pub(super) fn age(&self) -> Duration {
        #[cfg(target_os = "linux")]
        let clock = rustix::time::ClockId::Boottime;
        #[cfg(not(target_os = "linux"))]
        let clock = rustix::time::ClockId::Monotonic;
        let now = Duration::try_from(rustix::time::clock_gettime(clock)).unwrap_or_default();
        let ticks = rustix::param::clock_ticks_per_second() as f64;
        now.saturating_sub(Duration::from_secs_f64(self.started_ticks as f64 / ticks))
    }
}

/// A file that was opened before the end gives another error than one that is opened after it.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::SRCH))
}

pub(super) fn process_of(thread: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_pass_for_other_fields() {
        for name in ["plain", "", "a) Z 1 (b", "line\nbreak", "\x1b[2J"] {
            let text =
                format!("7 ({name}) S 1 7 7 0 -1 4194304 90 3 0 0 5 6 0 0 20 0 2 0 4242 9\n");
            let expected = Stat {
                name: name.into(),
                state: Some(OsState::Sleeping),
                started_ticks: 4242,
                has_waited_for_children: true,
            };
            assert_eq!(Stat::parse(&text), Some(expected));
        }
        assert_eq!(Stat::parse("7 (cut) S 1"), None);
    }
}
