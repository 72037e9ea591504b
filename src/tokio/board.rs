//! Where one runtime's workers tell what they are doing, and how a thread finds that place.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use crossbeam_utils::CachePadded;
use tokio::runtime::{self, Handle};

use super::profile::Profile;
use super::seat::Seat;
use crate::lock::Unpoisoned;

static BOARDS: Mutex<Vec<Weak<Board>>> = Mutex::new(Vec::new());
static BOARDS_MADE: AtomicU64 = AtomicU64::new(0);

/// Hooks, labels and watches of one runtime share it. It holds no `Handle`, because the runtime
/// owns the hooks and would never be freed.
pub(super) struct Board {
    pub(super) runtime: runtime::Id,
    pub(super) seats: Box<[CachePadded<Seat>]>,
    /// What has been collected from the seats.
    pub(super) profile: Mutex<Profile>,
    /// Whether hooks time every poll.
    pub(super) times_all_polls: AtomicBool,
    watches: AtomicUsize,
}

impl Board {
    /// The runtime's board, which is made if there is none.
    pub(super) fn of(runtime: &Handle) -> Arc<Self> {
        let mut boards = BOARDS.lock().unpoisoned();
        find_in(&boards, runtime.id()).unwrap_or_else(|| {
            let board = Arc::new(Self {
                runtime: runtime.id(),
                seats: (0..runtime.metrics().num_workers()).map(|_| Default::default()).collect(),
                profile: Mutex::default(),
                times_all_polls: AtomicBool::new(false),
                watches: AtomicUsize::new(0),
            });
            boards.retain(|board| board.strong_count() > 0);
            boards.push(Arc::downgrade(&board));
            BOARDS_MADE.fetch_add(1, Release);
            board
        })
    }

    pub(super) fn find(runtime: runtime::Id) -> Option<Arc<Self>> {
        find_in(&BOARDS.lock().unpoisoned(), runtime)
    }

    /// What [`Self::find`] said holds until this changes.
    pub(super) fn made_so_far() -> u64 {
        BOARDS_MADE.load(Acquire)
    }

    /// The seat of the calling thread, if that is a worker. The caller knows of which runtime.
    pub(super) fn own_seat(&self) -> Option<&Seat> {
        Some(self.seats.get(runtime::worker_index()?)?)
    }

    /// A first watch starts with no polls from before it.
    pub(super) fn add_watch(&self) {
        let mut profile = self.profile.lock().unpoisoned();
        if self.watches.fetch_add(1, Relaxed) == 0 {
            self.seats.iter().for_each(|seat| drop(seat.take_profile()));
            *profile = Profile::default();
        }
    }

    pub(super) fn remove_watch(&self) {
        self.watches.fetch_sub(1, Relaxed);
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watches.load(Relaxed) > 0
    }
}

fn find_in(boards: &[Weak<Board>], runtime: runtime::Id) -> Option<Arc<Board>> {
    boards.iter().filter_map(Weak::upgrade).find(|board| board.runtime == runtime)
}
