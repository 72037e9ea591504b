//! The machine that is simulated: what things cost on it, and how it decides.

use super::graph::{Graph, Picoseconds, picoseconds};

/// How processors come by work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// As in this runtime: one memory, and a join that waits keeps its processor.
    Shared,
    /// GranSim-Light: a processor for every spark, and no costs.
    Light,
    /// Distributed memory, where an idle processor knows where work is.
    GranSim,
    /// Distributed memory, where it has to fish for it.
    Gum,
}

impl Model {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Light => "light",
            Self::GranSim => "gransim",
            Self::Gum => "gum",
        }
    }

    /// Whether data and work travel in messages.
    pub fn is_distributed(self) -> bool {
        matches!(self, Self::GranSim | Self::Gum)
    }
}

/// All in picoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// To offer a spark.
    pub spark: Picoseconds,
    /// From setting out to take another processor's work until having it, in shared memory.
    pub steal: Picoseconds,
    /// Until a sleeping processor is awake, in shared memory.
    pub wake: Picoseconds,
    /// To make a thread of a spark or a task.
    pub create: Picoseconds,
    /// To put a new thread on a queue.
    pub queue: Picoseconds,
    /// To give a thread the processor.
    pub schedule: Picoseconds,
    /// To take the processor from a thread that has not ended.
    pub deschedule: Picoseconds,
    /// To unblock a thread on the same processor.
    pub unblock: Picoseconds,
    /// To unblock one on another.
    pub global_unblock: Picoseconds,
    /// For a message's first packet to arrive.
    pub latency: Picoseconds,
    /// For each further packet.
    pub packet: Picoseconds,
    /// For a request for data to go and its answer to come.
    pub fetch: Picoseconds,
    /// To pack a message.
    pub pack: Picoseconds,
    /// To tidy up after sending one.
    pub tidy: Picoseconds,
    /// To unpack one.
    pub unpack: Picoseconds,
}

impl Costs {
    /// Sets the costs that GranSim derives from the latency too.
    pub fn with_latency(self, latency: Picoseconds) -> Self {
        Self { latency, global_unblock: latency, fetch: latency.saturating_mul(2), ..self }
    }

    /// What one message costs apart from its travel.
    pub(super) fn handling(&self) -> Picoseconds {
        self.pack + self.tidy + self.unpack
    }
}

/// Which of a processor's sparks is taken first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SparkPriority {
    /// The oldest.
    #[default]
    Ignored,
    /// The one that was recorded to be largest.
    Size,
    /// The smallest.
    Inverse,
    /// Any.
    Random,
}

/// Whether an idle processor takes another's runnable threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migration {
    /// It takes only sparks.
    Never,
    /// If there are no sparks.
    AfterSparks,
    /// Even if there are.
    BeforeSparks,
}

/// A machine without its number of processors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// How processors come by work.
    pub model: Model,
    /// What things cost.
    pub costs: Costs,
    /// What a processor may do while a fetch is pending, each adding to the last: 0 wait, 1 run other
    /// threads, 2 start its own sparks, 3 steal sparks, 4 steal threads.
    pub fetch_strategy: u8,
    /// With bulk fetching, the closures in a packet. Otherwise each is fetched by itself.
    pub packet_size: Option<u32>,
    /// The closures that a thread needs from where it was made. A trace does not know this.
    pub input_size: u32,
    /// The closures in a result. Nor this.
    pub result_size: u32,
    /// Whether threads move.
    pub migration: Migration,
    /// With fair scheduling, how long a thread may run while others wait.
    pub time_slice: Option<Picoseconds>,
    /// How many requests for work a processor may have under way.
    pub fishes: u32,
    /// Whether they go to the processors in turn, and not at random.
    pub fishes_in_order: bool,
    /// Which spark goes first.
    pub spark_priority: SparkPriority,
    /// Sparks that were recorded to be smaller are not made.
    pub cutoff_ns: u64,
    /// Whether the largest runnable thread goes first, and not the oldest.
    pub thread_priority: bool,
    /// How many sparks a pool holds.
    pub pool: usize,
    /// Whether a full pool drops its oldest spark, and not the new one.
    pub discards_old: bool,
    /// Decides all that is random.
    pub seed: u64,
}

impl Machine {
    /// GranSim's time slice.
    pub const TIME_SLICE: Picoseconds = 1_000_000;
    /// GranSim's packet for bulk fetching.
    pub const PACKET_SIZE: u32 = 1024;

    /// GranSim's costs are in cycles, which are taken as nanoseconds. `docs/simulator.md` says how
    /// those of `shared` were measured.
    pub fn preset(model: Model, graph: &Graph) -> Self {
        let ns = |ns: u64| picoseconds(ns);
        let costs = match model {
            Model::Light => Costs::default(),
            Model::Shared => Costs {
                spark: graph.join_cost,
                steal: ns(8500),
                wake: ns(18_000),
                ..Costs::default()
            },
            Model::GranSim | Model::Gum => Costs {
                spark: graph.join_cost,
                create: ns(100),
                queue: ns(12),
                schedule: ns(75),
                deschedule: ns(75),
                unblock: ns(10),
                packet: ns(100),
                ..Costs::default().with_latency(ns(1000))
            },
        };
        let closures = u32::from(model.is_distributed());
        Self {
            model,
            costs,
            fetch_strategy: 0,
            packet_size: None,
            input_size: closures,
            result_size: closures,
            migration: if model.is_distributed() {
                Migration::Never
            } else {
                Migration::BeforeSparks
            },
            time_slice: None,
            fishes: 1,
            fishes_in_order: false,
            spark_priority: SparkPriority::Ignored,
            cutoff_ns: 0,
            thread_priority: false,
            pool: 4096,
            discards_old: false,
            seed: 0,
        }
    }
}
