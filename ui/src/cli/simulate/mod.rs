//! The arguments of `sparktop simulate`.

mod machine;
mod tuning;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sparktop_tools::sim::Model;

use self::tuning::{Distributed, Fishing, General, SharedMemory};
use super::values::whole_number;
use crate::error::Error;

const EXAMPLES: &str = "\
Examples:
  sparktop watch nqueens -p 1 --rounds 1 --trace queens.eventlog
  sparktop simulate queens.eventlog -p 1,2,8,64
  sparktop simulate queens.eventlog -p 32 --machine gum --latency 20us --stats
  sparktop simulate queens.eventlog -p 64 --trace 64.eventlog && sparktop replay 64.eventlog

A cost is a time such as 75ns or 20us. A bare number is in ns, which stand for GranSim's cycles.";

#[derive(Args, Debug)]
#[command(about = "Predict a traced run on other machines", after_help = EXAMPLES)]
#[command(next_help_heading = None)]
pub struct SimulateArgs {
    /// A trace of sparktop's, or - for stdin
    pub file: PathBuf,

    /// The numbers of processors, with commas between; --record and --trace save the run on the largest
    #[arg(
        short,
        long,
        value_name = "N,…",
        value_delimiter = ',',
        default_value = "1,2,4,8,16,32,64"
    )]
    #[arg(allow_negative_numbers = true, value_parser = whole_number(1..=4096))]
    pub processors: Vec<u64>,

    /// The preset, which the options below change
    #[arg(long, default_value = "shared")]
    machine: Preset,

    /// Also give GranSim's global statistics, and those of each processor
    #[arg(long)]
    pub stats: bool,

    /// Decides all that is random
    #[arg(long, value_name = "N", default_value = "0", value_parser = whole_number(0..=u64::MAX))]
    seed: u64,

    #[command(flatten)]
    general: General,
    #[command(flatten)]
    shared: SharedMemory,
    #[command(flatten)]
    distributed: Distributed,
    #[command(flatten)]
    fishing: Fishing,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Preset {
    /// This runtime's own policy and costs
    Shared,
    /// Unlimited processors and no costs
    Light,
    /// Distributed memory, as in GranSim
    Gransim,
    /// The same, with fishing for work
    Gum,
}

impl SimulateArgs {
    /// Refuses options that the model would ignore.
    pub fn model(&self) -> Result<Model, Error> {
        let model = match self.machine {
            Preset::Shared => Model::Shared,
            Preset::Light => Model::Light,
            Preset::Gransim => Model::GranSim,
            Preset::Gum => Model::Gum,
        };
        let groups = [
            (
                self.general != General::default(),
                model != Model::Light,
                "costs and policies, which are for the other machines",
            ),
            (
                self.shared != SharedMemory::default(),
                model == Model::Shared,
                "shared memory, which need --machine shared",
            ),
            (
                self.distributed != Distributed::default(),
                model.is_distributed(),
                "distributed memory, which need --machine gransim or gum",
            ),
            (
                self.fishing != Fishing::default(),
                model == Model::Gum,
                "fishing, which need --machine gum",
            ),
        ];
        match groups.into_iter().find(|&(is_used, applies, _)| is_used && !applies) {
            Some((.., group)) => Err(Error::Usage(format!(
                "--machine {} has no use for the options of {group}",
                model.name(),
            ))),
            None => Ok(model),
        }
    }
}
