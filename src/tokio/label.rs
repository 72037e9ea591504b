//! [`label`](crate::label) on a Tokio worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use tokio::runtime::{self, Handle};

use super::board::Board;
use super::seat::Outer;
use crate::stats::site::SiteId;

thread_local! {
    /// Spares a poll the lock on the list of boards.
    static RECENT: RefCell<Option<Lookup>> = const { RefCell::new(None) };
    /// The runtime whose poll this thread has begun in a seat and not yet ended.
    pub(super) static POLLING: Cell<Option<runtime::Id>> = const { Cell::new(None) };
}

/// Clones count in the `Rc`, which no other core touches.
type LocalBoard = Rc<Arc<Board>>;

struct Lookup {
    key: (runtime::Id, u64),
    board: Option<LocalBoard>,
}

/// Ends a label's part of a poll when dropped, so also in a panic.
pub(crate) struct Entered {
    board: LocalBoard,
    worker: usize,
    depth: Depth,
}

enum Depth {
    Outermost { was_polling: Option<runtime::Id> },
    Inner(Outer),
}

/// Does nothing unless this thread is a worker of a watched runtime. Threads in `spawn_blocking`,
/// `block_in_place` or a multi-thread runtime's `block_on` are not.
pub(crate) fn enter_label(label: SiteId) -> Option<Entered> {
    let worker = runtime::worker_index()?;
    let board = current_board().filter(|board| board.is_watched())?;
    let seat = board.seats.get(worker)?;
    let depth = if POLLING.get() == Some(board.runtime) {
        // If the poll has lost its seat, it must not take it back. See Note "Handing on".
        Depth::Inner(seat.enter_part(label)?)
    } else {
        seat.begin_poll(label);
        Depth::Outermost { was_polling: POLLING.replace(Some(board.runtime)) }
    };
    Some(Entered { board, worker, depth })
}

impl Drop for Entered {
    fn drop(&mut self) {
        let seat = &self.board.seats[self.worker];
        match self.depth {
            Depth::Inner(outer) => seat.leave_part(outer),
            Depth::Outermost { was_polling } => {
                seat.end_poll();
                POLLING.set(was_polling);
            }
        }
    }
}

fn current_board() -> Option<LocalBoard> {
    let boards_made = Some(Board::made_so_far()).filter(|&made| made > 0)?;
    let key = (Handle::try_current().ok()?.id(), boards_made);
    let found = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        recent.take_if(|lookup| lookup.key != key);
        let look_up = || Lookup { key, board: Board::find(key.0).map(Rc::new) };
        recent.get_or_insert_with(look_up).board.clone()
    });
    found.ok()?
}
