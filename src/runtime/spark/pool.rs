//! A worker's bounded pool of sparks.

use std::collections::VecDeque;

use sparktop_model::sparks::Fate;

use super::Notifier;
use super::halves::Halves;
use super::thunk::{self, Claimed, ThunkSpark};
use crate::lock::Unpoisoned;
use crate::runtime::sync::Mutex;
use crate::runtime::sync::atomic::AtomicUsize;
use crate::runtime::sync::atomic::Ordering::Relaxed;

/// Halves and thunks lie apart, so that a join never has to dig its half out from under thunks.
pub(crate) struct Pool {
    pub(crate) halves: Halves,
    thunks: Mutex<Thunks>,
    /// The length of `thunks`, for a look without the lock.
    thunk_count: AtomicUsize,
    capacity: usize,
    /// Notified by a thief that has finished one of these halves.
    pub(crate) half_done: Notifier,
}

#[derive(Default)]
struct Thunks {
    sparks: VecDeque<ThunkSpark>,
    /// [`thunk::deaths`] at the last full search for dead sparks.
    deaths_seen: u64,
}

/// Whoever is told what became of the sparks of thunks, as they leave a pool or fail to enter it.
pub(crate) trait FateRecorder {
    /// Called before anyone can take the spark.
    fn created(&self);
    fn ended(&self, spark: &ThunkSpark, fate: Fate);
}

impl Pool {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            halves: Halves::new(capacity),
            thunks: Mutex::default(),
            thunk_count: AtomicUsize::new(0),
            capacity,
            half_done: Notifier::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.halves.len() + self.thunk_count.load(Relaxed)
    }

    /// How many more sparks fit. If the pool is full, dead sparks are pruned first.
    pub(crate) fn room(&self, recorder: &impl FateRecorder) -> usize {
        if self.thunk_count.load(Relaxed) > 0 && self.len() >= self.capacity {
            self.change(|thunks| self.make_room(thunks, recorder));
        }
        self.capacity.saturating_sub(self.len())
    }

    /// Returns whether the spark entered the pool.
    pub(crate) fn offer(&self, spark: ThunkSpark, recorder: &impl FateRecorder) -> bool {
        self.change(|thunks| {
            let fits = self.make_room(thunks, recorder);
            if fits {
                recorder.created();
                thunks.sparks.push_back(spark);
            } else {
                recorder.ended(&spark, Fate::Overflowed);
            }
            fits
        })
    }

    /// Takes the oldest thunk that is still wanted. The caller reports its fate.
    pub(crate) fn take_thunk(&self, recorder: &impl FateRecorder) -> Option<(ThunkSpark, Claimed)> {
        while self.thunk_count.load(Relaxed) > 0 {
            let spark = self.change(|thunks| thunks.sparks.pop_front())?;
            match spark.claim() {
                Ok(claimed) => return Some((spark, claimed)),
                Err(fate) => recorder.ended(&spark, fate),
            }
        }
        None
    }

    /// Gives up every thunk's spark, for shutdown. The thunks can still be forced.
    pub(crate) fn discard_thunks(&self, recorder: &impl FateRecorder) {
        for spark in self.change(|thunks| std::mem::take(&mut thunks.sparks)) {
            recorder.ended(&spark, spark.death().unwrap_or(Fate::Pruned));
        }
    }

    /// Returns whether one more spark fits.
    fn make_room(&self, thunks: &mut Thunks, recorder: &impl FateRecorder) -> bool {
        let fits = |thunks: &Thunks| self.halves.len() + thunks.sparks.len() < self.capacity;
        if fits(thunks) {
            return true;
        }
        let buries =
            |spark: &ThunkSpark| spark.death().map(|fate| recorder.ended(spark, fate)).is_some();
        // Thunks are mostly forced oldest or newest first, which spares a search of the whole pool.
        while thunks.sparks.pop_front_if(|spark| buries(spark)).is_some() {}
        while thunks.sparks.pop_back_if(|spark| buries(spark)).is_some() {}
        let deaths = thunk::deaths();
        if !fits(thunks) && std::mem::replace(&mut thunks.deaths_seen, deaths) != deaths {
            thunks.sparks.retain(|spark| !buries(spark));
        }
        fits(thunks)
    }

    fn change<R>(&self, change: impl FnOnce(&mut Thunks) -> R) -> R {
        let mut thunks = self.thunks.lock().unpoisoned();
        let result = change(&mut thunks);
        self.thunk_count.store(thunks.sparks.len(), Relaxed);
        result
    }
}
