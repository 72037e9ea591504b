//! The bits of a task's state. They are constants, which debug info does not have. Tokio's are the same
//! in every release since 1.0, and sparktop's are those of its Note "Task state".

const REFERENCES_SHIFT: u32 = 6;

#[derive(Clone, Copy)]
pub(crate) struct TaskState {
    pub(crate) is_running: bool,
    pub(crate) is_ready: bool,
    pub(crate) has_ended: bool,
    pub(crate) is_awaited: bool,
    /// Whether only its list and its `JoinHandle` refer to it.
    pub(crate) has_no_waker: bool,
}

impl TaskState {
    pub(crate) fn of_tokio(word: u64) -> Self {
        let [is_running, is_complete, is_notified, has_handle, has_join_waker] =
            [0, 1, 2, 3, 4].map(|bit| word >> bit & 1 == 1);
        let references = word >> REFERENCES_SHIFT;
        Self {
            is_running,
            is_ready: is_notified && !is_running,
            // One that has been freed has no references either.
            has_ended: is_complete || references == 0,
            is_awaited: has_join_waker && !is_complete,
            has_no_waker: !is_running && !is_notified && references == 1 + u64::from(has_handle),
        }
    }

    /// It does not tell a task that runs from one that is ready.
    pub(crate) fn of_sparktop(word: u64) -> Self {
        let [is_scheduled, has_ended, is_awaited] = [0, 3, 5].map(|bit| word >> bit & 1 == 1);
        Self {
            is_running: false,
            is_ready: is_scheduled,
            has_ended,
            is_awaited: is_awaited && !has_ended,
            has_no_waker: !is_scheduled && word >> REFERENCES_SHIFT == 1,
        }
    }
}
