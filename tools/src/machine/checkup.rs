//! Looking into one process as `attach` would, for the few figures that the list shows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_inspect::proc::Stat;
use sparktop_model::catalogue::Gauge;
use sparktop_model::evidence::Evidence;
use sparktop_model::findings::Tracker;
use sparktop_model::frame::{Frame, OsState, ProcessorFrame, Runtime, State};
use sparktop_model::stack::Role;

use super::row::{Checked, ProcessRow};
use crate::sources::os::ProcessSampler;
use crate::sources::socket::{Connection, Survey};
use crate::stacks::origin_ns;

pub(super) struct Checkup {
    pub(super) began: Instant,
    /// Of the process.
    pub(super) started_ticks: u64,
    sampler: ProcessSampler,
    tracker: Tracker,
    origin_ns: Option<u64>,
    /// Each with its latest frame.
    clusters: Vec<(Connection, Frame)>,
}

impl Checkup {
    /// `None` if the process has gone.
    pub(super) fn begin(
        pid: u32,
        stat: &Stat,
        may_publish: bool,
        reads_memory: bool,
        interval: Duration,
    ) -> Option<Self> {
        let mut sampler = ProcessSampler::open(pid).ok()?.alone();
        sampler.set_interval(interval / 8);
        if reads_memory {
            sampler.look_for_scheduler();
        }
        // A stopped program would keep the whole list waiting for its answer.
        let asks = may_publish && stat.state != Some(OsState::Stopped);
        let programs = if asks { Survey::of_process(pid).programs } else { Vec::new() };
        let clusters = Vec::from_iter(
            programs
                .into_iter()
                .filter(|it| it.pid == Some(pid))
                .filter_map(|it| Some((Connection::open(&it.socket).ok()?, it.frame?))),
        );
        clusters.iter().for_each(|(connection, _)| connection.ask_for(interval));
        Some(Self {
            began: Instant::now(),
            started_ticks: stat.started_ticks,
            sampler,
            tracker: Tracker::default(),
            origin_ns: None,
            clusters,
        })
    }

    pub(super) fn update(&mut self, evidence: Option<Arc<Evidence>>, row: &mut ProcessRow) {
        self.hear_clusters();
        // Thousands of threads are read less often.
        if self.sampler.due() > Instant::now() {
            return;
        }
        let mut own = self.sampler.sample();
        let origin_ns = *self.origin_ns.get_or_insert_with(|| origin_ns(&own));
        evidence.into_iter().for_each(|evidence| self.tracker.hear(evidence, origin_ns));
        self.tracker.judge(&mut own);

        let clusters = || self.clusters.iter().map(|it| &it.1);
        let roles = || own.processors.iter().filter_map(|it| it.role);
        row.runtime = row.runtime.or(roles().find_map(|role| role.word().strip_suffix(" worker")));
        let workers: Vec<&ProcessorFrame> = match self.clusters.is_empty() {
            true if own.source.runtime == Runtime::Go => own.processors.iter().collect(),
            true => own
                .processors
                .iter()
                .filter(|it| it.role.is_some_and(|role| role != Role::BlockingPool))
                .collect(),
            false => clusters().flat_map(|it| &it.processors).collect(),
        };
        let busy = workers.iter().filter(|it| it.state == State::Running).count();
        let published = clusters()
            .filter_map(|it| it.gauges.get(Gauge::TasksAlive))
            .reduce(u64::saturating_add);
        let listed = own.tasks.as_ref().map(|groups| groups.iter().map(|it| it.count).sum());
        // What the counters show of a scheduler's threads, it knows better itself.
        let of_own =
            own.findings.iter().filter(|it| self.clusters.is_empty() || it.stack.is_some());
        let findings = of_own.chain(clusters().flat_map(|it| &it.findings)).filter(|it| it.active);
        row.checked = Some(Checked {
            workers: (!workers.is_empty()).then_some((busy as u64, workers.len() as u64)),
            tasks: published.or(own.gauges.get(Gauge::TasksAlive)).or(listed),
            finding: findings.min_by_key(|it| it.kind).cloned().map(Arc::new),
            unseen: own.stacks.iter().flat_map(|it| &it.unseen).next().map(|it| it.as_str().into()),
        });
    }

    fn hear_clusters(&mut self) {
        const MOST_FRAMES: usize = 64;

        self.clusters.retain_mut(|(connection, latest)| {
            for _ in 0..MOST_FRAMES {
                match connection.receive(Duration::from_millis(1)) {
                    Ok(Some(frame)) => *latest = frame,
                    Ok(None) => break,
                    Err(_) => return false,
                }
            }
            !latest.last
        });
    }
}
