//! `export`: a recording or a trace, in the form of another tool.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;

use sparktop::Frame;
use sparktop_tools::export::gr::GrProfile;
use sparktop_tools::export::html::HtmlReport;
use sparktop_tools::export::perfetto::PerfettoWriter;
use sparktop_tools::export::profile::Profiles;
use sparktop_tools::sources::recording::{CsvWriter, Reader, Zone};

use super::numbered::NumberedFiles;
use super::report::covered_ms;
use crate::cli::ExportFormat;
use crate::console::{Console, progress, unless_stopped};
use crate::error::Error;
use crate::files::{self, NewFile};
use crate::input::Input;

/// Each form is a method, which gives the notes on what was skipped.
pub struct Export {
    pub input: Input,
    pub path: PathBuf,
    pub overwrite: bool,
    pub per_processor: bool,
}

impl Export {
    pub fn run(self, target: ExportFormat, console: &Console) -> Result<(), Error> {
        if !self.per_processor {
            self.input.refuse_as_output(&self.path)?;
        } else if !matches!(target, ExportFormat::Gr) {
            return Err(Error::Usage("--per-processor goes only with --to gr".to_owned()));
        }
        let input = self.input.clone();
        let notes = unless_stopped(console, move || match target {
            ExportFormat::Csv => self.csv(),
            ExportFormat::Perfetto => self.perfetto(),
            ExportFormat::Gr => self.gr(),
            ExportFormat::Html => self.html(),
            ExportFormat::Pprof => self.stacks(|profiles, output| profiles.write_pprof(output)),
            ExportFormat::Folded => self.stacks(|profiles, output| profiles.write_folded(output)),
        })?;
        notes.iter().flatten().for_each(|note| console.report(input.warning(note)));
        Ok(())
    }

    fn csv(&self) -> Result<Vec<String>, Error> {
        self.frames(self.input.open()?, |output, frames| {
            let mut table = CsvWriter::new(output)?;
            for frame in frames {
                table.write(&frame)?;
            }
            table.finish()
        })
    }

    fn html(&self) -> Result<Vec<String>, Error> {
        self.frames(self.input.open()?, |output, frames| {
            let mut report = HtmlReport::default();
            frames.for_each(|frame| report.take(&frame));
            report.write(&self.input.zone().cloned().unwrap_or_else(Zone::local), output)
        })
    }

    fn stacks(
        &self,
        write: impl FnOnce(&Profiles, Box<dyn Write>) -> io::Result<()>,
    ) -> Result<Vec<String>, Error> {
        let (mut reader, mut profiles) = (self.input.open()?, Profiles::default());
        while let Some(frame) = reader.next_frame().map_err(|error| self.input.refusal(error))? {
            profiles.take(&frame);
        }
        if profiles.is_empty() {
            return Err(self.input.failure("it has no time by stack; make a recording with `sparktop why PID --record FILE`, or with `attach` or `run`"));
        }
        self.write(|output| write(&profiles, output)).map(|()| reader.notes())
    }

    fn perfetto(&self) -> Result<Vec<String>, Error> {
        let (reader, mut note) = (self.input.open()?, None);
        let log = reader.eventlog();
        if log.is_some() && self.input.zone().is_some() {
            return Err(Error::Usage("a trace goes to Perfetto whole; leave out the times".into()));
        }
        let notes = self.frames(reader, |output, frames| {
            let mut writer = match log {
                Some(log) => PerfettoWriter::of_trace(output, log)?,
                None => PerfettoWriter::of_frames(output)?,
            };
            for frame in frames {
                writer.frame(&frame)?;
            }
            writer.finish().map(|it| note = it)
        })?;
        Ok(notes.into_iter().chain(note).collect())
    }

    fn gr(&self) -> Result<Vec<String>, Error> {
        let profile = self.profile()?;
        if !self.per_processor {
            let mut notes = Vec::new();
            self.write(|output| profile.write(output).map(|it| notes = it))?;
            return Ok(notes);
        }
        let files = NumberedFiles::named(&self.path, profile.processors())?;
        files.paths().iter().try_for_each(|path| self.input.refuse_as_output(path))?;
        let files = files.create(self.overwrite)?;
        let notes = profile.write_per_processor(|number, bytes| files.append(number, bytes));
        let notes = notes.map_err(|error| Error::Failed(error.to_string()))?;
        files.keep().map(|()| notes)
    }

    fn profile(&self) -> Result<GrProfile, Error> {
        let (input, mut reader) = (&self.input, self.input.open()?);
        let log = reader.eventlog();
        if log.is_some() && input.zone().is_some() {
            return Err(Error::Usage(
                "a .gr profile is of a whole trace; leave out the times".into(),
            ));
        }
        // This refuses what is no recording either, and a `--source` that is not there.
        reader.next_frame().map_err(|error| input.refusal(error))?;
        let Some(log) = log else {
            return Err(input.failure(
                "it holds counters, and a .gr profile needs events; make a trace with --trace FILE",
            ));
        };
        let why = "it has no events of threads, which a .gr profile needs; run with +RTS -lf";
        GrProfile::of(log).ok_or_else(|| input.failure(why))
    }

    fn frames(
        &self,
        mut reader: Reader,
        write: impl FnOnce(Box<dyn Write>, &mut dyn Iterator<Item = Frame>) -> io::Result<()>,
    ) -> Result<Vec<String>, Error> {
        let input = &self.input;
        // What is no recording leaves the output untouched.
        let first = reader.next_frame().map_err(|error| input.refusal(error))?;
        let (refusal, mut covered) = (RefCell::new(None), None);
        let rest = std::iter::from_fn(|| {
            reader.next_frame().map_err(|why| refusal.replace(Some(why))).ok()?
        });
        let mut frames = first.into_iter().chain(rest).inspect(|frame| {
            let both = covered.into_iter().chain(covered_ms(frame));
            covered = both.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        });
        let written = self.write(|output| {
            write(output, &mut frames)?;
            // Half an export must not take the place of a whole one.
            refusal.borrow().as_ref().map_or(Ok(()), |_| Err(io::ErrorKind::InvalidData.into()))
        });
        refusal.take().map_or(written, |refusal| Err(input.refusal(refusal)))?;
        let stretch = input.zone().zip(covered).map(|(zone, (from, to))| zone.stretch(from, to));
        let stretch = stretch.map(|stretch| format!("counted from {stretch}"));
        Ok(stretch.into_iter().chain(reader.notes()).collect())
    }

    /// A reader that has left did not want the rest.
    fn write(&self, write: impl FnOnce(Box<dyn Write>) -> io::Result<()>) -> Result<(), Error> {
        let written = if files::is_standard_stream(&self.path) {
            // A terminal or a pager shows the output where the progress would be.
            if !files::is_stdout_a_file() {
                progress::end();
            }
            write(Box::new(io::stdout()))
        } else {
            let (new, file) = NewFile::create(&self.path, self.overwrite)?;
            write(Box::new(file)).and_then(|()| new.keep())
        };
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(files::cannot_write(&self.path, &error))
            }
            _ => Ok(()),
        }
    }
}
