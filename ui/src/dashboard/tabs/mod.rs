//! The tabs. Each is a file that lays out panels, and a case of [`Tab`].

mod counters;
mod findings;
mod io;
mod latency;
mod overview;
mod processors;
mod sparks;
mod stacks;
mod tasks;
mod timeline;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::scene::Scene;
use super::state::State;
use super::tab::Tab;
use super::widgets::Canvas;
use crate::look::palette::MUTED;

impl Tab {
    pub fn title_for(self, scene: &Scene) -> &'static str {
        if self == Self::Processors && scene.shape.threads { "Threads" } else { self.title() }
    }

    /// Says what the source lacks, if that leaves the tab with nothing to show.
    pub fn lack(self, scene: &Scene) -> Option<&'static str> {
        match self {
            Self::Sparks => sparks::lack(scene),
            Self::Latency => latency::lack(scene),
            Self::Tasks => tasks::lack(scene),
            Self::Findings => findings::lack(scene),
            Self::Stacks => stacks::lack(scene),
            Self::Io => io::lack(scene),
            Self::Overview | Self::Processors | Self::Timeline | Self::Counters => None,
        }
    }

    pub fn show(self, canvas: &mut Canvas, area: Rect, scene: &Scene, state: &mut State) {
        (state.list().stack, state.list().moment_ns) = (None, None);
        if let Some(lack) = self.lack(scene) {
            let inner = canvas.panel(area, self.title().to_lowercase().bold());
            return canvas.centre(inner, lack.fg(MUTED));
        }
        match self {
            Self::Overview => overview::draw(canvas, area, scene, state.list()),
            Self::Processors => processors::draw(canvas, area, scene, state.list()),
            Self::Sparks => sparks::draw(canvas, area, scene, state.list()),
            Self::Latency => latency::draw(canvas, area, scene, state.list()),
            Self::Tasks => tasks::draw(canvas, area, scene, state.list()),
            Self::Timeline => timeline::draw(canvas, area, scene, &mut state.view, state.playback),
            Self::Findings => findings::draw(canvas, area, scene, state.list()),
            Self::Io => io::draw(canvas, area, scene, state.list()),
            Self::Counters => counters::draw(canvas, area, scene, state.list()),
            Self::Stacks => {
                let search = state.list().filter().to_owned();
                stacks::draw(canvas, area, scene, &mut state.flame, &search);
            }
        }
    }
}
