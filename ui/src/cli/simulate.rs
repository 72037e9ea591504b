//! The arguments of `sparktop simulate`, and the machine that they describe.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sparktop::tools::sim::{Costs, Graph, Machine, Migration, Model, SparkPriority};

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
pub struct Simulate {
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

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Costs and policies (all but light)")]
struct General {
    /// Start from no costs at all
    #[arg(long)]
    no_costs: bool,
    /// To offer a spark [default: as measured in the trace]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    spark_cost: Option<u64>,
    /// To create a thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    create_cost: Option<u64>,
    /// To queue a new thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    queue_cost: Option<u64>,
    /// To give a thread the processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    schedule_cost: Option<u64>,
    /// To take the processor from a thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    deschedule_cost: Option<u64>,
    /// To unblock a thread on the same processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    unblock_cost: Option<u64>,
    /// Whether idle processors take runnable threads [default: never, but before-sparks for shared]
    #[arg(long, value_name = "WHEN")]
    migrate: Option<Migrate>,
    /// Threads take turns of one time slice
    #[arg(long)]
    fair: bool,
    /// The length of those turns; implies --fair [default: 1us]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = slice)]
    time_slice: Option<u64>,
    /// Which spark is taken first [default: ignored]
    #[arg(long, value_name = "BY")]
    spark_priority: Option<Priority>,
    /// Make no spark that was recorded to be smaller
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    cutoff: Option<u64>,
    /// Run the largest thread first
    #[arg(long)]
    thread_priority: bool,
    /// Sparks in each pool [default: 4096]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=1 << 30))]
    pool: Option<u64>,
    /// Which spark a full pool drops [default: new]
    #[arg(long, value_name = "WHICH")]
    discard: Option<Discard>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Shared memory (shared)")]
struct SharedMemory {
    /// To take work from another processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    steal_cost: Option<u64>,
    /// To wake a sleeping processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    wake_cost: Option<u64>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Distributed memory (gransim and gum)")]
struct Distributed {
    /// For a message to arrive; also sets the next two, to twice and once as much
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    latency: Option<u64>,
    /// For a request for data to go and its answer to come
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    fetch_cost: Option<u64>,
    /// To unblock a thread on another processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    global_unblock_cost: Option<u64>,
    /// For each further packet of a message
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    packet_cost: Option<u64>,
    /// To pack a message
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pack_cost: Option<u64>,
    /// To tidy up after sending it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    tidy_cost: Option<u64>,
    /// To unpack it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    unpack_cost: Option<u64>,
    /// During a fetch: 0 wait, 1 run other threads, 2 also start sparks, 3 steal sparks, 4 and threads
    #[arg(long, value_name = "N", value_parser = whole_number(0..=4))]
    fetch_strategy: Option<u64>,
    /// Fetch all closures at once, and not one by one
    #[arg(long)]
    bulk_fetch: bool,
    /// The closures in a packet; implies --bulk-fetch [default: 1024]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=1 << 30))]
    packet_size: Option<u64>,
    /// The closures that a thread fetches from where it was made; no trace knows this [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(0..=1 << 20))]
    input_size: Option<u64>,
    /// The closures in a result; nor this [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(0..=1 << 20))]
    result_size: Option<u64>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Fishing (gum)")]
struct Fishing {
    /// Requests for work that a processor may have under way [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=64))]
    fishes: Option<u64>,
    /// Ask the processors in turn, and not at random
    #[arg(long)]
    fish_in_order: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Migrate {
    Never,
    AfterSparks,
    BeforeSparks,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Priority {
    Ignored,
    Size,
    Inverse,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Discard {
    New,
    Old,
}

/// In picoseconds.
fn cost(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("", 1e3), ("ns", 1e3), ("us", 1e6), ("µs", 1e6), ("ms", 1e9), ("s", 1e12)];
    let factor = units.into_iter().find(|&(name, _)| name == unit).map(|(_, factor)| factor);
    let picoseconds =
        number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor);
    let accepted = picoseconds.filter(|it| (0.0..=1e13).contains(it));
    accepted.map(|it| it.round() as u64).ok_or("a time from 0 to 10s, such as 75ns or 20us")
}

fn slice(text: &str) -> Result<u64, &'static str> {
    cost(text).ok().filter(|&it| it >= 100_000).ok_or("a time from 100ns to 10s")
}

impl Simulate {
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

    pub fn machine(&self, model: Model, graph: &Graph) -> Machine {
        let Self { general, distributed, fishing, .. } = self;
        let preset = Machine::preset(model, graph);
        let small = |value: Option<u64>| value.map(|value| value as u32);
        Machine {
            model,
            costs: self.costs(if general.no_costs { Costs::default() } else { preset.costs }),
            fetch_strategy: distributed.fetch_strategy.map_or(preset.fetch_strategy, |it| it as u8),
            packet_size: small(distributed.packet_size)
                .or(distributed.bulk_fetch.then_some(Machine::PACKET_SIZE)),
            input_size: small(distributed.input_size).unwrap_or(preset.input_size),
            result_size: small(distributed.result_size).unwrap_or(preset.result_size),
            migration: match general.migrate {
                None => preset.migration,
                Some(Migrate::Never) => Migration::Never,
                Some(Migrate::AfterSparks) => Migration::AfterSparks,
                Some(Migrate::BeforeSparks) => Migration::BeforeSparks,
            },
            time_slice: general.time_slice.or(general.fair.then_some(Machine::TIME_SLICE)),
            fishes: small(fishing.fishes).unwrap_or(preset.fishes),
            fishes_in_order: fishing.fish_in_order,
            spark_priority: match general.spark_priority {
                None | Some(Priority::Ignored) => SparkPriority::Ignored,
                Some(Priority::Size) => SparkPriority::Size,
                Some(Priority::Inverse) => SparkPriority::Inverse,
                Some(Priority::Random) => SparkPriority::Random,
            },
            cutoff_ns: general.cutoff.unwrap_or(0) / 1000,
            thread_priority: general.thread_priority,
            pool: general.pool.map_or(preset.pool, |it| it as usize),
            discards_old: general.discard == Some(Discard::Old),
            seed: self.seed,
        }
    }

    fn costs(&self, preset: Costs) -> Costs {
        let Self { general, shared, distributed, .. } = self;
        let preset = distributed.latency.map_or(preset, |latency| preset.with_latency(latency));
        Costs {
            spark: general.spark_cost.unwrap_or(preset.spark),
            create: general.create_cost.unwrap_or(preset.create),
            queue: general.queue_cost.unwrap_or(preset.queue),
            schedule: general.schedule_cost.unwrap_or(preset.schedule),
            deschedule: general.deschedule_cost.unwrap_or(preset.deschedule),
            unblock: general.unblock_cost.unwrap_or(preset.unblock),
            steal: shared.steal_cost.unwrap_or(preset.steal),
            wake: shared.wake_cost.unwrap_or(preset.wake),
            latency: preset.latency,
            fetch: distributed.fetch_cost.unwrap_or(preset.fetch),
            global_unblock: distributed.global_unblock_cost.unwrap_or(preset.global_unblock),
            packet: distributed.packet_cost.unwrap_or(preset.packet),
            pack: distributed.pack_cost.unwrap_or(preset.pack),
            tidy: distributed.tidy_cost.unwrap_or(preset.tidy),
            unpack: distributed.unpack_cost.unwrap_or(preset.unpack),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn every_option_changes_the_machine_in_a_way_of_its_own() {
        let grammar = Simulate::augment_args(Command::new("simulate"));
        let machine = |words: &[&str]| {
            let matches = grammar.clone().get_matches_from([&["simulate", "file"], words].concat());
            let chosen = Simulate::from_arg_matches(&matches).unwrap();
            format!("{:?}", chosen.machine(Model::Gum, &Graph::default()))
        };
        let mut seen = HashSet::from([machine(&[])]);
        for option in grammar.get_arguments().filter(|it| it.get_help_heading().is_some()) {
            let choice = option.get_possible_values().pop().map(|it| it.get_name().to_owned());
            let number =
                if option.get_value_names().is_some_and(|it| it[0] == "N") { "3" } else { "333" };
            let flag = format!("--{}", option.get_long().unwrap());
            let value =
                option.get_action().takes_values().then(|| choice.as_deref().unwrap_or(number));
            assert!(
                seen.insert(machine(&Vec::from_iter([&*flag].into_iter().chain(value)))),
                "{flag}"
            );
        }
        assert!(seen.len() > 30);
    }
}
