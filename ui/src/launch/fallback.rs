//! The kernel's view of the child and its descendants, unless schedulers in them cover all that is at work.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::process_name::ProcessName;
use sparktop_tools::sources::os::{OsError, ProcessSampler};

use super::links::{Heard, LinkId, Links};
use super::source_list::SourceList;

/// A program that publishes has begun to by then, and so gets no frames of this kind at all.
const GRACE: Duration = Duration::from_millis(250);

/// Beside schedulers, it is wanted for a process that lives so long, or for parents that compute so much.
/// A script's small commands are not worth a source, and neither is `cargo test` while it waits.
const LASTING: Duration = Duration::from_secs(1);
const WORKING_NS: u64 = 500_000_000;

pub struct Fallback {
    link: LinkId,
    /// `None` once the child has ended.
    sampler: Option<ProcessSampler>,
    wrapped: Wrapped,
    started: Instant,
    /// Why there is no better view.
    note: Option<String>,
    /// The processes that are sources of their own.
    schedulers: HashSet<u32>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// No scheduler has spoken.
    Alone,
    /// It is no source. The least CPU time that the schedulers' parents have had since.
    Withdrawn { parents_cpu_ns: u64 },
    /// Something is at work beside the schedulers.
    Beside,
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
        let (link, wrapped, schedulers) = (links.next_id(), Wrapped::NoneYet, HashSet::new());
        let mut this =
            Self { link, sampler, wrapped, started, note, schedulers, standing: Standing::Alone };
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
        if let Standing::Withdrawn { parents_cpu_ns } = &mut self.standing {
            let rest = sampler.rest_without(&self.schedulers);
            *parents_cpu_ns = rest.parents_cpu_ns.min(*parents_cpu_ns);
            if rest.oldest_leaf < LASTING && rest.parents_cpu_ns - *parents_cpu_ns < WORKING_NS {
                return drop(self.sampler.take_if(|_| frame.last));
            }
            (self.standing, self.wrapped) = (Standing::Beside, Wrapped::Several);
        }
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

    pub fn link(&self) -> LinkId {
        self.link
    }

    /// Gives way to a scheduler in the descendant `pid`.
    pub fn withdraw(&mut self, pid: u32, sources: &mut SourceList) {
        self.schedulers.insert(pid);
        if self.standing == Standing::Alone {
            self.standing = Standing::Withdrawn { parents_cpu_ns: u64::MAX };
            sources.dismiss(self.link);
        }
    }

    pub fn is_beside_schedulers(&self) -> bool {
        self.standing == Standing::Beside
    }

    pub fn dismiss(self, sources: &mut SourceList) {
        sources.dismiss(self.link);
    }
}
