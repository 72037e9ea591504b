//! Telling a Haskell program by its file, and what its runtime can do, without running it.
//!
//! The runtime's own texts tell, and stripping leaves them.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::{Object, ObjectSection, ReadCache};

use super::RtsOptions;

type Binary<'a> = object::File<'a, &'a ReadCache<File>>;

/// An executable that GHC made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GhcBinary {
    /// It can write an eventlog to a path of our choice. If not, asking for one would end it.
    pub has_eventlog: bool,
    /// Where it takes options for its runtime from.
    pub options: RtsOptions,
}

impl GhcBinary {
    /// `None` for any other file, and for one that cannot be read.
    pub fn inspect(path: &Path) -> Option<Self> {
        let cache = open(path)?;
        let binary = Binary::parse(&cache).ok()?;
        let runtime = match shared_runtime(&binary, path) {
            Some(library) => Self::of_runtime(&Binary::parse(&open(&library)?).ok()?),
            None => Self::of_runtime(&binary),
        };
        // The runtime of a set-user-id or set-group-id program exits if it is given options.
        let is_privileged = path.metadata().ok()?.mode() & 0o6000 != 0;
        let options = if is_privileged { RtsOptions::Nowhere } else { RtsOptions::of(&binary) };
        Some(Self { options, ..runtime? })
    }

    fn of_runtime(binary: &Binary) -> Option<Self> {
        let section = [".rodata", "__cstring"].iter().find_map(|it| binary.section_by_name(it))?;
        Self::of_texts(section.data().ok()?)
    }

    fn of_texts(texts: &[u8]) -> Option<Self> {
        let has = |text: &str| memmem::find(texts, text.as_bytes()).is_some();
        // What `+RTS --info` gives as the way, such as `rts_thr_l`.
        let has_way = memmem::find_iter(texts, b"\0rts_").any(|at| {
            let way = texts[at + 5..].split(|&byte| byte == 0).next().unwrap_or_default();
            let is_known = |part: &str| ["v", "thr", "l", "p", "debug", "dyn"].contains(&part);
            str::from_utf8(way).is_ok_and(|way| way.split('_').all(is_known))
        });
        (has_way && has("GHCRTS"))
            .then(|| Self { has_eventlog: has("-ol<file>"), options: RtsOptions::Unknown })
    }
}

fn open(path: &Path) -> Option<ReadCache<File>> {
    // Opening a named pipe would wait for a writer.
    path.is_file().then(|| File::open(path).ok().map(ReadCache::new))?
}

/// The library with the runtime, for a program that was linked with `-dynamic`.
fn shared_runtime(binary: &Binary, path: &Path) -> Option<PathBuf> {
    let names = binary.section_by_name(".dynstr")?.data().ok()?.split(|&byte| byte == 0);
    let library = OsStr::from_bytes(names.clone().find(|it| it.starts_with(b"libHSrts"))?);
    let origin = path.canonicalize().ok()?.parent()?.to_owned();
    let run_paths = names.filter(|it| it.starts_with(b"/") || it.starts_with(b"$ORIGIN"));
    let from_user = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let lists = [&*from_user].into_iter().chain(run_paths.map(OsStr::from_bytes));
    lists
        .flat_map(env::split_paths)
        .map(|it| it.strip_prefix("$ORIGIN").map_or(it.clone(), |rest| origin.join(rest)))
        .map(|folder| folder.join(library))
        .find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_is_known_by_its_way_and_its_eventlog_by_its_option() {
        let can = |texts: &str| {
            let runtime =
                GhcBinary::of_texts(format!("GHCRTS {texts} ").replace(' ', "\0").as_bytes());
            runtime.map(|it| it.has_eventlog)
        };
        assert_eq!(can("rts_apply rts_thr"), Some(false));
        assert_eq!(can("rts_thr_l -ol<file>"), Some(true));
        assert_eq!(can("rts_apply -ol<file>"), None);
    }
}
