//! Findings on the overview and in their tab.

use std::sync::Arc;

use insta::assert_snapshot;
use sparktop_model::finding::{Finding, FindingKind, Measure};

use super::frames::typical;
use super::*;

fn finding(kind: FindingKind, message: &str) -> Finding {
    Finding {
        site: Some("src/main.rs:41\x1b[2J".into()),
        value: 1.2e9,
        threshold: 250e6,
        unit: Measure::Nanoseconds,
        active: true,
        from_ns: 1_000_000_000,
        until_ns: 3_500_000_000,
        ..Finding::new(kind, message.into())
    }
}

/// A backlog in the first frame, and these in the last.
fn viewer(active: Vec<Finding>) -> Viewer {
    let mut updates = Vec::from_iter(typical(2));
    let backlog = finding(FindingKind::Backlog, "Tasks waited long.");
    Arc::make_mut(&mut updates[0].frame).findings = vec![backlog];
    Arc::make_mut(&mut updates.last_mut().unwrap().frame).findings = active;
    Viewer::new((80, 24), updates)
}

#[test]
fn the_overview_has_the_active_ones_and_the_tab_their_history() {
    let message = "One poll of src/main.rs:41 held processor 0 for 1.20s, asleep (threshold 250ms). \
                   Move the blocking call to spawn_blocking.";
    let mut viewer = viewer(vec![finding(FindingKind::Hog, message)]);
    assert_snapshot!("overview", viewer.text());
    assert_snapshot!("tab", viewer.open("Findings").text());
    viewer.keys("j");
    viewer.shows("Tasks waited long.");
    viewer.keys("h");
    viewer.hides("hog");
}

#[test]
fn those_that_do_not_fit_are_counted() {
    let all = FindingKind::ALL.iter().map(|&kind| finding(kind, &"word ".repeat(99)));
    let mut viewer = viewer(all.collect());
    viewer.shows("+6 more");
    for (width, height) in [(40, 10), (41, 13), (200, 60)] {
        viewer.resize(width, height);
        viewer.open("Findings").shows("▌");
        viewer.open("Overview").shows("! ");
    }
}

#[test]
fn a_replay_lists_and_marks_those_ahead_and_enter_goes_there() {
    use sparktop_tools::sources::recording::RecordedFinding;

    use crate::control::{Playback, PlaybackControl};

    let updates = typical(2);
    let (source_id, now_ns) =
        (updates[0].frame.source.id.clone(), updates.last().unwrap().frame.elapsed_ns);
    let (mut viewer, place_ns) = (Viewer::new((80, 24), updates), 2 * now_ns);
    viewer.dashboard.set_playback(Playback {
        now_ns,
        end_ns: 3 * now_ns,
        speed: 1.0,
        ..Playback::default()
    });
    viewer.dashboard.set_recorded(vec![RecordedFinding {
        place_ns,
        source_id,
        finding: finding(FindingKind::Hog, "It held."),
    }]);
    viewer.open("Findings").shows("ahead");
    let there = Some(Request::Play(PlaybackControl::To(place_ns)));
    assert_eq!([viewer.press(KeyCode::Enter), viewer.click("!")], [there; 2]);
}

#[test]
fn at_80_columns_every_tab_has_its_key_and_the_culprit_its_column() {
    let mut viewer = viewer(vec![finding(FindingKind::Hog, "It held.")]);
    for &tab in Tab::ALL {
        let keys = viewer.open(tab.title()).text().lines().nth(1).unwrap().to_owned();
        assert!(
            Tab::ALL.iter().all(|it| keys.split(' ').any(|word| word == it.key().to_string())),
            "{keys}"
        );
    }
    for width in [40, 60, 80] {
        viewer.resize(width, 24);
        ["Findings", "Processors"].into_iter().for_each(|tab| viewer.open(tab).shows(" site "));
    }
}
