//! The publishers' sockets that `/proc` knows of, whatever their folder, user or container.
//!
//! `/proc/PID/net/unix` lists the sockets of one network namespace, each by the path that its maker
//! gave it, and `/proc/PID/root` leads into the file system as that maker sees it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::io::Errno;
use sparktop::internal::{folder, socket_file};
use sparktop_inspect::proc::{ProcDir, ProcFs};

/// In the table's flags, for a socket that listens.
const ACCEPTS: u32 = 1 << 16;

/// A publisher's row in the table.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Listener {
    pub(super) inode: u64,
    /// As its maker sees it.
    pub(super) path: PathBuf,
}

impl Listener {
    /// The columns are slot, references, protocol, flags, type, state, inode and path.
    fn parse(line: &[u8]) -> Option<Self> {
        let (columns, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let columns = Vec::from_iter(str::from_utf8(columns).ok()?.split_ascii_whitespace());
        let [_, _, _, flags, _, _, inode] = columns[..] else { return None };
        let path = Path::new(OsStr::from_bytes(path));
        let listens = u32::from_str_radix(flags, 16).ok()? & ACCEPTS != 0;
        socket_file::pid_in_name(path).filter(|_| listens)?;
        Some(Self { inode: inode.parse().ok()?, path: path.to_owned() })
    }

    fn as_seen_by(&self, pid: u32) -> PathBuf {
        match self.path.strip_prefix(folder::BY_DESCRIPTOR) {
            Ok(rest) => process(pid).path("fd").join(rest),
            Err(_) => {
                process(pid).path("root").join(self.path.strip_prefix("/").unwrap_or(&self.path))
            }
        }
    }

    /// A path by which we can reach it, through the root of its maker or of one of its `neighbours`.
    pub(super) fn locate(&self, neighbours: &[u32]) -> Result<PathBuf, Errno> {
        let mut failure = Errno::NOENT;
        // In a container the pid in the name is not the one that we see.
        for &pid in socket_file::pid_in_name(&self.path).iter().chain(neighbours) {
            let path = self.as_seen_by(pid);
            match path.symlink_metadata() {
                Ok(entry) if entry.file_type().is_socket() => return Ok(path),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    failure = Errno::ACCESS
                }
                Ok(_) | Err(_) => {}
            }
        }
        Err(failure)
    }
}

fn process(pid: u32) -> ProcDir {
    ProcFs::default().process(pid)
}

/// The publishers in the network namespace of a process.
fn beside(pid: u32) -> io::Result<Vec<Listener>> {
    let table = fs::read(process(pid).path("net/unix"))?;
    Ok(table.split(|&byte| byte == b'\n').filter_map(Listener::parse).collect())
}

/// The publishers of each network namespace that we may look into, and the processes in it.
pub(super) fn everywhere() -> io::Result<Vec<(Vec<Listener>, Vec<u32>)>> {
    let mut namespaces = HashMap::<_, Vec<u32>>::new();
    for pid in ProcFs::default().pids()? {
        if let Ok(namespace) = fs::read_link(process(pid).path("ns/net")) {
            namespaces.entry(namespace).or_default().push(pid);
        }
    }
    let read = |pids: Vec<u32>| Some((pids.iter().find_map(|&pid| beside(pid).ok())?, pids));
    Ok(namespaces.into_values().filter_map(read).collect())
}

/// The publishers' sockets among a process's descriptors, by paths that lead into its own root.
pub(super) fn held_by(pid: u32) -> io::Result<Vec<PathBuf>> {
    let links = process(pid).open_files()?.into_iter();
    let inode =
        |link: PathBuf| link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
    let inodes: HashSet<u64> = links.filter_map(inode).collect();
    let own = beside(pid)?.into_iter().filter(|listener| inodes.contains(&listener.inode));
    Ok(own.map(|listener| listener.as_seen_by(pid)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_publisher_that_listens_at_a_path_counts() {
        let parse = |flags: &str, path: &[u8]| {
            let columns = format!("00000000ab: 00000002 00000000 {flags} 0001 01   977 ");
            Listener::parse(&[columns.as_bytes(), path].concat())
        };
        let odd = b"/tmp/a b/\xff/7-0123abcd.sock";
        let path = OsStr::from_bytes(odd).into();
        assert_eq!(parse("00010000", odd), Some(Listener { inode: 977, path }));
        assert_eq!(parse("00000000", odd), None);
        for other in ["", "/run/other.sock", "@/tmp/7-0123abcd.sock", "here/7-0123abcd.sock"] {
            assert_eq!(parse("00010000", other.as_bytes()), None, "{other}");
        }
    }
}
