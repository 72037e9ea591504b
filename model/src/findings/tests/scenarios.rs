//! Each kind on each shape of source, and what must not pass for it.

use super::*;

/// A runtime, and what it reports while it is idle.
type Shape = (&'static str, &'static str);

pub(super) const CLUSTER: Shape = (
    "sparktop",
    "*/state=halted */os=sleeping */time.busy_ns=0 */time.search_ns=0 */os.cpu_ns=0 */os.wait_ns=0 \
     */tasks.runs=0 */sleep.halts=0 */sparks.created=0 */sparks.overflowed=0 tasks.ready=0 making=0 cpus=0-1",
);
const TOKIO: Shape =
    ("tokio", "*/state=halted */time.busy_ns=0 */sleep.halts=0 queue.global=0 cpu=0 cpus=0-1");
const GO: Shape = (
    "go",
    "tasks.ready=0 processors.idle=2 os.cpu_ns=0 os.wait_ns=0 os.switches.voluntary=0 cpus=0-1",
);
const GO_LOG: Shape = ("go", "tasks.ready=0 processors.idle=2 */tasks.slices=0");
const GHC: Shape = (
    "ghc",
    "*/state=halted */time.busy_ns=0 */time.gc_ns=0 */tasks.runs=0 */sparks.created=0 */sparks.overflowed=0",
);
const THREADS: Shape =
    ("os", "*/os.cpu_ns=0 */os.wait_ns=0 */os.switches.voluntary=0 cpu=0 throttled=0 cpus=0-1");

macro_rules! busy {
    ($more:literal) => {
        concat!("*/state=running */time.busy_ns=1 ", $more)
    };
}

/// The shape, the fault, its kind, and words of its message.
#[rustfmt::skip]
const FAULTS: &[(Shape, &str, &str, &str)] = &[
    (CLUSTER, "0/state=running 0/time.busy_ns=1 polls_ms=100", "hog", "of GET held a processor, asleep, for up to 100ms and on average 100ms"),
    (CLUSTER, busy!("*/os.cpu_ns=1 */tasks.runs=100 tasks.ready=50 wait_ms=250"), "backlog", "(threshold 200ms). Limit the tasks"),
    (CLUSTER, busy!("*/os.cpu_ns=1 */tasks.runs=100 tasks.ready=900"), "backlog", "With 900 in the queues"),
    (GHC, busy!("*/tasks.runs=50 wait_ms=400"), "backlog", "QSem"),
    (GO_LOG, "processors.idle=0 */tasks.slices=50 tasks.ready=100", "backlog", "waits about 1.0"),
    (GO, "processors.idle=0 os.cpu_ns=2 tasks.ready=+50", "backlog", "kept growing"),
    (TOKIO, busy!("cpu=2 queue.global=+500"), "backlog", "kept growing"),
    (TOKIO, "blocking.threads=4 blocking.queued=+40", "backlog", "max_blocking_threads"),
    (TOKIO, "blocking.threads=4 blocking.queued=2000", "backlog", "2.00k calls stood"),
    (CLUSTER, "0/state=running 0/time.busy_ns=1 0/os.cpu_ns=1", "serial", "the other was idle for 100%"),
    (CLUSTER, "0/state=running */time.busy_ns=0.5 */os.cpu_ns=0.5", "serial", "spawn or join"),
    (TOKIO, "1/state=running 1/time.busy_ns=1 cpu=1", "serial", "spawned tasks"),
    (GO, "processors.idle=1 os.cpu_ns=1", "serial", "goroutines"),
    (GHC, "0/state=running 0/time.busy_ns=0.85 0/time.gc_ns=0.15 1/time.gc_ns=0.99", "serial", "forkIO"),
    (CLUSTER, "*/time.busy_ns=0.04 */time.search_ns=0.1 */os.cpu_ns=0.2 */sleep.halts=9000", "sleep-thrash", "80% of the CPU time"),
    (TOKIO, "*/time.busy_ns=0.1 */sleep.halts=20000 cpu=0.4", "sleep-thrash", "100k times"),
    (GO, "os.cpu_ns=0.5 os.switches.voluntary=50000", "sleep-thrash", "GOMAXPROCS"),
    (THREADS, "*/os.cpu_ns=0.4 */os.switches.voluntary=90000", "sleep-thrash", "in batches"),
    (CLUSTER, busy!("*/os.cpu_ns=1 */sparks.created=5000 */sparks.overflowed=15000"), "spark-overflow", "75% of the sparks"),
    (GHC, busy!("*/sparks.created=5000 */sparks.overflowed=15000"), "spark-overflow", "parListChunk"),
    (CLUSTER, busy!("*/os.cpu_ns=0.25 */os.wait_ns=0.75 */sparks.created=2e7 making=0.3"), "tiny-sparks", "60% of the work"),
    (GHC, busy!("*/sparks.created=2e7"), "tiny-sparks", "20.0M sparks"),
    (CLUSTER, busy!("*/os.cpu_ns=0.02 */os.wait_ns=0.98"), "cpu-starved", "98% of their time"),
    (GO, "processors.idle=0 os.cpu_ns=2 os.wait_ns=14", "cpu-starved", "Lower GOMAXPROCS to 2"),
    (THREADS, "*/os.cpu_ns=0.125 */os.wait_ns=0.875 cpus=3", "cpu-starved", "(threshold 70%)"),
    (THREADS, "*/os.cpu_ns=0.25 cpu=0.5 quota=0.5 throttled=1.5", "cpu-starved", "quota of 50% throttled the threads for 75%"),
    (GHC, "*/state=gc */time.busy_ns=0.2 */time.gc_ns=0.8", "gc-bound", "-A64m"),
];

#[rustfmt::skip]
const HOGS: &[(Shape, &str, &str)] = &[
    (CLUSTER, "0/poll=GET 0/os=running 0/time.busy_ns=1 0/os.cpu_ns=1", "computing (threshold 250ms). Call checkpoint()"),
    (CLUSTER, "0/poll=GET 0/os=running 0/time.busy_ns=1 0/os.cpu_ns=0.3 0/os.wait_ns=0.7", "computing"),
    (CLUSTER, "1/poll=GET 1/time.busy_ns=1", "asleep (threshold 250ms). Move the blocking call to spawn_blocking"),
    (TOKIO, "0/poll=GET 0/os=sleeping 0/time.busy_ns=1", "spawn_blocking"),
    (GHC, "0/poll=GET 0/time.busy_ns=1", "-fno-omit-yields"),
];

#[rustfmt::skip]
const SOUND: &[(Shape, &str)] = &[
    (CLUSTER, ""), (TOKIO, ""), (GO, ""), (GO_LOG, ""), (GHC, ""), (THREADS, ""),
    // Fully busy with short waits, among neighbours.
    (CLUSTER, busy!("*/os.cpu_ns=0.2 */os.wait_ns=0.8 */tasks.runs=1e6 tasks.ready=9000 wait_ms=40")),
    (TOKIO, busy!("cpu=0.5 queue.global=5000")),
    // A worker that sleeps in short polls is not doing serial work.
    (TOKIO, "1/state=running 1/time.busy_ns=1 cpu=0.01"),
    (TOKIO, "1/state=running 1/time.busy_ns=1 1/os=sleeping 1/os.cpu_ns=0.01 cpu=0.01"),
    (GO, "processors.idle=0 os.cpu_ns=0.6 os.wait_ns=1.4 tasks.ready=5000"),
    (GO_LOG, "processors.idle=0 */tasks.slices=1e5 tasks.ready=+500"),
    // Fork-join under `install`, and in a task.
    (CLUSTER, busy!("0/held=install 1/held=spark */os=running */os.cpu_ns=1 */sparks.created=1e5 making=0.001")),
    (CLUSTER, busy!("0/poll=GET 1/held=wait */os=running */os.cpu_ns=1 */sparks.created=1e5 making=0.001")),
    (GHC, busy!("*/sparks.created=1e4 */time.gc_ns=0.1")),
    (("ghc", "*/time.busy_ns=0 */sparks.converted=0"), busy!("0/poll=GET */sparks.converted=40")),
    // Half loaded, and in bursts that the frames happen to see.
    (CLUSTER, "*/state=running */time.busy_ns=0.5 */os.cpu_ns=0.5"),
    (CLUSTER, "*/time.busy_ns=0.01 */os.cpu_ns=0.02 */tasks.runs=500 tasks.ready=900 wait_ms=5"),
    // Slow polls that compute, that wait for a CPU, and that block for less than a slice.
    (CLUSTER, busy!("*/os.cpu_ns=1 polls_ms=100")),
    (CLUSTER, busy!("*/os.cpu_ns=0.2 */os.wait_ns=0.8 polls_ms=100")),
    (CLUSTER, busy!("polls_ms=5")),
    // A poll whose thread gets no CPU, and a group that is throttled for the sake of others.
    (CLUSTER, "0/poll=GET 0/os=running 0/os.wait_ns=0.5"),
    (THREADS, "cpu=0.01 quota=2 throttled=3"),
    (THREADS, "0/os.cpu_ns=1 cpu=1"),
];

pub(super) fn run<'a>((runtime, shape): Shape, phases: &'a [(u64, &'a str)]) -> Run<'a> {
    Run { runtime, shape, phases }
}

#[test]
fn a_fault_of_three_seconds_is_one_finding_at_any_interval_and_phase() {
    for &(shape, fault, kind, words) in FAULTS {
        for interval_ms in INTERVALS_MS {
            for (before_ms, after_ms) in [(0, 0), (1010, 3000), (1490, 3000), (1990, 100)] {
                let found = run(shape, &[(before_ms, ""), (3000, fault), (after_ms, "")])
                    .findings(interval_ms);
                let case = format!("{fault} at {before_ms}, every {interval_ms}: {found:?}");
                assert_eq!(kinds(&found), kind, "{case}");
                assert!(before_ms > 0 || found[0].message.contains(words), "{case}");
                assert!(found[0].from_ns.abs_diff(before_ms * MS) <= 1000 * MS, "{case}");
                assert!(found[0].until_ns.abs_diff((before_ms + 3000) * MS) <= 1000 * MS, "{case}");
            }
        }
    }
}

#[test]
fn a_poll_of_one_second_is_one_hog_at_any_interval_and_phase() {
    for &(shape, fault, words) in HOGS {
        for interval_ms in INTERVALS_MS {
            for before_ms in [0, 1010, 1490, 1990] {
                let found =
                    run(shape, &[(before_ms, ""), (1000, fault), (3000, "")]).findings(interval_ms);
                let case = format!("{fault} at {before_ms}, every {interval_ms}: {found:?}");
                assert_eq!(kinds(&found), "hog", "{case}");
                assert_eq!(
                    (found[0].site.as_deref(), found[0].value),
                    (Some("GET"), 1e9),
                    "{case}"
                );
                assert!(found[0].message.contains(words), "{case}");
            }
        }
    }
}

#[test]
fn without_proof_of_one_poll_a_worker_only_made_no_progress() {
    for interval_ms in [50, 250, 330] {
        let found =
            run(TOKIO, &[(1010, ""), (1000, "1/held=? 1/time.busy_ns=1")]).findings(interval_ms);
        assert_eq!(kinds(&found), "hog");
        let message = &found[0].message;
        assert!(
            message.starts_with("Worker 1 made no progress for 1.00s") && !message.contains("poll")
        );
    }
}

#[test]
fn without_the_kernels_view_a_poll_must_be_longer() {
    let phases = [(1010, ""), (400, "0/poll=GET 0/time.busy_ns=1"), (1000, "")];
    for interval_ms in INTERVALS_MS {
        assert_eq!(kinds(&run(CLUSTER, &phases).findings(interval_ms)), "hog");
        assert_eq!(run(GHC, &phases).findings(interval_ms), []);
    }
}

#[test]
fn sound_programs_get_nothing() {
    for &(shape, phase) in SOUND {
        for interval_ms in INTERVALS_MS {
            let found = run(shape, &[(300, ""), (6000, phase), (300, "")]).findings(interval_ms);
            assert_eq!(found, [], "{phase} every {interval_ms}");
        }
    }
}

#[test]
fn a_moment_of_any_fault_at_start_up_and_shutdown_gets_nothing() {
    for &(shape, fault, ..) in FAULTS.iter().filter(|(.., kind, _)| *kind != "spark-overflow") {
        let work = if shape.1.contains("time.busy_ns") { busy!("*/os.cpu_ns=1") } else { "" };
        for interval_ms in INTERVALS_MS {
            let found =
                run(shape, &[(700, fault), (9000, work), (700, fault)]).findings(interval_ms);
            assert_eq!(found, [], "{fault} every {interval_ms}");
        }
    }
}
