//! The kernel's view of the child, for as long as no scheduler in it has spoken.

use std::time::{Duration, Instant};

use sparktop::tools::{OsError, OsSampler};

use super::links::{Heard, LinkId, Links};
use super::roster::Roster;

/// A program that publishes has begun to by then, and so gets no frames of this kind at all.
const GRACE: Duration = Duration::from_millis(250);

pub struct Fallback {
    /// The child, and then each program that the one before is only a wrapper of.
    chain: Vec<(LinkId, OsSampler)>,
    /// What the last of them was waiting for at its latest frame.
    wrapped: Option<u32>,
    /// Whether a wrapped program has been watched to its end.
    has_unwrapped: bool,
    /// Every source that this has given the roster.
    links: Vec<LinkId>,
    interval: Duration,
    started: Instant,
    /// Why there is no better view.
    note: Option<String>,
}

impl Fallback {
    pub fn new(
        pid: u32,
        started: Instant,
        interval: Duration,
        note: Option<String>,
        links: &Links,
    ) -> Result<Self, OsError> {
        let sampler = OsSampler::of_child(pid, started)?;
        let (chain, wrapped) = (Vec::new(), None);
        let mut this = Self {
            chain,
            wrapped,
            has_unwrapped: false,
            links: Vec::new(),
            interval,
            started,
            note,
        };
        this.descend(sampler, links);
        Ok(this)
    }

    fn descend(&mut self, mut sampler: OsSampler, links: &Links) {
        sampler.set_interval(self.interval);
        let link = links.next_id();
        self.links.push(link);
        self.chain.push((link, sampler));
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        self.chain.iter_mut().for_each(|(_, sampler)| sampler.set_interval(interval));
    }

    /// `None` once the child has ended.
    pub fn due(&self) -> Option<Instant> {
        Some(self.chain.last()?.1.due().max(self.started + GRACE))
    }

    pub fn sample(&mut self, roster: &mut Roster, links: &Links) {
        let Some((link, sampler)) = self.chain.last_mut() else { return };
        let (link, mut frame) = (*link, sampler.sample());
        frame.notes.extend(self.note.clone());
        let wrapped = sampler.wrapped_program();
        // The same child twice over is no passing command of a script.
        let settled =
            std::mem::replace(&mut self.wrapped, wrapped).filter(|&it| Some(it) == wrapped);
        if frame.last {
            self.chain.pop();
            // Of a wrapper there is nothing to tell, unless it has gone on to work of its own.
            if !self.has_unwrapped || roster.has(link) {
                roster.hear(link, Heard::Frame(Box::new(frame)));
            }
            self.has_unwrapped = true;
        } else if let Some(sampler) = settled.and_then(|pid| OsSampler::open(pid).ok()) {
            roster.dismiss(link);
            self.descend(sampler, links);
        } else if wrapped.is_none() || !self.has_unwrapped {
            roster.hear(link, Heard::Frame(Box::new(frame)));
        }
    }

    /// Gives the last frames of those that have ended, and a fresh one of one that has not.
    pub fn sample_all(&mut self, roster: &mut Roster, links: &Links) {
        let mut before = usize::MAX;
        while std::mem::replace(&mut before, self.chain.len()) != self.chain.len() {
            self.sample(roster, links);
        }
    }

    pub fn dismiss(self, roster: &mut Roster) {
        self.links.into_iter().for_each(|link| roster.dismiss(link));
    }
}
