//! The shared options that a command has no use for. They are left out of its help, and refused.

use std::str::SplitWhitespace;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};

use super::Options;
use crate::error::Error;

fn by(command: &str) -> SplitWhitespace<'static> {
    let ids = match command {
        "attach" => "trace",
        "replay" => "record trace overwrite",
        "simulate" => "interval duration fail_on no_mouse",
        "export" => "interval duration format record trace fail_on no_mouse",
        "report" | "diff" => "interval duration record trace overwrite no_mouse",
        "list" | "workloads" | "history" => {
            "interval duration record trace fail_on overwrite no_mouse"
        }
        "daemon" => "format record trace fail_on overwrite no_mouse color theme",
        "completions" | "man" => {
            "interval duration format record trace fail_on overwrite no_mouse ascii color theme"
        }
        _ => "",
    };
    ids.split_whitespace()
}

/// A copy of a shared option. In a command it takes the place of the original.
pub(super) fn shared(id: &str) -> Arg {
    let all = Options::augment_args(Command::default());
    all.get_arguments().find(|it| it.get_id() == id).cloned().expect("the option is declared")
}

pub(super) fn hide(command: Command) -> Command {
    let unused = by(command.get_name());
    command.args(unused.map(|id| shared(id).hide(true)))
}

pub(super) fn refuse(matches: &ArgMatches) -> Result<(), Error> {
    let command = matches.subcommand_name().unwrap_or_default();
    match by(command).find(|id| matches.value_source(id) == Some(ValueSource::CommandLine)) {
        Some(id) => {
            Err(Error::Usage(format!("`{command}` has no use for --{}", id.replace('_', "-"))))
        }
        None => Ok(()),
    }
}
