//! The arguments of `sparktop diff`.

use std::path::PathBuf;

use clap::Args;
use sparktop_tools::sources::recording::Moment;

use super::recordings::{Recording, When};
use crate::error::Error;

const EXAMPLES: &str = "\
Examples:
  sparktop diff before.jsonl after.jsonl
  sparktop diff one.eventlog two.eventlog --format json
  sparktop diff run.jsonl run.jsonl --source api --source jobs
  sparktop diff api api --from 'yesterday 14:00' --from 14:00 --until +10m

Given once, --source, --from and --until hold for both runs. Given twice, the first is for A.
--fail-on goes by the findings of B.";

#[derive(Args, Debug)]
#[command(about = "Compare two runs", after_help = EXAMPLES, next_help_heading = None)]
pub struct DiffArgs {
    /// A recording, a trace, a Go capture, - for stdin, or a stored program
    a: PathBuf,

    /// The run to compare with it
    b: PathBuf,

    /// Read only the source with this id, name or pid
    #[arg(long)]
    source: Vec<String>,

    /// Read both from the history in this folder [default: the daemon's]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    /// Begin at this time, such as 5s, 02:00 or '10m ago'
    #[arg(long, alias = "since", value_name = "TIME", allow_hyphen_values = true)]
    from: Vec<Moment>,

    /// End at this time, or so long after --from, such as +10m
    #[arg(long, alias = "to", value_name = "TIME", allow_hyphen_values = true)]
    until: Vec<Moment>,
}

impl DiffArgs {
    pub fn sides(&self) -> Result<[Recording; 2], Error> {
        let side = |file: &PathBuf, index| {
            let from = of_side(&self.from, index, "--from")?;
            let until = of_side(&self.until, index, "--until")?;
            Ok::<_, Error>(Recording {
                file: Some(file.clone()),
                source: of_side(&self.source, index, "--source")?,
                store: self.store.clone(),
                when: Box::new(When { from, until }),
            })
        };
        Ok([side(&self.a, 0)?, side(&self.b, 1)?])
    }
}

fn of_side<T: Clone>(values: &[T], index: usize, option: &str) -> Result<Option<T>, Error> {
    if values.len() > 2 {
        return Err(Error::Usage(format!("give {option} once for both runs, or once for each")));
    }
    Ok(values.get(index).or(values.first()).cloned())
}
