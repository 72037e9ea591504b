//! The processes that a program which we started has started in turn.

use rustix::process::{self, getpgid};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Our living descendants in one process group, which are those that Ctrl-C would reach. A daemon
/// that has left the group is not among them.
pub fn job_members(group: process::Pid) -> Vec<process::Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, nothing);
    let mut others = Vec::from_iter(system.processes().values());
    let (mut parents, mut members) = (vec![Pid::from_u32(std::process::id())], Vec::new());
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |it| it.parent() == Some(parent)) {
            parents.push(child.pid());
            let pid = process::Pid::from_raw(child.pid().as_u32() as i32);
            if child.status() != ProcessStatus::Zombie && getpgid(pid) == Ok(group) {
                members.extend(pid);
            }
        }
    }
    members
}
