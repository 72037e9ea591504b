//! The command line: what it accepts, and what it comes to.

mod daemon;
mod diff;
mod manual;
mod options;
mod recordings;
mod refusal;
mod retention;
mod run;
mod simulate;
mod unused;
mod values;
mod watch;
mod why;

use std::ffi::OsString;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{Args, FromArgMatches, Subcommand};
pub use daemon::DaemonArgs;
pub use diff::DiffArgs;
pub use options::{ColorChoice, Format, LookOptions, Options, Theme};
pub use recordings::{ExportFormat, Recorded, Recording, Stored};
pub use run::{RunArgs, RuntimeChoice};
pub use simulate::SimulateArgs;
use sparktop_tools::sources::named::processes_named;
use sparktop_tools::sources::socket::find_program;
pub use watch::WatchArgs;
pub use why::WhyArgs;

use crate::error::Error;

const EXAMPLES: &str = "\
Examples:
  sparktop                      List every process, the sick first
  sparktop 4242                 Watch one, as `attach` does
  sparktop why 4242             Say what is wrong with any process, and on which line
  sparktop attach api           Watch your own program, by its name or pid
  sparktop run -- cargo run     Start a program and watch it
  sparktop watch tour           See every workload in turn
  sparktop watch cycle -p 4     Watch one workload on four processors
  sparktop watch churn --duration 10s --format json > frames.jsonl
  sparktop report frames.jsonl  Sum up a recording
  sparktop diff before.jsonl after.jsonl

SIGUSR1 prints the counters to stderr. They are also printed on exit.";

const ATTACH_EXAMPLES: &str = "\
Examples:
  sparktop attach api           A program that publishes, by its name
  sparktop attach 4242          Any process, by its pid
  sparktop attach api --duration 1m --record api.jsonl.zst";

const LIST_EXAMPLES: &str = "\
Examples:
  sparktop list
  sparktop list --verbose       If a program is missing";

const WORKLOADS_EXAMPLES: &str = "\
Examples:
  sparktop workloads
  sparktop workloads --format json";

#[derive(Debug)]
pub enum Command {
    /// With the interval, if one was given.
    Top {
        interval: Option<Duration>,
    },
    Workloads,
    List {
        verbose: bool,
    },
    Attach {
        target: String,
    },
    Run(RunArgs),
    Why(WhyArgs),
    Watch(WatchArgs),
    Daemon(DaemonArgs),
    Simulate(Box<SimulateArgs>),
    Recorded(Recorded),
    /// The completions or the manual page.
    Print(String),
}

#[derive(Debug)]
pub enum Parsed {
    Run(Command, Box<Options>),
    /// Help or the version was asked for, and has been printed.
    Answered,
}

pub fn parse(arguments: Vec<OsString>) -> Result<Parsed, Error> {
    let mut grammar = grammar();
    let matches = match grammar.try_get_matches_from_mut(&arguments) {
        Ok(matches) => matches,
        Err(answer) if !answer.use_stderr() => {
            // A reader that has left did not want the rest.
            let _ = answer.print();
            return Ok(Parsed::Answered);
        }
        Err(error) => return Err(refusal::explain(&error, grammar, &arguments)),
    };
    if let Some(word) = matches
        .get_one::<String>("process")
        .filter(|it| matches.subcommand().is_some() || !is_running(it))
    {
        return Err(refusal::unknown_word(word, &grammar));
    }
    let options = Options::from_arg_matches(&matches)
        .map_err(|error| refusal::explain(&error, grammar, &arguments))?;
    unused::refuse(&matches)?;
    let command = match matches.subcommand() {
        Some(("watch", matches)) => Command::Watch(WatchArgs::from_matches(matches)),
        Some(("list", matches)) => Command::List { verbose: matches.get_flag("verbose") },
        Some(("attach", matches)) => {
            Command::Attach { target: matches.get_one("target").cloned().unwrap_or_default() }
        }
        Some(("run", matches)) => {
            Command::Run(RunArgs::from_arg_matches(matches).expect("the grammar is its own"))
        }
        Some(("why", matches)) => {
            Command::Why(WhyArgs::from_arg_matches(matches).expect("the grammar is its own"))
        }
        Some(("daemon", matches)) => Command::Daemon(
            DaemonArgs::from_arg_matches(matches).expect("the grammar is made from it"),
        ),
        Some(("simulate", matches)) => Command::Simulate(Box::new(
            SimulateArgs::from_arg_matches(matches).expect("the grammar is made from it"),
        )),
        Some(("completions", matches)) => {
            Command::Print(manual::completions(matches, self::grammar()))
        }
        Some(("man", _)) => Command::Print(manual::page(self::grammar())),
        Some(("workloads", _)) => Command::Workloads,
        Some(_) => Command::Recorded(
            Recorded::from_arg_matches(&matches).expect("the grammar has no other commands"),
        ),
        None => match matches.get_one::<String>("process") {
            Some(target) => Command::Attach { target: target.clone() },
            None => Command::Top {
                interval: (matches.value_source("interval") == Some(ValueSource::CommandLine))
                    .then_some(options.interval),
            },
        },
    };
    Ok(Parsed::Run(command, Box::new(options)))
}

/// Any other word is more likely a mistyped command.
fn is_running(word: &str) -> bool {
    word.parse::<u32>().is_ok()
        || !processes_named(word).is_empty()
        || !find_program(word).is_err_and(|it| it.is_absence())
}

fn grammar() -> clap::Command {
    let target = clap::Arg::new("target").value_name("PID|NAME").required(true).help(
        "A pid, the name of a cluster or process, both as PID/NAME, or an id from `sparktop list`",
    );
    let verbose = clap::arg!(-v --verbose "Also say where it looked");
    let command =
        |name, about, examples| clap::Command::new(name).about(about).after_help(examples);
    let attach = command("attach", "Watch a running program", ATTACH_EXAMPLES);
    let list = command("list", "List the programs that publish", LIST_EXAMPLES);
    let process = clap::Arg::new("process")
        .value_name("PID|NAME")
        .help("Watch this program, as `attach` does");
    let live = Options::augment_args(clap::Command::new("sparktop").arg(process))
        .version(env!("CARGO_PKG_VERSION"))
        .about("top for schedulers: watch a work-stealing runtime while it runs")
        .after_help(EXAMPLES)
        .args_override_self(true)
        .subcommand(WhyArgs::augment_args(clap::Command::new("why")))
        .subcommand(watch::grammar())
        .subcommand(attach.arg(target))
        .subcommand(list.arg(verbose))
        .subcommand(RunArgs::augment_args(clap::Command::new("run")))
        .subcommand(command("workloads", "List the built-in workloads", WORKLOADS_EXAMPLES))
        .subcommand(daemon::grammar())
        .subcommand(SimulateArgs::augment_args(clap::Command::new("simulate")));
    Recorded::augment_subcommands(live).subcommands(manual::grammar()).mut_subcommands(unused::hide)
}

#[cfg(test)]
mod tests {
    use sparktop_workloads::WORKLOADS;

    use super::*;

    fn parsed(line: &str) -> Result<Parsed, Error> {
        parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn the_grammar_is_consistent() {
        grammar().debug_assert();
    }

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        let grammar = grammar();
        for command in grammar.get_subcommands().chain([&grammar]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = Vec::from_iter(help.lines().filter(|it| it.starts_with("  sparktop")));
            assert!(examples.iter().any(|it| it.contains(command.get_name())), "{command}");
            for example in examples {
                // Words in quotes are one, and a remark or the shell's part ends the command.
                let ends = ["  ", " >", " |", " &&"];
                let line =
                    ends.iter().fold(example.trim(), |it, end| it.split(end).next().unwrap());
                let words =
                    line.split('\'').enumerate().flat_map(|(place, text)| match place % 2 {
                        0 => text.split_whitespace().collect(),
                        _ => vec![text],
                    });
                let refusal = grammar.clone().try_get_matches_from(words).err();
                assert!(refusal.is_none_or(|it| !it.use_stderr()), "{example}");
            }
        }
    }

    #[test]
    fn shared_options_work_on_either_side_of_the_workload() {
        for line in [
            "sparktop watch -p 3 --interval 1.5s --ascii cycle",
            "sparktop watch cycle -p 3 --interval 1.5 --ascii",
            "sparktop --ascii watch -p 2 --interval 1500ms cycle -p 3",
        ] {
            let Ok(Parsed::Run(Command::Watch(watch), options)) = parsed(line) else {
                panic!("{line} is refused");
            };
            assert_eq!(
                (watch.plan.workload().name, watch.processors),
                ("cycle", Some(3)),
                "{line}"
            );
            assert_eq!((options.interval, options.look.ascii), (Duration::from_millis(1500), true));
        }
    }

    #[test]
    fn every_setting_is_an_option_with_its_own_range() {
        for workload in WORKLOADS {
            for setting in workload.settings {
                let with = |value: u128| {
                    parsed(&format!("sparktop watch {} --{} {value}", workload.name, setting.name))
                };
                let most = u128::from(*setting.accepted.end());
                assert!(with(most).is_ok());
                assert!(with(most + 1).unwrap_err().to_string().contains(setting.name));
            }
        }
    }
}
