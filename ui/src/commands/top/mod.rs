//! Bare `sparktop`: every process, live on a terminal and else once.

mod live;
mod once;

use std::time::Duration;

use sparktop_inspect::proc::ProcFs;
use sparktop_tools::machine::Machine;
use sparktop_tools::stacks::Purpose;

use crate::cli::{Format, Options};
use crate::console::Console;
use crate::error::Error;
use crate::output;

/// As htop has it.
const INTERVAL: Duration = Duration::from_millis(1500);
/// Rates need a second reading, and the kernel counts the machine's CPU time in hundredths of a second.
const FIRST_INTERVAL: Duration = Duration::from_millis(300);

/// `interval` is the one that the user has asked for.
pub fn run(interval: Option<Duration>, options: &Options, console: &Console) -> Result<(), Error> {
    if options.trace.is_some() {
        return Err(Error::Usage(
            "--trace is for programs that sparktop starts, with `watch` or `run`".to_owned(),
        ));
    }
    let open = |interval, purpose| {
        Machine::open(ProcFs::default(), interval, (!options.no_stacks).then_some(purpose))
            .map_err(Error::cannot("start a thread"))
    };
    match output::choose_format(options.format)? {
        Format::Tui => {
            let interval = interval.unwrap_or(INTERVAL).max(FIRST_INTERVAL);
            live::run(open(interval, Purpose::List)?, interval, options, console)
        }
        _ if options.record.is_some() => Err(Error::Usage(
            "--record needs something to watch; name it with `watch`, `attach` or `run`".to_owned(),
        )),
        format => once::run(open(FIRST_INTERVAL, Purpose::Verdict)?, format, options, console),
    }
}
