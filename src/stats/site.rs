//! Spawn sites and labels as small numbers, so that a processor can publish what it is running
//! with one store.

use std::cell::Cell;
use std::collections::HashMap;
use std::num::NonZeroU32;
use std::panic::Location;
use std::sync::{Arc, LazyLock, RwLock};

use crate::lock::Unpoisoned;

/// Labels can be made at run time, so their number and length are bounded.
const MAX_LABELS: usize = 1024;
const MAX_LABEL_BYTES: usize = 200;
/// The name shared by all labels past [`MAX_LABELS`].
const OTHER_LABELS: &str = "(other labels)";

const CACHE_SLOTS: usize = 64;

/// Where a spark was made. It gets a [`SiteId`] only when that is needed.
pub(crate) type CallSite = &'static Location<'static>;

/// A label or a place in the source. Equal names have equal ids throughout the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SiteId(NonZeroU32);

#[derive(Default)]
struct SiteTable {
    names: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, SiteId>,
    /// By the address of the `Location`, which saves formatting its name again.
    locations: HashMap<usize, SiteId>,
    labels: usize,
}

static TABLE: LazyLock<RwLock<SiteTable>> = LazyLock::new(RwLock::default);

thread_local! {
    /// Spares `spawn` the table's lock.
    static RECENT: [Cell<Option<(usize, SiteId)>>; CACHE_SLOTS] =
        const { [const { Cell::new(None) }; CACHE_SLOTS] };
}

impl SiteTable {
    fn intern(&mut self, name: &str) -> SiteId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = SiteId(NonZeroU32::MIN.saturating_add(self.names.len() as u32));
        let name = Arc::<str>::from(name);
        self.names.push(Arc::clone(&name));
        self.ids.insert(name, id);
        id
    }

    fn known_label(&self, label: &str) -> Option<SiteId> {
        let overflow = || self.ids.get(OTHER_LABELS).filter(|_| self.labels >= MAX_LABELS);
        self.ids.get(label).or_else(overflow).copied()
    }

    fn add_label(&mut self, label: &str) -> SiteId {
        if let Some(id) = self.known_label(label) {
            id
        } else if self.labels < MAX_LABELS {
            self.labels += 1;
            self.intern(label)
        } else {
            self.intern(OTHER_LABELS)
        }
    }
}

impl SiteId {
    #[inline]
    pub(crate) fn of_location(location: &'static Location<'static>) -> Self {
        let address = std::ptr::from_ref(location).addr();
        RECENT.with(|recent| {
            let slot = &recent[address / size_of::<Location>() % CACHE_SLOTS];
            match slot.get() {
                Some((cached, id)) if cached == address => id,
                _ => {
                    let id = Self::look_up(location, address);
                    slot.set(Some((address, id)));
                    id
                }
            }
        })
    }

    #[cold]
    fn look_up(location: &Location<'_>, address: usize) -> Self {
        let known = TABLE.read().unpoisoned().locations.get(&address).copied();
        known.unwrap_or_else(|| {
            let mut table = TABLE.write().unpoisoned();
            let id = table.intern(&format!("{}:{}", location.file(), location.line()));
            table.locations.insert(address, id);
            id
        })
    }

    pub(crate) fn of_label(label: &str) -> Self {
        let label = &label[..label.floor_char_boundary(MAX_LABEL_BYTES)];
        let known = TABLE.read().unpoisoned().known_label(label);
        known.unwrap_or_else(|| TABLE.write().unpoisoned().add_label(label))
    }

    pub(crate) fn name(self) -> Arc<str> {
        Arc::clone(&TABLE.read().unpoisoned().names[self.0.get() as usize - 1])
    }

    /// For storing in an atomic, where 0 is no site.
    #[inline]
    pub(crate) fn pack(site: Option<Self>) -> u32 {
        site.map_or(0, |site| site.0.get())
    }

    #[inline]
    pub(crate) fn unpack(packed: u32) -> Option<Self> {
        NonZeroU32::new(packed).map(Self)
    }
}

/// Time outside a label that is put down to wrappers and clock reads.
const WRAPPER_NS: u64 = 10_000;

/// A stretch of one poll.
#[derive(Clone, Copy)]
pub(crate) struct PollPart {
    pub(crate) site: SiteId,
    pub(crate) ns: u64,
}

impl PollPart {
    /// A stretch of a poll goes by the name of a label inside it, unless it mostly ran outside.
    pub(crate) fn named(site: SiteId, ns: u64, inner: Option<Self>) -> Self {
        let inner = inner.filter(|inner| ns.saturating_sub(inner.ns) <= inner.ns.max(WRAPPER_NS));
        Self { site: inner.map_or(site, |inner| inner.site), ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_past_the_limit_share_one_name() {
        let mut table = SiteTable::default();
        let first = table.add_label("first");
        for number in 0..3 * MAX_LABELS {
            table.add_label(&format!("user {number}"));
        }
        assert_eq!(table.names.len(), MAX_LABELS + 1);
        assert_eq!(table.add_label("first"), first);
        assert_eq!(table.add_label("new"), table.ids[OTHER_LABELS]);
    }

    #[test]
    fn a_long_label_is_cut_between_characters() {
        assert_eq!(*SiteId::of_label(&"€".repeat(500)).name(), "€".repeat(66));
    }
}
