//! What a process's threads did during a window, one by one or by pool.

use std::cmp::Reverse;

use super::{Change, Window};
use crate::catalogue::Counter;
use crate::frame::{OsState, ProcessorData};

/// One thread, or those of one pool.
#[derive(Clone, Debug)]
pub struct Threads<'a> {
    /// A pool's name has `*` where its threads' names have numbers that differ.
    pub name: String,
    /// The threads at the end of the window. There is at least one.
    pub members: Vec<&'a ProcessorData>,
    /// How their counters rose between them.
    pub change: Change,
}

impl Threads<'_> {
    /// The most telling state that any of them is in, and how many are in it.
    pub fn state(&self) -> Option<(OsState, usize)> {
        use OsState::*;

        let count = |state| self.members.iter().filter(|it| it.os_state == Some(state)).count();
        let states = [Blocked, Running, Stopped, Sleeping, Ended].into_iter();
        states.map(|state| (state, count(state))).find(|&(_, count)| count > 0)
    }

    /// Those that were idle in the window rank by their past, so that they keep their places.
    fn business(&self) -> (Option<u64>, u64) {
        let past = self.members.iter().filter_map(|it| it.counters.get(Counter::OsCpu));
        (self.change.delta(&[Counter::OsCpu]), past.fold(0, u64::saturating_add))
    }
}

impl<'a> Window<'a> {
    /// Each thread, the busiest first.
    pub fn threads(&self) -> Vec<Threads<'a>> {
        busiest_first(self.processors().map(|(thread, change)| Threads {
            name: thread.thread_name().to_owned(),
            members: vec![thread],
            change,
        }))
    }

    /// Each pool, the busiest first. A thread that is like no other is a pool by itself.
    pub fn pools(&self) -> Vec<Threads<'a>> {
        let threads: Vec<_> = self.processors().collect();
        busiest_first(self.later.pools().into_iter().map(|pool| Threads {
            name: pool.name,
            members: pool.rows.iter().map(|&row| threads[row].0).collect(),
            change: Change::sum(pool.rows.iter().map(|&row| &threads[row].1)),
        }))
    }
}

fn busiest_first<'a>(rows: impl Iterator<Item = Threads<'a>>) -> Vec<Threads<'a>> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_cached_key(|row| Reverse(row.business()));
    rows
}
