//! The terminal as a full screen.
//!
//! Ratatui's `Terminal` writes on the calling thread and asks the terminal questions, and either can
//! block for ever. So this keeps the two buffers itself, and spools their difference.

use std::fs::File;
use std::io::{self, IsTerminal};

use crossterm::event::{Event as Input, KeyCode, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use rustix::{stdio, termios};

use super::events::{self, ConsoleEvent, TerminalEvent};
use super::{Console, modes};
use crate::error::Error;

/// Columns and rows beyond this stay blank, which bounds the buffers.
const LARGEST_SIDE: u16 = 1000;

pub struct Screen<'a> {
    console: &'a Console,
    mouse: bool,
    presence: Presence,
    /// What the terminal shows, if that is known.
    shown: Option<Buffer>,
    spare: Buffer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    On,
    /// It takes the terminal as soon as this job is in the foreground.
    Waiting,
    Off,
}

impl<'a> Screen<'a> {
    /// Whether there is a terminal to draw on and to read keys from.
    pub fn is_available() -> bool {
        io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            && (io::stdin().is_terminal() || File::open("/dev/tty").is_ok())
    }

    pub fn open(console: &'a Console, mouse: bool) -> Result<Self, Error> {
        crossterm::style::force_color_output(console.look.has_colour());
        modes::restore_on_panic(console.sender.clone());
        let spare = Buffer::default();
        let mut screen = Self { console, mouse, presence: Presence::Waiting, shown: None, spare };
        screen.enter().map_err(Error::cannot("set up the terminal"))?;
        if io::stdin().is_terminal() {
            let sender = console.sender.clone();
            events::watch_for_hangup(stdio::stdin(), move || {
                drop(sender.send(ConsoleEvent::Quit))
            })?;
        }
        events::forward_input(console.sender.clone())?;
        Ok(screen)
    }

    /// Deals with what concerns the terminal itself, and passes on other input.
    pub fn handle(&mut self, event: TerminalEvent) -> Option<Input> {
        match event {
            TerminalEvent::Input(input) => match control_letter(&input) {
                Some('z') => {
                    self.leave();
                    modes::suspend_job();
                }
                Some('l') => self.shown = None,
                _ => return Some(input),
            },
            TerminalEvent::Resized => self.shown = None,
            TerminalEvent::Suspend => {
                self.leave();
                super::stop_until_continued();
            }
            TerminalEvent::Continued => {
                // After SIGSTOP, which cannot be caught, the shell may have changed any mode.
                self.leave();
                self.presence = Presence::Waiting;
            }
        }
        None
    }

    /// Sends the terminal what differs from the last drawing. A terminal that is behind is skipped.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) {
        let _ = self.enter();
        if self.presence != Presence::On || self.console.is_backed_up() {
            return;
        }
        let area = size();
        let mut next = std::mem::take(&mut self.spare);
        next.resize(area);
        next.reset();
        paint(&mut next);
        self.console.look.adapt(&mut next);

        let mut bytes = Vec::new();
        let shown = self.shown.take().filter(|shown| shown.area == area).unwrap_or_else(|| {
            bytes.extend(modes::CLEAR.as_bytes());
            Buffer::empty(area)
        });
        let mut changes = shown.diff_iter(&next).peekable();
        if changes.peek().is_some() {
            CrosstermBackend::new(&mut bytes).draw(changes).expect("a vector takes any bytes");
        }
        self.console.stdout.send(bytes);
        (self.shown, self.spare) = (Some(next), shown);
    }

    pub fn has_left(&self) -> bool {
        self.presence == Presence::Off
    }

    /// Gives the terminal back as it was. Errors mean that it has gone, and are of no interest.
    pub fn leave(&mut self) {
        if std::mem::replace(&mut self.presence, Presence::Off) == Presence::On {
            self.console.stdout.send(modes::LEAVE);
            self.console.settle();
            if !modes::is_in_background() {
                let _ = disable_raw_mode();
            }
        }
    }

    fn enter(&mut self) -> io::Result<()> {
        if self.presence != Presence::Waiting || modes::is_in_background() || modes::has_panicked()
        {
            return Ok(());
        }
        // Crossterm enables raw mode only if it believes it to be off.
        disable_raw_mode()?;
        enable_raw_mode()?;
        self.console
            .stdout
            .send([modes::ENTER, if self.mouse { modes::MOUSE } else { "" }].concat());
        (self.presence, self.shown) = (Presence::On, None);
        Ok(())
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}

fn control_letter(input: &Input) -> Option<char> {
    let key = input.as_key_event().filter(|key| key.modifiers == KeyModifiers::CONTROL)?;
    if let KeyCode::Char(letter) = key.code { Some(letter) } else { None }
}

/// A terminal that was never told its size, such as a serial line, reports zeros.
fn size() -> Rect {
    let known = termios::tcgetwinsize(stdio::stdout()).ok().map(|size| (size.ws_col, size.ws_row));
    let (columns, rows) = known.filter(|&size| size != (0, 0)).unwrap_or((80, 24));
    Rect::new(0, 0, columns.min(LARGEST_SIDE), rows.min(LARGEST_SIDE))
}
