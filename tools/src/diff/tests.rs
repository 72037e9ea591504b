use std::io::Cursor;
use std::sync::Arc;

use sparktop_model::catalogue::Gauge;
use sparktop_model::finding::FindingKind;
use sparktop_model::frame::{Doing, FrameData, Process, ProcessorData, ProcessorFrame, Source};
use sparktop_model::latency::Latency;

use super::*;
use crate::sources::recording::Reader;

const MS: u64 = 1_000_000;

/// A program whose counters are known for each millisecond.
#[derive(Clone, Copy)]
struct Program {
    runtime: &'static str,
    processors: u32,
    length_ms: u64,
    interval_ms: u64,
    /// Of each processor, in the millisecond with this number.
    runs: fn(u64) -> u64,
    wait_ns: Option<u64>,
}

const STEADY: Program = Program {
    runtime: "sparktop",
    processors: 2,
    length_ms: 10_000,
    interval_ms: 250,
    runs: |_| 100,
    wait_ns: Some(1000),
};

impl Program {
    fn frames(self) -> Vec<FrameData> {
        let (id, runtime) = (self.runtime.to_owned(), self.runtime.to_owned().into());
        let source = Arc::new(Source { name: id.clone(), id, runtime, ..Source::default() });
        let (mut runs, mut waits, mut frames) = (0, Latency::default(), Vec::new());
        for ms in 0..=self.length_ms {
            if ms % self.interval_ms == 0 || ms == self.length_ms {
                let mut frame = FrameData::empty(Arc::clone(&source));
                (frame.elapsed_ns, frame.interval_ns) = (ms * MS, self.interval_ms * MS);
                frame.last = ms == self.length_ms;
                let counters = [(Counter::TasksRuns, runs), (Counter::TimeBusy, ms * MS / 2)];
                let row = |id| {
                    let counters = counters.into_iter().collect();
                    ProcessorFrame::from(ProcessorData { id, counters, ..ProcessorData::default() })
                };
                frame.processors = (0..self.processors).map(row).collect();
                frame.add_up();
                frame.gauges.set(Gauge::TasksReady, if ms == 0 || frame.last { 0 } else { 7 });
                let cpu_ns = frame.total.get(Counter::TimeBusy);
                frame.process = Some(Process { cpu_ns, ..Process::default() });
                frame.latency.ready_wait = self.wait_ns.map(|_| waits.clone());
                frames.push(frame);
            }
            runs += (self.runs)(ms);
            waits.record(self.wait_ns.unwrap_or(0));
        }
        frames
    }

    fn against(self, other: Self) -> Diff {
        Diff::between(read(&self.frames()), read(&other.frames()))
    }
}

fn read(frames: &[FrameData]) -> ComparedRun {
    let lines: String = frames.iter().map(|it| serde_json::to_string(it).unwrap() + "\n").collect();
    ComparedRun::read(&mut Reader::new(Cursor::new(lines), None).unwrap()).unwrap()
}

#[track_caller]
fn row(diff: &Diff, name: &str) -> (Option<f64>, Option<f64>, Verdict) {
    let row = diff.measures.iter().find(|row| row.pair.name == name).unwrap();
    (row.pair.a, row.pair.b, row.verdict)
}

fn changes(diff: &Diff) -> Vec<&str> {
    diff.changes().into_iter().map(|row| row.pair.name.as_str()).collect()
}

#[test]
fn length_and_interval_change_only_the_totals() {
    let diff = STEADY.against(Program { length_ms: 30_000, interval_ms: 20, ..STEADY });
    let totals = Vec::from_iter(diff.totals.iter().map(|it| (it.a, it.ratio)));
    assert_eq!(totals[..2], [(Some(10e9), Some(3.0)); 2]);
    assert_eq!((diff.a.parts, diff.b.parts, diff.b.frames), (10, 10, 1501));
    assert!(diff.measures.iter().all(|row| row.verdict == Verdict::Same), "{:?}", diff.measures);
    for (name, value) in [("tasks.runs/s", 200_000.0), ("time.busy", 0.5), ("tasks.ready", 7.0)] {
        assert_eq!(row(&diff, name).1, Some(value));
    }
}

#[test]
fn the_largest_change_is_first_whichever_way_it_goes() {
    let diff = STEADY.against(Program { runs: |_| 300, wait_ns: Some(100), ..STEADY });
    assert_eq!(changes(&diff), ["ready wait p50", "ready wait p99", "tasks.runs/s"]);
    assert_eq!(row(&diff, "tasks.runs/s"), (Some(200e3), Some(600e3), Verdict::Changed));
}

#[test]
fn one_difference_is_a_change_only_beyond_the_runs_own_variation() {
    let verdict = |runs| row(&STEADY.against(Program { runs, ..STEADY }), "tasks.runs/s").2;
    assert_eq!(verdict(|_| 130), Verdict::Changed);
    assert_eq!(verdict(|ms| [80, 180][ms as usize / 1000 % 2]), Verdict::WithinVariation);
    assert_eq!(verdict(|ms| if ms < 1000 { 0 } else { 150 }), Verdict::Changed);
    assert_eq!(verdict(|ms| if ms == 0 { 300_000 } else { 100 }), Verdict::WithinVariation);
    assert_eq!(verdict(|_| 105), Verdict::Small);
}

#[test]
fn chance_alone_seldom_makes_a_change() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut frames =
        Program { length_ms: 1000, interval_ms: 100, wait_ns: None, ..STEADY }.frames();
    let mut noisy = || {
        let mut runs = 0;
        for frame in &mut frames {
            runs += random.u64(..1000);
            frame.total.set(Counter::TasksRuns, runs);
        }
        read(&frames)
    };
    let diffs = (0..1000).map(|_| Diff::between(noisy(), noisy()));
    let false_changes = diffs.filter(|diff| !diff.changes().is_empty()).count();
    // About one is to be expected, and more than five once in a thousand seeds.
    assert!(false_changes <= 5, "{false_changes}");
}

#[test]
fn more_processors_explain_a_rate_that_scales_and_one_that_is_shared_out() {
    let scaled = STEADY.against(Program { processors: 4, ..STEADY });
    assert_eq!(row(&scaled, "tasks.runs/s/proc"), (Some(100e3), Some(100e3), Verdict::Same));
    assert_eq!(changes(&scaled), ["tasks.runs/s"]);
    let shared = STEADY.against(Program { processors: 4, runs: |_| 50, ..STEADY });
    assert_eq!(row(&shared, "tasks.runs/s/proc"), (Some(100e3), Some(50e3), Verdict::SameTotal));
    assert!(changes(&shared).is_empty());
}

#[test]
fn a_short_run_says_that_it_cannot_tell() {
    for (length_ms, interval_ms) in [(1001, 250), (50, 1)] {
        let diff = STEADY.against(Program { length_ms, interval_ms, runs: |_| 900, ..STEADY });
        assert_eq!(row(&diff, "tasks.runs/s"), (Some(200e3), Some(1800e3), Verdict::Unknown));
        assert!(diff.notes[0].starts_with("B: Too short"));
    }
}

#[test]
fn what_one_side_lacks_is_absent() {
    let diff = STEADY.against(Program { wait_ns: None, ..STEADY });
    assert!(matches!(row(&diff, "ready wait p50"), (Some(_), None, Verdict::OneSided)));
    assert!(diff.measures.iter().all(|row| !row.pair.name.starts_with("spark")));
}

#[test]
fn a_late_recording_counts_from_its_first_frame_and_a_lone_frame_from_the_start() {
    let frames = Program { runs: |ms| if ms < 5000 { 900 } else { 100 }, ..STEADY }.frames();
    let diff = Diff::between(read(&frames[20..]), read(&frames[40..]));
    assert_eq!((diff.totals[0].a, diff.totals[0].b), (Some(5e9), Some(10e9)));
    assert_eq!(row(&diff, "tasks.runs/s"), (Some(200e3), Some(1000e3), Verdict::Unknown));
    assert!(Diff::between(read(&frames[..1]), read(&frames[..1])).measures.is_empty());
}

#[test]
fn sources_are_never_mixed() {
    let sides = [Program { runtime: "os", runs: |_| 1, ..STEADY }, STEADY].map(Program::frames);
    let mut frames: Vec<_> = sides.concat();
    frames.sort_by_key(|frame| frame.elapsed_ns);
    frames.push(sides[1][3].clone());
    let diff = Diff::between(read(&frames), read(&sides[1]));
    assert_eq!(row(&diff, "tasks.runs/s").2, Verdict::Same);
    assert!(diff.a.skipped[0].contains("this is `sparktop`"));
    assert_eq!(diff.a.skipped[1], "skipped 1 frames that go back in time");
}

#[test]
fn findings_that_overlap_count_their_time_once() {
    let mut held = STEADY.frames();
    for frame in &mut held {
        let now_ns = frame.elapsed_ns;
        for (row, from_ns) in frame.processors.iter_mut().zip([2000 * MS, 3000 * MS]) {
            row.held_ns = now_ns.checked_sub(from_ns).filter(|ns| (1..=3000 * MS).contains(ns));
            row.doing = row.held_ns.map(|_| Doing::Task);
            row.site = row.held_ns.map(|_| format!("src/main.rs:{}", row.id).into());
        }
    }
    let diff = Diff::between(read(&held), read(&STEADY.frames()));
    let Fault { kind: FindingKind::Hog, a: Some(a), b: None } = &diff.findings[0] else {
        panic!("{:?}", diff.findings);
    };
    assert_eq!((a.count, a.share), (2, 0.4));
    assert_eq!(Vec::from_iter(a.sites.iter().map(|it| &**it)), ["src/main.rs:0", "src/main.rs:1"]);
}

#[test]
fn a_short_run_has_no_peak_memory() {
    let peak = |length_ms| {
        let mut frames = Program { length_ms, ..STEADY }.frames();
        frames.iter_mut().for_each(|it| it.process.get_or_insert_default().rss_bytes = Some(9));
        Diff::between(read(&frames), read(&frames)).totals[3].a
    };
    assert_eq!([peak(300), peak(3000)], [None, Some(9.0)]);
}

#[test]
fn a_change_that_repeats_another_is_not_distinct() {
    let with_twin = |runs| {
        let mut frames = Program { runs, ..STEADY }.frames();
        for frame in &mut frames {
            let runs = frame.total.get(Counter::TasksRuns).unwrap();
            frame.total.set(Counter::TasksSpawned, runs / 100 * 99);
        }
        read(&frames)
    };
    let diff = Diff::between(with_twin(|_| 100), with_twin(|_| 900));
    assert_eq!((diff.changes().len(), diff.distinct_changes().len()), (2, 1));
}

#[test]
fn a_busy_machine_explains_only_a_change_of_its_own_size() {
    let granted = |runs, percent: u64| {
        let mut frames = Program { runs, ..STEADY }.frames();
        for frame in &mut frames {
            let hundredth_ns = frame.elapsed_ns / 100;
            frame.total.set(Counter::OsCpu, hundredth_ns * percent);
            frame.total.set(Counter::OsWait, hundredth_ns * (100 - percent));
        }
        read(&frames)
    };
    let halved = Diff::between(granted(|_| 100, 100), granted(|_| 50, 50));
    assert_eq!(row(&halved, "tasks.runs/s").2, Verdict::CpuSupply);
    assert_eq!(changes(&halved), ["os.wait"]);
    assert!(halved.notes[0].starts_with("B: Got only 50%"));
    let worse = Diff::between(granted(|_| 100, 100), granted(|_| 20, 50));
    assert_eq!(row(&worse, "tasks.runs/s").2, Verdict::Changed);
}
