//! What parked tasks and an idle cluster cost.

use std::future::poll_fn;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use futures_lite::AsyncReadExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sparktop_workloads::tasks::{Sparktop, TaskRuntime};

use crate::peers::{AsyncExecutor, Peer, TokioWithIo};
use crate::support::{cpu_time, interleave, is_wanted, on_watched_cluster, row, table, verdict};

const PROCESSORS: usize = 2;
const PARKED: usize = 1_000_000;
const CONNECTIONS: usize = 10_000;
/// Names the runtime that a child process measures. Memory needs a process with a fresh heap.
const CHILD: &str = "BENCH_PARK_ON";

static WAKERS: Mutex<Vec<Waker>> = Mutex::new(Vec::new());

pub fn report() {
    if is_wanted("memory") {
        let columns =
            ["bytes of future", "sparktop", "Tokio", "async-executor", "÷ Tokio", "target"];
        table(
            "Resident bytes per task, with a million parked, or 10,000 that each read a connection",
            &columns,
        );
        for size in ["1", "64", "256", "connection"] {
            let [ours, tokio, executor] =
                ["sparktop", "tokio", "async-executor"].map(|runtime| ask_child(runtime, size));
            let [a, b, c] = [ours, tokio, executor].map(|bytes| format!("{bytes:.0}"));
            let ratio = ours / tokio;
            row(&[size.to_owned(), a, b, c, format!("{ratio:.2}"), verdict(ratio, Some(1.0))]);
        }
    }
    if is_wanted("tally") {
        table("Microseconds per tally", &["no tasks", "million parked", "ratio"]);
        let runs = interleave(9, &[&|| tally_time(0), &|| tally_time(PARKED)]);
        row(&[runs[0].cell(), runs[1].cell(), format!("{:.2}", runs[1].ratio_to(&runs[0]))]);
    }
    if is_wanted("idle") {
        table(
            "An idle cluster with a subscriber, a listener and a distant timer, over 5 s",
            &["processors", "% of a core", "target"],
        );
        for processors in [2, 256] {
            let percent = idle_percent(processors);
            row(&[processors.to_string(), format!("{percent:.3}"), verdict(percent, Some(0.5))]);
        }
    }
}

fn ask_child(runtime: &str, size: &str) -> f64 {
    let mut child = Command::new(env::current_exe().expect("our own path"));
    let output = child.env(CHILD, runtime).arg(size).output().expect("the child runs");
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("the child prints a number")
}

/// Returns whether this process is such a child.
pub fn act_as_child() -> bool {
    let Ok(runtime) = env::var(CHILD) else { return false };
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .expect("more descriptors");
    let bytes = match runtime.as_str() {
        "clients" => {
            act_as_clients();
            return true;
        }
        "sparktop" => bytes_per_task::<Sparktop>(),
        "tokio" => bytes_per_task::<TokioWithIo>(),
        _ => bytes_per_task::<AsyncExecutor>(),
    };
    println!("{bytes}");
    true
}

fn bytes_per_task<R: Peer>() -> f64 {
    R::block_on(PROCESSORS, async {
        // The list of wakers belongs to the benchmark, so its pages are touched beforehand.
        WAKERS.lock().unwrap().resize(PARKED, Waker::noop().clone());
        let before = resident_bytes();
        if env::args().nth(1).as_deref() == Some("connection") {
            let mut clients = connect::<R>();
            let bytes = resident_bytes() - before;
            clients.wait().expect("the clients end");
            return bytes / CONNECTIONS as f64;
        }
        match env::args().nth(1).as_deref() {
            Some("1") => park::<R, 1>(PARKED),
            Some("64") => park::<R, 64>(PARKED),
            _ => park::<R, 256>(PARKED),
        }
        (resident_bytes() - before) / PARKED as f64
    })
}

/// Returns once a task waits on each connection. Their other ends are in a process of their own,
/// since one may not have the descriptors for both.
fn connect<R: TaskRuntime>() -> Child {
    static WAITING: AtomicUsize = AtomicUsize::new(0);
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let mut clients = Command::new(env::current_exe().expect("our own path"));
    clients.env(CHILD, "clients").arg(listener.local_addr().expect("an address").to_string());
    let clients =
        clients.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("the clients start");
    for stream in listener.incoming().take(CONNECTIONS) {
        let mut server = R::register(stream.expect("a connection")).expect("room in the driver");
        R::spawn(async move {
            WAITING.fetch_add(1, Relaxed);
            let _ = server.read(&mut [0; 64]).await;
        });
    }
    while WAITING.load(Relaxed) < CONNECTIONS {
        thread::sleep(Duration::from_millis(1));
    }
    clients
}

/// Keeps its connections until its stdin closes.
fn act_as_clients() {
    let address = env::args().nth(1).expect("an address");
    let _all = Vec::from_iter((0..CONNECTIONS).map(|_| {
        // A full backlog would cost a second each time.
        thread::sleep(Duration::from_micros(200));
        TcpStream::connect(&address).expect("a connection")
    }));
    let _ = io::stdin().read_line(&mut String::new());
}

/// Parks tasks whose futures have `SIZE` bytes, and returns once all have been polled.
fn park<R: TaskRuntime, const SIZE: usize>(tasks: usize) {
    WAKERS.lock().unwrap().clear();
    for _ in 0..tasks {
        let state = [0_u8; SIZE];
        R::spawn(poll_fn(move |cx| {
            std::hint::black_box(&state);
            WAKERS.lock().unwrap().push(cx.waker().clone());
            Poll::Pending
        }));
    }
    while WAKERS.lock().unwrap().len() < tasks {
        thread::sleep(Duration::from_millis(1));
    }
}

fn resident_bytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("this benchmark needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("VmRSS");
    line.trim_end_matches("kB").trim().parse::<f64>().expect("a number") * 1024.0
}

fn tally_time(parked: usize) -> f64 {
    const TALLIES: u32 = 2000;
    on_watched_cluster(PROCESSORS, |cluster| {
        cluster.block_on(async { park::<Sparktop, 1>(parked) });
        assert_eq!(cluster.snapshot().get("tasks.alive"), Some(parked as u64));
        let start = Instant::now();
        (0..TALLIES).for_each(|_| drop(std::hint::black_box(cluster.snapshot())));
        (start.elapsed() / TALLIES).as_secs_f64() * 1e6
    })
}

fn idle_percent(processors: usize) -> f64 {
    on_watched_cluster(processors, |cluster| {
        cluster.spawn(async {
            let listener = sparktop::net::TcpListener::bind("127.0.0.1:0").await.expect("a port");
            sparktop::time::timeout(Duration::from_hours(1), listener.accept()).await.is_ok()
        });
        // Start-up is over after the first frames.
        cluster.subscribe().iter().nth(1);
        let (start, cpu_before) = (Instant::now(), cpu_time());
        thread::sleep(Duration::from_secs(5));
        (cpu_time() - cpu_before).div_duration_f64(start.elapsed()) * 100.0
    })
}
