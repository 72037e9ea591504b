//! Stopping a running thread for a moment, to copy its registers and stack. Only `--allow-pause` leads here.

use std::time::{Duration, Instant};

use gimli::X86_64 as X;
use nix::sys::ptrace;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::{Snapshot, copy_stack};
use crate::memory::ProcessMemory;
use crate::registers::{PC, Registers, SP};

/// `is_our_child` is for a process whose exit status somebody here waits for.
pub(super) fn snapshot(
    memory: ProcessMemory,
    tid: u32,
    is_our_child: bool,
    stack_bytes: usize,
) -> Option<Snapshot> {
    let thread = Pid::from_raw(tid as i32);
    ptrace::seize(thread, ptrace::Options::empty()).ok()?;
    let _ = ptrace::interrupt(thread);
    let ended = WaitPidFlag::WEXITED | WaitPidFlag::__WALL;
    let began = Instant::now();
    let signal = loop {
        match waitid(
            Id::Pid(thread),
            ended | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT | WaitPidFlag::WNOHANG,
        ) {
            // A signal that was on its way to the thread must still arrive.
            Ok(WaitStatus::PtraceEvent(_, signal, 0) | WaitStatus::Stopped(_, signal)) => {
                break Some(signal);
            }
            Ok(WaitStatus::PtraceEvent(..)) => break None,
            // A thread can be let go only once it has stopped.
            Ok(WaitStatus::StillAlive) => std::thread::sleep(
                began.elapsed().clamp(Duration::from_micros(20), Duration::from_millis(5)),
            ),
            Err(nix::Error::EINTR) => {}
            Ok(_) if !(is_our_child && tid == memory.pid) => {
                return waitid(Id::Pid(thread), ended).ok().and(None);
            }
            Ok(_) | Err(_) => return None,
        }
    };
    let snapshot = ptrace::getregs(thread).ok().map(|it| {
        let general = [
            (X::RAX, it.rax),
            (X::RBX, it.rbx),
            (X::RCX, it.rcx),
            (X::RDX, it.rdx),
            (X::RSI, it.rsi),
            (X::RDI, it.rdi),
            (X::RBP, it.rbp),
        ];
        let numbered = (8..)
            .map(gimli::Register)
            .zip([it.r8, it.r9, it.r10, it.r11, it.r12, it.r13, it.r14, it.r15]);
        let registers = Registers::from_iter(
            general.into_iter().chain(numbered).chain([(SP, it.rsp), (PC, it.rip)]),
        );
        Snapshot { registers, stack: copy_stack(memory, it.rsp, stack_bytes), callers: Vec::new() }
    });
    let _ = ptrace::detach(thread, signal);
    snapshot
}
