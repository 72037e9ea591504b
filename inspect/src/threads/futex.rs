//! Which lock or thread a futex stands for, and who owns it where the C library says.

use std::ops::Range;

use sparktop_model::inspection::{PartyId, Resource, Wait};
use sparktop_model::stack::Primitive;

use super::calls::RESTART;
use super::marks::{LockMaker, Marks};
use crate::memory::{Memory, StackCopy, words_of};
use crate::proc::Blocked;

const OPERATION: u64 = 0x7f;
const LOCK_PI: [u64; 2] = [6, 13];
const TID_MASK: u64 = 0x3fff_ffff;
/// In glibc's `pthread_mutex_t` and `pthread_rwlock_t`.
const MUTEX_OWNER: u64 = 8;
const MUTEX_USERS: u64 = 12;
const RWLOCK_FUTEXES: u64 = 8;
const RWLOCK_WRITER: u64 = 24;

pub(super) struct Futexes<'a> {
    pub(super) memory: &'a dyn Memory,
    /// CPython's `_PyRuntime`, which has its lock.
    pub(super) interpreter: Option<&'a Range<u64>>,
    /// From a thread's id as its process knows it to ours.
    pub(super) thread: &'a dyn Fn(u64) -> Option<u32>,
}

/// Where a lock says which thread owns it.
#[derive(Clone, Copy, Debug)]
pub(super) struct OwnerField(u64);

impl Futexes<'_> {
    pub(super) fn wait(
        &self,
        blocked: &Blocked,
        marks: &Marks,
        stack: &StackCopy,
    ) -> (Wait, Option<OwnerField>) {
        let [address, operation, expected, timeout, ..] = blocked.arguments;
        let has_way_out = timeout != 0 || blocked.call == Some(RESTART);
        let at = |on, address| Wait { on, resource: Some(Resource::Address(address)), has_way_out };
        let field = |base: u64, offset| Some(OwnerField(base.wrapping_add(offset)));
        if let Some(runtime) = self.interpreter.filter(|it| it.contains(&address)) {
            return (at(Primitive::InterpreterLock, runtime.start), None);
        }
        match (marks.primitive.unwrap_or(Primitive::Unknown), marks.lock_maker) {
            _ if LOCK_PI.contains(&(operation & OPERATION)) => {
                (at(Primitive::Mutex, address), field(address, 0))
            }
            (Primitive::InterpreterLock, _) => (at(Primitive::InterpreterLock, 0), None),
            (on, Some(LockMaker::ParkingLot)) => (
                Wait {
                    resource: self.parked_on(address, stack).map(Resource::Address),
                    ..at(on, 0)
                },
                None,
            ),
            // Writers sleep on the second of its two words.
            (on @ Primitive::WriteLock, Some(LockMaker::Std)) => {
                (at(on, address.wrapping_sub(4)), None)
            }
            (on, Some(LockMaker::Std)) => (at(on, address), None),
            (on @ (Primitive::ReadLock | Primitive::WriteLock), _) => {
                let lock = (address & !7).wrapping_sub(RWLOCK_FUTEXES);
                (at(on, lock), field(lock, RWLOCK_WRITER))
            }
            (on @ Primitive::Mutex, _) => (
                at(on, address),
                self.is_pthread_mutex(address).then(|| field(address, MUTEX_OWNER)).flatten(),
            ),
            (Primitive::Unknown, _) if expected == 2 && self.is_pthread_mutex(address) => {
                (at(Primitive::Mutex, address), field(address, MUTEX_OWNER))
            }
            (on @ Primitive::Join, _) => {
                let thread = (self.thread)(expected).map(|tid| Resource::End(PartyId::Thread(tid)));
                (Wait { resource: thread, ..at(on, 0) }, None)
            }
            // A channel parks each thread on a futex of its own.
            (on @ (Primitive::Send | Primitive::Receive), _) => {
                (Wait { resource: None, ..at(on, 0) }, None)
            }
            (on, _) => (at(on, address), None),
        }
    }

    pub(super) fn owner(&self, OwnerField(address): OwnerField) -> Option<u32> {
        (self.thread)(self.memory.number(address, 4)? & TID_MASK)
    }

    fn is_pthread_mutex(&self, address: u64) -> bool {
        let has_users = self
            .memory
            .number(address.wrapping_add(MUTEX_USERS), 4)
            .is_some_and(|it| (1..1 << 16).contains(&it));
        has_users && self.owner(OwnerField(address.wrapping_add(MUTEX_OWNER))).is_some()
    }

    /// parking_lot's record of a thread has the lock's address near its futex, and so has the stack.
    fn parked_on(&self, futex: u64, stack: &StackCopy) -> Option<u64> {
        const NEAR: u64 = 32;

        let record = (futex & !7).checked_sub(NEAR)?;
        let is_lock = |&key: &u64| {
            key.abs_diff(futex) > 4096
                && self.memory.number(key, 1).is_some()
                && words_of(&stack.bytes).any(|it| it | 1 == key | 1)
        };
        // A writer that waits for readers to leave parks on the address plus one.
        let key =
            self.memory.words(record, 2 * NEAR as usize / 8).ok()?.into_iter().find(is_lock)?;
        Some(if key % 8 == 1 && words_of(&stack.bytes).any(|it| it == key - 1) {
            key - 1
        } else {
            key
        })
    }
}
