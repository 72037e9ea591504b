//! Adding up the threads' time by stack, in bounded memory.

use std::collections::{BTreeMap, HashMap};

use crate::inspection::Inspection;
use crate::stack::{Location, Profile, ProfileEntry, Stack};

/// From so many entries on, new stacks lose their lines, then their inner calls, and at last all.
const COARSER_AT: [usize; 3] = [800, 1200, 1500];
const COARSEST_DEPTH: usize = 8;
const MOST_REMEMBERED: usize = 20_000;

#[derive(Default)]
pub(super) struct Profiler {
    entries: BTreeMap<u64, ProfileEntry>,
    /// From the id of a stack as it was read to that of its entry.
    remembered: HashMap<u64, u64>,
}

impl Profiler {
    pub(super) fn add(&mut self, look: &Inspection, step_ns: u64) {
        for sample in look.samples.iter().filter(|it| !it.stack.is_empty()) {
            self.entry(&sample.stack).cpu_ns += sample.cpu_ns;
        }
        for thread in
            look.threads.iter().filter(|it| it.party.wait.is_some() && !it.party.stack.is_empty())
        {
            self.entry(&thread.party.stack).wait_ns += step_ns;
        }
    }

    fn entry(&mut self, stack: &Stack) -> &mut ProfileEntry {
        if self.remembered.len() >= MOST_REMEMBERED {
            self.remembered.clear();
        }
        let id = *self.remembered.entry(stack.id()).or_insert_with(|| {
            let coarseness =
                COARSER_AT.iter().filter(|&&count| self.entries.len() >= count).count();
            let known = (0..coarseness)
                .map(|it| lean(stack, it).id())
                .find(|id| self.entries.contains_key(id));
            known.unwrap_or_else(|| {
                let stack = lean(stack, coarseness);
                self.entries
                    .entry(stack.id())
                    .or_insert(ProfileEntry { stack, ..ProfileEntry::default() })
                    .stack
                    .id()
            })
        });
        self.entries.entry(id).or_default()
    }

    pub(super) fn profile(&self) -> Option<Profile> {
        let entries = Vec::from_iter(self.entries.values().cloned());
        (!entries.is_empty()).then_some(Profile { partial: false, entries })
    }
}

fn lean(stack: &Stack, coarseness: usize) -> Stack {
    let kept = Vec::from_iter(stack.locations().iter().filter(|it| it.own || !it.inlined));
    let inner = match coarseness {
        0 | 1 => 0,
        2 => kept.len().saturating_sub(COARSEST_DEPTH),
        _ => return Stack::of_the_rest(),
    };
    Stack::new(kept[inner..].iter().map(|&it| match it.own && coarseness == 0 {
        true => it.clone(),
        false => Location { file: None, line: None, ..it.clone() },
    }))
}
