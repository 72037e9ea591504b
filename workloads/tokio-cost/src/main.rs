//! What watching costs a busy Tokio program. `docs/benchmarks.md` has the command and the results.
//!
//! Each run is a process of its own, because a tracing subscriber cannot be taken out again.

#[allow(dead_code, reason = "shared with the other benchmarks")]
#[path = "../../benches/support/mod.rs"]
mod support;

use std::future::poll_fn;
use std::hint::black_box;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Instant;
use std::{env, io, thread};

use self::support::{interleave, row, table, verdict};

const WORKERS: usize = 2;
const TASKS: u64 = 64;
const TURNS: usize = 31;

/// Each with the most that its ratio may be. The second is the first again, and shows the noise.
const SETUPS: &[(&str, Option<f64>)] = &[
    ("bare", None),
    ("bare again", None),
    ("watch", Some(1.01)),
    ("labels", None),
    ("hooks", Some(1.05)),
    #[cfg(feature = "console")]
    ("console", None),
];

/// Steps of arithmetic in each poll, and polls of each task.
const BUSY: (u64, u64) = (2000, 2600);
const EMPTY: (u64, u64) = (0, 8000);

fn main() {
    if let [setup, steps, polls] = &env::args().skip(1).collect::<Vec<_>>()[..] {
        let [steps, polls] = [steps, polls].map(|number| number.parse().expect("a number"));
        return println!("{}", ns_per_poll(setup, steps, polls));
    }
    let [busy, empty] = [BUSY, EMPTY].map(|load| {
        let runs = Vec::from_iter(SETUPS.iter().map(|(setup, _)| move || in_child(setup, load)));
        interleave(TURNS, &Vec::from_iter(runs.iter().map(|run| run as &dyn Fn() -> f64)))
    });
    let columns = ["set-up", "busy poll", "÷ bare", "target", "empty poll", "added"];
    table("Nanoseconds per poll per worker", &columns);
    for (index, &(setup, target)) in SETUPS.iter().enumerate() {
        let ratio = busy[index].ratio_to(&busy[0]);
        let added = (empty[index].ratio_to(&empty[0]) - 1.0) * empty[0].median();
        row(&[
            setup.into(),
            busy[index].cell(),
            format!("{ratio:.3}"),
            verdict(ratio, target),
            empty[index].cell(),
            format!("{added:.0}"),
        ]);
    }
}

/// Where the child is watched, this process is its viewer and reads every frame.
fn in_child(setup: &str, (steps, polls): (u64, u64)) -> f64 {
    let folder = tempfile::tempdir().expect("a folder");
    let socket = folder.path().join("viewer");
    let listener = UnixListener::bind(&socket).expect("a socket");
    let viewer = is_watched(setup)
        .then(|| thread::spawn(move || io::copy(&mut listener.accept()?.0, &mut io::sink())));
    let output = Command::new(env::current_exe().expect("our path"))
        .args([setup, &steps.to_string(), &polls.to_string()])
        .env("SPARKTOP_CONNECT", socket)
        .stderr(Stdio::inherit())
        .output()
        .expect("the child starts");
    let result = String::from_utf8_lossy(&output.stdout).trim().parse().expect("a result");
    assert!(viewer.is_none_or(|it| it.join().expect("the viewer ends").expect("frames") > 0));
    result
}

fn is_watched(setup: &str) -> bool {
    matches!(setup, "watch" | "labels" | "hooks")
}

fn ns_per_poll(setup: &str, steps: u64, polls: u64) -> f64 {
    #[cfg(feature = "console")]
    if setup == "console" {
        console_subscriber::Builder::default().server_addr(([127, 0, 0, 1], 0)).init();
    }
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if setup == "hooks" {
        sparktop::tokio::install_hooks(&mut builder);
    }
    let runtime = builder.worker_threads(WORKERS).build().expect("a runtime");
    let _guard =
        is_watched(setup).then(|| sparktop::tokio::watch(runtime.handle()).expect("a watch"));

    let start = Instant::now();
    let tasks = Vec::from_iter((0..TASKS).map(|_| match setup {
        "labels" => runtime.spawn(sparktop::label("work", work(steps, polls))),
        _ => runtime.spawn(work(steps, polls)),
    }));
    let done: u64 = tasks.into_iter().map(|it| runtime.block_on(it).expect("no panic")).sum();
    assert_eq!(done, TASKS * polls);
    start.elapsed().as_nanos() as f64 * WORKERS as f64 / done as f64
}

/// Computes and wakes itself until it has been polled so many times.
fn work(steps: u64, polls: u64) -> impl Future<Output = u64> {
    let mut done = 0;
    poll_fn(move |cx| {
        compute(steps);
        done += 1;
        if done == polls {
            return Poll::Ready(done);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Not inlined, so that every set-up runs the same machine code.
#[inline(never)]
fn compute(steps: u64) {
    let mix = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(black_box(1), mix));
}
