//! A row per processor.

use ratatui::style::Style;
use ratatui::text::Span;
use sparktop::tools::Counter::{self, *};
use sparktop::tools::units::{self, ABSENT, printable};
use sparktop::tools::{Change, Gauge, ProcessorData, State};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Cell, Column, Table};
use crate::look::palette::{AMBER, GREEN, MUTED, RED};

pub type Row<'a> = (&'a ProcessorData, Change);

pub fn table<'a>(scene: &'a Scene) -> Table<'a, Row<'a>> {
    let counter = |noun, counter: Counter| {
        Column::number(&scene.title(noun), move |(_, change): &Row| {
            scene.figure(change, &[counter])
        })
    };
    let share = |title, counter: Counter| {
        Column::number(title, move |(_, change): &Row| {
            Figure::percent(change.share_of_time(counter))
        })
    };
    let thefts = Change::THEFTS.map(|route| route.success);
    let columns = vec![
        Column::text("#", 3, |(processor, _): &Row| Cell::Id(processor.id)),
        Column::picture("time", 10, |(_, change): &Row| Cell::Time(change.time_shares()))
            .growing(1),
        share("busy", TimeBusy),
        share("search", TimeSearch).ranked(6),
        counter("runs", TasksRuns).ranked(1),
        Column::number("ready", |(it, _): &Row| Figure::count(it.gauges.get(Gauge::TasksReady)))
            .ranked(2),
        Column::number(&scene.title("steals"), move |(_, change): &Row| {
            scene.figure(change, &thefts)
        })
        .ranked(3),
        Column::number("hit", |(_, change): &Row| {
            Figure::percent(change.hit_rate(&Change::THEFTS))
        })
        .ranked(3),
        counter("halts", SleepHalts).ranked(4),
        counter("wakes", SleepWakes).ranked(9),
        counter("yields", PreemptYield).ranked(7),
        Column::tinted_number(&scene.title("rolled"), RED, |(_, change): &Row| {
            scene.figure(change, &[PreemptRollforward])
        })
        .ranked(7),
        share("cpu", OsCpu).ranked(8),
        Column::text("state", 13, |(processor, _): &Row| state(processor)),
        Column::text("site", 22, |(processor, _): &Row| site(processor)).growing(1).ranked(5),
    ];
    Table { title: "processors", columns, rows: scene.window.processors().collect() }
}

fn state(processor: &ProcessorData) -> Cell {
    if let Some(held_ns) = processor.held_ns {
        let badge = Style::new().fg(RED).reversed().bold();
        return Cell::text(&format!("! held {}", units::time(held_ns)), badge);
    }
    match processor.state {
        State::Running => Cell::text(State::Running.word(), GREEN),
        State::Searching => Cell::text(State::Searching.word(), AMBER),
        State::Unknown => Cell::text(ABSENT, MUTED),
        other => Cell::text(other.word(), MUTED),
    }
}

fn site(processor: &ProcessorData) -> Cell {
    let colour = if processor.held_ns.is_some() { RED } else { MUTED };
    let site = processor.site.as_deref().map(printable).unwrap_or_default();
    Cell::Path(Span::styled(site, colour))
}
