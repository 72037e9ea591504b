//! The lengths of polls, in all and by site.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use sparktop_model::frame::Site;
use sparktop_model::latency::{Latency, empty_histogram};

use crate::stats::site::{PollPart, SiteId};

pub(super) struct RunProfile {
    runs: Histogram<u64>,
    /// Most programs have few sites, and then this is quicker than hashing.
    sites: BTreeMap<SiteId, Site>,
}

impl Default for RunProfile {
    fn default() -> Self {
        Self { runs: empty_histogram(), sites: BTreeMap::new() }
    }
}

impl RunProfile {
    pub(super) fn add_run(&mut self, run: PollPart) {
        // It grows to fit, and refuses only times of more than a century.
        let _ = self.runs.record(run.ns);
        self.site(run.site).add_timed_run(run.ns, None);
    }

    /// A tick that stands for `step_ns` found a worker in a poll of `site` that has lasted so long.
    pub(super) fn saw_running(&mut self, site: SiteId, step_ns: u64, so_far_ns: u64) {
        self.site(site).add_tick(step_ns, so_far_ns);
    }

    /// Adds the runs of a report's profile.
    pub(super) fn absorb(&mut self, other: Self) {
        let _ = self.runs.add(other.runs);
        for (id, more) in other.sites {
            let site = self.site(id);
            let add = |sum: Option<u64>, more: Option<u64>| Some(sum?.saturating_add(more?));
            site.longest_run_ns = site.longest_run_ns.max(more.longest_run_ns);
            site.timed_runs = add(site.timed_runs, more.timed_runs);
            site.timed_run_ns = add(site.timed_run_ns, more.timed_run_ns);
        }
    }

    fn site(&mut self, id: SiteId) -> &mut Site {
        self.sites.entry(id).or_insert_with(|| Site {
            site: id.name(),
            busy_ns: Some(0),
            timed_runs: Some(0),
            timed_run_ns: Some(0),
            ..Site::default()
        })
    }

    pub(super) fn runs(&self) -> Latency {
        self.runs.clone().into()
    }

    /// The most sampled first.
    pub(super) fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::from_iter(self.sites.values().cloned());
        sites.sort_by_key(|site| Reverse((site.samples, site.timed_run_ns)));
        sites
    }
}
