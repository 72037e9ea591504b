//! The flame graph, tasks by stack, and Enter.

use std::sync::Arc;

use crossterm::event::KeyCode;
use sparktop_model::frame::{Frame, FrameData};
use sparktop_model::stack::{Coverage, Group, Location, Profile, ProfileEntry, Stack, WaitsOn};

use super::Viewer;
use crate::source::Update;

/// Innermost first. Those of `shop` are the program's own.
fn stack(functions: &str) -> Stack {
    Stack::new((1..).zip(functions.split(' ')).map(|(line, function)| {
        let own = function.starts_with("shop");
        Location {
            function: function.into(),
            file: own.then(|| "src/main.rs".into()),
            line: own.then_some(line),
            own,
            inlined: false,
        }
    }))
}

fn viewer(size: (u16, u16)) -> Viewer {
    let entry = |cpu_ms: u64, wait_ms: u64, functions| ProfileEntry {
        cpu_ns: cpu_ms * 1_000_000,
        wait_ns: wait_ms * 1_000_000,
        stack: stack(functions),
    };
    let entries = vec![
        entry(600, 0, "sha::round sha::block sha::hash shop::login shop::serve tokio::run"),
        entry(0, 300, "futex std::lock shop::refund shop::serve tokio::run"),
        entry(0, 100, "epoll_wait tokio::park\x1b[2J tokio::run"),
    ];
    let group = |count, waits_on, functions| Group {
        count,
        waits_on: Some(waits_on),
        growth: Some(12.0),
        waited_ns: Some(3_000_000_000),
        stack: stack(functions),
        ..Group::default()
    };
    let frame = FrameData {
        profile: Some(Arc::new(Profile { partial: false, entries })),
        tasks: Some(vec![
            group(202, WaitsOn::Lock, "tokio::lock shop::order axum::route"),
            group(9, WaitsOn::Timer, "tokio::sleep shop::sweep"),
        ]),
        stacks: Some(Coverage { whole: 3, tasks_age_ns: Some(120_000_000), ..Coverage::default() }),
        ..FrameData::empty(Arc::default())
    };
    Viewer::new(size, [Update { frame: Arc::new(Frame::from(frame)), caption: None }])
}

#[test]
fn the_flame_graph_is_moved_through_zoomed_and_searched() {
    let mut viewer = viewer((80, 16));
    insta::assert_snapshot!("flame", viewer.open("Stacks").text());
    viewer.keys("jjl");
    viewer.shows("src/main.rs:3 in shop::refund");
    viewer.press(KeyCode::Enter);
    viewer.hides("shop::login");
    viewer.press(KeyCode::Esc);
    viewer.keys("/SHA");
    viewer.shows("/SHA 60%");
    viewer.press(KeyCode::Esc);
    viewer.keys("cf");
    viewer.shows("sha::block");
    viewer.hides("futex");
}

#[test]
fn tasks_are_found_by_any_call_of_their_chain_and_enter_shows_it() {
    let mut viewer = viewer((80, 20));
    insta::assert_snapshot!("tasks", viewer.open("Tasks").text());
    viewer.keys("/axum");
    viewer.hides("shop::sweep");
    viewer.press(KeyCode::Enter);
    viewer.hides("axum::route");
    viewer.press(KeyCode::Enter);
    viewer.shows("axum::route");
}

#[test]
fn both_fit_any_window() {
    for size in [(40, 10), (41, 11), (60, 13), (300, 80)] {
        let mut viewer = viewer(size);
        viewer.open("Stacks").keys("jjjjjjfjj");
        viewer.shows("▶");
        viewer.open("Tasks").shows("202");
    }
}
