//! The tabs. Each is a file that lays out panels, and an entry in [`TABS`].

mod counters;
mod findings;
mod latency;
mod overview;
mod processors;
mod sparks;
mod tasks;
mod timeline;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::scene::Scene;
use super::state::{List, State};
use super::widgets::Canvas;
use crate::look::palette::MUTED;

pub struct Tab {
    pub title: &'static str,
    /// Says what the source lacks, if that leaves the tab with nothing to show.
    pub lack: fn(&Scene) -> Option<&'static str>,
    draw: Draw,
}

enum Draw {
    /// The list is the tab's own, for the one table that its keys act on.
    Table(fn(&mut Canvas, Rect, &Scene, &mut List)),
    Timeline,
}

const OF_ROWS: &str = "Processors";

/// The number keys follow this order.
pub const TABS: &[Tab] = &[
    Tab { title: "Overview", lack: |_| None, draw: Draw::Table(overview::draw) },
    Tab { title: OF_ROWS, lack: |_| None, draw: Draw::Table(processors::draw) },
    Tab { title: "Sparks", lack: sparks::lack, draw: Draw::Table(sparks::draw) },
    Tab { title: "Latency", lack: latency::lack, draw: Draw::Table(latency::draw) },
    Tab { title: "Tasks", lack: tasks::lack, draw: Draw::Table(tasks::draw) },
    Tab { title: "Timeline", lack: |_| None, draw: Draw::Timeline },
    Tab { title: "Findings", lack: findings::lack, draw: Draw::Table(findings::draw) },
    Tab { title: "Counters", lack: |_| None, draw: Draw::Table(counters::draw) },
];

pub const FINDINGS: usize = 6;
pub const TIMELINE: usize = 5;
const _: () = assert!(matches!(TABS[TIMELINE].draw, Draw::Timeline));

impl Tab {
    pub fn title_for(&self, scene: &Scene) -> &'static str {
        if self.title == OF_ROWS && scene.shape.threads { "Threads" } else { self.title }
    }

    pub fn show(&self, canvas: &mut Canvas, area: Rect, scene: &Scene, state: &mut State) {
        let Some(lack) = (self.lack)(scene) else {
            return match self.draw {
                Draw::Table(draw) => draw(canvas, area, scene, state.list()),
                Draw::Timeline => {
                    timeline::draw(canvas, area, scene, &mut state.view, state.playback)
                }
            };
        };
        let inner = canvas.panel(area, self.title.to_lowercase().bold());
        canvas.centre(inner, lack.fg(MUTED));
    }
}
