//! The Go processes of a run: which each stream of frames is of, and the kernel's view of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::getpgrp;
use sparktop::Frame;
use sparktop::tools::go::is_go_binary;
use sparktop::tools::{Counters, OsSampler, Source, job_members, units};

use super::super::links::Feed;
use super::Plan;

/// How much longer than two periods a process is silent before we ask whether it has ended.
const SILENCE: Duration = Duration::from_millis(500);

pub struct Processes {
    plan: Plan,
    child: u32,
    /// It sends nothing itself. Each process gets another.
    feed: Feed,
    /// By the id that the sieve gave them.
    watched: BTreeMap<String, Watched>,
    has_watched: bool,
}

struct Watched {
    feed: Feed,
    source: Arc<Source>,
    sampler: Option<OsSampler>,
    kernel: Counters,
    latest: Option<Frame>,
    heard: Instant,
}

impl Processes {
    pub fn new(plan: Plan, child: u32, feed: Feed) -> Self {
        Self { plan, child, feed, watched: BTreeMap::new(), has_watched: false }
    }

    pub fn hear(&mut self, mut frame: Frame) {
        let id = frame.source.id.clone();
        if !self.watched.contains_key(&id) {
            // A build starts hundreds of Go processes that end before their second sample.
            if self.has_watched && frame.seq == 0 {
                return;
            }
            let watched = self.begin(&frame);
            self.watched.insert(id.clone(), watched);
        }
        frame.interval_ns = units::nanoseconds(self.plan.period);
        self.watched.entry(id).and_modify(|watched| watched.send(frame));
    }

    fn begin(&mut self, first: &Frame) -> Watched {
        self.has_watched = true;
        let (pid, name) = match self.plan.child_name.take() {
            Some(name) => (Some(self.child), name),
            None => self.only_candidate().map_or((None, "go".to_owned()), |it| (Some(it.0), it.1)),
        };
        let started_unix_ms = first.source.started_unix_ms;
        let mut sampler = pid.and_then(|pid| OsSampler::open(pid).ok());
        // The trace sets the pace, unless there are so many threads that the sampler has to.
        sampler.iter_mut().for_each(|it| it.set_interval(Duration::from_millis(1)));
        Watched {
            feed: self.feed.another(),
            source: Arc::new(Source { pid, started_unix_ms, ..Source::starting_here("go", name) }),
            sampler,
            kernel: Counters::default(),
            latest: None,
            heard: Instant::now(),
        }
    }

    /// The pid and name of the one traced process that has no frames yet. Of several, none is sure.
    fn only_candidate(&self) -> Option<(u32, String)> {
        let file = |pid: u32, name: &str| PathBuf::from(format!("/proc/{pid}/{name}"));
        let is_traced = |pid| {
            let variables = fs::read(file(pid, "environ")).unwrap_or_default();
            String::from_utf8_lossy(&variables).contains("schedtrace=")
        };
        let mut candidates = job_members(getpgrp())
            .into_iter()
            .map(|pid| pid.as_raw_pid() as u32)
            .filter(|&pid| self.watched.values().all(|it| it.source.pid != Some(pid)))
            .filter(|&pid| is_traced(pid) && is_go_binary(&file(pid, "exe")));
        let pid = candidates.next().filter(|_| candidates.next().is_none())?;
        let program = fs::read_link(file(pid, "exe")).ok()?;
        Some((pid, program.file_name()?.to_string_lossy().into_owned()))
    }

    /// A trace has no last line, so a process has ended when it is silent and not to be found.
    pub fn retire_ended(&mut self) {
        let silence = 2 * self.plan.period + SILENCE;
        let has_ended = |_: &String, it: &mut Watched| {
            it.heard.elapsed() > silence
                && it
                    .sampler
                    .as_mut()
                    .is_none_or(|it| it.due() <= Instant::now() && it.sample().last)
        };
        self.watched.extract_if(.., has_ended).for_each(|(_, watched)| watched.finish());
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        std::mem::take(&mut self.watched).into_values().for_each(Watched::finish);
    }
}

impl Watched {
    fn send(&mut self, mut frame: Frame) {
        match &mut self.sampler {
            Some(sampler) if self.latest.is_none() || sampler.due() <= Instant::now() => {
                self.kernel = sampler.sample().total.clone();
            }
            Some(_) => {}
            None => frame
                .notes
                .push("Its process was not found, so the kernel's view is missing.".into()),
        }
        frame.source = Arc::clone(&self.source);
        // No thread belongs to a P for long.
        frame.outside.add_all(&self.kernel);
        frame.add_up();
        (self.latest, self.heard) = (Some(frame.clone()), Instant::now());
        self.feed.send(frame);
    }

    /// The last frame repeats the last sample, at that sample's time.
    fn finish(self) {
        if let Some(mut frame) = self.latest {
            frame.seq += 1;
            frame.last = true;
            self.feed.send(frame);
        }
    }
}
