//! The tabs. Each is a file that lays out panels, and an entry in [`TABS`].

mod counters;
mod latency;
mod overview;
mod processors;
mod sparks;
mod tasks;

use ratatui::layout::Rect;

use super::scene::Scene;
use super::state::List;
use super::widgets::Canvas;

pub struct Tab {
    pub title: &'static str,
    /// The list is the tab's own, for the one table that its keys act on.
    pub draw: fn(&mut Canvas, Rect, &Scene, &mut List),
}

/// The number keys follow this order.
pub const TABS: &[Tab] = &[
    Tab { title: "Overview", draw: overview::draw },
    Tab { title: "Processors", draw: processors::draw },
    Tab { title: "Sparks", draw: sparks::draw },
    Tab { title: "Latency", draw: latency::draw },
    Tab { title: "Tasks", draw: tasks::draw },
    Tab { title: "Counters", draw: counters::draw },
];
