//! The commands that read a recording.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crossbeam_channel::{bounded, select_biased};
use sparktop::tools::recording::{CsvWriter, Track, last_frames, principal};

use crate::cli::{Format, Options, Recorded, Recording, Target};
use crate::console::{self, Console, Event, Screen, TerminalEvent};
use crate::error::Error;
use crate::output::{self, Output, Tui};
use crate::{files, replay};

pub fn run(command: Recorded, options: &Options, console: &Console) -> Result<(), Error> {
    if options.record.is_some() {
        return Err(Error::Usage("--record is for live programs, not for recordings".to_owned()));
    }
    match command {
        Recorded::Replay { recording, speed } => play(&recording, speed, options, console),
        Recorded::Report(recording) => report(&recording, options.format, console),
        Recorded::Export { recording, to: Target::Csv, output } => {
            let (input, overwrite) = (recording.clone(), options.overwrite);
            let notes = unless_stopped(console, move || export(&input, &output, overwrite))?;
            notes.iter().flatten().for_each(|note| console.report(recording.warning(note)));
            Ok(())
        }
    }
}

fn play(
    recording: &Recording,
    speed: Option<f64>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let (format, input) = (output::choose_format(options.format)?, recording.clone());
    let start = move || Track::start(input.open()?).map_err(|error| input.failure(error));
    let Some(track) = unless_stopped(console, start)? else { return Ok(()) };
    let played = if format == Format::Tui {
        let mut tui = Tui::new(Screen::open(console, !options.no_mouse)?, console);
        let played = replay::show(track, &mut tui, speed.unwrap_or(1.0), options.duration, console);
        tui.leave();
        played?
    } else {
        let mut output = output::open(format, options, console)?;
        replay::print(track, &mut *output, speed, options.duration, console)?
    };
    console.settle();
    console.report(played.frame.to_string());
    played.notes.iter().for_each(|note| console.report(recording.warning(note)));
    Ok(())
}

fn report(recording: &Recording, format: Option<Format>, console: &Console) -> Result<(), Error> {
    let input = recording.clone();
    let read = unless_stopped(console, move || {
        let mut reader = input.open()?;
        let frames = last_frames(&mut reader).map_err(|error| input.failure(error))?;
        Ok((frames, reader.skipped().notes()))
    })?;
    let Some((frames, mut notes)) = read else { return Ok(()) };
    if format != Some(Format::Json) {
        let summaries: Vec<_> = frames.iter().map(ToString::to_string).collect();
        console.print(console.look.text(summaries.join("\n\n")));
    } else if let Some(frame) = principal(&frames) {
        console.print(serde_json::to_string(frame).expect("a frame always has a JSON form"));
        if frames.len() > 1 {
            let (count, name) = (frames.len(), &frame.source.name);
            notes.push(format!("of {count} sources this is `{name}`; --source picks another"));
        }
    }
    console.settle();
    notes.iter().for_each(|note| console.report(recording.warning(note)));
    Ok(())
}

/// Gives the notes on what was skipped.
fn export(recording: &Recording, path: &Path, overwrite: bool) -> Result<Vec<String>, Error> {
    let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    if identity(path).is_some_and(|output| identity(&recording.file) == Some(output)) {
        return Err(recording.failure("it is the output too"));
    }
    let mut reader = recording.open()?;
    // What is no recording leaves the output untouched.
    let first = reader.next_frame().map_err(|error| recording.failure(error))?;
    let output: Box<dyn Write> = if files::is_standard_stream(path) {
        Box::new(io::stdout())
    } else {
        Box::new(files::create(path, overwrite)?)
    };
    let written = CsvWriter::new(output).and_then(|mut table| {
        let rest = std::iter::from_fn(|| reader.next_frame().ok()?);
        first.into_iter().chain(rest).try_for_each(|frame| table.write(&frame))?;
        table.finish()
    });
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(files::cannot_write(path, &error))
        }
        _ => Ok(reader.skipped().notes()),
    }
}

/// Does work that can block on another thread, so that signals are answered. It gives `None` if
/// the reader of stdout has left.
fn unless_stopped<T: Send + 'static>(
    console: &Console,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<Option<T>, Error> {
    let (done, outcome) = bounded(1);
    console::spawn("reader", move || drop(done.send(work())))?;
    loop {
        select_biased! {
            recv(outcome) -> outcome => {
                return outcome.map_err(|_| Error::Failed("the reader panicked".to_owned()))?.map(Some);
            }
            recv(console.events()) -> event => match event.unwrap_or(Event::Quit) {
                Event::Quit if is_stdout_closed() => return Ok(None),
                Event::Quit => return Err(Error::Failed("stopped before the end".to_owned())),
                Event::Failed(error) => return Err(error),
                Event::Terminal(TerminalEvent::Suspend) => console::stop_until_continued(),
                Event::Terminal(_) | Event::Dump => {}
            },
        }
    }
}

fn is_stdout_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = rustix::stdio::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
}
