mod frames;
mod framing;
mod traces;

use std::io::Cursor;

use sparktop_model::frame::Frame;
use sparktop_model::trace::event::Event::*;
use sparktop_model::trace::event::{Event, NO_CAPABILITY};
use sparktop_model::trace::framing::Block;

use crate::sources::recording::{Reader, RecordingError};

const MS: u64 = 1_000_000;
const VARIABLE: u16 = 0xffff;
const ENVIRONMENT: u16 = 31;

/// The bytes of a log, as a test puts them together.
#[derive(Clone)]
struct Log(Vec<u8>);

impl Log {
    fn declaring(types: impl IntoIterator<Item = (u16, u16)>) -> Self {
        let entry = |(id, size): (u16, u16)| {
            [&b"etb\0"[..], &id.to_be_bytes(), &size.to_be_bytes(), b"\0\0\0\x01x\0\0\0\x01yete\0"]
                .concat()
        };
        let entries: Vec<u8> = types.into_iter().flat_map(entry).collect();
        Self([b"hdrbhetb", &entries[..], b"hetehdredatb"].concat())
    }

    /// With the header of a GHC of today.
    fn new() -> Self {
        let known = Event::DECLARATIONS.iter().map(|it| (it.id, it.size.unwrap_or(VARIABLE)));
        Self::declaring(known.chain([(ENVIRONMENT, VARIABLE)]))
    }

    fn block(mut self, capability: u16, events: &[(u64, Event)]) -> Self {
        let mut block = Block::new(&mut self.0, capability);
        events.iter().for_each(|&(time_ns, event)| block.add(time_ns, event));
        block.close();
        self
    }

    /// A variable type's `payload` begins with its length.
    fn raw(mut self, id: u16, time_ns: u64, payload: &[u8]) -> Self {
        self.0.extend([&id.to_be_bytes()[..], &time_ns.to_be_bytes(), payload].concat());
        self
    }

    fn end(self) -> Vec<u8> {
        [&self.0[..], b"\xff\xff"].concat()
    }
}

fn stop(thread: u32, status: u16) -> Event<'static> {
    StopThread { thread, status, blocked_on: 0 }
}

/// Two threads on two capabilities for 100 ms, with one collection that both take part in.
fn program() -> Log {
    let first = [
        (0, CreateThread { thread: 1 }),
        (0, ThreadLabel { thread: 1, text: b"main" }),
        (MS, RunThread { thread: 1 }),
        (2 * MS, CreateThread { thread: 2 }),
        (3 * MS, MigrateThread { thread: 2, to: 1 }),
        (20 * MS, UserMarker { text: b"half\x1b[2J\xff" }),
        (41 * MS, stop(1, 1)),
        (41 * MS, RequestParallelGc),
        (42 * MS, GcStart),
        (50 * MS, GcEnd),
        (50 * MS, RunThread { thread: 1 }),
        (100 * MS, stop(1, 5)),
    ];
    let second = [
        (10 * MS, RunThread { thread: 2 }),
        (30 * MS, stop(2, 7)),
        (41 * MS, GcStart),
        (51 * MS, GcEnd),
    ];
    let process = [(0, Arguments { capset: 0, text: b"/bin/queens\0--secret\0" })];
    let log = Log::new().block(0, &first).block(1, &second).block(NO_CAPABILITY, &process);
    log.raw(ENVIRONMENT, 0, b"\0\x0d\0\0\0\0A=secret\0")
}

fn read(bytes: Vec<u8>) -> Result<(Vec<Frame>, Vec<String>), RecordingError> {
    let mut reader = Reader::new(Cursor::new(bytes), None)?;
    let frames = std::iter::from_fn(|| reader.next_frame().unwrap()).collect();
    Ok((frames, reader.notes()))
}

fn last_frame(bytes: Vec<u8>) -> Frame {
    read(bytes).unwrap().0.pop().unwrap()
}
