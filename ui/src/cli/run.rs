//! The arguments of `sparktop run`.

use std::ffi::OsString;
use std::process::Command;

use clap::{Args, ValueEnum};

#[derive(Args, Debug)]
#[command(about = "Start a program and watch it; exits with its status")]
#[command(after_help = "Example:\n  sparktop run --record run.jsonl -- cargo run --release")]
pub struct Run {
    /// What to watch in a program that does not publish
    #[arg(long, default_value = "auto")]
    pub runtime: Runtime,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Runtime {
    /// The scheduler of a Go or Haskell binary, or of `go run`, else the kernel's view
    Auto,
    /// Go's scheduler, also behind a script or another wrapper
    Go,
    /// GHC's eventlog, also behind a wrapper; the program must have been linked with it
    Ghc,
    /// The kernel's view of its threads
    Os,
}

impl Run {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }
}
