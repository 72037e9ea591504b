//! The sparks that were sampled during a window. All of it is estimated.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Change, Window};
use crate::sparks::{Fate, Sizes, SparkDepth, SparkProfile, SparkSite};
use crate::units::share;

/// How the profile grew in a window.
#[derive(Clone, Debug, Default)]
pub struct ProfileChange {
    /// Every site so far, the one with the most sparks in the window first.
    pub sites: Vec<SparkSite>,
    /// The sizes at each depth, from 0 to the deepest so far.
    pub depths: Vec<Sizes>,
}

/// The depth from which sparks are smaller than some size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    /// The first depth at which to make no sparks.
    pub depth: usize,
    /// The share of the sparks that are shallower, and so would still be made.
    pub kept: f64,
}

impl Cutoff {
    /// How many times the work a leaf would do, since the sparks that are kept share all of it. It
    /// has one figure, as it rests on a few samples of the shallow sparks.
    pub fn leaf_growth(self) -> Option<f64> {
        let times = (self.kept > 0.0).then(|| self.kept.recip())?;
        let unit = 10_f64.powf(times.log10().floor());
        Some((times / unit).round() * unit)
    }
}

impl Window<'_> {
    /// The share of busy time that went to making sparks.
    pub fn making_share(&self) -> Option<f64> {
        // One spark's cost is measured apart from the program, so the product can overshoot.
        Some(share(self.making_ns(), self.total().work_ns())?.min(1.0))
    }

    /// `None` until there have been sparks.
    pub fn spark_profile(&self) -> Option<ProfileChange> {
        self.elapsed_ns()?;
        let (later, none) = (self.later.sparks.as_ref()?, SparkProfile::default());
        let earlier = self.earlier_profile().unwrap_or(&none);

        // Sites and depths are listed from their first sample on, so a new one began at zero.
        let was: HashMap<_, _> = earlier.sites.iter().map(|it| (&it.site, it)).collect();
        let new = SparkSite::default();
        let since = |now: &SparkSite| now.since(was.get(&now.site).unwrap_or(&&new));
        let mut sites: Vec<_> = later.sites.iter().filter_map(since).collect();
        sites.sort_by_key(|site| Reverse(site.sparks()));

        let mut depths = Vec::new();
        for now in later.depths.iter().filter(|it| it.depth <= SparkDepth::DEEPEST) {
            let was = earlier.depths.iter().find(|it| it.depth == now.depth);
            let rise = now.sizes.since(was.map_or(&new.sizes, |it| &it.sizes));
            depths.resize(depths.len().max(now.depth + 1), Sizes::default());
            depths[now.depth] = rise.unwrap_or_default();
        }
        Some(ProfileChange { sites, depths })
    }

    pub(super) fn making_ns(&self) -> Option<u64> {
        let before = self.earlier_profile().map_or(0, |it| it.making_ns);
        self.later.sparks.as_ref()?.making_ns.checked_sub(before)
    }

    fn earlier_profile(&self) -> Option<&SparkProfile> {
        self.earlier?.sparks.as_ref()
    }
}

impl ProfileChange {
    /// The sizes at all depths together.
    pub fn sizes(&self) -> Sizes {
        Sizes::sum(&self.depths)
    }

    /// The depth from which the mean size is under `size_ns`, if it gets that small.
    pub fn cutoff(&self, size_ns: u64) -> Option<Cutoff> {
        // One stray sample can put a depth on the wrong side, so take the split that the most
        // samples agree with rather than the first crossing.
        let (mut lead, mut best) = (0_i128, None);
        for (depth, sizes) in self.depths.iter().enumerate().rev() {
            let Some(mean_ns) = sizes.mean_ns() else { continue };
            lead += i128::from(sizes.samples) * if mean_ns < size_ns { 1 } else { -1 };
            if lead > best.map_or(0, |(lead, _)| lead) {
                best = Some((lead, depth));
            }
        }
        let (_, depth) = best?;
        let kept = Sizes::sum(&self.depths[..depth]).sparks();
        Some(Cutoff { depth, kept: share(Some(kept), Some(self.sizes().sparks()))? })
    }
}

impl SparkSite {
    /// The estimated number of its sparks.
    pub fn sparks(&self) -> u64 {
        self.fates.values().copied().fold(0, u64::saturating_add)
    }

    /// The share of them that met this fate.
    pub fn share_of(&self, fate: Fate) -> Option<f64> {
        share(Some(self.count_of(fate)), Some(self.sparks()))
    }

    fn count_of(&self, fate: Fate) -> u64 {
        self.fates.get(&fate).copied().unwrap_or(0)
    }

    fn since(&self, was: &Self) -> Option<Self> {
        let rise = |fate| Some((fate, self.count_of(fate).checked_sub(was.count_of(fate))?));
        let fates = Change::FATES.into_iter().map(rise).filter(|it| !matches!(it, Some((_, 0))));
        Some(Self {
            site: self.site.clone(),
            samples: self.samples.checked_sub(was.samples)?,
            fates: fates.collect::<Option<_>>()?,
            sizes: self.sizes.since(&was.sizes)?,
        })
    }
}
