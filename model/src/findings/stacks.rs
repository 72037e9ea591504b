//! Adding what stacks show to the frames and findings of one source.

use std::sync::Arc;

use crate::catalogue::Counter;
use crate::evidence::{Evidence, HeldWorker};
use crate::finding::{Finding, FindingKind};
use crate::frame::{FrameData, Runtime};
use crate::stack::Stack;

pub(super) struct StackFindings {
    pub(super) evidence: Arc<Evidence>,
    /// The time of the evidence's clock at which the source's was zero.
    origin_ns: u64,
    /// The kinds and beginnings of the ended findings that have been passed on.
    told: Vec<(FindingKind, u64)>,
    /// For a source that times its own workers: its time and busy time at the frame before.
    busy: Option<(u64, u64)>,
    /// When it was last at work. Another runtime in its process may have a hog while it idles.
    worked_ns: Option<u64>,
}

impl StackFindings {
    pub(super) fn new(evidence: Arc<Evidence>, origin_ns: u64) -> Self {
        Self { evidence, origin_ns, told: Vec::new(), busy: None, worked_ns: None }
    }

    /// Gives the frame the groups and the profile, and where it has only the kernel's view the workers.
    pub(super) fn complete(&self, frame: &mut FrameData) {
        let evidence = &*self.evidence;
        (frame.threads, frame.tasks) = (evidence.threads.clone(), evidence.tasks.clone());
        (frame.profile, frame.stacks) = (evidence.profile.clone(), Some(evidence.coverage.clone()));
        if !matches!(frame.source.runtime, Runtime::Os | Runtime::Go) {
            return;
        }
        for (gauge, level) in evidence.readings.gauges.iter() {
            frame.gauges.set(gauge, frame.gauges.get(gauge).unwrap_or(level));
        }
        evidence
            .readings
            .counters
            .iter()
            .for_each(|(counter, count)| frame.outside.set(counter, count));
        let mut unlisted_ns = evidence.busy_ns;
        for row in &mut frame.processors {
            let Some(worker) = evidence.workers.iter().find(|it| Some(it.tid) == row.tid) else {
                continue;
            };
            (row.role, row.state, row.doing) = (Some(worker.role), worker.state, worker.doing);
            (row.held_ns, row.site) = (worker.held_ns, worker.site.clone());
            row.counters.set(Counter::TimeBusy, worker.busy_ns);
            unlisted_ns = unlisted_ns.map(|ns| ns.saturating_sub(worker.busy_ns));
        }
        if let Some(ns) = unlisted_ns.filter(|_| frame.rows_are_threads()) {
            frame.outside.set(Counter::TimeBusy, ns);
        }
        frame.add_up();
    }

    /// Those that are active, and those that have ended since the last call.
    pub(super) fn findings(&mut self, frame: &FrameData) -> (Vec<Finding>, Vec<Finding>) {
        let now = frame
            .total
            .get(Counter::TimeBusy)
            .filter(|_| !frame.source.is_relayed())
            .map(|ns| (frame.elapsed_ns, ns));
        if let Some((was, now)) = std::mem::replace(&mut self.busy, now).zip(now)
            && now.1.saturating_sub(was.1) > now.0.saturating_sub(was.0) / 50
        {
            self.worked_ns = Some(now.0);
        }
        let is_of_source = |it: &Finding| {
            it.kind != FindingKind::Hog
                || it.process.is_some()
                || now.is_none()
                || self.worked_ns >= Some(it.from_ns)
        };
        let key = |it: &Finding| (it.kind, it.from_ns);
        let ended = self.evidence.findings.iter().filter(|it| !it.active);
        let told = std::mem::replace(&mut self.told, ended.map(key).collect());
        let wanted = self.evidence.findings.iter().filter(|it| !told.contains(&key(it)));
        let in_source_time = |it: &Finding| {
            let until_ns = it.until_ns.checked_sub(self.origin_ns)?;
            let from_ns = it.from_ns.saturating_sub(self.origin_ns);
            Some(Finding { from_ns, until_ns, ..it.clone() }.dated(&frame.source))
        };
        wanted.filter_map(in_source_time).filter(is_of_source).partition(|it| it.active)
    }

    /// Whether the stacks have an innocent reason for what the counters show.
    pub(super) fn acquits(&self, kind: FindingKind, frame: &FrameData) -> bool {
        kind == FindingKind::SleepThrash
            && self.evidence.serves_sockets
            && frame.total.get(Counter::TimeSearch).is_none()
    }

    /// Gives a finding that counters have shown the stack that explains it, if one does.
    pub(super) fn explain(&self, finding: &mut Finding, frame: &FrameData) {
        let stack = match finding.kind {
            FindingKind::Hog => self.stack_of_hog(finding, frame),
            FindingKind::Serial if finding.active => self.evidence.hottest.as_ref(),
            _ => None,
        };
        if let Some(stack) = stack.filter(|it| it.own().is_some()) {
            (finding.blame, finding.stack) = (stack.own().cloned(), Some(stack.clone()));
            finding.source_text = self.evidence.source_text(stack.own());
        }
    }

    fn stack_of_hog(&self, hog: &Finding, frame: &FrameData) -> Option<&Stack> {
        let holds = frame.holds.iter().flatten().filter(|it| {
            it.site == hog.site && it.from_ns <= hog.until_ns && it.until_ns() >= hog.from_ns
        });
        let tids = Vec::from_iter(holds.filter_map(|it| it.tid));
        let [from_ns, until_ns] =
            [hog.from_ns, hog.until_ns].map(|ns| ns.saturating_add(self.origin_ns));
        let shared_ns =
            |it: &HeldWorker| it.until_ns.min(until_ns).saturating_sub(it.from_ns.max(from_ns));
        let held = self.evidence.held.iter().filter(|it| tids.is_empty() || tids.contains(&it.tid));
        // One that waits for a lock is a victim.
        let longest = held.filter(|it| shared_ns(it) > 0).max_by_key(|it| shared_ns(it))?;
        (!longest.waits_for_lock).then_some(&longest.stack)
    }
}
