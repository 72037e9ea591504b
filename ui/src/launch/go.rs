//! The Go programs among the child and its descendants, each a source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use sparktop::Frame;
use sparktop_inspect::executable::Executable;
use sparktop_inspect::go::is_go;
use sparktop_inspect::proc::ProcFs;
use sparktop_tools::sources::os::ProcessSampler;

use super::links::{LinkId, Links};
use super::program::find;
use crate::cli::RuntimeChoice;

/// Searches come at a quarter of the run's age, within these limits.
const BETWEEN_SEARCHES: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];
/// After a search we rest at least this many times as long.
const REST_FACTOR: u32 = 100;
const MOST_AT_ONCE: usize = 64;

pub struct GoPrograms {
    started: Instant,
    interval: Duration,
    next_search: Instant,
    /// What each descendant ran when it was last looked into.
    examined: BTreeMap<u32, PathBuf>,
    watched: Vec<(LinkId, ProcessSampler)>,
}

impl GoPrograms {
    /// Whether to look for them. Among the helpers of another program they would only be noise.
    pub fn are_wanted(runtime: RuntimeChoice, command: &Command) -> bool {
        match runtime {
            RuntimeChoice::Go => true,
            RuntimeChoice::Auto => {
                find(Path::new(command.get_program())).is_some_and(|it| is_go_file(&it))
            }
            RuntimeChoice::Ghc | RuntimeChoice::Os => false,
        }
    }

    pub fn new(started: Instant, interval: Duration) -> Self {
        Self {
            started,
            interval,
            next_search: started,
            examined: BTreeMap::new(),
            watched: Vec::new(),
        }
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        self.watched.iter_mut().for_each(|(_, sampler)| sampler.set_interval(interval));
    }

    pub fn due(&self) -> Instant {
        self.watched.iter().map(|(_, sampler)| sampler.due()).fold(self.next_search, Instant::min)
    }

    /// The frames that are due, or with `at_once` one of each.
    pub fn sample(&mut self, links: &Links, at_once: bool) -> Vec<(LinkId, Frame)> {
        if self.next_search <= Instant::now() {
            self.search(links);
        }
        let mut frames = Vec::new();
        self.watched.retain_mut(|(link, sampler)| {
            let frame = (at_once || sampler.due() <= Instant::now()).then(|| sampler.sample());
            let goes_on = frame.as_ref().is_none_or(|frame| !frame.last);
            frames.extend(frame.map(|frame| (*link, frame)));
            goes_on
        });
        frames
    }

    fn search(&mut self, links: &Links) {
        let (proc, began, earlier) =
            (ProcFs::default(), Instant::now(), std::mem::take(&mut self.examined));
        // Orphans become our children.
        for pid in proc.descendants(std::process::id()) {
            let Ok(program) = proc.process(pid).executable() else { continue };
            let is_known = earlier.get(&pid) == Some(&program)
                || self.watched.iter().any(|(_, it)| it.pid() == pid);
            if !is_known && !is_toolchain(&program) && is_go_file(&proc.process(pid).path("exe")) {
                let sampler =
                    ProcessSampler::open(pid).ok().filter(|_| self.watched.len() < MOST_AT_ONCE);
                let Some(mut sampler) = sampler else { continue };
                if !sampler.look_for_scheduler() {
                    continue;
                }
                sampler.set_interval(self.interval);
                self.watched.push((links.next_id(), sampler));
            }
            self.examined.insert(pid, program);
        }
        let pause = (self.started.elapsed() / 4).clamp(BETWEEN_SEARCHES[0], BETWEEN_SEARCHES[1]);
        self.next_search =
            began + pause.max((began.elapsed() * REST_FACTOR).min(4 * BETWEEN_SEARCHES[1]));
    }
}

fn is_go_file(path: &Path) -> bool {
    Executable::open(path).is_ok_and(|executable| is_go(&executable))
}

/// `go run` and `go test` are meant for what they build, and not for the compiler.
fn is_toolchain(program: &Path) -> bool {
    program.ends_with("bin/go") || program.ancestors().any(|it| it.ends_with("pkg/tool"))
}
