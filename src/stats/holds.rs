//! Timing the holds of a program's workers, so that its frames have every hog at any interval.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::findings::is_hog;
use sparktop_model::frame::{Hold, HoldKind, Site, ThreadTimes};
use sparktop_model::units::nanoseconds;

use super::kernel::ThreadReading;
use super::site::SiteId;

/// The longest time between two looks while any worker is awake.
pub(crate) const LONGEST_LOOK: Duration = Duration::from_millis(25);
/// A later look than this may follow a stop of the whole process, which is nobody's hold.
const LATE: Duration = Duration::from_millis(150);
/// The age at which the kernel is first asked about a hold, and the least time until the next.
const FIRST_READING: Duration = Duration::from_millis(40);
const BETWEEN_READINGS: Duration = Duration::from_millis(50);
/// How many ended hogs are kept, in all and at least for each processor.
const KEPT: usize = 64;
const KEPT_PER_PROCESSOR: usize = 4;

/// Tells one hold from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct HoldId {
    pub(crate) kind: HoldKind,
    /// A worker's index, or a thread's id.
    pub(crate) holder: u32,
    /// Changes when that one goes on to other work.
    pub(crate) work: u64,
}

/// A hold as one look finds it.
pub(crate) struct Sighting {
    pub(crate) id: HoldId,
    pub(crate) processor: Option<u32>,
    pub(crate) site: Option<SiteId>,
    /// When it began, if that is known to be before this look.
    pub(crate) since: Option<Instant>,
}

/// The holds in progress, and the latest hogs that have ended.
pub(crate) struct HoldLog {
    origin: Instant,
    /// The times of the look before, and of this one.
    looks: [Instant; 2],
    lasting: HashMap<HoldId, HoldTimer>,
    ended: VecDeque<Hold>,
    most_ended: usize,
    has_new_hog: bool,
    /// How many hogs each site has had, and their time.
    by_site: HashMap<Arc<str>, (u64, u64)>,
}

struct HoldTimer {
    from: Instant,
    seen: Instant,
    /// The site that has had most of the time if any has, and its lead over all others together.
    leader: (Option<SiteId>, Duration),
    reading: Option<(Instant, ThreadReading)>,
    next_reading: Instant,
    times: Option<ThreadTimes>,
    /// As it was when it last counted as one.
    as_hog: Option<Hold>,
}

impl HoldLog {
    /// `origin` is the source's start.
    pub(crate) fn new(origin: Instant, processors: usize) -> Self {
        Self {
            origin,
            looks: [origin; 2],
            lasting: HashMap::new(),
            ended: VecDeque::new(),
            most_ended: KEPT.max(KEPT_PER_PROCESSOR * processors),
            has_new_hog: false,
            by_site: HashMap::new(),
        }
    }

    /// `look` tells of each hold that there is, and all others end. Returns whether one has just
    /// become a hog.
    pub(crate) fn look(&mut self, now: Instant, look: impl FnOnce(&mut Self)) -> bool {
        self.looks = [self.looks[1], now];
        if now - self.looks[0] > LATE {
            self.looks[0] = now;
            self.end_unseen();
        }
        look(self);
        self.end_unseen();
        std::mem::take(&mut self.has_new_hog)
    }

    /// `read` asks the kernel about its thread, and is called only now and then.
    pub(crate) fn saw(&mut self, sighting: Sighting, read: impl FnOnce() -> Option<ThreadReading>) {
        let [before, now] = self.looks;
        let from = sighting.since.map_or(now, |since| since.max(before).min(now));
        let timer = self.lasting.entry(sighting.id).or_insert_with(|| HoldTimer::starting(from));
        timer.go_on(now, sighting.site);
        if now >= timer.next_reading {
            timer.take_reading(now, read());
        }
        let length_ns = nanoseconds(now - timer.from);
        if length_ns < Hold::LONG_NS {
            return;
        }
        let hold = Hold {
            kind: Some(sighting.id.kind),
            processor: timer.as_hog.as_ref().map_or(sighting.processor, |it| it.processor),
            tid: timer.reading.and_then(|(_, reading)| reading.tid),
            site: timer.leader.0.map(SiteId::name),
            from_ns: nanoseconds(timer.from - self.origin),
            length_ns,
            ended: false,
            thread: timer.times,
        };
        if is_hog(&hold) {
            let counted_ns = timer.as_hog.as_ref().map(|it| it.length_ns);
            if let Some(site) = &hold.site {
                let (count, ns) = self.by_site.entry(Arc::clone(site)).or_default();
                *count += u64::from(counted_ns.is_none());
                *ns += length_ns - counted_ns.unwrap_or(0);
            }
            self.has_new_hog |= timer.as_hog.replace(hold).is_none();
        }
    }

    fn end_unseen(&mut self) {
        for (_, timer) in self.lasting.extract_if(|_, timer| timer.seen < self.looks[1]) {
            self.ended.extend(timer.as_hog.map(|hold| Hold { ended: true, ..hold }));
        }
        self.ended.drain(..self.ended.len().saturating_sub(self.most_ended));
    }

    /// Those that have not ended.
    pub(crate) fn lasting_hogs(&self) -> impl Iterator<Item = &Hold> {
        self.lasting.values().filter_map(|timer| timer.as_hog.as_ref())
    }

    /// Gives each site the totals of its hogs.
    pub(crate) fn count_in(&self, sites: &mut [Site]) {
        for site in sites {
            let (count, ns) = self.by_site.get(&site.site).copied().unwrap_or_default();
            (site.long_holds, site.long_hold_ns) = (Some(count), Some(ns));
        }
    }

    /// For a frame.
    pub(crate) fn hogs(&self) -> Vec<Hold> {
        let mut hogs = Vec::from_iter(self.ended.iter().chain(self.lasting_hogs()).cloned());
        hogs.sort_by_key(|hold| (hold.from_ns, hold.processor, hold.tid));
        hogs
    }
}

impl HoldTimer {
    fn starting(from: Instant) -> Self {
        let (leader, reading, times, as_hog) = Default::default();
        Self {
            from,
            seen: from,
            leader,
            reading,
            next_reading: from + FIRST_READING,
            times,
            as_hog,
        }
    }

    /// Boyer and Moore's majority vote, which needs no memory for each site.
    fn go_on(&mut self, now: Instant, site: Option<SiteId>) {
        let (step, (leader, lead)) = (now - std::mem::replace(&mut self.seen, now), self.leader);
        self.leader = match site == leader {
            true => (leader, lead + step),
            false if step >= lead => (site, step - lead),
            false => (leader, lead - step),
        };
    }

    fn take_reading(&mut self, now: Instant, reading: Option<ThreadReading>) {
        self.next_reading = now + BETWEEN_READINGS.max((now - self.from) / 8);
        let Some(reading) = reading else { return };
        let earlier =
            self.reading.replace((now, reading)).filter(|(_, was)| was.tid == reading.tid);
        let Some((then, was)) = earlier else { return };
        let cpu_ns = reading.cpu_ns.saturating_sub(was.cpu_ns);
        let wait_ns = reading.wait_ns.saturating_sub(was.wait_ns);
        let times = self.times.get_or_insert_default();
        times.cpu_ns += cpu_ns;
        times.wait_ns += wait_ns;
        // The kernel books a wait for a CPU only at its end, so the rest may be one.
        if reading.is_asleep {
            times.asleep_ns += nanoseconds(now - then).saturating_sub(cpu_ns + wait_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Looks at these times in ms at one poll, whose thread has had `share` of them on a CPU.
    fn follow(
        log: &mut HoldLog,
        times: impl Iterator<Item = u64>,
        work: u64,
        is_asleep: bool,
        share: u64,
    ) -> usize {
        let look = |ms: &u64| {
            let site =
                Some(SiteId::of_label(if ms.is_multiple_of(100) { "brief" } else { "long" }));
            let id = HoldId { kind: HoldKind::Poll, holder: 0, work };
            let reading = ThreadReading {
                tid: Some(7),
                cpu_ns: ms * MS * share / 100,
                wait_ns: 0,
                is_asleep,
            };
            log.look(log.origin + Duration::from_millis(*ms), |log| {
                log.saw(Sighting { id, processor: Some(0), site, since: None }, || Some(reading));
            })
        };
        times.filter(look).count()
    }

    #[test]
    fn a_hog_is_announced_once_and_kept_with_its_times_and_its_main_site() {
        let mut log = HoldLog::new(Instant::now(), 1);
        assert_eq!(follow(&mut log, (100..=1600).step_by(10), 1, true, 0), 1);
        assert_eq!(follow(&mut log, (1610..1850).step_by(10), 2, true, 0), 0);
        let [hold] = &log.hogs()[..] else { panic!("one hog") };
        assert_eq!((hold.from_ns, hold.length_ns, hold.ended), (100 * MS, 1500 * MS, true));
        assert!(hold.site.as_deref() == Some("long") && hold.thread.unwrap().is_asleep());
    }

    #[test]
    fn neither_a_stop_of_the_process_nor_a_wait_for_a_cpu_is_a_hog() {
        let mut log = HoldLog::new(Instant::now(), 1);
        let stopped = (0..200).step_by(10).chain((3000..3200).step_by(10));
        assert_eq!(follow(&mut log, stopped, 1, false, 100), 0);
        assert_eq!(follow(&mut log, (4000..6000).step_by(10), 2, false, 1), 0);
        assert_eq!(follow(&mut log, (6000..6300).step_by(10), 3, false, 100), 1);
    }

    #[test]
    fn only_the_latest_are_kept_and_all_are_counted() {
        let mut log = HoldLog::new(Instant::now(), 1);
        (0..100).for_each(|it| {
            _ = follow(&mut log, (it * 300..it * 300 + 300).step_by(10), it, true, 0)
        });
        let hogs = log.hogs();
        assert_eq!((hogs.len(), hogs[KEPT].from_ns), (KEPT + 1, 99 * 300 * MS));
        let mut sites = ["long", "brief"].map(|name| Site { site: name.into(), ..Site::default() });
        log.count_in(&mut sites);
        let totals = sites.map(|it| it.long_holds.zip(it.long_hold_ns));
        assert_eq!(totals, [Some((100, 100 * 290 * MS)), Some((0, 0))]);
    }
}
