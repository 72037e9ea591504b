//! The arguments of `sparktop run`.

use std::ffi::OsString;
use std::process::Command;

use clap::{Args, ValueEnum};

#[derive(Args, Debug)]
#[command(about = "Start a program and watch it; exits with its status")]
#[command(after_help = "Example:\n  sparktop run --record run.jsonl -- cargo run --release")]
pub struct RunArgs {
    /// What to watch in a program that does not publish
    #[arg(long, default_value = "auto")]
    pub runtime: RuntimeChoice,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub(super) words: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RuntimeChoice {
    /// The scheduler of a Go or Haskell binary, or of `go run`, else the kernel's view
    Auto,
    /// The scheduler of every Go program that the command starts
    Go,
    /// GHC's eventlog, also behind a wrapper, by GHCRTS; every Haskell program that inherits that must have been linked with it
    Ghc,
    /// The kernel's view of its threads
    Os,
}

impl RunArgs {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }
}
