//! Counts that keep rising: `leak`, and `pool-full`.

use std::collections::{HashMap, VecDeque};

use super::by_key::{grouped, heaviest};
use super::episodes::Episodes;
use crate::finding::{Finding, FindingKind, Measure};
use crate::findings::{Excess, MS};
use crate::inspection::{Census, Inspection, Phase};
use crate::stack::{Group, Primitive, Role, Stack, WaitsOn};
use crate::units::{rate, time};

/// A leak has raised its group's lowest count in each of so many periods in a row.
const PERIODS: usize = 6;
/// The lengths of those. Slow leaks show only in long ones.
const PERIODS_NS: [u64; 4] = [450 * MS, 5000 * MS, 60_000 * MS, 600_000 * MS];
const LEAST_RISE: u64 = 20;
/// Growth that begins so early and then stops is a pool that has filled.
const START_UP_NS: u64 = 3000 * MS;
const MOST_GROUPS: usize = 4096;
/// For how long a blocking pool's queue must not have shrunk.
const FULL_NS: u64 = 2000 * MS;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Crowd {
    pub(super) stack: Stack,
    pub(super) on: Primitive,
    pub(super) are_threads: bool,
}

#[derive(Default)]
pub(super) struct Growth {
    trends: HashMap<Crowd, Trend>,
    /// Since when calls have queued for a blocking pool, how many did then and do now, and its limit.
    queue: Option<(u64, [u64; 2], u64)>,
    /// The tasks that wait for it.
    pool_victims: Vec<Group>,
}

/// Some of a crowd, at one count.
#[derive(Clone, Copy)]
struct Members {
    count: u64,
    is_timed: bool,
    loops: bool,
    are_of_blocking_pool: bool,
}

#[derive(Default)]
struct Trend {
    /// Whether its members will leave when a timer or a peer says so.
    is_bounded_by_time: bool,
    /// Whether they have been seen to come back when their timer fires.
    loops: bool,
    is_of_blocking_pool: bool,
    periods: [Periods; PERIODS_NS.len()],
    leak: Option<Leak>,
}

#[derive(Default)]
struct Periods {
    /// The beginning and the lowest count of each. The last is not over.
    lows: VecDeque<(u64, u64)>,
}

#[derive(Clone, Copy)]
struct Leak {
    from: (u64, u64),
    /// When it was last seen to grow, and its count then.
    peak: (u64, u64),
    began_at_start: bool,
}

impl Periods {
    fn add(&mut self, now_ns: u64, count: u64, length_ns: u64) {
        match self.lows.back_mut() {
            Some((from_ns, low)) if now_ns - *from_ns < length_ns => *low = count.min(*low),
            _ => self.lows.push_back((now_ns, count)),
        }
        self.lows.drain(..self.lows.len().saturating_sub(PERIODS + 1));
    }

    /// Where steady growth began.
    fn rise(&self) -> Option<(u64, u64)> {
        let (first, last) = (*self.lows.front()?, self.lows.get(PERIODS)?);
        let rise = last.1.checked_sub(first.1).filter(|&it| it >= LEAST_RISE)?;
        let least_step = (rise / (5 * PERIODS as u64)).max(1);
        self.lows
            .iter()
            .zip(self.lows.iter().skip(1))
            .all(|(was, now)| now.1 >= was.1 + least_step)
            .then_some(first)
    }
}

impl Trend {
    fn add(&mut self, look: &Inspection, count: u64, has_company: bool) {
        self.periods.iter_mut().zip(PERIODS_NS).for_each(|(it, ns)| it.add(look.ns, count, ns));
        // Connections that arrive, and what waits beside each, look like a leak for a while.
        let first = if self.is_bounded_by_time || has_company { PERIODS_NS.len() - 1 } else { 0 };
        let peak = (look.ns, count);
        self.leak = match (self.periods[first..].iter().find_map(Periods::rise), self.leak) {
            (Some(_), Some(leak)) => Some(Leak { peak, ..leak }),
            (Some(from), None) => Some(Leak {
                from,
                peak,
                began_at_start: look.age_ns.saturating_sub(look.ns - from.0) < START_UP_NS,
            }),
            (None, Some(leak)) if count > leak.peak.1 => Some(Leak { peak, ..leak }),
            (None, Some(leak)) => {
                let has_filled = leak.began_at_start
                    && leak.peak.0 - leak.from.0 < 60_000 * MS
                    && look.ns - leak.peak.0 > 2 * PERIODS_NS[0];
                let has_drained = count < leak.from.1.midpoint(leak.peak.1);
                (!has_filled && !has_drained).then_some(leak)
            }
            (None, None) => None,
        };
    }

    /// In a second, of late.
    fn growth(&self) -> Option<f64> {
        let lows = &self.periods[0].lows;
        let (first, last) = (lows.front()?, lows.back().filter(|_| lows.len() > 2)?);
        Some(((last.1 as f64 - first.1 as f64) * 1e10 / (last.0 - first.0) as f64).round() / 10.0)
    }
}

impl Growth {
    pub(super) fn count_tasks(&mut self, look: &Inspection, census: &Census) {
        let crowds = census.groups.iter().filter(|it| it.neglect.is_none()).filter_map(|it| {
            Some((
                Crowd { stack: it.stack.clone(), on: it.on?, are_threads: false },
                Members {
                    count: it.count,
                    is_timed: it.is_timed,
                    loops: it.loops,
                    are_of_blocking_pool: false,
                },
            ))
        });
        self.count(look, false, crowds);
        let fullest = census.pools.iter().max_by_key(|it| it.queued).filter(|it| it.queued > 0);
        self.queue = fullest.map(|pool| match self.queue {
            Some((since_ns, [first, _], _)) if pool.queued >= first => {
                (since_ns, [first, pool.queued], pool.limit)
            }
            _ => (look.ns, [pool.queued; 2], pool.limit),
        });
        let victims = census.groups.iter().filter(|it| it.on == Some(Primitive::BlockingCall));
        self.pool_victims = victims.take(4).map(Group::from).collect();
    }

    pub(super) fn count_threads(&mut self, look: &Inspection) {
        let crowds = look
            .threads
            .iter()
            .filter(|it| it.role != Some(Role::GoWorker) && it.phase != Some(Phase::Idle))
            .filter_map(|it| {
                let (wait, are_of_blocking_pool) =
                    (it.party.wait?, it.role == Some(Role::BlockingPool));
                Some((
                    Crowd { stack: it.party.stack.clone(), on: wait.on, are_threads: true },
                    Members {
                        count: 1,
                        is_timed: wait.has_way_out,
                        loops: false,
                        are_of_blocking_pool,
                    },
                ))
            });
        self.count(look, true, crowds);
    }

    fn count(
        &mut self,
        look: &Inspection,
        are_threads: bool,
        crowds: impl Iterator<Item = (Crowd, Members)>,
    ) {
        let crowds = HashMap::<_, _>::from_iter(grouped(crowds));
        self.trends
            .retain(|crowd, _| crowd.are_threads != are_threads || crowds.contains_key(crowd));
        let sockets = self
            .trends
            .iter()
            .filter(|(it, _)| it.on == Primitive::Socket && it.are_threads == are_threads);
        let arrivals = sockets.filter_map(|(_, it)| it.growth()).fold(0.0, f64::max);
        for (crowd, entries) in crowds {
            if self.trends.len() < MOST_GROUPS || self.trends.contains_key(&crowd) {
                let (is_external, is_io) = (
                    crowd.on.is_external() && crowd.on != Primitive::Sleep,
                    crowd.on.waits_on() == WaitsOn::Io,
                );
                let trend = self.trends.entry(crowd).or_default();
                trend.is_of_blocking_pool = entries[0].are_of_blocking_pool;
                trend.loops |= entries[0].loops && !is_io;
                trend.is_bounded_by_time = (is_external || entries[0].is_timed)
                    && !trend.loops
                    && !trend.is_of_blocking_pool;
                let has_company = !trend.is_of_blocking_pool
                    && trend.growth().is_some_and(|it| arrivals >= it / 4.0 && arrivals > 0.0);
                trend.add(look, entries.iter().map(|it| it.count).sum(), has_company);
            }
        }
    }

    pub(super) fn of(&self, crowd: &Crowd) -> Option<f64> {
        self.trends.get(crowd)?.growth()
    }

    pub(super) fn judge(&self, look: &Inspection, episodes: &mut Episodes) {
        self.full_pool(look).into_iter().for_each(|it| episodes.report((), it));
        let noun = if look.threads.iter().any(|it| it.role == Some(Role::GoWorker)) {
            "goroutines"
        } else {
            "tasks"
        };
        for (crowd, trend) in &self.trends {
            let Some(Leak { from, peak, .. }) = trend.leak else { continue };
            let explains = |cause: &Finding| {
                let is_victim = cause
                    .stack
                    .iter()
                    .chain(cause.others.iter().map(|it| &it.stack))
                    .any(|it| *it == crowd.stack);
                cause.kind != FindingKind::Leak
                    && is_victim
                    && !(cause.provisional && cause.kind == FindingKind::Stuck)
            };
            if !trend.is_of_blocking_pool && episodes.reported().any(explains) {
                continue;
            }
            let (kind, who, advice) = match (trend.is_of_blocking_pool, crowd.are_threads) {
                (true, _) => (
                    FindingKind::PoolFull,
                    "threads of the blocking pool",
                    "Limit these calls with a semaphore, and give them a timeout.",
                ),
                (false, are_threads) => (
                    FindingKind::Leak,
                    if are_threads { "threads" } else { noun },
                    "End each when nobody needs it any more: cancel it, give the wait a timeout, or let the other side go on without it.",
                ),
            };
            let per_second =
                (peak.1.saturating_sub(from.1)) as f64 * 1e9 / (peak.0 - from.0).max(1) as f64;
            let excess = Excess {
                value: peak.1.saturating_sub(from.1) as f64,
                threshold: LEAST_RISE as f64,
                unit: Measure::Count,
            };
            let fact = format!(
                "The {who} that wait here for {} grew steadily to {}, at {} a second, and in {} by {{}}",
                crowd.on.words(),
                peak.1,
                rate(per_second),
                time(peak.0 - from.0),
            );
            let finding = excess
                .told(&fact, advice)
                .into_finding(kind, from.0, look.ns)
                .blaming(&crowd.stack);
            episodes.report(crowd, Finding { provisional: true, ..finding });
        }
    }

    fn full_pool(&self, look: &Inspection) -> Option<Finding> {
        let (since_ns, [first, queued], limit) =
            self.queue.filter(|it| look.ns - it.0 >= FULL_NS)?;
        let threads =
            Vec::from_iter(look.threads.iter().filter(|it| it.role == Some(Role::BlockingPool)));
        // A steady queue in front of calls that keep ending is a limit that somebody has chosen.
        let stand_still =
            threads.iter().all(|it| it.party.wait.is_some() && it.party.still_ns >= FULL_NS);
        (threads.len() as u64 >= limit && (stand_still || queued >= 2 * first + LEAST_RISE))
            .then_some(())?;
        let (stack, count) = heaviest(threads.iter().map(|it| (&it.party.stack, 1)))?;
        let fact = format!(
            "For {} calls have queued for the blocking pool, now {queued}, and {count} of its {limit} threads are at one place.",
            time(look.ns - since_ns),
        );
        let advice = "Give calls that last a thread of their own, or raise max_blocking_threads.";
        let finding =
            Finding::lasting(FindingKind::PoolFull, (&fact, advice), since_ns..=look.ns, FULL_NS);
        Some(Finding { others: self.pool_victims.clone(), ..finding.blaming(stack) })
    }
}
