//! What a thread or task can wait for.

use crate::words::words;

words! {
    /// The kind of thing, as frames have it.
    #[derive(PartialOrd, Ord)]
    WaitsOn {
        /// A mutex, read-write lock or semaphore.
        Lock "lock",
        /// A message, or room for one.
        Channel "channel",
        /// A time.
        Timer "timer",
        /// A socket, pipe or terminal.
        Io "io",
        /// A file.
        Disk "disk",
        /// The end of a thread, task, job or process.
        Join "join",
        /// It is a worker with nothing to do.
        Work "work",
        /// Anything else, or unknown.
        Other "other",
    }
}

/// The thing itself. Where a task waits for several, the earliest of these tells the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "`words` has their meanings")]
pub enum Primitive {
    Mutex,
    WriteLock,
    ReadLock,
    InterpreterLock,
    Semaphore,
    Send,
    BlockingCall,
    Join,
    Child,
    Disk,
    Accept,
    Socket,
    Pipe,
    Poll,
    Receive,
    Condition,
    Sleep,
    Signal,
    Work,
    Forever,
    Unknown,
}

impl Primitive {
    /// The kind of thing that it is.
    pub fn waits_on(self) -> WaitsOn {
        use Primitive::*;

        match self {
            Mutex | WriteLock | ReadLock | InterpreterLock | Semaphore => WaitsOn::Lock,
            Send | Receive => WaitsOn::Channel,
            BlockingCall | Join | Child => WaitsOn::Join,
            Disk => WaitsOn::Disk,
            Accept | Socket | Pipe | Poll => WaitsOn::Io,
            Sleep => WaitsOn::Timer,
            Work => WaitsOn::Work,
            Condition | Signal | Forever | Unknown => WaitsOn::Other,
        }
    }

    /// What follows "waits for".
    pub fn words(self) -> &'static str {
        match self {
            Self::Mutex => "a mutex",
            Self::WriteLock => "a write lock",
            Self::ReadLock => "a read lock",
            Self::InterpreterLock => "the interpreter's lock",
            Self::Semaphore => "a semaphore",
            Self::Send => "room in a channel",
            Self::BlockingCall => "the blocking pool",
            Self::Join => "other work to end",
            Self::Child => "a child process",
            Self::Disk => "a file",
            Self::Accept => "a connection",
            Self::Socket => "a socket",
            Self::Pipe => "a pipe or terminal",
            Self::Poll => "input or output",
            Self::Receive => "a message",
            Self::Condition => "a condition",
            Self::Sleep => "a timer",
            Self::Signal => "a signal",
            Self::Work => "work",
            Self::Forever => "nothing, on purpose",
            Self::Unknown => "something unknown",
        }
    }

    /// Whether it is for mutual exclusion. A semaphore is a limit, at which waiting is meant.
    pub fn is_lock(self) -> bool {
        self <= Self::InterpreterLock
    }

    /// Whether the wait ends with no help from the rest of the program.
    pub fn is_external(self) -> bool {
        matches!(self.waits_on(), WaitsOn::Timer | WaitsOn::Io | WaitsOn::Disk)
            || matches!(self, Self::Child | Self::Signal)
    }
}
