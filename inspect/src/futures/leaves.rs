//! The futures that really wait, and the guards that they wait for, as Tokio and sparktop have them.

use std::rc::Rc;

use sparktop_model::inspection::{PartyId, Resource};
use sparktop_model::stack::Primitive;

use crate::dwarf::{DebugInfo, Route, Type};
use crate::memory::Memory;
use crate::task_state::TaskState;

/// The beginnings of paths. The outermost of the libraries' that fits says what a wait is for.
const PURPOSES: [(&str, Primitive); 17] = [
    ("sparktop::net::accept::", Primitive::Accept),
    ("tokio::sync::mutex::", Primitive::Mutex),
    ("tokio::sync::once_cell::", Primitive::Mutex),
    ("tokio::sync::rwlock::read", Primitive::ReadLock),
    ("tokio::sync::rwlock::write", Primitive::WriteLock),
    ("tokio::sync::mpsc::bounded::send", Primitive::Send),
    ("tokio::sync::mpsc::bounded::reserve", Primitive::Send),
    ("tokio::sync::watch::", Primitive::Receive),
    ("tokio::sync::broadcast::", Primitive::Receive),
    ("tokio::sync::barrier::", Primitive::Join),
    ("tokio::net::tcp::listener::", Primitive::Accept),
    ("tokio::net::unix::listener::", Primitive::Accept),
    ("tokio::process::wait", Primitive::Child),
    ("tokio::process::ChildStd", Primitive::Pipe),
    ("tokio::io::stdin::", Primitive::Pipe),
    ("tokio::signal::", Primitive::Signal),
    ("tokio::fs::", Primitive::Disk),
];
/// Futures of which only the name is known.
const NAMED: [(&str, Primitive); 21] = [
    ("sparktop::net::split::OwnedReadHalf", Primitive::Socket),
    ("sparktop::net::split::OwnedWriteHalf", Primitive::Socket),
    ("core::future::pending::Pending", Primitive::Forever),
    ("futures_util::future::pending::Pending", Primitive::Forever),
    ("tokio::sync::broadcast::Recv", Primitive::Receive),
    ("tokio::util::idle_notified_set::IdleNotifiedSet", Primitive::Join),
    ("tokio::net::tcp::split_owned::OwnedReadHalf", Primitive::Socket),
    ("tokio::net::tcp::split_owned::OwnedWriteHalf", Primitive::Socket),
    ("tokio::net::unix::split_owned::OwnedReadHalf", Primitive::Socket),
    ("tokio::net::unix::split_owned::OwnedWriteHalf", Primitive::Socket),
    ("tokio::io::split::ReadHalf", Primitive::Socket),
    ("tokio::io::split::WriteHalf", Primitive::Socket),
    ("tokio::runtime::io::scheduled_io::Readiness", Primitive::Socket),
    ("futures_channel::mpsc::Receiver", Primitive::Receive),
    ("futures_channel::mpsc::UnboundedReceiver", Primitive::Receive),
    ("futures_channel::oneshot::Receiver", Primitive::Receive),
    ("async_channel::RecvInner", Primitive::Receive),
    ("async_channel::SendInner", Primitive::Send),
    ("flume::async::RecvFut", Primitive::Receive),
    ("flume::async::SendFut", Primitive::Send),
    ("async_io::Timer", Primitive::Sleep),
];
/// A timer has these two in place of a deadline when it is not set, and when it is about to fire.
const TIMER_OFF: u64 = u64::MAX - 1;
/// Of a oneshot channel's state: the receiver has left its waker, and a value has been sent.
const ONESHOT_WAITS: (u64, u64) = (0b01, 0b11);

type Way = Rc<Route>;

pub(crate) enum Leaf {
    /// All of Tokio's locks, and a bounded channel's room, are one kind of semaphore.
    Acquire {
        semaphore: Way,
        is_queued: Way,
        needed: Way,
        first_in_queue: Way,
        node: Way,
    },
    Receiver {
        waker: Way,
        position: Way,
        senders: Way,
        room: Option<Way>,
    },
    Timer {
        deadline_ms: Way,
    },
    Socket {
        wakers: [Way; 2],
        readiness: Way,
    },
    Notified {
        waker: Way,
    },
    Oneshot {
        state: Way,
    },
    Join {
        state: Way,
        owner: Way,
        task: Way,
        id_offset: Way,
    },
    SparktopTimer {
        is_set: Way,
        seconds: Way,
        nanoseconds: Way,
    },
    /// The last two are offsets in the task.
    SparktopJoin {
        state: Way,
        task: Way,
        id: u64,
        is_blocking_call: u64,
    },
    LocalSet {
        oldest: Way,
    },
    Named(Primitive),
}

/// What the numbers in leaves are to be told in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scale {
    /// The same moment by the monotonic clock, and by that of the runtime whose tasks are read.
    pub(crate) now_ns: u64,
    pub(super) now_ms: u64,
    pub(crate) sparktop_ids_from: u64,
}

/// What a leaf is doing.
#[derive(Clone, Copy)]
pub(super) struct LeafWait {
    pub(super) on: Primitive,
    pub(super) resource: Option<Resource>,
    /// Changes when what it waits for moves.
    pub(super) fingerprint: u64,
    pub(super) detail: Detail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Detail {
    #[default]
    None,
    /// In the milliseconds of its runtime.
    Deadline(u64),
    Senders(u64),
    /// It is first in the queue, and lacks so many permits.
    Lacks(u64),
    /// It has its permits, and has not been polled since.
    Granted,
    /// It is in a poll that waits for this.
    BlocksThread(Primitive),
    /// The oldest task of a `LocalSet`.
    Tasks(u64),
}

/// What users know a type by, if it is an inner part of a runtime's.
pub(super) fn public_name(path: &str) -> &str {
    match path {
        "tokio::runtime::time::entry::StateCell" => "tokio::time::Sleep",
        "tokio::runtime::io::registration::Registration" => "tokio::io::PollEvented",
        "sparktop::runtime::driver::timer::Timer" => "sparktop::time::Sleep",
        "sparktop::runtime::task::join::JoinHandle" => "sparktop::JoinHandle",
        path if path.starts_with("sparktop::runtime::driver::registration::") => "sparktop::net",
        path => path,
    }
}

/// `path` is that of a function or a type.
pub(super) fn purpose(path: &str) -> Option<Primitive> {
    PURPOSES.iter().find(|it| path.starts_with(it.0)).map(|it| it.1)
}

/// The way from a guard or a permit to the address that waiters know its lock by.
pub(super) fn lock_of(debug: &DebugInfo, guard: &Rc<Type>) -> Option<Way> {
    if !guard.path.starts_with("tokio::sync::") {
        return crate::threads::lock_of(debug, guard);
    }
    (guard.path.ends_with("Guard") || guard.path.ends_with("SemaphorePermit")).then_some(())?;
    let (_, path) = [("lock", "lock.s"), ("s", "s.*"), ("sem", "sem.ll_sem")]
        .into_iter()
        .find(|it| guard.field(it.0).is_some())?;
    debug.route(guard, path)
}

impl Leaf {
    pub(super) fn of(debug: &DebugInfo, of: &Rc<Type>) -> Option<Self> {
        let way = |path| debug.route(of, path);
        Some(match &*of.path {
            "tokio::sync::batch_semaphore::Acquire" => Self::Acquire {
                semaphore: way("semaphore")?,
                is_queued: way("queued")?,
                needed: way("node.state")?,
                first_in_queue: way("semaphore.waiters.queue.tail")?,
                node: way("node")?,
            },
            "tokio::sync::mpsc::chan::Rx" => Self::Receiver {
                waker: way("inner.rx_waker.vtable")?,
                position: way("inner.rx_fields.index")?,
                senders: way("inner.tx_count")?,
                room: way("inner.semaphore.semaphore"),
            },
            "tokio::runtime::time::entry::StateCell" => Self::Timer { deadline_ms: way("state")? },
            "tokio::runtime::io::registration::Registration" => Self::Socket {
                wakers: [
                    way("shared.waiters.reader.vtable")?,
                    way("shared.waiters.writer.vtable")?,
                ],
                readiness: way("shared.readiness")?,
            },
            "tokio::sync::notify::Notified" | "tokio::sync::notify::OwnedNotified" => {
                Self::Notified { waker: way("waiter.waker.vtable")? }
            }
            "tokio::sync::oneshot::Receiver" => Self::Oneshot { state: way("inner.state")? },
            "tokio::runtime::task::join::JoinHandle" => Self::Join {
                state: way("raw.state")?,
                owner: way("raw.owner_id")?,
                task: way("raw.*")?,
                id_offset: way("raw.vtable.id_offset")?,
            },
            "tokio::task::local::LocalSet" => {
                Self::LocalSet { oldest: way("context.shared.local_state.owned.list.tail")? }
            }
            "sparktop::runtime::driver::timer::Timer" => Self::SparktopTimer {
                is_set: way("key")?,
                seconds: way("deadline.tv_sec")?,
                nanoseconds: way("deadline.tv_nsec")?,
            },
            "sparktop::runtime::driver::registration::Registration" => Self::Socket {
                wakers: [way("polled")?, way("polled")?],
                readiness: way("readiness.state")?,
            },
            "sparktop::runtime::driver::registration::Awaited" => Self::Socket {
                wakers: [way("progress.is_waiting")?, way("progress.has_yielded")?],
                readiness: way("registration.readiness.state")?,
            },
            "sparktop::runtime::task::join::JoinHandle" => {
                let (task, metadata) = (
                    way("task.__0.*")?,
                    debug.type_argument(&debug.entry(way("task")?.target.id)?, "M")?,
                );
                let offset = |name| Some(task.target.size + metadata.field(name)?.offset);
                Self::SparktopJoin {
                    state: way("task.__0.state")?,
                    id: offset("id")?,
                    is_blocking_call: offset("is_blocking_call")?,
                    task,
                }
            }
            path => Self::Named(NAMED.iter().find(|it| it.0 == path)?.1),
        })
    }

    /// For a receiver, the semaphore at which the senders wait for room.
    pub(super) fn holds(&self, memory: &dyn Memory, at: u64) -> Option<u64> {
        if let Self::Receiver { room, .. } = self {
            room.as_ref()?.address(memory, at)
        } else {
            None
        }
    }

    /// Whether what [`wait`](Self::wait) says rests on more than a name.
    pub(super) fn is_checked(&self) -> bool {
        !matches!(self, Self::Named(_))
    }

    /// `None` if it has not been polled, or is ready.
    pub(super) fn wait(&self, memory: &dyn Memory, at: u64, scale: Scale) -> Option<LeafWait> {
        let number = |way: &Way| way.number(memory, at);
        let is_set = |way: &Way| number(way).is_some_and(|it| it != 0);
        let wait = |on| LeafWait { on, resource: None, fingerprint: 0, detail: Detail::None };
        match self {
            Self::Acquire { semaphore, is_queued, needed, first_in_queue, node } => {
                let (needed, first) = (
                    number(needed).filter(|_| number(is_queued) == Some(1))?,
                    number(first_in_queue)?,
                );
                let detail = match needed {
                    0 => Detail::Granted,
                    _ if Some(first) == node.address(memory, at) => Detail::Lacks(needed),
                    _ => Detail::None,
                };
                Some(LeafWait {
                    resource: Some(Resource::Address(number(semaphore)?)),
                    fingerprint: first ^ needed,
                    detail,
                    ..wait(Primitive::Semaphore)
                })
            }
            Self::Receiver { waker, position, senders, .. } if is_set(waker) => Some(LeafWait {
                fingerprint: number(position)?,
                detail: Detail::Senders(number(senders)?),
                ..wait(Primitive::Receive)
            }),
            Self::Timer { deadline_ms } => {
                number(deadline_ms).filter(|&ms| ms < TIMER_OFF).map(|ms| LeafWait {
                    fingerprint: ms,
                    detail: Detail::Deadline(ms),
                    ..wait(Primitive::Sleep)
                })
            }
            Self::Socket { wakers, readiness } if wakers.iter().any(is_set) => {
                Some(LeafWait { fingerprint: number(readiness)?, ..wait(Primitive::Socket) })
            }
            Self::Notified { waker } if is_set(waker) => Some(wait(Primitive::Condition)),
            Self::Oneshot { state } if number(state)? & ONESHOT_WAITS.1 == ONESHOT_WAITS.0 => {
                Some(wait(Primitive::Receive))
            }
            Self::Join { state, owner, task, id_offset }
                if TaskState::of_tokio(number(state)?).is_awaited =>
            {
                let id =
                    memory.number(task.address(memory, at)?.checked_add(number(id_offset)?)?, 8)?;
                // No list owns a blocking call.
                let on = if is_set(owner) { Primitive::Join } else { Primitive::BlockingCall };
                Some(LeafWait {
                    resource: Some(Resource::End(PartyId::Task(id))),
                    fingerprint: id,
                    ..wait(on)
                })
            }
            Self::SparktopTimer { is_set: key, seconds, nanoseconds } if number(key) == Some(1) => {
                let due_ns = number(seconds)?
                    .checked_mul(1_000_000_000)?
                    .checked_add(number(nanoseconds)?)?;
                let due_ms = (due_ns / 1_000_000)
                    .saturating_add(scale.now_ms)
                    .saturating_sub(scale.now_ns / 1_000_000);
                Some(LeafWait {
                    fingerprint: due_ns,
                    detail: Detail::Deadline(due_ms),
                    ..wait(Primitive::Sleep)
                })
            }
            Self::SparktopJoin { state, task, id, is_blocking_call }
                if TaskState::of_sparktop(number(state)?).is_awaited =>
            {
                let field = |offset, size| {
                    memory.number(task.address(memory, at)?.checked_add(offset)?, size)
                };
                let id = field(*id, 8)?.wrapping_add(scale.sparktop_ids_from);
                let on = if field(*is_blocking_call, 1)? == 0 {
                    Primitive::Join
                } else {
                    Primitive::BlockingCall
                };
                Some(LeafWait {
                    resource: Some(Resource::End(PartyId::Task(id))),
                    fingerprint: id,
                    ..wait(on)
                })
            }
            Self::LocalSet { oldest } => {
                Some(LeafWait { detail: Detail::Tasks(number(oldest)?), ..wait(Primitive::Work) })
            }
            Self::Named(on) => Some(wait(*on)),
            _ => None,
        }
    }
}
