//! What the user has chosen to see, and how actions change that. Nothing here draws.

mod action;
mod flame;
mod history;
mod list;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub use action::{Action, Edit, Motion};
pub use flame::{Flame, FlameAction};
use history::Snapshots;
pub use history::{Snapshot, TREND_POINTS};
pub use list::{List, Sort};
use sparktop_model::findings::FindingLog;
use sparktop_tools::sources::recording::RecordedFinding;
pub use view::{Events, Travel, View};

use super::tab::Tab;
use crate::control::{Playback, PlaybackControl, Request};
use crate::source::{Lapse, Pane, Update};

/// The intervals that `+` and `-` step through.
const INTERVALS_MS: [u64; 10] = [25, 50, 100, 250, 500, 1000, 2000, 5000, 10_000, 60_000];

pub struct State {
    pub tab: Tab,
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
    /// All findings of that recording.
    pub recorded: Arc<[RecordedFinding]>,
    /// Whether it was opened from the list of processes.
    pub can_go_back: bool,
    /// Present if we started the program.
    pub pane: Option<Pane>,
    pub view: View,
    pub flame: Flame,
    /// One per tab.
    lists: Vec<List>,
    history: Snapshots,
    /// The moment on screen while paused. It outlives its place in the history.
    pinned: Option<Arc<Snapshot>>,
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
pub enum SessionKind {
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
    /// The question whether to end a program that we started.
    Quit,
    Dump(String),
    Stack(Vec<String>),
    /// The program's, as it was when the window was opened.
    Output(Vec<String>),
}

impl State {
    pub fn new() -> Self {
        Self {
            tab: Tab::Overview,
            mode: Mode::Rate,
            folded: false,
            overlay: None,
            typing: false,
            interval: Duration::ZERO,
            lapse: None,
            playback: None,
            recorded: Arc::default(),
            can_go_back: false,
            pane: None,
            view: View::default(),
            flame: Flame::default(),
            lists: vec![List::default(); Tab::ALL.len()],
            history: Snapshots::default(),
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
        (self.history, self.pinned) = (Snapshots::after(found_before), None);
    }

    pub fn show_dump(&mut self, report: &str) {
        self.open(Content::Dump(report.to_owned()));
    }

    /// The moment on screen, once there is a frame.
    pub fn moment(&self) -> Option<Arc<Snapshot>> {
        self.pinned.as_ref().or(self.history.newest()).cloned()
    }

    /// How far the screen is behind the newest frame, if it is paused.
    pub fn lag_ns(&self) -> Option<u64> {
        let (shown, newest) = (self.pinned.as_ref()?, self.history.newest()?);
        Some(newest.frame.elapsed_ns.saturating_sub(shown.frame.elapsed_ns))
    }

    pub fn setting(&self) -> SessionKind {
        match (&self.playback, &self.pane) {
            (Some(_), _) => SessionKind::Replay,
            (None, Some(_)) => SessionKind::Run,
            (None, None) => SessionKind::Live,
        }
    }

    pub fn shows_threads(&self) -> bool {
        self.moment().is_some_and(|moment| moment.shape.threads)
    }

    pub fn is_asking(&self) -> bool {
        matches!(self.overlay, Some(Overlay { content: Content::Quit, .. }))
    }

    pub fn shows_timeline(&self) -> bool {
        self.tab == Tab::Timeline
    }

    /// The current tab's table.
    pub fn list(&mut self) -> &mut List {
        &mut self.lists[self.tab as usize]
    }

    pub fn apply(&mut self, action: Action) -> Option<Request> {
        if let Some(control) = self.playback.and(action.in_replay()) {
            return Some(Request::Play(control));
        }
        match action {
            Action::Play(_) | Action::Tree | Action::Workloads => {}
            Action::Quit if self.pane.as_ref().is_some_and(|it| it.is_at_work) => {
                self.open(Content::Quit)
            }
            Action::Quit | Action::Interrupt => {
                self.overlay = None;
                self.pane.iter_mut().for_each(|pane| pane.is_at_work = false);
                return Some(Request::Quit);
            }
            Action::Leave => return Some(Request::Leave),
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
            Action::Accept if self.typing || self.overlay.is_some() => {
                (self.overlay, self.typing) = (None, false)
            }
            Action::Accept
                if let Some(ns) = self
                    .list()
                    .moment_ns
                    .filter(|&ns| self.playback.is_some_and(|it| it.now_ns != ns)) =>
            {
                return Some(Request::Play(PlaybackControl::To(ns)));
            }
            Action::Accept => {
                let stack = self.list().stack.clone()?;
                self.open(Content::Stack(stack));
            }
            Action::Flame(action) => self.flame.apply(action)?,
            Action::Back => return self.back(),
            Action::Tab(tab) => self.turn_to(tab),
            Action::TurnTab(by) => self.turn_to(self.tab.turned(by)),
            Action::Pause if self.pinned.is_some() => self.pinned = None,
            Action::Pause => self.pinned = self.moment(),
            Action::Seek(frames) => self.pinned = self.history.seek(self.moment()?, frames),
            Action::SwitchMode if self.mode == Mode::Rate => self.mode = Mode::Total,
            Action::SwitchMode => self.mode = Mode::Rate,
            Action::Fold => self.folded = !self.folded,
            Action::Travel(Travel::ReplayHere) => {
                return self
                    .playback
                    .map(|_| Request::Play(PlaybackControl::To(self.view.cursor_ns())));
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

    fn turn_to(&mut self, tab: Tab) {
        (self.tab, self.overlay, self.typing) = (tab, None, false);
    }

    fn back(&mut self) -> Option<Request> {
        if self.overlay.take().is_some() {
            return None;
        }
        if std::mem::take(&mut self.typing) || !self.list().filter().is_empty() {
            self.list().edit_filter(Edit::Clear);
        } else if self.tab == Tab::Stacks && self.flame.zoom > 0 {
            self.flame.zoom = 0;
        } else if self.pinned.take().is_none() && self.can_go_back {
            return Some(Request::Back);
        }
        None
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
