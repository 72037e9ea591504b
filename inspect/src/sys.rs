//! The two calls that no safe crate has.

#![allow(unsafe_code)]

/// An address in the block that the C library keeps for a thread, beside its thread-locals.
pub(crate) fn robust_list_head(tid: u32) -> Option<u64> {
    #[cfg(target_os = "linux")]
    {
        let (mut head, mut length) = (0_usize, 0_usize);
        // SAFETY: the kernel writes one word through each pointer, and keeps neither.
        let status = unsafe {
            libc::syscall(
                libc::SYS_get_robust_list,
                tid as libc::c_int,
                &raw mut head,
                &raw mut length,
            )
        };
        (status == 0 && head != 0).then_some(head as u64)
    }
    #[cfg(not(target_os = "linux"))]
    None.filter(|_| tid > 0)
}

/// Enables a perf event until it has fired once.
#[cfg(target_os = "linux")]
pub(crate) fn enable_once(event: &perf_event::Counter) -> bool {
    use std::os::fd::AsRawFd;

    const PERF_EVENT_IOC_REFRESH: u32 = 0x2402;
    // SAFETY: the descriptor is a perf event's, for which this request takes a number and no pointer.
    unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_REFRESH as _, 1) == 0 }
}
