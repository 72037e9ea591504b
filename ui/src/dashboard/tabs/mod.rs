//! The tabs. Each is a file that lays out panels, and an entry in [`TABS`].

mod counters;
mod latency;
mod overview;
mod processors;
mod sparks;
mod tasks;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::scene::Scene;
use super::state::List;
use super::widgets::Canvas;
use crate::look::palette::MUTED;

pub struct Tab {
    pub title: &'static str,
    /// Says what the source lacks, if that leaves the tab with nothing to show.
    pub lack: fn(&Scene) -> Option<&'static str>,
    /// The list is the tab's own, for the one table that its keys act on.
    draw: fn(&mut Canvas, Rect, &Scene, &mut List),
}

const OF_ROWS: &str = "Processors";

/// The number keys follow this order.
pub const TABS: &[Tab] = &[
    Tab { title: "Overview", lack: |_| None, draw: overview::draw },
    Tab { title: OF_ROWS, lack: |_| None, draw: processors::draw },
    Tab { title: "Sparks", lack: sparks::lack, draw: sparks::draw },
    Tab { title: "Latency", lack: latency::lack, draw: latency::draw },
    Tab { title: "Tasks", lack: tasks::lack, draw: tasks::draw },
    Tab { title: "Counters", lack: |_| None, draw: counters::draw },
];

impl Tab {
    pub fn title_for(&self, scene: &Scene) -> &'static str {
        if self.title == OF_ROWS && scene.shape.threads { "Threads" } else { self.title }
    }

    pub fn show(&self, canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
        let Some(lack) = (self.lack)(scene) else { return (self.draw)(canvas, area, scene, list) };
        let inner = canvas.panel(area, self.title.to_lowercase().bold());
        canvas.centre(inner, lack.fg(MUTED));
    }
}
