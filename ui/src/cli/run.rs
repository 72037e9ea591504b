//! The arguments of `sparktop run`.

use std::ffi::OsString;
use std::process::Command;

use clap::Args;

#[derive(Args, Debug)]
#[command(about = "Start a program and watch it; exits with its status")]
#[command(after_help = "Example:\n  sparktop run --record run.jsonl -- cargo run --release")]
pub struct Run {
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

impl Run {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }
}
