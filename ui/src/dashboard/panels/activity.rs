//! The scheduler's other vital signs, each with a small graph. The most telling come first.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::window::Change;

use super::trend::Trend;
use crate::dashboard::scene::{Scene, WorkKinds};
use crate::dashboard::widgets::{Canvas, Cell, graph, last_row};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

/// From this many on, the last few are given up for taller graphs.
const MANY_SIGNS: usize = 12;

/// Those that the source has, but for any with one of these titles.
pub fn signs(scene: &Scene, elsewhere: &[&str]) -> Vec<Trend> {
    let mut signs = vec![
        Trend::gauge(scene, "ready", Gauge::TasksReady, FLOW),
        Trend::gauge(scene, "alive", Gauge::TasksAlive, FLOW),
        Trend::counter(scene, "steals", &Change::STEALS, LOAD),
        Trend::counter(scene, "halts", &[SleepHalts], DELAY),
        Trend::counter(scene, "wakes", &[SleepWakes], DELAY),
        Trend::gauge(scene, "stand-ins", Gauge::PreemptStandIns, PRESSURE),
        Trend::counter(scene, "yields", &[PreemptYield], PRESSURE),
        Trend::counter(scene, "rolled", &[PreemptRollforward], PRESSURE),
        Trend::counter(scene, "spawned", &[TasksSpawned], LOAD),
        Trend::counter(scene, "migrated", &[TasksMigrations], LOAD),
        Trend::counter(scene, "moved", &[PopMoved], FLOW),
        Trend::counter(scene, "extern", &[PushExternSuccess], FLOW),
    ];
    let of_sparks = [
        Trend::counter(scene, "stolen", &[SparksStolen], LOAD),
        Trend::gauge(scene, "in pools", Gauge::SparksRemaining, FLOW),
        Trend::counter(scene, "waits", &[SparksWaits], DELAY),
    ];
    match scene.work {
        WorkKinds::Tasks => {}
        // They take the place of the first three, which are of tasks.
        WorkKinds::Sparks => drop(signs.splice(..3, of_sparks)),
        WorkKinds::Both => drop(signs.splice(3..3, of_sparks)),
    }
    let most = signs.len();
    // These take the places of those that a source lacks.
    let spare = [
        Trend::gauge(scene, "global queue", Gauge::QueueGlobal, FLOW),
        Trend::gauge(scene, "blocking", Gauge::BlockingThreads, FLOW),
        Trend::gauge(scene, "block queue", Gauge::BlockingQueued, PRESSURE),
        Trend::counter(scene, "converted", &[SparksConverted], LOAD),
        Trend::counter(scene, "fizzled", &[SparksFizzled], FLOW),
        Trend::gauge(scene, "idle procs", Gauge::ProcessorsIdle, DELAY),
        Trend::gauge(scene, "threads", Gauge::ThreadsAlive, FLOW),
        Trend::gauge(scene, "runnable", Gauge::ThreadsRunnable, LOAD),
        Trend::gauge(scene, "spinning", Gauge::ThreadsSpinning, PRESSURE),
        Trend::gauge(scene, "idle threads", Gauge::ThreadsIdle, DELAY),
        Trend::cores(scene, "cpu", OsCpu, LOAD),
        Trend::cores(scene, "waiting", OsWait, PRESSURE),
        Trend::counter(scene, "switch", &Counter::SWITCHES, DELAY),
        Trend::counter(scene, "forced", &[OsSwitchesForced], PRESSURE),
        Trend::counter(scene, "cpu migr", &[OsMigrations], DELAY),
    ];
    let mut signs = Trend::present([Trend::throttled(scene)].into_iter().chain(signs).chain(spare));
    // A title is shortened here to fit, as `switch/s` is.
    signs.retain(|sign| {
        let noun = sign.title.trim_end_matches("/s");
        !elsewhere.iter().any(|title| title.starts_with(noun))
    });
    signs.truncate(most);
    signs
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, signs: Vec<Trend>) {
    let inner = canvas.panel(area, if scene.shape.threads { "kernel" } else { "scheduler" }.bold());
    let count = signs.len() as u16;
    let rows = if signs.len() < MANY_SIGNS && count <= inner.height {
        Layout::vertical(vec![Fill(1); signs.len()]).split(inner).to_vec()
    } else {
        let height = ((inner.height + 9) / count.max(MANY_SIGNS as u16)).max(1);
        let row = |row| Rect { y: inner.y + row * height, height, ..inner };
        (0..inner.height / height).map(row).collect()
    };
    let labels = signs.iter().map(|sign| sign.title.len() as u16).fold(10, u16::max);
    for (sign, row) in signs.into_iter().zip(rows) {
        let columns = [Length(labels), Length(5), Length(1), Fill(1)];
        let [label, number, _, history] = Layout::horizontal(columns).areas(row);
        canvas.left(last_row(label), sign.title);
        Cell::Number(sign.figure, sign.gradient.at(0.5)).draw(canvas, last_row(number));
        graph::spark(canvas, history, &sign.series, sign.gradient);
    }
}
