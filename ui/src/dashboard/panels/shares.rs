//! How a whole divides: work by the way it was found, and time by what it went on.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop::tools::{Counter, Route};

use crate::dashboard::scene::{Figure, Scene, Work};
use crate::dashboard::widgets::{Canvas, Cell, meter};
use crate::look::palette::{AMBER, FLOW, Gradient, LOAD, MUTED};

pub const TIME_HEIGHT: u16 = 5;

fn origins(scene: &Scene) -> impl Iterator<Item = (&'static str, Counter)> {
    let sparks = (scene.work != Work::Tasks).then_some(("spark", Counter::SparksConverted));
    sparks.into_iter().chain(Route::POPS.map(|route| (route.name, route.success)))
}

pub fn origins_height(scene: &Scene) -> u16 {
    origins(scene).count() as u16 + 2
}

pub fn draw_origins(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let part = |(name, counter)| (name, scene.total.share_of_work(counter), FLOW);
    let parts: Vec<_> = origins(scene).map(part).collect();
    draw(canvas, area, "where work came from", &parts);
}

pub fn draw_time(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let time = scene.total.time_shares();
    let parts = [
        ("busy", time.busy, LOAD),
        ("search", time.search, Gradient(&[AMBER])),
        ("halted", time.halted, Gradient(&[MUTED])),
    ];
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
