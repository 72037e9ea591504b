//! A program's file, by the addresses that its parts have in memory. Only what is asked for is read.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::{FileHeader64, PF_W, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

use crate::memory::Memory;
use crate::proc::ProcDir;

/// A 64-bit little-endian ELF file.
#[derive(Debug)]
pub struct Executable {
    file: File,
    entry: u64,
    segments: Vec<Segment>,
}

#[derive(Debug)]
struct Segment {
    /// Of the part that the file has.
    addresses: Range<u64>,
    offset: u64,
    is_writable: bool,
}

impl Executable {
    /// At the addresses that it was linked for.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening a named pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let cache = ReadCache::new(File::open(path)?);
        let parse = || {
            let header = FileHeader64::<LittleEndian>::parse(&cache)?;
            let endian = header.endian()?;
            let loaded = header
                .program_headers(endian, &cache)?
                .iter()
                .filter(|it| it.p_type(endian) == PT_LOAD);
            let segments = loaded.map(|it| Segment {
                addresses: it.p_vaddr(endian)
                    ..it.p_vaddr(endian).saturating_add(it.p_filesz(endian)),
                offset: it.p_offset(endian),
                is_writable: it.p_flags(endian).contains(PF_W),
            });
            object::Result::Ok((header.e_entry(endian), segments.collect()))
        };
        let (entry, segments) =
            parse().map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        Ok(Self { file: cache.into_inner(), entry, segments })
    }

    /// At the addresses that it has in this process, even if the file has been deleted or replaced.
    pub fn of_process(process: &ProcDir) -> io::Result<Self> {
        let mut executable = Self::open(&process.path("exe"))?;
        let bias = process.entry_point()?.wrapping_sub(executable.entry);
        for Segment { addresses, .. } in &mut executable.segments {
            *addresses = addresses.start.wrapping_add(bias)..addresses.end.wrapping_add(bias);
        }
        Ok(executable)
    }

    /// Its variables that have a first value.
    pub fn data(&self) -> impl Iterator<Item = Range<u64>> {
        self.segments.iter().filter(|it| it.is_writable).map(|it| it.addresses.clone())
    }

    /// Up to `most` bytes as the file has them. Unlike a read of memory, this adds nothing to the
    /// program's resident size, but pointers are not relocated.
    pub fn read(&self, address: u64, most: u64) -> io::Result<Vec<u8>> {
        let segment = self.segments.iter().find(|it| it.addresses.contains(&address));
        let segment = segment.ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut bytes = vec![0; most.min(segment.addresses.end - address) as usize];
        let offset = segment.offset.saturating_add(address - segment.addresses.start);
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    /// Calls `find` on overlapping pieces of these addresses, each with its own, until that finds something.
    pub fn search<T>(
        &self,
        addresses: Range<u64>,
        mut find: impl FnMut(u64, &[u8]) -> Option<T>,
    ) -> Option<T> {
        const PIECE: u64 = 1 << 18;
        const OVERLAP: u64 = 512;

        self.segments.iter().find_map(|segment| {
            let (start, end) = (
                addresses.start.max(segment.addresses.start),
                addresses.end.min(segment.addresses.end),
            );
            let pieces = (start..end).step_by(PIECE as usize);
            let mut pieces = pieces
                .map_while(|at| Some((at, self.read(at, (PIECE + OVERLAP).min(end - at)).ok()?)));
            pieces.find_map(|(at, bytes)| find(at, &bytes))
        })
    }
}

impl Memory for Executable {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut Self::read(self, address, bytes.len() as u64)?.as_slice(), bytes)
    }
}
