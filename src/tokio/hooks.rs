//! The optional hooks on a runtime's builder.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::runtime::{Builder, Handle, RuntimeFlavor};

use super::report::WorkerReport;
use super::reports::Reports;

/// Tells one call of [`install_hooks`] from another.
#[derive(Clone, Copy, PartialEq)]
struct InstallId(u64);

/// The runtime in whose hook a thread last was.
struct Recent {
    reports: Arc<Reports>,
    /// A multi-thread runtime's threads are its own, so its hooks need not ask Tokio again, which
    /// would write to a count that all workers share.
    settled_in: Option<InstallId>,
}

thread_local! {
    static RECENT: RefCell<Option<Recent>> = const { RefCell::new(None) };
}

/// Lets [`watch`](super::watch()) see more of the runtime that `builder` makes.
///
/// Each worker is joined to its kernel thread. With `--cfg tokio_unstable` every poll is timed as
/// well, and a held worker shows the spawn site of its task.
///
/// Tokio keeps one hook of each kind. This sets `on_thread_park` and `on_thread_unpark`, and with
/// that flag `on_before_task_poll` and `on_after_task_poll`.
///
/// ```
/// let mut builder = tokio::runtime::Builder::new_multi_thread();
/// let runtime = sparktop::tokio::install_hooks(&mut builder).build()?;
/// let _guard = sparktop::tokio::watch(runtime.handle())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn install_hooks(builder: &mut Builder) -> &mut Builder {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let home = InstallId(CALLS.fetch_add(1, Relaxed));
    #[cfg(tokio_unstable)]
    time_polls(builder, home);
    let claim = move || with_report(home, |_, report| report.claim());
    builder.on_thread_park(claim).on_thread_unpark(claim)
}

#[cfg(tokio_unstable)]
fn time_polls(builder: &mut Builder, home: InstallId) {
    use super::label::POLLING;
    use crate::stats::site::SiteId;

    builder.on_before_task_poll(move |task| {
        with_report(home, |reports, report| {
            POLLING.set(Some(reports.runtime));
            report.begin_poll(SiteId::of_location(task.spawned_at()));
        });
    });
    builder.on_after_task_poll(move |_| {
        with_report(home, |_, report| {
            report.end_poll();
            POLLING.set(None);
        });
    });
}

/// Hooks run before any watch, so they make the reports, and the workers' threads keep them alive.
fn with_report(home: InstallId, act: impl FnOnce(&Reports, &WorkerReport)) {
    let _ = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        if recent.as_ref().is_none_or(|recent| recent.settled_in != Some(home)) {
            let Ok(runtime) = Handle::try_current() else { return };
            recent.take_if(|recent| recent.reports.runtime != runtime.id());
            recent.get_or_insert_with(|| Recent::of(&runtime, home));
        }
        if let Some(Recent { reports, .. }) = &*recent
            && let Some(index) = reports.own_index()
        {
            act(reports, &reports.all[index]);
        }
    });
}

impl Recent {
    fn of(runtime: &Handle, home: InstallId) -> Self {
        let reports = Reports::of(runtime);
        reports.times_all_polls.store(cfg!(tokio_unstable), Relaxed);
        let stays = runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
        Self { reports, settled_in: stays.then_some(home) }
    }
}
