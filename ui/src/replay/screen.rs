//! A replay under the dashboard. It starts at once, while another thread reads on.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{after, bounded, never, select_biased};
use sparktop::Frame;
use sparktop::tools::eventlog::EventLog;
use sparktop::tools::recording::{Tape, Track, Zone};

use super::{Playback, Played, indexer, update};
use crate::console::{Console, Event, spawn};
use crate::dashboard::TREND_POINTS;
use crate::error::Error;
use crate::output::{Output, Request, Tui};

/// The time between drawings while anything moves.
const TICK: Duration = Duration::from_millis(100);

pub fn show(
    (mut track, first): (Track, Frame),
    log: Option<EventLog>,
    tui: &mut Tui,
    speed: f64,
    duration: Option<Duration>,
    zone: Option<&Zone>,
    console: &Console,
) -> Result<Played, Error> {
    let tape = Arc::new(Tape::default());
    tape.append(&track, &first).map_err(tape_failed)?;
    let (done, mut loaded) = bounded(1);
    spawn("loader", {
        let tape = Arc::clone(&tape);
        move || drop(done.send(load(&mut track, &tape)))
    })?;

    let mut indexed = log.map_or_else(|| Ok(never()), indexer::start)?;

    let start_ns = first.elapsed_ns;
    let mut playback = Playback {
        start_ns,
        now_ns: start_ns,
        end_ns: start_ns,
        speed,
        paused: false,
        loading: true,
    };
    let mut played = Played::new(first);
    let (deadline, mut fed, mut then) = (duration.map_or_else(never, after), 0, Instant::now());
    loop {
        if console.events().is_empty() {
            let wanted = tape.index_at(playback.now_ns) + 1;
            // The graphs need the frames that lead up to the one shown, and no others.
            let needed_from = wanted.saturating_sub(TREND_POINTS + 1);
            let mut has_jumped = !(needed_from..=wanted).contains(&fed);
            if has_jumped {
                fed = needed_from;
            }
            for index in std::mem::replace(&mut fed, wanted)..wanted {
                let frame = tape.frame(index).map_err(tape_failed)?;
                let is_apart =
                    std::mem::take(&mut has_jumped) || frame.source.id != played.frame.source.id;
                played.advance(frame);
                if is_apart {
                    played.log = tape.findings_until(&played.frame);
                    tui.forget(played.log.clone());
                }
                tui.show(update(&played.frame, zone));
            }
            tui.set_playback(playback);
            tui.refresh();
        }
        let still = !playback.loading && (playback.paused || playback.has_ended());
        let request = select_biased! {
            recv(deadline) -> _ => return Ok(played),
            recv(console.events()) -> event => match event.unwrap_or(Event::Quit) {
                Event::Quit => Some(Request::Quit),
                Event::Dump => Some(Request::Dump),
                Event::Failed(error) => return Err(error),
                Event::Terminal(event) => tui.handle(event),
            },
            recv(loaded) -> notes => {
                played.notes = notes.unwrap_or_default();
                (playback.loading, loaded) = (false, never());
                None
            },
            recv(indexed) -> events => {
                match events {
                    Ok(events) => tui.set_events(events),
                    Err(_) => indexed = never(),
                }
                None
            },
            recv(if still { never() } else { after(TICK) }) -> _ => None,
        };
        playback.end_ns = tape.elapsed_ns(usize::MAX);
        playback.advance(std::mem::replace(&mut then, Instant::now()).elapsed());
        match request {
            Some(Request::Quit) => {
                console.hurry();
                return Ok(played);
            }
            Some(Request::Dump) => tui.dump(played.frame.to_string()),
            Some(Request::Play(control)) => playback.obey(control, &tape),
            Some(Request::Interval(_) | Request::NextSource) | None => {}
        }
    }
}

/// Gives the notes on what was left out.
fn load(track: &mut Track, tape: &Tape) -> Vec<String> {
    while let Some(frame) = track.next() {
        if let Err(error) = tape.append(track, &frame) {
            return [track.notes(), vec![format!("skipped the rest: {}", tape_failed(error))]]
                .concat();
        }
    }
    track.notes()
}

fn tape_failed(error: io::Error) -> Error {
    Error::cannot("use a temporary file in TMPDIR")(error)
}
