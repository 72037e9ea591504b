//! Which binary a process has at which addresses.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use foldhash::HashMap;
use sparktop_model::stack::Location;

use crate::binary::Binary;
use crate::elf::Storage;
use crate::files::Files;
use crate::memory::{Memory, ProcessMemory};
use crate::proc::{Mapping, ProcDir};

/// Of a library that can be read only from memory.
const LARGEST_IMAGE: u64 = 64 << 20;

/// Those that are open, so that processes of one program share what has been read of them.
#[derive(Clone, Default)]
pub struct Binaries(Rc<RefCell<HashMap<FileId, Weak<Binary>>>>);

/// The device, inode and time of change.
type FileId = (u64, u64, i64, i64);

pub(crate) struct AddressSpace {
    process: ProcDir,
    memory: ProcessMemory,
    pub(crate) files: Files,
    binaries: Binaries,
    /// By address.
    mappings: Vec<Mapping>,
    code: Vec<Code>,
    program: Option<PathBuf>,
}

struct Code {
    mapping: Mapping,
    loaded: OnceCell<Option<Loaded>>,
}

/// A binary in one process.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) binary: Rc<Binary>,
    /// From an address that it was linked for to that in the process.
    pub(crate) bias: u64,
}

impl Loaded {
    /// The address that this one was linked as.
    pub(crate) fn linked(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<Range<u64>> {
        let Range { start, end } = self.binary.symbols()?.named(name)?;
        Some(start.wrapping_add(self.bias)..end.wrapping_add(self.bias))
    }
}

impl AddressSpace {
    pub(crate) fn new(
        process: ProcDir,
        memory: ProcessMemory,
        files: Files,
        binaries: Binaries,
    ) -> Self {
        let (mappings, code, program) = (Vec::new(), Vec::new(), process.executable().ok());
        let mut space = Self { process, memory, files, binaries, mappings, code, program };
        space.refresh();
        space
    }

    /// Tells whether the code has changed.
    pub(crate) fn refresh(&mut self) -> bool {
        let Ok(mappings) = self.process.mappings() else { return false };
        let (mut before, mut has_changed) = (std::mem::take(&mut self.code), false);
        for mapping in mappings.iter().filter(|it| it.is_executable) {
            let known = before.iter().position(|it| it.mapping.is_same_as(mapping));
            has_changed |= known.is_none() && mapping.path.is_some();
            let new = || Code { mapping: mapping.clone(), loaded: OnceCell::new() };
            self.code.push(known.map_or_else(new, |at| before.swap_remove(at)));
        }
        self.mappings = mappings;
        has_changed
    }

    pub(crate) fn mapping(&self, address: u64) -> Option<&Mapping> {
        let mappings =
            &self.mappings[..self.mappings.partition_point(|it| it.addresses.start <= address)];
        mappings.last().filter(|it| it.addresses.contains(&address))
    }

    fn code(&self, address: u64) -> Option<&Code> {
        let code =
            &self.code[..self.code.partition_point(|it| it.mapping.addresses.start <= address)];
        code.last().filter(|it| it.mapping.addresses.contains(&address))
    }

    pub(crate) fn is_code(&self, address: u64) -> bool {
        self.code(address).is_some()
    }

    /// `None` for code that was made at run time.
    pub(crate) fn at(&self, address: u64) -> Option<&Loaded> {
        self.load(self.code(address)?)
    }

    pub(crate) fn program(&self) -> Option<&Loaded> {
        self.load(self.code.iter().find(|it| self.is_program(&it.mapping))?)
    }

    /// The program, and then the libraries whose names begin like this.
    pub(crate) fn program_and(&self, library: &str) -> impl Iterator<Item = &Loaded> {
        let is_wanted = move |path: &Path| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(library.as_bytes()))
        };
        let libraries =
            self.code.iter().filter(move |it| it.mapping.path.as_deref().is_some_and(is_wanted));
        self.program().into_iter().chain(libraries.filter_map(|it| self.load(it)))
    }

    /// The calls at this instruction, innermost first.
    pub(crate) fn locations(&self, address: u64) -> Rc<[Location]> {
        match self.at(address) {
            Some(loaded) => loaded.binary.locations(loaded.linked(address)),
            None => {
                [Location { function: "(generated code)".into(), ..Location::default() }].into()
            }
        }
    }

    pub(crate) fn source_text(&self, location: &Location) -> Option<Arc<str>> {
        let (file, line) = (location.file.as_ref()?, location.line?);
        self.code.iter().filter_map(|it| it.loaded.get()?.as_ref()).find_map(
            |Loaded { binary, .. }| {
                self.files
                    .source_line(&binary.source_path(file)?, line, binary.modified?)
                    .map(Arc::from)
            },
        )
    }

    fn is_program(&self, mapping: &Mapping) -> bool {
        let (Some(path), Some(program)) = (&mapping.path, &self.program) else { return false };
        *path == Mapping::undeleted(program)
    }

    fn load<'a>(&self, Code { mapping, loaded }: &'a Code) -> Option<&'a Loaded> {
        let load = || {
            let binary = self.binary(mapping)?;
            let bias =
                mapping.addresses.start.wrapping_sub(binary.elf.address_of_code(mapping.offset)?);
            Some(Loaded { binary, bias })
        };
        loaded.get_or_init(load).as_ref()
    }

    /// The file that was mapped, which need not be the one that has its path now.
    fn binary(&self, mapping: &Mapping) -> Option<Rc<Binary>> {
        let (path, is_program) = (mapping.path.as_deref()?, self.is_program(mapping));
        let Range { start, end } = mapping.addresses;
        let file = match is_program {
            true => self.files.open(&self.process.path("exe")),
            false => (self.files.in_its_root(path).filter(|_| !mapping.is_deleted)).or_else(|| {
                self.files.open(&self.process.path(&format!("map_files/{start:x}-{end:x}")))
            }),
        };
        let Some(file) = file else {
            return Binary::open(
                Storage::Bytes(self.image(mapping)?),
                path,
                is_program,
                &self.files,
            )
            .map(Rc::new);
        };
        let id =
            file.metadata().ok().map(|it| (it.dev(), it.ino(), it.mtime(), it.mtime_nsec()))?;
        let mut open = self.binaries.0.borrow_mut();
        open.retain(|_, it| it.strong_count() > 0);
        let known = open.get(&id).and_then(Weak::upgrade);
        let binary = known.or_else(|| {
            Binary::open(Storage::File(file), path, is_program, &self.files).map(Rc::new)
        })?;
        open.insert(id, Rc::downgrade(&binary));
        Some(binary)
    }

    /// The parts of a file that are in memory, at their places in it.
    fn image(&self, of: &Mapping) -> Option<Vec<u8>> {
        let mut image = Vec::new();
        for part in self
            .mappings
            .iter()
            .filter(|it| (&it.path, it.inode) == (&of.path, of.inode) && !it.is_writable)
        {
            let end = part
                .offset
                .checked_add(part.addresses.end - part.addresses.start)
                .filter(|&it| it <= LARGEST_IMAGE)?;
            image.resize(image.len().max(end as usize), 0);
            let _ = self
                .memory
                .read(part.addresses.start, &mut image[part.offset as usize..end as usize]);
        }
        Some(image)
    }
}
