//! What can happen to the process from outside, and the threads that wait for it.

use std::os::fd::AsFd;

use crossbeam_channel::Sender;
use crossterm::event::{self as input, MouseEventKind};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::spawn;
use crate::error::Error;

#[derive(Debug)]
pub enum ConsoleEvent {
    /// A signal to end, or the reader or terminal has gone.
    Quit,
    Dump,
    Failed(Error),
    Terminal(TerminalEvent),
}

#[derive(Debug)]
pub enum TerminalEvent {
    Input(input::Event),
    Resized,
    Suspend,
    Continued,
}

pub(super) fn forward_input(events: Sender<ConsoleEvent>) -> Result<(), Error> {
    spawn("input", move || {
        while let Ok(event) = input::read() {
            let matters = match &event {
                input::Event::Key(key) => !key.is_release(),
                input::Event::Mouse(mouse) => !matches!(mouse.kind, MouseEventKind::Up(_)),
                _ => false,
            };
            if matters {
                let _ = events.send(ConsoleEvent::Terminal(TerminalEvent::Input(event)));
            }
        }
        let _ = events.send(ConsoleEvent::Quit);
    })
    .map(drop)
}

/// Notices at once that the other end of a pipe or terminal has closed. The next write may be an
/// hour away, SIGHUP need not come, and crossterm takes a dead terminal for a quiet one.
pub(super) fn watch_for_hangup(
    stream: impl AsFd + Send + 'static,
    on_hangup: impl FnOnce() + Send + 'static,
) -> Result<(), Error> {
    spawn("hangup", move || {
        let mut watched = [PollFd::new(&stream, PollFlags::empty())];
        if retry_on_intr(|| poll(&mut watched, None)).is_ok()
            && watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
        {
            on_hangup();
        }
    })
    .map(drop)
}
