//! The Timeline tab on made-up events.

use std::sync::Arc;

use insta::assert_snapshot;
use sparktop_model::trace::event::Event::*;
use sparktop_tools::timeline::TimelineBuilder;

use super::frames::typical;
use super::*;
use crate::cli::LookOptions;
use crate::control::{Playback, PlaybackControl};
use crate::dashboard::Events;
use crate::look::Look;

/// 10 ms. Each processor runs three threads, of which the second is a spark, and halts between
/// them. The last processor's runs are the longest, and a stand-in comes for a while.
fn traced(size: (u16, u16), processors: u16) -> Viewer {
    let about =
        About { version: 1, flags: 0, processors, mark_cost_ps: 0, join_cost_ps: 0, name: b"" };
    let mut events = vec![
        (0, None, about),
        (5000, None, UserMarker { text: b"half\x1b way" }),
        (7000, None, CreateCapability { capability: processors }),
        (8000, None, DeleteCapability { capability: processors }),
        (10_000, None, UserMarker { text: b"shutdown" }),
    ];
    for (lane, turn) in (0..processors).flat_map(|lane| [0, 1, 2].map(|turn| (lane, turn))) {
        let (thread, start) = (u32::from(lane) * 3 + turn + 1, u64::from(turn) * 3000);
        let end = start + 100 * u64::from(turn) + if lane + 1 == processors { 2000 } else { 900 };
        let mut say = |us, event| events.push((us, Some(lane), event));
        if turn == 1 {
            say(start, SparkThread { thread });
            say(start, SparkSteal { victim: 0 });
        }
        say(start, ThreadLabel { thread, text: b"src/main.rs:7" });
        say(start, RunThread { thread });
        say(end, WakeThread { thread: 1, on: 0 });
        say(end, StopThread { thread, status: 7, blocked_on: 0 });
        say(end + 400, Halt);
    }
    events.sort_by_key(|event| event.0);
    let mut builder = TimelineBuilder::new().unwrap();
    events.into_iter().for_each(|(us, lane, event)| builder.add(us * 1000, lane, event).unwrap());
    let mut viewer = Viewer::new(size, typical(2));
    viewer.dashboard.set_events(Events::Ready(Arc::new(builder.finish().unwrap())));
    viewer.open("Timeline");
    viewer
}

fn point(viewer: &mut Viewer, kind: MouseEventKind, column: u16, row: u16) {
    viewer.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
}

#[test]
fn lanes_in_unicode_and_in_ascii() {
    let mut viewer = traced((100, 30), 2);
    assert_snapshot!("lanes", viewer.text());
    let options = LookOptions { ascii: true, ..LookOptions::default() };
    Look::choose(&options, |_| None).adapt(&mut viewer.buffer);
    assert_snapshot!("lanes_in_ascii", viewer.text());
}

#[test]
fn jumps_find_their_lane_among_a_thousand() {
    let mut viewer = traced((80, 24), 1024);
    viewer.keys("L");
    viewer.shows("#1023 at 7.10ms · task 3072 ran for 2.20ms · then waited for a wake");
    assert_snapshot!("thousand_lanes", viewer.text());
    viewer.keys("L");
    viewer.shows("spark 3071 ran for 2.10ms");
    viewer.keys("I");
    viewer.shows("longest idle stretch 1 of 20: 2.90ms");
    viewer.keys(",,");
    viewer.shows("task 3 ran for 1.10ms");
    viewer.keys(".");
    viewer.shows("searching for 400µs");
    viewer.keys("M");
    viewer.shows("● half\\u{1b} way");
}

#[test]
fn zoom_goes_from_the_whole_run_to_a_microsecond_and_back() {
    let mut viewer = traced((80, 24), 2);
    viewer.keys(&"+".repeat(30));
    viewer.shows("1.00µs of 10.0ms");
    viewer.shows("#0 at 5.00000ms");
    viewer.keys("]]");
    viewer.shows("#0 at 5.00100ms");
    viewer.keys(&"-".repeat(30));
    viewer.shows("10.0ms of 10.0ms");
}

#[test]
fn the_wheel_zooms_at_the_pointer_and_a_drag_carries_the_lanes() {
    let mut viewer = traced((100, 30), 2);
    let under = |viewer: &Viewer| {
        let view = &viewer.dashboard.state.view;
        (view.column_of(view.cursor_ns()).map(|it| it + view.plot.x), view.cursor_ns())
    };
    viewer.click("#1");
    point(&mut viewer, MouseEventKind::ScrollUp, 50, 5);
    viewer.shows("5.00ms of 10.0ms");
    viewer.shows("spark 5 ran");
    assert_eq!(under(&viewer).0, Some(50));
    point(&mut viewer, MouseEventKind::Down(MouseButton::Left), 60, 5);
    let held_ns = under(&viewer).1;
    point(&mut viewer, MouseEventKind::Drag(MouseButton::Left), 40, 5);
    assert_eq!(under(&viewer), (Some(40), held_ns));
}

#[test]
fn the_cursor_and_the_replay_can_be_taken_to_each_other() {
    let mut viewer = traced((80, 24), 2);
    let playback = Playback { now_ns: 300_000, end_ns: 10_000_000, ..Playback::default() };
    viewer.dashboard.set_playback(playback);
    viewer.keys("c");
    viewer.shows("task 1 ran for 900µs");
    viewer.keys("m");
    assert!(matches!(
        viewer.press(KeyCode::Enter),
        Some(Request::Play(PlaybackControl::To(5_000_000)))
    ));
}

#[test]
fn frames_stand_in_while_events_are_indexed() {
    let mut viewer = Viewer::new((80, 24), typical(2));
    viewer.dashboard.set_events(Events::Indexing(0.4));
    viewer.open("Timeline").shows("indexing events: 40% · coarse, from frames");
    viewer.keys("L");
    viewer.shows("That needs the events");
}

#[test]
fn any_input_at_any_size() {
    let (mut viewer, mut random) = (traced((80, 24), 5), fastrand::Rng::with_seed(1));
    let left = MouseButton::Left;
    let kinds = [MouseEventKind::Down(left), MouseEventKind::Drag(left), MouseEventKind::ScrollUp];
    for _ in 0..150 {
        viewer.keys(
            &random.choice("++-hl[]aLI,.mMjkGg".chars().collect::<Vec<_>>()).unwrap().to_string(),
        );
        point(&mut viewer, random.choice(kinds).unwrap(), random.u16(..90), random.u16(2..30));
        viewer.resize(random.u16(40..90), random.u16(10..30));
        viewer.shows(" at ");
    }
}
