//! Tasks by their stack, and the stack that Enter shows of a row.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::catalogue::Unit;
use sparktop_model::finding::Finding;
use sparktop_model::process_name::ProcessName;
use sparktop_model::stack::{Group, WaitsOn};
use sparktop_model::units::{printable, time};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table};
use crate::look::palette::{ACCENT, AMBER, GREEN, MUTED, RED};

const SHORTEST_WITH_CHAIN: u16 = 14;
const CHAIN_HEIGHT: u16 = 7;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, groups: &[Group], list: &mut List) {
    let chain = if area.height >= SHORTEST_WITH_CHAIN { CHAIN_HEIGHT } else { 0 };
    let [table, chain] = Layout::vertical([Fill(1), Length(chain)]).areas(area);
    let waits_on = |it: &&Group| match it.waits_on {
        None => Cell::text("running", GREEN),
        Some(on @ WaitsOn::Lock) => Cell::text(on.word(), RED),
        Some(on) => Cell::plain(on.word()),
    };
    let place = |it: &&Group| {
        let place = it.stack.own().or(it.stack.locations().first());
        Cell::Path(place.map_or_else(|| it.doing(), |it| printable(&it.to_string())).into())
    };
    let columns = vec![
        Column::number("tasks", |it: &&Group| Figure::count(Some(it.count))),
        Column::tinted_number("growth/s", AMBER, |it: &&Group| {
            Figure::rate(it.growth.map(|it| it.max(0.0)), Unit::Count)
        })
        .ranked(2),
        Column::text("waits on", 8, waits_on),
        Column::number("at least", |it: &&Group| Figure::time(it.waited_ns)).ranked(1),
        Column::text("label", 14, |it: &&Group| {
            Cell::plain(&printable(it.name.as_deref().unwrap_or_default()))
        })
        .only_if(groups.iter().any(|it| it.name.is_some()))
        .ranked(3),
        Column::text("process", 21, |it: &&Group| {
            Cell::Path(ProcessName::of_all(&it.process).into())
        })
        .only_if(groups.iter().any(|it| it.process.is_some()))
        .ranked(1),
        Column::text("where", 20, place).growing(1),
        Column::unseen(|it: &&Group| Cell::plain(&whole(it).join(" "))),
    ];
    let selected = Table { title: "tasks by stack", columns, rows: groups.iter().collect() }
        .draw(canvas, table, list);
    let age = scene
        .frame
        .stacks
        .as_ref()
        .and_then(|it| it.tasks_age_ns)
        .map(|ns| format!(" · read {} ago", time(ns)));
    canvas.footnote(
        table,
        vec![
            "Enter".fg(ACCENT).bold(),
            format!(" whole chain{}", age.unwrap_or_default()).fg(MUTED),
        ],
    );
    if let Some(group) = selected {
        let inner = canvas.panel(chain, group.doing().bold());
        canvas.lines(inner, group.lines());
        list.stack = Some(whole(group));
    }
}

fn whole(group: &Group) -> Vec<String> {
    let created = group.created.iter().map(|it| printable(&format!("  started at {it}")));
    [group.heading()].into_iter().chain(group.stack.unfolded()).chain(created).collect()
}

/// Of the threads that a row stands for.
pub fn stack_of_threads(scene: &Scene, tids: &[u32]) -> Option<Vec<String>> {
    let groups = scene
        .frame
        .threads
        .iter()
        .flatten()
        .filter(|it| it.tids.iter().any(|tid| tids.contains(tid)));
    Some(Vec::from_iter(groups.map(whole)).join(&String::new())).filter(|it| !it.is_empty())
}

pub fn stack_of_finding(finding: &Finding) -> Option<Vec<String>> {
    let own = finding
        .stack
        .iter()
        .map(|stack| [printable(finding.fact())].into_iter().chain(stack.unfolded()).collect());
    Some(Vec::from_iter(own.chain(finding.others.iter().map(whole))).join(&String::new()))
        .filter(|it| !it.is_empty())
}
