//! Waiting for long work without going deaf to signals.

use crossbeam_channel::{bounded, select_biased};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Console, ConsoleEvent, TerminalEvent, progress, spawn, stop_until_continued};
use crate::error::Error;

/// Does work that can block on another thread, so that signals are answered, and shows its
/// [`progress`]. It gives `None` if the reader of stdout has left.
pub fn unless_stopped<T: Send + 'static>(
    console: &Console,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<Option<T>, Error> {
    let (done, outcome) = bounded(1);
    spawn("reader", move || drop(done.send(work())))?;
    let mut display = progress::Display::new(console);
    loop {
        select_biased! {
            recv(outcome) -> outcome => {
                return outcome.map_err(|_| Error::Failed("the reader panicked".to_owned()))?.map(Some);
            }
            recv(console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                ConsoleEvent::Quit if is_stdout_closed() => return Ok(None),
                ConsoleEvent::Quit => return Err(Error::Failed("stopped before the end".to_owned())),
                ConsoleEvent::Failed(error) => return Err(error),
                ConsoleEvent::Terminal(TerminalEvent::Suspend) => {
                    display.clear();
                    stop_until_continued();
                }
                ConsoleEvent::Terminal(_) | ConsoleEvent::Dump => {}
            },
            default(progress::TICK) => display.draw(),
        }
    }
}

fn is_stdout_closed() -> bool {
    let stdout = rustix::stdio::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
}
