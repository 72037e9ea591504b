//! Findings on the overview and in their tab.

use std::sync::Arc;

use insta::assert_snapshot;
use sparktop::tools::{Finding, FindingKind, Measure};

use super::frames::typical;
use super::*;

fn finding(kind: FindingKind, message: &str) -> Finding {
    Finding {
        kind,
        message: message.into(),
        site: Some("src/main.rs:41\x1b[2J".into()),
        value: 1.2e9,
        threshold: 250e6,
        unit: Measure::Nanoseconds,
        active: true,
        from_ns: 1_000_000_000,
        until_ns: 3_500_000_000,
        from_unix_ms: None,
        until_unix_ms: None,
        from: None,
        until: None,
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
                   Move the blocking call to blocking::unblock.";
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
    viewer.shows("+5 more");
    for (width, height) in [(40, 10), (41, 13), (200, 60)] {
        viewer.resize(width, height);
        viewer.open("Findings").shows("▌");
        viewer.open("Overview").shows("! ");
    }
}
