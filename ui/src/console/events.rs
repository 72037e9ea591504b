//! What can happen to the process from outside, and the threads that wait for it.

use std::os::fd::AsFd;

use crossbeam_channel::Sender;
use crossterm::event::{self as input, MouseEventKind};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH};
use signal_hook::iterator::Signals;

use super::spawn;
use crate::error::Error;

#[derive(Debug)]
pub enum Event {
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

pub(super) fn forward_signals(events: Sender<Event>) -> Result<(), Error> {
    let handled = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP, SIGCONT, SIGWINCH];
    // Under `nohup` the run is meant to outlive its terminal.
    let handled = handled.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(SIGHUP));
    let mut signals = Signals::new(handled).map_err(Error::cannot("handle signals"))?;
    spawn("signals", move || {
        for signal in &mut signals {
            let _ = events.send(match signal {
                SIGUSR1 => Event::Dump,
                SIGTSTP => Event::Terminal(TerminalEvent::Suspend),
                SIGCONT => Event::Terminal(TerminalEvent::Continued),
                SIGWINCH => Event::Terminal(TerminalEvent::Resized),
                _ => Event::Quit,
            });
        }
    })
    .map(drop)
}

/// Only Linux tells this without `sigaction`. Elsewhere the answer is no.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

pub(super) fn forward_input(events: Sender<Event>) -> Result<(), Error> {
    spawn("input", move || {
        while let Ok(event) = input::read() {
            let matters = match &event {
                input::Event::Key(key) => !key.is_release(),
                input::Event::Mouse(mouse) => !matches!(mouse.kind, MouseEventKind::Up(_)),
                _ => false,
            };
            if matters {
                let _ = events.send(Event::Terminal(TerminalEvent::Input(event)));
            }
        }
        let _ = events.send(Event::Quit);
    })
    .map(drop)
}

/// Notices at once that the other end of a pipe or terminal has closed. The next write may be an
/// hour away, SIGHUP need not come, and crossterm takes a dead terminal for a quiet one.
pub(super) fn watch_for_hangup(
    stream: impl AsFd + Send + 'static,
    events: Sender<Event>,
) -> Result<(), Error> {
    spawn("hangup", move || {
        let mut watched = [PollFd::new(&stream, PollFlags::empty())];
        if retry_on_intr(|| poll(&mut watched, None)).is_ok()
            && watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
        {
            let _ = events.send(Event::Quit);
        }
    })
    .map(drop)
}

/// Does what SIGTSTP would have done had it not been caught.
pub fn stop_until_continued() {
    let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
}
