//! Finding the separate file that has a binary's symbols and debug info, in the places that gdb tries.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::Reader;

use crate::elf::Elf;
use crate::elf::Storage;
use crate::files::Files;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// `path` is the binary's, as its process sees it.
pub(super) fn separate(binary: &Elf, path: &Path, files: &Files) -> Option<Elf> {
    let id = binary.build_id();
    id.as_ref().and_then(|id| with_id(id, [by_id(id)?], files)).or_else(|| {
        let mut link = binary.section(".gnu_debuglink")?;
        let name = link.read_null_terminated_slice().ok()?;
        link.skip(3 - name.len() % 4).ok()?;
        let (name, checksum) = (name.to_slice().ok()?, link.read_u32().ok()?);
        let (folder, name) = (path.parent()?, Path::new(OsStr::from_bytes(&name)).file_name()?);
        let global = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").ok()?);
        let paths = [folder.to_owned(), folder.join(".debug"), global].map(|it| it.join(name));
        match &id {
            Some(id) => with_id(id, paths, files),
            None => candidates(paths, files).find(|it| crc(it) == checksum),
        }
    })
}

/// The file into which `dwz` has moved what several share.
pub(super) fn supplement(debug: &Elf, files: &Files) -> Option<Elf> {
    let mut link = debug.section(".gnu_debugaltlink")?;
    let path =
        PathBuf::from(OsStr::from_bytes(&link.read_null_terminated_slice().ok()?.to_slice().ok()?));
    let id = link.to_slice().ok()?;
    // It has no segments, and so no id that we read.
    candidates([by_id(&id)?, path], files).next()
}

fn by_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let mut path = format!("{DEBUG_FOLDER}/.build-id/{first:02x}/");
    rest.iter().try_for_each(|byte| write!(path, "{byte:02x}")).ok()?;
    Some((path + ".debug").into())
}

fn with_id(id: &[u8], paths: impl IntoIterator<Item = PathBuf>, files: &Files) -> Option<Elf> {
    candidates(paths, files).find(|it| {
        it.build_id().as_deref() == Some(id) && (it.has(".symtab") || it.has(".debug_info"))
    })
}

fn candidates(
    paths: impl IntoIterator<Item = PathBuf>,
    files: &Files,
) -> impl Iterator<Item = Elf> {
    paths
        .into_iter()
        .flat_map(|path| files.in_either_root(&path))
        .filter_map(|file| Elf::parse(Storage::File(file)))
}

fn crc(file: &Elf) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    file.whole().each_piece(0, |_, bytes| hasher.update(bytes));
    hasher.finalize()
}
