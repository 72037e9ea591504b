//! What surrounds the events in a file: its header, its blocks, and its opening and closing events.

use std::time::Duration;

use super::event::{
    Declaration, EXTENSIONS_VERSION, Event, LONGEST_TEXT, NO_CAPABILITY, ONLY_READ,
};

const PROCESS: u32 = 0;
const CLOCK: u32 = 1;

/// Events of one capability, or of none, as they are appended to a buffer.
pub struct Block<'a> {
    out: &'a mut Vec<u8>,
    capability: u16,
    /// Where its marker is, and the time of its first event.
    begun: Option<(usize, u64)>,
    latest_ns: u64,
    events: u64,
}

impl<'a> Block<'a> {
    /// A block without events takes no room.
    pub fn new(out: &'a mut Vec<u8>, capability: u16) -> Self {
        Self { out, capability, begun: None, latest_ns: 0, events: 0 }
    }

    /// Times must not fall.
    #[inline(always)]
    pub fn add(&mut self, time_ns: u64, event: Event<'_>) {
        if self.begun.is_none() {
            self.begun = Some((self.out.len(), time_ns));
            self.out.extend([0; 24]);
        }
        event.encode(time_ns, self.out);
        (self.latest_ns, self.events) = (time_ns, self.events + 1);
    }

    /// Fills in its marker, and gives the number of its events.
    pub fn close(self) -> u64 {
        if let Some((at, time_ns)) = self.begun {
            let (length, mut marker) = ((self.out.len() - at) as u32, Vec::new());
            Event::Block { length, end_ns: self.latest_ns, capability: self.capability }
                .encode(time_ns, &mut marker);
            self.out[at..at + marker.len()].copy_from_slice(&marker);
        }
        self.events
    }
}

/// What a trace says of itself and of its process. The environment is never part of it.
#[derive(Clone, Debug, Default)]
pub struct Preamble {
    /// The cluster's.
    pub name: String,
    /// Capabilities from this number on are stand-ins.
    pub processors: u16,
    /// Such as [`SIMULATED`](super::event::SIMULATED).
    pub flags: u16,
    /// What tracing adds to the time from one event to the next.
    pub mark_cost_ps: u32,
    /// What a join that nobody steals costs when it is not traced.
    pub join_cost_ps: u32,
    /// The command line.
    pub arguments: Vec<String>,
    /// The process and its parent.
    pub pids: Option<(u32, u32)>,
    /// The time since 1970 at the trace's time 0.
    pub started: Option<Duration>,
}

impl Preamble {
    /// Appends the start of a file, and gives the number of its events.
    pub fn open(&self, out: &mut Vec<u8>) -> u64 {
        header(out);
        let mut block = Block::new(out, NO_CAPABILITY);
        let mut add = |event: Event<'_>| block.add(0, event);
        let &Self { processors, flags, mark_cost_ps, join_cost_ps, .. } = self;
        let (version, name) = (EXTENSIONS_VERSION, text(&self.name));
        add(Event::About { version, flags, processors, mark_cost_ps, join_cost_ps, name });
        add(Event::CreateCapset { capset: PROCESS, kind: 2 });
        add(Event::CreateCapset { capset: CLOCK, kind: 3 });
        let runtime = concat!("sparktop-", env!("CARGO_PKG_VERSION")).as_bytes();
        add(Event::Runtime { capset: PROCESS, text: runtime });
        let arguments = String::from_iter(self.arguments.iter().map(|it| format!("{it}\0")));
        add(Event::Arguments { capset: PROCESS, text: text(&arguments) });
        if let Some((pid, parent)) = self.pids {
            add(Event::Pid { capset: PROCESS, pid });
            add(Event::ParentPid { capset: PROCESS, pid: parent });
        }
        if let Some(started) = self.started {
            let (seconds, nanoseconds) = (started.as_secs(), started.subsec_nanos());
            add(Event::WallClock { capset: CLOCK, seconds, nanoseconds });
        }
        for capability in 0..processors {
            add(Event::CreateCapability { capability });
            add(Event::AddToCapset { capset: PROCESS, capability });
            add(Event::AddToCapset { capset: CLOCK, capability });
        }
        block.close()
    }

    /// Appends the end of a file, and gives the number of its events.
    pub fn close(&self, time_ns: u64, dropped: u64, out: &mut Vec<u8>) -> u64 {
        let mut block = Block::new(out, NO_CAPABILITY);
        let mut add = |event: Event<'_>| block.add(time_ns, event);
        add(Event::Dropped { events: dropped });
        for capability in 0..self.processors {
            add(Event::RemoveFromCapset { capset: PROCESS, capability });
            add(Event::RemoveFromCapset { capset: CLOCK, capability });
            add(Event::DeleteCapability { capability });
        }
        add(Event::DeleteCapset { capset: PROCESS });
        add(Event::DeleteCapset { capset: CLOCK });
        let events = block.close();
        out.extend([0xff; 2]);
        events
    }
}

/// Other readers give up at a character that is cut in two.
fn text(text: &str) -> &[u8] {
    &text.as_bytes()[..text.floor_char_boundary(LONGEST_TEXT)]
}

fn header(out: &mut Vec<u8>) {
    out.extend(b"hdrbhetb");
    for Declaration { id, size, description } in Event::DECLARATIONS {
        if ONLY_READ.contains(id) {
            continue;
        }
        out.extend(b"etb\0");
        out.extend(id.to_be_bytes());
        out.extend(size.unwrap_or(u16::MAX).to_be_bytes());
        out.extend((description.len() as u32).to_be_bytes());
        out.extend(description.as_bytes());
        out.extend(0_u32.to_be_bytes());
        out.extend(b"ete\0");
    }
    out.extend(b"hetehdredatb");
}
