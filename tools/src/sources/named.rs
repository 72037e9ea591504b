//! Finding a process by its name.

/// The other processes whose name, or that of whose program, is this. They have not ended.
pub fn processes_named(name: &str) -> Vec<u32> {
    let proc = sparktop_inspect::proc::ProcFs::default();
    let is_named = |&pid: &u32| {
        let process = proc.process(pid);
        let Some(stat) = process.stat().ok().filter(|it| !it.has_ended()) else { return false };
        // The kernel cuts a long name short.
        let is_whole = || {
            process.command_line().is_ok_and(|it| {
                it.iter().take(2).any(|it| std::path::Path::new(it).ends_with(name))
            })
        };
        *stat.name == *name
            || (stat.name.len() == 15 && name.starts_with(&*stat.name) && is_whole())
    };
    proc.pids()
        .unwrap_or_default()
        .into_iter()
        .filter(|&pid| pid != std::process::id())
        .filter(is_named)
        .collect()
}
