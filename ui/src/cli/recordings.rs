//! The commands that read a recording.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use crate::replay::SPEEDS;

#[derive(Debug, Subcommand)]
pub enum Recorded {
    /// Play a recording back
    #[command(after_help = "Example:\n  sparktop replay run.jsonl.zst --speed 4")]
    Replay {
        #[command(flatten)]
        recording: Recording,

        /// So many times as fast as it happened [default: 1, but text and JSON do not wait]
        #[arg(long, value_name = "TIMES", allow_hyphen_values = true, value_parser = speed)]
        speed: Option<f64>,
    },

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

fn speed(text: &str) -> Result<f64, String> {
    let speed = text.trim_end_matches(['x', '×']).parse().ok().filter(|it| SPEEDS.contains(it));
    speed.ok_or_else(|| format!("a number from {} to {}", SPEEDS.start(), SPEEDS.end()))
}
