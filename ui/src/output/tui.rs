//! `--format tui`: the dashboard on a real terminal.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::rc::Rc;

use sparktop_model::findings::FindingLog;
use sparktop_tools::sources::recording::RecordedFinding;

use super::Output;
use crate::console::{Console, Screen, TerminalEvent};
use crate::control::{Playback, Request};
use crate::dashboard::{Dashboard, Events};
use crate::source::{Lapse, Pane, Update};

/// How many dumps are kept until the terminal is free for them. Older ones are dropped.
const MOST_DEFERRED: usize = 256;

/// The terminal, which the list of processes lends to a dashboard.
pub struct SharedScreen<'a> {
    pub screen: RefCell<Screen<'a>>,
    /// Whether the user has left that dashboard for the list.
    pub has_gone_back: Cell<bool>,
}

impl<'a> SharedScreen<'a> {
    pub fn new(screen: Screen<'a>) -> Rc<Self> {
        Rc::new(Self { screen: RefCell::new(screen), has_gone_back: Cell::new(false) })
    }
}

pub struct Tui<'a> {
    dashboard: Dashboard,
    screen: Rc<SharedScreen<'a>>,
    console: &'a Console,
    deferred_dumps: VecDeque<String>,
}

impl<'a> Tui<'a> {
    pub fn new(screen: Screen<'a>, console: &'a Console) -> Self {
        Self::on(SharedScreen::new(screen), console)
    }

    /// One that Esc leaves for the list.
    pub fn from_list(screen: &Rc<SharedScreen<'a>>, console: &'a Console) -> Self {
        let mut tui = Self::on(Rc::clone(screen), console);
        tui.dashboard.allow_going_back();
        tui
    }

    fn on(screen: Rc<SharedScreen<'a>>, console: &'a Console) -> Self {
        Self { dashboard: Dashboard::default(), screen, console, deferred_dumps: VecDeque::new() }
    }

    pub fn set_recorded(&mut self, findings: Vec<RecordedFinding>) {
        self.dashboard.set_recorded(findings);
    }

    pub fn set_playback(&mut self, playback: Playback) {
        self.dashboard.set_playback(playback);
    }

    pub fn set_events(&mut self, events: Events) {
        self.dashboard.set_events(events);
    }

    /// The next frame does not follow those so far.
    pub fn forget(&mut self, found_before: FindingLog) {
        self.dashboard.forget(found_before);
    }
}

impl Output for Tui<'_> {
    fn show(&mut self, update: Update) {
        self.dashboard.push(update);
    }

    fn turn_to(&mut self, update: Update) {
        self.dashboard.push(update);
    }

    fn pane(&mut self, pane: Pane) {
        self.dashboard.set_pane(pane);
    }

    fn lapse(&mut self, lapse: Option<Lapse>) {
        self.dashboard.set_lapse(lapse);
    }

    fn dump(&mut self, report: String) {
        self.dashboard.show_dump(&report);
        if !io::stderr().is_terminal() {
            return self.console.dump(report);
        }
        if self.deferred_dumps.len() == MOST_DEFERRED {
            self.deferred_dumps.pop_front();
        }
        self.deferred_dumps.push_back(report);
    }

    fn handle(&mut self, event: TerminalEvent) -> Option<Request> {
        let request = self.dashboard.input(&self.screen.screen.borrow_mut().handle(event)?);
        self.screen.has_gone_back.set(request == Some(Request::Back));
        request
    }

    fn refresh(&mut self) {
        self.screen.screen.borrow_mut().draw(|buffer| self.dashboard.draw(buffer));
    }

    fn leave(&mut self) {
        if self.wants_summary() {
            self.screen.screen.borrow_mut().leave();
            self.deferred_dumps.drain(..).for_each(|report| self.console.report(report + "\n"));
        }
    }

    fn wants_summary(&self) -> bool {
        !self.screen.has_gone_back.get()
    }
}
