//! The machine that a preset and the options come to.

use sparktop_tools::sim::{Costs, Graph, Machine, Migration, Model, SparkPriority};

use super::SimulateArgs;
use super::tuning::{Discard, Migrate, Priority};

impl SimulateArgs {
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

    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn every_option_changes_the_machine_in_a_way_of_its_own() {
        let grammar = SimulateArgs::augment_args(Command::new("simulate"));
        let machine = |words: &[&str]| {
            let matches = grammar.clone().get_matches_from([&["simulate", "file"], words].concat());
            let chosen = SimulateArgs::from_arg_matches(&matches).unwrap();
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
