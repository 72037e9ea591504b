//! Waiting for long work without going deaf to signals.

use crossbeam_channel::{bounded, select_biased};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Console, Event, TerminalEvent, progress, spawn, stop_until_continued};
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
            recv(console.events()) -> event => match event.unwrap_or(Event::Quit) {
                Event::Quit if is_stdout_closed() => return Ok(None),
                Event::Quit => return Err(Error::Failed("stopped before the end".to_owned())),
                Event::Failed(error) => return Err(error),
                Event::Terminal(TerminalEvent::Suspend) => {
                    display.clear();
                    stop_until_continued();
                }
                Event::Terminal(_) | Event::Dump => {}
            },
            default(progress::TICK) => display.draw(),
        }
    }
}

fn is_stdout_closed() -> bool {
    let stdout = rustix::stdio::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
}
