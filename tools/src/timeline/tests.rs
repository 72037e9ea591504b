//! The index against a count of every nanosecond.

use proptest::prelude::*;
use sparktop_model::trace::event::{Event, status};

use super::*;

const LANES: usize = 3;
const ABOUT: Event = Event::About {
    version: 1,
    flags: 0,
    processors: LANES as u16,
    mark_cost_ps: 0,
    join_cost_ps: 0,
    name: b"",
};

type Timed = (u64, Option<u16>, Event<'static>);

fn index(events: &[Timed]) -> Timeline {
    let mut builder = TimelineBuilder::new().unwrap();
    events.iter().for_each(|&(ns, lane, event)| builder.add(ns, lane, event).unwrap());
    builder.finish().unwrap()
}

/// A lane's life as things that it does in turn: an activity, its length, and the steals and the
/// wakes at its start.
fn life() -> impl Strategy<Value = Vec<(LaneState, u64, u64, u64)>> {
    let activity = proptest::sample::select(&LaneState::ALL[..]);
    proptest::collection::vec((activity, 0..9_u64, 0..3_u64, 0..7_u64), 1..40)
}

proptest! {
    #[test]
    fn every_tally_and_stretch_is_exact(
        lives in proptest::collection::vec(life(), LANES),
        mut edges in proptest::collection::vec(0..330_u64, 2..40),
    ) {
        let (mut events, mut thread) = (vec![(0, None, ABOUT)], 0);
        let mut truth = vec![vec![(None, LaneSummary::default()); 330]; LANES];
        let mut runs = Vec::new();
        for (lane, life) in lives.iter().enumerate() {
            let (mut now, capability) = (lane as u64, lane as u16);
            let mut say = |ns, event| events.push((ns, Some(capability), event));
            say(now, Event::CreateCapability { capability });
            for &(activity, length, steals, wakes) in life {
                thread += 1;
                if activity == LaneState::Spark {
                    say(now, Event::SparkThread { thread });
                }
                let stop = Event::StopThread { thread, status: status::FINISHED, blocked_on: 0 };
                let (begin, end) = match activity {
                    LaneState::Running | LaneState::Spark => (Event::RunThread { thread }, stop),
                    LaneState::Gc => (Event::GcStart, Event::GcEnd),
                    LaneState::Halted => (Event::Halt, Event::Rise),
                    LaneState::Searching => (Event::SparkDud, Event::SparkDud),
                };
                say(now, begin);
                (0..steals).for_each(|_| say(now, Event::SparkSteal { victim: 0 }));
                (0..wakes).for_each(|_| say(now, Event::WakeThread { thread, on: 0 }));
                say(now + length, end);
                truth[lane][now as usize].1.steals += steals;
                truth[lane][now as usize].1.wakes += wakes;
                let run = (end == stop).then_some((thread, now..now + length));
                runs.extend(run.iter().map(|_| length).filter(|&length| length > 0));
                for (doing, tally) in &mut truth[lane][now as usize..(now + length) as usize] {
                    tally.spent_ns[activity as usize] = 1;
                    *doing = Some((activity, run.clone()));
                }
                now += length;
            }
            say(now, Event::DeleteCapability { capability });
        }
        events.sort_by_key(|event| event.0);
        edges.sort_unstable();
        let timeline = index(&events);

        for lane in (0..LANES).map(Some).chain([None]) {
            let lanes = lane.map_or(&truth[..], |lane| &truth[lane..=lane]);
            for (tally, cell) in timeline.tallies(lane, &edges)?.iter().zip(edges.windows(2)) {
                let count = |of: &dyn Fn(&LaneSummary) -> u64| -> u64 {
                    let instants = lanes.iter().flat_map(|it| &it[cell[0] as usize..cell[1] as usize]);
                    instants.map(|(_, tally)| of(tally)).sum()
                };
                prop_assert_eq!(tally.spent_ns, LaneState::ALL.map(|it| count(&|t| t.ns(it))));
                prop_assert_eq!(tally.steals, count(&|it| it.steals));
                prop_assert_eq!(tally.wakes, count(&|it| it.wakes));
            }
        }
        for (lane, &ns) in (0..LANES).flat_map(|lane| edges.iter().map(move |ns| (lane, ns))) {
            let found = timeline.stretch_at(lane, ns)?;
            let found = found.and_then(|it| Some((it.activity?, it.thread.zip(Some(it.span)))));
            prop_assert_eq!(&found, &truth[lane][ns as usize].0);
        }
        let lengths = |places: &[Highlight]| Vec::from_iter(places.iter().map(|it| it.span.end - it.span.start));
        runs.sort_unstable_by(|one, other| other.cmp(one));
        runs.truncate(20);
        prop_assert_eq!(lengths(&timeline.longest_runs), runs);
    }
}

#[test]
fn an_idle_stretch_spans_searching_and_halts_and_a_run_has_its_last_label() {
    let stop = Event::StopThread { thread: 7, status: status::BLOCKED, blocked_on: 0 };
    let timeline = index(&[
        (0, None, ABOUT),
        (10, Some(0), Event::RunThread { thread: 7 }),
        (15, Some(0), Event::ThreadLabel { thread: 7, text: b"renamed" }),
        (20, Some(0), stop),
        (21, Some(0), Event::ThreadRunnable { thread: 7 }),
        (30, Some(0), Event::Halt),
        (80, Some(0), Event::Rise),
        (90, Some(0), Event::RunThread { thread: 7 }),
    ]);
    assert_eq!(timeline.longest_idles, [Highlight { lane: 0, span: 20..90 }]);
    let run = timeline.stretch_at(0, 10).unwrap().unwrap();
    assert_eq!((run.label.as_deref(), run.status), (Some("renamed"), Some(status::YIELDED)));
}

#[test]
fn markers_are_found_in_both_directions() {
    let marker = |ns: u64| (ns * 10, None, Event::UserMarker { text: b"here" });
    let timeline = index(&Vec::from_iter((0..10).map(marker)));
    for ns in 0..100_u64 {
        let next = Some((ns.next_multiple_of(10), "here".to_owned())).filter(|it| it.0 < 100);
        assert_eq!(timeline.marker_from(ns).unwrap(), next);
        assert_eq!(timeline.marker_before(ns).unwrap(), ns.checked_sub(1).map(|it| it / 10 * 10));
    }
}

#[test]
fn absurd_times_and_capabilities_do_no_harm() {
    let run = Event::RunThread { thread: 1 };
    let timeline =
        index(&[(5, Some(0), run), (1, Some(60_000), run), (u64::MAX, Some(1), Event::GcStart)]);
    assert_eq!((timeline.lanes(), timeline.missing), (2, 1));
    let end_ns = timeline.span().end;
    assert_eq!(timeline.tallies(None, &[0, end_ns]).unwrap()[0].busy_ns(), end_ns - 6);
}
