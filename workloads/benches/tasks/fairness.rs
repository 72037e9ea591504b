//! What happens to other tasks while some hold their processors.

use std::future::pending;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::AsyncReadExt;
use sparktop_workloads::tasks::{self, Sparktop};
use sparktop_workloads::{Control, WorkloadPlan, find};

use crate::peers::{AsyncExecutor, Peer, Tokio, TokioWithIo};
use crate::support::{interleave, is_wanted, row, table, verdict};

const PROCESSORS: usize = 2;
const LEADS: u64 = 1000;
const PATIENCE: Duration = Duration::from_secs(5);
const BEAT: Duration = Duration::from_millis(5);
const HOLD: Duration = Duration::from_secs(1);
/// Five default time slices.
const MOST_LATE_MS: f64 = 50.0;

pub fn report() {
    let columns = ["", "sparktop", "Tokio", "async-executor", "target"];
    if is_wanted("transfer") {
        table("transfer, on two processors", &columns[..4]);
        let title = format!("{LEADS} leads");
        row(&[title, transfer::<Sparktop>(), transfer::<Tokio>(), transfer::<AsyncExecutor>()]);
    }
    if is_wanted("heartbeat") {
        table(
            "Milliseconds that a 5 ms heartbeat is late while both processors are held for 1 s",
            &columns,
        );
        for (source, by_socket) in [("timer", false), ("socket", true)] {
            let contenders: [&dyn Fn() -> f64; 3] = [
                &|| lateness::<Sparktop>(by_socket),
                &|| lateness::<TokioWithIo>(by_socket),
                &|| lateness::<AsyncExecutor>(by_socket),
            ];
            let runs = interleave(5, &contenders);
            for (title, share) in [("median", 0.5), ("worst", 1.0)] {
                let mut cells = vec![format!("{source}, {title}")];
                cells.extend(runs.iter().map(|runs| format!("{:.1}", runs.quantile(share))));
                cells.push(verdict(runs[0].quantile(share), Some(MOST_LATE_MS)));
                row(&cells);
            }
        }
    }
}

fn transfer<R: Peer>() -> String {
    let control = Control::default();
    let job = WorkloadPlan::new(find("transfer").expect("a workload"), Some(LEADS))
        .job(PROCESSORS, &control);
    let (running, ended) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        let _ = ended.recv_timeout(PATIENCE);
        control.stop();
    });
    let (leads, elapsed) = R::block_on(PROCESSORS, async {
        let start = Instant::now();
        (tasks::transfer::<R>(&job).await.expect("the workload checks out"), start.elapsed())
    });
    drop(running);
    watchdog.join().expect("the watchdog ends");
    match leads {
        LEADS => format!("{elapsed:.0?}"),
        _ => format!("{leads} in {PATIENCE:?}"),
    }
}

/// A socket on which a byte comes at each beat.
fn beats() -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let mut sender =
        TcpStream::connect(listener.local_addr().expect("an address")).expect("a connection");
    sender.set_nodelay(true).expect("no delay");
    thread::spawn(move || {
        while sender.write_all(&[0]).is_ok() {
            thread::sleep(BEAT);
        }
    });
    listener.accept().expect("a connection").0
}

/// The latest beat of one run, in which one task spins and another sleeps. Beats come from the
/// runtime's own timers, or over a socket from another thread.
fn lateness<R: Peer>(by_socket: bool) -> f64 {
    R::block_on(PROCESSORS, async {
        let (holding, hogs) = async_channel::bounded::<()>(1);
        let (report, result) = async_channel::bounded(1);
        R::spawn(async move {
            let mut latest = Duration::ZERO;
            let mut socket = by_socket.then(|| R::register(beats()).expect("room in the driver"));
            while !hogs.is_closed() {
                let began = Instant::now();
                match &mut socket {
                    Some(socket) => socket.read_exact(&mut [0]).await.expect("a beat"),
                    None => _ = R::within(BEAT, pending()).await,
                }
                latest = latest.max(began.elapsed().saturating_sub(BEAT));
            }
            report.try_send(latest).expect("the result is awaited");
        });
        R::within(4 * BEAT, pending()).await;
        for hold in [spin, thread::sleep] {
            let holding = holding.clone();
            R::spawn(async move {
                hold(HOLD);
                drop(holding);
            });
        }
        drop(holding);
        result.recv().await.expect("the heartbeat reports").as_secs_f64() * 1e3
    })
}

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}
