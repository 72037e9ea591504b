//! A row per thread, or per pool of threads.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop_model::catalogue::Counter;
use sparktop_model::catalogue::Counter::*;
use sparktop_model::frame::OsState;
use sparktop_model::process_name::ProcessName;
use sparktop_model::units::{ABSENT, printable};
use sparktop_model::window::Threads;

use super::trend::Trend;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table};
use crate::look::palette::{ACCENT, AMBER, GREEN, MUTED, RED};

/// The kernel's limit.
const NAME_WIDTH: u16 = 15;
/// Room for the largest id, 4194304.
const ID_WIDTH: u16 = 7;

/// Gives back the selected row.
pub fn draw<'a>(
    canvas: &mut Canvas,
    area: Rect,
    scene: &'a Scene,
    list: &mut List,
) -> Option<Threads<'a>> {
    let selected = table(scene).draw(canvas, area, list);
    let tids = Vec::from_iter(selected.iter().flat_map(|it| &it.members).filter_map(|it| it.tid));
    list.stack = super::groups::stack_of_threads(scene, &tids);
    let hint = if scene.folded { " unfolds" } else { " folds pools" };
    canvas.footnote(area, vec!["f".fg(ACCENT).bold(), hint.fg(MUTED)]);
    selected
}

fn table<'a>(scene: &'a Scene) -> Table<'a, Threads<'a>> {
    let has = |counters: &[Counter]| scene.shape.rows.counts(counters);
    let count = |noun, counters: &'static [Counter]| {
        Column::number(&scene.title(noun), |row: &Threads| scene.figure(&row.change, counters))
            .only_if(has(counters))
    };
    let cores = |counter| move |row: &Threads| Figure::percent(row.change.cores(counter));
    let size = |row: &Threads| Figure::count(Some(row.members.len() as u64));
    let cpu_time = |row: &Threads| {
        let times = row.members.iter().filter_map(|it| it.counters.get(OsCpu));
        Figure::time(times.reduce(u64::saturating_add))
    };
    let history = |row: &Threads| Cell::Spark(Trend::cpu_of(scene, row).series);
    let has_workers = has(&[TimeBusy]);
    let columns = vec![
        Column::text("name", NAME_WIDTH, |row: &Threads| Cell::plain(&printable(&row.name))),
        Column::text("tid", ID_WIDTH, |row: &Threads| Cell::Id(row.members[0].id))
            .only_if(!scene.folded)
            .ranked(3),
        Column::text("process", 21, |row: &Threads| {
            Cell::Path(
                ProcessName::of_all(row.members.iter().filter_map(|it| it.process.as_ref())).into(),
            )
        })
        .only_if(scene.shape.children),
        Column::number("threads", size).only_if(scene.folded).ranked(1),
        Column::text("state", if scene.folded { 11 } else { 8 }, state).ranked(1),
        Column::text("worker", 14, worker).only_if(has_workers),
        Column::number("busy", cores(TimeBusy)).only_if(has_workers).ranked(2),
        Column::picture("", 4, |row: &Threads| Cell::Load(row.change.share_of_time(OsCpu)))
            .growing(1),
        Column::number("cpu", cores(OsCpu)),
        Column::tinted_number("waiting", AMBER, cores(OsWait))
            .only_if(has(&[OsWait]))
            .ranked(u8::from(scene.shape.children)),
        count("switch", &Counter::SWITCHES).ranked(2),
        count("forced", &[OsSwitchesForced]).ranked(5),
        count("migr", &[OsMigrations]).ranked(4),
        Column::number("cpu time", cpu_time).ranked(6),
        Column::picture("cpu history", 12, history).growing(1).ranked(7),
    ];
    match scene.folded {
        true => Table { title: "threads by pool", columns, rows: scene.window.pools() },
        false => Table { title: "threads", columns, rows: scene.window.threads() },
    }
}

/// What the thread does for its scheduler. Of a pool, the one held longest speaks for all.
fn worker(row: &Threads) -> Cell {
    let longest =
        row.members.iter().max_by_key(|it| it.held_by_task_ns()).filter(|it| it.role.is_some());
    match longest {
        Some(it) if it.held_by_task_ns().is_some() => {
            Cell::text(&format!("! {}", super::held::length(it)), RED)
        }
        Some(it) => Cell::text(it.role.map_or("", |it| it.word()), MUTED),
        None => Cell::plain(""),
    }
}

fn state(row: &Threads) -> Cell {
    let Some((state, count)) = row.state() else { return Cell::text(ABSENT, MUTED) };
    let colour = match state {
        OsState::Running => GREEN,
        OsState::Blocked => RED,
        OsState::Stopped => AMBER,
        OsState::Sleeping | OsState::Ended => MUTED,
    };
    if count == row.members.len() {
        return Cell::text(state.word(), colour);
    }
    Cell::text(&format!("{count} {}", state.word()), colour)
}
