//! The C library calls and CPU hints for which no safe crate has what we need.

#![allow(unsafe_code)]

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
