//! The main loop: carries frames from a source to an output until something ends it.
//!
//! Nothing here waits for a reader or a terminal, so a signal is always answered.

use std::time::Duration;

use crossbeam_channel::{after, never, select_biased};

use crate::console::{Console, Event};
use crate::error::Error;
use crate::output::{Output, Request};
use crate::source::Source;

/// Every way of ending comes through here, and so prints the summary once.
pub fn run(
    source: Box<dyn Source>,
    mut output: Box<dyn Output + '_>,
    duration: Option<Duration>,
    console: &Console,
) -> Result<(), Error> {
    let watched = watch(&*source, &mut *output, duration, console);
    output.leave();
    let ending = source.finish();
    output.show(ending.last.clone());
    console.settle();
    console.report(ending.last.frame.to_string());
    if let Some(warning) = ending.warning {
        console.report(format!("sparktop: {warning}"));
    }
    ending.outcome.and(watched)
}

fn watch(
    source: &dyn Source,
    output: &mut dyn Output,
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
                output.show(update);
                // Frames that came faster than they can be drawn share one drawing.
                let waiting = source.updates().len();
                source.updates().try_iter().take(waiting).for_each(|update| output.show(update));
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
            None => {}
        }
        if console.events().is_empty() {
            output.refresh();
        }
    }
}
