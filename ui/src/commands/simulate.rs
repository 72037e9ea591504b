//! `simulate`: reads a trace's graph, predicts, and saves a run if asked to.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::path::{Path, PathBuf};

use sparktop_tools::sim::{Graph, Machine, Prediction, SaveError, save};
use sparktop_tools::sources::recording::{Reader, Writer};

use crate::cli::{Format, Options, SimulateArgs};
use crate::console::{Console, progress, unless_stopped};
use crate::error::Error;
use crate::files::{self, NewFile};
use crate::input::Input;
use crate::output::prediction;

pub fn run(chosen: SimulateArgs, options: &Options, console: &Console) -> Result<(), Error> {
    let (model, input, has_statistics) =
        (chosen.model()?, Input::file(chosen.file.clone()), chosen.stats);
    let saving = Saving {
        trace: options.trace.clone(),
        record: options.record.clone(),
        overwrite: options.overwrite,
    };
    saving.check(&input)?;
    let predicted = unless_stopped(console, move || {
        let why =
            "it is no trace, so it has no graph of what waited for what; make one with --trace";
        let mut log = input.eventlog()?.ok_or_else(|| input.failure(why))?;
        let graph = Graph::read(&mut log).map_err(|error| input.failure(error))?;
        let (machine, counts) = (
            chosen.machine(model, &graph),
            Vec::from_iter(chosen.processors.iter().map(|&it| it as u32)),
        );
        progress::begin("simulating", || None);
        let prediction = Prediction::make(&graph, &machine, &counts, chosen.stats);
        let prediction = prediction.map_err(|error| input.failure(error))?;
        progress::begin("saving the simulated run", || None);
        saving.save(&graph, &machine, counts.into_iter().max().unwrap_or(1))?;
        Ok(prediction)
    })?;
    if let Some(predicted) = predicted {
        console.print(match options.format {
            Some(Format::Json) => serde_json::to_string(&predicted).expect("it has a JSON form"),
            _ => console.look.text(prediction::text(&predicted, model, has_statistics)),
        });
    }
    Ok(())
}

struct Saving {
    trace: Option<PathBuf>,
    record: Option<PathBuf>,
    overwrite: bool,
}

impl Saving {
    /// Before the long part.
    fn check(&self, input: &Input) -> Result<(), Error> {
        if self.trace.is_some() && self.trace == self.record {
            return Err(Error::Usage("--record and --trace need a file each".to_owned()));
        }
        for path in self.trace.iter().chain(&self.record) {
            if files::is_standard_stream(path) {
                return Err(Error::Usage("--record and --trace need a file".to_owned()));
            }
            input.refuse_as_output(path)?;
            if path.exists() && !self.overwrite {
                NewFile::create(path, false)?;
            }
        }
        Ok(())
    }

    /// The recording is made from the trace, so that the two agree.
    fn save(&self, graph: &Graph, machine: &Machine, processors: u32) -> Result<(), Error> {
        let write = |path: &Path, file: &File| {
            let saved = save(graph, machine, processors, BufWriter::new(file));
            saved.map_err(|error| match error {
                SaveError::Io(error) => files::cannot_write(path, &error),
                _ => Error::Failed(format!("cannot save the run: {error}")),
            })
        };
        if let Some(path) = &self.trace {
            let (new, file) = NewFile::create(path, self.overwrite)?;
            write(path, &file)?;
            new.keep().map_err(|error| files::cannot_write(path, &error))?;
        }
        let Some(path) = &self.record else { return Ok(()) };
        let mut trace = tempfile::tempfile().map_err(Error::cannot("make a temporary file"))?;
        write(path, &trace)?;
        trace.rewind().map_err(Error::cannot("read a temporary file"))?;
        let (new, file) = NewFile::create(path, self.overwrite)?;
        record(trace, file, files::wants_compression(path))
            .and_then(|()| Ok(new.keep()?))
            .map_err(|error| files::cannot_write(path, &error))
    }
}

fn record(trace: File, file: File, compressed: bool) -> Result<(), Box<dyn std::error::Error>> {
    let (mut reader, mut writer) = (Reader::new(trace, None)?, Writer::new(file, compressed)?);
    while let Some(frame) = reader.next_frame()? {
        writer.write(&frame)?;
    }
    Ok(writer.finish().map(drop)?)
}
