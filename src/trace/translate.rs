//! Turning marks into events.

use std::collections::HashMap;
use std::sync::Arc;

use sparktop_model::sparks::Fate;
use sparktop_model::trace::event::{Event, status};
use sparktop_model::trace::framing::Block;

use super::clock::Scales;
use super::mark::{Mark, Stamped, ThreadKind};
use crate::stats::site::SiteId;

/// A longer name keeps its end, which for a path says the most.
const LONGEST_NAME: usize = 200;
/// The most bytes that the events of one mark take.
pub(super) const MOST_BYTES_PER_MARK: usize = LONGEST_NAME + 80;

/// What the writer remembers of one capability.
pub(super) struct Translator {
    capability: u16,
    latest_ns: u64,
    /// By the site's number. Each capability declares its own, so that it can be read alone.
    sites: Vec<Option<SiteName>>,
    /// The latest labels that were not a spawn site, by thread. It is emptied when it gets large.
    labels: HashMap<u32, SiteId>,
}

#[derive(Clone)]
struct SiteName {
    text: Arc<str>,
    is_declared: bool,
}

impl SiteName {
    fn bytes(&self) -> &[u8] {
        let start = self.text.ceil_char_boundary(self.text.len().saturating_sub(LONGEST_NAME));
        &self.text.as_bytes()[start..]
    }
}

impl Translator {
    pub(super) fn new(capability: u16) -> Self {
        Self { capability, latest_ns: 0, sites: Vec::new(), labels: HashMap::new() }
    }

    fn name(&mut self, site: SiteId) -> &mut SiteName {
        let number = SiteId::pack(Some(site)) as usize;
        if self.sites.len() <= number {
            self.sites.resize(number + 1, None);
        }
        self.sites[number].get_or_insert_with(|| SiteName { text: site.name(), is_declared: false })
    }

    fn declared(&mut self, site: SiteId, block: &mut Block) -> u32 {
        let (time_ns, number, name) = (self.latest_ns, SiteId::pack(Some(site)), self.name(site));
        if !std::mem::replace(&mut name.is_declared, true) {
            block.add(time_ns, Event::Site { site: number, text: name.bytes() });
        }
        number
    }

    pub(super) fn translate(
        &mut self,
        marks: impl Iterator<Item = Stamped>,
        scales: &Scales,
        block: &mut Block,
    ) {
        let mut marks = marks.peekable();
        while let Some(Stamped { ticks, mut mark }) = marks.next() {
            // Only after a stop does it turn out that the task was woken meanwhile.
            if let Mark::Stop { status, .. } = &mut mark
                && marks.next_if(|next| matches!(next.mark, Mark::Requeued { .. })).is_some()
            {
                *status = status::YIELDED;
            }
            let scale = scales.at(ticks);
            self.latest_ns = scale.time_ns(ticks).max(self.latest_ns);
            self.translate_one(mark, scale.ns_per_tick, block);
        }
    }

    #[inline]
    fn translate_one(&mut self, mark: Mark, ns_per_tick: f64, block: &mut Block) {
        let (time_ns, capability) = (self.latest_ns, self.capability);
        let event = match mark {
            Mark::Create { thread, kind, site } => {
                block.add(time_ns, Event::CreateThread { thread });
                match kind {
                    ThreadKind::Task => {}
                    ThreadKind::Install => block.add(time_ns, Event::InstallThread { thread }),
                    ThreadKind::Spark => block.add(time_ns, Event::SparkThread { thread }),
                }
                Event::ThreadLabel { thread, text: self.name(site).bytes() }
            }
            Mark::Run { thread, has_moved } => {
                if has_moved {
                    self.labels.remove(&thread);
                    block.add(time_ns, Event::MigrateThread { thread, to: capability });
                }
                return block.add(time_ns, Event::RunThread { thread });
            }
            Mark::Stop { thread, status } => {
                return block.add(time_ns, Event::StopThread { thread, status, blocked_on: 0 });
            }
            Mark::Wake { thread, on } => {
                return block.add(time_ns, Event::WakeThread { thread, on });
            }
            Mark::Label { thread, site } => {
                if self.labels.len() > 1 << 16 {
                    self.labels.clear();
                }
                if self.labels.insert(thread, site) == Some(site) {
                    return;
                }
                Event::ThreadLabel { thread, text: self.name(site).bytes() }
            }
            Mark::Fork { site } => {
                block.add(time_ns, Event::SparkCreate);
                Event::Fork { site: self.declared(site, block) }
            }
            Mark::SecondHalf => {
                block.add(time_ns, Event::SparkFizzle);
                Event::SecondHalf
            }
            Mark::Folded { site, joins, elapsed, work, span } => {
                let [elapsed_ns, work_ns, span_ns] =
                    [elapsed, work, span].map(|ticks| (f64::from(ticks) * ns_per_tick) as u32);
                Event::Folded {
                    site: self.declared(site, block),
                    joins,
                    elapsed_ns,
                    work_ns,
                    span_ns,
                }
            }
            Mark::ThunkSparked { thunk, site } => {
                Event::ThunkSparked { thunk, site: self.declared(site, block) }
            }
            Mark::SparkConverted { from } if from == capability => Event::SparkRun,
            Mark::SparkConverted { from } => Event::SparkSteal { victim: from },
            Mark::SparkEnded(Fate::Dud) => Event::SparkDud,
            Mark::SparkEnded(Fate::Overflowed) => Event::SparkOverflow,
            Mark::SparkEnded(Fate::Pruned) => Event::SparkPrune,
            Mark::SparkEnded(_) => Event::SparkFizzle,
            Mark::SparkCreated => Event::SparkCreate,
            Mark::Counters(counts) => Event::SparkCounters { counts: *counts },
            Mark::Requeued { thread } => Event::ThreadRunnable { thread },
            Mark::Cancelled { thread } => Event::Cancelled { thread },
            Mark::Awaited { thread } => Event::Awaited { thread },
            Mark::Halt => Event::Halt,
            Mark::Rise => Event::Rise,
            Mark::StealTasks { victim, tasks } => Event::StealTasks { victim, tasks },
            Mark::StandInBegins => Event::CreateCapability { capability },
            Mark::StandInEnds => Event::DeleteCapability { capability },
            Mark::Shutdown => Event::UserMarker { text: b"shutdown" },
            Mark::Joined { thief } => Event::Joined { thief },
            Mark::ThunkBegins { thunk } => Event::ThunkBegins { thunk },
            Mark::ThunkEnds { thunk } => Event::ThunkEnds { thunk },
            Mark::ThunkNeeded { thunk } => Event::ThunkNeeded { thunk },
            Mark::Outsider { outsider } => Event::Outsider { outsider },
            Mark::CpuWait { ns } => Event::CpuWait { ns },
            Mark::OutsiderWaits => Event::OutsiderWaits,
            Mark::OutsiderResumes => Event::OutsiderResumes,
            Mark::WakeOutsider { outsider } => Event::WakeOutsider { outsider },
        };
        block.add(time_ns, event);
    }
}
