//! The thread that looks into processes, and tells what it has found.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use sparktop_inspect::clock::{now_ns, thread_cpu_ns};
use sparktop_inspect::proc::ProcFs;
use sparktop_inspect::{Binaries, Depth, Inspector};
use sparktop_model::diagnosis::Diagnosis;
use sparktop_model::evidence::Evidence;
use sparktop_model::finding::Finding;
use sparktop_model::stack::Location;

use super::pace::{Pace, Purpose};
use crate::sources::cpu_time;

const BETWEEN_REPORTS_NS: u64 = 100_000_000;
const LONG_POLL_NS: u64 = 50_000_000;
/// So many reports before its end, a process had not yet begun to take itself down.
const REPORTS_KEPT: usize = 4;
const MOST_SOURCE_TEXTS: usize = 1024;
/// Debug info nests deeply, and its readers recurse.
const STACK_BYTES: usize = 64 << 20;

pub(super) enum Order {
    Watch(u32),
    /// Its counters give cause for a close look.
    Alert(u32),
    /// Asks for a report of this moment. The sender is dropped once that has been made.
    Report(u32, Sender<()>),
    Forget(u32),
}

pub(super) struct Watcher {
    pub(super) proc: ProcFs,
    pub(super) purpose: Purpose,
    pub(super) may_pause: bool,
}

struct Watched {
    inspector: Inspector,
    diagnosis: Diagnosis,
    pace: Pace,
    reported_ns: u64,
    /// The oldest first.
    reports: VecDeque<Arc<Evidence>>,
    /// Of the programs that the process ran before this one.
    earlier_findings: Vec<Finding>,
    source_texts: HashMap<Location, Option<Arc<str>>>,
}

enum Outcome {
    Nothing,
    Report(Arc<Evidence>),
    Ended(Option<Arc<Evidence>>),
}

impl Watcher {
    /// It runs until the result is dropped.
    pub(super) fn start(
        self,
        tell: impl FnMut(u32, Arc<Evidence>) + Send + 'static,
    ) -> io::Result<Sender<Order>> {
        let (orders, ordered) = unbounded();
        let thread = std::thread::Builder::new().name("stacks".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || self.run(&ordered, tell)).map(|_| orders)
    }

    fn run(self, orders: &Receiver<Order>, mut tell: impl FnMut(u32, Arc<Evidence>)) {
        let (mut all, binaries, mut rested_ns) =
            (HashMap::<u32, Watched>::new(), Binaries::default(), 0);
        let mut spent_ns = 0;
        loop {
            let next = all.iter().map(|(&pid, it)| (it.pace.due_ns, pid)).min();
            let wait_ns =
                next.map_or(u64::MAX, |(due_ns, _)| due_ns.max(rested_ns).saturating_sub(now_ns()));
            let (pid, asker) = match (orders.recv_timeout(Duration::from_nanos(wait_ns)), next) {
                (Err(RecvTimeoutError::Timeout), Some((_, pid))) => (pid, None),
                (Err(_), _) => return,
                (Ok(Order::Report(pid, asker)), _) => (pid, Some(asker)),
                (Ok(Order::Watch(pid)), _) => {
                    let inspector = guarded(|| {
                        Inspector::new(self.proc.clone(), pid, binaries.clone(), self.may_pause)
                            .ok()
                    });
                    match inspector {
                        Ok(inspector) => {
                            all.extend(inspector.map(|it| (pid, Watched::new(it, self.purpose))))
                        }
                        Err(excuse) => tell(pid, excuse),
                    }
                    continue;
                }
                (Ok(Order::Alert(pid)), _) => {
                    all.entry(pid).and_modify(|it| it.pace.alert(now_ns()));
                    continue;
                }
                (Ok(Order::Forget(pid)), _) => {
                    all.remove(&pid);
                    continue;
                }
            };
            let processes = all.len();
            let Some(watched) = all.get_mut(&pid) else { continue };
            let outcome = guarded(|| watched.look(self.purpose, processes, asker.is_some()));
            let before_ns = std::mem::replace(&mut spent_ns, thread_cpu_ns());
            cpu_time::set_aside(spent_ns - before_ns);
            rested_ns = now_ns() + self.purpose.rest_ns(watched.pace.look);
            match outcome.unwrap_or_else(|excuse| Outcome::Ended(Some(excuse))) {
                Outcome::Nothing => {}
                Outcome::Report(evidence) => tell(pid, evidence),
                Outcome::Ended(last) => {
                    all.remove(&pid);
                    last.into_iter().for_each(|evidence| tell(pid, evidence));
                }
            }
        }
    }
}

/// A fault of ours in reading one process must not leave its old stacks standing as true.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Arc<Evidence>> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Arc::new(Evidence::unseen("Stacks are no longer read, because reading them made sparktop panic; please report that.".to_owned())))
}

impl Watched {
    fn new(inspector: Inspector, purpose: Purpose) -> Self {
        let (diagnosis, reports, earlier_findings, source_texts) = Default::default();
        Self {
            inspector,
            diagnosis,
            pace: Pace::new(purpose),
            reported_ns: 0,
            reports,
            earlier_findings,
            source_texts,
        }
    }

    fn look(&mut self, purpose: Purpose, processes: usize, is_asked: bool) -> Outcome {
        let (began_ns, cpu_ns) = (now_ns(), thread_cpu_ns());
        let depth @ Depth { tasks, .. } = self.pace.depth(began_ns, processes);
        let Some(look) = self.inspector.look(depth) else {
            let ended = std::mem::take(&mut self.diagnosis)
                .evidence()
                .findings
                .into_iter()
                .filter(|it| !it.provisional);
            self.earlier_findings = ended.map(|it| Finding { active: false, ..it }).collect();
            self.pace = Pace::new(purpose);
            return Outcome::Nothing;
        };
        let is_report_due = is_asked || began_ns - self.reported_ns >= BETWEEN_REPORTS_NS;
        if look.threads.is_empty() || (is_report_due && self.inspector.has_ended()) {
            return Outcome::Ended(self.last_report());
        }
        let has_long_poll =
            look.threads.iter().any(|it| (LONG_POLL_NS..LONG_POLL_NS * 10).contains(&it.poll_ns));
        let runnable_ns = look.threads.iter().map(|it| it.runnable_ns).sum::<u64>();
        self.diagnosis.observe(look);
        if self.diagnosis.has_suspect() {
            self.pace.alert(began_ns);
        } else if runnable_ns > (began_ns - self.reported_ns) / 2 {
            self.pace.note_busy(began_ns);
        }
        let report = is_report_due.then(|| self.report(purpose));
        let is_ending = |now: &Arc<Evidence>| {
            is_asked
                && self
                    .reports
                    .front()
                    .is_some_and(|early| now.thread_count() < early.thread_count())
        };
        let report =
            if report.as_ref().is_some_and(is_ending) { self.last_report() } else { report };
        let census_ns = tasks.then_some(self.inspector.census_cpu_ns);
        self.pace.looked(
            now_ns(),
            (thread_cpu_ns() - cpu_ns).saturating_sub(census_ns.unwrap_or(0)),
            census_ns,
            has_long_poll,
        );
        report.map_or(Outcome::Nothing, Outcome::Report)
    }

    fn report(&mut self, purpose: Purpose) -> Arc<Evidence> {
        let mut evidence = self.diagnosis.evidence();
        evidence.findings.splice(..0, self.earlier_findings.iter().cloned());
        if self.source_texts.len() > MOST_SOURCE_TEXTS {
            self.source_texts.clear();
        }
        match purpose {
            Purpose::History => evidence.shorten_for_history(),
            _ => evidence.add_source_texts(|it| {
                self.source_texts
                    .entry(it.clone())
                    .or_insert_with(|| self.inspector.source_text(it))
                    .clone()
            }),
        }
        self.reported_ns = now_ns();
        if self.reports.len() == REPORTS_KEPT {
            self.reports.pop_front();
        }
        Arc::clone(self.reports.push_back_mut(Arc::new(evidence)))
    }

    /// With the threads and tasks as they were while it still ran.
    fn last_report(&self) -> Option<Arc<Evidence>> {
        let (early, late) = (self.reports.front()?, self.reports.back()?);
        let tasks = early.tasks.clone().or_else(|| late.tasks.clone());
        Some(Arc::new(Evidence { threads: early.threads.clone(), tasks, ..Evidence::clone(late) }))
    }
}
