//! What each spawn site did during a window.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Window;
use crate::frame::Site;
use crate::units::share;

/// One site's part in a window. All of it is sampled.
#[derive(Clone, Debug, PartialEq)]
pub struct SiteChange<'a> {
    /// The site at the end of the window, with its totals.
    pub site: &'a Site,
    /// Timer ticks that found it running.
    pub samples: Option<u64>,
    /// Its share of the ticks that found any site running.
    pub share: Option<f64>,
    /// How many of its polls were timed.
    pub timed_runs: Option<u64>,
    /// The mean length of those polls.
    pub mean_run_ns: Option<u64>,
    /// The mean ready wait before them.
    pub mean_wait_ns: Option<u64>,
}

impl<'a> Window<'a> {
    /// Every site of the last frame, the most sampled in this window first.
    pub fn sites(&self) -> Vec<SiteChange<'a>> {
        let earlier = self.earlier.iter().flat_map(|frame| &frame.sites);
        let earlier: HashMap<&str, &Site> = earlier.map(|site| (&*site.site, site)).collect();
        let change = |site: &'a Site| {
            // A site is listed from its first sample on, so a new one began at zero.
            let rise = |field: fn(&Site) -> Option<u64>| {
                self.elapsed_ns()?;
                field(site)?
                    .checked_sub(earlier.get(&*site.site).and_then(|was| field(was)).unwrap_or(0))
            };
            let timed_runs = rise(|site| site.timed_runs);
            SiteChange {
                site,
                samples: rise(|site| Some(site.samples)),
                share: None,
                timed_runs,
                mean_run_ns: mean(rise(|site| site.timed_run_ns), timed_runs),
                mean_wait_ns: mean(rise(|site| site.timed_wait_ns), timed_runs),
            }
        };
        let mut sites: Vec<_> = self.later.sites.iter().map(change).collect();
        let all = sites.iter().filter_map(|site| site.samples).reduce(u64::saturating_add);
        sites.iter_mut().for_each(|site| site.share = share(site.samples, all));
        sites.sort_by_key(|site| Reverse((site.samples, site.timed_runs)));
        sites
    }
}

fn mean(sum: Option<u64>, count: Option<u64>) -> Option<u64> {
    sum?.checked_div(count?)
}
