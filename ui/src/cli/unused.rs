//! The shared options that a command has no use for. They are left out of its help, and refused.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};

use super::Options;
use crate::error::Error;

fn by(command: &str) -> impl Iterator<Item = &'static str> + use<> {
    let ids = match command {
        "attach" => "trace",
        "why" => "interval trace no_mouse",
        "replay" => "record trace overwrite",
        "simulate" => "interval duration fail_on no_mouse",
        "export" => "interval duration format record trace fail_on no_mouse",
        "report" | "diff" | "findings" => "interval duration record trace overwrite no_mouse",
        "list" | "workloads" | "history" => {
            "interval duration record trace fail_on overwrite no_mouse"
        }
        "daemon" => "format record trace fail_on overwrite no_mouse color theme",
        "completions" | "man" => {
            "interval duration format record trace fail_on overwrite no_mouse ascii color theme"
        }
        _ => "",
    };
    let of_stacks = match command {
        "" | "attach" | "run" | "watch" | "why" => "",
        "daemon" => "allow_pause",
        _ => "no_stacks allow_pause",
    };
    ids.split_whitespace().chain(of_stacks.split_whitespace())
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
    let bare = if matches.contains_id("process") { "attach" } else { "" };
    let command = matches.subcommand_name().unwrap_or(bare);
    match by(command).find(|id| matches.value_source(id) == Some(ValueSource::CommandLine)) {
        Some(id) => {
            Err(Error::Usage(format!("`{command}` has no use for --{}", id.replace('_', "-"))))
        }
        None => Ok(()),
    }
}
