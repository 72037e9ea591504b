//! Frames: their stream, their JSON, the sampled figures in them, and the summary.

use std::time::Duration;

use base64::Engine;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use serde_json::Value;
use sparktop::{Frame, label};

use crate::common::*;
use crate::laws::assert_lawful;

const MS: u64 = 1_000_000;

fn site(frame: &Frame, name: &str) -> Value {
    let sites = json(frame)["sites"].take();
    sites.as_array().unwrap().iter().find(|site| site["site"] == name).cloned().unwrap_or_default()
}

#[test]
fn frames_go_on_while_every_processor_is_stuck_and_name_the_culprit() {
    let cluster = builder(2).tally_interval(Duration::from_millis(5)).build().unwrap();
    let (gate, here) = (Gate::holding(&cluster, 2), format!("{}:{}", file!(), line!()));
    let frames = cluster.subscribe();
    let is_held = |frame: &Frame| {
        let processors = json(frame)["processors"].take();
        processors.as_array().unwrap().iter().all(|it| it["held_ns"].as_u64() >= Some(40 * MS))
    };
    let frame = frames.iter().find(|frame| is_held(frame)).unwrap();
    gate.open();
    let processor = &json(&frame)["processors"][1];
    assert_eq!(
        [&processor["state"], &processor["doing"], &processor["site"]],
        ["running", "task", &here]
    );
    assert!(site(&frame, &here)["samples"].as_u64() >= Some(1));

    cluster.shutdown();
    let rest = Vec::from_iter(frames.iter());
    assert_lawful(&rest);
    let marked_last = Vec::from_iter(rest.iter().map(|frame| json(frame)["last"] == true));
    assert_eq!(marked_last.iter().position(|&last| last), Some(rest.len() - 1));
    assert!(json(rest.last().unwrap())["processors"][1].get("held_ns").is_none());
}

#[test]
fn the_json_has_the_documented_shape() {
    let cluster = builder(2).name("api").build().unwrap();
    let frame = json(&cluster.snapshot());
    let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(
        keys(&frame),
        "elapsed_ns findings gauges holds interval_ns last latency outside processors seq sites source total version",
    );
    assert_eq!(keys(&frame["source"]), "host id name pid runtime started_unix_ms");
    assert_eq!([&frame["source"]["name"], &frame["source"]["runtime"]], ["api", "sparktop"]);
    assert_eq!([&frame["version"], &frame["interval_ns"]], [1, 250 * MS]);
    assert_eq!(keys(&frame["processors"][1]["counters"]), keys(&frame["total"]));
    assert_eq!(keys(&frame["latency"]["run"]), "count hdr");
    assert_ne!(frame["source"]["id"], json(&crate::common::cluster(1).snapshot())["source"]["id"]);
}

#[test]
fn latencies_measure_real_waits_and_runs() {
    let cluster = cluster(1);
    let gate = Gate::holding(&cluster, 1);
    let tasks = Vec::from_iter(
        (0..50).map(|_| cluster.spawn(async { spin_for(Duration::from_millis(1)) })),
    );
    gate.open();
    tasks.into_iter().for_each(|task| result_of(task).unwrap());
    let last = json(&cluster.shutdown());

    // A quiet cluster times every poll. The n-th task waited for the n - 1 before it.
    for (name, least_median) in [("run", MS), ("ready_wait", 24 * MS)] {
        let latency = &last["latency"][name];
        let bytes = base64::prelude::BASE64_STANDARD.decode(latency["hdr"].as_str().unwrap());
        let histogram: Histogram<u64> =
            Deserializer::new().deserialize(&mut &*bytes.unwrap()).unwrap();
        assert_eq!((histogram.len(), &latency["count"]), (51, &Value::from(51)));
        assert_eq!(latency["p50_ns"], histogram.value_at_quantile(0.5));
        assert_eq!(latency["max_ns"], histogram.max());
        assert!(histogram.value_at_quantile(0.5) >= least_median, "{name}");
    }
}

/// A fixed stride would time only some of the tasks that take turns in a queue.
#[test]
fn sampling_does_not_lock_on_to_a_ring_of_tasks() {
    let cluster = cluster(1);
    for number in 0..8 {
        cluster.spawn(label(format!("ring {number}"), async {
            loop {
                sparktop::yield_now().await;
            }
        }));
    }
    let timed = |frame: &Frame| {
        Vec::from_iter(
            (0..8).map(|it| site(frame, &format!("ring {it}"))["timed_runs"].as_u64().unwrap_or(0)),
        )
    };
    let start =
        timed(&frame_when(&cluster, "the pace has settled", |it| get(it, "tasks.runs") > 20_000));
    let gained = |frame: &Frame| {
        Vec::from_iter(timed(frame).iter().zip(&start).map(|(now, then)| now - then))
    };
    let frame =
        frame_when(&cluster, "there are samples", |it| gained(it).iter().sum::<u64>() >= 4000);
    let gained = gained(&frame);
    assert!(gained.iter().max().unwrap() / 2 < *gained.iter().min().unwrap(), "{gained:?}");
}

#[test]
fn a_label_names_only_the_work_inside_it() {
    let cluster = builder(1).time_slice(Duration::from_millis(1)).build().unwrap();
    let gates = [(); 3].map(|()| Gate::default());
    let [inner, outer, unlabelled] = gates.clone();
    let work = async move {
        let handler = async {
            label("inner", async { inner.block() }).await;
            outer.block();
        };
        label("outer", handler).await;
        unlabelled.block();
    };
    let (task, spawn_site) = (cluster.spawn(work), format!("{}:{}", file!(), line!()));
    for (gate, name) in gates.iter().zip(["inner", "outer", &spawn_site]) {
        gate.until_arrived(1);
        let frame = frame_when(&cluster, "ticks see it", |it| {
            site(it, name)["samples"].as_u64() >= Some(3)
        });
        assert_eq!(json(&frame)["processors"][0]["site"], name);
        assert!(site(&frame, name)["longest_run_ns"].as_u64() >= Some(MS));
        gate.open();
    }
    result_of(task).unwrap();
}

#[test]
fn the_summary_always_has_the_same_rows_and_labels() {
    // A loaded machine can cause findings.
    let figures = |frame: Frame| {
        let text = frame.to_string();
        Vec::from_iter(text.split("\n\n").filter(|part| !part.starts_with("findings"))).join("\n")
    };
    // Words without digits are labels; the rest are values.
    let labels = |text: &str| {
        let is_label = |word: &&str| !word.contains(|it: char| it.is_ascii_digit() || it == '–');
        let of_row = |row: &str| Vec::from_iter(row.split_whitespace().filter(is_label)).join(" ");
        Vec::from_iter(text.lines().map(of_row))
    };
    let (idle, busy) = (cluster(2), cluster(2));
    (0..100).for_each(|_| result_of(busy.spawn(sparktop::yield_now())).unwrap());
    let text = figures(busy.shutdown());
    let row = |label: &str| text.lines().find(|row| row.trim_start().starts_with(label)).unwrap();
    assert_eq!(Vec::from_iter(row("extern").split_whitespace()), ["extern", "100", "100", "100%"]);
    assert_eq!(
        Vec::from_iter(row("completed").split_whitespace()).join(" "),
        "completed 100 cancelled 0 panicked 0"
    );
    assert!(text.lines().all(|row| row.chars().count() <= 80), "{text}");
    assert_eq!(labels(&figures(idle.shutdown())), labels(&text));
}

#[test]
fn names_stay_text_in_the_summary() {
    let summary = builder(1).name("a\x1b[2J\nb").build().unwrap().shutdown().to_string();
    assert!(summary.starts_with("sparktop summary: a\\u{1b}[2J\\nb · pid"), "{summary}");
}

#[test]
fn our_own_frames_come_back_whole() {
    let cluster = sparktop::Cluster::builder().processors(2).build().unwrap();
    for _ in 0..200 {
        cluster.block_on(cluster.spawn(async { sparktop::join(|| 1, || 2) })).unwrap();
    }
    let frame = cluster.shutdown();
    let json = serde_json::to_string(&frame).unwrap();
    let parsed = sparktop_model::parse::parse_frame(json.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&parsed).unwrap(), json);
    assert_eq!(parsed.to_string(), frame.to_string());
    let run =
        |frame: &sparktop::Frame| frame.latency.run.as_ref().unwrap().histogram().unwrap().clone();
    assert_eq!(run(&parsed), run(&frame));
}
