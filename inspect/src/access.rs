//! Why the system keeps us out of a process, and what its user can do about that.

use rustix::io::Errno;

use crate::memory::ProcessMemory;
use crate::proc::{ProcDir, ProcFs};

/// In a mask of capabilities.
const CAP_SYS_PTRACE: u64 = 1 << 19;

/// What is in the way, and then the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Denial {
    #[error("it is another user's; run sparktop as that user, or with sudo")]
    OtherUser,
    #[error("root lacks CAP_SYS_PTRACE here; in Docker, add --cap-add SYS_PTRACE")]
    NoCapability,
    #[error(
        "Yama lets only a parent read it; start it under sparktop, use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    YamaParentsOnly,
    #[error(
        "Yama lets only root read it; use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    YamaRootOnly,
    #[error(
        "Yama lets nobody read it until the machine restarts with a lower kernel.yama.ptrace_scope"
    )]
    YamaNobody,
    #[error("it has changed its user or made itself undumpable; use sudo")]
    Undumpable,
    #[error(
        "a seccomp filter forbids process_vm_readv; allow that call, in Docker with --cap-add SYS_PTRACE"
    )]
    Seccomp,
    #[error("a security module such as AppArmor or SELinux forbids it; allow sparktop to trace it")]
    Other,
}

impl ProcFs {
    /// `None` if we may read its memory, and if it has none.
    pub fn denial_of_memory(&self, pid: u32) -> Option<Denial> {
        // The kernel checks our right before it looks at the address.
        let is_refused = |pid| {
            let error = ProcessMemory { pid }.read_some(0, &mut [0]).err();
            matches!(
                error.and_then(|it| Errno::from_io_error(&it)),
                Some(Errno::PERM | Errno::ACCESS | Errno::NOSYS)
            )
        };
        is_refused(pid).then(|| match is_refused(std::process::id()) {
            true => Denial::Seccomp,
            false => self.explain_denial(&self.process(pid)),
        })
    }

    pub(crate) fn explain_denial(&self, target: &ProcDir) -> Denial {
        let (Ok(ours), Ok(theirs)) = (self.own().status(), target.status()) else {
            return Denial::OtherUser;
        };
        let is_privileged = ours.capeff & CAP_SYS_PTRACE != 0;
        let is_same_user = [theirs.ruid, theirs.euid, theirs.suid] == [ours.euid; 3];
        // Yama leaves such reads alone.
        let is_dumpable = target.executable().is_ok();
        match self.setting("kernel/yama/ptrace_scope") {
            Some(3) => Denial::YamaNobody,
            _ if is_privileged => Denial::Other,
            _ if ours.euid == 0 => Denial::NoCapability,
            _ if !is_same_user => Denial::OtherUser,
            _ if !is_dumpable => Denial::Undumpable,
            Some(1) => Denial::YamaParentsOnly,
            Some(2) => Denial::YamaRootOnly,
            _ => Denial::Other,
        }
    }
}
