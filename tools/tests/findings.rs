//! The live run, `report`, `replay` and history agree on the findings of any span of time.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use sparktop::Frame;
use sparktop_model::catalogue::Counter;
use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::findings::{RunFindings, Tracker};
use sparktop_model::frame::{
    FrameData, Hold, HoldKind, ProcessorData, Runtime, Source, State, ThreadTimes,
};
use sparktop_tools::daemon::store::{History, Limits, Store};
use sparktop_tools::sources::recording::{Period, Reader, Track, each_last_frame};

const MS: u64 = 1_000_000;
const END_MS: u64 = 24_000;

#[derive(Debug)]
struct Run {
    interval_ms: u64,
    /// The start, length and site of each.
    stalls: Vec<(u64, u64, u8)>,
    /// The start and length of a time in which one processor does all the work.
    serial: (u64, u64),
}

impl Run {
    fn frames(&self) -> Vec<Frame> {
        let mut source = Source::starting_here(Runtime::Sparktop, "api".to_owned());
        // The store moves a frame that is far from the present.
        source.started_unix_ms = source.started_unix_ms.map(|now| now - END_MS / 2);
        let source = Arc::new(source);
        let times = (0..END_MS).step_by(self.interval_ms as usize).chain([END_MS]);
        times.map(|ms| self.frame(&source, ms).into()).collect()
    }

    fn frame(&self, source: &Arc<Source>, now_ms: u64) -> FrameData {
        let hold = |(id, &(from_ms, length_ms, site)): (u32, &(u64, u64, u8))| {
            let length_ns = now_ms.checked_sub(from_ms)?.min(length_ms) * MS;
            (length_ns >= Hold::LONG_NS).then(|| Hold {
                kind: Some(HoldKind::Poll),
                processor: Some(id),
                site: Some(format!("site {site}").into()),
                from_ns: from_ms * MS,
                length_ns,
                ended: now_ms > from_ms + length_ms,
                thread: Some(ThreadTimes { asleep_ns: length_ns, ..ThreadTimes::default() }),
                tid: None,
            })
        };
        let (from_ms, length_ms) = self.serial;
        let busy_ns = now_ms.saturating_sub(from_ms).min(length_ms) * MS;
        let row = |id: u32| {
            let is_running = id == 0 && (from_ms + 1..=from_ms + length_ms).contains(&now_ms);
            let counters = [Counter::TimeBusy, Counter::OsCpu]
                .map(|it| (it, if id == 0 { busy_ns } else { 0 }));
            let state = if is_running { State::Running } else { State::Halted };
            ProcessorData {
                id,
                state,
                counters: counters.into_iter().collect(),
                ..ProcessorData::default()
            }
            .into()
        };
        let mut frame = FrameData {
            seq: now_ms,
            elapsed_ns: now_ms * MS,
            interval_ns: self.interval_ms * MS,
            last: now_ms == END_MS,
            processors: vec![row(0), row(1)],
            holds: Some((0..).zip(&self.stalls).filter_map(hold).collect()),
            ..FrameData::empty(Arc::clone(source))
        };
        frame.add_up();
        frame
    }
}

/// A range moves the source's times, so these go by the clock.
fn facts<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
    let fact = |it: &Finding| {
        format!("{:?}", (it.kind, &it.site, it.from_unix_ms, it.until_unix_ms, it.value))
    };
    let mut facts = Vec::from_iter(findings.into_iter().map(fact));
    facts.sort();
    facts
}

fn report(mut reader: Reader) -> Vec<String> {
    let mut found = Vec::new();
    each_last_frame(&mut reader, |frame| found.extend(facts(&frame.findings))).unwrap();
    found
}

fn replay(reader: Reader) -> Vec<String> {
    let (track, mut last) = Track::start(reader).unwrap();
    let mut run = RunFindings::starting_at(&last);
    run.log.follow(&last.findings);
    for frame in track {
        run.log.follow(&frame.findings);
        last = frame;
    }
    run.conclude(&mut last);
    facts(&last.findings)
}

fn runs() -> impl Strategy<Value = Run> {
    let stalls = vec((0..20_000_u64, 250..3000_u64, 0..3_u8), 0..6);
    (prop::sample::select(&[250, 1000, 2000, 7000][..]), stalls, (0..20_000_u64, 0..9000_u64))
        .prop_map(|(interval_ms, stalls, serial)| Run { interval_ms, stalls, serial })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn all_views_of_a_span_have_the_findings_that_reach_into_it(run in runs(), from_ms in 0..END_MS, length_ms in 1..9000_u64) {
        let unjudged = run.frames();
        let (mut judged, mut tracker) = (unjudged.clone(), Tracker::default());
        judged.iter_mut().for_each(|frame| tracker.judge(frame));
        let whole = &judged.last().unwrap().findings;
        for &(from_ms, length_ms, site) in &run.stalls {
            let covers = |it: &Finding| it.from_ns <= from_ms * MS && it.until_ns >= (from_ms + length_ms) * MS;
            let is_of_site = |it: &&Finding| it.kind == FindingKind::Hog && it.site == Some(format!("site {site}").into());
            prop_assert!(whole.iter().filter(is_of_site).any(covers), "{whole:?}");
        }
        let reaches_in = |it: &&Finding| it.until_ns >= from_ms * MS && it.from_ns <= (from_ms + length_ms) * MS;
        let live = facts(whole.iter().filter(reaches_in));

        let moment = |ms| Some(format!("+{ms}ms").parse().unwrap());
        let period = || Period::new(moment(from_ms), moment(length_ms));
        for frames in [&unjudged, &judged] {
            let lines = String::from_iter(frames.iter().map(|it| serde_json::to_string(it).unwrap() + "\n"));
            let reader = || Reader::new(Cursor::new(lines.clone()), None).unwrap().during(period());
            prop_assert_eq!(&report(reader()), &live, "report");
            prop_assert_eq!(&replay(reader()), &live, "replay");
        }
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder, Limits { max_age: Duration::from_hours(1), max_bytes: 1 << 30 }).unwrap();
        judged.iter().for_each(|frame| store.append(frame).unwrap());
        let history = || History::open(folder.path()).unwrap().read(Some("api"), &period()).unwrap();
        prop_assert_eq!(&report(history()), &live, "history");
        prop_assert_eq!(&replay(history()), &live, "replay of history");
    }
}
