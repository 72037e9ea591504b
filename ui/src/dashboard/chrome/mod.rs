//! What surrounds the tabs.
//!
//! ```text
//!  sparktop  api · pid 4242 · 4 processors · 00:42                    ● live 250ms
//!  1 Overview  2 Processors  3 Sparks  4 Latency  5 Tasks  6 Timeline  …    rates
//!  3/9 churn  The caption, on up to two lines
//! ╭ the tab ─────────────────────────────────────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────────────────────────────────╯
//!  q quit  ? help  space pause
//! ```

mod footer;
mod header;
mod notes;
mod overlay;
mod pane;
mod scrub;

use std::sync::Arc;

pub use footer::{KeyHint, draw_filter, draw_hints};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Stylize;

use super::scene::Scene;
use super::state::State;
use super::widgets::Canvas;
use crate::look::palette::{AMBER, MUTED};

/// The size from which a caption gets a row, and the width below which it gets two.
const SHORTEST_WITH_CAPTION: u16 = 16;
const NARROWEST_WITH_ONE_CAPTION_ROW: u16 = 130;

pub fn draw(canvas: &mut Canvas, area: Rect, state: &mut State) {
    let Some(moment) = state.moment() else {
        return draw_without_frames(canvas, area, state);
    };
    let recorded = Arc::clone(&state.recorded);
    let scene =
        Scene::new(&moment, state.mode, state.folded).in_recording(&recorded, state.playback);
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
    let [notes, panels] =
        Layout::vertical([Length(notes::height(&scene, area)), Fill(1)]).areas(body);
    let pane_height = state.pane.as_ref().map_or(0, |it| pane::height(it, body.height));
    let [tab, output] = Layout::vertical([Fill(1), Length(pane_height)]).areas(panels);
    let inset = |row: Rect| row.inner(Margin::new(1, 0));

    header::draw_status(canvas, inset(status), &scene, state);
    header::draw_tabs(canvas, inset(tabs), &scene, state);
    notes::draw(canvas, inset(notes), &scene);
    if let Some(text) = &moment.caption {
        header::draw_caption(canvas, inset(caption), text);
    }
    if state.lag_ns().is_some() {
        canvas.border = AMBER;
    }
    state.tab.show(canvas, tab, &scene, state);
    if let Some(pane) = &state.pane {
        pane::draw(canvas, output, pane);
    }
    draw_overlay(canvas, caption.union(body), state);
    if let Some(playback) = &state.playback {
        scrub::draw(canvas, inset(scrub), playback, &recorded);
    }
    footer::draw(canvas, footer, state);
}

fn draw_without_frames(canvas: &mut Canvas, area: Rect, state: &mut State) {
    let waiting = "Waiting for the first frame…".fg(MUTED);
    let Some(pane) = &state.pane else { return canvas.centre(area, waiting) };
    let [status, body, footer] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    canvas.centre(status, waiting);
    pane::draw(canvas, body, pane);
    draw_overlay(canvas, body, state);
    footer::draw(canvas, footer, state);
}

fn draw_overlay(canvas: &mut Canvas, area: Rect, state: &mut State) {
    let (setting, threads) = (state.setting(), state.shows_threads());
    let bindings = super::tab_keys::bindings_on(state.tab, setting);
    if let Some(window) = &mut state.overlay {
        overlay::draw(canvas, area, window, &bindings, setting, threads);
    }
}
