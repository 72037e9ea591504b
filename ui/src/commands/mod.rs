//! What each command does.

mod attach;
mod daemon;
mod diff;
mod export;
mod history;
mod list;
mod numbered;
mod pick;
mod recordings;
mod simulate;
mod workloads;

use self::attach::Target;
use self::pick::Pick;
use crate::cli::{Command, Format, Options, Watch};
use crate::console::{Console, Screen};
use crate::error::Error;
use crate::source::{Launched, RunningWorkload};
use crate::{output, session};

pub fn run(command: Command, options: &Options, console: &Console) -> Result<(), Error> {
    sparktop::tools::check_environment()?;
    match command {
        Command::Recorded(command) => recordings::run(command, options, console)?,
        Command::Daemon(chosen) => daemon::run(&chosen, options, console)?,
        Command::Simulate(chosen) => simulate::run(*chosen, options, console)?,
        Command::Print(text) => console.print(text.trim_end().to_owned()),
        Command::Workloads => workloads::list(options.format, console),
        Command::List { verbose } => list::run(options.format, verbose, console),
        Command::Attach { target } => attach::run(&target, options, console)?,
        Command::Run(run) => {
            let format = output::choose_format(options.format)?;
            let start = || Launched::start(&run, format, options, console);
            session::run(start, output::open(format, options, console)?, options, console)?;
        }
        Command::Watch(chosen) => {
            let output = output::open(output::choose_format(options.format)?, options, console)?;
            watch(chosen, output, options, console)?;
        }
        Command::Pick if output::choose_format(options.format)? == Format::Tui => {
            let mut screen = Screen::open(console, !options.no_mouse)?;
            let Some(pick) = pick::ask(&mut screen, console)? else { return Ok(()) };
            if options.trace.is_some() && !matches!(pick, Pick::Workload(_)) {
                return Err(Error::Usage(
                    "--trace is for programs that sparktop starts".to_owned(),
                ));
            }
            let output = Box::new(output::Tui::new(screen, console));
            match pick {
                Pick::Workload(it) => watch(Watch::with_defaults(it), output, options, console)?,
                Pick::Program(it) => {
                    Target::Publisher(it).watch(Format::Tui, output, options, console)?
                }
                Pick::Process(it) => {
                    Target::process(it.pid)?.watch(Format::Tui, output, options, console)?
                }
            }
        }
        Command::Pick => {
            refuse_without_a_program(options)?;
            workloads::list(options.format, console);
        }
    }
    Ok(())
}

/// Without the picker, the bare command watches nothing.
fn refuse_without_a_program(options: &Options) -> Result<(), Error> {
    let given = [
        ("--record", options.record.is_some()),
        ("--trace", options.trace.is_some()),
        ("--duration", options.duration.is_some()),
        ("--fail-on", !options.fail_on.is_empty()),
    ];
    given.into_iter().find(|&(_, is_given)| is_given).map_or(Ok(()), |(option, _)| {
        Err(Error::Usage(format!(
            "{option} needs something to watch; name it with `watch`, `attach` or `run`"
        )))
    })
}

fn watch(
    Watch { plan, processors }: Watch,
    output: Box<dyn output::Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let start = || RunningWorkload::start(plan, processors, options);
    session::run(start, output, options, console)
}
