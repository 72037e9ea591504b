//! One unit's outline: its namespaces, and what is directly in them. Entries have no link to their parents.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use gimli::{AttributeValue, DwTag, Dwarf, Unit, UnitHeader, UnitOffset};

use super::Entry;
use crate::elf::Section;

/// The parent of those that are in no namespace.
const TOP: u32 = u32::MAX;
const MOST_ITEMS: usize = 4 << 20;

pub(super) struct IndexedUnit {
    pub(super) dwarf: Arc<Dwarf<Section>>,
    pub(super) unit: Unit<Section>,
    /// Its offset in the section.
    pub(super) start: usize,
    /// By offset.
    items: Vec<Item>,
    functions: Vec<(Range<u64>, u32)>,
}

#[derive(Clone, Copy)]
struct Item {
    offset: u32,
    /// An index of the items.
    parent: u32,
    tag: DwTag,
}

impl IndexedUnit {
    /// A damaged one has what comes before the damage.
    pub(super) fn read(dwarf: &Arc<Dwarf<Section>>, header: UnitHeader<Section>) -> Option<Self> {
        let (start, unit) = (header.debug_info_offset()?.0, dwarf.unit(header).ok()?);
        let (mut items, mut functions) = Default::default();
        outline(dwarf, &unit, &mut items, &mut functions);
        Some(Self { dwarf: Arc::clone(dwarf), unit, start, items, functions })
    }

    pub(super) fn function_at(&self, address: u64) -> Option<UnitOffset> {
        self.functions.iter().find(|it| it.0.contains(&address)).map(|it| UnitOffset(it.1 as usize))
    }

    fn entry(self: &Rc<Self>, item: &Item) -> Option<Entry> {
        Entry::at(self, UnitOffset(item.offset as usize))
    }

    fn name(self: &Rc<Self>, item: &Item) -> Option<String> {
        self.entry(item)?.text(gimli::DW_AT_name)
    }

    pub(super) fn scope_of(self: &Rc<Self>, offset: UnitOffset) -> Vec<String> {
        let item = self
            .items
            .binary_search_by_key(&offset.0, |it| it.offset as usize)
            .ok()
            .map(|at| &self.items[at]);
        let parents = std::iter::successors(item, |it| self.items.get(it.parent as usize)).skip(1);
        let mut names = Vec::from_iter(parents.filter_map(|it| self.name(it)));
        names.reverse();
        names
    }

    /// The indices of the items with this path.
    fn with_path(self: &Rc<Self>, path: &[&str]) -> Vec<u32> {
        path.iter().enumerate().fold(vec![TOP], |parents, (depth, name)| {
            let may_be = |it: &Item| {
                parents.contains(&it.parent)
                    && (depth + 1 == path.len() || it.tag == gimli::DW_TAG_namespace)
            };
            let items = (0..).zip(&self.items).filter(|_| !parents.is_empty());
            items
                .filter(|(_, it)| may_be(it) && self.name(it).as_deref() == Some(name))
                .map(|it| it.0)
                .collect()
        })
    }

    pub(super) fn named(self: &Rc<Self>, path: &[&str]) -> Vec<Entry> {
        self.with_path(path)
            .into_iter()
            .filter_map(|at| self.entry(self.items.get(at as usize)?))
            .collect()
    }

    /// Those in this namespace, or in any within it.
    pub(super) fn variables_within(self: &Rc<Self>, path: &[&str]) -> Vec<Entry> {
        let namespaces = self.with_path(path);
        let is_within = |it: &&Item| {
            std::iter::successors(Some(*it), |it| self.items.get(it.parent as usize))
                .any(|it| namespaces.contains(&it.parent))
        };
        self.items
            .iter()
            .filter(|it| it.tag == gimli::DW_TAG_variable)
            .filter(is_within)
            .filter_map(|it| self.entry(it))
            .collect()
    }
}

fn outline(
    dwarf: &Dwarf<Section>,
    unit: &Unit<Section>,
    items: &mut Vec<Item>,
    functions: &mut Vec<(Range<u64>, u32)>,
) -> Option<()> {
    let (mut entries, mut namespaces) = (unit.entries_raw(None).ok()?, Vec::<u32>::new());
    while !entries.is_empty() && items.len().max(functions.len()) < MOST_ITEMS {
        let (offset, depth) = (
            u32::try_from(entries.next_offset().0).ok()?,
            usize::try_from(entries.next_depth()).ok()?,
        );
        let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
        let tag = abbreviation.tag();
        namespaces.truncate(depth.saturating_sub(1));
        if depth == namespaces.len() + 1 && tag != gimli::DW_TAG_pointer_type {
            items.push(Item { offset, parent: namespaces.last().copied().unwrap_or(TOP), tag });
            namespaces.extend((tag == gimli::DW_TAG_namespace).then(|| items.len() as u32 - 1));
        }
        let has_code = |it: &gimli::AttributeSpecification| {
            [gimli::DW_AT_low_pc, gimli::DW_AT_ranges].contains(&it.name())
        };
        if tag != gimli::DW_TAG_subprogram || !abbreviation.attributes().iter().any(has_code) {
            entries.skip_attributes(abbreviation.attributes()).ok()?;
            continue;
        }
        let mut attributes = Vec::new();
        entries.read_attributes(abbreviation.attributes(), &mut attributes).ok()?;
        let die = gimli::DebuggingInformationEntry::new(
            tag,
            false,
            attributes,
            UnitOffset(offset as usize),
        );
        // The linker leaves a function that it has dropped at address 0.
        if !matches!(die.attr_value(gimli::DW_AT_low_pc), Some(AttributeValue::Addr(0)))
            && let Ok(mut ranges) = dwarf.die_ranges(unit, &die)
        {
            functions.extend(
                std::iter::from_fn(|| ranges.next().ok()?)
                    .take(64)
                    .map(|it| (it.begin..it.end, offset)),
            );
        }
    }
    Some(())
}
