//! Where each thread has its thread-locals.

use foldhash::HashMap;
use sparktop_model::inspection::ThreadView;

use crate::memory::{Memory, words_of};
use crate::registers::SP;
use crate::threads::{Reader, Threads};

/// The C library's record of a thread is this near to where we begin to look for it.
const NEAR: u64 = 8 << 10;
const BETWEEN_SEARCHES_NS: u64 = 500_000_000;

/// By thread: its pointer, and when that was last looked for.
#[derive(Default)]
pub(super) struct ThreadPointers(HashMap<u32, (Option<u64>, u64)>);

impl ThreadPointers {
    pub(super) fn retain(&mut self, threads: &Threads) {
        self.0.retain(|tid, _| threads.all.contains_key(tid));
    }

    /// `None` too if the thread has not run since the last look, so that its locals are as they were.
    pub(super) fn if_changed(
        &mut self,
        reader: &Reader,
        threads: &Threads,
        view: &ThreadView,
        now_ns: u64,
    ) -> Option<u64> {
        let (pointer, searched_ns) = self.0.entry(view.tid).or_default();
        let is_new = pointer.is_none() && now_ns - *searched_ns >= BETWEEN_SEARCHES_NS;
        if is_new {
            (*pointer, *searched_ns) = (find(reader, threads, view.tid), now_ns);
        }
        pointer.filter(|_| is_new || view.party.still_ns == 0 || view.party.wait.is_none())
    }
}

/// The record begins with its own address. glibc tells the kernel of a list in it, and musl has it at the top of the stack.
fn find(reader: &Reader, threads: &Threads, tid: u32) -> Option<u64> {
    let top = || {
        let sp =
            threads.all.get(&tid)?.sighting.as_ref()?.unwound.frames.first()?.registers.get(SP)?;
        Some(reader.space.mapping(sp)?.addresses.end)
    };
    let end = crate::sys::robust_list_head(tid).or_else(top)? & !7;
    let (start, bytes) = [NEAR, NEAR / 8].into_iter().find_map(|size| {
        Some((end.checked_sub(size)?, reader.memory.bytes(end - size, size as usize).ok()?))
    })?;
    let words = Vec::from_iter(words_of(&bytes));
    // An empty list points to itself too, and has no other pointer after it.
    let is_record = |(index, pair): &(usize, &[u64])| {
        pair[0] == start + 8 * *index as u64
            && pair[1] != pair[0]
            && (4096..1 << 47).contains(&pair[1])
    };
    words.windows(2).enumerate().rfind(is_record).map(|it| it.1[0])
}
