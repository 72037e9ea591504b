//! The options that change a preset, in groups by the machines that they are for.

use clap::{Args, ValueEnum};

use crate::cli::values::whole_number;

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Costs and policies (all but light)")]
pub(super) struct General {
    /// Start from no costs at all
    #[arg(long)]
    pub no_costs: bool,
    /// To offer a spark [default: as measured in the trace]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub spark_cost: Option<u64>,
    /// To create a thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub create_cost: Option<u64>,
    /// To queue a new thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub queue_cost: Option<u64>,
    /// To give a thread the processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub schedule_cost: Option<u64>,
    /// To take the processor from a thread
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub deschedule_cost: Option<u64>,
    /// To unblock a thread on the same processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub unblock_cost: Option<u64>,
    /// Whether idle processors take runnable threads [default: never, but before-sparks for shared]
    #[arg(long, value_name = "WHEN")]
    pub migrate: Option<Migrate>,
    /// Threads take turns of one time slice
    #[arg(long)]
    pub fair: bool,
    /// The length of those turns; implies --fair [default: 1us]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = slice)]
    pub time_slice: Option<u64>,
    /// Which spark is taken first [default: ignored]
    #[arg(long, value_name = "BY")]
    pub spark_priority: Option<Priority>,
    /// Make no spark that was recorded to be smaller
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub cutoff: Option<u64>,
    /// Run the largest thread first
    #[arg(long)]
    pub thread_priority: bool,
    /// Sparks in each pool [default: 4096]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=1 << 30))]
    pub pool: Option<u64>,
    /// Which spark a full pool drops [default: new]
    #[arg(long, value_name = "WHICH")]
    pub discard: Option<Discard>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Shared memory (shared)")]
pub(super) struct SharedMemory {
    /// To take work from another processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub steal_cost: Option<u64>,
    /// To wake a sleeping processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub wake_cost: Option<u64>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Distributed memory (gransim and gum)")]
pub(super) struct Distributed {
    /// For a message to arrive; also sets the next two, to twice and once as much
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub latency: Option<u64>,
    /// For a request for data to go and its answer to come
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub fetch_cost: Option<u64>,
    /// To unblock a thread on another processor
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub global_unblock_cost: Option<u64>,
    /// For each further packet of a message
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub packet_cost: Option<u64>,
    /// To pack a message
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub pack_cost: Option<u64>,
    /// To tidy up after sending it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub tidy_cost: Option<u64>,
    /// To unpack it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = cost)]
    pub unpack_cost: Option<u64>,
    /// During a fetch: 0 wait, 1 run other threads, 2 also start sparks, 3 steal sparks, 4 and threads
    #[arg(long, value_name = "N", value_parser = whole_number(0..=4))]
    pub fetch_strategy: Option<u64>,
    /// Fetch all closures at once, and not one by one
    #[arg(long)]
    pub bulk_fetch: bool,
    /// The closures in a packet; implies --bulk-fetch [default: 1024]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=1 << 30))]
    pub packet_size: Option<u64>,
    /// The closures that a thread fetches from where it was made; no trace knows this [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(0..=1 << 20))]
    pub input_size: Option<u64>,
    /// The closures in a result; nor this [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(0..=1 << 20))]
    pub result_size: Option<u64>,
}

#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Fishing (gum)")]
pub(super) struct Fishing {
    /// Requests for work that a processor may have under way [default: 1]
    #[arg(long, value_name = "N", value_parser = whole_number(1..=64))]
    pub fishes: Option<u64>,
    /// Ask the processors in turn, and not at random
    #[arg(long)]
    pub fish_in_order: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Migrate {
    Never,
    AfterSparks,
    BeforeSparks,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Priority {
    Ignored,
    Size,
    Inverse,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Discard {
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
