//! Adding stacks and findings to live frames.

use std::collections::HashMap;
use std::sync::Arc;

use sparktop::Frame;
use sparktop_model::findings::Tracker;
use sparktop_tools::stacks::{EvidenceSource, StackReader, TreeStacks, origin_ns};

/// From so many sources on, those that have ended are forgotten.
const MOST_SOURCES: usize = 4096;

/// A source cannot judge by what we add to its frames, so this is done anew.
pub struct Judge {
    stacks: Option<StackReader>,
    /// By id.
    sources: HashMap<String, Judged>,
    /// By the pids of those sources.
    trees: HashMap<u32, TreeStacks>,
}

#[derive(Default)]
struct Judged {
    tracker: Tracker,
    /// The process whose stacks are being read for it.
    pid: Option<u32>,
    origin_ns: Option<u64>,
    has_ended: bool,
}

impl Judge {
    pub fn new(stacks: Option<StackReader>) -> Self {
        Self { stacks, sources: HashMap::new(), trees: HashMap::new() }
    }

    pub fn annotate(&mut self, frame: &mut Arc<Frame>) {
        if self.sources.len() >= MOST_SOURCES && !self.sources.contains_key(&frame.source.id) {
            self.sources.retain(|_, it| !it.has_ended);
        }
        let source = self.sources.entry(frame.source.id.clone()).or_default();
        if !source.has_ended {
            source.pid = source
                .pid
                .or(frame.process.as_ref().and_then(|it| it.local_pid))
                .filter(|&pid| pid != std::process::id());
        }
        let origin_ns = *source.origin_ns.get_or_insert_with(|| origin_ns(frame));
        if let Some((stacks, pid)) = self.stacks.as_mut().zip(source.pid)
            && let Some(evidence) = if frame.last { stacks.last(pid) } else { stacks.latest(pid) }
        {
            let mut tree = self.trees.remove(&pid).unwrap_or_else(|| TreeStacks::of(pid));
            let evidence =
                tree.add_to(evidence, frame, stacks, |child| self.trees.contains_key(&child));
            self.trees.insert(pid, tree);
            source.tracker.hear(evidence, origin_ns);
        }
        source.tracker.judge(&mut *Arc::make_mut(frame));
        source.has_ended |= frame.last;
        if let Some(pid) = source.pid.take_if(|_| frame.last)
            && self.sources.values().all(|it| it.pid != Some(pid))
            && let Some(stacks) = &mut self.stacks
        {
            stacks.forget(pid);
            self.trees.remove(&pid).into_iter().for_each(|tree| tree.close(stacks));
        }
    }
}
