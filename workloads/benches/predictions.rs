//! How right and how fast the simulator is, and the costs that it assumes. `docs/benchmarks.md` has the method.

#[allow(dead_code, reason = "shared with the other benchmarks")]
mod support;

use std::fs::{self, File};
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use sparktop::{Cluster, Thunk, join};
use sparktop_tools::sim::{Graph, Machine, Model, Prediction};
use sparktop_tools::sources::eventlog::EventLog;
use sparktop_workloads::sparks::{Mandelbrot, Problem, Queens, Quicksort, SumEuler};
use sparktop_workloads::tasks::Sparktop;
use sparktop_workloads::{Control, WorkloadPlan, find};

use self::support::{interleave, is_wanted, row, table, verdict};

fn main() {
    if is_wanted("costs") {
        costs();
    }
    if is_wanted("accuracy") {
        table(
            "Milliseconds on two processors",
            &["program", "predicted", "real", "error", "target"],
        );
        workload::<Queens>("nqueens");
        workload::<Quicksort>("quicksort");
        workload::<SumEuler>("sumeuler");
        workload::<Mandelbrot>("mandelbrot");
        accuracy("half serial", &|| {
            churn(30_000_000);
            tree(8, &|| churn(30_000_000 >> 8));
        });
    }
    if is_wanted("scale") {
        table("Simulating 1,024 processors", &["sparks", "seconds", "peak MB", "target"]);
        scale(1_000_000, Some(10.0));
        scale(10_000_000, None);
    }
}

fn churn(steps: u64) {
    black_box(
        (0..steps)
            .fold(1_u64, |state, step| black_box(state.rotate_left(7) ^ step).wrapping_mul(31)),
    );
}

fn tree(depth: u32, leaf: &(dyn Fn() + Sync)) {
    if depth == 0 { leaf() } else { _ = join(|| tree(depth - 1, leaf), || tree(depth - 1, leaf)) }
}

fn cluster(processors: usize) -> Cluster {
    Cluster::builder().processors(processors).build().expect("a cluster")
}

/// From a join's start until a thief has begun its second half.
fn theft_after(pause: Duration) -> f64 {
    let mut times: Vec<_> = cluster(2).install(|| {
        let theft = |_| {
            let (paused, is_stolen) = (Instant::now(), AtomicBool::new(false));
            while paused.elapsed() < pause {}
            let start = Instant::now();
            let steal = || (start.elapsed(), is_stolen.store(true, Release)).0;
            join(
                || {
                    while !is_stolen.load(Acquire) {
                        std::hint::spin_loop()
                    }
                },
                steal,
            )
            .1
        };
        (0..501).map(theft).collect()
    });
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn costs() {
    table("Median microseconds until a half is stolen", &["by a searcher", "by a sleeper"]);
    row(&[Duration::ZERO, Duration::from_millis(2)]
        .map(|pause| format!("{:.1}", theft_after(pause))));
}

/// Traces `program` on one processor, and gives the prediction and the seconds that making it took.
fn predict(program: &(dyn Fn() + Sync), processors: u32) -> (Prediction, f64) {
    let file = std::env::temp_dir().join(format!("sparktop-bench-{}.eventlog", std::process::id()));
    Cluster::builder().processors(1).trace(&file).build().expect("a cluster").install(program);
    let (start, opened) = (Instant::now(), File::open(&file).expect("a trace"));
    fs::remove_file(file).expect("it is ours");
    let graph = Graph::read(&mut EventLog::open(opened).expect("an eventlog")).expect("a graph");
    let prediction =
        Prediction::make(&graph, &Machine::preset(Model::Shared, &graph), &[processors], false);
    (prediction.expect("a prediction"), start.elapsed().as_secs_f64())
}

fn workload<P: Problem>(name: &str) {
    let (plan, control) =
        (WorkloadPlan::new(find(name).expect("a workload"), None), Control::default());
    let problem = P::new(&plan.job(1, &control));
    accuracy(name, &|| _ = black_box(problem.solve::<Sparktop>(&mut ())));
}

fn accuracy(name: &str, program: &(dyn Fn() + Sync)) {
    let predicted = || predict(program, 2).0.runs[0].elapsed_ns as f64 / 1e6;
    let real = || {
        let (cluster, start) = (cluster(2), Instant::now());
        cluster.install(program);
        start.elapsed().as_secs_f64() * 1e3
    };
    let runs = interleave(5, &[&predicted, &real]);
    let error = runs[0].median() / runs[1].median() - 1.0;
    let error_cell = format!("{:+.1}%", 100.0 * error);
    row(&[
        name.to_owned(),
        runs[0].cell(),
        runs[1].cell(),
        error_cell,
        verdict(error.abs(), Some(0.1)),
    ]);
}

/// Thunks are never folded, so each is simulated by itself.
fn scale(sparks: u32, at_most_seconds: Option<f64>) {
    fn thunks(count: u32) {
        churn(300);
        if count > 0 {
            let other = Thunk::new(move || thunks((count - 1) / 2));
            other.spark();
            thunks(count / 2);
            other.force();
        }
    }

    let (prediction, seconds) = predict(&|| thunks(sparks), 1024);
    assert_eq!(
        prediction.sparks.iter().map(|site| site.sparks - site.folded).sum::<u64>(),
        u64::from(sparks)
    );
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak_kb = status
        .lines()
        .find_map(|it| it.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    let peak = peak_kb.map(|kb| (kb / 1000).to_string()).unwrap_or_default();
    row(&[sparks.to_string(), format!("{seconds:.1}"), peak, verdict(seconds, at_most_seconds)]);
}
