//! Chrome's JSON trace format, which Perfetto opens. `docs/traces.md` has what becomes of what.
//!
//! The `lanes` come from events and the `counters` from frames. Both write through `json` at once.

mod counters;
mod json;
mod lanes;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use sparktop_model::frame::Frame;

use self::counters::CounterTracks;
use self::json::TraceJson;
use self::lanes::Lanes;
use crate::sources::eventlog::EventLog;

/// Writes either a recording's frames, or one trace's events together with its frames.
pub struct PerfettoWriter<W: Write> {
    json: TraceJson<W>,
    counters: CounterTracks,
    is_trace: bool,
    note: Option<String>,
}

impl<W: Write> PerfettoWriter<W> {
    /// Times are those of the wall clock, so that several sources line up.
    pub fn of_frames(output: W) -> io::Result<Self> {
        Ok(Self {
            json: TraceJson::open(output)?,
            counters: CounterTracks::default(),
            is_trace: false,
            note: None,
        })
    }

    /// Writes all events, and then takes the frames of the same log. Times are those of the log.
    pub fn of_trace(output: W, mut log: EventLog) -> io::Result<Self> {
        let (mut json, mut lanes) =
            (TraceJson::open(output)?, Lanes::new(log.facts().processors()));
        while let Some(timed) = log.next() {
            lanes.take(&mut json, timed)?;
        }
        let note = lanes.finish(&mut json, log.facts().end_ns)?;
        Ok(Self { json, counters: CounterTracks::default(), is_trace: true, note })
    }

    /// Adds a point to each counter track.
    pub fn frame(&mut self, frame: &Frame) -> io::Result<()> {
        let start_ms = frame.source.started_unix_ms.filter(|_| !self.is_trace);
        self.counters.take(&mut self.json, frame, start_ms.unwrap_or(0).saturating_mul(1_000_000))
    }

    /// Ends the file. Gives a note on anything left out.
    pub fn finish(mut self) -> io::Result<Option<String>> {
        self.counters.finish(&mut self.json)?;
        self.json.close().map(|()| self.note)
    }
}
