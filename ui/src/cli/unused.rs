//! The shared options that a command has no use for. They are left out of its help, and refused.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};

use super::Options;
use crate::error::Error;

fn by(command: &str) -> &'static [&'static str] {
    match command {
        "daemon" => {
            &["format", "record", "trace", "overwrite", "no_mouse", "color", "theme", "fail_on"]
        }
        "list" | "workloads" => {
            &["record", "trace", "overwrite", "interval", "duration", "fail_on"]
        }
        "attach" | "replay" | "report" => &["trace"],
        "export" | "history" => &["trace", "fail_on"],
        "simulate" => &["interval", "duration", "no_mouse"],
        "diff" => &["record", "trace", "overwrite", "interval", "duration", "no_mouse"],
        "completions" | "man" => &[
            "format",
            "record",
            "trace",
            "overwrite",
            "interval",
            "duration",
            "no_mouse",
            "fail_on",
            "ascii",
            "color",
            "theme",
        ],
        _ => &[],
    }
}

/// A copy of a shared option. In a command it takes the place of the original.
pub(super) fn shared(id: &str) -> Arg {
    let all = Options::augment_args(Command::default());
    all.get_arguments().find(|it| it.get_id() == id).cloned().expect("the option is declared")
}

pub(super) fn hide(command: Command) -> Command {
    let unused = by(command.get_name());
    command.args(unused.iter().map(|id| shared(id).hide(true)))
}

pub(super) fn refuse(matches: &ArgMatches) -> Result<(), Error> {
    let command = matches.subcommand_name().unwrap_or_default();
    match by(command).iter().find(|id| matches.value_source(id) == Some(ValueSource::CommandLine)) {
        Some(id) => {
            Err(Error::Usage(format!("`{command}` has no use for --{}", id.replace('_', "-"))))
        }
        None => Ok(()),
    }
}
