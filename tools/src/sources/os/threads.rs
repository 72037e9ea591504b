//! A program's threads as they come and go, with totals that never fall.

use std::collections::BTreeMap;

use sparktop_inspect::proc::{ProcFs, Stat, is_gone};
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::{FrameData, OsState, ProcessorData, ProcessorFrame};
use sparktop_model::limits::Limit;
use sparktop_model::process_name::ProcessName;
use sparktop_model::values::Counters;

#[derive(Clone, Debug, Default)]
pub(super) struct OsThreads {
    listed: BTreeMap<u32, OsThread>,
    /// What threads did that are no longer listed, or ended before they could be.
    ended: Counters,
    /// The process that the others descend from.
    root: u32,
    has_had_children: bool,
}

#[derive(Clone, Debug)]
struct OsThread {
    process: ProcessName,
    stat: Stat,
    counters: Counters,
}

impl OsThreads {
    /// Returns whether any of the root's is alive. If none is, they all stay listed for the last frame.
    pub(super) fn read(
        &mut self,
        root: ProcessName,
        descendants: impl Iterator<Item = ProcessName>,
    ) -> bool {
        self.root = root.pid;
        // A listing can skip a thread while others end, so the known ones are asked in any case.
        let mut owners =
            BTreeMap::from_iter(self.listed.iter().map(|(&tid, it)| (tid, it.process.clone())));
        for process in descendants.chain([root]) {
            self.has_had_children |= process.pid != self.root;
            let tids = ProcFs::default().process(process.pid).thread_ids().into_iter().flatten();
            owners.extend(tids.map(|tid| (tid, process.clone())));
        }
        let gone = Vec::from_iter(
            owners
                .into_iter()
                .filter_map(|(tid, process)| (!self.read_one(process, tid)).then_some(tid)),
        );
        let is_alive = self.listed.iter().any(|(tid, it)| {
            it.process.pid == self.root && !it.stat.has_ended() && gone.binary_search(tid).is_err()
        });
        for tid in gone {
            match is_alive {
                true => self.retire(tid),
                false => {
                    _ = self.listed.entry(tid).and_modify(|it| it.stat.state = Some(OsState::Ended))
                }
            }
        }
        is_alive
    }

    /// False if it is gone. After any other failure the reading from before stands.
    fn read_one(&mut self, process: ProcessName, tid: u32) -> bool {
        let folder = ProcFs::default().process(process.pid).thread(tid);
        let stat = match folder.stat() {
            Ok(stat) => stat,
            Err(error) => return !is_gone(&error),
        };
        if self.listed.get(&tid).is_some_and(|it| it.stat.started_ticks != stat.started_ticks) {
            self.retire(tid);
        }
        let mut counters = self.listed.remove(&tid).map(|it| it.counters).unwrap_or_default();
        folder.refresh_counters(&mut counters);
        self.listed.insert(tid, OsThread { process, stat, counters });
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
        for (&tid, OsThread { process, stat, counters }) in &self.listed {
            let os_state = if frame.last && process.pid == self.root {
                Some(OsState::Ended)
            } else {
                stat.state
            };
            alive += u64::from(os_state != Some(OsState::Ended));
            runnable += u64::from(os_state == Some(OsState::Running));
            if frame.processors.len() == Limit::Processors.most() {
                frame.outside.add_all(counters);
                continue;
            }
            frame.processors.push(ProcessorFrame::from(ProcessorData {
                id: tid,
                tid: Some(tid),
                name: Some(stat.name.clone()),
                process: self.has_had_children.then(|| process.clone()),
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
