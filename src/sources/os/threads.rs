//! A process's threads as they come and go, with totals that never fall.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::stat::{Stat, is_gone};
use crate::stats::catalogue::{Counter, Gauge};
use crate::stats::frame::{FrameData, OsState, ProcessorData, ProcessorFrame};
use crate::stats::kernel::KernelThread;
use crate::stats::parse::Limit;
use crate::stats::values::Counters;

#[derive(Clone, Debug, Default)]
pub(super) struct Threads {
    listed: BTreeMap<u32, Thread>,
    /// What threads did that are no longer listed, or ended before they could be.
    ended: Counters,
}

#[derive(Clone, Debug)]
struct Thread {
    stat: Stat,
    counters: Counters,
}

impl Threads {
    pub(super) fn count(&self) -> usize {
        self.listed.len()
    }

    /// Returns whether any is alive. If none is, they all stay listed for the last frame.
    pub(super) fn read(&mut self, process: &Path) -> bool {
        let tasks = process.join("task");
        let entries = fs::read_dir(&tasks).into_iter().flatten().flatten();
        let found = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // A listing can skip a thread while others end, so the known ones are asked in any case.
        let tids: BTreeSet<u32> = found.chain(self.listed.keys().copied()).collect();
        let gone = Vec::from_iter(tids.into_iter().filter(|&tid| !self.read_one(&tasks, tid)));
        let ended = self
            .listed
            .iter()
            .filter(|(tid, it)| it.stat.has_ended() || gone.binary_search(tid).is_ok());
        let is_alive = ended.count() < self.listed.len();
        if is_alive {
            gone.into_iter().for_each(|tid| self.retire(tid));
        }
        is_alive
    }

    /// False if it is gone. After any other failure the reading from before stands.
    fn read_one(&mut self, tasks: &Path, tid: u32) -> bool {
        let folder = tasks.join(tid.to_string());
        let stat = match Stat::read(&folder) {
            Ok(stat) => stat,
            Err(error) => return !is_gone(&error),
        };
        if self.listed.get(&tid).is_some_and(|it| it.stat.started_ticks != stat.started_ticks) {
            self.retire(tid);
        }
        let new = || Thread { stat: stat.clone(), counters: Counters::default() };
        let thread = self.listed.entry(tid).or_insert_with(new);
        KernelThread::in_folder(tid, folder).refresh(&mut thread.counters);
        thread.stat = stat;
        true
    }

    fn retire(&mut self, tid: u32) {
        if let Some(thread) = self.listed.remove(&tid) {
            self.ended.add_all(&thread.counters);
        }
    }

    /// `known` are totals from elsewhere, which include threads that no reading saw.
    pub(super) fn fill(&mut self, frame: &mut FrameData, known: &[(Counter, u64)]) {
        let mut listed = Counters::default();
        self.listed.values().for_each(|thread| listed.add_all(&thread.counters));
        for &(counter, total) in known {
            let rest = total.saturating_sub(listed.get(counter).unwrap_or(0));
            self.ended.set(counter, rest.max(self.ended.get(counter).unwrap_or(0)));
        }
        frame.outside = self.ended.clone();
        let (mut alive, mut runnable) = (0, 0);
        for (&tid, Thread { stat, counters }) in &self.listed {
            let os_state = if frame.last { Some(OsState::Ended) } else { stat.state };
            alive += u64::from(os_state != Some(OsState::Ended));
            runnable += u64::from(os_state == Some(OsState::Running));
            if frame.processors.len() == Limit::Processors.most() {
                frame.outside.add_all(counters);
                continue;
            }
            frame.processors.push(ProcessorFrame(ProcessorData {
                id: tid,
                tid: Some(tid),
                name: Some(stat.name.clone()),
                os_state,
                counters: counters.clone(),
                ..ProcessorData::default()
            }));
        }
        frame.gauges.set(Gauge::ThreadsAlive, alive);
        frame.gauges.set(Gauge::ThreadsRunnable, runnable);
        frame.add_up();
    }
}
