//! The process in which the daemon reads stacks. It has the user and the root of the programs that
//! it reads, so their memory and files are never parsed with the daemon's powers.
//!
//! A line of its stdin is a `Request`, and one of its stdout a pid with its [`Evidence`], as JSON.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use sparktop_inspect::proc::ProcFs;
use sparktop_model::evidence::Evidence;

use super::pace::Purpose;
use super::watcher::{Order, Watcher};

/// The first argument of a helper. The second is the pid whose `Owner` it becomes.
pub const ARGUMENT: &str = "--read-stacks-for-daemon";

/// Each is about a pid.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Request {
    Watch(u32),
    Alert(u32),
    Forget(u32),
}

/// Processes that are alike in this share a helper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) uid: u32,
    gid: u32,
    /// The inodes of its mount namespace and of its root.
    root: (u64, u64),
}

impl Owner {
    pub(crate) fn of(pid: u32) -> io::Result<Self> {
        let process = ProcFs::default().process(pid);
        let (status, inode) =
            (process.status()?, |entry| process.path(entry).metadata().map(|it| it.ino()));
        Ok(Self { uid: status.euid, gid: status.egid, root: (inode("ns/mnt")?, inode("root")?) })
    }
}

pub(crate) fn start(pid: u32) -> io::Result<Child> {
    let mut command = Command::new(ProcFs::default().own().path("exe"));
    command
        .args([ARGUMENT, &pid.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // So that Ctrl-C ends the daemon first. The end of its stdin then ends the helper.
    std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn()
}

/// The helper's `main`.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let pid = arguments
        .next()
        .and_then(|it| it.to_str()?.parse().ok())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let _ = std::fs::write("/proc/self/comm", "sparktop-stacks");
    // The other root may have no `/proc`, or that of another pid namespace.
    std::env::set_current_dir("/proc")?;
    let orders = match become_owner_of(pid) {
        Ok(()) => {
            Ok(Watcher { proc: ProcFs::at("."), purpose: Purpose::History, may_pause: false }
                .start(|pid, evidence| tell(pid, &evidence))?)
        }
        Err(error) => Err(Evidence::unseen(format!(
            "Stacks cannot be read: the daemon cannot take on the program's user and root ({error}); give it CAP_SETUID, CAP_SETGID and CAP_SYS_CHROOT, as its systemd unit does."
        ))),
    };
    for request in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        match (&orders, request?) {
            (Ok(orders), Request::Watch(pid)) => _ = orders.send(Order::Watch(pid)),
            (Ok(orders), Request::Alert(pid)) => _ = orders.send(Order::Alert(pid)),
            (Ok(orders), Request::Forget(pid)) => _ = orders.send(Order::Forget(pid)),
            (Err(excuse), Request::Watch(pid)) => tell(pid, excuse),
            (Err(_), _) => {}
        }
    }
    Ok(())
}

fn tell(pid: u32, evidence: &Evidence) {
    let line = serde_json::to_string(&(pid, evidence)).expect("evidence always has a JSON form");
    let _ = writeln!(io::stdout(), "{line}");
}

/// Before any thread starts, since each has its own capabilities.
#[cfg(target_os = "linux")]
fn become_owner_of(pid: u32) -> io::Result<()> {
    use rustix::process::{Gid, Uid, chroot};
    use rustix::thread::{self, CapabilitySet, CapabilitySets};

    if !geteuid().is_root() {
        return Ok(());
    }
    let (proc, owner) = (ProcFs::at("."), Owner::of(pid)?);
    let (uid, gid) = (Uid::from_raw(owner.uid), Gid::from_raw(owner.gid));
    if owner.root != Owner::of(std::process::id())?.root {
        chroot(proc.process(pid).path("root"))?;
    }
    thread::set_keep_capabilities(true)?;
    if !uid.is_root() {
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
    }
    thread::set_no_new_privs(true)?;
    let keep = |effective, permitted| {
        thread::set_capabilities(
            None,
            CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() },
        )
    };
    let tracing = thread::capabilities(None)?.permitted & CapabilitySet::SYS_PTRACE;
    keep(CapabilitySet::empty(), tracing)?;
    // Yama, for one, keeps a user out of their own processes.
    let needed =
        if proc.denial_of_memory(pid).is_some() { tracing } else { CapabilitySet::empty() };
    Ok(keep(needed, needed)?)
}

#[cfg(not(target_os = "linux"))]
fn become_owner_of(_: u32) -> io::Result<()> {
    if geteuid().is_root() { Err(io::ErrorKind::Unsupported.into()) } else { Ok(()) }
}
