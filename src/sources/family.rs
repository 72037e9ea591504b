//! The processes that descend from one, for reaching a program behind a wrapper.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// A process's descendants at one moment. They stay known after their ancestor has ended.
#[derive(Debug, Default)]
pub struct Descendants {
    /// With their start times, which tell a reused pid.
    members: Vec<(Pid, u64)>,
}

fn processes(which: ProcessesToUpdate<'_>) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    Some(system)
}

impl Descendants {
    /// Those of the process with this id, parents before their children.
    pub fn of(pid: u32) -> Self {
        let Some(system) = processes(ProcessesToUpdate::All) else { return Self::default() };
        let mut others = Vec::from_iter(system.processes().values());
        let mut members = vec![(Pid::from_u32(pid), 0)];
        let mut visited = 0;
        while let Some(&(parent, _)) = members.get(visited) {
            let children = others.extract_if(.., |it| it.parent() == Some(parent));
            members.extend(children.map(|child| (child.pid(), child.start_time())));
            visited += 1;
        }
        Self { members: members.split_off(1) }
    }

    /// The ids of those that still run.
    pub fn alive(&self) -> Vec<u32> {
        let pids = Vec::from_iter(self.members.iter().map(|&(pid, _)| pid));
        let Some(system) = processes(ProcessesToUpdate::Some(&pids)) else { return Vec::new() };
        let runs = |&&(pid, started): &&(Pid, u64)| {
            let process = system.process(pid);
            process.is_some_and(|it| {
                it.start_time() == started && it.status() != ProcessStatus::Zombie
            })
        };
        self.members.iter().filter(runs).map(|(pid, _)| pid.as_u32()).collect()
    }

    /// Adds those of `other` that are not known yet.
    pub fn extend(&mut self, mut other: Self) {
        other.members.retain(|member| !self.members.contains(member));
        self.members.append(&mut other.members);
    }
}
