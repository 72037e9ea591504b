//! The dashboard: frames and input go in, and drawings come out. It has no terminal and no clock of
//! its own; its time is the frames' time.
//!
//! Input becomes an action ([`keys`]), which changes the [`state`]. To draw, the state's moment
//! becomes a [`scene`], which [`tabs`] lay out as [`panels`], made of [`widgets`].

mod chrome;
mod flame_keys;
mod keys;
mod panels;
mod picker;
mod scene;
mod state;
mod tab;
mod tab_keys;
mod tabs;
#[cfg(test)]
mod tests;
mod timeline_keys;
mod top;
mod widgets;

use crossterm::event::Event as Input;
pub use picker::{Choice, Picker, PickerResult};
use ratatui::buffer::Buffer;
use sparktop_model::findings::FindingLog;
use sparktop_tools::sources::recording::RecordedFinding;
use state::State;
pub use state::{Events, TREND_POINTS};
pub use top::{Top, TopResult};
use widgets::{Canvas, Targets};

use crate::control::{Playback, Request};
use crate::source::{Lapse, Pane, Update};

pub struct Dashboard {
    state: State,
    /// What can be clicked in the last drawing.
    targets: Targets,
}

impl Default for Dashboard {
    fn default() -> Self {
        Self { state: State::new(), targets: Targets::default() }
    }
}

impl Dashboard {
    pub fn push(&mut self, update: Update) {
        self.state.push(update);
    }

    pub fn set_lapse(&mut self, lapse: Option<Lapse>) {
        self.state.lapse = lapse;
    }

    pub fn set_pane(&mut self, pane: Pane) {
        self.state.pane = Some(pane);
    }

    pub fn set_playback(&mut self, playback: Playback) {
        self.state.playback = Some(playback);
    }

    pub fn set_recorded(&mut self, findings: Vec<RecordedFinding>) {
        self.state.recorded = findings.into();
    }

    /// Lets Esc leave it, for the list that it was opened from.
    pub fn allow_going_back(&mut self) {
        self.state.can_go_back = true;
    }

    pub fn set_events(&mut self, events: Events) {
        self.state.view.events = Some(events);
    }

    pub fn forget(&mut self, found_before: FindingLog) {
        self.state.forget(found_before);
    }

    pub fn show_dump(&mut self, report: &str) {
        self.state.show_dump(report);
    }

    pub fn input(&mut self, input: &Input) -> Option<Request> {
        let state = &mut self.state;
        let is_travelling = state.shows_timeline() && state.overlay.is_none();
        let travel = is_travelling.then(|| timeline_keys::action(input, state.view.plot)).flatten();
        let is_in_flame = state.tab == tab::Tab::Stacks && state.overlay.is_none() && !state.typing;
        let key = input.as_key_event().filter(|_| is_in_flame);
        let travel =
            travel.or(key.and_then(|it| keys::find(flame_keys::BINDINGS, keys::Key::of(&it))));
        let answer = state.is_asking().then(|| keys::answer(input)).flatten();
        state.apply(answer.or(travel).or_else(|| keys::action(input, state.typing, &self.targets))?)
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        self.targets =
            Canvas::paint(buffer, |canvas, area| chrome::draw(canvas, area, &mut self.state));
    }
}
