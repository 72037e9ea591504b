//! `--format tui`: the dashboard on a real terminal.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use sparktop::tools::FindingLog;

use super::{Output, Request};
use crate::console::{Console, Screen, TerminalEvent};
use crate::dashboard::{Dashboard, Events};
use crate::replay::Playback;
use crate::source::{Lapse, Pane, Update};

/// How many dumps are kept until the terminal is free for them. Older ones are dropped.
const MOST_DEFERRED: usize = 256;

pub struct Tui<'a> {
    dashboard: Dashboard,
    screen: Screen<'a>,
    console: &'a Console,
    deferred_dumps: VecDeque<String>,
}

impl<'a> Tui<'a> {
    pub fn new(screen: Screen<'a>, console: &'a Console) -> Self {
        Self { dashboard: Dashboard::default(), screen, console, deferred_dumps: VecDeque::new() }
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
        self.dashboard.input(&self.screen.handle(event)?)
    }

    fn refresh(&mut self) {
        self.screen.draw(|buffer| self.dashboard.draw(buffer));
    }

    fn leave(&mut self) {
        self.screen.leave();
        self.deferred_dumps.drain(..).for_each(|report| self.console.report(report + "\n"));
    }
}
