//! Telling a Go program by its file, without running it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::{Object, ObjectSegment, ReadCache};

/// Go's linker makes these, and stripping leaves them.
const SECTIONS: [&str; 4] = [".go.buildinfo", ".note.go.buildid", ".gopclntab", "__go_buildinfo"];
/// The opening of the first of them, which the size of a pointer follows.
const BUILD_INFO: &[u8] = b"\xff Go buildinf:";

/// Whether Go's linker made this executable. One that cannot be read counts as not.
pub fn is_go_binary(path: &Path) -> bool {
    // Opening a named pipe would wait for a writer.
    let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else { return false };
    let cache = ReadCache::new(&file);
    let Ok(binary) = object::File::parse(&cache) else { return false };
    if binary.sections().next().is_some() {
        return SECTIONS.iter().any(|name| binary.section_by_name(name).is_some());
    }
    // Without its table of sections, the build information is near the start of the data.
    binary.segments().take(16).any(|segment| {
        let mut head = vec![0; 64 << 10];
        let length = file.read_at(&mut head, segment.file_range().0).unwrap_or(0);
        memchr::memmem::find_iter(&head[..length], BUILD_INFO)
            .any(|at| matches!(head.get(at + BUILD_INFO.len()), Some(4 | 8)))
    })
}
