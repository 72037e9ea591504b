//! The arguments of `sparktop why`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::{RunArgs, RuntimeChoice};

const EXAMPLES: &str = "\
Examples:
  sparktop why 4242             Watch a process for 5 s, and say what is wrong
  sparktop why api --duration 30s --html api.html
  sparktop why -- ./server      Start a program, and watch it until it ends or deadlocks
  sparktop why api --format json --fail-on any";

#[derive(Args, Debug)]
#[command(about = "Say what is wrong with a program, and on which line", after_help = EXAMPLES)]
pub struct WhyArgs {
    /// A running process, by its pid or name
    #[arg(value_name = "PID|NAME", required_unless_present = "words", conflicts_with = "words")]
    pub target: Option<String>,

    /// Also write the verdict, graphs and a flame graph as one page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,

    /// What to watch in a program that it starts and that does not publish
    #[arg(long, default_value = "auto", conflicts_with = "target")]
    runtime: RuntimeChoice,

    /// A program to start, and its arguments
    #[arg(value_name = "COMMAND", last = true)]
    words: Vec<OsString>,
}

impl WhyArgs {
    /// For when there is no target.
    pub fn into_run(self) -> RunArgs {
        RunArgs { runtime: self.runtime, words: self.words }
    }
}
