//! Is the scheduler healthy?
//!
//! ```text
//! ╭ runs/s, sparks/s or both ╮╭ where work came from ╮
//! ╰──────────────────────────╯╰──────────────────────╯
//! ╭ busy ──────╮╭ ready wait ╮╭ scheduler ───────────╮
//! ╰────────────╯╰────────────╯╰──────────────────────╯
//! ╭ processors: a table, or a heat map of many ──────╮
//! ╰──────────────────────────────────────────────────╯
//! ╭ busiest sites ───────────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//!  ! the active findings
//! ```
//!
//! Where a source lacks one of the three graphs, the next that it has takes the place. CPU and
//! memory get a row of their own if they are not among them, and there is room.

use std::cmp::Reverse;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::window::LatencyKind;

use crate::dashboard::panels::groups;
use crate::dashboard::panels::trend::Trend;
use crate::dashboard::panels::{
    activity, alerts, heat_map, held, percentiles, processor_table, shares, site_table,
    thread_table,
};
use crate::dashboard::scene::{Scene, WorkKinds};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

const SHORTEST_WITH_SITES: u16 = 34;
const MOST_SITES: usize = 5;
const SHORTEST_GRAPHS: u16 = 4;
const SHORTEST_WITH_TWO_ROWS_OF_GRAPHS: u16 = 11;
const SHORTEST_WITH_USAGE: u16 = 14;
const SHORTEST_WITH_TIME_SHARES: u16 = 20;
const NARROWEST_WITH_SIDEBAR: u16 = 64;
const NARROWEST_WITH_RUNS_AND_SPARKS: u16 = 38;
/// Under a heat map, the table is worth having from this height.
const SHORTEST_TABLE: u16 = 6;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let [area, found] =
        Layout::vertical([Fill(1), Length(alerts::height(scene, area))]).areas(area);
    alerts::draw(canvas, found, scene);
    let [map, table] = processor_heights(area, scene, list);
    let sites = match scene.frame.sites.len().min(MOST_SITES) {
        sites @ 1.. if area.height >= SHORTEST_WITH_SITES && map == 0 => table_height(sites),
        _ => 0,
    };
    let rows = [Fill(1), Length(map), Length(table), Length(sites)];
    let [graphs, map, table, sites] = Layout::vertical(rows).areas(area);

    draw_graphs(canvas, graphs, scene);
    if scene.shape.threads {
        thread_table::draw(canvas, table, scene, list);
        return;
    }
    let mut processors = processor_table::table(scene);
    let selected = if map.is_empty() {
        if table_height(processors.rows.len()) > table.height && !has_busy_times(scene) {
            processors.title = "processors, longest queue first";
            processors.rows.sort_by_key(|(it, _)| Reverse(it.gauges.get(Gauge::TasksReady)));
        }
        held::framed(canvas, table, scene, |canvas| processors.draw(canvas, table, list))
    } else {
        held::framed(canvas, map, scene, |canvas| heat_map::draw(canvas, map, scene));
        processors.title = "held longest, then busiest";
        processors.rows.sort_by_key(|(processor, change)| {
            Reverse((processor.held_by_task_ns(), change.delta(&[Counter::TimeBusy])))
        });
        processors.draw(canvas, table, list)
    };
    list.stack = selected.and_then(|(it, _)| groups::stack_of_threads(scene, it.tid.as_slice()));
    site_table::table(scene, "busiest sites").draw_still(canvas, sites);
}

fn has_busy_times(scene: &Scene) -> bool {
    scene.shape.rows.counts(&[Counter::TimeBusy])
}

/// The heights of the heat map and of the table. Between them they get about half of the area.
fn processor_heights(area: Rect, scene: &Scene, list: &List) -> [u16; 2] {
    let count = scene.frame.processors.len();
    let budget = (area.height * 11 / 20).max(table_height(1));
    // Threads come and go, and the panels must not move with them.
    if scene.shape.threads {
        return [0, (area.height * 19 / 40).max(table_height(1))];
    }
    if table_height(count) <= budget || !has_busy_times(scene) {
        return [0, table_height(count).min(budget)];
    }
    let map = heat_map::height(count, area.width, budget * 3 / 4).min(budget);
    match budget - map {
        rest @ SHORTEST_TABLE.. => [map, rest],
        // A heat map has no rows to sort or filter, so asking for either brings up the table.
        _ if list.sort().is_some() || !list.filter().is_empty() => [0, budget],
        _ => [map, 0],
    }
}

enum OverviewGraph {
    Throughput,
    Latency(LatencyKind),
    Trend(Trend),
    /// CPU and memory, side by side.
    Usage([Trend; 2]),
}

impl OverviewGraph {
    /// The most telling that the source has. If there is room for only two, busy time gives way.
    fn best(scene: &Scene, most: usize) -> Vec<Self> {
        let trends = |trends: Vec<Trend>| Trend::present(trends).into_iter().map(Self::Trend);
        let latency = |kind| scene.shape.times(kind).then_some(Self::Latency(kind));
        let counts = |counters| scene.shape.total.counts(counters);
        let has_work = counts(&[Counter::TasksRuns]) || counts(&Counter::SPARK_CALLS);
        let cost = match scene.work {
            WorkKinds::Sparks if scene.frame.sparks.is_some() => {
                Some(Self::Trend(Trend::making(scene)))
            }
            _ => latency(LatencyKind::ReadyWait).or(latency(LatencyKind::Run)),
        };
        let mut graphs = Vec::from_iter(has_work.then_some(Self::Throughput));
        if most > 2 || !has_work || cost.is_none() {
            graphs.extend(trends(vec![Trend::busy(scene)]));
        }
        graphs.extend(cost);
        graphs.extend(trends(vec![Trend::gauge(scene, "ready", Gauge::TasksReady, FLOW)]));
        let cpu = Trend::cores(scene, "cpu", Counter::OsCpu, LOAD);
        match scene.shape.process {
            true => graphs.push(Self::usage(scene)),
            false => graphs.extend(trends(vec![cpu])),
        }
        graphs.extend(trends(vec![
            Trend::gauge(scene, "global queue", Gauge::QueueGlobal, DELAY),
            Trend::cores(scene, "waiting", Counter::OsWait, PRESSURE),
            Trend::counter(scene, "switches", &Counter::SWITCHES, DELAY),
            Trend::gauge(scene, "idle procs", Gauge::ProcessorsIdle, LOAD),
            Trend::counter(scene, "converted", &[Counter::SparksConverted], LOAD),
            Trend::gauge(scene, "alive", Gauge::TasksAlive, FLOW),
        ]));
        // The pair takes a whole row, which of two graphs is all that there is.
        let is_pair_first = matches!(graphs.first(), Some(Self::Usage(_)));
        graphs.truncate(if most == 2 && is_pair_first { 1 } else { most });
        graphs
    }

    fn usage(scene: &Scene) -> Self {
        Self::Usage([Trend::cpu(scene), Trend::memory(scene)])
    }

    fn title(&self) -> Option<&str> {
        match self {
            Self::Trend(trend) | Self::Usage([trend, _]) => Some(&trend.title),
            Self::Throughput | Self::Latency(_) => None,
        }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, scene: &Scene) {
        match self {
            Self::Throughput => draw_throughput(canvas, area, scene),
            Self::Latency(kind) => percentiles::draw_brief(canvas, area, scene, *kind),
            Self::Trend(trend) => trend.draw(canvas, area, scene),
            Self::Usage(pair) => {
                let places: [Rect; 2] = Layout::horizontal([Fill(1); 2]).areas(area);
                pair.iter().zip(places).for_each(|(trend, place)| trend.draw(canvas, place, scene));
            }
        }
    }
}

fn draw_graphs(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let most = match area.height {
        ..SHORTEST_GRAPHS => 1,
        SHORTEST_GRAPHS..SHORTEST_WITH_TWO_ROWS_OF_GRAPHS => 2,
        _ => 3,
    };
    let graphs = OverviewGraph::best(scene, most);
    let signs =
        activity::signs(scene, &Vec::from_iter(graphs.iter().filter_map(OverviewGraph::title)));
    let sidebar = match area.width {
        _ if most == 1 || signs.is_empty() => 0,
        width if graphs.is_empty() => width,
        ..NARROWEST_WITH_SIDEBAR => 0,
        width => (width * 3 / 10).max(26),
    };
    let [main, sidebar] = Layout::horizontal([Fill(1), Length(sidebar)]).areas(area);
    let lacks_usage =
        scene.shape.process && graphs.iter().all(|it| !matches!(it, OverviewGraph::Usage(_)));
    let usage = if lacks_usage && area.height >= SHORTEST_WITH_USAGE { area.height / 3 } else { 0 };
    let [main, usage] = Layout::vertical([Fill(1), Length(usage)]).areas(main);
    if !usage.is_empty() {
        OverviewGraph::usage(scene).draw(canvas, usage, scene);
    }
    let halves = Layout::horizontal([Fill(1); 2]);
    let [upper, lower] = Layout::vertical([Fill(1); 2]).areas(main);
    let places = match graphs.len() {
        ..2 => vec![main],
        2 => halves.split(main).to_vec(),
        _ => [&[upper], &*halves.split(lower)].concat(),
    };
    graphs.iter().zip(places).for_each(|(graph, place)| graph.draw(canvas, place, scene));

    let time =
        if area.height >= SHORTEST_WITH_TIME_SHARES { shares::time_height(scene) } else { 0 };
    let origins = match shares::origins_height(scene) {
        origins @ 1.. if area.height < origins + 3 => area.height,
        origins => origins,
    };
    let [origins, time, rest] =
        Layout::vertical([Length(origins), Length(time), Fill(1)]).areas(sidebar);
    shares::draw_origins(canvas, origins, scene);
    shares::draw_time(canvas, time, scene);
    activity::draw(canvas, rest, scene, signs);
}

fn draw_throughput(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let [runs, sparks] = match scene.work {
        WorkKinds::Tasks => [area, Rect::ZERO],
        WorkKinds::Sparks => [Rect::ZERO, area],
        WorkKinds::Both if area.width < NARROWEST_WITH_RUNS_AND_SPARKS => {
            Layout::vertical([Fill(1); 2]).areas(area)
        }
        WorkKinds::Both => Layout::horizontal([Fill(1); 2]).areas(area),
    };
    Trend::counter(scene, "runs", &[Counter::TasksRuns], FLOW).draw(canvas, runs, scene);
    Trend::counter(scene, "sparks", &Counter::SPARK_CALLS, DELAY).draw(canvas, sparks, scene);
}
