//! What `/metrics` says. `docs/daemon.md` lists it.
//!
//! Each family has a fixed number of series per source, whatever its rows and sites, and the roster
//! bounds the sources. A family that is added here has to keep to that.

mod buckets;
mod exposition;
#[cfg(test)]
mod tests;

pub(super) use self::exposition::CONTENT_TYPE;
use self::exposition::{Exposition, Kind, Labels, Value};
use super::collector::Status;
use super::roster::{Identity, Sighting, Standing, tamed};
use crate::stats::catalogue::{Counter, Gauge, Metric, Unit};
use crate::stats::finding::FindingKind;
use crate::stats::frame::Frame;
use crate::stats::latency::Latency;
use crate::stats::units::nanoseconds;

pub(super) fn of(status: &Status) -> Exposition {
    let sources = status.sources.iter().map(|source| (labels(&source.identity), source)).collect();
    let mut scrape = Scrape { sources, page: Exposition::default() };
    scrape.daemon(status);
    scrape.lives();
    scrape.catalogue();
    scrape.holds();
    scrape.findings();
    scrape.latencies();
    scrape.processes();
    scrape.page
}

fn labels(Identity { name, pid, id, runtime }: &Identity) -> Labels {
    let pid = pid.map(|pid| pid.to_string()).unwrap_or_default();
    Labels::default().with("name", name).with("runtime", runtime).with("pid", &pid).with("id", id)
}

/// A level is of the present, so a source that is not live has none. Its counters stay true.
fn if_live(source: &Sighting) -> Option<&Frame> {
    (source.standing == Standing::Live).then_some(&source.frame)
}

struct Scrape<'a> {
    sources: Vec<(Labels, &'a Sighting)>,
    page: Exposition,
}

impl Scrape<'_> {
    /// A family with a series for each source that has a value for it.
    fn each(
        &mut self,
        kind: Kind,
        name: &str,
        help: &str,
        read: impl Fn(&Sighting) -> Option<Value>,
    ) {
        let series =
            self.sources.iter().filter_map(|(labels, it)| Some((labels.clone(), read(it)?)));
        self.page.add(kind, name, help, series);
    }

    fn daemon(&mut self, Status { sources, sources_seen, refused, history }: &Status) {
        use Kind::{Counter, Gauge};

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
            let series = [(Labels::default(), Value::Whole(value))];
            self.page.add(kind, &format!("daemon_{name}"), help, series);
        }
    }

    fn lives(&mut self) {
        let states = self.sources.iter().flat_map(|(labels, source)| {
            let is_in = |state| Value::Whole((source.standing == state).into());
            Standing::ALL.map(|state| (labels.with("state", state.word()), is_in(state)))
        });
        self.page.add(
            Kind::Gauge,
            "state",
            "1 for the state that the source is in, else 0",
            states,
        );
        self.each(Kind::Gauge, "frame_age_seconds", "Time since the latest frame came", |it| {
            Some(Value::Nanoseconds(nanoseconds(it.age)))
        });
        self.each(
            Kind::Gauge,
            "start_time_seconds",
            "When the source started, in Unix time",
            |it| it.frame.source.started_unix_ms?.checked_mul(1_000_000).map(Value::Nanoseconds),
        );
        self.each(Kind::Gauge, "processors", "Processors, or other threads that run work", |it| {
            Some(Value::Whole(if_live(it)?.processors.len() as u64))
        });
    }

    fn catalogue(&mut self) {
        for &counter in Counter::ALL {
            self.metric(Kind::Counter, counter, |it| it.frame.total.get(counter));
        }
        for &gauge in Gauge::ALL {
            self.metric(Kind::Gauge, gauge, |it| if_live(it)?.gauges.get(gauge));
        }
    }

    fn metric(&mut self, kind: Kind, of: impl Metric, read: impl Fn(&Sighting) -> Option<u64>) {
        let name = of.name().replace('.', "_");
        let (name, value): (_, fn(u64) -> Value) = match of.unit() {
            Unit::Count => (name, Value::Whole),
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
        self.page.add(Kind::Gauge, "longest_hold_seconds", help, longest);
    }

    fn findings(&mut self) {
        let live = self.sources.iter().filter_map(|(labels, it)| Some((labels, if_live(it)?)));
        let series = live.flat_map(|(labels, frame)| {
            FindingKind::ALL.iter().map(|&kind| {
                let is_found = frame.findings.iter().any(|it| it.active && it.kind == kind);
                (labels.with("kind", kind.word()), Value::Whole(is_found.into()))
            })
        });
        let help = "1 while the source has a finding of this kind, else 0";
        self.page.add(Kind::Gauge, "finding", help, series);
    }

    fn latencies(&mut self) {
        let buckets = |latency: &Option<Latency>| {
            Some(Value::Histogram(Box::new(latency.as_ref()?.histogram()?.into())))
        };
        let help = "Sampled times from a task's becoming ready to the start of its poll";
        self.each(Kind::Histogram, "ready_wait_seconds", help, |it| {
            buckets(&it.frame.latency.ready_wait)
        });
        self.each(Kind::Histogram, "run_seconds", "Sampled lengths of polls", |it| {
            buckets(&it.frame.latency.run)
        });
    }

    fn processes(&mut self) {
        self.each(Kind::Counter, "process_cpu_seconds", "CPU time of the whole process", |it| {
            it.frame.process.as_ref()?.cpu_ns.map(Value::Nanoseconds)
        });
        let help = "Resident memory of the whole process";
        self.each(Kind::Gauge, "process_resident_memory_bytes", help, |it| {
            if_live(it)?.process.as_ref()?.rss_bytes.map(Value::Whole)
        });
        let help = "How many cores' worth of time the process's control group may use";
        self.each(Kind::Gauge, "process_cpu_quota_cores", help, |it| {
            if_live(it)?.process.as_ref()?.cpu_quota.map(Value::Real)
        });
        let help = "Time for which that quota held the group back, summed over the CPUs";
        self.each(Kind::Counter, "process_throttled_seconds", help, |it| {
            it.frame.process.as_ref()?.throttled_ns.map(Value::Nanoseconds)
        });
        self.each(Kind::Gauge, "process_allowed_cpus", "CPUs that the process may run on", |it| {
            if_live(it)?.process.as_ref()?.allowed_cpu_count().map(Value::Whole)
        });
    }
}
