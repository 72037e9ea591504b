//! How a whole divides: tasks by the way they were found, and time by what it went on.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop::tools::Route;

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, Cell, meter};
use crate::look::palette::{AMBER, FLOW, Gradient, LOAD, MUTED};

pub const ORIGINS_HEIGHT: u16 = Route::POPS.len() as u16 + 2;
pub const TIME_HEIGHT: u16 = 5;

pub fn draw_origins(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let parts = Route::POPS.map(|route| (route.name, scene.total.share_of_pops(route), FLOW));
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
