//! The C library calls and CPU hints for which no safe crate has what we need.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{io, ptr};

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Who handles a signal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposition {
    Default,
    /// The handler of [`forward_signal`].
    Ours,
    /// The program handles or ignores it.
    Other,
}

pub(crate) fn disposition(signal: c_int) -> Disposition {
    let mut current = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes `current`, which has the right type. All
    // zeros is a valid value for whatever it leaves alone.
    let (status, current) = unsafe {
        (libc::sigaction(signal, ptr::null(), current.as_mut_ptr()), current.assume_init())
    };
    match current.sa_sigaction {
        libc::SIG_DFL if status == 0 => Disposition::Default,
        handler if handler == HANDLER as usize => Disposition::Ours,
        _ => Disposition::Other,
    }
}

/// The pid and the descriptor that the handler serves. A forked child inherits both.
static FORWARDED_TO: [AtomicI32; 2] = [const { AtomicI32::new(-1) }; 2];
/// A function can have several addresses, but this has one value.
static HANDLER: extern "C" fn(c_int) = write_a_byte;

extern "C" fn write_a_byte(_: c_int) {
    let errno = Errno::last_raw();
    // SAFETY: both calls are async-signal-safe, and the buffer has that one byte.
    unsafe {
        if FORWARDED_TO[0].load(Acquire) == libc::getpid() {
            libc::write(FORWARDED_TO[1].load(Acquire), [0_u8].as_ptr().cast(), 1);
        }
    }
    Errno::set_raw(errno);
}

/// Has each `signal` write a byte to `stream`, which must not block. With signal-hook's shared
/// handler we could not tell whether the program has since asked for the same signal.
pub(crate) fn forward_signal(signal: Signal, stream: &'static UnixStream) -> io::Result<()> {
    FORWARDED_TO[1].store(stream.as_raw_fd(), Release);
    FORWARDED_TO[0].store(std::process::id() as i32, Release);
    let action = SigAction::new(SigHandler::Handler(HANDLER), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler is async-signal-safe, and the one before it is not used.
    unsafe { sigaction(signal, &action) }?;
    Ok(())
}

/// Has `hook` called in the child of each fork. It fails only if memory has run out.
pub(crate) fn call_in_forked_child(hook: extern "C" fn()) {
    // SAFETY: `hook` is a safe function, and as `extern "C"` it cannot unwind into the C library.
    unsafe { libc::pthread_atfork(None, None, Some(hook)) };
}

/// Has `hook` called when the process exits normally. It fails only if memory has run out.
pub(crate) fn call_at_exit(hook: extern "C" fn()) {
    // SAFETY: `hook` is a safe function, and as `extern "C"` it cannot unwind into the C library.
    unsafe { libc::atexit(hook) };
}

/// An address in the block that glibc keeps for a thread of ours, beside its thread-locals. 0 is the
/// calling thread.
#[cfg(feature = "tokio")]
pub(crate) fn robust_list_head(tid: u32) -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        let (mut head, mut length) = (0_usize, 0_usize);
        // SAFETY: the kernel writes one word through each pointer, and keeps neither.
        let status = unsafe {
            libc::syscall(libc::SYS_get_robust_list, tid as c_int, &raw mut head, &raw mut length)
        };
        (status == 0 && head != 0).then_some(head)
    }
    #[cfg(not(target_os = "linux"))]
    tid.checked_sub(tid).and(None)
}

/// The addresses of all thread-locals of the calling thread that were linked with the one at `address`.
#[cfg(all(feature = "tokio", target_os = "linux"))]
pub(crate) fn thread_locals_around(address: usize) -> Option<std::ops::Range<usize>> {
    type Blocks = Vec<std::ops::Range<usize>>;

    unsafe extern "C" fn note(
        object: *mut libc::dl_phdr_info,
        size: usize,
        blocks: *mut libc::c_void,
    ) -> c_int {
        if size >= size_of::<libc::dl_phdr_info>() {
            // SAFETY: the C library lends us a whole description, with so many headers, and gives
            // back the pointer that it got below.
            let (object, headers, blocks) = unsafe {
                let headers =
                    std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
                (&*object, headers, &mut *blocks.cast::<Blocks>())
            };
            let (start, tls) =
                (object.dlpi_tls_data.addr(), headers.iter().find(|it| it.p_type == libc::PT_TLS));
            blocks.extend(tls.map(|tls| start..start + tls.p_memsz as usize));
        }
        0
    }

    let mut blocks = Blocks::new();
    // SAFETY: `note` keeps to the callback's contract, and `blocks` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut blocks).cast()) };
    blocks.into_iter().find(|block| block.contains(&address))
}

#[cfg(all(feature = "tokio", not(target_os = "linux")))]
pub(crate) fn thread_locals_around(_: usize) -> Option<std::ops::Range<usize>> {
    None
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
