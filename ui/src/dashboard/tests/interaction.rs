//! What keys and the mouse do.

use std::time::Duration;

use sparktop_model::catalogue::{Counter, Gauge, Metric};

use super::frames::{FRAMES, typical};
use super::*;
use crate::dashboard::keys::BINDINGS;

fn viewer(processors: u32) -> Viewer {
    Viewer::new((100, 30), typical(processors))
}

/// The first word of the selected row.
fn selected(viewer: &Viewer) -> String {
    let screen = viewer.text();
    let (_, row) = screen.split_once('▌').expect(&screen);
    row.split(' ').next().unwrap().to_owned()
}

#[test]
fn no_key_is_bound_twice() {
    let keys: Vec<_> = BINDINGS.iter().flat_map(|it| it.keys).map(|(key, _)| key).collect();
    for (index, key) in keys.iter().enumerate() {
        assert!(!keys[..index].contains(key), "{key:?}");
    }
}

#[test]
fn pausing_freezes_the_figures_and_tells_their_age() {
    let mut updates = typical(2);
    let later = updates.split_off(FRAMES as usize - 8);
    let mut viewer = Viewer::new((100, 30), updates);
    viewer.keys(" ");
    let below_header = |viewer: &Viewer| viewer.text().split_once('\n').unwrap().1.to_owned();
    let frozen = below_header(&viewer);
    later.into_iter().for_each(|update| viewer.push(update));
    assert_eq!(below_header(&viewer), frozen);
    viewer.shows("PAUSED 2.00s ago");
    viewer.hides("● live");
    viewer.keys(" ");
    viewer.shows("● live");
    viewer.shows("! held");
}

#[test]
fn rewinding_shows_the_caption_and_the_figures_of_that_time() {
    let mut viewer = viewer(2);
    let live = viewer.text();
    viewer.shows("2/2 steady");
    viewer.keys("hhhhh");
    viewer.shows("1/2 warm-up");
    viewer.shows("PAUSED 1.25s ago");
    viewer.hides("! held");
    viewer.keys("[[[");
    viewer.shows("PAUSED 10.0s ago");
    viewer.keys("]]l");
    assert_eq!(viewer.text(), live);
}

#[test]
fn total_mode_covers_the_whole_run() {
    let mut viewer = viewer(2);
    viewer.shows("runs/s 176k");
    viewer.keys("r");
    viewer.shows("TOTALS");
    viewer.shows("runs 3.61M");
}

#[test]
fn sorting_goes_through_the_columns_and_reverses() {
    let mut viewer = viewer(4);
    viewer.keys("ss");
    viewer.shows("▼busy");
    assert_eq!(selected(&viewer), "3");
    viewer.keys("S");
    viewer.shows("▲busy");
    assert_eq!(selected(&viewer), "0");
}

#[test]
fn a_filter_takes_letters_as_text_and_belongs_to_its_tab() {
    let mut viewer = viewer(2);
    assert_eq!(viewer.open("Tasks").keys("/MAINq"), None);
    viewer.shows("nothing matches");
    viewer.press(KeyCode::Backspace);
    viewer.press(KeyCode::Enter);
    viewer.shows("src/main.rs:41");
    viewer.hides("GET /users");
    viewer.open("Counters").shows("push.local.attempt");
    viewer.open("Tasks").press(KeyCode::Esc);
    viewer.shows("GET /users");
}

#[test]
fn a_filter_turns_the_heat_map_into_rows() {
    let mut viewer = Viewer::new((80, 24), typical(256));
    viewer.keys("/held");
    assert_eq!(selected(&viewer), "254");
}

#[test]
fn escape_backs_out_one_step_at_a_time() {
    let mut viewer = viewer(2);
    viewer.keys(" /zebra");
    viewer.press(KeyCode::Enter);
    viewer.keys("?");
    for step in ["This help", "/zebra", "PAUSED"] {
        viewer.shows(step);
        assert_eq!(viewer.press(KeyCode::Esc), None);
        viewer.hides(step);
    }
}

#[test]
fn every_counter_and_gauge_can_be_reached() {
    let mut viewer = viewer(2);
    viewer.open("Counters");
    let counters = Counter::ALL.iter().map(|it| it.name());
    let mut names: Vec<_> = counters.chain(Gauge::ALL.iter().map(|it| it.name())).collect();
    let frame = typical(2).pop().unwrap().frame;
    names.sort_by_key(|name| frame.get(name).is_none());
    for name in names {
        assert_eq!(selected(&viewer), name);
        viewer.press(KeyCode::Down);
    }
}

#[test]
fn moving_stops_at_the_ends() {
    let mut viewer = viewer(256);
    viewer.open("Processors");
    let moves =
        [(KeyCode::Up, 0), (KeyCode::PageDown, 8), (KeyCode::End, 255), (KeyCode::Down, 255)];
    for (key, id) in moves.into_iter().chain([(KeyCode::PageUp, 247), (KeyCode::Home, 0)]) {
        viewer.press(key);
        viewer.shows(&format!(" processor {id} "));
    }
}

#[test]
fn the_interval_steps_and_ignores_a_frame_already_on_its_way() {
    let mut viewer = viewer(2);
    assert_eq!(viewer.keys("+"), Some(Request::Interval(Duration::from_millis(500))));
    viewer.push(typical(2).pop().unwrap());
    viewer.shows("live 500ms");
    assert_eq!(viewer.keys("----------"), Some(Request::Interval(Duration::from_millis(25))));
}

#[test]
fn a_long_dump_scrolls_and_closes() {
    let mut viewer = viewer(2);
    assert_eq!(viewer.keys("d"), Some(Request::Dump));
    let report = String::from_iter((1..=99).map(|line| format!("line {line} of the report.\n")));
    viewer.dashboard.show_dump(&report);
    viewer.keys("G");
    viewer.shows("line 99 ");
    viewer.keys("k");
    viewer.hides("line 99 ");
    viewer.press(KeyCode::Esc);
    viewer.hides("of the report");
}

#[test]
fn the_mouse_reaches_tabs_titles_rows_and_hints() {
    let mut viewer = viewer(4);
    viewer.click("2 Proc");
    viewer.click("! held");
    viewer.shows(" processor 2 ");
    viewer.mouse(MouseEventKind::ScrollUp, "! held");
    viewer.shows(" processor 1 ");
    viewer.click("runs/s");
    viewer.shows("▼runs/s");
    viewer.click("runs/s");
    viewer.shows("▲runs/s");
    assert_eq!(viewer.click("q quit"), Some(Request::Quit));
}

#[test]
fn tab_keys_wrap_around() {
    let mut viewer = viewer(2);
    let overview = viewer.text();
    viewer.press(KeyCode::BackTab);
    assert_eq!(viewer.dashboard.state.tab, Tab::Io);
    viewer.press(KeyCode::Tab);
    assert_eq!(viewer.text(), overview);
}
