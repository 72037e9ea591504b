//! The commands that read a recording.

use crossbeam_channel::{bounded, select_biased};
use serde_json::json;
use sparktop::Frame;
use sparktop::tools::recording::{Track, Zone, last_frames, principal};

use super::export::Export;
use crate::cli::{Format, Options, Recorded};
use crate::console::{self, Console, Event, Screen, TerminalEvent, progress};
use crate::error::Error;
use crate::files::Input;
use crate::output::{self, Output, Tui};
use crate::replay;
use crate::verdict::Verdict;

pub fn run(command: Recorded, options: &Options, console: &Console) -> Result<(), Error> {
    if options.record.is_some() {
        return Err(Error::Usage("--record is for live programs, not for recordings".to_owned()));
    }
    match command {
        Recorded::Replay { recording, speed } => {
            play(&Input::named(recording)?, speed, options, console)
        }
        Recorded::Report(recording) => report(&Input::named(recording)?, options, console),
        Recorded::Diff(chosen) => super::diff::run(&chosen, options, console),
        Recorded::Export { recording, to, output: path, per_processor } => {
            let (input, overwrite) = (Input::named(recording)?, options.overwrite);
            Export { input, path, overwrite, per_processor }.run(to, console)
        }
        Recorded::History(stored) => super::history::run(stored, options.format, console),
    }
}

fn play(
    input: &Input,
    speed: Option<f64>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let (format, read) = (output::choose_format(options.format)?, input.clone());
    let start = move || Track::start(read.open()?).map_err(|error| read.refusal(error));
    let Some(track) = unless_stopped(console, start)? else { return Ok(()) };
    let played = if format == Format::Tui {
        let mut tui = Tui::new(Screen::open(console, !options.no_mouse)?, console);
        let speed = speed.unwrap_or(1.0);
        // An excerpt's frames count time from its own start, and events from the log's.
        let log = track.0.eventlog().filter(|_| input.zone().is_none());
        let played =
            replay::show(track, log, &mut tui, speed, options.duration, input.zone(), console);
        tui.leave();
        played?
    } else {
        let mut output = output::open(format, options, console)?;
        replay::print(track, &mut *output, speed, options.duration, console)?
    };
    console.settle();
    let mut frame = played.summed_up();
    clock(input).date_findings(&mut frame);
    console.report(summary(&frame, input.zone()));
    played.notes.iter().for_each(|note| console.report(input.warning(note)));
    let mut verdict = Verdict::new(&options.fail_on);
    [&played.of_earlier_runs, played.log.findings()]
        .into_iter()
        .for_each(|it: &[_]| verdict.weigh(it));
    verdict.outcome()
}

fn report(input: &Input, options: &Options, console: &Console) -> Result<(), Error> {
    let read = input.clone();
    let read = unless_stopped(console, move || {
        let mut reader = read.open()?;
        let frames = last_frames(&mut reader).map_err(|error| read.refusal(error))?;
        Ok((frames, reader.notes()))
    })?;
    let Some((mut frames, mut notes)) = read else { return Ok(()) };
    let (mut verdict, clock) = (Verdict::new(&options.fail_on), clock(input));
    for frame in &mut frames {
        verdict.weigh(&frame.findings);
        clock.date_findings(frame);
    }
    let (count, zone) = (frames.len(), input.zone());
    if zone.is_some() && frames.iter().any(|frame| frame.elapsed_ns == 0) {
        notes.push("a run has only one frame in the range, so nothing of it is counted".to_owned());
    }
    if options.format != Some(Format::Json) {
        // Each frame is dropped at once, with the histograms that its summary has unpacked.
        let summaries: Vec<_> = frames.into_iter().map(|frame| summary(&frame, zone)).collect();
        console.print(console.look.text(summaries.join("\n\n")));
        if zone.is_some() && count > 1 {
            notes.push(format!("there are {count} runs, each with its own summary"));
        }
    } else if let Some(frame) = principal(&frames) {
        console.print(as_json(frame, &frames, zone));
        if count > 1 {
            let name = &frame.source.name;
            let id = zone.map(|_| format!(" (id {})", frame.source.id)).unwrap_or_default();
            notes.push(format!("of {count} sources this is `{name}`{id}; --source picks another"));
        }
    }
    console.settle();
    notes.iter().for_each(|note| console.report(input.warning(note)));
    verdict.outcome()
}

/// The zone of the findings' times.
fn clock(input: &Input) -> Zone {
    input.zone().cloned().unwrap_or_else(Zone::local)
}

/// The wall-clock times between which a frame's counts were made.
pub(super) fn covered_ms(frame: &Frame) -> Option<(u64, u64)> {
    frame.source.started_unix_ms.zip(frame.unix_ms())
}

fn summary(frame: &Frame, zone: Option<&Zone>) -> String {
    match zone.zip(covered_ms(frame)) {
        Some((zone, (from, until))) => format!("from {}\n{frame}", zone.stretch(from, until)),
        None => frame.to_string(),
    }
}

/// With a zone, the frame also says what time it covers, and which other runs there were.
fn as_json(frame: &Frame, all: &[Frame], zone: Option<&Zone>) -> String {
    let mut json = serde_json::to_string(frame).expect("a frame always has a JSON form");
    if let Some(zone) = zone {
        let times = |frame| {
            let (from, until) = covered_ms(frame).unzip();
            let [from, until] = [from, until].map(|ms| ms.map(|ms| zone.timestamp(ms)));
            json!({ "id": frame.source.id, "from": from, "until": until })
        };
        let mut range = times(frame);
        range["time_zone"] = zone.name().into();
        range["others"] =
            all.iter().filter(|it| it.source.id != frame.source.id).map(times).collect();
        json.insert_str(json.len() - 1, &format!(",\"range\":{range}"));
    }
    json
}

/// Does work that can block on another thread, so that signals are answered, and shows its
/// [`progress`]. It gives `None` if the reader of stdout has left.
pub(super) fn unless_stopped<T: Send + 'static>(
    console: &Console,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<Option<T>, Error> {
    let (done, outcome) = bounded(1);
    console::spawn("reader", move || drop(done.send(work())))?;
    let mut display = progress::Display::new(console);
    loop {
        select_biased! {
            recv(outcome) -> outcome => {
                return outcome.map_err(|_| Error::Failed("the reader panicked".to_owned()))?.map(Some);
            }
            recv(console.events()) -> event => match event.unwrap_or(Event::Quit) {
                Event::Quit if is_stdout_closed() => return Ok(None),
                Event::Quit => return Err(Error::Failed("stopped before the end".to_owned())),
                Event::Failed(error) => return Err(error),
                Event::Terminal(TerminalEvent::Suspend) => {
                    display.clear();
                    console::stop_until_continued();
                }
                Event::Terminal(_) | Event::Dump => {}
            },
            default(progress::TICK) => display.draw(),
        }
    }
}

fn is_stdout_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = rustix::stdio::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
}
