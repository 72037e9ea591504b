//! The tasks of [`tokio`] and [`sparktop`], by the names in a program's debug info.
//!
//! Thread-locals lead to each runtime and its tasks, whose [`kinds`] say where their futures are. The future
//! of [`block_on`] is in no list, and lies in its thread's stack.

mod block_on;
mod census;
mod kinds;
mod labels;
mod sparktop;
mod thread_pointer;
mod tokio;

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::inspection::{Claim, Readings, ThreadView};

use self::block_on::BlockOns;
use self::kinds::TaskKinds;
use self::labels::Labels;
use self::sparktop::Clusters;
use self::thread_pointer::ThreadPointers;
use self::tokio::{Contexts, Runtime};
use crate::address_space::Loaded;
use crate::census::TaskHistory;
use crate::futures::{Plans, Walker};
use crate::threads::{Reader, Threads};

/// Why a program's tasks cannot be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unlisted {
    NoDebugInfo,
    InLibrary,
    /// The named part is not as in any release that we know.
    UnknownLayout(&'static str),
}

pub(crate) struct Tasks {
    program: Loaded,
    pointers: ThreadPointers,
    contexts: Option<Contexts>,
    clusters: Option<Clusters>,
    walker: Walker,
    kinds: TaskKinds,
    block_ons: BlockOns,
    labels: Labels,
    history: TaskHistory,
    /// What the futures that threads were polling held, at the latest census.
    claims: HashMap<u32, Vec<Claim>>,
    /// Of the latest census.
    pub(crate) unlisted: Option<Unlisted>,
    ready: u64,
}

impl Tasks {
    /// A program on sparktop may have only a part of Tokio, such as its locks.
    pub(crate) fn find(program: &Loaded, has_sparktop: bool) -> Result<Self, Unlisted> {
        let debug = program.binary.debug_info().ok_or(Unlisted::NoDebugInfo)?;
        let (contexts, clusters) = match has_sparktop {
            true => (
                Contexts::find(debug, &program.binary.elf).ok(),
                Some(Clusters::find(debug, &program.binary.elf)?),
            ),
            false => (Some(Contexts::find(debug, &program.binary.elf)?), None),
        };
        let (pointers, kinds, block_ons, labels, history, claims) = Default::default();
        Ok(Self {
            pointers,
            contexts,
            clusters,
            walker: Walker::new(Plans::new(program.clone())),
            program: program.clone(),
            kinds,
            block_ons,
            labels,
            history,
            claims,
            unlisted: None,
            ready: 0,
        })
    }

    /// Reads the thread-locals of those that have run.
    pub(crate) fn look(
        &mut self,
        reader: &Reader,
        threads: &Threads,
        views: &mut [ThreadView],
        now_ns: u64,
    ) {
        let binary = Rc::clone(&self.program.binary);
        let Some(debug) = binary.debug_info() else { return };
        self.pointers.retain(threads);
        self.contexts.iter_mut().for_each(|it| it.retain(threads));
        self.clusters.iter_mut().for_each(|it| it.retain(threads));
        for view in views {
            let pointer = self.pointers.if_changed(reader, threads, view, now_ns);
            self.contexts
                .iter_mut()
                .for_each(|it| it.look((debug, &reader.memory), pointer, view, now_ns));
            self.clusters
                .iter_mut()
                .zip(pointer)
                .for_each(|(it, pointer)| it.look((debug, &reader.memory), pointer, view.tid));
        }
    }

    /// A thread holds what the future that it polls does.
    pub(crate) fn add_claims(&self, views: &mut [ThreadView]) {
        for view in views.iter_mut().filter(|it| it.party.wait.is_some() && !self.claims.is_empty())
        {
            view.party.claims.extend(self.claims.get(&view.tid).into_iter().flatten().cloned());
        }
    }

    /// Of all of Tokio's runtimes together.
    pub(crate) fn readings(&self, reader: &Reader) -> Option<Readings> {
        let (debug, mut readings) = (self.program.binary.debug_info()?, Readings::default());
        let runtimes = self
            .contexts
            .as_ref()?
            .handles()
            .into_iter()
            .map(|it| Runtime::at(debug, &reader.memory, it));
        (runtimes.map(|it| it.add_readings(&mut readings)).count() > 0).then(|| {
            readings.gauges.set(sparktop_model::catalogue::Gauge::TasksReady, self.ready);
            readings
        })
    }
}
