//! The thread that sees a run through, from the child's start until nothing is left to wait for.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, at, never, select_biased, tick};
use rustix::process::Signal;
use sparktop::Frame;
use sparktop::tools::{ConnectionError, OsError};

use super::child::{Child, Exit};
use super::fallback::Fallback;
use super::links::{Heard, LinkId, Links};
use super::roster::Roster;
use super::transcript::Transcript;
use crate::console::Signalled;
use crate::source::known::{PATIENCE, PULSE};
use crate::source::{Ending, News, Pane};

pub enum Order {
    Pass(Signalled),
    Exited(Exit),
    /// The user or the clock says so. Each one after the first insists.
    End,
    Interval(Duration),
    ShowNext,
    Snapshots(Sender<Vec<Arc<Frame>>>),
}

pub struct Supervisor {
    child: Child,
    links: Links,
    roster: Roster,
    /// `None` once a scheduler has taken its place.
    fallback: Option<Result<Fallback, OsError>>,
    has_heard_scheduler: bool,
    transcript: Option<Transcript>,
    orders: Receiver<Order>,
    /// Whether the dashboard stays up when the program is over, to show how it ended.
    stays: bool,
    is_urgent: bool,
    /// The state of the program that the pane has been told.
    told: String,
}

impl Supervisor {
    pub fn new(
        child: Child,
        links: Links,
        roster: Roster,
        fallback: Result<Fallback, OsError>,
        transcript: Option<Transcript>,
        orders: Receiver<Order>,
    ) -> Self {
        let (stays, fallback) = (transcript.is_some(), Some(fallback));
        Self {
            child,
            links,
            roster,
            fallback,
            has_heard_scheduler: false,
            transcript,
            orders,
            stays,
            is_urgent: false,
            told: String::new(),
        }
    }

    pub fn run(mut self) -> Ending {
        let pulse = tick(PULSE);
        self.tell_state();
        while self.stays || !self.child.is_over() {
            let due = self.fallback.iter().flatten().find_map(Fallback::due);
            if let Some(Ok(fallback)) = &mut self.fallback
                && due.is_some_and(|due| due <= Instant::now())
                && self.orders.is_empty()
                && self.links.heard.is_empty()
            {
                fallback.sample(&mut self.roster, &self.links);
            }
            select_biased! {
                recv(self.orders) -> order => self.obey(order.unwrap_or(Order::End)),
                recv(pulse) -> _ => self.tell_state(),
                recv(self.links.heard) -> heard => {
                    heard.into_iter().for_each(|(link, heard)| self.hear(link, heard));
                }
                recv(due.map_or_else(never, at)) -> _ => {}
            }
        }
        self.hear_the_rest();
        if self.has_heard_scheduler {
            self.dismiss_fallback();
        }
        self.refresh_fallback();
        let (failure, is_urgent) = (self.child.failure(), self.is_urgent);
        let mut ending = Ending { failure, is_urgent, ..self.roster.ending() };
        if let Some(Err(error)) = self.fallback {
            ending.warnings.push(format!("the program publishes nothing, and {error}"));
        }
        if let Some(transcript) = self.transcript {
            let (output, warning) = transcript.finish();
            ending.program_output = output;
            ending.warnings.extend(warning);
        }
        ending
    }

    fn hear(&mut self, link: LinkId, heard: Heard) {
        let Heard::Frame(frame) = &heard else { return self.roster.hear(link, heard) };
        // An eventlog may be silent for long, so the kernel's view stays beside it.
        let is_log = frame.source.runtime == "ghc";
        let has_ended = frame.last && frame.source.pid == Some(self.child.id());
        if !is_log || has_ended {
            self.dismiss_fallback();
        }
        self.roster.hear(link, heard);
        let is_first = !std::mem::replace(&mut self.has_heard_scheduler, true);
        if is_log && (is_first || has_ended) && self.roster.has(link) {
            self.roster.show(link);
        }
    }

    fn dismiss_fallback(&mut self) {
        if let Some(Ok(fallback)) = self.fallback.take() {
            fallback.dismiss(&mut self.roster);
        }
    }

    fn refresh_fallback(&mut self) {
        if let Some(Ok(fallback)) = &mut self.fallback {
            fallback.sample_all(&mut self.roster, &self.links);
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Pass(signalled) => {
                // To many servers these mean "reload", unless the program is there no more.
                let may_go_on = [Signal::HUP, Signal::USR2].contains(&signalled.signal);
                self.is_urgent |= !may_go_on;
                self.stays &= may_go_on && self.child.has_job();
                self.refresh();
                self.child.pass(signalled);
            }
            Order::Exited(exit) => {
                self.child.has_exited(exit);
                self.stays &= self.child.fatal_signal().is_none();
            }
            Order::End => {
                self.stays = false;
                if self.child.has_job() {
                    self.refresh();
                    self.child.ask_to_end();
                }
            }
            Order::Interval(interval) => {
                self.roster.set_interval(interval);
                self.fallback.iter_mut().flatten().for_each(|it| it.set_interval(interval));
            }
            Order::ShowNext => self.roster.show_next(),
            Order::Snapshots(reply) => {
                self.refresh();
                let _ = reply.send(self.roster.snapshots());
            }
        }
    }

    /// Gets a frame of the present from each cluster. A signal may kill it without a last one.
    fn refresh(&mut self) {
        let asked = Instant::now();
        self.roster.hurry();
        while !self.roster.all_heard_since(asked) && asked.elapsed() < PATIENCE {
            let Ok((link, heard)) = self.links.heard.recv_deadline(asked + PATIENCE) else { break };
            self.hear(link, heard);
        }
        self.roster.relax();
        self.refresh_fallback();
    }

    /// Takes all that was sent before the child's end, even on connections not yet accepted.
    fn hear_the_rest(&mut self) {
        self.links.close();
        self.roster.hang_up();
        while let Ok((link, mut heard)) = self.links.heard.recv() {
            if let Heard::Broken(error @ ConnectionError::Closed) = &mut heard
                && self.roster.is_running(link)
            {
                *error = io::Error::other("it outlives the command").into();
            }
            self.hear(link, heard);
            self.roster.hang_up();
        }
    }

    fn tell_state(&mut self) {
        self.roster.tell_lapse();
        let Some(transcript) = &self.transcript else { return };
        let state = self.child.describe();
        if transcript.has_grown() | (std::mem::replace(&mut self.told, state.clone()) != state) {
            self.roster.tell(News::Pane(Pane { state, lines: transcript.lines() }));
        }
    }
}
