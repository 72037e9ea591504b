//! The user's own processes, for choosing one to watch.

use std::cmp::Reverse;

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// A process of the same user.
#[derive(Debug)]
pub struct Neighbour {
    /// Its id.
    pub pid: u32,
    /// Its name, as the kernel has it.
    pub name: String,
    /// Its command line.
    pub command: String,
}

/// All but this one, with those that have used the most CPU first.
pub fn neighbours() -> Vec<Neighbour> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    let wanted = wanted.with_user(UpdateKind::Always).with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let user = rustix::process::geteuid().as_raw();
    // The kernel's own threads have no command line.
    let mut own = Vec::from_iter(system.processes().values().filter(|it| {
        it.effective_user_id().is_some_and(|id| **id == user)
            && it.pid().as_u32() != std::process::id()
            && it.status() != ProcessStatus::Zombie
            && !it.cmd().is_empty()
    }));
    own.sort_by_key(|it| Reverse((it.accumulated_cpu_time(), it.pid())));
    let describe = |process: &sysinfo::Process| Neighbour {
        pid: process.pid().as_u32(),
        name: process.name().to_string_lossy().into_owned(),
        command: process.cmd().join(" ".as_ref()).to_string_lossy().into_owned(),
    };
    own.into_iter().map(describe).collect()
}
