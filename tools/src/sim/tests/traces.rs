//! Graphs of real runs. A slow machine can make work longer, but never shorter.

use std::fs::{self, File};
use std::io::Cursor;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use sparktop::{Cluster, Thunk, join, spawn, yield_now};

use super::super::critical::CriticalPath;
use super::super::graph::{BodyKind, Graph, GraphError};
use super::super::{Machine, Model, Prediction};
use super::{free, run};
use crate::sources::eventlog::EventLog;

/// A wait for a CPU is placed only to within a fifth of one.
const MS: u64 = 800_000;

/// By the CPU's clock, since a wait for a CPU is no work.
fn spin(ms: u64) {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = cpu_time();
    while cpu_time() - start < Duration::from_millis(ms) {}
}

fn trace_of(processors: usize, program: impl FnOnce(&Cluster)) -> tempfile::TempPath {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::remove_file(&file).unwrap();
    let builder = Cluster::builder().processors(processors).max_stand_ins(0).publish(false);
    program(&builder.trace(&file).build().unwrap());
    file
}

fn graph_of(processors: usize, program: impl FnOnce(&Cluster)) -> Graph {
    let file = File::open(trace_of(processors, program)).unwrap();
    let graph = Graph::read(&mut EventLog::open(file).unwrap()).unwrap();
    for model in [Model::Shared, Model::GranSim, Model::Gum, Model::Light] {
        let outcome = run(&graph, &Machine::preset(model, &graph), 3);
        assert_eq!(outcome.processors.iter().map(|it| it.work_ns).sum::<u64>(), graph.work_ns());
    }
    graph
}

/// The span, and the work that is not on it.
fn shape(graph: &Graph) -> (u64, u64) {
    let span_ns = CriticalPath::of(graph).unwrap().span_ns();
    (span_ns, graph.work_ns().saturating_sub(span_ns))
}

fn tree(depth: u32, leaf: &(impl Fn() + Sync)) {
    if depth == 0 { leaf() } else { _ = join(|| tree(depth - 1, leaf), || tree(depth - 1, leaf)) }
}

#[test]
fn joins_have_the_same_shape_whether_or_not_they_were_stolen() {
    for processors in [1, 3] {
        let graph = graph_of(processors, |cluster| {
            cluster.install(|| (spin(3), tree(3, &|| spin(2)), spin(1)).0)
        });
        let halves = Vec::from_iter(graph.bodies.iter().filter(|it| it.kind == BodyKind::Half));
        assert!(halves.len() == 7 && halves.iter().all(|half| half.size_ns > 2 * MS));
        let (span_ns, beside_ns) = shape(&graph);
        assert!(span_ns > 6 * MS && beside_ns > 14 * MS, "{span_ns} {beside_ns}");
    }
}

#[test]
fn folded_joins_are_all_there() {
    let graph = graph_of(2, |cluster| cluster.install(|| tree(14, &|| ())));
    let prediction = Prediction::make(&graph, &free(Model::Shared), &[1], false).unwrap();
    assert_eq!(prediction.sparks.iter().map(|site| site.sparks).sum::<u64>(), (1 << 14) - 1);
    assert!(prediction.sparks[0].site.contains("traces.rs:"));
}

#[test]
fn a_task_waits_for_those_that_it_awaits_even_if_they_had_ended() {
    let graph = graph_of(1, |cluster| {
        let parent = cluster.spawn(async {
            let children = [1, 6].map(|ms| spawn(async move { spin(ms) }));
            yield_now().await;
            for child in children {
                child.await.unwrap();
            }
            spin(4);
        });
        cluster.block_on(parent).unwrap();
    });
    let (span_ns, beside_ns) = shape(&graph);
    assert!(span_ns > 10 * MS && beside_ns > MS / 2, "{span_ns} {beside_ns}");
}

#[test]
fn a_wake_orders_two_tasks() {
    let graph = graph_of(1, |cluster| {
        let (send, receive) = async_channel::bounded(1);
        let consumer = cluster.spawn(async move { receive.recv().await.map(|()| spin(3)) });
        drop(cluster.spawn(async move {
            spin(3);
            send.send(()).await
        }));
        cluster.block_on(consumer).unwrap().unwrap();
    });
    assert!(shape(&graph).0 > 6 * MS);
}

#[test]
fn thunks_run_beside_their_maker_and_the_main_thread_s_part_is_serial() {
    let graph = graph_of(1, |cluster| {
        let round = || {
            let thunks = [(); 3].map(|()| Thunk::new(|| spin(2)));
            thunks.iter().for_each(Thunk::spark);
            thunks.iter().for_each(|thunk| *thunk.force());
        };
        cluster.install(round);
        spin(5);
        cluster.install(round);
    });
    // Forced in order, but sparked at once.
    let (span_ns, beside_ns) = shape(&graph);
    assert!(span_ns > 8 * MS && beside_ns > 8 * MS, "{span_ns} {beside_ns}");
}

#[test]
#[cfg(target_os = "linux")]
fn time_without_a_cpu_is_no_work_but_a_sleep_is() {
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    // The cluster and the rivals inherit this one CPU.
    let mut cpus = CpuSet::new();
    cpus.set(sched_getcpu());
    sched_setaffinity(None, &cpus).unwrap();
    let is_over = AtomicBool::new(false);
    let (graph, wall) = std::thread::scope(|scope| {
        (0..4).for_each(|_| {
            _ = scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            })
        });
        let start = std::time::Instant::now();
        let graph = graph_of(1, |cluster| {
            cluster.install(|| {
                (tree(6, &|| spin(1)), std::thread::sleep(Duration::from_millis(20))).0
            });
            is_over.store(true, Ordering::Relaxed);
        });
        (graph, start.elapsed())
    });
    // With the waits in it, the work would be about five times what was computed.
    let work_ns = graph.work_ns();
    assert!((84 * MS..200 * MS).contains(&work_ns), "{work_ns} in {wall:?}");
}

#[test]
fn installs_that_cross_between_two_clusters_can_be_simulated() {
    let other = Cluster::builder().processors(1).max_stand_ins(0).publish(false).build().unwrap();
    let graph =
        graph_of(1, |cluster| cluster.install(|| other.install(|| cluster.install(|| spin(2)))));
    assert!(shape(&graph).0 > 2 * MS);
}

#[test]
fn a_timer_is_not_hurried() {
    let graph = graph_of(1, |cluster| {
        let sleeper = cluster.spawn(async {
            async_io::Timer::after(Duration::from_millis(30)).await;
            spin(1);
        });
        cluster.block_on(sleeper).unwrap();
    });
    assert!(run(&graph, &free(Model::Light), 1).elapsed / 1000 > 29 * MS);
}

#[test]
fn a_trace_that_is_cut_or_empty_gives_no_graph_and_one_that_is_damaged_no_panic() {
    let read =
        |bytes: Vec<u8>| Some(Graph::read(&mut EventLog::of_stream(Cursor::new(bytes)).ok()?));
    assert_eq!(
        read(fs::read(trace_of(1, |_| ())).unwrap()).unwrap().unwrap_err(),
        GraphError::Empty
    );
    let whole = fs::read(trace_of(2, |cluster| {
        let thunk = Thunk::new(|| tree(2, &|| spin(1)));
        cluster.block_on(async { (thunk.spark(), spawn(yield_now()).await, *thunk.force()).0 });
    }))
    .unwrap();
    assert!(matches!(read(whole[..whole.len() - 50].to_vec()), Some(Err(GraphError::Damaged))));
    let (mut random, events) =
        (fastrand::Rng::with_seed(1), memchr::memmem::find(&whole, b"datb").unwrap());
    for _ in 0..300 {
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[random.usize(events..whole.len())] ^= 1 << random.u32(..5));
        if let Some(Ok(graph)) = read(bytes) {
            let _ = Prediction::make(&graph, &Machine::preset(Model::Shared, &graph), &[2], false);
        }
    }
}
