//! The builder refuses what it cannot honour, and says what it accepts.

use std::time::Duration;

use sparktop::Cluster;

use crate::common::*;

#[test]
fn values_out_of_range_are_errors() {
    let new = Cluster::builder;
    for (builder, message) in [
        (new().processors(0), "processors must be from 1 to 256, not `0`"),
        (new().processors(257), "processors must be from 1 to 256, not `257`"),
        (new().time_slice(Duration::ZERO), "time_slice must be from 100µs to 86400s, not `0ns`"),
        (
            new().tally_interval(Duration::ZERO),
            "tally_interval must be from 1ms to 86400s, not `0ns`",
        ),
        (new().spark_pool(0), "spark_pool must be from 1 to 1048576, not `0`"),
        (new().stack_size(1), "stack_size must be from 65536 to 1073741824, not `1`"),
        (new().max_stand_ins(1025), "max_stand_ins must be from 0 to 1024, not `1025`"),
    ] {
        assert_eq!(builder.build().unwrap_err().to_string(), message);
    }
}

#[test]
fn the_longest_times_do_not_overflow() {
    let day = Duration::from_secs(86_400);
    let cluster = builder(1).time_slice(day).tally_interval(day).shutdown_timeout(Duration::MAX);
    let cluster = cluster.build().unwrap();
    assert_eq!(result_of(cluster.spawn(async { 1 })).unwrap(), 1);
    assert_eq!(get(&cluster.shutdown(), "tasks.completed"), 1);
}

#[test]
fn the_public_types_can_cross_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Cluster, sparktop::Handle, sparktop::Frame, sparktop::Subscription)>();
    shareable::<(sparktop::JoinHandle<u8>, sparktop::JoinError, sparktop::BuildError)>();
}
