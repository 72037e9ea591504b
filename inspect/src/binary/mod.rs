//! One executable or shared library, by the addresses that it was linked for. Each part is read when
//! it is first wanted, and any may be missing or damaged.

mod cfi;
mod debug_file;
mod go_table;
mod origin;
mod symbols;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use sparktop_model::stack::Location;

use self::cfi::CallFrames;
pub(crate) use self::cfi::{FrameRule, Source};
pub(crate) use self::go_table::{GoTable, GoTableParts};
use self::origin::Crates;
use self::symbols::Symbols;
use crate::dwarf::DebugInfo;
use crate::elf::{Elf, Storage};
use crate::files::Files;

/// Of addresses, in each cache.
const MOST_CACHED: usize = 50_000;
const MOST_INLINED: usize = 128;

pub(crate) struct Binary {
    pub(crate) elf: Elf,
    /// As its process sees it.
    path: PathBuf,
    pub(crate) modified: Option<SystemTime>,
    is_library: bool,
    separate: Option<Elf>,
    supplement: Option<Elf>,
    pub(crate) go: OnceCell<GoTable>,
    call_frames: OnceCell<Option<CallFrames>>,
    symbols: OnceCell<Option<Symbols>>,
    debug_info: OnceCell<Option<DebugInfo>>,
    crates: OnceCell<Crates>,
    has_lines: OnceCell<bool>,
    rules: RefCell<HashMap<u64, Option<Rc<FrameRule>>>>,
    locations: RefCell<HashMap<u64, Rc<[Location]>>>,
    /// From the files of own locations, as they are shown, to their whole paths.
    sources: RefCell<HashMap<Arc<str>, PathBuf>>,
}

impl Binary {
    pub(crate) fn open(
        storage: Storage,
        path: &Path,
        is_program: bool,
        files: &Files,
    ) -> Option<Self> {
        let modified = if let Storage::File(file) = &storage {
            file.metadata().ok()?.modified().ok()
        } else {
            None
        };
        let elf = Elf::parse(storage)?;
        let separate =
            (!elf.has(".debug_info")).then(|| debug_file::separate(&elf, path, files)).flatten();
        let (go, call_frames, symbols, debug_info, crates, has_lines, rules, locations, sources) =
            Default::default();
        Some(Self {
            supplement: debug_file::supplement(separate.as_ref().unwrap_or(&elf), files),
            is_library: !is_program && origin::is_system_library(path),
            path: path.to_owned(),
            elf,
            modified,
            separate,
            go,
            call_frames,
            symbols,
            debug_info,
            crates,
            has_lines,
            rules,
            locations,
            sources,
        })
    }

    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn with(&self, section: &str) -> Option<&Elf> {
        self.separate.iter().chain([&self.elf]).find(|it| it.has(section))
    }

    /// Whether it has more than the names that it exports.
    pub(crate) fn has_symbols(&self) -> bool {
        self.with(".symtab").is_some()
    }

    pub(crate) fn symbols(&self) -> Option<&Symbols> {
        let read = || match self.with(".symtab") {
            Some(file) => Symbols::read(file, ".symtab", ".strtab"),
            None => Symbols::read(&self.elf, ".dynsym", ".dynstr"),
        };
        self.symbols.get_or_init(read).as_ref()
    }

    pub(crate) fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info
            .get_or_init(|| DebugInfo::read(self.with(".debug_info")?, self.supplement.as_ref()))
            .as_ref()
    }

    /// Whether its own code has lines. That of Rust's library may have them in any build.
    pub(crate) fn has_lines(&self) -> bool {
        *self.has_lines.get_or_init(|| {
            let main = self.symbols().and_then(|it| it.named(self.crates().main_symbol()));
            self.debug_info().is_some()
                && main.is_none_or(|it| self.locations(it.start).iter().any(|it| it.line.is_some()))
        })
    }

    fn crates(&self) -> &Crates {
        self.crates.get_or_init(|| Crates::of(&self.elf, self.symbols()))
    }

    pub(crate) fn is_rust(&self) -> bool {
        self.crates().is_rust()
    }

    pub(crate) fn rule(&self, address: u64) -> Option<Rc<FrameRule>> {
        cached(&self.rules, address, || {
            let native = || {
                self.call_frames.get_or_init(|| CallFrames::read(&self.elf)).as_ref()?.rule(address)
            };
            self.go.get().and_then(|it| it.rule(address)).or_else(native).map(Rc::new)
        })
    }

    /// The function with this instruction, after those that were inlined there.
    pub(crate) fn locations(&self, address: u64) -> Rc<[Location]> {
        cached(&self.locations, address, || {
            match self.go.get().and_then(|it| it.locations(address)) {
                Some(locations) => locations.into(),
                None => self.native_locations(address).into(),
            }
        })
    }

    fn native_locations(&self, address: u64) -> Vec<Location> {
        let debug = self.debug_info().filter(|_| self.go.get().is_none());
        let (mut calls, folder) =
            debug.map(|it| it.calls_at(address, MOST_INLINED)).unwrap_or_default();
        let outermost = calls.pop().unwrap_or_default();
        let symbol = self.symbols().and_then(|it| it.at(address));
        let location = |name: &str, call: &crate::dwarf::Call| {
            self.location(name, call.file.as_deref(), call.line, folder.as_deref())
        };
        let inlined = calls.iter().map(|it| Location {
            inlined: true,
            ..location(it.name.as_deref().unwrap_or("?"), it)
        });
        let outermost = match symbol.or(outermost.name.clone()) {
            Some(name) => location(&name, &outermost),
            None => {
                let start = self.rule(address).map_or(address, |it| it.function);
                Location {
                    function: format!("{}+{start:#x}", self.name()).into(),
                    ..Location::default()
                }
            }
        };
        inlined.chain([outermost]).collect()
    }

    /// `folder` is the one that it was compiled in.
    pub(crate) fn location(
        &self,
        mangled: &str,
        file: Option<&str>,
        line: Option<u32>,
        folder: Option<&str>,
    ) -> Location {
        let mut function = origin::demangled(mangled);
        let own = !self.is_library && self.crates().is_own(mangled, &function, file);
        let in_library = file.and_then(origin::in_library);
        if !function.split('<').next().is_some_and(|it| it.contains("::") || it.is_empty()) {
            function =
                in_library.and_then(|it| origin::with_module(&function, it)).unwrap_or(function);
        }
        let in_folder = file
            .zip(folder)
            .and_then(|(file, folder)| file.strip_prefix(folder)?.strip_prefix('/'));
        let shown = in_library
            .or(in_folder)
            .or(file)
            .map(|it| Arc::<str>::from(&it[..it.floor_char_boundary(400)]));
        if let Some((shown, file)) = shown.as_ref().zip(file).filter(|_| own) {
            self.sources.borrow_mut().insert(Arc::clone(shown), file.into());
        }
        Location {
            function: function.into(),
            line: line.filter(|&it| it > 0 && shown.is_some()),
            file: shown,
            own,
            inlined: false,
        }
    }

    /// The whole path of a file that one of its own locations has.
    pub(crate) fn source_path(&self, shown: &str) -> Option<PathBuf> {
        self.sources.borrow().get(shown).cloned().or_else(|| self.go.get().map(|_| shown.into()))
    }
}

fn cached<T: Clone>(cache: &RefCell<HashMap<u64, T>>, address: u64, make: impl FnOnce() -> T) -> T {
    if let Some(known) = cache.borrow().get(&address) {
        return known.clone();
    }
    let (made, mut cache) = (make(), cache.borrow_mut());
    if cache.len() >= MOST_CACHED {
        cache.clear();
    }
    cache.entry(address).or_insert(made).clone()
}
