use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sparktop_model::frame::{Doing, FrameData, Process, ProcessorData, Source};

use super::*;

const LABELS: &str = r#"name="api",runtime="sparktop",pid="7",id="a1""#;

fn frame(name: &str) -> FrameData {
    let (id, runtime, name) =
        ("a1".to_owned(), sparktop_model::frame::Runtime::Sparktop, name.to_owned());
    FrameData::empty(Arc::new(Source { id, runtime, name, ..Source::default() }))
}

fn scrape(frame: FrameData, standing: Standing) -> String {
    let identity = Arc::new(Identity::of(&frame.source, Some(7)));
    let source = SourceStatus {
        identity,
        frame: Arc::new(Frame::from(frame)),
        standing,
        age: Duration::ZERO,
    };
    of(&Status { sources: vec![source], ..Status::default() }).to_string()
}

/// The value of the series with this name, the source's labels and these further ones.
fn value<'a>(page: &'a str, name: &str, further: &str) -> Option<&'a str> {
    let series = format!("sparktop_{name}{{{LABELS}{further}}} ");
    page.lines().find_map(|line| line.strip_prefix(&series))
}

#[test]
fn times_are_seconds_and_what_a_source_lacks_is_absent() {
    let mut frame = frame("api");
    frame.total.set(Counter::TimeBusy, 1_500_000_000);
    frame.total.set(Counter::PopStealSuccess, 0);
    frame.gauges.set(Gauge::TasksReady, 3);
    let page = scrape(frame.clone(), Standing::Live);
    assert_eq!(value(&page, "time_busy_seconds_total", ""), Some("1.5"));
    assert_eq!(value(&page, "pop_steal_success_total", ""), Some("0"));
    assert_eq!(value(&page, "tasks_ready", ""), Some("3"));
    assert!(!page.contains("tasks_runs") && !page.contains("_bucket"), "{page}");

    let page = scrape(frame, Standing::Silent);
    assert_eq!(value(&page, "time_busy_seconds_total", ""), Some("1.5"));
    assert_eq!(value(&page, "tasks_ready", ""), None);
    let state = |word| value(&page, "state", &format!(",state=\"{word}\""));
    assert_eq!([state("live"), state("silent")], [Some("0"), Some("1")]);
}

#[test]
fn the_whole_catalogue_is_there_under_distinct_names() {
    let mut frame = frame("api");
    frame.total = Counter::ALL.iter().map(|&counter| (counter, 1)).collect();
    frame.gauges = Gauge::ALL.iter().map(|&gauge| (gauge, 1)).collect();
    let page = scrape(frame, Standing::Live);
    let counters = Counter::ALL.iter().map(|it| it.meaning());
    counters
        .chain(Gauge::ALL.iter().map(|it| it.meaning()))
        .for_each(|it| assert!(page.contains(it)));
    let mut names = HashSet::new();
    for (name, kind) in page.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.split_once(' ')) {
        assert!(names.insert(name) && name.ends_with("_total") == (kind == "counter"), "{name}");
        assert!(name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_')), "{name}");
    }
}

#[test]
fn cpu_limits_are_numbers() {
    let (cpu_quota, throttled_ns) = (Some(1.5), Some(250_000_000));
    let allowed_cpus = Some("0-3,8".into());
    let process = Some(Process { cpu_quota, throttled_ns, allowed_cpus, ..Process::default() });
    let page = scrape(FrameData { process, ..frame("api") }, Standing::Live);
    let names = ["cpu_quota_cores", "throttled_seconds_total", "allowed_cpus"];
    let values = names.map(|name| value(&page, &format!("process_{name}"), "").unwrap());
    assert_eq!(values, ["1.5", "0.25", "5"]);
    assert_eq!(
        ["", "3-1", "x"].map(|list| Process {
            allowed_cpus: Some(list.into()),
            ..Process::default()
        }
        .allowed_cpu_count()),
        [None; 3]
    );
}

#[test]
fn latencies_are_cumulative_buckets() {
    let (mut frame, mut run) = (frame("api"), Latency::default());
    [100, 900, 3_000_000, 20_000_000_000].into_iter().for_each(|ns| run.record(ns));
    frame.latency.run = Some(run);
    let page = scrape(frame, Standing::Live);
    let counts = ["0.000001", "0.0025", "0.005", "10", "+Inf"]
        .map(|bound| value(&page, "run_seconds_bucket", &format!(",le=\"{bound}\"")).unwrap());
    assert_eq!(counts, ["2", "2", "3", "3", "4"]);
    assert_eq!(value(&page, "run_seconds_count", ""), Some("4"));
    let sum: f64 = value(&page, "run_seconds_sum", "").unwrap().parse().unwrap();
    assert!((sum / 20.003 - 1.0).abs() < 0.01, "{sum}");
}

#[test]
fn each_kind_of_finding_has_a_series_while_the_source_lives() {
    let mut held = FrameData { elapsed_ns: 1_000_000_000, ..frame("api") };
    let (held_ns, doing) = (Some(held.elapsed_ns), Some(sparktop_model::frame::Doing::Task));
    held.processors = vec![ProcessorData { held_ns, doing, ..ProcessorData::default() }.into()];
    sparktop_model::findings::Tracker::default().annotate(&mut held);
    let page = scrape(held.clone(), Standing::Live);
    let values =
        ["hog", "gc-bound"].map(|kind| value(&page, "finding", &format!(",kind=\"{kind}\"")));
    assert_eq!(values, [Some("1"), Some("0")]);
    assert!(!scrape(held, Standing::Silent).contains("sparktop_finding"));
}

#[test]
fn thousands_of_rows_add_no_series_and_the_longest_hold_is_named() {
    let with_rows = |rows: u32| {
        let row = |id: u32| ProcessorData {
            id,
            doing: Some(if id + 1 < rows { Doing::Task } else { Doing::Spark }),
            held_ns: Some(u64::from(id) * 1_000_000),
            site: Some(format!("site {id}").into()),
            ..ProcessorData::default()
        };
        let processors = (0..rows).map(|id| row(id).into()).collect();
        scrape(FrameData { processors, ..frame("api") }, Standing::Live)
    };
    let (few, many) = (with_rows(2), with_rows(5002));
    assert_eq!(few.lines().count(), many.lines().count());
    assert_eq!(value(&many, "longest_hold_seconds", ",site=\"site 5000\""), Some("5"));
}

#[test]
fn a_hostile_name_stays_one_short_label() {
    let page = scrape(frame("a\"} 1\nup{\\\x1b[2J\r"), Standing::Live);
    assert!(page.contains(r#"{name="a\"} 1\nup{\\\\u{1b}[2J\\r",runtime="#), "{page}");
    assert!(page.lines().all(|line| line.starts_with("# ") || line.starts_with("sparktop_")));
    let long = scrape(frame(&"€".repeat(100_000)), Standing::Live);
    assert!(long.contains(&format!("name=\"{}\"", "€".repeat(66))));
}

#[test]
fn of_thousands_of_labels_the_busiest_and_those_that_hold_have_series() {
    let site = |number: u64| Site {
        site: format!("label {number}").into(),
        busy_ns: Some(number * 1_000_000),
        long_holds: Some(u64::from(number == 3)),
        long_hold_ns: Some(u64::from(number == 3) * 300_000_000),
        ..Site::default()
    };
    let page =
        scrape(FrameData { sites: (0..=2000).map(site).collect(), ..frame("api") }, Standing::Live);
    assert_eq!(page.matches("sparktop_site_busy_seconds_total{").count(), MOST_SITES);
    let of = |name, number| value(&page, name, &format!(",site=\"label {number}\""));
    assert_eq!([2000, 100].map(|it| of("site_busy_seconds_total", it)), [Some("2"), None]);
    assert_eq!(
        ["site_long_holds_total", "site_long_hold_seconds_total"].map(|it| of(it, 3)),
        [Some("1"), Some("0.3")]
    );
}
