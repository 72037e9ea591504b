//! The terminal's modes, and putting them back before a panic prints.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, panic};

use crossbeam_channel::Sender;
use crossterm::terminal::{disable_raw_mode, is_raw_mode_enabled};
use rustix::io::Errno;
use rustix::{process, stdio, termios};

use super::events::ConsoleEvent;
use super::spool::write_all;
use crate::error::Error;

/// The alternate screen, without a cursor.
pub(super) const ENTER: &str = "\x1b[?1049h\x1b[?25l";
/// Buttons, drags and the wheel. Crossterm's own command also reports every movement, which would wake us.
pub(super) const MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
pub(super) const CLEAR: &str = "\x1b[2J";
pub(super) const LEAVE: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l\x1b[0m\x1b[?25h\x1b[?1049l";

/// Set by the panic hook. Drawings that were queued must not land on top of the message.
static PANICKED: AtomicBool = AtomicBool::new(false);

pub(super) fn has_panicked() -> bool {
    PANICKED.load(SeqCst)
}

pub(super) fn write_unless_panicked(bytes: &[u8]) -> rustix::io::Result<()> {
    let _turn = io::stdout().lock();
    if has_panicked() { Ok(()) } else { write_all(stdio::stdout(), bytes) }
}

/// A panic on any thread restores the terminal, prints its message, and ends the session.
pub(super) fn restore_on_panic(events: Sender<ConsoleEvent>) {
    let print_message = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !PANICKED.swap(true, SeqCst) && is_raw_mode_enabled().unwrap_or(false) {
            let _turn = io::stdout().lock();
            let _ = write_all(stdio::stdout(), LEAVE.as_bytes());
            let _ = disable_raw_mode();
        }
        print_message(info);
        let _ = events.send(ConsoleEvent::Failed(Error::Failed("stopped by a panic".to_owned())));
    }));
}

/// Whether a shell has given the terminal to another job. Changing its modes would then stop us.
pub(super) fn is_in_background() -> bool {
    termios::tcgetpgrp(stdio::stdout()).is_ok_and(|group| group != process::getpgrp())
}

pub(super) fn is_terminal_gone() -> bool {
    termios::tcgetwinsize(stdio::stdout()).err() == Some(Errno::IO)
}

/// Sends SIGTSTP as the terminal does outside raw mode: to the whole job, so that the shell also
/// takes over from a script that started us.
pub(super) fn suspend_job() {
    let _ = match termios::tcgetpgrp(stdio::stdout()) {
        Ok(_) => process::kill_current_process_group(process::Signal::TSTP),
        Err(_) => process::kill_process(process::getpid(), process::Signal::TSTP),
    };
}
