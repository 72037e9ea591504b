//! One sentence for each thing that cannot be seen, with its remedy.

use std::io;

use crate::access::Denial;
use crate::proc::ProcFs;
use crate::tasks::Unlisted;

pub(crate) const OTHER_MACHINE: &str = "Stacks are read only on x86-64 Linux.";

pub(crate) fn memory(denial: Denial) -> String {
    format!("Stacks cannot be read: {denial}.")
}

pub(crate) fn running_threads(proc: &ProcFs, refusal: &io::Error, may_pause: bool) -> String {
    const SECCOMP_FILTER: u32 = 2;
    let status = proc.own().status().ok();
    let paranoia = proc
        .setting("kernel/perf_event_paranoid")
        .filter(|&it| it > 2 && status.as_ref().is_none_or(|it| it.euid != 0));
    let (cause, remedy) = match (paranoia, refusal.kind()) {
        (_, io::ErrorKind::OutOfMemory) => {
            ("too little memory may be locked".to_owned(), "raise `ulimit -l`")
        }
        (_, _)
            if refusal.raw_os_error() != Some(libc::EACCES)
                && status.and_then(|it| it.seccomp) == Some(SECCOMP_FILTER) =>
        {
            (
                "a seccomp filter forbids perf_event_open".to_owned(),
                "allow that call, in Docker with --cap-add PERFMON",
            )
        }
        (Some(level), _) => (
            format!("kernel.perf_event_paranoid is {level}"),
            "run `sudo sysctl kernel.perf_event_paranoid=2`",
        ),
        (None, _) => (format!("perf events cannot be had ({refusal})"), "use sudo"),
    };
    let or = if may_pause { "" } else { ", or pass --allow-pause" };
    format!("Running threads have no stacks, because {cause}; {remedy}{or}.")
}

pub(crate) fn symbols(program: &str) -> String {
    format!(
        "{program} has no symbols, so its functions have no names; install its debug symbols, or do not strip it."
    )
}

pub(crate) fn lines(program: &str, is_rust: bool) -> String {
    let remedy = if is_rust {
        "set `debug = true` under [profile.release] in Cargo.toml"
    } else {
        "build it with -g"
    };
    format!("{program} has no debug info, so there are no lines; {remedy}, which costs no speed.")
}

pub(crate) fn tasks(why: Unlisted) -> String {
    match why {
        Unlisted::NoDebugInfo => {
            "Tasks cannot be listed without full debug info; set `debug = true` under [profile.release] in Cargo.toml, which costs no speed.".to_owned()
        }
        Unlisted::InLibrary => "Tokio's tasks cannot be listed, because it is in a shared library.".to_owned(),
        Unlisted::UnknownLayout(part) => format!("Tasks cannot be listed: the runtime's {part} is not as in any release that this sparktop knows."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paranoia_of_debian_and_ubuntu_is_named_with_its_remedy() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("sys/kernel")).unwrap();
        std::fs::write(root.path().join("sys/kernel/perf_event_paranoid"), "4\n").unwrap();
        let line = running_threads(
            &ProcFs::at(root.path()),
            &io::Error::from_raw_os_error(libc::EACCES),
            false,
        );
        assert!(
            line.ends_with(
                "is 4; run `sudo sysctl kernel.perf_event_paranoid=2`, or pass --allow-pause."
            ),
            "{line}"
        );
    }
}
