//! What happens to other tasks while some hold their processors.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use async_io::Timer;
use sparktop_workloads::tasks::{self, Sparktop};
use sparktop_workloads::{Control, Plan, find};

use crate::peers::{AsyncExecutor, Peer, Tokio};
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
        let runs =
            interleave(5, &[&lateness::<Sparktop>, &lateness::<Tokio>, &lateness::<AsyncExecutor>]);
        for (title, share) in [("median run", 0.5), ("worst run", 1.0)] {
            let mut cells = vec![title.to_owned()];
            cells.extend(runs.iter().map(|runs| format!("{:.1}", runs.quantile(share))));
            cells.push(verdict(runs[0].quantile(share), Some(MOST_LATE_MS)));
            row(&cells);
        }
    }
}

fn transfer<R: Peer>() -> String {
    let control = Control::default();
    let job =
        Plan::new(find("transfer").expect("a workload"), Some(LEADS)).job(PROCESSORS, &control);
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

/// The latest beat of one run, in which one task spins and another sleeps.
fn lateness<R: Peer>() -> f64 {
    R::block_on(PROCESSORS, async {
        let (holding, hogs) = async_channel::bounded::<()>(1);
        let (report, result) = async_channel::bounded(1);
        R::spawn(async move {
            let mut latest = Duration::ZERO;
            while !hogs.is_closed() {
                let due = Timer::after(BEAT).await;
                latest = latest.max(due.elapsed());
            }
            report.try_send(latest).expect("the result is awaited");
        });
        Timer::after(4 * BEAT).await;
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
