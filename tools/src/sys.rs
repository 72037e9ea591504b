//! The calls for starting and awaiting children that no safe crate has.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Starts the program without a controlling terminal, so that it cannot read keys from `/dev/tty`.
/// It stays in our process group, and so stops and goes on with us.
pub fn deny_terminal(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: between `fork` and `exec` this makes only system calls, on a descriptor of its own.
    unsafe {
        command.pre_exec(|| {
            let terminal = libc::open(c"/dev/tty".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
            if terminal >= 0 {
                libc::ioctl(terminal, libc::TIOCNOTTY as _);
            }
            Ok(())
        });
    }
}

/// Waits until any child has ended, and tells which without reaping it. rustix leaves the pid out.
pub fn next_to_end() -> Option<rustix::process::Pid> {
    loop {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the call only writes `info`, for which all zeros is valid, and on success it has
        // filled in the pid.
        unsafe {
            if libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), libc::WEXITED | libc::WNOWAIT) == 0 {
                let info = info.assume_init();
                if ![libc::CLD_TRAPPED, libc::CLD_STOPPED].contains(&info.si_code) {
                    return rustix::process::Pid::from_raw(info.si_pid());
                }
                // A thread that `--allow-pause` has stopped is told of too, until it is let go.
                std::thread::sleep(std::time::Duration::from_millis(1));
                continue;
            }
        }
        if std::io::Error::last_os_error().kind() != std::io::ErrorKind::Interrupted {
            return None;
        }
    }
}

/// The voluntary and forced switches of a child and of those that it waited for. It is not reaped.
pub(crate) fn switches_of_ended_child(pid: u32) -> Option<[u64; 2]> {
    #[cfg(target_os = "linux")]
    {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        let options = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;
        // SAFETY: the kernel only writes the two, for which all zeros is valid too. The C library's
        // `waitid` lacks the last argument.
        unsafe {
            let (info_at, usage_at) = (info.as_mut_ptr(), usage.as_mut_ptr());
            let failed =
                libc::syscall(libc::SYS_waitid, libc::P_PID, pid, info_at, options, usage_at);
            let (has_ended, usage) = (info.assume_init().si_pid() != 0, usage.assume_init());
            (failed == 0 && has_ended).then_some([usage.ru_nvcsw as u64, usage.ru_nivcsw as u64])
        }
    }
    #[cfg(not(target_os = "linux"))]
    None.filter(|_| pid > 0)
}
