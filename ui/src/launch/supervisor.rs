//! The thread that sees a run through, from the child's start until nothing is left to wait for.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, at, never, select_biased, tick};
use rustix::process::Signal;
use sparktop::Frame;
use sparktop_model::frame::Runtime;
use sparktop_tools::sources::os::OsError;
use sparktop_tools::sources::socket::ConnectionError;

use super::child::{Child, Exit};
use super::fallback::Fallback;
use super::go::GoPrograms;
use super::links::{Heard, LinkId, Links};
use super::source_list::SourceList;
use super::transcript::Transcript;
use crate::console::Signalled;
use crate::source::latest::{PATIENCE, PULSE};
use crate::source::{Ending, Leaving, Pane, SourceEvent};

pub enum Order {
    Pass(Signalled),
    Exited(Exit),
    Leave(Leaving),
    Interval(Duration),
    ShowNext,
    Snapshots(Sender<Vec<Arc<Frame>>>),
}

pub struct Supervisor {
    child: Child,
    links: Links,
    sources: SourceList,
    /// `None` once a scheduler in the child itself has taken its place.
    fallback: Option<Result<Fallback, OsError>>,
    go: Option<GoPrograms>,
    has_heard_scheduler: bool,
    transcript: Option<Transcript>,
    orders: Receiver<Order>,
    /// Whether the dashboard stays up when the program is over, to show how it ended.
    stays: bool,
    is_urgent: bool,
    /// The state of the program that the pane has been told. `None` once there is no dashboard.
    told: Option<(String, bool)>,
}

impl Supervisor {
    pub fn new(
        child: Child,
        links: Links,
        sources: SourceList,
        fallback: Result<Fallback, OsError>,
        go: Option<GoPrograms>,
        transcript: Option<Transcript>,
        orders: Receiver<Order>,
    ) -> Self {
        let (stays, fallback) = (transcript.is_some(), Some(fallback));
        Self {
            child,
            links,
            sources,
            fallback,
            go,
            has_heard_scheduler: false,
            transcript,
            orders,
            stays,
            is_urgent: false,
            told: Some(Default::default()),
        }
    }

    pub fn run(mut self) -> Ending {
        let pulse = tick(PULSE);
        self.tell_state();
        while self.stays || !self.child.is_over() {
            self.sample_go(false);
            let due = self.fallback.iter().flatten().find_map(Fallback::due);
            if let Some(Ok(fallback)) = &mut self.fallback
                && due.is_some_and(|due| due <= Instant::now())
                && self.orders.is_empty()
                && self.links.heard.is_empty()
            {
                fallback.sample(&mut self.sources);
            }
            let due = due.into_iter().chain(self.go.as_ref().map(GoPrograms::due)).min();
            select_biased! {
                recv(self.orders) -> order => self.obey(order.unwrap_or(Order::Leave(Leaving::Unwatched))),
                recv(pulse) -> _ => self.tell_state(),
                recv(self.links.heard) -> heard => {
                    heard.into_iter().for_each(|(link, heard)| self.hear(link, heard));
                }
                recv(due.map_or_else(never, at)) -> _ => {}
            }
        }
        self.sample_go(true);
        self.hear_the_rest();
        if self.has_heard_scheduler
            && !self.fallback.iter().flatten().any(Fallback::is_beside_schedulers)
        {
            self.dismiss_fallback();
        }
        self.refresh_fallback();
        let (failure, is_urgent) = (self.child.failure(), self.is_urgent);
        let mut ending = Ending { failure, is_urgent, ..self.sources.ending() };
        ending.warnings.extend(self.child.ending_by_us());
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
        let Heard::Frame(frame) = &heard else { return self.sources.hear(link, heard) };
        // An eventlog may be silent for long, so the kernel's view stays beside it.
        let is_log =
            [Runtime::Ghc, Runtime::Os].contains(&frame.source.runtime) && self.go.is_none();
        let has_ended = frame.last && frame.source.pid == Some(self.child.id());
        let descendant = self.sources.pid_of(link, frame).filter(|&pid| pid != self.child.id());
        let is_new = !is_log && !self.sources.has(link);
        if has_ended || (is_new && descendant.is_none()) {
            self.dismiss_fallback();
        }
        match (&mut self.fallback, descendant) {
            (Some(Ok(fallback)), Some(pid)) if is_new => {
                fallback.withdraw(pid, &mut self.sources);
                self.sources.hear(link, heard);
                self.sources.show_in_place_of(fallback.link(), link);
            }
            _ => self.sources.hear(link, heard),
        }
        let is_first = !std::mem::replace(&mut self.has_heard_scheduler, true);
        if is_log && (is_first || has_ended) && self.sources.has(link) {
            self.sources.show(link);
        }
    }

    fn sample_go(&mut self, at_once: bool) {
        let frames = self.go.as_mut().map(|go| go.sample(&self.links, at_once));
        frames
            .into_iter()
            .flatten()
            .for_each(|(link, frame)| self.hear(link, Heard::Frame(Box::new(frame))));
    }

    fn dismiss_fallback(&mut self) {
        if let Some(Ok(fallback)) = self.fallback.take() {
            fallback.dismiss(&mut self.sources);
        }
    }

    fn refresh_fallback(&mut self) {
        if let Some(Ok(fallback)) = &mut self.fallback {
            fallback.sample(&mut self.sources);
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
            Order::Leave(Leaving::Unwatched) => (self.stays, self.told) = (false, None),
            Order::Leave(why) => {
                self.stays = false;
                if self.child.has_job() {
                    self.refresh();
                    self.child.end(why);
                }
            }
            Order::Interval(interval) => {
                self.sources.set_interval(interval);
                self.fallback.iter_mut().flatten().for_each(|it| it.set_interval(interval));
                self.go.iter_mut().for_each(|it| it.set_interval(interval));
            }
            Order::ShowNext => self.sources.show_next(),
            Order::Snapshots(reply) => {
                self.refresh();
                let _ = reply.send(self.sources.snapshots());
            }
        }
    }

    /// Gets a frame of the present from each cluster. A signal may kill it without a last one.
    fn refresh(&mut self) {
        let asked = Instant::now();
        self.sources.ask_for_frames();
        while !self.sources.all_heard_since(asked) && asked.elapsed() < PATIENCE {
            let Ok((link, heard)) = self.links.heard.recv_deadline(asked + PATIENCE) else { break };
            self.hear(link, heard);
        }
        self.sources.relax();
        self.sample_go(true);
        self.refresh_fallback();
    }

    /// Takes all that was sent before the child's end, even on connections not yet accepted.
    fn hear_the_rest(&mut self) {
        self.links.close();
        self.sources.hang_up();
        while let Ok((link, mut heard)) = self.links.heard.recv() {
            if let Heard::Broken(error @ ConnectionError::Closed) = &mut heard
                && self.sources.is_running(link)
            {
                *error = io::Error::other("it outlives the command").into();
            }
            self.hear(link, heard);
            self.sources.hang_up();
        }
    }

    fn tell_state(&mut self) {
        self.sources.tell_lapse();
        let Some(transcript) = &mut self.transcript else { return };
        let has_grown = transcript.catch_up();
        let Some(told) = &mut self.told else {
            // What a slow terminal is spared is in the spool.
            if self.sources.is_heard() {
                self.sources.tell(SourceEvent::Output(transcript.take_unprinted()));
            }
            return;
        };
        let (state, is_at_work) = (self.child.describe(), self.child.is_at_work());
        if has_grown | (std::mem::replace(told, (state.clone(), is_at_work)) != *told) {
            self.sources.tell(SourceEvent::Pane(Pane {
                state,
                is_at_work,
                lines: transcript.lines(),
            }));
        }
    }
}
