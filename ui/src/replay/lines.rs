//! A replay as text or JSON. It waits for a slow reader, and so skips no frame.

use std::time::{Duration, Instant};

use crossbeam_channel::{after, bounded, never, select_biased};
use sparktop::Frame;
use sparktop_tools::sources::recording::Track;

use super::{Played, update};
use crate::console::{Console, ConsoleEvent, spawn};
use crate::error::Error;
use crate::output::Output;

/// How soon to look again at a reader that is behind.
const RETRY: Duration = Duration::from_millis(2);

/// Without a `speed`, it goes as fast as it is read.
pub fn print(
    (mut track, first): (Track, Frame),
    mut output: impl Output,
    speed: Option<f64>,
    duration: Option<Duration>,
    console: &Console,
) -> Result<Played, Error> {
    let (start_ns, started) = (first.elapsed_ns, Instant::now());
    let (sender, frames) = bounded(4);
    let reader = spawn("reader", move || {
        while let Some(frame) = track.next() {
            if let Some(speed) = speed {
                let due = Duration::from_nanos(track.place_ns() - start_ns).div_f64(speed);
                std::thread::sleep(due.saturating_sub(started.elapsed()));
            }
            if sender.send(frame).is_err() {
                break;
            }
        }
        track.notes()
    })?;

    let mut played = Played::new(first);
    output.show(update(&played.frame, None));
    let (deadline, no_frames) = (duration.map_or_else(never, after), never());
    loop {
        let (next, retry) =
            if console.is_backed_up() { (&no_frames, after(RETRY)) } else { (&frames, never()) };
        select_biased! {
            recv(deadline) -> _ => return Ok(played),
            recv(console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                ConsoleEvent::Quit => {
                    console.stop_waiting_for_readers();
                    return Ok(played);
                }
                ConsoleEvent::Dump => output.dump(played.frame.to_string()),
                ConsoleEvent::Failed(error) => return Err(error),
                ConsoleEvent::Terminal(event) => _ = output.handle(event),
            },
            recv(next) -> frame => {
                let Ok(frame) = frame else { break };
                played.advance(frame);
                output.show(update(&played.frame, None));
            },
            recv(retry) -> _ => {},
        }
    }
    played.notes = reader.join().map_err(|_| Error::Failed("the reader panicked".to_owned()))?;
    Ok(played)
}
