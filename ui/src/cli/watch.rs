//! `watch WORKLOAD`. Each workload is a subcommand, made from its entry in the catalogue.

use std::ops::RangeInclusive;

use clap::{Arg, ArgMatches, Command};
use sparktop::internal::MAX_PROCESSORS;
use sparktop_workloads::{WORKLOADS, Workload, WorkloadPlan, find};

use super::values::whole_number;

const EXAMPLES: &str = "\
Examples:
  sparktop watch tour
  sparktop watch hog -p 2 --hold-ms 3000
  sparktop watch cycle --rounds 1000 --format text
  sparktop watch cycle --help      The options of one workload";

/// A workload to run, and how.
#[derive(Debug)]
pub struct WatchArgs {
    pub plan: WorkloadPlan,
    pub processors: Option<usize>,
}

impl WatchArgs {
    pub fn with_defaults(workload: &'static Workload) -> Self {
        Self { plan: WorkloadPlan::new(workload, None), processors: None }
    }

    pub(super) fn from_matches(matches: &ArgMatches) -> Self {
        let (name, matches) = matches.subcommand().expect("the grammar requires a workload");
        let workload = find(name).expect("the grammar is made from the catalogue");
        let number = |name| matches.get_one::<u64>(name).copied();
        let mut plan = WorkloadPlan::new(workload, number("rounds"));
        for setting in workload.settings {
            plan.set(setting.name, number(setting.name).unwrap_or(setting.default));
        }
        Self { plan, processors: number("processors").map(|processors| processors as usize) }
    }
}

pub(super) fn grammar() -> Command {
    let processors = number("processors", 1..=MAX_PROCESSORS as u64)
        .short('p')
        .help("Threads that run tasks [default: SPARKTOP_PROCESSORS, else one per core]");
    let rounds =
        number("rounds", 1..=u64::MAX).help("End after so many rounds [default: until stopped]");
    Command::new("watch")
        .about("Run a built-in workload and watch it")
        .after_help(EXAMPLES)
        .args([processors, rounds].map(|option| option.global(true).help_heading("Run")))
        .subcommand_required(true)
        .subcommand_value_name("WORKLOAD")
        .subcommand_help_heading("Workloads")
        .disable_help_subcommand(true)
        .subcommands(WORKLOADS.iter().map(workload_grammar))
}

fn workload_grammar(workload: &'static Workload) -> Command {
    let Workload { name, about, caption, round, settings, .. } = workload;
    let options = settings.iter().map(|setting| {
        let (least, most) = (setting.accepted.start(), setting.accepted.end());
        number(setting.name, setting.accepted.clone())
            .help(format!("{}, from {least} to {most}", setting.help))
            .default_value(setting.default.to_string())
    });
    Command::new(*name).about(*about).args(options).after_help(format!(
        "{caption}\nOne round is {round}.\n\nExample:\n  sparktop watch {name} -p 2 --duration 30s"
    ))
}

fn number(name: &'static str, accepted: RangeInclusive<u64>) -> Arg {
    // A negative number is then refused as a value, with the range, and not as an unknown option.
    let option = Arg::new(name).long(name).value_name("N").allow_negative_numbers(true);
    option.value_parser(whole_number(accepted))
}
