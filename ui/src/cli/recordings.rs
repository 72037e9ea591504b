//! The commands that read a recording.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use sparktop_tools::sources::recording::{Moment, Period};

use super::DiffArgs;
use super::options::{Kinds, kinds};
use crate::control::SPEEDS;

#[derive(Debug, Subcommand)]
pub enum Recorded {
    /// Play back a recording, or a program's history
    #[command(mut_arg("until", |until| until.alias("to")))]
    #[command(
        after_help = "Examples:\n  sparktop replay run.jsonl.zst --speed 4\n  sparktop replay api --from '10m ago'"
    )]
    Replay {
        #[command(flatten)]
        recording: Recording,

        /// So many times as fast as it happened [default: 1, but text and JSON do not wait]
        #[arg(long, value_name = "TIMES", allow_hyphen_values = true, value_parser = speed)]
        speed: Option<f64>,
    },

    /// Print the summary of a recording or of a program's history, or with --format json its last frame
    #[command(mut_arg("until", |until| until.alias("to")))]
    #[command(
        after_help = "Examples:\n  sparktop report run.jsonl.zst\n  sparktop report api --from 02:00 --until 02:10"
    )]
    Report(Recording),

    Diff(Box<DiffArgs>),

    /// Convert a recording, a trace or a program's history for other tools
    #[command(
        after_help = "Examples:\n  sparktop export run.jsonl.zst --to html -o run.html\n  sparktop export run.jsonl.zst --to csv -o run.csv"
    )]
    Export {
        #[command(flatten)]
        recording: Recording,

        /// The form to write
        #[arg(long, value_name = "FORM")]
        to: ExportFormat,

        /// The file to write, or - for stdout
        #[arg(short, long, value_name = "OUT", default_value = "-")]
        output: PathBuf,

        /// With --to gr, write GUM's form: for -o run.gr, the files run.000.gr, run.001.gr and so on
        #[arg(long)]
        per_processor: bool,
    },

    /// List what the daemon has stored
    #[command(mut_arg("until", |until| until.alias("to")))]
    #[command(after_help = "Example:\n  sparktop history api --from yesterday")]
    History(Stored),

    /// Search the daemon's history for what went wrong, in all programs
    #[command(mut_arg("until", |until| until.alias("to")))]
    #[command(
        after_help = "Examples:\n  sparktop findings --from 'yesterday 18:00'\n  sparktop findings api --kind deadlock,hog"
    )]
    Findings {
        #[command(flatten)]
        stored: Stored,

        /// List only those of this kind; give several
        #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kinds())]
        kind: Vec<Kinds>,
    },
}

#[derive(Args, Clone, Debug)]
pub struct Recording {
    /// A recording, - for stdin, a store's folder, or the name, pid or id of a stored program
    #[arg(value_name = "FILE|PROGRAM", required_unless_present_any = ["store", "source", "from", "until"])]
    pub file: Option<PathBuf>,

    /// Read only the source with this id, name or pid
    #[arg(long)]
    pub source: Option<String>,

    /// Read the history in this folder [default: the daemon's]
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,

    #[command(flatten)]
    pub when: Box<When>,
}

#[derive(Args, Debug)]
pub struct Stored {
    /// List only the runs with this name, pid or id; or a store's folder
    #[arg(value_name = "PROGRAM|DIR")]
    pub program: Option<String>,

    /// The folder of the history [default: the daemon's]
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,

    #[command(flatten)]
    pub when: Box<When>,
}

#[derive(Args, Clone, Debug)]
pub struct When {
    /// Begin at this time, such as 02:00, 'yesterday 23:50', '2026-03-01 02:00 UTC' or '10m ago'
    #[arg(long, alias = "since", value_name = "TIME", allow_hyphen_values = true)]
    pub(super) from: Option<Moment>,

    /// End at this time, or so long after --from, such as +10m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub(super) until: Option<Moment>,
}

impl When {
    pub fn period(&self) -> Period {
        Period::new(self.from.clone(), self.until.clone())
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ExportFormat {
    /// A row for each processor of each frame
    Csv,
    /// Chrome's JSON trace format, for ui.perfetto.dev
    Perfetto,
    /// GranSim's profile, of a trace or a GHC eventlog
    Gr,
    /// One page with the verdict, graphs and a flame graph, for a browser
    Html,
    /// Time on and off the CPU by stack, for `go tool pprof`
    Pprof,
    /// The same as folded stacks, for inferno and other flame graphs
    Folded,
}

fn speed(text: &str) -> Result<f64, String> {
    let speed = text.trim_end_matches(['x', '×']).parse().ok().filter(|it| SPEEDS.contains(it));
    speed.ok_or_else(|| format!("a number from {} to {}", SPEEDS.start(), SPEEDS.end()))
}
