//! What a whole process uses and may use, which the tools add to the frames of a live program.

use std::time::{Duration, Instant};

use sparktop_model::frame::Process;
use sparktop_model::units::nanoseconds;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::cgroup::Quotas;
use super::descendants::Descendants;

/// Quotas seldom change, and finding them takes several files.
const QUOTAS_LAST: Duration = Duration::from_secs(2);

/// Reads one process and its descendants, and never lists the others.
#[derive(Debug)]
pub struct ProcessProbe {
    pid: Pid,
    /// `None` on a system that sysinfo cannot read.
    system: Option<System>,
    /// Tells the process from a later one of its pid.
    start_time: Option<u64>,
    quotas: Option<(Instant, Quotas)>,
    /// As of the latest reading. `None` if they are left out.
    pub(super) descendants: Option<Descendants>,
}

impl ProcessProbe {
    /// A probe for the process with this id.
    pub fn new(pid: u32) -> Self {
        Self {
            pid: Pid::from_u32(pid),
            system: System::new().ok(),
            start_time: None,
            quotas: None,
            descendants: Some(Descendants::of(pid)),
        }
    }

    /// The process.
    pub fn pid(&self) -> u32 {
        self.pid.as_u32()
    }

    /// Whether a signal or a debugger has stopped it.
    pub fn is_stopped(&mut self) -> bool {
        let status = self.refresh().map(sysinfo::Process::status);
        matches!(status, Some(ProcessStatus::Stop | ProcessStatus::Tracing))
    }

    /// What it uses now, or `None` if it is gone or hidden. Until its parent has waited for it, one
    /// that has ended still tells its CPU time.
    pub fn read(&mut self) -> Option<Process> {
        let pid = self.pid.as_u32();
        let exact_cpu_ns = super::cpu_time::of_process(pid).map(nanoseconds);
        let process = self.refresh()?;
        let cpu_ns = exact_cpu_ns.or(process.accumulated_cpu_time().checked_mul(1_000_000));
        let rss_bytes = Some(process.memory()).filter(|&bytes| bytes > 0);
        // One that has ended has left its group.
        self.quotas.take_if(|(found, _)| found.elapsed() > QUOTAS_LAST && rss_bytes.is_some());
        let (_, quotas) = self.quotas.get_or_insert_with(|| (Instant::now(), Quotas::of(pid)));
        self.descendants.iter_mut().for_each(Descendants::refresh);
        Some(Process {
            local_pid: Some(pid),
            children_cpu_ns: self
                .descendants
                .as_ref()
                .map(Descendants::cpu_ns)
                .filter(|&it| it > 0),
            cpu_ns,
            rss_bytes,
            cpu_quota: quotas.cores,
            throttled_ns: quotas.throttled_ns(),
            allowed_cpus: allowed_cpus(pid).map(|cpus| as_ranges(&cpus)),
        })
    }

    fn refresh(&mut self) -> Option<&sysinfo::Process> {
        let system = self.system.as_mut()?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[self.pid]), true, wanted);
        let process = system.process(self.pid)?;
        (*self.start_time.get_or_insert(process.start_time()) == process.start_time())
            .then_some(process)
    }
}

#[cfg(target_os = "linux")]
fn allowed_cpus(pid: u32) -> Option<Vec<usize>> {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity};

    let allowed = sched_getaffinity(Some(Pid::from_raw(pid.try_into().ok()?)?)).ok()?;
    Some((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect())
}

#[cfg(not(target_os = "linux"))]
fn allowed_cpus(_: u32) -> Option<Vec<usize>> {
    None
}

fn as_ranges(cpus: &[usize]) -> String {
    let ranges = cpus.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_are_written_as_the_kernel_does() {
        assert_eq!(as_ranges(&[0, 1, 2, 3, 8, 10, 11]), "0-3,8,10-11");
    }

    #[test]
    fn cpu_time_rises_while_this_process_computes() {
        let mut probe = ProcessProbe::new(std::process::id());
        let first = probe.read().unwrap();
        assert!(first.rss_bytes > Some(100_000));
        let deadline = Instant::now() + Duration::from_secs(60);
        while probe.read().unwrap().cpu_ns <= first.cpu_ns {
            assert!(Instant::now() < deadline, "the CPU time stays at {first:?}");
        }
    }

    #[test]
    fn a_process_that_does_not_exist_has_no_reading() {
        assert_eq!(ProcessProbe::new(i32::MAX as u32).read(), None);
    }
}
