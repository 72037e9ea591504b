//! The `maps` file of a process.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use procfs_core::process::{MMPermissions, MMapPath, MemoryMaps};

use super::ProcDir;

const DELETED: &str = " (deleted)";

/// One range of its memory.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub(crate) addresses: Range<u64>,
    pub(crate) offset: u64,
    pub(crate) inode: u64,
    /// That of the kernel's own library is `[vdso]`.
    pub(crate) path: Option<PathBuf>,
    /// Another file may have the path now.
    pub(crate) is_deleted: bool,
    pub(crate) is_executable: bool,
    pub(crate) is_writable: bool,
}

impl Mapping {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.addresses, self.offset, self.inode) == (&other.addresses, other.offset, other.inode)
    }

    /// Without the kernel's remark.
    pub(crate) fn undeleted(path: &Path) -> PathBuf {
        path.to_string_lossy().trim_end_matches(DELETED).into()
    }
}

impl ProcDir {
    /// By address.
    pub(crate) fn mappings(&self) -> io::Result<Vec<Mapping>> {
        let mapping = |it: procfs_core::process::MemoryMap| {
            let path = match it.pathname {
                MMapPath::Path(path) => Some(path),
                MMapPath::Vdso => Some("[vdso]".into()),
                _ => None,
            };
            Mapping {
                addresses: it.address.0..it.address.1,
                offset: it.offset,
                inode: it.inode,
                is_deleted: path.as_ref().is_some_and(|it| it.to_string_lossy().ends_with(DELETED)),
                path: path.as_deref().map(Mapping::undeleted),
                is_executable: it.perms.contains(MMPermissions::EXECUTE),
                is_writable: it.perms.contains(MMPermissions::WRITE),
            }
        };
        Ok(self.parse::<MemoryMaps>("maps")?.into_iter().map(mapping).collect())
    }
}
