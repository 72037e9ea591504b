//! What surrounds the tabs.
//!
//! ```text
//!  sparktop  api · pid 4242 · 4 processors · 00:42                    ● live 250ms
//!  1 Overview  2 Processors  3 Sparks  4 Latency  5 Tasks  6 Counters   rate total
//!  3/9 churn  The caption, on up to two lines
//! ╭ the tab ─────────────────────────────────────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────────────────────────────────╯
//!  q quit  ? help  space pause
//! ```

mod footer;
mod header;
mod overlay;
mod scrub;

pub use footer::{Hint, draw_hints};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Stylize;

use super::scene::Scene;
use super::state::State;
use super::tabs::TABS;
use super::widgets::Canvas;
use crate::look::palette::{AMBER, MUTED};

/// The size from which a caption gets a row, and the width below which it gets two.
const SHORTEST_WITH_CAPTION: u16 = 16;
const NARROWEST_WITH_ONE_CAPTION_ROW: u16 = 130;

pub fn draw(canvas: &mut Canvas, area: Rect, state: &mut State) {
    let Some(moment) = state.moment() else {
        return canvas.centre(area, "Waiting for the first frame…".fg(MUTED));
    };
    let scene = Scene::new(&moment, state.mode);
    // It does not depend on the text, so that the panels stay put through a tour.
    let caption_height = match moment.caption {
        Some(_) if area.height < SHORTEST_WITH_CAPTION => 0,
        Some(_) if area.width < NARROWEST_WITH_ONE_CAPTION_ROW => 2,
        Some(_) => 1,
        None => 0,
    };
    let scrub_height = u16::from(state.playback.is_some());
    let rows =
        [Length(1), Length(1), Length(caption_height), Fill(1), Length(scrub_height), Length(1)];
    let [status, tabs, caption, body, scrub, footer] = Layout::vertical(rows).areas(area);
    let inset = |row: Rect| row.inner(Margin::new(1, 0));

    header::draw_status(canvas, inset(status), &scene, state);
    header::draw_tabs(canvas, inset(tabs), state);
    if let Some(text) = &moment.caption {
        header::draw_caption(canvas, inset(caption), text);
    }
    if state.lag_ns().is_some() {
        canvas.border = AMBER;
    }
    (TABS[state.tab].draw)(canvas, body, &scene, state.list());
    if let Some(window) = &mut state.overlay {
        overlay::draw(canvas, caption.union(body), window, state.playback.is_some());
    }
    if let Some(playback) = &state.playback {
        scrub::draw(canvas, inset(scrub), playback);
    }
    footer::draw(canvas, footer, state);
}
