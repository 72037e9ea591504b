//! A whole process's CPU time and memory, which the tools add to the frames of a live program.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::stats::frame::Process;

/// Reads one process, and never lists the others or its threads.
#[derive(Debug)]
pub struct ProcessProbe {
    pid: Pid,
    /// `None` on a system that sysinfo cannot read.
    system: Option<System>,
}

impl ProcessProbe {
    /// A probe for the process with this id.
    pub fn new(pid: u32) -> Self {
        Self { pid: Pid::from_u32(pid), system: System::new().ok() }
    }

    /// Whether a signal or a debugger has stopped it.
    pub fn is_stopped(&mut self) -> bool {
        let status = self.refresh().map(sysinfo::Process::status);
        matches!(status, Some(ProcessStatus::Stop | ProcessStatus::Tracing))
    }

    /// What it uses now, or `None` if it is gone or hidden. Until its parent has waited for it, one
    /// that has ended still tells its CPU time.
    pub fn read(&mut self) -> Option<Process> {
        let process = self.refresh()?;
        Some(Process {
            cpu_ns: process.accumulated_cpu_time().checked_mul(1_000_000),
            rss_bytes: Some(process.memory()).filter(|&bytes| bytes > 0),
            ..Process::default()
        })
    }

    fn refresh(&mut self) -> Option<&sysinfo::Process> {
        let system = self.system.as_mut()?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[self.pid]), true, wanted);
        system.process(self.pid)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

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
