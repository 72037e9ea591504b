//! The list of processes.

use std::sync::Arc;

use insta::assert_snapshot;
use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::stack::Location;
use sparktop_tools::machine::{Checked, Listing, MachineLoad, ProcessRow};

use super::*;
use crate::dashboard::{Top, TopResult};

fn top(cpus: usize) -> Top {
    let process = |pid, parent, name: &str, cpu| ProcessRow {
        pid,
        parent,
        name: name.into(),
        command: format!("/usr/bin/{name} --flag").into(),
        user: "www".into(),
        rss_bytes: u64::from(pid) << 20,
        cpu: Some(cpu),
        waiting: Some(cpu / 4.0),
        ..ProcessRow::default()
    };
    let blame = Some(Location {
        function: "api::pay".into(),
        file: Some("/srv/src/pay.rs".into()),
        line: Some(41),
        ..Location::default()
    });
    let finding = Some(Arc::new(Finding {
        blame,
        ..Finding::new(FindingKind::Deadlock, "2 tasks wait for each other.".into())
    }));
    let checked = Some(Checked { workers: Some((0, 4)), tasks: Some(202), finding, unseen: None });
    let api = ProcessRow { runtime: Some("tokio"), checked, ..process(30, 1, "api", 0.0) };
    let rows = vec![
        api,
        process(41, 40, "cc\x1b[2J", 0.9),
        process(40, 1, "make", 0.02),
        process(1, 0, "init", 0.0),
    ];
    let load = MachineLoad {
        cpus: vec![Some(0.5); cpus],
        memory: Some((1 << 30, 4 << 30)),
        pressure: [Some(0.12), Some(0.0), None],
    };
    let mut top = Top::default();
    top.listing = Listing { load, rows, refusal: None };
    top
}

fn drawn(top: &mut Top, width: u16, height: u16) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    top.draw(&mut buffer);
    text_of(&buffer)
}

/// Gives the pid on the selected row.
fn keys(top: &mut Top, letters: &str) -> Option<u32> {
    for letter in letters.chars() {
        drawn(top, 80, 24);
        assert_eq!(top.input(&Event::Key(KeyCode::Char(letter).into())), None);
    }
    drawn(top, 80, 24);
    top.selected()
}

#[test]
fn the_finding_shows_at_any_size_and_the_tree_has_children_under_their_parents() {
    assert_snapshot!("list", drawn(&mut top(2), 80, 20));
    for (cpus, width, height) in [(1, 50, 10), (16, 80, 24), (256, 80, 24), (256, 300, 90)] {
        assert!(drawn(&mut top(cpus), width, height).contains("deadlock at pay"));
    }
    let mut top = top(8);
    keys(&mut top, "t");
    assert_snapshot!("tree", drawn(&mut top, 140, 14));
}

#[test]
fn keys_sort_and_search_as_in_htop_and_the_selection_stays_with_its_process() {
    assert_eq!(
        ["", "P", "M", "N", "MI", "/MAK", "/none"].map(|it| keys(&mut top(2), it)),
        [Some(30), Some(41), Some(41), Some(1), Some(1), Some(40), None]
    );
    let mut top = top(2);
    assert_eq!(keys(&mut top, "jj"), Some(40));
    top.listing.rows.reverse();
    assert_eq!(keys(&mut top, "t"), Some(40));
    assert_eq!(top.input(&Event::Key(KeyCode::Enter.into())), Some(TopResult::Open(40)));
}

#[test]
fn a_click_sorts_or_selects_and_a_second_one_opens() {
    let mut top = top(2);
    let mut click = |text: &str| {
        let screen = drawn(&mut top, 80, 24);
        let (row, line) = (0..).zip(screen.lines()).skip(4).find(|it| it.1.contains(text)).unwrap();
        let (kind, column) = (
            MouseEventKind::Down(MouseButton::Left),
            line[..line.find(text).unwrap()].width() as u16,
        );
        top.input(&Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    };
    assert_eq!(
        ["make", "make", "pid", "init", "init"].map(&mut click),
        [None, Some(TopResult::Open(40)), None, None, Some(TopResult::Open(1))]
    );
}
