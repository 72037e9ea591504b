//! The `sparktop` command.
//!
//! A command opens a [`source`] of frames and an [`output`], and a [`session`] carries the frames
//! from one to the other. No output knows what kind of source it shows.

mod cli;
mod commands;
mod console;
mod control;
mod dashboard;
mod error;
mod fail_on;
mod files;
mod input;
mod judge;
mod launch;
mod look;
mod output;
mod replay;
mod session;
mod source;

use std::io::{self, Write};
use std::process::ExitCode;

use cli::Parsed;
use console::Console;
use error::Error;
use look::Look;

fn main() -> ExitCode {
    if let Some(status) = launch::run_helper_if_asked() {
        return status;
    }
    run().unwrap_or_else(|error| {
        // With stderr closed there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{}", error.line());
        error.status()
    })
}

fn run() -> Result<ExitCode, Error> {
    let (command, options) = match cli::parse(std::env::args_os().collect())? {
        Parsed::Run(command, options) => (command, options),
        Parsed::Answered => return Ok(ExitCode::SUCCESS),
    };
    let console = Console::open(Look::choose(&options.look, |name| std::env::var(name).ok()))?;
    let outcome = commands::run(command, &options, &console);
    Ok(console.close(outcome))
}
