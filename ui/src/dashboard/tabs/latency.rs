//! How long tasks wait, and how long they run.
//!
//! ```text
//! ╭ ready wait: histogram ──╮╭ percentiles over time ╮
//! ╰─────────────────────────╯╰───────────────────────╯
//! ╭ run length: histogram ──╮╭ percentiles over time ╮
//! ╰─────────────────────────╯╰───────────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop_model::window::LatencyKind;

use crate::dashboard::panels::{histogram, percentiles};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::Canvas;

const NARROWEST_WITH_HISTORY: u16 = 76;
/// Room for the four percentiles on one line.
const NARROWEST_HISTOGRAM: u16 = 50;

/// Timers are on the I/O tab.
fn kinds(scene: &Scene) -> impl Iterator<Item = LatencyKind> {
    LatencyKind::ALL
        .into_iter()
        .filter(|&kind| scene.shape.times(kind) && kind != LatencyKind::TimerLate)
}

pub fn lack(scene: &Scene) -> Option<&'static str> {
    kinds(scene).next().is_none().then_some("This source does not time tasks.")
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, _: &mut List) {
    let rows = Layout::vertical(kinds(scene).map(|_| Fill(1))).split(area);
    let width = match area.width {
        ..NARROWEST_WITH_HISTORY => area.width,
        width => (width / 2).max(NARROWEST_HISTOGRAM),
    };
    for (&row, kind) in rows.iter().zip(kinds(scene)) {
        let [now, history] = Layout::horizontal([Length(width), Fill(1)]).areas(row);
        histogram::draw(canvas, now, scene, kind);
        percentiles::draw(canvas, history, scene, kind);
    }
}
