//! What `/metrics` says. `docs/daemon.md` lists it.
//!
//! Each family has a bounded number of series per source, whatever its rows and sites, and the source table
//! bounds the sources. A family that is added here has to keep to that.

mod buckets;
mod exposition;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sparktop_model::catalogue::{Counter, Gauge, Metric, Unit};
use sparktop_model::finding::FindingKind;
use sparktop_model::frame::{Frame, Site};
use sparktop_model::latency::Latency;
use sparktop_model::stack::WaitsOn;
use sparktop_model::units::nanoseconds;

pub(super) use self::exposition::CONTENT_TYPE;
use self::exposition::{Exposition, MetricLabels, MetricType, Value};
use super::collector::Status;
use super::source_table::{Identity, SourceStatus, Standing, tamed};

/// Of one source.
const MOST_SITES: usize = 32;

pub(super) fn of(status: &Status) -> Exposition {
    let sources = status.sources.iter().map(|source| (labels(&source.identity), source)).collect();
    let mut scrape = Scrape { sources, page: Exposition::default() };
    scrape.daemon(status);
    scrape.lives();
    scrape.catalogue();
    scrape.holds();
    scrape.labels();
    scrape.findings();
    scrape.waiting_tasks();
    scrape.latencies();
    scrape.processes();
    scrape.page
}

fn labels(Identity { name, pid, id, runtime }: &Identity) -> MetricLabels {
    let pid = pid.map(|pid| pid.to_string()).unwrap_or_default();
    MetricLabels::default()
        .with("name", name)
        .with("runtime", runtime)
        .with("pid", &pid)
        .with("id", id)
}

/// A level is of the present, so a source that is not live has none. Its counters stay true.
fn if_live(source: &SourceStatus) -> Option<&Frame> {
    (source.standing == Standing::Live).then_some(&source.frame)
}

/// At most [`MOST_SITES`]: up to half of them for their long holds, and the rest for their time.
/// A series for all others would fall whenever one of them came forward, so there is none.
fn foremost(sites: &[Site]) -> BTreeMap<String, &Site> {
    let mut ranked = Vec::from_iter(sites);
    ranked.sort_by_key(|it| Reverse((it.long_hold_ns, it.busy_ns)));
    ranked[sites.len().min(MOST_SITES / 2)..].sort_by_key(|it| Reverse(it.busy_ns));
    ranked.into_iter().take(MOST_SITES).map(|it| (tamed(&it.site), it)).collect()
}

struct Scrape<'a> {
    sources: Vec<(MetricLabels, &'a SourceStatus)>,
    page: Exposition,
}

impl Scrape<'_> {
    /// A family with a series for each source that has a value for it.
    fn each(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        read: impl Fn(&SourceStatus) -> Option<Value>,
    ) {
        let series =
            self.sources.iter().filter_map(|(labels, it)| Some((labels.clone(), read(it)?)));
        self.page.add(kind, name, help, series);
    }

    fn daemon(&mut self, Status { sources, sources_seen, refused, history }: &Status) {
        use MetricType::{Counter, Gauge};

        let connected = sources.iter().filter(|it| !it.standing.is_over()).count() as u64;
        let is_failing = history.fault.is_some().into();
        for (kind, name, help, value) in [
            (Gauge, "sources", "Sources that are connected", connected),
            (Counter, "sources_seen", "Sources that have been collected", *sources_seen),
            (Gauge, "refusals", "Sockets and folders that cannot be used", *refused as u64),
            (Counter, "frames_stored", "Frames written to the history", history.stored),
            (Counter, "frames_lost", "Frames that the history could not take", history.lost),
            (Gauge, "store_failing", "1 while frames are being lost, else 0", is_failing),
        ] {
            let series = [(MetricLabels::default(), Value::Whole(value))];
            self.page.add(kind, &format!("daemon_{name}"), help, series);
        }
    }

    fn lives(&mut self) {
        let states = self.sources.iter().flat_map(|(labels, source)| {
            let is_in = |state| Value::Whole((source.standing == state).into());
            Standing::ALL.map(|state| (labels.with("state", state.word()), is_in(state)))
        });
        self.page.add(
            MetricType::Gauge,
            "state",
            "1 for the state that the source is in, else 0",
            states,
        );
        self.each(
            MetricType::Gauge,
            "frame_age_seconds",
            "Time since the latest frame came",
            |it| Some(Value::Nanoseconds(nanoseconds(it.age))),
        );
        self.each(
            MetricType::Gauge,
            "start_time_seconds",
            "When the source started, in Unix time",
            |it| it.frame.source.started_unix_ms?.checked_mul(1_000_000).map(Value::Nanoseconds),
        );
        self.each(
            MetricType::Gauge,
            "processors",
            "Processors, or other threads that run work",
            |it| Some(Value::Whole(if_live(it)?.processors.len() as u64)),
        );
    }

    fn catalogue(&mut self) {
        for &counter in Counter::ALL {
            self.metric(MetricType::Counter, counter, |it| it.frame.total.get(counter));
        }
        for &gauge in Gauge::ALL {
            self.metric(MetricType::Gauge, gauge, |it| if_live(it)?.gauges.get(gauge));
        }
    }

    fn metric(
        &mut self,
        kind: MetricType,
        of: impl Metric,
        read: impl Fn(&SourceStatus) -> Option<u64>,
    ) {
        let name = of.name().replace('.', "_");
        let (name, value): (_, fn(u64) -> Value) = match of.unit() {
            Unit::Count | Unit::Bytes => (name, Value::Whole),
            Unit::Nanoseconds => {
                (format!("{}_seconds", name.trim_end_matches("_ns")), Value::Nanoseconds)
            }
        };
        self.each(kind, &name, of.meaning(), |source| read(source).map(value));
    }

    fn holds(&mut self) {
        let longest = self.sources.iter().filter_map(|(labels, source)| {
            let rows = if_live(source)?.processors.iter();
            let (ns, site) = rows.filter_map(|it| Some((it.held_by_task_ns()?, &it.site))).max()?;
            let site = tamed(site.as_deref().unwrap_or_default());
            Some((labels.with("site", &site), Value::Nanoseconds(ns)))
        });
        let help = "The longest that a task now running has held its processor, past a time slice";
        self.page.add(MetricType::Gauge, "longest_hold_seconds", help, longest);
        let help = "For how long tasks have held every processor; absent while any is free";
        self.each(MetricType::Gauge, "all_held_seconds", help, |source| {
            // `None` is the least.
            let shortest = if_live(source)?.processors.iter().map(|it| it.held_by_task_ns()).min();
            shortest?.map(Value::Nanoseconds)
        });
    }

    fn labels(&mut self) {
        let chosen = Vec::from_iter(self.sources.iter().flat_map(|(labels, source)| {
            foremost(&source.frame.sites)
                .into_iter()
                .map(move |(name, site)| (labels.with("site", &name), site))
        }));
        let mut add = |name, help, read: fn(&Site) -> Option<Value>| {
            let series =
                chosen.iter().filter_map(|(labels, site)| Some((labels.clone(), read(site)?)));
            self.page.add(MetricType::Counter, name, help, series);
        };
        add("site_busy_seconds", "Sampled time in which a label or spawn site ran", |it| {
            it.busy_ns.map(Value::Nanoseconds)
        });
        add("site_long_holds", "Polls of it that held a processor for 250 ms or more", |it| {
            it.long_holds.map(Value::Whole)
        });
        add("site_long_hold_seconds", "The time of those polls", |it| {
            it.long_hold_ns.map(Value::Nanoseconds)
        });
    }

    fn findings(&mut self) {
        let live = self.sources.iter().filter_map(|(labels, it)| Some((labels, if_live(it)?)));
        let series = live.flat_map(|(labels, frame)| {
            FindingKind::ALL.iter().map(|&kind| {
                let is_found = frame.findings.iter().any(|it| it.active && it.involves(kind));
                (labels.with("kind", kind.word()), Value::Whole(is_found.into()))
            })
        });
        let help = "1 while the source has a finding of this kind, else 0";
        self.page.add(MetricType::Gauge, "finding", help, series);
    }

    fn waiting_tasks(&mut self) {
        let listed = self
            .sources
            .iter()
            .filter_map(|(labels, it)| Some((labels, if_live(it)?.tasks.as_ref()?)));
        let series = listed.flat_map(|(labels, groups)| {
            WaitsOn::ALL.iter().map(|&on| {
                let counts = groups.iter().filter(|it| it.waits_on == Some(on)).map(|it| it.count);
                (
                    labels.with("waits_on", on.word()),
                    Value::Whole(counts.fold(0, u64::saturating_add)),
                )
            })
        });
        let help = "Tasks or goroutines that wait, by the kind of thing that they wait on";
        self.page.add(MetricType::Gauge, "tasks_waiting", help, series);
    }

    fn latencies(&mut self) {
        let buckets = |latency: &Option<Latency>| {
            Some(Value::Histogram(Box::new(latency.as_ref()?.histogram()?.into())))
        };
        let help = "Sampled times from a task's becoming ready to the start of its poll";
        self.each(MetricType::Histogram, "ready_wait_seconds", help, |it| {
            buckets(&it.frame.latency.ready_wait)
        });
        self.each(MetricType::Histogram, "run_seconds", "Sampled lengths of polls", |it| {
            buckets(&it.frame.latency.run)
        });
        let help = "Times from a timer's deadline to its firing";
        self.each(MetricType::Histogram, "timer_late_seconds", help, |it| {
            buckets(&it.frame.latency.timer_late)
        });
    }

    fn processes(&mut self) {
        self.each(
            MetricType::Counter,
            "process_cpu_seconds",
            "CPU time of the whole process",
            |it| it.frame.process.as_ref()?.cpu_ns.map(Value::Nanoseconds),
        );
        let help = "Resident memory of the whole process";
        self.each(MetricType::Gauge, "process_resident_memory_bytes", help, |it| {
            if_live(it)?.process.as_ref()?.rss_bytes.map(Value::Whole)
        });
        let help = "How many cores' worth of time the process's control group may use";
        self.each(MetricType::Gauge, "process_cpu_quota_cores", help, |it| {
            if_live(it)?.process.as_ref()?.cpu_quota.map(Value::Real)
        });
        let help = "Time for which that quota held the group back, summed over the CPUs";
        self.each(MetricType::Counter, "process_throttled_seconds", help, |it| {
            it.frame.process.as_ref()?.throttled_ns.map(Value::Nanoseconds)
        });
        self.each(
            MetricType::Gauge,
            "process_allowed_cpus",
            "CPUs that the process may run on",
            |it| if_live(it)?.process.as_ref()?.allowed_cpu_count().map(Value::Whole),
        );
    }
}
