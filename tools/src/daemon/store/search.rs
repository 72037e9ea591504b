//! Searching the findings of all programs in a store.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::frame::Source;

use super::history::{History, HistoryError, near};
use super::index::{self, Indexer, SegmentFindings};
use crate::sources::recording::{FURTHEST_MS, Range, answers_to};

/// One finding, as it was last seen. It has its dates, and no stacks.
#[derive(Debug)]
pub struct StoredFinding {
    /// The run that had it.
    pub source: Arc<Source>,
    /// It is active if it still held at that run's latest frame.
    pub finding: Finding,
}

impl History {
    /// Those that reach into the range, of the runs that answer to `wanted`: the most serious kind first,
    /// and then the longest. Also gives how many runs have frames near the range.
    pub fn findings(
        &self,
        wanted: Option<&str>,
        range: &Range,
    ) -> Result<(Vec<StoredFinding>, usize), HistoryError> {
        let ((from, until), mut all, mut runs) = (range.unix_ms(), Vec::new(), 0);
        for segments in &self.runs {
            let mut found =
                BTreeMap::<(FindingKind, u64, Option<u32>, Option<Arc<str>>), StoredFinding>::new();
            // A finding is noticed a little after it has begun.
            let mut names = near(segments, (from, until.saturating_add(FURTHEST_MS))).peekable();
            runs += usize::from(names.peek().is_some());
            for &name in names {
                let SegmentFindings { source, findings } = match index::read(&self.dir, name) {
                    Some(indexed) => indexed,
                    None => {
                        let contents = self.contents(name)?;
                        self.losses.lock().set(name, contents.loss);
                        Indexer::of(&contents).findings()
                    }
                };
                if !findings.is_empty() && wanted.is_some_and(|wanted| !answers_to(&source, wanted))
                {
                    continue;
                }
                let is_latest = Some(&name) == segments.last();
                // If the next segment does not have an unproven one, it has been disproved.
                for mut finding in
                    findings.into_iter().filter(|it| is_latest || !(it.active && it.provisional))
                {
                    finding.active &= is_latest;
                    let site = finding.site.clone().filter(|_| finding.kind == FindingKind::Hog);
                    let key = (finding.kind, finding.from_ns, finding.pid(), site);
                    if found.get(&key).is_none_or(|it| it.finding.until_ns <= finding.until_ns) {
                        found.insert(key, StoredFinding { source: Arc::clone(&source), finding });
                    }
                }
            }
            all.extend(found.into_values().filter(|it| {
                it.finding.from_unix_ms <= Some(until) && it.finding.until_unix_ms >= Some(from)
            }));
        }
        all.sort_by_key(|it| (it.finding.kind, Reverse(it.finding.length_ns())));
        Ok((all, runs))
    }
}
