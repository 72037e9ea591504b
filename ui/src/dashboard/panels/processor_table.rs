//! A row per processor.

use ratatui::style::Color;
use ratatui::text::Span;
use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::{ProcessorData, State};
use sparktop_model::units;
use sparktop_model::units::{ABSENT, printable};
use sparktop_model::window::Change;

use super::held;
use crate::dashboard::scene::{Figure, Scene, WorkKinds};
use crate::dashboard::widgets::{Cell, Column, Table, graph};
use crate::look::palette::{AMBER, GREEN, MUTED, PINK, RED};

pub type ProcessorRow<'a> = (&'a ProcessorData, Change);

pub fn table<'a>(scene: &'a Scene) -> Table<'a, ProcessorRow<'a>> {
    let (shape, has) = (scene.shape, |counters: &[Counter]| scene.shape.rows.counts(counters));
    let counters = |noun, counters: &'static [Counter]| {
        Column::number(&scene.title(noun), |(_, change): &ProcessorRow| {
            scene.figure(change, counters)
        })
        .only_if(has(counters))
    };
    let share = |title, counter: Counter| {
        Column::number(title, move |(_, change): &ProcessorRow| {
            Figure::percent(change.share_of_time(counter))
        })
        .only_if(has(&[counter]))
    };
    let level = |title, gauge: Gauge| {
        Column::number(title, move |(it, _): &ProcessorRow| Figure::count(it.gauges.get(gauge)))
            .only_if(shape.rows.gauges(gauge))
    };
    // Where a source knows nothing of its processors' time, their queues are the picture.
    let pictures_queues = !has(&[TimeBusy]) && shape.rows.gauges(Gauge::TasksReady);
    let ready = |it: &ProcessorData| it.gauges.get(Gauge::TasksReady);
    let deepest = scene.frame.processors.iter().filter_map(|it| ready(it)).max().unwrap_or(0);
    let full = graph::round_up(deepest as f64);
    let queue = move |(it, _): &ProcessorRow| Cell::Bar(ready(it).map(|tasks| tasks as f64 / full));
    let history = |(it, _): &ProcessorRow| {
        Cell::Spark(scene.series(|digest| Some(digest.load(it.id)?.ready?.into())))
    };
    // A source that cannot preempt has fewer columns, and needs the kernel's view more.
    let preempts = has(&[PreemptRollforward]);
    // The columns of a kind of work that is not going on are the first to go.
    let of_tasks = |rank| if scene.work == WorkKinds::Sparks { 10 } else { rank };
    let of_sparks = |rank| if scene.work == WorkKinds::Tasks { 10 } else { rank };
    let [hit, halts, pool] = if scene.work == WorkKinds::Both { [4, 5, 6] } else { [3, 4, 2] };
    // Long sparks are rolled forward too, and they are no fault.
    let rolled = if scene.work == WorkKinds::Tasks { RED } else { Color::Reset };
    // Room for `! no progress 1.20s`, or for `install 33.8ms`.
    let state_width = match scene.work {
        WorkKinds::Tasks if !preempts && has(&[SleepHalts]) => 20,
        WorkKinds::Tasks => 13,
        WorkKinds::Sparks | WorkKinds::Both => 14,
    };
    let columns = vec![
        Column::text("#", 3, |(processor, _): &ProcessorRow| Cell::Id(processor.id)),
        Column::picture("time", 10, |(_, change): &ProcessorRow| Cell::Time(change.time_shares()))
            .only_if(has(&[TimeBusy]))
            .growing(1)
            .ranked(u8::from(shape.held)),
        Column::picture("queue", 10, queue).only_if(pictures_queues).growing(1),
        share("busy", TimeBusy),
        share("gc", TimeGc).ranked(1),
        share("search", TimeSearch).ranked(6),
        counters("runs", &[TasksRuns]).ranked(of_tasks(1)),
        counters("sparks", &Counter::SPARK_CALLS).ranked(of_sparks(1)),
        level("ready", Gauge::TasksReady).ranked(of_tasks(2)),
        level("pool", Gauge::SparksRemaining).ranked(of_sparks(pool)),
        counters("steals", &Change::STEALS).ranked(3),
        Column::number("hit", |(_, change): &ProcessorRow| {
            Figure::percent(change.hit_rate(&Change::THEFTS))
        })
        .only_if(has(&Change::THEFTS.map(|route| route.attempt)))
        .ranked(of_tasks(hit)),
        counters("converted", &[SparksConverted]).unless(preempts).ranked(3),
        counters("fizzled", &[SparksFizzled]).unless(preempts).ranked(6),
        counters("halts", &[SleepHalts]).ranked(if preempts { halts } else { 5 }),
        counters("wakes", &[SleepWakes]).ranked(9),
        counters("yields", &[PreemptYield]).ranked(7),
        Column::tinted_number(&scene.title("rolled"), rolled, |(_, change): &ProcessorRow| {
            scene.figure(change, &[PreemptRollforward])
        })
        .only_if(preempts)
        .ranked(7),
        share("cpu", OsCpu).ranked(if preempts { 8 } else { 2 }),
        share("waiting", OsWait).unless(preempts).ranked(4),
        Column::picture("history", 12, history).only_if(pictures_queues).growing(1).ranked(1),
        Column::text("state", state_width, |(processor, _): &ProcessorRow| state(processor))
            .only_if(shape.states),
        // Once there is a culprit to name, it is the last to go.
        Column::text("site", if shape.held { 14 } else { 22 }, |(processor, _): &ProcessorRow| {
            site(processor)
        })
        .only_if(shape.sites)
        .growing(3)
        .ranked(if shape.held { 0 } else { 5 }),
    ];
    Table { title: "processors", columns, rows: scene.window.processors().collect() }
}

fn state(processor: &ProcessorData) -> Cell {
    if let Some(held_ns) = processor.held_by_task_ns() {
        let lead = if processor.doing.is_some() { "held" } else { "no progress" };
        return Cell::text(&format!("! {lead} {}", units::time(held_ns)), held::BADGE);
    }
    let colour = match processor.state {
        State::Running => GREEN,
        State::Searching => AMBER,
        State::Halted => MUTED,
        State::Gc => PINK,
        State::Unknown => return Cell::text(ABSENT, MUTED),
    };
    Cell::text(&held::occupation(processor), colour)
}

fn site(processor: &ProcessorData) -> Cell {
    let colour = if processor.held_by_task_ns().is_some() { RED } else { MUTED };
    let site = processor.site.as_deref().map(printable).unwrap_or_default();
    Cell::Path(Span::styled(site, colour))
}
