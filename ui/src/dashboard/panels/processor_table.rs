//! A row per processor.

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use sparktop::tools::Counter::{self, *};
use sparktop::tools::units::{self, ABSENT, printable};
use sparktop::tools::{Change, Gauge, ProcessorData, State};

use super::held;
use crate::dashboard::scene::{Figure, Scene, Work};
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
    // The columns of a kind of work that is not going on are the first to go.
    let of_tasks = |rank| if scene.work == Work::Sparks { 10 } else { rank };
    let of_sparks = |rank| if scene.work == Work::Tasks { 10 } else { rank };
    let [hit, halts, pool] = if scene.work == Work::Both { [4, 5, 6] } else { [3, 4, 2] };
    // Long sparks are rolled forward too, and they are no fault.
    let rolled = if scene.work == Work::Tasks { RED } else { Color::Reset };
    // Room for `install 33.8ms`.
    let state_width = if scene.work == Work::Tasks { 13 } else { 14 };
    let columns = vec![
        Column::text("#", 3, |(processor, _): &Row| Cell::Id(processor.id)),
        Column::picture("time", 10, |(_, change): &Row| Cell::Time(change.time_shares()))
            .growing(1),
        share("busy", TimeBusy),
        share("search", TimeSearch).ranked(6),
        counter("runs", TasksRuns).ranked(of_tasks(1)),
        Column::number(&scene.title("sparks"), |(_, change): &Row| {
            scene.figure(change, &Counter::SPARK_CALLS)
        })
        .ranked(of_sparks(1)),
        Column::number("ready", |(it, _): &Row| Figure::count(it.gauges.get(Gauge::TasksReady)))
            .ranked(of_tasks(2)),
        Column::number("pool", |(it, _): &Row| {
            Figure::count(it.gauges.get(Gauge::SparksRemaining))
        })
        .ranked(of_sparks(pool)),
        Column::number(&scene.title("steals"), move |(_, change): &Row| {
            scene.figure(change, &Change::STEALS)
        })
        .ranked(3),
        Column::number("hit", |(_, change): &Row| {
            Figure::percent(change.hit_rate(&Change::THEFTS))
        })
        .ranked(of_tasks(hit)),
        counter("halts", SleepHalts).ranked(halts),
        counter("wakes", SleepWakes).ranked(9),
        counter("yields", PreemptYield).ranked(7),
        Column::tinted_number(&scene.title("rolled"), rolled, |(_, change): &Row| {
            scene.figure(change, &[PreemptRollforward])
        })
        .ranked(7),
        share("cpu", OsCpu).ranked(8),
        Column::text("state", state_width, |(processor, _): &Row| state(processor)),
        Column::text("site", 22, |(processor, _): &Row| site(processor)).growing(1).ranked(5),
    ];
    Table { title: "processors", columns, rows: scene.window.processors().collect() }
}

fn state(processor: &ProcessorData) -> Cell {
    if let Some(held_ns) = processor.held_by_task_ns() {
        let badge = Style::new().fg(RED).reversed().bold();
        return Cell::text(&format!("! held {}", units::time(held_ns)), badge);
    }
    let colour = match processor.state {
        State::Running => GREEN,
        State::Searching => AMBER,
        State::Halted => MUTED,
        State::Unknown => return Cell::text(ABSENT, MUTED),
    };
    Cell::text(&held::occupation(processor), colour)
}

fn site(processor: &ProcessorData) -> Cell {
    let colour = if processor.held_by_task_ns().is_some() { RED } else { MUTED };
    let site = processor.site.as_deref().map(printable).unwrap_or_default();
    Cell::Path(Span::styled(site, colour))
}
