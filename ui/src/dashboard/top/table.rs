//! A row per process.

use ratatui::style::Color;
use sparktop_model::catalogue::Unit;
use sparktop_model::frame::OsState;
use sparktop_model::units::{or_absent, printable};
use sparktop_tools::machine::ProcessRow;

use crate::dashboard::scene::Figure;
use crate::dashboard::widgets::{Cell, Column, Table};
use crate::look::palette::{AMBER, GREEN, MUTED, RED, VIOLET};

pub struct ListedProcess<'a> {
    pub process: &'a ProcessRow,
    /// What leads to it in the tree.
    pub branch: String,
}

/// The column that htop's key for it sorts by.
pub fn column_of_key(key: char) -> Option<usize> {
    let title = match key {
        'N' => "pid",
        'P' => "cpu",
        'M' => "memory",
        'T' => "time",
        _ => return None,
    };
    table(&[], false).columns.iter().position(|it| it.title() == title)
}

pub fn table(processes: &[ProcessRow], is_tree: bool) -> Table<'_, ListedProcess<'_>> {
    let text = |title, width, cell: fn(&ProcessRow) -> Cell| {
        Column::text(title, width, move |it: &ListedProcess| cell(it.process))
    };
    let number = |title, colour, figure: fn(&ProcessRow) -> Figure| {
        Column::tinted_number(title, colour, move |it: &ListedProcess| figure(it.process))
    };
    let name = |it: &ListedProcess| {
        let colour = if it.process.command.is_empty() { MUTED } else { Color::Reset };
        Cell::text(&format!("{}{}", it.branch, printable(&it.process.name)), colour)
    };
    let is_any_throttled = processes.iter().any(|it| it.throttled > Some(0.0));
    let pid_width = processes.iter().map(|it| it.pid).fold(1000, u32::max).ilog10() as u16 + 1;
    let columns = vec![
        text("pid", pid_width, |it| Cell::Id(it.pid)),
        text("user", 8, |it| Cell::text(&printable(&it.user), MUTED)).ranked(7),
        Column::text("name", if is_tree { 20 } else { 10 }, name).growing(1),
        text("runtime", 8, |it| Cell::text(it.runtime.unwrap_or_default(), VIOLET)).ranked(2),
        text("state", 8, state).ranked(9),
        number("cpu", GREEN, |it| Figure::percent(it.cpu)),
        number("wait", AMBER, |it| Figure::percent(it.waiting)).ranked(1),
        number("throttled", RED, |it| Figure::percent(it.throttled)).ranked(if is_any_throttled {
            1
        } else {
            6
        }),
        number("busy", Color::Reset, workers).ranked(3),
        number("tasks", Color::Reset, |it| {
            Figure::count(it.checked.as_ref().and_then(|it| it.tasks))
        })
        .ranked(3),
        number("threads", Color::Reset, |it| Figure::count(Some(it.threads))).ranked(8),
        number("memory", Color::Reset, |it| Figure::amount(Some(it.rss_bytes), Unit::Bytes))
            .at_least(8)
            .ranked(4),
        number("time", Color::Reset, |it| Figure::time(it.cpu_ns)).at_least(7).ranked(5),
        text("finding", 21, |it| {
            Cell::text(&printable(&it.finding_in_brief().unwrap_or_default()), RED)
        })
        .growing(3),
        text("command", 24, |it| Cell::text(&printable(&it.command), MUTED)).growing(3).ranked(10),
    ];
    let rows =
        processes.iter().map(|process| ListedProcess { process, branch: String::new() }).collect();
    Table { title: "processes", columns, rows }
}

fn workers(process: &ProcessRow) -> Figure {
    let workers = process.checked.as_ref().and_then(|it| it.workers);
    Figure {
        value: workers.map(|it| it.0 as f64),
        text: or_absent(workers, |(busy, all)| format!("{busy}/{all}")),
    }
}

fn state(process: &ProcessRow) -> Cell {
    let colour = match process.state {
        Some(OsState::Running) => GREEN,
        Some(OsState::Blocked | OsState::Stopped) => AMBER,
        _ => MUTED,
    };
    Cell::text(process.state.map_or("", OsState::word), colour)
}
