//! A Go program's runtime, stripped or not.
//!
//! Note "Go's layout": we go by what the runtime itself needs, which stripping leaves. Its `module`
//! record says where the rest is. The descriptors of its `types`, which the collector needs, name
//! the fields of `p`, `m` and `g`. The lists `allp` and `allgs` have no names, and are known among
//! the variables by what they hold.

mod goroutines;
mod holders;
mod module;
mod scheduler;
mod types;
mod waits;

use std::io;

use memchr::memmem;

pub(crate) use self::goroutines::Goroutines;
use self::module::Module;
use self::scheduler::SchedulerLayout;
pub use self::scheduler::{GoProcessor, GoScheduler, ProcessorStatus};
use crate::address_space::Loaded;
use crate::binary::GoTable;
use crate::executable::Executable;
use crate::memory::ProcessMemory;
use crate::proc::ProcFs;

/// Why a Go program's runtime cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum GoError {
    /// It has yet to set its scheduler up, or has ended.
    #[error("its scheduler is not running")]
    NotRunning,
    /// The named part is not as in any release that we know.
    #[error("its {0} is not as in Go 1.19 to 1.26 on a 64-bit machine")]
    Unknown(&'static str),
}

impl From<io::Error> for GoError {
    fn from(_: io::Error) -> Self {
        Self::NotRunning
    }
}

/// Whether Go's linker made it. Its build information is near the start of the data.
pub fn is_go(executable: &Executable) -> bool {
    const BUILD_INFO: &[u8] = b"\xff Go buildinf:";
    const NEAR: u64 = 1 << 20;

    executable.data().any(|data| {
        let is_aligned = |at: u64, bytes: &[u8]| {
            memmem::find_iter(bytes, BUILD_INFO).find(|&it| (at + it as u64).is_multiple_of(16))
        };
        executable.search(data.start..data.start.saturating_add(NEAR), is_aligned).is_some()
    })
}

/// Gives a Go program's binary the names and frames of its functions. Without its `memory`, that
/// works only if it needs no relocation.
pub(crate) fn learn_functions(
    program: &Loaded,
    executable: &Executable,
    memory: ProcessMemory,
) -> Result<(), GoError> {
    if program.binary.go.get().is_none() {
        let module =
            Module::find(executable, &memory).or_else(|_| Module::find(executable, executable))?;
        let table = GoTable::read(&program.binary.elf, module.table(program.bias));
        let _ = program.binary.go.set(table.ok_or(GoError::Unknown("table of functions"))?);
    }
    Ok(())
}

/// The way to one process's scheduler.
#[derive(Debug)]
pub struct GoRuntime {
    memory: ProcessMemory,
    scheduler: SchedulerLayout,
}

impl GoRuntime {
    /// For a program that [`is_go`], and whose memory we may read.
    pub fn open(pid: u32) -> Result<Self, GoError> {
        let (executable, memory) =
            (Executable::of_process(&ProcFs::default().process(pid))?, ProcessMemory { pid });
        let module = Module::find(&executable, &memory)?;
        Ok(Self { scheduler: SchedulerLayout::find(&executable, &memory, &module)?, memory })
    }

    /// `None` if it has ended, or was caught changing its lists.
    pub fn scheduler(&self) -> Option<GoScheduler> {
        self.scheduler.read(&self.memory)
    }
}
