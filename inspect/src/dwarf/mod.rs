//! Debug info: lines and inlined calls, the [`types`] of what is in memory, and a frame's [`variables`].
//! Only the units that are asked about are read.

mod index;
mod route;
mod types;
mod variables;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, DwAt, Dwarf, Reader, SectionId, UnitOffset};

use self::index::IndexedUnit;
pub(crate) use self::route::{Route, Value};
pub(crate) use self::types::{Field, Form, Type, Variant};
pub(crate) use self::variables::Variable;
use crate::elf::{Elf, Section};

/// An entry's offset in the section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EntryId(usize);

/// With its offset.
type LazyUnit = (usize, OnceCell<Option<Rc<IndexedUnit>>>);
/// The type that a route starts from, and its path.
type RouteKey = (EntryId, &'static str);

pub(crate) struct DebugInfo {
    dwarf: Arc<Dwarf<Section>>,
    lines: addr2line::Context<Section>,
    units: OnceCell<Vec<LazyUnit>>,
    types: RefCell<HashMap<EntryId, Option<Rc<Type>>>>,
    /// The crate of each unit, in their order.
    crates: OnceCell<Vec<Option<String>>>,
    routes: RefCell<HashMap<RouteKey, Option<Rc<Route>>>>,
}

/// A function at an instruction, as debug info has it.
#[derive(Default)]
pub(crate) struct Call {
    /// Mangled, where that is known.
    pub(crate) name: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
}

/// An entry with its unit.
#[derive(Clone)]
pub(crate) struct Entry {
    unit: Rc<IndexedUnit>,
    die: gimli::DebuggingInformationEntry<Section>,
}

impl DebugInfo {
    #[allow(clippy::arc_with_non_send_sync, reason = "addr2line wants one")]
    pub(crate) fn read(file: &Elf, supplement: Option<&Elf>) -> Option<Self> {
        let load = |file: &Elf| {
            let section = |id: SectionId| {
                file.section(id.name())
                    .or_else(|| file.section(".shstrtab")?.split(0).ok())
                    .ok_or(())
            };
            Dwarf::load(section).ok()
        };
        let mut dwarf = load(file)?;
        supplement.and_then(load).into_iter().for_each(|it| dwarf.set_sup(it));
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let dwarf = Arc::new(dwarf);
        let (units, types, crates, routes) = Default::default();
        Some(Self {
            lines: addr2line::Context::from_arc_dwarf(Arc::clone(&dwarf)).ok()?,
            dwarf,
            units,
            types,
            crates,
            routes,
        })
    }

    /// Innermost first, and the folder that they were compiled in.
    pub(crate) fn calls_at(&self, address: u64, most: usize) -> (Vec<Call>, Option<String>) {
        let Ok(mut frames) = self.lines.find_frames(address).skip_all_loads() else {
            return Default::default();
        };
        let call = |frame: addr2line::Frame<Section>| Call {
            name: frame.function.and_then(|it| Some(it.raw_name().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|it| Some(it.file?.to_owned())),
            line: frame.location.and_then(|it| it.line),
        };
        let calls = std::iter::from_fn(|| frames.next().ok()?).take(most).map(call).collect();
        let unit = self.lines.find_dwarf_and_unit(address).skip_all_loads();
        (calls, unit.and_then(|it| text(it.comp_dir.as_ref()?)))
    }

    fn unit_starts(&self) -> &[LazyUnit] {
        self.units.get_or_init(|| {
            let mut headers = self.dwarf.units();
            std::iter::from_fn(|| {
                Some((headers.next().ok()??.debug_info_offset()?.0, OnceCell::new()))
            })
            .collect()
        })
    }

    fn unit_around(&self, offset: usize) -> Option<Rc<IndexedUnit>> {
        let units = self.unit_starts();
        let (start, unit) = units[..units.partition_point(|it| it.0 <= offset)].last()?;
        let read = || {
            IndexedUnit::read(&self.dwarf, self.dwarf.unit_header(DebugInfoOffset(*start)).ok()?)
                .map(Rc::new)
        };
        unit.get_or_init(read).clone()
    }

    pub(crate) fn entry(&self, id: EntryId) -> Option<Entry> {
        let unit = self.unit_around(id.0)?;
        Entry::at(&unit, UnitOffset(id.0 - unit.start))
    }

    /// The function whose code has this address.
    pub(crate) fn function_at(&self, address: u64) -> Option<Entry> {
        let start =
            self.lines.find_dwarf_and_unit(address).skip_all_loads()?.header.debug_info_offset()?;
        let unit = self.unit_around(start.0)?;
        Entry::at(&unit, unit.function_at(address)?)
    }

    /// The entry with this path in the unit of `near`, or else in a unit of the crate that the path begins with.
    pub(crate) fn find_near(
        &self,
        path: &[&str],
        near: EntryId,
        is_it: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let mut units =
            self.unit_around(near.0).into_iter().chain(self.units_of_crate(path.first()?));
        units.find_map(|unit| unit.named(path).into_iter().find(&is_it))
    }

    /// A `static` with this path: its type, and the address that it was linked for.
    pub(crate) fn global(&self, path: &[&str]) -> Option<(Rc<Type>, u64)> {
        self.units_of_crate(path.first()?).flat_map(|unit| unit.named(path)).find_map(|variable| {
            let expression = variable.die.attr(gimli::DW_AT_location)?.exprloc_value()?;
            match expression.operations(variable.unit.unit.encoding()).next().ok()?? {
                gimli::Operation::Address { address } => Some((self.type_of(&variable)?, address)),
                _ => None,
            }
        })
    }

    /// The entry with this path for which `is_it` holds. The unit of `near` is tried first, and then all.
    pub(crate) fn find(
        &self,
        path: &[&str],
        near: EntryId,
        is_it: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let starts = [near.0].into_iter().chain(self.unit_starts().iter().map(|it| it.0));
        starts
            .filter_map(|start| self.unit_around(start))
            .find_map(|unit| unit.named(path).into_iter().find(&is_it))
    }

    /// A thread-local that `thread_local!` has declared with this path: its type, and its offset among those of the binary.
    pub(crate) fn thread_local(&self, path: &[&str]) -> Option<(Rc<Type>, u64)> {
        self.units_of_crate(path.first()?).find_map(|unit| {
            let variables = unit.variables_within(path);
            let placed = variables.iter().filter_map(|variable| {
                let expression = variable.die.attr(gimli::DW_AT_location)?.exprloc_value()?;
                let mut operations = expression.operations(unit.unit.encoding());
                let (gimli::Operation::UnsignedConstant { value }, gimli::Operation::TLS) =
                    (operations.next().ok()??, operations.next().ok()??)
                else {
                    return None;
                };
                Some((self.type_of(variable)?, value))
            });
            // Without optimisation there is one with a destructor and one without. The linker drops the
            // unused one, which leaves it the offset 0. The one with a destructor is the larger.
            placed
                .filter(|it| it.1 <= u32::MAX.into())
                .max_by_key(|(of_type, offset)| (*offset, of_type.size))
        })
    }

    /// rustc names a unit after its crate.
    fn units_of_crate(&self, name: &str) -> impl Iterator<Item = Rc<IndexedUnit>> {
        let crate_of = |start: usize| {
            let header = self.dwarf.unit_header(DebugInfoOffset(start)).ok()?;
            let abbreviations = self.dwarf.abbreviations(&header).ok()?;
            let root = header.entry(&abbreviations, header.root_offset()).ok()?;
            let AttributeValue::DebugStrRef(name) = root.attr_value(gimli::DW_AT_name)? else {
                return None;
            };
            Some(
                text(&self.dwarf.string(name).ok()?)?
                    .split_once("/@/")?
                    .1
                    .split('.')
                    .next()?
                    .to_owned(),
            )
        };
        let crates = move || {
            self.crates.get_or_init(|| self.unit_starts().iter().map(|it| crate_of(it.0)).collect())
        };
        let units =
            std::iter::once_with(crates).flat_map(|crates| self.unit_starts().iter().zip(crates));
        units
            .filter(move |it| it.1.as_deref() == Some(name))
            .filter_map(|(unit, _)| self.unit_around(unit.0))
    }

    /// The entry itself, and those that it completes or is an instance of.
    pub(crate) fn with_origins(&self, entry: Entry) -> impl Iterator<Item = Entry> {
        let origin = |it: &Entry| {
            self.entry(
                it.reference(gimli::DW_AT_abstract_origin)
                    .or(it.reference(gimli::DW_AT_specification))?,
            )
        };
        std::iter::successors(Some(entry), origin).take(4)
    }

    pub(crate) fn name_of(&self, entry: &Entry) -> Option<String> {
        self.with_origins(entry.clone()).find_map(|it| it.text(gimli::DW_AT_name))
    }

    pub(crate) fn type_of(&self, entry: &Entry) -> Option<Rc<Type>> {
        self.type_at(
            self.with_origins(entry.clone()).find_map(|it| it.reference(gimli::DW_AT_type))?,
        )
    }

    /// That of its first parameter.
    pub(crate) fn first_parameter(&self, function: &Entry) -> Option<Rc<Type>> {
        let mut children = self.with_origins(function.clone()).flat_map(|it| it.children());
        self.type_of(&children.find(|it| it.tag() == gimli::DW_TAG_formal_parameter)?)
    }

    /// The type that a generic function has for this parameter.
    pub(crate) fn type_argument(&self, function: &Entry, name: &str) -> Option<Rc<Type>> {
        let mut children = self.with_origins(function.clone()).flat_map(|it| it.children());
        let is_it = |it: &Entry| {
            it.tag() == gimli::DW_TAG_template_type_parameter
                && it.text(gimli::DW_AT_name).as_deref() == Some(name)
        };
        self.type_of(&children.find(is_it)?)
    }
}

impl Entry {
    const MOST_CHILDREN: usize = 4096;

    fn at(unit: &Rc<IndexedUnit>, offset: UnitOffset) -> Option<Self> {
        Some(Self { die: unit.unit.entry(offset).ok()?, unit: Rc::clone(unit) })
    }

    pub(crate) fn id(&self) -> EntryId {
        EntryId(self.unit.start + self.die.offset().0)
    }

    pub(crate) fn tag(&self) -> gimli::DwTag {
        self.die.tag()
    }

    pub(crate) fn text(&self, attribute: DwAt) -> Option<String> {
        text(&self.unit.dwarf.attr_string(&self.unit.unit, self.die.attr_value(attribute)?).ok()?)
    }

    fn number(&self, attribute: DwAt) -> Option<u64> {
        self.die.attr(attribute)?.udata_value()
    }

    fn reference(&self, attribute: DwAt) -> Option<EntryId> {
        match self.die.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => {
                Some(EntryId(self.unit.start.checked_add(offset.0)?))
            }
            AttributeValue::DebugInfoRef(offset) => Some(EntryId(offset.0)),
            _ => None,
        }
    }

    pub(crate) fn is_declaration(&self) -> bool {
        self.die.has_attr(gimli::DW_AT_declaration)
    }

    pub(crate) fn children(&self) -> Vec<Self> {
        let Ok(mut tree) = self.unit.unit.entries_tree(Some(self.die.offset())) else {
            return Vec::new();
        };
        let Ok(mut children) = tree.root().map(gimli::EntriesTreeNode::children) else {
            return Vec::new();
        };
        let next = || {
            Some(Self { die: children.next().ok()??.entry().clone(), unit: Rc::clone(&self.unit) })
        };
        std::iter::from_fn(next).take(Self::MOST_CHILDREN).collect()
    }

    /// The namespaces around it, outermost first.
    pub(crate) fn scope(&self) -> Vec<String> {
        self.unit.scope_of(self.die.offset())
    }

    /// Where it is declared: the file's whole path, the line, and the folder that it was compiled in.
    pub(crate) fn place(&self) -> Option<(String, u32, Option<String>)> {
        let IndexedUnit { dwarf, unit, .. } = &*self.unit;
        let AttributeValue::FileIndex(index) = self.die.attr_value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let header = unit.line_program.as_ref()?.header();
        let (file, part) = (header.file(index)?, |it| text(&dwarf.attr_string(unit, it).ok()?));
        let folder = unit.comp_dir.as_ref().and_then(text);
        let parts = [folder.clone(), file.directory(header).and_then(part), part(file.path_name())];
        let path = std::path::PathBuf::from_iter(parts.into_iter().flatten());
        Some((
            path.to_string_lossy().into_owned(),
            self.number(gimli::DW_AT_decl_line)?.try_into().ok()?,
            folder,
        ))
    }
}

fn text(bytes: &Section) -> Option<String> {
    Some(bytes.to_string_lossy().ok()?.into_owned())
}
