//! Sums, differences and means of sampled spark sizes.

use crate::sparks::Sizes;
use crate::units::share;

impl Sizes {
    /// The estimated number of sparks.
    pub fn sparks(&self) -> u64 {
        self.decades.into_iter().fold(0, u64::saturating_add)
    }

    /// `None` without samples.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.sparks())
    }

    /// The share of the sparks in each size class.
    pub fn shares(&self) -> [Option<f64>; Self::DECADES] {
        self.decades.map(|count| share(Some(count), Some(self.sparks())))
    }

    /// The share of the sparks that took under a microsecond.
    pub fn share_under_microsecond(&self) -> Option<f64> {
        share(Some(self.decades[0].saturating_add(self.decades[1])), Some(self.sparks()))
    }

    /// All of these together.
    pub fn sum(parts: &[Self]) -> Self {
        let sum =
            |field: &dyn Fn(&Self) -> u64| parts.iter().map(field).fold(0, u64::saturating_add);
        Self {
            samples: sum(&|it| it.samples),
            decades: std::array::from_fn(|class| sum(&|it| it.decades[class])),
            total_ns: sum(&|it| it.total_ns),
        }
    }

    /// `None` if anything fell.
    pub(super) fn since(&self, was: &Self) -> Option<Self> {
        let mut decades = self.decades;
        for (now, was) in decades.iter_mut().zip(was.decades) {
            *now = now.checked_sub(was)?;
        }
        let samples = self.samples.checked_sub(was.samples)?;
        Some(Self { samples, decades, total_ns: self.total_ns.checked_sub(was.total_ns)? })
    }
}
