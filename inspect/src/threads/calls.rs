//! What a blocked thread waits for, by its system call. The numbers are those of x86-64.

use std::os::unix::fs::FileTypeExt;

use sparktop_model::stack::Primitive::{self, *};

use crate::proc::{Blocked, ProcDir};

pub(super) const FUTEX: u64 = 202;
/// It stands for a wait with a timeout that a signal has interrupted, and has that wait's arguments.
pub(super) const RESTART: u64 = 219;

/// `None` is for a call that waits on whatever its first argument is a descriptor of.
const CALLS: [(u64, &str, Option<Primitive>); 45] = [
    (0, "read", None),
    (1, "write", None),
    (7, "poll", Some(Poll)),
    (16, "ioctl", None),
    (17, "pread64", None),
    (18, "pwrite64", None),
    (19, "readv", None),
    (20, "writev", None),
    (23, "select", Some(Poll)),
    (26, "msync", Some(Disk)),
    (34, "pause", Some(Signal)),
    (35, "nanosleep", Some(Sleep)),
    (40, "sendfile", None),
    (42, "connect", Some(Socket)),
    (43, "accept", Some(Accept)),
    (44, "sendto", Some(Socket)),
    (45, "recvfrom", Some(Socket)),
    (46, "sendmsg", Some(Socket)),
    (47, "recvmsg", Some(Socket)),
    (56, "clone", Some(Child)),
    (58, "vfork", Some(Child)),
    (61, "wait4", Some(Child)),
    (65, "semop", Some(Semaphore)),
    (72, "fcntl", Some(Disk)),
    (73, "flock", Some(Disk)),
    (74, "fsync", Some(Disk)),
    (75, "fdatasync", Some(Disk)),
    (128, "rt_sigtimedwait", Some(Signal)),
    (130, "rt_sigsuspend", Some(Signal)),
    (FUTEX, "futex", Some(Unknown)),
    (208, "io_getevents", Some(Poll)),
    (RESTART, "restart_syscall", Some(Sleep)),
    (220, "semtimedop", Some(Semaphore)),
    (230, "clock_nanosleep", Some(Sleep)),
    (232, "epoll_wait", Some(Poll)),
    (247, "waitid", Some(Child)),
    (257, "openat", Some(Disk)),
    (270, "pselect6", Some(Poll)),
    (271, "ppoll", Some(Poll)),
    (281, "epoll_pwait", Some(Poll)),
    (288, "accept4", Some(Accept)),
    (299, "recvmmsg", Some(Socket)),
    (426, "io_uring_enter", Some(Poll)),
    (435, "clone3", Some(Child)),
    (441, "epoll_pwait2", Some(Poll)),
];

pub(super) fn name_and_kind(
    blocked: &Blocked,
    process: &ProcDir,
) -> Option<(&'static str, Primitive)> {
    let &(_, name, kind) = CALLS.iter().find(|it| Some(it.0) == blocked.call)?;
    let [first, second, ..] = blocked.arguments;
    Some(match kind {
        // With no descriptors these only sleep.
        Some(Poll)
            if (name.contains("select") && first == 0)
                || (name.ends_with("poll") && second == 0) =>
        {
            (name, Sleep)
        }
        Some(kind) => (name, kind),
        None => (name, of_descriptor(process, first)),
    })
}

fn of_descriptor(process: &ProcDir, descriptor: u64) -> Primitive {
    let path = process.path(&format!("fd/{}", descriptor as u32));
    // Asking a file about itself would wait for the same disk.
    match std::fs::read_link(&path).map(|it| it.to_string_lossy().into_owned()) {
        Ok(target) if target.starts_with("socket:") => Socket,
        Ok(target) if target.contains("timerfd") => Sleep,
        Ok(target) if !target.starts_with('/') => Pipe,
        Ok(target)
            if target.starts_with("/dev/")
                || target.starts_with("/tmp/")
                || target.starts_with("/run/") =>
        {
            if path
                .metadata()
                .is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_char_device())
            {
                Pipe
            } else {
                Disk
            }
        }
        Ok(_) => Disk,
        Err(_) => Unknown,
    }
}
