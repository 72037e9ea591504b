//! The main loop: carries frames from a source to an output until something ends it.
//!
//! Nothing here waits for a reader or a terminal, so a signal is always answered.

use std::time::Duration;

use crossbeam_channel::{after, never, select_biased};

use crate::cli::Options;
use crate::console::{Console, Event};
use crate::error::Error;
use crate::output::{Output, Recorder, Request};
use crate::source::Source;

/// Every way of ending comes through here, and so prints the summary once.
pub fn run(
    source: Box<dyn Source>,
    mut output: Box<dyn Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let recorder = options.record.as_ref().map(|path| Recorder::start(path, options.overwrite));
    let mut recorder = recorder.transpose()?;
    let watched = watch(&*source, &mut *output, &mut recorder, options.duration, console);
    output.leave();
    let ending = source.finish();
    let recorded = recorder.map_or(Ok(None), |mut recorder| {
        recorder.record(&ending.last.frame);
        recorder.finish()
    });
    output.show(ending.last.clone());
    console.settle();
    console.report(ending.last.frame.to_string());
    for warning in ending.warning.iter().chain(recorded.iter().flatten()) {
        console.report(format!("sparktop: {warning}"));
    }
    ending.outcome.and(watched).and(recorded.map(drop))
}

fn watch(
    source: &dyn Source,
    output: &mut dyn Output,
    recorder: &mut Option<Recorder>,
    duration: Option<Duration>,
    console: &Console,
) -> Result<(), Error> {
    let deadline = duration.map_or_else(never, after);
    let mut lapses = source.lapses();
    loop {
        let request = select_biased! {
            recv(deadline) -> _ => return Ok(()),
            recv(console.events()) -> event => match event.unwrap_or(Event::Quit) {
                Event::Quit => Some(Request::Quit),
                Event::Dump => Some(Request::Dump),
                Event::Failed(error) => return Err(error),
                Event::Terminal(event) => output.handle(event),
            },
            recv(lapses) -> lapse => {
                match lapse {
                    Ok(lapse) => output.lapse(lapse),
                    Err(_) => lapses = never(),
                }
                None
            },
            recv(source.updates()) -> update => {
                let Ok(update) = update else { return Ok(()) };
                // Frames that came faster than they can be drawn share one drawing.
                let waiting = source.updates().len();
                for update in [update].into_iter().chain(source.updates().try_iter().take(waiting)) {
                    recorder.iter_mut().for_each(|recorder| recorder.record(&update.frame));
                    output.show(update);
                }
                None
            }
        };
        match request {
            Some(Request::Quit) => {
                console.hurry();
                return Ok(());
            }
            Some(Request::Dump) => output.dump(source.snapshot().to_string()),
            Some(Request::Interval(interval)) => source.set_interval(interval),
            Some(Request::Play(_)) | None => {}
        }
        if console.events().is_empty() {
            output.refresh();
        }
    }
}
