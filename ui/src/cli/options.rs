//! The options that every command shares.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use sparktop_model::finding::FindingKind;

use super::values;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// Time between frames, such as 100ms, 1.5s or 2m
    #[arg(long, global = true, value_name = "TIME", allow_hyphen_values = true)]
    #[arg(default_value = "250ms", value_parser = values::interval)]
    pub interval: Duration,

    /// Stop after this long [default: until stopped]
    #[arg(long, global = true, value_name = "TIME", allow_hyphen_values = true)]
    #[arg(value_parser = values::duration)]
    pub duration: Option<Duration>,

    /// The dashboard, plain text, or an object per line [default: tui for frames on a terminal, else text]
    #[arg(long, global = true)]
    pub format: Option<Format>,

    /// Also write the frames to a file, compressed if its name ends in .zst
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,

    /// Write every event to a file, as a GHC eventlog; for `watch`, `run` and `simulate`
    #[arg(long, global = true, value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// Exit with 3 if there was a finding of this kind; give several, or `any`
    #[arg(long, global = true, value_name = "KIND", value_delimiter = ',', value_parser = kinds())]
    pub fail_on: Vec<Kinds>,

    /// Read nothing of a program's memory, and so show no stacks or tasks
    #[arg(long, global = true)]
    pub no_stacks: bool,

    /// Where perf events are forbidden, stop running threads for a moment to read their stacks
    #[arg(long, global = true)]
    pub allow_pause: bool,

    /// Replace the file to be written if it exists
    #[arg(long, global = true)]
    pub overwrite: bool,

    /// Leave the mouse to the terminal, for selecting text
    #[arg(long, global = true)]
    pub no_mouse: bool,

    #[command(flatten)]
    pub look: LookOptions,
}

/// One kind, or with `None` any.
pub type Kinds = Option<FindingKind>;

pub(super) fn kinds() -> impl TypedValueParser<Value = Kinds> {
    let words = FindingKind::ALL.iter().map(|kind| kind.word()).chain(["any"]);
    PossibleValuesParser::new(words)
        .map(|word| FindingKind::ALL.iter().copied().find(|it| it.word() == word))
}

#[derive(Args, Clone, Debug, Default)]
pub struct LookOptions {
    /// Use ASCII only [default: when the locale is not UTF-8]
    #[arg(long, global = true)]
    pub ascii: bool,

    /// How many colours to use; auto honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", alias = "colour", default_value = "auto")]
    pub color: ColorChoice,

    /// The terminal's background; auto is readable on both
    #[arg(long, global = true, default_value = "auto")]
    pub theme: Theme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Tui,
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum ColorChoice {
    #[default]
    Auto,
    Always,
    Never,
    #[value(name = "16")]
    Basic,
    #[value(name = "256")]
    Indexed,
    Truecolor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Theme {
    #[default]
    Auto,
    Dark,
    Light,
}
