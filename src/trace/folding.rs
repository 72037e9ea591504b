//! Joins that are held back until it is known whether they are tiny.
//!
//! Note "Folding": a join's marks wait here. If it ends soon, unstolen, and with no other event in
//! between, they are replaced by one fold: its count, work and span. Folds that follow one another
//! merge, with the gap between them as serial work. Any other event lets all that wait go out, so what
//! waits is at most three entries for each join that is open.

use super::mark::Mark;
use crate::stats::site::{CallSite, SiteId};

/// All in ticks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// A fold covers less than this.
    pub(super) longest_fold: u64,
    /// What tracing adds to the time from one mark to the next.
    pub(super) mark_cost: u64,
}

#[derive(Clone, Copy, Debug)]
enum FoldEntry {
    Fork(u64, CallSite),
    SecondHalf(u64),
    Fold(OpenFold),
}

#[derive(Clone, Copy, Debug)]
struct OpenFold {
    site: CallSite,
    began: u64,
    ended: u64,
    size: Size,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Size {
    joins: u64,
    work: u64,
    span: u64,
}

impl Size {
    #[inline]
    fn then(self, next: Self) -> Self {
        let (joins, work) = (self.joins + next.joins, self.work + next.work);
        Self { joins, work, span: self.span + next.span }
    }

    #[inline]
    fn joined_with(self, other: Self) -> Self {
        let sum = self.then(other);
        Self { joins: sum.joins + 1, span: self.span.max(other.span), ..sum }
    }
}

pub(super) struct Folding {
    waiting: Vec<FoldEntry>,
    tuning: Tuning,
}

impl Folding {
    pub(super) fn new(tuning: Tuning) -> Self {
        Self { waiting: Vec::new(), tuning }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    #[inline]
    pub(super) fn fork(&mut self, now: u64, site: CallSite) {
        self.waiting.push(FoldEntry::Fork(now, site));
    }

    #[inline]
    pub(super) fn second_half(&mut self, now: u64) {
        self.waiting.push(FoldEntry::SecondHalf(now));
    }

    /// Folds the innermost open join, if it can be. Then it tells whether all that waits should go
    /// out, because a fold has grown to its limit.
    #[inline]
    pub(super) fn fold(&mut self, now: u64) -> Option<bool> {
        let (rest, second) = split_fold(&self.waiting);
        let &[ref rest @ .., FoldEntry::SecondHalf(middle)] = rest else { return None };
        let (rest, first) = split_fold(rest);
        let &[ref rest @ .., FoldEntry::Fork(began, site)] = rest else { return None };
        let is_short = |began: u64| now.saturating_sub(began) < self.tuning.longest_fold;
        if !is_short(began) {
            return None;
        }
        let size =
            self.stretch(began, first, middle).joined_with(self.stretch(middle, second, now));
        let mut fold = OpenFold { site, began, ended: now, size };
        let (mut kept, (_, before)) = (rest.len(), split_fold(rest));
        if let Some(before) = before.filter(|before| is_short(before.began)) {
            let size = before.size.then(self.gap(before.ended, began)).then(size);
            (fold, kept) = (OpenFold { ended: now, size, ..*before }, kept - 1);
        }
        let is_crowded =
            matches!(self.waiting[..kept], [.., FoldEntry::Fold(_), FoldEntry::Fold(_)]);
        self.waiting.truncate(kept);
        self.waiting.push(FoldEntry::Fold(fold));
        Some(is_crowded)
    }

    #[inline]
    fn gap(&self, from: u64, to: u64) -> Size {
        let work = to.saturating_sub(from).saturating_sub(self.tuning.mark_cost);
        Size { joins: 0, work, span: work }
    }

    #[inline]
    fn stretch(&self, from: u64, inside: Option<&OpenFold>, to: u64) -> Size {
        match inside {
            None => self.gap(from, to),
            Some(fold) => self.gap(from, fold.began).then(fold.size).then(self.gap(fold.ended, to)),
        }
    }

    /// The oldest first.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (u64, Mark)> {
        self.waiting.drain(..).map(|entry| match entry {
            FoldEntry::Fork(ticks, site) => (ticks, Mark::Fork { site: SiteId::of_location(site) }),
            FoldEntry::SecondHalf(ticks) => (ticks, Mark::SecondHalf),
            FoldEntry::Fold(OpenFold { site, began, ended, size }) => {
                let [joins, elapsed, work, span] =
                    [size.joins, ended.saturating_sub(began), size.work, size.span]
                        .map(|it| it as u32);
                (
                    ended,
                    Mark::Folded { site: SiteId::of_location(site), joins, elapsed, work, span },
                )
            }
        })
    }
}

#[inline]
fn split_fold(entries: &[FoldEntry]) -> (&[FoldEntry], Option<&OpenFold>) {
    match entries {
        [rest @ .., FoldEntry::Fold(fold)] => (rest, Some(fold)),
        _ => (entries, None),
    }
}

#[cfg(test)]
mod tests {
    use std::panic::Location;

    use super::*;

    fn folds(folding: &mut Folding) -> Vec<[u32; 4]> {
        let fold = |(_, mark)| match mark {
            Mark::Folded { joins, elapsed, work, span, .. } => Some([joins, elapsed, work, span]),
            _ => None,
        };
        folding.drain().filter_map(fold).collect()
    }

    fn join(folding: &mut Folding, [fork, middle, end]: [u64; 3]) -> Option<bool> {
        folding.fork(fork, Location::caller());
        folding.second_half(middle);
        folding.fold(end)
    }

    #[test]
    fn nested_and_following_joins_fold_into_their_work_and_span_less_our_own_cost() {
        let mut folding = Folding::new(Tuning { longest_fold: 1000, mark_cost: 1 });
        folding.fork(0, Location::caller());
        // The first half: 2 of its own, a join of 10 and 30, and 3 more.
        join(&mut folding, [3, 14, 45]).unwrap();
        folding.second_half(49);
        folding.fold(70).unwrap();
        // A gap of 5, and a join of 7 and 8.
        join(&mut folding, [76, 84, 93]).unwrap();
        assert_eq!(folds(&mut folding), [[3, 93, 45 + 20 + 5 + 15, 35 + 5 + 8]]);
    }

    #[test]
    fn a_long_join_is_not_folded_and_an_endless_run_goes_out_in_pieces() {
        let mut folding = Folding::new(Tuning { longest_fold: 100, mark_cost: 0 });
        assert_eq!(join(&mut folding, [0, 50, 100]), None);
        assert_eq!(folding.drain().count(), 2);
        let mut joins = 0;
        for start in (0..10_000).step_by(10) {
            if join(&mut folding, [start, start + 4, start + 8]).unwrap() {
                joins += folds(&mut folding).iter().map(|fold| fold[0]).sum::<u32>();
            }
            assert!(folding.waiting.len() <= 3);
        }
        assert_eq!(joins + folds(&mut folding).iter().map(|fold| fold[0]).sum::<u32>(), 1000);
    }
}
