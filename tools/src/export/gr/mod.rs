//! GranSim's and GUM's `.gr` profiles. `docs/traces.md` has what becomes of what.
//!
//! The `translator` follows `threads` through the events, and gives each `line` at once.

mod header;
mod line;
mod sites;
#[cfg(test)]
mod tests;
mod threads;
mod translator;

use std::io::{self, BufWriter, Write};

use self::header::GrHeader;
use self::line::{GrLine, TimeUnit};
use self::translator::GrTranslator;
use crate::sources::eventlog::EventLog;

/// The lines that wait for their files, of all processors together and of one.
const MOST_WAITING_BYTES: usize = 16 << 20;
const MOST_WAITING_BYTES_EACH: usize = 64 << 10;

/// A trace or an eventlog, to be written in either form. Both give notes for the user.
pub struct GrProfile {
    header: GrHeader,
    log: EventLog,
}

impl GrProfile {
    /// `None` if GHC was told to log no threads.
    pub fn of(log: EventLog) -> Option<Self> {
        log.facts().counts_tasks().then(|| Self { header: GrHeader::of(log.again()), log })
    }

    /// Stand-ins count.
    pub fn processors(&self) -> u16 {
        self.header.processors
    }

    /// GranSim's form: one file, in nanoseconds.
    pub fn write(self, output: impl Write) -> io::Result<Vec<String>> {
        let mut output = BufWriter::with_capacity(MOST_WAITING_BYTES_EACH, output);
        output.write_all(self.header.gransim().as_bytes())?;
        let notes = self.translate(|line| line.write(TimeUnit::Nanosecond, &mut output))?;
        output.flush().map(|()| notes)
    }

    /// GUM's form: a file for each processor, in milliseconds. `append` gets each in large pieces,
    /// so it need keep none open.
    pub fn write_per_processor(
        self,
        mut append: impl FnMut(u16, &[u8]) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let processors = 0..self.processors();
        let most = (MOST_WAITING_BYTES / processors.len()).min(MOST_WAITING_BYTES_EACH);
        for pe in processors.clone() {
            append(pe, self.header.gum(pe).as_bytes())?;
        }
        let mut waiting = vec![Vec::new(); processors.len()];
        let notes = self.translate(|line| {
            let bytes = &mut waiting[usize::from(line.pe)];
            line.write(TimeUnit::Millisecond, bytes)?;
            if bytes.len() >= most {
                append(line.pe, bytes)?;
                bytes.clear();
            }
            Ok(())
        })?;
        processors.zip(waiting).try_for_each(|(pe, bytes)| append(pe, &bytes))?;
        Ok(notes)
    }

    fn translate(mut self, out: impl FnMut(GrLine) -> io::Result<()>) -> io::Result<Vec<String>> {
        let mut translator = GrTranslator::new(self.header.processors, out);
        while let Some(timed) = self.log.next() {
            translator.take(timed)?;
        }
        let notes = translator.finish(self.log.facts().end_ns)?;
        Ok(self.log.warnings().into_iter().chain(notes).collect())
    }
}
