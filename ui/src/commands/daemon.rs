//! `daemon`: runs the library's daemon until a signal or `--duration` ends it.

use std::net::TcpListener;
use std::sync::Arc;

use crossbeam_channel::{after, never, select_biased};
use signal_hook::consts::SIGXFSZ;
use sparktop_model::units::printable;
use sparktop_tools::daemon::{Daemon, LazyStore};

use super::attach::open_process;
use crate::cli::{self, Options};
use crate::console::{Console, ConsoleEvent, TerminalEvent, stop_until_continued};
use crate::error::Error;

pub fn run(chosen: &cli::DaemonArgs, options: &Options, console: &Console) -> Result<(), Error> {
    // A limit on the size of files is then a failed write, like a full disk.
    signal_hook::flag::register(SIGXFSZ, Arc::default())
        .map_err(Error::cannot("handle signals"))?;
    let processes =
        chosen.pid.iter().map(|&pid| open_process(pid, options)).collect::<Result<Vec<_>, _>>()?;
    let dir = chosen.store.clone().unwrap_or_else(sparktop_tools::daemon::store::default_dir);
    let history = LazyStore::open(dir.clone(), chosen.retention.limits())
        .map_err(|error| Error::Failed(error.to_string()))?;
    let cannot_listen =
        |error| Error::Failed(format!("cannot listen on {}: {error}", chosen.listen));
    let listener = TcpListener::bind(chosen.listen).map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let daemon = Daemon::start(listener, history, options.interval, !options.no_stacks)
        .and_then(|daemon| {
            processes.into_iter().try_for_each(|it| daemon.follow(it)).map(|()| daemon)
        })
        .map_err(Error::cannot("start a thread"))?;
    console.report(format!("sparktop: listening on http://{address}"));
    console.report(printable(&format!("sparktop: keeping history in {}", dir.display())));

    let outcome = attend(&daemon, options, console);
    let summary = daemon.finish();
    log(None, &daemon, console);
    console.report(summary);
    outcome
}

fn attend(daemon: &Daemon, options: &Options, console: &Console) -> Result<(), Error> {
    let deadline = options.duration.map_or_else(never, after);
    loop {
        select_biased! {
            recv(deadline) -> _ => return Ok(()),
            recv(console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                ConsoleEvent::Quit => {
                    console.stop_waiting_for_readers();
                    return Ok(());
                }
                ConsoleEvent::Dump => console.dump(daemon.dump()),
                ConsoleEvent::Failed(error) => return Err(error),
                ConsoleEvent::Terminal(TerminalEvent::Suspend) => stop_until_continued(),
                ConsoleEvent::Terminal(_) => {}
            },
            recv(daemon.notes()) -> note => log(note.ok(), daemon, console),
        }
    }
}

/// Writes all the notes that wait at once, so that a burst does not count as a backlog.
fn log(first: Option<String>, daemon: &Daemon, console: &Console) {
    let notes = first.into_iter().chain(daemon.notes().try_iter().take(daemon.notes().len()));
    let lines = Vec::from_iter(notes.map(|note| format!("sparktop: {note}")));
    if !lines.is_empty() {
        console.log(lines.join("\n"));
    }
}
