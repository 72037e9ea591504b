//! A replay under the dashboard. It starts at once, while another thread reads on.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{after, bounded, never, select_biased};
use sparktop::Frame;
use sparktop_tools::sources::eventlog::EventLog;
use sparktop_tools::sources::recording::{FrameCache, Track, Zone};

use super::{Played, indexer, update};
use crate::console::{Console, ConsoleEvent, spawn};
use crate::control::{Playback, Request};
use crate::dashboard::TREND_POINTS;
use crate::error::Error;
use crate::output::{Output, Tui};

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
    let cache = Arc::new(FrameCache::default());
    cache.append(&track, &first).map_err(cache_failed)?;
    let (done, mut loaded) = bounded(1);
    spawn("loader", {
        let cache = Arc::clone(&cache);
        move || drop(done.send(load(&mut track, &cache)))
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
    let (mut listed_until_ns, mut was_loading) = (None, true);
    loop {
        if console.events().is_empty() {
            let wanted = cache.index_at(playback.now_ns) + 1;
            // The graphs need the frames that lead up to the one shown, and no others.
            let needed_from = wanted.saturating_sub(TREND_POINTS + 1);
            let mut has_jumped = !(needed_from..=wanted).contains(&fed);
            if has_jumped {
                fed = needed_from;
            }
            for index in std::mem::replace(&mut fed, wanted)..wanted {
                let frame = cache.frame(index).map_err(cache_failed)?;
                let is_apart =
                    std::mem::take(&mut has_jumped) || frame.source.id != played.frame.source.id;
                played.advance(frame);
                if is_apart {
                    played.run.log = cache.findings_until(&played.frame);
                    tui.forget(played.run.log.clone());
                }
                tui.show(update(&played.frame, zone));
            }
            if listed_until_ns.replace(playback.end_ns) != Some(playback.end_ns)
                || was_loading != playback.loading
            {
                tui.set_recorded(cache.findings());
                was_loading = playback.loading;
            }
            tui.set_playback(playback);
            tui.refresh();
        }
        let still = !playback.loading && (playback.paused || playback.has_ended());
        let request = select_biased! {
            recv(deadline) -> _ => return Ok(played),
            recv(console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                ConsoleEvent::Quit => Some(Request::Quit),
                ConsoleEvent::Dump => Some(Request::Dump),
                ConsoleEvent::Failed(error) => return Err(error),
                ConsoleEvent::Terminal(event) => tui.handle(event),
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
        playback.end_ns = cache.elapsed_ns(usize::MAX);
        playback.advance(std::mem::replace(&mut then, Instant::now()).elapsed());
        match request {
            Some(Request::Quit | Request::Leave | Request::Back) => {
                console.stop_waiting_for_readers();
                return Ok(played);
            }
            Some(Request::Dump) => tui.dump(played.frame.to_string()),
            Some(Request::Play(control)) => playback.obey(control, &cache),
            Some(Request::Interval(_) | Request::NextSource) | None => {}
        }
    }
}

/// Gives the notes on what was left out.
fn load(track: &mut Track, cache: &FrameCache) -> Vec<String> {
    while let Some(frame) = track.next() {
        if let Err(error) = cache.append(track, &frame) {
            return [track.notes(), vec![format!("skipped the rest: {}", cache_failed(error))]]
                .concat();
        }
    }
    track.notes()
}

fn cache_failed(error: io::Error) -> Error {
    Error::cannot("use a temporary file in TMPDIR")(error)
}
