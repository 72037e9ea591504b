//! The plain `fib` and the task workloads, with Cargo's default release profile.

#[allow(dead_code, reason = "shared with the other benchmarks")]
#[path = "../../benches/tasks/peers.rs"]
mod peers;
#[allow(dead_code, reason = "shared with the other benchmarks")]
#[path = "../../benches/support/mod.rs"]
mod support;
mod throughput;

use std::hint::black_box;
use std::num::NonZero;
use std::time::Instant;

use support::{interleave, is_wanted, on_watched_cluster, row, table};

const N: u64 = 35;

fn on_sparktop(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = sparktop::join(|| on_sparktop(n - 1), || on_sparktop(n - 2));
    a + b
}

fn on_rayon(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| on_rayon(n - 1), || on_rayon(n - 2));
    a + b
}

fn on_chili(scope: &mut chili::Scope<'_>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = scope.join(|it| on_chili(it, n - 1), |it| on_chili(it, n - 2));
    a + b
}

fn milliseconds(fib: impl FnOnce(u64) -> u64) -> f64 {
    let start = Instant::now();
    assert_eq!(fib(black_box(N)), 9_227_465);
    start.elapsed().as_secs_f64() * 1e3
}

fn main() {
    if is_wanted("fib") {
        let columns = ["processors", "sparktop", "Rayon", "chili", "÷ Rayon", "÷ chili"];
        table("Milliseconds for the plain fib(35)", &columns);
        (1..=2).for_each(fib);
    }
    throughput::report();
}

fn fib(threads: usize) {
    let ours = || on_watched_cluster(threads, |it| milliseconds(|n| it.install(|| on_sparktop(n))));
    let rayon = || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        milliseconds(|n| pool.install(|| on_rayon(n)))
    };
    let chili = || {
        let config = chili::Config { thread_count: NonZero::new(threads), ..Default::default() };
        let pool = chili::ThreadPool::with_config(config);
        milliseconds(|n| on_chili(&mut pool.scope(), n))
    };
    let runs = interleave(20, &[&ours, &rayon, &chili]);
    let ratios = runs[1..].iter().map(|peer| format!("{:.2}", runs[0].ratio_to(peer)));
    let cells = [threads.to_string()].into_iter().chain(runs.iter().map(|it| it.cell()));
    row(&Vec::from_iter(cells.chain(ratios)));
}
