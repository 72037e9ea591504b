//! Sources that have only some of what a cluster has.

use std::sync::Arc;

use insta::assert_snapshot;
use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::{FrameData, OsState, Process, ProcessorData, State};

use super::frames::{FRAMES, MS, empty, run};
use super::screens::survives;
use super::*;

/// `advance` gets a load that rises and falls between 4 and 12.
fn source(first: FrameData, advance: impl Fn(&mut FrameData, u64)) -> Vec<Update> {
    let updates = run(first, |frame| advance(frame, 4 + (frame.seq % 16).abs_diff(8)));
    updates.into_iter().map(|update| Update { caption: None, ..update }).collect()
}

fn add(row: &mut ProcessorData, rises: &[(Counter, u64)]) {
    rises.iter().for_each(|&(counter, rise)| row.counters.add(counter, rise));
}

fn use_cpu(row: &mut ProcessorData, load: u64) {
    add(row, &[(OsCpu, load * 4 * MS), (OsWait, load * MS), (OsMigrations, load / 4)]);
    add(row, &[(OsSwitchesVoluntary, load * 9), (OsSwitchesForced, load)]);
    row.os_state = Some(if load > 8 { OsState::Running } else { OsState::Sleeping });
}

/// A process under a quota, with a pool of four busy threads and one of idle ones.
fn threads(idle: u32) -> Vec<Update> {
    let mut first = empty("java", 5 + idle);
    for (row, index) in first.processors.iter_mut().zip(0..) {
        let name = match index {
            0 => "java".to_owned(),
            1..5 => format!("GC Thread#{index}"),
            _ => format!("pool-{}-thread-1", index - 4).chars().take(15).collect(),
        };
        (row.id, row.name) = (4242 + index, Some(name.into()));
    }
    first.notes = vec!["Threads are read once a second, because there are so many.".into()];
    source(first, |frame, wave| {
        for (row, index) in frame.processors.iter_mut().zip(0..) {
            use_cpu(row, if index < 5 { wave * index + 1 } else { 0 });
        }
        frame.gauges.set(Gauge::ThreadsAlive, frame.processors.len() as u64);
        frame.gauges.set(Gauge::ThreadsRunnable, wave / 2 + 1);
        frame.process = Some(Process {
            local_pid: None,
            children_cpu_ns: None,
            cpu_ns: Some(frame.elapsed_ns * 18 / 25),
            rss_bytes: Some(300 << 20),
            cpu_quota: Some(2.0),
            throttled_ns: Some(frame.seq.saturating_sub(30) * 50 * MS),
            allowed_cpus: Some("0-3".into()),
        });
    })
}

fn queues(processors: u32) -> Vec<Update> {
    source(empty("server", processors), |frame, wave| {
        for row in &mut frame.processors {
            let ready = wave * u64::from(row.id % 5);
            row.gauges.set(Gauge::TasksReady, ready);
        }
        let levels = [
            (Gauge::TasksReady, wave * 9),
            (Gauge::QueueGlobal, wave * 3),
            (Gauge::ThreadsAlive, 9),
            (Gauge::ThreadsIdle, 12 - wave),
            (Gauge::ThreadsSpinning, wave % 2),
            (Gauge::ProcessorsIdle, 3 - wave / 4),
        ];
        frame.gauges = levels.into_iter().collect();
    })
}

/// Workers that tell their busy time but not their polls. The second stops making progress.
fn workers() -> Vec<Update> {
    source(empty("web", 4), |frame, wave| {
        for row in &mut frame.processors {
            add(row, &[(TimeBusy, wave * 15 * MS), (SleepHalts, 90 - wave)]);
            use_cpu(row, wave * 4);
            (row.state, row.tid) = (State::Running, Some(4250 + row.id));
        }
        frame.processors[1].held_ns = (frame.seq == FRAMES - 1).then_some(1200 * MS);
        frame.gauges = [(Gauge::TasksAlive, 300), (Gauge::QueueGlobal, wave)].into_iter().collect();
    })
}

/// Counts of sparks, with no samples and no queues.
fn spark_counts() -> Vec<Update> {
    source(empty("sudoku", 4), |frame, wave| {
        for row in &mut frame.processors {
            add(row, &[(TimeBusy, wave * 20 * MS), (TimeHalted, (250 - wave * 20) * MS)]);
            add(row, &[(TasksSpawned, 1), (TasksRuns, wave * 3), (TasksMigrations, wave / 4)]);
            add(row, &[(SparksCreated, wave * 100), (SparksConverted, wave * 70), (SparksDud, 0)]);
            add(
                row,
                &[(SparksFizzled, wave * 20), (SparksPruned, wave * 10), (SparksOverflowed, 0)],
            );
        }
    })
}

#[test]
fn each_shape_fills_the_screen_with_what_it_has() {
    for (name, updates, tabs) in [
        ("threads", threads(30), "12"),
        ("queues", queues(4), "125"),
        ("workers", workers(), "125"),
        ("spark_counts", spark_counts(), "13"),
    ] {
        let summary = updates[updates.len() - 1].frame.to_string();
        let mut viewer = Viewer::new((80, 24), updates);
        let mut screens = Vec::new();
        for tab in tabs.chars() {
            viewer.keys(&tab.to_string());
            viewer.resize(80, 24);
            screens.push(viewer.text());
        }
        viewer.keys("1");
        viewer.resize(132, 36);
        screens.extend([viewer.text(), summary]);
        assert_snapshot!(name, screens.join("\n\n"));
    }
}

#[test]
fn a_tab_with_nothing_says_what_it_lacks() {
    let mut viewer = Viewer::new((80, 24), threads(1));
    viewer.open("Sparks").shows("has no sparks");
    viewer.open("Latency").shows("does not time tasks");
    viewer.open("Tasks").shows("does not count tasks");
    viewer.open("Counters").shows("▌os.cpu_ns");
}

#[test]
fn thousands_of_threads_fold_into_pools() {
    let mut viewer = Viewer::new((80, 24), threads(2000).split_off(38));
    viewer.shows("▌GC Thread#4");
    viewer.shows("of 2005");
    viewer.keys("f");
    assert_snapshot!("pools", viewer.open("Processors").text());
    viewer.keys("f?");
    viewer.keys("G");
    viewer.shows("Fold the threads");
}

#[test]
fn the_longest_of_many_queues_comes_first() {
    Viewer::new((80, 24), queues(64)).shows("▌4 ");
}

#[test]
fn panels_stay_put_when_a_frame_lacks_something() {
    let corners = |viewer: &Viewer| {
        let places = viewer.buffer.area.positions();
        Vec::from_iter(places.filter(|&place| viewer.buffer[place].symbol() == "╭"))
    };
    for updates in [threads(30), queues(4), workers()] {
        let last = &updates[updates.len() - 1].frame;
        let mut bare = FrameData { elapsed_ns: last.elapsed_ns + 1, ..empty("", 4) };
        bare.source = Arc::clone(&last.source);
        let mut viewer = Viewer::new((80, 24), updates);
        let before = corners(&viewer);
        viewer.push(Update { frame: Arc::new(bare.into()), caption: None });
        assert_eq!(corners(&viewer), before, "{}", viewer.text());
    }
}

#[test]
fn each_shape_survives_small_sizes() {
    let at_width = |width| [10, 11, 13, 16, 17, 24, 40].map(|height| (width, height));
    let sizes = [40, 63, 64, 131].map(at_width).concat();
    for mut updates in [threads(30), queues(64), workers(), spark_counts()] {
        survives(Viewer::new((80, 24), updates.split_off(38)), &sizes);
    }
}
