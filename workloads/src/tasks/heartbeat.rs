//! Short tasks on a timer, which show what other work does to latency.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sparktop::label;
use sparktop::time::sleep;

use super::Sparktop;
use super::group::TaskGroup;
use crate::plan::WorkloadResult;

const HEARTS: u64 = 8;
const BEAT: Duration = Duration::from_millis(5);

/// Keeps them beating until `work` has ended, and gives its outcome.
pub(crate) async fn beside_heartbeats(
    work: impl Future<Output = WorkloadResult>,
) -> WorkloadResult {
    let done = Arc::new(AtomicBool::new(false));
    let mut hearts = TaskGroup::new();
    for _ in 0..HEARTS {
        hearts.spawn::<Sparktop>(label("heartbeat", beat(Arc::clone(&done))));
    }
    let outcome = work.await;
    done.store(true, Relaxed);
    hearts.total().await?;
    outcome
}

async fn beat(done: Arc<AtomicBool>) -> WorkloadResult {
    let mut beats = 0;
    while !done.load(Relaxed) {
        sleep(BEAT).await;
        beats += 1;
    }
    Ok(beats)
}
