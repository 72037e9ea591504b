//! What each command does.

mod attach;
mod daemon;
mod diff;
mod export;
mod findings;
mod history;
mod list;
mod numbered;
mod replay;
mod report;
mod simulate;
mod top;
mod why;
mod workloads;

use self::export::Export;
use crate::cli::{Command, Options, Recorded, WatchArgs};
use crate::console::Console;
use crate::error::Error;
use crate::input::Input;
use crate::launch::Launched;
use crate::source::RunningWorkload;
use crate::{output, session};

pub fn run(command: Command, options: &Options, console: &Console) -> Result<(), Error> {
    sparktop::internal::check_environment()?;
    match command {
        Command::Recorded(command) => read(command, options, console)?,
        Command::Daemon(chosen) => daemon::run(&chosen, options, console)?,
        Command::Simulate(chosen) => simulate::run(*chosen, options, console)?,
        Command::Print(text) => console.print(text.trim_end().to_owned()),
        Command::Workloads => workloads::list(options.format, console),
        Command::List { verbose } => list::run(options.format, verbose, console),
        Command::Attach { target } => attach::run(&target, options, console)?,
        Command::Why(chosen) => why::run(chosen, options, console)?,
        Command::Run(run) => {
            let format = output::choose_format(options.format)?;
            let start = || Launched::start(&run, format, options, console);
            session::run(start, output::open(format, options, console)?, options, console)?;
        }
        Command::Watch(chosen) => {
            let output = output::open(output::choose_format(options.format)?, options, console)?;
            watch(chosen, output, options, console)?;
        }
        Command::Top { interval } => top::run(interval, options, console)?,
    }
    Ok(())
}

fn read(command: Recorded, options: &Options, console: &Console) -> Result<(), Error> {
    match command {
        Recorded::Replay { recording, speed } => {
            replay::run(&Input::named(recording)?, speed, options, console)
        }
        Recorded::Report(recording) => report::run(&Input::named(recording)?, options, console),
        Recorded::Diff(chosen) => diff::run(&chosen, options, console),
        Recorded::Export { recording, to, output: path, per_processor } => {
            let (input, overwrite) = (Input::named(recording)?, options.overwrite);
            Export { input, path, overwrite, per_processor }.run(to, console)
        }
        Recorded::Findings { stored, kind } => findings::run(stored, &kind, options, console),
        Recorded::History(stored) => history::run(stored, options.format, console),
    }
}

fn watch(
    WatchArgs { plan, processors }: WatchArgs,
    output: Box<dyn output::Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let start = || RunningWorkload::start(plan, processors, options);
    session::run(start, output, options, console)
}
