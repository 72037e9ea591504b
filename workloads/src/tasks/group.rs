//! Collecting the results of a group of tasks, on any runtime.

use async_channel::{Receiver, Sender};

use super::TaskRuntime;
use crate::plan::{WorkloadResult, expect};

pub(crate) struct TaskGroup {
    reports: (Sender<WorkloadResult>, Receiver<WorkloadResult>),
    members: u64,
}

/// One member's way to hand in its result.
pub(crate) struct Report(Sender<WorkloadResult>);

impl Report {
    pub(crate) fn send(self, outcome: WorkloadResult) {
        // It fails only if the group has already given up because of another member.
        let _ = self.0.try_send(outcome);
    }
}

impl TaskGroup {
    pub(crate) fn new() -> Self {
        Self { reports: async_channel::unbounded(), members: 0 }
    }

    pub(crate) fn enlist(&mut self) -> Report {
        self.members += 1;
        Report(self.reports.0.clone())
    }

    #[track_caller]
    pub(crate) fn spawn<R: TaskRuntime>(
        &mut self,
        work: impl Future<Output = WorkloadResult> + Send + 'static,
    ) {
        let report = self.enlist();
        R::spawn(async move { report.send(work.await) });
    }

    /// The sum of all members' operations, or the first failure. A lost task is a failure too.
    pub(crate) async fn total(self) -> WorkloadResult {
        let (sender, reports) = self.reports;
        drop(sender);
        let (mut reported, mut operations) = (0, 0);
        while let Ok(outcome) = reports.recv().await {
            operations += outcome?;
            reported += 1;
        }
        expect("the number of tasks that finished", reported, self.members)?;
        Ok(operations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_that_never_reports_is_a_failure() {
        let mut group = TaskGroup::new();
        group.enlist().send(Ok(3));
        drop(group.enlist());
        let failure = futures_lite::future::block_on(group.total()).unwrap_err();
        assert_eq!(
            failure.to_string(),
            "wrong result: the number of tasks that finished is 1, but should be 2"
        );
    }
}
