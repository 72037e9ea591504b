//! Where frames go: the dashboard, lines of text, or JSON.

pub mod comparison;
mod json;
pub mod prediction;
mod recorder;
mod text;
mod tui;

use std::time::Duration;

pub use json::Json;
pub use recorder::Recorder;
use sparktop::Frame;
pub use text::Text;
pub use tui::Tui;

use crate::cli::{Format, Options};
use crate::console::{self, Console, Screen, TerminalEvent};
use crate::error::Error;
use crate::replay::Control;
use crate::source::{Lapse, Pane, Update};

/// No method may wait long for a reader.
pub trait Output {
    /// Takes the next frame. The last may come after [`Self::leave`].
    fn show(&mut self, update: Update);

    /// Takes a frame of another cluster than the one on show.
    fn aside(&mut self, _: &Frame) {}

    /// Learns that another cluster is on show, and its latest frame.
    fn turn_to(&mut self, _: Update) {}

    /// Takes the state and the output of a program that we started.
    fn pane(&mut self, _: Pane) {}

    /// Learns that frames have stopped coming, or come again. A stream shows that by itself.
    fn lapse(&mut self, _: Option<Lapse>) {}

    /// Takes the report that SIGUSR1 asked for.
    fn dump(&mut self, report: String);

    fn handle(&mut self, event: TerminalEvent) -> Option<Request> {
        if matches!(event, TerminalEvent::Suspend) {
            console::stop_until_continued();
        }
        None
    }

    /// Nothing more is waiting, so this is the time to draw.
    fn refresh(&mut self) {}

    /// Gives back the terminal.
    fn leave(&mut self) {}
}

/// What the user asks of the session through an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Quit,
    Dump,
    Interval(Duration),
    NextSource,
    /// Only in a replay.
    Play(Control),
}

pub fn choose_format(asked: Option<Format>) -> Result<Format, Error> {
    match (asked, Screen::is_available()) {
        (Some(Format::Tui), false) => Err(Error::Usage(
            "--format tui needs a terminal; without one, use --format text or json".to_owned(),
        )),
        (Some(format), _) => Ok(format),
        (None, true) => Ok(Format::Tui),
        (None, false) => Ok(Format::Text),
    }
}

pub fn open<'a>(
    format: Format,
    options: &Options,
    console: &'a Console,
) -> Result<Box<dyn Output + 'a>, Error> {
    Ok(match format {
        Format::Tui => Box::new(Tui::new(Screen::open(console, !options.no_mouse)?, console)),
        Format::Text => Box::new(Text::new(console, None)),
        Format::Json => Box::new(Json(console)),
    })
}
