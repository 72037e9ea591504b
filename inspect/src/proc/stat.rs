//! The `stat` file of a process or a thread.

use std::sync::Arc;
use std::time::Duration;

use procfs_core::process::StatFlags;
use sparktop_model::frame::OsState;

/// What we use of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stat {
    /// Cut to 15 bytes.
    pub name: Arc<str>,
    /// `None` for a letter that we do not know.
    pub state: Option<OsState>,
    /// 0 if that is outside the pid namespace.
    pub parent: u32,
    /// Since the machine's start. It tells a process from a later one of its pid.
    pub started_ticks: u64,
    /// The CPU time of the children that it has waited for, to a tick.
    pub reaped_cpu_ns: u64,
    /// Of the whole process.
    pub threads: u64,
    /// The same.
    pub rss_bytes: u64,
    /// Whether it is one of the kernel's own threads.
    pub is_of_kernel: bool,
}

impl Stat {
    pub(super) fn of(stat: procfs_core::process::Stat) -> Self {
        Self {
            name: stat.comm.into(),
            state: OsState::of_letter(stat.state),
            parent: stat.ppid.unsigned_abs(),
            started_ticks: stat.starttime,
            reaped_cpu_ns: (stat.cutime + stat.cstime).unsigned_abs()
                * (1_000_000_000 / rustix::param::clock_ticks_per_second()),
            threads: stat.num_threads.unsigned_abs(),
            rss_bytes: stat.rss * rustix::param::page_size() as u64,
            is_of_kernel: stat.flags & StatFlags::PF_KTHREAD.bits() != 0,
        }
    }

    /// Of a process this speaks for its first thread alone, which may end before the others.
    pub fn has_ended(&self) -> bool {
        self.state == Some(OsState::Ended)
    }

    /// The time since it started, to a tick.
    pub fn age(&self) -> Duration {
        #[cfg(target_os = "linux")]
        let clock = rustix::time::ClockId::Boottime;
        #[cfg(not(target_os = "linux"))]
        let clock = rustix::time::ClockId::Monotonic;
        let now = Duration::try_from(rustix::time::clock_gettime(clock)).unwrap_or_default();
        let ticks = rustix::param::clock_ticks_per_second() as f64;
        now.saturating_sub(Duration::from_secs_f64(self.started_ticks as f64 / ticks))
    }
}
