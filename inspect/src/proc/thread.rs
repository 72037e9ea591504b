//! The files that tell, many times a second, whether a thread has run and where it is blocked.

use std::fs::File;
use std::io::{self, Read};

use super::ProcDir;

/// The call's number on x86-64, which is where stacks are read.
const FUTEX: u64 = 202;

/// A thread that has the same as before has not run meanwhile, unless it runs now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunTimes {
    pub(crate) cpu_ns: u64,
    pub(crate) wait_ns: u64,
    /// How often it has got a CPU.
    pub(crate) turns: u64,
}

/// Where a thread has left its own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blocked {
    /// `None` in a page fault, or at a signal.
    pub(crate) call: Option<u64>,
    pub(crate) arguments: [u64; 6],
    pub(crate) sp: u64,
    pub(crate) pc: u64,
}

impl ProcDir {
    pub(crate) fn run_times(&self) -> io::Result<RunTimes> {
        self.with_line("schedstat", |line| {
            let mut numbers = line.split_whitespace().map(|it| it.parse().ok());
            Some(RunTimes {
                cpu_ns: numbers.next()??,
                wait_ns: numbers.next()??,
                turns: numbers.next()??,
            })
        })
    }

    /// For how long this thread has waited for a CPU.
    pub fn wait_ns(&self) -> io::Result<u64> {
        self.run_times().map(|it| it.wait_ns)
    }

    /// If this thread waits on a futex with no timeout, the value that it expects there.
    pub fn endless_futex_wait(&self) -> Option<u32> {
        let blocked = self.blocked().ok()??;
        let [_, _, expected, timeout, ..] = blocked.arguments;
        (blocked.call == Some(FUTEX) && timeout == 0).then_some(expected as u32)
    }

    /// `None` while it runs, or could.
    pub(crate) fn blocked(&self) -> io::Result<Option<Blocked>> {
        self.with_line("syscall", |line| {
            let Some((call, rest)) = line.split_once(' ') else { return Some(None) };
            let numbers = rest
                .split_whitespace()
                .map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
            let numbers = numbers.collect::<Option<Vec<_>>>()?;
            let (arguments, &[sp, pc]) = numbers.split_last_chunk()?;
            Some(Some(Blocked {
                call: call.parse().ok(),
                arguments: arguments.try_into().unwrap_or_default(),
                sp,
                pc,
            }))
        })
    }

    /// One read gives all of such a file.
    fn with_line<T>(&self, file: &str, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
        let mut bytes = [0; 256];
        let length = File::open(self.path(file))?.read(&mut bytes)?;
        str::from_utf8(&bytes[..length])
            .ok()
            .and_then(parse)
            .ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}
