//! What the user has chosen to see, and how actions change that. Nothing here draws.

mod action;
mod history;
mod list;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub use action::{Action, Edit, Motion};
use history::History;
pub use history::{Moment, TREND_POINTS};
pub use list::{List, Sort};
use sparktop::tools::FindingLog;
pub use view::{Events, Travel, View};

use crate::output::Request;
use crate::replay::{Control, Playback};
use crate::source::{Lapse, Pane, Update};

/// The intervals that `+` and `-` step through.
const INTERVALS_MS: [u64; 10] = [25, 50, 100, 250, 500, 1000, 2000, 5000, 10_000, 60_000];

pub struct State {
    pub tab: usize,
    pub mode: Mode,
    /// Whether the threads of a pool share a row.
    pub folded: bool,
    pub overlay: Option<Overlay>,
    /// Whether keys go to the filter.
    pub typing: bool,
    /// The interval that was last asked for, or that the source last changed to.
    pub interval: Duration,
    pub lapse: Option<Lapse>,
    /// Present if the frames are of a recording.
    pub playback: Option<Playback>,
    /// Present if we started the program.
    pub pane: Option<Pane>,
    pub view: View,
    /// The tab that shows the view.
    timeline_tab: usize,
    /// One per tab.
    lists: Vec<List>,
    history: History,
    /// The moment on screen while paused. It outlives its place in the history.
    pinned: Option<Arc<Moment>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Figures cover the last interval.
    Rate,
    /// Figures cover the source's whole life.
    Total,
}

/// What is being watched, as far as that decides which keys work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Live,
    /// A program that we started.
    Run,
    Replay,
}

/// A window of text on top of the tab.
pub struct Overlay {
    pub content: Content,
    pub top: usize,
    pub page: usize,
}

pub enum Content {
    Help,
    Dump(String),
    /// The program's, as it was when the window was opened.
    Output(Vec<String>),
}

impl State {
    pub fn new(tabs: usize, timeline_tab: usize) -> Self {
        Self {
            tab: 0,
            mode: Mode::Rate,
            folded: false,
            overlay: None,
            typing: false,
            interval: Duration::ZERO,
            lapse: None,
            playback: None,
            pane: None,
            view: View::default(),
            timeline_tab,
            lists: vec![List::default(); tabs],
            history: History::default(),
            pinned: None,
        }
    }

    pub fn push(&mut self, update: Update) {
        if self.history.newest().is_some_and(|it| it.frame.source.id != update.frame.source.id) {
            self.forget(FindingLog::default());
        }
        // A frame that was on its way when the user asked for another interval changes nothing.
        let interval_ns = update.frame.interval_ns;
        if self.history.newest().is_none_or(|newest| newest.frame.interval_ns != interval_ns) {
            self.interval = Duration::from_nanos(interval_ns);
        }
        self.history.push(update);
    }

    pub fn forget(&mut self, found_before: FindingLog) {
        (self.history, self.pinned) = (History::after(found_before), None);
    }

    pub fn show_dump(&mut self, report: &str) {
        self.open(Content::Dump(report.to_owned()));
    }

    /// The moment on screen, once there is a frame.
    pub fn moment(&self) -> Option<Arc<Moment>> {
        self.pinned.as_ref().or(self.history.newest()).cloned()
    }

    /// How far the screen is behind the newest frame, if it is paused.
    pub fn lag_ns(&self) -> Option<u64> {
        let (shown, newest) = (self.pinned.as_ref()?, self.history.newest()?);
        Some(newest.frame.elapsed_ns.saturating_sub(shown.frame.elapsed_ns))
    }

    pub fn setting(&self) -> Setting {
        match (&self.playback, &self.pane) {
            (Some(_), _) => Setting::Replay,
            (None, Some(_)) => Setting::Run,
            (None, None) => Setting::Live,
        }
    }

    pub fn shows_threads(&self) -> bool {
        self.moment().is_some_and(|moment| moment.shape.threads)
    }

    pub fn shows_timeline(&self) -> bool {
        self.tab == self.timeline_tab
    }

    /// The current tab's table.
    pub fn list(&mut self) -> &mut List {
        &mut self.lists[self.tab]
    }

    pub fn apply(&mut self, action: Action) -> Option<Request> {
        if let Some(control) = self.playback.and(action.in_replay()) {
            return Some(Request::Play(control));
        }
        let tabs = self.lists.len();
        match action {
            Action::Play(_) => {}
            Action::Quit => return Some(Request::Quit),
            Action::Dump => return Some(Request::Dump),
            Action::Plus => return self.step_interval(true),
            Action::Minus => return self.step_interval(false),
            Action::Help => match self.overlay.take() {
                Some(Overlay { content: Content::Help, .. }) => {}
                _ => self.open(Content::Help),
            },
            Action::Output => match self.overlay.take() {
                Some(Overlay { content: Content::Output(_), .. }) => {}
                _ => {
                    self.open(Content::Output(self.pane.as_ref()?.lines.clone()));
                    self.overlay.as_mut()?.top = usize::MAX;
                }
            },
            Action::NextSource => return Some(Request::NextSource),
            Action::Accept => (self.overlay, self.typing) = (None, false),
            Action::Back => self.back(),
            Action::Tab(tab) => self.turn_to(tab),
            Action::TurnTab(by) => self.turn_to((self.tab + tabs).saturating_add_signed(by) % tabs),
            Action::Pause if self.pinned.is_some() => self.pinned = None,
            Action::Pause => self.pinned = self.moment(),
            Action::Seek(frames) => self.pinned = self.history.seek(self.moment()?, frames),
            Action::SwitchMode if self.mode == Mode::Rate => self.mode = Mode::Total,
            Action::SwitchMode => self.mode = Mode::Rate,
            Action::Fold => self.folded = !self.folded,
            Action::Travel(Travel::ReplayHere) => {
                return self.playback.map(|_| Request::Play(Control::To(self.view.cursor_ns())));
            }
            Action::Travel(travel) => self.view.travel(travel, self.playback.map(|it| it.now_ns)),
            Action::Move(motion) if self.shows_timeline() && self.overlay.is_none() => {
                self.view.move_by(motion);
            }
            Action::Filter if self.shows_timeline() => {}
            Action::Move(motion) => match &mut self.overlay {
                Some(overlay) => overlay.top = motion.starting_at(overlay.top, overlay.page),
                None => self.list().move_by(motion),
            },
            Action::SortNext => self.list().sort_next(),
            Action::SortReverse => self.list().reverse(),
            Action::SortBy(column) => self.list().sort_by(column),
            Action::Filter => (self.overlay, self.typing) = (None, true),
            Action::Edit(edit) => self.list().edit_filter(edit),
        }
        None
    }

    fn open(&mut self, content: Content) {
        (self.overlay, self.typing) = (Some(Overlay { content, top: 0, page: 1 }), false);
    }

    fn turn_to(&mut self, tab: usize) {
        if tab < self.lists.len() {
            (self.tab, self.overlay, self.typing) = (tab, None, false);
        }
    }

    fn back(&mut self) {
        if self.overlay.take().is_some() {
            return;
        }
        if std::mem::take(&mut self.typing) || !self.list().filter().is_empty() {
            self.list().edit_filter(Edit::Clear);
        } else {
            self.pinned = None;
        }
    }

    fn step_interval(&mut self, longer: bool) -> Option<Request> {
        let mut steps = INTERVALS_MS.into_iter().map(Duration::from_millis);
        self.interval = if longer {
            steps.find(|&step| step > self.interval)?
        } else {
            steps.rfind(|&step| step < self.interval)?
        };
        Some(Request::Interval(self.interval))
    }
}
