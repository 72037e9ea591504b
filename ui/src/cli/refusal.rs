//! Turning clap's errors, which take several lines, into one line that says what is accepted.

use std::error::Error as _;
use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::error::Error;

pub(super) fn explain(error: &clap::Error, mut grammar: Command, arguments: &[OsString]) -> Error {
    grammar.build();
    // The innermost command that the arguments name is the one whose choices are of interest.
    let command = arguments
        .iter()
        .skip(1)
        .take_while(|argument| *argument != "--")
        .fold(&grammar, |command, argument| command.find_subcommand(argument).unwrap_or(command));
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let option = argument.split(' ').next().unwrap_or_default();
    let noun = command.get_subcommand_value_name().unwrap_or("command").to_lowercase();
    let subcommands = list(command.get_subcommands().map(|it| it.get_name().to_owned()));

    Error::Usage(match error.kind() {
        ErrorKind::ValueValidation => {
            let accepted = error.source().map(ToString::to_string).unwrap_or_default();
            format!("{option} must be {accepted}, not `{value}`")
        }
        ErrorKind::InvalidValue => match (context(ContextKind::ValidValue), value.is_empty()) {
            (choices, _) if choices.is_empty() => format!("{option} needs a value: {argument}"),
            (choices, true) => format!("{option} needs one of {choices}"),
            (choices, false) => format!("{option} must be one of {choices}, not `{value}`"),
        },
        ErrorKind::InvalidSubcommand => {
            let name = context(ContextKind::InvalidSubcommand);
            format!("unknown {noun} `{name}`; choose one of {subcommands}")
        }
        ErrorKind::UnknownArgument
            if command.get_name() == grammar.get_name() && !argument.starts_with('-') =>
        {
            let words = arguments.iter().skip(1).map(|it| it.to_string_lossy());
            return unknown_word(
                &words.take_while(|it| *it != argument).last().unwrap_or(argument.as_str().into()),
                command,
            );
        }
        ErrorKind::MissingSubcommand => {
            format!("`{}` needs a {noun}; choose one of {subcommands}", command.get_name())
        }
        ErrorKind::MissingRequiredArgument => format!("`{}` needs {argument}", command.get_name()),
        ErrorKind::UnknownArgument => {
            let options = command.get_arguments().filter(|it| !it.is_hide_set());
            let options = options.filter_map(|it| it.get_long());
            let options = list(options.map(|long| format!("--{long}")));
            format!("unexpected `{argument}`; `{}` accepts {options}", command.get_name())
        }
        _ => {
            let message = error.to_string();
            let first_line = message.lines().next().unwrap_or_default();
            format!("{}; see --help", first_line.trim_start_matches("error: "))
        }
    })
}

/// For a first word that is neither a command nor a program.
pub(super) fn unknown_word(word: &str, grammar: &Command) -> Error {
    let commands = list(grammar.get_subcommands().map(|it| it.get_name().to_owned()));
    Error::Usage(format!(
        "unknown command `{word}`; choose one of {commands}, or name a running process"
    ))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
