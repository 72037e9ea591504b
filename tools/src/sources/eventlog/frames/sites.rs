//! What the threads of each label have done.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use sparktop_model::frame::Site;

use crate::sources::eventlog::facts::{LONGEST_TEXT, short};

/// A program may give every thread a label of its own.
const MOST_LABELS: usize = 1024;
/// A frame's `samples` are ticks of a timer. A log has exact times, so this is a fine one.
const TICK_NS: u64 = 1000;

/// The default is that of threads without a label.
#[derive(Clone, Copy, Default)]
pub(super) struct SiteNumber(u16);

const OTHERS: SiteNumber = SiteNumber(1);

#[derive(Default)]
struct Sums {
    name: Arc<str>,
    busy_ns: u64,
    runs: u64,
    run_ns: u64,
    longest_run_ns: u64,
    wait_ns: u64,
}

pub(super) struct Sites {
    sums: Vec<Sums>,
    numbers: HashMap<Box<[u8]>, SiteNumber>,
}

impl Default for Sites {
    fn default() -> Self {
        let named = |name: &str| Sums { name: name.into(), ..Sums::default() };
        let sums = vec![named("(no label)"), named("(other labels)")];
        Self { sums, numbers: HashMap::default() }
    }
}

impl Sites {
    pub(super) fn named(&mut self, label: &[u8]) -> SiteNumber {
        let label = &label[..label.len().min(LONGEST_TEXT + 4)];
        if let Some(&number) = self.numbers.get(label) {
            return number;
        }
        if self.numbers.len() >= MOST_LABELS {
            return OTHERS;
        }
        // Different bytes can make the same text, and a frame names each site once.
        let name = short(label);
        let place = self.sums.iter().position(|it| *it.name == name).unwrap_or_else(|| {
            self.sums.push(Sums { name: name.into(), ..Sums::default() });
            self.sums.len() - 1
        });
        self.numbers.insert(label.into(), SiteNumber(place as u16));
        SiteNumber(place as u16)
    }

    pub(super) fn name(&self, site: SiteNumber) -> Arc<str> {
        Arc::clone(&self.sums[usize::from(site.0)].name)
    }

    #[inline]
    pub(super) fn add_busy(&mut self, site: SiteNumber, ns: u64) {
        let sums = &mut self.sums[usize::from(site.0)];
        sums.busy_ns = sums.busy_ns.saturating_add(ns);
    }

    #[inline]
    pub(super) fn add_wait(&mut self, site: SiteNumber, ns: u64) {
        let sums = &mut self.sums[usize::from(site.0)];
        sums.wait_ns = sums.wait_ns.saturating_add(ns);
    }

    #[inline]
    pub(super) fn add_run(&mut self, site: SiteNumber, ns: u64) {
        let sums = &mut self.sums[usize::from(site.0)];
        (sums.runs, sums.run_ns) = (sums.runs + 1, sums.run_ns.saturating_add(ns));
        sums.longest_run_ns = sums.longest_run_ns.max(ns);
    }

    /// Those that have run, the busiest first.
    pub(super) fn list(&self, has_waits: bool) -> Vec<Site> {
        let site = |sums: &Sums| Site {
            site: Arc::clone(&sums.name),
            samples: sums.busy_ns / TICK_NS,
            longest_run_ns: sums.longest_run_ns,
            timed_runs: Some(sums.runs),
            timed_run_ns: Some(sums.run_ns),
            timed_wait_ns: has_waits.then_some(sums.wait_ns),
            busy_ns: Some(sums.busy_ns),
            ..Site::default()
        };
        let have_run = self.sums.iter().filter(|it| it.busy_ns > 0 || it.runs > 0);
        let mut sites: Vec<_> = have_run.map(site).collect();
        sites.sort_by_key(|site| Reverse(site.samples));
        sites
    }
}
