//! From a trace's ids to bodies.

use foldhash::HashMap;

use crate::sim::graph::BodyId;

const PAGE: u32 = 32;

/// Ids come in runs, so neighbours share a page, and millions of them still fit the CPU's caches.
#[derive(Default)]
pub(super) struct BodiesById(HashMap<u32, Box<[Option<BodyId>; PAGE as usize]>>);

impl BodiesById {
    pub(super) fn get(&self, id: u32) -> Option<BodyId> {
        self.0.get(&(id / PAGE))?[(id % PAGE) as usize]
    }

    pub(super) fn entry(&mut self, id: u32) -> &mut Option<BodyId> {
        &mut self.0.entry(id / PAGE).or_default()[(id % PAGE) as usize]
    }
}
