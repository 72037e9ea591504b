//! Where frames go: the dashboard, lines of text, or JSON.

pub mod comparison;
mod html;
mod json;
pub mod prediction;
mod recorder;
mod text;
mod tui;
mod verdict;

use std::sync::Arc;

pub use html::HtmlFile;
pub use json::JsonOutput;
pub use recorder::Recorder;
use sparktop::Frame;
use sparktop_model::summary::FullSummary;
pub use text::TextOutput;
pub use tui::{SharedScreen, Tui};
pub use verdict::VerdictOutput;

use crate::cli::{Format, Options};
use crate::console::{self, Console, Screen, TerminalEvent};
use crate::control::Request;
use crate::error::Error;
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

    /// Whether it wants one answer soon, and not how a program that we started ends.
    fn is_verdict(&self) -> bool {
        false
    }

    /// Whether more frames could not change its answer.
    fn has_seen_enough(&self) -> bool {
        false
    }

    /// False if the screen goes on to show something else.
    fn wants_summary(&self) -> bool {
        true
    }

    /// Takes the last frame of each source, once all is over.
    fn sum_up(&mut self, last: &[Arc<Frame>], console: &Console) -> Result<(), Error> {
        if !last.is_empty() {
            console.report(summaries(last));
        }
        Ok(())
    }
}

pub fn summaries(frames: &[Arc<Frame>]) -> String {
    Vec::from_iter(frames.iter().map(|it| FullSummary(it).to_string())).join("\n\n")
}

/// For when nobody looks at frames any more.
pub struct QuietOutput<'a>(pub &'a Console);

impl Output for QuietOutput<'_> {
    fn show(&mut self, _: Update) {}

    fn dump(&mut self, report: String) {
        self.0.dump(report);
    }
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
        Format::Text => Box::new(TextOutput::new(console, None)),
        Format::Json => Box::new(JsonOutput::new(console)),
    })
}
