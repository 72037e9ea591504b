//! Every counter and gauge, declared once. Storage, frames, the dashboard and the reference page
//! all derive from these two tables.

/// What a value measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A number of events or things.
    Count,
    /// A length of time.
    Nanoseconds,
    /// An amount of data.
    Bytes,
}

/// An entry of the catalogue: a [`Counter`], which only rises, or a [`Gauge`], which is a level.
pub trait Metric: Copy + Eq + 'static {
    /// Every metric of this kind, in the order of the catalogue.
    const ALL: &'static [Self];

    /// The position in [`Self::ALL`].
    fn index(self) -> usize;
    /// The key in frames, such as `pop.steal.success`.
    fn name(self) -> &'static str;
    /// What the value measures.
    fn unit(self) -> Unit;
    /// One line for people.
    fn meaning(self) -> &'static str;
    /// The metric with this key in frames.
    fn named(name: &str) -> Option<Self>;
}

macro_rules! catalogue {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident $name:literal $unit:ident $meaning:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $kind {
            $(#[doc = $meaning] $variant,)*
        }

        impl Metric for $kind {
            const ALL: &'static [Self] = &[$(Self::$variant),*];

            #[inline]
            fn index(self) -> usize {
                self as usize
            }

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn unit(self) -> Unit {
                match self { $(Self::$variant => Unit::$unit,)* }
            }

            fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

catalogue! {
    /// A cumulative count. It never falls and is never reset.
    Counter {
        PushLocalAttempt "push.local.attempt" Count "Tries by a processor to put a ready task on its own queue",
        PushLocalSuccess "push.local.success" Count "Tasks that a processor put on its own queue",
        PushShareAttempt "push.share.attempt" Count "Tries to put a task on a shared overflow queue because the own queue was full",
        PushShareSuccess "push.share.success" Count "Tasks that a processor put on a shared overflow queue",
        PushExternAttempt "push.extern.attempt" Count "Tries to make a task ready from a thread that is not a processor",
        PushExternSuccess "push.extern.success" Count "Tasks made ready by a thread that is not a processor",
        PopLocalAttempt "pop.local.attempt" Count "Looks by a processor at its own queue",
        PopLocalSuccess "pop.local.success" Count "Tasks that a processor took from its own queue to run",
        PopHelpAttempt "pop.help.attempt" Count "Looks at another queue whose oldest task has waited much longer than ours",
        PopHelpSuccess "pop.help.success" Count "Long-waiting tasks that a busy processor took from another queue to run",
        PopStealAttempt "pop.steal.attempt" Count "Looks by an idle processor at a random other queue",
        PopStealSuccess "pop.steal.success" Count "Tasks taken from a random other queue to run",
        PopSearchAttempt "pop.search.attempt" Count "Looks at a queue during a sweep of all of them",
        PopSearchSuccess "pop.search.success" Count "Tasks found by a sweep of all queues",
        PopMoved "pop.moved" Count "Further tasks carried off in a batch with a stolen one; they are not pushed again",
        PopDropped "pop.dropped" Count "Tasks taken off a queue by shutdown",
        SleepHalts "sleep.halts" Count "Times a processor set out to sleep",
        SleepCancels "sleep.cancels" Count "Halts called off because work turned up at the last look",
        SleepExits "sleep.exits" Count "Times a processor came back from real sleep",
        SleepWakes "sleep.wakes" Count "Times a waker woke a sleeping processor",
        SleepEarly "sleep.early" Count "Times a waker caught a processor before it slept",
        SleepSeen "sleep.seen" Count "Times a waker found a processor already being woken",
        PreemptYield "preempt.yield" Count "Yields at a checkpoint because the time slice was over",
        PreemptRollforward "preempt.rollforward" Count "Ticks that found work still running after it was asked to yield",
        PreemptHandoff "preempt.handoff" Count "Stand-in threads put to work because tasks waited and every processor was held",
        TasksSpawned "tasks.spawned" Count "Tasks spawned",
        TasksCompleted "tasks.completed" Count "Tasks that ran to their end",
        TasksCancelled "tasks.cancelled" Count "Tasks dropped unfinished, by abort or shutdown",
        TasksPanicked "tasks.panicked" Count "Tasks that panicked in a poll or in their drop",
        TasksRuns "tasks.runs" Count "Polls of tasks",
        TasksMigrations "tasks.migrations" Count "Polls on another processor than the task's last one",
        TasksExternWakes "tasks.extern_wakes" Count "Parked tasks made ready by a wake from outside the cluster",
        SparksCreated "sparks.created" Count "Sparks that entered a pool",
        SparksDud "sparks.dud" Count "Sparks of thunks that were already evaluated, or being evaluated",
        SparksOverflowed "sparks.overflowed" Count "Sparks dropped because the pool was full",
        SparksThunks "sparks.thunks" Count "Those of the created, dud and overflowed sparks that were of thunks, not joins",
        SparksConverted "sparks.converted" Count "Sparks taken from a pool and run",
        SparksStolen "sparks.stolen" Count "Those of the converted sparks that came from another worker's pool",
        SparksFizzled "sparks.fizzled" Count "Sparks whose work was done by whoever needed it first",
        SparksInlined "sparks.inlined" Count "Those of the fizzled sparks that were join halves which nobody stole; this is normal",
        SparksPruned "sparks.pruned" Count "Sparks that were no longer wanted",
        SparksWaits "sparks.waits" Count "Waits for a stolen half or for a thunk under evaluation",
        SparksWait "sparks.wait_ns" Nanoseconds "Time in those waits, which counts as search or halted time and never as busy",
        TimeBusy "time.busy_ns" Nanoseconds "Time spent running work, the poll in progress included",
        TimeSearch "time.search_ns" Nanoseconds "Time spent looking for work",
        TimeHalted "time.halted_ns" Nanoseconds "Time spent asleep with nothing to do",
        OsCpu "os.cpu_ns" Nanoseconds "CPU time that the kernel gave the thread",
        OsWait "os.wait_ns" Nanoseconds "Time the thread could run but had no CPU",
        OsMigrations "os.migrations" Count "Times the kernel moved the thread to another CPU",
        OsSwitchesVoluntary "os.switches.voluntary" Count "Times the thread gave up its CPU to sleep or block",
        OsSwitchesForced "os.switches.forced" Count "Times the kernel took the CPU from the thread",
        QueueOverflows "queue.overflows" Count "Times a full queue moved half of its tasks to the one that all processors share",
        SleepNoops "sleep.noops" Count "Halts with no poll since the halt before",
        PreemptBudget "preempt.budget" Count "Yields forced on a task that had used up its budget of operations",
        TasksSlices "tasks.slices" Count "Time slices begun; a task that is handed the rest of another's slice begins none",
        TasksSteals "tasks.steals" Count "Helps, steals and searches that gave a task, where a source does not tell them apart",
        TimeGc "time.gc_ns" Nanoseconds "Time spent collecting garbage, which is not busy time",
        GcCollections "gc.collections" Count "Garbage collections, each counted by the processor that led it",
        IoOpsStarted "io.ops.started" Count "Socket operations that the program asked for",
        IoOpsCompleted "io.ops.completed" Count "Those of them that gave a result or an error",
        IoOpsCancelled "io.ops.cancelled" Count "Those whose future or socket was dropped while they waited",
        IoOpsWaited "io.ops.waited" Count "Those that could not finish at once",
        IoBytesRead "io.bytes.read" Bytes "Bytes that sockets gave",
        IoBytesWritten "io.bytes.written" Bytes "Bytes that sockets took",
        IoDrainAttempt "io.drain.attempt" Count "Looks at the driver for events of sockets, sleeps in it included",
        IoDrainSuccess "io.drain.success" Count "Looks at the driver that found an event",
        IoEvents "io.events" Count "Events of sockets taken from the driver",
        IoHelped "io.helped" Count "Waits for a socket that were ended for a processor that a long poll held",
        IoSleeps "io.sleeps" Count "Halts in which the processor waited for sockets",
        TimersSet "timers.set" Count "Timers set, which a sleep or timeout does when it first waits",
        TimersFired "timers.fired" Count "Timers that reached their deadline",
        TimersCancelled "timers.cancelled" Count "Timers dropped or reset before that",
        BlockingSpawned "blocking.spawned" Count "Calls given to the pool for blocking calls",
        BlockingCompleted "blocking.completed" Count "Those of them that returned or panicked",
        BlockingCancelled "blocking.cancelled" Count "Those that abort or shutdown dropped before they began",
        TraceEvents "trace.events" Count "Events written to the trace",
        TraceDropped "trace.dropped" Count "Events that the trace lacks, because the disk was slow or full or the file at its limit",
    }
}

catalogue! {
    /// A level at the moment of the frame. It is never negative.
    Gauge {
        TasksAlive "tasks.alive" Count "Tasks spawned and not yet ended",
        TasksReady "tasks.ready" Count "Tasks waiting in a queue for a processor",
        SparksRemaining "sparks.remaining" Count "Sparks now in a pool",
        PreemptStandIns "preempt.stand_ins" Count "Stand-in threads now alive",
        QueueGlobal "queue.global" Count "Tasks waiting in the one queue that all processors share",
        ThreadsAlive "threads.alive" Count "Kernel threads now alive",
        ThreadsRunnable "threads.runnable" Count "Those of them that are on a CPU or waiting for one",
        ThreadsIdle "threads.idle" Count "Threads that the scheduler has put to sleep for lack of work",
        ThreadsSpinning "threads.spinning" Count "Threads that are looking for work",
        ProcessorsAlive "processors.alive" Count "The scheduler's processors, where the rows are threads",
        ProcessorsIdle "processors.idle" Count "Processors that have no work",
        IoWaiting "io.waiting" Count "Socket operations that wait now",
        TimersPending "timers.pending" Count "Timers set and not yet fired or cancelled",
        BlockingThreads "blocking.threads" Count "Threads in the pool for blocking calls",
        BlockingIdle "blocking.idle" Count "Those of them that have nothing to do",
        BlockingQueued "blocking.queued" Count "Blocking calls waiting for one of those threads",
    }
}

/// One way of pushing or popping a task, or of taking events, with its two counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The middle part of the counters' names, such as `steal`.
    pub name: &'static str,
    /// Counts every try.
    pub attempt: Counter,
    /// Counts the tries that worked.
    pub success: Counter,
}

#[allow(missing_docs, reason = "the catalogue has their meanings")]
impl Route {
    pub const PUSH_LOCAL: Self =
        Self::new("local", Counter::PushLocalAttempt, Counter::PushLocalSuccess);
    pub const PUSH_SHARE: Self =
        Self::new("share", Counter::PushShareAttempt, Counter::PushShareSuccess);
    pub const PUSH_EXTERN: Self =
        Self::new("extern", Counter::PushExternAttempt, Counter::PushExternSuccess);
    pub const POP_LOCAL: Self =
        Self::new("local", Counter::PopLocalAttempt, Counter::PopLocalSuccess);
    pub const POP_HELP: Self = Self::new("help", Counter::PopHelpAttempt, Counter::PopHelpSuccess);
    pub const POP_STEAL: Self =
        Self::new("steal", Counter::PopStealAttempt, Counter::PopStealSuccess);
    pub const POP_SEARCH: Self =
        Self::new("search", Counter::PopSearchAttempt, Counter::PopSearchSuccess);

    pub const IO_DRAIN: Self = Self::new("drain", Counter::IoDrainAttempt, Counter::IoDrainSuccess);

    pub const PUSHES: [Self; 3] = [Self::PUSH_LOCAL, Self::PUSH_SHARE, Self::PUSH_EXTERN];
    pub const POPS: [Self; 4] =
        [Self::POP_LOCAL, Self::POP_HELP, Self::POP_STEAL, Self::POP_SEARCH];

    const fn new(name: &'static str, attempt: Counter, success: Counter) -> Self {
        Self { name, attempt, success }
    }
}

impl Counter {
    /// The ways in which a task ends.
    pub const TASK_ENDINGS: [Self; 3] =
        [Self::TasksCompleted, Self::TasksCancelled, Self::TasksPanicked];

    /// What a call of `join` or `Thunk::spark` counts as.
    pub const SPARK_CALLS: [Self; 3] =
        [Self::SparksCreated, Self::SparksDud, Self::SparksOverflowed];

    /// Work taken from another processor: tasks by any route, and sparks.
    pub(crate) const STEALS: [Self; 5] = [
        Self::PopHelpSuccess,
        Self::PopStealSuccess,
        Self::PopSearchSuccess,
        Self::TasksSteals,
        Self::SparksStolen,
    ];

    /// The ways in which a thread leaves its CPU.
    pub const SWITCHES: [Self; 2] = [Self::OsSwitchesVoluntary, Self::OsSwitchesForced];

    /// The other counter whose events count for this one too.
    pub fn includes(self) -> Option<Self> {
        let route = Route::PUSHES
            .iter()
            .chain(&Route::POPS)
            .chain(&[Route::IO_DRAIN])
            .find(|route| route.attempt == self);
        match self {
            Self::SparksConverted => Some(Self::SparksStolen),
            Self::SparksFizzled => Some(Self::SparksInlined),
            _ => route.map(|route| route.success),
        }
    }

    /// Whether this counts the end of something whose beginning another counter counts. A tally
    /// reads these first, so that it never sees an end without its beginning.
    pub fn is_ending(self) -> bool {
        Self::TASK_ENDINGS.contains(&self)
            || Route::POPS.iter().any(|route| route.success == self)
            || matches!(self, Self::PopDropped | Self::SleepCancels | Self::SleepExits)
            || matches!(
                self,
                Self::IoOpsCompleted
                    | Self::IoOpsCancelled
                    | Self::IoOpsWaited
                    | Self::TimersFired
                    | Self::TimersCancelled
            )
            || (Self::SparksConverted..=Self::SparksPruned).contains(&self)
    }
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;

    fn table<M: Metric>(title: &str) -> String {
        let row = |metric: &M| {
            let unit = match metric.unit() {
                Unit::Count => "count",
                Unit::Nanoseconds => "ns",
                Unit::Bytes => "bytes",
            };
            format!("| `{}` | {unit} | {} |\n", metric.name(), metric.meaning())
        };
        let rows: String = M::ALL.iter().map(row).collect();
        format!("\n## {title}\n\n| Name | Unit | Meaning |\n|---|---|---|\n{rows}")
    }

    #[test]
    fn the_reference_page_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/counters.md");
        let page = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        let (written, _) = page.split_once("-->\n").unwrap();
        let fresh = format!(
            "{written}-->\n{}{}",
            table::<Counter>("All counters"),
            table::<Gauge>("Gauges")
        );
        if env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(path, fresh).unwrap();
        }
        assert!(page == fresh, "run: UPDATE_DOCS=1 cargo test --lib reference");
    }
}
