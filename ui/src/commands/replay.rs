//! `replay`: a recording played back, and then its summary.

use sparktop_tools::sources::recording::Track;

use super::report::summary;
use crate::cli::{Format, Options};
use crate::console::{Console, Screen, unless_stopped};
use crate::error::Error;
use crate::fail_on::FailOn;
use crate::input::Input;
use crate::output::{self, JsonOutput, Output, TextOutput, Tui};
use crate::replay;

pub fn run(
    input: &Input,
    speed: Option<f64>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let (format, read) = (output::choose_format(options.format)?, input.clone());
    let start = move || Track::start(read.open()?).map_err(|error| read.refusal(error));
    let Some(track) = unless_stopped(console, start)? else { return Ok(()) };
    let (zone, duration) = (input.zone(), options.duration);
    let played = match format {
        Format::Tui => {
            let mut tui = Tui::new(Screen::open(console, !options.no_mouse)?, console);
            // An excerpt's frames count time from its own start, and events from the log's.
            let log = track.0.eventlog().filter(|_| zone.is_none());
            let played =
                replay::show(track, log, &mut tui, speed.unwrap_or(1.0), duration, zone, console);
            tui.leave();
            played
        }
        Format::Text => {
            replay::print(track, TextOutput::new(console, zone), speed, duration, console)
        }
        Format::Json => replay::print(track, JsonOutput::new(console), speed, duration, console),
    }?;
    console.settle();
    let mut frame = played.summed_up();
    input.date_findings(&mut frame);
    console.report(summary(&frame, zone));
    played.notes.iter().for_each(|note| console.report(input.warning(note)));
    let mut verdict = FailOn::new(&options.fail_on);
    verdict.weigh(&played.of_earlier_runs);
    verdict.weigh(&frame.findings);
    verdict.outcome()
}
