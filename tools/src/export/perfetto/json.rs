//! The records of the format, one to a line.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

use sparktop_model::units::printable;

/// The process of the first source, and so of a trace.
pub const FIRST_PID: u32 = 1;

pub struct TraceJson<W: Write> {
    output: BufWriter<W>,
    is_empty: bool,
    ids: u64,
}

/// A moment on one of a trace's tracks.
#[derive(Clone, Copy)]
pub struct TrackTime {
    pub track: u32,
    pub time_ns: u64,
}

/// Nanoseconds, written exactly in the format's unit.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Display for TrackTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#""pid":{FIRST_PID},"tid":{},"ts":{}"#, self.track, Micros(self.time_ns))
    }
}

impl<W: Write> TraceJson<W> {
    pub fn open(output: W) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        output.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { output, is_empty: true, ids: 0 })
    }

    pub fn close(mut self) -> io::Result<()> {
        self.output.write_all(b"\n]}\n")?;
        self.output.flush()
    }

    fn record(&mut self, phase: char, name: &str, rest: fmt::Arguments) -> io::Result<()> {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        write!(self.output, "{comma}\n{{\"ph\":\"{phase}\",\"name\":")?;
        serde_json::to_writer(&mut self.output, &printable(name))?;
        write!(self.output, ",{rest}}}")
    }

    pub fn name_process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let args = serde_json::json!({ "name": printable(name) });
        self.record('M', "process_name", format_args!(r#""pid":{pid},"args":{args}"#))
    }

    pub fn name_track(&mut self, track: u32, name: &str) -> io::Result<()> {
        let args = serde_json::json!({ "name": name });
        let rest = format_args!(r#""pid":{FIRST_PID},"tid":{track},"args":{args}"#);
        self.record('M', "thread_name", rest)
    }

    /// `args` are the members of a JSON object.
    pub fn slice(
        &mut self,
        (category, name): (&str, &str),
        start: TrackTime,
        length_ns: u64,
        args: fmt::Arguments,
    ) -> io::Result<()> {
        let length = Micros(length_ns);
        let rest = format_args!(r#""cat":"{category}",{start},"dur":{length},"args":{{{args}}}"#);
        self.record('X', name, rest)
    }

    /// A line across all tracks if it is `wide`.
    pub fn instant(&mut self, name: &str, place: TrackTime, wide: bool) -> io::Result<()> {
        let (category, scope) = if wide { ("marker", 'p') } else { ("message", 't') };
        self.record('i', name, format_args!(r#""cat":"{category}",{place},"s":"{scope}""#))
    }

    /// Each end binds to the slice around it, which must have been written already.
    pub fn arrow(&mut self, name: &str, from: TrackTime, to: TrackTime) -> io::Result<()> {
        self.ids += 1;
        let id = self.ids;
        self.record('s', name, format_args!(r#""cat":"{name}",{from},"id":{id}"#))?;
        self.record('f', name, format_args!(r#""cat":"{name}",{to},"id":{id},"bp":"e""#))
    }

    /// A stretch of a process's time. Those of one name may overlap.
    pub fn span(
        &mut self,
        name: &str,
        pid: u32,
        [from_ns, until_ns]: [u64; 2],
        args: &serde_json::Value,
    ) -> io::Result<()> {
        self.ids += 1;
        let common = format!(r#""cat":"finding","pid":{pid},"tid":0,"id":{}"#, self.ids);
        self.record('b', name, format_args!(r#"{common},"ts":{},"args":{args}"#, Micros(from_ns)))?;
        self.record('e', name, format_args!(r#"{common},"ts":{}"#, Micros(until_ns)))
    }

    pub fn counter(
        &mut self,
        name: &str,
        (pid, time_ns): (u32, u64),
        value: impl Display,
    ) -> io::Result<()> {
        let time = Micros(time_ns);
        self.record(
            'C',
            name,
            format_args!(r#""pid":{pid},"ts":{time},"args":{{"value":{value}}}"#),
        )
    }
}
