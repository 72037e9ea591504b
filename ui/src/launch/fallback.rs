//! The kernel's view of the child and its descendants, for as long as no scheduler in them has spoken.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::process_name::ProcessName;
use sparktop_tools::sources::os::{OsError, ProcessSampler};

use super::links::{Heard, LinkId, Links};
use super::source_list::SourceList;

/// A program that publishes has begun to by then, and so gets no frames of this kind at all.
const GRACE: Duration = Duration::from_millis(250);

pub struct Fallback {
    link: LinkId,
    /// `None` once the child has ended.
    sampler: Option<ProcessSampler>,
    wrapped: Wrapped,
    started: Instant,
    /// Why there is no better view.
    note: Option<String>,
}

/// A script that does nothing but run one program goes by that program's name.
enum Wrapped {
    NoneYet,
    One(ProcessName),
    Several,
}

impl Fallback {
    pub fn new(
        pid: u32,
        started: Instant,
        interval: Duration,
        note: Option<String>,
        links: &Links,
    ) -> Result<Self, OsError> {
        let sampler = Some(ProcessSampler::of_child(pid, started)?);
        let mut this =
            Self { link: links.next_id(), sampler, wrapped: Wrapped::NoneYet, started, note };
        this.set_interval(interval);
        Ok(this)
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.sampler.iter_mut().for_each(|sampler| sampler.set_interval(interval));
    }

    /// `None` once the child has ended.
    pub fn due(&self) -> Option<Instant> {
        Some(self.sampler.as_ref()?.due().max(self.started + GRACE))
    }

    pub fn sample(&mut self, sources: &mut SourceList) {
        let Some(sampler) = &mut self.sampler else { return };
        let mut frame = sampler.sample();
        frame.notes.extend(self.note.clone());
        match (&self.wrapped, sampler.wrapped_program()) {
            (Wrapped::One(was), Some(now)) if was.pid != now.pid => self.wrapped = Wrapped::Several,
            (Wrapped::NoneYet | Wrapped::One(_), Some(now)) => self.wrapped = Wrapped::One(now),
            _ => {}
        }
        if let Wrapped::One(program) = &self.wrapped {
            let source = Arc::make_mut(&mut frame.source);
            (source.name, source.pid) = (program.name.to_string(), Some(program.pid));
        }
        self.sampler.take_if(|_| frame.last);
        sources.hear(self.link, Heard::Frame(Box::new(frame)));
    }

    pub fn dismiss(self, sources: &mut SourceList) {
        sources.dismiss(self.link);
    }
}
