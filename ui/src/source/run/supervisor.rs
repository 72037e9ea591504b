//! The thread that sees a run through, from the child's start until nothing is left to wait for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, never, select_biased, tick};
use rustix::process::Signal;
use sparktop::Frame;

use super::child::{Child, Exit};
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
    transcript: Option<Transcript>,
    orders: Receiver<Order>,
    /// Whether the dashboard stays up when the program is over, to show how it ended.
    stays: bool,
    /// The state of the program that the pane has been told.
    told: String,
}

impl Supervisor {
    pub fn new(
        child: Child,
        links: Links,
        roster: Roster,
        transcript: Option<Transcript>,
        orders: Receiver<Order>,
    ) -> Self {
        let stays = transcript.is_some();
        Self { child, links, roster, transcript, orders, stays, told: String::new() }
    }

    pub fn run(mut self) -> Ending {
        let pulse = tick(PULSE);
        self.tell_state();
        while !self.child.is_over() {
            self.attend(&self.links.heard.clone(), &pulse);
        }
        self.hear_the_rest();
        while self.stays {
            self.attend(&never(), &pulse);
        }
        let mut ending = Ending { failure: self.child.failure(), ..self.roster.ending() };
        if let Some(transcript) = self.transcript {
            let (output, warning) = transcript.finish();
            ending.program_output = output;
            ending.warnings.extend(warning);
        }
        ending
    }

    fn attend(&mut self, heard: &Receiver<(LinkId, Heard)>, pulse: &Receiver<Instant>) {
        select_biased! {
            recv(self.orders) -> order => self.obey(order.unwrap_or(Order::End)),
            recv(pulse) -> _ => self.tell_state(),
            recv(heard) -> heard => {
                heard.into_iter().for_each(|(link, heard)| self.roster.hear(link, heard));
            }
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Pass(signalled) => {
                // To many servers these mean "reload", unless the program is there no more.
                let may_go_on = [Signal::HUP, Signal::USR2].contains(&signalled.signal);
                self.stays &= may_go_on && !self.child.is_over();
                self.refresh();
                self.child.pass(signalled);
            }
            Order::Exited(exit) => self.stays &= !self.child.has_exited(exit),
            Order::End => {
                self.stays = false;
                if !self.child.is_over() {
                    self.refresh();
                    self.child.ask_to_end();
                }
            }
            Order::Interval(interval) => self.roster.set_interval(interval),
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
            self.roster.hear(link, heard);
        }
        self.roster.relax();
    }

    /// Takes all that was sent before the child's end, even on connections not yet accepted.
    fn hear_the_rest(&mut self) {
        self.links.close();
        self.roster.hang_up();
        for (link, heard) in &self.links.heard {
            self.roster.hear(link, heard);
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
