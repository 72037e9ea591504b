//! The C library calls for which no safe crate has what we need.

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
