//! What each command does.

mod pick;
mod workloads;

use crate::cli::{Command, Format, Options, Watch};
use crate::console::{Console, Screen};
use crate::error::Error;
use crate::source::RunningWorkload;
use crate::{output, session};

pub fn run(command: Command, options: &Options, console: &Console) -> Result<(), Error> {
    sparktop::tools::check_environment()?;
    match command {
        Command::Workloads => workloads::list(options.format, console),
        Command::Watch(chosen) => {
            let output = output::open(output::choose_format(options.format)?, options, console)?;
            watch(chosen, output, options, console)?;
        }
        Command::Pick if output::choose_format(options.format)? == Format::Tui => {
            let mut screen = Screen::open(console, !options.no_mouse)?;
            if let Some(workload) = pick::workload(&mut screen, console)? {
                let output = Box::new(output::Tui::new(screen, console));
                watch(Watch::with_defaults(workload), output, options, console)?;
            }
        }
        Command::Pick => workloads::list(options.format, console),
    }
    Ok(())
}

fn watch(
    Watch { plan, processors }: Watch,
    output: Box<dyn output::Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let source = RunningWorkload::start(plan, processors, options.interval)?;
    session::run(Box::new(source), output, options.duration, console)
}
