//! The commands that read a recording.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

#[derive(Debug, Subcommand)]
pub enum Recorded {
    /// Print the summary of a recording, or with --format json its last frame
    #[command(after_help = "Example:\n  sparktop report run.jsonl.zst")]
    Report(Recording),

    /// Convert a recording for other tools
    #[command(after_help = "Example:\n  sparktop export run.jsonl.zst --to csv -o run.csv")]
    Export {
        #[command(flatten)]
        recording: Recording,

        /// The form to write
        #[arg(long, value_name = "FORM")]
        to: Target,

        /// The file to write, or - for stdout
        #[arg(short, long, value_name = "OUT", default_value = "-")]
        output: PathBuf,
    },
}

#[derive(Args, Clone, Debug)]
pub struct Recording {
    /// A recording, or - for stdin
    pub file: PathBuf,

    /// Read only the source with this id, name or pid
    #[arg(long)]
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Target {
    Csv,
}
