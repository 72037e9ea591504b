//! The C library calls and CPU hints for which no safe crate has what we need.

#![allow(unsafe_code)]

#[cfg(feature = "tools")]
pub(crate) mod processes;

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

/// Whether nobody handles or ignores `signal`.
pub(crate) fn has_default_disposition(signal: c_int) -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes `current`, which has the right type. All
    // zeros is a valid value for whatever it leaves alone.
    unsafe {
        libc::sigaction(signal, ptr::null(), current.as_mut_ptr()) == 0
            && current.assume_init().sa_sigaction == libc::SIG_DFL
    }
}

/// Has `hook` called when the process exits normally. It fails only if memory has run out.
pub(crate) fn call_at_exit(hook: extern "C" fn()) {
    // SAFETY: `hook` is a safe function, and as `extern "C"` it cannot unwind into the C library.
    unsafe { libc::atexit(hook) };
}

/// The CPU's cycle counter, or 0 where we know of none. Unless it is `in_order`, it may be read before
/// the instructions above it have finished.
#[inline(always)]
pub(crate) fn cycles(in_order: bool) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: neither accesses memory, and every x86-64 CPU has both.
    unsafe {
        if in_order {
            std::arch::x86_64::_mm_lfence();
        }
        std::arch::x86_64::_rdtsc()
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = in_order;
        0
    }
}

/// Makes a broken pipe an error for the calling thread, whatever the program does with SIGPIPE.
pub(crate) fn block_sigpipe() {
    let mut signals = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: the first call initialises the set, and only this thread's mask changes.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
    }
}

/// Asks the CPU to start loading the cache line at `address`.
#[inline]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The process at the other end of a Unix socket.
#[cfg(target_os = "linux")]
pub(crate) struct Peer {
    pub(crate) uid: u32,
    /// `None` if it is outside our pid namespace.
    #[cfg_attr(not(feature = "tools"), allow(dead_code, reason = "only viewers need it"))]
    pub(crate) pid: Option<u32>,
}

/// rustix has this call, but its pid cannot be the 0 that a peer outside a container has.
#[cfg(target_os = "linux")]
pub(crate) fn peer(socket: &impl std::os::fd::AsRawFd) -> std::io::Result<Peer> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
    // SAFETY: the kernel writes at most `size` bytes to `peer`, and any bytes are valid there.
    match unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, name, (&raw mut peer).cast(), &mut size)
    } {
        0 => Ok(Peer { uid: peer.uid, pid: u32::try_from(peer.pid).ok().filter(|&pid| pid > 0) }),
        _ => Err(std::io::Error::last_os_error()),
    }
}
