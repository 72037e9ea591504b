//! How a whole divides: work by the way it was found, and time by what it went on.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop_model::catalogue::{Counter, Route};

use crate::dashboard::scene::{Figure, Scene, WorkKinds};
use crate::dashboard::widgets::{Canvas, Cell, meter};
use crate::look::palette::{AMBER, FLOW, Gradient, LOAD, MUTED, PINK};

fn origins(scene: &Scene) -> impl Iterator<Item = (&'static str, Counter)> {
    let sparks = (scene.work != WorkKinds::Tasks).then_some(("spark", Counter::SparksConverted));
    let all = sparks.into_iter().chain(Route::POPS.map(|route| (route.name, route.success)));
    all.filter(|&(_, counter)| scene.shape.total.counts(&[counter]))
}

/// Without the work from own queues, the rest are no shares of a whole.
pub fn origins_height(scene: &Scene) -> u16 {
    let is_whole = scene.shape.total.counts(&[Counter::PopLocalSuccess]);
    if is_whole { origins(scene).count() as u16 + 2 } else { 0 }
}

fn times(scene: &Scene) -> impl Iterator<Item = (&'static str, Counter, Gradient)> {
    let all = [
        ("busy", Counter::TimeBusy, LOAD),
        ("search", Counter::TimeSearch, Gradient(&[AMBER])),
        ("gc", Counter::TimeGc, Gradient(&[PINK])),
        ("halted", Counter::TimeHalted, Gradient(&[MUTED])),
    ];
    all.into_iter().filter(|&(_, counter, _)| scene.shape.total.counts(&[counter]))
}

pub fn time_height(scene: &Scene) -> u16 {
    match times(scene).count() {
        ..2 => 0,
        parts => parts as u16 + 2,
    }
}

pub fn draw_origins(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let part = |(name, counter)| (name, scene.total.share_of_work(counter), FLOW);
    let parts: Vec<_> = origins(scene).map(part).collect();
    draw(canvas, area, "where work came from", &parts);
}

pub fn draw_time(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let part = |(name, counter, gradient)| (name, scene.total.share_of_time(counter), gradient);
    let parts: Vec<_> = times(scene).map(part).collect();
    draw(canvas, area, "where time went", &parts);
}

fn draw(canvas: &mut Canvas, area: Rect, title: &str, parts: &[(&str, Option<f64>, Gradient)]) {
    let inner = canvas.panel(area, title.bold());
    for (row, &(name, share, gradient)) in inner.rows().zip(parts) {
        let [label, bar, number] = Layout::horizontal([Length(7), Fill(1), Length(5)]).areas(row);
        canvas.left(label, name);
        meter::bar(canvas, bar, share, gradient);
        Cell::Number(Figure::percent(share), Color::Reset).draw(canvas, number);
    }
}
