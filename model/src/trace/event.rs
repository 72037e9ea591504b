//! Every kind of event that we write or read, declared once. `docs/traces.md` has their meanings.

/// Part of a payload: a big-endian number, or the bytes that fill the rest.
trait Field<'a>: Sized {
    /// `None` for the rest.
    const SIZE: Option<u16>;

    fn put(self, out: &mut Vec<u8>);
    fn take(payload: &mut &'a [u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field<'_> for $number {
            const SIZE: Option<u16> = Some(size_of::<Self>() as u16);

            #[inline]
            fn put(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }

            #[inline]
            fn take(payload: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = payload.split_first_chunk()?;
                *payload = rest;
                Some(Self::from_be_bytes(*bytes))
            }
        }
    )*};
}
numbers!(u16, u32, u64);

impl<'a> Field<'a> for &'a [u8] {
    const SIZE: Option<u16> = None;

    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self[..self.len().min(LONGEST_TEXT)]);
    }

    fn take(payload: &mut &'a [u8]) -> Option<Self> {
        Some(std::mem::take(payload))
    }
}

/// A payload's length has to fit in 16 bits.
pub(crate) const LONGEST_TEXT: usize = 60_000;

/// One spark pool's counts since the start, in the order of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[allow(missing_docs, reason = "they are the counters of the same names")]
pub struct SparkCounts {
    pub created: u64,
    pub dud: u64,
    pub overflowed: u64,
    pub converted: u64,
    pub pruned: u64,
    pub fizzled: u64,
    pub remaining: u64,
}

impl Field<'_> for SparkCounts {
    const SIZE: Option<u16> = Some(56);

    fn put(self, out: &mut Vec<u8>) {
        let Self { created, dud, overflowed, converted, pruned, fizzled, remaining } = self;
        for count in [created, dud, overflowed, converted, pruned, fizzled, remaining] {
            count.put(out);
        }
    }

    fn take(payload: &mut &[u8]) -> Option<Self> {
        let [created, dud, overflowed, converted, pruned, fizzled, remaining] =
            [(); 7].map(|()| u64::take(payload));
        Some(Self {
            created: created?,
            dud: dud?,
            overflowed: overflowed?,
            converted: converted?,
            pruned: pruned?,
            fizzled: fizzled?,
            remaining: remaining?,
        })
    }
}

/// A kind of event as a file's header declares it.
pub struct Declaration {
    /// The number in each event of this kind.
    pub id: u16,
    /// `None` if each event states its own.
    pub size: Option<u16>,
    pub(crate) description: &'static str,
}

const fn total(sizes: &[Option<u16>]) -> Option<u16> {
    match sizes {
        [] => Some(0),
        [Some(first), rest @ ..] => match total(rest) {
            Some(rest) => Some(*first + rest),
            None => None,
        },
        [None, ..] => None,
    }
}

macro_rules! events {
    ($($id:literal $description:literal $name:ident $({ $($field:ident: $type:ty),* })?,)*) => {
        /// What happened. Its time and its capability are not part of it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the page on traces has the fields")]
        pub enum Event<'a> {
            $(#[doc = $description] $name $({ $($field: $type),* })?,)*
        }

        impl<'a> Event<'a> {
            /// Every kind, for a file's header.
            pub const DECLARATIONS: &'static [Declaration] = &[$(Declaration {
                id: $id,
                size: total(&[$($(<$type as Field<'a>>::SIZE),*)?]),
                description: $description,
            },)*];

            /// Appends the whole event: its id, its time and its payload.
            #[inline]
            pub fn encode(self, time_ns: u64, out: &mut Vec<u8>) {
                match self {$(
                    Self::$name $({ $($field),* })? => {
                        ($id as u16).put(out);
                        time_ns.put(out);
                        let size = const { total(&[$($(<$type as Field<'a>>::SIZE),*)?]) };
                        let length_at = size.is_none().then(|| reserve_length(out));
                        $($($field.put(out);)*)?
                        length_at.into_iter().for_each(|at| fill_in_length(out, at));
                    }
                )*}
            }

            /// `None` for an unknown id and for a payload that is too short. A longer one is fine.
            #[inline]
            pub fn decode(id: u16, mut payload: &'a [u8]) -> Option<Self> {
                Some(match id {
                    $($id => Self::$name $({ $($field: Field::take(&mut payload)?),* })?,)*
                    _ => return None,
                })
            }
        }
    };
}

fn reserve_length(out: &mut Vec<u8>) -> usize {
    0_u16.put(out);
    out.len()
}

fn fill_in_length(out: &mut [u8], payload_at: usize) {
    let length = (out.len() - payload_at) as u16;
    out[payload_at - 2..payload_at].copy_from_slice(&length.to_be_bytes());
}

events! {
    0 "Create thread" CreateThread { thread: u32 },
    1 "Run thread" RunThread { thread: u32 },
    2 "Stop thread" StopThread { thread: u32, status: u16, blocked_on: u32 },
    3 "Thread runnable" ThreadRunnable { thread: u32 },
    4 "Migrate thread" MigrateThread { thread: u32, to: u16 },
    8 "Wakeup thread" WakeThread { thread: u32, on: u16 },
    9 "Starting GC" GcStart,
    10 "Finished GC" GcEnd,
    11 "Request sequential GC" RequestSequentialGc,
    12 "Request parallel GC" RequestParallelGc,
    15 "Create spark thread" SparkThread { thread: u32 },
    17 "Startup" Startup { capabilities: u16 },
    18 "Block marker" Block { length: u32, end_ns: u64, capability: u16 },
    19 "User message" UserMessage { text: &'a [u8] },
    25 "Create capability set" CreateCapset { capset: u32, kind: u16 },
    26 "Delete capability set" DeleteCapset { capset: u32 },
    27 "Add capability to capability set" AddToCapset { capset: u32, capability: u16 },
    28 "Remove capability from capability set" RemoveFromCapset { capset: u32, capability: u16 },
    29 "RTS name and version" Runtime { capset: u32, text: &'a [u8] },
    30 "Program arguments" Arguments { capset: u32, text: &'a [u8] },
    32 "Process ID" Pid { capset: u32, pid: u32 },
    33 "Process parent ID" ParentPid { capset: u32, pid: u32 },
    34 "Spark counters" SparkCounters { counts: SparkCounts },
    35 "Spark create" SparkCreate,
    36 "Spark dud" SparkDud,
    37 "Spark overflow" SparkOverflow,
    38 "Spark run" SparkRun,
    39 "Spark steal" SparkSteal { victim: u16 },
    40 "Spark fizzle" SparkFizzle,
    41 "Spark GC" SparkPrune,
    43 "Wall clock time" WallClock { capset: u32, seconds: u64, nanoseconds: u32 },
    44 "Thread label" ThreadLabel { thread: u32, text: &'a [u8] },
    45 "Create capability" CreateCapability { capability: u16 },
    46 "Delete capability" DeleteCapability { capability: u16 },
    54 "Synchronise stop-the-world GC" GcSync,
    58 "User marker" UserMarker { text: &'a [u8] },
    59 "Empty event for bug #9003" StatusNumbering,

    400 "sparktop: about this trace" About {
        version: u16, flags: u16, processors: u16, mark_cost_ps: u32, join_cost_ps: u32, name: &'a [u8]
    },
    401 "sparktop: events dropped so far" Dropped { events: u64 },
    402 "sparktop: the name of a site" Site { site: u32, text: &'a [u8] },
    403 "sparktop: halt" Halt,
    404 "sparktop: end of a halt" Rise,
    405 "sparktop: tasks taken from another queue" StealTasks { victim: u16, tasks: u32 },
    406 "sparktop: task cancelled" Cancelled { thread: u32 },
    407 "sparktop: thread is the closure of an install" InstallThread { thread: u32 },
    408 "sparktop: the result of a thread is taken" Awaited { thread: u32 },
    409 "sparktop: a join begins its first half" Fork { site: u32 },
    410 "sparktop: a join begins its second half in place" SecondHalf,
    411 "sparktop: a join ends" Joined { thief: u32 },
    412 "sparktop: a run of tiny joins ends" Folded {
        site: u32, joins: u32, elapsed_ns: u32, work_ns: u32, span_ns: u32
    },
    413 "sparktop: thunk sparked" ThunkSparked { thunk: u32, site: u32 },
    414 "sparktop: evaluation of a thunk begins" ThunkBegins { thunk: u32 },
    415 "sparktop: evaluation of a thunk ends" ThunkEnds { thunk: u32 },
    416 "sparktop: the value of a thunk is taken" ThunkNeeded { thunk: u32 },
    417 "sparktop: the outside thread of the next events" Outsider { outsider: u32 },
    418 "sparktop: the outside thread begins to wait" OutsiderWaits,
    419 "sparktop: the outside thread goes on" OutsiderResumes,
    420 "sparktop: wake an outside thread" WakeOutsider { outsider: u32 },
    421 "sparktop: the simulated machine" Machine { text: &'a [u8] },
    422 "sparktop: a simulated thread asks for data" Fetch { thread: u32, from: u16 },
    423 "sparktop: that data arrives" Reply { thread: u32, from: u16 },
    424 "sparktop: time without a CPU since the event before" CpuWait { ns: u64 },
}

/// The ids that only GHC writes, and that our header leaves out.
pub(crate) const ONLY_READ: [u16; 4] = [11, 12, 17, 54];
/// The `version` of [`Event::About`]. Added events and added fields at the end do not change it.
pub const EXTENSIONS_VERSION: u16 = 1;
/// In the `flags` of [`Event::About`]: the run was simulated.
pub const SIMULATED: u16 = 1;
/// The capability of a block whose events belong to none.
pub const NO_CAPABILITY: u16 = 0xffff;

/// The statuses of [`Event::StopThread`] that we write.
pub mod status {
    /// It is ready to run again.
    pub const YIELDED: u16 = 3;
    /// It has ended.
    pub const FINISHED: u16 = 5;
    /// It waits for a wake. To GHC this is a wait on an `MVar`.
    pub const BLOCKED: u16 = 7;
    /// It waits for a stolen half or a thunk. To GHC this is a black hole.
    pub const WAITS_FOR_SPARK: u16 = 8;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_comes_back_from_the_bytes_that_its_declaration_promises() {
        let payload = Vec::from_iter(1..=80);
        for Declaration { id, size, .. } in Event::DECLARATIONS {
            let event = Event::decode(*id, &payload).unwrap();
            let mut bytes = Vec::new();
            event.encode(7, &mut bytes);
            let length = size.map_or(payload.len(), usize::from);
            let stated = if size.is_none() { &[0, 80][..] } else { &[] };
            let expected =
                [&id.to_be_bytes(), &7_u64.to_be_bytes()[..], stated, &payload[..length]];
            assert_eq!(bytes, expected.concat(), "{event:?}");
            if let Some(size @ 1..) = size {
                assert_eq!(Event::decode(*id, &payload[..usize::from(size - 1)]), None);
            }
        }
    }
}
