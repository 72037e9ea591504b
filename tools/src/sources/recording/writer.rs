//! Writing a recording so that it can be read wherever it stops.

use std::io::{self, Write};

use sparktop_model::frame::Frame;
use sparktop_model::stack_table::StackTable;

/// Writes a frame a line and each stack once, and holds nothing back.
pub struct Writer<W: Write>(Sink<W>, StackTable);

enum Sink<W: Write> {
    Plain(W),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Writer<W> {
    /// A recording in plain text, or compressed with zstd.
    pub fn new(output: W, compressed: bool) -> io::Result<Self> {
        if !compressed {
            return Ok(Self(Sink::Plain(output), StackTable::default()));
        }
        let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
        encoder.include_checksum(true)?;
        Ok(Self(Sink::Zstd(encoder), StackTable::default()))
    }

    /// Once this returns, the frame can be read even if nothing more is written.
    pub fn write(&mut self, frame: &Frame) -> io::Result<()> {
        let mut line = serde_json::to_vec(&self.1.abridge(frame))?;
        line.push(b'\n');
        let output: &mut dyn Write = match &mut self.0 {
            Sink::Plain(output) => output,
            Sink::Zstd(encoder) => encoder,
        };
        output.write_all(&line)?;
        // This ends a zstd block but not the stream, so the next frame can refer to this one.
        output.flush()
    }

    /// Marks the end of a compressed recording.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Sink::Plain(output) => Ok(output),
            Sink::Zstd(encoder) => encoder.finish(),
        }
    }
}
